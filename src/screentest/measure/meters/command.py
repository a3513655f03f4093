"""A lab's own metrics: commands that screentest.toml names, which are told of a clip and print a number."""

import json
import logging
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

from pydantic import Field, ValidationError

from screentest.errors import BadInput, Problems, suggestion
from screentest.experiment.front_matter import Section
from screentest.experiment.graph import digest
from screentest.measure.cache import CachedResults
from screentest.measure.meter import Figures, MeasuredRender, Meter
from screentest.measure.metric import Metric, Value, Worse
from screentest.store.files import sha256_of

log = logging.getLogger(__name__)
_NAME = re.compile(r"(?!(capture|setting|speed_up)\.)[^\W\d][\w.-]{0,63}")
_COLUMNS = ("scene", "arm", "seed", "state", "cold", "shared", "n", "planned")  # of the CSV files
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LABS_OWN = re.compile(r"(SCREENTEST|IMMICH|COMFYUI|FLY|GIT|SSH)_.*", re.I)
_SOUNDS_SECRET = re.compile(r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|AUTH|CREDENTIAL|WEBHOOK|_PAT|_PWD)S?(_|$)", re.I)
_TAIL_BYTES, _MAX_QUOTED, _MIN_MASKED = 2**16, 200, 4
_MAX_NUMBER = 1e100  # so that sums over seeds cannot overflow
_MAX_TIMEOUTS = 3  # in a row; a night of clips would otherwise wait for a day


class OwnMetric(Section):
    command: Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(min_length=1)]
    worse: Worse = "either"
    words: str = ""
    unit: str = ""
    ratio: bool = False
    timeout_s: Annotated[float, Field(gt=0, le=86400)] = 600
    env: list[str] = []


def _last_lines(output: IO[bytes]) -> list[str]:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return [line.strip() for line in output.read().decode("utf-8-sig", "replace").splitlines() if line.strip()]


def _printed(lines: list[str]) -> Value:
    """Other lines may come before the number, since many tools chatter as they load."""
    if not lines:
        return Value(absent="its command printed no number")
    if not (_NUMBER.fullmatch(lines[-1]) and abs(float(lines[-1])) < _MAX_NUMBER):
        return Value(absent=f"its command's last line is not a number: {lines[-1][:_MAX_QUOTED]}")
    if any(map(_NUMBER.fullmatch, lines[:-1])):
        return Value(absent="its command printed more than one number")
    return Value(float(lines[-1]))


def _end(process: "subprocess.Popen[bytes]") -> None:
    """What it started ends with it, or a hung child would keep the GPU's memory."""
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _named_files(command: list[str], folder: Path) -> Iterator[Path]:
    """A word names a file by itself, after `=`, within a shell's script, or as a module. A folder names its files."""
    for word in dict.fromkeys(part for whole in command for part in (whole, *re.split(r"[\s=;'\"]+", whole))):
        module = word.replace(".", "/")
        yield from filter(os.path.isfile, (folder / name for name in (word, f"{module}.py", f"{module}/__main__.py")))
        if os.path.isdir(path := folder / word) and folder.resolve() in path.resolve().parents:  # noqa: PTH112
            yield from sorted(each for each in path.rglob("*") if each.is_file() and "__pycache__" not in each.parts)


