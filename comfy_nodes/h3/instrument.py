"""What the instruments share: their place around H3's blocks, their life of one sampling run, and their manifest."""

import json
import logging
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)
Json = dict[str, Any]
FORMAT = 1
SKIPPING = "screentest_skipping"


@dataclass
class Forward:
    """One pass through the model."""

    model: Any
    options: Json
    payload: Json
    sigma: float

    @property
    def depth(self) -> int:
        return len(self.model.blocks)

    @property
    def layout(self) -> Any:
        return self.payload["layout"]

    def shift(self, stream: str) -> float:
        return float(self.options.get(f"minimax_h3_sigma_shift_{stream}", getattr(self.model, f"sigma_shift_{stream}")))

    def spans(self, segment: str) -> list[tuple[int, int]]:
        return [(start, stop) for start, stop, kind in self.layout.segments if kind == segment]


@dataclass(frozen=True)
class Block:
    """One of the model's blocks, with any other pack's patch around it."""

    patch: Callable[[Json, Json], Json] | None
    extra: dict[str, Callable[[Json], Json]]

    def __call__(self, args: Json) -> Json:
        return self.patch(args, self.extra) if self.patch else self.extra["original_block"](args)

    def watched(self, watch: Callable[[Json, Json], None]) -> "Block":
        """`watch` sees the arguments and the output of the block itself, inside that patch."""

        def original(args: Json) -> Json:
            watch(args, output := self.extra["original_block"](args))
            return output

        return Block(self.patch, {**self.extra, "original_block": original})


class Run(ABC):
    """An instrument during one sampling run. It is dropped afterwards, so nothing reaches the next job."""

    kind: str

    def __init__(self) -> None:
        self.fallback: str | None = None
        self.forwards = 0

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Around our own work, never a block's: whatever goes wrong there, the render goes on without us."""
        try:
            # Newer hosts recycle what is allocated during a forward, and we keep tensors beyond it.
            with getattr(sys.modules.get("comfy.model_prefetch"), "pause_malloc_graph", nullcontext)():
                yield
        except Exception as error:
            self.fallback = f"{type(error).__name__}: {error}"[:300]
            # In ASCII, since a Windows console cannot show every script, and the line would be lost.
            log.warning("[screentest] the %s is off for the rest of this run: %a", self.kind, self.fallback)
            self.forget()

    def forget(self) -> None:  # noqa: B027
        """Free what is of no more use, in case memory ran out."""

    @abstractmethod
    def begin(self, forward: Forward) -> Callable[[int, Json, Block], Json] | None:
        """What runs in place of each block of this pass, given its number, its arguments and the block."""

    @abstractmethod
    def report(self, patcher: Any, stem: Path) -> Json:
        """Its entry in the manifest. Any file that it writes is named from `stem`."""


def _around(index: int, ours: Callable[[int, Json, Block], Json], theirs: Any, args: Json, extra: Json) -> Json:
    return ours(index, args, Block(theirs, extra))


def _forward(run: Run, executor: Any, args: tuple[Any, ...], kwargs: Json) -> Any:
    """A block holds one patch, and a later node would replace ours. So they are chained here, at each pass."""
    run.forwards += 1
    if not run.fallback:
        with run.guarded():
            if "minimax_payload" not in kwargs:
                raise TypeError("this model is not MiniMax H3")
            options = dict(args[3])
            forward = Forward(
                executor.class_obj, options, kwargs["minimax_payload"], float(args[1].flatten()[0]) / 1000
            )
            if ours := run.begin(forward):
                patches = options.get("patches_replace", {})
                slots = (("double_block", index) for index in range(forward.depth))
                chained = {slot: partial(_around, slot[1], ours, patches.get("dit", {}).get(slot)) for slot in slots}
                patches = {**patches, "dit": {**patches.get("dit", {}), **chained}}
                # Not into `options`, which our patches hold: the cycle would keep this pass's tensors in VRAM.
                args = (*args[:3], {**options, "patches_replace": patches}, *args[4:])
    return executor(*args, **kwargs)


def _write_manifest(run: Run, patcher: Any) -> None:
    import folder_paths
    from comfy_execution.utils import get_executing_context

    context = get_executing_context()
    job = re.sub(r"[^\w-]", "_", context.prompt_id)  # the client chooses it
    path = Path(folder_paths.get_output_directory(), "screentest", "jobs", job, "manifest.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    entries = json.loads(path.read_text())["instruments"] if path.exists() else []
    found = run.report(patcher, path.with_name(f"{run.kind}-{len(entries)}"))
    entries.append(
        {"kind": run.kind, "sampler": context.node_id, "forwards": run.forwards, "fallback": run.fallback, **found}
    )
    scratch = path.with_suffix(".part")
    scratch.write_text(json.dumps({"format": FORMAT, "instruments": entries}, allow_nan=False))
    scratch.replace(path)


def patched(model: Any, new_run: Callable[[], Run]) -> Any:
    runs: list[Run] = []

    def sample(executor: Any, *args: Any, **kwargs: Any) -> Any:
        runs.append(run := new_run())
        try:
            samples = executor(*args, **kwargs)
            with run.guarded():
                _write_manifest(run, executor.class_obj.model_patcher)
            return samples
        finally:
            runs.remove(run)
            run.forget()  # a failed job's traceback still holds it

    def forward(executor: Any, *args: Any, **kwargs: Any) -> Any:
        return _forward(runs[-1], executor, args, kwargs) if runs else executor(*args, **kwargs)

    clone = model.clone()
    clone.add_wrapper_with_key("outer_sample", "screentest", sample)
    clone.add_wrapper_with_key("diffusion_model", "screentest", forward)
    return clone
