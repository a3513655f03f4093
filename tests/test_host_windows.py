"""What Linux can show of a Windows host: what its Python lacks, its folders, its console and its clock."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from screentest.errors import ServiceFailed
from screentest.host import programs, python
from screentest.render.history import FinishedJob
from screentest.render.host_log import LogWatch
from tests.support.commands import Outcome
from tests.support.graphs import patched, scene
from tests.support.packs import Machine, program, write

AS_WINDOWS = """
import json
import os
import screentest.host.system
screentest.host.system.is_windows = lambda: True
del os.confstr, os.killpg
from screentest.cli.main import main
main()
"""
NOON_S, TICK_S = 1_800_000_000, 1 / 64


def test_the_host_commands_run_without_what_windows_lacks(lab):
    machine = Machine(lab)

    def host(*arguments, status=0):
        command = [sys.executable, "-c", AS_WINDOWS, "host", *arguments, "--comfyui", machine.folder]
        done = subprocess.run(command, env={**os.environ, **machine.env}, capture_output=True, text=True)
        return Outcome(done.stdout, done.stderr).expect(done.returncode, status)

    origin = machine.origin({"CMakeLists.txt": "", "k.cu": "", "bin/k.so": "for Linux", "bin/k.dll": ""})
    assert "--build none" in host("add", origin.url, status=2).err
    assert host("add", origin.url, "--build", "none").err == ""
    write(machine.nodes, {"pack/bin/k.dll": None, "pack/stray.dll": "", "other/__init__.py": ""})
    host("sync")
    assert [path.name for path in machine.nodes.rglob("*.dll")] == ["k.dll"]
    host("status")
    assert f'move "{machine.nodes}/other"' in host("add", machine.origin({}, "other").url, status=2).err


@pytest.mark.parametrize("place", ["ComfyUI/.venv/Scripts", "python_embeded"])
def test_comfyuis_python_is_found_where_windows_keeps_it(tmp_path, place):
    (tmp_path / "ComfyUI").mkdir()
    program(tmp_path / place, "python.exe", """echo '["3.12.0", null, [["torch", "2.10.0", []]]]'""")
    assert python.find(tmp_path / "ComfyUI", None).path.resolve() == (tmp_path / place / "python.exe").resolve()


def test_a_program_may_print_any_script_under_a_cp1252_console(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert programs.answer(sys.executable, "-c", "print('模型')").stdout == "模型\n"
    with pytest.raises(ServiceFailed, match="模型"):
        programs.run("pip", [sys.executable, "-c", "print('模型'); exit(1)"], tmp_path)


def test_long_names_leave_room_within_the_path_limit_and_stored_ones_stay(lab, host):
    name = lab.experiment(
        "seeds: 1", "e" * 90, **{f"{'s' * 90}_baseline": scene(), f"{'s' * 90}_{'a' * 90}": patched()}
    )
    lab("run", name, "--host", host.url)
    assert max(len(str(path.relative_to(lab.store))) for path in lab.store.rglob("*")) < 260 - 55
    on_host = [file["on_host"] for record in lab.records() for file in record["files"]]
    assert max(len(f"{file['subfolder']}/{file['filename']}") for file in on_host) < 260 - 90

    for path in lab.store.glob("renders/*/*/render.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "has_short_names"}))
    assert Path(lab("report", name, "--json").renders("clip")["baseline"]).name.startswith("e" * 49)


def writes(tick, *texts):
    at = datetime.fromtimestamp(NOON_S + tick * TICK_S, UTC).replace(tzinfo=None).isoformat()
    return [{"t": at, "m": text} for text in texts]


def log_of(*readings, streamed=()):
    """The job runs from tick 0 to tick 9."""
    start, end = ({"timestamp": int((NOON_S + tick * TICK_S) * 1000)} for tick in (0, 9))
    status = {"messages": [("execution_start", start), ("execution_success", end)]}
    job = FinishedJob({"prompt": [0, "", {}, {"create_time": start["timestamp"]}], "status": status})
    replies = iter(readings)
    watch = LogWatch(SimpleNamespace(get_optional=lambda _: {"entries": next(replies)[-300:]}))
    for _ in readings:
        watch.read()
    watch.add(streamed)
    return watch.lines_of(job)


def test_lines_of_one_tick_keep_their_order_and_their_repeats():
    log = writes(-1, "got prompt\n") + writes(3, "skipped 9", "\n", "skipped 10", "\n", "again\n", "again\n")
    expected = ["skipped 9", "skipped 10", "again", "again"]
    assert log_of(log[:3], log, streamed=log[-2:]) == (expected, True)


def test_the_lines_of_the_jobs_before_and_after_are_left_out_though_they_share_a_tick():
    log = writes(-1, "got prompt\n") + writes(0, "theirs\n", "Prompt executed in 1 seconds\n", "ours\n")
    log += writes(9, "last\n", "Prompt executed in 0.14 seconds\n", "theirs\n")
    assert log_of(log) == (["ours", "last", "Prompt executed in 0.14 seconds"], True)


@pytest.mark.parametrize("tick", [0, 3])
def test_a_flood_within_one_tick_leaves_the_log_incomplete(tick):
    log = writes(-1, "got prompt\n") + writes(tick, "seen\n", "FELL BACK\n", *(f"{n}\n" for n in range(300)))
    assert not log_of(log[:2], log)[1]
