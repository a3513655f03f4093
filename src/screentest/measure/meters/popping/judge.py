"""Weighs cues. The scripts in benchmarks/popping fit the weights, and measure them on clips held out."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from screentest.measure.picture import Array

Role = Literal["screen", "plain", "moving"]
_CUE_LIMIT = 4  # standard deviations: a cue far outside all that was fitted on must not decide alone


def standardised(rows: Array, mean: Array, spread: Array) -> Array:
    limited: Array = np.clip((rows - mean) / spread, -_CUE_LIMIT, _CUE_LIMIT)
    return limited


class Judge:
    """A network with one small hidden layer."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self.cues: Sequence[str] = weights["cues"]
        self._weights = {name: np.array(values) for name, values in weights.items() if name != "cues"}

    def score(self, cues: Mapping[str, float]) -> float:
        """From 0 to 1."""
        w = self._weights
        row = standardised(np.array([cues[name] for name in self.cues]), w["mean"], w["spread"])
        odds = np.maximum(0, row @ w["hidden"] + w["hidden_bias"]) @ w["output"] + w["output_bias"]
        return float(1 + np.tanh(odds / 2)) / 2


def weights_file(role: Role) -> Path:
    return Path(__file__).with_name("weights") / f"{role}.json"


@cache
def fitted_judge(role: Role) -> Judge:
    return Judge(json.loads(weights_file(role).read_text()))
