"""Starts the shipped Concourse with Docker, and logs fly in to it."""

import logging
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import requests
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from screentest.concourse.fly import Fly
from screentest.concourse.health import usable_workers
from screentest.errors import BadInput, ServiceFailed
from screentest.lab.setup.secrets import Secrets
from screentest.lab.setup.shipped import COMPOSE
from screentest.store.files import atomically

log = logging.getLogger(__name__)
TARGET = "screentest"
_DATABASE = "screentest-concourse_database"
_until_started = retry(
    retry=retry_if_exception_type(ServiceFailed), stop=stop_after_delay(300), wait=wait_fixed(2), reraise=True
)


def _succeeds(*arguments: str) -> bool:
    return not subprocess.run(["docker", *arguments], stdin=subprocess.DEVNULL, capture_output=True).returncode


def has_docker() -> bool:
    return bool(shutil.which("docker")) and _succeeds("compose", "version") and _succeeds("info")


def refuse_another_labs_database(secrets: Secrets) -> None:
    """New passwords would lock the running Concourse out of its database."""
    if not secrets.env().get("DB_PASSWORD") and _succeeds("volume", "inspect", _DATABASE):
        raise BadInput(
            f"Docker has a screentest Concourse already, and {secrets.env_file} lacks its passwords. Run this in the "
            "checkout that started it, or bring its .env here, or pass --target."
        )


def _compose(folder: Path, secrets: Secrets, *arguments: str) -> str:
    held = secrets.env()  # A variable of the shell would win over these.
    done = subprocess.run(
        ["docker", "compose", "-f", str(folder / COMPOSE), *arguments],
        env={name: value for name, value in os.environ.items() if name not in held},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = " ".join(done.stderr.splitlines()[-3:])
        for value in secrets.values():
            said = said.replace(value, "***")
        raise ServiceFailed(f"docker compose {arguments[0]} failed: {said}")
    return done.stdout


@_until_started
def _download_fly(url: str, path: Path) -> None:
    arch = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "amd64"
    try:
        reply = requests.get(f"{url}/api/v1/cli", {"platform": sys.platform, "arch": arch}, timeout=120)
        reply.raise_for_status()
    except requests.RequestException:
        raise ServiceFailed(
            f"Concourse at {url} does not hand out fly. See: docker compose -f {COMPOSE} logs"
        ) from None
    with atomically(path) as scratch:
        scratch.write_bytes(reply.content)
        scratch.chmod(0o755)


@_until_started
def _await_worker(fly: Fly) -> None:
    if not usable_workers(fly.rows("workers")):
        raise ServiceFailed(f"Concourse's worker has not come up. See: docker compose -f {COMPOSE} logs")


def start(folder: Path, secrets: Secrets) -> Fly:
    log.info("Starting Concourse with Docker. The first time, that takes minutes.")
    _compose(folder, secrets, "up", "--detach")
    url = "http://" + _compose(folder, secrets, "port", "concourse", "8080").strip().replace("0.0.0.0", "127.0.0.1")
    if not shutil.which("fly"):
        if not (path := Path.home() / ".local/bin/fly").exists():
            _download_fly(url, path)
        log.info("fly is at %s. Put that folder on your PATH.", path)
        os.environ["PATH"] += os.pathsep + str(path.parent)
    fly = Fly(TARGET)
    _until_started(fly.run)("login", "-c", url, "-u", "admin", f"--password={secrets.env()['ADMIN_PASSWORD']}")
    _await_worker(fly)
    return fly
