"""Blind votes. Each is a file that never changes, so that many people's votes merge through git."""

import uuid
from collections.abc import Iterable
from datetime import datetime, timedelta
from statistics import fmean
from typing import Literal

from pydantic import AwareDatetime

from screentest.store.records import Record, Versioned, now
from screentest.store.store import Store, read_record, write_record

Box = tuple[int, int, int, int]
Answer = Literal[-1, 0, 1]


class OnPair(Record):
    """Two clips, by content id. 1 says that the variant is better, -1 the baseline, and 0 neither."""

    baseline: str
    variant: str


class OnPop(Record):
    """A suspected pop in a clip, by content id. 1 confirms it, and -1 dismisses it."""

    clip: str
    frame: int
    box: Box


Subject = OnPair | OnPop


class Vote(Versioned):
    voter: str
    on: Subject
    answer: Answer
    at: AwareDatetime


class Voter(Versioned):
    id: str


class Votes:
    """Each voter's last word on each subject."""

    def __init__(self, votes: Iterable[Vote] = ()) -> None:
        self._last: dict[Subject, dict[str, Vote]] = {}
        self.newest: datetime | None = None
        for vote in sorted(votes, key=lambda vote: (vote.at, vote.answer)):
            self.add(vote)

    def add(self, vote: Vote) -> None:
        self._last.setdefault(vote.on, {})[vote.voter] = vote
        self.newest = max(vote.at, self.newest or vote.at)

    def last(self, voter: str, on: Subject) -> Vote | None:
        return self._last.get(on, {}).get(voter)

    def answers(self, on: Subject) -> list[int]:
        return [vote.answer for vote in self._last.get(on, {}).values()]

    def preference(self, baseline_id: str, variant_id: str) -> float | None:
        """The mean over voters: 1 if all prefer the variant, -1 if all prefer the baseline."""
        answers = self.answers(OnPair(baseline=baseline_id, variant=variant_id))
        return fmean(answers) if answers else None

    def count(self, baseline_id: str, variant_id: str) -> int:
        return len(self.answers(OnPair(baseline=baseline_id, variant=variant_id)))

    def pop_verdict(self, content_id: str, frame: int, box: Box) -> bool | None:
        """Whether most voters saw the pop; None when nobody judged it, or they are split."""
        balance = sum(self.answers(OnPop(clip=content_id, frame=frame, box=box)))
        return balance > 0 if balance else None


def read_votes(store: Store, experiment_name: str) -> Votes:
    paths = (store.experiment_folder(experiment_name) / "votes").glob("[!.]*.json")
    return Votes(read_record(path, Vote) for path in paths)


def voter_of(store: Store) -> str:
    """A random id, kept where `results push` does not look: were it shared, two people would be one voter."""
    path = store.root / "voter.json"
    with store.lock("the voter's id"):
        if not path.exists():
            write_record(path, Voter(id=uuid.uuid4().hex[:16]))
    return read_record(path, Voter).id


def save_vote(store: Store, experiment_name: str, known: Votes, voter: str, on: Subject, answer: Answer) -> None:
    """Write the vote, then add it to `known`."""
    # A clock that is behind must not let an older vote, or a report without this one, look newer.
    at = max(now(), known.newest + timedelta(microseconds=1)) if known.newest else now()
    vote = Vote(voter=voter, on=on, answer=answer, at=at)
    write_record(store.experiment_folder(experiment_name) / "votes" / f"{uuid.uuid4().hex}.json", vote)
    known.add(vote)
