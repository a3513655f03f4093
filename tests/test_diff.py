import json

import pytest
from PIL import Image, PngImagePlugin

from tests.support.clips import walkers, write_clip
from tests.support.commands import shared
from tests.support.graphs import blurred, edited, node, noise, renumbered, tiny_h3


def changes(lab, a, b):
    found = lab("diff", lab.write("a.json", a), lab.write("b.json", b), "--json").json["changes"]
    return [(change["kind"], change["class_type"], change["input"]) for change in found]


def test_ids_titles_order_prefixes_and_nonces_are_no_change(lab):
    other = renumbered(blurred(), {id: f"9:{7 - int(id)}" for id in blurred()})
    other["9:1"]["_meta"] = {"title": "Save it"}
    other["9:1"]["inputs"].update(filename_prefix=["77", 0], _nonce="x", **{"video-preview": ""})
    other["9:2"]["inputs"]["fps"] = 24
    other["9:5"]["inputs"]["strength"] = "0.2"
    other["77"] = node("PrimitiveString", value="a name")
    assert changes(lab, blurred(), other) == []


def test_a_patch_with_its_rewiring_is_one_change_either_way(lab):
    cached = tiny_h3("EasyCache", reuse_threshold=0.2)
    assert changes(lab, tiny_h3(), cached) == [("added", "EasyCache", None)]
    assert changes(lab, cached, tiny_h3()) == [("removed", "EasyCache", None)]


def test_a_second_node_of_one_class_is_told_from_the_first(lab):
    one = tiny_h3("LoraLoaderModelOnly", lora_name="a.safetensors")
    two = edited(one, {"21": one["20"], "20": node("LoraLoaderModelOnly", model=["21", 0], lora_name="b.safetensors")})
    [change] = lab("diff", lab.write("a.json", one), lab.write("b.json", two), "--json").json["changes"]
    assert (change["kind"], change["after"]) == ("added", {"lora_name": "b.safetensors"})


def test_values_and_links_are_named_by_input(lab):
    other = edited(tiny_h3(), {"10.steps": 6, "14.vae": ["2", 1], "7.ref_images.ref_image_1": ["5", 0]})
    assert sorted(changes(lab, tiny_h3(), other)) == [
        ("changed", "BasicScheduler", "steps"),
        ("rewired", "MiniMaxH3ReferenceToVideo", "ref_images.ref_image_1"),
        ("rewired", "VAEDecodeAudio", "vae"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: (
            '{"client_id": "x", "prompt": ' + text.replace('"class_type"', '"is_changed": [NaN], "class_type"') + "}"
        ),
        lambda text: json.dumps({"prompt": text}),
        lambda text: (
            '{"_comment": "hello", "notes": ["a"], ' + text[1:].replace('"inputs": {', '"inputs": {"_comment": 1,')
        ),
    ],
    ids=["bom-crlf", "utf-16", "wrapper-nan", "wrapped-text", "comments"],
)
def test_files_as_people_save_them_read_like_clean_ones(lab, saved):
    assert changes(lab, noise(), saved(json.dumps(noise(), indent=1))) == []


def test_graphs_are_read_from_renders(lab):
    text, picture = json.dumps(blurred()), Image.new("RGB", (16, 16))
    tags, exif = PngImagePlugin.PngInfo(), Image.Exif()
    tags.add_text("prompt", text)
    exif[0x0110] = f"prompt:{text}"
    picture.save(lab.folder / "a.PNG", pnginfo=tags)
    picture.save(lab.folder / "a.webp", exif=exif)
    write_clip(lab.folder / "vhs.mp4", walkers(2), tags={"comment": json.dumps({"prompt": text})})
    for name in ("a.PNG", "a.webp", "vhs.mp4"):
        assert "added node 3 (ImageBlur)" in lab("diff", lab.write("a.json", noise()), name).out
    picture.save(lab.folder / "bare.png")
    assert "no workflow is embedded" in lab("diff", "a.json", "bare.png", status=2).err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"nodes": [], "links": []}, ["UI-format", "Export (API)", "--host"]),
        (edited(noise(), {"1": None, "5.audio": ["44", 0]}), ["node 2 (ImageAddNoise), input image", "node 44"]),
        (edited(noise(), {"2.seed": "randomize"}), ["node 2 (ImageAddNoise), input seed", "shifted"]),
        (edited(noise(), {"2.image": ["5", 0]}), ["loop", "node 5"]),
        (edited(noise(), {"2": {"inputs": {}}}), ["node 2 has no class_type"]),
        ('{"1": {"class_type": "A"}, "1": {"class_type": "B"}}', ["appears twice"]),
        ('{"1": ', ["not valid JSON", "line 1"]),
        ("", ["empty"]),
        (b'{"\xe9": 1}', ["not UTF-8"]),
        ("[" * 100_000, ["nested deeper"]),
        ("[" * 70 + "]" * 70, ["nested deeper"]),
        ({str(n): node("A") for n in range(2001)}, ["limit of 2,000"]),
        (" " * (32 * 2**20 + 1), ["over the limit"]),
    ],
    ids=range(13),
)
def test_broken_workflows_are_refused_with_the_place_and_the_fix(lab, content, words):
    outcome = lab("diff", lab.write("bad.json", content), "absent.json", "--json", status=2)
    assert all(word in outcome.err for word in [*words, "bad.json", "absent.json"])
    assert outcome.json["errors"]


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("derived/wrapped_nan", ["9.noise_seed"]),
        ("ltx23_t2v_subgraph", ["267:237.noise_seed", "267:216.noise_seed", "267:274.sampling_mode.seed"]),
        ("wan22_animate_linked_seeds", ["279.value", "280.value"]),
        ("wan21_vhs", ["3.seed"]),
        ("ltxv_from_output_metadata", ["72.noise_seed"]),
        ("wan22_two_samplers", ["57.noise_seed", "58.noise_seed"]),
    ],
)
def test_seeds_of_real_exports(lab, name, seeds):
    path = shared(f"workflows/real/{name}.api.json")
    assert lab("diff", path, path, "--json").json == {"changes": [], "seeds": seeds}


def test_real_pairs_and_real_refusals(lab):
    def real(name):
        return shared(f"workflows/real/{name}.json").read_bytes()

    assert changes(lab, real("h3_steps_baseline.api"), real("h3_steps_variant.api")) == [
        ("changed", "BasicScheduler", "steps")
    ]
    assert changes(lab, real("h3_accel_baseline.api"), real("h3_accel_variant.api")) == [
        ("added", name, None) for name in ("EasyCache", "PathchSageAttentionKJ", "SolAttnPatch")
    ]
    said = lab(
        "diff", lab.write("a.json", real("wan22_shifted_widgets.api")), lab.write("b.json", real("h3_t2v.ui")), status=2
    ).err
    assert "node 86 (KSamplerAdvanced" in said
    assert "UI-format" in said
