"""Adds the arms that `arms` writes as edits to those that a scene has as files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from screentest.errors import BadInput, Problems
from screentest.experiment.design import Design
from screentest.experiment.diff import diff_graphs
from screentest.experiment.edits.apply import edited
from screentest.experiment.edits.definitions import NeedsDefinitions
from screentest.experiment.front_matter import Edit, FrontMatter
from screentest.experiment.graph import Graph, Link, model_names
from screentest.experiment.located import about
from screentest.experiment.pairing import BASELINE, fold
from screentest.experiment.sweep import DERIVED, cut_links, places_of
from screentest.experiment.targets import Target


def _has_a_use(copy: Graph, settings: FrontMatter) -> bool:
    """A file that equals its baseline is an arm where an environment or a sweep makes it differ."""
    if DERIVED in map(fold, settings.environments):
        return True
    own_factors = (selector for selector, factor in settings.sweep.items() if factor.variant or settings.find)
    return not settings.arms and any(places_of(selector, copy) for selector in own_factors)


def unedited_copy(graphs: Mapping[str, Graph], settings: FrontMatter) -> str | None:
    """Returns the arm that `new` made for editing by hand, if the page makes the variants instead."""
    arm = next((arm for arm in graphs if fold(arm) == DERIVED), None)
    has_variants = settings.arms or settings.sweep or set(map(fold, settings.environments)) - {BASELINE}
    if not (arm and has_variants) or _has_a_use(graphs[arm], settings):
        return None
    return None if diff_graphs(graphs[BASELINE], graphs[arm]) else arm


def _made(design: Design, baseline: Graph, edits: Sequence[Edit]) -> Graph:
    """The names are tried first even where there is a host, so that the key is the same without one."""
    try:
        return edited(baseline, edits, None)
    except NeedsDefinitions as doubt:
        what = f"{doubt} To set it all the same, this edit" if str(doubt) else "this edit"
    source = {
        "baseline": baseline.to_api(),
        "edits": [edit.model_dump(by_alias=True, exclude_none=True) for edit in edits],
    }
    return design.resolver.graph(source, lambda schema: edited(baseline, edits, schema), what)


def _warnings(baseline: Graph, graph: Graph, edits: Sequence[Edit], settings: FrontMatter) -> Iterator[str]:
    """Says where an edit does more, or less, than was probably meant."""
    kept = ((id, node) for id, node in baseline.nodes.items() if id in graph.nodes)
    linked = (Target(id, name) for id, node in kept for name in node.links)
    cut = [each for each in linked if each.is_in(graph) and not isinstance(each.value_in(graph), Link)]
    for source in cut_links(cut, baseline):
        yield f"an input is cut from {source}, which also feeds other inputs. To move them together, set that."
    written = fold(str([edit.model_dump() for edit in edits]))
    swept = (graph.nodes[id].inputs.get(name) for each in settings.sweep for id, name in places_of(each, graph))
    for name in sorted(model_names([graph]) - model_names([baseline]) - set(map(str, swept))):
        if fold(name).replace("\\", "/").rpartition("/")[2] not in written:
            yield f"it loads {name} only because the host lists that first. Name the file under `inputs`."


def _named_nodes(edit: Edit) -> Iterator[str]:
    names = (edit.bypass, edit.insert and edit.insert.after, edit.replace and edit.replace.node, *(edit.set or ()))
    return (name.partition(".")[0] for name in names if name)


def unsteady_ids(design: Design, baselines: Sequence[Graph]) -> Iterator[str]:
    """Each export numbers its nodes anew, so one id can be another node in the next scene."""
    for arm, edits in design.settings.arms.items():
        for id in (name for edit in edits for name in _named_nodes(edit)):
            classes = sorted({graph.nodes[id].class_type for graph in baselines if id in graph.nodes})
            if len(classes) > 1:
                yield (
                    f"{design.page}: arms.{arm}: node {id} is {classes[0]} in one scene and {classes[1]} in another. "
                    "Name it by its class or title."
                )


def edited_arms(design: Design, baseline: Graph, files: Mapping[str, Path]) -> dict[str, Graph]:
    """Returns the graph of each, for the scene that has these files."""
    problems, graphs = Problems(), {}
    for arm, edits in design.settings.arms.items():
        with problems.gather(), about(f"{design.page}: arms.{arm}, on {files[BASELINE].name}"):
            if twin := next((path for name, path in files.items() if fold(name) == fold(arm)), None):
                raise BadInput(f"{twin.name} is already this arm. Rename or remove one.")
            graphs[arm] = _made(design, baseline, edits)
            for text in _warnings(baseline, graphs[arm], edits, design.settings):
                design.warn(f"arms.{arm}: {text}")
    problems.raise_if_any()
    return graphs
