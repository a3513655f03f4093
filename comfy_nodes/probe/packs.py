"""Each node pack's origin, commit and kernels, from its files alone: a host may have no git."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .recorder import Json

STAMP = ".screentest-pack.json"


def without_credentials(url: str) -> str | None:
    """A token may be the user, the password or in the query. Only the user `git` is known to be none."""
    if re.search(r"[?#].*@", url):  # no telling the password from the query
        return None
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    if not re.match(r"git@[^@]*$|/", rest):
        rest = rest.rpartition("@")[2]
    return scheme + separator + re.split(r"[?#]", rest)[0]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def _from_git(folder: Path) -> tuple[str | None, str | None]:
    own = folder / (_text(folder / ".git").removeprefix("gitdir: ") or ".git")  # a file, in a submodule or a worktree
    common = own / _text(own / "commondir")
    head = _text(own / "HEAD")
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        packed = (line.split()[0] for line in _text(common / "packed-refs").splitlines() if line.endswith(f" {ref}"))
        head = _text(common / ref) or next(packed, "")
    origin = re.search(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', _text(common / "config"), re.M)
    return origin[1].strip() if origin else None, head if re.fullmatch(r"[0-9a-f]{40,64}", head) else None


def _from_stamp(folder: Path) -> tuple[str | None, str | None, list[Json]] | None:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        stamp = json.loads(_text(folder / STAMP))
        kernels = [
            {
                "path": str(kernel["path"]),
                "architectures": list(map(str, kernel.get("architectures") or [])),
                "native": None if kernel.get("native") is None else bool(kernel["native"]),
            }
            for kernel in stamp.get("kernels") or []
        ]
        url, commit = (str(stamp[name]) if stamp.get(name) else None for name in ("url", "commit"))
        if stamp["format"] == 1:
            return url, commit, kernels
    return None


def _describe(path: Path) -> Json:
    url, commit, kernels = _from_stamp(path) or (*_from_git(path), [])
    return {"url": url and without_credentials(url), "commit": commit, "kernels": kernels}


def find_packs(folders: Iterable[str]) -> dict[Path, Json]:
    """What ComfyUI tries to import from its custom_nodes folders."""
    paths = (path for folder in map(Path, folders) if folder.is_dir() for path in sorted(folder.iterdir()))
    return {
        path: _describe(path)
        for path in paths
        if (path.is_dir() or path.suffix == ".py")
        and not (path.name.startswith((".", "__pycache__")) or path.suffix == ".disabled")
    }


def by_name(packs: dict[Path, Json], loaded: dict[str, str] | None) -> dict[str, Json]:
    """`loaded` is ComfyUI's LOADED_MODULE_DIRS. It lists a folder as a value, and a single file as a key."""
    paths = {*(Path(f"{key}.py") for key in loaded), *map(Path, loaded.values())} if loaded else None
    return {
        path.name.removesuffix(".py"): {**pack, "imported": paths and not paths.isdisjoint((path, path.absolute()))}
        for path, pack in packs.items()
    }
