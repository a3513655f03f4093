"""The commands that work on single files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.output import print_json, print_table, say
from screentest.cli.summary import tell
from screentest.errors import BadInput

if TYPE_CHECKING:
    from screentest.measure.measurement import ClipMeasurement

First = Annotated[Path, typer.Argument(metavar="A", help="The baseline.")]
Second = Annotated[Path, typer.Argument(metavar="B", help="The variant.")]


def diff(
    a: First,
    b: Second,
    host: options.HostUrl = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how two workflows, the graphs inside two renders, or two safetensors files differ."""
    from dataclasses import asdict

    from screentest.experiment.diff import diff_graphs
    from screentest.experiment.seeds import find_seeds
    from screentest.media.tensors import is_safetensors
    from screentest.stages.loose_workflows import read_workflows

    if is_safetensors(a) or is_safetensors(b):
        from screentest.cli.tensors import diff_tensor_files

        diff_tensor_files(a, b, as_json)
        return
    graphs = read_workflows([a, b], options.settings(None, host, headers, ca_file))
    changes, seeds = diff_graphs(*graphs), [str(seed.place) for seed in find_seeds(graphs[0])]
    if as_json:
        print_json({"changes": [asdict(change) for change in changes], "seeds": seeds})
        return
    lines = [change.text + ("" if change.reaches_output else " (cannot reach the output)") for change in changes]
    say(*lines or ["No changes."], f"Seeds in A: {', '.join(seeds) or 'none'}")


def _describe(path: Path, clip: "ClipMeasurement") -> None:
    from screentest.report import tables

    seen = f"{clip.width}x{clip.height}, {clip.frames} frames at {clip.fps:g} a second"
    say(f"{path}: {seen if clip.has_picture else 'only sound'}")
    if audio := clip.audio:
        say(f"  sound: {audio.seconds:.2f} s, RMS {audio.rms:.4f}, {tables.shown(audio.loudness_lufs, '{:.1f}')} LUFS")
        say(*(f"  dropout: {gap.seconds:.2f} s at {gap.start_s:.2f} s" for gap in audio.dropouts))
    say(f"  faults: {'; '.join(tables.fault_text(fault, clip) for fault in clip.faults) or 'none'}")
    if not clip.has_picture:
        return
    if "adherence.prompt" in clip.metrics:
        say(f"  match with its prompt: {tables.shown(clip.metrics['adherence.prompt'], '{:.3f}')}")
    say(f"  suspected pops: {clip.popping.absent or clip.popping.count}")
    for pop in clip.popping.events:
        say(f"    frame {pop.frame}: {pop.kind} in box {list(pop.box)}, score {pop.score:.2f}")


def analyze(
    clip: Annotated[Path, typer.Argument(metavar="CLIP")],
    perception: options.Perception = False,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure one clip."""
    from screentest.api import analyze
    from screentest.report import documents

    measured = analyze(clip, store=store, perception=perception)
    if as_json:
        print_json(documents.as_json(measured))
    else:
        _describe(clip, measured)


def compare(
    a: First,
    b: Second,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report and labelled clips here.")] = None,
    claims: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For two folders: an EXPERIMENT.md with claims and gates.")
    ] = None,
    perception: options.Perception = False,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure two clips and how far they are apart, or judge two folders of clips."""
    from screentest.api import compare
    from screentest.report import documents, tables
    from screentest.stages.compare import compare_folders

    if a.is_dir() and b.is_dir():
        tell(compare_folders(a, b, claims, options.settings(out or store, perception=perception)), as_json)
        return
    if claims:
        raise BadInput("--claims needs two folders: one pair of clips is one seed, which decides nothing.")
    found = compare(a, b, out=out, store=store, perception=perception)
    if as_json:
        print_json(documents.as_json(found))
        return
    _describe(a, found.baseline)
    _describe(b, found.variant)
    say("")
    print_table(tables.distances(found.pair))
    print_table(tables.shifts(found.pair))
    say(*found.pair.findings, "", tables.harm_text(found.pair.harm))
    say(*(finding.text for finding in found.pair.harm.findings), prefix="  ")
    if found.report:
        say(f"Report: {found.report}")
