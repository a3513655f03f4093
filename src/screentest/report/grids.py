"""A sweep of crossed factors as a grid, which shows which of them brings a fault."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import RenderResult
from screentest.experiment.scenes import spelt
from screentest.report.tables import ABSENT, Table


def _is_faulty(render: RenderResult, collapsed: Collection[RenderResult]) -> bool:
    clip = render.measurement
    has_fault = clip and (clip.popping.count or any(fault.kind != "no_audio" for fault in clip.faults))
    return bool(has_fault) or render in collapsed


_Cells = dict[tuple[tuple[str, str], ...], list[RenderResult]]
_ARM = ""  # the name of the factor that tells arms apart


def _words(setting: Iterable[tuple[str, str]]) -> list[str]:
    return [text.removeprefix("=") for text in spelt(setting)]


def _grid_cell(planned: Sequence[RenderResult], collapsed: Collection[RenderResult]) -> str:
    renders = [render for render in planned if not render.skip]
    clips = [render.measurement for render in renders if render.measurement]
    pops = [clip.popping.count for clip in clips if clip.popping.count is not None]
    kinds = {fault.kind for clip in clips for fault in clip.faults} | {"collapsed" for r in renders if r in collapsed}
    parts = [
        f"{sum(_is_faulty(render, collapsed) for render in renders)} of {len(clips)}" if clips else "",
        f"{fmean(pops):.1f} pops" if pops else "",
        ", ".join(sorted(kinds - {"no_audio"})),
        f"{len(renders) - len(clips)} without a clip" if len(clips) < len(renders) else "",
        f"{len(planned) - len(renders)} skipped" if len(renders) < len(planned) else "",
    ]
    return "; ".join(filter(None, parts)) or ABSENT


def _cause(planned: _Cells, collapsed: Collection[RenderResult]) -> Iterator[str]:
    cells = {setting: [render for render in renders if not render.skip] for setting, renders in planned.items()}
    if not all(renders and all(render.measurement for render in renders) for renders in cells.values()):
        return
    bad = {
        setting
        for setting, renders in cells.items()
        if 2 * sum(_is_faulty(r, collapsed) for r in renders) > len(renders)
    }
    common = set.intersection(*map(set, bad)) - set.intersection(*map(set, cells)) if bad else set()
    if common and bad == {setting for setting in cells if common <= set(setting)}:
        yield f"Most clips are affected with {' together with '.join(_words(sorted(common)))}, and in no other cell."


def _cells_of(variants: Sequence[RenderResult], baselines: Sequence[RenderResult]) -> _Cells:
    """The last factor is the table's columns: one that moves the baseline too, if there is one."""
    settings = [render.setting for render in variants]
    # A baseline is a corner of the table, or a row beside the variant's, or no part of it.
    corners = [r for r in baselines if r.setting.keys() == settings[0].keys() and r.setting not in settings]
    row = [] if corners else [r for r in baselines if r.setting]
    top = list((row or variants)[0].setting)[-1]
    cells: _Cells = defaultdict(list)
    for render in (*corners, *row, *variants):
        factors = sorted(render.setting.items(), key=lambda factor: factor[0] == top)
        cells[((_ARM, render.plain_arm), *factors) if row else tuple(factors)].append(render)
    return cells


def grids(analysis: Analysis) -> Iterator[tuple[str, Table]]:
    arms: dict[tuple[str, str], list[RenderResult]] = defaultdict(list)
    for render in (*analysis.renders, *analysis.skipped):
        if render.setting and not render.is_control:
            arms[render.scene, render.plain_arm].append(render)
    for (scene, arm), variants in arms.items():
        cells = {} if arm == "baseline" else _cells_of(variants, arms.get((scene, "baseline"), []))
        sides, tops = dict.fromkeys(setting[:-1] for setting in cells), dict.fromkeys(setting[-1] for setting in cells)
        if len(sides) > 1 and len(tops) > 1:
            rows = [
                [" ".join(_words(s)), *(_grid_cell(cells.get((*s, top), []), analysis.collapsed) for top in tops)]
                for s in sides
            ]
            notes = [
                *_cause(cells, analysis.collapsed),
                "Each cell: the clips with a fault or a pop, and the mean of their pops.",
            ]
            in_rows = ([render for top in tops for render in cells.get((*side, top), [])] for side in sides)
            subjects = [max(row, key=lambda render: _is_faulty(render, analysis.collapsed)) for row in in_rows]
            yield f"{scene}, {arm}: by setting", Table(["Setting", *_words(tops)], rows, notes, subjects)
