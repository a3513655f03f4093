"""One card of the report: a pair, or a render that has no partner, with what its player needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from screentest.analysis.records import PairResult, RenderResult
from screentest.measure.measurement import ClipMeasurement, PairMeasurement
from screentest.measure.meters.faults import Fault
from screentest.measure.meters.popping.record import Pop
from screentest.media.label import Layout
from screentest.report.charts import Chart, charts_of
from screentest.report.headline import Moment, moment_of
from screentest.report.outcome import Outcome, crops_of, labelled_path
from screentest.store.votes import OnPair, OnPop


@dataclass(frozen=True)
class Card:
    outcome: Outcome
    id: str
    renders: list[RenderResult]
    video: Path
    """For a pair this is the side-by-side: one stream, so its halves cannot fall out of step."""
    pair: PairMeasurement | None = None
    moment: Moment | None = None

    @cached_property
    def clips(self) -> list[ClipMeasurement]:
        return [render.measurement for render in self.renders if render.measurement]

    @property
    def has_picture(self) -> bool:
        return any(clip.has_picture for clip in self.clips)

    @cached_property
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

    @cached_property
    def lanes(self) -> list[tuple[int, str, list[Fault]]]:
        """Each kind of fault in each arm has its own, so that none hides another."""
        has_sound = any(clip.audio for clip in self.clips)
        return [
            (arm, kind.replace("_", " "), [fault for fault in clip.faults if fault.kind == kind])
            for arm, clip in enumerate(self.clips)
            for kind in dict.fromkeys(fault.kind for fault in clip.faults)
            if has_sound or kind != "no_audio"
        ]

    @property
    def votes(self) -> str | None:
        baseline, variant = self.renders[0], self.renders[-1]
        cast = Counter(self.outcome.votes.answers(OnPair(baseline=baseline.content_id, variant=variant.content_id)))
        if not (self.pair and cast):
            return None
        return f"{cast[-1]} for {baseline.arm}, {cast[1]} for {variant.arm}, {cast[0]} saw no difference"

    def answers_on(self, render: RenderResult, pop: Pop) -> str:
        cast = Counter(self.outcome.votes.answers(OnPop(clip=render.content_id, frame=pop.frame, box=pop.box)))
        return ", ".join(f"{words} by {cast[n]}" for n, words in ((1, "confirmed"), (-1, "dismissed")) if cast[n])

    def player(self) -> dict[str, Any]:
        """Says for each arm where its picture lies in the video, and its pops. `frame` is the last arm's."""
        arms, left = [], 0
        for render, clip in zip(self.renders, self.clips, strict=True):
            layout = Layout(*clip.shown_size)
            place = {"left": left, "top": layout.bar_height, "zoom": layout.zoom, **vars(layout)}
            pops = [pop.model_dump(exclude={"kind", "score", "severity"}) for pop in clip.popping.events]
            facts = {"name": render.arm, "fps": clip.fps, "frames": clip.frames, "hasSound": bool(clip.audio)}
            arms.append({**place, **facts, "pops": pops})
            left += layout.shown_size[0]
        return {"arms": arms, "frame": self.moment.frame if self.moment else 0, "hasPicture": self.has_picture}


def cards_of(outcome: Outcome) -> list[Card]:
    cards: list[Card] = []
    taken: Counter[str] = Counter()

    def add(renders: list[RenderResult], video: Path, pair: PairResult | None = None) -> None:
        """Finished clips are known by their content, so two that are equal need telling apart."""
        taken[tail := renders[-1].stem[-8:]] += 1
        id = tail if taken[tail] == 1 else f"{tail}-{taken[tail]}"
        measurement, moment = (pair.measurement, moment_of(pair)) if pair else (None, None)
        cards.append(Card(outcome, id, renders, video, measurement, moment))

    for pair in outcome.analysis.shown_pairs:
        if (video := outcome.side_by_side(pair)) and all(map(outcome.labelled_clip, (pair.baseline, pair.variant))):
            add([pair.baseline, pair.variant], video, pair)
    shown = {render for card in cards for render in card.renders}
    for render in outcome.analysis.renders:
        if render not in shown and (video := outcome.labelled_clip(render)):
            add([render], video)
    return cards


class Addresses:
    """Tells where on the page a pair or a render is watched."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self._by_pair = {card.moment.pair: card for card in cards if card.moment}
        worst_last = sorted(cards, key=lambda card: card.pair.harm.score if card.pair else 0)
        # A render's own card comes before any in which it is the baseline. The other clips of its job share its stem.
        self._by_stem = {card.renders[0].stem: card for card in worst_last}
        self._by_stem |= {card.renders[-1].stem: card for card in reversed(cards)}

    def card_of(self, subject: PairResult | RenderResult | None) -> Card | None:
        if isinstance(subject, PairResult):
            return self._by_pair.get(subject) or self.card_of(subject.variant)
        return self._by_stem.get(subject.stem) if subject else None

    def __call__(self, subject: PairResult | RenderResult | None) -> str | None:
        return f"#pair={card.id}" if (card := self.card_of(subject)) else None
