"""One card of the report: a pair, or a render that has no partner, with what its player needs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from screentest.measure.records import ClipMeasurement, PairMeasurement, Pop
from screentest.media.label import Layout
from screentest.report.charts import Chart, charts_of
from screentest.report.results import RenderResult, Results
from screentest.store.records import Archive


@dataclass(frozen=True)
class Card:
    renders: list[RenderResult]
    video: Path
    """For a pair this is the side-by-side: one stream, so its halves cannot fall out of step."""
    pair: PairMeasurement | None = None

    @property
    def clips(self) -> list[ClipMeasurement]:
        return [render.measurement for render in self.renders if render.measurement]

    @property
    def seconds(self) -> float:
        return max(clip.frames / clip.fps for clip in self.clips)

    @cached_property
    def charts(self) -> list[Chart]:
        return charts_of(self.renders, self.pair)

    @property
    def pops(self) -> list[tuple[int, RenderResult, Pop, tuple[Path, Path]]]:
        """Each with its arm's number, the surest first."""
        found = [
            (arm, render, pop, crops)
            for arm, (render, clip) in enumerate(zip(self.renders, self.clips, strict=True))
            for pop, crops in zip(clip.popping.events, render.crops, strict=False)
        ]
        return sorted(found, key=lambda each: -each[2].score)

    def links(self, archive: Archive) -> list[tuple[str, str]]:
        """The words and the address of each of its files that is in Immich."""
        names = [("side by side", self.video.name)] if self.pair else []
        for render in self.renders:
            names += [(render.arm, render.labelled_clip.name)] if render.labelled_clip else []
            names += [(f"{render.arm} original", name) for file, name in render.originals if file.role == "clip"][:1]
        return [(words, url) for words, name in names if (url := archive.url_of(name))]

    def player(self) -> list[dict[str, Any]]:
        """For each arm, where its picture lies in the video, and its pops."""
        arms, left = [], 0
        for clip in self.clips:
            layout = Layout(clip.width, clip.height)
            width, height = clip.width * layout.zoom, clip.height * layout.zoom
            place = {"left": left, "width": width, "height": height, "bar": layout.bar_height, "zoom": layout.zoom}
            pops = [pop.model_dump() for pop in clip.popping.events]
            arms.append({**place, "fps": clip.fps, "frames": clip.frames, "hasSound": bool(clip.audio), "pops": pops})
            left += width
        return arms


def cards_of(results: Results) -> list[Card]:
    cards = [
        Card([pair.baseline, pair.variant], pair.side_by_side, pair.measurement)
        for pair in (*results.pairs, *results.repeats, *results.replays)
        if pair.side_by_side and pair.baseline.labelled_clip and pair.variant.labelled_clip
    ]
    shown = {render for card in cards for render in card.renders}
    return cards + [Card([r], r.labelled_clip) for r in results.renders if r.labelled_clip and r not in shown]
