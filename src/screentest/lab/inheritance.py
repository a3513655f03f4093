"""A branch that starts from another has that one's experiments too. Those that it did not change are not its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from screentest.experiment.graph import digest
from screentest.git.repository import Repository
from screentest.lab.own_experiments import Found, changed_between, parts_of
from screentest.store.branch_records import Source

Own = Mapping[str, list[Found]]
Sources = Callable[[Iterable[str] | None], Mapping[str, Source]]


def edits_of(repository: Repository, folder: str, tip: str, main: str) -> dict[str, str]:
    """Returns the experiment's form at each of a branch's own commits, newest first.

    Each is under a mark of the form and of the commit's date and subject, which a rebase keeps and a revert does not.
    """
    log = repository.ask("log", "--topo-order", "--format=%H %at %s", tip, f"^{main}", "--") or ""
    commits = [line.partition(" ") for line in log.split("\n") if line]
    trees = repository.read(f"{commit}:{folder}" for commit, *_ in commits)
    forms = ((about, parts_of(trees.get(f"{id}:{folder}", b""), len(main) // 2)) for id, _, about in commits)
    return {digest([folder, ascii(about), ascii(form)])[:12]: ascii(form) for about, form in forms if form}


class _Inheritance:
    def __init__(self, repository: Repository, main: str, tips: Mapping[str, str], own: Own, sources: Sources) -> None:
        self._repository, self._main, self._tips, self._own = repository, main, tips, own
        self._edits = cache(lambda folder, commit: edits_of(repository, folder, commit, main))
        self._sharing: dict[str, list[tuple[str, Found]]] = defaultdict(list)
        for branch, experiments in own.items():
            for found in experiments:
                self._sharing[found.folder].append((branch, found))
        # An experiment at the root has its branch's name, so any other may be the one that it comes from.
        self._sources = sources(None if "" in self._sharing else [f.name for each in own.values() for f in each])

    def _has_planned(self, branch: str, found: Found) -> bool:
        return found.name in self._sources and self._sources[found.name].branch == branch

    def _comes_from(self, branch: str, found: Found, marks: Iterable[str]) -> bool:
        edits = self._edits(found.folder, self._tips[branch])
        present = next(iter(edits.values()), None)
        return any(edits.get(mark) == present for mark in marks if mark in edits)

    def _rank(self, branch: str, found: Found) -> tuple[bool, bool, int, int, int, str]:
        """The lowest is the likeliest to have come first. Commits do not say which branch they were made on."""
        tip, others = self._tips[branch], {self._tips[other] for other, _ in self._sharing[found.folder]}
        is_ancestor = (self._repository.ask("merge-base", "--is-ancestor", tip, each) for each in others - {tip})
        is_start, edits = any(answer is not None for answer in is_ancestor), self._edits(found.folder, tip)
        planned, forms = self._has_planned(branch, found), set(edits.values())
        return not planned, not is_start, len(self._own[branch]), -len(forms), len(edits), branch

    def is_of_a_living_branch(self, branch: str, found: Found) -> bool:
        others = (each for each in self._sharing[found.folder] if each[0] != branch)
        return not self._has_planned(branch, found) and any(
            self._comes_from(branch, found, self._edits(found.folder, self._tips[other[0]]))
            and self._rank(*other) < self._rank(branch, found)
            for other in others
        )

    def is_of_an_earlier_branch(self, branch: str, found: Found) -> bool:
        """An earlier release kept no marks, but its commit may still be known."""
        sources = self._sources.values()
        earlier = (each for each in sources if each.name == (found.name if found.folder else each.branch))
        return not self._has_planned(branch, found) and any(
            self._comes_from(branch, found, each.edits or self._edits(found.folder, each.commit)) for each in earlier
        )

    def _is_merged(self, branch: str, found: Found) -> bool:
        """Main has changed the experiment since the branch left it."""
        fork = self._repository.ask("merge-base", self._main, self._tips[branch]) or self._main
        return bool(changed_between(self._repository, [(found.folder, fork, self._main)]))

    def kept(self, branch: str) -> list[Found]:
        own = [found for found in self._own[branch] if not self.is_of_a_living_branch(branch, found)]
        orphans = [found for found in own if self.is_of_an_earlier_branch(branch, found)]
        if not orphans or len(orphans) < len(own):
            return [found for found in own if found not in orphans]
        # A branch with nothing else is the earlier one under a new name, unless that was merged.
        return [found for found in own if not self._is_merged(branch, found)]


def without_inherited(
    repository: Repository, main: str, tips: Mapping[str, str], own: Own, sources: Sources
) -> dict[str, list[Found]]:
    inheritance = _Inheritance(repository, main, tips, own, sources)
    return {branch: kept for branch in own if (kept := inheritance.kept(branch))}
