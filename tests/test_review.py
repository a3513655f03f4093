"""`screentest review` over plain HTTP. Which arm is on which side is read from the pixels, as nothing else says."""

import io
import json
import shutil
import signal
import socket
import wave
from datetime import timedelta
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
import requests

from screentest.measure.measurer import content_id
from screentest.media.decode import Clip
from screentest.rehearsal.server import rehearsal_host
from screentest.store.branch_records import Source
from screentest.store.records import now
from screentest.store.store import Store, write_record
from screentest.store.votes import OnPair, OnPop, Vote, Votes, read_votes, save_vote
from tests.support.commands import Lab, wait_until
from tests.support.graphs import edited, noise, patched, scene

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review")]  # one worker, so its clips are made once
SEEDS = 20  # so that chance puts one arm always on one side once in 500,000 runs
LARGE = {"3.width": 432, "3.height": 240, "3.length": 48, "3.seed": 1}


class Review:
    """A running review of the experiment `trial`."""

    def __init__(self, lab, *arguments, env=None):
        self.lab, env = lab, {"TMPDIR": str(lab.folder), **(env or {})}  # a kill leaves its copies behind
        self.process = lab.start("review", "trial", *arguments, *["--no-open"] * ("BROWSER" not in env), env=env)
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:"), self.process.communicate()

    def get(self, path, **headers):
        return requests.get(self.url + path, headers=headers, timeout=60)

    def post(self, path, body, **headers):
        return requests.post(self.url + path, json=body, headers=headers, timeout=60)

    @property
    def questions(self):
        return self.get("questions").json()["questions"]

    def vote(self, question, choice):
        return self.post("vote", {"id": question["id"], "choice": choice})

    def video(self, question, **headers):
        return self.get(f"media/{question['media']}/both.mp4", **headers)

    def bright_side(self, question):
        with av.open(io.BytesIO(self.video(question).content)) as container:
            left, right = np.hsplit(next(container.decode(video=0)).to_ndarray(format="gray"), 2)
        return "left" if left.mean() > right.mean() else "right"

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.lab.finish(self.process)


def rendered(lab, front_matter, **workflows):
    lab.experiment(front_matter, **workflows)
    with rehearsal_host() as url:
        lab("run", "trial", "--host", url)
    return lab


def copied(made, lab):
    shutil.copytree(made.folder, lab.folder, dirs_exist_ok=True)
    return lab


def clip_ids(lab, arm):
    return {record["seed"]: id_of(lab, record) for record in lab.records() if record["arm"] == arm}


def id_of(lab, record):
    return content_id(Clip.of(lab.store / "renders" / record["key"] / record["prompt_id"] / record["files"][0]["name"]))


def sure_pops(lab, arm):
    """A clean clip has doubtful places too, so a question about a pop may be on either side."""
    renders = (render for render in lab("report", "trial", "--json").json["renders"] if render["arm"] == arm)
    return [(pop["frame"], pop["box"]) for render in renders for pop in render["measurement"]["popping"]["events"]]


def about(pops, questions):
    return [each for each in questions if each["pop"] and (each["pop"]["frame"], each["pop"]["box"]) in pops]


def saved(lab):
    return read_votes(Store(lab.store), "trial")


def preferences(lab, arm="glaring"):
    baselines, votes = clip_ids(lab, "baseline"), saved(lab)
    found = (votes.preference(baselines[seed], id) for seed, id in clip_ids(lab, arm).items())
    return sorted(each for each in found if each is not None)


@pytest.fixture(scope="module")
def _dark_and_bright(tmp_path_factory):
    bright = edited(noise(), {"1.color": 0xDDDDDD, "4.duration": 0.1})
    front_matter = f"title: Glare is harmless\nseeds: {SEEDS}"
    lab = Lab(tmp_path_factory.mktemp("plain") / "lab")
    return rendered(lab, front_matter, yard_baseline=noise(), yard_glaring=bright)


@pytest.fixture
def plain(_dark_and_bright, lab):
    """The variant is the brighter clip, and has the shorter sound."""
    return copied(_dark_and_bright, lab)


