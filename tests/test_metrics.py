"""One name gates, claims, tabulates and plots a metric."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.measure.cache import CachedResults
from screentest.measure.measurer import measure_pair
from screentest.measure.meter import Bench, ClipMeter, MeasuredPair, MeasuredRender, Subject
from screentest.measure.meters.popping import PopMeter
from screentest.measure.registry import built_in
from screentest.media.decode import Clip
from screentest.store.files import safe_name
from screentest.store.store import Store
from tests.support.clips import walkers, write_clip
from tests.support.graphs import blurred, edited, node, noise, patched, scene


def test_no_two_meters_or_metrics_share_a_name():
    registry = built_in()
    assert len({meter.name for meter in registry.meters}) == len(registry.meters)
    assert sum(len(meter.metrics) for meter in registry.meters) == len(registry.metrics)


def test_every_metric_is_gated_claimed_tabulated_and_plotted(lab, host):
    names = [
        metric["name"] for metric in lab("metrics", "--json").json["metrics"] if metric["name"] in built_in().metrics
    ]
    front = {
        "scenes": {"main": {"expect": {"person": 5, "says": "Hello there"}}},
        "gates": {name: {"min": 1000} for name in names},
        "claims": [{"metric": name, "variant": "higher"} for name in names],
    }
    lab.experiment(json.dumps(front), baseline=scene(), sparse=patched())
    found = lab("run", "trial", "--host", host.url, "--json", status=1, env={"HF_HUB_OFFLINE": "1"}).json
    assert {breach["gate"] for breach in found["breaches"]} == set(names)
    assert [claim["metric"] for claim in found["claims"]] == names

    variant, [pair], folder = found["renders"][1], found["pairs"], Path(found["report"]).parent
    values, absent = variant["metrics"] | pair["metrics"], variant["absent"] | pair["absent"]
    assert {name for name in names if values[name] is None} == absent.keys()
    assert {name.partition(".")[0] for name in absent} - {"time", "harm", "lost_words"} == {
        "vram",
        "votes",
        "adherence",
    }
    row = list(csv.DictReader((folder / "measurements.csv").read_text().splitlines()))[1]
    for name in names:
        assert row[name] == ("" if name in absent else str(values[name]))
        assert name in found["table"][0] or f"{name}.variant" in found["table"][0]
        assert f">{name}</td>" in (folder / "report.html").read_text()
        assert (folder / f"charts/all_{safe_name(name)}.svg").exists() == (name not in absent)


def test_a_breach_names_its_gate_subject_value_and_bound(lab, host):
    dark = edited(noise(), {"1.color": 0x101010})
    lab.experiment("gates: {time.total_s: 300, look.lightness: {min: 20}, pure_noise: 1}", baseline=noise(), dark=dark)
    found = lab("run", "trial", "--host", host.url, "--json", status=1).json
    [breach] = found["breaches"]
    assert (breach["gate"], breach["arm"], breach["bound"]) == ("look.lightness", "dark", {"min": 20, "max": None})
    assert breach["value"] == found["renders"][1]["measurement"]["look"]["lightness"] < 20
    lab.experiment("gates: {vram.peak_gib: 22}")
    assert "vram.peak_gib could not be measured: " in lab("report", "trial", status=1).err


@pytest.mark.parametrize(
    ("front", "said"),
    [
        ("gates: {time.totals: 300}", "Did you mean time.total_s?"),
        ("golden: {smim: {min: 0.9}}", "Did you mean ssim?"),
        ("golden: {time.total_s: 3}", "is no distance"),
        ("gates: {look.sharpness: 3}", "Write {min: 3}"),
        ("gates: {flicker: 10}", "from 0 to 1"),
        ("gates: {capture.skipped: 3}", "no metric is named capture.skipped"),
    ],
)
def test_a_gate_that_would_not_do_what_it_says_is_refused(lab, front, said):
    assert said in lab("check", lab.experiment(front, baseline=noise(), blur=blurred()), status=2).err


def test_psnr_is_claimed_from_100_db_and_equal_clips_pass_its_gate(lab, host):
    same = edited(scene(), {"9": node("Spoil", image=["3", 0], how="not"), "4.images": ["9", 0]})
    front = "gates: {psnr_db: {min: 10}}\nclaims: [{metric: psnr_db, variant: no_worse, margin: 1}]"
    lab.experiment(front, baseline=scene(), popping=patched(), same=same)
    found = lab("run", "trial", "--host", host.url, "--json").json
    assert [claim["effect"] for claim in found["claims"]] == [
        pytest.approx(found["pairs"][0]["pair"]["psnr_db"] - 100),
        0,
    ]
    assert "asks for 99 dB" in " ".join(found["warnings"])


def test_what_was_not_there_to_measure_is_not_called_good(lab, host):
    lab.experiment("gates: {ssim: {min: 0.5}}", name="alone", baseline=noise())
    assert "there is no pair" in lab("run", "alone", "--host", host.url, status=1).err
    lab.experiment("claims: [{metric: lost_sound, variant: no_worse, margin: 0.1}]", baseline=noise(), blur=blurred())
    [claim] = lab("run", "trial", "--host", host.url, "--json").json["claims"]
    assert (claim["n"], claim["unmeasured"]) == (0, 1)


def test_a_failed_golden_gate_marks_the_verdict(lab, host):
    lab.experiment("claims: [{metric: look.sharpness, variant: lower}]", baseline=noise(), blur=blurred())
    lab("render", "trial", "--host", host.url)
    lab("pin", "trial")
    lab.write("trial/blur.api.json", blurred(2))
    found = lab("run", "trial", "--host", host.url, "--json", status=1).json
    assert [(breach["gate"], breach["against_pin"]) for breach in found["breaches"]] == [("golden", True)]
    assert "gated" in found["claims"][0]["mark_kinds"]


class Length(ClipMeter):
    name, version = "length", 1

    def finish(self, render):
        return {}


def test_a_meter_runs_again_only_when_it_or_what_it_reads_has_changed(tmp_path, monkeypatch):
    clips = {name: Clip.of(write_clip(tmp_path / f"{name}.mp4", walkers(6, seed=ord(name)))) for name in "ab"}
    bench, registry, ran = Bench(Store(tmp_path)), built_in().plus(Length()), []
    for kind in {type(meter) for meter in registry.meters if hasattr(meter, "finish")}:
        monkeypatch.setattr(
            kind, "finish", lambda self, it, finish=kind.finish: ran.append(self.name) or finish(self, it)
        )

    def measured(registry):
        ran.clear()
        renders = (MeasuredRender(Subject(clip=clip, content_id=name), bench) for name, clip in clips.items())
        measure_pair(registry, MeasuredPair(*renders))
        return set(ran)

    assert measured(built_in()) >= {"popping", "faults", "look", "sound", "distance"}
    assert measured(built_in()) == set()
    assert measured(registry) == {"length"}
    monkeypatch.setattr(PopMeter, "version", 99)
    assert measured(registry) == {"popping", "faults"}


@given(st.lists(st.dictionaries(st.text(), st.floats(allow_nan=False, allow_infinity=False) | st.lists(st.integers()))))
def test_the_cache_keeps_every_result_that_is_added(tmp_path_factory, additions):
    store, wanted = Store(tmp_path_factory.mktemp("store")), {}
    for results in additions:
        CachedResults(store, "clip").add(results)
        wanted |= results
    assert CachedResults(store, "clip").read() == wanted
