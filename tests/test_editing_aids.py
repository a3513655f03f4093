"""Shell completion, the page's schema, and the graphs that a report hands back."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml
from jsonschema import Draft202012Validator

from screentest.experiment.page_schema import page_schema
from tests.support.commands import ROOT
from tests.support.graphs import blurred, noise

VALIDATOR = Draft202012Validator(page_schema())


def test_bash_completes_commands_and_flags(lab):
    program = lab.write("bin/screentest", f'#!/bin/sh\nexec "{sys.executable}" -m screentest "$@"\n')
    program.chmod(0o755)
    script = f"""
        PATH="{program.parent}:$PATH"; eval "$(screentest completion bash)"
        COMP_WORDS=(screentest ch); COMP_CWORD=1; _screentest_completion screentest; echo "${{COMPREPLY[@]}}"
        COMP_WORDS=(screentest run --bu); COMP_CWORD=2; _screentest_completion screentest; echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == ["check", "--budget"]


def test_the_schema_in_the_docs_is_the_commands(lab):
    Draft202012Validator.check_schema(printed := lab("schema").json)
    assert json.loads((ROOT / "docs/experiment.schema.json").read_text()) == printed


def test_every_shipped_page_and_example_fits_the_schema():
    pages = [path.read_text().split("---\n")[1] for path in ROOT.glob("*/*/EXPERIMENT.md")]
    docs = (path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    examples = [
        text for page in docs for text in re.findall(r"^```yaml\n(?:---\n)?(.*?)^(?:---|```)", page, re.M | re.S)
    ]
    assert len(pages + examples) > 20
    for text in pages + examples:
        assert [error.message for error in VALIDATOR.iter_errors(yaml.safe_load(text))] == [], text


@pytest.mark.parametrize(
    "text",
    [
        "seed: 3",
        "seeds: {upto: 3}",
        "claims: [{metric: harm, variant: better}]",
        "claims: [{variant: lower}]",
        "gates: {black: never}",
        "unit: prompt",
    ],
)
def test_the_schema_refuses_what_the_page_does(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(text))


def test_each_arms_graph_can_be_downloaded_and_is_the_one_that_was_rendered(lab, host):
    lab.experiment("seeds: [5]\nsweep: {ImageBlur.blur_radius: [2, 3]}", baseline=noise(), soft=blurred())
    results = lab("run", "trial", "--host", host.url, "--json").json
    page = Path(results["report"])
    links = [page.parent / unquote(link) for link in re.findall(r'href="([^"]+)" download', page.read_text())]
    graphs = [json.loads(path.read_text()) for path in links]
    assert "_nonce" not in json.dumps(graphs)
    lab.experiment(name="again", **dict(zip(("baseline", "two", "three"), graphs, strict=True)))
    keys = {render["key"] for render in lab("check", "again", "--json").json["renders"]}
    assert keys == {render["key"] for render in results["renders"]}
