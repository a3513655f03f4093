"""The three-arm reference design.

A reference moves the target in H3's packed sequence, so "with minus without" mixes what it shows with its being
there. The baseline is therefore a matched control, between the arms `reference` and `none`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from screentest.errors import BadInput
from screentest.experiment.front_matter import References
from screentest.experiment.graph import Graph, Link, Node, Place
from screentest.experiment.pairing import BASELINE, fold

REFERENCE, NONE = "reference", "none"
_TAP = "ScreentestBlockTap"
_KINDS = ("images", "videos", "video_audios", "audios")
_INPUT = re.compile(rf"ref_({'|'.join(_KINDS)})\.")
STEP_COST_POWERS = 1.5, 1.7


def _references(graph: Graph) -> list[Place]:
    """In the node's order, whatever the file's, since `unrelated` is matched to them."""
    found = ((_INPUT.match(name), Place(id, name)) for id in graph.live for name in graph.nodes[id].links)
    return [place for _, place in sorted((_KINDS.index(match[1]), place) for match, place in found if match)]


def sequence_length(graph: Graph) -> int:
    """In lengths of the target alone: a reference video is about as long again."""
    return 1 + sum(place.input.startswith("ref_videos.") for place in _references(graph))


def _inserted(graph: Graph, node: Node, before: list[Place], slot: int = 0) -> Graph:
    id = next(free for number in count(len(graph.nodes)) if (free := f"screentest-{number}") not in graph.nodes)
    return Graph({**graph.nodes, id: node}).with_inputs(dict.fromkeys(before, Link(id, slot)))


def _tapped(graph: Graph) -> Graph:
    """At the first sampler, the only one that starts from the same latent in every arm."""
    if any(graph.nodes[id].class_type == _TAP for id in graph.live):
        return graph
    samplers = (id for id in graph.order if id in graph.live and graph.nodes[id].samples)
    users = (graph.nodes[id].links.get("guider", Link(id, 0)).node for id in samplers)
    if not (user := next((id for id in users if "model" in graph.nodes[id].links), None)):
        raise BadInput(f"references: no guider or sampler takes a model. Add a {_TAP} where it belongs.")
    has_sound = any("audios." in place.input for place in _references(graph))
    segments = {"segments": "video, ref_img, audio, ref_audio"} if has_sound else {}
    return _inserted(graph, Node(_TAP, {"model": graph.nodes[user].links["model"], **segments}), [Place(user, "model")])


def _without_references(graph: Graph) -> Graph:
    nodes = {
        id: replace(node, inputs={name: value for name, value in node.inputs.items() if not _INPUT.match(name)})
        for id, node in graph.nodes.items()
    }
    bare = Graph(nodes)
    unused = graph.live - bare.live
    return Graph({id: node for id, node in nodes.items() if unused.isdisjoint(bare.ancestors([id]))})


def _with_controls(graph: Graph, design: References) -> Graph:
    places = _references(graph)
    if design.control == "shuffled":
        for id in dict.fromkeys(place.node for place in places):
            users = [at for at in graph.consumers[id] if graph.nodes[at.node].links[at.input].slot == 0]
            graph = _inserted(graph, Node("ScreentestShuffleReferences", {"conditioning": Link(id, 0)}), users)
        return graph
    if len(design.unrelated) != (len(places) if design.control == "unrelated" else 0):
        wanted = ", ".join(place.input for place in places)
        raise BadInput(f"references: `control: unrelated` goes with `unrelated`, a file for each of: {wanted}.")
    for number, place in enumerate(places):
        is_sound = "audios." in place.input
        kind = "ScreentestAudioControl" if is_sound else "ScreentestImageControl"
        inputs = {"source": graph.nodes[place.node].links[place.input], "control": design.control}
        graph = _inserted(graph, Node(kind, inputs), [place])
        if design.unrelated:
            at, name = [Place(graph.nodes[place.node].links[place.input].node, "unrelated")], design.unrelated[number]
            if place.input.startswith("ref_video"):
                graph = _inserted(graph, Node("GetVideoComponents", {}), at, slot=int(is_sound))
                parts = graph.nodes[at[0].node].links["unrelated"].node
                graph = _inserted(graph, Node("LoadVideo", {"file": name}), [Place(parts, "video")])
            else:
                graph = _inserted(
                    graph, Node("LoadAudio", {"audio": name}) if is_sound else Node("LoadImage", {"image": name}), at
                )
    return graph


def _keyframes(graph: Graph) -> Iterator[str]:
    for id in sorted(graph.live):
        node = graph.nodes[id]
        if node.class_type == "MiniMaxH3AddGuide" or {"first_frame", "last_frame"} & node.links.keys():
            yield f"references: {graph.describe(id)} gives keyframes, which would confound them. Remove it."


def three_arms(graphs: Mapping[str, Graph], design: References) -> dict[str, Graph]:
    """By arm, the control first. One file gives all three, unless the control is the user's own."""
    given = {fold(arm): graph for arm, graph in graphs.items()}
    if set(given) != ({BASELINE, REFERENCE} if design.control == "own" else {BASELINE}):
        raise BadInput(
            "references: give each scene one baseline file, with its references. With `control: own`, give the "
            f"control as the baseline, and the references as the arm {REFERENCE}."
        )
    if problems := [problem for graph in given.values() for problem in _keyframes(graph)]:
        raise BadInput(*problems)
    tapped = {arm: _tapped(graph) for arm, graph in given.items()}
    reference = tapped.get(REFERENCE, tapped[BASELINE])
    if not _references(reference):
        raise BadInput("references: the workflow has none. Connect one to MiniMaxH3ReferenceToVideo.")
    control = tapped[BASELINE] if design.control == "own" else _with_controls(reference, design)
    if sorted(p.input for p in _references(control)) != sorted(p.input for p in _references(reference)):
        raise BadInput(
            "references: the control must have as many of each kind as the reference arm, in the same inputs."
        )
    return {BASELINE: control, REFERENCE: reference, NONE: _without_references(reference)}
