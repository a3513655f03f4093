"""Clips as streams of frames and samples. A file that is cut short raises; it is never a shorter clip."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image, ImageSequence, UnidentifiedImageError

from screentest.errors import BadInput
from screentest.media.wholeness import damaged, whole_packets

Kind = Literal["video", "animation", "still", "audio"]

STILL_RATE = Fraction(24)  # stills declare no rate; this is H3's
# Only self-contained containers: playlists would let a "clip" read other files or the network.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,flac,mp3,ogg,wav,aac"}
_MAX_LEAD_IN_S = 600
_PICTURE_FORMATS = ("PNG", "WEBP", "GIF", "JPEG", "BMP", "TIFF")
_PICTURE_ERRORS = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Clip:
    """One video or animation, or a run of stills, perhaps with its sound in a file apart."""

    pictures: tuple[Path, ...]
    audio: Path | None = None

    @classmethod
    def of(cls, path: Path) -> "Clip":
        return cls((path,))

    @property
    def path(self) -> Path:
        return self.pictures[0]


@contextmanager
def reading_picture(path: Path) -> Iterator[None]:
    try:
        yield
    except _PICTURE_ERRORS as error:
        raise damaged(path, error) from error


def open_picture(path: Path) -> Image.Image | None:
    """The file as Pillow reads it, or None when it is no picture."""
    if not path.is_file():
        raise BadInput(f"{path}: {'this is not a file' if path.exists() else 'no such file'}.")
    if path.stat().st_size == 0:
        raise BadInput(f"{path}: the file is empty.")
    with reading_picture(path):
        try:
            return Image.open(path, formats=_PICTURE_FORMATS)
        except UnidentifiedImageError:
            return None


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    try:
        # An absolute path, or FFmpeg would read "a:b.mp4" as a protocol.
        container = av.open(str(path.absolute()), options=_OPEN_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        with path.open("rb") as file:
            if file.read(8)[4:] == b"ftyp":
                raise damaged(path, "an MP4 without a readable index") from error
        raise BadInput(f"{path}: this is not a video or picture that can be read.") from error
    try:
        with container:
            yield container
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from error


def _video_stream(container: InputContainer) -> av.VideoStream | None:
    cover_art = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover_art), None)


def kind_of(path: Path) -> Kind:
    if picture := open_picture(path):
        with picture:
            return "animation" if getattr(picture, "is_animated", False) else "still"
    with open_container(path) as container:
        if _video_stream(container):
            return "video"
        if container.streams.audio:
            return "audio"
    raise BadInput(f"{path}: the file holds neither video nor sound.")


def _upright(frame: av.VideoFrame) -> av.VideoFrame:
    """Turned in its own pixel format, so that nothing is lost."""
    turns = round(frame.rotation / 90) % 4
    if not turns:
        return frame
    graph = av.filter.Graph()
    size = {"width": frame.width, "height": frame.height, "format": frame.format, "time_base": Fraction(1)}
    source = graph.add_buffer(**size)  # type: ignore[arg-type]
    graph.link_nodes(source, *(graph.add("transpose", "cclock") for _ in range(turns)), graph.add("buffersink"))
    graph.push(frame)
    turned = graph.vpull()
    turned.colorspace, turned.color_range = frame.colorspace, frame.color_range
    return turned


def _holds_ms(path: Path, picture: Image.Image) -> list[float]:
    """How long each picture of an animation is shown."""
    holds = []
    with reading_picture(path):
        for frame in ImageSequence.Iterator(picture):
            frame.load()
            holds.append(frame.info.get("duration") or 100)
    return holds


def _animation_timing(path: Path, picture: Image.Image) -> tuple[Fraction, list[int]]:
    """The frame rate, and how often to repeat each picture: encoders merge equal frames into one."""
    if not getattr(picture, "is_animated", False):
        return STILL_RATE, [1]
    holds = _holds_ms(path, picture)
    tick = max(min(holds), 5)
    repeats = [max(1, round(hold / tick)) for hold in holds]
    mean_ms = sum(holds) / sum(repeats)
    whole_rate = int(1000 / mean_ms)
    # Savers cut 1000 / rate down to whole milliseconds: 41 ms means 24 a second.
    exact = whole_rate and 1000 / whole_rate - mean_ms < 1
    return Fraction(whole_rate) if exact else Fraction(1000 / mean_ms).limit_denominator(1001), repeats


def frame_rate(clip: Clip) -> Fraction:
    if picture := open_picture(clip.path):
        with picture:
            return _animation_timing(clip.path, picture)[0]
    with open_container(clip.path) as container:
        stream = _video_stream(container)
        if stream is None or stream.time_base is None:
            return STILL_RATE
        # Headers state a nominal rate, or twice it; the timestamps are what is played.
        packets = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
        is_avi = container.format.name == "avi"  # which stores only decoding times
        times = sorted(time for packet in packets if (time := packet.dts if is_avi else packet.pts) is not None)
        stated = [Fraction(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        if len(times) < 2 or times[0] == times[-1]:
            return stated[0] if stated else STILL_RATE
        # A trim can leave a gap before the last frames, and coarse clocks round the rest.
        times = times[:-3] if len(times) > 12 and max(np.diff(times[:-3])) < 1.5 * min(np.diff(times[:-3])) else times
        mean = (len(times) - 1) / ((times[-1] - times[0]) * Fraction(stream.time_base))
        return next((rate for rate in stated if abs(rate / mean - 1) < 0.02), mean).limit_denominator(1001)


def _picture_frames(path: Path, picture: Image.Image) -> Iterator[av.VideoFrame]:
    with picture:
        for index, repeats in enumerate(_animation_timing(path, picture)[1]):
            with reading_picture(path):
                picture.seek(index)
                is_deep = picture.mode.startswith("I")  # 16-bit grey, which Pillow would clip
                shallow = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)) if is_deep else picture
                pixels = np.asarray(shallow.convert("RGB"))
            for _ in range(repeats):
                yield av.VideoFrame.from_ndarray(pixels, format="rgb24")


def _video_frames(path: Path) -> Iterator[av.VideoFrame]:
    with open_container(path) as container:
        stream = _video_stream(container)
        if stream is None:
            raise BadInput(f"{path}: the file holds no video.")
        stream.thread_count = 1  # callers run clips side by side, and frame threads hide decoding errors
        count = 0
        for packet in whole_packets(path, container, stream):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise damaged(path, f"frame {count} does not decode")
                count += 1
                yield _upright(frame)
        if not count:
            raise damaged(path, "it has no frames")


def frames(clip: Clip) -> Iterator[av.VideoFrame]:
    """Every frame, upright, in the file's own pixel format."""
    size = None
    for path in clip.pictures:
        picture = open_picture(path)
        for frame in _picture_frames(path, picture) if picture else _video_frames(path):
            size = size or (frame.width, frame.height)
            if size != (frame.width, frame.height):
                raise BadInput(f"{path}: the picture changes size within the clip, so it cannot be measured.")
            yield frame


