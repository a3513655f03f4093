"""From claims in the front matter to verdicts in the report."""

import math
import shutil
import time
from pathlib import Path

import pytest

from screentest.measure.measurer import content_id
from screentest.media.decode import Clip
from screentest.store.store import Store
from screentest.store.votes import OnPair, Votes, save_vote
from tests.support.graphs import blurred, edited, node, noise, patched, scene

SOFTER = "{metric: look.sharpness, variant: lower}"


def claims(lab, host, front, status=0, **workflows):
    lab.experiment(front, **workflows)
    return lab("run", "trial", "--host", host.url, "--json", status=status).json["claims"]


@pytest.mark.slow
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

    assert "the SSIM between blur and the baseline differs from that of equal clips" in new["text"]

    lab.experiment(f"seeds: 6\nclaims: [{SOFTER}]")
    (lab.folder / "trial/blur.api.json").rename(lab.folder / "trial/renamed.api.json")
    said = lab("report", "trial")
    assert "changed or removed: 1" in said.err
    assert "Looking again inflates errors" in said.out
    assert "Other comparisons were dropped" in said.out


@pytest.mark.slow
def test_a_mark_travels_with_the_results_branch(forge, lab, host):
    claims(lab, host, f"seeds: 1\nclaims: [{SOFTER}]", baseline=noise(), blur=blurred())
    lab("results", "push")
    shutil.rmtree(lab.store)
    lab("results", "pull", "trial", "--host", host.url)
    [claim] = claims(lab, host, f"seeds: 2\nclaims: [{SOFTER}]")
    assert (claim["judged_before"], claim["changed_after_renders"]) == (True, False)


def test_a_verdict_on_ruined_or_untreated_clips_says_so(lab, host):
    arms = {
        how: edited(scene(), {"9": node("Spoil", image=["3", 0], how=how), "4.images": ["9", 0]})
        for how in ("black", "not")
    }
    front = "claims: [{metric: popping.count, variant: no_worse, margin: 1}]"
    black, idle = claims(lab, host, front, status=1, baseline=scene(), **arms)
    assert black["marks"] == ["1 of its 1 pairs failed a gate. A ruined clip can be fast, and free of pops."]
    assert "the treatment may not have run" in idle["marks"][0]


@pytest.mark.slow
def test_seeds_that_change_nothing_and_times_that_are_absent_are_told(lab, host):
    still = {"2.strength": 0}
    front = "seeds: 2\nclaims: [{metric: look.lightness, variant: lower}, {metric: time.sampling_s, variant: lower}]"
    workflows = {"baseline": edited(noise(), still), "dark": edited(noise(), still | {"1.color": 2105376})}
    look, sampling = claims(lab, host, front + "\ngates: {frozen: off}", **workflows)
    assert "worth one" in look["marks"][0]
    assert "More seeds would fare alike" in sampling["text"]


@pytest.mark.slow
def test_votes_decide_a_claim_once_enough_are_cast(lab, host):
    lab.experiment("seeds: 5\nclaims: [{metric: votes.preference, variant: lower}]", baseline=noise(), blur=blurred())
    found = lab("run", "trial", "--host", host.url, "--json").json
    assert "screentest review" in found["claims"][0]["text"]
    ids = [content_id(Clip.of(Path(render["clip"]))) for render in found["renders"]]
    for baseline, variant in zip(ids[::2], ids[1::2], strict=True):
        save_vote(Store(lab.store), "trial", Votes(), "someone", OnPair(baseline=baseline, variant=variant), -1)
    [claim] = lab("report", "trial", "--json").json["claims"]
    assert (claim["verdict"], claim["effect"], claim["marks"]) == ("supported", -1, [])


@pytest.mark.slow
def test_scenes_at_one_seed_count_as_one_seed(lab, host):
    scenes = {
        f"s{n}_{arm}": edited(graph, {"1.color": n})
        for n in range(5)
        for arm, graph in (("baseline", noise()), ("blur", blurred()))
    }
    scenes["s3_blur"] = edited(scenes["s3_blur"], {"3.sigma": 1.5})
    [claim] = claims(lab, host, f"claims: [{SOFTER}]", **scenes)
    assert (claim["scene"], claim["n"], claim["verdict"]) == (None, 1, "undecided")
    assert claim["worst"] < claim["mean"]
    assert claim["worst_scene"] == "s3"


@pytest.mark.slow
def test_time_is_a_log_ratio_of_warm_pairs_and_a_failed_render_counts(lab, host):
    def slow_but_once(context):
        if context.embedded.get("screentest", {}).get("seed") == 9:  # a warm-up has none
            raise MemoryError("CUDA out of memory")
        time.sleep(0.7)

    host.in_job = slow_but_once
    front = "seeds: 6\nclaims: [{metric: time.total_s, variant: higher}]"
    [claim] = claims(lab, host, front, status=3, baseline=scene(), slow=patched("Act", action="call"))
    assert (claim["planned"], claim["failed"], claim["verdict"]) == (6, 1, "undecided")
    assert (claim["n"], claim["left_out"]) == (5, 0)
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
    lab.experiment("claims: [{metric: time.total_s, variant: no_worse, margin: 5}]")
    assert "5 allows 500%" in lab("check", "trial").err


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ("metric: poping.count, variant: higher", "Did you mean popping.count?"),
        ("metric: popping.count, variant: no_worse", "needs a margin"),
        ("metric: popping.count, variant: higher, margin: 1", "takes no margin"),
        ("metric: ssim, variant: lower, arm: other", "no variant fits"),
        ("metric: adherence.share, variant: lower", "has no `expect`"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused(lab, claim, said):
    lab.experiment(f"claims: [{{{claim}}}]", baseline=noise(), blur=blurred())
    assert said in lab("check", "trial", status=2).err
