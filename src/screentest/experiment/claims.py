"""Claims, spelt out as the comparisons that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

from screentest.experiment.front_matter import Claim, FrontMatter
from screentest.experiment.graph import comparable, digest
from screentest.experiment.pairing import fold
from screentest.experiment.scenes import Setting


class NoHarm(Claim):
    """A search makes this claim unasked. Faint harm that is steady across seeds fails it too."""


NO_HARM = NoHarm(metric="harm", variant="no_worse", margin=1)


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


def claim_id(claim: Claim) -> str:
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


def compared_metrics(settings: FrontMatter) -> list[str]:
    """These are claimed, or searched on."""
    sought = [settings.find.metric] if settings.find else []
    return list(dict.fromkeys([*(claim.metric for claim in settings.claims), *sought]))
