"""The node packs that an experiment declares, against those of the host. A gap is told to its owner, never mended."""

import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from screentest.experiment.experiment import Experiment
from screentest.experiment.pairing import fold
from screentest.render.host import Host
from screentest.store.records import Environment


def _add_command(host: Host, url: str, commit: str | None = None) -> str:
    folders = (host.client.get_optional("/internal/folder_paths") or {}).get("custom_nodes") or ["DIR/custom_nodes"]
    comfyui = PurePosixPath(str(folders[0]).replace("\\", "/")).parent
    return shlex.join(
        ["screentest", "host", "add", url, *(["--ref", commit] if commit else []), "--comfyui", str(comfyui)]
    )


def pack_problems(experiment: Experiment, host: Host, now: Environment) -> Iterator[str]:
    loaded, known = set(map(fold, now.node_packs)), {fold(name): pack for name, pack in (now.packs or {}).items()}
    for wanted in experiment.settings.packs:
        pack = known.get(fold(wanted.name))
        if fold(wanted.name) not in loaded:
            gap = "did not load, or has no nodes (see the host's log)" if pack else "is not on the host"
        elif not wanted.commit:
            continue
        elif now.packs is None:
            experiment.warnings.append(
                f"The host has {wanted.name}, but cannot say at which commit. To add the probe, which can, its owner "
                f"runs: {_add_command(host, 'screentest')}"
            )
            continue
        elif pack and (pack.commit or "").startswith(wanted.commit):
            continue
        else:
            gap = f"is at {pack.commit[:12] if pack and pack.commit else 'an unknown commit'}, not {wanted.commit[:12]}"
        command = _add_command(host, wanted.url, wanted.commit)
        yield f"The node pack {wanted.name} {gap}. Ask the host's owner to run this, and restart ComfyUI: {command}"
