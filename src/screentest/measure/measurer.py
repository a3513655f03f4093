"""Runs the meters whose results the store lacks, and keeps what they find."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from screentest.errors import BadInput
from screentest.measure.cache import FIRST_POPS, CachedResults
from screentest.measure.decoding import Feed, decode
from screentest.measure.meter import (
    NO_PICTURE,
    ClipMeter,
    FrameMeter,
    MeasuredPair,
    MeasuredRender,
    ModelMeter,
    PairMeter,
)
from screentest.measure.meters.popping import FirstPopsAndCuts, PopMeter
from screentest.measure.models import NoModel, first_line
from screentest.measure.registry import Registry
from screentest.media.decode import Clip
from screentest.store.files import id_of, sha256_of

_Meter = TypeVar("_Meter", bound=FrameMeter[Any])
_Measured = MeasuredRender | MeasuredPair


def content_id(clip: Clip) -> str:
    return id_of(sha256_of(path) for path in (*clip.pictures, clip.audio) if path)


@cache
def _adapter(result: Any) -> TypeAdapter[Any]:
    return TypeAdapter(result)


def _renders(measured: _Measured) -> list[MeasuredRender]:
    return [measured.baseline, measured.variant] if isinstance(measured, MeasuredPair) else [measured]


def _entry(measured: _Measured) -> CachedResults:
    renders = _renders(measured)
    return CachedResults(renders[0].bench.store, *(render.subject.content_id for render in renders))


def _lacking(measured: _Measured, meters: Sequence[_Meter]) -> list[_Meter]:
    """Takes what the cache holds, and returns a fresh instance of each meter that must still run."""
    has_pictures = all(render.clip.has_picture for render in _renders(measured))
    fit = (meter for meter in meters if has_pictures or not meter.needs_picture)
    wanted = [type(meter) for meter in fit if meter.name not in measured.results]
    cached = _entry(measured).read() if wanted else {}
    for meter in wanted:
        with suppress(ValidationError):
            if meter.key() in cached:
                measured.results[meter.name] = _adapter(meter.result).validate_python(cached[meter.key()])
            elif (earlier := meter.carried_over(_renders(measured), cached)) is not None:
                measured.results[meter.name] = _adapter(meter.result).validate_python(earlier)
                _keep(measured, [meter()])
    return [meter() for meter in wanted if meter.name not in measured.results]


def _keep(measured: _Measured, meters: Sequence[FrameMeter[Any]]) -> None:
    stored = {}
    for meter in meters:
        adapter = _adapter(meter.result)
        measured.results[meter.name] = adapter.validate_python(measured.results[meter.name])
        stored[meter.key()] = adapter.dump_python(measured.results[meter.name], mode="json")
    _entry(measured).add(stored)


def keep_first_pops(renders: Iterable[MeasuredRender]) -> bool:
    """Takes the first release's pops if every clip has them, since two detectors' counts cannot be compared."""
    try:
        found = {render: FirstPopsAndCuts.model_validate(_entry(render).read()[FIRST_POPS]) for render in renders}
    except (KeyError, ValidationError):
        return False
    for render, pops in found.items():
        render.results[PopMeter.name] = pops
    return bool(found)


def _clip_meters(registry: Registry, render: MeasuredRender) -> list[ClipMeter[Any]]:
    if not render.clip.has_picture:
        render.failures |= {meter.name: NO_PICTURE for meter in registry.meters if meter.needs_picture}
    return _lacking(render, [meter for meter in registry.meters if isinstance(meter, ClipMeter)])


def measure_clip(registry: Registry, render: MeasuredRender) -> None:
    if meters := _clip_meters(registry, render):
        decode([Feed(render, meters)])
        _keep(render, meters)


def measure_pair(registry: Registry, pair: MeasuredPair) -> None:
    """Measures its two clips as well, in the same decode."""
    pair_meters = _lacking(pair, [meter for meter in registry.meters if isinstance(meter, PairMeter)])
    own = {render: _clip_meters(registry, render) for render in (pair.baseline, pair.variant)}
    try:
        decode([Feed(render, meters) for render, meters in own.items() if meters or pair_meters], pair_meters)
    finally:  # one clip may be whole though the other is not
        for render, meters in own.items():
            _keep(render, [meter for meter in meters if meter.name in render.results])
    for meter in pair_meters:
        pair.results[meter.name] = meter.finish(pair)
    _keep(pair, pair_meters)


def _perceived(meter: ModelMeter[Any], render: MeasuredRender, read: Sequence[str]) -> Any:
    entry, adapter = _entry(render), _adapter(meter.result)
    key = f"{meter.key()}@{render.bench.models.key(meter.model, *read)}"
    with suppress(KeyError, ValidationError):
        return adapter.validate_python(entry.read()[key])
    result = adapter.validate_python(meter.perceive(render))
    entry.add({key: adapter.dump_python(result, mode="json")})
    return result


def perceive_clip(registry: Registry, render: MeasuredRender) -> None:
    """Runs the meters that need a model. A failure is noted with the render and never cached."""
    for meter in registry.meters:
        is_fit = render.clip.has_picture or not meter.needs_picture
        if isinstance(meter, ModelMeter) and is_fit and (read := meter.reads(render)) is not None:
            try:
                render.results[meter.name] = _perceived(meter, render, read)
            except (NoModel, BadInput) as error:
                render.failures[meter.name] = str(error)
            except (RuntimeError, ValueError, TypeError, AttributeError) as error:  # a full GPU, or an unfit model
                render.failures[meter.name] = f"the {meter.model.words} failed: {first_line(error)}."
