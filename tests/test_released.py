"""What a release stored and printed, given to this checkout's command. tests/released/freeze.py makes the files.

A failure here is a broken promise: mend the code, and leave the frozen files as they are. Nothing here imports
screentest, so that its modules are free to move.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import tarfile
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support.forge import AUTHOR, Build, git
from tests.support.immich import KEY

FROZEN = Path(__file__).parent / "released/format-1"
RELEASE = json.loads((FROZEN / "release.json").read_text())
# These hold sentences, which may be reworded. A list of them must keep its length.
PROSE = {"text", "marks", "failed_gates", "errors", "problems", "warnings", "figures", "reading"}
# These may grow. Harm that the release could not see adds marks and figures. An album's summary is a picture of
# sentences, so rewording them uploads one more.
GROWING = {"warnings", "marks", "figures", "assets", "uploaded"}
# These measure afresh, and the last digits depend on the processor and on the decoder's build.
AFRESH = {"analyze", "compare-clips", "compare-folders"}
pytestmark = pytest.mark.xdist_group("released")  # One worker takes them all, so the files are unpacked once.


def differences(old, new, where="", loose=False):
    """Where `new` would surprise a program that was written against `old`. New keys surprise none."""
    key = re.sub(r"\[\d+]", "", where).rpartition("/")[2]
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name in new:
                yield from differences(value, new[name], f"{where}/{name}", loose)
            else:
                yield f"{where}/{name} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if len(new) < len(old) or (len(new) > len(old) and key not in GROWING):
            yield f"{where} had {len(old)} items, and is now {new}"
        for number, both in enumerate(zip(old, new, strict=False)):
            yield from differences(*both, f"{where}[{number}]", loose)
    elif not is_kept(key, old, new, loose):
        yield f"{where} was {old!r}, and is now {new!r}"


def is_kept(key, old, new, loose):
    if isinstance(old, str) and isinstance(new, str):
        if key in PROSE or key.endswith("absent") or (loose and key in ("sha256", "experiment")):
            return bool(old) == bool(new)  # The experiment of two folders is named after their paths.
        if old.startswith("<lab>"):  # A file may move, but must be where the path says.
            return Path(new).is_absolute() and Path(new).exists()
    if type(old) is float and type(new) in (int, float):
        return new == (pytest.approx(old, rel=0.01, abs=0.02) if loose else pytest.approx(old))
    return type(old) is type(new) and (old == new or (key in GROWING and new > old))


def data_of(path):
    def cell(text):
        return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", text) else text

    with path.open(encoding="utf-8-sig", newline="") as file:
        if path.suffix == ".json":
            return json.load(file)
        return [{column: cell(text) for column, text in row.items()} for row in csv.DictReader(file)]


def alter(paths, change):
    paths = list(paths)
    assert paths
    for path in paths:
        change(record := json.loads(path.read_text()))
        path.write_text(json.dumps(record))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    with tarfile.open(FROZEN / "files.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("released"), filter="data")
    # Most labelled clips were too large to keep, and are slow to make again. Any clip can hold their places.
    for command in FROZEN.glob("commands/run-*.json"):
        for name in re.findall(r'"<lab>/([^"]+/clips/[^"]+)"', command.read_text()):
            if not (path := folder / "lab" / name).exists():
                path.parent.mkdir(exist_ok=True)
                shutil.copy(folder / "lab/clips/old/yard_seed7.mp4", path)
    return folder


class Upgraded:
    """The release's lab, beside a fresh host that has kept its output folder."""

    def __init__(self, unpacked, lab, host):
        self.unpacked, self.lab, self.host = unpacked, lab, host
        shutil.copytree(unpacked / "lab", lab.folder, dirs_exist_ok=True)
        shutil.copytree(unpacked / "output", host.folder / "output", dirs_exist_ok=True)
        self._repoint(lab.store.glob("renders/*/*/render.json"))

    def _repoint(self, paths):
        """The port that the release's host had may be anyone's by now."""
        for path in paths:
            path.write_bytes(path.read_bytes().replace(RELEASE["host"].encode(), self.host.url.encode()))

    def with_remote(self):
        remote, scratch = self.lab.folder.with_name("remote.git"), self.lab.folder.with_name("scratch")
        git(remote.parent, "clone", "-q", "--bare", "-b", "main", self.unpacked / "remote.bundle", remote)
        git(remote, "config", "uploadpack.allowFilter", "true")
        for branch, pattern in ("results", "renders/*/*/render.json"), ("gpu-locks", "gpus/*/*"):
            git(remote, "worktree", "add", "-q", scratch, branch)
            self._repoint(scratch.glob(pattern))
            dated = {**os.environ, "GIT_COMMITTER_DATE": git(scratch, "log", "-1", "--format=%cI")}
            subprocess.check_call(["git", *AUTHOR, "commit", "-qa", "--amend", "--no-edit"], cwd=scratch, env=dated)
            git(remote, "worktree", "remove", scratch)
        git(remote.parent, "clone", "-q", "--no-checkout", remote, scratch)
        (scratch / ".git").rename(self.lab.folder / ".git")
        git(self.lab.folder, "reset", "-q")
        return remote

    def repeat(self, name, env=None):
        """Gives a frozen command again, and holds its exit status and its JSON to what they were."""
        frozen = json.loads((FROZEN / f"commands/{name}.json").read_text().replace("<host>", self.host.url))
        printed = self.lab(*frozen["arguments"], status=frozen["status"], env=env).json
        assert list(differences(frozen["printed"], printed, loose=name in AFRESH)) == []
        assert self.host.posted == []
        for old, new in zip(frozen["printed"].get("renders", []), printed.get("renders", []), strict=True):
            if old.get("clip"):
                original = Path(old["clip"].replace("<lab>", str(self.unpacked / "lab")))
                assert Path(new["clip"]).read_bytes() == original.read_bytes()
        return printed


