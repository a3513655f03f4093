import json
import math
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from screentest.errors import BadInput
from screentest.measure.tensors import diff_tensors
from screentest.media.tensors import read_tensors
from tests.support.graphs import noise

NAN, INF = math.nan, math.inf
PLAIN = {"BOOL": "?", "U8": "u1", "I8": "i1", "I16": "<i2", "U16": "<u2", "I32": "<i4", "U32": "<u4"}
PLAIN |= {"I64": "<i8", "U64": "<u8", "F16": "<f2", "F32": "<f4", "F64": "<f8"}


def tensor(values, dtype="F32"):
    if dtype == "BF16":
        return dtype, np.shape(values), np.asarray(values, "<f4").ravel().view("<u2")[1::2].tobytes()
    return dtype, np.shape(values), np.asarray(values, PLAIN[dtype]).tobytes()


def framed(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape, first, last, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [first, last]}


def packed(tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, value in tensors.items():
        dtype, shape, raw = value if isinstance(value, tuple) else tensor(value)
        header[name] = entry(shape, len(data), len(data) + len(raw), dtype)
        data += raw
    return framed(header, data)


def diff(lab, a, b, *flags):
    return lab("diff", lab.write("a.safetensors", packed(a)), lab.write("b.safetensors", packed(b)), *flags)


def by_name(lab, a, b):
    outcome = diff(lab, a, b, "--json")
    assert "Warning" not in outcome.err
    return {found["name"]: found for found in outcome.json["tensors"]}


def distances(found):
    return found["cosine"], found["a"]["norm"], found["b"]["norm"], found["max_abs_diff"]


def embeddings(live, rows=512, width=4):
    values = np.full((1, rows, width), -0.0)  # what a mask leaves of negative values
    values[:, :live] = 0.5
    return tensor(values, "BF16")


def test_unzeroed_padding_is_the_one_difference(lab):
    rest = {"latents": tensor([[1, 2], [3, 4]], "BF16"), "timesteps": tensor([999, 500], "I64")}
    files = {**rest, "prompt_embeds": embeddings(15)}, {**rest, "prompt_embeds": embeddings(512)}
    document = diff(lab, *files, "--json").json
    worst, *others = document["tensors"]
    assert [found["state"] for found in others] == ["equal", "equal"]
    assert [(worst[side]["live_rows"], worst[side]["rows"]) for side in "ab"] == [(15, 512), (512, 512)]
    assert distances(worst) == pytest.approx((math.sqrt(15 / 512), math.sqrt(15), math.sqrt(512), 0.5))
    assert document["changes"] == [{"kind": "changed", "class_type": None, "input": "prompt_embeds"}]
    assert document["seeds"] == []
    [warning] = document["warnings"]
    assert "b.safetensors: no padding is zeroed in prompt_embeds: all 512 rows are live" in warning
    told = diff(lab, *files)
    assert " ".join(told.out.splitlines()[2].split()) == (
        "prompt_embeds differs BF16 [1, 512, 4] 0.171163 3.87298 22.6274 0.5 "
        "A: 15 of 512 rows live; B: 512 of 512 rows live"
    )
    assert "Bit-equal tensors: 2 of 3." in told.out
    assert warning in told.err


def test_live_rows_are_counted_across_shapes_and_chunks_and_in_equal_tensors(lab):
    same = {"context": embeddings(3, 3)}
    a, b = {"prompt_embeds": embeddings(15, 77), **same}, {"prompt_embeds": embeddings(512, width=3000), **same}
    document = diff(lab, a, b, "--json").json
    assert [(found["state"], found["a"]["live_rows"], found["b"]["live_rows"]) for found in document["tensors"]] == [
        ("other_shape", 15, 512),
        ("equal", 3, 3),
    ]
    assert [warning.count("in context") for warning in document["warnings"]] == [0, 1, 1]
    assert "a.safetensors has 15 of 77" in document["warnings"][0]


def test_prompt_embeddings_are_known_by_name(lab):
    prompts = {"negative_prompt_embeds", "0.text_embeddings", "textEmbeds", "encoder_hidden_states", "context_null"}
    others = {"pooled_prompt_embeds", "prompt_embeds_mask", "text_embedding.0.weight", "pos_embed", "latents"}
    tensors = {name: [[1], [0]] for name in prompts | others}
    tensors |= {"text_emb": [1, 0], "context": tensor([[1], [0]], "I64")}
    assert {name for name, found in by_name(lab, tensors, tensors).items() if found["a"]["rows"]} == prompts


def test_figures_and_their_order(lab):
    a = {"same": [1], "turned": [3, 4], "flipped": [1, 0], "large": [1000], "cast": [1.5], "nan": [3, 4, 12]}
    b = {"same": [1], "turned": [4, 3], "flipped": [-1, 0], "large": [1010], "cast": tensor([1.5], "BF16")}
    a |= {"gone": [2], "reshaped": [3, 4], "zeroed": [0, 2]}
    b |= {"new": [2], "reshaped": [[3, 4]], "zeroed": [0, 0], "nan": [3, 4, NAN]}
    found = by_name(lab, a, b)
    assert [(name, each["state"]) for name, each in found.items()] == [
        ("nan", "differs"),
        ("gone", "only_in_a"),
        ("new", "only_in_b"),
        ("reshaped", "other_shape"),
        *((name, "differs") for name in ("flipped", "zeroed", "turned", "large")),
        ("cast", "other_dtype"),
        ("same", "equal"),
    ]
    assert distances(found["turned"]) == pytest.approx((24 / 25, 5, 5, 1))
    assert found["turned"]["relative_diff"] == pytest.approx(math.sqrt(2) / 5)
    assert distances(found["flipped"]) == (-1, 1, 1, 2)
    assert distances(found["zeroed"]) == (None, 2, 0, 2)
    assert distances(found["reshaped"]) == (None, 5, 5, None)
    assert distances(found["cast"]) == (1, 1.5, 1.5, 0)
    assert distances(found["nan"]) == (1, 13, 5, 0)
    assert [change["kind"] for change in diff(lab, a, b, "--json").json["changes"][:3]] == [
        "changed",
        "removed",
        "added",
    ]
    text = diff(lab, a, b).out
    for words in ("B: 1 NaN or infinite", "B: all zero", "only in A", "F32 [2] -> F32 [1, 2]", "F32 [1] -> BF16 [1]"):
        assert words in text


def test_odd_values_give_strict_json(lab):
    same = {"nan": [NAN], "empty_prompt_embeds": np.zeros((3, 0)), "scalar": 2.0}
    a = {
        "mask": [-INF, NAN, 1],
        "zero": [0.0],
        "huge": tensor([1e308], "F64"),
        "lost": [1],
        "packed": ("F4", [2], b"a"),
    }
    b = {"mask": [-INF, NAN, 2], "zero": [-0.0], "huge": tensor([-1e308], "F64"), "lost": [INF]}
    b["packed"] = ("F4", [2], b"b")
    found = by_name(lab, a | same, b | same)
    assert {name for name in found if found[name]["state"] == "equal"} == set(same)
    assert (found["mask"]["non_finite_changes"], found["mask"]["a"]["non_finite"]) == (0, 2)
    assert distances(found["mask"]) == (1, 1, 2, 1)
    assert distances(found["zero"]) == (None, 0, 0, 0)
    assert distances(found["lost"]) == (None, 1, None, None)
    assert distances(found["huge"]) == distances(found["packed"]) == (None,) * 4
    told = diff(lab, a | same, b | same)
    assert "both: empty" in told.out
    assert "values not decoded" in told.out
    assert told.err == ""


def test_names_stay_text(lab):
    tensors = {"[bold]x[/b]": [1], "\x1b[2J": [1], "007": [1], "猫\ud800": [1]}
    assert set(by_name(lab, tensors, {})) == set(tensors)
    shown = [line.split()[0] for line in diff(lab, tensors, {}).out.splitlines()[2:6]]
    assert shown == ["\\x1b[2J", "007", "[bold]x[/b]", "猫\\ud800"]


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads Linux's peak memory")
def test_a_large_tensor_is_compared_in_little_memory(tmp_path):
    def peak_mib():
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    size, files = 2**28, []
    for name, ends in (("a", (3, 4)), ("b", (3, -4))):
        with (tmp_path / name).open("wb") as file:
            file.write(framed({"w": entry([size // 4], 0, size)}, struct.pack("<f", ends[0])))
            file.seek(size - 8, os.SEEK_CUR)
            file.write(struct.pack("<f", ends[1]))
        files.append(read_tensors(tmp_path / name))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_mib()
    [found] = diff_tensors(*files)
    assert peak_mib() - before < 100
    assert (found.cosine, found.a.norm, found.max_abs_diff) == pytest.approx((-7 / 25, 5, 8))


def test_the_format_is_known_by_suffix_or_content(lab):
    content = packed({"x": [1]})
    assert "1 of 1" in lab("diff", lab.write("a.latent", content), lab.write("b", content)).out
    for pair in (("b", lab.write("w.json", noise())), ("w.json", "b")):
        assert "w.json is not a safetensors file, but b is" in lab("diff", *pair, status=2).err
    errors = lab("diff", lab.write("A.SafeTensors", b""), "gone.SFT", "--json", status=2).json["errors"]
    assert ["cut short" in errors[0], "no such file" in errors[1]] == [True, True]


BROKEN = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "if torch.save wrote it": b"PK\x03\x04\x00\x00\x08\x08" + bytes(64),
    "ends in its header": packed({"x": [1]})[:20],
    "is cut short: 7": framed({"x": entry([2], 0, 8)}, bytes(7)),
    "bytes after its last tensor": packed({"x": [1]}) + b"\n",
    "not a JSON object": framed(b'{"x":' + b"[" * 100_000),
    "F32 [3] is not 8 bytes": framed({"x": entry([3], 0, 8)}, bytes(8)),
    "'y' overlaps": framed({"x": entry([1], 0, 4), "y": entry([1], 0, 4)}, bytes(4)),
    "'x' lacks a valid": framed({"x": entry([0, 2**62], 0, 0)}),
}


@pytest.mark.parametrize("words", BROKEN)
def test_a_broken_file_is_refused_with_the_fix(lab, words):
    error = lab("diff", lab.write("a.sft", packed({})), lab.write("b.sft", BROKEN[words]), status=2).err
    assert "b.sft: " in error
    assert words in error


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tensors") / "file"

    def read(content):
        path.write_bytes(content)
        return {name: found.to_float() for name, found in read_tensors(path).items()}

    return read


@pytest.mark.parametrize(
    ("dtype", "raw", "values"),
    [
        ("BF16", "803f 49c0 0100 807f 817f", [1, -3.140625, 2**-133, INF, NAN]),
        ("F8_E4M3", "38 01 7e c4 78 7f ff", [1, 2**-9, 448, -3, 256, NAN, NAN]),
        ("F8_E5M2", "3c 01 7b 7c fc 7d", [1, 2**-16, 57344, INF, -INF, NAN]),
        ("F8_E4M3FNUZ", "40 01 ff 80", [1, 2**-10, -240, NAN]),
        ("F8_E5M2FNUZ", "40 01 7f 80", [1, 2**-17, 57344, NAN]),
        ("F8_E8M0", "7f 00 fe ff", [1, 2**-127, 2.0**127, NAN]),
    ],
)
def test_floats_that_numpy_lacks(read, dtype, raw, values):
    np.testing.assert_array_equal(read(packed({"x": (dtype, [len(values)], bytes.fromhex(raw))}))["x"], values)


SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
TYPED = st.sampled_from(sorted(PLAIN)).flatmap(
    lambda name: st.tuples(arrays.arrays(PLAIN[name], SHAPES), st.just(name))
)


@given(st.dictionaries(st.text(max_size=5), TYPED, max_size=4), st.data())
def test_whole_files_read_back_and_cut_ones_are_refused(read, tensors, data):
    content = packed({name: tensor(*typed) for name, typed in tensors.items()})
    with np.errstate(invalid="ignore"):
        np.testing.assert_equal(read(content), {name: values.astype(float) for name, (values, _) in tensors.items()})
    assert [values.shape for values in read(content).values()] == [values.shape for values, _ in tensors.values()]
    with pytest.raises(BadInput, match="cut short"):
        read(content[: data.draw(st.integers(0, len(content) - 1))])


JUNK = st.recursive(st.none() | st.booleans() | st.floats() | st.text(max_size=3) | st.integers(max_value=-1), st.lists)


@given(st.sampled_from(["dtype", "shape", "data_offsets"]), JUNK)
def test_junk_in_a_header_is_refused(read, key, junk):
    with pytest.raises(BadInput):
        read(framed({"x": entry([2], 0, 8) | {key: junk}}, bytes(8)))
