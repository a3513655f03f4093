"""Scenes that are made by `set` or from prompts, and scenes as the sample."""

import pytest

from screentest.experiment.experiment import read_experiment
from tests.support.graphs import blurred, edited, node, noise, patched, scene

ANIMALS = ["fox", "dog", "cat", "owl", "eel", "elk", "ant", "bee"]
CLAIM = "claims: [{metric: look.sharpness, variant: lower}]\n"
SAMPLE = "unit: scene\nprompts: prompts.txt\n"


def prompted(graph):
    encoders = {"6": node("CLIPTextEncode", text="A bear"), "7": node("CLIPTextEncode", text="blurry")}
    return edited(graph, {**encoders, "3.positive": ["6", 0], "3.negative": ["7", 0]})


def write(lab, front, animals=ANIMALS, **graphs):
    lab.write("trial/prompts.txt", "".join(f"Cinematic shot of a {animal}\n" for animal in animals))
    return lab.experiment(front, **{"baseline": prompted(scene()), "sparse": prompted(patched()), **graphs})


def read(lab, *arguments, **graphs):
    experiment = read_experiment(lab.folder / write(lab, *arguments, **graphs))
    assert not experiment.problems
    return experiment


def seeds_of(experiment):
    return {scene.name: list(scene.seeds) for scene in experiment.scenes}


def test_set_makes_scenes_from_the_base_and_leaves_the_negative_prompt(lab):
    front = "scenes: {fox: {set: {CLIPTextEncode.text: '1984'}}, short: {set: {3.length: 8}}%s}"
    fox, short = read(lab, front % "").scenes
    assert {(arm.prompt, arm.graph.nodes["7"].inputs["text"]) for arm in fox.arms} == {("1984", "blurry")}
    assert [arm.graph.nodes["3"].inputs["length"] for arm in short.arms] == [8, 8]
    main, fox, _ = read(lab, front % ", Main: {set: {3.figures: 1}}").scenes
    assert [each.arms[1].graph.nodes["3"].inputs["figures"] for each in (main, fox)] == [1, 5]


def test_set_may_name_another_input_file(lab):
    graph = edited(noise(), {"1": node("LoadImage", image="gone.png")})
    picture = lab.write("trial/inputs/fox.png", "bytes")
    lab.experiment("scenes: {fox: {set: {LoadImage.image: fox.png}}}", baseline=graph)
    assert [file.local for file in read_experiment(lab.folder / "trial").inputs.values()] == [picture]


def test_a_prompt_goes_where_the_linked_one_is_typed(lab):
    link = {"8": node("PrimitiveString", value="A bear"), "6.text": ["8", 0]}
    graphs = {"baseline": edited(prompted(scene()), link), "sparse": edited(prompted(patched()), link)}
    experiment = read(lab, "prompts: Prompts.TXT\nscenes: {owl: {expect: {bird: 1}}}", **graphs)
    assert experiment.scenes[3].arms[1].graph.nodes["8"].inputs["value"] == "Cinematic shot of a owl"
    assert lab.folder / "trial/prompts.txt" in experiment.files
    assert "`unit: scene` they are the sample: 8 pairs" in experiment.warnings[0]


def test_each_scene_of_a_sample_has_a_seed_that_other_prompts_do_not_move(lab):
    reseeded = edited(prompted(patched()), {"3.seed": 99})
    write(lab, SAMPLE + CLAIM, sparse=reseeded)
    renders = lab("check", "trial", "--json").json["renders"]
    assert len(renders) == 16
    assert len({render["seed"] for render in renders}) == len({(each["scene"], each["seed"]) for each in renders}) == 8
    first = read(lab, SAMPLE + CLAIM)
    assert [(scene.unit, scene.name) for scene in first.scenes] == list(enumerate(ANIMALS))
    assert len(first.comparisons) == 1
    more = seeds_of(read(lab, SAMPLE + "seeds: 2", ["yak", *ANIMALS, "gnu"]))
    assert {name: more[name][:1] for name in ANIMALS} == seeds_of(first)
    assert len({seed for seeds in more.values() for seed in seeds}) == 20
    assert seeds_of(read(lab, SAMPLE + "seeds: [5, 3]", ANIMALS[:2])) == {"fox": [5], "dog": [3]}


