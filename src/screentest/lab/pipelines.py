"""Sets and triggers the pipelines, and adds GPUs to their pool."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.concourse.documents import YamlMap, texts
from screentest.concourse.fly import Fly, open_fly, pipeline_ref
from screentest.concourse.layout import BASE, BASE_PIPELINE, GROUP, PARENT_JOB, VARS, read_vars
from screentest.concourse.lint import lint
from screentest.errors import BadInput, Problems, ServiceFailed, suggestion
from screentest.git.locks import add_lock
from screentest.lab.lab import Lab, open_lab
from screentest.render.address import Address, parse_address
from screentest.settings import settings_from


def unfilled(values: YamlMap) -> list[str]:
    """Returns the vars that are still placeholders."""
    placeholder = re.compile(r"(?<![\w-])example\.org\b")
    return [str(name) for name, value in values.items() if any(map(placeholder.search, texts(value)))]


def set_base(folder: Path, target: str | None) -> bool:
    """Returns whether that changed it."""
    problems = Problems()
    with problems.gather():
        lint(folder)
    with problems.gather():
        values, _ = read_vars(folder)
        advice = "is still the example.org placeholder. Put in your own."
        problems += [f"{values.at(name)}: {name} {advice}" for name in unfilled(values)]
    with problems.gather():
        fly = open_fly(target)
    problems.raise_if_any()
    base, var_file = (str(folder.absolute() / path) for path in (BASE, VARS))
    # Its diff is not shown: the old side may hold a secret that was once baked in.
    said = fly.run("set-pipeline", "--non-interactive", "-p", BASE_PIPELINE, "-c", base, "-l", var_file)
    fly.run("unpause-pipeline", "-p", BASE_PIPELINE)
    return "no changes to apply" not in said


def trigger(fly: Fly, branch: str, job: str) -> tuple[str, str]:
    """Returns the job as fly names it, and the number of the new build."""
    instances = {
        name: row
        for row in fly.rows("pipelines")
        if row["name"] == GROUP
        and isinstance(name := row.get("instance_vars", {}).get("branch"), str)
        and len(row["instance_vars"]) == 1
    }
    ref = pipeline_ref(GROUP, {"branch": branch})
    if branch not in instances:
        raise BadInput(
            f"The branch {branch} has no instance.{suggestion(branch, instances)} Push it with an experiment of its "
            f"own, then see: {fly.command('watch', '-j', f'{BASE_PIPELINE}/{PARENT_JOB}')}"
        )
    if instances[branch]["paused"]:
        raise BadInput(
            f"{ref} is paused, so a build would only wait. Run: {fly.command('unpause-pipeline', '-p', ref)}"
        )
    if not (started := re.search(r"#([\d.]+)\s*$", fly.run("trigger-job", "-j", f"{ref}/{job}"))):
        raise ServiceFailed(f"fly did not say which build it started. See: {fly.command('builds', '-p', ref)}")
    return f"{ref}/{job}", started[1]


@contextmanager
def passing_lab(repository: str | None) -> Iterator[Lab]:
    """What these commands read is small, so no store is started for it."""
    with TemporaryDirectory() as folder:
        yield open_lab(settings_from(store=folder, repository=repository))


def gpu_address(url: str) -> Address:
    try:
        address = parse_address(url)
    except BadInput:
        raise BadInput("The GPU's URL is not a URL. Give that of its ComfyUI, such as http://gpu1:8188.") from None
    if address.headers or address.query:
        raise BadInput(
            "The GPU's URL goes into git, so it may hold no login and no query. Keep a header in the credential "
            "manager, and pass it to the tasks as the param COMFYUI_HEADER."
        )
    return address


def add_gpu(name: str, url: str, repository: str | None) -> Address:
    address = gpu_address(url)
    with passing_lab(repository) as lab:
        add_lock(lab.mirror, name, address.url)
    return address
