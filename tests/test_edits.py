"""An edit makes the graph that the editor would, or is refused with what would do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.errors import BadInput
from screentest.experiment.edits.apply import edited as apply
from screentest.experiment.edits.definitions import NeedsDefinitions
from screentest.experiment.page import parse_experiment_md
from screentest.experiment.plan import render_key
from screentest.experiment.workflow_file import parse_workflow
from tests.support.definitions import DEFINITIONS, workflow
from tests.support.graphs import edited, node, renumbered


def graph(nodes):
    return parse_workflow(json.dumps(nodes), "test")


def edits_of(text):
    return parse_experiment_md(f"---\narms:\n  arm: {text}\n---\n", "page").settings.arms["arm"]


def made(text, baseline=None, schema=DEFINITIONS):
    return apply(graph(baseline or workflow()), edits_of(text), schema)


def key(nodes):
    return render_key(graph(nodes) if isinstance(nodes, dict) else nodes, {})


NEW = ["n", 0]
PATCHED = {"6.model": NEW, "7.model": NEW}
LORA = {"n": node("Lora", model=["1", 0], clip=["2", 0], lora="b.safetensors"), "4.clip": ["n", 1], "5.clip": ["n", 1]}
LORA |= PATCHED
GUIDE = {"n": node("Guide", positive=["4", 0], negative=["5", 0]), "7.positive": NEW, "7.negative": ["n", 1]}


def cache(**inputs):
    return {"n": node("Cache", **{"model": ["1", 0], "threshold": 1, "note": "", "verbose": False} | inputs), **PATCHED}


def resize(**inputs):
    return {"n": node("Resize", image=["8", 0], **inputs), "9.images": NEW}


INSERTS = {
    "class: Cache, after: ModelLoader": cache(),
    "class: cache, after: modelloader, inputs: {Verbose: on, note: off}": cache(verbose=True, note="off"),
    "class: Lora, after: ModelLoader, inputs: {lora: b.safetensors}": LORA,
    "class: Lora, after: ClipLoader, inputs: {lora: b.safetensors, model: [ModelLoader, 0]}": LORA,
    "class: Refine, after: Sampler": {"n": node("Refine", samples=["7", 0], vae=["3", 0]), "8.samples": NEW},
    "class: Resize, after: Decode": resize(by="factor", **{"by.times": 1}),
    "class: Resize, after: Decode, inputs: {by.width: 8, by: size}": resize(by="size", **{"by.width": 8, "by.crop": 1}),
    "class: FreeMemory, after: Decode": {"n": node("FreeMemory", anything=["8", 0]), "9.images": NEW},
}


@pytest.mark.parametrize(
    ("text", "by_hand"),
    [
        ("{insert: {class: Guide, after: 4}}", GUIDE),
        ("{insert: {class: Guide, after: 5}}", GUIDE),
        (
            "{insert: {class: Steer, after: 1, inputs: {toward: 5}}}",
            {"n": node("Steer", model=["1", 0], toward=["5", 0]), **PATCHED},
        ),
        ("[{insert: {class: Cache, after: 1, title: Mine}}, {set: {Mine.threshold: 0.5}}]", cache(threshold=0.5)),
        (
            "{insert: Resize after Decode, set: {Resize.by: size}}",
            resize(by="size", **{"by.width": 0, "by.crop": 1}),
        ),
        (
            "{set: {Scheduler.steps: 8, 5.text: '12', SaveClip.quality: 3}}",
            {"6.steps": 8, "5.text": "12", "9.quality": 3},
        ),
        ("{set: {Sampler.negative: 4}}", {"7.negative": ["4", 0]}),
        ("{replace: {Decode: TiledDecode}}", {"8": node("TiledDecode", latent=["7", 0], vae=["3", 0], tile=512)}),
        (
            "{replace: {node: Sampler, class: OtherSampler, inputs: {cfg: 2.5}}}",
            {"7": {**workflow()["7"], "class_type": "OtherSampler"}, "7.seed": None, "7.noise_seed": 7, "7.cfg": 2.5},
        ),
        (
            "{replace: {ModelLoader: Checkpoint}}",
            {"1": node("Checkpoint", name="big.safetensors"), "6.model": ["1", 1], "7.model": ["1", 1]},
        ),
    ],
)
def test_an_edit_has_the_key_of_the_file(text, by_hand):
    assert key(made(text)) == key(edited(workflow(), by_hand))


shuffled = st.permutations([*map(str, range(3, 11)), "5:2"]).map(
    lambda ids: renumbered(workflow(), dict(zip(workflow(), ids, strict=True)))
)


@given(insert=st.sampled_from(list(INSERTS)), baseline=shuffled)
def test_an_insert_has_the_key_of_the_file_whatever_the_ids(insert, baseline):
    assert key(made(f"{{insert: {{{insert}}}}}", baseline)) == key(edited(workflow(), INSERTS[insert]))


@given(data=st.data(), inserts=st.lists(st.sampled_from(list(INSERTS)), min_size=1, max_size=3), baseline=shuffled)
def test_bypassing_what_was_inserted_gives_the_baseline(data, inserts, baseline):
    inserts = list({"Lora" if "Lora" in each else each: each for each in inserts}.values())
    inserts.sort(key=lambda each: "Lora" not in each)  # It would find two models to choose from.
    steps = [f"{{insert: {{{each}, title: New {number}}}}}" for number, each in enumerate(inserts)]
    steps += (f"{{bypass: New {number}}}" for number in data.draw(st.permutations(range(len(inserts)))))
    assert made(f"[{', '.join(steps)}]", baseline) == graph(baseline)


@pytest.mark.parametrize("by_hand", [cache(), LORA, resize(by="factor"), INSERTS["class: Refine, after: Sampler"]])
def test_a_bypass_that_is_plain_from_the_names_needs_no_host(by_hand):
    baseline = edited(workflow(), by_hand)
    assert made("{bypass: n}", baseline, None) == made("{bypass: n}", baseline) == graph(workflow())


def test_other_bypasses_go_by_the_definitions():
    for by_hand in (GUIDE, {"n": node("Mask"), "7.mask": NEW}):
        with pytest.raises(NeedsDefinitions):
            made("{bypass: n}", edited(workflow(), by_hand), None)
        assert made("{bypass: n}", edited(workflow(), by_hand)) == graph(workflow())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{bypass: Encode}", r"several nodes.*node 4 \(Encode\), node 5"),
        ("{bypass: Decoder}", "Did you mean Decode. There are: ClipLoader"),
        ("{bypass: Decode}", "takes no IMAGE to hand on"),
        ("{bypass: SaveClip}", "left to save"),
        ("{set: {Encode.text: A dog}}", "several inputs.*4.text.*5.text"),
        ("{set: {Scheduler.step: 8}}", "Did you mean steps"),
        ("{set: {Sheduler.steps: 8}}", "Did you mean Scheduler.steps"),
        ("{set: {Scheduler.steps: 8, 6.steps: 9}}", "twice"),
        ("{insert: Refine after Sampler, set: {Refine.samples: [Refine, 0]}}", "edit 2, set: .*loop"),
        ("{insert: Cach after ModelLoader}", "Did you mean Cache"),
        ("{insert: Cache after Decode}", r"can follow: node 1 \(ModelLoader\)"),
        ("{insert: Steer after ModelLoader}", "toward, and there are several.*node 4.*node 5"),
        ("{insert: {class: Cache, after: 1, inputs: {treshold: 1}}}", "Did you mean threshold"),
        ("{insert: {class: Cache, after: 1, inputs: {threshold: high}}}", "not a number"),
        ("{insert: {class: Cache, after: 1, inputs: {mask: Decode}}}", "takes MASK"),
        ("{insert: {class: Resize, after: 8, inputs: {by.width: 8}}}", "another choice of by"),
        ("{replace: {Decode: Refine}}", "gives IMAGE to other nodes"),
        ("{replace: {node: Decode, with: TiledDecode, inputs: {tile: 2.5}}}", "whole number"),
    ],
)
def test_a_wrong_edit_is_refused_with_what_would_do(text, words):
    with pytest.raises(BadInput, match=words):
        made(text)


@pytest.mark.parametrize(
    "text",
    [
        "{set: {Cache.api_key: hunter2hunter2}}",
        "{insert: {class: Cache, after: 1, inputs: {note: 'https://example.org/?token=hunter2hunter2'}}}",
        "{replace: {node: 4, class: Encode, title: API key, inputs: {text: hunter2hunter2}}}",
    ],
)
def test_a_secret_in_an_edit_is_refused_and_not_repeated(text):
    with pytest.raises(BadInput, match="secret") as refusal:
        made(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "form",
    [
        "{A: B}",
        "{A: {class: B}}",
        "{node: A, with: B}",
        "{class: A, with: B}",
        "{node: A, with: {class: B}}",
        "{From: A, To: B}",
        "{node: A, class_type: B}",
        "A with B",
        "A -> B",
        "[{A: B}]",
    ],
)
def test_a_replacement_is_read_as_people_guess_it(form):
    assert edits_of(f"{{replace: {form}}}") == edits_of("{replace: {node: A, class: B}}")
