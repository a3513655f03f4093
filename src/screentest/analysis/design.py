"""What is wrong with an experiment's gates and claims, as far as can be told before any render."""

from collections.abc import Iterator, Mapping

from screentest.analysis.reach import reach_warnings, schedule_problems
from screentest.errors import suggestion
from screentest.experiment.claims import NO_HARM, comparisons_of
from screentest.experiment.experiment import Experiment
from screentest.experiment.front_matter import BareMaximum, Bounds, Claim, FrontMatter
from screentest.experiment.misread_settings import OF_RENDERING
from screentest.experiment.mistyped_patterns import doubt_about_forbidden
from screentest.experiment.spelling import Percentage
from screentest.measure.metric import Metric

Metrics = Mapping[str, Metric]
_LISTED_VARIANTS = 12
_USUAL_PSNR_DB = 60  # few clips that differ at all are closer


def _unknown(name: str, metrics: Metrics) -> str:
    advice = "`screentest metrics` lists them, with those of screentest.toml."
    return f"no metric is named {name}.{suggestion(name, metrics)} {advice}"


def _misplaced_percentage(metric: Metric, *numbers: float | None) -> str | None:
    if metric.is_share or not any(isinstance(number, Percentage) for number in numbers):
        return None
    return f"{metric.name} is no share. Give a number with no %, in its own unit{metric.unit and f' ({metric.unit})'}."


def _gate_problem(name: str, bounds: Bounds, metrics: Metrics) -> str | None:
    if not (metric := metrics.get(name)):
        return _unknown(name, metrics)
    if isinstance(bounds, BareMaximum) and metric.worse == "lower":
        return f"a bare number is a maximum, but lower is worse for {name}. Write {{min: {bounds.max:g}}}."
    if metric.is_share and metric.worse == "higher" and not 0 <= (bounds.max or 0) <= 1:
        return f"{name} is a share of the clip, from 0 to 1."
    return _misplaced_percentage(metric, bounds.min, bounds.max)


def _golden_problem(name: str, bounds: Bounds, metrics: Metrics) -> str | None:
    if name in metrics and not metrics[name].is_of_pair:
        return f"{name} is no distance. Give `identical`, or bounds on a pair's metric, such as ssim."
    return _gate_problem(name, bounds, metrics)


def _lacking(metric: Metric, experiment: Experiment, scene: str) -> str | None:
    """Names what a scene would have to expect for the metric to be measured."""
    expected = experiment.settings.expected_in(scene)
    if metric.kind == "expected" and not expected.keys() - {"says"}:
        return "`expect` with a count" if expected else "`expect`"
    needs_words = metric.kind == "said" and not (metric.is_of_pair and experiment.settings.perception)
    return "`expect` with `says`" if needs_words and "says" not in expected else None


def _claim_problem(claim: Claim, experiment: Experiment, metrics: Metrics) -> str | None:
    if not (metric := metrics.get(claim.metric)):
        return _unknown(claim.metric, metrics)
    has_margin = claim.variant in ("no_worse", "equivalent")
    if has_margin and not claim.margin:
        unit = "a share, such as 0.05 for 5%" if metric.is_ratio else "in the metric's own unit"
        return f"{claim.variant} needs a margin above 0: the smallest difference that would matter, {unit}."
    if not has_margin and claim.margin is not None:
        return f"{claim.variant} takes no margin. Remove it, or claim no_worse."
    if not metric.is_ratio and (misplaced := _misplaced_percentage(metric, claim.margin)):
        return misplaced
    if experiment.problems:  # an arm that could not be read would only add to them
        return None
    about = [variant for each in comparisons_of([claim], experiment.variants) for variant in each.variants]
    if not about:
        listed = ", ".join(f"{variant.scene} {variant.arm}" for variant in experiment.variants[:_LISTED_VARIANTS])
        return f"no variant fits it. There are: {listed or 'none'}."
    for variant in about:
        if lacking := _lacking(metric, experiment, variant.scene):
            return f"the scene {variant.scene} has no {lacking}. Add one under `scenes`, or name a scene that has."
    return None


