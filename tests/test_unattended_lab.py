"""Steps that are killed or fail, and what the lab does about it with nobody's help."""

import json
import time

import pytest

from screentest.store.store import stage_path
from tests.support.commands import wait_until
from tests.support.dial import dialled
from tests.support.forge import git
from tests.support.graphs import patched, scene

PLAN = stage_path("exp/dial", "plan")
CLAIM = "seeds: 5\nclaims: [{metric: look.sharpness, variant: lower}]"
OTHERS = (("measurements", ""), ("experiments", "/report"), ("branches", "/plan"))


@pytest.fixture
def pushed(forge, lab, host):
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    forge.branch("exp/dial")
    lab.experiment(CLAIM, name="experiments/trial", baseline=dialled(), soft=dialled(soft="1"))
    forge.push()
    return forge.build("exp/dial")


class Poll:
    def __init__(self, forge, lease_s):
        self.base, self.version = forge.build(), None
        self.base.source = {"lease_s": lease_s}

    def __call__(self):
        [self.version] = self.base.check("branches", self.version).json
        self.base.get("branches", self.version)
        [instance] = json.loads((self.base.artifacts["branches"] / "instances.json").read_text())
        return instance

    def retries(self, polls):
        """Counts them. Each takes one poll or two."""
        return len({self()["retry"] for _ in range(polls)} - {"none"})


def row(lab):
    [found] = lab("status", "--json").json["experiments"]
    return found


def records(forge):
    return [json.loads(forge.show(f"results:{path}")) for path in forge.results() if path.startswith("renders/")]


@pytest.mark.slow
@pytest.mark.parametrize("is_cut_off", [False, True], ids=["published", "the remote was down"])
def test_a_worker_that_dies_costs_no_render(forge, lab, host, pushed, is_cut_off):
    def hold_the_fifth(context):
        if len(host.posted) >= 5 and not host.release.is_set():
            host.holding.set()
            host.release.wait(120)

    host.in_job = hold_the_fifth
    lab.experiment("seeds: 4", name="experiments/trial", baseline=scene(), soft=patched("Act", action="call"))
    forge.push()
    pushed.plan()
    pushed.lock(host.url)
    if is_cut_off:
        forge.refuse("refs/heads/results")
    task = pushed.task("render", background=True)
    assert host.holding.wait(60)
    if not is_cut_off:
        wait_until(lambda: sum(record["state"] == "done" for record in records(forge)) >= 4)
        assert row(lab)["state"] == "pending"
    task.kill()  # Its store is never published.
    task.communicate()
    host.release.set()
    forge.refuse("nothing")

    (again := forge.build("exp/dial")).plan()
    again.render(host.url)
    again.compare()
    assert (len(host.posted), row(lab)["state"]) == (8, "rendered")
    assert [record["state"] for record in records(forge)] == ["done"] * 8


def test_an_errored_build_is_tried_again_a_few_times_and_a_push_starts_afresh(forge, lab, pushed):
    poll = Poll(forge, lease_s=0.001)
    pushed.plan()
    pushed.hook("on_error")
    assert (row(lab)["state"], row(lab)["stage"], row(lab)["links"]["build"]) == ("blocked", "render", pushed.url)
    assert "immich" not in row(lab)["reason"]
    assert poll.retries(11) == 4
    forge.edit_results({PLAN: {"renders_left": 1}})  # as when a try got further
    assert poll.retries(11) >= 4
    assert poll()["retry"].endswith("-8")
    revision = poll()["revision"]
    poll.base.source = {}  # so that the new commit is not at once taken for a silent build
    forge.push()
    assert poll()["retry"] == "none"
    assert poll()["revision"] != revision


@pytest.mark.parametrize("stop", ["aborted", "bad page", "finished"])
def test_what_a_person_aborted_or_must_mend_or_is_done_is_not_tried_again(forge, lab, host, pushed, stop):
    lab.experiment("seeds: many" if stop == "bad page" else "", name="experiments/trial")
    forge.push()
    pushed.plan(status=2 if stop == "bad page" else 0)
    if stop == "finished":
        pushed.render(host.url)
        forge.build("exp/dial").compare()
    else:
        pushed.hook("on_abort" if stop == "aborted" else "on_failure")
    assert Poll(forge, lease_s=0.001).retries(2) == 0
    assert row(lab)["stage"] == {"aborted": "lock", "bad page": "plan", "finished": None}[stop]
    assert ("seeds" in (row(lab)["reason"] or "")) == (stop == "bad page")


def test_a_host_that_is_down_and_a_failed_get_are_shown_and_tried_again(forge, lab, host, pushed):
    pushed.hook("on_failure")
    assert (row(lab)["state"], "`get`" in row(lab)["reason"]) == ("blocked", True)
    host.intercept = lambda handler, path, *_: path == "/system_stats" and handler.hang_up()
    (again := forge.build("exp/dial")).plan(status=3)
    again.hook("on_failure")
    assert "rtx3090" in row(lab)["reason"]
    assert Poll(forge, lease_s=0.001).retries(2)


def test_a_build_that_died_without_a_word_is_tried_again_and_at_last_shown_as_stopped(forge, lab, pushed):
    pushed.plan()
    pushed.source = {"lease_s": 0.001}
    pushed.acquire("rtx3090")
    poll = Poll(forge, lease_s=600)
    assert poll.retries(11) == 4
    poll.base.task("register")
    assert "blocked at plan: No build came to an end" in forge.show("main:EXPERIMENT_REGISTER.md")


