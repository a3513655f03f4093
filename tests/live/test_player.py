"""The report in a real Chromium and a real Firefox, opened from a folder as people open it."""

import io
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from screentest.rehearsal.server import rehearsal_host
from tests.live.firefox import running_firefox
from tests.support.clips import tone, write_clip
from tests.support.commands import Lab
from tests.support.graphs import edited, node, scene
from tests.test_popping import ramp, with_ball, yard

pytestmark = pytest.mark.live
BALL = (90, 170)  # in the variant, from frame 17
MIDDLE_OF_BALL = (BALL[0] + 10, BALL[1] + 10)
PHONE = {"width": 390, "height": 844}
SWEEP = """
seeds: 3
sweep: {RehearsalTurbo.steps: [4, 14, 30]}
claims: [{metric: harm, variant: no_worse, margin: 1}]
gates: {harm: 2}
"""


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("player") / "lab #1")
    baseline = write_clip(lab.folder / "a.mp4", yard(), tone(2))
    variant = write_clip(lab.folder / "b.mp4", with_ball(yard(), ramp(17, 1)), tone(1))
    lab("compare", baseline, variant, "--out", "out")
    return lab.folder / "out/report.html"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    lab, size = Lab(tmp_path_factory.mktemp("sweep") / "lab"), {"3.width": 192, "3.height": 112, "3.length": 24}
    turbo = {"6": node("RehearsalTurbo", image=["3", 0], steps=8), "4.images": ["6", 0]}
    lab.experiment(SWEEP, baseline=edited(scene(), size), turbo=edited(scene(), size | turbo))
    with rehearsal_host() as url:
        lab("run", "trial", "--host", url, status=1)
    return lab.store / "experiments/trial/report.html"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    context, errors = browser.new_context(viewport={"width": 1440, "height": 900}), []
    context.on("weberror", lambda error: errors.append(error.error))

    def opened(address):
        page = context.new_page()
        page.goto(address if isinstance(address, str) else address.as_uri())
        return page

    yield opened
    context.close()
    assert errors == []


def settle(page):
    page.wait_for_function("viewer.player.video.readyState >= 2 && !viewer.player.video.seeking")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pane(page, number):
    """Returns its pixels as the screen shows them."""
    settle(page)
    canvas = f"document.querySelectorAll('canvas')[{number}]"
    page.evaluate(f"{canvas}.scrollIntoView({{block: 'nearest'}})")
    box = page.evaluate(f"{canvas}.getBoundingClientRect().toJSON()")
    shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    return np.asarray(shot.crop([round(box[side]) for side in ("left", "top", "right", "bottom")])).astype(int)


def colour_at(page, number, x, y):
    """The point is in the clip's pixels."""
    pixels = pane(page, number)
    scale = pixels.shape[1] / page.evaluate("viewer.player.arms[0].width")
    return pixels[round(y * scale), round(x * scale)]


def shows_ball(page, number):
    red, green, _ = colour_at(page, number, *MIDDLE_OF_BALL)
    return red > green + 100


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_frame(page, frame):
    expect(page.locator("output")).to_contain_text(f"frame {frame} ")


def expect_pair(page, name):
    expect(page.locator("dialog #viewer h2")).to_contain_text(name)


def test_crops_marks_and_keys_land_on_the_exact_frame(visit, comparison):
    page = visit(comparison)
    page.locator(".pops figure button").first.click()
    expect_frame(page, 16)
    assert not shows_ball(page, 1)
    press(page, "ArrowRight")
    assert shows_ball(page, 1)
    assert not shows_ball(page, 0)
    page.locator(".lane.arm-1 .fault").click()
    expect_frame(page, 24)
    press(page, "n")
    expect_frame(page, 17)
    assert page.locator(".lane.arm-1 .pop").count() == 1
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")


def test_wipe_and_difference(visit, comparison):
    press(page := visit(comparison), "n", "2")
    assert not shows_ball(page, 0)
    press(page, *["Shift+ArrowLeft"] * 8)
    assert shows_ball(page, 0)
    press(page, "3")
    assert colour_at(page, 0, *BALL).max() > 200
    assert colour_at(page, 0, 400, 20).max() < 40


