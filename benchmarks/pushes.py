"""Measure `Monitor.push` of single records, and the memory of many windows on one source.

pip install ".[bench]" && python -m benchmarks.pushes
"""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import holdtrue
from benchmarks import taxi_feed
from benchmarks.timing import Side

RESPONSE = """
from holdtrue import rule, seconds, source
s = source("s", time="time")
@rule
def response():
    return all(any(b.p and a.time - seconds(10) <= b.time <= a.time for b in s) for a in s if a.q)
"""
START = datetime(2025, 3, 10, tzinfo=UTC)
WARM_UP = 20_000


def timed(push: Callable[[Any], Any], records: Sequence[Any]) -> tuple[float, list[Any]]:
    """Microseconds for each record once it has warmed up, and all the answers."""
    answers = list(map(push, records[:WARM_UP]))
    start = time.perf_counter()
    answers += map(push, records[WARM_UP:])
    return (time.perf_counter() - start) * 1e6 / (len(records) - WARM_UP), answers


def beside_reelay(folder: Path) -> None:
    import reelay

    (path := folder / "response.py").write_text(RESPONSE)
    chance = random.Random(1).random
    steps = [{"p": chance() < 0.5, "q": chance() < 0.2} for _ in range(320_000)]
    records = [{"time": START + timedelta(seconds=number), **step} for number, step in enumerate(steps)]
    monitor = holdtrue.Monitor(path)
    peer = reelay.discrete_timed_monitor(pattern="{q} implies once[0:10] {p}", condense=False)
    (ours, _), (theirs, verdicts) = timed(monitor.push, records), timed(peer.update, steps)
    counts = monitor.close()[-1].evidence["violations"], sum(not verdict["value"] for verdict in verdicts)
    if counts[0] != counts[1]:
        sys.exit(f"holdtrue and Reelay count {counts}")
    print(f"one rule: {ours:.2f} µs a push, Reelay {theirs:.2f} µs: {ours / theirs:.1f}x; {counts[0]} violations")


def taxis() -> None:
    records = list(map(json.loads, islice(taxi_feed.feed(1), WARM_UP + 50_000)))
    each, _ = timed(holdtrue.Monitor(Path(__file__).parent / "rules" / "taxi.py").push, records)
    print(f"48 taxi rules: {each:.1f} µs a push")


def windows(folder: Path) -> None:
    rows = (f"{START + timedelta(seconds=n):%FT%T},{n % 5000},{n}\n" for n in range(100_000))
    (folder / "s.csv").write_text("time,key,value\n" + "".join(rows))
    for count in (1, 300):
        lines = ["from holdtrue import *", "s = source('s', time='time')"]
        for n in range(count):
            lines += [f"w{n} = s.window('{100_000 - n}s')", f"@rule\ndef rising{n}():"]
            lines += [
                f"    return all(a.value < b.value for a in w{n} for b in w{n} if a.key == b.key and before(a, b))"
            ]
        (folder / "windows.py").write_text("\n".join(lines))
        side = Side([sys.executable, "-m", "holdtrue", "check", "windows.py", "s.csv"], folder)
        side.run(str(folder / "cache"))
        print(f"{count} windows on 100,000 rows: {side.megabytes:.0f} MB, {side.seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        windows(Path(name))  # first, while this process is small: a child's peak starts at its parent's
        beside_reelay(Path(name))
        taxis()
