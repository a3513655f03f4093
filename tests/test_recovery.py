"""A night of faults loses no finished render and repeats none."""

import signal
import threading
import time
from pathlib import Path

import pytest

from screentest.render import client, job
from screentest.render.runner import RunOptions
from screentest.settings import settings_from
from screentest.stages.check import check
from screentest.stages.gather import gather
from screentest.stages.render import render as render_in_process
from tests.support.clips import walkers, write_clip
from tests.support.commands import wait_until
from tests.support.graphs import node, patched, scene
from tests.test_runner import render

DONE = {"baseline": "done", "variant": "done"}


def start_held(lab, host):
    """A run whose baseline is finished, and whose variant is rendering."""
    lab.experiment(baseline=scene(), variant=patched("Act", action="hold"))
    process = lab.start("render", "trial", "--host", host.url, "--json")
    assert host.holding.wait(60)
    wait_until(lambda: "done" in [record["state"] for record in lab.records()])
    return process


def kill_and_let_the_host_finish(lab, host):
    process = start_held(lab, host)
    process.kill()
    process.communicate()
    host.release.set()
    wait_until(lambda: len(host.engine.history) == 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_its_own_job_and_no_other(lab, host, number):
    process = start_held(lab, host)
    other = host.engine.submit({"prompt": {"1": node("PreviewAny", source="someone else")}})["prompt_id"]
    process.send_signal(number)
    lab.finish(process, status=130, seconds=10)
    wait_until(lambda: other in host.engine.history)
    assert [entry["status"]["completed"] for entry in host.engine.history.values()] == [True, False, True]
    host.release.set()
    assert render(lab, host).renders("reused") == {"baseline": True, "variant": False}


@pytest.mark.slow
def test_after_kill_9_a_job_still_running_is_picked_up(lab, host):
    process = start_held(lab, host)
    process.kill()
    process.communicate()
    host.requests.clear()
    rerun = lab.start("render", "trial", "--host", host.url, "--json")
    wait_until(lambda: ("GET", "/queue") in host.requests)
    host.release.set()
    assert lab.finish(rerun).renders("seconds")["variant"] > 0
    assert len(host.posted) == 2


def test_after_kill_9_and_a_restart_the_clip_is_adopted_without_timings(lab, host):
    kill_and_let_the_host_finish(lab, host)
    host.restart()
    assert render(lab, host).renders("state", "seconds")["variant"] == ("done", None)
    assert len(host.posted) == 2


@pytest.mark.parametrize(
    "spoil",
    [lambda path: path.write_bytes(path.read_bytes()[:-900]), lambda path: write_clip(path, walkers())],
    ids=["cut", "foreign"],
)
def test_a_cut_or_foreign_clip_is_not_adopted(lab, host, spoil):
    kill_and_let_the_host_finish(lab, host)
    spoil(host.outputs()[1])
    host.restart()
    assert render(lab, host).renders("reused") == {"baseline": False, "variant": False}


def test_a_restart_mid_render_resubmits_and_renders_the_other_half_again(lab, host):
    process = start_held(lab, host)
    host.restart()
    host.release.set()
    launches = {found["launch"] for found in lab.finish(process).renders("environment").values()}
    assert host.arms_posted == ["baseline", "variant", "variant", "baseline"]
    assert len(launches) == 1


def test_a_graph_that_crashes_the_host_is_given_up(lab, host):
    host.in_job = lambda _: host.restart()
    lab.experiment(baseline=scene(), variant=patched("Act", action="call"))
    outcome = render(lab, host, status=3)
    assert outcome.renders("state") == {"baseline": "done", "variant": "failed"}
    assert host.arms_posted == ["baseline", "variant", "variant", "variant"]
    assert "forgot" in outcome.err


def test_late_history_is_waited_for(lab, host):
    asked = []

    def late(handler, path, *_):
        if path.startswith("/history") and host.engine.history:
            asked.append(path)
        return path.startswith("/history") and len(asked) < 15 and not handler.reply({})

    host.intercept = late
    lab.experiment(baseline=scene())
    assert render(lab, host).renders("seconds")["baseline"] > 0
    assert len(host.posted) == 1


@pytest.mark.parametrize("fault", ["silent", "refused", "stalled"])
def test_history_decides_when_the_socket_fails_and_sampling_time_is_absent(lab, host, fault):
    if fault == "silent":
        host.filter_event = lambda type, data: "sid" in data
    elif fault == "refused":
        host.intercept = lambda handler, path, *_: path == "/ws" and not handler.reply(b"", 404)
    else:
        host.filter_event = lambda type, data: type != "execution_start" or not time.sleep(0.6)
    lab.experiment(baseline=scene())
    timing = render(lab, host).renders("time")["baseline"]
    assert timing["total_s"] > 0
    assert timing["sampling_s"] is None
    assert "events" in timing["sampling_absent"]


def test_a_lost_reply_to_the_post_does_not_post_twice(lab, host):
    def lose_reply(handler, path, query, body):
        if path == "/prompt":
            handler.reply = lambda *_: handler.hang_up()

    host.intercept = lose_reply
    lab.experiment(baseline=scene(), variant=patched())
    assert render(lab, host).renders("state") == DONE
    assert len(host.posted) == 2


def test_a_stalled_reply_is_slow_and_a_dropped_job_is_forgotten(lab, host, monkeypatch, caplog):
    monkeypatch.setattr(client, "READ_S", 1)  # in this process, to shorten the real waits
    monkeypatch.setattr(job, "LATE_HISTORY_S", 0.2)
    faults = {
        "/prompt": lambda handler: not handler.reply({"node_errors": {}}),
        "/queue": lambda _: not time.sleep(1.5),
    }
    host.intercept = lambda handler, path, *_: path in faults and faults.pop(path)(handler)
    lab.experiment(baseline=scene())
    preflight = check(lab.folder / "trial", settings_from(store=lab.store, host=host.url), RunOptions())
    results = gather(render_in_process(preflight, RunOptions()))
    assert [found.state for found in results.renders] == ["done"]
    assert host.requests.count(("POST", "/prompt")) == 2
    assert "is slow" in caplog.text
    assert "forgot" in caplog.text


@pytest.mark.slow
def test_an_outage_is_waited_out_and_a_longer_one_costs_no_render(lab, host):
    process = start_held(lab, host)
    host.intercept = lambda handler, *_: not handler.reply(b"", 502)
    host.release.set()
    threading.Timer(1.5, lambda: setattr(host, "intercept", lambda *_: False)).start()
    assert "unreachable" in lab.finish(process).err

    host.in_job = lambda _: setattr(host, "intercept", lambda handler, *_: handler.hang_up())
    lab.experiment(variant=patched("Act", action="call"))
    assert render(lab, host, "--wait", "0.5", status=3).renders("state")["variant"] == "unfinished"
    host.intercept = lambda *_: False
    assert render(lab, host).renders("state") == DONE
    assert len(host.posted) == 3


@pytest.mark.parametrize("honest_length", [True, False])
def test_a_cut_download_is_fetched_again_and_never_rendered_again(lab, host, honest_length):
    def cut(handler, path, query, _):
        if path != "/view" or query["type"] != "output":
            return False
        whole = host.outputs()[0].read_bytes()
        handler.send_response(200)
        handler.send_header("Content-Length", len(whole) - (0 if honest_length else 900))
        handler.end_headers()
        handler.wfile.write(whole[:-900])
        return handler.hang_up()

    host.intercept = cut
    lab.experiment(baseline=scene())
    assert render(lab, host, status=3).renders("state", "clip") == {"baseline": ("failed", None)}
    host.intercept = lambda *_: False
    assert Path(render(lab, host).renders("clip")["baseline"]).read_bytes() == host.outputs()[0].read_bytes()
    assert len(host.posted) == 1


def test_a_clip_deleted_from_the_store_is_fetched_again(lab, host):
    lab.experiment(baseline=scene())
    render(lab, host)
    for path in lab.store.rglob("*.mp4"):
        path.unlink()
    assert Path(render(lab, host).renders("clip")["baseline"]).exists()
    assert len(host.posted) == 1


@pytest.mark.slow
def test_two_runs_on_one_store_render_everything_once(lab, host):
    lab.experiment("seeds: 2", baseline=scene(), variant=patched())
    runs = [lab.start("run", "trial", "--host", host.url, "--json") for _ in range(2)]
    first, second = (lab.finish(run).renders("labelled_clip") for run in runs)
    assert first == second
    assert len(host.posted) == 4


def test_a_damaged_or_newer_record_is_named_and_left_alone(lab, host):
    lab.experiment(baseline=scene())
    render(lab, host)
    [path] = lab.store.glob("renders/*/*/render.json")
    for content, words in (('{"format": 99}', "Upgrade"), ("{", "damaged")):
        path.write_text(content)
        assert words in render(lab, host, status=2).err
        assert path.read_text() == content
