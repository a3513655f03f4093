"""One zip of an experiment's report, for someone outside the lab."""

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from screentest.errors import BadInput
from screentest.experiment.experiment import folder_at
from screentest.experiment.plan import results_of
from screentest.report.prose import without_clip_links
from screentest.settings import Settings
from screentest.stages.check import check_offline
from screentest.stages.preflight import Preflight, Rendered
from screentest.stages.prune import stored_folder
from screentest.stages.report import report
from screentest.stages.report_copy import CopiedReport, copy_report, secrets_of, without_dead_links
from screentest.stages.unpruning import kept_from_pruning
from screentest.store.files import atomically, write_text
from screentest.store.store import Store
from screentest.store.uses import using

_MARK = b"screentest export, format "
_FORMAT = b"1"
_LONGEST_ROOT = 24  # Windows allows a whole path 260 characters, and unzipping adds folders.
_TEXT = (".html", ".md", ".csv", ".json", ".svg", ".js", ".txt")


@dataclass(frozen=True)
class Exported:
    zip: Path
    page: str
    """This is the report's path within the zip."""
    copied: CopiedReport
    warnings: list[str]


def _root_name(folder: Path) -> str:
    """With no dot and this ending, it is never one of the names that Windows reserves, such as `con`."""
    return f"{folder.name[:_LONGEST_ROOT].replace('.', '-')}-report"


def _is_ours(path: Path) -> bool:
    with suppress(BadZipFile, OSError), ZipFile(path) as archive:
        return archive.comment.startswith(_MARK)
    return False


def _target(out: Path | None, folder: Path) -> Path:
    out = Path(os.path.expanduser(out or "."))  # noqa: PTH111 (an unknown user is then a plain name)
    if out.is_dir() or not out.suffix:
        out /= f"{_root_name(folder)}.zip"
    if out.suffix.lower() != ".zip":
        raise BadInput(f"{out}: --out takes a folder, or a name that ends in .zip.")
    if os.path.lexists(out) and not _is_ours(out):
        raise BadInput(f"{out}: this file is no earlier export, so it is not replaced. Pass another --out.")
    return out.absolute()


def _with_results(path: Path, settings: Settings, store: Store) -> Preflight | None:
    """Returns None if a new report would be an empty one, as for results that were pulled without their clips."""
    if not (path.exists() or store.source(path.as_posix()) or store.source(path.name)):
        return None
    preflight = check_offline(path, settings)
    has_results = preflight.experiment.takes or any(results_of(preflight.store, cell) for cell in preflight.cells)
    return preflight if has_results else None


def _write_zip(source: Path, names: list[str], root: str, target: Path) -> None:
    with atomically(target) as scratch, ZipFile(scratch, "w", strict_timestamps=False) as archive:
        archive.comment = _MARK + _FORMAT
        for name in names:
            archive.write(source / name, f"{root}/{name}", ZIP_DEFLATED if name.endswith(_TEXT) else ZIP_STORED)


def export(path: Path, settings: Settings, out: Path | None, clips: bool) -> Exported:
    settings = settings.for_experiment(folder_at(path))
    store, secrets, folders = settings.open_store(), set(secrets_of(settings)), []
    preflight = _with_results(path, settings, store)
    folder = store.experiment_folder(preflight.experiment.name) if preflight else stored_folder(store, path)
    name, target = preflight.experiment.name if preflight else folder.name, _target(out, folder)
    with ExitStack() as stack:
        stack.enter_context(kept_from_pruning(preflight) if preflight else using(store, name, ()))
        if preflight:
            warnings = report(Rendered(preflight), clips).run_failures
            secrets, folders = secrets | preflight.experiment.secrets.found, [preflight.experiment.folder.resolve()]
        elif (folder / "report.html").exists():
            warnings = ["This is the report as it was last written. It is not known to be of the present workflows."]
        else:
            raise BadInput(f"{path}: it has no report yet. Make one with `screentest run`.")
        target.parent.mkdir(parents=True, exist_ok=True)
        copy = Path(stack.enter_context(TemporaryDirectory(prefix=".screentest-", dir=target.parent)))
        with store.lock(f"the report of {name}"):
            copied = copy_report(folder, copy, clips, secrets, folders)
        if "report.md" in copied.files and any(each.startswith("clips/") for each in copied.left_out):
            write_text(copy / "report.md", without_clip_links((copy / "report.md").read_text(encoding="utf-8")))
        if not clips:
            page = (copy / "report.html").read_text(encoding="utf-8")
            write_text(copy / "report.html", without_dead_links(page, copied.files))
        _write_zip(copy, copied.files, _root_name(folder), target)
    return Exported(target, f"{_root_name(folder)}/report.html", copied, warnings)
