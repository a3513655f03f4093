"""The measure stage gives each render and pair the value of every metric."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.errors import BadInput, Problems
from screentest.experiment.pairing import BASELINE
from screentest.measure.depth import tap_distances
from screentest.measure.harm import Sign, leans_of
from screentest.measure.measurement import clip_measurement, pair_measurement
from screentest.measure.measurer import keep_first_pops, measure_clip, measure_pair, perceive_clip
from screentest.measure.meter import NO_PICTURE, Bench, MeasuredPair, MeasuredRender
from screentest.measure.meters.adherence import AdherenceMeter
from screentest.measure.registry import Registry


class Measuring:
    """Runs meters on the records. One unreadable clip is reported, and costs the others nothing."""

    def __init__(self, records: Records, registry: Registry, bench: Bench) -> None:
        self._records, self._registry, self._bench = records, registry, bench
        pairs = [*records.shown_pairs, *records.spreads]
        self._renders = {render: MeasuredRender(render, bench) for render in records.with_pinned}
        self._pairs = {pair: MeasuredPair(self._renders[pair.baseline], self._renders[pair.variant]) for pair in pairs}
        self._measured: set[RenderResult | PairResult] = set()
        self._taps: dict[PairResult, dict[str, float] | str] = {}
        self._problems = Problems()
        self._notes: list[str] = []

    def keep_first_pops(self) -> None:
        """An upgrade must not change a finished experiment's verdicts, nor void the votes on its pops."""
        if not self._registry.perception and keep_first_pops(each for key, each in self._renders.items() if key.clip):
            self._notes.append(
                "These pops were found by the first release's detector, which misses most real ones. They are kept "
                "so that verdicts and votes stand. Add a seed, or switch on perception, to have all measured again."
            )

    def run_frame_meters(self) -> None:
        for pair, measured_pair in self._pairs.items():
            with self._problems.gather():
                if pair.baseline.clip and pair.variant.clip:
                    measure_pair(self._registry, measured_pair)
                    self._measured.add(pair)
        for render, measured in self._renders.items():
            with self._problems.gather():
                if render.clip:
                    measure_clip(self._registry, measured)
                    self._measured.add(render)

    def run_model_meters(self) -> None:
        for render in filter(self._measured.__contains__, self._renders):
            perceive_clip(self._registry, self._renders[render])

    def _failure_notes(self) -> Iterator[str]:
        every = (failure for render in self._renders.values() for failure in render.failures.items())
        failures = Counter((name, reason) for name, reason in every if reason != NO_PICTURE)
        for (name, reason), clips in failures.items():
            harm = ", so harm was judged without it" if self._pairs else ""
            yield f"Perception of {name} is absent for {clips} of {len(self._renders)} clips{harm}: {reason}"

    def run_other_meters(self) -> None:
        """A baseline is its own baseline, and a variant that has no pair has none."""
        self.run_model_meters()
        pairs = [*self._records.pairs, *self._records.repeats]
        baselines = {render: render for render in self._records.renders if render.plain_arm == BASELINE}
        baselines |= {pair.variant: pair.baseline for pair in pairs if pair.baseline in self._measured}
        for render in filter(self._measured.__contains__, self._records.renders):
            measured, baseline = (
                self._renders[render],
                self._renders[baselines[render]] if render in baselines else None,
            )
            for meter in self._registry.meters:
                if meter.needs_picture and not measured.clip.has_picture:
                    continue
                if (result := meter.measure(measured, baseline)) is not None:
                    measured.results[meter.name] = result

    def compare_taps(self) -> None:
        assert self._bench.store
        for pair in (pair for pair in self._records.pairs if pair.is_done):
            try:
                self._taps[pair] = tap_distances(self._bench.store, pair.baseline, pair.variant)
            except BadInput as error:
                self._taps[pair] = str(error)

    def _render(self, render: RenderResult) -> RenderResult:
        values = self._registry.of_render(measured := self._renders[render])
        seen = self._registry.seen_in_frames(values)
        measurement = clip_measurement(measured, seen) if render in self._measured else None
        return replace(
            render, values=values, measurement=measurement, adherence=measured.results.get(AdherenceMeter.name)
        )

    def _leans(self, pair: MeasuredPair) -> dict[str, tuple[float, Sign]]:
        self._registry.of_pair(mirrored := MeasuredPair(pair.variant, pair.baseline, results=pair.results))
        return leans_of(pair.signs, mirrored.signs)

    def records(self) -> Records:
        """Returns them with values. A metric whose meter has not run is absent."""
        renders = {render: self._render(render) for render in self._renders}

        def with_values(pairs: Iterable[PairResult]) -> Iterable[PairResult]:
            for pair in pairs:
                values = self._registry.of_pair(self._pairs[pair])
                seen = self._registry.seen_in_frames(values)
                measurement = pair_measurement(self._pairs[pair], seen) if pair in self._measured else None
                taps = self._taps.get(pair, pair.tap_distances)
                leans = self._leans(self._pairs[pair]) if measurement and pair in self._records.pairs else {}
                yield PairResult(renders[pair.baseline], renders[pair.variant], values, measurement, taps, leans)

        old = self._records
        return replace(
            old,
            renders=tuple(renders[render] for render in old.renders),
            pairs=tuple(with_values(old.pairs)),
            repeats=tuple(with_values(old.repeats)),
            spreads=tuple(with_values(old.spreads)),
            replays=tuple(with_values(old.replays)),
            voted_at=self._bench.votes.newest,
            notes=(*old.notes, *self._notes, *self._failure_notes()),
            problems=tuple(dict.fromkeys([*old.problems, *self._problems])),
        )
