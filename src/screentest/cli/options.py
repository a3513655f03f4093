"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from screentest.settings import Settings

ExperimentPath = Annotated[Path, Argument(metavar="EXPERIMENT", help="A folder with EXPERIMENT.md.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
StorePath = Annotated[Path | None, Option("--store", metavar="DIR", help="Default: the lab's .screentest.")]
HostUrl = Annotated[str | None, Option("--host", metavar="URL", help="The ComfyUI host. Default: COMFYUI_URL.")]
Headers = Annotated[
    list[str] | None,
    Option("--header", metavar="'NAME: VALUE'", help="Sent to the host. Default: COMFYUI_HEADER."),
]
CaFile = Annotated[
    str | None, Option("--ca-file", metavar="FILE", help="Certificates to trust. Default: COMFYUI_CA_FILE.")
]
Wait = Annotated[float, Option("--wait", metavar="SECONDS", min=0, help="How long to wait for an unreachable host.")]
Cold = Annotated[bool, Option("--cold", help="Unload the host's models before every render.")]
WarmUp = Annotated[
    bool, Option("--warm-up", help="Discard one render whenever a model must load, so that all are warm.")
]
Retry = Annotated[
    bool, Option("--retry", help="Render again what ran out of memory, failed its evidence, or was pruned and is lost.")
]
Archive = Annotated[
    bool | None,
    Option("--archive/--no-archive", help="Archive to Immich. Default: on if it has a setting.", show_default=False),
]
ImmichUrl = Annotated[str | None, Option("--immich-url", metavar="URL", help="Default: IMMICH_URL.")]
RepositoryUrl = Annotated[
    str | None,
    Option("--repository", metavar="URL", help="The lab's repository. Default: SCREENTEST_REPOSITORY, or origin."),
]
EnvironmentLabel = Annotated[
    str | None, Option("--environment", metavar="LABEL", help="Which of the declared environments the host now is.")
]
Replay = Annotated[bool, Option("--replay", help="Render again what is pinned, though the host has not changed.")]
Budget = Annotated[
    str | None, Option("--budget", metavar="6h|N", help="Spend at most this much host time, or so many renders.")
]
Perception = Annotated[bool, Option("--perception", help="Add the meters that need the perception extra.")]


def settings(*flags: object, **named: object) -> "Settings":
    from screentest.settings import settings_from

    return settings_from(*flags, **named)
