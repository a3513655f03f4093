"""Where the probe meets ComfyUI's executor. Each wrapper passes arguments, results and errors on untouched.

The public CacheProvider hears of jobs too, but registering one makes ComfyUI serialise and hash every node's ancestry.
"""

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from .recorder import Job, Recorder, excused


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    if inspect.iscoroutinefunction(original):  # it would return before its work was done
        raise TypeError(f"{name} is a coroutine in this version of ComfyUI")

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, wrapped)


def watch_jobs(recorder: Recorder, executor: type) -> None:
    def execute(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        with ExitStack() as stack:
            with excused(recorder.absent, "jobs"):
                stack.enter_context(recorder.recording(str(options.get("prompt_id") or arguments[2])))
            return original(*arguments, **options)

    _wrap(executor, "execute", execute)


def watch_nodes(recorder: Recorder, progress_registry: type) -> None:
    def start(job: Job, registry: Any, node_id: str, *_: object, **__: object) -> None:
        job.start_node(str(node_id), str(registry.dynprompt.get_node(node_id)["class_type"]))

    def finish(job: Job, registry: Any, node_id: str, *_: object, **__: object) -> None:
        job.finish_node(str(node_id))

    def tell(note: Callable[..., None], original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        if job := recorder.running:
            with excused(job.absent, "nodes"):
                note(job, *arguments, **options)
        return original(*arguments, **options)

    _wrap(progress_registry, "start_progress", functools.partial(tell, start))
    _wrap(progress_registry, "finish_progress", functools.partial(tell, finish))
