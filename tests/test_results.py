"""The results branch and the register."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.git.repository import GitFailed, Mirror, Remote
from screentest.lab.register_file import Row, give_numbers, numbers_in, rewritten
from screentest.lab.results_branch import ResultsBranch
from screentest.store.branch_records import Stage
from screentest.store.store import Store
from tests.support.forge import git
from tests.support.graphs import patched, scene

REGISTER = "EXPERIMENT_REGISTER.md"


@pytest.mark.slow
def test_fifty_stores_pushing_at_once_lose_nothing(forge, tmp_path):
    def push(number):
        Store(folder := tmp_path / f"store-{number}").save_stage(Stage(branch=f"b{number}", stage="render"))
        results_of(forge, folder).push()

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(push, range(50)))
    assert set(forge.results()) == {"screentest.json", *(f"branches/b{n}/render.json" for n in range(50))}


def results_of(forge, folder):
    return ResultsBranch(Mirror(folder / "mirror.git", Remote(forge.remote.as_uri())), Store(folder))


def test_what_a_store_only_pulled_undoes_nothing(forge, tmp_path):
    quick, slow = tmp_path / "quick", tmp_path / "slow"
    Store(quick).remember_host_inputs("trial", {"a.png": "old"})
    results_of(forge, quick).push()
    results_of(forge, slow).fetch().pull("trial")
    Store(quick).remember_host_inputs("trial", {"a.png": "new"})
    results_of(forge, quick).fetch().pull("trial")
    assert results_of(forge, quick).push() == ["experiments/trial/host-inputs.json"]
    assert results_of(forge, slow).push() == []
    results_of(forge, slow).fetch().pull("trial")
    assert Store(slow).host_inputs("trial") == {"a.png": "new"}


def test_a_branch_in_the_way_of_results_is_named_at_once(forge, tmp_path, monkeypatch):
    monkeypatch.setattr("screentest.git.repository.random.uniform", lambda *_: pytest.fail("it waits"))
    forge.git("push", "-q", "origin", "main:refs/heads/results/old")
    Store(tmp_path / "store").save_stage(Stage(branch="b", stage="render"))
    with pytest.raises(GitFailed, match="results/old"):
        results_of(forge, tmp_path / "store").push()


@pytest.mark.slow
def test_an_older_store_undoes_nothing(forge, lab, host):
    lab.experiment("seeds: 1", baseline=scene(), sparse=patched())
    lab("run", "trial", "--host", host.url)
    lab("results", "push", "trial")
    assert lab("results", "push", "--json").json == {"files": 0}
    assert "](clips/" in (lab.store / "experiments/trial/report.md").read_text()
    assert "](clips/" not in forge.show("results:experiments/trial/report.md")
    assert lab("results", "pull", "--store", "old", "--json").json["experiments"][0]["clips"] == 2

    lab.experiment("seeds: 2")
    lab("run", "trial", "--host", host.url)
    lab("results", "push")
    for record in (lab.folder / "old").glob("renders/*/*/render.json"):
        record.write_text(record.read_text().replace('"done"', '"submitted"'))
    assert lab("results", "push", "--store", "old", "--json").json == {"files": 0}
    assert "2 of 2" in forge.show("results:experiments/trial/report.md")
    assert "Did you mean trial?" in lab("results", "pull", "trail", status=2).err


def test_a_results_branch_that_is_not_ours_or_points_outside_the_store_is_refused(forge, lab, host):
    lab.experiment(baseline=scene())
    lab("run", "trial", "--host", host.url)
    forge.git("push", "-q", "origin", "main:results")
    assert "not screentest's" in lab("results", "push", status=2).err
    forge.git("push", "-q", "origin", ":results")
    lab("results", "push")

    [path] = (path for path in forge.results() if path.startswith("renders/"))
    [file] = json.loads(forge.show(f"results:{path}"))["files"]
    forge.edit_results({path: {"files": [file | {"name": "../../../../escaped.mp4"}]}})
    assert "damaged" in lab("results", "pull", "--store", "other", status=2).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_register_keeps_numbers_and_peoples_prose(forge, lab, encoding):
    prose = "# Café notes\r\n\r\nOurs | to keep.\r\n"
    lab.write(REGISTER, prose.encode(encoding))
    forge.push()
    for branch, name in (("m", "019-sparse"), ("z", "cache"), ("a((b))", "odd")):
        forge.branch(branch)
        lab.experiment(name=f"experiments/{name}", prose="## Hypothesis\nIt | <b>holds</b>.\n\nMore.")
        forge.push()
    forge.branch("main")
    rows = lab("register", "--json").json["experiments"]
    assert [(row["number"], row["state"]) for row in rows] == [(20, "blocked"), (21, "pending"), (19, "pending")]
    text = (lab.folder / REGISTER).read_bytes().decode(encoding)
    assert text.startswith(prose)
    assert r"| 21 | cache | z | It \| &lt;b>holds&lt;/b>. | pending |" in text

    lab.write(REGISTER, (text + "Afterword").encode(encoding))
    forge.push()
    forge.git("push", "-q", "origin", ":z")
    forge.branch("b")
    lab.experiment(name="experiments/later")
    forge.push()
    pushed = lab("register", "--push", "--json").json
    assert {row["name"]: row["number"] for row in pushed["experiments"]} == {"odd": 20, "later": 22, "019-sparse": 19}
    assert git(forge.remote, "diff", "--name-only", "main~1", "main") == REGISTER
    assert not lab("register", "--push", "--json").json["changed"]
    assert {row["number"] for row in lab("status", "--json").json["experiments"]} == {19, 20, 22}
    forge.branch("main")
    forge.git("pull", "-q", "origin", "main")
    assert (lab.folder / REGISTER).read_bytes().decode(encoding).endswith("\r\nAfterword")


def test_unreviewed_results_come_first_and_a_lost_mark_costs_no_prose(forge, lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    lab("run", "trial", "--host", host.url)
    lab("results", "push")
    forge.branch("waiting")
    lab.experiment(name="later")
    forge.git("rm", "-rq", "--cached", "--ignore-unmatch", "trial")
    lab.write(".gitignore", ".screentest\ntrial")
    forge.push()
    first, second = lab("register", "--json").json["experiments"]
    assert (first["name"], first["state"], second["state"]) == ("trial", "rendered", "pending")
    assert first["gpu_s"] == pytest.approx(sum(record["timing"]["total_s"] for record in lab.records()), abs=0.01)

    # Once a branch brings what was run at a desk, it has one row.
    forge.branch("shared")
    lab.write(".gitignore", ".screentest")
    forge.push()
    listed = lab("register", "--json").json["experiments"]
    assert [row["branch"] for row in listed if row["name"] == "trial"] == ["shared"]

    damaged = (lab.folder / REGISTER).read_text().replace("<!-- end", "My words. <!-- and")
    lab.write(REGISTER, damaged)
    assert "marks" in lab("register", status=2).err
    assert (lab.folder / REGISTER).read_text() == damaged


def test_a_branch_outside_the_pattern_is_not_left_pending(forge, lab):
    lab.write("pipelines/vars.yml", "branch_pattern: exp/.*")
    forge.push()
    forge.branch("sparse")
    lab.experiment()
    forge.push()
    [row] = lab("status", "--json").json["experiments"]
    assert (row["state"], row["stage"]) == ("blocked", "listing")


def test_signed_commits_are_read_whatever_a_person_has_git_show(forge, lab, tmp_path):
    signature = "gpgsig -----BEGIN SSH SIGNATURE-----\n -----END SSH SIGNATURE-----"
    (tmp_path / "commit").write_text(forge.git("cat-file", "commit", "HEAD").replace("\n\n", f"\n{signature}\n\n"))
    forge.branch("main", forge.git("hash-object", "-wt", "commit", tmp_path / "commit"))
    forge.git("push", "-qf", "origin", "main")
    forge.branch("sparse")
    lab.experiment()
    forge.push()
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "log.showSignature", "GIT_CONFIG_VALUE_0": "true"}
    assert lab("status", "--json", env=env).json["experiments"][0]["state"] == "pending"


@given(st.lists(st.tuples(st.text(), st.text() | st.just("<!-- end of the screentest register -->")), unique=True))
def test_any_names_keep_their_numbers(keys):
    rows, numbers = [Row(*key, hypothesis=key[1]) for key in keys], {}
    give_numbers(rows, numbers)
    text = rewritten("Before", rows, numbers)
    assert numbers_in(text) == numbers_in(text.replace("\n", "\r")) == numbers
    assert len(set(numbers.values())) == len(keys)
    assert rewritten(text, rows, numbers) == text
