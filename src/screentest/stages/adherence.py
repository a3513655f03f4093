"""Prompt adherence. What the detector saw is cached in the store, and is read there without the extra."""

import json
import logging
import shlex
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from screentest import __version__
from screentest.errors import BadInput
from screentest.experiment.front_matter import suggestion
from screentest.measure.adherence.counting import count
from screentest.measure.adherence.labels import COCO, PEOPLE
from screentest.measure.adherence.record import METHOD_VERSION, Adherence, Survey
from screentest.measure.adherence.sampling import Detects, survey
from screentest.media.decode import Clip
from screentest.stages.measurements import Measurements
from screentest.stages.settings import DEFAULT_DETECTOR, detector_settings
from screentest.store.files import id_of, sha256_of
from screentest.store.store import Store, read_record, write_record

log = logging.getLogger(__name__)
_EXTRA = ("timm", "torch", "torchvision", "transformers")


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


def preflight_notes(expect_labels: Iterable[str]) -> list[str]:
    if not (labels := list(dict.fromkeys(expect_labels))):
        return []
    name, _ = detector_settings()
    notes = _unknown(labels, COCO, name if name == DEFAULT_DETECTOR else f"{name}, if its labels are COCO's,")
    return [*notes, f"Adherence will be absent: {reason}"] if (reason := _missing_extra()) else notes


def _load(name: str) -> Detects | str:
    """The detector, or why there is none."""
    if reason := _missing_extra():
        return reason
    log.info("Loading the detector %s", name)
    try:
        from screentest.measure.adherence.detector import Detector

        return Detector(name)
    except Exception as error:  # the hub, torch and safetensors each have their own, and none may cost the report
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return (
            f"the detector {name} could not be loaded: {cause}. "
            "Set SCREENTEST_DETECTOR to the name or folder of an object detector with safetensors weights."
        )


class Counter:
    def __init__(self, store: Store | None) -> None:
        """Without a store, nothing is cached."""
        self._store = store

    @cached_property
    def _settings(self) -> tuple[str, float]:
        return detector_settings()

    @cached_property
    def _detector(self) -> Detects | str:
        return _load(self._settings[0])

    @cached_property
    def _method(self) -> str:
        """A folder is known by its contents: it may be moved, or trained further in place."""
        name, budget_s = self._settings
        files = sorted(path for kind in ("*.json", "*.safetensors") for path in Path(name).glob(kind) if path.is_file())
        return f"adherence{METHOD_VERSION}-{id_of([*(map(sha256_of, files) if files else [name]), str(budget_s)])[:12]}"

    def _survey(self, clip: Clip, content_id: str, labels: Iterable[str]) -> Survey | str:
        name, budget_s = self._settings
        path = self._store and self._store.measurement_path(f"{self._method}-{content_id}")
        with suppress(BadInput, OSError):  # a missing or damaged entry is measured again
            if path:
                seen = read_record(path, Survey)
                return " ".join(_unknown(labels, seen.labels, name)) or seen
        if isinstance(detector := self._detector, str):
            return detector
        if unknown := _unknown(labels, detector.labels, name):
            return " ".join(unknown)
        log.info("Counting objects in %s", clip.path.name)
        seen = survey(clip, Measurements(self._store).of_clip(clip), detector, budget_s)
        if len(seen.samples) < 2 and seen.cut_short:
            return f"{budget_s:g} CPU seconds are too few for {name} on this machine. Raise SCREENTEST_DETECTOR_CPU_S."
        if path:
            write_record(path, seen)
        return seen

    def of_clip(self, clip: Clip, content_id: str, expect: Mapping[str, int]) -> Adherence:
        """Raises only for an unreadable clip or a bad setting."""
        name = self._settings[0]
        seen = self._survey(clip, content_id, expect) if expect else "the scene has no `expect`"
        if isinstance(seen, str):
            return Adherence(detector=name, expect=dict(expect), absent=seen)
        return count(seen, expect, name)
