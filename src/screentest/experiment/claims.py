"""Claims, spelt out as the comparisons that they make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from screentest.experiment.front_matter import Claim, FrontMatter, suggestion
from screentest.experiment.graph import comparable, digest
from screentest.experiment.pairing import fold
from screentest.experiment.scenes import Setting
from screentest.verdict.metrics import CAPTURED, METRICS, metric_named
from screentest.verdict.statistics import Region, fewest_seeds, region_of


@dataclass(frozen=True)
class Variant:
    scene: str
    arm: str
    plain_arm: str
    setting: Setting
    seeds: int


@dataclass(frozen=True)
class Comparison:
    """One claim on one variant, over one scene or several."""

    claim: Claim
    variants: list[Variant]

    @property
    def arm(self) -> str:
        return self.variants[0].arm

    @property
    def region(self) -> Region:
        metric = metric_named(self.claim.metric)
        return region_of(self.claim.variant, self.claim.margin or 0, metric.worse, metric.is_ratio)


def id_of(claim: Claim) -> str:
    return digest(claim.model_dump(exclude_defaults=True))[:16]


def _is_about(claim: Claim, variant: Variant) -> bool:
    setting = {fold(name): comparable(fold(value)) for name, value in variant.setting.items()}
    return (
        fold(claim.scene or variant.scene) == fold(variant.scene)
        and fold(claim.arm or variant.plain_arm) == fold(variant.plain_arm)
        and all(
            comparable(fold(value)) in (setting.get(fold(name)), setting.get(fold(name.rpartition(".")[2])))
            for name, value in claim.at.items()
        )
    )


def comparisons_of(claims: Sequence[Claim], variants: Sequence[Variant]) -> list[Comparison]:
    found = []
    for claim in claims:
        about = [variant for variant in variants if _is_about(claim, variant)]
        found += [Comparison(claim, [v for v in about if v.arm == arm]) for arm in dict.fromkeys(v.arm for v in about)]
    return found


def _problem(claim: Claim, settings: FrontMatter, variants: Sequence[Variant]) -> str | None:
    known = [*METRICS, *(CAPTURED + name for name in settings.capture)]
    if claim.metric == "psnr_db":
        return "PSNR is infinite for equal clips, so it has no difference. Claim on ssim or mean_abs_diff, or gate it."
    if claim.metric not in known:
        return (
            f"no metric is named {claim.metric}.{suggestion(claim.metric, known) or ' There are: ' + ', '.join(known)}"
        )
    has_margin = claim.variant in ("no_worse", "equivalent")
    if has_margin and not claim.margin:
        unit = "a share, such as 0.05 for 5%" if metric_named(claim.metric).is_ratio else "in the metric's own unit"
        return f"{claim.variant} needs a margin above 0: the smallest difference that would matter, {unit}."
    if not has_margin and claim.margin is not None:
        return f"{claim.variant} takes no margin. Remove it, or claim no_worse."
    about = [variant for variant in variants if _is_about(claim, variant)]
    if not about:
        return f"no variant fits it. There are: {', '.join(f'{v.scene} {v.arm}' for v in variants[:12]) or 'none'}."
    unexpected = (variant.scene for variant in about if not settings.expected_in(variant.scene))
    if claim.metric.startswith("adherence.") and (scene := next(unexpected, None)):
        return f"the scene {scene} has no `expect`. Add one under `scenes`, or name a scene that has."
    return None


def claim_problems(settings: FrontMatter, variants: Sequence[Variant]) -> Iterator[str]:
    for number, claim in enumerate(settings.claims):
        if problem := "it is made twice." if claim in settings.claims[:number] else _problem(claim, settings, variants):
            yield f"claims.{number}: {problem}"


def design_warnings(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Before any GPU time: what cannot end in a verdict, however the renders turn out."""
    if not comparisons:
        return
    for name, margin in dict.fromkeys((each.claim.metric, each.claim.margin or 0) for each in comparisons):
        if margin >= 1 and (metric_named(name).is_ratio or metric_named(name).is_share):
            yield f"A margin on {name} is a share, so {margin:g} allows {margin:.0%}. For 5%, write 0.05."
    needed, seeds = fewest_seeds(len(comparisons)), min(v.seeds for c in comparisons for v in c.variants)
    among = f"with {len(comparisons)} comparisons, " * (len(comparisons) > 1)
    if seeds < needed:
        yield (
            f"This design cannot reach a verdict: {among}a claim needs at least {needed} seeds that all agree, and it "
            f"has {seeds}. Add seeds{', or make fewer comparisons' * bool(among)}; as it is, it can only be undecided."
        )
    elif seeds == needed and any(each.claim.metric in ("time.total_s", "time.sampling_s") for each in comparisons):
        yield f"A cold first pair would leave a claim on time short of its {needed} seeds. Add one, or pass --warm-up."
