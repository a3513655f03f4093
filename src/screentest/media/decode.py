"""Clips as streams of frames and samples. A file that is cut short raises; it is never a shorter clip."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from screentest.errors import BadInput
from screentest.media import limits
from screentest.media.wholeness import damaged, whole_packets

Kind = Literal["video", "animation", "still", "audio"]

STILL_RATE = Fraction(24)  # stills declare no rate; this is H3's
SOUND_RATE = Fraction(10)  # a clip without a picture counts its time in these frames
_DECODER_OPTIONS = {"max_pixels": str(2 * limits.MAX_PIXELS)}  # decoders count their padding too
# Only self-contained containers: playlists would let a "clip" read other files or the network.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,flac,mp3,ogg,wav,aac", **_DECODER_OPTIONS}
_MAX_LEAD_IN_S = 600
_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)  # by FFmpeg's numbers
_NEAREST_MATRIX = {3: 2, 10: 9}  # a reserved tag is no tag, and BT.2020 has two forms
_PICTURE_FORMATS = ("PNG", "WEBP", "GIF", "JPEG", "BMP", "TIFF")
_PICTURE_ERRORS = (OSError, SyntaxError, ValueError, EOFError)
_WARNING_FILTERS = threading.Lock()  # they are shared by all threads


@dataclass(frozen=True)
class Clip:
    """One video or animation, or a run of stills, perhaps with its sound in a file apart; or sound alone."""

    pictures: tuple[Path, ...]
    audio: Path | None = None

    @classmethod
    def of(cls, path: Path) -> "Clip":
        with suppress(BadInput):  # a file that cannot be read is reported when it is decoded
            if kind_of(path) == "audio":
                return cls((), path)
        return cls((path,))

    @property
    def has_picture(self) -> bool:
        return bool(self.pictures)

    @property
    def path(self) -> Path:
        return self.audio if self.audio and not self.pictures else self.pictures[0]


@contextmanager
def reading_picture(path: Path) -> Iterator[None]:
    try:
        yield
    except _PICTURE_ERRORS as error:
        raise damaged(path, error) from error


@contextmanager
def _sizing_picture(path: Path) -> Iterator[None]:
    """Pillow has a limit of its own, above ours, at which it warns or raises before the size can be read."""
    with _WARNING_FILTERS, warnings.catch_warnings(), reading_picture(path):
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            yield
        except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
            raise limits.too_many_pixels(path) from error


def _webp_size(path: Path) -> tuple[int, int] | None:
    """Pillow takes the memory for a WebP as it opens it, so the size is read from the header first."""
    with path.open("rb") as file:
        head = file.read(30)
    lossless, lossy = int.from_bytes(head[21:25], "little"), int.from_bytes(head[26:30], "little")
    return {
        b"WEBPVP8X": (int.from_bytes(head[24:27], "little") + 1, int.from_bytes(head[27:30], "little") + 1),
        b"WEBPVP8L": ((lossless & 0x3FFF) + 1, (lossless >> 14 & 0x3FFF) + 1),
        b"WEBPVP8 ": (lossy & 0x3FFF, lossy >> 16 & 0x3FFF),
    }.get(head[8:16])


def open_picture(path: Path) -> Image.Image | None:
    """The file as Pillow reads it, or None when it is no picture."""
    if not path.is_file():
        raise BadInput(f"{path}: {'this is not a file' if path.exists() else 'no such file'}.")
    if path.stat().st_size == 0:
        raise BadInput(f"{path}: the file is empty.")
    with _sizing_picture(path):
        if size := _webp_size(path):
            limits.check_size(path, *size)
        try:
            picture = Image.open(path, formats=_PICTURE_FORMATS)
        except UnidentifiedImageError:
            return None
        try:
            limits.check_size(path, *picture.size)
            limits.check_animation(path, getattr(picture, "n_frames", 1), *picture.size)
        except BaseException:
            picture.close()
            raise
    return picture


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    try:
        # An absolute path, or FFmpeg would read "a:b.mp4" as a protocol.
        container = av.open(str(path.absolute()), options=_OPEN_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        with path.open("rb") as file:
            if file.read(8)[4:] == b"ftyp":
                raise damaged(path, "an MP4 without a readable index") from error
        raise BadInput(f"{path}: this is not a video, picture or sound that can be read.") from error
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


def _convertible(path: Path, frame: av.VideoFrame) -> av.VideoFrame:
    """FFmpeg cannot turn every matrix into RGB."""
    frame.colorspace = _NEAREST_MATRIX.get(frame.colorspace, frame.colorspace)
    if frame.colorspace not in _MATRICES:
        raise BadInput(f"{path}: its colour matrix cannot be read. Save it in BT.601, BT.709 or BT.2020.")
    return frame


def _holds_ms(path: Path, picture: Image.Image) -> list[float]:
    """How long each picture of an animation is shown."""
    holds = []
    for index in range(getattr(picture, "n_frames", 1)):
        with _sizing_picture(path):
            picture.seek(index)
        limits.check_size(path, *picture.size)  # a later picture may be larger than the first
        with reading_picture(path):
            picture.load()
        holds.append(picture.info.get("duration") or 100)
    return holds


def _plain_rate(rate: Fraction) -> Fraction:
    """A picture that is held for many minutes needs the larger denominator."""
    return rate.limit_denominator(max(1001, math.ceil(10 / rate)))


def _animation_timing(path: Path, picture: Image.Image) -> tuple[Fraction, list[int]]:
    """The frame rate, and how often to repeat each picture: encoders merge equal frames into one."""
    if not getattr(picture, "is_animated", False):
        return STILL_RATE, [1]
    holds = _holds_ms(path, picture)
    tick = max(min(holds), 5)
    repeats = [max(1, round(hold / tick)) for hold in holds]
    limits.check_animation(path, sum(repeats), *picture.size)
    limits.check_seconds(path, sum(holds) / 1000)
    mean_ms = sum(holds) / sum(repeats)
    whole_rate = int(1000 / mean_ms)
    # Savers cut 1000 / rate down to whole milliseconds: 41 ms means 24 a second.
    exact = whole_rate and 1000 / whole_rate - mean_ms < 1
    return Fraction(whole_rate) if exact else _plain_rate(Fraction(1000 / mean_ms)), repeats


def _video_timing(path: Path) -> tuple[Fraction, int]:
    """The frame rate and the number of frames, without decoding any."""
    with open_container(path) as container:
        stream = _video_stream(container)
        if stream is None or stream.time_base is None:
            return STILL_RATE, 0
        if stream.codec_context:
            if not stream.width:  # a decoder forgets a size that it refuses
                raise limits.too_many_pixels(path, "a picture that is damaged or too large")
            limits.check_size(path, stream.width, stream.height)
        # Headers state a nominal rate, or twice it; the timestamps are what is played.
        packets = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
        is_avi = container.format.name == "avi"  # which stores only decoding times
        stamps = [packet.dts if is_avi else packet.pts for packet in islice(packets, limits.MAX_FRAMES + 1)]
        limits.check_frames(path, len(stamps))
        stated = [Fraction(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        rate = _played_rate(sorted(time for time in stamps if time is not None), Fraction(stream.time_base), stated)
    limits.check_seconds(path, float(len(stamps) / rate))
    return _plain_rate(rate), len(stamps)


def _played_rate(times: list[int], time_base: Fraction, stated: list[Fraction]) -> Fraction:
    if len(times) < 2 or times[0] == times[-1]:
        return stated[0] if stated else STILL_RATE
    # A trim can leave a gap before the last frames, and coarse clocks round the rest.
    times = times[:-3] if len(times) > 12 and max(np.diff(times[:-3])) < 1.5 * min(np.diff(times[:-3])) else times
    mean = (len(times) - 1) / ((times[-1] - times[0]) * time_base)
    return next((rate for rate in stated if abs(rate / mean - 1) < 0.02), mean)


def timing(clip: Clip) -> tuple[Fraction, int]:
    """The frame rate and the number of frames. It raises for a clip that is beyond the limits."""
    if not clip.has_picture:
        seconds = sum(Fraction(frame.samples, frame.sample_rate) for frame in sound(clip))
        return SOUND_RATE, math.ceil(seconds * SOUND_RATE)
    limits.check_frames(clip.path, len(clip.pictures))
    if picture := open_picture(clip.path):
        with picture:
            rate, repeats = _animation_timing(clip.path, picture)
        return rate, sum(repeats) * len(clip.pictures)
    return _video_timing(clip.path)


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
    _video_timing(path)  # what is beyond the limits is refused before any of it is decoded
    with open_container(path) as container:
        stream = _video_stream(container)
        if stream is None:
            raise BadInput(f"{path}: the file holds no video.")
        if stream.codec_context is None:
            raise BadInput(f"{path}: its video is in a codec that cannot be decoded. Save it as H.264.")
        stream.codec_context.options = dict(_DECODER_OPTIONS)
        stream.thread_count = 1  # callers run clips side by side, and frame threads hide decoding errors
        count = 0
        for packet in whole_packets(path, container, stream):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise damaged(path, f"frame {count} does not decode")
                limits.check_size(path, frame.width, frame.height)
                count += 1
                yield _upright(_convertible(path, frame))
        if not count:
            raise damaged(path, "it has no frames")


def frames(clip: Clip) -> Iterator[av.VideoFrame]:
    """Every frame, upright, in the file's own pixel format."""
    size = None
    limits.check_frames(clip.path, len(clip.pictures))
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
        if stream.codec_context is None:
            raise BadInput(f"{path}: its sound is in a codec that cannot be decoded. Save it as AAC or FLAC.")
        limits.check_seconds(path, float((stream.duration or 0) * (stream.time_base or 0)))
        resampler, seconds = av.AudioResampler(format="fltp", layout=layout, rate=rate), 0.0
        for frame in _lead_in(container, stream):
            yield from resampler.resample(frame)
        for packet in whole_packets(path, container, stream):
            for frame in stream.decode(packet):
                limits.check_sample_rate(path, frame.sample_rate)
                seconds += frame.samples / frame.sample_rate
                limits.check_seconds(path, seconds)  # a header may state no length, or a false one
                yield from resampler.resample(frame)
        if not (seconds or clip.has_picture):
            raise damaged(path, "it has no samples")
        yield from resampler.resample(None)


def samples_of(frame: av.AudioFrame) -> NDArray[np.float32]:
    """Channels by samples."""
    return np.asarray(frame.to_ndarray(), np.float32)


def verify(clip: Clip) -> None:
    """Raise unless picture and sound decode to their full length."""
    for stream in (frames(clip), sound(clip)):
        for _ in stream:
            pass
