"""Each comparison goes on, seed by seed, until it is decided or can no longer be."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain

from screentest.analysis.schedule.agenda import Agenda, Need
from screentest.analysis.schedule.fixed import FIRST_SEEDS, arm_runs, hopeless, opening
from screentest.analysis.schedule.trials import Ledger, Observation, Question, Sample, Trial, renders_in
from screentest.store.records import SkipReason
from screentest.verdict.statistics import SignTest, Tally, Verdict

_VERDICTS: tuple[Verdict, ...] = ("supported", "refuted")


def trials_of(observations: Sequence[Observation]) -> list[Trial]:
    return [trial for each in observations for trial in each.trials]


@dataclass(frozen=True)
class Course:
    """How far one comparison has come."""

    sample: Sample
    ahead: Sequence[Observation] = ()
    """These are the units that it may still take. There are none once it has ended."""
    soonest: int = 0
    """It needs at least so many of them."""
    chance: float = 0

    @property
    def verdict(self) -> Verdict:
        return self.sample.test.verdict(self.sample.tally)

    @property
    def counted(self) -> list[Trial]:
        return trials_of(self.sample.observations)

    @property
    def needed(self) -> list[Trial]:
        return trials_of(self.ahead[: self.soonest])

    @property
    def need(self) -> Need:
        return Need([trial for trial in self.needed if trial.state == "open"], self.chance)


def _lacks_the_metric(sample: Sample) -> bool:
    first = trials_of(sample.observations[:FIRST_SEEDS])
    lacking = (t.state == "done" and t.differences.get(sample.question.metric) is None for t in first)
    return len(sample.observations) >= FIRST_SEEDS and all(lacking)


def course_of(
    question: Question,
    test: SignTest,
    observations: Sequence[Observation],
    aims: Collection[Verdict] = _VERDICTS,
    gives_up: Callable[[Sample], bool] = lambda _: False,
) -> Course:
    """Takes the units strictly in order, so that neither a spare pair nor the timing can change where it stops."""
    for taken in range(len(observations) + 1):
        sample, ahead = Sample(question, test, observations[:taken]), observations[taken:]
        tally = sample.tally
        ways = {aim: more for aim in aims if (more := test.soonest(tally, aim, len(ahead))) is not None}
        if test.verdict(tally) != "undecided" or not ways or _lacks_the_metric(sample) or gives_up(sample):
            break
        if ahead[0].state == "open":
            aim = min(ways, key=ways.__getitem__)
            agreeing = tally.n - (tally.against_support if aim == "supported" else tally.against_refutation)
            chance = ((agreeing + 1.5) / (tally.n + 2)) ** ways[aim]
            return Course(sample) if question.is_void else Course(sample, ahead, ways[aim], chance)
    return Course(sample)


def _likely(course: Course) -> list[Trial]:
    """Halfway between all seeds agreeing with the claim and one more of them not."""
    tally, within = course.sample.tally, len(course.ahead)
    worse = Tally(tally.n, tally.against_support + 1, tally.against_refutation + 1)
    later = min(course.sample.test.soonest(worse, aim, within) or within for aim in _VERDICTS)
    return trials_of(course.ahead[: (course.soonest + later + 1) // 2])


def until_decided(ledger: Ledger, first: int = FIRST_SEEDS) -> Agenda:
    stopped: dict[Trial, SkipReason] = {}
    firm = {trial for trial in ledger.trials if trial.is_control}
    for trials in arm_runs(ledger):
        firm.add(trials[0])  # an arm with no claim is seen once, for the gates
        if fatal := hopeless(early := opening(trials, first)):
            stopped |= dict.fromkeys(trials[len(early) :], fatal)
    courses = []
    for question in ledger.questions:
        observations = ledger.observations(question)
        test = SignTest(question.region, len(ledger.questions), question.share, len(observations))
        if end := next((n for n, each in enumerate(observations) if not stopped.keys().isdisjoint(each.trials)), 0):
            taken = [each for each in observations[:end] if each.state != "open"]
            courses.append(Course(Sample(question, test, taken)))
        else:
            courses.append(course_of(question, test, observations))
            firm.update(trials_of(observations[:first]))
    wanted = firm.union(*(course.counted + course.needed for course in courses))
    possible = wanted.union(*(trials_of(course.ahead) for course in courses))
    undecided = (course for course in courses if course.verdict == "undecided")
    futile = set(chain(*(trials_of(ledger.observations(course.sample.question)) for course in undecided)))

    def reason(trial: Trial) -> SkipReason:
        return "later" if trial in possible else stopped.get(trial) or ("futile" if trial in futile else "decided")

    return Agenda(
        wanted=[trial for trial in ledger.trials if trial in wanted],
        firm=firm,
        spare=[trial for course in courses for trial in trials_of(course.ahead[course.soonest :][:1])],
        needs=[course.need for course in courses if course.ahead],
        left_out={trial: reason(trial) for trial in ledger.trials if trial not in wanted},
        samples={course.sample.question: course.sample for course in courses},
        likely_renders=renders_in(wanted.union(*map(_likely, courses))),
        most_renders=renders_in(possible),
    )
