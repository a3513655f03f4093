"""Seeded simulation of whole experiments through the real schedules: wrong verdicts, power, and renders."""

import argparse
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

import numpy as np

from screentest.analysis.schedule.agenda import Agenda
from screentest.analysis.schedule.fixed import fixed_seeds
from screentest.analysis.schedule.screen import lines_of
from screentest.analysis.schedule.search import Aim, search
from screentest.analysis.schedule.trials import Ledger, Question, Trial, renders_in
from screentest.analysis.schedule.until_decided import until_decided
from screentest.experiment.front_matter import SCREEN_UNITS, USUAL_UP_TO
from screentest.verdict.statistics import region_of

Random = np.random.Generator
Draw = Callable[[Trial], Mapping[str, float]]
Schedule = Callable[[Ledger], Agenda]
NO_HARM = region_of("no_worse", 1, "higher")


def play(schedule: Schedule, questions: Sequence[Question], units: int, draw: Draw) -> tuple[Agenda, int]:
    """Returns the last agenda and the count of renders. Each result is known before the next pair starts."""
    arms = dict.fromkeys((scene, each.arm) for each in questions for scene in each.scenes)
    trials = [Trial(scene, arm, unit, unit, f"{scene} {unit}") for unit in range(units) for scene, arm in arms]
    while (agenda := schedule(Ledger(trials, questions))).open:
        now = {trial for trial in agenda.open if trial in agenda.firm}
        now = now or {trial for trial in agenda.open if trial.unit == min(each.unit for each in agenda.open)}
        trials = [replace(each, state="done", differences=draw(each)) if each in now else each for each in trials]
    return agenda, renders_in([trial for trial in trials if trial.state == "done"])


def verdicts_of(agenda: Agenda) -> list[str]:
    return [sample.test.verdict(sample.tally) for sample in agenda.samples.values()]


@dataclass(frozen=True)
class Figures:
    share: float
    renders: float
    most: int

    def __str__(self) -> str:
        return f"{self.share:.1%}, in {self.renders:.1f} renders (at most {self.most})"


def simulate(
    schedule: Schedule, questions: Sequence[Question], units: int, draw: Draw, verdict: str, count: int
) -> Figures:
    """The share is of the experiments in which every claim got that verdict."""
    played = [play(schedule, questions, units, draw) for _ in range(count)]
    renders = [made for _, made in played]
    return Figures(fmean(set(verdicts_of(agenda)) == {verdict} for agenda, _ in played), fmean(renders), max(renders))


def edges(schedule: Schedule, units: int, count: int) -> Iterator[tuple[str, Figures]]:
    """On a claim's edge `supported` is wrong, and just inside it `refuted` is."""
    rng = np.random.default_rng(units)
    noises = {"normal": rng.normal, "heavy-tailed": rng.standard_cauchy, "skewed": lambda: rng.lognormal() - 1}
    for (name, noise), claim in zip(noises.items(), ("no_worse", "equivalent", "no_worse"), strict=True):
        asked = [Question("m", region_of(claim, 1, "higher"), "v", ["s"])]
        for wrong, centre in ("supported", 1), ("refuted", 1 - 1e-6):
            scale = 0.01 if claim == "equivalent" else 1
            draw = lambda _, noise=noise, centre=centre, scale=scale: {"m": centre + scale * noise()}  # noqa: E731
            yield f"{claim}, {name}, wrongly {wrong}", simulate(schedule, asked, units, draw, wrong, count)
    asked = [Question("m", NO_HARM, "v", ["s"], share=0.8)]
    for wrong in ("supported", "refuted"):
        figures = simulate(schedule, asked, units, lambda _: {"m": 2.0 * (rng.random() < 0.2)}, wrong, count)
        yield f"share 0.8, wrongly {wrong}", figures


def plain_effect(schedule: Schedule, units: int, count: int) -> Figures:
    rng, asked = np.random.default_rng(1), [Question("pops", region_of("higher", 0, "higher"), "v", ["s"])]
    return simulate(schedule, asked, units, lambda _: {"pops": rng.poisson(5) - rng.poisson(1)}, "supported", count)


def experiment_19(schedule: Schedule, units: int, count: int, calm: float = 0.05, margin: float = 1) -> Figures:
    """Five pops against one in a crowd, `calm` pops a clip in both arms of a simple scene, and a sure speed-up."""
    rng = np.random.default_rng(19)
    asked = [
        Question("pops", region_of("higher", 0, "higher"), "v", ["crowd"]),
        Question("pops", region_of("no_worse", margin, "higher"), "v", ["simple"]),
        Question("time", region_of("lower", 0, "higher"), "v", ["crowd", "simple"]),
    ]

    def draw(trial: Trial) -> dict[str, float]:
        ours, theirs = (1, 5) if trial.scene == "crowd" else (calm, calm)
        return {"pops": rng.poisson(theirs) - rng.poisson(ours), "time": rng.normal(-0.3, 0.05)}

    return simulate(schedule, asked, units, draw, "supported", count)


