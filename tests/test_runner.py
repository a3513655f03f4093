"""What gets rendered, and what is recorded of it."""

import json
import ssl
import time
from pathlib import Path

import pytest
import trustme

from tests.support.commands import wait_until
from tests.support.faulty_host import FaultyHost
from tests.support.graphs import edited, node, patched, saver, scene

GIB = 2**30


def render(lab, host, *flags, status=0, name="trial"):
    return lab("render", name, "--host", host.url, "--json", *flags, status=status)


def test_arms_alternate_and_more_seeds_keep_old_renders(lab, host):
    lab.experiment("seeds: 2", baseline=scene(), sparse=patched())
    first = render(lab, host).json["renders"]
    assert host.arms_posted == ["baseline", "sparse", "sparse", "baseline"]
    assert [body["prompt"]["3"]["inputs"]["seed"] for body in host.posted] == [7, 7, 8, 8]
    assert [r["time"]["cold"] for r in first] == [True, False, False, False]
    assert all(0 <= r["time"]["sampling_s"] <= r["seconds"] + 0.15 and r["vram"] is None for r in first)
    assert all(r["time"]["cached_nodes"] == ["1"] for r in first[1:])
    assert all(file.name.startswith("trial_main_") for file in host.outputs())
    assert ("POST", "/free") not in host.requests

    lab.experiment("seeds: 3")
    assert "2 to render, 4 reused, about 0.00 hours" in lab("check", "trial", "--host", host.url).out
    assert [r["reused"] for r in render(lab, host).json["renders"]] == [True] * 4 + [False] * 2


def test_a_finished_pair_outlives_a_restart_but_half_a_pair_does_not(lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    render(lab, host)
    host.restart()
    assert render(lab, host).renders("reused") == {"baseline": True, "sparse": True}
    lab.experiment(sparser=patched(budget=0.1))
    assert "the host restarted" in lab("check", "trial", "--host", host.url).out
    assert len(render(lab, host).json["pairs"]) == 2
    assert host.arms_posted[2:] == ["baseline", "sparser"]
    assert [record["state"] for record in lab.records()] == ["done"] * 4


def test_a_copied_experiment_reuses_renders_under_its_own_name(lab, host):
    render(lab, host, name=lab.experiment(baseline=scene()))
    [copy] = render(lab, host, name=lab.experiment(name="copy", baseline=scene())).json["renders"]
    assert copy["reused"]
    assert Path(copy["clip"]).name.startswith("copy_main_baseline_seed7")


def test_both_arms_are_measured_on_the_same_saver(lab, host):
    def scaled(source):
        return node("ImageScale", image=[source, 0], upscale_method="bicubic", width=32, height=32, crop="disabled")

    two = edited(
        scene(), {"6": scaled("3"), "7": node("CreateVideo", images=["6", 0], fps=24), "8": saver("7"), "4.audio": None}
    )
    blur = {
        id: node("ImageBlur", image=[source, 0], blur_radius=1, sigma=1) for id, source in (("9", "3"), ("10", "9"))
    }
    lab.experiment(baseline=two, longer=edited(two, {**blur, "4.images": ["10", 0], "3.figures": 2}))
    assert [
        found["width"] for found in lab("run", "trial", "--host", host.url, "--json").renders("measurement").values()
    ] == [32, 32]


def test_a_nodes_api_key_reaches_the_host_but_no_record(lab, host):
    lab.experiment(baseline=scene(), paid=patched("Act", action="none", api_key="hunter2"))
    assert "hunter2" not in lab("check", "trial").out + json.dumps(render(lab, host).json) + json.dumps(lab.records())
    assert host.posted[1]["prompt"]["2"]["inputs"]["api_key"] == "hunter2"


def test_out_of_memory_is_a_result_and_the_others_go_on(lab, host):
    lab.experiment(baseline=scene(), greedy=patched("Act", action="oom"), sparse=patched())
    for _ in range(2):
        assert render(lab, host, status=3).renders("state") == {
            "baseline": "done",
            "greedy": "out_of_memory",
            "sparse": "done",
        }
    assert len(host.posted) == 3
    assert [r["timing"]["cold"] for r in lab.records() if r["arm"] == "sparse"] == [True]
    render(lab, host, "--retry", status=3)
    assert host.arms_posted[3:] == ["greedy"]


def test_a_graph_accepted_with_node_errors_fails_and_is_cancelled(lab, host):
    def break_one_output(handler, path, query, body):
        if path == "/prompt":
            request = json.loads(body)
            request["prompt"]["9"] = edited({"9": saver("4")}, {"9.codec": "av1"})["9"]
            handler.pass_on(path, query, json.dumps(request))
            return True
        return False

    host.intercept = break_one_output
    lab.experiment(baseline=patched("Act", action="hold"))
    assert "node 9 (SaveVideo)" in render(lab, host, status=3).renders("error")["baseline"]
    wait_until(lambda: not host.engine.running)
    assert not host.outputs()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda entry: entry.update(outputs={}), "saved no file"),
        (lambda entry: entry["outputs"]["5"]["images"][0].update(filename="gone.mp4"), "no longer has it"),
        (lambda entry: entry["status"]["messages"][1][1].update(nodes=["1", "3"]), "from its cache"),
    ],
)
def test_a_hollow_success_is_a_failure(lab, host, spoil, words):
    def spoil_history(handler, path, *_):
        if entry := host.engine.history.get(path.removeprefix("/history/")):
            spoil(entry)
        return path.startswith("/history") and not entry and not handler.reply({})

    host.intercept = spoil_history
    lab.experiment(baseline=scene())
    state, error = render(lab, host, status=3).renders("state", "error")["baseline"]
    assert state == "failed"
    assert words in error


