"""One Dask worker, two, and no cluster, on ten days of taxi data. See docs/cluster.md."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks import workloads
from benchmarks.run import RULES, TAXI_DAY, holdtrue
from benchmarks.timing import Race

TARGET = 0.7
ONE, TWO = "--cluster local:1 --jobs 1", "--cluster local:2 --jobs 1"


def findings_and_counts(output: str) -> tuple[str, ...]:
    """Only one process names suspects in its summary."""
    *findings, summary = output.splitlines()
    return *findings, str([(rule["name"], rule["violations"]) for rule in json.loads(summary)["evidence"]["rules"]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks"), help="where the inputs are kept")
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many runs (default: 3)")
    options = parser.parse_args()
    folder = options.data.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    data = workloads.taxis(folder, 10 * TAXI_DAY)
    ways = (ONE, TWO, "--jobs 1", "--jobs 2")
    sides = {
        way: holdtrue(folder, RULES / "taxi.py", data, "--format=jsonl", "--limit=3", *way.split()) for way in ways
    }
    with tempfile.TemporaryDirectory() as cache:
        Race(options.rounds, cache)(*sides.values())
    if len({findings_and_counts(side.output) for side in sides.values()}) > 1:
        sys.exit("the outputs differ")
    for way, side in sides.items():
        print(f"{way:28}{side.seconds:6.1f} s   ({min(side.times):.1f} to {max(side.times):.1f})")
    ratio = sides[TWO].seconds / sides[ONE].seconds
    print(f"two workers take {ratio:.2f}x the time of one; the target is at most {TARGET}")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
