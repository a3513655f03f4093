"""Brings a render's files from the host into the store, and accepts them only when they decode whole."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from screentest.errors import BadInput, ServiceFailed
from screentest.media.decode import Clip, kind_of, sound, verify
from screentest.media.metadata import embedded_text
from screentest.render.client import Client, CutShort
from screentest.render.download import NoClip, download
from screentest.render.instruments import with_instruments
from screentest.store.files import safe_name, sha256_of
from screentest.store.records import HostFile, OutputFile, Render, Timing
from screentest.store.store import Store

_DOWNLOAD_TRIES = 4
_ENDINGS = [
    *(f"_00001_.{kind}" for kind in ("mp4", "webm", "mkv", "webp", "png", "flac", "mp3", "opus")),
    *(f"_00001{tail}.{kind}" for tail in ("-audio", "") for kind in ("mp4", "webm", "mkv", "mov", "webp", "gif")),
    *(f"_00001.{kind}" for kind in ("flac", "mp3", "opus", "png")),
]
_MEDIA_SUFFIXES = {PurePosixPath(ending).suffix for ending in _ENDINGS} | {".jpg", ".jpeg", ".avi", ".wav"}


class DamagedClip(ServiceFailed):
    pass


def clip_of(store: Store, render: Render) -> Clip:
    folder = store.render_folder(render)
    audio = next((folder / file.name for file in render.files if file.role == "audio"), None)
    return Clip(tuple(folder / file.name for file in render.files if file.role == "clip"), audio)


def _with_roles(files: Sequence[OutputFile], folder: Path) -> list[OutputFile]:
    """The clip is the best of the outputs: video with sound, video, an animation, one saver's stills, or sound."""
    media = [file for file in files if Path(file.name).suffix.lower() in _MEDIA_SUFFIXES]
    if not media:
        raise NoClip("the job saved no video, picture or sound")
    kinds = {file: kind_of(folder / file.name) for file in media}
    is_mute = {file: next(sound(Clip.of(folder / file.name)), None) is None for file in media if kinds[file] != "audio"}
    roles: dict[OutputFile, str] = {}
    if is_mute:
        best = min(is_mute, key=lambda file: (["video", "animation", "still"].index(kinds[file]), is_mute[file]))
        run = [file for file in is_mute if file.saver == best.saver and kinds[file] == "still"]
        roles = dict.fromkeys(run if kinds[best] == "still" else [best], "clip")
    if all(is_mute[file] for file in roles) and (audio := next((f for f in media if kinds[f] == "audio"), None)):
        roles[audio] = "audio"
    return [file.model_copy(update={"role": roles.get(file, "extra")}) for file in files]


def with_clip_among(store: Store, render: Render, files: Sequence[OutputFile]) -> Render:
    """`render` as if the job had saved no other media than these. It is for reading, and is never stored."""
    chosen = {file.name: file for file in _with_roles(files, store.render_folder(render))}
    every = [chosen.get(file.name, file.model_copy(update={"role": "extra"})) for file in render.files]
    return render.model_copy(update={"files": every})


def _with_frames_spelt_out(client: Client, files: Sequence[OutputFile]) -> Iterator[OutputFile]:
    """Video Helper Suite lists a run of pictures by FFmpeg's pattern for their names."""

    def frames(file: OutputFile, pattern: re.Match[str]) -> Iterator[OutputFile]:
        for number in count(1):
            name = pattern.string.replace(pattern[0], pattern[0] % number)
            on_host = file.on_host.model_copy(update={"filename": name})
            if client.patiently(partial(client.size_of, on_host)) is None:
                return
            yield file.model_copy(update={"on_host": on_host})

    for file in files:
        pattern = re.search(r"%0\dd", file.on_host.filename)
        yield from (pattern and list(frames(file, pattern))) or [file]


def _fetch_once(client: Client, store: Store, render: Render) -> Render:
    folder = store.render_folder(render)
    render = render.model_copy(update={"files": list(_with_frames_spelt_out(client, render.files))})
    files = []
    for index, file in enumerate(render.files):
        # Our own name, since a saver may ignore the prefix and the host's names are not to be trusted as paths.
        suffix = PurePosixPath(file.on_host.filename).suffix[1:].lower()
        stem = PurePosixPath(next(iter(render.prefixes.values()))).name + (
            f"_{index + 1:05}" if len(render.files) > 1 else ""
        )
        path = folder / (file.name or f"{stem}.{safe_name(suffix)}")
        client.patiently(partial(download, client, file.on_host, path, file.sha256))
        facts = {"name": path.name, "sha256": sha256_of(path), "size_bytes": path.stat().st_size}
        files.append(file.model_copy(update=facts))
    try:
        render = render.model_copy(update={"files": _with_roles(files, folder), "state": "done"})
        verify(clip_of(store, render))
    except BadInput as error:
        raise DamagedClip(f"the host's file does not decode: {error}") from error
    return with_instruments(client, store, render)


def fetch(client: Client, store: Store, render: Render) -> Render:
    """`render` as done, with its files in the store. The caller saves the record."""
    retrying = Retrying(
        retry=retry_if_exception_type((CutShort, DamagedClip)),
        stop=stop_after_attempt(_DOWNLOAD_TRIES),
        wait=wait_fixed(0.3),
        reraise=True,
    )
    return retrying(_fetch_once, client, store, render)


def _files_by_name(client: Client, prefix: str) -> Iterator[HostFile]:
    """No route lists output folders, but a prefix is used once, so its names can be guessed."""
    path = PurePosixPath(prefix)

    def named(ending: str) -> HostFile:
        return HostFile(filename=path.name + ending, subfolder=str(path.parent))

    def exists(file: HostFile) -> bool:
        return client.patiently(lambda: client.size_of(file)) is not None

    if ending := next((ending for ending in _ENDINGS if exists(named(ending))), None):
        yield from takewhile(exists, (named(ending.replace("00001", f"{n:05}")) for n in count(1)))


def adopt(client: Client, store: Store, render: Render) -> Render | None:
    """The render, if the host forgot the job but still has its whole clip with this key inside."""
    found = [list(_files_by_name(client, prefix)) for prefix in render.prefixes.values()]
    # A run of stills declares no length, so nothing shows that it is whole.
    if any(len(files) != 1 for files in found):
        return None
    why = "the clip was recovered after the host forgot its job"
    update = {
        "files": [OutputFile(on_host=files[0], saver=saver) for saver, files in enumerate(found)],
        "timing": Timing(total_absent=why, sampling_absent=why),
        "vram_absent": why,
    }
    try:
        render = fetch(client, store, render.model_copy(update=update))
    except (NoClip, DamagedClip):
        return None
    tags = embedded_text(clip_of(store, render).path).values()
    return render if any(render.key in text for text in tags) else None
