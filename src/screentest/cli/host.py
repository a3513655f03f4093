"""The commands for a ComfyUI host's owner. Each imports what it needs, which keeps `--help` quick."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from screentest.cli import options
from screentest.cli.output import complain, print_json, say

if TYPE_CHECKING:
    from screentest.host.commands import ComfyFolder, PackState

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Keep node packs and kernels on a ComfyUI host.")

_COMFYUI = Option("--comfyui", metavar="DIR", envvar="COMFYUI_DIR", help="The folder that holds custom_nodes.")
Comfyui = Annotated[Path, _COMFYUI]
State = Annotated[
    Path | None,
    Option(metavar="DIR", envvar="SCREENTEST_HOST_STATE", help="The manifest and cache. Default: user/screentest."),
]
Python = Annotated[str | None, Option(metavar="FILE", envvar="COMFYUI_PYTHON", help="The Python that runs ComfyUI.")]
_SHOWN_DRIFT = 20


def _open(comfyui: Path, state: Path | None, python: str | None) -> "ComfyFolder":
    from screentest.host.commands import ComfyFolder

    return ComfyFolder(comfyui, state, python)


def _show(host: "ComfyFolder", packs: list["PackState"], as_json: bool, unlisted: list[str] | None = None) -> None:
    errors = [f"{pack.name}: {error}" for pack in packs for error in pack.errors]
    complain("warning", (f"{pack.name}: {warning}" for pack in packs for warning in pack.warnings))
    complain("error", errors)
    if as_json:
        more = {} if unlisted is None else {"unlisted": unlisted}
        print_json({"manifest": host.manifest_path, "packs": list(map(asdict, packs)), **more, "errors": errors})
        return
    for pack in (pack for pack in packs if not pack.errors):
        word = "installed" if pack.changed else "differs" if pack.drift else "in order"
        say(f"{pack.name} at {(pack.commit or '')[:12]}: {word}")
        for kernel in pack.kernels:
            say(
                f"  {kernel['path']}: {', '.join(kernel['architectures'])} ({'' if kernel['native'] else 'not '}native)"
            )
        say(*(f"  {drift.kind}: {drift.detail}" for drift in pack.drift[:_SHOWN_DRIFT]))
        if pack.drift[_SHOWN_DRIFT:]:
            say(f"  and {len(pack.drift) - _SHOWN_DRIFT} more")
    if any(drift.kind == "extra" for pack in packs for drift in pack.drift):
        say(f"Extra files that are not code stay. Move them, or list them under `keep` in {host.manifest_path}")
    if unlisted:
        say(f"Not in the manifest, and left alone: {', '.join(unlisted)}")


@app.command()
def add(
    url: Annotated[str, typer.Argument(metavar="GIT_URL", help="Or the word screentest, for the probe.")],
    comfyui: Comfyui,
    ref: Annotated[str | None, Option("--ref", help="A branch, tag or commit. Default: the default branch.")] = None,
    arch: Annotated[str | None, Option(metavar="86", help="Default: that of the machine's GPUs.")] = None,
    build: Annotated[str | None, Option(metavar="cmake|torch|none", help="Default: as its files suggest.")] = None,
    source: Annotated[str | None, Option(metavar="FOLDER", help="Where CMakeLists.txt or setup.py is.")] = None,
    arch_variable: Annotated[str | None, Option(metavar="NAME", help="The pack's own, for architectures.")] = None,
    destination: Annotated[str | None, Option(metavar="FOLDER", help="Where the pack loads its library.")] = None,
    state: State = None,
    python: Python = None,
    as_json: options.AsJson = False,
) -> None:
    """Pin a pack in the manifest, build its kernels and install it. Again, it keeps the pack's settings."""
    given = {"arch": arch, "build": build, "source": source, "arch_variable": arch_variable, "destination": destination}
    host = _open(comfyui, state, python)
    pack = host.add(url, ref, {key: value for key, value in given.items() if value is not None})
    _show(host, [pack], as_json)
    if pack.changed and not pack.errors and not as_json:
        say("Restart ComfyUI to load it.")
    raise typer.Exit(pack.exit_status)


@app.command()
def sync(comfyui: Comfyui, state: State = None, python: Python = None, as_json: options.AsJson = False) -> None:
    """Make custom_nodes match the manifest. What the cache holds needs no network and no compiler."""
    host = _open(comfyui, state, python)
    _show(host, packs := host.sync(), as_json)
    raise typer.Exit(max((pack.exit_status for pack in packs), default=0))


@app.command()
def status(comfyui: Comfyui, state: State = None, python: Python = None, as_json: options.AsJson = False) -> None:
    """Show how custom_nodes differs from the manifest, and exit 1 if it does. Changes nothing."""
    host = _open(comfyui, state, python)
    _show(host, packs := host.status(), as_json, host.unlisted())
    if not as_json and any(pack.drift for pack in packs):
        say("`screentest host sync` restores the packs.")
    raise typer.Exit(max((pack.exit_status or int(bool(pack.drift)) for pack in packs), default=0))


@app.command()
def selftest(
    comfyui: Annotated[Path | None, _COMFYUI] = None,
    state: State = None,
    python: Python = None,
    host: Annotated[str | None, typer.Option(metavar="URL", help="Also check this running host's probe.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Check the GPU paths on a machine that has one: detect it, then build, inspect and run a kernel."""
    from screentest.host.selftest import Check, selftest

    more: dict[str, Check] = {}
    if comfyui:
        more["packs"] = _open(comfyui, state, python).check_packs
    if host:
        from screentest.render.address import address_in
        from screentest.render.client import Client
        from screentest.render.probe import self_test

        address = address_in(options.settings(host=host))
        assert address
        more["probe"] = lambda: " ".join(self_test(Client(address, wait_s=10)))
    outcomes = []
    for outcome in selftest(more):
        outcomes.append(outcome)
        if not as_json:
            say(f"{ {True: 'ok', False: 'FAILED', None: '-'}[outcome.passed]:<7}{outcome.check}: {outcome.detail}")
    if as_json:
        print_json({"checks": list(map(asdict, outcomes))})
    raise typer.Exit(0 if all(outcome.passed for outcome in outcomes) else 1)