def test_sides_and_order_are_random_and_each_vote_reaches_the_arm_that_was_seen(plain):
    review = Review(plain)
    sides = [review.bright_side(question) for question in review.questions]
    assert len(sides) == SEEDS
    assert set(sides) == {"left", "right"}
    baselines, variants, order = clip_ids(plain, "baseline"), clip_ids(plain, "glaring"), []
    for question, side in zip(review.questions, sides, strict=True):
        tracks = {s: review.get(f"media/{question['media']}/{s}.wav").content for s in ("left", "right")}
        with wave.open(io.BytesIO(tracks.pop(side))) as own, wave.open(io.BytesIO(*tracks.values())) as other:
            assert 0 < own.getnframes() < other.getnframes()
        assert review.vote(question, side).ok
        votes = saved(plain)
        order += [seed for seed in variants if votes.count(baselines[seed], variants[seed]) and seed not in order]
    assert preferences(plain) == [1] * SEEDS
    assert order != sorted(order)
    review.vote(review.questions[0], "same")
    review.vote(review.questions[1], "left" if sides[1] == "right" else "right")
    assert preferences(plain) == [-1, 0, *[1] * (SEEDS - 2)]


def test_nothing_served_tells_the_arms_apart(plain):
    review = Review(plain)
    question = review.questions[0]
    media = [f"media/{question['media']}/{name}" for name in ("both.mp4", "left.wav", "right.wav")]
    replies = [review.get(path) for path in ("", "page.js", "screen.js", "page.css", "questions", *media)]
    replies.append(review.vote(question, "left"))
    assert all(reply.ok for reply in replies)
    assert question["scene"] == "yard"
    secrets = ["baseline", "variant", "glaring", "Glare", "harmless", "trial", "EmptyImage", "class_type", "seed"]
    for record in plain.records():
        secrets += [record["key"][:8], record["prompt_id"][:8], id_of(plain, record)[:8]]
    for reply in replies:
        served = f"{reply.url} {reply.headers}".encode() + reply.content
        assert [word for word in secrets if word.encode() in served] == []
    blanked = {json.dumps({**each, "id": None, "media": None, "choice": None}) for each in review.questions}
    assert len(blanked) == 1


def test_votes_outlive_a_kill_and_the_next_launch_has_new_tokens(plain):
    first = Review(plain)
    before = first.questions
    for question in before[:3]:
        first.vote(question, first.bright_side(question))
    first.process.kill()
    first.process.communicate()

    second = Review(plain)
    after = second.questions
    assert [question["choice"] for question in after] == [*map(second.bright_side, after[:3]), *[None] * (SEEDS - 3)]
    assert not {question["media"] for question in before} & {question["media"] for question in after}
    assert urlsplit(first.url).path != urlsplit(second.url).path
    assert second.vote(before[5], "left").status_code == 400
    second.vote(after[0], "same")
    assert preferences(plain) == [0, 1, 1]


