from pathlib import Path

import cv2
import numpy as np
import pytest

from screentest.measure.meters.faults import FaultMeter
from screentest.measure.picture import pictures as measured_pictures
from screentest.media.decode import Clip, frames
from tests.support.clips import tone, walkers, write_clip
from tests.support.commands import shared
from tests.support.graphs import edited, node, scene

GOOD = walkers(48, 192, 112)


def faults(lab, pictures, sound=None, **options):
    clip = write_clip(lab.folder / "clip.mp4", pictures, tone(2) if sound is None else sound, **options)
    return [(fault["kind"], fault["frame"]) for fault in lab("analyze", clip, "--json").json["faults"]]


def scaled(picture, gain, offset=0):
    return cv2.convertScaleAbs(picture, alpha=gain, beta=offset)


def slow_pan():
    shifts = (np.array([[1, 0, 0.05 * n], [0, 1, 0]]) for n in range(48))
    return [cv2.warpAffine(GOOD[0], shift, (192, 112), borderMode=cv2.BORDER_REFLECT) for shift in shifts]


PICTURES = {
    "collapse": (lambda: [GOOD[0], *(scaled(p, 0.2, 100) for p in GOOD[1:])], [("collapsed", 1)]),
    "black": (lambda: [*GOOD[:30], *(p * 0 for p in GOOD[30:])], [("black", 30)]),
    "freeze": (lambda: [*GOOD[:10], *[GOOD[9]] * 20, *GOOD[30:]], [("frozen", 10)]),
    "flicker": (
        lambda: [scaled(p, 1.12 if n >= 20 and n % 2 == 0 else 1) for n, p in enumerate(GOOD)],
        [("flicker", 20)],
    ),
    "dark collapse": (lambda: [*GOOD[:10], *(scaled(p, 0.2) for p in GOOD[10:])], [("collapsed", 10)]),
    "black frames": (lambda: [p * (n not in (20, 21)) for n, p in enumerate(GOOD)], [("black", 20)]),
    "night": (lambda: [*GOOD[:10], *(scaled(cv2.subtract(p, (135,) * 4), 0.5) for p in GOOD[10:])], []),
    "fade": (lambda: [scaled(p, min(1, n / 16)) for n, p in enumerate(GOOD)], []),
    "fog": (lambda: [scaled(p, 0.25, 140) for p in GOOD], []),
    "slow pan": (slow_pan, []),
}


@pytest.mark.parametrize("name", PICTURES)
def test_picture_faults_come_with_their_first_frame(lab, name):
    make, expected = PICTURES[name]
    assert faults(lab, make()) == expected


def test_a_still_is_frozen_through_the_key_frames_of_a_rough_encoder(lab):
    still = walkers(1, 640, 360) * 48
    assert faults(lab, still, crf="26", g="12") == [("frozen", 1)]


@pytest.mark.parametrize(
    ("sound", "expected"),
    [
        (tone(2, level=0), [("silent", 0)]),
        (np.hstack([tone(1), tone(1, level=0)]), [("silent", 24)]),
        (np.hstack([tone(1), np.clip(tone(1, level=3), -1, 1)]), [("clipped", 24)]),
        (np.hstack([tone(1.5, level=0), tone(0.5)]), [("silent", 0)]),
        (tone(1.024), [("short_audio", 24)]),
        (tone(2, level=0.004), []),
    ],
    ids=["silent", "falls-silent", "clipped", "starts-silent", "short", "quiet"],
)
def test_sound_faults(lab, sound, expected):
    assert faults(lab, GOOD, sound) == expected


@pytest.mark.parametrize(
    ("name", "cuts"), [("h3_garden_drama", [34]), ("h3_race", []), ("h3_lake_sunrise", []), ("h3_clockfox_i2v", [])]
)
def test_real_dark_slow_and_titled_clips_have_no_fault(name, cuts):
    finder = FaultMeter()  # alone, since the pop detector would make this ten times slower
    for picture in measured_pictures(frames(Clip.of(shared(f"clips/{name}.mp4")))):
        finder.add(picture)
    assert finder.faults(24, cuts) == []


