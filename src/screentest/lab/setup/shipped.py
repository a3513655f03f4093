"""The files that screentest gives a lab, as they are today and as each earlier release gave them."""

import re
from pathlib import Path

from screentest.concourse.layout import BASE, TASKS, TEMPLATE, VARS
from screentest.packaged import packaged

VERSION = 2
COMPOSE = Path("deploy/concourse/compose.yml")
IMMICH_MARK = "# <immich>"
RELEASED = Path(__file__).with_name("released")
"""Each folder in it holds the files of one release that the next one changed."""
_IMMICH_COMPOSE = Path("deploy/immich/compose.yml")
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
_VERSION_LINE = re.compile(r"(?m)^# screentest lab files, version (\d{1,6}) *$")
_IMMICH_LINES = re.compile(rf"(?ms)^ *{IMMICH_MARK}\n.*?^ *# </immich>\n")


def version_of(text: str) -> int:
    """The first version's files do not name it."""
    return int(found[1]) if (found := _VERSION_LINE.search(text)) else 1


def version_apart(text: str) -> tuple[str, str]:
    """Returns the line that names its version, and the rest."""
    found = _VERSION_LINE.search(text)
    return (f"{found[0].rstrip()}\n", text[: found.start()] + text[found.end() + 1 :]) if found else ("", text)


def is_of_pipelines(name: Path) -> bool:
    return name in (BASE, TEMPLATE, VARS) or name.parent == TASKS


def without_immich(text: str) -> str:
    return re.sub(r"(?m)^(secrets: .*), immich_api_key", r"\1", _IMMICH_LINES.sub("", text))


def shipped(has_immich: bool = True) -> dict[Path, str]:
    root = packaged("")
    sources = sorted(path for pattern in _PACKAGED for path in root.glob(pattern) if not path.name.startswith("."))
    files = {path.relative_to(root): path.read_text(encoding="utf-8") for path in sources}
    if has_immich:
        return files
    return {name: without_immich(text) for name, text in files.items() if name != _IMMICH_COMPOSE}


def every_form(name: Path) -> list[str]:
    """Returns each text that a lab may have been given under this name, newest first."""
    paths = (packaged("") / name, *(release / name for release in sorted(RELEASED.iterdir(), reverse=True)))
    texts = [path.read_text(encoding="utf-8") for path in paths if path.exists()]
    return [*texts, *(without_immich(text) for text in texts if IMMICH_MARK in text)]
