"""Harm to the sound: its level, its place against the picture, and clicks."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from screentest.measure.harm import Sign
from screentest.measure.meter import ClipMeter, Figures, MeasuredPair, MeasuredRender
from screentest.measure.meters.harm.length import length_ratio
from screentest.measure.meters.harm.motion import MotionMeter
from screentest.measure.meters.harm.scales import PARTS, frames_of, span, where
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.metric import Metric, Value
from screentest.measure.picture import Array
from screentest.measure.runs import runs_of
from screentest.media.decode import samples_of, sound
from screentest.store.records import Record

_RATE, _TICKS_PER_S = 32_000, 100
_TICK, _MILLISECOND = _RATE // _TICKS_PER_S, _RATE // 1000
_CLEAR_DB, _AUDIBLE_DB, _SILENCE_DB = -48, -60, -100
# A cache that halves the level is complained of. Harmless takes were within 2 dB under their baseline, and 8 dB over.
_QUIETER_DB, _SAME_SOUND_QUIETER_DB, _LOUDER_DB, _GAP_DB = 5.5, 4, 10, 9
_LOST_SHARE = 0.25
_EARLY_S, _LATE_S, _MAX_LAG_S = 0.06, 0.1, 1.5  # people notice early sound sooner
_SAME_RHYTHM = 0.85  # two takes of one line of speech reached 0.83
_CLICK_RATIO, _FAINTEST_CLICK, _CLICKS = 8, 0.03, 3


class Heard(Record):
    levels_db: list[int]
    """There are a hundred a second, and none without a soundtrack."""
    clicks_s: list[float]


def _clicks(bends: Array) -> list[float]:
    """A click is over at once. A knock or a consonant rings on, and a voice's pulses come in trains."""
    around = np.convolve(bends, np.ones(12) / 12)
    before, after = np.r_[np.full(3, np.inf), around[: len(bends) - 3]], np.r_[around[14:], np.full(3, np.inf)]
    is_click = bends > np.maximum(_FAINTEST_CLICK, _CLICK_RATIO * np.maximum(before, after))
    return [start / 1000 for start, _ in runs_of(is_click)]


