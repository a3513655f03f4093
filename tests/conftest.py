import os
import shutil
import sys

import pytest
from hypothesis import settings

from tests.support.commands import Lab
from tests.support.faulty_host import FaultyHost
from tests.support.forge import Forge
from tests.support.immich import Account, StandIn
from tests.support.receiver import Receiver

REAL_IMMICH = os.environ.get("IMMICH_URL"), os.environ.get("IMMICH_API_KEY")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--live", action="store_true", help="run the live and slow tests too; a skipped live one then fails"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("live"):
            item.add_marker(pytest.mark.xdist_group("live"))  # one worker, so one server
        if not config.getoption("--live") and any(map(item.get_closest_marker, ("live", "slow"))):
            item.add_marker(pytest.mark.skip(reason="run scripts/test --live"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.get_closest_marker("live") and item.config.getoption("--live"):
        report.outcome, report.longrepr = "failed", f"a live test was skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _no_personal_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("COMFYUI_", "IMMICH_", "SCREENTEST_")):
            monkeypatch.delenv(name)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.close()


@pytest.fixture
def forge(tmp_path, lab):
    return Forge(tmp_path, lab)


@pytest.fixture
def host(tmp_path):
    host = FaultyHost(tmp_path / "host")
    with host.serving():
        yield host
        host.release.set()


@pytest.fixture
def receiver():
    with Receiver().serving() as server:
        yield server


@pytest.fixture
def stand_in(request):
    with StandIn(getattr(request, "param", "3.0.3")).serving() as server:
        yield server


@pytest.fixture(params=[pytest.param("2.7.5", marks=pytest.mark.slow), "3.0.3", *["real"] * all(REAL_IMMICH)])
def immich(request):
    if request.param != "real":
        with StandIn(request.param).serving() as server:
            yield server.account
    elif (account := Account(*REAL_IMMICH)).call("GET", "api-keys/me")["name"] == "screentest-tests":
        yield account
    else:
        pytest.skip("this Immich is not marked for tests: its key is not named screentest-tests")


@pytest.fixture(scope="session")
def comfyui(tmp_path_factory):
    from tests.live.comfyui.server import ComfyUI

    server = ComfyUI(tmp_path_factory.mktemp("comfyui"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture
def _without_the_extra(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.fixture
def _without_docker(monkeypatch, tmp_path):
    """Otherwise `lab up` would start a Concourse on a machine that has Docker, or use a person's own."""
    (docker := tmp_path / "no-docker/docker").parent.mkdir()
    docker.symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{docker.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("FLY_TARGET", raising=False)
