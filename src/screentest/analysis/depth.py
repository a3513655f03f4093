"""The reference design's result: how far content and presence move each block's output."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from screentest.analysis.gates import Breach
from screentest.analysis.records import PairResult, RenderResult
from screentest.errors import BadInput
from screentest.experiment.references import NONE, REFERENCE
from screentest.measure.depth import tap_of
from screentest.store.records import Captured, Instrument

_MATCHED = {
    "layout": "layout",
    "target_position_ids": "target position ids",
    "presentation_tokens": "presentation token count",
    "reference_noise": "reference noise level",
    "seed": "seed",
}
_EFFECTS = {REFERENCE: "content", NONE: "presence"}
_UNCHECKED_ORDER = (
    "An older block tap made these captures. Behind a patch that reorders tokens, as sparse attention does, their "
    "depths are wrong. Run `screentest host sync` on the host, and render into a new store."
)


@dataclass(frozen=True)
class Depth:
    scene: str
    segment: str
    step: int
    effect: str
    """`content` is the reference minus the control; `presence` is the control minus none."""
    block: int
    share: float
    """It is the difference's norm over the control's, as a mean over seeds."""
    n: int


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


def depths_of(every: Sequence[PairResult]) -> tuple[list[Depth], list[Breach], list[str]]:
    """Also returns the pairs that could not be subtracted, and notes on the others."""
    breaches, notes = [], []
    by_seed: dict[tuple[str, str, int, str, int], list[float]] = defaultdict(list)
    pairs = [pair for pair in every if pair.is_done and pair.variant.plain_arm in _EFFECTS]
    refused: set[RenderResult] = set()
    for pair in sorted(pairs, key=lambda pair: pair.variant.plain_arm != REFERENCE):
        arm = pair.variant.plain_arm
        if pair.baseline in refused:  # a control that does not match says nothing about presence either
            continue
        try:
            taps = tap_of(pair.baseline), tap_of(pair.variant)
            if reasons := list(mismatches(arm, *taps)):
                refused.add(pair.baseline)
                raise BadInput(*reasons)
            if isinstance(distances := pair.tap_distances, str):
                raise BadInput(distances)
        except BadInput as error:
            text = f"{pair.variant.name}: not subtracted, since {' and '.join(error.problems)}."
            breaches.append(Breach("references", pair.variant, text))
            continue
        if taps[0].fingerprint != taps[1].fingerprint:
            notes.append(f"{pair.variant.name}: its model or weight patches differ from the control's.")
        if not all("row_order" in (tap.model_extra or {}) for tap in taps):
            notes.append(_UNCHECKED_ORDER)
        scene = pair.variant.scene + pair.variant.arm.removeprefix(arm)
        for tensor in (tensor for tensor in _alike(*taps) if tensor.name in distances):
            by_seed[scene, tensor.segment, tensor.step, _EFFECTS[arm], tensor.block].append(distances[tensor.name])
    depths = [Depth(*where, fmean(values), len(values)) for where, values in sorted(by_seed.items())]
    return depths, breaches, list(dict.fromkeys(notes))
