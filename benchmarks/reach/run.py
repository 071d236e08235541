"""Measure `holdtrue reach` on an idle machine, beside networkx and stormpy 2 if they are installed.

    python -m benchmarks.reach.run

It takes about 3 minutes, and needs Linux or macOS. The exit status is 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import platform
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.reach import peers
from benchmarks.reach.curves import curves
from benchmarks.reach.measuring import micros, print_table, seconds_per_row, timed
from benchmarks.reach.models import Machine, grid, sparse
from benchmarks.reach.statecharts import statecharts
from benchmarks.timing import peak_megabytes
from holdtrue import reach
from holdtrue.reach.engines.choice import Engines
from holdtrue.reach.formats.loading import load
from holdtrue.reach.model.search import search
from holdtrue.reach.values.log import rows_per_block
from holdtrue.reach.values.wiring import wire_as_guards

LOG_TARGETS = {45: 100, 1000: 100, 100_000: None}  # times faster than each peer
FLIP_TARGETS = {45: None, 1000: 20, 100_000: 100}  # times faster than a full search
BLOCKS = {45: 8, 1000: 2, 100_000: 1}
MOST_MEGABYTES = 1000
MISSED = " MISSED"

Row = dict[str, object]


def speed_up(ours: float, theirs: float, target: int | None) -> str:
    return f"{theirs / ours:,.0f}x{MISSED if target and theirs / ours < target else ''}"


def log(machine: Machine, folder: Path) -> Row:
    """From parsed columns to each row's answer, with the engine's choice and set-up."""
    model = load(machine.save(folder))
    wiring, rows = wire_as_guards(model), rows_per_block(model)
    blocks = [machine.valuations(rows, seed) for seed in range(BLOCKS[machine.size])]
    tables = [dict(zip(machine.names, block, strict=True)) for block in blocks]

    def whole_log() -> list[np.ndarray]:
        engines = Engines(model.graph, machine.bad, 0, "auto")
        return [engines.reachable(wiring.settings(table.get, rows), np.zeros(rows, int)) for table in tables]

    runs = [timed(whole_log) for _ in range(3)]
    ours, answers = statistics.median(seconds for seconds, _ in runs) / (rows * len(blocks)), runs[0][1][0]
    result: Row = {
        "Model": f"{machine.shape} {machine.size:,}",
        "Rows": f"{rows * len(blocks):,}",
        "holdtrue": micros(ours),
    }
    sample = slice(5 if machine.size > 1000 else 200)
    for name, check in peers.installed(machine).items():
        theirs = seconds_per_row(name, check, blocks[0][:, sample], answers[:, sample])
        result[name] = f"{micros(theirs)} ({speed_up(ours, theirs, LOG_TARGETS[machine.size])})"
    return result


def flips(machine: Machine, folder: Path) -> Row:
    """`Monitor.set` on a random name, and back again, so that the share of edges that are on does not drift."""
    path, on = machine.save(folder), machine.valuations(1)[:, 0]
    values = dict(zip(machine.names, on.tolist(), strict=True))
    monitor = reach.Monitor(path, values)
    names = random.Random(0).choices(machine.names, k=5000)
    times = [timed(monitor.set, name, value)[0] for name in names for value in (not values[name], values[name])]
    megabytes = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    graph, median = load(path).graph, statistics.median(times)
    full = statistics.median(timed(search, graph, b"\1" + on.tobytes(), [0])[0] for _ in range(9))
    return {
        "Model": f"{machine.shape} {machine.size:,}",
        "Median": micros(median),
        "Mean": micros(statistics.mean(times)),
        "Longest": micros(max(times)),
        "Full search": f"{micros(full)} ({speed_up(median, full, FLIP_TARGETS[machine.size])})",
        "Peak MB": f"{megabytes:.0f}{MISSED if megabytes > MOST_MEGABYTES else ''}",
    }


def command(machine: Machine, rows: int, folder: Path) -> Row:
    """The whole process, on a CSV file."""
    text = np.full((rows, 2 * len(machine.edges)), ord(","), np.uint8)
    text[:, ::2], text[:, -1] = machine.valuations(rows).T + ord("0"), ord("\n")
    (values := folder / "values.csv").write_bytes(",".join(machine.names).encode() + b"\n" + text.tobytes())
    words = [sys.executable, "-m", "holdtrue", "reach", "check", machine.save(folder), values, "--format=jsonl"]
    result: Row = {
        "Model": f"{machine.shape} {machine.size:,}",
        "Rows": f"{rows:,}",
        "CSV in MB": f"{text.size / 1e6:.0f}",
    }
    for title, more in (("Counts only", ["--limit=0"]), ("With paths", ["--no-cuts"]), ("With paths and cuts", [])):
        times, findings = zip(*(timed(count_findings, [*words, *more]) for _ in range(5)), strict=True)
        result[title] = f"{statistics.median(times):.1f} s"
    return result | {"Findings": f"{findings[0]:,}"}


def count_findings(words: list[object]) -> int:
    done = subprocess.run(words, capture_output=True, check=False)
    if done.returncode != 1:
        sys.exit(done.stderr.decode())
    return done.stdout.count(b"\n") - 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["flips", "log", "command", "statecharts", "curves"], action="append")
    parser.add_argument("--plot", type=Path, help="draw the curves into this file; it needs matplotlib")
    options = parser.parse_args()
    libraries = ", ".join(f"{name} {version(name)}" for name in ["numpy", *peers.installed(sparse(45))])
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    print("Times without a unit are microseconds.\n", flush=True)
    machines = [shape(size) for size in LOG_TARGETS for shape in (sparse, grid)]
    with tempfile.TemporaryDirectory() as scratch:
        folder, missed = Path(scratch), False

        def in_new_processes() -> list[Row]:  # so that each has a peak memory of its own
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
                return list(pool.map(flips, machines, [folder] * len(machines)))

        tables = {
            "flips": in_new_processes,
            "log": lambda: [log(machine, folder) for machine in machines],
            "command": lambda: [command(sparse(45), 200_000, folder), command(sparse(1000), 10_000, folder)],
            "statecharts": lambda: statecharts(folder),
        }
        for name in options.only or [*tables, "curves"]:
            if name == "curves":
                curves(folder, options.plot)
            else:
                print_table(rows := tables[name]())
                missed |= MISSED in str(rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
