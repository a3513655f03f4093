"""The GPU's lock as a lease, and the queue for it, through the resource and the render task."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from screentest.git.locks import read_pool
from screentest.git.repository import Mirror, Remote
from tests.support.commands import wait_until
from tests.support.forge import git
from tests.support.graphs import patched, scene

LEASE_S = 3


@pytest.fixture
def build(forge, lab, host):
    lab("pipeline", "add-gpu", "rtx3090", host.url)

    def build(branch, lease_s=LEASE_S):
        (made := forge.build(branch)).source = {"lease_s": lease_s}
        return made

    return build


@pytest.fixture
def pool(forge, tmp_path):
    mirror = Mirror(tmp_path / "pool.git", Remote(str(forge.remote)))
    return lambda: read_pool(mirror)


@pytest.fixture
def beside():
    threads = ThreadPoolExecutor(8)
    yield threads.submit
    threads.shutdown(wait=False)


def push(forge, lab, branch, page="seeds: 2", action="hold"):
    forge.branch(branch)
    lab.experiment(page, name=f"experiments/{branch}", baseline=scene(), slow=patched("Act", action=action))
    forge.push()


def claim_by_hand(forge, message):
    git(forge.remote.parent, "clone", "-q", "-b", "gpu-locks", forge.remote, clone := forge.folder())
    git(clone, "mv", "gpus/unclaimed/rtx3090", "gpus/claimed/")
    git(clone, "commit", "-qm", message, "--date=2001-01-01T00:00:00Z")
    git(clone, "push", "-q")


def test_a_dead_builds_lock_is_taken_over_and_its_late_release_frees_nothing(build, pool, forge):
    dead, next_one = build("dead"), build("next")
    dead.acquire("rtx3090")
    began = time.monotonic()
    next_one.acquire("rtx3090")
    assert time.monotonic() - began > LEASE_S
    dead.put("release")
    assert [lock.holder for lock in pool().locks] == [next_one.url]
    next_one.put("release")
    assert (pool().tickets, git(forge.remote, "for-each-ref", "refs/screentest")) == ([], "")


@pytest.mark.slow
def test_a_holder_renews_without_commits_and_posts_nothing_once_it_has_lost_the_lease(
    forge, lab, host, build, pool, beside
):
    push(forge, lab, "held")
    (holder := build("held", lease_s=8)).plan()
    holder.acquire("rtx3090")
    task = holder.task("render", background=True)
    assert host.holding.wait(60)
    waiting = beside(build("other").acquire, "rtx3090")
    wait_until(lambda: pool().waiting)
    commits = git(forge.remote, "rev-list", "--count", "gpu-locks")
    time.sleep(20)
    assert not waiting.done()
    assert git(forge.remote, "rev-list", "--count", "gpu-locks") == commits
    assert len(git(forge.remote, "rev-list", "--glob=refs/screentest/*").split()) <= 2

    task.send_signal(signal.SIGSTOP)
    waiting.result(120)
    posted = len(host.posted)
    host.release.set()
    task.send_signal(signal.SIGCONT)
    assert "lost the GPU's lease" in lab.finish(task, 3).err
    assert len(host.posted) == posted < 4


@pytest.mark.slow
def test_builds_are_served_in_order_of_arrival_and_one_that_is_gone_loses_its_place(forge, lab, build, pool, beside):
    (holder := build("holder", lease_s=600)).acquire("rtx3090")
    served, waits = [], []

    def take_a_turn(each):
        each.acquire("rtx3090")
        served.append(each.branch)
        each.put("release")

    for place, name in enumerate(["zulu", "gone", "alpha", "mike"], 1):
        if name == "gone":
            forge.kill_when = lambda: len(pool().waiting) == 2
            build(name, lease_s=15).acquire("rtx3090", status=-signal.SIGKILL)
            forge.kill_when = None
        else:
            waits.append(beside(take_a_turn, build(name, lease_s=15)))
        wait_until(lambda name=name: pool().waiting and pool().waiting[-1].branch == name)
        assert len(pool().waiting) <= place
    holder.put("release")
    for each in waits:
        each.result(180)
    assert (served, pool().tickets) == (["zulu", "alpha", "mike"], [])


def test_status_and_the_register_give_the_place_and_the_likely_wait(forge, lab, host, build, pool, beside):
    push(forge, lab, "first", "seeds: 50", "none")
    push(forge, lab, "second", action="none")
    first, second = build("first", 600), build("second", 8)
    first.plan()
    second.plan()
    first.acquire("rtx3090")
    waiting = beside(second.acquire, "rtx3090")
    wait_until(lambda: pool().waiting)
    assert "place 1 in the queue for a GPU; the wait is unknown" in lab("status").out
    forge.edit_results({"branches/first/plan.json": {"seconds_each": 216}})
    rows = {row["name"]: row for row in lab("status", "--json").json["experiments"]}
    assert (rows["first"]["reason"], rows["second"]["place"]) == ("rendering on rtx3090", 1)
    assert rows["second"]["wait_s"] == pytest.approx(100 * 216, abs=300)
    forge.build().task("register")
    assert "pending: place 1 in the queue for a GPU; the wait is about " in forge.show("main:EXPERIMENT_REGISTER.md")
    first.put("release")
    waiting.result(60)


@pytest.mark.slow
def test_a_lock_of_the_first_release_lasts_while_its_host_works(forge, lab, host, build, beside):
    lab.experiment(baseline=patched("Act", action="hold"))
    rendering = lab.start("render", "trial", "--host", host.url)
    assert host.holding.wait(60)
    claim_by_hand(forge, "Claim a GPU\n\nBuild URL: http://ci.invalid/builds/old")
    waiting = beside(build("next").acquire, "rtx3090")
    time.sleep(4 * LEASE_S)
    assert not waiting.done()
    host.release.set()
    lab.finish(rendering)
    assert waiting.result(60) == host.url


@pytest.mark.slow
def test_a_lock_that_a_person_claimed_never_runs_out(forge, build, pool):
    claim_by_hand(forge, "New fans for the GPU")
    until = time.monotonic() + 4 * LEASE_S
    forge.kill_when = lambda: time.monotonic() > until
    build("next").acquire("rtx3090", status=-signal.SIGKILL)
    assert [lock.claim_message for lock in pool().locks] == ["New fans for the GPU"]


def test_a_remote_that_takes_only_branches_still_gives_locks(forge, lab, host, build):
    forge.refuse("refs/screentest/*")
    push(forge, lab, "plain", action="none")
    (plain := build("plain")).plan()
    plain.acquire("rtx3090")
    plain.task("render")
    assert plain.put("release").json["version"]["released"] == "rtx3090"
    assert len(host.posted) == 4


@pytest.mark.slow
def test_without_pulses_a_queue_keeps_its_order_and_the_gpu_has_one_holder(forge, lab, host, build, pool, beside):
    forge.refuse("refs/screentest/*")
    lab.experiment(baseline=patched("Act", action="hold"))
    rendering = lab.start("render", "trial", "--host", host.url)
    assert host.holding.wait(60)
    (holder := build("holder")).acquire("rtx3090")
    first, waits = build("first"), []
    for waiter in (first, build("second")):
        waits.append(beside(waiter.acquire, "rtx3090"))
        wait_until(lambda: len(pool().waiting) == len(waits))
    commits = git(forge.remote, "rev-list", "--count", "gpu-locks")
    time.sleep(3 * LEASE_S)
    assert git(forge.remote, "rev-list", "--count", "gpu-locks") == commits
    holder.put("release")
    waits[0].result(60)
    time.sleep(2 * LEASE_S)
    assert [lock.holder for lock in pool().locks] == [first.url]
    first.put("release")
    waits[1].result(60)
    host.release.set()
    lab.finish(rendering)


def test_a_passing_refusal_costs_a_waiter_no_lease(forge, build, pool, beside):
    (holder := build("holder", lease_s=600)).acquire("rtx3090")
    waiting = beside((waiter := build("waiter")).acquire, "rtx3090")
    wait_until(lambda: pool().waiting)
    forge.refuse("refs/screentest/*")
    time.sleep(LEASE_S)
    holder.put("release")
    waiting.result(60)
    assert (waiter.artifacts["gpu"] / "lease.json").exists()


def test_a_damaged_queue_starts_afresh_and_a_later_one_is_refused(forge, build):
    forge.edit_results({"gpus/queue.json": "<<<<<<<"}, branch="gpu-locks")
    build("a").acquire("rtx3090")
    forge.edit_results({"gpus/queue.json": json.dumps({"format": 2})}, branch="gpu-locks")
    assert "Upgrade screentest" in build("a").put("release", status=2).err
