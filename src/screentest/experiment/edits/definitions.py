"""What the host's node definitions say of a graph's inputs and outputs."""

from collections.abc import Iterator
from dataclasses import dataclass

from screentest.errors import BadInput, suggestion
from screentest.experiment.edits.naming import listed, node_named, nodes_named
from screentest.experiment.graph import Graph, Link, Node, Place
from screentest.experiment.node_schema import Schema, SchemaInput, declared_inputs
from screentest.experiment.pairing import fold

ANY = "*"
TYPE_BY_NAME = {
    **{name: name.upper() for name in ("model", "clip", "vae", "audio", "sigmas")},
    **dict.fromkeys(("image", "images", "pixels"), "IMAGE"),
    **dict.fromkeys(("latent", "latent_image", "samples"), "LATENT"),
    **dict.fromkeys(("conditioning", "positive", "negative"), "CONDITIONING"),
}
"""Inputs of these names take these types, which can be known with no host."""
_MATCHING = "COMFY_MATCHTYPE_V3"


class NeedsDefinitions(Exception):
    """The edit cannot be made from names alone. Its text, if any, says what may be a mistake."""


def fits(one: str, other: str) -> bool:
    ours, theirs = ({part.strip() for part in types.split(",")} for types in (one, other))
    return bool(ours & theirs) or ANY in ours | theirs


def link_type(input: SchemaInput) -> str:
    return str(input.options.get("template", {}).get("allowed_types", ANY)) if input.type == _MATCHING else input.type


@dataclass(frozen=True)
class Output:
    slot: int
    name: str
    type: str


@dataclass(frozen=True)
class Definitions:
    schema: Schema

    def of(self, class_type: str) -> Schema:
        if class_type not in self.schema:
            raise BadInput(
                f"the host has no node class {class_type}.{suggestion(class_type, self.schema)} "
                "Ask the host's owner to install its node pack; screentest installs nothing."
            )
        return self.schema[class_type]  # type: ignore[no-any-return]

    def class_named(self, name: str) -> str:
        """The editor shows a class by its display name, so that is what people may know."""
        if name in self.schema:
            return name
        fitting = [each for each in self.schema if fold(name) in (fold(each), fold(self.title_of(each)))]
        if len(fitting) > 1:
            raise BadInput(f"{name} fits several of the host's classes. Name one: {listed(fitting)}.")
        self.of(class_type := fitting[0] if fitting else name)
        return class_type

    def title_of(self, class_type: str) -> str:
        return str(self.schema.get(class_type, {}).get("display_name") or class_type)

    def inputs(self, node: Node) -> dict[str, SchemaInput]:
        return declared_inputs(self.of(node.class_type)["input"], node)

    def outputs(self, class_type: str) -> list[Output]:
        definition = self.of(class_type)
        types = [
            ANY if each == _MATCHING else each if isinstance(each, str) else "COMBO" for each in definition["output"]
        ]
        names = [*(definition.get("output_name") or []), *types]
        return [Output(slot, str(names[slot]), each) for slot, each in enumerate(types)]

    def taken_at(self, graph: Graph, place: Place) -> SchemaInput | None:
        node = graph.nodes[place.node]
        return self.inputs(node).get(place.input) if node.class_type in self.schema else None

    def outputs_in(self, graph: Graph, id: str) -> list[Output]:
        """A switch or a reroute gives any type, so its own is that of the inputs that it feeds."""
        return [
            Output(each.slot, each.name, next(self._types_fed(graph, Link(id, each.slot)), ANY))
            if each.type == ANY
            else each
            for each in self.outputs(graph.nodes[id].class_type)
        ]

    def _types_fed(self, graph: Graph, link: Link) -> Iterator[str]:
        for place in users_of(graph, link):
            taken = self.taken_at(graph, place)
            if taken and link_type(taken) != ANY:
                yield link_type(taken)
            elif taken:
                passed_on = self.outputs(graph.nodes[place.node].class_type)
                for each in (each for each in passed_on if each.type == ANY):
                    yield from self._types_fed(graph, Link(place.node, each.slot))

    def output_at(self, graph: Graph, link: Link) -> Output:
        outputs = self.outputs_in(graph, link.node)
        if not 0 <= link.slot < len(outputs):
            raise BadInput(f"{graph.describe(link.node)} has no output {link.slot} on this host.")
        return outputs[link.slot]

    def outputs_named(self, name: str, graph: Graph) -> list[Link]:
        """`NODE` names all of a node's outputs, and `NODE.output` one, by its name or its number from 0."""
        node, _, output = name.rpartition(".")
        if nodes_named(name, graph) or not nodes_named(node, graph):
            node, output = name, ""
        id = node_named(node, graph)
        outputs = self.outputs_in(graph, id)
        named = [each for each in outputs if fold(output) in ("", fold(each.name), str(each.slot))]
        if not named:
            raise BadInput(
                f"{graph.describe(id)} has no output {output}. It has: {listed(each.name for each in outputs)}."
            )
        return [Link(id, each.slot) for each in named]

    def spelt(self, graph: Graph, links: list[Link]) -> str:
        """Lists outputs as an edit can name them."""
        return listed(
            f"{link.node}.{link.slot} ({self.output_at(graph, link).name} of {graph.describe(link.node)})"
            for link in links
        )


def users_of(graph: Graph, link: Link) -> list[Place]:
    return [place for place in graph.consumers[link.node] if graph.nodes[place.node].links[place.input] == link]
