"""Uses the pages that `explain` writes, in Chromium: check_kernel_page.py BENCH_SCHED."""

import csv
import io
import re
import tempfile
from pathlib import Path

from browser import Browser, chromium, expect
from check_navigation import CUTLASS
from check_page import MARKUP, bench_sched

SOURCE = ["float total = 0;", "for (int i = 0; i < 24; ++i) {",
          f"  float value = x[i * 4096];  // {MARKUP}", "  total = chain(total) + value;", "}"]
LOAD = ".loc 1 3 0\nld.global.f32 %f2, [%rd1];\n.loc 1 4 0\n"
CHAIN = "".join(f"fma.rn.f32 %f1, %f1, %f1, 0f4{step}000000;\n" for step in range(6))


def ptx(body: str) -> str:
    return f""".version 8.0
.target sm_80
.address_size 64
.file 1 "sum.cu"
.visible .entry {CUTLASS[0]}(.param .u64 x) {{
.reg .pred %p1; .reg .b32 %r<3>; .reg .f32 %f<3>; .reg .b64 %rd<3>;
.loc 1 1 0
ld.param.u64 %rd1, [x];
cvta.to.global.u64 %rd1, %rd1;
mov.u32 %r2, %tid.x;
mul.wide.u32 %rd2, %r2, 4;
add.s64 %rd1, %rd1, %rd2;
mov.f32 %f1, 0f00000000;
mov.u32 %r1, 0;
LOOP:
.pragma "nounroll";
.loc 1 4 0
{body}add.f32 %f1, %f1, %f2;
.loc 1 2 0
add.s64 %rd1, %rd1, 16384;
add.s32 %r1, %r1, 1;
setp.lt.s32 %p1, %r1, 24;
@%p1 bra LOOP;
st.global.f32 [%rd1], %f1;
ret;
}}
"""


def explain(page: Path, *options: str) -> Path:
    bench_sched("explain", "--grid=2", "--block=64", *options, f"--output={page}")
    return page


def builds(folder: Path) -> list[str]:
    """Two builds of one kernel. In the second, the load comes late."""
    for name, body in ("early", LOAD + CHAIN), ("late", CHAIN + LOAD):
        (folder / name).mkdir()
        (folder / name / "sum.ptx").write_text(ptx(body))
        (folder / name / "sum.cu").write_text("\n".join(SOURCE))
    return [f"--workload={folder / name / 'sum.ptx'}" for name in ("early", "late")]


def current(browser: Browser) -> str:
    """The run and the opcode of the listing's cursor."""
    return str(browser.evaluate("""{
      const cell = byId(byId('listing').getAttribute('aria-activedescendant'));
      cell.id[5] + ' ' + cell.querySelector('b').textContent; }"""))


def check_listing(browser: Browser) -> None:
    name, = browser.texts("h1")
    assert name.startswith("cutlass::device_kernel<") and len(name) <= 120, name
    assert "more cycles than A" in browser.texts(".verdict")[0]
    assert "6 places later" in browser.texts(".moves td.message")[0]
    expect(["cycles an iteration" in text for text in browser.texts(".loops h3")], [True, True])
    assert "#2" not in browser.texts("#why .note")[0]
    expect(browser.texts(".moved b"), ["load", "load"])
    expect((len(browser.texts(".slab path")), browser.texts(".own")), (1, []))
    expect(browser.texts(".sources td.code"), SOURCE)
    expect(browser.texts("img"), [])

    # It opens on the costliest stall.
    expect(current(browser), "B fadd")
    assert re.fullmatch(r"memory \d+ for load \(A\d+\)", browser.texts("#detail .entry")[0])
    expect(browser.texts(".sources .selected td.code"), [SOURCE[3]])
    browser.tab_to("#listing")
    browser.press("w")
    expect(current(browser), "B load")
    detail = browser.texts("#detail")[0]
    assert all(text in detail for text in ("6 later", "ld.global.f32 %f2", MARKUP)), detail
    for key, reached in [("ArrowUp", "B ffma"), ("m", "B load"), ("ArrowLeft", "A load"),
                         ("ArrowDown", "A ffma"), ("End", "A exit"), ("s", "B fadd")]:
        browser.press(key)
        expect(current(browser), reached)
    browser.press("/", *"store")
    expect((current(browser), browser.texts("#found")), ("A store", ["match 1 of 2"]))
    browser.press("Enter")
    expect(current(browser), "B store")
    browser.act("byId('show').focus()")
    browser.press("ArrowDown")
    expect((current(browser), browser.texts(".gap")), ("A store", []))
    browser.press("ArrowUp")


def check_timeline(browser: Browser) -> None:
    # In an iteration, the watched wave issues each instruction of the loop once, and never rests.
    iterations = browser.evaluate("""TIMELINE.parts.map(
        ({run, excerpt, lanes}) => {
          const {starts, ends, causes, lines} = lanes.find((lane) => lane.watched);
          const inside = [...starts.keys()].filter(
            (i) => starts[i] >= 0 && starts[i] < excerpt.length);
          return [inside.filter((i) => causes[i] === 0).map((i) => lines[i]),
            run.loops[0].lines.map((line) => line.index),
            sum(inside.map((i) => ends[i] - starts[i])), excerpt.length];
        })""")
    for issued, listed, covered, length in iterations:
        expect((issued, covered), (listed, length))
    early, late = browser.evaluate("TIMELINE.parts.map((part) => part.excerpt.length)")
    assert early < late, (early, late)

    browser.tab_to("#lanes")
    whole = browser.evaluate("TIMELINE.cycles")
    browser.press("+", "+")
    expect(browser.evaluate("TIMELINE.cycles"), whole / 4)
    browser.press("0", "ArrowRight")
    assert "A, wave 0, cycle 0: issues load" in browser.texts("#readout")[0]
    browser.press("Enter")
    expect(current(browser), "A load")
    browser.press("ArrowDown")
    assert "busy" in browser.texts("#readout")[0]
    browser.act("select(LISTING.byCost[0])")
    browser.click("#find-selected")
    browser.act("byId('lanes').focus()")
    browser.press("ArrowLeft")
    readout = browser.texts("#readout")[0]
    assert all(text in readout for text in ("B, wave 0", "memory", "for load")), readout