def test_other_sites_can_neither_vote_nor_read(plain):
    review = Review(plain)
    vote, address = {"id": review.questions[0]["id"], "choice": "left"}, urlsplit(review.url)
    rebound = f"127.0.0.1.example.test:{address.port}"
    for headers in ({"Origin": "http://example.test"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                    {"Host": rebound, "Origin": f"http://{rebound}"}):  # fmt: skip
        assert review.post("vote", vote, **headers).status_code == 403
        assert review.post("finish", {}, **headers).status_code == 403
        assert review.get("questions", **headers).status_code == 403
    assert review.post("vote", vote, **{"Content-Type": "text/plain"}).status_code == 415
    for path in ("/vote", f"/{'0' * 32}/vote", "/é/vote"):
        assert requests.post(f"http://{address.netloc}{path}", json=vote, timeout=60).status_code == 403
    for body in ([], {**vote, "choice": "confirm"}, {**vote, "id": []}, {**vote, "more": "x" * 5000}):
        assert review.post("vote", body).status_code == 400
    for path in ("finish", "ballot.py", "..%2Fresults.py", "media/0/both.mp4"):
        assert review.get(path).status_code == 404
    assert "frame-ancestors 'none'" in review.get("").headers["Content-Security-Policy"]
    assert preferences(plain) == []
    assert review.post("vote", vote, Host="localhost:9000", Origin="http://localhost:9000").ok  # through a tunnel
    assert f"1 of {SEEDS} pairs" in review.interrupt().out


def test_ranges(plain):
    review = Review(plain)
    question = review.questions[0]
    whole = review.video(question).content
    for asked, part in (("10-19", whole[10:20]), ("10-", whole[10:]), ("-7", whole[-7:]), ("0-99999999", whole)):
        reply = review.video(question, Range=f"bytes={asked}")
        assert (reply.status_code, reply.content) == (206, part)
    assert reply.headers["Content-Range"] == f"bytes 0-{len(whole) - 1}/{len(whole)}"
    assert review.video(question, Range=f"bytes={len(whole)}-").status_code == 416


def test_failures_are_told_without_a_name_and_can_be_tried_again(plain):
    review, folder = Review(plain), plain.store / "experiments/trial"
    question = review.questions[0]
    (folder / "votes").write_text("in the way")
    (folder / "originals").rename(folder / "away")
    for reply in (review.vote(question, "same"), review.video(question)):
        assert reply.status_code == 500
        assert "trial" not in reply.text
    assert review.questions[0]["choice"] is None
    (folder / "votes").unlink()
    (folder / "away").rename(folder / "originals")
    assert review.vote(question, "same").ok
    assert review.video(question).ok
    told = review.interrupt().err
    assert "a vote was not saved" in told
    assert "no such file" in told


def test_copies_are_made_a_step_ahead_and_finishing_clears_them_and_reports(plain, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (browser := plain.write("browser", '#!/bin/sh\necho "$1" > opening && mv opening opened')).chmod(0o755)
    review = Review(plain, env={"TMPDIR": str(scratch), "BROWSER": str(browser)})
    wait_until((plain.folder / "opened").exists)
    assert (plain.folder / "opened").read_text().strip() == review.url
    first, second, *_ = review.questions
    review.video(first)
    wait_until(lambda: list(scratch.glob(f"*/{second['media']}/right.wav")))
    assert len(list(scratch.rglob("*.mp4"))) == 2
    (report := plain.store / "experiments/trial/report.html").unlink()
    assert review.post("finish", {}).ok
    out = plain.finish(review.process).out
    assert str(report) in out
    assert report.exists()
    assert "results push" not in out
    assert list(scratch.iterdir()) == []


def test_two_peoples_votes_meet_on_the_results_branch_and_wake_the_pipeline(plain, forge, tmp_path):
    source = Source(name="trial", branch="glare", commit="0" * 40, snapshot="0", is_new=True)
    write_record(plain.store / "experiments/trial/source.json", source)
    shutil.copytree(plain.store, tmp_path / "other")
    for store, choose in ((plain.store, Review.bright_side), (tmp_path / "other", lambda *_: "same")):
        review = Review(plain, "--store", store)
        for question in review.questions:
            review.vote(question, choose(review, question))
        assert "screentest results push" in review.interrupt().out
        plain("results", "push", "--store", store)
    plain("results", "pull", "--no-clips")
    assert preferences(plain) == [0.5] * SEEDS
    assert "branches/glare/review.json" in forge.results()
    assert not any("voter" in path for path in forge.results())


def test_pops_wait_for_every_pair_that_their_clip_is_in(lab):
    popping, clean = edited(patched(), LARGE), edited(scene(), LARGE)
    rendered(lab, "", baseline=popping, dense=clean, fewer=edited(clean, {"3.figures": 4}))
    sure, review = sure_pops(lab, "baseline"), Review(lab)
    first, second = review.questions
    assert about(sure, review.vote(second, "same").json()["questions"]) == []
    pops = about(sure, review.vote(first, "same").json()["questions"])
    assert len(pops) >= 3
    review.vote(pops[0], "confirm")
    review.vote(pops[1], "dismiss")
    [clip], votes = clip_ids(lab, "baseline").values(), saved(lab)
    verdicts = [votes.pop_verdict(clip, each["pop"]["frame"], tuple(each["pop"]["box"])) for each in pops[:3]]
    assert verdicts == [True, False, None]


def test_what_cannot_be_reviewed_says_why(plain, host):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Leave out --port" in plain("review", "trial", "--port", taken.getsockname()[1], status=2).err
    plain.experiment(name="alone", baseline=scene())
    assert "screentest run" in plain("review", "alone", status=2).err
    plain("run", "alone", "--host", host.url)
    assert "nothing to review" in plain("review", "alone", status=2).err


def test_a_majority_judges_a_pop_and_a_slow_clock_still_supersedes(tmp_path):
    pop, pair = OnPop(clip="a", frame=3, box=(1, 2, 3, 4)), OnPair(baseline="a", variant="b")
    store, votes = Store(tmp_path), Votes()
    for voter, answer, verdict in (("1", 1, True), ("2", -1, None), ("3", -1, False)):
        save_vote(store, "trial", votes, voter, pop, answer)
        assert read_votes(store, "trial").pop_verdict("a", 3, (1, 2, 3, 4)) is verdict
    ahead = Vote(voter="1", on=pair, answer=1, at=now() + timedelta(days=1))
    write_record(tmp_path / "experiments/trial/votes/ahead.json", ahead)
    save_vote(store, "trial", read_votes(store, "trial"), "1", pair, -1)
    votes = read_votes(store, "trial")
    assert (votes.preference("a", "b"), votes.count("a", "b")) == (-1, 1)
    assert votes.newest > ahead.at
