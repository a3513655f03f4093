"""One card of the report: a pair, or a render that has no partner, with what its player needs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from screentest.analysis.records import RenderResult
from screentest.measure.measurement import ClipMeasurement, PairMeasurement
from screentest.measure.meters.popping.record import Pop
from screentest.media.label import Layout
from screentest.report.charts import Chart, charts_of
from screentest.report.outcome import Outcome, crops_of, labelled_path


@dataclass(frozen=True)
class Card:
    outcome: Outcome
    renders: list[RenderResult]
    video: Path
    """For a pair this is the side-by-side: one stream, so its halves cannot fall out of step."""
    pair: PairMeasurement | None = None

    @property
    def clips(self) -> list[ClipMeasurement]:
        return [render.measurement for render in self.renders if render.measurement]

    @property
    def has_picture(self) -> bool:
        return any(clip.has_picture for clip in self.clips)

    @property
    def seconds(self) -> float:
        return max(clip.frames / clip.fps for clip in self.clips)

    @cached_property
    def charts(self) -> list[Chart]:
        return charts_of(self.renders, self.pair)

    @cached_property
    def pops(self) -> list[tuple[int, RenderResult, Pop, list[Path]]]:
        """Each comes with its arm's number and its crops, the surest first."""
        found = [
            (arm, render, pop, [path for _, path in crops])
            for arm, (render, clip) in enumerate(zip(self.renders, self.clips, strict=True))
            for pop, crops in zip(clip.popping.offered, crops_of(self.outcome.folder, render), strict=True)
        ]
        return sorted(found, key=lambda each: -each[2].score)

    @cached_property
    def links(self) -> list[tuple[str, str]]:
        """Each of its files that is in Immich has its words and its address here."""
        names = [("side by side", self.video.name)] if self.pair else []
        for render in self.renders:
            role = "clip" if render.clip and render.clip.has_picture else "audio"
            names += [(render.arm, labelled_path(self.outcome.folder, render).name)]
            names += [(f"{render.arm} original", name) for file, name in render.originals if file.role == role][:1]
        return [(words, url) for words, name in names if (url := self.outcome.archive.url_of(name))]

    def player(self) -> list[dict[str, Any]]:
        """Says for each arm where its picture lies in the video, and its pops."""
        arms, left = [], 0
        for clip in self.clips:
            layout = Layout(*clip.shown_size)
            width, height = layout.shown_size
            place = {"left": left, "width": width, "height": height, "bar": layout.bar_height, "zoom": layout.zoom}
            pops = [pop.model_dump() for pop in clip.popping.events]
            arms.append({**place, "fps": clip.fps, "frames": clip.frames, "hasSound": bool(clip.audio), "pops": pops})
            left += width
        return arms


def cards_of(outcome: Outcome) -> list[Card]:
    cards = [
        Card(outcome, [pair.baseline, pair.variant], video, pair.measurement)
        for pair in outcome.analysis.shown_pairs
        if (video := outcome.side_by_side(pair)) and all(map(outcome.labelled_clip, (pair.baseline, pair.variant)))
    ]
    shown = {render for card in cards for render in card.renders}
    alone = (render for render in outcome.analysis.renders if render not in shown)
    return cards + [Card(outcome, [render], video) for render in alone if (video := outcome.labelled_clip(render))]
