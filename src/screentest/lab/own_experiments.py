"""Which experiments each branch has of its own. Only trees are read, and by a few processes for any number of them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from screentest.experiment.pairing import fold
from screentest.git.repository import Repository

PAGE = "experiment.md"
SUBFOLDERS = ("workflows", "inputs", "golden")
# A name passes through Concourse's interpolation, fly's YAML and the git resource's shell.
_ALLOWED = re.compile(r"\w[\w./-]{0,199}")
NOT_ALLOWED = "a branch's name may hold only letters, digits and . _ / -"
TAKEN = "The branch {other} has an experiment named {name}. To run this one, rename it."


def is_allowed(branch: str) -> bool:
    # The vowel signs of Hindi or Thai are marks, which \w leaves out.
    return bool(_ALLOWED.fullmatch("".join("_" if unicodedata.category(c)[0] == "M" else c for c in branch)))


@dataclass(frozen=True)
class Found:
    name: str
    folder: str
    """It is empty at the root."""
    page_blob: str
    is_new: bool = True


def _is_part(name: str) -> bool:
    return fold(name) in (PAGE, *SUBFOLDERS) or (fold(name).endswith(".json") and not name.startswith("."))


def parts_of(tree: bytes, id_bytes: int) -> dict[str, str]:
    """Returns the entries of a folder that an experiment would be made of."""
    entries = re.findall(rb"\d+ ([^\0]+)\0(.{%d})" % id_bytes, tree, re.S)
    return {fold(os.fsdecode(name)): id.hex() for name, id in entries if _is_part(os.fsdecode(name))}


def _folders_of(path: str) -> Iterator[str]:
    """Yields the folders of the experiments that this file could belong to."""
    parts = PurePosixPath(path).parts
    return ("/".join(parts[:depth]) for depth, name in enumerate(parts) if _is_part(name))


def _named(branch: str, folder: str) -> str:
    return PurePosixPath(folder).name or branch


def _log(repository: Repository, *revisions: str) -> dict[str, list[str]]:
    """Returns each commit's tree and parents, newest first."""
    text = repository.text("log", "--topo-order", "--format=%H %T %P", "--stdin", stdin="\n".join(revisions) + "\n")
    return {id: rest for id, *rest in map(str.split, text.splitlines())}


def _forks(
    repository: Repository, tips: Mapping[str, str], of_main: Mapping[str, list[str]]
) -> dict[str, tuple[str, str]]:
    """Returns, for each branch that main does not contain, the tree of main that it last merged, and its own."""
    main = next(iter(of_main))
    own = _log(repository, f"^{main}", main, *tips.values())
    age = {id: place for place, id in enumerate(of_main)}
    base: dict[str, str | None] = {}
    for id, (_, *parents) in reversed(own.items()):
        bases = (parent if parent in of_main else base.get(parent) for parent in parents)
        base[id] = min(filter(None, bases), key=age.__getitem__, default=None)
    empty = repository.text("mktree")
    return {
        name: (of_main[fork][0] if (fork := base[tip]) else empty, own[tip][0])
        for name, tip in tips.items()
        if tip in own
    }


def _changed_folders(repository: Repository, forks: set[tuple[str, str]]) -> dict[tuple[str, str], set[str]]:
    stdin = "".join(f"{old} {new}\n" for old, new in forks)
    text = repository.text("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=stdin)
    changed: dict[tuple[str, str], set[str]] = {fork: set() for fork in forks}
    folders: set[str] = set()
    for old, new, path in re.findall(r"(\w+) (\w+)\n|:[^\0]*\0([^\0]*)\0", text):
        folders = changed[old, new] if old else folders
        folders.update(_folders_of(path))
    return changed


def own_experiments(repository: Repository, tips: Mapping[str, str], main: str) -> dict[str, list[Found]]:
    """Returns, by branch, those that it added or changed and that main has not had in that form since they parted."""
    of_main = _log(repository, main)
    forks = _forks(repository, tips, of_main)
    age = defaultdict(lambda: len(of_main), {tree: place for place, (tree, *_) in enumerate(of_main.values())})
    recent = list(of_main.values())[: max((age[old] for old, _ in forks.values()), default=0)]
    steps = {(of_main[parents[0]][0], tree) for tree, *parents in recent if parents}
    changed = _changed_folders(repository, {*forks.values(), *steps})
    edits = defaultdict(list)  # a squash leaves no other trace once main has edited the experiment further
    for step in steps:
        for folder in changed[step]:
            edits[folder].append(step[1])
    compared = {
        (branch, folder): (old, new, main, *(tree for tree in edits[folder] if age[tree] < age[old]))
        for branch, (old, new) in forks.items()
        for folder in sorted(changed[old, new])
    }
    trees = repository.read(f"{at}:{folder}" for (_, folder), places in compared.items() for at in places)
    found: dict[str, list[Found]] = {}
    for (branch, folder), places in compared.items():
        before, own, *on_main = (parts_of(trees.get(f"{at}:{folder}", b""), len(main) // 2) for at in places)
        if PAGE in own and own not in on_main:
            found.setdefault(branch, []).append(Found(_named(branch, folder), folder, own[PAGE], PAGE not in before))
    return found


def changed_between(repository: Repository, asked: Collection[tuple[str, str, str]]) -> set[tuple[str, str, str]]:
    """Each is a folder and two commits. Returns those whose experiment differs, or whose first commit is unknown."""
    trees = repository.read(f"{commit}:{folder}" for folder, *commits in asked for commit in commits)

    def differs(folder: str, old: str, new: str) -> bool:
        before, now = (parts_of(trees.get(f"{commit}:{folder}", b""), len(new) // 2) for commit in (old, new))
        return before != now

    return {each for each in asked if differs(*each)}


def experiments_on(repository: Repository, branch: str, commit: str) -> list[Found]:
    pages = ((path.rpartition("/"), blob) for path, blob in repository.files(commit).items())
    return [Found(_named(branch, folder), folder, blob) for (folder, _, name), blob in pages if fold(name) == PAGE]
