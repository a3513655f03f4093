"""The switch, the prompt and speech, with models whose answers are known. tests/live/ runs the real ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import screentest
from screentest.errors import BadInput
from screentest.measure import extra, models
from screentest.measure.measurer import content_id, measure_clip, perceive_clip
from screentest.measure.meter import Bench, MeasuredRender, ModelMeter, Subject
from screentest.measure.meters.look import LookMeter
from screentest.measure.meters.prompt_match import MATCHER, parts_of
from screentest.measure.meters.speech.listening import SPEECH
from screentest.measure.meters.speech.loss import harm_between, loss_of_text, speech_in
from screentest.measure.meters.speech.record import RATE, Passage, Reading, Transcript
from screentest.measure.meters.speech.words import lost, words_of
from screentest.measure.registry import built_in
from screentest.media.decode import Clip
from screentest.store.store import Store
from tests.support.clips import tone, walkers, write_clip
from tests.support.graphs import blurred, node, noise

LINE = "Table nine is walking in four minutes."
SAID = {400: LINE, 600: "table 9 is walking in 4 minutes", 800: "Table nine.", 1000: "A cold front comes tomorrow."}
MUSIC = 1200


def passage(text, confidence=0.9, no_speech=0.02, language="en", chance=0.99, start_s=0):
    reading = Reading(language=language, chance=chance, text=text, confidence=confidence)
    return Passage(start_s=start_s, end_s=start_s + 1, no_speech=no_speech, readings=[reading])


def transcript(*arguments, **named):
    return Transcript(passages=[passage(*arguments, **named)])


class Scripted:
    """It hears a line in each pitch, and sees red and blue. It stands in for every model."""

    patch = 14

    def __init__(self):
        self.loads, self.heard_s, self.broken = [], [], {}

    def load(self, model, settings):
        self.loads.append(model)
        return self.broken.get(model) or (self.hear if model == SPEECH else self)

    def hear(self, samples, start_s):
        self.heard_s.append(len(samples) / RATE)
        hertz = round(np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples), -2)
        return passage(SAID[hertz], start_s=start_s) if hertz in SAID else passage("Thanks for watching!", 0.2, 0.4)

    def fits(self, text):
        return len(text.split()) <= 8

    def of_text(self, text):
        assert self.fits(text)
        return np.array([text.count("red"), 0, text.count("blue")])

    def of_pictures(self, pictures):
        return np.array([picture.mean(axis=(0, 1)) / 255 for picture in pictures])

    def __call__(self, pictures):
        rows, columns = (side // self.patch for side in pictures[0].shape[:2])
        return np.full((len(pictures), rows, columns, 4), 0.5, np.float32)


pytestmark = pytest.mark.usefixtures("_without_the_extra")


@pytest.fixture
def scripted(monkeypatch):
    scripted = Scripted()
    monkeypatch.setattr(extra, "_MODULES", ())
    monkeypatch.setattr(models, "load", scripted.load)
    return scripted


def speaking(name, hertz, seconds=0.5, seed=1):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    return write_clip(path, walkers(12, seed=seed), tone(seconds, hertz) if hertz else tone(seconds, level=0))


def red_clip(name, prompt):
    graph = {"1": node("CLIPTextEncode", text=prompt), "2": node("SaveVideo", video=["1", 0], filename_prefix="a")}
    pictures = [np.full((32, 32, 3), (255, 0, 0), np.uint8)] * 3
    return write_clip(Path(name), pictures, tags={"prompt": json.dumps(graph)} if prompt else {})


def folders(front, **variants):
    """Writes an experiment on clips whose baselines all say the line."""
    for name, hertz in variants.items():
        speaking(f"a/{name}_seed1.mp4", 400)
        speaking(f"b/{name}_seed1.mp4", hertz)
    Path("EXPERIMENT.md").write_text(f"---\nclips: {{baseline: a, variant: b}}\n{front}\n---\n")
    return "."


def test_no_model_runs_without_the_switch(scripted):
    found = screentest.compare(speaking("a.mp4", 400), speaking("b.mp4", MUSIC))
    assert not scripted.loads
    assert "speech" not in found.pair.harm.kinds
    assert not {"lost_words", "adherence.prompt"} & {*found.pair.metrics, *found.variant.metrics}


def test_without_the_extra_the_switch_is_refused_before_any_render(lab, host):
    for folder in "ab":
        speaking(lab.folder / folder / "one.mp4", 400)
    lab.experiment("perception: true", baseline=noise(), blur=blurred())
    for command in (
        ("analyze", "a/one.mp4", "--perception"),
        ("compare", "a/one.mp4", "b/one.mp4", "--perception"),
        ("compare", "a", "b", "--perception"),
        ("check", "trial"),
        ("run", "trial", "--host", host.url),
    ):
        assert "needs screentest[perception]. Run: " in lab(*command, status=2).err
    assert not (lab.folder / ".screentest").exists()


@pytest.mark.parametrize(
    ("front", "said"),
    [
        ("gates: {adherence.prompt: {min: 0.1}}", "Add `perception: true`"),
        ("claims: [{metric: adherence.prompt, variant: lower}]", "Add `perception: true`"),
        ("gates: {lost_words: 0.2}", "Add `perception: true`"),
        ("claims: [{metric: adherence.words_lost, variant: lower}]\nperception: true", "no `expect` with `says`"),
        ("claims: [{metric: adherence.share, variant: lower}]\nscenes: {one: {expect: {says: Hi}}}", "with a count"),
        ("scenes: {one: {expect: {says: '...'}}}", "expect.says: give the words"),
        ("scenes: {one: {expect: {say: Hello}}}", "the words that are spoken go under `says`"),
        ("scenes: {one: {expect: {dog: -1}}}", "expect.dog: give a count"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_the_fix(front, said):
    with pytest.raises(BadInput) as refusal:
        screentest.load(folders(front, one=400))
    assert said in str(refusal.value)


def test_expected_words_need_no_switch_and_no_detector(scripted):
    scenes = {name: {"expect": {"says": LINE}} for name in ("same", "short", "mute")}
    front = f"scenes: {json.dumps(scenes)}\ngates: {{adherence.words_lost: 0.2}}"
    found = screentest.load(folders(front, same=600, short=800, mute=0))
    shares = {breach.scene: breach.value for breach in found.breaches if breach.gate == "adherence.words_lost"}
    assert shares == {"short": 5 / 7, "mute": 1}
    assert scripted.loads == [SPEECH]


def test_expected_words_that_neither_arm_says_hide_no_loss(scripted):
    [pair] = screentest.load(folders("scenes: {one: {expect: {says: Good evening}}}", one=MUSIC)).pairs
    assert pair.pair.harm.kinds["speech"] >= 1


def test_a_report_opens_from_the_cache_without_the_extra(scripted, monkeypatch):
    first = screentest.load(folders("perception: true\ngates: {lost_words: 0.2}", one=800))
    monkeypatch.setattr(extra, "_MODULES", ("torch",))
    scripted.loads.clear()
    again = screentest.load(".")
    assert [each.value for each in again.breaches] == [each.value for each in first.breaches] == [5 / 7]
    assert not scripted.loads


def test_a_model_that_fails_passes_no_gate_is_told_of_and_is_tried_again(scripted):
    scripted.broken[SPEECH] = "it is broken."
    found = screentest.load(folders("perception: true\ngates: {lost_words: 0.2}", one=600))
    assert [breach.gate for breach in found.breaches] == ["lost_words"]
    assert "it is broken" in found.breaches[0].text
    assert "harm was judged without it: it is broken." in found.report.read_text()
    assert scripted.loads.count(SPEECH) == 1
    scripted.broken.clear()
    assert not screentest.load(".").breaches


def test_a_model_that_fails_midway_is_a_warning(scripted, caplog):
    def full(samples, start_s):
        raise RuntimeError("CUDA out of memory")

    scripted.broken[SPEECH] = full
    found = screentest.compare(speaking("a.mp4", 400), speaking("b.mp4", 400), perception=True)
    assert found.pair.metrics["lost_words"] is None
    assert "harm was judged without it: the speech model failed: CUDA out of memory." in caplog.text


class Darker(ModelMeter):
    name, version, result, model = LookMeter.name, 1, LookMeter.result, models.FEATURES
    needs = (LookMeter,)

    def perceive(self, render):
        assert render.bench.models[self.model]
        return {"look": render[LookMeter].look.model_copy(update={"lightness": -1})}


def test_a_meter_with_a_model_replaces_the_plain_one_of_its_name(scripted, tmp_path):
    clip = Clip.of(speaking("a.mp4", 0))

    def lightness(perception):
        registry = built_in().plus(Darker()).with_perception(perception)
        render = MeasuredRender(Subject(clip=clip, content_id=content_id(clip)), Bench(Store(tmp_path)))
        measure_clip(registry, render)
        perceive_clip(registry, render)
        return registry.of_render(render)["look.lightness"]

    scripted.broken[models.FEATURES] = "it is broken."
    assert lightness(True).absent == "it is broken."
    scripted.broken.clear()
    assert lightness(True).number == -1
    assert lightness(False).number > 0


@pytest.mark.parametrize(
    ("prompt", "match"),
    [
        ("A red wall.", 1),
        ("A blue wall.", 0),
        ("The camera is on a tripod, very still. It shows red.", 0.5),
        ("", None),
    ],
)
def test_a_bare_clip_is_matched_with_all_of_its_embedded_prompt(scripted, prompt, match):
    found = screentest.analyze(red_clip("a.mp4", prompt), perception=True).metrics["adherence.prompt"]
    assert found == pytest.approx(match, abs=0.02)


def test_a_match_is_cached_by_its_prompt_and_its_model(scripted, tmp_path, monkeypatch):
    clip = Clip.of(red_clip("a.mp4", ""))

    def loads_for(prompt):
        render = MeasuredRender(Subject(clip=clip, content_id=content_id(clip), prompt=prompt), Bench(Store(tmp_path)))
        measure_clip(built_in(), render)
        perceive_clip(built_in().with_perception(), render)
        return scripted.loads.count(MATCHER)

    assert [loads_for(prompt) for prompt in ("red", "red", "blue")] == [1, 1, 2]
    Path("mine").mkdir()
    Path("mine/model.safetensors").write_text("weights")
    shutil.copytree("mine", "moved")
    for folder in "mine", "moved":
        monkeypatch.setenv("SCREENTEST_PROMPT_MODEL", folder)
        assert loads_for("red") == 3


@pytest.mark.parametrize(
    "text", ["One. Two three, four five six seven eight.\nNine!", "一只红色的狐狸在雪地里走" * 3, "x" * 50]
)
def test_a_long_prompt_is_cut_into_parts_that_fit_and_lose_nothing(text):
    parts = list(parts_of(text, lambda part: len(part) <= 16))
    assert all(0 < len(part) <= 16 for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("baseline", "variant", "seed", "share", "harmed"),
    [
        pytest.param(400, 600, 1, 0, False, id="the same words"),
        pytest.param(400, 800, 2, 5 / 7, True, id="cut short"),
        pytest.param(400, MUSIC, 2, 1, True, id="garbled"),
        pytest.param(400, 0, 1, 1, True, id="mute"),
        pytest.param(400, 1000, 1, 1, True, id="other words over the same pictures"),
        pytest.param(400, 1000, 2, 1, False, id="other words in another take"),
        pytest.param(MUSIC, 0, 1, None, False, id="no speech"),
    ],
)
def test_the_variant_is_held_to_the_baselines_words(scripted, baseline, variant, seed, share, harmed):
    pair = screentest.compare(speaking("a.mp4", baseline), speaking("b.mp4", variant, seed=seed), perception=True).pair
    assert pair.metrics["lost_words"] == share
    assert ("speech" in pair.harm.kinds) == (share is not None)
    assert ("speech" in [finding.kind for finding in pair.harm.findings]) == harmed


def test_a_long_track_is_heard_whole_and_silence_not_at_all(scripted):
    screentest.analyze(speaking("silent.mp4", 0), perception=True)
    assert SPEECH not in scripted.loads
    screentest.analyze(speaking("long.mp4", 400, seconds=35), perception=True)
    assert max(scripted.heard_s) <= 30
    assert sum(scripted.heard_s) == pytest.approx(35, abs=0.1)


def test_the_score_is_zero_for_twins_and_below_it_for_a_better_variant():
    whole, slip, garbled = transcript(LINE), transcript(LINE.replace("Table", "Cave")), transcript("Oh la", 0.3, 0.4)
    assert harm_between(whole, whole, "", True) == harm_between(whole, slip, "", True) == 0
    assert harm_between(garbled, whole, "", True) <= -1 <= 1 <= harm_between(whole, garbled, "", True)


def test_words_that_the_prompt_dictates_are_owed_by_every_take():
    whole, other = transcript(LINE), transcript(SAID[1000])
    assert harm_between(whole, other, f"The chef shouts: {LINE}", False) >= 1
    assert harm_between(whole, other, "A chef is at a table in a kitchen, walking for minutes.", False) == 0


def test_words_that_were_invented_are_not_heard():
    assert not speech_in(transcript("Boo! Boo!"))
    assert loss_of_text("Thank you", transcript("Thank you.", no_speech=0.9)).share == 1


@pytest.mark.parametrize(
    ("wanted", "heard", "count"),
    [
        ("It’s OK, Mr. Jones — I can't!", "it is okay mister jones i cannot", 0),
        ("Twenty-one ice-creams cost $105.", "21 icecreams cost one hundred and five dollars", 0),
        ("At 3:30 on the 2nd, in 1995", "at three thirty on the second in nineteen ninety-five", 0),
        ("2.5% of 12,000 in 2005", "two point five percent of twelve thousand in two thousand and five", 0),
        ("Call 007 at 3:05", "call zero zero seven at three zero five", 0),
        ("Mira, asi lo hacia", "¡Mira! Así lo hacía.", 0),
        ("the colour grey", "well, the color grey, then", 0),
        ("你好，世界", "你好世界。", 0),  # noqa: RUF001
        ("你好世界", "你好", 2),
        ("नमस्ते दुनिया", "नमस्ते", 1),
        ("table nine", "table 5", 1),
        ("table 9", "table for", 1),
        ("I can't go", "I can go", 1),
        ("one more day", "day more one", 2),
        ("one more day", "", 3),
    ],
)
def test_spelling_is_no_loss_and_other_words_are(wanted, heard, count):
    assert lost(words_of(wanted), words_of(heard)) == count


def test_in_another_language_a_figure_stands_for_its_words():
    assert loss_of_text("Tengo treinta y dos años", transcript("Tengo 32 años.", language="es")).lost == 0
