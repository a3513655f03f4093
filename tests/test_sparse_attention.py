"""Experiment 19 against what H3-Optimizations says at its pinned commit, as read from its source."""

import json

import pytest
import yaml

from screentest.experiment.front_matter import Evidence
from screentest.render.evidence import check_evidence
from screentest.store.records import JobText
from tests.support.commands import ROOT

FOLDER = ROOT / "experiments/019-sparse-attention"
FINAL_PLAN = "[H3 Optimizations] final plan: Sparse Attention; attention: {}."


def passes(*lines):
    page = yaml.safe_load((FOLDER / "EXPERIMENT.md").read_text().split("---")[1])
    said = JobText(node_text=["Attention: sparse_kitchen_int8"], log=lines, complete=True)
    return all(check.passed for check in check_evidence(Evidence(**page["evidence"]["sparse"]), said))


def test_the_budget_is_the_titles_at_every_step():
    nodes = [node for path in FOLDER.glob("*_sparse.api.json") for node in json.loads(path.read_text()).values()]
    inputs = [node["inputs"] for node in nodes if node["class_type"] == "H3SparseAttention"]
    assert [(each["video_budget"], each["denser_early_late_steps"]) for each in inputs] == [(0.3, False)] * 2


def test_the_native_kernel_passes():
    assert passes(FINAL_PLAN.format("Comfy Kitchen INT8 Sparse"))


@pytest.mark.parametrize(
    "line",
    [
        "[H3 Optimizations] SPARSE ATTENTION FELL BACK to existing. Reason: unknown",
        FINAL_PLAN.format("Sparse Sage"),  # the pack does not count this one as a fallback
        FINAL_PLAN.format("Comfy Kitchen INT8"),
        "[H3 Optimizations] packed sparse call failed; using full existing dense attention for the affected Q slab",
        "[H3 Optimizations] FUSED QKV IS NOT RUNNING - falling back to standard projection",
        "[H3 Optimizations] NATIVE PRODUCTION SELF-TEST FAILED on sm86",
        "[H3 cube order] using raster target-video order because",
    ],
)
def test_a_fallback_after_the_node_has_shown_its_text_is_rejected(line):
    assert not passes(line)
