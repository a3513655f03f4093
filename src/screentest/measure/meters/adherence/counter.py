"""What the detector saw is cached in the store, and is read there without the extra."""

import logging
import math
from collections.abc import Collection, Iterable
from contextlib import suppress

from screentest.errors import BadInput, suggestion
from screentest.measure.extra import missing_extra
from screentest.measure.meter import Bench, MeasuredRender
from screentest.measure.meters.adherence.counting import count
from screentest.measure.meters.adherence.labels import COCO, PEOPLE
from screentest.measure.meters.adherence.record import METHOD_VERSION, Adherence, Survey
from screentest.measure.meters.adherence.sampling import Detects, survey
from screentest.measure.models import Model, NoModel
from screentest.settings import FILE, Settings
from screentest.store.store import read_record, write_record

log = logging.getLogger(__name__)
DETECTOR: Model[Detects] = Model(
    "detector", "detector", "facebook/detr-resnet-50", "screentest.measure.meters.adherence.detector:Detector"
)


def _detector_in(settings: Settings) -> tuple[str, float]:
    """Returns the detector's name or folder, and the CPU seconds that it may spend on a clip."""
    budget = settings.get("detector_cpu_s")
    with suppress(ValueError):
        if 0 < (seconds := float(budget or 60)) < math.inf:
            return DETECTOR.name_in(settings), seconds
    raise BadInput(f"SCREENTEST_DETECTOR_CPU_S, or detector_cpu_s in {FILE}: {budget} is not a number above 0.")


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
    notes = _unknown(labels, COCO, name if name == DETECTOR.default else f"{name}, if its labels are COCO's,")
    return [*notes, f"Adherence will be absent: {reason}"] if (reason := missing_extra("counting")) else notes


class ObjectCounter:
    def __init__(self, bench: Bench) -> None:
        self._store, self._models, self._settings = bench.store, bench.models, _detector_in(bench.settings)
        self._method = f"adherence{METHOD_VERSION}-{bench.models.key(DETECTOR, str(self._settings[1]))}"

    def _survey(self, render: MeasuredRender) -> Survey | str:
        (name, budget_s), labels = self._settings, render.subject.counts
        path = self._store and self._store.measurement_path(f"{self._method}-{render.subject.content_id}")
        with suppress(BadInput, OSError):  # a missing or damaged entry is measured again
            if path:
                seen = read_record(path, Survey)
                return " ".join(_unknown(labels, seen.labels, name)) or seen
        try:
            detector = self._models[DETECTOR]
        except NoModel as error:
            return str(error)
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
        name, expect, seen = self._settings[0], render.subject.counts, self._survey(render)
        if isinstance(seen, str):
            return Adherence(detector=name, expect=dict(expect), absent=seen)
        return count(seen, expect, name)
