"""All that is concluded about an experiment. Reports, the review, the archive and the JSON only read it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from screentest.analysis.choice import Search
from screentest.analysis.claims import Judged
from screentest.analysis.depth import Depth
from screentest.analysis.gates import Breach
from screentest.analysis.harm import ArmHarm
from screentest.analysis.lines import Line
from screentest.analysis.records import Records, RenderResult
from screentest.analysis.refutations import (
    look_of,
)
from screentest.analysis.schedule.agenda import Agenda
from screentest.experiment.claims import compared_metrics
from screentest.experiment.diff import Change
from screentest.experiment.front_matter import FrontMatter
from screentest.measure.metric import Metric
from screentest.store.records import Refutation


@dataclass(frozen=True, kw_only=True)
class Analysis(Records):
    name: str
    title: str
    prose: str
    settings: FrontMatter
    changes: Mapping[tuple[str, str], Sequence[Change]]
    """They are by scene and arm."""
    planned_at: datetime | None
    """This is when a branch last changed the experiment."""
    commit: str | None
    """This is the commit of the files that were judged, which may be later than that of the renders."""
    objections: Sequence[str]
    """These are the reasons for which `check` would now refuse the experiment."""
    metrics: Mapping[str, Metric]
    lines: Sequence[Line]
    breaches: Sequence[Breach]
    claims: Sequence[Judged] = ()
    harms: Sequence[ArmHarm] = ()
    depths: Sequence[Depth] = ()
    collapsed: Collection[RenderResult] = ()
    agenda: Agenda | None = None
    """This is what its schedule makes of the results so far."""
    search: Search | None = None
    rejected: Collection[RenderResult] = ()
    """These are of the settings that a search did not choose."""
    excused: Sequence[Breach] = ()
    """These are theirs, and are not among `breaches`."""
    refutations: Sequence[Refutation] = ()
    """The history keeps these, of the present verdicts."""
    refuted_before: Sequence[str] = ()
    """These tell of earlier ones on the same workflows."""

    @property
    def rehearsal(self) -> bool:
        return any(render.rehearsal for render in self.renders)

    @property
    def captures(self) -> list[str]:
        """These name the figures that were taken from logs and manifests."""
        return list(dict.fromkeys([*self.settings.capture, *(name for r in self.renders for name in r.captured)]))

    @property
    def named_metrics(self) -> list[Metric]:
        """These are the ones that the experiment claims or gates, and the lab's own."""
        gated = (name for name, bounds in self.settings.gates.items() if not bounds.is_off)
        own = (name for name, metric in self.metrics.items() if metric.kind == "own")
        names = dict.fromkeys([*compared_metrics(self.settings), *gated, *own])
        return [self.metrics[name] for name in names]

    @property
    def failed_renders(self) -> list[RenderResult]:
        """That a setting runs out of memory is one of the things that a search finds out."""
        unmade = (render for render in self.renders if render.state not in ("done", "rejected"))
        return [render for render in unmade if not (render.state == "out_of_memory" and render in self.rejected)]

    @property
    def failed_gates(self) -> list[str]:
        return [breach.text for breach in self.breaches]

    @property
    def verdict(self) -> Literal["confirmed", "refuted", "mixed", "undecided"] | None:
        if self.search and not (self.search.choice and self.search.choice.confirmed):
            return "refuted" if self.search.is_finished else "undecided"
        found = {judged.judgement.verdict for judged in self.claims}
        if "refuted" in found:
            return "mixed" if "supported" in found else "refuted"
        return None if not found else "confirmed" if found == {"supported"} else "undecided"

    @property
    def doubts(self) -> list[str]:
        """These are all the reasons not to take its result as it stands."""
        marks = (mark.text for each in self.claims for mark in each.marks)
        return list(dict.fromkeys([*self.objections, *self.refuted_before, *marks]))

    @property
    def look(self) -> dict[str, list[str]]:
        """The history keeps this: what each comparison was judged on."""
        judged = (each for each in self.claims if each.pairs)
        return {look_of(each.comparison): list(each.keys) for each in judged}
