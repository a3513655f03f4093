"""Which of a graph's saved files is measured."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from screentest.errors import BadInput, suggestion
from screentest.experiment.diff import Change
from screentest.experiment.graph import Graph, Node, selects

_MEDIA_INPUT = re.compile(r"image|video|frame|audio|mask", re.I)
_OTHER_INPUT = re.compile(r"samples|latent|model|clip|vae|lora|conditioning|text|string|mesh|svg|loss", re.I)


class _Saved(IntEnum):
    """The kinds that are best to measure come first."""

    VIDEO = 0
    ANIMATION = 1
    STILLS = 2
    UNKNOWN = 3
    SOUND = 4
    NO_MEDIA = 5


def _kind(node: Node) -> _Saved:
    media = [name for name in node.links if _MEDIA_INPUT.search(name)]
    is_decoded = "vae" in node.links and "video" in node.class_type.lower()
    if not (media or is_decoded):
        return _Saved.NO_MEDIA if any(map(_OTHER_INPUT.search, node.links)) else _Saved.UNKNOWN
    if media and all("audio" in name for name in media):
        return _Saved.SOUND
    if re.search("Animated|GIF", node.class_type) or re.search("^image/|gif", str(node.inputs.get("format"))):
        return _Saved.ANIMATION
    is_video = re.search("video|webm|mp4", node.class_type, re.I) and "png" not in str(node.inputs.get("format"))
    return _Saved.VIDEO if is_video else _Saved.STILLS


def _has_sound(graph: Graph, id: str) -> bool:
    makers = graph.ancestors([id], lambda _, name: name == "video")
    return any("audio" in name for maker in makers for name in graph.nodes[maker].links)


def media_savers(graph: Graph) -> list[str]:
    """Savers of a clip, pictures or sound, the best to measure first."""
    found = [id for id in graph.savers if _kind(graph.nodes[id]) != _Saved.NO_MEDIA]

    def rank(id: str) -> tuple[_Saved, bool, bool]:
        is_preview = graph.nodes[id].inputs.get("save_output") is False
        return _kind(graph.nodes[id]), is_preview, not _has_sound(graph, id)

    return sorted(found, key=rank)


def uncollectable(graph: Graph) -> Iterator[str]:
    """Tells why a job would end with no clip to fetch."""
    if graph.savers and not media_savers(graph):
        savers = " and ".join(map(graph.describe, graph.savers))
        yield f"{savers} saves no clip, picture or sound. Decode the result, and save it with a node such as SaveVideo."
    batched = (graph.nodes[id].links.get("meta_batch") for id in graph.live)
    for id in sorted({link.node for link in batched if link}):
        yield (
            f"{graph.describe(id)} finishes the clip in further jobs of its own, which cannot be timed or collected. "
            "Remove it, and shorten the clip if it does not fit in memory."
        )


@dataclass(frozen=True)
class Treated:
    """A variant beside its baseline."""

    graph: Graph
    changes: Sequence[Change]
    savers: Mapping[str, str]
    """For the baseline's, the variant's."""


def counterpart_savers(baseline: Graph, variant: Graph, counterpart: Mapping[str, str]) -> dict[str, str]:
    """A saver that the variant replaced by one of another class goes with the best of those that are left."""
    ours, theirs = media_savers(baseline), media_savers(variant)
    pairs = {id: counterpart[id] for id in ours if counterpart.get(id) in theirs}
    left = [id for id in ours if id not in pairs], [id for id in theirs if id not in pairs.values()]
    return pairs | dict(zip(*left, strict=False))


def is_reached(saver: str, baseline: Graph, variant: Treated) -> bool:
    """An arm whose graph is the baseline's differs in its environment, which reaches everything."""
    if not (twin := variant.savers.get(saver)):
        return False
    ours, theirs = baseline.ancestors([saver]), variant.graph.ancestors([twin])
    return not variant.changes or any(each.node_a in ours or each.node_b in theirs for each in variant.changes)


def _named(selector: str, graph: Graph, savers: Sequence[str]) -> str:
    found = [id for id in savers if id == selector] or [id for id in savers if selects(selector, graph.nodes[id], None)]
    if len(found) == 1:
        return found[0]
    if found:
        raise BadInput(f"output: {selector} names {' and '.join(map(graph.describe, found))}. Give one's id or title.")
    hint = suggestion(selector, (graph.nodes[id].title for id in savers))
    listed = ", ".join(map(graph.describe, savers))
    raise BadInput(f"output: {selector} names no node that saves a clip.{hint} There are: {listed}.")


def _with_pictures(graph: Graph) -> list[str]:
    return [id for id in media_savers(graph) if _kind(graph.nodes[id]) != _Saved.SOUND]


def _choices(graph: Graph, savers: Sequence[str]) -> Iterator[list[str]]:
    sounds = [id for id in media_savers(graph) if _kind(graph.nodes[id]) == _Saved.SOUND]
    for id in savers:
        is_mute = id not in sounds and not _has_sound(graph, id)
        yield from ([id, sound] for sound in sounds) if is_mute and sounds else [[id]]


def measured_output(baseline: Graph, variants: Sequence[Treated], selector: str | None) -> list[str]:
    """The baseline's saver that is measured and, if that is mute, the one that saves its sound."""
    savers = media_savers(baseline)
    if not selector and not all(_with_pictures(variant.graph) for variant in variants):
        savers = _with_pictures(baseline) or savers  # A variant that lost its picture must not pass on its sound.
    choices = _choices(baseline, [_named(selector, baseline, savers)] if selector and savers else savers)

    def reach(output: list[str]) -> int:
        return sum(any(is_reached(id, baseline, variant) for id in output) for variant in variants)

    return max(choices, key=reach, default=[])
