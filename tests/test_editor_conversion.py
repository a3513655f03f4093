"""Workflows as the editor saves them. tests/live/test_editor.py holds these cases to the real editor."""

import copy
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screentest.errors import BadInput
from screentest.experiment.editor import convert, is_editor_graph
from screentest.experiment.workflow_file import parse_workflow
from tests.support.editor_sketches import BYPASSED, CASES, INPUTS, MUTED, SCHEMA, Sketch, noise, picture


def converted(sketch):
    return convert(sketch.saved() if isinstance(sketch, Sketch) else sketch, SCHEMA, "a.json")


def refusal(sketch):
    with pytest.raises(BadInput) as raised:
        converted(sketch)
    assert all(problem.startswith("a.json: ") and "Export (API)" in problem for problem in raised.value.problems)
    return str(raised.value)


def alone(type, values, **settings):
    return Sketch().add(1, type, values, **settings)


@pytest.mark.parametrize("name", CASES)
def test_the_graph_is_the_one_that_the_editor_posts(name):
    sketch, id, inputs = CASES[name]
    saved = sketch.saved()
    before = copy.deepcopy(saved)
    graph = converted(saved)
    assert graph[id]["inputs"] == inputs
    assert saved == before
    assert is_editor_graph(saved)
    assert not is_editor_graph(graph)
    assert parse_workflow(json.dumps(graph), "a.json").nodes.keys() == graph.keys()


def test_titles_are_kept():
    saved = picture().add(2, "PreviewImage", images=1).saved()
    saved["nodes"][1]["title"] = "Final"
    assert [node["_meta"]["title"] for node in converted(saved).values()] == ["EmptyImage", "Final"]


def test_get_finds_its_set_from_inside_a_subgraph_too():
    part = Sketch(1).add(11, "GetNode", ["still"]).add(12, "PreviewImage", images=11)
    sketch = picture().add(2, "SetNode", ["still"], wire=1).add(3, "GetNode", ["still"])
    graph = converted(sketch.add(4, "PreviewImage", images=3).add(5, part))
    assert graph.keys() == {"1", "4", "5:12"}
    assert graph["4"]["inputs"] == graph["5:12"]["inputs"] == {"images": ["1", 0]}


def test_video_helper_values_go_by_name_and_follow_the_format():
    values = {"crf": 12, "format": "video/h264-mp4", "frame_rate": 16, "videopreview": {}, "lossless": True}
    inputs = converted(alone("VHS_VideoCombine", values))["1"]["inputs"]
    assert inputs == {"frame_rate": 16, "format": "video/h264-mp4", "pix_fmt": "yuv420p", "crf": 12}


def test_rgthree_nodes():
    lora = {"on": True, "lora": "a.safetensors", "strength": 0.5}
    sketch = alone("Power Lora Loader (rgthree)", [{}, {"type": "header"}, {**lora, "strengthTwo": None}, {}, ""])
    sketch.add(2, "Seed (rgthree)", [5, "", "", ""]).add(3, "Label (rgthree)").add(4, "Fast Groups Muter (rgthree)")
    graph = converted(sketch)
    assert graph.keys() == {"1", "2"}
    assert graph["1"]["inputs"]["lora_1"] == lora
    assert graph["2"]["inputs"] == {"seed": 5}


def test_the_image_comparer_is_posted_with_the_pictures_that_it_last_showed():
    shown = [{"name": "A", "selected": True, "url": "/api/view?filename=rgthree.compare._temp_1.png"}]
    graph = converted(picture().add(2, "Image Comparer (rgthree)", [shown], image_a=1))
    assert graph["2"]["inputs"] == {"image_a": ["1", 0], "rgthree_comparer": {"images": shown}}


def test_doubts_about_what_is_not_posted_do_not_matter():
    sketch = picture().add(2, "Unknown", mode=MUTED).add(3, "PackNode", [1, 2, 3], BYPASSED)
    sketch.add(4, "Seed (rgthree)", [5]).add(5, "ImageAddNoise", [None, "fixed", 0.5], image=1, seed=4)
    assert converted(sketch).keys() == {"1", "4", "5"}


def _named(sketch, **values):
    saved = sketch.saved()
    saved["nodes"][0]["widgets_values_named"] = values
    return saved


def _with_widget_socket(sketch, name):
    saved = sketch.saved()
    saved["nodes"][0]["inputs"].append({"name": name, "type": "INT", "widget": {"name": name}, "link": None})
    return saved


