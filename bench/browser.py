"""The HTML page of a long trace, in Chromium. See docs/benchmarks.md."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from scores import Scores, show
from usage import usage_of

EVENTS = 50_000_000
ROUNDS = 5
CHART = "#chart canvas"
# Each runs five times in a row, and is timed until the frame that shows it has been drawn.
KEYS = {
    "zooming in": "+",
    "panning": "d",
    "zooming out": "-",
    "picking a moment": "ArrowRight",
}
FRAME_DRAWN = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)));"
PRESS = f"""async (canvas, key) => {{
  const start = performance.now();
  canvas.dispatchEvent(new KeyboardEvent("keydown", {{ key, bubbles: true }}));
  {FRAME_DRAWN}
  return performance.now() - start;
}}"""
WHEN_READY = f"""new MutationObserver(async (_, observer) => {{
  observer.disconnect();
  {FRAME_DRAWN}
  window.readyMs = performance.now();
}}).observe(document, {{ subtree: true, attributeFilter: ["data-ready"] }});"""


def check(data: dict[str, Any]) -> None:
    process = data["report"]["processes"][0]
    peak = process["memories"][0]["peak_allocated_bytes"]["value"]
    shown = data["processes"][0]
    work = sum(sum(lane["count"]) for lane in shown["lanes"] if lane["kind"] == "kernel")
    if (
        process["events"] < EVENTS
        or max(shown["memories"][0]["columns"]["allocated_bytes"]) != peak
        or work != process["activity"][0]["kernels"]
    ):
        raise SystemExit("the page lacks events, its peak or some of its kernels")


def visit(browser: Any, path: Path, times: dict[str, list[float]]) -> dict[str, Any]:
    """Adds one round to `times`, and returns the page's data."""
    page = browser.new_page(viewport={"width": 1366, "height": 800})
    page.add_init_script(WHEN_READY)
    page.goto(path.as_uri())
    times["opening"].append(page.wait_for_function("window.readyMs").json_value())
    chart = page.locator(CHART).first
    chart.focus()
    for what, key in KEYS.items():
        before = chart.evaluate("canvas => canvas.toDataURL()")
        times[what].append(max(chart.evaluate(PRESS, key) for _ in range(5)))
        if chart.evaluate("canvas => canvas.toDataURL()") == before:
            raise SystemExit(f"{what} did not change the chart")
    data: dict[str, Any] = json.loads(page.text_content("#page-data"))
    page.close()
    return data


def measure(path: Path, vendor: Path, scores: Scores) -> None:
    sys.path.insert(0, str(vendor / "playwright"))
    from playwright.sync_api import sync_playwright

    times: dict[str, list[float]] = {what: [] for what in ["opening", *KEYS]}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUNDS):
            check(visit(browser, path, times))
    opening, *redraws = (show(what, samples, "ms") for what, samples in times.items())
    scores.at_most("megabytes", path.stat().st_size / 1e6, 10)
    scores.at_most("seconds until it is usable", opening / 1000, 2)
    scores.at_most("milliseconds for the slowest kind of redraw", max(redraws), 100)


def run(build: Path, vendor: Path, scratch: Path, scores: Scores) -> None:
    print(f"The HTML page of {EVENTS // 1_000_000}M events")
    vramscope, trace, path = build / "bin" / "vramscope", scratch / "long", scratch / "long.html"
    usage_of(vramscope, "run", "-o", trace, "--", build / "bench" / "training", EVENTS)
    usage = usage_of(vramscope, "report", "--html", path, trace)
    shutil.rmtree(trace)
    print(f"  {'writing it':<52}{usage.cpu_seconds:8.1f} s  in {usage.peak_kib // 1024} MiB")
    measure(path, vendor, scores)
