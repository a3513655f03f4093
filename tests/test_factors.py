"""What a sweep's factors can name, and the arms that they give under `find`."""

import pytest

from screentest.experiment.experiment import read_experiment
from tests.support.graphs import edited, patched, scene

FIND = "find: {lowest: time.total_s}\n"
LENGTHS = "sweep: {RehearsalSampler.length: [6, 8, 12]}"


def read(lab, front, **graphs):
    lab.experiment(front, **graphs)
    experiment = read_experiment(lab.folder / "trial")
    assert not experiment.problems
    return experiment


@pytest.mark.parametrize(
    ("variant", "lengths"),
    [
        (None, ["6", "8"]),
        (edited(scene(), {"3.length": 12}), ["6", "8"]),
        (edited(scene(), {"3.length": 7, "3.seed": 99}), ["6", "8"]),
        (edited(patched(), {"3.length": 12}), ["6", "8", "12"]),
    ],
)
def test_a_search_leaves_the_baseline_as_it_is(lab, variant, lengths):
    files = {"baseline": edited(scene(), {"3.length": 12})} | ({"fast": variant} if variant else {})
    [only] = read(lab, FIND + LENGTHS, **files).scenes
    assert only.arms[0].graph.nodes["3"].inputs["length"] == 12
    assert [arm.setting for arm in only.variants] == [{"length": length} for length in lengths]


@pytest.mark.parametrize(
    ("front", "said"),
    [
        ("", "nothing to choose among"),
        (f"{LENGTHS}\nreferences: neutral", "cannot search under `references`"),
        (f"{LENGTHS}\nenvironments: {{sparse: new}}", "cannot search under `environments`"),
        ("clips: {baseline: a, new: b}", "`clips` renders nothing"),
    ],
)
def test_a_search_with_nothing_to_search_is_refused(lab, front, said):
    lab.experiment(FIND + front, baseline=scene(), sparse=patched())
    assert said in lab("check", "trial", status=2).err
