"""A branch's last run, as the records of its stages tell it."""

from collections.abc import Mapping, Sequence

from screentest.store.branch_records import Ending, Stage

STOPS: dict[Ending, str] = {
    "cut short": "It was stopped before its end: it crashed, or was killed.",
    "aborted": "It was stopped before its end: aborted, or out of time.",
    "errored": "Concourse could not run a step. The build says why: a lost worker, a crash or an undefined var.",
}


def last_run(stages: Mapping[str, Stage]) -> list[Stage]:
    """Returns its stages in their order. Word from an earlier run is left out."""
    starts = [stages[name] for name in ("preflight", "plan") if name in stages]
    run = sorted(starts, key=lambda stage: stage.at)[-1:]
    if run and (lock := stages.get("lock")) and lock.at >= run[0].at:
        run.append(lock)
    elif run and (render := stages.get("render")) and render.at >= run[0].at:
        later = (s for name in ("compare", "archive") if (s := stages.get(name)) and s.at >= render.at)
        run += [render, *(stage for stage in later if stage.commit in (None, render.commit))]
    return run


def may_pass(run: Sequence[Stage]) -> bool:
    """Another try may get further. What a person aborted is not started again."""
    endings = {stage.ending for stage in run} - {None}
    return bool(endings) and "aborted" not in endings
