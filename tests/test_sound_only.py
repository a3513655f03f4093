"""Clips that have no picture."""

import av
import numpy as np
import pytest

from tests.support.clips import RATE, read_clip, tone, walkers, write_clip, write_sound
from tests.support.graphs import edited, node, scene

NO_PICTURE = "the clip is only sound, with no picture"


def tune(seconds=2, hertz=440, channels=2):
    swell = 0.6 + 0.4 * np.sin(np.arange(round(seconds * RATE)) / RATE * 5) ** 3
    return (tone(seconds, hertz, channels=channels) + tone(seconds, 3 * hertz, 0.05, channels)) * swell


def only_sound(volume=0):
    louder = node("AudioAdjustVolume", audio=["3", 1], volume=volume)
    return edited(scene(), {"3.length": 24, "4": louder, "5": node("SaveAudio", audio=["4", 0], filename_prefix="a")})


def judged(lab, front_matter="", **takes):
    """Each take is a baseline's sound and a variant's."""
    for name, sounds in takes.items():
        for arm, sound in zip(("old", "new"), sounds, strict=True):
            write_sound(lab.folder / arm / f"{name}.flac", sound)
    page = lab.experiment(front_matter)
    return lab("compare", "old", "new", "--claims", page, "--json").json


@pytest.mark.parametrize(("suffix", "channels"), [("flac", 2), ("mp3", 1), ("opus", 2), ("wav", 1), ("m4a", 2)])
def test_each_format_is_measured_and_is_refused_when_cut(lab, suffix, channels):
    path = write_sound(lab.folder / f"a.{suffix}", tone(3, channels=channels))
    found = lab("analyze", path, "--json").json
    assert (found["width"], found["look"], found["popping"]["absent"], found["faults"]) == (None, None, NO_PICTURE, [])
    assert (found["metrics"]["black"], found["metrics"]["silent"]) == (None, 0)
    assert found["audio"]["channels"] == channels
    assert found["audio"]["rms"] == pytest.approx(0.2 / 2**0.5, rel=0.06)
    cut = lab.write(f"cut.{suffix}", path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert "truncated or damaged" in lab("analyze", cut, status=2).err


def test_a_file_that_declares_no_length_is_not_taken_for_a_cut_one(lab):
    data = write_sound(lab.folder / "a.wav", tune()).read_bytes()
    unknown, at = b"\xff" * 4, data.index(b"data") + 4
    piped = lab.write("piped.wav", data[:4] + unknown + data[8:at] + unknown + data[at + 4 :])
    bare = write_sound(lab.folder / "bare.mp3", tune(), write_xing="0")
    assert lab("compare", piped, bare, "--json").json["baseline"]["audio"]["seconds"] == 2


def test_two_sounds_are_compared_and_can_be_played(lab):
    a, b = write_sound(lab.folder / "a.flac", tune()), write_sound(lab.folder / "b.wav", tune(channels=1) / 4)
    pair = lab("compare", a, b, "--json", "--out", "out").json["pair"]
    assert pair["audio_rms_ratio"] == pytest.approx(0.25, abs=0.005)
    assert (pair["ssim"], pair["video_identical"], pair["absent"]["ssim"]) == (None, None, "neither clip has a picture")
    assert [finding["kind"] for finding in pair["harm"]["findings"]] == ["sound_level"]
    assert set(pair["harm"]["kinds"]) <= {"shortened", "sound_level", "sound_offset", "clicks"}
    pictures, codecs = read_clip(next(lab.folder.glob("out/clips/*beside*")))
    assert (len(pictures), codecs) == (20, ["h264", "aac", "aac"])
    assert "Only sound was compared" in (lab.folder / "out/report.html").read_text()
    assert "only sound" in lab("compare", a, b).out


@pytest.mark.slow
def test_the_default_gates_fail_ruined_sound_and_no_other(lab):
    hiss = np.random.default_rng(0).normal(0, 0.1, (2, 2 * RATE))
    ruined = {
        "silent": (tune(), 0 * tune()),
        "faint": (tune() / 120, tune() / 900),
        "stops": (tune(), np.hstack([tune(1), 0 * tune(1)])),
        "short": (tune(), tune(1.2)),
        "hiss": (tune(), hiss),
        "stuck": (tune(), np.full((2, 2 * RATE), -1)),
    }
    sound = {"other": (tune(), tune(2.2, 520)), "rain": (hiss, hiss[::-1]), "mute": (0 * tune(), 0 * tune())}
    found = judged(lab, **ruined, **sound)
    names = [breach["text"].split()[2].rstrip(":") for breach in found["breaches"]]
    assert (sorted(names), found["exit_status"]) == (sorted(ruined), 1)
    assert "1 of 9 baselines are silent" in " ".join(found["warnings"])


def test_a_gate_on_the_picture_fails_and_a_claim_on_it_is_undecided(lab):
    claims = "[{metric: popping.count, variant: no_worse, margin: 1}, {metric: audio_rms_ratio, variant: lower}]"
    gates = "{black: 0.1, ssim: {min: 0.5}, harm.blur: 1, look.sharpness: {min: 0}, silent: 0, frozen: off}"
    takes = {f"seed{n}": (tune(0.5, 400 + 20 * n), tune(0.5, 400 + 20 * n) * 0.9) for n in range(6)}
    found = judged(lab, f"claims: {claims}\ngates: {gates}", **takes)
    assert {breach["gate"] for breach in found["breaches"]} == {"black", "ssim", "harm.blur", "look.sharpness"}
    assert all(NO_PICTURE in text for text in found["failed_gates"])
    assert [(claim["verdict"], claim["n"]) for claim in found["claims"]] == [("undecided", 0), ("supported", 6)]


def test_a_variant_that_has_lost_its_picture_fails(lab):
    write_sound(lab.folder / "sound/a.flac", tune(0.5))
    (lab.folder / "video").mkdir()
    write_clip(lab.folder / "video/a.mp4", walkers(), tune(0.5))
    lost = lab("compare", "video", "sound", "--json").json
    assert ["it has no picture" in text for text in lost["failed_gates"]] == [True]
    assert lost["harm"][0]["kinds"] == ["lost_picture"]
    with av.open(lost["pairs"][0]["side_by_side"]) as container:
        assert container.streams.video[0].frames == 12
    assert "the baseline has no picture" in " ".join(lab("compare", "sound", "video", "--json").json["warnings"])


def test_beside_videos_a_sound_is_a_clip_only_if_it_is_a_take_of_its_own(lab):
    for arm, level in (("old", 1), ("new", 0)):
        write_sound(lab.folder / arm / "song.flac", tune(0.5) * level)
        write_sound(lab.folder / arm / "walk.flac", tune(0.5))
        write_sound(lab.folder / arm / f"input{level}.wav", tune(0.5))
        write_clip(lab.folder / arm / "walk.mp4", walkers(4))
    found = lab("compare", "old", "new", "--json").json
    assert (
        sorted(render["clip"].rpartition("/")[2] for render in found["renders"]) == ["song.flac"] * 2 + ["walk.mp4"] * 2
    )


def test_a_job_that_saves_only_sound_is_run_pinned_and_replayed(lab, host):
    name = lab.experiment("seeds: 1", baseline=only_sound(), variant=only_sound(-2))
    found = lab("run", name, "--host", host.url, "--json").json
    assert [render["clip"][-5:] for render in found["renders"]] == [".flac"] * 2
    assert found["pairs"][0]["metrics"]["loudness_change_lu"] == pytest.approx(-2, abs=0.1)
    assert (found["renders"][0]["absent"]["popping.count"], found["warnings"]) == (NO_PICTURE, [])
    lab("pin", name)
    lab.experiment("seeds: 1", variant=only_sound(-100))
    failed = lab("run", name, "--host", host.url, "--json", status=1).json
    assert [breach["gate"] for breach in failed["breaches"]] == ["lost_sound", "golden"]
    assert "its sound is not identical" in failed["failed_gates"][1]


def test_equal_sound_warns_and_is_archived_as_video(lab, host, stand_in):
    name = lab.experiment("seeds: 1", baseline=only_sound(), variant=edited(only_sound(), {"3.width": 64}))
    found = lab("run", name, "--host", host.url, "--json", env=stand_in.account.env).json
    assert "identical output" in " ".join(found["warnings"])
    assert sorted(asset["name"][-3:] for asset in found["archive"]["assets"] if asset["id"]) == [*["mp4"] * 3, "png"]
