"""Finds its way through a dashboard, on screens of each size: check_navigation.py BENCH_SCHED."""

import json
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl

from browser import Browser, chromium, expect
from check_page import bench_sched

CUTLASS = Path(__file__).with_name("cutlass_names.txt").read_text().split()
KERNELS = ["_ZN3fwd6kernelEPf", "_ZN3bwd6kernelEPf", *CUTLASS, "x" * 2000]
SCHEDULERS = ["source", "nak", "max-occupancy", "critical-path", "sethi-ullman", "max-ilp"]
# Each has its branch, and how much slower nak is on sm_90.
REVISIONS = {"m0": ("main", 0), "m1": ("main", 100), "fix": ("topic", 300), "m2": ("main", 200)}


def make_page(folder: Path) -> Path:
    history, page = f"--history={folder / 'history.db'}", folder / "page.html"
    for revision, (branch, slower) in REVISIONS.items():
        rows = [{"workload": "w.cubin", "kernel": kernel, "target": target, "scheduler": scheduler,
                 "cycles": 1000 + (slower if (scheduler, target) == ("nak", "sm_90") else 0),
                 "registers": 40, "waves": 48, "block": "256", "stall_memory": 0.14,
                 "stall_bank": 0.002, "stall_unit": 0.3 + slower / 1000}
                for kernel in KERNELS for target in ("sm_80", "sm_90") for scheduler in SCHEDULERS]
        bench_sched("record", "/dev/stdin", history, f"--revision={revision}", f"--branch={branch}",
                    given=json.dumps({"format": 1, "rows": rows}))
    bench_sched("dashboard", history, f"--output={page}")
    return page


def choices(browser: Browser) -> dict[str, str]:
    return dict(browser.evaluate(
        "[...document.querySelectorAll('select, input')].map(one => [one.id, one.value])"))


def check_links_keep_choices(browser: Browser, page: Path) -> None:
    kept = {"search": "kernel", "target": "sm_90", "metric": "registers", "revision": "m1"}
    browser.open(page, "#view=kernels&" + "&".join(f"{key}={kept[key]}" for key in kept))
    for view in "league", "history", "compare", "kernels":
        browser.click(f"[id='tab:{view}']")
        if view == "compare":
            expect((choices(browser)["from"], choices(browser)["to"]), ("m0", "m1"))
    assert kept.items() <= choices(browser).items(), choices(browser)
    browser.click(".heat .name")
    browser.click("[id='tab:kernels']")
    assert kept.items() <= choices(browser).items(), choices(browser)

    browser.open(page, "#view=league")
    browser.act("document.querySelectorAll('.league')[1].querySelector('td a').click()")
    expect(choices(browser)["target"], "sm_90")


def check_links_open_their_run(browser: Browser, page: Path) -> None:
    for view, link, revision, cycles, stall in [
            ("compare&from=m1&to=fix", ".moved .name", "fix", "1,300", "60.0%"),
            ("history", ".steps tr:last-child .name", "m1", "1,100", "40.0%")]:
        browser.open(page, f"#view={view}")
        browser.click(link)
        expect(dict(parse_qsl(browser.evaluate("location.hash")))["revision"], revision)
        expect(browser.rows("figures")[-1][:2], ["nak", cycles])
        expect(browser.rows("shares")[-1][2:], ["14.0%", stall, "0.2%"])
        expect(browser.texts(".warning"), [])
    browser.open(page, "#view=history")
    expect(len(browser.texts(".steps tr:last-child .name")), 3)
    browser.click(".steps tr:last-child summary")
    expect(len(browser.texts(".steps tr:last-child .name")), len(KERNELS))


def check_names(browser: Browser, page: Path) -> None:
    browser.open(page, "#view=kernels&target=sm_90")
    for word in "fwd::kernel", "bwd::kernel":
        browser.type("#search", word)
        expect(browser.texts(".heat .name:not(.quiet)"), [word])
    browser.type("#search", "cutlass::epilogue")  # Only the full names have it.
    names = browser.texts(".heat .name:not(.quiet)")
    assert len(set(names)) == 2 and all(len(name) <= 120 for name in names), names
    assert all(name.startswith("cutlass::device_kernel<") for name in names), names


def check_screens(browser: Browser, page: Path) -> None:
    browser.open(page)
    kernel = "kernel&workload=w.cubin&target=sm_90&kernel="
    for _ in browser.screens():
        for view in "league", "history", "compare", kernel + CUTLASS[0], kernel + KERNELS[-1]:
            browser.act(f"location.hash = 'view={view}'")
            browser.audit()
            if view.startswith(kernel):
                assert browser.evaluate("document.querySelector('.figures').offsetTop") < 450
        browser.act("location.hash = 'view=kernels'")
        browser.act("document.querySelector('.heat').scrollLeft = 1000")
        left = browser.evaluate("document.querySelector('.heat .name').getBoundingClientRect().x")
        assert left > 0, "the names have scrolled away"


def check_keyboard(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.tab_to("[id='tab:kernels']")
    browser.press("Enter")
    assert browser.focused("[id='tab:kernels'][aria-current]")
    browser.tab_to("[id='heat:nak']")
    browser.press("Enter")
    assert browser.focused("[aria-sort] > [id='heat:nak']")
    browser.tab_to(".heat tr:nth-child(2) .name")
    browser.press("Enter")
    assert browser.focused("#view") and browser.texts("h2.kernel")
    browser.act("new Promise(done => { onhashchange = done; history.back(); })")
    assert browser.focused(".heat tr:nth-child(2) .name")
    browser.open(page, "#view=league")
    browser.tab_to("[id='league:wins+']")
    browser.press("Enter")
    assert browser.focused("[id='league:wins+']")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        page = make_page(Path(name))
        check_links_keep_choices(browser, page)
        check_links_open_their_run(browser, page)
        check_names(browser, page)
        check_keyboard(browser, page)
        check_screens(browser, page)
        expect(browser.complaints(), [])


if __name__ == "__main__":
    main()
