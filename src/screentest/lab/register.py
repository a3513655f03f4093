"""Where every experiment stands, read from the branches and their results."""

import codecs
import re
from collections import Counter
from contextlib import suppress
from urllib.parse import quote

import yaml

from screentest.concourse.layout import VARS
from screentest.errors import BadInput
from screentest.experiment.front_matter import title_of
from screentest.experiment.page import parse_experiment_md
from screentest.git.locks import read_pool
from screentest.lab.first_summaries import warns_in_figures
from screentest.lab.lab import Lab
from screentest.lab.own_experiments import NOT_ALLOWED, TAKEN, Found, changed_between, experiments_on, is_allowed
from screentest.lab.register_file import (
    FILE,
    STUCK,
    Numbers,
    Row,
    give_numbers,
    in_brief,
    in_order,
    numbers_in,
    rewritten,
)
from screentest.lab.register_verdicts import earlier_refutations, set_verdict, verdict_of
from screentest.lab.results_branch import RESULTS_BRANCH, ResultsBranch, branch_folder
from screentest.lab.runs import last_run
from screentest.lab.shared_files import folder_of, kind_of
from screentest.lab.waits import turns_of
from screentest.report.prose import hypothesis_of
from screentest.store.branch_records import Refutations, Stage, Summary
from screentest.store.files import decode_text
from screentest.store.records import Entry, Keys
from screentest.store.store import experiment_path
from screentest.store.votes import Vote

_ROOT_PAGE = ":(icase)EXPERIMENT.md"
_OUTDATED = "The report was not made from the files that the branch has now."
_UNCOMMITTED = "The report was made with changes that are not committed."


def _hypothesis(page: bytes) -> str:
    with suppress(BadInput):  # the plan says what is wrong with it
        read = parse_experiment_md(decode_text(page, ""), "")
        return hypothesis_of(title_of(read.settings, read.prose), read.prose)
    return ""


def _merged_reason(summary: Summary, doubts: list[str]) -> str | None:
    """A row that the first release wrote stays as it was, where its figures give a warning already."""
    if not doubts or warns_in_figures(summary):
        return summary.verdict
    return ": ".join(filter(None, [verdict_of(summary, doubts), in_brief(doubts)]))


def _set_state(row: Row, run: list[Stage], tip: str | None, summary: Summary | None) -> None:
    """`tip` is the commit of a branch that still has the experiment as its own."""
    for stage in run:
        row.links |= {"build": stage.build_url} if stage.build_url else {}
    if tip and run and run[0].commit not in (None, tip):
        return
    for stage in run:
        if problems := stage.experiments.get(row.name) or stage.problems:
            row.state, row.stage, row.reason = "blocked", stage.stage, in_brief(problems, shown=1)
            row.links |= {"build": stage.build_url} if stage.build_url else {}
            return
    if summary and (not run or len(run) > 2 or not tip):
        is_of_edits = tip and summary.base_commit == tip and not summary.is_committed
        set_verdict(row, summary, _UNCOMMITTED if is_of_edits else None)
    elif len(run) > 1:
        row.state = "rendered"
    elif not tip:
        row.state, row.stage, row.reason = "blocked", "render", "its branch is gone"


def on_main(lab: Lab, commit: str | None, path: str = FILE) -> bytes:
    return lab.mirror.read([f"{commit}:{path}"]).get(f"{commit}:{path}", b"")


def _branch_pattern(settings: bytes) -> re.Pattern[str]:
    with suppress(yaml.YAMLError, re.error, LookupError, TypeError):  # the lint says what is wrong with it
        return re.compile(yaml.safe_load(settings)["branch_pattern"])
    return re.compile(".*")


def _codec(content: bytes) -> tuple[str, str]:
    """People's prose comes back byte for byte, whatever its encoding."""
    is_wide = content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return ("utf-16", "replace") if is_wide else ("utf-8", "surrogateescape")


def _folders_of(branch: str, name: str) -> tuple[str, str]:
    return experiment_path(name), branch_folder(branch)