class CommandMeter(Meter[Value]):
    def __init__(self, name: str, own: OwnMetric, folder: Path, in_pipeline: bool) -> None:
        self.name, self._own, self._folder, self._in_pipeline = f"metrics.{name}", own, folder, in_pipeline
        self.metrics = [Metric(name, own.words or name, own.unit, own.worse, own.ratio, kind="own")]
        self._timeouts = 0

    def warnings(self) -> Iterator[str]:
        program = self._own.command[0]
        if not shutil.which(self._folder / program if os.sep in program else program):
            yield f"{self.metrics[0].name} will be absent: its program {program} is not there, or cannot be run."

    def _said(self, output: IO[bytes]) -> list[str]:
        """A reason goes into reports, and a failed request often repeats its key."""
        secrets = (text for name, text in os.environ.items() if name in self._own.env or _SOUNDS_SECRET.search(name))
        lines = _last_lines(output)
        for secret in (secret for secret in secrets if len(secret) >= _MIN_MASKED):
            lines = [line if _NUMBER.fullmatch(line) else line.replace(secret, "***") for line in lines]
        return lines

    def _environment(self) -> dict[str, str]:
        def is_withheld(name: str) -> bool:
            is_suspect = self._in_pipeline and _SOUNDS_SECRET.search(name) and name not in self._own.env
            return bool(_LABS_OWN.fullmatch(name) or is_suspect)

        return {name: value for name, value in os.environ.items() if not is_withheld(name)}

    def _run(self, request: Mapping[str, object]) -> Value:
        with TemporaryFile() as stdin, TemporaryFile() as out, TemporaryFile() as err:
            stdin.write(json.dumps(request).encode() + b"\n")
            stdin.seek(0)
            streams: dict[str, Any] = {"stdin": stdin, "stdout": out, "stderr": err}
            try:
                process = subprocess.Popen(
                    self._own.command, cwd=self._folder, env=self._environment(), start_new_session=True, **streams
                )
            except OSError as error:
                return Value(absent=f"its command {self._own.command[0]} could not be started: {error.strerror}")
            try:
                status, self._timeouts = process.wait(self._own.timeout_s), 0
            except subprocess.TimeoutExpired:
                self._timeouts += 1
                return Value(absent=f"its command was stopped at its time limit of {self._own.timeout_s:g} s")
            finally:
                _end(process)
            if status:
                said = "".join(f": {line[:_MAX_QUOTED]}" for line in self._said(err)[-1:])
                return Value(absent=f"its command failed with status {status}{said}")
            return _printed(self._said(out))

    @cached_property
    def _method(self) -> object:
        """The files that the command names count by their bytes, so a pipeline's results count at a desk too."""
        return [self._own.command, list(map(sha256_of, _named_files(self._own.command, self._folder)))]

    def measure(self, render: MeasuredRender, baseline: MeasuredRender | None) -> Value:
        """Only a number is cached, so that a failure is tried again by the next run."""
        subject, clip = render.subject, render.clip
        facts = {
            "prompt": subject.prompt,
            "scene": subject.scene,
            "arm": subject.plain_arm,
            "setting": subject.setting,
            "seed": subject.seed,
        }
        read = [self._method, facts, list(subject.inputs.values()), baseline and baseline.subject.content_id]
        key = f"command.1({digest(read)[:32]})"
        entry = CachedResults(render.bench.store, subject.content_id)
        if isinstance(number := entry.read().get(key), float):
            return Value(number)
        if self._timeouts >= _MAX_TIMEOUTS:
            return Value(
                absent=f"its command was not tried, after {_MAX_TIMEOUTS} clips on which it passed its time limit"
            )
        log.info("Measuring %s of %s", self.metrics[0].name, clip.path.name)
        paths = {
            "clip": str(clip.path.absolute()),
            "baseline": baseline and str(baseline.clip.path.absolute()),
            "inputs": [str(path.absolute()) for path in subject.inputs],
            "files": [str(path.absolute()) for path in (*clip.pictures, clip.audio) if path],
        }
        value = self._run({**paths, **facts})
        if value.number is not None:
            entry.add({key: value.number})
        return value

    def of_render(self, render: MeasuredRender) -> Figures:
        return {self.metrics[0].name: render[self]}


def _problems(error: ValidationError) -> Iterator[str]:
    for each in error.errors():
        key = str(each["loc"][0]) if each["loc"] else ""
        if each["type"] == "extra_forbidden" and isinstance(each["input"], dict):
            yield f'a name with a dot goes in quotes, as in [metrics."vbench.{key}"].'
        elif each["type"] == "extra_forbidden":
            yield f"unknown key {key}.{suggestion(key, OwnMetric.model_fields)} Other settings go above the tables."
        elif key in ("", "command"):
            yield 'give a list of words, such as command = ["python", "tools/score.py"]. No shell is used.'
        else:
            yield f"{key}: {each['msg']}."


def own_meters(
    tables: object, taken: Collection[str], where: Path | str, folder: Path, in_pipeline: bool = False
) -> list[CommandMeter]:
    """Reads the `metrics` of a screentest.toml, whose commands run in `folder`."""
    if not isinstance(tables, dict):
        raise BadInput(f"{where}: write each metric as a table of its own, under [metrics.NAME].")
    problems, meters = Problems(), []
    for name, table in tables.items():
        if name in (*taken, *_COLUMNS) or not _NAME.fullmatch(name):
            problems.append(f"{where}: metrics.{name}: choose a name of letters, digits and _ that is not in use.")
        try:
            meters.append(CommandMeter(name, OwnMetric.model_validate(table), folder.absolute(), in_pipeline))
        except ValidationError as error:
            problems += (f"{where}: metrics.{name}: {problem}" for problem in _problems(error))
    problems.raise_if_any()
    return meters
