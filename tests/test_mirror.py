"""The mirror is a cache that mends itself."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from screentest.git.repository import SHALLOW, Mirror, Remote
from screentest.lab.results_branch import ResultsBranch
from screentest.store.branch_records import Stage
from screentest.store.store import Store


def overwrite(pattern, change):
    def spoil(folder):
        paths = [path for path in folder.glob(pattern) if path.is_file()]
        assert paths
        for path in paths:
            path.chmod(0o644)
            path.write_bytes(change(path.read_bytes()))

    return spoil


def become_a_file(folder):
    shutil.rmtree(folder)
    folder.touch()


SPOILS = {
    "a ref's lock": lambda folder: (folder / "refs/remotes/origin/results.lock").touch(),
    "HEAD": overwrite("HEAD", lambda _: b""),
    "config": overwrite("config", lambda _: b"[["),
    "refs": overwrite("refs/**/*", lambda _: b"junk"),
    "shallow": overwrite("shallow", lambda _: b"junk"),
    "no shallow": lambda folder: (folder / "shallow").unlink(),
    "empty objects": overwrite("objects/??/*", lambda _: b""),
    "cut blobs": overwrite("objects/??/*", lambda old: old[:-9] if len(old) > 130 else old),
    "no objects": lambda folder: [path.unlink() for path in folder.glob("objects/??/*")],
    "notes": overwrite("*.json", lambda _: b"[1]"),
    "a file": become_a_file,
}


@pytest.mark.parametrize("spoil", SPOILS)
def test_a_broken_mirror_loses_nothing_and_leaves_the_checkout_alone(forge, lab, spoil):
    def results():
        return ResultsBranch(Mirror(lab.store / "mirror.git", Remote(forge.remote.as_uri())), Store(lab.store))

    for branch in "abc":
        Store(lab.store).save_stage(Stage(branch=branch, stage="plan"))
        results().push()
    SPOILS[spoil](lab.store / "mirror.git")
    assert len(results().fetch().records(Stage)) == 3
    SPOILS[spoil](lab.store / "mirror.git")
    Store(lab.store).save_stage(Stage(branch="d", stage="plan"))
    assert results().push() == ["branches/d/plan.json"]
    assert "results" not in forge.git("for-each-ref")


def test_a_killed_fetch_blocks_no_command(forge, lab):
    Store(lab.store).remember_host_inputs("trial", {"a.png": "sum"})
    lab("results", "push")
    lab("results", "pull")
    (lab.store / "mirror.git/shallow.lock").touch()
    overwrite("agreed-*.json", lambda _: b"")(lab.store / "mirror.git")
    assert lab("status", "--json").json["experiments"] == []


def test_living_users_of_one_mirror_take_turns(forge, tmp_path):
    def fetch(_):
        return Mirror(tmp_path / "mirror.git", Remote(forge.remote.as_uri())).fetch("main", SHALLOW)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(fetch, range(8))) == {forge.git("rev-parse", "HEAD")}
