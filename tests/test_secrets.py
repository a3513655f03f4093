"""A key that is typed into a node reaches nothing that is written or printed."""

import json

import pytest

import tests.support.pack_nodes  # noqa: F401
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import parse_workflow
from tests.support.graphs import blurred, edited, node, noise

KEY = "FAKE-0000-abcd-1234"


def titled(title, value):
    return {**node("Text", value=value), "_meta": {"title": title}}


def masked(**nodes):
    graph = parse_workflow(json.dumps(nodes), "a test")
    return json.dumps(Secrets.of([graph]).masked_graph(graph).to_api())


@pytest.mark.parametrize(
    "inputs",
    [
        *({name: KEY} for name in ("token", "key", "secret_key", "api-key", "openaiApiKey", "fal_key", "API Key 2")),
        {"authorization": f"Bearer {KEY}"},
        {"settings": {"auth": {"password": KEY}}},
        {"headers": json.dumps({"Authorization": f"Bearer {KEY}"})},
        {"headers": f"X-Api-Key: {KEY}"},
        {"url": f"https://example.invalid/v1?size=3&access_token={KEY}"},
        {"url": f"https://user:{KEY}@example.invalid/"},
        {"notes": f"use sk-{KEY} here"},
        {"token": ["source", 0]},
        {"OpenAI API key (personal)": KEY},
        {"url": f"https://example.invalid/api/webhooks/12/{KEY}"},
    ],
    ids=range(17),
)
def test_secrets_are_found_by_name_link_and_shape(inputs):
    source = node("Text", value=KEY if inputs.get("token") == ["source", 0] else "")
    assert KEY not in masked(user=node("Service", **inputs), source=source)


@pytest.mark.parametrize(
    "inputs",
    [
        {"key": "C major"},
        {"max_token": 512},
        {"chroma_key": "greenish"},
        {"token": "<person>"},
        {"api_key": ""},
        {"api_key_variable": "OPENAI_API_KEY"},
        {"prompt": "A secret garden, the bearer of a token: ***"},
    ],
)
def test_ordinary_values_are_no_secrets(inputs):
    assert not Secrets.of([parse_workflow(json.dumps({"1": node("Music", **inputs)}), "a test")])


def test_a_diff_shows_that_a_secret_differs_and_not_how(lab):
    a = lab.write("a.json", edited(noise(), {"2.key": KEY}))
    b = lab.write("b.json", edited(noise(), {"2.key": KEY + "5", "9": node("Service", authorization=KEY + "6")}))
    for said in (lab("diff", a, b).out, lab("diff", a, b, "--json").out):
        assert "input key" in said
        assert "FAKE" not in said


def test_no_record_report_or_album_has_a_secret_and_its_original_is_not_archived(lab, host, stand_in):
    def showing(graph, key):
        return edited(graph, {"8": titled("api_key", key), "9": node("PreviewAny", source=["8", 0])})

    lab.experiment("capture: {said: 'using (.+)'}", baseline=showing(noise(), KEY), soft=showing(blurred(), KEY + "5"))
    account = {"IMMICH_URL": stand_in.account.url, "IMMICH_API_KEY": stand_in.account.key}
    said = lab("run", "trial", "--host", host.url, "--json", env=account)
    assert KEY in json.dumps(host.posted)
    assert "FAKE" not in said.out + said.err
    assert said.renders("captured")["soft"] == {"said": "***"}
    holding = {path.parent.name for path in lab.store.rglob("*.*") if b"FAKE" in path.read_bytes()}
    assert holding == {"originals", *(record["prompt_id"] for record in lab.records())}
    assert not any(b"FAKE" in path.read_bytes() for path in lab.store.rglob("*.json"))
    assert "only the labelled copy is archived" in said.err
    names = [asset["name"] for asset in said.json["archive"]["assets"]]
    assert len(names) == 4
    assert not any("original" in name for name in names)
