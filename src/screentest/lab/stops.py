"""What to record of a build that did not end well, when all that Concourse tells is which hook it ran."""

from screentest.concourse.protocol import Params
from screentest.lab.runs import STOPS
from screentest.store.branch_records import Ending, Stage, StageName

_NO_GPU = "The build was aborted, or failed, while it waited for a GPU."
_FAILED = "A step failed and left no word, as when a `get` cannot fetch a branch or the image. The build says why."


def stop_of(branch: str, params: Params, said: Stage | None) -> Stage | None:
    """`said` is the last that this build has recorded. Returns None where that tells it all."""
    assert params.stopped
    how = params.how or ("aborted" if params.stopped == "lock" else "errored")
    said = said if params.how else None  # A step's own hook gives no `how`, and knows its stage.
    ending: Ending = "aborted" if how == "aborted" else "errored"
    problem = _FAILED if how == "failed" else STOPS[ending]
    stop = Stage(branch=branch, stage="plan", problems=[problem], ending=ending)
    if said and (said.problems or said.stage != "plan"):
        # A task that is stopped cannot know whether a person, a timeout or a dying worker did it.
        if how == "failed":
            return said.model_copy(update={"ending": "errored"}) if said.ending == "aborted" else None
        is_unexplained = said.ending in ("cut short", "aborted")
        return said.model_copy(update={"problems": stop.problems, "ending": ending}) if is_unexplained else None
    if params.stopped != "build":
        name: StageName = params.stopped
    else:
        name = "plan" if not said else "render" if how == "errored" else "lock"
    if name == "render" and said:  # What it had rendered is reported.
        stop = stop.model_copy(update={"commit": said.commit, "experiments": said.experiments})
    return stop.model_copy(update={"stage": name, "problems": [_NO_GPU if name == "lock" else problem]})
