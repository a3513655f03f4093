"""The converter against ComfyUI's own editor: it gives the editor's graph or refuses, and never another."""

import json
from collections import Counter
from importlib.resources import files

import pytest

from screentest.errors import BadInput
from screentest.experiment.editor import convert
from screentest.experiment.editor.editor_only import EDITOR_ONLY
from tests.live.comfyui.editor import open_editor
from tests.support.editor_sketches import CASES

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def editor(comfyui):
    with open_editor(comfyui.url) as editor:
        yield editor


@pytest.fixture(scope="module")
def schema(comfyui):
    return comfyui.get("/object_info")


@pytest.fixture(scope="module")
def templates(schema):
    """The official video templates whose nodes this host has."""
    folder = files("comfyui_workflow_templates_json") / "templates"
    names = {
        template["name"]
        for category in json.loads((folder / "index.json").read_bytes())
        for template in category["templates"]
        if category.get("type") == "video" or "video" in template["name"]
    }
    found = {name: json.loads((folder / f"{name}.json").read_bytes()) for name in sorted(names)}
    return {name: workflow for name, workflow in found.items() if classes(workflow) <= schema.keys()}


def classes(workflow):
    subgraphs = workflow.get("definitions", {}).get("subgraphs", [])
    used = {node["type"] for graph in [workflow, *subgraphs] for node in graph["nodes"]}
    return used - EDITOR_ONLY - {subgraph["id"] for subgraph in subgraphs}


def share_converted(workflows, editor, schema):
    outcomes = Counter()
    for name, workflow in workflows.items():
        try:
            graph = convert(workflow, schema, name)
        except BadInput as error:
            print(error)
            outcomes["refused"] += 1
        else:
            assert graph == editor.posts(workflow), name
            outcomes["equal"] += 1
    print(outcomes)
    return outcomes["equal"] / len(workflows)


def test_video_templates(templates, editor, schema):
    assert len(templates) >= 60
    assert share_converted(templates, editor, schema) >= 0.95


def test_templates_after_random_edits(templates, editor, schema):
    chosen = list(templates.items())[::8]
    edited = {name: editor.saves_edited(workflow, 7919 * seed) for seed, (name, workflow) in enumerate(chosen, 1)}
    assert share_converted(edited, editor, schema) >= 0.5


def test_new_nodes_with_dynamic_inputs(editor, schema):
    dynamic = [name for name, definition in schema.items() if "COMFY_DYNAMICCOMBO_V3" in str(definition["input"])]
    saved = editor.saves_new([name for name in dynamic if "COLORS" not in str(schema[name]["input"])])
    assert share_converted({"new": saved}, editor, schema) == 1


def test_the_cases_of_the_quick_tests(editor, schema):
    saved = {name: sketch.saved() for name, (sketch, _, _) in CASES.items()}
    assert share_converted(saved, editor, schema) == 1
    for name, (_, id, inputs) in CASES.items():
        assert convert(saved[name], schema, name)[id]["inputs"] == inputs, name
