"""The watch that every experiment keeps for harm, whatever it claims."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from screentest.analysis.records import PairResult
from screentest.measure.harm import KINDS, Sign
from screentest.verdict.consistency import consistent
from screentest.verdict.statistics import fewest_seeds

_LEAST_LEAN = 0.3  # of what flags one pair; a smaller change is no harm, however regular
_MINOR = 0.4  # of the strongest kind; what is under it would only distract from that
_PLAIN_IN_ONE_PAIR, _PLAIN_IN_THE_SAME_TAKE = 3, 2  # such a score is not the luck of a take


@dataclass(frozen=True)
class ArmHarm:
    """One variant's harm, in all its scenes or in one."""

    arm: str
    scenes: Sequence[str]
    pairs: Sequence[PairResult]
    consistent: Sequence[str]
    """These kinds lean against the variant across its pairs, the strongest first."""
    kinds: Sequence[str]
    """These are the consistent ones, and then those that most of the flagged pairs show."""
    worst: PairResult
    example: Sign

    @property
    def flagged(self) -> int:
        return sum(pair.harm_score >= 1 for pair in self.pairs)

    @property
    def words(self) -> str:
        return ", ".join(KINDS.get(kind, kind.replace("_", " ")) for kind in self.kinds)


def _consistent_measures(pairs: Sequence[PairResult]) -> dict[str | None, list[str]]:
    """Returns them by scene, and under None for all scenes together. One test covers them all."""
    # Scenes at one seed may share its luck, so they are swapped together where there are seeds enough.
    has_seeds = len({pair.variant.unit for pair in pairs}) >= fewest_seeds(1)
    sizes = Counter(pair.variant.scene for pair in pairs)
    leans: dict[tuple[str | None, str], Counter[int]] = defaultdict(Counter)
    for number, pair in enumerate(pairs):
        scene = pair.variant.scene
        for group in (None, scene) if len(sizes) > 1 and sizes[scene] >= fewest_seeds(1) else (None,):
            for measure, (lean, _) in pair.leans.items():
                leans[group, measure][pair.variant.unit if has_seeds else number] += lean  # type: ignore[assignment]
    units = sorted({unit for column in leans.values() for unit in column})
    table = np.array([[column[unit] for column in leans.values()] for unit in units], float).reshape(
        len(units), len(leans)
    )
    least = np.array([_LEAST_LEAN * (len(pairs) if group is None else sizes[group]) for group, _ in leans])
    found: dict[str | None, list[str]] = defaultdict(list)
    is_found, names = consistent(table, least), list(leans)
    for column in np.argsort(-table.sum(axis=0) / least):
        if is_found[column]:
            found[names[column][0]].append(names[column][1])
    return found


def _is_plain(pair: PairResult) -> bool:
    is_same_take = pair.measurement and pair.measurement.reading == "the same take"
    return pair.harm_score >= (_PLAIN_IN_THE_SAME_TAKE if is_same_take else _PLAIN_IN_ONE_PAIR)


def _harm_in(pairs: Sequence[PairResult], measures: Sequence[str]) -> ArmHarm | None:
    flagged = [pair for pair in pairs if pair.harm_score >= 1]
    signs = {
        measure: [(pair, pair.leans[measure][1]) for pair in pairs if measure in pair.leans] for measure in measures
    }
    signs = {measure: found for measure, found in signs.items() if found}
    kinds = {found[0][1].kind for found in signs.values()}
    own = [found for found in signs.values() if fmean(sign.explained_by in kinds for _, sign in found) <= 0.5]
    findings = [(pair, sign) for pair in flagged if pair.measurement for sign in pair.measurement.harm.findings]
    are_many = 2 * len(flagged) >= len(pairs) and len(flagged) >= min(2, len(pairs))
    if not (own or are_many or any(map(_is_plain, flagged))):
        return None
    sizes = [fmean(sign.score for _, sign in found) for found in own]
    steady = list(
        dict.fromkeys(found[0][1].kind for found, size in zip(own, sizes, strict=True) if size >= _MINOR * max(sizes))
    )
    common = [
        kind for kind, count in Counter(sign.kind for _, sign in findings).most_common() if 2 * count >= len(flagged)
    ]
    worst, example = max([*findings, *(each for found in own for each in found)], key=lambda each: each[1].score)
    scenes = tuple(dict.fromkeys(pair.variant.scene for pair in pairs))
    every = tuple(dict.fromkeys([*steady, *common])) or (example.kind,)
    return ArmHarm(worst.variant.arm, scenes, tuple(pairs), tuple(steady), every, worst, example)


def _of_arm(pairs: Sequence[PairResult]) -> Iterator[ArmHarm]:
    """Harm that only some scenes show is told for those alone, so that it casts no doubt on the others."""
    measures, by_scene = _consistent_measures(pairs), _grouped(pairs, "scene")
    own = [harm for scene, some in by_scene.items() if (harm := _harm_in(some, measures.get(scene, ())))]
    overall = _harm_in(pairs, measures.get(None, ()))
    is_local = own and all(harm.consistent for harm in own) and len(own) < len(by_scene)
    if is_local and overall:
        rest = [pair for pair in pairs if all(pair.variant.scene not in harm.scenes for harm in own)]
        is_local = all(fmean(p.leans.get(name, (0,))[0] for p in rest) < _LEAST_LEAN for name in measures.get(None, ()))
    if overall and not is_local:
        yield overall
    else:  # among many scenes of one pair each, a few are flagged by chance
        yield from (harm for harm in own if harm.consistent or len(harm.pairs) > 1 or _is_plain(harm.worst))


def _grouped(pairs: Sequence[PairResult], by: str) -> Mapping[str, list[PairResult]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[getattr(pair.variant, by)].append(pair)
    return groups


def shows_harm(pairs: Sequence[PairResult]) -> bool:
    """Two clips of one take differ by nothing else, so there a single pair shows even faint harm."""
    if len({pair.variant.unit for pair in pairs}) > 1:
        return bool(harms_of(pairs))
    same_takes = (pair for pair in pairs if pair.measurement and pair.measurement.reading == "the same take")
    return any(lean >= _LEAST_LEAN for pair in same_takes for lean, _ in pair.leans.values())


def harms_of(pairs: Sequence[PairResult]) -> tuple[ArmHarm, ...]:
    """Returns the worst first."""
    measured = [pair for pair in pairs if pair.is_done and pair.measurement]
    found = (harm for some in _grouped(measured, "arm").values() for harm in _of_arm(some))
    return tuple(sorted(found, key=lambda harm: (not harm.consistent, -harm.example.score)))
