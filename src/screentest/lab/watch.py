"""One poll for the whole lab. It tells each branch's instance what is new, and when to try again."""

import json
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

from screentest.concourse.layout import TASKS, TEMPLATE
from screentest.experiment.graph import digest
from screentest.git.locks import LOCKS_BRANCH, Pool, pool_at
from screentest.git.pulses import pulse_of
from screentest.git.repository import Mirror
from screentest.lab.lab import TREES_ONLY, Branches, Lab
from screentest.lab.results_branch import OWN_BRANCHES, RESULTS_BRANCH, ResultsBranch, after
from screentest.lab.runs import last_run, may_pass
from screentest.store.branch_records import Stage
from screentest.store.files import write_text
from screentest.store.store import stage_path

_PAUSES = (0.1, 0.6, 3, 6)
"""There is one before each new try. They are in leases, so that one setting gives the lab's pace."""
_SILENCE_IN_LEASES = 6  # A build that has no ticket shows no sign of life while it plans or compares.
_SKIPS_CI = re.compile(r"\[(ci skip|skip ci)\]")
_STALLED = f"No build came to an end, in {len(_PAUSES) + 1} tries. See `screentest pipeline doctor`."


@dataclass(frozen=True)
class Instance:
    branch: str
    revision: str
    news: str
    tries: int = 0
    """So many were asked for after the first."""
    stalled_after: str = ""
    """Once the tries are used up in silence, this is a digest of the last that was heard."""
    spent: int = 0
    """So many of the tries were made since a run last got further."""
    renders_left: int = sys.maxsize
    """This is the least that any of them had left to do."""

    def __str__(self) -> str:
        """No branch has a colon or a space in its name."""
        return ":".join(map(str, astuple(self)))

    @property
    def retry(self) -> str:
        return f"{self.revision}-{self.tries}" if self.tries else "none"


def instances_in(text: str) -> list[Instance]:
    words = (word.split(":") for word in text.split())
    return [
        Instance(branch, revision, news, int(tries), stalled, *map(int, counts))
        for branch, revision, news, tries, stalled, *counts in words
    ]


def news_of(files: Mapping[str, str], branch: str) -> str:
    """Returns a digest that changes whenever the branch's report is to be made again."""
    paths = stage_path(branch, "render"), stage_path(branch, "review")
    news = {path: files[path] for path in paths if path in files}
    return digest(news)[:16] if news else ""


def _heard(stages: Mapping[str, Stage]) -> str:
    return digest(sorted(stage.at.isoformat() for stage in stages.values()))[:8]


class Watch:
    """An idle lab costs one connection. The lab's store must last from one poll to the next."""

    def __init__(self, lab: Lab, lease_s: float) -> None:
        self._lab, self._lease_s, self._refs = lab, lease_s, lab.mirror.refs()
        heads = {ref.removeprefix("refs/heads/"): id for ref, id in self._refs.items() if ref.startswith("refs/heads/")}
        tips = {name: commit for name, commit in heads.items() if name not in OWN_BRANCHES}
        self._results = lab.results_in_part().at(lab.part.catch_up(RESULTS_BRANCH, self._refs), "branches")
        is_known = tips == lab.mirror.fetched(OWN_BRANCHES)
        self.survey: Branches = lab.survey(self._results.sources, TREES_ONLY, tips=tips if is_known else None)
        self._signs_path = lab.store.root / "signs.json"

    @property
    def main_revision(self) -> str:
        return digest(self._lab.mirror.files(self.survey.main, str(TEMPLATE), str(TASKS)))[:10]

    def _pool(self) -> Pool:
        mirror = Mirror(self._lab.store.root / "locks.git", self._lab.remote)
        return pool_at(mirror, mirror.catch_up(LOCKS_BRANCH, self._refs))

    def _patience_s(self, branch: str, run: Sequence[Stage], leases: Iterable[float], spent: int) -> float | None:
        """Returns how long the branch may stay as it is, or None if its run has ended for good."""
        tip = self.survey.tips[branch]
        if run and run[0].commit in (None, tip):
            if may_pass(run):
                return _PAUSES[spent] * self._lease_s if spent < len(_PAUSES) else None
            if any(stage.problems or stage.stage == "compare" for stage in run):
                return None
        elif _SKIPS_CI.search(self._lab.mirror.text("log", "-1", "--format=%B", tip)):
            return None
        elif not spent:  # One of its checks may have failed. If it is only slow, a second build finds nothing to do.
            return max(leases, default=self._lease_s)
        return max(leases, default=self._lease_s * _SILENCE_IN_LEASES)

    def instances(self, names: Iterable[str], last: Iterable[Instance]) -> list[Instance]:
        known, stages, pool = {each.branch: each for each in last}, self._results.stages(), self._pool()
        seen: dict[str, tuple[str, float]] = {}
        with suppress(OSError, ValueError):
            seen = json.loads(self._signs_path.read_bytes())
        signs, found = {}, []
        for name in names:
            revision, own = self.survey.tips[name][:10], stages.get(name, {})
            before = known[name] if name in known and known[name].revision == revision else Instance(name, revision, "")
            tickets = [ticket for ticket in pool.tickets if ticket.branch == name]
            pulses = [self._refs.get(pulse_of(ticket.build_url)) for ticket in tickets]
            sign = digest([revision, before.tries, _heard(own), pulses])
            signs[name] = seen[name] if name in seen and seen[name][0] == sign else (sign, time.time())
            leases = (ticket.lease_s for ticket, pulse in zip(tickets, pulses, strict=True) if pulse)
            run = last_run(own)
            left = min([before.renders_left, *(s.renders_left for s in run if s.stage == "plan" and not s.problems)])
            spent = before.spent if left == before.renders_left else 0
            patience_s = self._patience_s(name, run, leases, spent)
            instance = replace(before, news=news_of(self._results.files, name), stalled_after="")
            if patience_s is None or time.time() - signs[name][1] <= patience_s:
                found.append(instance)
            elif spent < len(_PAUSES):
                found.append(replace(instance, tries=before.tries + 1, spent=spent + 1, renders_left=left))
            else:
                found.append(replace(instance, stalled_after=_heard(own)))
        write_text(self._signs_path, json.dumps(signs))
        return found


def note_stalled(lab: Lab, stalled: Mapping[str, str]) -> None:
    """Each branch comes with the last that was heard of it. One that has spoken since is left alone."""
    results = ResultsBranch(lab.mirror, lab.store).fetch()
    for branch, stages in ((branch, results.stages().get(branch, {})) for branch in stalled):
        if _heard(stages) == stalled[branch]:
            at = after(stage.at for stage in stages.values())
            lab.store.save_stage(Stage(branch=branch, stage="plan", problems=[_STALLED], at=at))
    results.push(only=("branches/",))
