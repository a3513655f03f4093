"""Whose GPU time each render was."""

from collections.abc import Sequence

from screentest.lab.stored import StoredExperiment


def seconds_spent(experiments: Sequence[StoredExperiment]) -> dict[str, float]:
    """Counts each render once, by folder: for the experiment that made it or, if that is gone, for one that uses it."""
    payers: dict[str, tuple[str, float]] = {}
    for experiment in experiments:
        name = experiment.name
        for render in experiment.renders:
            if render.prompt_id not in payers or render.experiment == name:
                seconds = (render.timing.total_s or 0) + (render.warm_up_s or 0)
                payers[render.prompt_id] = experiment.folder.name, seconds
    # Without its renders' records, a report still knows what they took.
    spent = {each.folder.name: each.summary.gpu_s if each.summary and not each.renders else 0 for each in experiments}
    for folder, seconds in payers.values():
        spent[folder] += seconds
    return {folder: round(seconds, 3) for folder, seconds in spent.items()}