def _lead_in(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """The silence before a soundtrack that starts after its picture."""
    video = _video_stream(container)
    starts = [float((s.start_time or 0) * (s.time_base or 0)) for s in (stream, video or stream)]
    if 0.1 < starts[0] - starts[1] < _MAX_LEAD_IN_S and stream.format:
        silence = av.AudioFrame(stream.format.name, stream.layout.name, round((starts[0] - starts[1]) * stream.rate))
        silence.sample_rate = stream.rate
        for plane in silence.planes:
            plane.update(bytes(plane.buffer_size))
        yield silence


def sound(clip: Clip, rate: int | None = None, layout: str | None = None) -> Iterator[av.AudioFrame]:
    """The soundtrack as planar floats; nothing when there is none."""
    path = clip.audio or clip.path
    if picture := open_picture(path):
        picture.close()
        return
    with open_container(path) as container:
        if not container.streams.audio:
            return
        stream = container.streams.audio[0]
        resampler = av.AudioResampler(format="fltp", layout=layout, rate=rate)
        for frame in _lead_in(container, stream):
            yield from resampler.resample(frame)
        for packet in whole_packets(path, container, stream):
            for frame in stream.decode(packet):
                yield from resampler.resample(frame)
        yield from resampler.resample(None)


def samples_of(frame: av.AudioFrame) -> NDArray[np.float32]:
    """Channels by samples."""
    return np.asarray(frame.to_ndarray(), np.float32)


def verify(clip: Clip) -> None:
    """Raise unless picture and sound decode to their full length."""
    for stream in (frames(clip), sound(clip)):
        for _ in stream:
            pass
