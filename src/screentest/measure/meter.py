"""What a meter is, and what it is given."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from screentest.errors import BadInput
from screentest.experiment.prompt import prompt_of
from screentest.experiment.workflow_file import read_workflow
from screentest.measure.harm import Sign
from screentest.measure.metric import Metric, Value
from screentest.measure.models import Model, Models
from screentest.measure.picture import Picture
from screentest.media.decode import Clip
from screentest.settings import Settings
from screentest.store.records import Render
from screentest.store.store import Store
from screentest.store.votes import Votes

NO_PICTURE = "the clip is only sound, with no picture"

R = TypeVar("R")
Numbers = dict[str, float | None]
Figures = Mapping[str, float | Value | None]
"""A meter gives these by the names of its metrics."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Subject:
    """All that a meter may know of one render."""

    scene: str = ""
    arm: str = ""
    """It spells out the setting of a sweep, which `plain_arm` leaves out."""
    plain_arm: str = ""
    setting: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    clip: Clip | None = None
    content_id: str = ""
    record: Render | None = None
    captured: Mapping[str, str] = field(default_factory=dict)
    expect: Mapping[str, int | str] = field(default_factory=dict)
    prompt: str | None = None
    inputs: Mapping[Path, str] = field(default_factory=dict)
    """Each of the experiment's files that it loads is here with its checksum."""

    @property
    def counts(self) -> dict[str, int]:
        return {label: count for label, count in self.expect.items() if isinstance(count, int)}

    @property
    def says(self) -> str | None:
        return next((words for words in self.expect.values() if isinstance(words, str)), None)


@dataclass(frozen=True)
class Bench:
    """What measuring draws on. Without a store, nothing is cached."""

    store: Store | None = None
    settings: Settings = field(default_factory=Settings)
    votes: Votes = field(default_factory=Votes)

    @cached_property
    def models(self) -> Models:
        return Models(self.settings)


class Unmeasured(LookupError):
    pass


@dataclass(eq=False)
class _WithResults:
    results: dict[str, Any] = field(default_factory=dict, kw_only=True)

    def __getitem__(self, meter: "type[Meter[R]] | Meter[R]") -> R:
        if meter.name not in self.results:
            raise Unmeasured
        result: R = self.results[meter.name]
        return result


@dataclass(eq=False)
class MeasuredRender(_WithResults):
    """A render with its meters' results so far: `render[SomeMeter]` is that meter's."""

    subject: Subject
    bench: Bench
    failures: dict[str, str] = field(default_factory=dict)
    """For each meter that could not run, this says why."""

    @property
    def clip(self) -> Clip:
        if not self.subject.clip:
            raise Unmeasured
        return self.subject.clip

    @cached_property
    def prompt(self) -> str | None:
        """A bare clip has that of the graph that is embedded in it, if any."""
        if self.subject.prompt or self.subject.record:
            return self.subject.prompt
        with suppress(BadInput):
            return prompt_of(read_workflow(self.clip.path))
        return None


@dataclass(eq=False)
class MeasuredPair(_WithResults):
    baseline: MeasuredRender
    variant: MeasuredRender
    signs: list[Sign] = field(default_factory=list)


class Meter(Generic[R]):
    """Gives the values of its metrics. One that only reads records or other meters' results needs no more."""

    name: str
    metrics: Sequence[Metric] = ()
    needs_switch = False
    """Such a meter runs only with perception switched on."""
    needs_picture = False
    """Such a meter is not run on a clip that is only sound, and its metrics are then absent."""

    def warnings(self) -> Iterable[str]:
        """Tells before any render what will keep it from measuring."""
        return ()

    def measure(self, render: MeasuredRender, baseline: MeasuredRender | None) -> R | None:
        """Does slow work on an experiment's render that takes more than its frames. The meter caches that itself."""
        return None

    def of_render(self, render: MeasuredRender) -> Figures:
        return {}

    def of_pair(self, pair: MeasuredPair) -> Figures:
        return {}

    def signs(self, pair: MeasuredPair) -> Iterable[Sign]:
        """Tells what it sees of harm. All meters' signs together make the pair's `harm`."""
        return ()


class CachedMeter(Meter[R]):
    version: int
    """Raise it whenever a result could come out differently."""
    needs: "Sequence[type[ClipMeter[Any]]]" = ()
    """These are the meters whose results it reads."""
    result: Any = Numbers
    """This is the type of its result."""

    @classmethod
    def key(cls) -> str:
        """A result is cached under this, so it is measured again only when something that it reads has changed."""
        return f"{cls.name}.{cls.version}({','.join(needed.key() for needed in cls.needs)})"

    @classmethod
    def carried_over(cls, renders: Sequence[MeasuredRender], cached: Mapping[str, Any]) -> Any:
        """Picks an earlier version's result from the cache, if this version would give the same for these clips."""
        return None


class ModelMeter(CachedMeter[R]):
    """Shows a clip to a pretrained model, after the frame meters have run.

    One that has a frame meter's name can read that meter's result, and replaces it for every reader. If its model
    fails, the metrics under that name are absent.
    """

    needs_switch = needs_picture = True
    model: Model[Any]

    def reads(self, render: MeasuredRender) -> Sequence[str] | None:
        """Lists what the result depends on beside the clip, the model and `needs`. With None the clip is left out."""
        return ()

    def perceive(self, render: MeasuredRender) -> R:
        """The network is `render.bench.models[self.model]`. It is loaded when it is first asked for."""
        raise NotImplementedError


class FrameMeter(CachedMeter[R]):
    """Is fed the frames of the one decode. Each clip or pair gets an instance of its own."""

    needs_picture = True


class ClipMeter(FrameMeter[R]):
    def add(self, picture: Picture) -> None:
        """A meter that only listens has no use for the pictures."""

    def finish(self, render: MeasuredRender) -> R:
        raise NotImplementedError

    def of_render(self, render: MeasuredRender) -> Figures:
        return render.results.get(self.name, {}) if self.result is Numbers else {}


class PairMeter(FrameMeter[R]):
    def add(self, baseline: Picture, variant: Picture) -> None:
        """It is called with frames of equal size, in step, for as long as both clips have any."""
        raise NotImplementedError

    def finish(self, pair: MeasuredPair) -> R:
        raise NotImplementedError

    def of_pair(self, pair: MeasuredPair) -> Figures:
        return pair.results.get(self.name, {}) if self.result is Numbers else {}
