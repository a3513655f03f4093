"""MP4 files that every browser plays: H.264 in 4:2:0, with AAC sound."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
SAMPLE_RATE = 48_000
_BT709 = 1
_X264 = {"crf": "18", "preset": "veryfast", "g": "24"}  # frequent key frames make stepping back quick
_AAC = {"aac_coder": "fast"}  # it takes half the time of the default
_REPEATABLE = {"mbtree": "0"}  # with it, x264 reads unset memory on some processors, and equal clips come out unequal


def write_mp4(
    path: Path,
    pictures: Iterable[Pixels],
    rate: Fraction,
    soundtracks: Sequence[Iterable[av.AudioFrame]] = (),
    tags: Mapping[str, str] | None = None,
    repeatable: bool = False,
) -> None:
    """Encode RGB pictures. An odd size gains a row or column, and an empty soundtrack is left out."""
    with av.open(str(path.absolute()), "w", "mp4", {"movflags": "+faststart+use_metadata_tags"}) as container:
        container.metadata.update(tags or {})
        video = container.add_stream("libx264", rate=rate, options={**_X264, **_REPEATABLE} if repeatable else _X264)
        tracks = [track for sound in soundtracks if (track := _add_track(container, sound))]
        converter = VideoReformatter()
        for index, picture in enumerate(pictures):
            height, width = picture.shape[:2]
            if width % 2 or height % 2:
                picture = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            if index == 0:
                video.height, video.width = picture.shape[:2]
                video.pix_fmt = "yuv420p"
                video.colorspace = video.color_primaries = video.color_trc = _BT709
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame = converter.reformat(frame, format="yuv420p", dst_colorspace=Colorspace.ITU709)
            frame.pts = index
            container.mux(video.encode(frame))
        container.mux(video.encode())
        for stream, sound in tracks:
            for samples in sound:
                samples.pts = None
                container.mux(stream.encode(samples))
            container.mux(stream.encode())


def _add_track(
    container: OutputContainer, sound: Iterable[av.AudioFrame]
) -> tuple[av.AudioStream, Iterable[av.AudioFrame]] | None:
    rest = iter(sound)
    first = next(rest, None)
    if first is None:
        return None
    stream = container.add_stream(
        "aac", rate=first.sample_rate, layout=first.layout.name, bit_rate=160_000, options=_AAC
    )
    return stream, chain([first], rest)