def spoilt(how):
    return edited(
        scene(), {"9": node("Spoil", image=["3", 0], how=how), "4.images": ["9", 0], "3.width": 320, "3.height": 240}
    )


@pytest.mark.slow
def test_ruined_pictures_and_lost_sound_fail_the_run_unless_the_gates_are_changed(lab, host):
    arms = {"dark": spoilt("black"), "stuck": spoilt("frozen"), "mush": spoilt("grey from the start")}
    lab.experiment(baseline=spoilt("not"), mute=edited(spoilt("not"), {"4.audio": None}), **arms)
    result = lab("run", "trial", "--host", host.url, "--json", status=1).json
    failed = {line.split()[1]: line for line in result["failed_gates"]}
    assert sorted(failed) == ["dark", "mush", "mute", "stuck"]
    assert all(
        words in failed[arm] for arm, words in {"stuck": "frozen", "mush": "collapsed", "mute": "lacks 100%"}.items()
    )
    assert "Gates failed" in Path(result["report"]).read_text()

    off = "black: 1, frozen: off, collapsed: off, lost_sound: off"
    lab("report", lab.experiment(f"gates: {{{off}}}"))
    lab.experiment(f"gates: {{{off}, audio_rms_ratio: {{min: 0.9}}, popping.count: {{min: 50}}}}")
    said = lab("report", "trial", status=1).err
    assert "audio_rms_ratio could not be measured: the variant has no sound" in said
    assert "under the gate of 50" in said
    assert "Did you mean frozen?" in lab("check", lab.experiment("gates: {frozn: off}"), status=2).err


def test_a_scene_that_is_still_in_both_arms_fails_only_where_it_is_gated(lab, host):
    lab.experiment(baseline=spoilt("frozen"), fewer=edited(spoilt("frozen"), {"3.figures": 2}))
    assert "1 of 1 baselines stand still" in lab("run", "trial", "--host", host.url).err
    assert len(lab("report", lab.experiment("gates: {frozen: 0.5}"), "--json", status=1).json["failed_gates"]) == 2


def test_black_in_both_arms_and_a_frozen_clip_by_itself_still_fail(lab, host):
    lab.experiment(baseline=spoilt("black"), fewer=edited(spoilt("black"), {"3.figures": 2}))
    assert len(lab("run", "trial", "--host", host.url, "--json", status=1).json["failed_gates"]) == 2
    lab("run", lab.experiment(name="alone", baseline=spoilt("frozen")), "--host", host.url, status=1)


def test_a_small_subject_that_stops_fails_the_run_and_a_still_night_does_not(lab):
    night = [scaled(GOOD[0], 0.1)] * 24
    for arm, stops_at in ("old", 24), ("new", 4):
        (lab.folder / arm).mkdir()
        moving = [cv2.circle(GOOD[0].copy(), (20 + min(n, stops_at), 60), 4, (255, 0, 0), -1) for n in range(24)]
        write_clip(lab.folder / arm / "yard_seed1.mp4", moving)
        write_clip(
            lab.folder / arm / "night_seed1.mp4", [cv2.circle(p.copy(), (40, 20), 9, (250,) * 3, -1) for p in night]
        )
    assert [(b["scene"], b["arm"]) for b in lab("compare", "old", "new", "--json").json["breaches"]] == [
        ("yard", "new")
    ]


@pytest.mark.slow
def test_pure_noise_fails_the_run_whether_fine_or_in_blotches(lab, host):
    lab.experiment(baseline=spoilt("not"), fine=spoilt("noise"), coarse=spoilt("blotches"))
    breaches = lab("run", "trial", "--host", host.url, "--json", status=1).json["breaches"]
    assert {breach["arm"] for breach in breaches if "pure noise" in breach["text"]} == {"fine", "coarse"}