def with_implied_claims(settings: FrontMatter, metrics: Metrics) -> FrontMatter:
    """A search for which nothing is claimed of the clips must find no harm."""
    claimed = (metrics[claim.metric] for claim in settings.claims if claim.metric in metrics)
    if not settings.find or not all(metric.is_cost for metric in claimed):
        return settings
    return settings.model_copy(update={"claims": [*settings.claims, NO_HARM]})


def design_problems(experiment: Experiment, metrics: Metrics) -> list[str]:
    settings = experiment.settings
    found = [("gates", _gate_problem(*gate, metrics)) for gate in settings.gates.items()]
    found += [("golden", _golden_problem(*gate, metrics)) for gate in (settings.golden or {}).items()]
    for number, claim in enumerate(settings.claims):
        is_repeated = claim in settings.claims[:number]
        found.append(
            (f"claims.{number}", "it is made twice." if is_repeated else _claim_problem(claim, experiment, metrics))
        )
    if settings.find and settings.find.metric not in metrics:
        found.append(("find", _unknown(settings.find.metric, metrics)))
    if not (experiment.problems or any(problem for _, problem in found)):
        found += schedule_problems(experiment, metrics)
    return [f"{experiment.page}: {where}: {problem}" for where, problem in found if problem]


def unswitched_problems(experiment: Experiment, metrics: Metrics, in_use: Metrics) -> Iterator[str]:
    """A pair's words are compared without the switch only where a scene expects some."""
    settings, switched_off = experiment.settings, metrics.keys() - in_use
    if not (settings.perception or any(scene.expect.says for scene in settings.scenes.values())):
        switched_off |= {name for name, metric in metrics.items() if metric.kind == "said" and metric.is_of_pair}
    named = [("gates", name) for name in settings.gates] + [("golden", name) for name in settings.golden or {}]
    named += [(f"claims.{number}", claim.metric) for number, claim in enumerate(settings.claims)]
    named += [("find", settings.find.metric)] if settings.find else []
    for where, name in named:
        if name in switched_off:
            yield f"{experiment.page}: {where}: {name} needs a model. Add `perception: true` to the front matter."


def _idle_settings(experiment: Experiment) -> Iterator[str]:
    settings = experiment.settings
    for pattern in (pattern for rules in settings.evidence.values() for pattern in rules.forbid):
        if doubt := doubt_about_forbidden(pattern):
            yield f'The forbidden "{pattern}" {doubt}.'
    unused = [key for key in OF_RENDERING if key in settings.model_fields_set]
    if unused and experiment.takes and not settings.clips:
        yield f"These clips are rendered already, so these settings do not apply: {', '.join(unused)}."


def design_warnings(experiment: Experiment, metrics: Metrics) -> Iterator[str]:
    """Tells what cannot end in a verdict or fail a gate, however the renders turn out."""
    yield from _idle_settings(experiment)
    for name, bounds in experiment.settings.gates.items():
        if metrics[name].is_of_pair and not (bounds.is_off or experiment.variants):
            yield f"The gate {name} is about pairs, and there is no variant, so it will fail."
        for scene in dict.fromkeys(scene.name for scene in experiment.scenes):
            if not bounds.is_off and (lacking := _lacking(metrics[name], experiment, scene)):
                yield f"The scene {scene} has no {lacking}, so the gate {name} will fail."
    comparisons = experiment.comparisons
    claimed = dict.fromkeys((metrics[each.claim.metric], each.claim.margin or 0) for each in comparisons)
    for metric, margin in claimed:
        if margin >= 1 and not isinstance(margin, Percentage) and (metric.is_ratio or metric.is_share):
            yield f"A margin on {metric.name} is a share, so {margin:g} allows {margin:.0%}. For 5%, write 0.05."
        if metric.is_capped and margin and (floor := (metric.of_twins or 0) - margin) > _USUAL_PSNR_DB:
            yield f"A margin on psnr_db counts down from 100 dB, so this asks for {floor:g} dB. For 35 dB, write 65."
    yield from reach_warnings(experiment, metrics)