def test_playing_and_switching_soundtracks(visit, comparison):
    page, player = visit(comparison), "viewer.player"
    heard = f"[{player}.baselineSound.muted, {player}.video.muted]"
    assert page.evaluate(heard) == [True, False]
    press(page, "s", "Space")
    page.wait_for_function(f"!{player}.baselineSound.paused && {player}.baselineSound.currentTime > 0")
    assert page.evaluate(heard) == [False, True]
    press(page, "Space")
    assert page.evaluate(f"{player}.video.paused && {player}.baselineSound.paused")


def test_a_phone_zooms_to_full_pixels_on_the_pop_with_no_keys(visit, comparison):
    (page := visit(comparison)).set_viewport_size(PHONE)
    for name in ("Next pop", "Boxes", "Zoom"):
        page.get_by_role("button", name=name).click()
    shown, whole = pane(page, 1), with_ball(yard(), ramp(17, 1))[17].astype(int)
    height, width = shown.shape[:2]
    assert width < whole.shape[1]
    top, left = page.evaluate("(({y, x}) => [y, x])(viewer.player.picture.windowOn(viewer.player.arms[1]))")
    assert left < BALL[0] < left + width
    assert top < BALL[1] < top + height
    assert np.abs(shown[:-1, :-1] - whole[top : top + height - 1, left : left + width - 1]).mean() < 6


def test_a_loop_keeps_to_its_moment(visit, comparison):
    press(page := visit(comparison), "n", "l")
    page.evaluate("seen = []; setInterval(() => seen.push(viewer.player.frame), 10)")
    page.wait_for_function("seen.filter((frame, n) => frame < seen[n - 1]).length >= 2")
    seen = page.evaluate("seen")
    assert 5 == min(seen) < 17 < max(seen) <= 29


def test_missing_sound_hides_no_other_fault(visit, lab):
    dark = [0 * frame if 10 <= n < 20 else frame for n, frame in enumerate(yard())]
    clips = write_clip(lab.folder / "a.mp4", yard(), tone(2)), write_clip(lab.folder / "b.mp4", dark)
    lab("compare", *clips, "--out", "out")
    page = visit(lab.folder / "out/report.html")
    for kind, frame in (("no audio", 0), ("black", 10)):
        page.locator(".fault", has_text=kind).click(timeout=5000)  # Playwright does not click what is covered.
        expect_frame(page, frame)


