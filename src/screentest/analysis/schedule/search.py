"""Finds the best setting for which all claims and gates hold: screen, then confirm on fresh seeds.

Which setting is confirmed first, second and so on depends on the screen's seeds alone. So each attempt is a valid
test on the same fresh seeds, and together they confirm an unsafe setting at most ALPHA of the time.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from screentest.analysis.schedule.agenda import Agenda, Fate, Need
from screentest.analysis.schedule.screen import Glimpse, Line, best_of, first_looks, most_looks, next_looks
from screentest.analysis.schedule.trials import Ledger, Question, Sample, Trial, renders_in
from screentest.analysis.schedule.until_decided import Course, course_of
from screentest.experiment.front_matter import SCREEN_UNITS
from screentest.store.records import SkipReason
from screentest.verdict.statistics import ALPHA, SignTest, Tally

ATTEMPTS = (0.27, 0.27, 0.27, 0.19)
"""These are their shares of ALPHA. With one claim, 7 seeds that agree are enough for each of the first three."""
_RENDERS = 41  # for a scene; it leaves room under 45 for a warm-up and for running ahead
_USUAL_LOOKS, _USUAL_SEEDS = 16, 10  # a search that needs more of either gets more renders
_ROOMS = (1, 1.5, 2, 3)  # each attempt keeps further from the claims' edges


@dataclass(frozen=True)
class Aim:
    metric: str
    is_highest: bool
    lines: Sequence[Line]
    objects_to: Callable[[Sequence[Trial]], bool] = lambda _: False
    """It may turn down a setting for which the claims hold."""


class _Waits(Exception):
    """The search can go no further until these are rendered."""

    def __init__(self, trials: Sequence[Trial], is_firm: bool) -> None:
        self.trials, self.is_firm = trials, is_firm


class _Spent(Exception):
    """The search has had its renders."""


def confirming_test(question: Question, among: int, units: int, attempt: int = 0) -> SignTest:
    return SignTest(question.region, among, question.share, units - SCREEN_UNITS, ALPHA * ATTEMPTS[attempt])


def _gives_up(sample: Sample) -> bool:
    """A setting this near the edge would take more seeds than the next one back."""
    if any(trial.fails_gate or trial.fatal for each in sample.observations[-1:] for trial in each.trials):
        return True
    return not sample.question.share and sample.tally.against_support > 1 + sample.tally.n // 8


class _Search:
    """Retraces the search from its start, up to the first trial that is not rendered."""

    def __init__(self, ledger: Ledger, aim: Aim) -> None:
        self._ledger, self._aim = ledger, aim
        scenes = list(dict.fromkeys(scene for scene, _ in ledger.by_arm))
        self._units = {arm: ledger.units(arm, scenes) for line in aim.lines for arm in line}
        self._questions = {arm: [each for each in ledger.questions if each.arm == arm] for arm in self._units}
        self._seen: dict[str, Glimpse] = {}
        self._near_the_edge: list[str] = []
        self._used: dict[Trial, None] = {}
        self._fates = {arm: Fate(arm, "untried") for arm in self._units}
        self._baselines, questions = next(iter(self._units.values())), next(iter(self._questions.values()))
        tests = (confirming_test(each, len(questions), len(self._baselines)) for each in questions)
        self._fewest = max(test.soonest(Tally(), "supported", test.most or 0) or 0 for test in tests)
        extra = max(0, most_looks(aim.lines) - _USUAL_LOOKS) + 4 * max(0, self._fewest - _USUAL_SEEDS)
        self._allowance = (_RENDERS + extra) * len(self._baselines[0])

    def _take(self, trials: Sequence[Trial], is_firm: bool = True) -> None:
        if renders_in({*self._used, *trials}) > self._allowance:
            raise _Spent
        self._used |= dict.fromkeys(trials)
        if any(trial.state == "open" for trial in trials):
            raise _Waits(trials, is_firm)

    def _seems_safe(self, arm: str, unit: int) -> bool:
        trials = self._units[arm][unit]
        if any(trial.state != "done" or trial.fails_gate for trial in trials) or self._aim.objects_to(trials):
            return False
        for question in self._questions[arm]:
            own = [trial for trial in trials if trial.scene in question.scenes]
            found = self._ledger.observation(question, own)
            holds = found.state == "left_out" or (found.state == "known" and question.region.holds(found.value))
            if not holds or (question.ruin_disagrees and any(trial.is_ruined for trial in own)):
                return False
        return True

    def _has_room(self, arm: str, spreads: float) -> bool:
        """A setting that is nearer to a claim's edge than its seeds are to each other is seldom confirmed."""
        for question in self._questions[arm]:
            screened = self._ledger.observations(question)[:SCREEN_UNITS]
            if values := [each.value for each in screened if each.state == "known"]:
                room = min(question.region.high - fmean(values), fmean(values) - question.region.low)
                if room <= spreads * (max(values) - min(values)):
                    return False
        return True

    def _look_at(self, arms: Collection[str]) -> None:
        self._take([trial for arm in arms for trial in self._units[arm][0]])
        for arm in arms:
            figures = [trial.differences.get(self._aim.metric) for trial in self._units[arm][0]]
            objective = None if None in figures else fmean(figure or 0 for figure in figures)
            cost = objective and (-objective if self._aim.is_highest else objective)
            is_out_of_memory = any(trial.fatal == "out_of_memory" for trial in self._units[arm][0])
            self._seen[arm] = Glimpse(self._seems_safe(arm, 0), cost, is_out_of_memory)
            self._fates[arm] = Fate(arm, "seems_safe" if self._seen[arm].is_safe else "unsafe", objective)

    def _drop(self, arm: str, fate: Fate) -> None:
        self._seen[arm], self._fates[arm] = replace(self._seen[arm], is_safe=False), fate

    def _candidate(self, room: float) -> str | None:
        """Returns the best setting that seems safe on each of the screen's seeds."""
        while True:
            while arms := next_looks(self._aim.lines, self._seen):
                self._look_at(arms)
            if (best := best_of(self._seen)) is None:
                return self._near_the_edge.pop(0) if self._near_the_edge else None
            self._take([trial for unit in self._units[best][1:SCREEN_UNITS] for trial in unit])
            if all(self._seems_safe(best, unit) for unit in range(1, SCREEN_UNITS)):
                if self._has_room(best, room):
                    return best
                self._near_the_edge.append(best)
            self._drop(best, replace(self._fates[best], state="unsafe"))

    def _courses(self, arm: str, attempt: int, units: int) -> list[Course]:
        """They see only the first `units` of the fresh ones."""
        found = []
        for question in self._questions[arm]:
            test = confirming_test(question, len(self._questions[arm]), len(self._units[arm]), attempt)
            fresh = self._ledger.observations(question)[SCREEN_UNITS:]
            shown = [each if n < units else replace(each, state="open") for n, each in enumerate(fresh)]
            found.append(course_of(question, test, shown, ["supported"], _gives_up))
        return found

    def _confirms(self, arm: str, attempt: int) -> bool:
        fresh = self._units[arm][SCREEN_UNITS:]
        for units in range(len(fresh) + 1):
            courses = self._courses(arm, attempt, units)
            fate = replace(self._fates[arm], state="confirming", samples=[course.sample for course in courses])
            is_gated = any(trial.fails_gate for unit in fresh[:units] for trial in unit)
            if is_gated or any(
                not c.ahead and (c.verdict != "supported" or c.sample.question.is_void) for c in courses
            ):
                break
            if not any(course.ahead for course in courses):
                if self._aim.objects_to([trial for unit in self._units[arm][: SCREEN_UNITS + units] for trial in unit]):
                    break
                self._fates[arm] = replace(fate, state="confirmed")
                return True
            self._fates[arm] = fate
            needed = [t for unit in fresh[units:][: max(course.soonest for course in courses)] for t in unit]
            # Once a seed has disagreed, the next setting back is the better bet, so renders are kept for that.
            is_shaky = attempt + 1 < len(ATTEMPTS) and any(course.sample.tally.against_support for course in courses)
            kept = (self._fewest + 2) * len(fresh[0]) if is_shaky else 0
            if renders_in({*self._used, *needed}) > self._allowance - kept:
                break
            self._take(needed if any(t.state == "open" for t in fresh[units]) else fresh[units], is_firm=False)
        self._drop(arm, replace(fate, state="unconfirmed"))
        return False

    def _run(self) -> None:
        self._look_at(first_looks(self._aim.lines))
        for attempt in range(len(ATTEMPTS)):
            best = self._candidate(_ROOMS[attempt])
            if best is None or self._confirms(best, attempt):
                return

    def agenda(self) -> Agenda:
        waits = None
        try:
            self._run()
        except _Waits as found:
            waits = found
        except _Spent:
            pass
        controls = [trial for trial in self._ledger.trials if trial.is_control]
        wanted = dict.fromkeys([*self._used, *controls])
        reason: SkipReason = "later" if waits else "searched"
        # Whichever setting wins, it needs the baselines of the first fresh seeds.
        reach = max([SCREEN_UNITS + self._fewest, *(trial.unit + 2 for trial in self._used)]) if waits else 0
        usual = (most_looks(self._aim.lines) + 2 * SCREEN_UNITS + 2 * self._fewest) * len(self._baselines[0])
        samples = (sample for fate in self._fates.values() for sample in fate.samples)
        return Agenda(
            wanted=list(wanted),
            firm={*controls, *(waits.trials if waits and waits.is_firm else ())},
            spare_baselines=[trial for unit in self._baselines[:reach] for trial in unit],
            needs=[Need([trial for trial in waits.trials if trial.state == "open"], 1)] if waits else [],
            left_out={trial: reason for trial in self._ledger.trials if trial not in wanted},
            samples={sample.question: sample for sample in samples},
            fates=list(self._fates.values()),
            likely_renders=max(renders_in(wanted), min(usual, self._allowance) if waits else 0),
            most_renders=self._allowance if waits else renders_in(wanted),
        )


def search(ledger: Ledger, aim: Aim) -> Agenda:
    return _Search(ledger, aim).agenda()
