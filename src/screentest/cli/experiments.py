"""The commands that work on experiments. Each imports what it needs, which keeps `--help` quick."""

from pathlib import Path
from typing import Annotated

import typer

from screentest.cli import options
from screentest.cli.output import complain, print_json, print_table, say
from screentest.cli.summary import conclude, print_results, say_archived, tell, tell_search


def demo(
    out: Annotated[Path, typer.Option("--out", "--store", metavar="DIR", help="The demo's store.")] = Path(
        "screentest-demo"
    ),
    archiving: Annotated[bool, typer.Option("--archive", help="Archive both to Immich.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Run an experiment and a search on the built-in rehearsal host."""
    from screentest.report import documents
    from screentest.stages.demo import demo

    claimed, searched = demo(out, archiving)
    if as_json:
        first, second = (documents.as_json(documents.results_document(each)) for each in (claimed, searched))
        print_json({**first, "choice": second["choice"], "answer": second["answer"], "search": second})
    else:
        tell(claimed, as_json)
        say(f"\n{searched.analysis.title}\n")
        tell_search(searched)
        say(f"Report: {searched.report}")
        say_archived(searched)
    complain("error", searched.failures)
    raise typer.Exit(max(claimed.exit_status, searched.exit_status))


def check(
    experiment: options.ExperimentPath,
    host: options.HostUrl = None,
    store: options.StorePath = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    retry: options.Retry = False,
    environment: options.EnvironmentLabel = None,
    replay: options.Replay = False,
    budget: options.Budget = None,
    archiving: options.Archive = None,
    immich_url: options.ImmichUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Find every problem before any GPU time, and print the plan."""
    from screentest.experiment.budget import budget_flag
    from screentest.measure.extra import missing_extra
    from screentest.measure.meters.adherence.counter import preflight_notes
    from screentest.render.runner import RunOptions
    from screentest.stages.check import check

    settings = options.settings(store, host, headers, ca_file, immich_url)
    how = RunOptions(retry=retry, replay=replay, environment=environment, budget=budget_flag(budget))
    preflight = check(experiment, settings, how, archive=archiving)
    plan, found = preflight.plan, preflight.experiment
    expected = [scene.expect for scene in found.settings.scenes.values()]
    found.warnings += preflight_notes((label for each in expected for label in each.counts), settings)
    if any(each.says for each in expected) and (reason := missing_extra("listening")):
        found.warnings.append(f"Speech will be absent: {reason}")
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
                "output": c.output,
            }
            for cells, reused in ((plan.to_render + plan.elsewhere, False), (plan.reused, True))
            for c in cells
        ]
        costs = {name: {"renders": n, "hours": plan.hours_of(n)} for name, n in plan.counts._asdict().items()}
        counts: dict[str, object] = {
            "to_render": plan.counts.most,
            "reused": len(plan.reused),
            "hours": plan.hours_of(plan.counts.most),
        }
        counts |= {"skipped": len(plan.skipped), **costs}
        checked = {
            "experiment": found.name,
            "host_checked": preflight.host is not None,
            "archiving": preflight.immich is not None,
        }
        print_json({**checked, "plan": counts, "renders": renders, "errors": [], "warnings": found.warnings})
        return
    for scene in found.scenes:
        if len(scene.arms[0].savers) > 1:
            say(f"{scene.name}: measuring the clip of {scene.output_words}")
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
    budget: options.Budget = None,
    archiving: options.Archive = None,
    immich_url: options.ImmichUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Check, render, label, measure, report and archive."""
    from screentest.experiment.budget import budget_flag
    from screentest.render.runner import RunOptions
    from screentest.stages.run import run

    settings = options.settings(store, host, headers, ca_file, immich_url)
    how = RunOptions(cold, warm_up, retry, replay, environment, wait, budget=budget_flag(budget))
    conclude(run(experiment, settings, how, archiving), as_json)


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
    budget: options.Budget = None,
    as_json: options.AsJson = False,
) -> None:
    """Check, and render what the store lacks."""
    from screentest.experiment.budget import budget_flag
    from screentest.render.runner import RunOptions
    from screentest.stages.check import check
    from screentest.stages.messages import telling_the_end
    from screentest.stages.render import render
    from screentest.stages.report import unmeasured

    how = RunOptions(cold, warm_up, retry, replay, environment, wait, budget=budget_flag(budget))
    settings = options.settings(store, host, headers, ca_file)
    outcome = telling_the_end(
        experiment, settings, lambda: unmeasured(render(check(experiment, settings, how, needs_host=True), how))
    )
    conclude(outcome, as_json)


def report(
    experiment: options.ExperimentPath, store: options.StorePath = None, as_json: options.AsJson = False
) -> None:
    """Label and measure what is missing, and write the report. Needs no host."""
    from screentest.stages.check import check_offline
    from screentest.stages.report import report_stored

    conclude(report_stored(check_offline(experiment, options.settings(store))), as_json)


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
    from screentest.stages.archive import archive_alone

    outcome = archive_alone(experiment, options.settings(store, immich_url=immich_url), restore, wait)
    (print_results if as_json else say_archived)(outcome)
    # A failed gate or render is the run's to report: the clips are archived all the same.
    complain("warning", [*outcome.warnings, *outcome.run_failures])
    complain("error", outcome.archive_problems)
    raise typer.Exit(3 if outcome.archive_problems else 0)


def pin(
    experiment: options.ExperimentPath,
    arms: Annotated[list[str] | None, typer.Option("--arm", metavar="ARM", help="Default: every arm.")] = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Keep the present renders in the experiment's folder, to gate later ones against."""
    from screentest.stages.pin import pin

    folder, count = pin(experiment, options.settings(store), arms or ())
    if as_json:
        print_json({"pinned": count, "folder": folder})
    else:
        say(f"Pinned {count} renders in {folder}. Commit it: later runs are gated against them.")


def metrics(as_json: options.AsJson = False) -> None:
    """List the metrics that gates, claims, tables and plots can name."""
    from screentest.measure.registry import lab_registry
    from screentest.report.catalogue import catalogue, metric_rows

    settings = options.settings()
    found = lab_registry(settings.file, settings.path, settings.path.parent).with_perception().metrics.values()
    if as_json:
        print_json({"metrics": metric_rows(found)})
    else:
        print_table(catalogue(found))