def _loaded_too_early():
    outer = Sketch(2).add(21, noise(), [5]).add(22, noise(), [6])
    saved = Sketch().add(1, outer).saved()
    saved["definitions"]["subgraphs"].reverse()
    return saved


def _without_links(sketch):
    return {**sketch.saved(), "links": []}


_REPLACING = {"Run widget replace on values": True}
REFUSED = {
    "0.5 stands where the control of seed belongs": alone("ImageAddNoise", [7, 0.5]),
    "input strength: the saved value (a text) does not fit": alone("ImageAddNoise", [7, "fixed", "high"]),
    "input codec: the saved value (a text) does not fit": alone("SaveVideo", ["clip", "mp4", "av1"]),
    "node 1 (EmptyImage): it has saved values": alone("EmptyImage", [64, 48, 1, 0, 9]),
    "node 1 (PackNode): it has saved values": alone("PackNode", [1, "", None]),
    "input height: the file has both 48 and 3": _named(alone("EmptyImage", [64, 3, 48, 1]), width=64, height=48),
    "its values end before color": _with_widget_socket(alone("EmptyImage", [64, 48, 1]), "color"),
    "it was saved with an input mode": _with_widget_socket(alone("PackNode", [1]), "mode"),
    "saves its values in a form of its own": alone("PackNode", {"amount": 3}),
    "node 1 (Mystery): the host has no such node class": alone("Mystery", []),
    "it is a group node": alone("workflow>Mine", [], mode=BYPASSED),
    "Use Everywhere": picture().add(2, "Anything Everywhere", wire=1),
    "may mute or bypass": picture().add(2, "Mute / Bypass Repeater (rgthree)", mode=BYPASSED, wire=1),
    "other nodes when the editor opens": alone(noise(), []).add(2, "Mute / Bypass Repeater (rgthree)", wire=1),
    "may replace %date:yyyy%": alone("PackNode", [1, "clips/%date:yyyy%"]),
    "a node has the id 2:11": {"nodes": [{"id": "2:11", "type": "Note"}]},
    "can drop the link to codec.encoding.crf": alone("Seed (rgthree)", [5]).add(
        2, "SaveVideo", ["clip", "mp4", "h264", "re-encode", 12], **{"codec.encoding.crf": 1}
    ),
    "draws one side of each {a|b}": alone("CLIPTextEncode", ["a {red|blue} fox"]),
    "replaces %...%": alone("PrimitiveNode", ["%date:yyyy%"], properties=_REPLACING).add(
        2, "CLIPTextEncode", [""], text=1
    ),
    "would round the 0.123": alone("PrimitiveNode", [0.123]).add(2, "ImageAddNoise", [7, "fixed", 0.5], strength=1),
    "has not reached it": alone("PrimitiveNode", [8]).add(2, "Reroute", wire=1).add(3, "ImageAddNoise", [7], seed=2),
    "separate strengths": alone(
        "Power Lora Loader (rgthree)", [], properties={"Show Strengths": "Separate Model & Clip"}
    ),
    "input crf: a script in the editor handles its primitive": alone("PrimitiveNode", [9]).add(
        2, "VHS_VideoCombine", {"format": "video/h264-mp4", "crf": 9}, crf=1
    ),
    "draws a new seed": alone("Seed (rgthree)", [-1]),
    "input frame_load_cap: VideoHelperSuite changes": alone("VHS_LoadVideo", {"frame_load_cap": 80, "format": "Wan"}),
    "input force_rate: VideoHelperSuite changes": alone("VHS_LoadVideo", {"force_rate": 8, "format": "Wan"}),
    "an early VideoHelperSuite": alone("VHS_VideoCombine", [8, "image/gif"]),
    'gets "x", which no Set nodes set': alone("GetNode", ["x"]).add(2, "PreviewImage", images=1),
    "more saved values than promoted widgets": picture().add(2, noise(), [7, 8], image=1),
    "loses its promoted values": _loaded_too_early(),
    "its link is damaged": _without_links(picture().add(2, "PreviewImage", images=1)),
    "has no output 3": picture().add(2, "PreviewImage", images=(1, 3)),
    "form a loop": alone("Reroute", [], wire=2).add(2, "Reroute", wire=1).add(3, "PreviewImage", images=2),
    "no nodes to run": alone("Note", ["hello"]),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_not_sure_is_refused(reason):
    assert reason in refusal(REFUSED[reason])


@pytest.mark.parametrize(
    "sketch",
    [
        alone("ImageAddNoise", ["hunter2", "hunter2", {"key": "hunter2"}]),
        alone("PackNode", [["hunter2"], "a%hunter2.x%", "hunter2"]),
        _named(alone("PackNode", [1, "hunter2"]), folder="hunter22"),
    ],
)
def test_a_refusal_quotes_no_saved_text(sketch):
    assert "hunter2" not in refusal(sketch)


def test_every_problem_is_named_at_once():
    part = Sketch(1).add(11, "CLIPTextEncode", ["{a|b}"])
    first, second = refusal(alone("Mystery", []).add(2, part)).splitlines()
    assert "node 1 (Mystery)" in first
    assert "node 2:11 (CLIPTextEncode): input text" in second


def _nested(levels, uses, innermost=None):
    part = innermost or Sketch(1).add(1, "PreviewImage")
    for number in range(2, levels + 1):
        outer = Sketch(number)
        for id in range(uses):
            outer.add(10 * number + id, part)
        part = outer
    return Sketch().add(5, part)


def _in_itself():
    saved = _nested(2, 1).saved()
    inner, outer = saved["definitions"]["subgraphs"]
    inner["nodes"][0]["type"] = outer["id"]
    return saved


def _long_chain():
    sketch = picture()
    for id in range(2, 500):
        sketch.add(id, "Reroute", wire=id - 1).add(1000 + id, "JoinImageWithAlpha", image=id, alpha=id)
    return sketch


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (_in_itself, "contains itself"),
        (lambda: _nested(100, 1), "nested deeper"),
        (lambda: _nested(40, 2), "with its subgraphs unpacked"),
        (lambda: _nested(8, 2, Sketch(1).add(1, "CLIPTextEncode", ["a" * 2**20])), "32 MiB"),
        (lambda: {"nodes": [{"id": id, "type": "Note"} for id in range(20_000)]}, "over the limit"),
        (lambda: {"nodes": [{"id": 1, "type": "Note"}] * 2}, "two nodes have the id 1"),
        (lambda: alone("CLIPTextEncode", ["/* " * 100_000]), "rewrites the comments"),
        (_long_chain, "too many reroutes"),
    ],
)
def test_hostile_files_are_refused_quickly(make, reason):
    sketch = make()
    saved = sketch.saved() if isinstance(sketch, Sketch) else sketch
    start = time.process_time()
    assert reason in refusal(saved)
    assert time.process_time() - start < 5


