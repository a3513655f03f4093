"""The report's player in a real Chromium, opened from a folder as people open it."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.clips import tone, write_clip
from tests.support.commands import Lab
from tests.test_popping import ramp, with_ball, yard

pytestmark = pytest.mark.live
BALL = (90, 170)  # in the variant, from frame 17


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("player") / "lab #1")
    baseline = write_clip(lab.folder / "a.mp4", yard(), tone(2))
    variant = write_clip(lab.folder / "b.mp4", with_ball(yard(), ramp(17, 1)), tone(1))
    lab("compare", baseline, variant, "--out", "out")
    return (lab.folder / "out/report.html").as_uri()


@pytest.fixture
def page(report):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, errors = browser.new_page(viewport={"width": 1200, "height": 1400}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(report)
        settle(page)
        yield page
        assert errors == []


def settle(page):
    page.wait_for_function("active.video.readyState >= 2 && !active.video.seeking")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def colour_at(page, x, y):
    """Of a point given in the clip's pixels, as the screen shows it."""
    settle(page)
    shot = Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB")
    width, bar = page.evaluate("[active.canvas.width, active.arms[0].bar]")
    return np.array(shot.getpixel((x * shot.width // width, (y + bar) * shot.width // width)))


def shows_ball(page, left=0):
    red, green, _ = colour_at(page, left + BALL[0] + 10, BALL[1] + 10)
    return red > green + 100


def test_crops_marks_and_keys_land_on_the_exact_frame(page):
    page.locator(".pops figure button").first.click()
    expect(page.locator("output")).to_contain_text("frame 16 ")
    assert not shows_ball(page, left=480)
    page.keyboard.press("ArrowRight")
    assert shows_ball(page, left=480)
    assert not shows_ball(page)
    page.locator(".lane.arm-1 .fault").click()
    expect(page.locator("output")).to_contain_text("frame 24 ")
    page.keyboard.press("n")
    expect(page.locator("output")).to_contain_text("frame 17 ")
    assert page.locator(".lane.arm-1 .mark").count() == 1
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")


def test_wipe_and_difference(page):
    for key in "n2":
        page.keyboard.press(key)
    assert not shows_ball(page)
    for _ in range(8):
        page.keyboard.press("Shift+ArrowLeft")
    assert shows_ball(page)
    page.keyboard.press("3")
    assert colour_at(page, *BALL).max() > 200
    assert colour_at(page, 400, 20).max() < 40


def test_playing_and_switching_soundtracks(page):
    heard = "[active.baselineSound.muted, active.video.muted]"
    assert page.evaluate(heard) == [True, False]
    for key in ("s", "Space"):
        page.keyboard.press(key)
    page.wait_for_function("active.frame > 5 && !active.baselineSound.paused && active.baselineSound.currentTime > 0")
    assert page.evaluate(heard) == [False, True]
    page.keyboard.press("Space")
    assert page.evaluate("active.video.paused && active.baselineSound.paused")


def test_a_phone_needs_no_sideways_scrolling_and_no_keys(page):
    page.set_viewport_size({"width": 375, "height": 740})
    page.get_by_role("button", name="Next pop").click()
    assert shows_ball(page, left=480)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.get_by_role("img", name="Loudness, LUFS").is_visible()
