"""Packs without kernels. tests/live/test_host_kernels.py builds some."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.commands import ROOT
from tests.support.packs import Machine, contents, program, wheel, write


@pytest.fixture
def machine(lab):
    return Machine(lab)


def test_a_pack_stays_at_its_commit_and_comes_back_offline(machine):
    origin = machine.origin({"nodes/a.py": "one", "run.sh": ""})
    (origin.folder / "run.sh").chmod(0o755)
    (origin.folder / "link").symlink_to("nodes/a.py")
    origin.git("submodule", "add", machine.origin({"deep.h": "deep"}, "vendored").url, "third_party")
    pinned = origin.commit({})
    machine("add", origin.url, env={"GIT_ALLOW_PROTOCOL": "file"})
    assert machine.stamp() == {"format": 1, "url": origin.url, "commit": pinned, "kernels": []}
    before = contents(machine.nodes)
    assert before["pack/third_party/deep.h"] == b"deep"
    origin.commit({"nodes/a.py": "two"})
    assert not machine("sync", "--json").json["packs"][0]["changed"]

    machine.go_offline()
    shutil.rmtree(machine.nodes)
    assert [kind for kind, _ in machine.drift()] == ["absent"]
    assert not machine.nodes.exists()
    assert machine("sync", "--json").json["packs"][0]["changed"]
    assert contents(machine.nodes) == before
    assert os.access(machine.nodes / "pack/run.sh", os.X_OK)
    assert (machine.nodes / "pack/link").is_symlink()
    machine("status")


def test_a_ref_is_a_branch_a_tag_or_a_commit_and_settings_survive_it(machine):
    origin = machine.origin({"old/gone.py": "", "turns": "a file"})
    first = origin.head
    origin.git("tag", "-a", "v1", "-m", "v1")
    origin.git("switch", "-c", "feature/x")
    write(origin.folder, {"turns": None})
    second = origin.commit({"old/gone.py": None, "turns/inner.py": ""})
    origin.git("switch", "--detach")
    pulled = origin.commit({"pulled.py": ""})
    origin.git("update-ref", "refs/pull/1/head", pulled)
    origin.git("switch", "main")
    machine("add", origin.url, "--arch", "8.6", "--build", "none")
    machine.manifest.write_text(machine.manifest.read_text() + "keep = 'x'  # ask Ana\n")
    for ref, commit in [("feature/x", second), ("v1", first), (second[:7], second), (pulled, pulled), (first, first)]:
        assert machine("add", origin.url, "--ref", ref, "--json").json["packs"][0]["set_aside"] is None
        assert machine.stamp()["commit"] == commit
        assert (machine.nodes / "pack/old").exists() == (machine.nodes / "pack/turns").is_file() == (commit == first)
    text = machine.manifest.read_text()
    assert "# ask Ana" in text
    assert tomllib.loads(text)["packs"] == [
        {"url": origin.url, "commit": first, "arch": ["86"], "build": "none", "keep": "x"}
    ]
    assert "no branch, tag or commit v9" in machine("add", origin.url, "--ref", "v9", status=2).err
    assert machine.manifest.read_text() == text

    machine.manifest.write_text(text.replace(first, second))
    assert ("commit", f"{first} is installed") in machine.drift()
    machine("sync")
    assert machine.stamp()["commit"] == second


def test_a_new_library_takes_the_old_ones_self_test_with_it(machine):
    ignored = "native/*.json\nconfig.json\n*.bin\n"
    origin = machine.origin({"native/bin/k.so": "one", "selftest.py": "", ".gitignore": ignored})
    machine("add", origin.url, "--build", "none")
    machine.manifest.write_text(machine.manifest.read_text() + "keep = ['native/mine.json', 'selftest.json']\n")
    results = {"native/selftest.json": b"passed", "native/verdict.json": b"passed", ".self_test_ok": b""}
    others = {"native/mine.json": b"", "config.json": b"", "native/model.bin": b""}
    write(pack := machine.nodes / "pack", results | others)
    machine("status")
    origin.commit({"nodes.py": ""})
    machine("add", origin.url)
    assert contents(pack).items() >= (results | others).items()

    origin.commit({"native/bin/k.so": "two"})
    assert "old library" in machine("add", origin.url).err
    assert contents(next(machine.state.glob("set-aside/*"))) == results
    assert contents(pack).keys() & (results | others).keys() == others.keys()
    machine("status")


def test_drift_is_mended_and_nothing_of_a_persons_is_lost(machine):
    origin = machine.origin({"a.py": "ours", "b.py": "", "c": "", ".gitignore": "logs/\n*.so\n!"})
    machine("add", origin.url)
    pack = machine.nodes / "pack"
    write(pack, {"__pycache__/a.pyc": "", "logs/run.txt": "written at run time"})
    machine("status")
    write(pack, {"a.py": "mine", "b.py": None, "c": None, "c/d": "in the way", "x.so": "stray", "ckpts/m.bin": "big"})
    assert machine.drift() == {("edited", "a.py"), ("missing", "b.py"), ("missing", "c")} | {
        ("extra", name) for name in ("c/d", "x.so", "ckpts/m.bin")
    }
    assert "set-aside" in machine("sync").err
    assert contents(next(machine.state.glob("set-aside/*"))) == {
        "a.py": b"mine",
        "x.so": b"stray",
        "c/d": b"in the way",
    }
    assert machine.drift() == {("extra", "ckpts/m.bin")}

    origin.commit({"a.py": "newer", "settings.json": "default", "models/.keep": ""})
    machine("add", origin.url)
    machine.manifest.write_text(machine.manifest.read_text() + 'keep = ["ckpts/", "settings.json", "models"]')
    write(pack, {"settings.json": "tuned"})
    shutil.rmtree(pack / "models")
    (pack / "models").symlink_to(machine.bin)
    machine("status")
    machine("sync")
    kept = [(pack / name).read_text() for name in ("a.py", "settings.json", "ckpts/m.bin", "logs/run.txt")]
    assert kept == ["newer", "tuned", "big", "written at run time"]
    assert (pack / "models").is_symlink()


def test_other_peoples_folders_are_left_alone_even_under_a_packs_name(machine):
    theirs = {"pack/__init__.py": b"theirs", "other/__init__.py": b"theirs"}
    write(machine.nodes, theirs)
    origin = machine.origin({})
    assert "pack.disabled" in machine("add", origin.url, status=2).err
    assert contents(machine.nodes) == theirs
    assert not machine.manifest.exists()

    (machine.nodes / "pack").rename(machine.nodes / "pack.disabled")
    machine("add", origin.url)
    machine("add", machine.origin({}, "second").url)
    assert machine("status", "--json").json["unlisted"] == ["other", "pack.disabled"]
    for name in ("pack", "second"):
        shutil.rmtree(machine.nodes / name)
    (machine.nodes / "pack").symlink_to("other")
    machine("sync", status=2)
    assert [kind for kind, _ in machine.drift()] == ["unmanaged"]
    assert contents(machine.nodes / "other") == {"__init__.py": b"theirs"}


def test_a_volume_mounted_inside_a_pack_does_not_stop_it_healing(machine):
    machine("add", machine.origin({"a.py": "ours"}).url)
    machine.manifest.write_text(machine.manifest.read_text() + 'keep = "ckpts/"')
    shutil.rmtree(machine.nodes)
    write(machine.nodes, mounted := {"pack/ckpts/m.bin": b"big", "pack/ckpts/model.py": b"theirs"})
    machine("sync")
    assert contents(machine.nodes).items() > {**mounted, "pack/a.py": b"ours"}.items()
    machine("status")


def test_another_spelling_never_makes_a_second_copy(machine):
    origin = machine.origin({}, "Pack")
    write(machine.nodes, {"pack/__init__.py": "as ComfyUI's manager names it"})
    assert "pack.disabled" in machine("add", origin.url, status=2).err
    shutil.rmtree(machine.nodes)
    machine("add", origin.url, "--build", "none")
    (respelled := origin.folder.with_name("PACK.git")).symlink_to(origin.folder)
    newer = origin.commit({})
    machine("add", respelled.as_uri())
    assert "beside Pack" in machine("add", machine.origin({}, "fork/pack").url, status=2).err
    assert tomllib.loads(machine.manifest.read_text())["packs"] == [
        {"url": origin.url, "commit": newer, "build": "none"}
    ]
    machine.manifest.unlink()
    assert "Pack.disabled" in machine("add", respelled.as_uri(), status=2).err
    assert [path.name for path in machine.nodes.iterdir()] == ["Pack"]


def test_a_fork_of_an_installed_pack_with_a_name_in_another_script(machine):
    origin = machine.origin({".screentest-pack.json": "{}", ".screentest-files.json": "{}"}, "मेरे नोड (2)")
    machine("add", origin.folder)
    machine("status")
    assert machine.stamp("मेरे नोड (2)")["commit"] == origin.head
    origin.commit({"__init__.py": None})
    assert "ComfyUI will not load it" in machine("add", origin.folder).err


def test_a_link_in_a_pack_does_not_lead_a_build_outside_it(machine):
    write(outside := machine.lab.folder / "outside", theirs := {"libk.so": b"theirs", "setup.py": b""})
    origin = machine.origin({"setup.py": "open('libk.so', 'w').close()"})
    (origin.folder / "bin").symlink_to(outside)
    origin.commit({})
    program(machine.bin, "nvcc", "echo 'release 13.0'")
    program(machine.bin, "cuobjdump", "true")
    for flag in ("--source", "--destination"):
        words = origin.url, flag, "bin", "--arch", "86", "--python", sys.executable
        assert "leaves the pack" in machine("add", *words, status=2, env={"CUDA_HOME": str(machine.bin.parent)}).err
    assert contents(outside) == theirs


def test_a_damaged_cache_is_never_installed(machine):
    origin = machine.origin({"a.py": "whole"})
    machine("add", origin.url)
    for path in machine.state.rglob("a.py"):
        path.write_text("wh")
    assert [kind for kind, _ in machine.drift()] == ["uncached"]
    machine("sync", status=3, env={"PATH": str(machine.bin)})
    assert (machine.nodes / "pack/a.py").read_text() == "whole"
    shutil.rmtree(machine.nodes)
    machine("sync")
    assert (machine.nodes / "pack/a.py").read_text() == "whole"


def test_a_password_reaches_git_and_nothing_else(machine):
    origin = machine.origin({}, "say hi")
    url = 'https://me:hunter2@lab.test/a"b\\c/say hi.git'
    rewrite = {"COUNT": "1", "KEY_0": f"url.{origin.folder}.insteadOf", "VALUE_0": url}
    said = machine("add", url, "--json", env={f"GIT_CONFIG_{key}": value for key, value in rewrite.items()})
    assert machine.stamp("say hi")["url"] == url.replace("me:hunter2@", "")
    assert "hunter2" not in said.out + said.err
    assert not any(b"hunter2" in content for content in contents(machine.folder).values())
    machine("status")


def test_our_own_pack_follows_the_installed_screentest(machine, monkeypatch):
    from screentest.host import commands as stage

    machine("add", "screentest")
    assert (machine.nodes / "screentest/__init__.py").read_bytes() == (ROOT / "comfy_nodes/__init__.py").read_bytes()
    old = machine.stamp("screentest")["commit"]
    machine("add", "screentest", "--ref", old[:7])
    assert "follows the installed" in machine("add", "screentest", "--ref", "main", status=2).err
    write(machine.lab.folder / "upgraded/comfy_nodes", {"__init__.py": "newer"})
    monkeypatch.setattr(stage, "packaged", (machine.lab.folder / "upgraded").joinpath)
    assert stage.ComfyFolder(machine.folder, None, None).sync()[0].set_aside is None
    assert sorted(path.name for path in machine.nodes.glob("screentest/[!.]*")) == ["__init__.py"]
    assert machine.stamp("screentest")["commit"] != old


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("format = 2", "Upgrade"),
        ("packs = []", "Put `format = 1`"),
        ("format = 1\n[[packs]\n", "line 2"),
        ("format = 1\n[[packs]]\nurl = 'a/b'\ndest = 'x'", "pack 1 dest: unknown key"),
        ("format = 1\n[[packs]]\nurl = 'a/b'\ncommit = 'main'", "whole commit id"),
        ("format = 1\n[[packs]]\nurl = 'a/b'\ndestination = '../x'", "inside the pack"),
        ("format = 1\n[[packs]]\nurl = 'a/..'", "name the pack's folder"),
        ("format = 1\n[[packs]]\nurl = 'https://me:hunter2@lab.test/b'", "holds a secret"),
        ("format = 1\n[[packs]]\nurl = 'a/b'\n[[packs]]\nurl = 'c/b.git'", "two packs are named b"),
    ],
)
def test_a_bad_manifest_is_explained_and_kept(machine, text, said):
    write(machine.state, {"packs.toml": text})
    error = machine("add", "screentest", status=2).err
    assert said in error
    assert "hunter2" not in error
    assert machine.manifest.read_text() == text
    assert not machine.nodes.exists()


def test_bad_arguments_say_what_to_do(machine):
    origin = machine.origin({"CMakeLists.txt": "", "k.cu": ""})
    assert "does not exist" in machine("status", status=2).err
    assert "would vanish" in machine("add", origin.url, "--state", machine.nodes / "x", status=2).err
    assert "not a GPU architecture" in machine("add", origin.url, "--arch", "3090", status=2).err
    assert "--arch 86" in machine("add", origin.url, status=2).err
    assert "no nativ/CMakeLists.txt" in machine("add", origin.url, "--source", "nativ", status=2).err
    assert "no working bin/nvcc" in machine("add", origin.url, "--arch", "86", status=2, env={"CUDA_HOME": "x"}).err
    assert "git clone failed" in machine("add", origin.url + "x", "--json", status=3).json["errors"][0]
    assert not machine.manifest.exists()


def test_the_selftest_names_a_host_without_the_probe(machine, host):
    assert "has no probe" in machine("selftest", "--host", host.url, status=1).out


def test_the_selftest_fails_without_a_gpu_or_with_an_old_driver(machine):
    assert "shows no GPU" in machine("selftest", status=1).out
    machine.plug_in("NVIDIA GeForce RTX 3090, 8.6, 550.54.14")
    program(machine.bin, "nvcc", "echo 'Cuda compilation tools, release 13.0, V13.0.88'")
    checks = machine("selftest", "--json", status=1, env={"CUDA_HOME": str(machine.bin.parent)}).json["checks"]
    assert [check["passed"] for check in checks[:4]] == [True, False, None, None]
    assert "RTX 3090, sm_86" in checks[0]["detail"]
    assert "need 580 or later" in checks[1]["detail"]


@pytest.mark.slow
def test_requirements_go_around_torch_and_come_back_offline(machine):
    torch = wheel(machine.lab.folder / "image", "torch", "2.0+cu128")
    wheel(machine.index, "torch", "9.0")
    wheel(machine.index, "helper", "1.0", "torch", "deep")
    wheel(machine.index, "helper", "2.0", "torch>=9", "deep")
    wheel(machine.lab.folder / "other", "deep", "7.0")
    direct = wheel(machine.lab.folder / "origins/files", "direct", "1.0")
    machine.new_python(torch, wheel(machine.index, "deep", "1.0"))
    lines = ["Torch==9.0  # new", "-f ../other", "-r more.txt", direct.as_uri(), "absent; python_version < '3'"]
    said = machine("add", machine.origin({"requirements.txt": "\r\n".join(lines), "more.txt": "helper"}).url).err
    assert "torch stays 2.0+cu128" in said
    assert "passed over" in said
    wanted = ["2.0+cu128 from image", "1.0 from index", "1.0 from index", "1.0 from files"]
    assert [machine.imported(name) for name in ("torch", "helper", "deep", "direct")] == wanted

    machine.go_offline()
    machine.new_python(torch)
    assert machine.drift() == {("requirement", "helper"), ("requirement", "direct==1.0")}
    machine("sync")
    assert [machine.imported(name) for name in ("torch", "helper", "deep", "direct")] == wanted
    machine("status")


@pytest.mark.parametrize(("needs", "status"), [("torch>=9", 3), ("cudnn>=2", 3), ("torch @ {source}", 2)])
def test_a_dependency_cannot_replace_torch_or_its_libraries(machine, needs, status):
    image = machine.lab.folder / "image"
    toolkit = wheel(image, "toolkit", "1.0", "cudnn==1.0.*; extra == 'dnn'")
    machine.new_python(wheel(image, "torch", "2.0", "toolkit[dnn]==1.0"), toolkit, wheel(image, "cudnn", "1.0"))
    wheel(machine.index, "torch", "9.0")
    wheel(machine.index, "cudnn", "2.0")
    source = machine.lab.folder / "source"  # of another build of the very same version
    rebuilt = wheel(source, "torch", "2.0").name
    backend = f"import shutil\ndef build_wheel(to, *_, **__):\n    shutil.copy({rebuilt!r}, to)\n    return {rebuilt!r}"
    settings = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
    write(source, {"backend.py": backend, "pyproject.toml": settings})
    wheel(machine.index, "helper", "1.0", needs.format(source=source.as_uri()))
    assert "torch" in machine("add", machine.origin({"requirements.txt": "helper"}).url, status=status).err
    assert [machine.imported(name) for name in ("torch", "cudnn", "helper")] == ["2.0 from image", "1.0 from image", ""]
    assert not machine.manifest.exists()


def test_a_python_without_torch_is_used_only_when_named_and_is_then_remembered(machine):
    machine.new_python(wheel(machine.index, "helper", "1.0"))
    origin, alone = machine.origin({"requirements.txt": "helper"}), {"PATH": str(machine.bin)}
    (machine.bin / "git").symlink_to(shutil.which("git"))
    assert "--python" in machine("add", origin.url, status=2, env=alone).err
    machine("add", "screentest")
    machine("add", origin.url, "--python", "Comfy UI/.venv/bin/python")
    machine("status", env=alone)


def test_the_entry_point_heals_quickly_and_starts_comfyui_whatever_happens(machine):
    program(machine.bin, "screentest", f'exec {sys.executable} -X importtime -m screentest "$@"')

    def start():
        command = [ROOT / "deploy/comfyui/entrypoint.sh", "ls", "-a", "."]
        return subprocess.run(command, cwd=machine.folder, env=env, capture_output=True, text=True, check=True)

    env = {**machine.env, "SCREENTEST_HOST_STATE": str(machine.lab.folder / "volume")}
    assert "Starting ComfyUI anyway" in start().stderr
    machine("add", machine.origin({}).url, env=env)
    shutil.rmtree(machine.nodes)
    started = start()
    assert started.stdout.splitlines()[-1] == "custom_nodes"
    imported = {line.split()[-1] for line in started.stderr.splitlines()}
    assert imported & {"typer", "av", "cv2", "numpy"} == {"typer"}
