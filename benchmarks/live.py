"""Measure live checking, mostly on the 48 taxi rules: rates, delays and memory, on an idle machine.

    python -m benchmarks.live

The first run writes 3 GB of inputs. It needs Linux. The exit status is 1 if a target is missed.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice, product
from pathlib import Path
from queue import SimpleQueue

import holdtrue
from benchmarks import workloads
from benchmarks.run import RULES, TAXI_DAY
from holdtrue.rules.driver.run import Run
from holdtrue.rules.language.loading import load
from holdtrue.rules.options import Options

TAXI_RULES = RULES / "taxi.py"
BATCH = 1000
FOR_PCC, FOR_MONITOR, WARM_UP, ONE_BY_ONE, FOR_MEMORY = 5000, 300_000, 20_000, 10_000, 10_000_000
READINGS, PIPED = 10, 1_000_000
PIPED_HEAD = """from holdtrue import before, rule, source
s = source("s", time="time")
recent = s.window("1s")
@rule
def tested():
    return """
PIPED_RULES = {
    "one record": "all(r.temp < 90 for r in s)",
    "pairs": "all(b.temp - a.temp < 50 for a in recent for b in recent if a.device == b.device and before(a, b))",
}
Row = tuple[str, str, bool]  # the work, its figures, and whether they meet the target


def lines(path: Path, count: int) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from islice(stream, count)


def batches(path: Path, count: int) -> Iterator[list[dict]]:
    records = map(json.loads, lines(path, count))
    while batch := list(islice(records, BATCH)):
        yield batch


def timed_pushes(monitor: holdtrue.Monitor, pushes: Iterable[object]) -> Iterator[tuple[float, int]]:
    """The seconds and the findings of each."""
    for records in pushes:
        began = time.perf_counter()
        found = len(monitor.push(records))
        yield time.perf_counter() - began, found


def spread(delays: list[float]) -> str:
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    return f"median {1000 * cuts[49]:.1f} ms, 99th percentile {1000 * cuts[98]:.1f} ms, of {len(delays):,} findings"


def delays_of(pushes: Iterable[tuple[float, int]]) -> list[float]:
    return [seconds for seconds, found in pushes for _ in range(found)]


def resident_megabytes(process: int | str = "self") -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) * 1024 / 1e6


def rates(folder: Path) -> Iterator[Row]:
    day = workloads.taxis(folder, TAXI_DAY)
    records = list(map(json.loads, lines(day, FOR_PCC)))
    expected = len(holdtrue.check(TAXI_RULES, records, compile="always").violations)  # this fills the kernel cache too
    tree_rates, monitor_rates, delays = [], [], []
    for _ in range(3):
        run = Run(load(TAXI_RULES), records, Options.checked(engine="pcc", links="mg", jobs=1))
        began = time.perf_counter()
        if list(run.findings())[-1].evidence["violations"] != expected:
            sys.exit("PCC found other violations than the compiled engine")
        tree_rates.append(FOR_PCC / (time.perf_counter() - began))
        pushes = list(timed_pushes(holdtrue.Monitor(TAXI_RULES), batches(day, FOR_MONITOR)))[WARM_UP // BATCH :]
        monitor_rates.append(BATCH * len(pushes) / sum(seconds for seconds, _ in pushes))
        delays += delays_of(pushes)
    ours, tree = statistics.median(monitor_rates), statistics.median(tree_rates)
    figures = f"{ours:,.0f} records/s; PCC+MG {tree:,.0f}; {ours / tree:.0f}x (at least 100x)"
    yield "`Monitor`, batches of 1,000", figures, ours >= 100 * tree
    yield "its delay", spread(delays), True


def single_records(folder: Path) -> Iterator[Row]:
    day, monitor = workloads.taxis(folder, TAXI_DAY), holdtrue.Monitor(TAXI_RULES)
    for batch in batches(day, WARM_UP):
        monitor.push(batch)
    pushes = list(timed_pushes(monitor, map(json.loads, islice(lines(day, WARM_UP + ONE_BY_ONE), WARM_UP, None))))
    yield "`Monitor`, single records", f"{len(pushes) / sum(seconds for seconds, _ in pushes):,.0f} records/s", True
    yield "its delay", spread(delays_of(pushes)), True
    yield "the command's delay, with `--state`", spread(list(command_delays(day, [found for _, found in pushes]))), True


def live_command(state: str, *options: str) -> subprocess.Popen:
    arguments = ["check", TAXI_RULES, "-", "--format=jsonl", "--idle=never", "--lateness=0", "--state", state, *options]
    return subprocess.Popen(
        [sys.executable, "-m", "holdtrue", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def command_delays(day: Path, findings_by_record: list[int]) -> Iterator[float]:
    """From writing the record that closes an instant into the pipe, to reading each of its findings."""
    feed, arrivals = lines(day, WARM_UP + ONE_BY_ONE), SimpleQueue()
    with tempfile.TemporaryDirectory() as state, live_command(state) as process:
        threading.Thread(
            target=lambda: [arrivals.put(time.perf_counter()) for _ in process.stdout], daemon=True
        ).start()
        warm_up = list(islice(feed, WARM_UP))
        process.stdin.writelines(warm_up)
        process.stdin.flush()
        for _ in holdtrue.Monitor(TAXI_RULES).push(list(map(json.loads, warm_up))):
            arrivals.get()
        for line, found in zip(feed, findings_by_record, strict=True):
            if found:
                time.sleep(0.2)  # so that this record finds the command idle, and is checked alone
            began = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            yield from (arrivals.get() - began for _ in range(found))
        process.stdin.close()
        process.wait()


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pipe(folder: Path) -> Iterator[Row]:
    """One rule on a million readings, a thousand to the second. The time is that of the whole command."""
    readings = [(1_741_593_600 + n / 1000, f"d{n % 100}", 95.5 if n % 100_000 == 99 else 20.5) for n in range(PIPED)]
    texts = {
        "JSON Lines": "".join(f'{{"time": {t}, "device": "{d}", "temp": {x}}}\n' for t, d, x in readings),
        "CSV": "time,device,temp\n" + "".join(f"{t},{d},{x}\n" for t, d, x in readings),
    }
    for (kind, body), (form, text) in product(PIPED_RULES.items(), texts.items()):
        (rules := folder / "piped.py").write_text(PIPED_HEAD + body)
        with tempfile.TemporaryDirectory() as state:
            arguments = [sys.executable, "-m", "holdtrue", "check", rules, "-", "--state", state, "--limit=0"]
            data, began, spent = text.encode(), time.perf_counter(), children_seconds()
            done = subprocess.run(arguments, input=data, capture_output=True)
            rate, of_cpu = PIPED / (time.perf_counter() - began), PIPED / (children_seconds() - spent)
        if f"in {PIPED:,} records; rules: 1 violated".encode() not in done.stdout:
            sys.exit(f"the check of the pipe went wrong: {done.stderr.decode()}")
        figures = f"{rate:,.0f} records/s; {of_cpu:,.0f} for each second of CPU time"
        yield f"a pipe of {form} with `--state`, {kind}", figures, rate >= 100_000


def flatness(work: str, readings: list[float], more: str = "") -> Row:
    figures = (
        f"{readings[0]:.0f} MB after 1M records, {readings[-1]:.0f} MB after 10M, at most {max(readings):.0f}{more}"
    )
    return work, figures, max(readings) <= 1.1 * readings[0]


def memory(folder: Path) -> Iterator[Row]:
    days, stretch = workloads.taxis(folder, 10 * TAXI_DAY), FOR_MEMORY // READINGS
    pushes = enumerate(timed_pushes(holdtrue.Monitor(TAXI_RULES), batches(days, FOR_MEMORY)), 1)
    yield flatness("`Monitor`'s memory", [resident_megabytes() for n, _ in pushes if n * BATCH % stretch == 0])
    feed, readings, began = lines(days, FOR_MEMORY), [], time.perf_counter()
    with tempfile.TemporaryDirectory() as state, live_command(state, "-o", "/dev/null") as process:
        for _ in range(READINGS):
            process.stdin.writelines(islice(feed, stretch))
            readings.append(resident_megabytes(process.pid))
        on_disk = sum(path.stat().st_size for path in Path(state).iterdir()) / 1e6
        process.stdin.close()
        process.wait()
    more = f"; {on_disk:.0f} MB of state; {FOR_MEMORY / (time.perf_counter() - began):,.0f} records/s"
    yield flatness("the command's memory, with `--state`", readings, more)


def main() -> int:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (rates, single_records, pipe, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=benchmarks, action="append")
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks"), help="where the inputs are kept")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    print("| Work | Result |\n|---|---|")
    missed = False
    for name in options.only or benchmarks:
        for work, figures, met in benchmarks[name](options.data):
            missed |= not met
            print(f"| {work} | {figures}{'' if met else ': MISSED'} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
