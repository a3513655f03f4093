"""Freezes what this checkout stores and prints: `python -m tests.released.freeze tests/released/NAME`.

Run it once, at a release, into a new folder. What is frozen is never written again.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import requests

from screentest.measure.measurer import content_id
from screentest.measure.meters.adherence import counter as adherence
from screentest.media.decode import Clip
from screentest.store.store import Store
from tests.support.commands import ROOT, Lab
from tests.support.counting import Counter
from tests.support.faulty_host import FaultyHost
from tests.support.forge import Forge, git
from tests.support.graphs import edited, patched, scene
from tests.support.immich import KEY, StandIn
from tests.support.packs import Machine
from tests.test_adherence import Spotter

ALBUMS = "http://immich.example.org"
DENSE = patched(budget=1.0)
SPARSE = """title: Sparse attention makes figures pop
seeds: 7
varies: [RehearsalSparseAttention.budget]
evidence: {sparse: {require: sparse at 30%, forbid: fallback}}
capture: {budget: 'with budget ([\\d.]+)'}
claims:
  - {metric: popping.count, variant: higher}
  - {metric: time.total_s, variant: lower}
  - {metric: ssim, variant: no_worse, margin: MARGIN}
  - {metric: capture.budget, variant: lower}
  - {metric: votes.preference, variant: lower}
  - {metric: votes.pops, variant: higher}"""
GATED = "seeds: 5\ngates: {popping.count: 0}\nclaims: [{metric: popping.count, variant: higher}]"
SWEEP = "sweep: {RehearsalSparseAttention.budget: [0.3, 0.5]}\ncontrols: {repeat: 1}"
COUNTED = "scenes: {main: {expect: {person: 1}}}"
CLIPS = "clips/old/yard_seed7.mp4", "clips/new/yard_seed7.mp4"
EXPERIMENTS = {"sparse": 0, "gated": 1, "sweep": 0, "pinned": 0, "counted": 0}
COMMANDS = {
    **{f"run-{name}": (["run", f"experiments/{name}", "--host", "<host>"], s) for name, s in EXPERIMENTS.items()},
    "check": (["check", "experiments/sweep", "--host", "<host>"], 0),
    "check-refused": (["check", "experiments/absent"], 2),
    "render": (["render", "experiments/sweep", "--host", "<host>"], 0),
    "report": (["report", "experiments/sweep"], 0),
    "archive": (["archive", "experiments/counted"], 0),
    "diff": (["diff", "experiments/sweep/baseline.api.json", "experiments/sweep/sparse.api.json"], 0),
    "analyze": (["analyze", CLIPS[1]], 0),
    "compare-clips": (["compare", *CLIPS], 0),
    "compare-folders": (["compare", "clips/old", "clips/new"], 0),
    "pipeline-lint": (["pipeline", "lint"], 0),
    "host-status": (["host", "status", "--comfyui", "comfyui"], 0),
    "status": (["status"], 0),
    "register": (["register"], 0),
    "results-pull": (["results", "pull", "exp/walk", "--store", "pulled"], 0),
}


def vote(lab, name):
    """A script prefers every baseline, and confirms all pops but one."""
    review, folder = lab.start("review", f"experiments/{name}", "--no-open"), lab.store / f"experiments/{name}/votes"
    url = review.stdout.readline().strip()

    def questions():
        return requests.get(f"{url}questions", timeout=60).json()["questions"]

    def cast(question, choice):
        earlier = set(folder.glob("*.json"))
        requests.post(f"{url}vote", json={"id": question["id"], "choice": choice}, timeout=60)
        [new] = set(folder.glob("*.json")) - earlier
        return json.loads(new.read_text())["answer"]

    for question in questions():
        if cast(question, "left") == 1:  # The sides are secret, so it corrects itself.
            cast(question, "right")
    for number, question in enumerate(each for each in questions() if each["pop"]):
        cast(question, "confirm" if number else "dismiss")
    review.send_signal(signal.SIGINT)
    lab.finish(review)


def fill_store(lab, host, immich):
    def run(name, *arguments, status=0):
        return lab("run", f"experiments/{name}", "--host", host.url, *arguments, "--json", status=status).json

    lab.experiment(SPARSE.replace("MARGIN", "0.5"), "experiments/sparse", baseline=DENSE, sparse=patched())
    for path, render in zip(CLIPS, run("sparse")["renders"], strict=False):
        lab.write(path, Path(render["clip"]).read_bytes())
    lab.experiment(SPARSE.replace("MARGIN", "0.001"), "experiments/sparse")  # The claim is amended after its verdict.
    vote(lab, "sparse")

    lab.experiment(GATED, "experiments/gated", baseline=DENSE, sparse=patched())
    run("gated", status=1)
    lab.experiment(SWEEP, "experiments/sweep", baseline=scene(), sparse=patched())
    run("sweep")
    lab.experiment("golden: identical", "experiments/pinned", baseline=edited(scene(), {"3.seed": 30}))
    run("pinned")
    lab("pin", "experiments/pinned")
    run("pinned", "--replay")

    lab.experiment(COUNTED, "experiments/counted", baseline=edited(scene(), {"3.seed": 40}))
    [render] = lab("render", "experiments/counted", "--host", host.url, "--json").json["renders"]
    with patch.object(adherence, "_load", Spotter().load):
        clip = Clip.of(Path(render["clip"]))
        Counter(Store(lab.store)).of_clip(clip, content_id(clip), {"person": 1})
    lab("archive", "experiments/counted", env=immich)


def fill_remote(forge, lab, host):
    """The register is written between the branches, so that its numbers follow from no order of the names."""
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    lab("results", "push")
    branches = {
        "walk": "claims: [{metric: popping.count, variant: higher}]",
        "blocked": "packs: [{url: 'https://forge.invalid/lab/absent.git'}]",
        "awaited": "",
    }
    for seed, (name, front_matter) in enumerate(branches.items(), start=50):
        forge.branch(f"exp/{name}")
        workflows = {"baseline": edited(scene(), {"3.seed": seed}), "sparse": edited(patched(), {"3.seed": seed})}
        lab.experiment(front_matter, f"experiments/{name}", **workflows)
        forge.push()
        build = forge.build(f"exp/{name}")
        if name == "walk":
            build.put("preflight")
            build.plan()
            build.render(host.url)
            build.compare()
        elif name == "blocked":
            build.plan(status=2)
        forge.build().task("register")
    build.acquire("rtx3090")
    forge.git("checkout", "-q", "main")
    forge.git("pull", "-q", "origin", "main")


def add_pack(lab, folder):
    machine = Machine(Lab(folder / "owner"), lab.folder / "comfyui")
    origin = machine.origin({"nodes.py": "NODES = {}\n"})
    alias = {
        "COUNT": "1",
        "KEY_0": f"url.{origin.folder.parent.as_uri()}.insteadOf",
        "VALUE_0": "https://forge.invalid",
    }
    machine("add", "https://forge.invalid/pack.git", env={f"GIT_CONFIG_{k}": v for k, v in alias.items()})


def worth_keeping(entry):
    """Caches are left out, and so is the checkout's .git, which the bundle stands for."""
    name = Path(entry.name).name
    if name in ("locks", "mirror.git", ".git", "logs", "pulled") or name.startswith(("agreed-", "old-and-new")):
        return None
    if re.search(r"experiments/(?!counted)\w+/(clips|pops|charts)$", entry.name):  # A report makes these again.
        return None
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def freeze(folder, out):
    lab = Lab(folder / "lab")
    with (host := FaultyHost(folder / "host")).serving(), StandIn("3.0.3").serving() as stand_in:
        immich = {**stand_in.account.env, "IMMICH_PUBLIC_URL": ALBUMS}
        lab("init")
        forge = Forge(folder, lab)
        forge.vars |= {"immich_url": stand_in.account.url, "immich_api_key": KEY}
        lab.write(".gitignore", ".screentest/\n.env\n/clips/\n/comfyui/\n")
        lab.write("screentest.toml", 'format = 1\nstore = ".screentest"\ndetector_cpu_s = 90\n')
        os.chdir(lab.folder)
        fill_store(lab, host, immich)
        forge.push()
        fill_remote(forge, lab, host)
        add_pack(lab, folder)

        (out / "commands").mkdir(parents=True)
        for name, (arguments, status) in COMMANDS.items():
            given = [each.replace("<host>", host.url) for each in arguments]
            printed = lab(*given, "--json", status=status, env=immich if name == "archive" else {}).json
            text = json.dumps({"arguments": [*arguments, "--json"], "status": status, "printed": printed}, indent=1)
            for own, placeholder in (lab.folder, "<lab>"), (host.url, "<host>"), (sys.executable, "<python>"):
                text = text.replace(str(own), placeholder)
            (out / f"commands/{name}.json").write_text(f"{text}\n")

    about = {"commit": git(ROOT, "rev-parse", "HEAD"), "host": host.url, "immich_public_url": ALBUMS}
    (out / "release.json").write_text(json.dumps(about, indent=1) + "\n")
    kept = {name: getattr(stand_in, name) for name in ("assets", "albums", "members")}
    (folder / "immich.json").write_text(json.dumps(kept, default=list))
    git(forge.remote, "bundle", "create", "-q", folder / "remote.bundle", "--branches")
    shutil.copytree(host.folder / "output", folder / "output")
    with tarfile.open(out / "files.tar.xz", "w:xz", preset=9) as archive:
        for name in ("lab", "output", "remote.bundle", "immich.json"):
            archive.add(folder / name, name, filter=worth_keeping)

    history = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=forge.remote)
    with tarfile.open(out / "files.tar.xz") as archive:
        contents = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    contents |= {"remote": history, **{path.name: path.read_bytes() for path in out.rglob("*.json")}}
    own = [str(each).encode() for each in (folder, ROOT, sys.prefix)]
    if leaks := [name for name, content in contents.items() if any(each in content for each in own)]:
        sys.exit(f"These hold this machine's paths: {leaks}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch).resolve(), Path(sys.argv[1]).resolve())
