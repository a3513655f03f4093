"""The answer of a search: which setting to use, and what became of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from screentest.analysis.claims import Judged
from screentest.analysis.differences import difference, is_fit_alone
from screentest.analysis.records import PairResult
from screentest.analysis.schedule.agenda import Fate
from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import Graph
from screentest.experiment.scenes import Setting
from screentest.measure.metric import Metric


@dataclass(frozen=True)
class Choice:
    arm: str
    plain_arm: str
    setting: Setting
    confirmed: bool
    """If not, the search was cut short while it was confirming this setting."""
    units: int
    """So many fresh seeds, or scenes, were judged."""
    effect: float | None
    """This is the median difference of the search's metric on them."""
    differences: Sequence[float]
    claims: Sequence[Judged]
    graphs: Mapping[str, Graph]
    """They are by scene, with secrets masked."""


@dataclass(frozen=True)
class Search:
    metric: Metric
    is_highest: bool
    fates: Sequence[Fate]
    is_finished: bool
    choice: Choice | None


def leading(fates: Sequence[Fate]) -> Fate | None:
    return next((fate for fate in fates if fate.state in ("confirmed", "confirming")), None)


def choice_of(
    experiment: Experiment, fate: Fate, metric: Metric, claims: Sequence[Judged], pairs: Sequence[PairResult]
) -> Choice:
    """`pairs` are those of the fresh seeds."""
    arms = {scene.name: arm for scene in experiment.scenes for arm in scene.variants if arm.name == fate.arm}
    fit = (pair for pair in pairs if metric.kind != "time" or is_fit_alone(metric, pair))
    effects = [found for pair in fit if (found := difference(metric, pair)) is not None]
    first = next(iter(arms.values()))
    return Choice(
        arm=fate.arm,
        plain_arm=first.plain_name,
        setting=first.setting,
        confirmed=fate.state == "confirmed",
        units=max(len(sample.known) for sample in fate.samples),
        effect=median(effects) if effects else fate.objective,
        differences=effects,
        claims=claims,
        graphs={scene: arm.secrets.masked_graph(arm.graph) for scene, arm in arms.items()},
    )
