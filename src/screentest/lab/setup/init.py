"""Lays out a lab's repository. What is there already is never replaced."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from screentest.concourse.layout import VARS
from screentest.errors import BadInput
from screentest.git.repository import FETCHED, Repository, without_password
from screentest.lab.register_file import FILE, NEW_FILE
from screentest.lab.setup.lab_text import entries, read_lab_file, with_values
from screentest.lab.setup.shipped import VERSION, is_of_pipelines, shipped, version_of
from screentest.store.files import atomically

REGISTER, IGNORE, KEEP = Path(FILE), Path(".gitignore"), Path("experiments/.gitkeep")
_IGNORED = (".screentest/", ".env")


@dataclass
class LaidOut:
    written: list[Path] = field(default_factory=list)
    differing: list[Path] = field(default_factory=list)
    """A person's own, which were kept."""
    warnings: list[str] = field(default_factory=list)
    upgraded: list[Path] = field(default_factory=list)
    conflicts: list[Path] = field(default_factory=list)


def has_immich(folder: Path) -> bool | None:
    """Returns None where there is no lab yet."""
    return "immich_url" in entries(read_lab_file(folder / VARS)) if (folder / VARS).is_file() else None


def outdated_files(folder: Path) -> list[Path]:
    old = []
    for path in (folder / name for name in shipped() if is_of_pipelines(name)):
        with suppress(BadInput):  # It is missing or unreadable, which lint says.
            old += [path] if version_of(read_lab_file(path)) < VERSION else []
    return old


def main_branch_of(checkout: Repository) -> str:
    default = (checkout.ask("symbolic-ref", f"{FETCHED}HEAD") or "").removeprefix(FETCHED)
    usual = next((name for name in ("main", "master") if checkout.commit_of(name, FETCHED + name)), None)
    return default or usual or checkout.ask("symbolic-ref", "--short", "HEAD") or "main"


def _from_checkout(folder: Path, warnings: list[str]) -> dict[str, str]:
    checkout = Repository(folder)
    if checkout.ask("rev-parse", "--show-prefix") != "":
        warnings.append(f"{folder} is not the top of a git checkout, which is where Concourse looks for these files.")
        return {}
    values = {"main_branch": main_branch_of(checkout)}
    if origin := checkout.ask("config", "remote.origin.url"):
        values["repository"] = without_password(origin) if ":" in origin else str((folder / origin).resolve())
        if origin.startswith(("http://", "https://")):
            warnings.append(f"The pipelines push with an SSH key, so `repository` in {VARS} should be an SSH address.")
    return values


def _add_ignored(path: Path) -> bool:
    held = path.read_bytes() if path.exists() else b""
    names = {line.strip().removeprefix("**/").rstrip("/") for line in held.decode("utf-8-sig", "replace").splitlines()}
    if missing := [entry for entry in _IGNORED if entry.rstrip("/") not in names]:
        lines = ["", *missing] if held and not held.endswith(b"\n") else missing
        with path.open("a", newline="\r\n" if b"\r\n" in held else "\n") as file:
            file.writelines(f"{line}\n" for line in lines)
    return bool(missing)


def refuse_files_in_the_way(folder: Path) -> None:
    parents = sorted({folder / parent for name in (*shipped(), KEEP) for parent in name.parents})
    if blocked := [path for path in parents if path.exists() and not path.is_dir()]:
        raise BadInput(*(f"{path}: a folder is needed here. Move this file away." for path in blocked))


def init(folder: Path, immich: bool | None = None) -> LaidOut:
    """Unless told, a lab stays with or without Immich, and a new one has it."""
    refuse_files_in_the_way(folder)
    done, has = LaidOut(), has_immich(folder)
    if None not in (immich, has) and immich != has:
        how = f"screentest init --upgrade --{'' if immich else 'no-'}immich"
        raise BadInput(f"{folder / VARS}: this lab has {'' if has else 'no '}Immich. To change that, run: {how}")
    files = {**shipped(False not in (immich, has)), REGISTER: NEW_FILE}
    if not any((folder / KEEP.parent).glob("*")):
        files[KEEP] = ""
    folder.mkdir(parents=True, exist_ok=True)
    files[VARS] = with_values(files[VARS], _from_checkout(folder, done.warnings))
    # The vars come first, since they tell a second run whether the lab has Immich.
    for name, text in {VARS: files[VARS], **files}.items():
        if not os.path.lexists(path := folder / name):
            with atomically(path) as scratch:
                scratch.write_bytes(text.encode())
                if text.startswith("#!"):
                    scratch.chmod(0o755)
            done.written.append(path)
        elif name != REGISTER and not (path.is_file() and path.read_text("utf-8-sig", "replace") == text):
            done.differing.append(path)
    if _add_ignored(folder / IGNORE):
        done.written.append(folder / IGNORE)
    return done
