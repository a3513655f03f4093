"""The node packs that an experiment declares, against those of the host. A gap is told to its owner, never mended."""

import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from screentest.experiment.experiment import Experiment
from screentest.experiment.pairing import fold
from screentest.render.host import Host
from screentest.store.records import Environment


def _add_command(host: Host, url: str, commit: str | None = None) -> str:
    folders = (host.client.get_optional("/internal/folder_paths") or {}).get("custom_nodes") or []
    paths = (PurePosixPath(str(folder).replace("\\", "/")) for folder in folders)
    comfyui = next((str(path.parent) for path in paths if path.name == "custom_nodes"), "DIR")  # extra ones may differ
    return shlex.join(["screentest", "host", "add", url, *(["--ref", commit] if commit else []), "--comfyui", comfyui])


def pack_problems(experiment: Experiment, host: Host, now: Environment) -> Iterator[str]:
    with_nodes = set(map(fold, now.node_packs))
    known = {fold(name): pack for name, pack in (now.packs or {}).items()}
    for wanted in experiment.settings.packs:
        pack, commit = known.get(fold(wanted.name)), wanted.commit
        # A pack may only patch ComfyUI, and then the probe alone knows that it loaded.
        is_loaded = fold(wanted.name) in with_nodes or (pack and pack.imported)
        if pack and commit and not (pack.commit or "").startswith(commit):
            gap = f"is at {pack.commit[:12] if pack.commit else 'an unknown commit'}, not {commit[:12]}"
        elif is_loaded:
            if commit and not pack:
                experiment.warnings.append(
                    f"The host has {wanted.name}, but cannot say at which commit. To add the probe, which can, its "
                    f"owner runs: {_add_command(host, 'screentest')}"
                )
            continue
        elif pack:
            gap = "is there but did not load; the host's log says why, and it may lack a requirement or a kernel"
            commit = commit or pack.commit  # mending it must not move the owner's pin
        else:
            gap = "is not on the host" + (
                ", or has no nodes, which takes the probe to see" if now.packs is None else ""
            )
        command = _add_command(host, wanted.url, commit)
        yield f"The node pack {wanted.name} {gap}. Ask the host's owner to run this, and restart ComfyUI: {command}"
