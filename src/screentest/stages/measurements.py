"""Measurements, cached in the store by the clips' bytes and the metric version."""

from contextlib import suppress
from pathlib import Path

from screentest.errors import BadInput, Problems
from screentest.measure.clips import measure_clip, measure_pair
from screentest.measure.records import METRIC_VERSION, ClipMeasurement, PairMeasurement
from screentest.media.decode import Clip, kind_of
from screentest.store.files import id_of, sha256_of
from screentest.store.store import R, Store, read_record, write_record


def content_id(clip: Clip) -> str:
    return id_of(sha256_of(path) for path in (*clip.pictures, clip.audio) if path)


def open_clips(*paths: Path) -> list[Clip]:
    problems = Problems()
    for path in paths:
        with problems.gather():
            if kind_of(path) == "audio":
                problems.append(f"{path}: the file holds sound, but no video.")
    problems.raise_if_any()
    return [Clip.of(path) for path in paths]


class Measurements:
    def __init__(self, store: Store | None) -> None:
        """Without a store, nothing is cached."""
        self.store = store

    def _path(self, *ids: str) -> Path | None:
        return self.store.measurement_path("-".join([f"v{METRIC_VERSION}", *ids])) if self.store else None

    def _cached(self, kind: type[R], *ids: str) -> R | None:
        with suppress(BadInput, OSError):  # a missing or damaged entry is measured again
            return read_record(path, kind) if (path := self._path(*ids)) else None
        return None

    def _keep(self, record: R, *ids: str) -> R:
        if path := self._path(*ids):
            write_record(path, record)
        return record

    def of_clip(self, clip: Clip, id: str = "") -> ClipMeasurement:
        id = id or content_id(clip)
        return self._cached(ClipMeasurement, id) or self._keep(measure_clip(clip), id)

    def of_pair(
        self, baseline: Clip, variant: Clip, *known_ids: str
    ) -> tuple[ClipMeasurement, ClipMeasurement, PairMeasurement]:
        ids = known_ids or (content_id(baseline), content_id(variant))
        a, b = (self._cached(ClipMeasurement, id) for id in ids)
        if a and b and (pair := self._cached(PairMeasurement, *ids)):
            return a, b, pair
        a, b, pair = measure_pair(baseline, variant, (a, b))
        return self._keep(a, ids[0]), self._keep(b, ids[1]), self._keep(pair, *ids)
