"""Lays out a lab's repository. What is there already is never replaced."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from screentest.concourse.layout import TASKS, TEMPLATE, VARS
from screentest.errors import BadInput
from screentest.git.repository import FETCHED, Repository, without_password
from screentest.lab.register_file import NEW_FILE
from screentest.packaged import packaged
from screentest.store.files import write_text

# By pattern, because a checkout's deploy/ may hold a .env or a key too.
_PACKAGED = (
    TEMPLATE.name,
    "pipelines/*.yml",
    f"{TASKS}/*.yml",
    "deploy/Dockerfile",
    "deploy/*/compose.yml",
    "deploy/comfyui/Dockerfile",
    "deploy/comfyui/entrypoint.sh",
    "deploy/resource/*",
)
_REGISTER = Path("EXPERIMENT_REGISTER.md")
_IGNORED = (".screentest/", ".env")


@dataclass
class LaidOut:
    written: list[Path] = field(default_factory=list)
    differing: list[Path] = field(default_factory=list)
    """A person's own, which were kept."""
    warnings: list[str] = field(default_factory=list)


def _from_checkout(folder: Path, warnings: list[str]) -> dict[str, str]:
    checkout = Repository(folder)
    if checkout.ask("rev-parse", "--show-prefix") != "":
        warnings.append(f"{folder} is not the top of a git checkout, which is where Concourse looks for these files.")
        return {}
    default = (checkout.ask("symbolic-ref", f"{FETCHED}HEAD") or "").removeprefix(FETCHED)
    usual = next((name for name in ("main", "master") if checkout.commit_of(name, FETCHED + name)), None)
    values = {"main_branch": default or usual or checkout.ask("symbolic-ref", "--short", "HEAD") or "main"}
    if origin := checkout.ask("config", "remote.origin.url"):
        values["repository"] = without_password(origin) if ":" in origin else str((folder / origin).resolve())
        if origin.startswith(("http://", "https://")):
            warnings.append(f"The pipelines push with an SSH key, so `repository` in {VARS} should be an SSH address.")
    return values


def _filled(text: str, values: dict[str, str]) -> str:
    for name, value in values.items():
        line = yaml.safe_dump({name: value}, allow_unicode=True, width=2**16)
        text = re.sub(rf"(?m)^{name}:.*\n", line.replace("\\", "\\\\"), text)
    return text


def _add_ignored(path: Path) -> bool:
    held = path.read_bytes() if path.exists() else b""
    names = {line.strip().removeprefix("**/").rstrip("/") for line in held.decode("utf-8-sig", "replace").splitlines()}
    if missing := [entry for entry in _IGNORED if entry.rstrip("/") not in names]:
        lines = ["", *missing] if held and not held.endswith(b"\n") else missing
        with path.open("a", newline="\r\n" if b"\r\n" in held else "\n") as file:
            file.writelines(f"{line}\n" for line in lines)
    return bool(missing)


def init(folder: Path) -> LaidOut:
    root, done = packaged(""), LaidOut()
    sources = sorted(path for pattern in _PACKAGED for path in root.glob(pattern) if not path.name.startswith("."))
    files = {path.relative_to(root): path.read_text(encoding="utf-8") for path in sources}
    files[_REGISTER] = NEW_FILE
    if not any((folder / "experiments").glob("*")):
        files[Path("experiments/.gitkeep")] = ""
    parents = sorted({folder / parent for name in files for parent in name.parents})
    if blocked := [path for path in parents if path.exists() and not path.is_dir()]:
        raise BadInput(*(f"{path}: a folder is needed here. Move this file away." for path in blocked))
    folder.mkdir(parents=True, exist_ok=True)
    files[VARS] = _filled(files[VARS], _from_checkout(folder, done.warnings))
    for name, text in files.items():
        if not os.path.lexists(path := folder / name):
            write_text(path, text)
            if text.startswith("#!"):
                path.chmod(0o755)
            done.written.append(path)
        elif name != _REGISTER and not (path.is_file() and path.read_text("utf-8-sig", "replace") == text):
            done.differing.append(path)
    if _add_ignored(folder / ".gitignore"):
        done.written.append(folder / ".gitignore")
    return done
