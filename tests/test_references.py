"""The reference design's graphs, and what it will subtract."""

import json

from screentest.analysis.depth import mismatches
from screentest.experiment.front_matter import References
from screentest.experiment.graph import Graph, Link, Node
from screentest.experiment.references import three_arms
from screentest.store.records import Captured, Instrument
from tests.support.graphs import edited, node, renumbered, tiny_h3


def control_of(api, **design):
    def parsed(entry):
        inputs = {name: Link(*v) if isinstance(v, list) else v for name, v in entry["inputs"].items()}
        return Node(entry["class_type"], inputs)

    graph = Graph({id: parsed(entry) for id, entry in api.items()})
    return three_arms({"baseline": graph}, References(**design))["baseline"].to_api()


def source(api, id, *inputs):
    for name in inputs:
        id = api[id]["inputs"][name][0]
    return api[id]


def test_unrelated_files_follow_the_inputs_whatever_their_order_in_the_file():
    backwards = renumbered(tiny_h3(), {id: id for id in tiny_h3()})
    control = control_of(backwards, control="unrelated", unrelated=["first.png", "second.png"])
    assert source(control, "7", "ref_images.ref_image_0", "unrelated")["inputs"] == {"image": "first.png"}


def test_the_tap_goes_on_the_first_of_two_samplers():
    first = {
        "30": node("LoraLoaderModelOnly", model=["1", 0]),
        "31": node("BasicGuider", model=["30", 0], conditioning=["7", 0]),
        "32": node("SamplerCustomAdvanced", **{**tiny_h3()["12"]["inputs"], "guider": ["31", 0]}),
        "12.latent_image": ["32", 0],
    }
    assert source(control_of(edited(tiny_h3(), first)), "31", "model")["class_type"] == "ScreentestBlockTap"


def test_a_workflow_taken_from_a_clip_keeps_its_nodes():
    api = json.loads(json.dumps(tiny_h3()).replace('"1"', f'"screentest-{len(tiny_h3())}"'))
    assert source(control_of(api), "11", "model", "model")["class_type"] == "UNETLoader"


def test_captures_of_other_sigmas_or_rows_are_not_subtracted():
    def tap(**other):
        tensor = {"name": "text", "segment": "text", "block": 0, "step": 5, "sigma": 0.9, "rows": 8, "of_rows": 99}
        return Instrument(kind="tap", conditions={"seed": 1}, tensors=[Captured(**tensor | other)])

    refused = [list(mismatches("none", tap(), other)) for other in (tap(), tap(sigma=0.8), tap(of_rows=20))]
    assert refused == [[], *[["it was not tapped at the control's rows and sigmas"]] * 2]
