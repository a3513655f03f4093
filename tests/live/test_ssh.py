"""The deploy key and the pinned host key, against a real sshd."""

import os
import subprocess

import pytest
import yaml

from tests.support.commands import ROOT
from tests.support.forge import git
from tests.support.ssh_forge import SshForge, new_key

pytestmark = [pytest.mark.live, pytest.mark.usefixtures("_without_docker")]


@pytest.fixture
def server(tmp_path):
    with SshForge(tmp_path / "forge").serving() as server:
        yield server


def test_lab_up_pins_the_host_and_asks_for_its_deploy_key_until_that_may_push(lab, server, tmp_path):
    git(tmp_path, "clone", "-q", server.remote, lab.folder)

    def up(*more):
        arguments = "--image", "lab.test/screentest:1", "--gpu", "gpu1:8188", "--repository", server.url, *more
        said = lab("lab", "up", *arguments, "--json", status=1).json
        return said, [chore["kind"] for chore in said["left"]]

    first, left = up()
    assert left == ["deploy_key", "concourse"]
    assert yaml.safe_load(git(server.remote, "show", "main:pipelines/vars.yml"))["host_key"] == server.host_key
    listed = subprocess.check_output(["ssh-keygen", "-lf", server.folder / "host.pub"], text=True)
    assert first["host_key_fingerprint"] in listed.split()
    server.allow(first["public_key"])
    assert up()[1] == ["concourse"]
    assert up("--host-key", new_key(tmp_path / "another"))[1] == ["host_key", "concourse"]
    assert server.host_key in git(server.remote, "show", "main:pipelines/vars.yml")


@pytest.mark.parametrize("is_the_one", [True, False])
def test_every_step_believes_only_the_pinned_host(forge, server, tmp_path, is_the_one):
    forge.git("push", "-q", server.remote, "main")
    server.allow(new_key(key := tmp_path / "deploy"))
    pinned = server.host_key if is_the_one else new_key(tmp_path / "another")
    forge.vars |= {"repository": server.url, "git_private_key": key.read_text(), "host_key": pinned}
    status = 0 if is_the_one else 3
    base = forge.build()
    for said in (base.check("branches", status=status), base.task("site", status)):
        assert ("host key is not the known one" in said.err) != is_the_one

    # The git resource writes this setting, and an ssh configuration that believes any host.
    lax = f"-oStrictHostKeyChecking=no -oUserKnownHostsFile={os.devnull} -oBatchMode=yes -i {key}"
    for file in ("pipelines/base.yml", "branch-pipeline-template.yml"):
        resources = yaml.safe_load((ROOT / file).read_text())["resources"]
        for source in (each["source"] for each in resources if each["type"] == "git"):
            [command] = [each["value"] for each in source["git_config"] if each["name"] == "core.sshCommand"]
            ssh = f'set -- {lax} "$@"; {command.replace("((host_key))", pinned)}'
            done = subprocess.run(["git", "-c", f"core.sshCommand={ssh}", "ls-remote", server.url], capture_output=True)
            assert (b"refs/heads/main" in done.stdout) == is_the_one, done.stderr
