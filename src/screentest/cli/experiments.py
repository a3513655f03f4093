"""The commands that work on experiments. Each imports what it needs, which keeps `--help` quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.output import complain, print_json, print_table, say

if TYPE_CHECKING:
    from screentest.report.results import Results

_MAX_LISTED = 60  # renders; beyond that, only the report has a row for each


def _say_archived(results: "Results") -> None:
    if (done := results.archived) and not done.problems:
        say(f"Archived {done.verified} files, {done.uploaded} of them new: {results.archive.album_url}")


def tell_results(results: "Results", as_json: bool) -> None:
    from screentest.cli.documents import results_document
    from screentest.report import morning, tables, verdicts

    if as_json:
        print_json(results_document(results))
    else:
        say(f"\n{results.title}" + " (rehearsal: no model ran)" * results.rehearsal + "\n")
        if len(results.renders) <= _MAX_LISTED or not results.report:
            print_table(tables.times(results))
            print_table(tables.where_to_look(results))
        if results.report:
            print_table(morning.distances(results))
            print_table(morning.table(results))
            say(*("\n  ".join(verdicts.in_full(judged)) for judged in results.claims))
        say(f"Report: {results.report}" if results.report else f"Clips: {results.folder / 'originals'}")
        _say_archived(results)
    complain("warning", results.warnings)
    complain("gate failed", results.failed_gates)
    complain("error", results.failures)


def _conclude(results: "Results", as_json: bool) -> None:
    tell_results(results, as_json)
    raise typer.Exit(results.exit_status)


def demo(
    out: Annotated[Path, typer.Option("--out", "--store", metavar="DIR", help="The demo's store.")] = Path(
        "screentest-demo"
    ),
    as_json: options.AsJson = False,
) -> None:
    """Run a whole experiment on the built-in rehearsal host."""
    from screentest.stages.demo import demo

    _conclude(demo(out), as_json)


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The folder to make under experiments/.")],
    workflow: Annotated[Path, typer.Option("--from", metavar="WORKFLOW", help="An API export, or a render.")],
    as_json: options.AsJson = False,
) -> None:
    """Start an experiment from a workflow."""
    import shlex

    from screentest.stages.new import new_experiment

    folder = new_experiment(name, workflow)
    if as_json:
        print_json({"experiment": folder})
    else:
        say(
            f"Made {folder}. Write the hypothesis in EXPERIMENT.md, make your change in variant.api.json, then:",
            f"  screentest run {shlex.quote(str(folder))} --host URL",
        )


def check(
    experiment: options.ExperimentPath,
    host: options.HostUrl = None,
    store: options.StorePath = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    retry: options.Retry = False,
    environment: options.EnvironmentLabel = None,
    replay: options.Replay = False,
    archiving: options.Archive = None,
    immich_url: options.ImmichUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Find every problem before any GPU time, and print the plan."""
    from screentest.stages.check import check
    from screentest.stages.settings import Flags

    preflight = check(
        experiment,
        Flags(
            store,
            host,
            headers or (),
            ca_file,
            archive=archiving,
            immich_url=immich_url,
            environment=environment,
            replay=replay,
        ),
        retry=retry,
    )
    plan, found = preflight.plan, preflight.experiment
    if labels := {label for scene in found.settings.scenes.values() for label in scene.expect}:
        from screentest.stages.adherence import preflight_notes

        found.warnings += preflight_notes(labels)
    complain("warning", found.warnings)
    if as_json:
        renders = [
            {
                "scene": c.scene.name,
                "arm": c.arm.plain_name,
                "setting": c.arm.setting,
                "seed": c.seed,
                "key": c.key,
                "reused": reused,
            }
            for cells, reused in ((plan.to_render + plan.elsewhere, False), (plan.reused, True))
            for c in cells
        ]
        counts = {"to_render": len(plan.to_render), "reused": len(plan.reused), "hours": plan.hours}
        checked = {
            "experiment": found.name,
            "host_checked": preflight.host is not None,
            "archiving": preflight.immich is not None,
        }
        print_json({**checked, "plan": counts, "renders": renders, "errors": [], "warnings": found.warnings})
        return
    for scene in found.scenes:
        for arm in scene.variants:
            say(f"{scene.name}: baseline -> {arm.name}")
            say(*(change.text for change in arm.changes), prefix="  ")
    say(plan, f"Archiving to {preflight.immich.url}" if preflight.immich else "Archiving is off.")
    say("Ready to run." if preflight.host else "The files are in order. Pass --host to check nodes and models too.")


