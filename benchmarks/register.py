"""`screentest register` on 500 branches with results, beside a bare `git fetch` of the same remote."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.store.branch_records import Source, Stage, Summary
from screentest.store.records import now
from screentest.store.store import experiment_path, record_text, stage_path

BRANCHES = 500


def commit(branch: str, files: dict[str, str], parent: str = "") -> str:
    inline = (f"M 100644 inline {path}\ndata {len(text.encode())}\n{text}\n" for path, text in files.items())
    return f"commit refs/heads/{branch}\ncommitter lab <lab@localhost> 0 +0000\ndata 0\n{parent}{''.join(inline)}"


def history() -> str:
    commits, results = [commit("main", {"README.md": "A lab."})], {"screentest.json": '{"format": 1}'}
    for name in (f"trial-{number}" for number in range(BRANCHES)):
        page = f"---\nseeds: 12\n---\n# {name}\n\nIt is harmless."
        commits.append(commit(name, {f"experiments/{name}/EXPERIMENT.md": page}, "from refs/heads/main\n"))
        records = {
            f"{experiment_path(name)}/source.json": Source(name=name, branch=name, commit="", snapshot="", is_new=True),
            f"{experiment_path(name)}/summary.json": Summary(name=name, hypothesis=name, as_of=now(), design="0"),
            **{stage_path(name, s): Stage(branch=name, stage=s) for s in ("plan", "render", "compare", "archive")},
        }
        results |= {path: record_text(record) for path, record in records.items()}
    return "".join([*commits, commit("results", results)])


def seconds(folder: Path, *command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        seconds(folder, "git", "init", "--bare", "remote.git")
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=folder / "remote.git", input=history().encode(), check=True
        )
        seconds(folder, "git", "init")
        seconds(folder, "git", "remote", "add", "origin", (folder / "remote.git").as_uri())
        fetch = seconds(folder, "git", "fetch")
        for when in ("first", "again"):
            took = seconds(folder, sys.executable, "-m", "screentest", "register")
            print(f"{when}: {took:.2f} s, {took / fetch:.1f} times a git fetch")
        assert (folder / "EXPERIMENT_REGISTER.md").read_text().count("| rendered |") == BRANCHES