def check_pointer(browser: Browser) -> None:
    browser.act("TIMELINE.view(...TIMELINE.limits); byId('lanes').scrollIntoView()")
    x, y = browser.evaluate("""{
      const {x, y, width} = byId('lanes').getBoundingClientRect();
      [x + width / 2, y + TIMELINE.lanes[0].y + 5]; }""")

    def mouse(kind: str, shift: int = 0, **more: float | str) -> None:
        browser.call("Input.dispatchMouseEvent", type=kind, x=x + shift, y=y, **more)
        browser.act("")

    for kind in "mousePressed", "mouseReleased":
        mouse(kind, button="left", clickCount=1)
    expect(current(browser), "A fadd")  # The stall that was clicked holds it up.
    whole = browser.evaluate("TIMELINE.cycles")
    mouse("mouseWheel", deltaX=0, deltaY=-60, modifiers=2)
    assert browser.evaluate("TIMELINE.cycles") < whole
    start = browser.evaluate("TIMELINE.from")
    for kind, shift in ("mousePressed", 0), ("mouseMoved", -50), ("mouseReleased", -50):
        mouse(kind, shift, button="left")
    assert browser.evaluate("TIMELINE.from") > start


def check_screens(browser: Browser, page: Path) -> None:
    browser.open(page, "#line=A3")
    expect(browser.texts(".current .number"), ["3"])
    for _ in browser.screens():
        browser.act("document.querySelectorAll('details').forEach(one => { one.open = false; })")
        assert browser.evaluate("document.querySelector('.figures').offsetTop") < 450
        browser.act("document.querySelectorAll('details').forEach(one => { one.open = true; })")
        assert browser.evaluate("""[...document.querySelectorAll('.slab .instruction b')].every(
          (name) => name.offsetWidth <= name.parentNode.offsetWidth)"""), "an opcode is cut"
        assert browser.evaluate("""[...document.querySelectorAll('canvas')].every((canvas) => {
          const {width, height, clientWidth} = canvas;
          const blank = el('canvas', {width, height}).toDataURL();
          return clientWidth === 0 || (width === clientWidth && canvas.toDataURL() !== blank);
        })"""), "a canvas is blank"


def long_page(folder: Path) -> Path:
    return explain(folder / "long.html", "--workload=random:instructions=20000:loops=0:branches=0",
                   "--scheduler=source,random")


def check_long_listing(browser: Browser, page: Path) -> None:
    """What is drawn depends on the screen, and not on the kernel's length."""
    browser.open(page)
    browser.act("byId('listing').focus()")
    browser.press("End")
    assert int(browser.texts(".current .number")[0]) >= 20000
    assert browser.evaluate("document.querySelectorAll('*').length") < 5000
    browser.audit()


def check_dashboard(browser: Browser, folder: Path, workloads: list[str]) -> None:
    """Each build explains its own side, and the dashboard leads to the page of both."""
    history, why = f"--history={folder / 'history.db'}", folder / "why #1"
    cycles = []
    for revision, workload, pages in zip("ab", workloads, (
            [f"--output={folder / 'old'}"], [f"--against={folder / 'old'}", f"--output={why}"])):
        options = [workload, "--grid=2", "--block=64", "--scheduler=source"]
        results = folder / f"{revision}.csv"
        bench_sched(*options, f"--output={results}")
        bench_sched("record", str(results), history, f"--revision={revision}")
        bench_sched("explain", *options, f"--rows={results}", *pages)
        cycles += [f"{int(row['cycles']):,}"
                   for row in csv.DictReader(io.StringIO(results.read_text()))]
    bench_sched("dashboard", history, f"--pages={why}", f"--output={folder / 'index.html'}")
    browser.open(folder / "index.html", "#view=compare")
    expect(browser.texts(".moved .why"), ["why"])
    browser.click(".moved .name")
    expect(browser.texts("a.page"),
           [f"source, {cycles[0]} cycles against source, {cycles[1]} cycles"])
    browser.follow("a.page")
    expect([row[1] for row in browser.rows("figures")], cycles)
    expect(browser.texts(".moved b"), ["load", "load"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        workloads = builds(folder)
        page = explain(folder / "why.html", *workloads)
        browser.open(page)
        check_listing(browser)
        check_timeline(browser)
        check_pointer(browser)
        check_screens(browser, page)
        single = explain(folder / "one.html", workloads[0])
        browser.open(single)
        browser.audit()
        expect(browser.texts(".moved, .own, .run"), [])
        expect(browser.requests(), {page.as_uri(), single.as_uri()})
        check_dashboard(browser, folder, workloads)
        check_long_listing(browser, long_page(folder))
        expect(browser.complaints(), [])


if __name__ == "__main__":
    main()
