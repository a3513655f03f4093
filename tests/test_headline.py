"""The sentence that leads everything, and the counts and reasons beside each figure."""

import csv
import json
import re
from pathlib import Path

import pytest

from screentest.store.store import Store
from screentest.store.votes import OnPair, Votes, save_vote
from tests.support.clips import walkers, write_clip
from tests.support.dial import dialled

NO_HARM = "claims: [{metric: harm, variant: no_worse, margin: 1}]"


def run(lab, host, status=0):
    return lab("run", "trial", "--host", host.url, "--json", status=status).json


@pytest.mark.parametrize(
    ("page", "variant", "status", "advice", "words"),
    [
        (f"seeds: 5\n{NO_HARM}", dialled(level=1), 0, ("Use new", "new holds up"), "no harm found (5 seeds; 1 claim"),
        (f"seeds: 2\n{NO_HARM}", dialled(level=1), 0, "Not decided", "(2 seeds; 1 claim undecided)"),
        ("seeds: 2", dialled(level=1), 0, "No verdict without a claim", "no harm found (2 seeds)"),
        ("seeds: 2", dialled(soft="1"), 0, "Keep the baseline", "harmed ("),
        ("seeds: 2", dialled(ruin="1"), 1, "Keep the baseline", "new is ruined in"),
        ("seeds: 2", dialled(full="1"), 3, "Keep the baseline", "new is out of memory"),
        (f"seeds: 5\n{NO_HARM}", dialled(soft="0"), 0, "Not safe to recommend", "the change may not have run"),
        (f"seeds: 8\n{NO_HARM}", dialled(level=1, soft="seed == 2"), 0, ("Keep", "Not safe"), "harmed"),
    ],
    ids=["sound", "too few", "no claim", "harmed", "ruined", "out of memory", "untreated", "one bad seed"],
)
def test_only_a_variant_with_nothing_against_it_is_recommended(lab, host, page, variant, status, advice, words):
    lab.experiment(page, baseline=dialled(), new=variant)
    sentence = run(lab, host, status)["sentence"]
    assert sentence.startswith(advice)
    assert words in sentence
    folder = lab.store / "experiments/trial"
    assert json.loads((folder / "report.json").read_text())["sentence"] == sentence
    assert sentence in (folder / "report.md").read_text()


FASTER = "seeds: 7\nclaims: [{metric: time.total_s, variant: lower}]"


def card(lab, **options):
    [found] = lab("site", "--no-clips", "--json", **options).json["experiments"]
    return found


def test_a_recommendation_with_a_few_harmed_pairs_is_not_green(lab, host):
    lab.experiment(FASTER, baseline=dialled(wait_s=0.5), new=dialled(level=99, wait_s=0.5, soft="seed == 2"))
    assert not run(lab, host)["sentence"].startswith("Use new:")
    assert card(lab)["tone"] != "good"


def test_green_does_not_outlive_votes_against_it_or_an_edit(lab, host):
    page = f"seeds: 5\n{NO_HARM}"
    lab.experiment(page, baseline=dialled(), new=dialled(soft="1"))
    lab("render", "trial", "--host", host.url)
    lab.experiment(page, new=dialled(level=1))
    run(lab, host)
    assert card(lab)["tone"] == "good"

    store, votes = Store(lab.store), Votes()
    ids = {
        (each.arm, each.seed): each.content_id for each in sorted(store.every_render(), key=lambda r: r.submitted_at)
    }
    for answer, tone in ((-1, "unsure"), (0, "good")):
        for seed in (1, 2, 3):
            on = OnPair(baseline=ids["baseline", seed], variant=ids["new", seed])
            save_vote(store, "trial", votes, "someone", on, answer)
        lab("report", "trial")
        assert (card(lab)["tone"], card(lab)["votes"]) == (tone, 3)

    lab.experiment(page, new=dialled(soft="1"))
    lab("render", "trial", "--host", host.url)  # which reuses every render
    assert card(lab)["doubts"] == ["Its workflows or seeds were changed after its report."]


def test_the_claimed_arm_leads_and_a_slow_one_is_called_slow(lab, host):
    page = "seeds: 3\nclaims: [{metric: harm, variant: no_worse, margin: 1, arm: slow}]"
    others = {f"other{level}": dialled(level=level) for level in (2, 3, 4)}
    lab.experiment(page, baseline=dialled(), slow=dialled(level=1, wait_s=1.5), **others)
    assert re.match(r"Not decided: slow is [\d.]+ times as slow", run(lab, host)["sentence"])


def test_a_site_masks_the_labs_own_secrets_and_the_prose_links_to_no_file(lab, host):
    prose = "Told to json://lab.test/hook7Qx2. See [notes](notes.md) and [the paper](https://lab.test/paper)."
    lab.experiment(prose=prose, baseline=dialled(), new=dialled(level=1))
    run(lab, host)
    assert 'href="notes.md"' not in (lab.store / "experiments/trial/report.html").read_text()
    report = Path(card(lab, env={"SCREENTEST_NOTIFY": "json://lab.test/hook7Qx2"})["report"]).read_text()
    assert 'href="https://lab.test/paper"' in report
    assert "hook7Qx2" not in report + (lab.folder / "site/index.html").read_text()


def test_a_figure_says_how_many_pairs_are_behind_it_and_why_not_all(lab, host):
    page = "seeds: 3\ncapture: {level: 'level (\\d+)'}"
    lab.experiment(page, baseline=dialled(), new=dialled(level=1, full="seed == 3"))
    [line] = run(lab, host, status=3)["table"]
    assert (line["planned"], line["n"], line["harm.n"], line["vram.peak_gib.n"]) == (3, 2, 2, 0)
    assert "harm.absent" not in line
    folder = lab.store / "experiments/trial"
    page = (folder / "report.md").read_text()
    for name in ("report.csv", "measurements.csv"):
        rows = list(csv.DictReader((folder / name).read_text().splitlines()))
        assert rows[0]["vram.peak_gib.absent"].rstrip(".") in page
    assert sum("out of memory" in row["error"] for row in rows) == 1


def test_a_figure_that_some_pairs_lack_shows_its_own_count(lab):
    for name, widths in {"old": (160, 160, 160), "new": (160, 160, 200)}.items():
        (lab.folder / name).mkdir()
        for seed, width in enumerate(widths):
            write_clip(lab.folder / name / f"yard_seed{seed}.mp4", walkers(width=width, seed=seed + len(set(widths))))
    [line] = lab("compare", "old", "new", "--json").json["table"]
    assert (line["n"], line["ssim.n"]) == (3, 2)
    assert "size" in line["ssim.absent"]
