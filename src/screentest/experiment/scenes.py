"""Scenes and their arms, as they are rendered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from screentest.experiment.diff import Change
from screentest.experiment.front_matter import Declared, Evidence
from screentest.experiment.graph import Graph, digest
from screentest.experiment.prompt import prompt_of
from screentest.experiment.secrets import Secrets
from screentest.experiment.seeds import Seed, shifted
from screentest.store.records import Environment

Setting = Mapping[str, str]
"""The value of each of a sweep's factors, as the front matter writes it."""
_MAX_VALUE = 64


def spelt(setting: Iterable[tuple[str, str]]) -> list[str]:
    """A value as long as a prompt is cut, and keeps a hash that tells it from the others."""
    return [f"{name}={v if len(v) <= _MAX_VALUE else f'{v[:24]}…{digest(v)[:6]}'}" for name, v in setting]


def origin_of(path: Path, arm: str, is_edit: bool) -> str:
    """A message about an arm points here."""
    return f"{path} as edited by arms.{arm}" if is_edit else str(path)


@dataclass(frozen=True)
class Arm:
    name: str
    """With its setting, such as `cache threshold=0.05`."""
    plain_name: str
    path: Path
    graph: Graph
    seeds: list[Seed]
    evidence: Evidence
    changes: list[Change]
    savers: list[str]
    """In the baseline's order."""
    outputs: Mapping[str, str]
    """For each of the baseline's savers of a clip, this arm's."""
    setting: Setting = field(default_factory=dict)
    environment: Declared = field(default_factory=Declared)
    repeats: int = 0
    """For the control that renders the baseline again: at how many seeds."""
    is_edit: bool = False
    """It is then made from the baseline's file, which is its `path`."""

    @property
    def origin(self) -> str:
        return origin_of(self.path, self.plain_name, self.is_edit)

    @property
    def own_seed(self) -> int | None:
        return self.seeds[0].value if self.seeds else None

    @cached_property
    def prompt(self) -> str | None:
        return prompt_of(self.secrets.masked_graph(self.graph))

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets.of([self.graph])


@dataclass(frozen=True)
class Scene:
    """A baseline and all that is paired with it. A sweep that moves the baseline gives several of one name."""

    name: str
    arms: list[Arm]
    seeds: Sequence[int | None]
    """The seed of each pair. None leaves each arm at its own."""
    output: Sequence[str] = ()
    """The baseline's saver that is measured, and perhaps another that has its sound."""
    unit: int | None = None
    """Where scenes are the sample, this is its place among them, from 0."""

    @property
    def output_words(self) -> str:
        return " with the sound of ".join(map(self.arms[0].graph.describe, self.output))

    @property
    def variants(self) -> list[Arm]:
        return [arm for arm in self.arms[1:] if not arm.repeats]

    @property
    def render_count(self) -> int:
        return sum(min(arm.repeats or len(self.seeds), len(self.seeds)) for arm in self.arms)

    def arms_at(self, index: int) -> list[Arm]:
        return [arm for arm in self.arms if not 0 < arm.repeats <= index]

    def graph_at(self, arm: Arm, seed: int | None) -> Graph:
        first = self.arms[0].own_seed
        if seed is None or first is None:
            return arm.graph
        return arm.graph.with_inputs(shifted(arm.seeds, first, seed))

    def can_render(self, arm: Arm, now: Environment) -> bool:
        """A host that fits several declared environments is the one that says most of it, if there is one such."""
        fitting = {each.environment for each in self.arms if each.environment.fits(now)}
        return arm.environment in fitting and all(
            len(other.facts) < len(arm.environment.facts) for other in fitting - {arm.environment}
        )
