#!/usr/bin/env python3
"""Measures what `search` gains on finished code, on the file that it writes.

    tools/check_search.py build/matrix/gfx942/suite.csv build/searched --skip=layer_norm,rms_norm

For each row of the suite it writes the searched code into the folder, and reads it again. Both
files then run under --noise, with a seed that the search has not seen. With --whole-chip the cycles
are those of --cores=all, which has far smaller errors, and takes minutes for each kernel.
"""
import argparse
import csv
import io
import subprocess
from pathlib import Path
from statistics import geometric_mean

Row = dict[str, str]


def run(program: str, suite: Path, row: Row, *words: str) -> str:
    """Runs one row. It goes into a file beside the suite, since its paths start there."""
    one = suite.with_name(f".{suite.name}.{Path(row['workload']).stem}.csv")
    with one.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(row))
        writer.writeheader()
        writer.writerow(row)
    try:
        return subprocess.run([program, *words, f"--suite={one}", "--jobs=1"],
                              stdout=subprocess.PIPE, text=True, check=True).stdout
    finally:
        one.unlink()


def compare(args: argparse.Namespace, row: Row) -> tuple[float, float]:
    """Prints a line for the kernel, and returns the ratio of its cycles, and the error of that."""
    name = Path(row["workload"])
    written = args.folder.resolve() / name.name
    form = "cubin" if name.suffix == ".cubin" else "asm"
    run(args.program, args.suite, row, "emit", f"--as={form}", f"--scheduler={args.scheduler}",
        f"--output={written}")
    if written.read_bytes() == (args.suite.parent / name).read_bytes():
        print(f"{name.stem:24} unchanged", flush=True)
        return 1, 0

    def both(*words: str) -> list[Row]:
        return [next(csv.DictReader(io.StringIO(run(
            args.program, args.suite, each, "--scheduler=source", "--format=csv", "--seed=1",
            *words))))
            for each in (row, row | {"workload": str(written)})]

    sampled = both("--noise=5")
    old, new = both("--cores=all") if args.whole_chip else sampled
    ratio = int(new["cycles"]) / int(old["cycles"])
    error = (int(old["cycles_error"]) + int(new["cycles_error"])) / int(old["cycles"])
    reruns = [[int(each) for each in side["noise_cycles"].split("|")] for side in sampled]
    wins = sum(after < before for before, after in zip(*reruns))
    left = 1 - int(new["lower_bound"]) / int(new["cycles"])
    print(f"{name.stem:24} {ratio - 1:+7.1%} ±{error:.1%}   faster in {wins} of 5 reruns   "
          f"at most {left:.0%} left", flush=True)
    return ratio, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", default="bench_sched")
    parser.add_argument("--scheduler", default="search")
    parser.add_argument("--whole-chip", action="store_true")
    parser.add_argument("--skip", default="", help="names of kernels, with commas between them")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with args.suite.open(newline="") as file:
        rows = [row for row in csv.DictReader(file)
                if Path(row["workload"]).stem not in args.skip.split(",")]
    results = [compare(args, row) for row in rows]
    every = geometric_mean(ratio for ratio, _ in results)
    certain = geometric_mean(ratio if abs(ratio - 1) > error else 1 for ratio, error in results)
    print(f"{len(rows)} kernels: {every - 1:+.1%}, or {certain - 1:+.1%} if ties count as none")


if __name__ == "__main__":
    main()
