"""Copies one experiment's report for people outside the lab: all that it links to, and no secret or local path."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from html import unescape
from pathlib import Path
from urllib.parse import quote, unquote

from screentest.errors import BadInput
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import parse_workflow
from screentest.render.address import address_in
from screentest.settings import Settings
from screentest.stages.scrubbing import Scrubber
from screentest.store.files import atomically, id_of, link_or_copy, write_text

_PAGES = ("report.html", "report.md")
_ALWAYS = re.compile(r"(report|measurements|picture)\.\w+|choice[^/]*\.api\.json|graphs/[^/]+")
# A page's prose may name these, but they are records, and a source holds the real workflows.
_PRIVATE = re.compile(r"(.*/)?\..*|(sources|votes|history)/.*|[^/]+\.json")
_PLAYED = re.compile(r"originals/.*|.*\.(mp4|webm)")
_NAME = r"""[^\s/\\:*?"'<>|#&$`;\[\]()]+"""
_LINK = re.compile(rf"(?<![\w/])(?:clips|originals|pops|stills|charts)/{_NAME}\.\w+")
_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)\.(?=.*\.)", re.I)  # Windows has no file of such a name.
_SCRIPT_OR_TAG = re.compile(r"(?P<script><script\b[^>]*>.*?</script>)|<\w[^>]*>", re.S)
_FILE_LINK = re.compile(r'\s(?:href|src|poster)="(?![a-zA-Z][\w+.-]*:|#)(?P<path>[^"#?]+)[^"]*"')
_LONGEST_NAME = 110  # Windows allows a whole path 260 characters, and unzipping adds folders.


@dataclass
class CopiedReport:
    """Its paths are relative to the copy, with forward slashes."""

    files: list[str] = field(default_factory=list)
    masked: list[str] = field(default_factory=list)
    """These lost a secret, a local path, or their embedded graph."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The report links to these, and each has the reason why it is not there."""


def secrets_of(settings: Settings) -> Iterator[str]:
    """They are in no record, but an experiment's prose or a metric's words could repeat one."""
    yield from (settings.get("immich_api_key") or "").split()
    yield from re.split(r"[\s,]+", settings.get("notify") or "")
    with suppress(BadInput):
        if address := address_in(settings):
            yield from (*address.query.values(), *(value.split()[-1] for value in address.headers.values()))


def without_dead_links(page: str, files: Collection[str]) -> str:
    def alive(link: re.Match[str]) -> str:
        return link[0] if unquote(unescape(link["path"])) in files else ""

    return _SCRIPT_OR_TAG.sub(lambda found: found["script"] or _FILE_LINK.sub(alive, found[0]), page)


def _decoded(page: str) -> str:
    """A link may be written for HTML, for a URL or for JSON."""
    from_json = re.sub(r"(?:\\u[0-9a-fA-F]{4})+|\\/", lambda escape: json.loads(f'"{escape[0]}"'), page)
    return unquote(unescape(from_json))


def _files_in(folder: Path) -> list[str]:
    """A symbolic link could lead to any file of this machine."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path.relative_to(folder).as_posix() for path in paths if not path.is_symlink())


def _tags_of(original: Path) -> dict[str, str] | None:
    """Our own tag is left aside: it has only names, and a render's key, which is no secret."""
    from screentest.media.metadata import embedded_text  # slow to import

    with suppress(BadInput):
        return {name: text for name, text in embedded_text(original).items() if name != "screentest"}
    return None


def _secrets_in(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        with suppress(ValueError, RecursionError, BadInput):
            yield from Secrets.in_json(json.loads(text)).found
            yield from Secrets.of([parse_workflow(text, "")]).found


def _is_clean(tags: dict[str, str], scrubber: Scrubber) -> bool:
    """The editor's graph has values without their names, so no secret can be ruled out there."""
    has_secret = "workflow" in tags or any(_secrets_in(tags.values()))
    return not has_secret and all(scrubber.plain(text) == text == scrubber.json(text) for text in tags.values())


def _short(name: str) -> str:
    folder, slash, last = name.rpartition("/")
    if len(last) > _LONGEST_NAME:
        last = f"{last[:32]}-{id_of([last])[:8]}-{last[-56:]}"
    return folder + slash + _DEVICE.sub(r"\1-", last)


def _relinked(text: str, names: Iterable[str]) -> str:
    for name in names:
        old, new = (each.rpartition("/")[2] for each in (name, _short(name)))
        for written in (str, quote, lambda each: json.dumps(each)[1:-1]) if old != new else ():
            text = text.replace(written(old), written(new))
    return text


def _copy_stripped(source: Path, target: Path) -> bool:
    from screentest.media.decode import kind_of
    from screentest.media.stripping import write_without_tags

    with suppress(BadInput, ValueError):
        if kind_of(source) not in ("still", "animation"):
            with atomically(target) as scratch:
                write_without_tags(source, scratch)
            return True
    return False


def copy_report(
    folder: Path, destination: Path, clips: bool, secrets: Collection[str] = (), folders: Collection[Path] = ()
) -> CopiedReport:
    """`folder` is the experiment's in a store. Clips may become hard links, and nothing in `destination` is removed.

    It finds what secrets and local paths it can by itself. `secrets` and `folders` add those that the caller knows.
    """
    read = partial(Path.read_text, encoding="utf-8", errors="replace")
    present, copied = _files_in(folder), CopiedReport()
    pages = "\n".join(_decoded(read(folder / name)) for name in _PAGES if name in present)
    named = {word.rstrip(".,") for word in re.findall(_NAME, pages)}
    linked = {name for name in present if name.rpartition("/")[2] in named and not _PRIVATE.fullmatch(name)}
    wanted = [name for name in present if name in linked or (_ALWAYS.fullmatch(name) and "/." not in name)]
    for name in sorted(set(_LINK.findall(pages)) - set(present)):
        copied.left_out[name] = "it is not in the store" if clips or not _PLAYED.match(name) else "clips are left out"

    tags = {name: _tags_of(folder / name) for name in wanted if name.startswith("originals/")}
    workflows = [read(folder / name) for name in present if re.fullmatch(r"sources/.*\.json", name, re.I)]
    found = _secrets_in({*workflows, *(text for each in tags.values() for text in (each or {}).values())})
    names = "\n".join(wanted)  # A word that is also an arm's name is no secret, and masking it would break links.
    hidden = [secret for secret in {*secrets, *found} if secret not in names]
    scrubber = Scrubber(hidden, [*folders, folder.resolve().parent.parent, Path.cwd()])

    for name in wanted:
        source, target = folder / name, destination / _short(name)
        if _PLAYED.fullmatch(name) and not clips:
            copied.left_out[name] = "clips are left out"
            continue
        if name not in tags and (scrubbed := scrubber.for_suffix(source.suffix)):
            text = _relinked(source.read_bytes().decode(errors="replace"), wanted)
            write_text(target, clean := scrubbed(text))
            copied.masked += [_short(name)] * (clean != text)
        elif name not in tags or ((own := tags[name]) is not None and _is_clean(own, scrubber)):
            link_or_copy(source, target)
        elif _copy_stripped(source, target):
            copied.masked.append(_short(name))
        else:
            copied.left_out[name] = "its embedded graph may hold a secret or a local path"
            continue
        copied.files.append(_short(name))
    return copied
