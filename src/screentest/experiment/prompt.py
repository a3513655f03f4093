"""The words that a workflow asks its model for."""

from collections.abc import Iterator

from screentest.experiment.graph import Graph, Node

_PROMPTS = ("prompt", "positive_prompt", "prompt_text")
_ENCODED = ("text", "text_g", "t5xxl")  # other nodes have a `text` too, such as one that draws a caption


def _prompt_inputs(node: Node) -> list[str]:
    names = (*_PROMPTS, *_ENCODED) if "encode" in node.class_type.lower() else _PROMPTS
    return [name for name in names if name in node.inputs]


def _texts(graph: Graph, node: Node, name: str) -> Iterator[object]:
    """A linked prompt is made of the plain texts that feed it. What a prompt writer makes of them is not known."""
    if name not in node.links:
        yield node.inputs[name]
        return
    sources = graph.ancestors([node.links[name].node], follow=lambda _, input: "system" not in input)
    for source in (node for id, node in graph.nodes.items() if id in sources):
        yield from (source.inputs.get(each) for each in ("value", "text", "string", "string_a", "string_b"))


def prompt_of(graph: Graph) -> str | None:
    """Returns the positive prompts that feed a saved file, each on a line of its own."""
    wanted = graph.ancestors(graph.savers, follow=lambda _, input: "negative" not in input)
    nodes = (node for id, node in graph.nodes.items() if id in wanted)
    texts = (text for node in nodes for name in _prompt_inputs(node) for text in _texts(graph, node, name))
    return "\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str) and text.strip())) or None
