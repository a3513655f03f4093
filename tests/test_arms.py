"""Arms that are edits take part in a design as files do."""

import json

import pytest

from screentest.experiment.experiment import read_experiment
from screentest.experiment.plan import plan_groups
from screentest.experiment.resolver import Resolver
from screentest.lab.masked_workflows import masked_workflows
from tests.support.commands import ROOT
from tests.support.definitions import DEFINITIONS, workflow
from tests.support.graphs import blurred, edited, noise, renumbered

CACHE = "arms:\n  cache: {insert: {class: Cache, after: ModelLoader}}\n"
QUICK = "arms:\n  quick: {set: {Scheduler.steps: 8}}\n"


def read(lab, header, has_host=True, **files):
    folder = lab.folder / lab.experiment(header, **(files or {"baseline": workflow()}))
    return read_experiment(folder, resolver=Resolver(ask_host=(lambda: DEFINITIONS) if has_host else None))


def arms(experiment):
    assert not experiment.problems
    return [(scene.name, arm.name) for scene in experiment.scenes for arm in scene.variants]


def keys(experiment):
    return [cell.key for group in plan_groups(experiment, {}) for cell in group]


def test_edits_apply_to_every_prompt_and_a_search_moves_an_inserted_input(lab):
    lab.write("trial/prompts.txt", "A dog\nA cat\n")
    found = read(lab, CACHE + "prompts: prompts.txt\nsweep: {Cache.threshold: [0.1, 0.2]}\nfind: {lowest: ssim}")
    assert arms(found) == [(scene, f"cache threshold={at}") for scene in ("dog", "cat") for at in (0.1, 0.2)]
    assert {arm.prompt for arm in found.scenes[1].arms} == {"A cat"}
    assert not found.warnings


def test_edits_stand_beside_files_in_every_scene_and_declare_themselves(lab):
    other, small = edited(workflow(), {"4.text": "A dog"}), edited(workflow(), {"1.name": "small.safetensors"})
    header = CACHE + "varies: ModelLoader\nevidence: {Cache: {require: skipped}}\nenvironments: {cache: new}"
    found = read(lab, header, fox_baseline=workflow(), fox_small=small, dog_baseline=other)
    assert arms(found) == [("dog", "cache"), ("fox", "small"), ("fox", "cache")]
    [cache] = found.scenes[0].variants
    assert (cache.evidence.require, cache.environment.label) == (["skipped"], "new")


def test_an_edit_has_the_keys_of_its_file_with_no_host(lab):
    as_edit = keys(read(lab, QUICK + "seeds: 2", has_host=False))
    assert as_edit == keys(read(lab, "seeds: 2", quick=edited(workflow(), {"6.steps": 8})))


@pytest.mark.parametrize(
    ("header", "variants", "is_left_out"),
    [
        (QUICK, ["quick"], True),
        ("arms: {variant: {set: {Scheduler.steps: 8}}}", ["variant"], True),
        ("sweep: {Scheduler.steps: [8, 20]}", ["variant steps=8"], True),
        ("environments: {upgraded: new}", ["upgraded"], True),
        ("sweep: {Scheduler.steps: {variant: [8]}}", ["variant steps=8"], False),
        (QUICK + "environments: {variant: new}", ["variant", "quick"], False),
    ],
)
def test_an_unedited_copy_is_left_out_unless_it_has_a_use(lab, header, variants, is_left_out):
    assert not any("left out" in text for text in read(lab, header, baseline=workflow(), variant=workflow()).warnings)
    found = read(lab, header, variant=json.dumps(workflow(), indent=1))  # saved again
    assert [arm for _, arm in arms(found)] == variants
    assert any("left out" in warning for warning in found.warnings) == is_left_out


@pytest.mark.parametrize(
    ("header", "files", "words"),
    [
        (CACHE + "sweep: {Cache.threshold: [1, 2]}", {}, "--host"),
        ("arms: {quick: {set: {Scheduler.step: 8}}}", {}, "Did you mean steps?"),
        ("arms: {idle: {set: {Scheduler.steps: 20}}}", {}, "arms.idle: it is the same graph"),
        (QUICK, {"Quick": edited(workflow(), {"6.steps": 9})}, "already this arm"),
        (QUICK, {"forgotten": workflow()}, "the same graph"),
        (QUICK + "scenes: {long: {set: {Scheduler.steps: 30}}}", {}, "wipe out the treatment"),
    ],
)
def test_what_would_not_test_the_edit_is_refused(lab, header, files, words):
    [problem] = read(lab, header, has_host=False, baseline=workflow(), **files).problems
    assert words in problem


def test_an_id_that_is_another_node_in_another_scene_is_refused(lab):
    swapped = renumbered(workflow(), {id: id for id in workflow()} | {"1": "2", "2": "1"})
    found = read(lab, "arms: {free: {insert: FreeMemory after 1}}", fox_baseline=workflow(), dog_baseline=swapped)
    assert "ClipLoader in one scene and ModelLoader in another" in found.problems[0]


def test_a_shared_copy_with_a_masked_secret_gives_an_edit_its_real_keys(lab):
    real = read(lab, CACHE + "seeds: 2", baseline=edited(workflow(), {"7.token": "a1b2c3d4e5f6g7"}))
    [copy] = masked_workflows(real, {}).values()
    lab.write("trial/baseline.api.json", copy.to_api())
    shared = read_experiment(real.folder, resolver=Resolver(lambda: real.resolver.made))
    assert keys(shared) == keys(real) != []


def test_a_model_file_that_nobody_chose_gets_a_warning(lab):
    [warning] = read(lab, "arms: {lora: {insert: Lora after ModelLoader}}").warnings
    assert "a.safetensors only because" in warning


def test_an_edit_is_reported_with_no_host_and_its_file_renders_nothing_new(lab, host):
    header = "arms: {blur: {insert: {class: ImageBlur, after: ImageAddNoise, inputs: {blur_radius: 1, sigma: 1}}}}"
    lab.experiment(header + "\nclaims: {metric: ssim, variant: lower, arm: blur}", baseline=noise())
    lab("run", "trial", "--host", host.url)
    assert lab("report", "trial", "--json").renders("state") == {"baseline": "done", "blur": "done"}
    lab.experiment(blur=blurred())
    assert all(lab("run", "trial", "--host", host.url, "--json").renders("reused").values())


@pytest.mark.parametrize("folder", sorted(ROOT.glob("recipes/*/")), ids=lambda folder: folder.name)
def test_a_recipe_lacks_nothing_but_a_host(folder):
    found = read_experiment(folder)
    assert [*found.objections, *found.warnings, *(each for each in found.problems if "--host" not in each)] == []
    assert f"recipes/{folder.name}" in (ROOT / "docs/arms.md").read_text()
