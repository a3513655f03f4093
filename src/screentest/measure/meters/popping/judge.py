"""Weighs a suspect's cues. benchmarks/popping/fit.py fits the weights, and measures them on clips held out."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from screentest.measure.meters.popping.suspects import Suspect
from screentest.measure.picture import Array

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_CUE_LIMIT = 4  # standard deviations: a cue far outside all that was fitted on must not decide alone


def cue_rows(suspects: Sequence[Suspect], names: Sequence[str]) -> Array:
    cues = ({**suspect.description.cues, "slow": suspect.slow} for suspect in suspects)
    return np.array([[each[name] for name in names] for each in cues], float).reshape(-1, len(names))


def standardised(rows: Array, mean: Array, spread: Array) -> Array:
    limited: Array = np.clip((rows - mean) / spread, -_CUE_LIMIT, _CUE_LIMIT)
    return limited


class Judge:
    """A network with one small hidden layer."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._names = weights["cues"]
        self._weights = {name: np.array(values) for name, values in weights.items() if name != "cues"}

    def scores(self, suspects: Sequence[Suspect]) -> list[float]:
        """From 0 to 1."""
        w = self._weights
        rows = standardised(cue_rows(suspects, self._names), w["mean"], w["spread"])
        odds = np.maximum(0, rows @ w["hidden"] + w["hidden_bias"]) @ w["output"] + w["output_bias"]
        return [float(score) for score in (1 + np.tanh(odds / 2)) / 2]


@cache
def fitted_judge() -> Judge:
    return Judge(json.loads(WEIGHTS_FILE.read_text()))
