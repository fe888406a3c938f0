"""Uses dashboards in Chromium as a reader would: check_page.py BENCH_SCHED."""

import csv
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import Browser, chromium, expect

MARKUP, FORMULA, PUNCTUATION = "</script><img src=x>", "=1+1", 'a|b,"c"'
RETIRED = "_ZN4blas4goneEi"

# For each revision, its model and each kernel's cycles and spills under nak, or None if it failed.
# Under source, every kernel takes 1000 cycles.
RUNS: list[tuple[str, dict[str, tuple[int, int] | None]]] = [
    ("h1", {MARKUP: (500, 0), FORMULA: (1000, 0), PUNCTUATION: (2000, 0), RETIRED: (100, 0)}),
    ("h1", {MARKUP: (500, 0), FORMULA: None, PUNCTUATION: (2000, 0), RETIRED: (100, 0)}),
    ("h1", {MARKUP: (500, 0), FORMULA: (1000, 0), PUNCTUATION: (2000, 0)}),
    ("h1", {MARKUP: (400, 0), FORMULA: (1100, 0), PUNCTUATION: (3000, 40)}),
    ("h2", {MARKUP: (400, 0), FORMULA: (1100, 0), PUNCTUATION: (3000, 40)}),
]


def bench_sched(*words: str, given: str = "") -> str:
    return subprocess.run([sys.argv[1], *words], input=given, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def history_page(folder: Path) -> Path:
    history, page = f"--history={folder / 'history.db'}", folder / "history.html"
    for number, (model, kernels) in enumerate(RUNS):
        rows = []
        for kernel, under_nak in kernels.items():
            for scheduler, figures in ("source", (1000, 0)), ("nak", under_nak):
                cycles, spills = figures or (None, None)
                rows.append({"workload": "w.ptx", "kernel": kernel, "target": "sm_86",
                             "scheduler": scheduler, "status": "ok" if figures else "failed",
                             "cycles": cycles, "spills": spills, "registers": 40, "waves": 48,
                             "block": "256", "stall_memory": 0.75, "model": model})
        bench_sched("record", "/dev/stdin", history, f"--revision=r{number}",
                    given=json.dumps({"format": 1, "rows": rows}))
    bench_sched("dashboard", history, f"--output={page}", f"--title={MARKUP}")
    return page


def check_heat_map(browser: Browser, page: Path) -> None:
    browser.open(page)
    expect(browser.texts("h1"), [MARKUP])
    browser.click("nav a[href*=kernels]")
    browser.click("[id='heat:nak']")
    expect([row[:3] for row in browser.rows("heat")],
           [[PUNCTUATION, "1,000", "+200.0%"], [FORMULA, "1,000", "+10.0%"],
            [MARKUP, "1,000", "−60.0%"], ["blas::gone", "ended at r1", ""]])
    browser.click("[id='heat:nak']")
    expect(browser.texts(".heat a"), [MARKUP, FORMULA, PUNCTUATION, "blas::gone"])
    for name in FORMULA, PUNCTUATION, MARKUP:
        browser.type("#search", name.upper())
        expect(browser.texts(".heat a"), [name])


def check_kernel_and_links(browser: Browser, page: Path) -> None:
    browser.open(page, browser.evaluate("location.hash"))
    expect(browser.texts(".heat a"), [MARKUP])
    browser.click(".heat a")
    expect(browser.texts("h2"), [MARKUP, "Stalls", "Cycles against registers", "History of cycles"])
    assert "memory 75%" in browser.texts(".bar span")
    registers, history = browser.evaluate(
        "Object.values(Chart.instances).map(chart => chart.data.datasets.map(set => set.data))")
    expect(history, [[1000] * 5, [500, 500, 500, 400, 400]])
    expect(registers[-1][1:3], [{"x": 40.5, "y": 48}, {"x": 40.5, "y": 40}])
    expect(browser.texts("img"), [])


def check_history_and_comparison(browser: Browser) -> None:
    browser.click("nav a[href*=history]")
    expect(browser.evaluate("document.getElementById('search').value"), MARKUP.upper())
    browser.act("location.hash = 'view=history'")
    moved = f"{PUNCTUATION}+50.0%{MARKUP}−20.0%{FORMULA}+10.0%"
    expect([[row[0], *row[2:]] for row in browser.rows("steps")],
           [["r4", "source", "0%", "0", "0", "0", "0", "", "model"],
            ["r4", "nak", "0%", "0", "0", "0", "0", "", "model"],
            ["r3", "nak", "+9.7%", "1", "2", "0", "0", moved, ""],
            ["r2", "source", "0%", "0", "0", "0", "1", "blas::gonelost", ""],
            ["r2", "nak", "0%", "0", "0", "0", "1", f"blas::gonelost{FORMULA}mended", ""],
            ["r1", "nak", "0%", "0", "0", "1", "0", f"{FORMULA}newly fails", ""]])
    browser.click(".steps tr:nth-child(3) a")
    expect([row[-1] for row in browser.rows("moved")], ["+50.0%", "+10.0%", "−20.0%"])
    browser.act("location.hash = 'view=compare&from=r0&to=r4&metric=spills'")
    expect(browser.rows("moved"), [[PUNCTUATION, "nak", "0", "40", "0 → 40"]])
    expect([row[2] for row in browser.rows("fates")], ["lost", "lost"])
    assert "model changed in 6 rows" in browser.texts(".warning")[0]
    browser.act("location.hash = 'view=compare&from=r0&to=r1'")
    expect(browser.rows("fates"), [[FORMULA, "nak", "newly fails", "failed"]])
    browser.act("location.hash = 'view=compare&from=gone'")
    assert "“gone”" in browser.texts(".warning")[0]


def check_league(browser: Browser, folder: Path) -> Path:
    """The page of one file must rank schedulers as the command line does."""
    run = ["--workload=stencil", "--workload=gemm", "--grid=2", "--format=csv",
           "--scheduler=source,sethi-ullman,nak:target_free=4,16"]
    page = folder / "file.html"
    bench_sched("dashboard", "/dev/stdin", f"--output={page}", given=bench_sched(*run))
    browser.open(page)
    league = csv.DictReader(io.StringIO(bench_sched(*run, "--league")))
    expect({row[0]: [round(float(row[1].strip("%").replace("−", "-")), 1), *row[2:4]]
            for row in browser.rows("league")},
           {row["scheduler"]: [round(100 * float(row["cycles_ratio"]) - 100, 1), row["wins"],
                               row["losses"]] for row in league})
    return page


def check_counts_and_words(browser: Browser, page: Path) -> None:
    for view in "league", "kernels", "history", "compare":
        browser.open(page, f"#view={view}")
        assert browser.texts(".note")[0].startswith("3 launches in r4"), browser.texts(".note")
        browser.type("#search", "no such kernel")
        expect((browser.texts(".note"), browser.texts("td")), (["No kernel matches."], []))
    browser.open(page, "#view=league&revision=r0")
    expect(browser.texts(".verdict"),
           ["nak wins: it takes 43.8% fewer cycles than source, the baseline."])
    browser.open(page, "#view=league")
    expect(browser.texts(".verdict"),
           ["source, the baseline, wins: it takes 8.8% fewer cycles than nak, the runner-up."])
    expect(browser.evaluate("[1 - 1e-15, 0.99999, 0.9999].map(percentText)"),
           ["0%", "<0.01%", "−0.01%"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        page = history_page(Path(name))
        check_heat_map(browser, page)
        check_kernel_and_links(browser, page)
        check_history_and_comparison(browser)
        check_counts_and_words(browser, page)
        other = check_league(browser, Path(name))
        expect(browser.complaints(), [])
        expect(browser.requests(), {page.as_uri(), other.as_uri()})


if __name__ == "__main__":
    main()