def test_a_push_that_starts_no_build_is_nudged_after_one_lease(forge, pushed):
    poll = Poll(forge, lease_s=5)
    poll()
    time.sleep(5)
    assert poll()["retry"].endswith("-1")


def test_a_step_that_ran_out_of_time_is_tried_again(forge, pushed):
    pushed.plan()
    forge.edit_results({PLAN: {"problems": ["Stopped."], "ending": "aborted"}})
    pushed.hook("on_failure")
    assert Poll(forge, lease_s=0.001).retries(2)


def test_the_last_news_is_repeated_once_for_a_register_build_that_was_lost(forge, pushed):
    pushed.plan()
    (base := forge.build()).source = {"lease_s": 0.001}
    [news] = base.check("results").json
    [again] = base.check("results", news).json
    assert again != news
    assert base.check("results", again).json == [again]


def test_a_repository_that_stays_unreadable_is_told_once(forge, receiver):
    (base := forge.build()).source = {"lease_s": 0.001, "notify": receiver.url}
    forge.remote.rename(forge.remote.with_suffix(".away"))
    for count in (0, 1, 1):
        base.check("branches", status=3)
        assert len(receiver.messages) == count


def test_an_idle_poll_makes_one_connection_and_no_version(forge, lab, host, pushed):
    pushed.plan()
    pushed.render(host.url)
    connections = forge.over_ssh()
    for resource in ("branches", "results"):
        [version] = (base := forge.build()).check(resource).json
        before = connections()
        assert base.check(resource, version).json == [version]
        assert connections() == before + 1
    assert pushed.check("retry").json == [{"news": "none"}]
    assert connections() == before + 1


def test_the_end_of_a_render_starts_one_report(forge, host, pushed):
    poll = Poll(forge, lease_s=300)
    pushed.plan()
    assert not poll()["news"]
    pushed.lock(host.url)
    pushed.task("render")
    assert not poll()["news"]  # though its records are there
    version = pushed.publish("render").json["version"]
    assert pushed.check("new-results").json == [version] == [{"results": poll()["news"]}]


def test_a_protected_main_gets_its_register_on_the_results_branch(forge, lab, pushed):
    forge.refuse("refs/heads/main")
    assert "kept on the branch results" in forge.build().task("register").err
    assert "| 1 | trial |" in forge.show("results:EXPERIMENT_REGISTER.md")
    assert "kept on the branch results" in lab("status").err
    forge.branch("exp/another")
    lab.experiment(name="experiments/another")
    forge.push()
    pushed.plan()
    forge.refuse("nothing")
    forge.build().task("register")
    assert all(each in forge.show("main:EXPERIMENT_REGISTER.md") for each in ("| 1 | trial |", "| 2 | another |"))
    assert "EXPERIMENT_REGISTER.md" not in forge.results()


@pytest.mark.slow
def test_each_stop_and_each_verdict_is_told_once_and_the_site_follows(forge, lab, host, pushed, receiver):
    def told():
        receiver.messages.clear()
        forge.build().task("register")
        return [f"{each['title']}\n{each['message']}" for each in receiver.messages]

    forge.vars |= {"notify_urls": receiver.url, "site_url": "https://pages.invalid/lab/"}
    assert told() == []
    pushed.hook("on_error")
    forge.vars["notify_urls"] = "no-such-service://"
    assert told() == []
    forge.vars["notify_urls"] = receiver.url
    [stop] = told()
    assert stop.startswith("trial: Stopped")
    assert pushed.url in stop
    assert told() == []

    (again := forge.build("exp/dial")).plan()
    again.render(host.url)
    assert told() == []
    (comparing := forge.build("exp/dial")).compare()
    [verdict] = told()
    assert all(words in verdict for words in (row(lab)["sentence"], comparing.url))
    forge.build("exp/dial").compare()
    assert told() == []

    forge.build().task("site")
    assert "trial" in forge.show("screentest-site:index.html")
    assert forge.show("screentest-site:" + verdict.split("https://pages.invalid/lab/")[1].split()[0])
    forge.edit_results({"CNAME": "lab.invalid"}, branch="screentest-site")
    tip = git(forge.remote, "rev-parse", "screentest-site")
    forge.build().task("site")
    assert git(forge.remote, "rev-parse", "screentest-site") == tip

    (base := forge.build()).hook("on_failure", "register")
    assert base.url in receiver.messages[-1]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("serves", ["parts", "no filter", "filters, but no single objects"])
def test_a_task_fetches_no_other_experiments_results(forge, lab, host, pushed, serves, monkeypatch):
    pushed.plan()
    others = {f"renders/v1-{n}/job/render.json": f"{n}" for n in range(100)}
    others |= {f"{top}/other{n}{tail}.json": f"{top}{n}" for n in range(100) for top, tail in OTHERS}
    forge.edit_results(others)
    if serves == "no filter":
        git(forge.remote, "config", "uploadpack.allowFilter", "false")
    elif serves != "parts":
        lab.write("../gitconfig", "[protocol]\nversion = 0\n")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(lab.folder.parent / "gitconfig"))
    (build := forge.build("exp/dial")).plan()
    build.render(host.url)
    build.compare()
    assert set(others) < set(forge.results())
    git(forge.remote, "fsck", "--strict")
    assert json.loads(forge.show("results:experiments/trial/summary.json"))["verdict"] == "confirmed"
    fetched = git(build.artifacts["store"], "--git-dir=results.git", "cat-file", "--batch-all-objects", "--batch-check")
    ids = {line.split()[2] for line in git(forge.remote, "ls-tree", "-r", "results", *others).splitlines()}
    assert ids.isdisjoint(fetched.split()) == (serves == "parts")