def run(
    experiment: options.ExperimentPath,
    host: options.HostUrl = None,
    store: options.StorePath = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    wait: options.Wait = 300,
    cold: options.Cold = False,
    warm_up: options.WarmUp = False,
    retry: options.Retry = False,
    environment: options.EnvironmentLabel = None,
    replay: options.Replay = False,
    archiving: options.Archive = None,
    immich_url: options.ImmichUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Check, render, label, measure, report and archive."""
    from screentest.render.runner import RunOptions
    from screentest.stages.run import run
    from screentest.stages.settings import Flags

    flags = Flags(
        store, host, headers or (), ca_file, wait, archiving, immich_url, environment=environment, replay=replay
    )
    _conclude(run(experiment, flags, RunOptions(cold, warm_up, retry)), as_json)


def render(
    experiment: options.ExperimentPath,
    host: options.HostUrl = None,
    store: options.StorePath = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    wait: options.Wait = 300,
    cold: options.Cold = False,
    warm_up: options.WarmUp = False,
    retry: options.Retry = False,
    environment: options.EnvironmentLabel = None,
    replay: options.Replay = False,
    as_json: options.AsJson = False,
) -> None:
    """Check, and render what the store lacks."""
    from screentest.render.runner import RunOptions
    from screentest.stages.gather import gather
    from screentest.stages.render import render
    from screentest.stages.settings import Flags

    flags = Flags(store, host, headers or (), ca_file, wait, environment=environment, replay=replay)
    _conclude(gather(render(experiment, flags, RunOptions(cold, warm_up, retry))), as_json)


def report(
    experiment: options.ExperimentPath, store: options.StorePath = None, as_json: options.AsJson = False
) -> None:
    """Label and measure what is missing, and write the report. Needs no host."""
    from screentest.stages.check import check
    from screentest.stages.report import report_stored
    from screentest.stages.settings import Flags

    _conclude(report_stored(check(experiment, Flags(store), offline=True)), as_json)


def archive(
    experiment: options.ExperimentPath,
    store: options.StorePath = None,
    immich_url: options.ImmichUrl = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Bring this experiment's files back from the trash.")
    ] = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="How long Immich may take over a file.")] = 120,
    as_json: options.AsJson = False,
) -> None:
    """Put the finished clips in Immich, and read them back. Needs no host."""
    from screentest.cli.documents import results_document
    from screentest.stages.archive import archive_alone
    from screentest.stages.settings import Flags

    results = archive_alone(experiment, Flags(store, archive=True, immich_url=immich_url), restore, wait)
    if as_json:
        print_json(results_document(results))
    else:
        _say_archived(results)
    # A failed gate or render is the run's to report: the clips are archived all the same.
    complain(
        "warning", [*results.warnings, *(line for line in results.failures if line not in results.archive_problems)]
    )
    complain("error", results.archive_problems)
    raise typer.Exit(3 if results.archive_problems else 0)


def pin(
    experiment: options.ExperimentPath,
    arms: Annotated[list[str] | None, typer.Option("--arm", metavar="ARM", help="Default: every arm.")] = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Keep the present renders in the experiment's folder, to gate later ones against."""
    from screentest.experiment.experiment import read_experiment
    from screentest.stages.check import check
    from screentest.stages.gather import gather
    from screentest.stages.golden import pin
    from screentest.stages.render import Rendered
    from screentest.stages.settings import Flags

    preflight = check(read_experiment(experiment, with_pins=False), Flags(store), offline=True)
    folder, count = pin(preflight, gather(Rendered(preflight)), arms or ())
    if as_json:
        print_json({"pinned": count, "folder": folder})
    else:
        say(f"Pinned {count} renders in {folder}. Commit it: later runs are gated against them.")
