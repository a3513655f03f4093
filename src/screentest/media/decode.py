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
from av.stream import Stream
from numpy.typing import NDArray
from PIL import Image, ImageSequence, UnidentifiedImageError

from screentest.errors import BadInput

Kind = Literal["video", "animation", "still", "audio"]

STILL_RATE = Fraction(24)  # stills declare no rate; this is H3's
# Only self-contained containers: playlists would let a "clip" read other files or the network.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,nut,yuv4mpegpipe,flac,mp3,ogg,wav,aac"}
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


def _damaged(path: Path, detail: object) -> BadInput:
    return BadInput(f"{path}: the file is truncated or damaged ({detail}). Copy or render it again.")


@contextmanager
def reading_picture(path: Path) -> Iterator[None]:
    try:
        yield
    except _PICTURE_ERRORS as error:
        raise _damaged(path, error) from error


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
                raise _damaged(path, "an MP4 without a readable index") from error
        raise BadInput(f"{path}: this is not a video or picture that can be read.") from error
    try:
        with container:
            yield container
    except av.FFmpegError as error:
        raise _damaged(path, error.strerror) from error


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


def _whole_packets(path: Path, container: InputContainer, wanted: Stream) -> Iterator["av.Packet[Stream]"]:
    """The packets of one stream. Cut files can decode without error, so the declared length is checked."""
    count, end_s = 0, 0.0
    for packet in container.demux():
        if packet.is_corrupt:
            raise _damaged(path, "a packet is incomplete")
        if packet.pts is not None and packet.time_base:
            end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is wanted:
            count += packet.size > 0
            yield packet
    declared_s = (container.duration or 0) / av.time_base
    if "mp4" in container.format.name:
        indexed = len(wanted.index_entries)  # not `frames`, which counts what an edit list trims away
        if count < indexed:
            raise _damaged(path, f"it holds {count} of its {indexed} {wanted.type} frames")
    elif end_s < declared_s - _slack_s(container):
        raise _damaged(path, f"it ends at {end_s:.2f} s of {declared_s:.2f} s")


def _slack_s(container: InputContainer) -> float:
    """Muxers differ on whether the last frame's own duration counts."""
    video = _video_stream(container)
    return 1.5 / float(video.guessed_rate) if video and video.guessed_rate else 0.1


def _upright(frame: av.VideoFrame) -> av.VideoFrame:
    if not frame.rotation:
        return frame
    turned = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(turned, np.uint8), format="rgb24")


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
        rate = stream and (stream.average_rate or stream.guessed_rate)
        return Fraction(rate or STILL_RATE).limit_denominator(1001)


def _picture_frames(path: Path, picture: Image.Image) -> Iterator[av.VideoFrame]:
    with picture:
        for index, repeats in enumerate(_animation_timing(path, picture)[1]):
            with reading_picture(path):
                picture.seek(index)
                pixels = np.asarray(picture.convert("RGB"))
            for _ in range(repeats):
                yield av.VideoFrame.from_ndarray(pixels, format="rgb24")


def _video_frames(path: Path) -> Iterator[av.VideoFrame]:
    with open_container(path) as container:
        stream = _video_stream(container)
        if stream is None:
            raise BadInput(f"{path}: the file holds no video.")
        stream.thread_count = 1  # callers run clips side by side, and frame threads hide decoding errors
        count = 0
        for packet in _whole_packets(path, container, stream):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise _damaged(path, f"frame {count} does not decode")
                count += 1
                yield _upright(frame)
        if not count:
            raise _damaged(path, "it has no frames")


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
        for packet in _whole_packets(path, container, stream):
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
