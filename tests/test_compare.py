import av
import cv2
import numpy as np
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from tests.support.clips import read_clip, tone, walkers, write_clip
from tests.support.commands import shared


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


@pytest.mark.slow
def test_readings_and_shifts_of_look(lab):
    def compared(name, pictures):
        return lab("compare", baseline, write_clip(lab.folder / f"{name}.mp4", pictures), "--json").json["pair"]

    ours, other = walkers(24), walkers(24, seed=5, figures=4)
    baseline = write_clip(lab.folder / "baseline.mp4", ours)
    assert compared("same", ours)["reading"] == "identical"
    assert compared("other", other)["reading"] == "another take"
    drifted = compared("drifted", ours[:10] + other[10:])
    assert (drifted["reading"], drifted["drift"]["parts_at_frame"]) == ("drifted", 10)
    yellow = compared("yellow", [cv2.subtract(cv2.blur(picture, (3, 3)), (0, 0, 25, 0)) for picture in ours])
    assert yellow["reading"] == "the same take"
    assert yellow["shifts"]["blue_yellow"] > 5
    assert yellow["shifts"]["sharpness_ratio"] < 0.7
    assert "yellow cast" in yellow["findings"][0]


@pytest.mark.parametrize(
    ("variant", "psnr_db", "ssim"),
    [("h3_clockfox_t2v.turbo", 17.330586, 0.503587), ("hy_horses.easycache", 36.455895, 0.966625)],
)
@pytest.mark.slow
def test_real_pairs_match_the_luma_figures_of_ffmpeg_5_1(lab, variant, psnr_db, ssim):
    clips = shared(f"clips/{variant.partition('.')[0]}.mp4"), shared(f"clips/pairs/{variant}.mp4")
    pair = lab("compare", *clips, "--json").json["pair"]
    assert pair["psnr_db"] == pytest.approx(psnr_db, abs=0.05)
    assert pair["ssim"] == pytest.approx(ssim, abs=0.002)


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((161, 97), {"pix_fmt": "yuv444p"}),
        ((96, 160), {}),
        ((160, 96), {"pix_fmt": "yuv420p10le"}),
        ((160, 96), {"pix_fmt": "yuvj420p"}),
        ((160, 96), {"times": [0, 1, 2, 5, 6, 7, 8, 12, 13, 14, 15, 20]}),
        ((400, 2), {}),
    ],
    ids=["odd", "portrait", "10-bit", "full-range", "variable-rate", "sliver"],
)
def test_unusual_clips_are_measured_and_labelled(lab, size, options):
    pictures = [cv2.resize(picture, size) for picture in walkers()]
    a = write_clip(lab.folder / "a.mp4", pictures, tone(1, channels=1), **options)
    b = write_clip(lab.folder / "b.mp4", pictures, pix_fmt="yuv444p", times=options.get("times"))
    result = lab("compare", a, b, "--json", "--out", "out").json
    assert [result["baseline"][key] for key in ("width", "height", "frames")] == [*size, 12]
    assert result["baseline"]["audio"]["channels"] == 1
    assert (result["pair"]["psnr_db"] or 99) > 33
    assert [len(read_clip(path)[0]) for path in (lab.folder / "out/clips").iterdir()] == [12] * 3


def test_rotation_is_applied_and_a_single_frame_has_no_pops_to_count(lab):
    upright = write_clip(lab.folder / "upright.mp4", walkers(1))
    turned = write_clip(lab.folder / "turned.mp4", [np.ascontiguousarray(np.rot90(walkers(1)[0], -1))], rotation=90)
    result = lab("compare", upright, turned, "--json", "--out", "out").json
    assert result["pair"]["psnr_db"] > 30
    assert (result["variant"]["popping"]["count"], result["variant"]["popping"]["events"]) == (None, [])
    assert [fault["kind"] for fault in result["variant"]["faults"]] == ["no_audio"]


def test_the_rate_is_that_of_the_timestamps_and_a_whole_avi_is_whole(lab):
    uneven = write_clip(lab.folder / "a.mkv", walkers(7), times=[0, 1, 2, 3, 6, 9, 12])
    result = lab("compare", uneven, write_clip(lab.folder / "b.avi", walkers(), tone(0.5)), "--json").json
    assert (result["baseline"]["fps"], result["variant"]["fps"]) == (12, 24)
    assert "bytes" in lab("analyze", lab.write("cut.mkv", uneven.read_bytes()[:-60]), status=2).err


def test_measurements_are_cached_by_content(lab):
    path = write_clip(lab.folder / "a.mp4", walkers(6))
    lab("analyze", path, "--store", "store")
    [entry] = (lab.folder / "store/measurements").iterdir()
    entry.write_text(entry.read_text().replace('"frames": 6', '"frames": 66', 1))
    assert (
        lab("analyze", lab.write("renamed.mp4", path.read_bytes()), "--store", "store", "--json").json["frames"] == 66
    )
    assert lab("analyze", write_clip(path, walkers(7)), "--store", "store", "--json").json["frames"] == 7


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
