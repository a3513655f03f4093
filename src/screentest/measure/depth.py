"""How far apart two renders' captures of a model's blocks are."""

import numpy as np

from screentest.errors import BadInput
from screentest.measure.meter import Subject
from screentest.media.tensors import read_tensors
from screentest.store.files import id_of, sha256_of
from screentest.store.records import Instrument, Versioned
from screentest.store.store import Store, read_record, write_record


class _TapDistances(Versioned):
    by_tensor: dict[str, float]


def tap_of(render: Subject) -> Instrument:
    taps = (each for each in (render.record.instruments if render.record else []) if each.kind == "tap")
    if not (tap := next((each for each in taps if each.sha256), None)):
        raise BadInput(f"{render.arm} has no captures")
    return tap


def tap_distances(store: Store, baseline: Subject, variant: Subject) -> dict[str, float]:
    """Returns the norm of each tensor's difference, as a share of the baseline's norm."""
    taps = tap_of(baseline), tap_of(variant)
    cached = store.measurement_path(f"depth1-{id_of(tap.sha256 for tap in taps)}-{variant.content_id}")
    if cached.exists():
        return read_record(cached, _TapDistances).by_tensor
    records = filter(None, (baseline.record, variant.record))
    paths = [store.render_folder(record) / tap.file for record, tap in zip(records, taps, strict=True)]
    for path, tap in zip(paths, taps, strict=True):
        if not path.is_file() or sha256_of(path) != tap.sha256:
            raise BadInput(f"{path} is gone, or has changed")
    (control, other), found = map(read_tensors, paths), {}
    for name in (name for name in control if name in other and control[name].shape == other[name].shape):
        ours, theirs = control[name].to_float(), other[name].to_float()
        if (size := np.linalg.norm(ours)) and np.isfinite(share := np.linalg.norm(theirs - ours) / size):
            found[name] = float(share)
    write_record(cached, _TapDistances(by_tensor=found))
    return found
