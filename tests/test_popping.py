"""Scenes drawn here. No judge was fitted on them, though that of moving things has seen other walkers."""

import cv2
import numpy as np
import pytest

from screentest.measure.meters.popping.candidates import overlap
from screentest.measure.meters.popping.novelty import reordered
from screentest.measure.meters.popping.record import Pop, Popping
from screentest.media.decode import Clip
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
    assert (found["count"], found["suspects"][0]) == (1, event)
    assert event["severity"] <= found["severity"] < 2 * event["severity"]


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


def test_a_ball_that_fades_in_flight_is_a_pop(lab):
    [event] = popping(lab, with_ball(yard(), 1 - ramp(20, 4), x=20 + 9 * FRAMES, y=70, radius=18))["events"]
    assert abs(event["frame"] - 21) <= 2
    assert overlap(event["box"], (191, 52, 36, 36)) > 0.2


@pytest.mark.parametrize("order", [1, -1], ids=["splits", "merges"])
def test_a_rolling_ball_that_splits_or_merges_is_a_pop(lab, order):
    rolling = 60 + 3 * FRAMES
    pictures = with_ball(with_ball(yard(), x=rolling, y=70, radius=18), x=rolling + 45 * ramp(22, 4), y=70, radius=18)
    [event] = popping(lab, pictures[::order])["events"]
    assert abs(event["frame"] - 24) <= 3
    assert overlap(event["box"], (111, 52, 81, 36)) > 0.2


def test_a_clip_with_no_pop_has_up_to_ten_suspects_with_the_best_first(lab):
    found = popping(lab, walkers(LENGTH, WIDTH, HEIGHT, figures=5))
    scores = [suspect["score"] for suspect in found["suspects"]]
    assert (found["events"], len(scores)) == ([], 10)
    assert scores == sorted(scores, reverse=True)


def test_a_still_clip_has_no_suspects_and_no_severity(lab):
    found = popping(lab, yard()[:1] * 12)
    assert (found["count"], found["severity"], found["suspects"]) == (0, 0, [])


class PatchColours:
    """It stands in for the image model."""

    patch = 4

    def __call__(self, pictures):
        colours = np.stack(
            [cv2.resize(each, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for each in pictures]
        )
        return (colours - 127.5) / np.linalg.norm(colours - 127.5, axis=-1, keepdims=True)


def test_an_image_model_puts_what_is_new_before_what_only_moved_and_leaves_the_events(tmp_path):
    pictures = with_ball(with_ball(yard(), ramp(3, 1)), x=250 + 3 * FRAMES, y=50)
    clip = Clip.of(write_clip(tmp_path / "clip.mp4", pictures))
    event, moved, new = (
        Pop(frame=frame, box=box, kind="appear", score=score, before_frame=frame - 1, after_frame=frame, severity=1)
        for frame, box, score in ((47, (470, 0, 10, 5), 0.9), (20, (286, 26, 48, 48), 0.3), (3, (66, 146, 48, 48), 0.1))
    )
    found = Popping(count=1, severity=1.4, events=[event], suspects=[event, moved, new])
    result = reordered(found, clip, (WIDTH, HEIGHT), LENGTH, PatchColours())
    assert [pop.frame for pop in result.suspects] == [47, 3, 20]
    assert result.model_copy(update={"suspects": found.suspects}) == found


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
