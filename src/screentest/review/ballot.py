"""What one reviewer is asked. Only this file knows which side is which arm."""

import math
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from screentest.analysis.records import PairResult, RenderResult
from screentest.measure.measurement import ClipMeasurement
from screentest.measure.meters.popping.record import Pop
from screentest.media.decode import Clip
from screentest.media.label import scaled_size, shrinking
from screentest.store.votes import Answer, OnPair, OnPop, Subject, Vote

_token = partial(secrets.token_hex, 8)


@dataclass(frozen=True)
class ShownClip:
    clip: Clip
    measured: ClipMeasurement
    content_id: str

    @property
    def scale(self) -> float:
        return shrinking(*self.measured.shown_size)

    def public(self) -> dict[str, object]:
        clip = self.measured
        width, height = scaled_size(*clip.shown_size, self.scale)
        return {"width": width, "height": height, "fps": clip.fps, "sound": bool(clip.audio)}


@dataclass(eq=False)
class Showing:
    """A pair as it is put on the screen."""

    scene: str
    on: OnPair
    left: ShownClip
    right: ShownClip
    variant_is_left: bool
    token: str = field(default_factory=_token)

    def public(self) -> dict[str, object]:
        clips = self.left.measured, self.right.measured
        fps = max(clip.fps for clip in clips)
        return {
            "media": self.token,
            "scene": self.scene,
            "fps": fps,
            "frames": max(math.ceil(clip.frames * fps / clip.fps - 1e-6) for clip in clips),
            "sides": [self.left.public(), self.right.public()],
            **({} if any(clip.has_picture for clip in clips) else {"onlySound": True}),
        }


@dataclass(eq=False)
class Question:
    showing: Showing
    on: Subject
    choices: dict[str, Answer]
    pop: dict[str, object] | None = None
    after: list[OnPair] = field(default_factory=list)
    """These pairs must have their votes before this is asked."""
    id: str = field(default_factory=_token)


def _side(render: RenderResult) -> ShownClip | None:
    if render.state == "done" and render.clip and render.measurement:
        return ShownClip(render.clip, render.measurement, render.content_id)
    return None


def showings_of(pairs: Iterable[PairResult]) -> list[Showing]:
    """They come in a random order, with a coin tossed for each pair's sides."""
    found = {}
    for pair in pairs:
        if (baseline := _side(pair.baseline)) and (variant := _side(pair.variant)):
            on, swapped = OnPair(baseline=baseline.content_id, variant=variant.content_id), bool(secrets.randbits(1))
            left, right = (variant, baseline) if swapped else (baseline, variant)
            found[on] = Showing(pair.baseline.scene, on, left, right, swapped)
    return sorted(found.values(), key=lambda showing: showing.token)


def _preference(showing: Showing) -> Question:
    if showing.variant_is_left:
        return Question(showing, showing.on, {"left": 1, "same": 0, "right": -1})
    return Question(showing, showing.on, {"left": -1, "same": 0, "right": 1})


def _suspicion(showing: Showing, side: ShownClip, pop: Pop, after: list[OnPair]) -> Question:
    on = OnPop(clip=side.content_id, frame=pop.frame, box=pop.box)
    shown = pop.model_dump(include={"kind", "frame", "before_frame", "after_frame"})
    shown["box"] = [round(value * side.scale) for value in pop.box]
    return Question(showing, on, {"confirm": 1, "dismiss": -1}, {**shown, "side": int(side is showing.right)}, after)


def _questions(showings: list[Showing]) -> list[Question]:
    """A clip's pops wait for every pair that it is in, or the detector would sway those votes."""
    pairs_with: dict[str, list[OnPair]] = defaultdict(list)
    for showing in showings:
        for side in (showing.left, showing.right):
            pairs_with[side.content_id].append(showing.on)
    questions = []
    for showing in showings:
        questions.append(_preference(showing))
        for side in (showing.left, showing.right):
            if (pairs := pairs_with[side.content_id])[-1] == showing.on:
                pops = sorted(side.measured.popping.offered, key=lambda pop: pop.frame)
                questions += [_suspicion(showing, side, pop, pairs) for pop in pops]
    return list({question.on: question for question in questions}.values())


class Ballot:
    def __init__(
        self,
        showings: list[Showing],
        last_vote: Callable[[Subject], Vote | None],
        save: Callable[[Subject, Answer], None],
    ) -> None:
        self._last_vote, self._save = last_vote, save
        self.showings = sorted(showings, key=lambda showing: not last_vote(showing.on))
        self._questions = {question.id: question for question in _questions(self.showings)}
        self._lock = threading.Lock()

    def _is_open(self, question: Question) -> bool:
        return all(map(self._last_vote, question.after))

    def _public(self, question: Question) -> dict[str, object]:
        vote = self._last_vote(question.on)
        chosen = next((name for name, answer in question.choices.items() if vote and vote.answer == answer), None)
        return {"id": question.id, **question.showing.public(), "pop": question.pop, "choice": chosen}

    def public(self) -> list[dict[str, object]]:
        with self._lock:
            return [self._public(question) for question in self._questions.values() if self._is_open(question)]

    def vote(self, id: str, choice: str) -> bool:
        """Returns False if that is no answer to an open question."""
        with self._lock:
            question = self._questions.get(id)
            if not (question and choice in question.choices and self._is_open(question)):
                return False
            self._save(question.on, question.choices[choice])
            return True

    def progress(self) -> str:
        with self._lock:
            voted = [question.on for question in self._questions.values() if self._last_vote(question.on)]
        pairs, all_pops = sum(isinstance(on, OnPair) for on in voted), len(self._questions) - len(self.showings)
        return f"{pairs} of {len(self.showings)} pairs and {len(voted) - pairs} of {all_pops} suspected pops"
