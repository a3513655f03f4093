"""The reference design's result: how far content and presence move each block's output."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from screentest.errors import BadInput
from screentest.experiment.references import NONE, REFERENCE
from screentest.media.tensors import read_tensors
from screentest.report.results import Depth, PairResult, RenderResult, Results
from screentest.store.files import id_of, sha256_of
from screentest.store.records import Captured, Instrument, Versioned
from screentest.store.store import Store, read_record, write_record

_MATCHED = {
    "layout": "layout",
    "target_position_ids": "target position ids",
    "presentation_tokens": "presentation token count",
    "reference_noise": "reference noise level",
    "seed": "seed",
}
_EFFECTS = {REFERENCE: "content", NONE: "presence"}


class _Distances(Versioned):
    by_tensor: dict[str, float]


def _tap(render: RenderResult) -> Instrument:
    taps = (each for each in (render.record.instruments if render.record else []) if each.kind == "tap")
    if not (tap := next((each for each in taps if each.sha256), None)):
        raise BadInput(f"{render.arm} has no captures")
    return tap


def _alike(control: Instrument, other: Instrument) -> list[Captured]:
    """Shapes do not tell: the budget cuts segments of different lengths to the same one."""
    theirs = set(other.tensors)
    return [tensor for tensor in control.tensors if tensor in theirs]


def mismatches(arm: str, control: Instrument, other: Instrument) -> Iterator[str]:
    ours, theirs = control.conditions or {}, other.conditions or {}
    for conditions in (ours, theirs):
        kinds = {kind.partition("_")[0] for kind in conditions.get("token_counts", {})}
        if {"cond", "ref"} <= kinds:
            yield "keyframes are mixed with references"
    matched = _MATCHED if arm == REFERENCE else ["seed"]
    if differing := [_MATCHED[name] for name in matched if name not in ours or ours[name] != theirs.get(name)]:
        yield f"it differs from the control in {', '.join(differing)}"
    elif not _alike(control, other):
        yield "it was not tapped at the control's rows and sigmas"


def _distances(store: Store, pair: PairResult, taps: tuple[Instrument, Instrument]) -> dict[str, float]:
    """The norm of the difference, as a share of the control's norm."""
    cached = store.measurement_path(f"depth1-{id_of(tap.sha256 for tap in taps)}-{pair.variant.content_id}")
    if cached.exists():
        return read_record(cached, _Distances).by_tensor
    records = filter(None, (pair.baseline.record, pair.variant.record))
    paths = [store.render_folder(record) / tap.file for record, tap in zip(records, taps, strict=True)]
    for path, tap in zip(paths, taps, strict=True):
        if not path.is_file() or sha256_of(path) != tap.sha256:
            raise BadInput(f"{path} is gone, or has changed")
    (control, other), found = map(read_tensors, paths), {}
    for name in (name for name in control if name in other and control[name].shape == other[name].shape):
        ours, theirs = control[name].to_float(), other[name].to_float()
        if (size := np.linalg.norm(ours)) and np.isfinite(share := np.linalg.norm(theirs - ours) / size):
            found[name] = float(share)
    write_record(cached, _Distances(by_tensor=found))
    return found


def add_depths(results: Results, store: Store) -> None:
    by_seed: dict[tuple[str, str, int, str, int], list[float]] = defaultdict(list)
    pairs = [pair for pair in results.pairs if pair.is_done and pair.variant.plain_arm in _EFFECTS]
    refused: set[RenderResult] = set()
    for pair in sorted(pairs, key=lambda pair: pair.variant.plain_arm != REFERENCE):
        arm = pair.variant.plain_arm
        if pair.baseline in refused:  # a control that does not match says nothing about presence either
            continue
        try:
            taps = _tap(pair.baseline), _tap(pair.variant)
            if reasons := list(mismatches(arm, *taps)):
                refused.add(pair.baseline)
                raise BadInput(*reasons)
            distances = _distances(store, pair, taps)
        except BadInput as error:
            results.breaches.append(f"{pair.variant.name}: not subtracted, since {' and '.join(error.problems)}.")
            continue
        if taps[0].fingerprint != taps[1].fingerprint:
            results.notes.append(f"{pair.variant.name}: its model or weight patches differ from the control's.")
        scene = pair.variant.scene + pair.variant.arm.removeprefix(arm)
        for tensor in (tensor for tensor in _alike(*taps) if tensor.name in distances):
            by_seed[scene, tensor.segment, tensor.step, _EFFECTS[arm], tensor.block].append(distances[tensor.name])
    results.depths = [Depth(*where, fmean(values), len(values)) for where, values in sorted(by_seed.items())]
