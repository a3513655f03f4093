"""Stretches of a series in which something holds."""

import numpy as np

from screentest.measure.picture import Array


def runs_of(holds: Array) -> list[tuple[int, int]]:
    """The start of each run, and the index just past its end."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
