"""What `evidence` and `capture` find in a job's text."""

import pytest

from screentest.errors import BadInput
from screentest.experiment.front_matter import Evidence
from screentest.measure.meters.capture import value_in
from screentest.render.evidence import captured, check_evidence
from screentest.store.records import JobText
from tests.support.graphs import node, noise

SAID = JobText(log=["patch applied to all fifty blocks of the model without any trouble.", "x{e} 1/2", "顔 2/2"])


def test_a_pattern_that_would_never_end_is_stopped_and_named(monkeypatch):
    with monkeypatch.context() as quick:
        quick.setattr("screentest.render.pattern_search._LIMIT_S", 0.05)
        with pytest.raises(BadInput, match=r"\(\\w\+ \?\)\+failed"):
            check_evidence(Evidence(forbid=[r"(\w+ ?)+failed"]), SAID)
    patterns = {"last": r"(\d)/2", "braces": "x{e}", "word": r"^\w\b", "none": "failed"}
    assert captured(patterns, SAID) == {"last": "2", "braces": "x{e}", "word": "顔"}


NUMBERS = {
    "1,250": 1250,
    "1,250,000.5 tokens": 1250000.5,
    "1_000": 1000,
    "1\u202f250": 1250,
    "9E-5": 9e-5,
    "1.5e+03": 1500,
    "1e-100": 1e-100,
    ".5": 0.5,
    "−3 dB": -3,
    "block-5": 5,
    "done...5": 5,
    "13/27": 13,
    "3, 4": 3,
    "2.5s.": 2.5,
    "12GB": 12,
    "1280x720": 1280,
    "1234567890123456": 1234567890123456,
}


@pytest.mark.parametrize("text", NUMBERS)
def test_a_captured_number_is_read_whole(text):
    assert value_in(text).number == NUMBERS[text]


@pytest.mark.parametrize(
    "text", ["1,25", "0,250", "1.250,5", "1 250", "1.2.3", "01:23", "1m30s", "3-5", "1.5k", "0x1F", "1e999", "nan"]
)
def test_an_unclear_number_is_absent_with_a_reason(text):
    value = value_in(text)
    assert value.number is None
    assert value.absent


@pytest.mark.slow
def test_renders_outlive_a_pattern_that_was_stopped(lab, host):
    preview = {"9": node("PreviewAny", source=SAID.log[0])}
    lab.experiment(r"evidence: {baseline: {forbid: '(\w+ ?)+failed'}}", baseline=noise() | preview)
    assert r"'(\w+ ?)+failed' was stopped" in lab("run", "trial", "--host", host.url, status=2).err
    lab.experiment("evidence: {baseline: {forbid: failed}}")
    assert lab("run", "trial", "--host", host.url, "--json").renders("reused") == {"baseline": True}
