"""Measure `holdtrue requirements` on generated plants, on an idle machine.

    python -m benchmarks.requirements.speed [--spot PYTHON]

Spot is compared only if that Python can import it. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.requirements import plants
from benchmarks.timing import Race, Side
from holdtrue import requirements

COMMAND = (sys.executable, "-m", "holdtrue", "requirements")
SPOT_SECONDS = 60
ONE_CONFLICT_EACH = ("--only=conflict", "--max-conflicts=0")
DICT_READER = "import csv, sys\nfor row in csv.DictReader(open(sys.argv[1], newline='')): pass"

Row = tuple[str, str, str, bool]  # the work, the result, its target, and whether that was met


def beside_spot(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    if subprocess.run([options.spot, "-c", "import spot"], capture_output=True, check=False).returncode:
        yield "beside Spot", f"not run: {options.spot} cannot import spot", "", True
        return
    for size, target in ((10, 0), (20, 50)):
        rows = plants.plant(size)
        ours, blocked = solver_time(plants.write_sheet(folder / "plant.csv", rows), options.rounds)
        never = [(f"never-{name}", trigger, "false", "", "", "", "") for name, trigger, *_ in rows]
        sheet, formulas = plants.write_sheet(folder / "spot.csv", rows + never), folder / "spot.ltl"
        subprocess.run([*COMMAND, "export", sheet, "--to=ltl", "-o", formulas], check=True, capture_output=True)
        try:
            script = Path(__file__).with_name("spot_verdicts.py")
            spot = json.loads(subprocess.check_output([options.spot, script, formulas], timeout=SPOT_SECONDS))
            if set(spot["blocked"]) != blocked:
                sys.exit(f"holdtrue found {sorted(blocked)} blocked, but Spot {spot['blocked']}")
            seconds, theirs = spot["seconds"], f"Spot {spot['version']} {spot['seconds']:.3f} s:"
        except subprocess.TimeoutExpired:
            seconds, theirs = SPOT_SECONDS, f"Spot stopped at {SPOT_SECONDS} s: over"
        result = f"{ours:.3f} s; {theirs} {seconds / ours:,.1f}x"
        yield f"{size} requirements, solver time", result, f"{target}x" if target else "", seconds / ours >= target


def solver_time(path: Path, rounds: int) -> tuple[float, set[str]]:
    sheet, times = requirements.load(path), []
    for _ in range(rounds):
        start = time.perf_counter()
        findings = requirements.check(sheet, only="conflict", max_conflicts=0).findings
        times.append(time.perf_counter() - start)
    conflicts = [finding.evidence for finding in findings if finding.kind == "conflict"]
    return statistics.median(times), {name for one in conflicts for name in one["blocked"] + one["also_blocked"]}


def scale(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    inputs = f"--inputs={','.join(plants.inputs(200))}"
    for work, rows, arguments, target in (
        ("200, a conflict for each blocked trigger", plants.plant(200), ONE_CONFLICT_EACH, 1),
        ("1,000, the same", plants.plant(1000), ONE_CONFLICT_EACH, 10),
        ("1,000 with a 30-stage sequence, the same", plants.plant(1000, sequence=30), ONE_CONFLICT_EACH, 10),
        ("200, default report", plants.plant(200), (), None),
        ("200 without conflicts, so with witnesses", plants.plant(200, conflicts=False), (), None),
        ("200 with realizability", plants.plant(200), (inputs,), None),
        ("200, of which 80 with timers up to 1 h", plants.plant(200, timers=True), ("--cycle=100ms",), None),
        ("1,000, default report", plants.plant(1000), (), None),
    ):
        sheet = plants.write_sheet(folder / "plant.csv", rows)
        side = Side([*COMMAND, "check", sheet, *arguments, "--format=jsonl"], folder, statuses=(0, 1))
        Race(options.rounds, str(folder / "cache"))(side)
        if "unknown" in (counts := json.loads(side.output.splitlines()[-1])["evidence"]["counts"]):
            sys.exit(f"{work}: {counts}")
        met = target is None or (side.seconds <= target and side.megabytes < 1000)
        yield work, f"{side.seconds:.2f} s, {side.megabytes:.0f} MB", f"{target} s, 1 GB" if target else "", met


def monitor(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for work, timers in (("50 requirements on 1M rows", False), ("the same, 20 with timers", True)):
        sheet = plants.write_sheet(folder / "plant.csv", plants.plant(50, timers=timers))
        trace = plants.write_trace(folder / "trace.csv", list(requirements.load(sheet, cycle="100ms").signals), 10**6)
        ours = Side([*COMMAND, "monitor", sheet, trace, "--cycle=100ms"], folder, statuses=(1,))
        reader = Side([sys.executable, "-c", DICT_READER, trace], folder)
        Race(options.rounds, str(folder / "cache"))(ours, reader)
        ratio = ours.seconds / reader.seconds
        result = f"{ours.seconds:.2f} s; csv.DictReader {reader.seconds:.2f} s: {ratio:.2f}x"
        yield f"monitor, {work}", result, "at most 3x", ratio <= 3


def historian(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    sheet, peaks = plants.write_sheet(folder / "plant.csv", plants.plant(50, timers=True)), []
    for size, days in ((10**6, 36.5), (10**7, 365)):
        log = plants.write_changes(folder / "log.csv", list(requirements.load(sheet).signals), size, days)
        ours = Side([*COMMAND, "monitor", sheet, log], folder, statuses=(1,))
        reader = Side([sys.executable, "-c", DICT_READER, log], folder)
        Race(options.rounds, str(folder / "cache"))(ours, reader)
        peaks.append(ours.megabytes)
        result = f"{ours.seconds:.1f} s, {ours.megabytes:.0f} MB; csv.DictReader {reader.seconds:.1f} s"
        yield f"monitor, {size:,} changes in {days} days", result, "flat memory", peaks[-1] <= 1.25 * peaks[0]


def main() -> int:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (scale, monitor, historian, beside_spot)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=benchmarks, action="append")
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many runs (default: 3)")
    parser.add_argument("--spot", default=sys.executable, metavar="PYTHON", help="a Python that has Spot")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | Result | Target |\n|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only or benchmarks:
            for work, result, target, met in benchmarks[name](Path(folder), options):
                missed |= not met
                print(f"| {work} | {result} | {target}{'' if met else ': MISSED'} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
