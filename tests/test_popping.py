"""Scenes drawn here, of a kind that the judge was never fitted on."""

import cv2
import numpy as np
import pytest

from screentest.measure.meters.popping.candidates import overlap
from tests.support.clips import walkers, write_clip

LENGTH, WIDTH, HEIGHT = 48, 480, 272
FRAMES = np.arange(LENGTH)


def ramp(first, length):
    return np.clip((FRAMES - first + 1) / length, 0, 1)


def yard(width=WIDTH):
    return walkers(LENGTH, width, HEIGHT, figures=1)


def with_ball(pictures, opacity=1.0, x=90.0, y=170, radius=24):
    drawn = []
    for picture, share, at in zip(pictures, *np.broadcast_arrays(opacity, x, FRAMES)[:2], strict=True):
        ball = cv2.circle(picture.copy(), (int(at), y), radius, (200, 40, 50), -1, cv2.LINE_AA)
        cv2.circle(ball, (int(at) - radius // 3, y - radius // 4), radius // 3, (250, 230, 200), -1, cv2.LINE_AA)
        drawn.append(cv2.addWeighted(ball, share, picture, 1 - share, 0))
    return drawn


def popping(lab, pictures):
    return lab("analyze", write_clip(lab.folder / "clip.mp4", pictures), "--json").json["popping"]


@pytest.mark.parametrize(
    ("kind", "length"), [("appear", 1), ("vanish", 3), ("appear", 6), ("vanish", 10), ("appear", 16)]
)
def test_a_pop_or_a_slow_dissolve_is_one_event_with_its_frame_box_and_kind(lab, kind, length):
    opacity = ramp(17, length)
    found = popping(lab, with_ball(yard(), opacity if kind == "appear" else 1 - opacity))
    [event] = found["events"]
    assert event["kind"] == kind
    assert abs(event["frame"] - (17 + (length - 1) // 2)) <= length // 4
    assert overlap(event["box"], (66, 146, 48, 48)) > 0.5
    assert (found["count"], found["severity"]) == (1, event["severity"])


def test_a_blink_is_two_events_and_a_large_thing_is_no_cut(lab):
    found = popping(lab, with_ball(yard(), ramp(14, 1) - ramp(22, 1), x=110, y=150, radius=80))
    assert sorted((event["frame"], event["kind"]) for event in found["events"]) == [(14, "appear"), (22, "vanish")]


def test_a_pop_during_a_pan_is_the_same_event_at_any_resolution(lab):
    wide = with_ball(yard(WIDTH + 3 * LENGTH), ramp(20, 2), x=180)
    pictures = [np.ascontiguousarray(picture[:, 3 * n : 3 * n + WIDTH]) for n, picture in enumerate(wide)]
    [small] = popping(lab, pictures)["events"]
    [large] = popping(lab, [cv2.resize(picture, None, fx=2.5, fy=2.5) for picture in pictures])["events"]
    assert (small["frame"], small["kind"]) == (large["frame"], large["kind"])
    assert overlap(large["box"], [2.5 * value for value in small["box"]]) > 0.75


def lit(pictures, gains):
    return [np.clip(picture * gain, 0, 255).astype(np.uint8) for picture, gain in zip(pictures, gains, strict=True)]


def lamp():
    rows, columns = np.indices((HEIGHT, WIDTH))
    glow = np.exp(-((columns - 100) ** 2 + (rows - 170) ** 2) / (2 * 40**2))[..., None]
    return lit(yard(), [1 + 0.6 * on * glow for on in ramp(20, 2)])


def behind_a_post():
    pictures = with_ball(yard(), x=20 + 6 * FRAMES, y=110, radius=18)
    return [cv2.rectangle(picture, (120, 0), (190, HEIGHT), (80, 60, 40), -1) for picture in pictures]


def cross_fade():
    other = walkers(LENGTH, WIDTH, HEIGHT, seed=9)
    return [
        cv2.addWeighted(a[::-1].copy(), s, b, 1 - s, 0) for a, b, s in zip(other, yard(), ramp(18, 10), strict=True)
    ]


NOT_POPS = {
    "cut": lambda: yard()[:24] + walkers(24, WIDTH, HEIGHT, seed=9),
    "fade": lambda: lit(yard(), ramp(0, 14) - ramp(34, 12)),
    "cross-fade": cross_fade,
    "exposure": lambda: lit(yard(), 1 + 0.3 * ramp(20, 1)),
    "lamp": lamp,
    "entrance": lambda: with_ball(yard(), x=90 - 130 * (1 - ramp(14, 10)) ** 2),
    "fast": lambda: with_ball(yard(), x=-400 + 32 * FRAMES, y=60, radius=16),
    "occlusion": behind_a_post,
}


@pytest.mark.parametrize("name", NOT_POPS)
def test_these_are_not_pops(lab, name):
    assert popping(lab, NOT_POPS[name]())["events"] == []