def test_the_first_screen_has_the_answer_the_failed_gates_and_the_worst_pair(visit, sweep):
    page = visit(sweep)
    for selector in (".sentence", ".alert:has-text('Gates failed')", "canvas >> nth=1", ".play"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    expect(page.locator("#viewer h2")).to_contain_text("steps=4")
    assert pane(page, 1).std() > 20
    assert page.locator("video").count() == 1


def test_the_address_holds_the_pair_the_frame_and_the_view(visit, sweep):
    page = visit(sweep)
    page.locator(".cell[title*='steps=14 seed 8']").click()
    press(page, "ArrowLeft", "ArrowRight", "ArrowRight", "2", "z", "Shift+ArrowDown")
    expect(page).to_have_url(re.compile(r"#pair=\w+&frame=\d+&view=wipe&zoom=\d+,0.500,0.[5-9]\d*[1-9]"))
    sent = visit(page.url)
    expect_pair(sent, "steps=14 seed 8")
    assert sent.locator("output").inner_text() == page.locator("output").inner_text()
    assert np.abs(pane(sent, 0) - pane(page, 0)).mean() < 2
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(visit(f"{sweep.as_uri()}#pair=gone&frame=x").get_by_role("alert")).to_be_visible()


def test_claims_rows_and_dots_lead_to_their_pairs(visit, sweep):
    page = visit(sweep)
    page.get_by_text("Every measurement").click()
    leads = {
        ".verdict .dot[title*='steps=14 seed 9']": "steps=14 seed 9",
        ".verdict:has-text('steps=30') .watch": "steps=30",
        ".data tr:has-text('steps=14') td >> nth=0": "steps=14",
        ".answer .point[title*='steps=4:']": "steps=4 ",
        "[data-metric=harm] .dot[title*='steps=4 seed 7']": "steps=4 seed 7",
    }
    for selector, name in leads.items():
        page.locator("[data-metric=harm]").scroll_into_view_if_needed()
        page.locator(selector).dispatch_event("click")
        expect_pair(page, name)
        press(page, "Escape")
        expect(page.locator("dialog")).to_be_hidden()


def test_the_matrix_sorts_plays_and_is_worked_by_keys(visit, sweep):
    page = visit(sweep)
    arms = page.locator("#matrix tbody th")
    expect(arms).to_have_text(["baseline", *(f"turbo steps={steps}" for steps in (4, 14, 30))])
    page.get_by_label("Sort by").select_option("ssim")
    page.get_by_role("button", name="Best first").click()
    expect(arms).to_have_text(["baseline", *(f"turbo steps={steps}" for steps in (30, 14, 4))])
    page.get_by_role("button", name="Worst first").click()
    worst = [float(text) for text in page.locator("#matrix tbody tr").nth(1).locator("b").all_inner_texts()]
    assert worst == sorted(worst)

    page.get_by_role("button", name="Play all").focus()
    press(page, "Tab", "ArrowDown", "ArrowDown", "ArrowRight")
    page.wait_for_function("document.querySelector('.cell:focus video')?.currentTime > 0")
    name, following = (page.locator("#matrix tbody tr").nth(2).locator("img").nth(n) for n in (1, 2))
    press(page, "Enter")
    expect_pair(page, name.get_attribute("alt"))
    press(page, "j")
    expect_pair(page, following.get_attribute("alt"))
    press(page, "Escape")
    expect(page.locator(".cell:focus img")).to_have_attribute("alt", name.get_attribute("alt"))
    page.get_by_role("button", name="Play all").click()
    page.locator("#matrix table").evaluate("(table) => table.scrollIntoView()")
    expect(page.locator(".cell video")).to_have_count(12)


def test_on_a_phone_no_table_lies_off_to_the_side(visit, sweep):
    (page := visit(sweep)).set_viewport_size(PHONE)
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    edges = page.evaluate("[...document.querySelectorAll('.data td')].map((td) => td.getBoundingClientRect().right)")
    assert 0 < max(edges) < PHONE["width"]
    page.locator(".cell").first.click()
    assert page.evaluate("viewer.dialog.scrollWidth") == PHONE["width"]


def test_without_its_clips_the_player_shows_stills_and_says_so(visit, sweep, tmp_path):
    copy = shutil.copytree(sweep.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("*.mp4"))
    expect((page := visit(copy / "report.html")).get_by_text("these are stills")).to_be_visible()
    page.wait_for_function("[...document.querySelectorAll('.pane img')].every((still) => still.naturalWidth)")


def test_a_server_without_byte_ranges_still_lets_it_seek(visit, comparison):
    handler = partial(SimpleHTTPRequestHandler, directory=comparison.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{server.server_port}/report.html")
        press(page, "n")
        page.wait_for_function("viewer.player.video.currentTime > 0.7")
        assert shows_ball(page, 1)
        server.shutdown()


def test_firefox_opens_an_address_steps_loops_and_sorts(comparison, sweep, tmp_path):
    with running_firefox(tmp_path / "profile") as page:
        [id] = re.findall(r'id="pair-(\w+)"', comparison.read_text())
        page.goto(f"{comparison.as_uri()}#pair={id}&frame=16")
        assert not shows_ball(page, 1)
        page.press("\ue014")  # the right arrow
        assert shows_ball(page, 1)
        assert not shows_ball(page, 0)
        page.press("3")
        assert colour_at(page, 0, *BALL).max() > 200 > 40 > colour_at(page, 0, 400, 20).max()
        page.press("l")
        page.wait_for_function("viewer.player.frame > 17")
        page.wait_for_function("viewer.player.frame < 17")

        page.goto(sweep.as_uri(), **PHONE)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.evaluate("document.querySelector('[data-order=\"-1\"]').click()")
        page.evaluate("document.querySelectorAll('#matrix tbody tr')[1].querySelector('.cell').focus()")
        page.press("\ue007")  # Enter
        page.wait_for_function("document.querySelector('dialog[open] h2')?.textContent.includes('steps=30')")
        assert pane(page, 1).std() > 20
        assert page.errors == []
