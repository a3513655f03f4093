"""The words that a workflow asks its model for, and the inputs that hold them."""

from collections.abc import Iterator

from screentest.experiment.graph import Graph, Node, Place

_PROMPTS = ("prompt", "positive_prompt", "prompt_text")
_ENCODED = ("text", "text_g", "t5xxl")  # other nodes have a `text` too, such as one that draws a caption
_SECOND_ENCODERS = ("text_l", "clip_l")


def _prompt_inputs(node: Node) -> list[str]:
    names = (*_PROMPTS, *_ENCODED) if "encode" in node.class_type.lower() else _PROMPTS
    return [name for name in names if name in node.inputs]


def _holders(graph: Graph, id: str, name: str) -> Iterator[Place]:
    """A linked prompt is made of the plain texts that feed it. What a prompt writer makes of them is not known."""
    if not (link := graph.nodes[id].links.get(name)):
        yield Place(id, name)
        return
    sources = graph.ancestors([link.node], follow=lambda _, input: "system" not in input)
    for source in (each for each in graph.nodes if each in sources):
        yield from (Place(source, each) for each in ("value", "text", "string", "string_a", "string_b"))


def _not_negative(graph: Graph) -> set[str]:
    return graph.ancestors(graph.savers, follow=lambda _, input: "negative" not in input)


def _texts(graph: Graph, wanted: set[str]) -> dict[Place, str]:
    inputs = ((id, name) for id, node in graph.nodes.items() if id in wanted for name in _prompt_inputs(node))
    held = {at: graph.nodes[at.node].inputs.get(at.input) for id, name in inputs for at in _holders(graph, id, name)}
    return {place: text for place, text in held.items() if isinstance(text, str)}


def prompt_of(graph: Graph) -> str | None:
    """Returns the positive prompts that feed a saved file, each on a line of its own."""
    texts = _texts(graph, _not_negative(graph)).values()
    return "\n".join(dict.fromkeys(text.strip() for text in texts if text.strip())) or None


def positive_nodes(graph: Graph) -> set[str]:
    """Some guidance patches take the negative prompt under another name, and then only its title tells."""
    titles = {id: graph.nodes[id].title.lower() for id in _not_negative(graph)}
    return {id for id, title in titles.items() if "negative" not in title or "positive" in title}


def prompt_places(graph: Graph) -> list[Place]:
    """Returns where the positive prompts are typed. Empty texts count only if there are no others."""
    texts = _texts(graph, positive_nodes(graph))
    texts = {place: text for place, text in texts.items() if text.strip()} or texts
    copies = ((Place(at.node, name), text) for at, text in texts.items() for name in _SECOND_ENCODERS)
    return [*texts, *(at for at, text in copies if graph.nodes[at.node].inputs.get(at.input) == text)]
