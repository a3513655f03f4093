"""What a sweep's factors can name, and the arms that they give under `find`."""

import pytest

from screentest.experiment.experiment import read_experiment
from tests.support.graphs import edited, node, patched, renumbered, scene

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


def stacked():
    stack = node("Power Lora Loader (rgthree)", model=["1", 0], lora_1={"on": True, "lora": "a.pt", "strength": 1.0})
    graph = edited(
        scene(), {"2": stack, "3.model": ["2", 0], "8": node("PrimitiveInt", value=5), "3.figures": ["8", 0]}
    )
    graph["3"]["_meta"] = {"title": "Wan 2.2 sampler"}
    return edited(graph, {"5.codec.encoding": "auto"})


@pytest.mark.parametrize(
    ("factor", "id", "name", "value"),
    [
        ("3.length: 8", "3", "length", 8),
        ("wan 2.2 Sampler.length: 8", "3", "length", 8),
        ("3.figures: 2", "3", "figures", 2),
        ("SaveVideo.codec.encoding: '10'", "5", "codec.encoding", "10"),
        (
            "Power Lora Loader (rgthree).lora_1.strength: 0.5",
            "2",
            "lora_1",
            {"on": True, "lora": "a.pt", "strength": 0.5},
        ),
        ("2.lora_1.on: off, 2.lora_1.lora: b.pt", "2", "lora_1", {"on": False, "lora": "b.pt", "strength": 1.0}),
    ],
)
def test_a_factor_may_name_any_input(lab, factor, id, name, value):
    [only] = read(lab, f"varies: [CreateVideo]\nsweep: {{{factor}}}", baseline=stacked()).scenes
    assert [arm.graph.nodes[id].inputs[name] for arm in only.variants] == [value]


def test_an_id_is_the_baselines_unless_only_a_variant_has_the_input(lab):
    variant = renumbered(patched(), {"1": "3", "2": "1", "3": "2", "4": "5", "5": "4"})
    experiment = read(lab, FIND + "sweep: {3.length: [8], 1.budget: [0.5]}", baseline=scene(), sparse=variant)
    [arm] = experiment.scenes[0].variants
    assert (arm.graph.nodes["2"].inputs["length"], arm.graph.nodes["1"].inputs["budget"]) == (8, 0.5)
    assert not experiment.warnings


@pytest.mark.parametrize(
    ("factor", "said"),
    [
        ("2.lora_1.strenght: 1", "lora_1 has no entry strenght. It has: on, lora, strength"),
        ("2.lora_1: 1", "one of its entries"),
        ("30.length: 8", "Did you mean 3.length?"),
        ("9.value: hunter2hunter2", "is a secret"),
    ],
)
def test_a_factor_that_cannot_be_set_is_refused(lab, factor, said):
    graph = edited(stacked(), {"9": node("PrimitiveString", value="old-secret"), "3.api_key": ["9", 0]})
    assert said in lab("check", lab.experiment(f"sweep: {{{factor}}}", baseline=graph), status=2).err
