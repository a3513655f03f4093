from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.errors import BadInput
from screentest.host import binaries, gpu, manifest
from screentest.host.requirements import read_lines

LAYOUTS = [
    "",
    "format = 1",
    "format = 1\npacks = []",
    "format = 1\npacks = [{url = 'a/other'}]",
    "format = 1\npacks = [{url = 'a/pack'}, {url = 'a/other'}]",
    "format = 1\n\n[[packs]]\nurl = 'a/pack' # why\n\n[[packs]]\nurl = 'a/other'\n# end",
]


@given(st.sampled_from(LAYOUTS), st.text(), st.lists(st.text(), max_size=3), st.text())
def test_what_is_recorded_reads_back_as_it_was(tmp_path_factory, layout, text, options, python):
    path = tmp_path_factory.mktemp("manifest") / "packs.toml"
    path.write_text(layout)
    others = [pack for pack in manifest.read(path).packs if pack.name != "pack"]
    folder = "".join(filter(str.isprintable, text)).replace("://", "")
    pack = manifest.amended(None, {"url": f"/{folder}/pack.git", "options": options, "arch": 8.6})
    manifest.record(path, pack, python)
    read = manifest.read(path)
    assert sorted(read.packs, key=lambda pack: pack.name) == [*others, pack]
    assert read.python == (python or None)
    assert path.read_text().count("# why") == layout.count("# why")


VALUES = st.recursive(st.booleans() | st.floats() | st.integers() | st.text("./\\a8 6:-\0"), st.lists, max_leaves=3)


@given(st.sampled_from(list(manifest.ListedPack.model_fields)), VALUES)
def test_a_setting_is_refused_or_stays_inside_its_folder(tmp_path_factory, key, value):
    base = tmp_path_factory.getbasetemp().resolve()
    with suppress(BadInput):
        pack = manifest.amended(None, {"url": "a/b", key: value})
        assert (base / pack.name).resolve().parent == base
        assert all((base / folder).resolve().is_relative_to(base) for folder in (pack.source, pack.destination or "."))


@given(st.lists(st.sampled_from(["-r ", "-i x", "-e ", "--pre", "r.txt", "a", "#", " ", "\\", "\n", "\r\n", "\0"])))
def test_no_option_in_a_requirements_file_reaches_pip(tmp_path_factory, parts):
    path = tmp_path_factory.mktemp("requirements") / "r.txt"
    path.write_text("".join(parts))
    with suppress(BadInput):
        assert all(line[0] not in "-# " for line in read_lines(path, []))


@given(st.integers(5, 12), st.integers(0, 9), st.sampled_from(["{}{}", "{}.{}", "sm_{}{}", "SM{}{}"]))
def test_an_architecture_may_be_spelled_in_any_usual_way(major, minor, form):
    assert gpu.parse_archs(form.format(major, minor)) == [f"{major}{minor}"]


@pytest.mark.parametrize(
    ("codes", "archs", "fit"),
    [
        ("sm_80 sm_86", "86", "native"),
        ("sm_80 sm_89 sm_90a sm_120", "86", "compatible"),
        ("sm_75 sm_89 compute_89", "86", "none"),
        ("compute_86", "86", "compatible"),
        ("compute_75", "120", "compatible"),
        ("sm_90a", "90", "native"),
        ("sm_120f", "121", "compatible"),
        ("sm_120a compute_90a compute_100f", "121", "none"),
        ("sm_86", "86 90", "none"),
    ],
)
def test_which_code_runs_on_which_gpu(codes, archs, fit):
    assert gpu.fit(codes.split(), archs.split()) == fit


def test_an_image_without_functions_is_not_code():
    image = "\nFatbin {} code:\n================\narch = sm_{}\n\nResource usage:\n Common:\n  GLOBAL:0\n"
    dump = image.format("elf", 86) + image.format("elf", "120f") + " Function _Z1kPi:\n" + image.format("ptx", 89)
    assert binaries.codes_in(dump) == ["sm_120f", "compute_89"]
