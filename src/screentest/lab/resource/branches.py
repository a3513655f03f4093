"""The kind `branches`: the experiment branches and, with `watch`, what is new for each."""

import json
import logging
import re
import time
from pathlib import Path

from screentest.concourse.protocol import ResourceSource, Version
from screentest.errors import BadInput, ScreentestError
from screentest.experiment.graph import digest
from screentest.lab.lab import Branches
from screentest.lab.own_experiments import NOT_ALLOWED, is_allowed
from screentest.lab.resource.labs import lasting_lab, passing_lab
from screentest.lab.watch import Watch, instances_in
from screentest.notify import send
from screentest.store.files import write_text
from screentest.store.records import now

log = logging.getLogger(__name__)


def _names(source: ResourceSource, survey: Branches) -> list[str]:
    """Any failure raises: an empty list would archive every instance."""
    try:
        pattern = re.compile(source.pattern)
    except re.error as error:
        raise BadInput(f"source.pattern is not a regular expression: {error}.") from error
    names = sorted(filter(pattern.fullmatch, survey.own))
    for name in (name for name in names if not is_allowed(name)):
        log.warning("warning: skipping the branch %s, since %s", name, NOT_ALLOWED)
    return list(filter(is_allowed, names))


def _watch(source: ResourceSource) -> Watch:
    """A check that fails starts no build, and so no hook. After two leases it tells of that itself, once."""
    lab = lasting_lab(source)
    failing, told = lab.store.root / "failing", lab.store.root / "told"
    try:
        watch = Watch(lab, source.lease_s)
    except ScreentestError as error:
        if not failing.exists():
            write_text(failing, "")
        elif not told.exists() and time.time() - failing.stat().st_mtime > 2 * source.lease_s:
            send(source.notify, "The lab cannot read its repository", error.problems, kind="failure")
            told.touch()
        raise
    for path in (failing, told):
        path.unlink(missing_ok=True)
    return watch


def check(source: ResourceSource, last: Version | None) -> list[Version]:
    watch = _watch(source)
    names = _names(source, watch.survey)
    # The skipped ones count too, since the register must hear of them.
    version = {"branches": str(len(names)), "digest": digest([names, sorted(watch.survey.own)])[:16]}
    if source.watch:
        before = instances_in((last or {}).get("instances", ""))
        instances = watch.instances(names, before)
        # Those with news are set first.
        in_order = before if set(instances) == set(before) else sorted(instances, key=lambda each: each in before)
        version |= {"main": watch.main_revision, "instances": " ".join(map(str, in_order))}
    # The time makes a list that was seen before a new version, as when a branch comes and goes.
    return [last if last and version.items() <= last.items() else {**version, "at": now().isoformat()}]


def get(source: ResourceSource, version: Version, folder: Path) -> dict[str, str]:
    if "instances" in version:
        instances = instances_in(version["instances"])
        names = sorted(each.branch for each in instances)
        of_main = {"main_revision": version["main"]}
        every = [{"branch": i.branch, "revision": i.revision, "news": i.news, "retry": i.retry} for i in instances]
        write_text(folder / "instances.json", json.dumps([each | of_main for each in every], ensure_ascii=False))
        write_text(
            folder / "stalled.json", json.dumps({i.branch: i.stalled_after for i in instances if i.stalled_after})
        )
    else:
        with passing_lab(source) as lab:
            names = _names(source, Watch(lab, source.lease_s).survey)
    write_text(folder / "branches.json", json.dumps(names, ensure_ascii=False))
    return {"branches": " ".join(names)}
