"""A file of prompts is read as it was meant, or refused with the cause, and its scenes can be told apart."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.errors import BadInput
from screentest.experiment.pairing import fold
from screentest.experiment.prompt_file import read_prompts
from screentest.experiment.prompt_names import named_prompts
from screentest.experiment.prompt_table import PromptRow
from screentest.store.files import safe_name

FOX, SHIP = "A fox, at dawn", 'A ship named "Hope" sails; 1,000 gulls'
QUOTED_SHIP = '"' + SHIP.replace('"', '""') + '"'


def read(folder, suffix, content, warnings=None):
    path = folder / f"prompts.{suffix}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_prompts(path, (warnings if warnings is not None else []).append)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("txt", f"\ufeff{FOX}  \r\n\r\n{SHIP}\r\n\r\n"),
        ("txt", f"{FOX}\t\t\r\n{QUOTED_SHIP}\t\t\r\n".encode("utf-16")),
        ("txt", f"1. {FOX}\n2) {SHIP}"),
        ("txt", f"1.\t{FOX}\n2.\t{SHIP}"),
        ("txt", f"My prompts:\n•\t{FOX}\n•\t{SHIP}"),
        ("md", f"# Prompts\n\n- A fox,\n  at dawn\n- {SHIP}\n\n## Later\n"),
        ("md", f"| Prompt | Notes |\n|---|---|\n| {FOX} | |\n| {SHIP} | hard |"),
        ("txt", f'prompt\n"{FOX}"\n{QUOTED_SHIP}'),
        ("csv", f"{FOX}\n{SHIP}\n"),
        ("csv", f'"{FOX}",,\n{QUOTED_SHIP},,\n,,\n'),
        ("csv", f"prompt,,\n{FOX},,\n{QUOTED_SHIP},,"),
        ("csv", f"PROMPT\n{FOX}\n{SHIP}"),
        ("csv", f"Prompts;;\n;;\nPrompt;Notes;\n{FOX};;\n{QUOTED_SHIP};hard;"),
        ("csv", f"sep=;\nid;text\n1;{FOX}\n2;{QUOTED_SHIP}"),
        ("csv", f'1,"{FOX}"\n2,{QUOTED_SHIP}'),
        ("tsv", f"{FOX}\n{SHIP}"),
        ("json", json.dumps([FOX, SHIP], indent=1)),
        ("txt", json.dumps({"prompts": [{"Prompt": FOX}, {"Prompt": SHIP}]})),
        ("txt", f"```json\n{json.dumps([FOX, SHIP], indent=1)}\n```"),
        ("txt", f"{FOX}\n{SHIP}".replace(" ", "\xa0")),
        ("jsonl", f"{json.dumps({'prompt': FOX})}\n\n{json.dumps(SHIP)}\n"),
    ],
)
def test_prompts_are_read_as_people_save_them(tmp_path, suffix, content):
    assert [(each.name, each.prompt) for each in read(tmp_path, suffix, content)] == [("", FOX), ("", SHIP)]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", f'Name, Prompt\nfox, "{FOX}"\nship, {QUOTED_SHIP}'),
        ("csv", f"name,prompt\nfox,{FOX}\nship,{SHIP}"),
        ("csv", f'"prompt";"name"\n{FOX};fox\n{QUOTED_SHIP};ship'),
        ("csv", f'fox,"{FOX}"\nship,{QUOTED_SHIP}'),
        ("txt", f"fox\t{FOX}\nship\t{SHIP}"),
        ("json", json.dumps([{"name": "fox", "prompt": FOX}, {"name": "ship", "prompt": SHIP}])),
    ],
)
def test_a_table_may_name_its_prompts(tmp_path, suffix, content):
    assert [(each.name, each.prompt) for each in read(tmp_path, suffix, content)] == [("fox", FOX), ("ship", SHIP)]


@pytest.mark.parametrize(
    "prompt",
    ['"Hello," she says', "[Shot 1] A fox", "{red|blue} car", "3 dogs run", "1984", "2.5D art", "a sign, text, neon"],
)
def test_a_line_is_left_as_it_was_typed(tmp_path, prompt):
    assert [each.prompt for each in read(tmp_path, "txt", f"{prompt}\n{FOX}")] == [prompt, FOX]


@pytest.mark.parametrize(
    ("suffix", "content", "said"),
    [
        ("csv", b"PK\x03\x04\x14", "a spreadsheet or a Word file"),
        ("txt", "a fox".encode("utf-16-le"), "byte order mark"),
        ("txt", "un café".encode("cp1252"), "line 1 is not UTF-8"),
        ("txt", "\n \n", "no prompts"),
        ("txt", "A fox\nA dog\na  fox", "line 3 is a duplicate: it has the same prompt as line 1"),
        ("csv", "name,prompt\nfox,A fox\nFOX,A dog", "same name"),
        ("csv", "name,prompt\nfox,\n", "line 2 has no prompt"),
        ("csv", "prompt,name\nA fox, at dawn,fox", "line 2 has more cells"),
        ("csv", 'name,prompt\nfox,"A fox\ndog,A dog', "line 2 has a quote"),
        ("csv", "prompt,name\nA fox, at dawn", "may end at a `,` or not"),
        ("txt", "['A fox', 'A dog']", "straight double quotes"),
        ("txt", "\x1b[32mA fox", "a control code"),
        ("txt", '"A fox\nA dog', "never closed"),
        ("csv", "A fox,a red one\nA dog,a big one", "which holds the prompts"),
        ("csv", "fox, a fox walks\ndog, a dog runs", "may be a name"),
        ("csv", "Idee\nA fox\nA dog", "may be a header"),
        ("txt", "Ten prompts\n1. A fox\n2. A dog", "title or a prompt"),
        ("json", '["A fox",]', "not valid JSON"),
        ("json", '[{"idea": "A fox"}]', "item 1 is neither"),
        pytest.param("json", "[" * 10**5, "deeply nested", id="deep"),
        pytest.param("txt", "".join(f"fox {n}\n" for n in range(2001)), "limit of 2,000", id="many"),
        pytest.param("txt", "fox " * 6000, "limit of 20,000", id="long"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, suffix, content, said):
    with pytest.raises(BadInput, match=said):
        read(tmp_path, suffix, content)


@pytest.mark.parametrize(
    ("suffix", "content", "said"),
    [
        ("csv", "prompt,negative,seed\nA fox,blur,1", "not used: negative, seed"),
        ("txt", "A fox.\nAudio: wind.\n\nA dog.\nAudio: rain.", "not each paragraph"),
        ("txt", "1. A fox\nat dawn\n2. A dog", "indent it"),
    ],
)
def test_what_may_be_misread_is_told(tmp_path, suffix, content, said):
    read(tmp_path, suffix, content, warnings := [])
    assert said in warnings[0]


_words = st.sampled_from(["fox", "Café,", "狐狸", '"hi"', "it's", "a;b", "1,000", "x\ny", "dusk.", "=1", "#2", "\\"])
_prompts = st.lists(st.lists(_words, min_size=1, max_size=4).map(" ".join).map("A {}".format), min_size=1, max_size=5)


@given(
    prompts=_prompts.filter(lambda each: len({" ".join(text.split()) for text in each}) == len(each)),
    delimiter=st.sampled_from(",;\t"),
    header=st.sampled_from([["prompt"], ["Name", "Prompt"], ["PROMPT", "name"], []]),
    padding=st.integers(0, 2),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_spreadsheets_prompts_come_back(
    tmp_path_factory, prompts, delimiter, header, padding, ending, quoting, encoding
):
    rows = [[f"n{n}" if key.lower() == "name" else text for key in header or "p"] for n, text in enumerate(prompts)]
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=delimiter, quoting=quoting)
    writer.writerows([*row, *[""] * padding] for row in [header, *rows, []])
    try:
        entries = read(tmp_path_factory.getbasetemp(), "csv", saved.getvalue().replace("\r\n", ending).encode(encoding))
    except BadInput:
        assert not header
    else:
        padding_alike = "" if header else ","  # With no header, a last comma may be an empty column's.
        assert [e.prompt.rstrip(padding_alike) for e in entries] == [text.rstrip(padding_alike) for text in prompts]


@given(st.lists(st.sampled_from([*',;\t|"\n[]{}', "prompt", "name", "sep=", "1. ", " ", "a b"])), st.booleans())
def test_any_text_is_read_or_refused(tmp_path_factory, pieces, is_table):
    with suppress(BadInput):
        assert all(
            e.prompt for e in read(tmp_path_factory.getbasetemp(), "csv" if is_table else "txt", "".join(pieces))
        )


def names(*prompts):
    return list(named_prompts([PromptRow("", prompt) for prompt in prompts]))


def test_names_are_the_words_in_which_prompts_differ():
    styled = (f"Cinematic, 35mm. {each}. Audio: wind." for each in ("A fox walks", "A cat naps", "A car races"))
    assert names(*styled) == ["fox-walks", "cat-naps", "car-races"]
    assert names("电影风格的一只狐狸", "电影风格的两辆汽车") == ["一只狐狸", "两辆汽车"]
    assert names("सुंदर लोमड़ी", "सुंदर बिल्ली") == ["लोमड़ी", "बिल्ली"]
    grid = names(
        *(f"{who} at {when}" for who in ("Old red fox runs", "Tall grey ship sails") for when in ("dawn", "dusk"))
    )
    assert grid == ["old-red-dawn", "old-red-dusk", "tall-grey-dawn", "tall-grey-dusk"]
    assert "sk-" not in names("sk-abcdefghijklmnopqrstuvwxyz fox", "dog")[0]


@given(st.lists(st.text(min_size=1) | st.text("aAß ,", min_size=1), min_size=1, max_size=8))
def test_names_are_distinct_and_fit_a_file_name(prompts):
    found = names(*prompts)
    assert len(set(map(fold, found))) == len(prompts)
    assert [safe_name(name) for name in found] == found
