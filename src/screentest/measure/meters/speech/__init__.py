"""Whether a clip says what it should: the words that its scene expects, or else its baseline's."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from screentest.measure.harm import Sign
from screentest.measure.meter import Figures, MeasuredPair, MeasuredRender, ModelMeter
from screentest.measure.meters.harm.scales import shows_the_same
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.meters.speech.listening import SPEECH, transcript_of
from screentest.measure.meters.speech.loss import Loss, harm_between, loss_between, loss_of_text, speech_in
from screentest.measure.meters.speech.record import Transcript
from screentest.measure.metric import Metric, Value

_QUOTED = 80  # characters


def _quote(text: str) -> str:
    return f"“{shorten(text, _QUOTED, placeholder='…') if ' ' in text else text[:_QUOTED]}”" if text else "nothing"


class SpeechMeter(ModelMeter[Transcript]):
    name, version, result, model = "speech", 1, Transcript, SPEECH
    needs_switch = needs_picture = False
    metrics = (
        Metric(
            "adherence.words_lost",
            "share of the expected words that are lost",
            "share",
            is_share=True,
            kind="said",
            is_heard=True,
        ),
        Metric(
            "lost_words",
            "share of the baseline's words that are lost",
            "share",
            of_twins=0,
            is_share=True,
            kind="said",
            is_heard=True,
        ),
    )

    def reads(self, render: MeasuredRender) -> Sequence[str] | None:
        return () if render.subject.says or render.bench.settings.perception else None

    def perceive(self, render: MeasuredRender) -> Transcript:
        return transcript_of(render)

    def of_render(self, render: MeasuredRender) -> Figures:
        says = render.subject.says
        unasked = Value(absent="its scene has no `expect` with `says`")
        return {"adherence.words_lost": loss_of_text(says, render[self]).share if says else unasked}

    def of_pair(self, pair: MeasuredPair) -> Figures:
        if self.reads(pair.variant) is None:
            return {"lost_words": Value(absent="it needs `perception: true`, or an `expect` with `says`")}
        loss = loss_between(pair.baseline[self], pair.variant[self])
        return {"lost_words": loss.share if loss else Value(absent="no speech was heard in the baseline")}

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        baseline, variant = pair.baseline[self], pair.variant[self]
        shape, spoken = pair.variant[ShapeMeter], speech_in(baseline)
        seconds = (spoken[0].start_s, spoken[-1].end_s) if spoken else (0, shape.frames / shape.fps)
        first, last = (min(round(each * shape.fps), shape.frames - 1) for each in seconds)

        def sign(measure: str, score: float, loss: Loss, of_what: str) -> Sign:
            text = f"The variant lacks {loss.lost} of {of_what}. It seems to say {_quote(loss.heard)}."
            return Sign(kind="speech", score=score, frames=(first, last), text=text, measure=measure)

        if says := pair.variant.subject.says:
            before, loss = loss_of_text(says, baseline), loss_of_text(says, variant)
            of_what = f"the {loss.words} expected words, and the baseline {before.lost}"
            yield sign("expected", loss.harm - before.harm, loss, of_what)
            if min(before.harm, loss.harm) < 1:  # if neither says them, they must not hide what else is lost
                return
        if spoken or speech_in(variant):
            score = harm_between(baseline, variant, pair.variant.prompt or "", shows_the_same(pair))
            loss = loss_between(baseline, variant) or loss_of_text("", variant)
            yield sign("baseline", score, loss, f"the baseline's {loss.words} words, {_quote(loss.wanted)}")
