"""Graphs in the shapes that people really have."""

import json

import pytest

import tests.support.pack_nodes  # noqa: F401
from screentest.experiment.node_schema import input_remarks
from screentest.experiment.workflow_file import parse_workflow
from tests.support.graphs import blurred, edited, node, noise, renumbered, saver

SHARPNESS = "claims: [{metric: look.sharpness, variant: lower}]"


def tuned(graph, **inputs):
    return edited(graph, {"7": node("Tune", image=graph["5"]["inputs"]["images"], **inputs), "5.images": ["7", 0]})


def two_shots(first="whole", second="whole"):
    """The second shot lies further downstream, and so is the first choice."""
    return edited(
        noise(),
        {
            "3": node("Spoil", image=["2", 0], how=first),
            "5.images": ["3", 0],
            "10": node("ImageBlur", image=["2", 0], blur_radius=1, sigma=1.0),
            "11": node("Spoil", image=["10", 0], how=second),
            "12": node("CreateVideo", images=["11", 0], audio=["4", 0], fps=24.0),
            "13": {**saver("12"), "_meta": {"title": "Second shot"}},
        },
    )


def test_the_clip_that_the_change_reaches_is_measured(lab, host):
    lab.experiment(baseline=two_shots(), still=two_shots(first="frozen"))
    assert "measuring the clip of node 6 (SaveVideo)" in lab("check", "trial").out
    said = lab("run", "trial", "--host", host.url, "--json", status=1)
    assert said.renders("metrics")["still"]["frozen"] > 0.8
    assert said.json["failed_gates"] == ["main still seed 1: 88% of the clip is frozen, from frame 1."]


def test_output_chooses_without_a_new_render_and_the_other_clips_are_still_gated(lab, host):
    lab.experiment(SHARPNESS, baseline=two_shots(), still=two_shots("frozen", "still whole"))
    first = lab("run", "trial", "--host", host.url, "--json", status=1)
    assert first.renders("metrics")["still"]["frozen"] == 0
    assert "in the clip of node 6 (SaveVideo): 88% of the clip is frozen" in first.json["failed_gates"][0]
    assert "gated" in first.json["claims"][0]["mark_kinds"]

    ids = {id: str(100 - int(id)) for id in two_shots()}
    arms = {"baseline": renumbered(two_shots(), ids), "still": renumbered(two_shots("frozen", "still whole"), ids)}
    lab.experiment("output: 94", **arms)
    second = lab("run", "trial", "--host", host.url, "--json", status=1)
    assert second.renders("metrics")["still"]["frozen"] > 0.8
    assert second.renders("labelled_clip")["still"] != first.renders("labelled_clip")["still"]
    assert len(host.posted) == 2


def test_a_fault_that_the_baselines_other_clip_has_too_is_only_noted(lab, host):
    lab.experiment(baseline=two_shots("black"), other=two_shots("black", "still whole"))
    assert "is frozen, from frame 1. It is not the measured clip." in lab("run", "trial", "--host", host.url).err


def test_a_clip_that_only_the_variant_saves_is_gated_too(lab, host):
    extra = {id: each for id, each in two_shots(second="black").items() if int(id) >= 10}
    lab.experiment(baseline=noise(), more=edited(blurred(), extra))
    said = lab("run", "trial", "--host", host.url, "--json", status=1)
    assert 'in the clip of the added node 13 (SaveVideo "Second shot")' in said.json["failed_gates"][0]


def test_a_variant_that_saves_no_picture_is_not_judged_by_its_sound_unasked(lab):
    both = edited(noise(), {"8": node("SaveAudio", audio=["4", 0], filename_prefix="x")})
    heard = edited({id: both[id] for id in ("4", "8")}, {"4.duration": 2.0})
    assert "it lacks the baseline's node 6" in lab("check", lab.experiment(baseline=both, heard=heard), status=2).err
    lab("check", lab.experiment("output: SaveAudio"))


