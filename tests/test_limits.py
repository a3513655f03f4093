"""Small files that declare huge clips, and pictures of odd shapes."""

import wave

import numpy as np
import pytest
from PIL import Image

from screentest.media import limits
from screentest.media.decode import Clip, timing
from tests.support.clips import read_clip, walkers, write_clip, write_sound


def animation(path, durations, size=(64, 64)):
    first, *rest = (Image.new("RGB", size, (80 * n, 0, 0)) for n in range(len(durations)))
    first.save(path, save_all=True, append_images=rest, duration=durations)
    return path


def with_canvas(path, at, side):
    """Rewrites the size in a header, which is cheaper than saving such a picture."""
    data = animation(path, [40, 40]).read_bytes()
    path.write_bytes(data[:at] + 2 * side + data[at + 2 * len(side) :])


def slow_wave(path, rate, samples):
    with wave.open(str(path), "wb") as track:
        track.setparams((1, 2, rate, 0, "NONE", ""))
        track.writeframes(bytes(2 * samples))


TOO_LARGE = {
    "held.webp": (lambda path: animation(path, [5, 16_000_000]), "10,000 frames"),
    "held.gif": (lambda path: animation(path, [10, 600_000]), "10,000 frames"),
    "slow.webp": (lambda path: animation(path, [16_000_000] * 2), "2 hours"),
    "canvas.webp": (lambda path: with_canvas(path, 24, (16_000).to_bytes(3, "little")), "40,000,000 pixels"),
    "canvas.gif": (lambda path: with_canvas(path, 6, (60_000).to_bytes(2, "little")), "40,000,000 pixels"),
    "large.png": (lambda path: Image.new("1", (7000, 7000)).save(path), "40,000,000 pixels"),
    "warned.png": (lambda path: Image.new("1", (9600, 9600)).save(path), "40,000,000 pixels"),
    "wide.png": (lambda path: Image.new("RGB", (20_000, 2)).save(path), "40,000,000 pixels a frame, and 16,384 a side"),
    "slow.mkv": (lambda path: write_clip(path, walkers(2), times=[0, 24 * 36_000]), "2 hours"),
    "slow.wav": (lambda path: slow_wave(path, 1, 50_000), "2 hours"),
    "fast.wav": (lambda path: slow_wave(path, 10**9, 100), "from 1,000 to 768,000"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_is_beyond_a_limit_is_refused_in_one_line(lab, name):
    write, limit = TOO_LARGE[name]
    write(lab.folder / name)
    [line] = lab("analyze", name, status=2).err.splitlines()
    assert name in line
    assert f"the limit is {limit}" in line


@pytest.mark.parametrize(("limit", "value", "said"), [("MAX_FRAMES", 11, "11 frames"), ("MAX_SIDE", 159, "160x96")])
def test_a_video_is_held_to_the_limits_before_it_is_decoded(tmp_path, monkeypatch, limit, value, said):
    path = write_clip(tmp_path / "a.mkv", walkers())
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(limits.TooLarge, match=said):
        timing(Clip.of(path))


def test_real_sizes_and_lengths_are_within_the_limits(tmp_path):
    limits.check_size(tmp_path, 8192, 4320)
    limits.check_frames(tmp_path, 60 * 60 * 20)
    limits.check_animation(tmp_path, 24 * 60, 3840, 2160)
    assert timing(Clip.of(write_sound(tmp_path / "a.wav", np.zeros((1, 32_000 * 300))))) == (10, 3000)


def test_a_slow_clip_is_not_drawn_at_a_fast_ones_rate_without_end(lab):
    slow, fast = animation(lab.folder / "a.webp", [3_000_000] * 2), animation(lab.folder / "b.webp", [5, 5])
    assert "the limit is 100,000 frames" in lab("compare", slow, fast, "--out", "out", status=2).err


@pytest.mark.parametrize("size", [(16_384, 2), (1, 16_000), (3, 900), (1, 1)], ids=str)
def test_any_shape_within_the_limits_is_measured_and_labelled(lab, size):
    path = animation(lab.folder / "a.png", [40] * 3, size)
    found = lab("compare", path, path, "--json", "--out", "out").json
    assert (found["variant"]["width"], found["variant"]["height"], found["pair"]["reading"]) == (*size, "identical")
    assert len(read_clip(next(lab.folder.glob("out/clips/*beside*")))[0]) == 3
