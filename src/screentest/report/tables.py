"""The report's tables as plain text, shared by HTML, Markdown and the terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from screentest.analysis.analysis import Analysis
from screentest.analysis.differences import fit_to_compare
from screentest.analysis.records import PairResult, RenderResult
from screentest.measure.harm import Harm
from screentest.measure.measurement import ClipMeasurement, PairMeasurement
from screentest.measure.meters.faults import Fault
from screentest.store.records import NodeFigures, Pack, Vram

ABSENT = "–"
ONLY_HEARD = "Only sound was compared: its level, length, timing and clicks, but not hiss or distortion."
_LISTED_FRAMES = 8
_NOTABLE_SHARE = 0.05
_METHODS = {
    "polled": "read from outside a few times a second, so a lower bound",
    "nvml": "the highest of the probe's frequent readings of the driver, so still a lower bound",
    "probe": "the true peak of torch's allocator, which leaves out weights that the host keeps elsewhere",
}


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    subjects: Sequence[PairResult | RenderResult | None] = ()
    """Each row leads to one. A table whose rows are about no clip has none."""

    def without_empty_columns(self) -> "Table":
        kept = [n for n in range(len(self.headings)) if any(row[n] not in ("", ABSENT) for row in self.rows)]
        return replace(self, headings=[self.headings[n] for n in kept], rows=[[r[n] for n in kept] for r in self.rows])


def worst_of(pairs: Iterable[PairResult]) -> PairResult | None:
    return max((pair for pair in pairs if pair.measurement), key=lambda pair: pair.harm_score, default=None)


def shown(value: float | None, pattern: str) -> str:
    return ABSENT if value is None else pattern.format(value)


def gib(size_bytes: float | None) -> str:
    return shown(size_bytes and size_bytes / 2**30, "{:.2f} GiB")


def _peak(vram: Vram | None) -> str:
    return gib(vram.device_peak_bytes) + (" (saturated)" if vram.saturated else "") if vram else ABSENT


def _remarks(render: RenderResult) -> str:
    marks = {"reused": render.reused, "cold": render.timing.cold, "shared the host": render.timing.shared}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def absences(what: str, reasons: Sequence[str | None]) -> list[str]:
    """`reasons` has None for each figure that is there."""
    counted = Counter(filter(None, reasons))
    return [f"{what} is absent for {count} of {len(reasons)}: {why.rstrip('.')}." for why, count in counted.items()]


def times(analysis: Analysis) -> Table:
    renders = analysis.renders
    rows = [
        [
            render.scene,
            render.arm,
            shown(render.seed, "{}"),
            render.state.replace("_", " "),
            shown(None if render.timing.cold else render.timing.total_s, "{:.2f} s"),
            shown(render.timing.total_s if render.timing.cold else None, "{:.2f} s"),
            shown(render.timing.sampling_s, "{:.2f} s"),
            ABSENT if render.timing.sampling_s is None else render.timing.sampling_method,
            shown(render.timing.step_s, "{:.2f} s"),
            _peak(render.vram),
            _remarks(render),
        ]
        for render in renders
    ]
    notes = [
        *absences("Job time", [render.timing.total_absent for render in renders]),
        *absences("Sampling time", [render.timing.sampling_absent for render in renders]),
        *absences("VRAM", [render.record.vram_absent if render.record else None for render in renders]),
        *dict.fromkeys(f"Probe: {why}." for r in renders if r.record for why in r.record.probe_absent.values()),
    ]
    headings = [
        "Scene",
        "Arm",
        "Seed",
        "State",
        "Job",
        "Cold job",
        "Sampling",
        "Timed by",
        "Step",
        "Peak VRAM",
        "Remarks",
    ]
    return Table(headings, rows, notes, renders).without_empty_columns()


def _doubted(renders: Iterable[RenderResult]) -> str:
    return " (may omit activations)" if any(render.torch_doubt for render in renders) else ""


def vram(analysis: Analysis) -> Table:
    rows = [
        [
            render.name,
            f"{_peak(v)}, {v.device_method}",
            f"{gib(v.torch_peak_bytes)}, {v.torch_method}{_doubted([render])}",
            gib(v.torch_reserved_bytes),
            gib(v.idle_bytes),
            gib(v.capacity_bytes),
            f"{v.samples_per_s:.1f}",
        ]
        for render in analysis.renders
        if (v := render.vram)
    ]
    used = {method for r in analysis.renders if r.vram for method in (r.vram.device_method, r.vram.torch_method)}
    notes = [
        " ".join(f"“{method}” is {words}." for method, words in _METHODS.items() if method in used),
        "Figures of different methods are not compared. The device figure includes other programs. "
        "Saturated peaks say nothing about a saving: the host fills the card with weights.",
        *{f"Here {render.torch_doubt}." for render in analysis.renders if render.torch_doubt},
    ]
    headings = ["Render", "Device peak", "Torch peak", "Torch reserved", "Idle", "Capacity", "Readings a second"]
    return Table(headings, rows, notes, [r for r in analysis.renders if r.vram]).without_empty_columns()


def _by_class(renders: Sequence[RenderResult]) -> dict[str, list[float | None]]:
    """Returns medians of seconds, torch's peak and the device's by class, since arms may number nodes differently."""
    runs: dict[str, dict[RenderResult, list[NodeFigures]]] = {}
    for render in renders:
        for node in render.record.nodes if render.record else ():
            runs.setdefault(node.class_type, {}).setdefault(render, []).append(node)

    def peak(groups: Iterable[list[NodeFigures]], name: str) -> float | None:
        peaks = [max(sizes) for nodes in groups if None not in (sizes := [getattr(node, name) for node in nodes])]
        return median(peaks) if peaks else None

    return {
        name: [
            median(sum(node.seconds for node in nodes) for nodes in found.values()),
            *(peak(found.values(), figure) for figure in ("torch_peak_bytes", "device_peak_bytes")),
        ]
        for name, found in runs.items()
    }


def _notable(classes: dict[str, list[float | None]]) -> set[str]:
    total_s = sum(seconds or 0 for seconds, *_ in classes.values())
    slow = {name for name, (seconds, *_) in classes.items() if (seconds or 0) >= _NOTABLE_SHARE * total_s}
    peaks = {name: torch for name, (_, torch, _) in classes.items() if torch}
    return slow | set(sorted(peaks, key=peaks.__getitem__, reverse=True)[:1])


def _node_rows(arms: Sequence[Sequence[RenderResult]]) -> Iterator[list[str]]:
    """`arms` are a baseline and its variant, or one arm alone."""
    sides, last = list(map(_by_class, arms)), arms[-1][0]
    cold = [" (cold)" if any(render.timing.cold for render in renders) else "" for renders in arms]
    notable = {name for side in sides for name in _notable(side)}
    for name in dict.fromkeys(name for side in sides for name in side if name in notable):
        seconds, *peaks = zip(*(side.get(name, [None] * 3) for side in sides), strict=True)
        times = [ABSENT if s is None else f"{s:.2f} s{mark}" for s, mark in zip(seconds, cold, strict=True)]
        sizes = [" → ".join(map(gib, both)) if any(both) else ABSENT for both in peaks]
        sizes[0] += _doubted(render for renders in arms for render in renders) if any(peaks[0]) else ""
        yield [last.scene, last.arm, name, " → ".join(times), *sizes]


def nodes(analysis: Analysis) -> Table:
    probed = dict.fromkeys(r for r in analysis.renders if r.state == "done" and r.record and r.record.nodes)
    pairs = [pair for pair in analysis.pairs if pair.baseline in probed and pair.variant in probed]
    paired = {(r.scene, r.arm) for pair in pairs for r in (pair.baseline, pair.variant)}
    rows: list[list[str]] = []
    subjects: list[RenderResult] = []
    for arm in dict.fromkeys((r.scene, r.arm) for r in probed if not r.is_control):
        if own := [pair for pair in pairs if (pair.variant.scene, pair.variant.arm) == arm]:
            fit = fit_to_compare(analysis.metrics["time.total_s"], own) or own
            rows += _node_rows([[pair.baseline for pair in fit], [pair.variant for pair in fit]])
        elif arm not in paired:
            rows += _node_rows([[render for render in probed if (render.scene, render.arm) == arm]])
        subjects += [next(r for r in probed if (r.scene, r.arm) == arm)] * (len(rows) - len(subjects))
    notes = [
        f"From the probe: the nodes that took {_NOTABLE_SHARE:.0%} of a job or more, and the one with torch's highest "
        "peak. Medians over seeds, from baseline to variant. A peak includes what earlier nodes left in memory."
    ]
    headings = ["Scene", "Arm", "Node", "Time", "Torch peak", "Device peak"]
    return Table(headings, rows, notes, subjects).without_empty_columns()


def distances(found: PairMeasurement) -> Table:
    same = {True: "identical", False: "differs", None: ABSENT}
    row = [
        found.reading or ABSENT,
        same[found.audio_identical],
        shown(found.psnr_db, "{:.2f} dB"),
        shown(found.ssim, "{:.4f}"),
        shown(found.mean_abs_diff, "{:.2f}"),
        shown(found.pct_over_8, "{:.1f}%"),
        shown(found.audio_rms_ratio, "{:.3f}"),
    ]
    headings = ["Video", "Audio", "PSNR", "SSIM", "Mean difference", "Pixels off by over 8", "Audio RMS ratio"]
    notes = [f"Absent: {why}." for why in dict.fromkeys(found.absent.values())]
    if found.drift and found.reading == "drifted":
        notes.append(f"The takes part at about frame {found.drift.parts_at_frame}.")
    table = Table(headings, [row], notes)
    return table if found.shifts else table.without_empty_columns()


def shifts(found: PairMeasurement) -> Table:
    look, bands = found.shifts, found.band_changes_db or {}
    row = [
        f"{look.lightness:+.1f}, {look.green_red:+.1f}, {look.blue_yellow:+.1f}" if look else ABSENT,
        shown(look.contrast_ratio if look else None, "{:.2f}×"),
        shown(look.sharpness_ratio if look else None, "{:.2f}×"),
        shown(found.loudness_change_lu, "{:+.1f} LU"),
        ", ".join(f"{name} {change:+.1f}" for name, change in bands.items()) or ABSENT,
        shown(found.spectral_distance_db, "{:.1f} dB"),
    ]
    headings = ["Colour (L*, a*, b*)", "Contrast", "Sharpness", "Loudness", "Bands, dB", "Spectral distance"]
    return Table(headings, [row] if set(row) != {ABSENT} else []).without_empty_columns()


def harm_text(harm: Harm) -> str:
    return f"Harm: {harm.score:.2f}, " + (
        "which is harmed." if harm.score >= 1 else "under the 1 that counts as harmed."
    )


def fault_text(fault: Fault, clip: ClipMeasurement) -> str:
    name = fault.kind.replace("_", " ")
    if fault.frames == clip.frames:
        return name
    if clip.has_picture:
        return f"{name} from frame {fault.frame} ({fault.frames} frames)"
    return f"{name} from {fault.frame / clip.fps:.1f} s (for {fault.frames / clip.fps:.1f} s)"


def where_to_look(analysis: Analysis) -> Table:
    """A clip without sound is news only beside one that has it."""
    any_sound = any(render.measurement and render.measurement.audio for render in analysis.renders)
    findings = {
        pair.variant: [each.text for each in pair.measurement.harm.findings]
        for pair in analysis.pairs
        if pair.measurement
    }
    rows = {}
    for render in analysis.renders:
        if clip := render.measurement:
            faults = [fault_text(fault, clip) for fault in clip.faults if any_sound or fault.kind != "no_audio"]
            frames = sorted({pop.frame for pop in clip.popping.events})
            listed = ", ".join(map(str, frames[:_LISTED_FRAMES])) + (", …" if len(frames) > _LISTED_FRAMES else "")
            pops = f"{clip.popping.count}, at frame{'s' if len(frames) > 1 else ''} {listed}" if frames else ""
            if any(cells := [pops, "; ".join(faults), " ".join(findings.get(render, []))]):
                rows[render] = [render.name, *cells]
    headings = ["Render", "Suspected pops", "Faults", "Harm"]
    return Table(headings, list(rows.values()), subjects=list(rows)).without_empty_columns()


def evidence(analysis: Analysis) -> Table:
    rows = [[r.name, "passed" if f.passed else "FAILED", f.text] for r in analysis.renders for f in r.evidence]
    return Table(["Render", "Result", "Evidence"], rows, subjects=[r for r in analysis.renders for _ in r.evidence])


def _pack(name: str, pack: Pack) -> str:
    built_for = "/".join(dict.fromkeys(each for kernel in pack.kernels for each in kernel.architectures))
    facts = (
        (pack.commit or "")[:7],
        built_for and f"kernels for {built_for}",
        "not imported" if pack.imported is False else "",
    )
    return f"{name} ({', '.join(filter(None, facts))})" if any(facts) else name


def environments(analysis: Analysis) -> Table:
    rows = {
        (
            found.launch,
            found.comfyui_version or ABSENT,
            found.device or ABSENT,
            found.architecture or ABSENT,
            found.driver or ABSENT,
            ", ".join(map(_pack, found.packs, found.packs.values()) if found.packs else found.node_packs) or ABSENT,
            ", ".join(sorted(found.models)) or ABSENT,
        ): None
        for render in analysis.renders
        if (found := render.record and render.record.environment)
    }
    headings = ["Launch", "ComfyUI", "Device", "Architecture", "Driver", "Node packs", "Models"]
    return Table(headings, list(rows)).without_empty_columns()