def test_a_run_of_pictures_that_is_listed_by_its_pattern_is_collected(lab, host):
    lab.experiment(baseline=edited(noise(), {"6": node("FrameSaver", images=["2", 0], filename_prefix="x")}))
    assert lab("run", "trial", "--host", host.url, "--json").renders("measurement")["baseline"]["frames"] == 8


def summed(source):
    return edited(noise(), {"8": source, "9": node("Sum", a=["8", 0], b=1), "2.seed": ["9", 0]})


FAINT = {"7": node("ImageAddNoise", image=["2", 0], seed=5, strength=0.004), "5.images": ["7", 0]}
STUCK = edited(summed(node("Number", value=3)), FAINT)


@pytest.mark.parametrize(
    ("front_matter", "graph", "words"),
    [
        ("output: SaveVideo", two_shots(), "Give one's id or title"),
        ("output: Second shoot", two_shots(), "Did you mean Second shot?"),
        ("seeds: 5", STUCK, "node 2 (ImageAddNoise), input seed: this seed cannot be moved"),
        ("seeds: 5", edited(noise(), {**FAINT, "2.seed": None, "2.seed_value": 4}), "input seed_value: this seed"),
        ("", summed(node("SeedSource", seed=-2)), "-2 asks for a random seed"),
        ("", summed(node("RandomInt", least=0, most=9)), "node 8 (RandomInt) draws a random seed"),
        ("", summed(node("SeedSource", seed=4, mode="randomize")), "input mode: this asks for a random seed"),
        ("", edited(noise(), {"6": node("SaveLatent", samples=["2", 0], filename_prefix="x")}), "Decode the result"),
        ("", edited(noise(), {"8": node("BatchManager"), "6.meta_batch": ["8", 0]}), "node 8 (BatchManager) finishes"),
        ("", summed(node("Formula", code="random_int(0, 99)")), "node 8 (Formula) draws a random seed"),
        ("seeds: 4000\nenvironments: {baseline: a, b: b, c: c}", noise(), "12,000 renders is over the limit"),
        ("seeds: 6000\ncontrols: {repeat: 6000}", noise(), "12,000 renders is over the limit"),
    ],
    ids=range(12),
)
def test_what_would_waste_a_render_is_refused_without_a_host(lab, front_matter, graph, words):
    assert words in lab("check", lab.experiment(front_matter, baseline=graph), status=2).err


def test_a_seed_that_is_computed_from_another_moves_with_it(lab):
    lab.experiment("seeds: 2", baseline=summed(node("SeedSource", seed=3)))
    assert len({render["key"] for render in lab("check", "trial", "--json").json["renders"]}) == 2


def test_a_negative_seed_that_the_editor_drew_is_a_plain_number(lab):
    drawn = edited(noise(), {"8": node("Number", value=-215311482147446), "2.seed": ["8", 0]})
    lab.experiment("seeds: 2", baseline=drawn)
    assert len({render["key"] for render in lab("check", "trial", "--json").json["renders"]}) == 2


@pytest.mark.slow
def test_seeds_that_give_one_take_give_no_verdict(lab, host):
    still = edited(STUCK, {"1.width": 16, "1.height": 12})
    scale = node("ImageScale", image=["2", 0], upscale_method="bicubic", width=64, height=48, crop="disabled")
    still = edited(still, {"20": scale, "7.image": ["20", 0]})
    still["2"]["_meta"] = {"title": "Main"}
    soft = edited(still, {"3": node("ImageBlur", image=["7", 0], blur_radius=5, sigma=1.0), "5.images": ["3", 0]})
    lab.experiment(f"seeds: 5\nfixed_seeds: [Main.seed]\n{SHARPNESS}", baseline=still, soft=soft)
    [claim] = lab("run", "trial", "--host", host.url, "--json").json["claims"]
    assert (claim["verdict"], claim["mark_kinds"], claim["n"]) == ("undecided", ["equal_seeds"], 5)


