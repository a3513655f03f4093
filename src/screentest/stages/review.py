"""Serve the blind review, keep its votes, then write the report again with them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from screentest.errors import BadInput
from screentest.review.ballot import Ballot, showings_of
from screentest.review.server import ReviewServer
from screentest.settings import Settings
from screentest.stages.check import check_offline
from screentest.stages.preflight import Preflight
from screentest.stages.report import report_stored
from screentest.stages.unpruning import kept_from_pruning, require_clips
from screentest.store.branch_records import Stage
from screentest.store.votes import Answer, Subject, read_votes, save_vote, voter_of


@dataclass(frozen=True)
class Reviewed:
    progress: str
    report: Path | None
    has_branch: bool


def review(path: Path, settings: Settings, port: int, announce: Callable[[str], None]) -> Reviewed:
    """Returns when the reviewer finishes, or interrupts. `announce` is given the page's URL."""
    preflight = check_offline(path, settings)
    with kept_from_pruning(preflight):
        return _review(path, settings, preflight, port, announce)


def _review(
    path: Path, settings: Settings, preflight: Preflight, port: int, announce: Callable[[str], None]
) -> Reviewed:
    store, name = preflight.store, preflight.experiment.name
    require_clips(preflight)
    outcome = report_stored(preflight)
    if not (showings := showings_of(outcome.analysis.pairs)):
        advice = f"{path}: no pair has both its clips, so there is nothing to review. Render it with `screentest run`."
        raise BadInput(advice, *outcome.failures)
    votes, voter, source = read_votes(store, name), voter_of(store), store.source(name)

    def save(on: Subject, answer: Answer) -> None:
        save_vote(store, name, votes, voter, on, answer)
        if source:  # once pushed, this makes the branch's pipeline report again
            store.save_stage(Stage(branch=source.branch, stage="review"))

    ballot = Ballot(showings, partial(votes.last, voter), save)
    with ReviewServer(ballot, port) as server, suppress(KeyboardInterrupt):
        announce(server.url)
        server.serve_forever(0.1)
    # Read afresh: the experiment may have changed while its clips were watched.
    return Reviewed(ballot.progress(), report_stored(check_offline(path, settings)).report, source is not None)
