"""The lab's store and screentest.toml are found from any folder in the lab."""

import pytest

from screentest.errors import BadInput
from screentest.settings import settings_from
from tests.support.graphs import blurred, noise

INNER = "experiments/blur"


@pytest.fixture
def _inside(lab, monkeypatch):
    lab.experiment(name=INNER, baseline=noise(), blur=blurred())
    monkeypatch.chdir(lab.folder / INNER)


@pytest.mark.usefixtures("_inside")
@pytest.mark.parametrize(
    ("files", "store"),
    [
        ({}, ".screentest"),
        ({".git": ""}, ".screentest"),
        ({".git": "", "../screentest.toml": "store = 'beyond'"}, ".screentest"),
        ({"../.screentest/x": "", "screentest.toml": ""}, ".screentest"),
        ({"screentest.toml": "store = 'kept/here'"}, "kept/here"),
        ({"screentest.toml": "store = 'kept'", ".screentest/x": ""}, "kept"),
        ({"screentest.toml": "store = 'kept'", f"{INNER}/.screentest/x": ""}, f"{INNER}/.screentest"),
    ],
)
def test_the_store_is_the_labs_unless_the_working_folder_has_one(lab, files, store):
    for name, text in files.items():
        lab.write(name, text)
    assert settings_from().open_store().root == lab.folder / store
    assert settings_from(store="mine").open_store().root == lab.folder / INNER / "mine"


@pytest.mark.usefixtures("_inside")
def test_paths_in_the_file_count_from_its_folder(lab):
    lab.write("models/detr/config.json", "")
    lab.write("screentest.toml", "comfyui_ca_file = 'ca.pem'\ndetector = 'models/detr'\nimage_model = 'some/name'")
    found = list(map(settings_from().get, ("comfyui_ca_file", "detector", "image_model")))
    assert found == [str(lab.folder / "ca.pem"), str(lab.folder / "models/detr"), "some/name"]


@pytest.mark.usefixtures("_inside")
def test_a_file_in_a_folder_that_anyone_can_write_is_not_the_labs(lab):
    lab.write("screentest.toml", "comfyui_url = 'http://127.0.0.1:1'")
    lab.folder.chmod(0o1777)
    assert settings_from().get("comfyui_url") is None


@pytest.mark.usefixtures("_inside")
def test_a_store_in_the_home_folder_does_not_take_in_other_labs(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder.parent))
    lab.write("../.screentest/x", "")
    assert settings_from().open_store().root == lab.store


@pytest.mark.usefixtures("_inside")
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('store = "~no-such-user/store"', "~no-such-user is nobody's home folder"),
        ('store = "loop/store"', "a link that leads nowhere"),
        (r'store = "D:\temp"', "single quotes"),
        (r'store = "C:\Users"', "single quotes"),
    ],
)
def test_a_store_that_cannot_be_meant_is_refused(lab, line, words):
    (lab.folder / "loop").symlink_to("loop")
    lab.write("screentest.toml", line)
    with pytest.raises(BadInput, match=words):
        settings_from().open_store()


def test_nothing_is_rendered_again_from_another_folder(lab, host):
    lab.experiment(name=INNER, baseline=noise(), blur=blurred())
    lab.write("screentest.toml", f"store = 'kept'\ncomfyui_url = '{host.url}'")
    lab("render", INNER)
    assert lab("check", ".", "--json", cwd=lab.folder / INNER).json["plan"]["reused"] == 2
    assert lab("check", lab.folder / INNER, "--json", cwd=lab.folder.parent).json["plan"]["reused"] == 2


def test_a_labs_own_command_is_looked_for_in_the_labs_folder(lab):
    lab.experiment("gates: {mine: 1}", name=INNER, baseline=noise())
    lab.write("score.sh", "#!/bin/sh").chmod(0o755)
    lab.write("screentest.toml", "[metrics.mine]\ncommand = ['./score.sh']")
    assert not lab("check", ".", "--json", cwd=lab.folder / INNER).json["warnings"]
    assert "no metric is named mine" in lab("check", lab.folder / INNER, cwd=lab.folder.parent, status=2).err
