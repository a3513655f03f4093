"""ComfyUI's own editor in headless Chromium: the judge of what a saved workflow means."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.live.comfyui.install import HERE


class Editor:
    def __init__(self, page):
        self.page = page

    def _call(self, name, *arguments):
        # As text, so that the numbers are written as the editor writes them.
        script = f"async (text) => JSON.stringify(await judge.{name}(...JSON.parse(text)))"
        return json.loads(self.page.evaluate(script, json.dumps(arguments)))

    def posts(self, workflow):
        graph = self._call("posts", workflow)
        for node in graph.values():
            # The editor adds this once a loader's clip has played, which is a matter of timing. No node reads it.
            node["inputs"].pop("video-preview", None)
        return graph

    def saves_new(self, classes):
        """A workflow of these nodes, as they are when first added."""
        return self._call("savesNew", classes)

    def saves_edited(self, workflow, seed):
        """The workflow after random edits, made with the editor's own commands."""
        return self._call("savesEdited", workflow, seed)


@contextmanager
def open_editor(url):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 500, "height": 400})
        # Workflows name their models' addresses, and the editor would look them up.
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        page.wait_for_function("Boolean(window.app?.extensionManager?.workflow?.activeWorkflow)", timeout=180_000)
        page.add_script_tag(path=HERE / "editor.js")
        yield Editor(page)
