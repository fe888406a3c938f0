"""Measures the page of a long kernel: benchmark_kernel_page.py BENCH_SCHED.

All times are CPU time, which a busy machine spares. An action's is that of the main thread, up to
the next frame.
"""

import tempfile
from pathlib import Path

from browser import Browser, chromium
from check_kernel_page import long_page

ACTIONS = {
    "select the next line": "select(lineNear(SELECTION.line.row + 1, 0))",
    "jump to the next stall": "LISTING.step(LISTING.byCost, 1, 'stall')",
    "search": "LISTING.words = ['load']; LISTING.stepMatch(1)",
    "draw the timeline": "byId('lanes').scrollIntoView(); TIMELINE.view(...TIMELINE.limits)",
}
REPEATS = 20


def metric(browser: Browser, name: str) -> float:
    return float(next(one["value"] for one in browser.call("Performance.getMetrics")["metrics"]
                      if one["name"] == name))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = long_page(Path(folder))
        browser.call("Performance.enable")
        browser.open(page)
        print(f"{page.stat().st_size / 1e6:.1f} MB,",
              browser.evaluate("RUNS.map((run) => run.lines.length)"), "instructions")
        print(f"open: {metric(browser, 'ProcessTime'):.1f} s")
        browser.act("byId('code').scrollIntoView()")
        for name, script in ACTIONS.items():
            start = metric(browser, "ThreadTime")
            for _ in range(REPEATS):
                browser.act(script)
            print(f"{name}: {1000 * (metric(browser, 'ThreadTime') - start) / REPEATS:.0f} ms")
        assert not browser.complaints()


if __name__ == "__main__":
    main()
