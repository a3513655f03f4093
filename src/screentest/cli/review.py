"""The blind review's command."""

import sys
from typing import Annotated

import typer

from screentest.cli import options
from screentest.cli.output import say


def review(
    experiment: options.ExperimentPath,
    store: options.StorePath = None,
    port: Annotated[
        int, typer.Option(metavar="NUMBER", min=0, max=65535, show_default=False, help="Default: a free one.")
    ] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Print the address, but start no browser.")] = False,
) -> None:
    """Vote on the pairs in a browser, without knowing which clip is which. Needs no host."""
    import shlex
    import threading
    import webbrowser

    from screentest.stages.review import review

    def announce(url: str) -> None:
        say(url)
        say("Review at that address. Each vote is saved at once. End with Finish, or Ctrl-C.", file=sys.stderr)
        if not no_open:  # some browsers return only when closed
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    done = review(experiment, options.settings(store), port, announce)
    say(f"You have judged {done.progress}.", f"Report: {done.report}")
    if done.has_branch:
        say("Share your votes: screentest results push" + (f" --store {shlex.quote(str(store))}" if store else ""))
