"""Brings a lab's files up to this version, by a three-way merge with those that its release gave it."""

import re
import subprocess
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.concourse.layout import VARS, read_vars
from screentest.errors import BadInput, Problems, ServiceFailed
from screentest.lab.setup.init import LaidOut, has_immich, init, refuse_files_in_the_way
from screentest.lab.setup.lab_text import entries, read_lab_file, rewrite, with_entries, with_secret
from screentest.lab.setup.shipped import IMMICH_MARK, VERSION, every_form, shipped, version_apart, version_of
from screentest.masking import without_credentials

_LABELS = ("yours", "what screentest gave you", "what it gives now")
_CONFLICT = re.compile(rf"(?ms)^<{{7}} {_LABELS[0]}\n.*?^>{{7}} [^\n]*")
# Conflicts are shown, and a line that was edited by hand may hold a secret.
_SECRET_VALUE = re.compile(r"(?im)(\w*(?:key|password|token|secret|header|_user|notify)\w* *[:=] *)(?![ ($]|$).*")
_HOW_TO_FINISH = (
    "Nothing was changed. To finish, run the same command with --mark-conflicts, which upgrades the rest and writes "
    "each conflict into its file as shown. There, keep the lines that you want and delete the four marker lines."
)


def _ancestor(name: Path, own: str) -> str:
    """Returns what the lab was given: of the texts of its file's version, the one that it is most like."""
    if (version := version_of(own)) > VERSION:
        raise BadInput(f"{name}: it is of version {version}, and this screentest ships {VERSION}. Upgrade screentest.")
    forms = [text for text in every_form(name) if version_of(text) == version]
    forms = [text for text in forms if IMMICH_MARK in text and IMMICH_MARK in own] or forms
    lines = own.splitlines()
    return max(forms, key=lambda text: SequenceMatcher(None, text.splitlines(), lines, False).ratio(), default="")


def _merge(own: str, ancestor: str, new: str) -> str:
    """The version's line is left out of it, or any edit of a file's first line would be a conflict."""
    with TemporaryDirectory() as folder:
        for label, text in zip(_LABELS, (own, ancestor, new), strict=True):
            Path(folder, label).write_bytes(version_apart(text)[1].encode())
        done = subprocess.run(["git", "merge-file", "-p", "--diff3", *_LABELS], cwd=folder, capture_output=True)
    if not 0 <= done.returncode < 128:  # Up to there, it counts the conflicts.
        raise ServiceFailed(f"git merge-file failed: {done.stderr.decode(errors='replace').strip()}")
    return version_apart(new)[0] + done.stdout.decode()


def _upgraded(name: Path, own: str, new: str, immich: bool) -> str:
    if _CONFLICT.search(own):
        raise BadInput(f"{name}: it still holds a conflict. Keep the lines that you want, and delete the markers.")
    ancestor = _ancestor(name, own)
    if name != VARS:
        return _merge(own, ancestor, new)
    # Every lab fills these in, and git would take each for a conflict with a new line beside it.
    filled = dict.fromkeys(entries(ancestor), "") | entries(own)
    merged = _merge(own, with_entries(ancestor, filled), with_entries(new, filled))
    if _CONFLICT.search(merged) or ("immich_url" in filled and filled["immich_url"] != "") == immich:
        return merged
    return with_secret(merged, "immich_api_key", immich)


def _shown(path: Path, text: str) -> list[str]:
    return [
        f"{path}: you changed lines that this version changes too.\n"
        + _SECRET_VALUE.sub(r"\1***", without_credentials(conflict))
        for conflict in _CONFLICT.findall(text)
    ]


def upgrade(folder: Path, immich: bool | None = None, mark_conflicts: bool = False) -> LaidOut:
    """Each file is judged by itself, so a run that was killed is finished by the next."""
    refuse_files_in_the_way(folder)
    if not (folder / VARS).exists():
        read_vars(folder)
    immich = bool(has_immich(folder)) if immich is None else immich
    problems = Problems()
    changed: dict[Path, str] = {}
    for name, new in shipped(immich).items():
        with problems.gather():
            if (path := folder / name).exists():
                own = read_lab_file(path)
                changed |= {path: text} if (text := _upgraded(name, own, new, immich)) != own else {}
    problems.raise_if_any()
    conflicts = [path for path, text in changed.items() if _CONFLICT.search(text)]
    if conflicts and not mark_conflicts:
        raise BadInput(*(shown for path in conflicts for shown in _shown(path, changed[path])), _HOW_TO_FINISH)
    for path, text in changed.items():
        rewrite(path, text)
    done = init(folder)
    done.upgraded, done.conflicts = list(changed), conflicts
    done.differing = [path for path in done.differing if path not in changed]
    return done
