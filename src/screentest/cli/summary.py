"""How an experiment's outcome is told on the terminal."""

from typing import TYPE_CHECKING, NoReturn

import typer

from screentest.cli.output import complain, print_json, print_table, say

if TYPE_CHECKING:
    from screentest.report.outcome import Outcome

_MAX_LISTED = 60  # renders; beyond that, only the report has a row for each


def print_results(outcome: "Outcome") -> None:
    from screentest.report.documents import as_json, results_document

    print_json(as_json(results_document(outcome)))


def say_archived(outcome: "Outcome") -> None:
    if (done := outcome.archived) and not done.problems:
        say(f"Archived {done.verified} files, {done.uploaded} of them new: {outcome.archive.album_url}")


def tell_search(outcome: "Outcome") -> None:
    from screentest.report import search
    from screentest.report.headline import headline

    analysis = outcome.analysis
    choice = analysis.search and analysis.search.choice
    print_table(search.table(analysis))
    paths = search.workflow_paths(outcome.folder, choice).values() if choice else ()
    say(headline(analysis).sentence, *(f"Workflow: {path}" for path in paths))


def tell(outcome: "Outcome", as_json: bool) -> None:
    from screentest.report import morning, tables, verdicts
    from screentest.report.headline import headline

    analysis = outcome.analysis
    if as_json:
        print_results(outcome)
    else:
        say(f"\n{analysis.title}{' (rehearsal: no model ran)' if analysis.rehearsal else ''}\n")
        harms = [f"{verdicts.harm_sentence(harm)}\n  {verdicts.harm_details(harm)}\n" for harm in analysis.harms]
        say(*harms)
        if len(analysis.renders) <= _MAX_LISTED or not outcome.report:
            print_table(tables.times(analysis))
            print_table(tables.where_to_look(analysis))
        if outcome.report:
            for table in (morning.distances, morning.named_metrics, morning.table):
                print_table(table(analysis))
            say(*map(verdicts.harm_sentence, analysis.harms))  # again, since the tables have scrolled it away
            say(*("\n  ".join(verdicts.in_full(judged)) for judged in analysis.claims))
        if analysis.search:
            tell_search(outcome)
        elif outcome.report:
            say(f"\n{headline(analysis).sentence}")
        elif analysis.skipped:
            say(f"Skipped: {len(analysis.skipped)} renders.")
        say(f"Report: {outcome.report}" if outcome.report else f"Clips: {outcome.folder / 'originals'}")
        say_archived(outcome)
    complain("warning", outcome.warnings)
    complain("gate failed", analysis.failed_gates)
    complain("error", outcome.failures)


def conclude(outcome: "Outcome", as_json: bool) -> NoReturn:
    tell(outcome, as_json)
    raise typer.Exit(outcome.exit_status)
