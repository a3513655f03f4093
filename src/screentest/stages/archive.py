"""The archive stage. Whatever goes wrong here, the clips and the report are safe in the store."""

import logging
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from screentest.archive.archiver import Archiver, ArchiveTally
from screentest.archive.contents import awaited, items_of
from screentest.archive.descriptions import album_of
from screentest.archive.immich import Immich, retried
from screentest.archive.server import Server, server_in
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.report.outcome import Archived, Outcome
from screentest.report.write import write_report
from screentest.settings import Settings
from screentest.stages.check import examine, keyed
from screentest.stages.gather import superseded
from screentest.stages.label import labelling
from screentest.stages.preflight import Preflight
from screentest.stages.report import report_stored
from screentest.stages.unpruning import kept_from_pruning

log = logging.getLogger(__name__)


def _way_out(preflight: Preflight, server: Server, restore: bool, in_pipeline: bool) -> str:
    source, store = preflight.experiment.source, preflight.store
    if source and in_pipeline:  # whose store ends with its build
        where, words = "on the host", ["pipeline", "trigger", source.branch, "--job", "archive"]
    else:
        where = f"in {store.experiment_folder(preflight.experiment.name)}"
        words = [
            "archive",
            source.name if source else str(preflight.experiment.folder.resolve()),
            "--store",
            str(store.root),
        ]
        if preflight.settings.flags.get("immich_url"):
            words += ["--immich-url", server.url]
        if restore:
            words.append("--restore")
    return f"The archive is not complete. The clips are {where}. To finish, run: {shlex.join(['screentest', *words])}"


def _labelled_for(immich: Immich, outcome: Outcome) -> Outcome:
    """A pipeline makes its labelled copies here, and only those that Immich lacks."""
    files = outcome.archive.files
    known = immich.known({file.sha1 for file in files.values()})
    held = {name for name, file in files.items() if file.sha1 in known}
    with labelling(outcome.analysis.name, outcome.folder, outcome.analysis, but=held) as labelled:
        return labelled(outcome)


def archive(
    preflight: Preflight, outcome: Outcome, restore: bool = False, wait_s: float = 120, in_pipeline: bool = False
) -> Outcome:
    store, analysis, server, tally = preflight.store, outcome.analysis, preflight.immich, ArchiveTally()
    name = analysis.name
    assert server
    with store.lock(f"the archive of {name}"):
        try:
            log.info("Archiving to %s", server.url)
            immich = retried(partial(Immich, server, restore))
            if in_pipeline:
                outcome = _labelled_for(immich, outcome)
            if not (items := items_of(outcome, superseded(name, analysis, store), store, tally)):
                raise ServiceFailed("There is no finished clip to archive.")
            archiver = Archiver(immich, store.archive(name), partial(store.save_archive, name), tally)
            archiver.run(items, awaited(outcome), album_of(analysis), restore, wait_s)
        except ScreentestError as error:
            tally.problems += error.problems
        record = store.archive(name)
    if tally.trashed:
        tally.problems.append(f"In Immich's trash, and left there: {', '.join(tally.trashed)}.")
    if tally.problems:
        tally.problems.append(_way_out(preflight, server, restore or bool(tally.trashed), in_pipeline))
    archived = Archived(tally.uploaded, tally.verified, tally.problems, tally.notes)
    return write_report(replace(outcome, archive=record, archived=archived))


def archive_alone(path: Path, settings: Settings, restore: bool, wait_s: float) -> Outcome:
    preflight = examine(path, settings)
    if preflight.experiment.settings.clips:
        raise BadInput(f"{path}: only renders are archived, and this experiment is of finished clips.")
    with preflight.experiment.problems.gather():
        preflight.immich = server_in(settings, wanted=True)
    preflight = keyed(preflight)
    assert preflight.immich
    with suppress(ServiceFailed):  # wrong settings stop here; after an outage the report is still worth writing
        Immich(preflight.immich, restore)
    with kept_from_pruning(preflight):
        return archive(preflight, report_stored(preflight), restore, wait_s)