@pytest.mark.parametrize(
    ("baseline", "variant", "warning"),
    [
        (tuned(noise(), per_batch=4), tuned(blurred(), per_batch=4), "input per_batch: the node has no such input"),
        (tuned(noise(), per_batch=4), tuned(blurred()), "input per_batch"),
        (tuned(noise(), on="false", size=2.5), tuned(blurred(), on="false", size=2.5), "host reads as true"),
        (tuned(noise()), tuned(blurred(), **{"choose video to upload": "image"}), None),
        (noise(), edited(blurred(), {"8": node("Slider", image_a=["3", 0])}), None),
        (
            edited(noise(), {"8": node("PreviewAny", source=["4", 0], preview_text="one")}),
            edited(blurred(), {"8": node("PreviewAny", source=["4", 0], preview_text="two")}),
            None,
        ),
    ],
    ids=range(6),
)
def test_what_cannot_change_the_clip_is_no_error(lab, host, baseline, variant, warning):
    lab.experiment("varies: [ImageBlur, Tune.per_batch]", baseline=baseline, soft=variant)
    said = lab("check", "trial", "--host", host.url, "--json").json["warnings"]
    said = [text for text in said if not text.startswith("`varies` names")]
    assert any(warning in text for text in said) if warning else not said


@pytest.mark.parametrize(
    ("baseline", "variant", "words"),
    [
        (tuned(noise()), tuned(noise(), crf=0), "Write quality.crf."),
        (tuned(noise()), tuned(noise(), **{"quality.crf": 0}), "only with another choice of quality"),
        (tuned(noise(), per_batch=4), tuned(blurred(), per_batch=8), "input per_batch: the node has no such input"),
        (tuned(noise(), per_batch=4), tuned(noise()), "would render the baseline again"),
        (noise(), tuned(noise(), sise=3), "Did you mean size?"),
        (tuned(noise(), on=True), tuned(noise(), on="false"), "host reads as true"),
        (tuned(noise(), size=2), tuned(noise(), size=2.5), "cuts it to 2"),
        (noise(), edited(blurred(), {"8": node("Tune", image=["3", 0])}), "cannot reach the saved output"),
        (noise(), tuned(noise(), lora_1={"on": True, "lora": "gone.safetensors"}), "gone.safetensors is not in"),
        (noise(), edited(noise(), {"1": node("LoadClipByPath", video="a.mp4")}), "Use one that takes uploads"),
        (noise(), edited(noise(), {"8": saver("5")}), "its change cannot reach node 6"),
        (tuned(noise(), mask=["1", 0]), tuned(blurred(), mask=["1", 0]), "a link to one fails the job"),
    ],
    ids=range(12),
)
def test_a_treatment_that_the_host_would_pass_over_is_refused(lab, host, baseline, variant, words):
    lab.write("trial/inputs/a.mp4", b"clip")
    assert words in lab("run", lab.experiment(baseline=baseline, other=variant), "--host", host.url, status=2).err
    assert not host.posted


@pytest.mark.parametrize(
    ("declared", "inputs", "ignored"),
    [
        ({}, {"code": "a + 1", "a": ["1", 0]}, []),
        ({"optional": {"size": ["INT"]}}, {"weight_1": 1, "sise": 1}, ["sise"]),
        ({"required": {"lora_01": ["INT"]}}, {"lora_01": 1, "lora_05": 1, "image_3": ["1", 0]}, ["lora_05"]),
        ({"required": {"size": ["INT"]}, "hidden": {"p": "PROMPT"}}, {"size": 1, "row_2": 1, "fp16": 1}, ["fp16"]),
    ],
)
def test_a_packs_undeclared_input_is_trusted_only_where_it_can_arrive(declared, inputs, ignored):
    graph = parse_workflow(json.dumps({"1": node("Source"), "2": node("Packed", **inputs)}), "a test")
    schema = {"Packed": {"input": declared, "output_node": True, "python_module": "custom_nodes.pack"}}
    assert [remark.place.input for remark in input_remarks(graph, schema)] == ignored


def test_a_saver_that_only_previews_is_the_last_choice(lab):
    lab.experiment(baseline=edited(two_shots(), {"13.save_output": False}))
    assert "measuring the clip of node 6 (SaveVideo)" in lab("check", "trial").out
