"""The cost of each report format with 100,000 violations, and how fast Chromium shows the HTML one."""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.timing import Race, Side
from tests.report.browser import chromium, viewer

VIOLATIONS = 100_000
SUFFIXES = ("jsonl", "csv", "xml", "sarif", "html")
RULES = """from holdtrue import rule, source
latest = source("readings", time="time").window("1m")

@rule
def cool():
    return all(r.heat < 50 for r in latest)
"""
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def write_reports(folder: Path, rounds: int) -> None:
    (folder / "rules.py").write_text(RULES)
    rows = (f"{60 * minute},{50 + minute % 50},tag{minute}\n" for minute in range(VIOLATIONS))
    (folder / "readings.csv").write_text("".join(["time,heat,tag\n", *rows]))
    command = [sys.executable, "-m", "holdtrue", "check", "rules.py", "readings.csv", f"--limit={VIOLATIONS}"]
    sides = {f"report.{each}": Side([*command, "-o", f"report.{each}"], folder, statuses=(1,)) for each in SUFFIXES}
    Race(rounds, str(folder / "cache"))(*sides.values())
    print("| File | Seconds | Peak MB | Its MB |\n|---|---:|---:|---:|")
    for name, side in sides.items():
        print(f"| {name} | {side.seconds:.1f} | {side.megabytes:.0f} | {(folder / name).stat().st_size / 1e6:.1f} |")


def browse(report: Path) -> list[float]:
    """The seconds to open it, for a first search, and for another."""
    with chromium() as browser, viewer(browser) as view:
        began = time.perf_counter()
        page = view(report)
        page.evaluate(PAINTED)
        times = [time.perf_counter() - began]
        for words in ("tag9", "tag99"):
            began = time.perf_counter()
            page.fill("[name=words]", words)
            page.evaluate(PAINTED)
            times.append(time.perf_counter() - began)
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many runs (default: 3)")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        write_reports(Path(folder), rounds)
        visits = [browse(Path(folder, "report.html")) for _ in range(rounds)]
    opening, first, later = map(median, zip(*visits, strict=True))
    print(f"the page opens in {opening:.2f} s; a first search takes {first:.2f} s, and another {later:.2f} s")


if __name__ == "__main__":
    main()
