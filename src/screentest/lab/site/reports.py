"""One experiment's folder in a site: its report and its picture. It is made again only when they would differ."""

import inspect
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from screentest import __version__
from screentest.lab.site.folder import LIST, SiteFolder
from screentest.lab.site.listing import Listing
from screentest.lab.site.pages import report_bar, report_page
from screentest.lab.site.pictures import write_picture
from screentest.lab.site.snapshot import Snapshot
from screentest.lab.site.takes import ReportedRender
from screentest.lab.stored import StoredExperiment
from screentest.stages.report_copy import copy_report
from screentest.stages.scrubbing import Scrubber
from screentest.store.files import id_of, sha256_of, write_text
from screentest.store.store import Store

log = logging.getLogger(__name__)
_FOLDER, _PAGE, _PICTURE = "reports", "report.html", "card.jpg"
_NAMED_BY_RENDER = ("clips/", "originals/", "pops/", "stills/")


@cache
def _code() -> str:
    """A mend to the masking must reach old copies, though an install from git keeps its version."""
    makers = copy_report, Scrubber, report_page, write_picture, ReportFolders
    return id_of([__version__, *(sha256_of(Path(inspect.getfile(maker))) for maker in makers)])


def _contents(folder: Path) -> Iterator[str]:
    """Dates are left out, since each checkout has its own. A clip's name and size stand for its bytes."""
    for parent, _, names in os.walk(folder):
        inner = Path(parent).relative_to(folder).as_posix()
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            is_told_by_size = f"{inner}/".startswith(_NAMED_BY_RENDER) or path.is_symlink()
            yield ascii((inner, path.name, path.lstat().st_size if is_told_by_size else sha256_of(path)))


@dataclass(frozen=True)
class ReportFolders:
    store: Store
    site: Path
    clips: bool
    local: Sequence[Path]
    """No page may name these folders."""
    snapshot: Snapshot | None = None

    def _copy(self, listing: Listing, folder: Path, staged: Path, secrets: Collection[str]) -> None:
        copied = copy_report(folder, staged, self.clips, secrets, self.local)
        (staged / "report.md").unlink(missing_ok=True)  # Jekyll would make a second report.html of it.
        if _PAGE in copied.files:
            page = (staged / _PAGE).read_text(encoding="utf-8")
            lacks_clips = any(name.endswith(".mp4") and name.startswith("clips/") for name in copied.left_out)
            bar = Scrubber(secrets, self.local).markup(report_bar(listing, lacks_clips))
            write_text(staged / _PAGE, report_page(page, bar, set(copied.files) - {"report.md"}))

    def update(
        self,
        listing: Listing,
        experiment: StoredExperiment,
        reported: Sequence[ReportedRender],
        secrets: Collection[str],
    ) -> None:
        """Gives the listing its links, too."""
        folder, has_report = SiteFolder(self.site / _FOLDER / listing.slug), "report" in listing.row.links
        renders = (f"{render.prompt_id} {render.state}" for render in experiment.renders)
        unwritten = self.snapshot.pictures[experiment.folder.name] if self.snapshot else {}
        asked = ascii((self.clips, has_report, unwritten, report_bar(listing, lacks_clips=True)))
        if not folder.is_made_from(digest := id_of([_code(), asked, *renders, *sorted(_contents(experiment.folder))])):
            log.info("Copying %s", listing.name)
            if self.snapshot:
                self.snapshot.write(unwritten)
            with folder.replaced(digest) as staged:
                write_picture(staged / _PICTURE, self.store, experiment.folder, reported, experiment.renders)
                if has_report:
                    self._copy(listing, experiment.folder, staged, secrets)
        links = {name: f"{_FOLDER}/{listing.slug}/{name}" for name in {_PAGE, _PICTURE} & folder.listed.sha256.keys()}
        listing.report, listing.picture = links.get(_PAGE), links.get(_PICTURE)

    def withdraw(self, listing: Listing, why: str) -> None:
        """An earlier copy would go on giving its verdict to whoever has its address."""
        listing.damage.append(f"Its report could not be copied ({why}). Run `screentest report`.")
        SiteFolder(self.site / _FOLDER / listing.slug).remove()

    def remove_all_but(self, slugs: Collection[str]) -> int:
        gone = [path.parent for path in self.site.glob(f"{_FOLDER}/*/{LIST}") if path.parent.name not in slugs]
        for folder in gone:
            SiteFolder(folder).remove()
        return len(gone)
