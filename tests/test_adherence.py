"""Counting, with detectors whose answers are known. tests/live/test_adherence.py runs the real one."""

import json
from importlib import metadata

import numpy as np
import pytest

from screentest.errors import BadInput
from screentest.measure import extra, models
from screentest.measure.meters.adherence import sampling
from screentest.measure.meters.adherence.counter import preflight_notes
from screentest.measure.meters.adherence.counting import count
from screentest.measure.meters.adherence.labels import COCO
from screentest.measure.meters.adherence.record import Sample, Sighting, Survey
from screentest.media.decode import Clip
from screentest.settings import Settings
from screentest.store.store import Store
from tests.support.clips import write_clip
from tests.support.counting import Counter

ID = "0123456789abcdef" * 2


def person(x, y=100, w=100, h=300, score=0.99, label="person"):
    return Sighting(label=label, score=score, box=(x, y, w, h))


A, B = person(200), person(600)


def counted(scenes, cuts=(), **expect):
    """One sample of 1000x500 every fourth frame."""
    samples = [Sample(frame=4 * at, sightings=seen) for at, seen in enumerate(scenes)]
    survey = Survey(labels=COCO, width=1000, height=500, cuts=cuts, samples=samples, cut_short=False, cpu_s=1)
    return count(survey, expect or {"person": 2}, "scripted")


def changes(result):
    return [(c.before_frame, c.frame, c.before, c.after, c.box) for c in result.changes]


def test_a_person_who_vanishes_and_returns_makes_two_changes():
    result = counted([[A, B]] * 3 + [[A]] * 2 + [[B, A]] * 3)
    assert result.share == 0.75
    assert changes(result) == [(8, 12, 2, 1, B.box), (16, 20, 1, 2, B.box)]


def test_the_share_needs_every_count_at_once():
    dog = person(400, label="dog")
    result = counted([[A, dog]] * 2 + [[A, B, dog]] * 2 + [[A, B]] * 4, person=2, dog=1, cat=0)
    assert result.share == 0.25
    assert [(c.label, c.frame) for c in result.changes] == [("person", 8), ("dog", 16)]


@pytest.mark.parametrize(
    ("middle", "share"),
    [
        pytest.param([[A]], 1, id="missed once"),
        pytest.param([[A, B, person(400)]], 6 / 7, id="imagined once"),
        pytest.param([[A, B, person(605, w=90, score=0.95)]] * 3, 1, id="boxed twice"),
        pytest.param([[A, person(500, w=250), person(600, score=0.6)]], 1, id="a faint part"),
        pytest.param([[A, person(600, score=0.6)]] * 3, 1, id="doubted"),
        pytest.param([[A, B, person(400, score=0.7)]] * 3, 1, id="never sure"),
        pytest.param([[A, person(750)]] * 3, 1, id="too fast to follow"),
    ],
)
def test_the_detector_wavering_is_no_change(middle, share):
    result = counted([[A, B]] * 3 + middle + [[A, B]] * 3)
    assert (result.share, result.changes) == (share, [])


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "path",
    [
        pytest.param([person(800), person(850), person(900), person(950, w=50)], id="right"),
        pytest.param([person(x, w=200) for x in (400, 280, 160, 40)], id="fast"),
        pytest.param([person(600, y, h=500 - y) for y in (200, 280, 360, 420)], id="bottom"),
    ],
)
def test_exits_and_entrances_change_the_share_alone(path, backwards):
    still = person(700, 20, h=150)
    scenes = [[still, walker] for walker in path] + [[still]] * 4
    result = counted(scenes[::-1] if backwards else scenes)
    assert (result.share, result.changes) == (0.5, [])


@pytest.mark.parametrize("one", [person(600, h=400), person(50)], ids=["from the waist up", "last in the row"])
def test_standing_near_an_edge_is_not_leaving(one):
    assert changes(counted([[A, one]] * 3 + [[A]] * 3)) == [(8, 12, 2, 1, one.box)]


def test_a_cut_is_no_change_and_hides_none_after_it():
    scenes = [[A, B]] * 3 + [[A]] * 3 + [[]] * 3
    assert [c.frame for c in counted(scenes).changes] == [12, 24]
    assert [c.frame for c in counted(scenes, cuts=[12]).changes] == [24]


class Spotter:
    """Sees a person in anything white, and takes `cost_s` on a clock of its own."""

    labels = COCO

    def __init__(self):
        self.loads, self.spent_s, self.cost_s = 0, 0.0, 1.0

    def load(self, model, settings):
        self.loads += 1
        return self

    def __call__(self, rgb):
        self.spent_s += self.cost_s
        rows, columns = np.nonzero(rgb.min(axis=2) > 200)
        return [person(columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)] if len(rows) else []


pytestmark = pytest.mark.usefixtures("_without_the_extra")


@pytest.fixture
def spotter(monkeypatch):
    spotter = Spotter()
    monkeypatch.setattr(models, "load", spotter.load)
    monkeypatch.setattr(sampling, "thread_time", lambda: spotter.spent_s)
    return spotter


