"""A message tells of a run's end, or that it is stuck. It never harms the run, and its URL stays secret."""

import json
import sys
from itertools import count

import pytest

import screentest
from screentest import notify
from screentest.render.runner import RunOptions
from screentest.settings import settings_from
from screentest.stages.check import check
from screentest.stages.render import render
from tests.support.commands import wait_until
from tests.support.graphs import patched, scene
from tests.support.receiver import TOKEN

STUCK = "trial: The run is stuck"


def assert_secret(lab, outcome):
    stored = b"".join(path.read_bytes() for path in lab.store.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored + (outcome.out + outcome.err).encode()


def test_one_message_has_the_sentence_and_the_links(lab, host, stand_in, receiver):
    spy = "import os, sys; sys.exit(str([v for v in os.environ.values() if 'json:' in v]))"
    lab.write("screentest.toml", f"[metrics.spy]\ncommand = {json.dumps([sys.executable, '-c', spy])}")
    lab.experiment(baseline=scene(), sparse=patched())
    outcome = lab("run", "trial", "--host", host.url, "--json", env=receiver.env | stand_in.account.env)
    [message], found = receiver.messages, outcome.json
    sentence, *_, report, album = message["message"].splitlines()
    assert sentence.startswith(message["title"].removeprefix("trial: ") + ": sparse ")
    assert (report, album) == (f"Report: file://{found['report']}", f"Album: {found['archive']['album_url']}")
    assert found["renders"][0]["absent"]["spy"].endswith("[]")
    assert_secret(lab, outcome)


def test_a_failed_render_and_a_refused_run_are_told_as_failures(lab, host, receiver):
    lab.write("screentest.toml", f"notify = {json.dumps([receiver.url])}")
    host.in_job = lambda context: 1 / 0
    lab.experiment(baseline=scene(), broken=patched("Act", action="call"))
    lab("render", "trial", "--host", host.url, status=3)
    lab("run", "trial", status=2)
    assert [(each["title"], each["type"]) for each in receiver.messages] == [("trial: The run failed", "failure")] * 2
    assert "division by zero" in receiver.messages[0]["message"]
    assert "No host is set" in receiver.messages[1]["message"]


def test_a_crash_is_told_without_its_text(lab, host, receiver, monkeypatch):
    def crash(*_):
        raise RuntimeError("the key is opensesame")

    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv("SCREENTEST_NOTIFY", receiver.url)
    monkeypatch.setattr("screentest.stages.run.render", crash)
    with pytest.raises(RuntimeError):
        screentest.run(lab.experiment(baseline=scene(), sparse=patched()), host=host.url)
    wait_until(lambda: receiver.messages)
    assert receiver.titles == ["trial: The run crashed"]
    assert "RuntimeError" in receiver.messages[0]["message"]
    assert "opensesame" not in str(receiver.messages)


def test_the_stage_that_a_pipeline_calls_leaves_the_end_to_its_task(lab, host, receiver, monkeypatch):
    sent = []
    monkeypatch.setattr("screentest.stages.messages.send_beside", lambda *message, **_: sent.append(message))
    folder = lab.folder / lab.experiment(baseline=scene(), sparse=patched())
    settings = settings_from(lab.store, host.url, notify=receiver.url)
    assert (len(render(check(folder, settings, RunOptions()), RunOptions()).made), sent) == (2, [])


@pytest.mark.parametrize(("more", "why"), [("", "refused it"), (f" nosuch://{TOKEN}", "does not understand")])
def test_a_message_that_fails_is_only_a_warning(lab, host, receiver, more, why):
    receiver.status = 500
    lab.experiment(baseline=scene(), sparse=patched())
    outcome = lab("render", "trial", "--host", host.url, "--json", env={"SCREENTEST_NOTIFY": receiver.url + more})
    assert (receiver.titles, outcome.json["errors"]) == (["trial: Rendered"], [])
    assert why in outcome.err
    assert_secret(lab, outcome)


def test_a_service_that_hangs_is_given_up(receiver, monkeypatch, caplog):
    receiver.answering.clear()
    monkeypatch.setattr(notify, "LIMIT_S", 1)
    assert not notify.send(f"{receiver.url}?rto=600", "title", [])
    assert "no answer in 1 s" in caplog.text


def test_a_hung_render_is_told_once_and_an_unanswered_message_holds_nothing_up(lab, host, receiver):
    receiver.answering.clear()
    lab.experiment(baseline=scene(), variant=patched("Act", action="hold"))
    env = {"SCREENTEST_NOTIFY": f"{receiver.url}?rto=600", "SCREENTEST_STUCK_AFTER_S": "1.5"}
    process = lab.start("render", "trial", "--host", host.url, env=env)
    wait_until(lambda: receiver.messages)
    polls = host.requests.count(("GET", "/queue"))
    wait_until(lambda: host.requests.count(("GET", "/queue")) > polls + 3)
    host.release.set()
    wait_until(lambda: len(receiver.messages) > 1)
    receiver.answering.set()
    assert "not delivered" not in lab.finish(process).err
    assert receiver.titles == [STUCK, "trial: Rendered"]
    assert "variant, seed 7 has shown no progress" in receiver.messages[0]["message"]


@pytest.mark.slow
def test_a_render_that_keeps_stepping_is_not_stuck(lab, host, receiver):
    def step(_):
        job, steps, until = host.engine.running[0], count(), host.requests.count(("GET", "/queue")) + 8
        data = {"max": 10**6, "prompt_id": job[1]}

        def has_stepped_enough():
            host.send("progress", {**data, "value": next(steps)}, job[3]["client_id"])
            return host.requests.count(("GET", "/queue")) > until

        wait_until(has_stepped_enough)

    host.in_job = step
    lab.experiment(baseline=scene(), variant=patched("Act", action="call"))
    lab("render", "trial", "--host", host.url, env=receiver.env | {"SCREENTEST_STUCK_AFTER_S": "2"})
    assert receiver.titles == ["trial: Rendered"]


def test_a_host_that_is_gone_is_told_while_the_run_waits(lab, host, receiver):
    lab.experiment(baseline=scene(), variant=patched("Act", action="call"))
    lab.write("screentest.toml", "stuck_after_s = 1.5")
    host.in_job = lambda _: setattr(host, "intercept", lambda handler, *_: not receiver.messages and handler.hang_up())
    outcome = lab("render", "trial", "--host", f"{host.url}?token=opensesame", env=receiver.env)
    assert sorted(receiver.titles) == ["trial: Rendered", STUCK]
    assert "is unreachable" in receiver.messages[0]["message"]
    assert "opensesame" not in str(receiver.messages) + outcome.err


def test_a_limit_that_is_no_number_is_refused_before_any_render(lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    refused = lab("run", "trial", "--host", host.url, env={"SCREENTEST_STUCK_AFTER_S": "soon"}, status=2)
    assert "STUCK_AFTER_S" in refused.err
    assert not host.posted


def test_users_text_stays_text(receiver):
    urls = f"{receiver.url}?format=html, {receiver.url}?format=markdown"
    assert notify.send(urls, "a\r\nBcc: b", ["<b>x</b> [y](z) @everyone http://me:pass@host/ 雪\ud800"])
    as_html, as_markdown = sorted((each["message"] for each in receiver.messages), key=lambda text: "&lt;" not in text)
    assert "<b>" not in as_html
    assert r"\[y\]" in as_markdown
    for message in receiver.messages:
        assert "\n" not in message["title"]
        assert "雪" in message["message"]
        assert "@everyone" not in message["message"]
        assert "pass" not in message["message"]
