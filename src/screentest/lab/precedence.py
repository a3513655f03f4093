"""Which of two reports of one experiment stands."""

from datetime import UTC, datetime

from screentest.git.lineage import Lineage
from screentest.store.branch_records import Summary
from screentest.store.records import now

_NEVER = datetime.min.replace(tzinfo=UTC)


def _order(new: Summary, old: Summary, lineage: Lineage) -> int:
    """A branch's plans are in order even where its commits are not, as after a reset."""
    if new.planned_at and old.planned_at:
        return (new.planned_at > old.planned_at) - (new.planned_at < old.planned_at)
    if new.base_commit and old.base_commit:
        return lineage.order(new.base_commit, old.base_commit)
    return int(new.is_committed)


def _has_fewer_renders(one: Summary, other: Summary, saw_other: bool) -> bool:
    """Whoever had the other report may go on to a smaller design with other renders."""
    is_part = not other.finished_keys or set(one.finished_keys) <= set(other.finished_keys)
    return one.finished < other.finished and (is_part or not saw_other)


def why_behind(new: Summary, old: Summary, saw_old: bool, lineage: Lineage) -> str | None:
    """Says why `new` may not replace `old`. `saw_old` is whether its store had `old` before."""
    if (order := _order(new, old, lineage)) < 0:
        return "is of a later commit"
    if order > 0 and new.is_committed and new.design != old.design:
        return None
    if _has_fewer_renders(new, old, saw_old):
        return f"has {old.finished} finished renders, and this one {new.finished}"
    if new.finished_keys == old.finished_keys and (new.voted_at or _NEVER) < (old.voted_at or _NEVER):
        return "has votes that this one lacks"
    if order > 0 or saw_old or new.finished > old.finished:
        return None
    # Only the clocks are left, and a time that has not come yet says nothing.
    ours, theirs = ((each.as_of or _NEVER, bool(each.album_url)) for each in (new, old))
    return "is newer" if ours < theirs and theirs[0] <= now() else None
