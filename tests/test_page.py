"""A setting in EXPERIMENT.md that its author plainly meant is applied or refused, and prose stays prose."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from screentest.errors import BadInput
from screentest.experiment.claims import claim_id
from screentest.experiment.mistyped_patterns import doubt_about_forbidden
from screentest.experiment.page import parse_experiment_md, read_experiment_md
from tests.support.commands import ROOT
from tests.support.graphs import blurred, noise

GATE = "gates: {ssim: {min: 0.9999}}"


def page(text):
    return parse_experiment_md(text, "EXPERIMENT.md")


def front(header):
    return page(f"---\n{header}\n---\nA blur is harmless.\n")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"# Title\n---\n{GATE}\n---\nProse.", 3),
        (f"# Title\n\nA sentence.\n\n---\n{GATE}\n---\n", 6),
        *((f"{fence}\n{GATE}\n{fence}\nProse.", 2) for fence in ("----", "--", "—", "+++", "***", "- - -", "---\xa0")),
        (f"  ---\n  {GATE}\n  ---\nProse.", 2),
        (f"# Title\n\n    ---\n    {GATE}\n    ---\nProse.", 4),
        (f"\u200b---\n{GATE}\n---\n", 2),
        (f"--- # settings\n{GATE}\n---\n", 2),
        (f"--- {GATE} ---\n", 1),
        (f"<!-- a note -->\n---\n{GATE}\n---\n", 3),
        (f"```yaml\n{GATE}\n```\nProse.", 2),
        (f"Title\n=====\n\n~~~\n---\n{GATE}\n---\n~~~\nProse.", 6),
        (f"A sentence.\n\n## Settings\n\n```yaml\n{GATE}\n```\n", 6),
        (f"---\nseeds: 2\n---\n---\n{GATE}\n---\n", 5),
        ("---\ngates:\n  black: 0\n---\n  ssim: {min: 0.9}\n---\n", 5),
        ("---\ngates: {black: 0}\n---\nProse.\n\ngates:\n\n  flicker: 0.1\n", 6),
        (f"{GATE}\n\nProse.", 1),
        (f"A sentence.\n{GATE}", 2),
        ("A sentence.\n\nGates:\n  black: 0\n", 3),
        ("A sentence.\n\nclaims:\n- metric: ssim\n  variant: lower\n", 3),
        ("A sentence.\n\nseeds: 8\n", 3),
        *(
            (f"A sentence.\n\n{setting}\n", 3)
            for setting in (
                "seeds: {up_to: 20}",
                "seeds: up to 20",
                "budget: 6h",
                "budget: 120 renders",
                "unit: scene",
                "prompts: prompts.txt",
                "prompts:\n  file: prompts.txt",
                "find: {lowest: time.total_s}",
                "find:\n  lowest: time.total_s",
                "  fox: {set: {CLIPTextEncode.text: A fox}}",
                "  share: 0.8",
                "arms: {plain: {bypass: LoraLoader}}",
                "arms:\n  turbo-lora:\n    - bypass: LoraLoader",
                "  no-cache: {bypass: EasyCache}",
                "  - insert: {class: EasyCache, after: UNETLoader}",
                "  - set: {BasicScheduler.steps: 8}",
                "  bypass: LoraLoader",
            )
        ),
        ("A sentence.\n\nvaries: ImageBlur, KSampler.cfg\n", 3),
        ("A sentence.\n\ngates: black: 0\n", 3),
        (f"# An example\n```yaml\n{GATE}\n```\n", 3),
        (f"A sentence.\n\nThe gates for this run:\n```yaml\n{GATE}\n```\n", 5),
        ("---\nSeeds: 8\n\nProse.", 2),
        ("# Title\n---\noutput: Final video\n---\n", 3),
        ("# Title\nvaries:\n  - ImageBlur\n", 2),
        ("# Title\ngate:{ssim:{min:0.9}}\n", 2),
        ("+++\n[gates]\nblack = 0\n+++\n", 2),
        ('{\n  "gates": {"black": 0}\n}\n', 2),
    ],
)
def test_settings_outside_the_front_matter_are_objected_to_by_line(text, line):
    read = page(text)
    [objection] = read.objections
    assert f"line {line}:" in objection
    assert "ssim" not in read.settings.gates


@pytest.mark.parametrize(
    "text",
    [
        f"To be strict, one could write:\n\n```yaml\n---\n{GATE}\n---\n```\n",
        f"---\nseeds: 2\n---\n# Title\n\nA later run might add this.\n\n    {GATE}\n",
        f"# Title\n## An example\n```yaml\n{GATE}\n```\n",
        f"# Title\n> {GATE}\n",
        f"`{GATE}` would be too strict.",
        f"<!--\n{GATE}\n-->\nProse.",
        "Title: a blur\nOutput: a softer clip\n\n---\n\nClaims: it is harmless.\nEvidence: none so far",
        "We opened the\ngates: nothing came through, and the\nseeds: 8 of them, were alike.",
        "# Title\n\nClaims:\n- speed: it is faster\n\nScenes:\n- crowd: five people\n\nReferences: [1]\n",
        "# Title\n\nreferences: [a paper](https://example.org).\n\n- seeds: 8\n\nSeeds: 8\n",
        "---\nseeds: 8\ngates:\n  ssim: {min: 0.9}\n---\nSeeds: 8\n\ngates: {ssim: {min: 0.9}}\n",
        "# Title\n\nA sentence.\nbudget: one night at most\nfind: the fastest setting\nprompts: ten, from the notebook",
        "# Title\n\nArms:\n- cache: with EasyCache\n- bypass: the LoRA is left out\n\nArms: two, as before.",
        "---\nA rule above, and none below.",
    ],
)
def test_prose_and_examples_stay_prose(text):
    assert not page(text).objections


def test_no_shipped_page_is_objected_to():
    assert not [each for path in ROOT.glob("experiments/*/*.md") for each in read_experiment_md(path).objections]


def forbid(typed):
    return f"evidence:\n  blur:\n    forbid: {typed}"


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("gates: {black: no}", "`black: 0` to allow none, or `black: off`"),
        ("golden: {ssim: False}", "two ways"),
        ("gates: {black: {}}", "no bound"),
        ("gates: {ssim: {min: null}}", "no bound"),
        ("gates:\n  ssim:\n    min:\n    max: 1", "line 4: gates.ssim.min: it has no value"),
        ("seeds: #8", "from the # on"),
        ("title: Run #5", "from the # on"),
        ("evidence:\n  blur:\n    require: block #5 patched", "from the # on"),
        (f"title: |\n  A blur\n  {GATE}", "runs on over `gates`"),
        ("evidence: {blur: {forbid: a}, Blur: {forbid: b}}", "given twice"),
        ("clips: {baseline: a, blur: b}\nevidence: {blur: {forbid: a}}", "nothing is rendered"),
        ("clips: {baseline: a, blur: b}\nunit: scene", "nothing is rendered"),
        ("clips: {baseline: a, blur: b}\nscenes: {fox: {set: {A.text: fox}}}", "nothing is rendered"),
        ("scenes:\n  fox:\n    set:\n      A.text: Fox #2 runs", "from the # on"),
        ("scenes:\n  fox:\n    set:\n      A.text: |\n        A fox\n        unit: scene", "runs on over `unit`"),
        ("arms:\n  a:\n    bypass: LoRA #2", "from the # on"),
        ("arms: {a: {bypass: A}, A: {bypass: B}}", "given twice"),
        ("arms:\n  a:\n    set:\n      A.text: |\n        A fox\n        seeds: 8", "runs on over `seeds`"),
        ("arms:\n  a:\n    set:\n      A.text: |\n        A fox\n        b: {bypass: B}", "runs on over `b`"),
        ("clips: {baseline: a, blur: b}\narms: {a: {bypass: A}}", "nothing is rendered"),
        ("prompts: set #2.txt", "from the # on"),
        (forbid("“slow”"), "curly"),
        (forbid("[fine, \u2018slow\u2019]"), "curly"),
        (forbid("can\u2019t patch"), "curly"),
        ("capture: {n: “n (.+)”}", "curly"),
        (forbid(r'"\bslow\b"'), "single quotes"),
        (forbid(r"'\\bslow\\b'"), "doubled"),
        (forbid("slow, flood"), "a list"),
        ('evidence: {blur: {forbid: "slow, flood"}}', "a list"),
        (forbid("slow | flood"), "spaces around"),
        (forbid("\n      slow\n      flood"), "joins these lines"),
        (forbid("|\n      slow\n      flood"), "line break"),
        (forbid("Mode:\xa0slow"), "non-breaking"),
        (forbid("r'slow'"), "as in Python"),
        (forbid("/slow/i"), "slashes"),
    ],
)
def test_front_matter_that_would_be_misread_is_objected_to(header, words):
    [objection] = front(header).objections
    assert words in objection


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("gates:\nssim: {min: 0.9}", "If it belongs to `gates`, which is empty, indent it"),
        ("gates: {black: }", "or `off` for no gate"),
        ("gates: {black: none}", "or `off` for no gate"),
        ("seeds: 2\nSeeds: 3", "seeds is given twice"),
        ("seeds: 8-1", "a range such as 1-8"),
        ("seeds: 1,000", "a count or a list"),
        ("seeds: 0-18446744073709551615", "within the limit"),
        ("seeds: [1-4, 3]", "listed twice"),
        ("seeds: {up_to: 0}", "seeds.up_to: .* greater than or equal to 1"),
        ("seeds: {up_to: 5000}", "seeds.up_to: .* 200"),
        ("seeds: {upto: 20}", "Did you mean up_to"),
        ("seeds:\nup_to: 20", "goes inside another"),
        ("share: 0.8", "goes inside another"),
        ("claims: [{metric: m, variant: lower, share: 80}]", "such as 0.8 or 80%"),
        ("arms: {bypass: A}", "give each arm a name"),
        ("arms: [{bypass: A}]", "give each arm a name"),
        ("arms:\nplain: {bypass: A}", "If it belongs to `arms`"),
        ("arms: {Baseline: {bypass: A}}", "the baseline is its file"),
        ("arms: {a: }", "arms.a: give an edit"),
        ("arms: {a: {bypas: A}}", "Did you mean bypass"),
        ("arms: {a: {A.steps: 8}}", "goes under `set`"),
        ("arms: {a: {insert: {class: A}}}", "arms.a.insert: `after` is missing"),
        ("arms: {a: {insert: {class: A, after: B, steps: 8}}}", "go under `inputs`"),
        ("arms: {a: {insert: {class: A, after: B, inputs: {steps:8}}}}", "a space after each colon"),
        ("arms:\n  a:\n    - insert:\n      class: A", "indent them"),
        ("bypass: A", "goes inside another"),
        ("budget: a night", "such as 6h"),
        ("find: time.total_s", "give one aim"),
        ("find: {lowest: a, highest: b}", "give one aim"),
        ("prompts: [a fox, a dog]", "give a file"),
        ("scenes: {fox: {A.text: a fox}}", "goes under `set`"),
        ("scenes: {fox: {set: {A.text: A fox, at dawn}}}", "text with a comma in quotes"),
    ],
)
def test_front_matter_that_cannot_be_read_is_refused(header, words):
    with pytest.raises(BadInput, match=words):
        front(header)


@pytest.mark.parametrize(
    "header",
    [
        "gates: {black: off, frozen: OFF, ssim: {min: 0.9, max: null}}",
        "scenes:\n  fox:\n    set:\n      A.text: |\n        A fox.\n        Output: one steady shot",
        "gates:\nscenes:\n  crowd:\nseeds: 8 #enough",
        forbid("slow  # as the pack logs it"),
        forbid(r"""['\bslow\b', 'a{1,3}', 'slow\, flood', "[^\n]+ fell", 'block #5', 'a|b', '^models/x/$']"""),
    ],
)
def test_sound_front_matter_is_not_objected_to(header):
    assert not front(header).objections


@pytest.mark.parametrize(
    ("pattern", "is_doubted"),
    [("fell back, no kernel", True), ("fell back (dense)", True), ("[sparse] off", True), (r"(a|b) \(c\)", False)],
)
def test_a_forbidden_pattern_that_may_be_mistyped_is_doubted(pattern, is_doubted):
    assert bool(doubt_about_forbidden(pattern)) == is_doubted


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((f"seeds: {seeds}", "seeds: [1, 2, 3]") for seeds in ("1-3", "1 – 3", "1..3", "1 to 3", "1, 2,3", "[1-2,3]")),
        (
            "Seeds: 8\nFixed seeds: A\nGATES: {ssim: {Min: 0.9}}",
            "seeds: 8\nfixed_seeds: [A]\ngates: {ssim: {min: 0.9}}",
        ),
        *((f"seeds: {seeds}", "seeds: {up_to: 20}") for seeds in ("up to 20", "{Up to: 20}", "{up_to:20}")),
        *((f"find: {aim}", "find: {lowest: ssim}") for aim in ("Lowest ssim", "{lowest:ssim}")),
        *((f"budget: {time}", "budget: 90m") for time in ("1.5 Hours", "1h 30min", "1,5h")),
        ("unit: Prompts\nprompts: p.txt", "unit: scene\nprompts: {file: p.txt}"),
        ("scenes: {fox: {Set: {A: {text: fox}}}}", "scenes: {fox: {set: {A.text: fox}}}"),
        ("claims: {metric: m, variant: lower, Share: 80%}", "claims: [{metric: m, variant: lower, share: 0.8}]"),
        ("gates: {black: 10%}", "gates: {black: 0.1}"),
        ("gates:\n\xa0\xa0black:\xa00\n\xa0\xa0frozen: 0", "gates: {black: 0, frozen: 0}"),
        ("gates:\n\tblack:\t0", "gates: {black: 0}"),
        ("golden: Identical\nreferences: Blurred", "golden: identical\nreferences: blurred"),
        ("claims: {Metric: m, variant: Lower}", "claims: [{metric: m, variant: lower}]"),
        (
            "claims: [{metric: m, variant: No worse, margin: 7 %}]",
            "claims: [{metric: m, variant: no_worse, margin: 0.07}]",
        ),
    ],
)
def test_ordinary_typing_means_what_it_says(typed, meant):
    ours, theirs = front(typed), front(meant)
    assert not ours.objections
    assert ours.settings.model_dump() == theirs.settings.model_dump()
    assert list(map(claim_id, ours.settings.claims)) == list(map(claim_id, theirs.settings.claims))


@settings(max_examples=200)
@given(
    setting=st.sampled_from(
        [
            ("seeds", "{up_to: 12}"),
            ("seeds", "up to 12"),
            ("budget", "6h"),
            ("unit", "scene"),
            ("arms", "{plain: {bypass: A}}"),
            ("arms", "{cache: [{insert: {class: A, after: B}}, {set: {A.b: 1}}]}"),
            ("find", "{lowest: time.total_s}"),
            ("prompts", "prompts.txt"),
            ("scenes", "{fox: {set: {A.text: fox}}}"),
        ]
    ),
    above=st.sampled_from(["", "", "# Title\n", "A sentence.\n\n", "---\ntitle: A blur\n---\n"]),
    fence=st.sampled_from(["---", "---", "----", "—", "+++", ""]),
    before=st.sampled_from(["", "", "title: A blur\n", "title: >\n", "claims:\n"]),
    indent=st.sampled_from(["", "", "  ", "\t"]),
    colon=st.sampled_from([": ", ": ", ":", " = ", ":\xa0"]),
)
def test_a_page_with_a_setting_is_refused_or_applies_it(setting, above, fence, before, indent, colon):
    assume(fence or indent != "\t")  # That is a code block, and so an example.
    key, value = setting
    try:
        read = page(f"{above}{fence}\n{before}{indent}{key}{colon}{value}\n{fence}\nProse.")
    except BadInput:
        return
    assert read.objections or getattr(read.settings, key) == getattr(front(f"{key}: {value}").settings, key)


def test_a_percentage_is_taken_only_for_a_share(lab):
    header = "gates: {black: 5%, psnr_db: {min: 90%}}\nclaims:\n" + "".join(
        f"- {{metric: {metric}, variant: no_worse, margin: 5%}}\n" for metric in ("time.total_s", "popping.count")
    )
    errors = lab("check", lab.experiment(header, baseline=noise(), blur=blurred()), "--json", status=2).json["errors"]
    assert [error.split(": ")[2].split(" is no share")[0] for error in errors] == ["psnr_db", "popping.count"]


def test_a_page_that_is_objected_to_renders_nothing_but_its_results_still_open(lab, host):
    claim = "claims: [{metric: look.sharpness, variant: Lower}]\nevidence: {blur: {forbid: 'fell back, no kernel'}}"
    lab.experiment(claim, baseline=noise(), blur=blurred())
    assert "is one pattern" in lab("run", "trial", "--host", host.url).err
    lab.experiment(claim, prose=f"---\n{GATE}\n---\n")
    assert "EXPERIMENT.md: line 6" in lab("run", "trial", "--host", host.url, status=2).err
    [judged] = lab("report", "trial", "--json").json["claims"]
    assert "refused" in judged["mark_kinds"]


def test_folders_are_not_judged_by_a_page_that_is_objected_to(lab):
    for name in ("a/1.mp4", "b/1.mp4"):
        lab.write(name, "never decoded")
    page = lab.write("claims.md", f"# Title\n---\n{GATE}\n---\n")
    assert "claims.md: line 3" in lab("compare", "a", "b", "--claims", page, status=2).err
