"""From claims in the front matter to verdicts in the report."""

import math
import time

import pytest

from tests.support.graphs import blurred, edited, noise, patched, scene

SOFTER = "{metric: look.sharpness, variant: lower}"


def claims(lab, host, front, status=0, **workflows):
    lab.experiment(front, **workflows)
    return lab("run", "trial", "--host", host.url, "--json", status=status).json["claims"]


def test_more_seeds_and_a_new_claim_are_marked(lab, host):
    [few] = claims(lab, host, f"seeds: 3\nclaims: [{SOFTER}]", baseline=noise(), blur=blurred())
    assert (few["verdict"], few["interval"], few["judged_before"]) == ("undecided", [None, None], False)
    assert f"about {few['more_seeds']} more seeds" in few["text"]
    assert not lab("report", "trial", "--json").json["claims"][0]["judged_before"]

    second = "{metric: ssim, variant: no_worse, margin: 0.001}"
    old, new = claims(lab, host, f"seeds: 6\nclaims: [{SOFTER}, {second}]")
    assert (old["verdict"], old["judged_before"], old["changed_after_renders"]) == ("supported", True, False)
    assert (new["verdict"], new["judged_before"], new["changed_after_renders"]) == ("refuted", False, True)
    assert old["interval"][0] <= old["effect"] <= old["interval"][1] < 0
    text = (lab.store / "experiments/trial/report.md").read_text()
    assert text.index("Supported: in main, the sharpness with blur is lower") < text.index("Summary")
    assert "Looking again inflates errors" in text

    lab.experiment(f"seeds: 6\nclaims: [{SOFTER}]")
    assert "changed or removed: 1" in lab("report", "trial").err


def test_scenes_at_one_seed_count_as_one_seed(lab, host):
    scenes = {
        f"s{n}_{arm}": edited(graph, {"1.color": n})
        for n in range(5)
        for arm, graph in (("baseline", noise()), ("blur", blurred()))
    }
    [claim] = claims(lab, host, f"claims: [{SOFTER}]", **scenes)
    assert (claim["scene"], claim["n"], claim["verdict"]) == (None, 1, "undecided")


def test_time_is_a_log_ratio_of_warm_pairs_and_a_failed_render_counts(lab, host):
    def slow_but_once(context):
        if context.embedded["screentest"]["seed"] == 9:
            raise MemoryError("CUDA out of memory")
        time.sleep(0.7)

    host.in_job = slow_but_once
    front = "seeds: 6\nclaims: [{metric: time.total_s, variant: higher}]"
    [claim] = claims(lab, host, front, status=3, baseline=scene(), slow=patched("Act", action="call"))
    assert (claim["planned"], claim["failed"], claim["verdict"]) == (6, 1, "undecided")
    assert claim["left_out"] == 5 - claim["n"] > 0
    assert "1 of 6 seeds failed" in claim["text"]
    pairs = {}
    for record in lab.records():
        pairs.setdefault(record["seed"], {})[record["arm"]] = record["timing"]["total_s"]
    worst = pairs[claim["worst_seed"]]
    assert claim["worst"] == pytest.approx(math.log(worst["slow"] / worst["baseline"]))


def test_check_warns_of_a_design_that_cannot_decide(lab):
    front = "seeds: 5\nsweep: {ImageBlur.blur_radius: [1, 2, 3]}\nclaims: [{metric: ssim, variant: lower%s}]"
    lab.experiment(front % "", baseline=noise(), blur=blurred())
    assert "with 3 comparisons, a claim needs at least 6 seeds" in lab("check", "trial").err
    lab.experiment(front % ", at: {blur_radius: 2.0}")
    assert not lab("check", "trial").err


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ("metric: poping.count, variant: higher", "Did you mean popping.count?"),
        ("metric: popping.count, variant: no_worse", "needs a margin"),
        ("metric: popping.count, variant: higher, margin: 1", "takes no margin"),
        ("metric: ssim, variant: lower, arm: other", "no variant fits"),
        ("metric: adherence.share, variant: lower", "has no `expect`"),
        ("metric: psnr_db, variant: lower", "infinite"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused(lab, claim, said):
    lab.experiment(f"claims: [{{{claim}}}]", baseline=noise(), blur=blurred())
    assert said in lab("check", "trial", status=2).err
