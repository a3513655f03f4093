"""What the runner relies on, asked of both the rehearsal host and the real ComfyUI."""

import json
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from screentest.render.address import parse_address
from screentest.render.client import Client
from screentest.render.events import Listener
from screentest.render.host import Host
from screentest.render.job import Job, Refused
from screentest.store.records import HostFile
from tests.support.graphs import blurred, edited, noise, saver


@pytest.fixture(params=["host", pytest.param("comfyui", marks=pytest.mark.live)])
def client(request):
    return Client(parse_address(request.getfixturevalue(request.param).url))


def run(client, graph):
    host = Host(client)
    with closing(Listener(client)) as listener:
        job = Job(host, str(uuid.uuid4()), host.launch().id, listener)
        job.post(graph, {})
        return job, job.wait()


def test_a_job_gives_events_timestamps_a_whole_log_and_a_file(client):
    job, finished = run(
        client, edited(noise(), {"1._nonce": uuid.uuid4().hex, "6.filename_prefix": f"a/{uuid.uuid4()}"})
    )
    types = [event.type for event in job.events if event.type.startswith("execut")]
    assert types[:3] == ["execution_start", "execution_cached", "executing"]
    assert "execution_success" in types
    assert finished.created_s <= finished.started_s <= finished.ended_s
    assert job.log.lines_of(finished)[1]
    [file] = finished.files_of("6")
    assert (file.subfolder, file.filename[-11:]) == ("a", "_00001_.mp4")
    assert client.size_of(file) > 0


def test_a_repeat_is_cached_and_a_nonce_reruns_all_below_it(client):
    _, first = run(client, noise())
    _, repeat = run(client, noise())
    _, renewed = run(client, edited(noise(), {"2._nonce": uuid.uuid4().hex}))
    assert set(repeat.cached) == set(noise())
    assert repeat.files_of("6") == first.files_of("6") != renewed.files_of("6")
    assert set(renewed.cached) == {"1", "4"}


def test_bad_graphs_are_refused_even_with_status_200(client):
    bad_output = {"7": edited({"7": saver("5")}, {"7.format": "avi"})["7"]}
    answer = client.submit({"prompt": edited(noise(), bad_output)})
    assert "error" not in answer
    assert list(answer["node_errors"]) == ["7"]
    for edits in (bad_output, {"2.strength": 9}, {"9": {"class_type": "NoSuchNode", "inputs": {}}}):
        with pytest.raises(Refused):
            run(client, edited(noise(), edits))


def test_unknown_jobs_and_files(client):
    unknown = str(uuid.uuid4())
    client.cancel(unknown)
    assert client.history(unknown) is None
    assert client.size_of(HostFile(filename=unknown)) is None


def test_an_upload_never_replaces_other_bytes_and_so_marks_a_launch(client):
    name = f"{uuid.uuid4()}.png"
    assert [client.upload(name, content) for content in (b"a", b"a", b"b")] == [name, name, name.replace(".", " (1).")]
    assert Host(client).launch().id == Host(client).launch().id


def test_a_run_names_its_clips_and_embeds_their_graph(client, lab):
    lab.experiment(crew_baseline=noise(), crew_soft=blurred())
    outcome = lab("run", "trial", "--host", client.url, "--json")
    clip = outcome.renders("clip")["soft"]
    assert Path(clip).name.startswith("trial_crew_soft_seed1_")
    assert "copied" not in json.dumps(lab.records())
    assert lab("diff", clip, "trial/crew_soft.api.json", "--json").json["changes"] == []
    assert outcome.json["pairs"][0]["pair"]["ssim"] < 0.9
