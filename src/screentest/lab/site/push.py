"""Keeps the site on a branch of its own, from which a forge's pages or any checkout can serve it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.errors import BadInput
from screentest.git.repository import SHALLOW
from screentest.lab.lab import Lab
from screentest.lab.results_branch import SITE_BRANCH
from screentest.lab.site.build import site_of_results
from screentest.lab.site.documents import BuiltSite
from screentest.lab.site.folder import LIST


def push_site(lab: Lab, secrets: Collection[str]) -> BuiltSite:
    """Files that people added there, such as a CNAME, stay."""
    built: list[BuiltSite] = []

    def change(commit: str | None) -> dict[str, str]:
        held = lab.mirror.files(commit)
        if commit and LIST not in held:
            raise BadInput(f"{lab.remote} has a branch {SITE_BRANCH} that is not screentest's. Rename it.")
        with TemporaryDirectory() as scratch:
            folder = Path(scratch).resolve() / "site"
            if commit:
                lab.mirror.export(commit, folder)
            built[:] = [site_of_results(lab, folder, False, secrets)]
            paths = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
            names = (path.relative_to(folder).as_posix() for path in paths)
            files = dict(zip(names, lab.mirror.add_blobs(paths), strict=True))
        return {name: blob for name, blob in (dict.fromkeys(held, "") | files).items() if held.get(name) != blob}

    lab.mirror.amend(SITE_BRANCH, change, "Update the site", SHALLOW)
    return replace(built[0], index=Path(f"{SITE_BRANCH}:index.html"))
