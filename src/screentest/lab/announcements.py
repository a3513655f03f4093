"""A message for each new verdict and each stop in the register. What was told is kept on the results branch."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from screentest.errors import BadInput
from screentest.experiment.graph import digest
from screentest.lab.register import Snapshot
from screentest.lab.register_file import STUCK, Row
from screentest.lab.register_writing import Registered, moved_text
from screentest.lab.results_branch import RESULTS_BRANCH
from screentest.lab.runs import last_run, may_pass
from screentest.lab.site.listing import slug_of
from screentest.notify import Kind, send
from screentest.stages.messages import Message
from screentest.store.records import Versioned, now
from screentest.store.store import parse_record, record_text

_TOLD = "told.json"
_UNSENT = " unsent"  # It gets one more try, and no more, since a service that took it would get it each time.
_STILL_NEWS = timedelta(hours=1)


class Told(Versioned):
    last: dict[str, str]
    """This has a digest of the last message on each subject."""


def _message(row: Row, reading: Snapshot, site_url: str | None) -> tuple[str, Message] | None:
    """Returns with it what makes it news. A verdict that a later build repeats is none."""
    links = {"Build": row.links.get("build")}
    if row.state in STUCK:
        lines = [row.state_text, f"Branch: {row.branch}"]
        if may_pass(last_run(reading.stages.get(row.branch, {}))):
            lines.append("Such a stop is tried again, a few times at most.")
        return digest([row.state_text, links]), Message(f"{row.name}: Stopped", lines, links, "failure")
    if row.state in ("pending", "merged") or not row.sentence:
        return None
    summary = reading.summaries[row.name]
    is_clean = not row.doubts and row.state != "refuted"
    kind: Kind = "success" if summary.tone == "good" and is_clean else "warning" if summary.tone == "bad" else "info"
    report = site_url and f"{site_url.rstrip('/')}/reports/{slug_of(row.name)}/report.html"
    links = {"Report": report, "Album": row.links.get("album"), **links}
    title = f"{row.name}: {summary.short}{', with doubts' if summary.tone == 'good' and row.doubts else ''}"
    return digest([row.state, row.sentence]), Message(title, [row.sentence, row.state_with_doubts], links, kind)


def _news(
    registered: Registered, reading: Snapshot, main_branch: str, site_url: str | None
) -> Iterator[tuple[str, str, Message, bool]]:
    """Yields each subject, its digest, its message, and whether that is recent."""
    for row in registered.rows:
        if found := _message(row, reading, site_url):
            times = [stage.at for stage in reading.stages.get(row.branch, {}).values()]
            yield f"{row.branch} {row.name}", found[0][:16], found[1], now() - max(times, default=now()) < _STILL_NEWS
    if registered.branch == RESULTS_BRANCH:
        yield "register", RESULTS_BRANCH, Message("The register has moved", [moved_text(main_branch)], {}, "info"), True


def announce(registered: Registered, reading: Snapshot, main_branch: str, urls: str, site_url: str | None) -> None:
    """A lab that has told nothing yet is spared its old news."""
    told: Told | None = None
    with suppress(BadInput):  # A damaged one starts afresh.
        told = parse_record(reading.results.note(_TOLD), Told, _TOLD)
    last = dict(told.last) if told else {}
    for subject, key, message, is_recent in _news(registered, reading, main_branch, site_url):
        is_second_try = last.get(subject) == key + _UNSENT
        is_unsent = last.get(subject) != key and (told or is_recent) and not send(urls, *message)
        last[subject] = key + _UNSENT if is_unsent and not is_second_try else key
    if not told or last != told.last:
        reading.results.write_note(_TOLD, lambda old: record_text(Told(last=last)).encode(), "Note what was told")