def _damage_by_folder(results: ResultsBranch) -> dict[str, list[str]]:
    """A render's goes to each experiment that planned it."""
    found: dict[str, list[str]] = {}
    damage = results.damage()
    planned = results.records(Keys) if damage else {}
    for each in damage:
        folder = folder_of(each.path)
        users = [folder_of(path) for path, keys in planned.items() if folder.removeprefix("renders/") in keys.keys]
        for owner in users or [folder]:
            found.setdefault(owner, []).append(str(each))
    return found


class Snapshot:
    """The remote at one moment."""

    def __init__(self, lab: Lab) -> None:
        self.results = results = ResultsBranch(lab.mirror, lab.store).fetch()
        self.survey = survey = lab.survey(results.sources)
        self._main_branch = lab.main_branch
        self._pattern = _branch_pattern(on_main(lab, survey.main, VARS.as_posix()))
        self._own = {(branch, found.name): found for branch, each in survey.own.items() for found in each}
        self._on_main = {found.name: found for found in experiments_on(lab.mirror, lab.main_branch, survey.main)}
        self._history = set(lab.mirror.text("rev-list", survey.main).split())
        self._pages = lab.mirror.read(found.page_blob for found in (*self._own.values(), *self._on_main.values()))
        self._sources = results.sources()
        self._name_root_by_its_branches(lab)
        self.summaries = results.summaries()
        self._refuted = {folder_of(path): each.claims for path, each in results.records(Refutations).items()}
        self._counts = Counter((folder_of(path), kind_of(path)) for path in results.files)
        self.stages, self.pool = results.stages(), read_pool(lab.mirror)
        self._turns = turns_of(self.pool, results, self.stages, self.summaries)
        self._outdated = self._outdated_reports(lab)
        self._damage = _damage_by_folder(results)

    def _name_root_by_its_branches(self, lab: Lab) -> None:
        """An experiment at the root has the name of the branch that brought it, and not main's."""
        if not (root := self._on_main.get(lab.main_branch)) or root.folder:
            return
        changes = lab.mirror.text("log", "--format=", "--raw", "--no-abbrev", "-m", self.survey.main, "--", _ROOT_PAGE)
        pages = {line.split()[3] for line in changes.split("\n") if line.startswith(":")}
        copied = {folder_of(path) for path, blob in self.results.files.items() if blob in pages}
        if names := [n for n, each in self._sources.items() if n == each.branch and experiment_path(n) in copied]:
            self._on_main |= dict.fromkeys(names, self._on_main.pop(lab.main_branch))

    def _outdated_reports(self, lab: Lab) -> set[tuple[str, str]]:
        asked = {
            (branch, name): (found.folder, str(summary.commit), self.survey.tips[branch])
            for (branch, name), found in self._own.items()
            if (summary := self.summaries.get(name)) and summary.is_committed
        }
        changed = changed_between(lab.mirror, asked.values())
        return {key for key, commits in asked.items() if commits in changed}

    def _doubts(self, branch: str, summary: Summary) -> list[str]:
        folder = experiment_path(summary.name)
        return [
            *earlier_refutations(summary, self._refuted.get(folder, []), self._counts[folder, Entry]),
            *([_OUTDATED] if (branch, summary.name) in self._outdated else []),
            *summary.doubts,
        ]

    def _row(self, branch: str, name: str) -> Row:
        own, source = self._own.get((branch, name)), self._sources.get(name)
        is_its_source = source is None or source.branch == branch
        summary = self.summaries.get(name) if is_its_source else None
        row, page = Row(branch, name), own or self._on_main.get(name)
        row.hypothesis = summary.hypothesis if summary and not own else self._hypothesis(page)
        if summary:
            row.figures, row.gpu_s, row.doubts = summary.figures, summary.gpu_s, self._doubts(branch, summary)
            row.votes = self._counts[experiment_path(name), Vote]
            # From main's page on a forge, this leads to the same path on another branch.
            row.links["report"] = f"../{RESULTS_BRANCH}/{quote(experiment_path(name))}/report.md"
            row.links |= {"album": summary.album_url} if summary.album_url else {}
        # A branch that has moved on to other experiments says nothing more about this one.
        run = [stage for stage in last_run(self.stages.get(branch, {})) if own or name in stage.experiments]
        _set_state(row, run, self.survey.tips[branch] if own else None, summary)
        if own and not is_allowed(branch):
            row.state, row.stage, row.reason = "blocked", "listing", NOT_ALLOWED
        elif own and not summary and not self._pattern.fullmatch(branch):
            row.state, row.stage, row.reason = "blocked", "listing", f"it does not match branch_pattern in {VARS}"
        elif own and source and not is_its_source and (source.branch, name) in self._own:
            row.state, row.stage, row.reason = "blocked", "plan", TAKEN.format(other=source.branch, name=name)
        was_brought = name in self._on_main and not (source and is_its_source and not source.is_new)
        if not own and (was_brought or (source and is_its_source and source.commit in self._history)):
            row.state, row.stage, row.reason = "merged", None, _merged_reason(summary, row.doubts) if summary else None
            row.reason = row.reason if name in self.summaries else "no results"
        if damage := [text for folder in _folders_of(branch, name) for text in self._damage.get(folder, [])]:
            row.state, row.stage, row.reason = "damaged", None, in_brief(damage)
        if row.state == "pending" and (turn := self._turns.get(branch)):
            row.links["build"] = turn.build_url
            row.reason, row.place, row.wait_s = str(turn), turn.place, turn.wait_s
        if row.state in STUCK:
            row.sentence = None
        return row

    def _hypothesis(self, found: Found | None) -> str:
        return _hypothesis(self._pages[found.page_blob]) if found else ""

    def _is_remembered(self, branch: str, name: str) -> bool:
        """A row that is gone stays if it came to something that no other row stands for."""
        if name not in self._sources:
            return branch != self._main_branch and (name in self._on_main or name in self.summaries)
        render = self.stages.get(branch, {}).get("render")
        return bool(render and name in render.experiments)

    def rows(self, numbers: Numbers) -> list[Row]:
        keys = {*self._own, *((source.branch, name) for name, source in self._sources.items())}
        keys |= {key for key in numbers if self._is_remembered(*key)}
        keys |= {(self._main_branch, name) for name in {*self._on_main, *self.summaries} - {name for _, name in keys}}
        # Damage that belongs to no row gets one, named after its folder.
        unshown = self._damage.keys() - {folder for key in keys for folder in _folders_of(*key)}
        strays = [
            Row(self._main_branch, folder.removeprefix("experiments/"), state="damaged", reason=in_brief(damage))
            for folder, damage in self._damage.items()
            if folder in unshown
        ]
        return [*(self._row(*key) for key in sorted(keys)), *strays]

    def numbers(self, content: bytes) -> Numbers:
        """A register that main refused has given out numbers too."""
        own = numbers_in(content.decode(*_codec(content)))
        elsewhere = numbers_in(self.results.note(FILE).decode(errors="replace"))
        return {key: number for key, number in elsewhere.items() if number not in own.values()} | own

    def register(self, content: bytes, mains: bytes | None = None) -> tuple[list[Row], bytes]:
        """`mains` is main's register, if `content` is not."""
        codec, numbers = _codec(content), self.numbers(content if mains is None else mains)
        give_numbers(rows := self.rows(numbers), numbers)
        rows = in_order(rows)
        return rows, rewritten(content.decode(*codec), rows, numbers).encode(*codec)

    def current_rows(self, lab: Lab) -> list[Row]:
        rows = self.rows(numbers := self.numbers(on_main(lab, self.survey.main)))
        for row in rows:
            row.number = numbers.get((row.branch, row.name))
        return in_order(rows)


def current_rows(lab: Lab) -> list[Row]:
    return Snapshot(lab).current_rows(lab)