def white_box_clip(path, after=60):
    pictures = np.full((48, 96, 160, 3), 60, np.uint8)
    pictures[:24, 32:64, 64:80], pictures[24:] = 255, after
    return Clip.of(write_clip(path, list(pictures)))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return white_box_clip(tmp_path_factory.mktemp("adherence") / "clip.mp4")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def test_a_clip_is_counted_and_its_cuts_are_found(spotter, clip, tmp_path):
    counter = Counter(None)
    result = counter.of_clip(clip, ID, {"person": 1})
    assert (result.share, result.cut_short, result.frames[0], result.frames[-1]) == (0.5, False, 0, 47)
    assert changes(result) == [(21, 26, 1, 0, (64, 32, 16, 32))]
    elsewhere = np.random.default_rng(1).integers(150, size=(12, 20, 3)).repeat(8, 0).repeat(8, 1)
    cut = counter.of_clip(white_box_clip(tmp_path / "cut.mp4", after=elsewhere), ID, {"person": 1})
    assert (cut.share, cut.changes, spotter.loads) == (0.5, [], 1)


def test_the_cache_answers_any_expectation_without_the_detector(spotter, clip, store):
    first = Counter(store).of_clip(clip, ID, {"person": 1})
    (kept,) = store.root.glob(f"measurements/*-{ID}.json")
    assert Counter(store).of_clip(clip, ID, {"person": 1}) == first
    assert Counter(store).of_clip(clip, ID, {"dog": 0}).share == 1
    assert "Did you mean dog?" in Counter(store).of_clip(clip, ID, {"dogs": 0}).absent
    assert spotter.loads == 1
    kept.write_text("{")
    assert Counter(store).of_clip(clip, ID, {"person": 1}) == first
    assert spotter.loads == 2


def test_a_folder_is_known_by_its_weights(spotter, clip, store, tmp_path):
    for folder, weights, loads in ("a", "first", 1), ("moved", "first", 1), ("a", "trained further", 2):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "model.safetensors").write_text(weights)
        (tmp_path / "screentest.toml").write_text(f'detector = "{folder}"')
        assert Counter(store).of_clip(clip, ID, {"person": 1}).detector == folder
        assert spotter.loads == loads


def test_a_slow_detector_keeps_to_the_budget_and_still_spans_the_clip(spotter, clip, store, tmp_path):
    spotter.cost_s = 11
    result = Counter(store).of_clip(clip, ID, {"person": 1})
    assert (result.cut_short, result.frames, result.cpu_s) == (True, [0, 21, 34, 47], 44)
    (tmp_path / "screentest.toml").write_text("detector_cpu_s = 200")
    assert not Counter(store).of_clip(clip, ID, {"person": 1}).cut_short
    (tmp_path / "screentest.toml").write_text("detector_cpu_s = 12")
    assert "Raise SCREENTEST_DETECTOR_CPU_S" in Counter(store).of_clip(clip, ID, {"person": 1}).absent


@pytest.mark.parametrize("budget", ["soon", "0", "nan", "inf"])
def test_a_bad_budget_is_refused_by_the_preflight(budget, monkeypatch):
    monkeypatch.setenv("SCREENTEST_DETECTOR_CPU_S", budget)
    with pytest.raises(BadInput, match="not a number above 0"):
        preflight_notes(["person"], Settings())


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "file:///", "dir_info": {"editable": True}}, "-e '/[perception]'"),
        ({"url": "file:///since/removed", "dir_info": {}}, "'screentest[perception]=="),
        (
            {"url": "https://git.example/st", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "'screentest[perception] @ git+https://git.example/st@abc'",
        ),
    ],
)
def test_without_the_extra_the_reason_is_the_install_command(origin, wanted, clip, store, monkeypatch):
    monkeypatch.setattr(metadata.PathDistribution, "read_text", lambda self, name: json.dumps(origin))
    result = Counter(store).of_clip(clip, ID, {"person": 1})
    assert result.share is None
    assert f" -m pip install {wanted}" in result.absent
    assert not store.root.exists()
    assert result.absent.partition(" needs ")[2] in preflight_notes(["person"], Settings())[0]


def test_a_broken_extra_is_an_absence(clip, monkeypatch):
    monkeypatch.setattr(extra, "_MODULES", ())
    assert "could not be loaded: import of torch halted" in Counter(None).of_clip(clip, ID, {"person": 1}).absent


def test_an_unknown_label_gets_the_nearest_and_costs_no_detection(spotter, clip):
    assert "cannot count people. Did you mean person?" in Counter(None).of_clip(clip, ID, {"people": 5}).absent
    assert spotter.spent_s == 0
    horses, nothing_near, _ = preflight_notes(["person", "horses", "zzz", "horses"], Settings())
    assert "Did you mean horse?" in horses
    assert "It counts: person, bicycle" in nothing_near
    assert preflight_notes([], Settings()) == []