def _rising(rng: Random, levels: np.ndarray) -> np.ndarray:
    return np.exp(rng.uniform(3, 8) * (levels - rng.uniform(0.25, 0.9)))


def _cliff(rng: Random, levels: np.ndarray) -> np.ndarray:
    return np.where(levels > rng.uniform(0.15, 0.95), 3, 0.3)


def _island(rng: Random, levels: np.ndarray) -> np.ndarray:
    """Harm comes, goes for a few settings, and comes again."""
    start = rng.uniform(0.2, 0.5)
    calm = (levels < start) | (abs(levels - rng.uniform(start + 0.25, 0.95)) < 0.1)
    return np.where(calm, 0.3, 3)


def _scattered(rng: Random, levels: np.ndarray) -> np.ndarray:
    return np.where(rng.random(len(levels)) < 0.2 + 0.5 * levels, 3, 0.3)


def _just_unsafe(_: Random, levels: np.ndarray) -> np.ndarray:
    return np.full(len(levels), 1.0)


HARMS = {each.__name__[1:]: each for each in (_rising, _cliff, _island, _scattered, _just_unsafe)}


@dataclass(frozen=True)
class Searched:
    wrong: float
    kept: float
    """This is the mean share of the best safe speed-up's gain. No choice keeps none."""
    renders: float
    most: int

    def __str__(self) -> str:
        kept = "" if math.isnan(self.kept) else f"{self.kept:.0%} of the gain kept, "
        return f"{self.wrong:.1%} unsafe, {kept}in {self.renders:.1f} renders (at most {self.most})"


def searches(harm: str, shape: Sequence[int], count: int, noise: float = 0.1) -> Searched:
    """A setting is safe if its median harm is under 1. Speed rises from 1 to 2.5 times along the factors."""
    rng = np.random.default_rng([*harm.encode(), *shape])
    places = {f"v {place}": place for place in product(*map(range, shape))}
    lines = lines_of({arm: ("v", {f"f{n}": str(at) for n, at in enumerate(place)}) for arm, place in places.items()})
    levels = np.array([fmean((at + 1) / size for at, size in zip(p, shape, strict=True)) for p in places.values()])
    gains, asked = dict(zip(places, 1.5 * levels, strict=True)), [Question("harm", NO_HARM, a, ["s"]) for a in places]
    wrong, kept, renders = [], [], []
    for _ in range(count):
        medians = dict(zip(places, HARMS[harm](rng, levels), strict=True))
        luck = rng.normal(0, noise, SCREEN_UNITS + USUAL_UP_TO)  # a hard seed is hard for every setting

        def draw(trial: Trial, medians: Mapping[str, float] = medians, luck: np.ndarray = luck) -> dict[str, float]:
            harmed = medians[trial.arm] * math.exp(luck[trial.unit] + rng.normal(0, noise))
            return {"harm": harmed, "time": rng.normal(-math.log1p(gains[trial.arm]), 0.02)}

        agenda, made = play(lambda ledger: search(ledger, Aim("time", False, lines)), asked, len(luck), draw)
        chosen = next((fate.arm for fate in agenda.fates if fate.state == "confirmed"), None)
        wrong.append(bool(chosen and medians[chosen] >= 1))
        if best := max((gains[arm] for arm in places if medians[arm] < 1), default=0):
            kept.append(gains[chosen] / best if chosen and medians[chosen] < 1 else 0)
        renders.append(made)
    return Searched(fmean(wrong), fmean(kept) if kept else math.nan, fmean(renders), max(renders))


def main(count: int) -> None:
    for name, schedule in ("fixed", fixed_seeds), ("until decided", until_decided):
        for words, figures in edges(schedule, 20, 5 * count):
            print(f"{name}, 20 seeds, {words}: {figures}", flush=True)
    for name, schedule, few, many in ("fixed", fixed_seeds, 8, 12), ("until decided", until_decided, 20, 24):
        print(f"{name}, five pops against one: {plain_effect(schedule, few, count)}")
        for calm, margin in (0.05, 1), (0.22, 1), (0.22, 1.5), (0.43, 1), (0.43, 1.5):
            figures = experiment_19(schedule, many, count, calm, margin)
            print(f"{name}, experiment 19, {calm} false pops a clip, margin {margin}: {figures}", flush=True)
    for shape, harm, noise in product([(16,), (4, 4)], HARMS, (0.1, 0.2)):
        figures = searches(harm, shape, count, noise)
        print(f"find, {' x '.join(map(str, shape))} settings, {harm}, noise {noise}: {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=2000)
    main(parser.parse_args().experiments)
