"""The commands that work on single files, with no host."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.output import print_json, print_table, say
from screentest.errors import BadInput, Problems

if TYPE_CHECKING:
    from screentest.measure.records import ClipMeasurement
    from screentest.stages.measurements import Measurements

First = Annotated[Path, typer.Argument(metavar="A", help="The baseline.")]
Second = Annotated[Path, typer.Argument(metavar="B", help="The variant.")]


def diff(a: First, b: Second, as_json: options.AsJson = False) -> None:
    """Show how two workflows, the graphs inside two renders, or two safetensors files differ."""
    from dataclasses import asdict

    from screentest.experiment.diff import diff_graphs
    from screentest.experiment.seeds import find_seeds
    from screentest.experiment.workflow_file import read_workflow
    from screentest.media.tensors import is_safetensors

    if is_safetensors(a) or is_safetensors(b):
        from screentest.cli.tensors import diff_tensor_files

        diff_tensor_files(a, b, as_json)
        return
    problems, graphs = Problems(), []
    for path in (a, b):
        with problems.gather():
            graphs.append(read_workflow(path))
    problems.raise_if_any()
    changes, seeds = diff_graphs(*graphs), [str(seed.place) for seed in find_seeds(graphs[0])]
    if as_json:
        print_json({"changes": [asdict(change) for change in changes], "seeds": seeds})
        return
    lines = [change.text + " (cannot reach the output)" * (not change.reaches_output) for change in changes]
    say(*lines or ["No changes."], f"Seeds in A: {', '.join(seeds) or 'none'}")


def _measurements(store: Path | None) -> "Measurements":
    """A look at one clip uses a store that is there, but does not start one unasked."""
    from screentest.stages.measurements import Measurements
    from screentest.stages.settings import Flags

    found = Flags(store).open_store()
    return Measurements(found if store or found.root.is_dir() else None)


def _describe(path: Path, clip: "ClipMeasurement") -> None:
    from screentest.report import tables

    say(f"{path}: {clip.width}x{clip.height}, {clip.frames} frames at {clip.fps:g} a second")
    if audio := clip.audio:
        say(f"  sound: {audio.seconds:.2f} s, RMS {audio.rms:.4f}, {tables.shown(audio.loudness_lufs, '{:.1f}')} LUFS")
        say(*(f"  dropout: {gap.seconds:.2f} s at {gap.start_s:.2f} s" for gap in audio.dropouts))
    say(f"  faults: {'; '.join(tables.fault_text(fault, clip) for fault in clip.faults) or 'none'}")
    say(f"  suspected pops: {clip.popping.absent or clip.popping.count}")
    for pop in clip.popping.events:
        say(f"    frame {pop.frame}: {pop.kind} in box {list(pop.box)}, score {pop.score:.2f}")


def analyze(
    clip: Annotated[Path, typer.Argument(metavar="CLIP")],
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure one clip."""
    from screentest.cli.documents import figures
    from screentest.stages.measurements import open_clips

    measured = _measurements(store).of_clip(open_clips(clip)[0])
    if as_json:
        print_json(figures(measured))
    else:
        _describe(clip, measured)


def compare(
    a: First,
    b: Second,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report and labelled clips here.")] = None,
    claims: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For two folders: an EXPERIMENT.md with claims and gates.")
    ] = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure two clips and how far they are apart, or judge two folders of clips."""
    from screentest.cli.documents import figures
    from screentest.report import tables
    from screentest.stages.measurements import open_clips

    if a.is_dir() and b.is_dir():
        from screentest.cli.experiments import tell_results
        from screentest.stages.compare import compare_folders
        from screentest.stages.settings import Flags

        tell_results(compare_folders(a, b, claims, Flags(out or store)), as_json)
        return
    if claims:
        raise BadInput("--claims needs two folders: one pair of clips is one seed, which decides nothing.")
    clips = open_clips(a, b)
    measured, report = _measurements(store).of_pair(clips[0], clips[1]), None
    if out:
        from screentest.stages.compare import write_comparison

        report = write_comparison(out, clips, measured)
    if as_json:
        print_json(
            {
                **dict(zip(("baseline", "variant", "pair"), map(figures, measured), strict=True)),
                "report": report,
            }
        )
        return
    _describe(a, measured[0])
    _describe(b, measured[1])
    say("")
    print_table(tables.distances(measured[2]))
    print_table(tables.shifts(measured[2]))
    say(*measured[2].findings)
    if report:
        say(f"Report: {report}")
