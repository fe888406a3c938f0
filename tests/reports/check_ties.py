"""Reads the page that dashboard_test.cc wrote, in Chromium: check_ties.py PAGE."""

import sys
from pathlib import Path

from browser import Browser, chromium, expect


def check_league(browser: Browser) -> None:
    # Without c, y's mean is the root of 1.1 * 0.95, and its error half of a's 10%.
    expect([row[:6] for row in browser.rows("league")],
           [["x", "0%", "0", "0", "3", ""], ["y", "+2.2%", "1", "0", "1", "±5.0%"]])
    expect(browser.texts(".league .tie"), ["+2.2%"])
    expect(browser.texts(".league .worse"), [])
    notes = " ".join(browser.texts(".note"))
    assert "other work: 1 launch for y." in notes, notes
    expect(browser.texts(".verdict"), ["No scheduler wins: x and y tie for first place."])
    browser.act("location.hash = 'view=league&baseline=y'")
    assert "1 launch for all" in " ".join(browser.texts(".note"))


def check_heat_map(browser: Browser) -> None:
    browser.act("location.hash = 'view=kernels'")
    expect(browser.rows("heat"), [["a", "1,000", "+10.0%", "+10.0%"],
                                  ["b", "1,000", "−5.0%", "+5.3%"],
                                  ["c", "1,000", "10other work", "0%"]])
    expect(browser.texts(".heat .tie"), ["+10.0%", "+10.0%"])
    expect(browser.texts(".heat .better, .heat .worse"), ["−5.0%"])
    browser.act("location.hash = 'view=kernels&metric=l1_hit_rate&search=a'")
    expect(browser.rows("heat")[0][1], "0.875")


def check_history_and_comparison(browser: Browser) -> None:
    browser.act("location.hash = 'view=history'")
    expect([row[2:9] for row in browser.rows("steps")],
           [["y", "+2.2%", "1", "0", "0", "0", "b−5.0%"]])
    expect(browser.texts(".steps .tie"), ["+2.2%"])
    browser.act("location.hash = 'view=compare'")
    expect(browser.rows("totals"), [["cycles", "5,000", "5,050", "+1.0%", "+0.9%", "1", "0", "1"]])
    expect(browser.texts(".totals .tie"), ["+1.0%", "+0.9%"])
    expect(browser.rows("moved"), [["b", "y", "1,000", "950", "−5.0%"]])
    assert "1 row that did other work" in browser.texts(".warning")[0]
    browser.act("location.hash = 'view=compare&metric=l1_hit_rate'")
    assert ["l1_hit_rate", "0.75", "0.75"] in [row[:3] for row in browser.rows("totals")]


def check_kernel(browser: Browser) -> None:
    browser.act("location.hash = 'view=kernel&kernel=a'")
    expect(browser.texts(".memory th"), ["scheduler", "dram_bytes", "l1_hit_rate", "l2_hit_rate"])
    expect(browser.rows("memory"), [["x", "4,096", "87.5%", "0.0%"], ["y", "", "", ""]])
    expect([row[:4] for row in browser.rows("figures")],
           [["x", "1,000", "±5.0%", "0%"], ["y", "1,100", "±5.0%", "+10.0%"]])
    expect(browser.texts(".figures .tie"), ["0%", "+10.0%"])
    expect(browser.rows("steps"), [])
    expect(browser.evaluate("Object.values(Chart.instances).map(chart => "
                            "errorRanges(chart.data.datasets[1]).map(bar => [bar.low, bar.high]))"),
           [[[1045, 1155]], [[950, 1050], [1045, 1155]]])
    browser.act("location.hash = 'view=kernel&kernel=c'")
    expect([row[:3] for row in browser.rows("figures")],
           [["yother work", "10", ""], ["x", "1,000", "0%"]])


def main() -> None:
    with chromium() as browser:
        browser.open(Path(sys.argv[1]))
        check_league(browser)
        check_heat_map(browser)
        check_history_and_comparison(browser)
        check_kernel(browser)
        expect(browser.complaints(), [])


if __name__ == "__main__":
    main()