def _lag(ours: Sequence[float], theirs: Sequence[float], most: int) -> int | None:
    """Returns how many places later the second series does what the first does, if it does."""
    size = min(len(ours), len(theirs))
    if (most := min(most, size // 3)) < 2:
        return None
    a, b = (np.convolve(each[:size], [1, 1, 0, -1, -1], "valid").astype(np.float32) for each in (ours, theirs))
    if len(a) <= 2 * most + 2 or not (a[most:-most].std() and b.std()):
        return None
    fits = cv2.matchTemplate(b[None], a[None, most:-most], cv2.TM_CCOEFF_NORMED)[0]
    if fits.max() < _SAME_RHYTHM:
        return None
    near_best = np.flatnonzero(fits > fits.max() - 0.03) - most  # a beat repeats, so the least lag is the likeliest
    return int(min(near_best, key=abs))


def _loudness_db(levels_db: Sequence[int]) -> float:
    """What is barely audible counts as the same faint level."""
    return 10 * math.log10(np.mean(10 ** (np.array(levels_db or [_SILENCE_DB]) / 10)) + 10 ** (_AUDIBLE_DB / 10))


def _have_pictures(pair: MeasuredPair) -> bool:
    return pair.baseline[ShapeMeter].has_picture and pair.variant[ShapeMeter].has_picture


def _share_over(render: MeasuredRender, level_db: int) -> float:
    levels_db, shape = render[HearingMeter].levels_db, render[ShapeMeter]
    ticks = int(np.count_nonzero(np.array(levels_db) > level_db))
    return min(1, ticks / _TICKS_PER_S / shape.seconds) if shape.has_picture else ticks / max(1, len(levels_db))


def _lost_share(pair: MeasuredPair) -> float | None:
    """Room tone that hovers about the threshold of hearing is no loss, unless the whole sound fell with it."""
    ours, theirs = (render[HearingMeter].levels_db for render in (pair.baseline, pair.variant))
    has_fallen = max(theirs, default=_SILENCE_DB) < max(ours, default=_SILENCE_DB) - 20
    had = _share_over(pair.baseline, _AUDIBLE_DB if has_fallen else _CLEAR_DB)
    has = _share_over(pair.variant, _AUDIBLE_DB)
    if _have_pictures(pair):
        return max(0, 1 - has / had) if had else None
    # Where the sound is all there is, a faint one counts, and what is cut off its end is lost too.
    had = had or _share_over(pair.baseline, _AUDIBLE_DB)
    return 1 - min(1, has / had) * min(1, length_ratio(pair)) if had else None


class HearingMeter(ClipMeter[Heard]):
    name, version, result = "hearing", 1, Heard
    needs_picture = False
    metrics = (
        Metric("lost_sound", "share of the sound that is lost", "share", of_twins=0, is_share=True, is_heard=True),
    )

    def finish(self, render: MeasuredRender) -> Heard:
        powers, bends, waiting = [], [], np.zeros((2, 2), np.float32)
        for frame in sound(render.clip, _RATE, "stereo"):
            waiting = np.hstack([waiting, np.nan_to_num(samples_of(frame), posinf=1, neginf=-1)])
            end = (waiting.shape[1] - 2) // _TICK * _TICK
            powers += np.square(waiting[:, :end], dtype=float).mean(axis=0).reshape(-1, _TICK).mean(axis=1).tolist()
            bends.append(np.abs(np.diff(waiting[:, : end + 2], 2)).max(axis=0).reshape(-1, _MILLISECOND).max(axis=1))
            waiting = waiting[:, end:]
        levels_db = [round(10 * math.log10(power + 10 ** (_SILENCE_DB / 10))) for power in powers]
        return Heard(levels_db=levels_db, clicks_s=_clicks(np.concatenate(bends)) if powers else [])

    def of_pair(self, pair: MeasuredPair) -> Figures:
        lost = _lost_share(pair)
        # With no sound to lose, a variant passes the gate but supports no claim.
        return {"lost_sound": Value(0, is_comparable=False) if lost is None else lost}

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        ours, theirs = pair.baseline[self], pair.variant[self]
        if not ours.levels_db:
            return
        clear = (np.maximum(each.levels_db, _AUDIBLE_DB - 10).tolist() for each in (ours, theirs))
        lag = _lag(next(clear), next(clear), round(_MAX_LAG_S * _TICKS_PER_S))
        yield from self._level_signs(pair, is_in_step=lag == 0)
        if lag is not None:
            yield self._offset_sign(pair, lag / _TICKS_PER_S)
        if theirs.levels_db:
            yield self._click_sign(pair, is_same_sound=lag is not None)

    def _level_signs(self, pair: MeasuredPair, is_in_step: bool) -> Iterator[Sign]:
        ours, theirs, variant = pair.baseline[self].levels_db, pair.variant[self].levels_db, pair.variant

        def sign(measure: str, score: float, words: str, frames: tuple[int, int] = frames_of(variant)) -> Sign:
            text = f"The variant {words} {where(frames, variant)}."
            return Sign(kind="sound_level", score=score, frames=frames, text=text, measure=measure)

        drop, limit = _loudness_db(ours) - _loudness_db(theirs), _SAME_SOUND_QUIETER_DB if is_in_step else _QUIETER_DB
        yield sign("quieter", drop / limit, f"is {drop:.0f} dB quieter" if theirs else "has no sound")
        yield sign("louder", -drop / _LOUDER_DB, f"is {-drop:.0f} dB louder")
        if lost := _lost_share(pair):
            yield sign("lost", lost / _LOST_SHARE, f"lacks {lost:.0%} of the baseline's sound")
        for part in range(PARTS if is_in_step else 0):
            ticks = slice(part * len(ours) // PARTS, (part + 1) * len(ours) // PARTS)
            drop = _loudness_db(ours[ticks]) - _loudness_db(theirs[ticks])
            yield sign("quieter", drop / _GAP_DB, f"is {drop:.0f} dB quieter", frames_of(variant, part, 1))

    def _offset_sign(self, pair: MeasuredPair, lag_s: float) -> Sign:
        """A picture that moved with its sound is still in step with it."""
        late_s, against = lag_s, "its picture" if _have_pictures(pair) else "the baseline's"
        if lag_s and _have_pictures(pair):
            fps = pair.variant[ShapeMeter].fps
            ours, theirs = (each[MotionMeter]["steps"] for each in (pair.baseline, pair.variant))
            late_s = min(lag_s, lag_s - (_lag(ours, theirs, round(_MAX_LAG_S * fps)) or 0) / fps, key=abs)
        text = f"The variant's sound is {abs(late_s):.2f} s {'late' if late_s > 0 else 'early'} against {against}."
        score = late_s / _LATE_S if late_s > 0 else abs(late_s) / _EARLY_S
        return Sign(kind="sound_offset", score=score, frames=frames_of(pair.variant), text=text)

    def _click_sign(self, pair: MeasuredPair, is_same_sound: bool) -> Sign:
        ours, theirs, shape = pair.baseline[self].clicks_s, pair.variant[self].clicks_s, pair.variant[ShapeMeter]
        # A scene of ticks and taps has some of its own, and more or fewer in another take.
        allowed = (_CLICKS + len(ours)) * (1 if is_same_sound else 2)
        first, last = (
            min(shape.frames - 1, int(at_s * shape.fps)) for at_s in (min(theirs, default=0), max(theirs, default=0))
        )
        text = (
            f"The variant has {len(theirs)} clicks {span((first, last), pair.variant)}, and the baseline {len(ours)}."
        )
        return Sign(kind="clicks", score=(len(theirs) - len(ours)) / allowed, frames=(first, last), text=text)
