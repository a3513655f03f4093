"""From boxes to counts and their changes. Boxes are followed from sample to sample, since a detector wavers."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

from screentest.measure.meters.adherence.record import Adherence, Box, CountChange, Sample, Sighting, Survey

# An object counts if it is sure in half of its sightings. Faint ones keep it in view between them.
FAINT, _SURE = 0.5, 0.9
_HOLD = 2  # samples for which a count must last
_SAME_OBJECT, _FOLLOWS = 0.6, 0.15  # intersection over union: in one sample, and from one to the next
_PART = 0.85  # of a box, inside another
_EDGE = 0.02  # of the frame

Track = dict[int, Sighting]
"""One object, by sample."""


def _shared(a: Box, b: Box) -> int:
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    return width * max(0, min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])) if width > 0 else 0


def _overlap(a: Box, b: Box) -> float:
    shared = _shared(a, b)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def _distinct(sample: Sample, label: str) -> list[Sighting]:
    """Without second boxes for one object, or faint ones for a part of it, such as the head."""
    kept: list[Sighting] = []
    for seen in sorted((seen for seen in sample.sightings if seen.label == label), key=lambda seen: -seen.score):
        box = seen.box
        is_part = seen.score < _SURE and any(_shared(box, other.box) > _PART * box[2] * box[3] for other in kept)
        if not is_part and all(_overlap(box, other.box) < _SAME_OBJECT for other in kept):
            kept.append(seen)
    return kept


def _tracks(shot: list[Sample], label: str) -> list[Track]:
    tracks: list[Track] = []
    for at, sample in enumerate(shot):
        new = dict(enumerate(_distinct(sample, label)))
        for earlier in (at - 1, at - 2):  # an object may be missed once
            waiting = [track for track in tracks if earlier in track and at not in track]
            links = [(_overlap(track[earlier].box, new[key].box), track, key) for track in waiting for key in new]
            for overlap, track, key in sorted(links, key=lambda link: -link[0]):
                if overlap > _FOLLOWS and at not in track and key in new:
                    track[at] = new.pop(key)
        tracks += [{at: seen} for seen in new.values()]
    return [track for track in tracks if 2 * sum(seen.score >= _SURE for seen in track.values()) >= len(track)]


def _crosses_the_edge(track: Track, end: int, survey: Survey) -> bool:
    """Whether the box at one end of a track reaches an edge, or would in one more step at its pace."""
    box, neighbour = track[end].box, track[min(track, key=lambda at: abs(at - end) or len(track) + 1)].box
    for axis, size in enumerate((survey.width, survey.height)):
        half, centre = box[axis + 2] / 2, box[axis] + box[axis + 2] / 2
        for place in (centre, 2 * centre - (neighbour[axis] + neighbour[axis + 2] / 2)):
            # The centre must be near too: people seen from the waist up touch the bottom without leaving.
            if min(place, size - place) < min(half + _EDGE * size, size / 4):
                return True
    return False


def _around(boxes: list[Box]) -> Box:
    left, top = (min(box[axis] for box in boxes) for axis in (0, 1))
    right, bottom = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    return left, top, right - left, bottom - top


def _changes(
    survey: Survey, label: str, shot: list[Sample], tracks: list[Track], counts: list[int]
) -> Iterator[CountChange]:
    runs = (list(run) for _, run in groupby(range(len(shot)), counts.__getitem__))
    for last, first in ((a[-1], b[0]) for a, b in pairwise(run for run in runs if len(run) >= _HOLD)):
        gone = [(track, max(track)) for track in tracks if min(track) <= last <= max(track) < first]
        come = [(track, min(track)) for track in tracks if last < min(track) <= first <= max(track)]
        gone, come = ([end for end in ends if not _crosses_the_edge(*end, survey)] for ends in (gone, come))
        # An object that was lost and found again is in both lists, and cancels out.
        if (len(come) - len(gone)) * (counts[first] - counts[last]) > 0:
            ends = max(gone, come, key=len)
            at = min(end for _, end in ends) + (ends is gone)
            yield CountChange(
                label=label,
                frame=shot[at].frame,
                before_frame=shot[at - 1].frame,
                before=counts[last],
                after=counts[first],
                box=_around([track[end].box for track, end in ends]),
            )


def count(survey: Survey, expect: Mapping[str, int], detector: str) -> Adherence:
    counts: dict[str, list[int]] = {label: [] for label in expect}
    changes: list[CountChange] = []
    for _, samples in groupby(survey.samples, lambda sample: bisect_right(survey.cuts, sample.frame)):
        shot = list(samples)
        for label in expect:
            tracks = _tracks(shot, label)
            spans = [(min(track), max(track)) for track in tracks]
            in_view = [sum(first <= at <= last for first, last in spans) for at in range(len(shot))]
            counts[label] += in_view
            changes += _changes(survey, label, shot, tracks, in_view)
    right = [all(counts[label][at] == expect[label] for label in expect) for at in range(len(survey.samples))]
    return Adherence(
        detector=detector,
        expect=dict(expect),
        share=sum(right) / len(right),
        changes=sorted(changes, key=lambda change: change.frame),
        frames=[sample.frame for sample in survey.samples],
        counts=counts,
        cut_short=survey.cut_short,
        cpu_s=survey.cpu_s,
    )