def test_a_sample_that_can_stop_early_is_shuffled_and_cut(lab):
    front = SAMPLE + "seeds: {up_to: 5}"
    drawn = read(lab, front)
    assert [(scene.unit, len(scene.seeds)) for scene in drawn.scenes] == [(unit, 1) for unit in range(5)]
    assert list(seeds_of(drawn)) == list(seeds_of(read(lab, front, ANIMALS[::-1]))) != ANIMALS[:5]
    seedless = {"baseline": prompted(scene()), "sparse": prompted(patched())}
    fixed = read(lab, front, **{arm: edited(graph, {"3.seed": None}) for arm, graph in seedless.items()})
    assert list(seeds_of(fixed).values()) == [[None]] * 5


def test_a_sweep_over_prompts_becomes_the_sample(lab):
    front = CLAIM + f"sweep: {{CLIPTextEncode.text: [{', '.join(f'Shot of a {each}' for each in ANIMALS)}]}}\n"
    assert "Each of the 8 prompts is judged apart" in read(lab, front).warnings[-1]
    experiment = read(lab, front + "unit: scene")
    [comparison] = experiment.comparisons
    assert [(each.scene, each.arm) for each in comparison.variants] == [(name, "sparse") for name in ANIMALS]
    assert {graph.nodes["7"].inputs["text"] for graph in experiment.graphs} == {"blurry"}


def test_made_scenes_are_rendered(lab, host):
    front = "unit: scene\nscenes: {red: {set: {1.color: 16711680}}, blue: {set: {EmptyImage.color: 255}}}"
    lab.experiment(front, baseline=noise(), blur=blurred())
    renders = lab("render", "trial", "--host", host.url, "--json").json["renders"]
    assert sorted(render["scene"] for render in renders) == ["blue", "blue", "red", "red"]


def setting(edit):
    return f"scenes: {{fox: {{set: {{{edit}}}}}}}\n"


@pytest.mark.parametrize(
    ("front", "graphs", "said"),
    [
        (setting("CLIPTextEncode.txt: a"), {}, "Did you mean CLIPTextEncode.text?"),
        (setting("RehearsalSparseAttention.budget: 1"), {}, "but baseline has not"),
        (setting("3.length: long"), {}, "scenes.fox.set: 3.length: long is not a number"),
        (setting("3.length: 8"), {"sparse": prompted(edited(scene(), {"3.length": 6}))}, "wipe out the treatment"),
        (setting("3.length: 8") + "sweep: {RehearsalSampler.length: [6]}", {}, "wipe each other out"),
        (setting("6.text: a, CLIPTextEncode.text: b"), {}, "twice"),
        (setting("3.api_key: hunter2"), {}, "is a secret"),
        (setting("3.seed: 5") + "unit: scene", {}, "gives each scene its seed"),
        (setting("6.text: a"), {"crowd_baseline": scene()}, "this folder has 2"),
        ("scenes: {a: {set: {6.text: x}}, b: {set: {6.text: x}}}", {}, "a and b are the same"),
        (
            setting("CLIPTextEncode.text: a"),
            {"baseline": edited(prompted(scene()), {"3.negative": None, "3.style": ["7", 0]})},
            "Name one by its id: 6.text (CLIPTextEncode), 7.text",
        ),
        ("prompts: prompts.txt", {"baseline": scene()}, "no input known as a prompt"),
        ("prompts: {file: prompts.txt, input: 3.length}", {}, "holds no text"),
        ("prompts: ../trial/prompts.txt", {}, "outside the experiment's folder"),
        ("prompts: prompt.txt", {}, "Did you mean prompts.txt?"),
        (SAMPLE + "seeds: [1, 2]", {}, "2 seeds and 8 scenes"),
        (SAMPLE + "claims: [{scene: fox, metric: ssim, variant: lower}]", {}, "a sample of one"),
    ],
)
def test_a_scene_that_cannot_be_made_is_refused(lab, front, graphs, said):
    assert said in lab("check", write(lab, front, **graphs), status=2).err


def test_a_link_out_of_the_folder_is_not_read(lab):
    write(lab, "prompts: linked.txt")
    (lab.folder / "trial/linked.txt").symlink_to(lab.write("elsewhere.txt", "A fox"))
    assert "outside the experiment's folder" in lab("check", "trial", status=2).err
