"""Fits a judge's weights, and writes them."""

import json
import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from screentest.measure.meters.popping.judge import Role, standardised, weights_file
from screentest.measure.meters.popping.suspects import Suspect

NETWORKS, EPOCHS = 3, 30


def cue_rows(suspects: list[Suspect], names: list[str]) -> np.ndarray:
    return np.array([[suspect.seen.cues[name] for name in names] for suspect in suspects], float)


def fit_network(names: list[str], rows: np.ndarray, labels: np.ndarray, hidden: int, decay: float) -> dict:
    """The mean of a few small networks, written as one."""
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    inputs = standardised(rows, mean, spread).astype(np.float32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # stopping early is the point
        networks = [
            MLPClassifier((hidden,), alpha=decay, max_iter=EPOCHS, batch_size=256, random_state=seed).fit(
                inputs, labels
            )
            for seed in range(NETWORKS)
        ]
    weights = {
        "mean": mean,
        "spread": spread,
        "hidden": np.hstack([network.coefs_[0] for network in networks]),
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]),
        "output": np.hstack([network.coefs_[1][:, 0] for network in networks]) / NETWORKS,
        "output_bias": np.mean([network.intercepts_[1] for network in networks]),
    }
    return {"cues": names, **{name: np.round(values.astype(float), 4).tolist() for name, values in weights.items()}}


def write_weights(role: Role, weights: dict) -> None:
    lines = (f"{json.dumps(name)}:{json.dumps(value, separators=(',', ':'))}" for name, value in weights.items())
    weights_file(role).write_text("{" + ",\n".join(lines) + "}\n")
