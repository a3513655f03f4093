"""The report's tables as plain text, shared by HTML, Markdown and the terminal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from screentest.measure.records import ClipMeasurement, Fault, PairMeasurement
from screentest.report.results import RenderResult, Results
from screentest.store.records import Vram

ABSENT = "–"
_LISTED_FRAMES = 8


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def without_empty_columns(self) -> "Table":
        kept = [n for n in range(len(self.headings)) if any(row[n] not in ("", ABSENT) for row in self.rows)]
        return Table([self.headings[n] for n in kept], [[row[n] for n in kept] for row in self.rows], self.notes)


def shown(value: float | None, pattern: str) -> str:
    return ABSENT if value is None else pattern.format(value)


def gib(size_bytes: float | None) -> str:
    return shown(size_bytes and size_bytes / 2**30, "{:.2f} GiB")


def _peak(vram: Vram | None) -> str:
    return gib(vram.device_peak_bytes) + " (saturated)" * vram.saturated if vram else ABSENT


def _remarks(render: RenderResult) -> str:
    marks = {"reused": render.reused, "cold": render.timing.cold, "shared the host": render.timing.shared}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def absences(renders: Sequence[RenderResult], what: str, reason: Callable[[RenderResult], str | None]) -> list[str]:
    reasons = list(filter(None, map(reason, renders)))
    return [f"{what} is absent for {reasons.count(why)} of {len(renders)}: {why}." for why in dict.fromkeys(reasons)]


def times(results: Results) -> Table:
    renders = results.renders
    rows = [
        [
            render.scene,
            render.arm,
            shown(render.seed, "{}"),
            render.state.replace("_", " "),
            shown(None if render.timing.cold else render.timing.total_s, "{:.2f} s"),
            shown(render.timing.total_s if render.timing.cold else None, "{:.2f} s"),
            shown(render.timing.sampling_s, "{:.2f} s"),
            shown(render.timing.step_s, "{:.2f} s"),
            _peak(render.vram),
            _remarks(render),
        ]
        for render in renders
    ]
    notes = [
        *absences(renders, "Job time", lambda render: render.timing.total_absent),
        *absences(renders, "Sampling time", lambda render: render.timing.sampling_absent),
        *absences(renders, "VRAM", lambda render: render.record.vram_absent if render.record else None),
    ]
    headings = [
        "Scene",
        "Arm",
        "Seed",
        "State",
        "Job",
        "Cold job",
        "Sampling",
        "Step",
        "Peak VRAM",
        "Remarks",
    ]
    return Table(headings, rows, notes).without_empty_columns()


def vram(results: Results) -> Table:
    rows = [
        [
            render.name,
            _peak(v),
            gib(v.torch_peak_bytes),
            gib(v.idle_bytes),
            gib(v.capacity_bytes),
            f"{v.samples_per_s:.1f}",
        ]
        for render in results.renders
        if (v := render.vram)
    ]
    notes = [
        "Polled from the host, so each peak is a lower bound. The device figure includes other programs. "
        "Saturated peaks say nothing about a saving: the host fills the card with weights."
    ]
    return Table(["Render", "Device peak", "Torch peak", "Idle", "Capacity", "Readings a second"], rows, notes)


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
    headings = [
        "Video",
        "Audio",
        "PSNR",
        "SSIM",
        "Mean difference",
        "Pixels off by over 8",
        "Audio RMS ratio",
    ]
    notes = [f"Absent: {why}." for why in dict.fromkeys(found.absent.values())]
    if found.drift and found.reading == "drifted":
        notes.append(f"The takes part at about frame {found.drift.parts_at_frame}.")
    return Table(headings, [row], notes)


def shifts(found: PairMeasurement) -> Table:
    look, bands = found.shifts, found.band_changes_db or {}
    row = [
        f"{look.lightness:+.1f}, {look.green_red:+.1f}, {look.blue_yellow:+.1f}",
        shown(look.contrast_ratio, "{:.2f}×"),
        shown(look.sharpness_ratio, "{:.2f}×"),
        shown(found.loudness_change_lu, "{:+.1f} LU"),
        ", ".join(f"{name} {change:+.1f}" for name, change in bands.items()) or ABSENT,
        shown(found.spectral_distance_db, "{:.1f} dB"),
    ]
    return Table(
        ["Colour (L*, a*, b*)", "Contrast", "Sharpness", "Loudness", "Bands, dB", "Spectral distance"], [row]
    ).without_empty_columns()


def fault_text(fault: Fault, clip: ClipMeasurement) -> str:
    name = fault.kind.replace("_", " ")
    return name if fault.frames == clip.frames else f"{name} from frame {fault.frame} ({fault.frames} frames)"


def where_to_look(results: Results) -> Table:
    """A clip without sound is news only beside one that has it."""
    any_sound = any(render.measurement and render.measurement.audio for render in results.renders)
    findings = {pair.variant: pair.measurement.findings for pair in results.pairs if pair.measurement}
    rows = []
    for render in results.renders:
        if clip := render.measurement:
            faults = [fault_text(fault, clip) for fault in clip.faults if any_sound or fault.kind != "no_audio"]
            frames = sorted({pop.frame for pop in clip.popping.events})
            listed = ", ".join(map(str, frames[:_LISTED_FRAMES])) + ", …" * (len(frames) > _LISTED_FRAMES)
            pops = f"{clip.popping.count}, at frame{'s' * (len(frames) > 1)} {listed}" if frames else ""
            if any(cells := [pops, "; ".join(faults), " ".join(findings.get(render, []))]):
                rows.append([render.name, *cells])
    return Table(["Render", "Suspected pops", "Faults", "Against the baseline"], rows).without_empty_columns()


def evidence(results: Results) -> Table:
    rows = [[r.name, "passed" if f.passed else "FAILED", f.text] for r in results.renders for f in r.evidence]
    return Table(["Render", "Result", "Evidence"], rows)


def environments(results: Results) -> Table:
    rows = {
        (
            found.launch,
            found.comfyui_version or ABSENT,
            found.device or ABSENT,
            ", ".join(found.node_packs) or ABSENT,
            ", ".join(sorted(found.models)) or ABSENT,
        ): None
        for render in results.renders
        if (found := render.record and render.record.environment)
    }
    return Table(["Launch", "ComfyUI", "Device", "Node packs", "Models"], list(rows)).without_empty_columns()
