"""The first release kept a verdict only in its report. A refutation is taken from there before that is replaced."""

from contextlib import suppress

from screentest.analysis.refutations import claim_words, look_of, subjects_of
from screentest.errors import BadInput
from screentest.experiment.experiment import Experiment
from screentest.store.branch_records import Summary
from screentest.store.first_report import FirstClaim, FirstReport
from screentest.store.records import Entry, Refutation
from screentest.store.store import Store, read_record


def _refutation(claim: FirstClaim, experiment: Experiment) -> Refutation:
    """That report does not say which workflows it judged, so the present ones answer for it."""
    words = claim_words(claim.metric, claim.variant, claim.margin, claim.arm, claim.scene)
    looks = {
        claim_words(each.claim.metric, each.claim.variant, each.claim.margin, each.arm, each.claim.scene): look_of(each)
        for each in experiment.comparisons
    }
    about = [subject for (_, arm), subject in subjects_of(experiment).items() if arm == claim.arm]
    return Refutation(look=looks.get(words, words), claim=words, seeds=claim.n, about=about)


def keep_first_refutations(store: Store, experiment: Experiment) -> None:
    folder = store.experiment_folder(experiment.name)
    with suppress(BadInput, FileNotFoundError):
        if not read_record(folder / "summary.json", Summary).design:
            claims = read_record(folder / "report.json", FirstReport).claims
            if refuted := [_refutation(claim, experiment) for claim in claims if claim.verdict == "refuted"]:
                store.add_history(experiment.name, Entry(refuted=refuted))
