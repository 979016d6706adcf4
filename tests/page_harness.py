"""Opens `report --html` in Chromium. A console error or a request fails the test that caused it."""

import shutil
import sys

import pytest
from harness import VENDOR, vramscope

HOSTILE = "</script><img src=x onerror=\"console.error('ran')\"><!--"
LAPTOP = {"viewport": {"width": 1366, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def launch_chromium():
    """Yields one browser."""
    chromium = shutil.which("chromium")
    if not chromium or not (VENDOR / "playwright").exists():
        pytest.skip("Chromium and Playwright are not installed; `make test-full` does that")
    sys.path.insert(0, str(VENDOR / "playwright"))
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def settle(page):
    """Waits until what was asked for is drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


class Pages:
    def __init__(self, browser, folder):
        self.browser = browser
        self.folder = folder
        self.opened = []
        self.faults = []

    def __call__(self, *inputs, **options):
        """The page of these inputs, once it is drawn. The options are a Playwright context's."""
        path = self.folder / f"page{len(self.opened)}.html"
        result = vramscope("report", "--html", path, *inputs)
        assert result.returncode == 0, result.stderr
        page = self.browser.new_page(offline=True, **(LAPTOP | options))
        self.opened.append(page)
        page.set_default_timeout(60_000)
        page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", lambda sent: sent.url == path.as_uri() or self.faults.append(sent.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", state="attached")
        settle(page)
        assert not self.faults, self.faults
        return page

    def close(self):
        for page in self.opened:
            settle(page)
            page.close()
        assert not self.faults, self.faults
