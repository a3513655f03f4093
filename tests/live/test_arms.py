"""Edits and recipes, on a real ComfyUI's node definitions."""

import pytest

from screentest.experiment.graph import model_files_in
from screentest.experiment.page import read_experiment_md
from screentest.experiment.workflow_file import read_workflow
from tests.live.test_comfyui import easy_cache, h3_experiment, run
from tests.support.commands import ROOT

pytestmark = pytest.mark.live
FOLDERS = {"unet_name": "diffusion_models", "clip_name": "text_encoders", "vae_name": "vae", "lora_name": "loras"}


def test_an_inserted_cache_runs_and_is_the_render_of_its_file(lab, comfyui):
    insert = "{class: EasyCache, after: UNETLoader, inputs: {reuse_threshold: 0.5}}"
    h3_experiment(lab, f"arms: {{cache: {{insert: {insert}}}}}\nevidence: {{cache: {{require: 'skipped [1-9]'}}}}")
    assert run(lab, comfyui).renders("state") == {"baseline": "done", "cache": "done"}
    h3_experiment(lab, cache=easy_cache(0.5))
    assert run(lab, comfyui).renders("reused") == {"baseline": True, "cache": True}


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/*/")), ids=lambda folder: folder.name)
def test_a_recipe_passes_check_with_no_warning(lab, comfyui, request, recipe):
    edits = [edit for arm in read_experiment_md(recipe / "EXPERIMENT.md").settings.arms.values() for edit in arm]
    nodes = [*read_workflow(recipe / "baseline.api.json").nodes.values(), *(e.insert for e in edits if e.insert)]
    for input, value in (each for node in nodes for each in node.inputs.items()):
        for name in model_files_in(value):
            stand_in = comfyui.folder / "models" / FOLDERS[input] / name
            stand_in.parent.mkdir(exist_ok=True)
            stand_in.touch()
            request.addfinalizer(stand_in.unlink)  # Other tests share this host.
    assert lab("check", recipe, "--host", comfyui.url, "--json").json["warnings"] == []
