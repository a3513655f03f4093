"""The sentence that leads everything, and the counts and reasons beside each figure."""

import csv
import json

import pytest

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