def test_a_render_that_shared_the_host_is_marked(lab, host):
    host.in_job = lambda _: host.engine.submit({"prompt": {"1": node("PreviewAny", source="someone else")}})
    lab.experiment(baseline=scene(), crowded=patched("Act", action="call"))
    assert [time["shared"] for time in render(lab, host).renders("time").values()] == [False, True]


def test_cold_and_warm_up_happen_only_when_asked(lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    assert [time["cold"] for time in render(lab, host, "--warm-up").renders("time").values()] == [False, False]
    assert host.arms_posted == [None, "baseline", "sparse"]
    assert [time["cold"] for time in render(lab, host, "--cold", "--store", "other").renders("time").values()] == [
        True,
        True,
    ]


def test_vram_is_read_apart_for_device_and_torch(lab, host):
    reserved, active, others, readings = 0, 0, 1, []

    def work(_):
        nonlocal reserved, active
        reserved, active, before = 22, 20, len(readings)
        wait_until(lambda: len(readings) > before + 1)
        reserved = active = 0

    def gpu(handler, path, *_):
        if path == "/system_stats":
            sizes = {
                "vram_total": 24,
                "vram_free": 24 - others - active,
                "torch_vram_total": reserved,
                "torch_vram_free": reserved - active,
            }
            readings.append({"type": "cuda", **{name: size * GIB for name, size in sizes.items()}})
            handler.reply({"system": {"argv": ["main.py", "--api-key", "hunter2"]}, "devices": readings[-1:]})
        return path == "/system_stats"

    host.in_job, host.intercept = work, gpu
    lab.experiment(baseline=patched("Act", action="call"))
    outcome = lab("run", "trial", "--host", host.url, "--json")
    vram = outcome.renders("vram")["baseline"]
    assert [vram[f"{name}_bytes"] / GIB for name in ("device_peak", "torch_peak", "idle", "capacity")] == [
        23,
        20,
        1,
        24,
    ]
    assert vram["samples_per_s"] > 0
    assert "23.00 GiB (saturated)" in Path(outcome.json["report"]).read_text()
    assert "hunter2" not in outcome.out


def test_evidence_is_this_jobs_own_and_is_checked_again_without_rendering(lab, host):
    lab.experiment(
        "evidence: {sparse: {require: [at 30%, 'is on'], forbid: fallback}}", baseline=scene(), sparse=patched()
    )
    host.engine.log("fallback, in somebody's earlier job")
    assert render(lab, host).renders("state")["sparse"] == "done"
    lab.experiment("evidence: {sparse: {forbid: 'budget 0\\.3'}, baseline: {require: sparse}}")
    assert render(lab, host, status=1).renders("state") == {"baseline": "rejected", "sparse": "rejected"}
    assert len(host.posted) == 2


@pytest.mark.parametrize("gap", ["flood", "no route"])
def test_a_gap_in_the_log_never_passes_forbid(lab, host, gap):
    def flood(_):
        now = host.engine.log_entries[-1]["t"]
        host.engine.log_entries.extend([{"t": max(now, time.strftime("%FT%T.999999")), "m": "x\n"}] * 400)
        time.sleep(1.1)

    if gap == "flood":
        host.in_job = flood
    else:
        host.intercept = lambda handler, path, *_: path.startswith("/internal") and not handler.reply(b"", 403)
    lab.experiment("evidence: {baseline: {forbid: fallback}}", baseline=patched("Act", action="call"))
    assert "log for this job is missing" in render(lab, host, status=1).err


def test_identical_output_warns_unless_evidence_shows_that_the_treatment_ran(lab, host):
    lab.experiment(baseline=scene(), sparse=patched(budget=1.0))
    outcome = lab("run", "trial", "--host", host.url, "--json")
    assert outcome.json["pairs"][0]["pair"]["video_identical"]
    assert "may not have run" in outcome.err
    lab.experiment("evidence: {sparse: {require: sparse at 100%}}")
    outcome = lab("report", "trial")
    assert "1 identical" in outcome.out
    assert "may not have run" not in outcome.err


def test_a_host_behind_tls_a_path_prefix_and_a_header(lab, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    host = FaultyHost(tmp_path / "host")
    host.socket = context.wrap_socket(host.socket, server_side=True)

    def gate(handler, path, query, body):
        if handler.headers["X-Token"] == "s3cret" and query.get("t") == "qu3ry" and path.startswith("/gpu/0/"):
            handler.pass_on(path.removeprefix("/gpu/0"), query, body)
        else:
            handler.reply(b"", 401)
        return True

    host.intercept = gate
    lab.experiment(baseline=scene())
    with host.serving():
        command = ["run", "trial", "--host", f"https://me:pa55@127.0.0.1:{host.server_port}/gpu/0/?t=qu3ry", "--json"]
        trust = ["--ca-file", lab.write("ca.pem", authority.cert_pem.bytes())]
        untrusted, refused = lab(*command, status=3), lab(*command, *trust, status=3)
        done = lab(*command, *trust, env={"COMFYUI_HEADER": "X-Token: s3cret"})
    assert "--ca-file" in untrusted.err
    assert "COMFYUI_HEADER" in refused.err
    assert done.renders("time")["baseline"]["sampling_s"] is not None
    stored = b"".join(path.read_bytes() for path in lab.store.rglob("*") if path.is_file())
    said = "".join(outcome.out + outcome.err for outcome in (untrusted, refused, done)).encode()
    assert not [secret for secret in (b"s3cret", b"pa55", b"qu3ry") if secret in stored + said]
