"""The commands that send an experiment away, and that free disk."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.output import complain, print_json, print_table, say

if TYPE_CHECKING:
    from screentest.stages.prune import Lot, Pruning

_KINDS = {
    "labelled": "labelled copies, which can be made again from their originals",
    "archived": "originals that are in Immich",
    "unarchived": "originals that are NOT known to be in Immich",
}
_REASONS = {
    "in_use": "in use by a running command",
    "shared": "shared with an experiment that was not named",
    "not_in_immich": "not in Immich",
    "in_trash": "in Immich's trash",
    "not_asked": "not verified, since Immich is not set or did not answer",
    "no_original": "labelled copies whose originals are not in the store",
}


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def export(
    experiment: options.ExperimentPath,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The zip, or its folder. Default: NAME-report.zip.")
    ] = None,
    clips: Annotated[bool, typer.Option("--clips/--no-clips", help="Without clips it has only the pictures.")] = True,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Write the report and its clips as one zip, with no secret or local path."""
    from screentest.stages.export import export

    found = export(experiment, options.settings(store), out, clips)
    copied, size = found.copied, found.zip.stat().st_size
    lacking = Counter(copied.left_out.values() if clips else ())
    warnings = [
        *found.warnings,
        *(f"{count} linked files are left out: {why}." for why, count in lacking.items()),
    ]
    complain("warning", warnings)
    if as_json:
        print_json({"zip": found.zip, "page": found.page, "size_bytes": size, **vars(copied), "warnings": warnings})
    else:
        say(f"Wrote {found.zip} ({len(copied.files)} files, {_size(size)}). Unzip it, and open {found.page}.")


def _document(lot: "Lot") -> dict[str, object]:
    return {name: value for name, value in vars(lot).items() if value is not None}


def _tell(pruning: "Pruning", going: list["Lot"], freed: int) -> None:
    from screentest.report.tables import Table

    alike: dict[tuple[str, bool, str], list[Lot]] = defaultdict(list)
    for lot in pruning.lots:
        alike[lot.experiment, bool(lot.kept_for), _REASONS[lot.kept_for] if lot.kept_for else _KINDS[lot.kind]] += [lot]
    fates = ("removed" if pruning.is_done else "would go", "kept")
    rows = [
        [name, fates[is_kept], what, str(len(lots)), _size(sum(lot.size_bytes for lot in lots))]
        for (name, is_kept, what), lots in sorted(alike.items())
    ]
    print_table(Table(["Experiment", "", "What", "Clips", "Size"], rows))
    if any(not lot.size_bytes for lot in going):
        say("A clip that has another hard link, as in a site, frees nothing until that goes too.")
    if any(lot.kind == "unarchived" for lot in going):
        say("An original that Immich lacks is lost with its labelled copies, unless its host still has it.")
    if not going:
        say("There is nothing to remove.")
    elif pruning.is_done:
        say(f"Freed {_size(freed)}. To play a report's clips again, run `screentest report` on its experiment.")
    else:
        say(f"This would free {_size(freed)}. Nothing was removed: pass --yes for that.")


def prune(
    experiments: Annotated[
        list[Path] | None, typer.Argument(metavar="[EXPERIMENT]...", help="Folders or names. Default: all.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove the files. Without it, they are only listed.")] = False,
    unarchived: Annotated[
        bool, typer.Option("--unarchived", help="Also the originals that Immich lacks, which may be lost for good.")
    ] = False,
    store: options.StorePath = None,
    immich_url: options.ImmichUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what disk can be freed: clips that can be made again without a render, or that Immich holds."""
    from screentest.stages.prune import prune

    pruning = prune(experiments or (), options.settings(store, immich_url=immich_url), yes, unarchived)
    going = [lot for lot in pruning.lots if not lot.kept_for]
    freed = sum(lot.size_bytes for lot in going)
    if as_json:
        kept = [_document(lot) for lot in pruning.lots if lot.kept_for]
        lots = {"removable": list(map(_document, going)), "kept": kept}
        said = {"warnings": pruning.warnings, "errors": pruning.errors}
        print_json({"store": pruning.store, "removed": pruning.is_done, "size_bytes": freed, **lots, **said})
    else:
        _tell(pruning, going, freed)
    complain("warning", pruning.warnings)
    complain("error", pruning.errors)
    raise typer.Exit(3 if pruning.errors else 0)
