"""Clips whose contents are known by construction."""

from fractions import Fraction

import av
import numpy as np

from screentest.rehearsal.scene import render_pictures

RATE = 32000


def walkers(length=12, width=160, height=96, seed=1, figures=3):
    return render_pictures(seed, figures, 1.0, width, height, length)


def tone(seconds, hertz=440, level=0.2, channels=2, phase=0.0):
    time = np.arange(round(seconds * RATE)) / RATE
    return np.tile(level * np.sin(2 * np.pi * hertz * time + phase), (channels, 1)).astype(np.float32)


def write_clip(path, pictures, sound=None, fps=24, codec="libx264", pix_fmt="yuv420p", audio_codec="aac", **options):
    times = options.pop("times", None)
    rotation = options.pop("rotation", 0)
    tags = options.pop("tags", {})
    flags = {"movflags": "+faststart+use_metadata_tags"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=flags) as container:
        container.metadata.update(tags)
        video = container.add_stream(codec, rate=Fraction(fps), options={"crf": "16", "preset": "veryfast", **options})
        video.height, video.width = pictures[0].shape[:2]
        video.pix_fmt = pix_fmt
        if rotation:
            video.set_display_rotation(rotation)
        if sound is not None:
            layout = "stereo" if len(sound) == 2 else "mono"
            audio = container.add_stream(audio_codec, rate=48000 if audio_codec == "libopus" else RATE, layout=layout)
            samples = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound, np.float32), "fltp", layout)
            samples.sample_rate, samples.pts = RATE, 0
            container.mux([*audio.encode(samples), *audio.encode()])
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = times[index] if times else index
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def write_sound(path, sound, **options):
    codec = {".flac": "flac", ".mp3": "libmp3lame", ".opus": "libopus", ".wav": "pcm_s16le", ".m4a": "aac"}[path.suffix]
    layout = "stereo" if len(sound) == 2 else "mono"
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=48000 if codec == "libopus" else RATE, layout=layout)
        samples = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound, np.float32), "fltp", layout)
        samples.sample_rate, samples.pts = RATE, 0
        container.mux([*stream.encode(samples), *stream.encode()])
    return path


def read_clip(path):
    """The pictures, and the codec of each stream."""
    with av.open(str(path)) as container:
        codecs = [stream.codec_context.name for stream in container.streams]
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], codecs
