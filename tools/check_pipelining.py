#!/usr/bin/env python3
"""Measures --pass=modulo-schedule on the kernels under a folder that wait in an inner loop.

The kernels are chosen from runs of `source` without the pass, by one rule:

- `explain` finds no resource busy for more than half of the cycles; and
- of the time that it charges to the costliest instructions, more than half is in loops that
  contain no other loop.

A kernel that the pass declines counts as no gain, and so does a gain within the sum of the two
rows' errors. A loss counts in full, however small.
"""

import argparse
import csv
import io
import re
import statistics
import subprocess
import sys
from pathlib import Path

Row = dict[str, str]
Graph = dict[str, list[str]]

MOST_BUSY = 0.5
LEAST_IN_LOOPS = 0.5


def output_of(options: argparse.Namespace, *arguments: str) -> str:
    command = [options.program, *arguments, f"--target={options.target}", "--scheduler=source"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def rows_of(options: argparse.Namespace, *arguments: str) -> list[Row]:
    table = output_of(options, *arguments, "--format=csv", f"--jobs={options.jobs}")
    return list(csv.DictReader(io.StringIO(table)))


def name_kernel(options: argparse.Namespace, row: Row) -> list[str]:
    return [f"--workload={options.folder / row['workload']}",
            f"--kernel=^{re.escape(row['kernel'])}$"]


def reachable(graph: Graph, start: str, within: set[str]) -> set[str]:
    """The blocks that one or more edges lead to from `start`."""
    seen: set[str] = set()
    work = [start]
    while work:
        fresh = set(graph[work.pop()]) & within - seen
        seen |= fresh
        work += fresh
    return seen


def innermost_blocks(graph: Graph, blocks: list[str]) -> set[str]:
    """Finds each cycle among the blocks, and looks for others in it without its first block."""
    reach = {block: reachable(graph, block, set(blocks)) for block in blocks}
    found: set[str] = set()
    for header in blocks:
        loop = [block for block in blocks if block in reach[header] and header in reach[block]]
        if loop and loop[0] == header:
            found |= innermost_blocks(graph, loop[1:]) or set(loop)
    return found


def inner_loop_lines(text: str) -> set[str]:
    """The input's lines that a kernel in the text form has in its innermost loops."""
    graph: Graph = {}
    lines: dict[str, set[str]] = {}
    block = ""
    for line in text.splitlines():
        if label := re.fullmatch(r"(\S+):", line):
            block = label[1]
            graph[block], lines[block] = [], set()
        elif line.startswith("  -> "):
            graph[block] = line[5:].split(", ")
        elif block:
            lines[block].update(re.findall(r"\bline=(\d+)", line))
    return {line for block in innermost_blocks(graph, list(graph)) for line in lines[block]}


def is_chosen(options: argparse.Namespace, row: Row) -> bool:
    # The lower bound is one resource's busy time, so this only saves asking `explain`.
    if row["status"] != "ok" or int(row["lower_bound"]) > MOST_BUSY * int(row["cycles"]):
        return False
    lines = inner_loop_lines(output_of(options, "emit", *name_kernel(options, row), "--as=text"))
    if not lines:
        return False
    facts = rows_of(options, "explain", *name_kernel(options, row))
    busiest = max(float(fact["value"]) for fact in facts if fact["section"] == "resource")
    costs = [(float(fact["value"]), fact["line"]) for fact in facts if fact["section"] == "cost"]
    in_loops = sum(share for share, line in costs if line in lines)
    return busiest <= MOST_BUSY and in_loops > LEAST_IN_LOOPS * sum(share for share, _ in costs)


def counted_ratio(before: Row, after: Row) -> float:
    gain = int(before["cycles"]) - int(after["cycles"])
    if 0 < gain <= int(before["cycles_error"]) + int(after["cycles_error"]):
        return 1
    return int(after["cycles"]) / int(before["cycles"])


def report(options: argparse.Namespace, chosen: list[Row]) -> None:
    ratios = []
    for row in chosen:
        kernel = name_kernel(options, row)
        [before] = rows_of(options, *kernel)
        [after] = rows_of(options, *kernel, f"--pass={options.choice}")
        ratios.append(counted_ratio(before, after))
        changes = [f"{name} {before[name]:>8} -> {after[name]:<8}"
                   for name in ("cycles", "executed", "registers")]
        print(f"{ratios[-1]:.3f}", *changes, row["workload"], row["kernel"], flush=True)
    print(f"{len(ratios)} kernels: {sum(ratio < 1 for ratio in ratios)} gain,",
          f"{sum(ratio > 1 for ratio in ratios)} lose;",
          f"the geometric mean saves {1 - statistics.geometric_mean(ratios):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="searched for kernels")
    parser.add_argument("--program", default="bench_sched", help="the path of bench_sched")
    parser.add_argument("--target", default="sm_86")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--pass", dest="choice", default="modulo-schedule")
    parser.add_argument("--results", type=Path,
                        help="the folder's rows for `source` on the target, if you have them")
    parser.add_argument("--chosen", type=Path,
                        help="a file that keeps the choice of kernels from one run to the next")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    try:
        if options.chosen and options.chosen.exists():
            chosen = list(csv.DictReader(io.StringIO(options.chosen.read_text())))
        else:
            rows = (list(csv.DictReader(io.StringIO(options.results.read_text())))
                    if options.results
                    else rows_of(options, f"--workload={options.folder}", "--keep-going"))
            chosen = [row for row in rows if is_chosen(options, row)]
            if options.chosen:
                with options.chosen.open("w", newline="") as file:
                    writer = csv.DictWriter(file, ["workload", "kernel"], extrasaction="ignore")
                    writer.writeheader()
                    writer.writerows(chosen)
        if not chosen:
            sys.exit("check_pipelining: no kernel meets the rule")
        report(options, chosen)
    except subprocess.CalledProcessError as problem:
        sys.exit(f"check_pipelining: {problem}\n{problem.stderr}")
    except OSError as problem:
        sys.exit(f"check_pipelining: {problem}")


if __name__ == "__main__":
    main()
