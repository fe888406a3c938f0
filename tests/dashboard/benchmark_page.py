"""Measures the dashboard of a long history: benchmark_page.py BENCH_SCHED (docs/dashboard.md)."""

import argparse
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from browser import chromium

SCHEDULERS = ["source", "nak", "critical-path", "max-occupancy"]
STALLS = ["dependency", "memory", "shared", "barrier", "unit", "not_selected"]
# The range of each figure over the kernels.
FIGURES = {"cycles": (10**4, 10**7), "latency": (10**3, 10**5), "lower_bound": (10**3, 10**4),
           "registers": (16, 200), "peak_live": (12, 200), "waves": (8, 64), "spills": (0, 40),
           "fills": (0, 60), "instructions": (50, 5000), "executed": (100, 10**5)}
HEADER = ["workload", "kernel", "target", "scheduler", "block", "model", *FIGURES,
          *(f"stall_{cause}" for cause in STALLS)]
VIEWS = ["league", "kernels", "history", "compare",
         "kernel&workload=file0.ptx&kernel=kernel0&target=sm_80"]


def runs(kernels: int, revisions: int, changing: float) -> Iterator[str]:
    """Result files. When a row changes, each of its figures moves by up to 5%."""
    draw = random.Random(0)
    rows = {f"file{k // 4}.ptx,kernel{k},sm_80,{scheduler},256":
            [draw.uniform(*limits) for limits in FIGURES.values()]
            for k in range(kernels) for scheduler in SCHEDULERS}
    cells: dict[str, str] = {}
    for revision in range(revisions):
        for key, row in rows.items():
            if revision == 0 or draw.random() < changing:
                row[:] = [figure * draw.uniform(0.95, 1.05) for figure in row]
                cells[key] = ",".join([*(f"{figure:.0f}" for figure in row),
                                       *(f"{draw.random() / 6:.6f}" for _ in STALLS)])
        yield "\n".join([",".join(HEADER),
                         *(f"{key},h{revision // 50},{text}" for key, text in cells.items())])


def time_views(page: Path) -> None:
    """Each in a new browser. The renderer's CPU time is the figure that a busy machine spares."""
    for view in VIEWS:
        with chromium() as browser:
            browser.call("Performance.enable")
            start = time.perf_counter()
            browser.open(page, f"#view={view}")
            seconds = time.perf_counter() - start
            metrics = {metric["name"]: metric["value"]
                       for metric in browser.call("Performance.getMetrics")["metrics"]}
            assert browser.texts("td") and not browser.complaints()
        print(f"{view.split('&')[0]}: {seconds:.1f} s, {metrics['ProcessTime']:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--kernels", type=int, default=1000)
    parser.add_argument("--revisions", type=int, default=200)
    parser.add_argument("--changing", type=float, default=0.25,
                        help="the share of rows that each revision changes")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        history, page = Path(folder, "history.db"), Path(folder, "page.html")
        for revision, rows in enumerate(runs(options.kernels, options.revisions, options.changing)):
            subprocess.run([options.program, "record", "/dev/stdin", f"--history={history}",
                            f"--revision=r{revision}"], input=rows, text=True, check=True)
        subprocess.run([options.program, "dashboard", f"--history={history}", f"--output={page}"],
                       check=True)
        print(f"page: {page.stat().st_size / 1e6:.1f} MB")
        time_views(page)


if __name__ == "__main__":
    main()
