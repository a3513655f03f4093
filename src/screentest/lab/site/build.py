"""Writes a site over a store, or over a lab's results branch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.errors import BadInput
from screentest.experiment.secrets import Secrets
from screentest.lab.lab import Lab
from screentest.lab.register import current_rows
from screentest.lab.register_file import Row
from screentest.lab.site.documents import BuiltSite, site_document
from screentest.lab.site.folder import SiteFolder
from screentest.lab.site.hours import seconds_spent
from screentest.lab.site.listing import Listing, in_site_order, listing_of, slug_of
from screentest.lab.site.pages import index_page, report_bar, report_page
from screentest.lab.site.pictures import write_picture
from screentest.lab.site.snapshot import copy_results
from screentest.lab.site.takes import ReportedRender, graphs_by_key, reported_renders
from screentest.lab.site.trends import Visit, trends_of, visits_of
from screentest.lab.stored import StoredExperiment, row_of, stored_experiments
from screentest.stages.report_copy import copy_report
from screentest.stages.scrubbing import Scrubber
from screentest.store.files import safe_name, write_text
from screentest.store.store import Store

log = logging.getLogger(__name__)
_INDEX, _PAGE, _NO_JEKYLL = "index.html", "report.html", ".nojekyll"
_STORES_OWN = ("experiments", "renders", "measurements", "branches", "locks", "mirror.git")


@dataclass
class _SiteWriter:
    store: Store
    site: SiteFolder
    scratch: Path
    clips: bool
    local: Sequence[Path]
    """No page may name these folders."""
    secrets: set[str] = field(default_factory=set)
    visits: list[Visit] = field(default_factory=list)

    def _stage_report(self, listing: Listing, folder: Path, staged: Path, secrets: frozenset[str]) -> None:
        destination = staged / "reports" / listing.slug
        copied = copy_report(folder, destination, self.clips, secrets, self.local)
        # Jekyll would make a second report.html of it.
        (destination / "report.md").unlink(missing_ok=True)
        if _PAGE in copied.files:
            page = (destination / _PAGE).read_text(encoding="utf-8")
            lacks_clips = any(name.startswith("clips/") and name.endswith(".mp4") for name in copied.left_out)
            bar = Scrubber(secrets, self.local).markup(report_bar(listing, lacks_clips))
            write_text(destination / _PAGE, report_page(page, bar, set(copied.files) - {"report.md"}))
            listing.report = f"reports/{listing.slug}/{_PAGE}"

    def add(self, row: Row, experiment: StoredExperiment) -> Listing:
        log.info("Copying %s", row.name)
        graphs = graphs_by_key(experiment)
        listing = listing_of(row, slug_of(row.name), experiment, graphs.values())
        self.secrets |= (secrets := Secrets.of(graphs.values()).found)
        reported: list[ReportedRender] = []
        try:
            reported = reported_renders(experiment)
        except BadInput as error:
            listing.damage = listing.damage or error.problems
        self.visits += visits_of(listing, experiment, reported, graphs)
        with TemporaryDirectory(dir=self.scratch) as name:
            staged, picture = Path(name), f"pictures/{listing.slug}.jpg"
            if write_picture(staged / picture, self.store, experiment.folder, reported, experiment.renders):
                listing.picture = picture
            if "report" in row.links:
                self._stage_report(listing, experiment.folder, staged, secrets)
            self.site.take(staged)
        return listing

    def write(self, experiments: Sequence[StoredExperiment], rows: Sequence[Row]) -> BuiltSite:
        """Two branches may each have a row of one name. The results are those of the one that has a report."""
        unclaimed, spent = {each.folder.name: each for each in experiments}, seconds_spent(experiments)
        listings = []
        for row in sorted(rows, key=lambda row: ("report" not in row.links, row.state == "blocked")):
            if experiment := unclaimed.pop(safe_name(row.name), None) or unclaimed.pop(row.name, None):
                listings.append(listing := self.add(row, experiment))
                listing.spent_s = spent[experiment.folder.name]
            else:
                listings.append(Listing(row, slug_of(f"{row.name} {row.branch}")))
        listings, trends = in_site_order(listings), trends_of(self.visits)
        with TemporaryDirectory(dir=self.scratch) as staged:
            write_text(Path(staged, _INDEX), Scrubber(self.secrets, self.local).markup(index_page(listings, trends)))
            if not self.site.is_taken(_NO_JEKYLL):
                Path(staged, _NO_JEKYLL).touch()
            self.site.take(Path(staged))
        return site_document(self.site.root / _INDEX, listings, trends, self.site.remove_the_rest())


def _site_folder(out: Path, store: Store) -> SiteFolder:
    out = out.expanduser().resolve()
    if any(out.is_relative_to(store.root / name) for name in _STORES_OWN):
        raise BadInput(f"{out}: this is among the store's own files. Pass another --out.")
    (site := SiteFolder(out)).refuse_if_taken([_INDEX])
    return site


def site_of_store(store: Store, out: Path, clips: bool = True) -> BuiltSite:
    """The store is only read."""
    experiments, site = stored_experiments(store), _site_folder(out, store)
    with TemporaryDirectory() as scratch:
        writer = _SiteWriter(store, site, Path(scratch), clips, [store.root, Path.cwd()])
        return writer.write(experiments, list(map(row_of, experiments)))


def site_of_results(lab: Lab, out: Path, clips: bool = True) -> BuiltSite:
    """Its states and doubts are the register's. The branch has no clips, so any come from the lab's store."""
    site, rows = _site_folder(out, lab.store), current_rows(lab)
    with TemporaryDirectory() as scratch:
        shared = copy_results(lab, Path(scratch, "results"), clips)
        writer = _SiteWriter(shared, site, Path(scratch), clips, [lab.store.root, Path.cwd()])
        return writer.write(stored_experiments(shared), rows)
