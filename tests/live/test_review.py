"""The blind review in a real Chromium, served by the real command."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.clips import read_clip
from tests.support.commands import Lab
from tests.support.graphs import edited, patched, scene
from tests.test_review import LARGE, Review, about, clip_ids, copied, preferences, rendered, saved, sure_pops
from tests.test_sound_only import only_sound

pytestmark = pytest.mark.live
SCENE = "<b>yard&amp;"
# The page's policy forbids evaluating text, which Playwright's polling does unless it is given a function.
SETTLED = "() => { const v = document.querySelector('video'); return v.readyState >= 2 && !v.seeking }"
GREENS = """(canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data
    .filter((_, at) => at % 4 == 1).join()"""


@pytest.fixture(scope="module")
def _two_pairs(tmp_path_factory):
    workflows = {f"{SCENE}_baseline": edited(scene(), LARGE), f"{SCENE}_sparse": edited(patched(), LARGE)}
    return rendered(Lab(tmp_path_factory.mktemp("review") / "lab"), "seeds: 2", **workflows)


@pytest.fixture
def review(request, lab):
    if workflows := getattr(request, "param", None):
        return Review(rendered(lab, "seeds: 1", **workflows))
    return Review(copied(request.getfixturevalue("_two_pairs"), lab))


@pytest.fixture
def page(review):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(review.url)
        yield page
        assert errors == []


def answer(page, key):
    place = page.locator("#place, h1").all_inner_texts()
    expect(page.locator(f"[data-key='{key}']")).to_be_enabled(timeout=30_000)
    page.keyboard.press(key)
    page.wait_for_function(
        "(was) => [...document.querySelectorAll('#place, h1')].some((part, at) => part.textContent != was[at])",
        arg=place,
    )


def stop_at(page, frame):
    expect(page.locator("#waiting")).to_be_hidden(timeout=30_000)
    page.get_by_role("slider").fill(str(frame))


def on_screen(page, lab):
    """The arm, seed and frame of the original nearest to each side's pixels."""
    page.wait_for_function(SETTLED)
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    originals = {
        (record["arm"], record["seed"], frame): picture[..., 1].ravel()
        for record in lab.records()
        for path in (lab.store / "renders" / record["key"]).rglob("*.mp4")
        for frame, picture in enumerate(read_clip(path)[0])
    }
    shown = [np.array(canvas.evaluate(GREENS).split(","), int) for canvas in page.locator("canvas").all()]
    return [min(originals, key=lambda name: np.square(originals[name] - side).sum()) for side in shown]


def test_a_whole_review_by_keys(page, review, lab):
    expect(page.locator("#place")).to_have_text(f"Pair 1 of 2 · {SCENE}")
    answer(page, "2")
    expect(page.locator("h1")).to_contain_text("in the box?")
    [pop, *_] = [question["pop"] for question in review.questions if question["pop"]]
    answer(page, "y")
    while "pop" in page.locator("#place").inner_text():
        answer(page, "n")

    page.reload()
    expect(page.locator("#place")).to_contain_text("Pair 2 of 2")
    page.keyboard.press("x")
    expect(page.locator("h1")).to_have_text("Some are left")
    page.keyboard.press("u")
    answer(page, "2")
    page.keyboard.press("Backspace")
    expect(page.get_by_role("button", name="No difference")).to_have_attribute("aria-pressed", "true")
    last = about(sure_pops(lab, "sparse"), review.questions)[-1]["pop"]
    stop_at(page, last["after_frame" if last["kind"] == "vanish" else "before_frame"])  # where the arms differ
    arms = [arm for arm, _, _ in on_screen(page, lab)]
    assert (arms[last["side"]], arms[1 - last["side"]]) == ("sparse", "baseline")
    answer(page, "1" if arms[0] == "baseline" else "3")
    while page.locator("#place").is_visible():
        answer(page, "n")
    assert preferences(lab, "sparse") == [-1, 0]
    clips = [id for arm in ("baseline", "sparse") for id in clip_ids(lab, arm).values()]
    verdicts = [saved(lab).pop_verdict(id, pop["frame"], tuple(pop["box"])) for id in clips]
    assert True in verdicts

    expect(page.locator("h1")).to_have_text("That is all of them")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("The review has ended")
    assert re.search(r"2 of 2 pairs and (\d+) of \1 suspected pops", lab.finish(review.process).out)


def test_both_sides_step_to_the_exact_frame(page, lab):
    stop_at(page, 20)
    for key, frame in (("ArrowRight", 21), ("ArrowLeft", 20)):
        page.keyboard.press(key)
        (_, left_seed, left_frame), (_, right_seed, right_frame) = on_screen(page, lab)
        assert (left_seed, left_frame, right_frame) == (right_seed, frame, frame)
        expect(page.locator("output")).to_have_text(f"frame {frame} / 47")


def test_switching_soundtracks(page):
    audible = """(wanted) => [...document.querySelectorAll('audio')].every(
        (track, side) => (!track.paused && !track.muted && track.currentTime > 0) == wanted[side])"""
    expect(page.locator("#waiting")).to_be_hidden(timeout=30_000)
    for key, wanted in (("s", [1, 0]), ("s", [0, 1]), ("Space", [0, 0]), ("Space", [0, 1]), ("m", [0, 0])):
        page.keyboard.press(key)
        page.wait_for_function(audible, arg=wanted)


def test_a_failed_save_is_shown_and_the_pair_stays(page, review, lab):
    (lab.store / "experiments/trial/votes").write_text("in the way")
    page.get_by_role("button", name="Left is better").click()
    expect(page.get_by_role("alert")).to_contain_text("not saved. The store cannot be written")
    review.process.kill()
    review.process.communicate()
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("not saved. The review is not running")
    expect(page.locator("h1")).to_have_text("Which clip is better?")


def test_a_held_key_votes_once(page, lab):
    expect(page.locator("[data-key='1']")).to_be_enabled(timeout=30_000)
    page.keyboard.down("1")
    expect(page.locator("h1")).to_contain_text("in the box?")
    while "pop" in page.locator("#place").inner_text():
        page.keyboard.press("x")
    expect(page.locator("[data-key='1']")).to_be_enabled(timeout=30_000)
    page.keyboard.down("1")
    page.wait_for_timeout(500)
    assert len(preferences(lab, "sparse")) == 1


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 375, "height": 740})
    expect(page.locator("#waiting")).to_be_hidden(timeout=30_000)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize("review", [{"baseline": only_sound(), "variant": only_sound(-6)}], indirect=True)
def test_a_pair_that_is_only_sound_takes_a_vote_once_both_are_heard(page):
    expect(page.locator("h1")).to_have_text("Which sounds better?")
    page.wait_for_function(SETTLED)
    for side in range(2):
        expect(page.locator("[data-key='1']")).to_be_disabled()
        page.keyboard.press("s")
        page.wait_for_function(f"() => document.querySelectorAll('audio')[{side}].played.length > 0")
    answer(page, "1")
    expect(page.locator("h1")).to_have_text("That is all of them")
