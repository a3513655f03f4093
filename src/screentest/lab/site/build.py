"""Writes a site over a store, or over a lab's results branch."""

import csv
from collections.abc import Collection, Sequence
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
from screentest.lab.site.pages import index_page
from screentest.lab.site.reports import ReportFolders
from screentest.lab.site.snapshot import Snapshot
from screentest.lab.site.takes import ReportedRender, graphs_by_key, reported_renders
from screentest.lab.site.trends import Visit, trends_of, visits_of
from screentest.lab.stored import StoredExperiment, row_of, stored_experiments
from screentest.stages.scrubbing import Scrubber
from screentest.store.files import safe_name, write_text
from screentest.store.store import Store

_INDEX, _NO_JEKYLL = "index.html", ".nojekyll"
_STORES_OWN = ("experiments", "renders", "measurements", "branches", "locks", "mirror.git")


@dataclass
class _SiteWriter:
    site: SiteFolder
    reports: ReportFolders
    own_secrets: Collection[str]
    secrets: set[str] = field(default_factory=set)
    visits: list[Visit] = field(default_factory=list)

    def _listing(self, row: Row, experiment: StoredExperiment) -> Listing:
        graphs = graphs_by_key(experiment)
        listing = listing_of(row, slug_of(row.name), experiment, graphs.values())
        self.secrets |= (secrets := {*Secrets.of(graphs.values()).found, *self.own_secrets})
        reported: list[ReportedRender] = []
        try:
            reported = reported_renders(experiment)
        except BadInput as error:
            listing.damage = listing.damage or error.problems
        self.visits += visits_of(listing, experiment, reported, graphs)
        try:
            self.reports.update(listing, experiment, reported, secrets)
        except OSError as error:
            if not (path := Path(error.filename or "")).is_relative_to(experiment.folder):
                raise  # The site's disk is at fault, and not the experiment.
            self.reports.withdraw(listing, f"{path.name}: {error.strerror}")
        except (csv.Error, ValueError, RecursionError) as error:
            self.reports.withdraw(listing, str(error))
        return listing

    def write(self, experiments: Sequence[StoredExperiment], rows: Sequence[Row]) -> BuiltSite:
        """Two branches may each have a row of one name. The results are those of the one that has a report."""
        unclaimed, spent = {each.folder.name: each for each in experiments}, seconds_spent(experiments)
        listings = []
        for row in sorted(rows, key=lambda row: ("report" not in row.links, row.state == "blocked")):
            if experiment := unclaimed.pop(safe_name(row.name), None) or unclaimed.pop(row.name, None):
                listings.append(listing := self._listing(row, experiment))
                listing.spent_s = spent[experiment.folder.name]
            else:
                listings.append(Listing(row, slug_of(f"{row.name} {row.branch}")))
        listings, trends = in_site_order(listings), trends_of(self.visits)
        page = Scrubber({*self.secrets, *self.own_secrets}, self.reports.local).markup(index_page(listings, trends))
        with self.site.replaced() as staged:
            write_text(staged / _INDEX, page)
            if not self.site.is_taken(_NO_JEKYLL):
                (staged / _NO_JEKYLL).touch()
        removed = self.reports.remove_all_but({listing.slug for listing in listings})
        return site_document(self.site.root / _INDEX, listings, trends, removed)


def _site_folder(out: Path, store: Store) -> SiteFolder:
    out = out.expanduser().resolve()
    if any(out.is_relative_to(store.root / name) for name in _STORES_OWN):
        raise BadInput(f"{out}: this is among the store's own files. Pass another --out.")
    (site := SiteFolder(out)).refuse_if_taken([_INDEX])
    return site


def site_of_store(store: Store, out: Path, clips: bool, secrets: Collection[str]) -> BuiltSite:
    """The store is only read."""
    experiments, site = stored_experiments(store), _site_folder(out, store)
    reports = ReportFolders(store, site.root, clips, [store.root, Path.cwd()])
    return _SiteWriter(site, reports, secrets).write(experiments, list(map(row_of, experiments)))


def site_of_results(lab: Lab, out: Path, clips: bool, secrets: Collection[str]) -> BuiltSite:
    """Its states and doubts are the register's. The branch has no clips, so any come from the lab's store.

    If `out` holds the last site, only the reports that have changed are copied again.
    """
    site, rows = _site_folder(out, lab.store), current_rows(lab)
    with TemporaryDirectory(prefix=".site-", dir=lab.store.root) as scratch:  # Here its clips can be hard links.
        shared = Snapshot(lab, Path(scratch), clips)
        reports = ReportFolders(shared.store, site.root, clips, [lab.store.root, Path.cwd()], shared)
        return _SiteWriter(site, reports, secrets).write(stored_experiments(shared.store), rows)
