"""How one workflow's time and harm moved, across experiments and host versions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

from screentest.experiment.graph import Graph, digest
from screentest.experiment.pairing import BASELINE
from screentest.lab.site.listing import Listing
from screentest.lab.site.takes import ReportedRender, workflow_id
from screentest.lab.stored import StoredExperiment, submitted
from screentest.store.records import Environment, Render

_HOST_PARTS = {
    "label": "label",
    "comfyui_version": "ComfyUI",
    "pytorch_version": "torch",
    "driver": "driver",
    "arguments": "launch arguments",
    "node_packs": "node packs",
    "packs": "node packs",
}


@dataclass(frozen=True)
class ArmPoint:
    arm: str
    workflow: str
    seconds: float | None
    timed: int
    is_cold: bool
    harm: float | None
    """This is the median of its pairs' scores."""
    pairs: int
    flagged: int


@dataclass(frozen=True)
class Visit:
    """What one experiment rendered of one workflow, on one version of a host."""

    workflow: str
    scene: str
    models: Sequence[str]
    listing: Listing
    environment: Environment
    at: datetime
    baseline: ArmPoint | None
    variants: Sequence[ArmPoint]

    @property
    def points(self) -> list[ArmPoint]:
        return [*filter(None, [self.baseline]), *self.variants]

    @property
    def gpu(self) -> str:
        """ComfyUI puts the card's slot before its name, and the allocator after it."""
        name = re.sub(r"^\w+:\d+ +| +: +\w*$", "", self.environment.device or "")
        return name or f"an unnamed device ({digest(self.environment.host)[:4]})"

    @property
    def host(self) -> str:
        named = ((_HOST_PARTS[part], getattr(self.environment, part)) for part in list(_HOST_PARTS)[1:4])
        versions = (f"{words} {value}" for words, value in named if value)
        return " · ".join(filter(None, [self.environment.label, *versions])) or "unknown"

    def changes_since(self, earlier: "Visit") -> list[str]:
        ours, theirs = self.environment, earlier.environment
        return list(dict.fromkeys(w for part, w in _HOST_PARTS.items() if getattr(ours, part) != getattr(theirs, part)))


@dataclass
class Trend:
    workflow: str
    by_gpu: dict[str, list[Visit]] = field(default_factory=dict)
    """Times on unlike GPUs are never drawn together. Each list is oldest first."""

    @property
    def visits(self) -> list[Visit]:
        return [visit for visits in self.by_gpu.values() for visit in visits]

    @property
    def experiments(self) -> list[str]:
        return list(dict.fromkeys(visit.listing.slug for visit in self.visits))

    @property
    def baseline_ends(self) -> dict[str, tuple[ArmPoint, ArmPoint]]:
        """By GPU, these are the first and the last baseline that were timed warm."""
        ends: dict[str, tuple[ArmPoint, ArmPoint]] = {}
        for gpu, visits in self.by_gpu.items():
            timed = [point for visit in visits if (point := visit.baseline) and point.timed and not point.is_cold]
            ends |= {gpu: (timed[0], timed[-1])} if len(timed) > 1 else {}
        return ends

    @property
    def scenes(self) -> list[str]:
        return list(dict.fromkeys(visit.scene for visit in self.visits))


def _point(arm: str, workflow: str, renders: Sequence[Render], harms: Sequence[float] = ()) -> ArmPoint:
    """A time counts if the render had the host to itself, and was warm unless none was."""
    alone = [render.timing for render in renders if render.timing.total_s and not render.timing.shared]
    warm = [timing for timing in alone if not timing.cold]
    times = [timing.total_s or 0 for timing in warm or alone]
    seconds, harm = median(times) if times else None, median(harms) if harms else None
    flagged = sum(each >= 1 for each in harms)
    return ArmPoint(arm, workflow, seconds, len(times), bool(alone and not warm), harm, len(harms), flagged)


def visits_of(
    listing: Listing, experiment: StoredExperiment, reported: Sequence[ReportedRender], graphs: Mapping[str, Graph]
) -> Iterator[Visit]:
    """A baseline's renders on earlier host versions count too, though the report has moved on from them."""
    ids = {key: workflow_id(graph) for key, graph in graphs.items()}
    paired = [(ids[each.baseline.key], each) for each in reported if each.baseline and each.baseline.key in ids]
    firsts = dict(reversed(paired))
    variants: dict[tuple[str, str], dict[str, list[ReportedRender]]] = defaultdict(lambda: defaultdict(list))
    for id, each in paired:
        if each.row.arm != BASELINE:
            variants[id, digest(each.record.environment.version)][each.row.full_arm].append(each)
    of_variants = {each.record.key for _, each in paired if each.row.arm != BASELINE}
    baselines: dict[tuple[str, str], list[Render]] = defaultdict(list)
    used = {each.record.prompt_id for each in reported}
    for render in experiment.renders:
        is_its_own = render.prompt_id in used or render.experiment == experiment.name
        if render.state == "done" and is_its_own and ids.get(render.key) in firsts and render.key not in of_variants:
            baselines[ids[render.key], digest(render.environment.version)].append(render)
    for id, version in dict.fromkeys([*baselines, *variants]):
        arms, plain = variants[id, version], baselines[id, version]
        renders = [*plain, *(each.record for some in arms.values() for each in some)]
        points = [
            _point(
                arm,
                ids.get(some[0].record.key, some[0].record.key),
                [each.record for each in some],
                [each.row.harm for each in some if each.row.harm is not None],
            )
            for arm, some in arms.items()
        ]
        first = firsts[id]
        assert first.baseline
        yield Visit(
            workflow=id,
            scene=first.row.scene,
            models=sorted(first.baseline.environment.models),
            listing=listing,
            environment=renders[0].environment,
            at=max(map(submitted, renders)),
            baseline=_point(BASELINE, id, plain) if plain else None,
            variants=points,
        )


def trends_of(visits: Iterable[Visit]) -> list[Trend]:
    """Returns the workflows that were visited more than once, the most visited first."""
    trends: dict[str, Trend] = {}
    for visit in sorted(visits, key=lambda visit: (visit.at, visit.listing.name)):
        trends.setdefault(visit.workflow, Trend(visit.workflow)).by_gpu.setdefault(visit.gpu, []).append(visit)
    return sorted((trend for trend in trends.values() if len(trend.visits) > 1), key=lambda trend: -len(trend.visits))
