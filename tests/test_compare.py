import av
import cv2
import numpy as np
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from tests.support.clips import read_clip, tone, walkers, write_clip


def luma(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray()[: frame.height] for frame in container.decode(video=0)])


def test_pair_figures_agree_with_independent_arithmetic(lab):
    a = write_clip(lab.folder / "a.mp4", walkers(), tone(0.5))
    b = write_clip(
        lab.folder / "b: 100%.mp4", [cv2.blur(picture, (5, 5)) for picture in walkers()], tone(0.5, level=0.1)
    )
    result = lab("compare", a.name, b.name, "--json").json
    pair, difference = result["pair"], np.abs(np.array(read_clip(a)[0], int) - read_clip(b)[0])
    assert result["baseline"]["frames"] == result["variant"]["frames"] == len(pair["per_frame"]["ssim"]) == 12
    assert pair["psnr_db"] == pytest.approx(peak_signal_noise_ratio(luma(a), luma(b)), abs=0.001)
    assert pair["mean_abs_diff"] == pytest.approx(difference.mean(), abs=0.001)
    assert pair["pct_over_8"] == pytest.approx(100 * (difference.max(axis=3) > 8).mean(), abs=0.001)
    assert pair["audio_rms_ratio"] == pytest.approx(0.5, abs=0.01)
    assert (pair["video_identical"], pair["audio_identical"]) == (False, False)
    assert not lab.store.exists()


def test_identity_is_of_decoded_streams_not_of_files(lab):
    a, b = (write_clip(lab.folder / f"{n}.mp4", walkers(), tone(0.5), tags={"prompt": n}) for n in "ab")
    pair = lab("compare", a, b, "--json").json["pair"]
    assert a.read_bytes() != b.read_bytes()
    assert [pair[key] for key in ("video_identical", "audio_identical", "psnr_db", "ssim")] == [True, True, None, 1]


@pytest.mark.parametrize(
    ("pictures", "fps", "words"),
    [(walkers(width=128, height=128), 24, "size"), (walkers(9), 24, "length"), (walkers(), 16, "rate")],
)
def test_unequal_clips_are_never_rescaled_or_cut(lab, pictures, fps, words):
    a, b = write_clip(lab.folder / "a.mp4", walkers()), write_clip(lab.folder / "b.mp4", pictures, fps=fps)
    result = lab("compare", a, b, "--json", "--out", "out").json
    assert result["pair"]["ssim"] is None
    assert words in result["pair"]["absent"]["ssim"]
    assert result["variant"]["frames"] == len(pictures)
    assert f"differ in {words}" in (lab.folder / "out/report.html").read_text()


def test_compare_replaces_its_own_report_but_nobody_elses(lab):
    clip = write_clip(lab.folder / "a.mp4", walkers(2))
    for _ in range(2):
        lab("compare", clip, clip, "--out", "out")
    mine = lab.write("out/report.md", "my notes")
    lab("compare", clip, clip, "--out", "out", status=2)
    assert mine.read_text() == "my notes"


def test_animations_keep_their_rate_and_their_repeated_frames(lab):
    first, *rest = map(Image.fromarray, [*walkers(3), *[walkers(4)[3]] * 3])
    first.save(lab.folder / "a.webp", save_all=True, append_images=rest, duration=41, lossless=True)
    result = lab("analyze", "a.webp", "--json").json
    assert (result["frames"], result["fps"]) == (6, 24)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.mkv", "a.webp", "a.png"])
def test_a_truncated_file_is_named_and_not_measured(lab, name):
    path, pictures = lab.folder / name, walkers(48)
    if name in ("a.webp", "a.png"):
        Image.fromarray(pictures[0]).save(path, save_all=True, append_images=map(Image.fromarray, pictures[1:]))
    else:
        write_clip(path, pictures, codec="libvpx" if name == "a.webm" else "libx264")
    cut = lab.write(f"cut-{name}", path.read_bytes()[: path.stat().st_size * 3 // 4])
    said = lab("compare", path, cut, status=2).err
    assert f"cut-{name}: the file is truncated or damaged" in said
    assert f"/{name}" not in said


def test_an_mp4_cut_between_two_frames_is_truncated_too(lab):
    path = write_clip(lab.folder / "a.mp4", walkers())
    with av.open(str(path)) as container:
        start = [packet.pos for packet in container.demux(video=0)][8]
    assert "8 of its 12 video frames" in lab("analyze", lab.write("cut.mp4", path.read_bytes()[:start]), status=2).err


def test_empty_absent_and_non_video_files_are_named(lab):
    said = lab("compare", lab.write("empty.mp4", b""), lab.write("text.mp4", "hello " * 999), status=2).err
    assert "empty.mp4: the file is empty" in said
    assert "text.mp4: this is not a video" in said
    assert "no such file" in lab("analyze", "absent.mp4", status=2).err
