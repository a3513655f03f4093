"""A metric describes itself, so that gates, claims, tables and plots need no list of their own."""

import math
from dataclasses import dataclass
from typing import Literal

Worse = Literal["higher", "lower", "either"]


@dataclass(frozen=True)
class Metric:
    name: str
    words: str
    """A sentence puts "the" before them."""
    unit: str = ""
    worse: Worse = "higher"
    is_ratio: bool = False
    """Two arms are compared as a log ratio, with a margin that is a share: 0.05 is 5%."""
    of_twins: float | None = None
    """Only a pair's metric has this. It is the value for two equal clips, from which a difference counts."""
    is_share: bool = False
    kind: Literal["clip", "distance", "harm", "time", "memory", "votes", "expected", "said", "own"] = "clip"
    includes_loading: bool = False
    """Such a time is compared only between two warm renders, or two cold ones."""
    is_count: bool = False
    is_heard: bool = False
    """It is about the sound, and not the picture."""

    @property
    def is_of_pair(self) -> bool:
        return self.of_twins is not None

    @property
    def is_capped(self) -> bool:
        """Equal clips have an infinite PSNR, which counts as `of_twins`."""
        return self.kind == "distance" and self.unit == "dB" and self.worse == "lower"

    @property
    def is_cost(self) -> bool:
        return self.kind in ("time", "memory")


@dataclass(frozen=True)
class Value:
    """A number, or the reason why there is none."""

    number: float | None = None
    absent: str | None = None
    method: str | None = None
    """Values that were measured by different methods are not compared."""
    is_comparable: bool = True

    @property
    def finite(self) -> float | None:
        """JSON and plots have no place for the infinite PSNR of equal pictures."""
        return self.number if self.number is not None and math.isfinite(self.number) else None
