"""What people said in the blind review."""

from screentest.measure.meter import NO_PICTURE, Figures, MeasuredPair, MeasuredRender, Meter
from screentest.measure.meters.popping import PopMeter
from screentest.measure.metric import Metric, Value


class VoteMeter(Meter[None]):
    name = "votes"
    metrics = (
        Metric("votes.preference", "score in blind votes", "−1 to 1", "lower", of_twins=0, is_share=True, kind="votes"),
        Metric("votes.pops", "count of confirmed pops", kind="votes"),
    )

    def of_render(self, render: MeasuredRender) -> Figures:
        if render.subject.clip and not render.clip.has_picture:
            return {"votes.pops": Value(absent=NO_PICTURE)}
        votes, popping = render.bench.votes, render[PopMeter].popping
        verdicts = [votes.pop_verdict(render.subject.content_id, pop.frame, pop.box) for pop in popping.events]
        is_judged = votes.newest and popping.count is not None and None not in verdicts
        why_not = popping.absent or "its suspected pops await `screentest review`"
        confirmed = sum(bool(votes.pop_verdict(render.subject.content_id, p.frame, p.box)) for p in popping.offered)
        return {"votes.pops": confirmed if is_judged else Value(absent=why_not)}

    def of_pair(self, pair: MeasuredPair) -> Figures:
        preference = pair.variant.bench.votes.preference(
            pair.baseline.subject.content_id, pair.variant.subject.content_id
        )
        return {"votes.preference": Value(preference, "nobody has voted on it in `screentest review`")}
