"""Harm in a pair, and across an experiment's seeds. benchmarks/harm measures it on real clips."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from screentest.verdict.consistency import consistent
from tests.support.clips import RATE, walkers, write_clip
from tests.support.commands import shared
from tests.support.graphs import edited, node, scene

LENGTH, SIZE = 32, (256, 144)


def pan(pace=1.0, seed=1):
    """A textured yard that drifts by, as in a tracking shot."""
    yard = walkers(1, 400, SIZE[1], seed)[0]
    grit = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 30, yard.shape[:2]), (0, 0), 0.8)
    yard = np.clip(yard + grit[..., None], 0, 255).astype(np.uint8)
    return [cv2.warpAffine(yard, np.array([[1, 0, -2 * pace * n], [0, 1, 0.0]]), SIZE) for n in range(LENGTH)]


def bursts(seed=1):
    """Noise that swells and fades with no regular beat."""
    rng, samples = np.random.default_rng(seed), LENGTH * RATE // 24
    swell = np.interp(np.arange(samples), np.linspace(0, samples, 30), rng.uniform(0.05, 1, 30) ** 2)
    return np.tile(np.convolve(rng.normal(0, 0.1, samples), np.ones(32) / 16, "same") * swell, (2, 1))


def each(change, start=0, end=LENGTH):
    return [change(picture, n) if start <= n < end else picture for n, picture in enumerate(pan())]


def grainy(picture, n):
    return np.clip(picture + np.random.default_rng(n).normal(0, 10, (*picture.shape[:2], 1)), 0, 255).astype(np.uint8)


def boiling(picture, n):
    rows, columns = np.indices(picture.shape[:2], np.float32)
    wobble = columns + np.sin(rows / 3 + 2.4 * n), rows + np.sin(columns / 3 + 1.9 * n)
    return cv2.remap(picture, *wobble, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def tiled(picture, _):
    return cv2.add(
        picture, np.broadcast_to((np.arange(SIZE[0]) // 52 % 2 * 20)[:, None], picture.shape).astype(np.uint8)
    )


def clicking():
    sound = bursts()
    sound[:, 3000::7001] += 0.7
    return sound


HARMED = {
    "blur": (lambda: each(lambda p, _: cv2.blur(p, (4, 4)), 24), bursts),
    "noise": (lambda: each(grainy), bursts),
    "shimmer": (lambda: each(boiling), bursts),
    "lost_motion": (lambda: pan(0.3), bursts),
    "judder": (lambda: [pan()[n // 3 * 3] for n in range(LENGTH)], bursts),
    "flash": (lambda: each(lambda p, _: cv2.convertScaleAbs(p, beta=50), 13, 15), bursts),
    "colour": (lambda: each(lambda p, n: cv2.subtract(p, (0, 0, 2 * n, 0))), bursts),
    "seams": (lambda: each(tiled), bursts),
    "shortened": (lambda: pan()[:20], lambda: bursts()[:, : 20 * RATE // 24]),
    "sound_level": (pan, lambda: bursts() / 2),
    "sound_offset": (pan, lambda: np.roll(bursts(), RATE // 5, axis=1)),
    "clicks": (pan, clicking),
}
HARMLESS = {
    "another take": (lambda: pan(1.2, seed=2), lambda: bursts(2)),
    "another size": (lambda: [cv2.resize(p, (384, 216), interpolation=cv2.INTER_LANCZOS4) for p in pan()], bursts),
    "a cut": (lambda: [*pan()[:16], *(cv2.add(p[::-1], (25,) * 4) for p in pan(seed=2)[16:])], bursts),
}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("harm") / "baseline.mp4", pan(), bursts())


def pair_with(lab, baseline, pictures, sound):
    variant = write_clip(lab.folder / "variant.mp4", pictures(), sound())
    return lab("compare", baseline, variant, "--store", baseline.with_name("store"), "--json").json["pair"]


@pytest.mark.parametrize("kind", HARMED)
def test_each_kind_of_harm_is_named_and_is_a_metric(lab, baseline, kind):
    harm = pair_with(lab, baseline, *HARMED[kind])["harm"]
    findings = {finding["kind"]: finding for finding in harm["findings"]}
    assert kind in findings, harm
    assert len(findings) <= 3, harm
    assert harm["score"] >= harm["kinds"][kind] >= 1
    assert findings[kind]["frames"] == {"blur": [24, 31], "flash": [12, 15]}.get(kind, findings[kind]["frames"])


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_difference_is_no_harm(lab, baseline, name):
    harm = pair_with(lab, baseline, *HARMLESS[name])["harm"]
    assert (harm["findings"], harm["score"] < 1) == ([], True)
    assert ("sound_offset" in harm["kinds"]) == (name != "another take")


def test_grain_passes_for_neither_detail_nor_motion(lab, baseline):
    def pictures():
        return [grainy(cv2.blur(picture, (4, 4)), n) for n, picture in enumerate(pan(0.3))]

    kinds = pair_with(lab, baseline, pictures, bursts)["harm"]["kinds"]
    assert min(kinds["blur"], kinds["lost_motion"], kinds["noise"]) >= 1


def test_room_tone_that_hovers_about_the_threshold_is_no_lost_sound(lab):
    quiet = [write_clip(lab.folder / f"{n}.mp4", pan()[:8], bursts(n) / 20 / n) for n in (1, 2)]
    assert lab("compare", *quiet, "--json").json["pair"]["metrics"]["lost_sound"] == 0


def spoilt(class_type, **inputs):
    return edited(scene(), {"9": node(class_type, image=["3", 0], **inputs), "4.images": ["9", 0]})


@pytest.mark.slow
def test_harm_is_stated_first_marks_a_favourable_verdict_and_fails_only_where_gated(forge, lab, host):
    front = "seeds: 5\nclaims: [{metric: popping.count, variant: no_worse, margin: 1}]"
    lab.experiment(
        front, name="experiments/trial", baseline=scene(), soft=spoilt("ImageBlur", blur_radius=2, sigma=1.0)
    )
    said = lab("run", "experiments/trial", "--host", host.url).out
    sentence = "Consistent harm with soft, in main: blur"
    assert sentence in said, said
    assert said.index(sentence) < said.index("Scene")
    found = lab("report", "experiments/trial", "--json").json
    [claim], [harm] = found["claims"], found["harm"]
    assert (claim["verdict"], claim["mark_kinds"], harm["consistent"][0]) == (
        "supported",
        ["harmed", "ruined_seeds"],
        "blur",
    )
    assert "of real pops" in claim["text"]
    assert found["table"][0]["harm"] > 1 > found["table"][0]["harm.seed_floor"]
    page = Path(found["report"]).read_text()
    assert page.index(sentence) < page.index("Supported:") < page.index('<button class="span harm"')

    forge.branch("exp/soft")
    forge.push()
    lab("results", "push")
    [row] = lab("register", "--json").json["experiments"]
    assert row["figures"][0].startswith(sentence)
    assert f"confirmed with doubts: {sentence}" in lab("status").out

    lab.experiment(f"{front}\ngates: {{harm.blur: 1, harm.noise: 1}}", name="experiments/trial")
    assert {each["gate"] for each in lab("report", "experiments/trial", "--json", status=1).json["breaches"]} == {
        "harm.blur"
    }


def test_one_plainly_harmed_seed_is_stated_though_the_others_are_sound(lab):
    for arm in "old", "new":
        (lab.folder / arm).mkdir()
        for seed in 1, 2, 3:
            side = 3 if (arm, seed) == ("new", 2) else 1
            write_clip(
                lab.folder / arm / f"yard_seed{seed}.mp4", [cv2.blur(p, (side, side)) for p in pan(seed=seed)[:6]]
            )
    [harm] = lab("compare", "old", "new", "--json").json["harm"]
    assert (harm["kinds"], harm["consistent"], harm["flagged"], harm["n"]) == (["blur"], [], 1, 3)


@pytest.mark.slow
def test_a_shortened_clip_wins_no_claim_unremarked(lab, host):
    front = "seeds: 5\nclaims: [{metric: popping.count, variant: no_worse, margin: 1}]"
    lab.experiment(front, baseline=scene(), short=edited(scene(), {"3.length": 11}))
    [claim] = lab("run", "trial", "--host", host.url, "--json").json["claims"]
    assert (claim["verdict"], claim["mark_kinds"]) == ("supported", ["harmed"])


@pytest.mark.parametrize("units", [5, 6, 8, 20])
def test_a_harmless_variant_seldom_draws_a_consistent_harm_and_a_small_one_is_found(units):
    """The leans are wide and heavy-tailed, so that the least size does not do the work."""
    rng, least = np.random.default_rng(units), np.full(24, 0.3 * units)
    draws = [consistent(rng.standard_t(3, (units, 24)), least).any() for _ in range(400)]
    assert np.mean(draws) <= 0.07
    leans = rng.normal(0, 0.1, (units, 24))
    leans[:, 3] += 0.4
    leans[:, 4] = 0.1
    assert np.flatnonzero(consistent(leans, least)).tolist() == [3]


@pytest.mark.slow
def test_a_real_still_scene_and_a_real_quiet_take_fail_no_gate_and_a_crawling_one_is_harmed(lab):
    for arm, suffix in ("baseline", ""), ("pick", ".ema8_sage"), ("crawls", ".lightx4"):
        (lab.folder / "trial" / arm).mkdir(parents=True)
        for name in "offscreen", "fly_tying":
            shutil.copy(shared(f"real/harm/h3_{name}{suffix}.mp4"), lab.folder / f"trial/{arm}/{name}_seed1.mp4")
    lab.experiment(json.dumps({"clips": {arm: arm for arm in ("baseline", "pick", "crawls")}}))
    [harm] = lab("report", "trial", "--json").json["harm"]
    assert (harm["arm"], harm["flagged"], "shimmer" in harm["kinds"]) == ("crawls", 2, True)
