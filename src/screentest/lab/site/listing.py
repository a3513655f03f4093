"""One experiment, as the index lists it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from screentest.experiment.graph import Graph, digest, model_names
from screentest.experiment.prompt import prompt_of
from screentest.lab.register_file import STUCK, Row
from screentest.lab.register_verdicts import verdict_of
from screentest.lab.stored import StoredExperiment, submitted
from screentest.store.branch_records import Summary

_LONGEST_SLUG = 40
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def slug_of(name: str) -> str:
    """Returns a name that every disk, server and Jekyll take as it is. One that had to change gains a hash."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_SLUG].strip("-")
    is_plain = plain and plain == name and not _WINDOWS_DEVICE.fullmatch(name)
    return name if is_plain else f"{plain or 'x'}--{digest(name)[:8]}"


@dataclass
class Listing:
    row: Row
    slug: str
    summary: Summary | None = None
    at: datetime | None = None
    spent_s: float = 0
    """This is the host time of its own renders, superseded ones included and reused ones not."""
    nodes: Sequence[str] = ()
    models: Sequence[str] = ()
    words: Sequence[str] = ()
    """A search finds it by these too, though the index does not show them."""
    is_rehearsal: bool = False
    report: str | None = None
    picture: str | None = None
    """These two are relative to the index."""
    damage: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def is_standing(self) -> bool:
        """A report does not speak for a branch that has moved on, is stuck, or has a damaged record."""
        return bool(self.summary) and not self.damage and self.row.state not in (*STUCK, "pending")

    @property
    def verdict(self) -> str:
        if not (self.summary and self.is_standing):
            return "damaged" if self.damage else "not reported" if self.row.state == "rendered" else self.row.state
        verdict = verdict_of(self.summary, self.row.doubts) or "no verdict"
        return "confirmed with harm" if verdict.startswith("confirmed") and self.summary.harm else verdict

    @property
    def tone(self) -> Literal["good", "bad", "unsure", "plain"]:
        """An earlier release gave no tone, and what it confirmed may have been that a change is harmful."""
        if not (self.summary and self.is_standing):
            return "bad" if self.verdict in STUCK else "plain"
        if self.summary.tone == "bad" or (self.summary.tone is None and (self.summary.harm or self.summary.refuted)):
            return "bad"
        if self.row.doubts or self.summary.harm or self.summary.verdict in ("refuted", "mixed", "undecided"):
            return "unsure"
        return self.summary.tone or "plain"

    @property
    def sentence(self) -> str | None:
        return self.summary.sentence or self.summary.answer if self.summary and self.is_standing else None

    @property
    def troubles(self) -> list[str]:
        """These say why no report speaks for it."""
        at = f"At {self.row.stage}: " if self.row.stage else ""
        return self.damage or ([at + self.row.reason] if self.row.reason and not self.is_standing else [])

    @property
    def watching(self) -> Literal["unwatched", "watched", "nothing"]:
        has_clips = self.summary or self.row.gpu_s is not None or self.verdict in ("damaged", "not reported")
        return "watched" if self.row.votes else "unwatched" if has_clips else "nothing"

    @property
    def web_links(self) -> dict[str, str]:
        return {words: url for words, url in self.row.links.items() if url.startswith(("http://", "https://"))}


def listing_of(row: Row, slug: str, experiment: StoredExperiment, graphs: Iterable[Graph]) -> Listing:
    graphs, summary, renders = list(graphs), experiment.summary, experiment.renders
    nodes = [node for graph in graphs for node in graph.nodes.values()]
    hosts = [render.environment for render in renders]
    words = [
        summary.prose if summary else None,
        *map(prompt_of, graphs),
        *(node.title for node in nodes),
        *(name for render in renders for name in (render.scene, render.arm)),
        *(text for host in hosts for text in (host.device, host.comfyui_version, host.label)),
    ]
    return Listing(
        row,
        slug,
        summary,
        at=max(filter(None, [summary.as_of if summary else None, *map(submitted, renders[-1:])]), default=None),
        nodes=sorted({node.class_type for node in nodes}),
        models=sorted(model_names(graphs)),
        words=list(dict.fromkeys(filter(None, words))),
        is_rehearsal=any(host.rehearsal for host in hosts),
        damage=[row.reason or "It is damaged."] if row.state == "damaged" else list(experiment.damage),
    )


def in_site_order(listings: Iterable[Listing]) -> list[Listing]:
    """What nobody has watched comes first, and within each part what is stuck, and then the newest."""

    def rank(each: Listing) -> tuple[int, bool, float, str]:
        part = ("unwatched", "watched", "nothing").index(each.watching)
        return part, each.verdict not in STUCK, -each.at.timestamp() if each.at else 0, each.name

    return sorted(listings, key=rank)
