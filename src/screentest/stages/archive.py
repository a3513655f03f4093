"""The archive stage. Whatever goes wrong here, the clips and the report are safe in the store."""

import logging
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

from screentest.archive.archiver import Archiver, ArchiveTally
from screentest.archive.immich import Immich, retried
from screentest.archive.server import Server
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.report.results import Archived, Results
from screentest.report.write import write_report
from screentest.stages.archive_items import album_of, items_of
from screentest.stages.check import Preflight, check
from screentest.stages.report import report_stored
from screentest.stages.settings import Flags

log = logging.getLogger(__name__)
_SIDECAR_WAIT_S = 120


def _way_out(preflight: Preflight, flags: Flags, server: Server, restore: bool) -> str:
    source, store = preflight.experiment.source, preflight.store
    if source and flags.archive is False:  # in a pipeline, whose store ends with its build
        where, words = "on the host", ["pipeline", "trigger", source.branch, "--job", "archive"]
    else:
        where = f"in {store.experiment_folder(preflight.experiment.name)}"
        words = ["archive", source.name if source else str(preflight.experiment.folder.resolve())]
        words += [
            "--store",
            str(store.root),
            *["--immich-url", server.url] * bool(flags.immich_url),
            *["--restore"] * restore,
        ]
    return f"The archive is not complete. The clips are {where}. To finish, run: {shlex.join(['screentest', *words])}"


def archive(
    preflight: Preflight, results: Results, flags: Flags, restore: bool = False, wait_s: float = _SIDECAR_WAIT_S
) -> Results:
    store, name, server = preflight.store, results.name, preflight.immich
    assert server
    outcome = ArchiveTally()
    with store.lock(f"the archive of {name}"):
        try:
            if not (items := items_of(results, store, outcome)):
                raise ServiceFailed("There is no finished clip to archive.")
            log.info("Archiving to %s", server.url)
            immich = retried(partial(Immich, server, restore))
            archiver = Archiver(immich, store.archive(name), partial(store.save_archive, name), outcome)
            archiver.run(items, album_of(results), restore, wait_s)
        except ScreentestError as error:
            outcome.problems += error.problems
        results.archive = store.archive(name)
    if outcome.trashed:
        outcome.problems.append(f"In Immich's trash, and left there: {', '.join(outcome.trashed)}.")
    if outcome.problems:
        outcome.problems.append(_way_out(preflight, flags, server, restore or bool(outcome.trashed)))
    results.notes += outcome.notes
    results.archived = Archived(outcome.uploaded, outcome.verified, outcome.problems)
    write_report(results)
    return results


def archive_alone(path: Path, flags: Flags, restore: bool, wait_s: float) -> Results:
    preflight = check(path, flags, offline=True)
    if not preflight.immich:
        raise BadInput(f"{path}: only renders are archived, and this experiment is of finished clips.")
    with suppress(ServiceFailed):  # wrong settings stop here; after an outage the report is still worth writing
        Immich(preflight.immich, restore)
    return archive(preflight, report_stored(preflight), flags, restore, wait_s)
