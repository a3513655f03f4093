"""A change behind a switch that is off does nothing, and must not pass as harmless."""

import json

import pytest

from screentest.experiment.experiment import read_experiment
from screentest.experiment.page import parse_experiment_md
from screentest.experiment.workflow_file import parse_workflow
from screentest.stages.first_page import page_for_baseline
from tests.support.graphs import edited, node, tiny_h3


def with_switch(is_on):
    """As in the official templates, one switch chooses the model and another the prompt."""
    more = {
        "20": node("PrimitiveBoolean", value=is_on),
        "21": node("LoraLoaderModelOnly", model=["1", 0], lora_name="turbo.safetensors", strength_model=1),
        "22": node("ComfySwitchNode", switch=["20", 0], on_false=["1", 0], on_true=["21", 0]),
        "23": node("TextGenerate", clip=["2", 0], prompt="A fox", **{"sampling_mode.seed": 0}),
        "24": node("ComfySwitchNode", switch=["20", 0], on_false="A fox", on_true=["23", 0]),
    }
    return edited({**tiny_h3(), **more}, {"10.model": ["22", 0], "11.model": ["22", 0], "7.prompt": ["24", 0]})


def page_of(graph):
    return page_for_baseline("x", parse_workflow(json.dumps(graph), "a test")).text


def read(folder, graph, page):
    (folder / "baseline.api.json").write_text(json.dumps(graph))
    (folder / "EXPERIMENT.md").write_text(page)
    return read_experiment(folder)


@pytest.mark.parametrize(
    ("is_on", "edit", "refused", "warned"),
    [
        (False, "{set: {21.strength_model: 0.5}}", True, False),
        (True, "{set: {24.on_false: A cat}}", True, False),
        (False, "{set: {21.strength_model: 0.5, 10.steps: 8}}", False, True),
        (False, "{set: {21.strength_model: 0.5, 20.value: true}}", False, False),
        (True, "{set: {21.strength_model: 0.5}}", False, False),
    ],
)
def test_a_change_that_a_switch_passes_over(tmp_path, is_on, edit, refused, warned):
    experiment = read(tmp_path, with_switch(is_on), f"---\narms:\n  new: {edit}\n---\n")
    assert ("a switch passes this over" in str(experiment.objections)) == refused
    assert ("a switch passes this over" in str(experiment.warnings)) == warned


def test_new_keeps_the_seed_of_a_prompt_writer_behind_a_switch(tmp_path):
    assert "fixed_seeds" not in page_of(with_switch(False))
    page = page_of(with_switch(True))
    assert parse_experiment_md(page, "page").settings.fixed_seeds == ["TextGenerate.sampling_mode.seed"]
    experiment = read(tmp_path, with_switch(True), page)
    assert [seed.place.node for seed in experiment.scenes[0].arms[0].seeds] == ["8"]


def test_the_example_cache_follows_each_of_two_loaders():
    graph = edited({**tiny_h3(), "20": tiny_h3()["1"]}, {"11.model": ["20", 0]})
    text = page_of(graph).replace("# arms", "arms").replace("#   ", "  ")
    assert {edit.insert.after for edit in parse_experiment_md(text, "page").settings.arms["cache"]} == {"1", "20"}