DETOURS = ("reroute", "bypassed", "set and get", "subgraph", "bypassed subgraph")


@given(st.lists(st.sampled_from(DETOURS), max_size=8), st.randoms(use_true_random=False))
def test_detours_and_the_order_of_nodes_change_nothing(detours, random):
    sketch, last = picture(), 1
    for number, detour in enumerate(detours, 1):
        id = 100 * number
        if detour == "reroute":
            sketch.add(id, "Reroute", wire=last)
        elif detour == "bypassed":
            sketch.add(id, "ImageAddNoise", [1, "fixed", 0.5], BYPASSED, image=last)
        elif detour == "set and get":
            sketch.add(id + 1, "SetNode", [str(id)], wire=last).add(id, "GetNode", [str(id)])
        elif detour == "subgraph":
            empty = Sketch(number, {"image": "IMAGE"}).add(id + 1, "Reroute", wire=INPUTS).give(id + 1)
            sketch.add(id, empty, image=last)
        else:
            sketch.add(id, noise(number, id + 1), [3], BYPASSED, image=last)
        last = id
    saved = sketch.add(2, "PreviewImage", images=last).saved()
    random.shuffle(saved["nodes"])
    assert converted(saved) == converted(picture().add(2, "PreviewImage", images=1))


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from _places(item)


JUNK = st.sampled_from([None, True, -1, -10, 0, 1, 2, 4, 11, 1.5, 10**400, "", "1", [], [[]], ["a"], {}, {"a": []}])
SKETCHES = [*(sketch for sketch, _, _ in CASES.values()), *REFUSED.values()]


@settings(max_examples=400)
@given(st.sampled_from(range(len(SKETCHES))), st.data())
def test_a_damaged_file_never_gives_a_traceback(index, data):
    sketch = SKETCHES[index]
    saved = copy.deepcopy(sketch.saved() if isinstance(sketch, Sketch) else sketch)
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(_places(saved))
        owner, key = places[data.draw(st.integers(0, len(places) - 1))]
        owner[key] = copy.deepcopy(data.draw(JUNK))
    try:
        graph = converted(saved)
    except BadInput:
        return
    links = [value for node in graph.values() for value in node["inputs"].values() if isinstance(value, list)]
    assert all(id in graph for id, _ in links)
