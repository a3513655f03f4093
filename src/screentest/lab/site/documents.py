"""What `site --json` prints. Programs depend on these names: never rename or remove one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from screentest.lab.site.listing import Listing
from screentest.lab.site.trends import ArmPoint, Trend, Visit


@dataclass(frozen=True, kw_only=True)
class ListingDocument:
    name: str
    state: str
    verdict: str
    tone: str
    sentence: str | None
    doubts: list[str]
    gpu_s: float | None
    spent_s: float
    votes: int
    nodes: list[str]
    models: list[str]
    report: Path | None
    picture: Path | None


@dataclass(frozen=True)
class VisitDocument:
    experiment: str
    gpu: str
    host: str
    at: str
    arms: list[ArmPoint]


@dataclass(frozen=True)
class TrendDocument:
    workflow: str
    scenes: list[str]
    visits: list[VisitDocument]


@dataclass(frozen=True)
class BuiltSite:
    index: Path
    experiments: list[ListingDocument]
    trends: list[TrendDocument]
    spent_s: float
    removed: int
    warnings: list[str]


def _listing(listing: Listing, folder: Path) -> ListingDocument:
    return ListingDocument(
        name=listing.name,
        state="damaged" if listing.damage else listing.row.state,
        verdict=listing.verdict,
        tone=listing.tone,
        sentence=listing.sentence,
        doubts=listing.row.doubts,
        gpu_s=listing.row.gpu_s,
        spent_s=listing.spent_s,
        votes=listing.row.votes,
        nodes=list(listing.nodes),
        models=list(listing.models),
        report=folder / listing.report if listing.report else None,
        picture=folder / listing.picture if listing.picture else None,
    )


def _visit(visit: Visit) -> VisitDocument:
    return VisitDocument(visit.listing.name, visit.gpu, visit.host, visit.at.isoformat(), visit.points)


def site_document(index: Path, listings: Sequence[Listing], trends: Sequence[Trend], removed: int) -> BuiltSite:
    return BuiltSite(
        index=index,
        experiments=[_listing(listing, index.parent) for listing in listings],
        trends=[TrendDocument(trend.workflow, trend.scenes, list(map(_visit, trend.visits))) for trend in trends],
        spent_s=round(sum(listing.spent_s for listing in listings), 3),
        removed=removed,
        warnings=[f"{each.name}: {text}" for each in listings if each.verdict == "damaged" for text in each.troubles],
    )
