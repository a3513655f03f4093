"""Properties of the parsers, the graph diff and the store."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from screentest.errors import BadInput
from screentest.experiment.diff import diff_graphs
from screentest.experiment.front_matter import FrontMatter
from screentest.experiment.page import parse_experiment_md, read_experiment_md
from screentest.experiment.plan import render_key
from screentest.experiment.seeds import find_seeds
from screentest.experiment.workflow_file import parse_workflow
from screentest.store.files import safe_name
from screentest.store.records import Environment, JobText, Render
from screentest.store.store import Store
from tests.support.graphs import edited, node, renumbered

WORDS = ["class_type", "inputs", "prompt", "1", "2", "seed", "_meta", "title", "nodes", "filename_prefix"]
words = st.sampled_from(WORDS)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)
node_like = st.fixed_dictionaries({"class_type": words, "inputs": st.dictionaries(words, json_values)})


@st.composite
def graphs(draw):
    """Few classes and values, so that many nodes look alike. Every node reaches the saver."""
    graph = {}
    for id in map(str, range(draw(st.integers(1, 9)))):
        sources = st.sampled_from(list(graph)).map(lambda source: [source, 0]) if graph else st.nothing()
        links = draw(st.dictionaries(st.sampled_from("ab"), sources)) if graph else {}
        graph[id] = node(draw(st.sampled_from("XY")), value=draw(st.integers(0, 1)), **links)
    used = {value[0] for entry in graph.values() for value in entry["inputs"].values() if isinstance(value, list)}
    return {**graph, "out": node("SaveVideo", **{f"in{id}": [id, 0] for id in graph if id not in used})}


def read(graph):
    return parse_workflow(json.dumps(graph), "test")


def shuffled(graph, data):
    return renumbered(graph, dict(zip(graph, data.draw(st.permutations(list(graph))), strict=True)))


@given(graphs(), st.data())
def test_renumbering_changes_neither_diff_nor_key(graph, data):
    a, b = read(graph), read(shuffled(graph, data))
    assert diff_graphs(a, b) == []
    assert render_key(a, {}) == render_key(b, {})


@given(graphs(), st.data())
def test_one_edited_value_is_one_change_and_a_new_key(graph, data):
    id = data.draw(st.sampled_from(list(graph)[:-1]))
    a, b = read(graph), read(shuffled(edited(graph, {f"{id}.value": 5}), data))
    assert [(change.kind, change.input, change.after) for change in diff_graphs(a, b)] == [("changed", "value", 5)]
    assert render_key(a, {}) != render_key(b, {})


@given(graphs(), st.data())
def test_one_inserted_patch_is_one_change(graph, data):
    id = data.draw(st.sampled_from(list(graph)[:-1]))
    users = [f"{other}.{name}" for other in graph for name, v in graph[other]["inputs"].items() if v == [id, 0]]
    patched = edited(graph, {"patch": node("Patch", model=[id, 0]), **{user: ["patch", 0] for user in users}})
    found = diff_graphs(read(graph), read(shuffled(patched, data)))
    assert [(change.kind, change.class_type) for change in found] == [("added", "Patch")]


@given(graphs(), graphs())
def test_graphs_with_different_keys_never_diff_as_equal(a, b):
    assert diff_graphs(read(a), read(b)) or render_key(read(a), {}) == render_key(read(b), {})


@given(json_values | st.dictionaries(words, node_like))
def test_any_json_is_refused_or_reads_back_as_strict_json(value):
    with suppress(BadInput):
        graph = read(value)
        find_seeds(graph)
        assert diff_graphs(graph, parse_workflow(json.dumps(graph.to_api(), allow_nan=False), "again")) == []


yaml_pieces = st.sampled_from(
    [*FrontMatter.model_fields, ": ", "\n", "  ", "- ", *'[]{},!&*?|"', "1", "!!int ", "null"]
)


@given(st.lists(yaml_pieces | st.text(max_size=2)).map("".join))
def test_any_front_matter_is_refused_or_leaves_the_prose_whole(tmp_path_factory, header):
    path = tmp_path_factory.getbasetemp() / "EXPERIMENT.md"
    path.write_text(f"---\n{header}\n---\nprose")
    with suppress(BadInput):
        assert read_experiment_md(path).prose.endswith("prose")


@st.composite
def pages_with_a_gate(draw):
    """Each choice leans to the right form, so that a page has few mistakes and one cannot hide another."""

    def pick(right, *others):
        return draw(st.sampled_from(others)) if draw(st.integers(0, 3)) == 3 else right

    fences = ["----", "--", "—", "+++", "...", "", " ---", "--- ", "---\xa0", "```", "```yaml", "~~~", "***", "--- #"]
    above = pick(
        "", "\n", "# Title\n", "Title\n===\n\n", "<!-- x -->\n", "\ufeff", "---\nseeds: 2\n---\n", "---\n---\n"
    )
    key = pick("gates", "Gates", "GATES", "gate", '"gates"', "gates ", "**gates**", "- gates") + pick(
        ":", "=", "\uff1a"
    )
    space, indent = pick(" ", "", "\xa0", "\t"), pick("  ", "", "\t", "\xa0\xa0", "- ", "\n  ")
    bound = pick(
        "0.25", "25%", "'0.25'", "“0.25”", "0,25", "{max: 0.25}", "{Max:0.25}", "0.25 # why", "{max: #0.25\n }"
    )
    gate = pick(f"{key}{space}{{black:{space}{bound}}}", f"{key}\n{indent}black:{space}{bound}")
    before = pick("", "seeds: 3\n", "title: A blur\n", "title: >\n", "# why\n", "claims:\n", "author: me\n")
    margin = pick("", " ", "    ", "\t")
    block = f"{pick('---', *fences)}\n{before}{pick('', '  ')}{gate}\n{pick('---', *fences)}"
    return above + "".join(f"{margin}{line}\n" for line in block.split("\n")) + pick("Prose.", "", "One.\n\n---\nTwo.")


@settings(max_examples=300)
@given(pages_with_a_gate())
def test_a_page_with_a_gate_is_refused_or_applies_it(text):
    with suppress(BadInput):
        page = parse_experiment_md(text, "EXPERIMENT.md")
        # `check` refuses a gate under any other name as an unknown metric.
        assert page.objections or [bounds.max for bounds in page.settings.gates.values()] == [0.25]


@given(st.text(), st.text())
def test_safe_names_are_short_single_and_distinct(a, b):
    name = safe_name(a)
    assert 0 < len(name.encode()) <= 56
    assert not set(name) & set("/\\%\0")
    assert not name.startswith(".")
    assert (name == safe_name(b)) == (a == b)


@given(st.lists(st.tuples(st.text(), st.none() | st.integers(-(2**63), 2**64)), min_size=1, max_size=3))
def test_the_store_gives_back_every_attempt_in_order(tmp_path_factory, attempts):
    store = Store(tmp_path_factory.mktemp("store"))
    renders = [
        Render(
            key="v1-k",
            prompt_id=f"id{9 - n}",
            experiment=text,
            scene=text,
            arm=text,
            seed=seed,
            submitted_at=str(n),
            environment=Environment(host="h", launch="l"),
            prefixes={"1": text},
            graph={"1": node(text)},
            text=JobText(log=[text]),
        )
        for n, (text, seed) in enumerate(attempts)
    ]
    for render in renders:
        store.save(render)
    assert store.renders("v1-k") == renders