@pytest.fixture
def upgraded(unpacked, lab, host, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # A survey that is lost must fail, and not fetch a detector.
    return Upgraded(unpacked, lab, host)


@pytest.mark.parametrize("name", ["sparse", "gated", "sweep", "pinned", "counted"])
def test_an_experiment_renders_nothing_and_reports_what_it_did(upgraded, lab, unpacked, name):
    files = [f".screentest/experiments/{name}/{file}" for file in ("report.json", "report.csv", "measurements.csv")]
    for file in files:
        (lab.folder / file).unlink()
    upgraded.repeat(f"run-{name}")
    for file in files:
        assert list(differences(data_of(unpacked / "lab" / file), data_of(lab.folder / file), file)) == []


@pytest.mark.parametrize(
    "names",
    ["check check-refused render report diff", "analyze compare-clips compare-folders", "pipeline-lint host-status"],
)
def test_commands_print_what_they_did(upgraded, names):
    for name in names.split():
        upgraded.repeat(name)


def test_stored_measurements_surveys_and_votes_are_the_ones_that_count(upgraded, lab):
    """Each is changed to what no clip would give, so measuring again cannot pass for reading."""

    def mark(record):
        record.update({"ssim": 0.123} if "ssim" in record else {"look": {**record["look"], "lightness": 12.3}})

    alter(lab.store.glob("measurements/v3-*.json"), mark)
    alter(lab.store.glob("measurements/adherence*.json"), lambda survey: survey.update(cpu_s=12.3))
    alter(lab.store.glob("experiments/sparse/votes/*.json"), lambda vote: vote.update(answer=-vote["answer"]))

    report = lab("report", "experiments/sparse", "--json").json
    assert {render["measurement"]["look"]["lightness"] for render in report["renders"]} == {12.3}
    assert {pair["pair"]["ssim"] for pair in (*report["pairs"], *report["controls"]["spreads"])} == {0.123}
    assert [pair["preference"] for pair in report["pairs"]] == [1] * 7
    claims = {claim["metric"]: claim for claim in report["claims"]}
    assert claims["votes.preference"]["verdict"] == "refuted"
    assert claims["votes.pops"]["mean"] == pytest.approx(1 / 7)  # It is the one pop that had been dismissed.
    assert lab("report", "experiments/counted", "--json").json["renders"][0]["adherence"]["cpu_s"] == 12.3


def test_the_pops_of_two_detectors_are_never_mixed(upgraded, lab, host):
    def methods():
        with (lab.store / "experiments/gated/measurements.csv").open(encoding="utf-8-sig") as file:
            return {row.get("popping.count.method") for row in csv.DictReader(file) if row.get("popping.count")}

    kept = lab("report", "experiments/gated", "--json", status=1).json
    assert "first release's detector" in " ".join(kept["warnings"])
    assert methods() == {"first detector"}

    text = (path := lab.folder / "experiments/gated/EXPERIMENT.md").read_text()
    seeds = [*(pair["seed"] for pair in kept["pairs"]), 99]
    path.write_text(text.replace("seeds: 5", f"seeds: {seeds}"))
    grown = lab("run", "experiments/gated", "--host", host.url, "--json", status=1).json
    assert "first release's detector" not in " ".join(grown["warnings"])
    assert (methods(), len(host.posted)) == ({None}, 2)


def test_a_pin_still_gates(upgraded, lab, host):
    alter([lab.folder / "experiments/pinned/baseline.api.json"], lambda graph: graph["3"]["inputs"].update(figures=2))
    run = lab("run", "experiments/pinned", "--host", host.url, "--json", status=1).json
    assert [replay["pair"]["video_identical"] for replay in run["controls"]["replays"]] == [False]
    assert len(run["failed_gates"]) == len(host.posted) == 1


def test_what_was_archived_is_still_linked_and_not_sent_again(upgraded, lab, unpacked, stand_in):
    held = json.loads((unpacked / "immich.json").read_text())
    [album] = held["albums"]
    (lab.store / "experiments/counted/report.html").unlink()
    assert album in Path(lab("report", "experiments/counted", "--json").json["report"]).read_text()

    stand_in.assets, stand_in.albums = dict(held["assets"]), held["albums"]
    stand_in.members = {album: set(held["members"][album])}
    upgraded.repeat("archive", {**stand_in.account.env, "IMMICH_PUBLIC_URL": RELEASE["immich_public_url"]})
    sent = [asset["originalFileName"] for id, asset in stand_in.assets.items() if id not in held["assets"]]
    assert [name for name in sent if not name.endswith(".png")] == []


def test_a_hosts_packs_come_back_from_its_manifest_and_cache(upgraded, lab):
    shutil.rmtree(lab.folder / "comfyui/custom_nodes")
    lab("host", "sync", "--comfyui", "comfyui", env={"GIT_ALLOW_PROTOCOL": "none"})
    upgraded.repeat("host-status")


def test_the_results_branch_and_the_register_read_as_they_did(upgraded, lab):
    upgraded.with_remote()
    upgraded.repeat("status")
    upgraded.repeat("results-pull")
    numbers = {row["name"]: row["number"] for row in upgraded.repeat("register")["experiments"]}

    git(lab.folder, "checkout", "-qb", "exp/added")
    lab.experiment(name="experiments/added")
    git(lab.folder, "add", "experiments/added")
    git(lab.folder, "commit", "-qm", "Add an experiment")
    git(lab.folder, "push", "-q", "origin", "exp/added")
    after = {row["name"]: row["number"] for row in lab("register", "--json").json["experiments"]}
    assert after == {**numbers, "added": max(numbers.values()) + 1}


def test_the_labs_own_pipeline_files_take_a_finished_branch_through_without_rendering(upgraded, lab, host):
    remote, numbers = upgraded.with_remote(), count()

    def folder():
        (made := remote.with_name(f"build-{next(numbers)}")).mkdir()
        return made

    settings = yaml.safe_load((lab.folder / "pipelines/vars.yml").read_text())
    settings |= {"repository": remote.as_uri(), "git_private_key": "unused", "immich_api_key": KEY}
    settings |= {"immich_url": host.url}  # The host has the clips, so no Immich is needed.
    known = SimpleNamespace(
        lab=lab, remote=remote, vars=settings, folder=folder, from_scratch=False, meanwhile=lambda said: None
    )
    known.programs, known.kill_when = [], None
    known.files = lab.folder  # A build then reads the release's template and tasks.
    build, report = Build(known, "exp/walk"), "experiments/walk/report.json"
    before = json.loads(git(remote, "show", f"results:{report}"))

    assert build.plan() == []
    build.lock(host.url)
    build.task("render")
    build.task("compare")
    assert host.posted == []
    assert list(differences(before, data_of(build.artifacts["store"] / report))) == []

    base = Build(known, None)
    base.task("register")
    numbered = re.findall(r"<!-- number .*", (lab.folder / "EXPERIMENT_REGISTER.md").read_text())
    assert re.findall(r"<!-- number .*", git(remote, "show", "main:EXPERIMENT_REGISTER.md")) == numbered
    assert base.check("branches").json[0]["branches"] == "3"
