"""The baselines that the store has measured already, which show how much seeds differ."""

from screentest.analysis.records import Records, RenderResult
from screentest.experiment.plan import results_of
from screentest.measure.cache import CachedResults
from screentest.measure.meter import Bench
from screentest.render.collect import clip_of
from screentest.stages.measure import Measuring
from screentest.stages.preflight import Preflight

_ENOUGH = 60


def measured_baselines(preflight: Preflight) -> list[RenderResult]:
    store, found = preflight.store, []
    has_margin = any(claim.margin for claim in preflight.experiment.settings.claims)
    for cell, *_ in preflight.groups[:_ENOUGH] if has_margin else ():
        for record in results_of(store, cell)[-1:]:
            if record.state == "done" and CachedResults(store, record.content_id).read():
                clip, id = clip_of(store, record), record.content_id
                found.append(
                    RenderResult(
                        scene=cell.scene.name, arm=cell.arm.name, stem="", record=record, clip=clip, content_id=id
                    )
                )
    measuring = Measuring(Records(renders=found), preflight.registry, Bench(store, preflight.settings))
    measuring.run_frame_meters()
    return list(measuring.records().renders)
