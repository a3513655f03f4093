"""What the detector saw is cached in the store, and is read there without the extra."""

import json
import logging
import math
import os
import shlex
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from screentest import __version__
from screentest.errors import BadInput, suggestion
from screentest.measure.meter import Bench, MeasuredRender
from screentest.measure.meters.adherence.counting import count
from screentest.measure.meters.adherence.labels import COCO, PEOPLE
from screentest.measure.meters.adherence.record import METHOD_VERSION, Adherence, Survey
from screentest.measure.meters.adherence.sampling import Detects, survey
from screentest.settings import FILE, Settings
from screentest.store.files import id_of, sha256_of
from screentest.store.store import read_record, write_record

log = logging.getLogger(__name__)
_EXTRA = ("timm", "torch", "torchvision", "transformers")
_DEFAULT_DETECTOR = "facebook/detr-resnet-50"


def _detector_in(settings: Settings) -> tuple[str, float]:
    """Returns the detector's name or folder, and the CPU seconds that it may spend on a clip."""
    name, budget = settings.get("detector") or _DEFAULT_DETECTOR, settings.get("detector_cpu_s")
    with suppress(ValueError):
        if 0 < (seconds := float(budget or 60)) < math.inf:
            return os.path.expanduser(name), seconds  # noqa: PTH111 (a name is not a path)
    raise BadInput(f"SCREENTEST_DETECTOR_CPU_S, or detector_cpu_s in {FILE}: {budget} is not a number above 0.")


def _install_command() -> str:
    """screentest is on no package index, so the extra is asked of wherever this copy came from."""
    origin = {}
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("screentest").read_text("direct_url.json") or "{}")
    folder = Path(url2pathname(urlsplit(origin.get("url", "")).path))
    if vcs := origin.get("vcs_info"):
        wanted = [f"screentest[adherence] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    elif "dir_info" in origin and folder.is_dir():
        wanted = [*(["-e"] if origin["dir_info"].get("editable") else []), f"{folder}[adherence]"]
    else:  # pip completes the copy that is installed
        wanted = [f"screentest[adherence]=={__version__}"]
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])


def _missing_extra() -> str | None:
    return None if all(map(find_spec, _EXTRA)) else f"counting needs screentest[adherence]. Run: {_install_command()}"


def _unknown(labels: Iterable[str], known: Collection[str], detector: str) -> list[str]:
    def nearest(label: str) -> str:
        return suggestion("person" if label.lower() in PEOPLE else label, known)

    return [
        f"expect: {detector} cannot count {label}.{nearest(label) or ' It counts: ' + ', '.join(known) + '.'}"
        for label in labels
        if label not in known
    ]


def preflight_notes(expect_labels: Iterable[str], settings: Settings) -> list[str]:
    if not (labels := list(dict.fromkeys(expect_labels))):
        return []
    name, _ = _detector_in(settings)
    notes = _unknown(labels, COCO, name if name == _DEFAULT_DETECTOR else f"{name}, if its labels are COCO's,")
    return [*notes, f"Adherence will be absent: {reason}"] if (reason := _missing_extra()) else notes


def _load(name: str) -> Detects | str:
    """Returns the detector, or why there is none."""
    if reason := _missing_extra():
        return reason
    log.info("Loading the detector %s", name)
    try:
        from screentest.measure.meters.adherence.detector import Detector

        return Detector(name)
    except Exception as error:  # the hub, torch and safetensors each have their own, and none may cost the report
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return (
            f"the detector {name} could not be loaded: {cause}. "
            "Set SCREENTEST_DETECTOR to the name or folder of an object detector with safetensors weights."
        )


class ObjectCounter:
    def __init__(self, bench: Bench) -> None:
        self._store, self._settings = bench.store, _detector_in(bench.settings)

    @cached_property
    def _detector(self) -> Detects | str:
        return _load(self._settings[0])

    @cached_property
    def _method(self) -> str:
        """A folder is known by its contents: it may be moved, or trained further in place."""
        name, budget_s = self._settings
        files = sorted(path for kind in ("*.json", "*.safetensors") for path in Path(name).glob(kind) if path.is_file())
        return f"adherence{METHOD_VERSION}-{id_of([*(map(sha256_of, files) if files else [name]), str(budget_s)])[:12]}"

    def _survey(self, render: MeasuredRender) -> Survey | str:
        (name, budget_s), labels = self._settings, render.subject.expect
        path = self._store and self._store.measurement_path(f"{self._method}-{render.subject.content_id}")
        with suppress(BadInput, OSError):  # a missing or damaged entry is measured again
            if path:
                seen = read_record(path, Survey)
                return " ".join(_unknown(labels, seen.labels, name)) or seen
        if isinstance(detector := self._detector, str):
            return detector
        if unknown := _unknown(labels, detector.labels, name):
            return " ".join(unknown)
        log.info("Counting objects in %s", render.clip.path.name)
        seen = survey(render, detector, budget_s)
        if len(seen.samples) < 2 and seen.cut_short:
            return f"{budget_s:g} CPU seconds are too few for {name} on this machine. Raise SCREENTEST_DETECTOR_CPU_S."
        if path:
            write_record(path, seen)
        return seen

    def of_clip(self, render: MeasuredRender) -> Adherence:
        name, expect, seen = self._settings[0], render.subject.expect, self._survey(render)
        if isinstance(seen, str):
            return Adherence(detector=name, expect=dict(expect), absent=seen)
        return count(seen, expect, name)
