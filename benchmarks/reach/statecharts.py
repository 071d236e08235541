"""The whole command on twenty parallel regions of five states, whose product has 5^20 configurations."""

import os
import random
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import peak_megabytes

REGIONS, STATES, ROWS = 20, 5, 10_000
EVENTS = [f"e{region}_{state}" for region in range(REGIONS) for state in range(STATES)]
VERDICTS = {0: "holds", 1: "violated", 3: "unknown"}


def interlocked(neighbours: int) -> str:
    """Each of the first regions enters its third state only while the next of them is not in its own."""
    regions = []
    for region in range(REGIONS):
        states = []
        for state in range(STATES):
            is_locked = region < neighbours and state == 1
            guard = f" cond=\"!In('r{(region + 1) % neighbours}s2')\"" if is_locked else ""
            step = f'<transition event="e{region}_{state}"{guard} target="r{region}s{(state + 1) % STATES}"/>'
            states.append(f'<state id="r{region}s{state}">{step}</state>')
        regions.append(f'<state id="r{region}">{"".join(states)}</state>')
    return f'<scxml><parallel id="plant">{"".join(regions)}</parallel></scxml>'


def measured(title: str, words: list[object]) -> dict[str, object]:
    runs = []
    for _ in range(3):
        process = subprocess.Popen(
            [sys.executable, "-m", "holdtrue", "reach", "check", *map(str, words)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        runs.append((usage.ru_utime + usage.ru_stime, peak_megabytes(usage)))
    return {
        "Question": title,
        "Verdict": VERDICTS[process.returncode],
        "CPU time": f"{statistics.median(seconds for seconds, _ in runs):.1f} s",
        "Peak MB": f"{max(megabytes for _, megabytes in runs):.0f}",
    }


def statecharts(folder: Path) -> list[dict[str, object]]:
    (pair := folder / "pair.scxml").write_text(interlocked(2))
    (ring := folder / "ring.scxml").write_text(interlocked(REGIONS))
    pick = random.Random(0)
    rows = (",".join(pick.choices("01", [1, 9], k=len(EVENTS))) for _ in range(ROWS))
    (values := folder / "events.csv").write_text("\n".join([",".join(EVENTS), *rows, ""]))
    both, everywhere = "r0s2 & r1s2", " & ".join(f"r{region}s3" for region in range(REGIONS))
    return [
        measured("does the interlock of two regions hold?", [pair, "--bad", both]),
        measured(f"the same in each of {ROWS:,} rows", [pair, values, "--bad", both]),
        measured("are there flaws?", [pair]),
        measured("can all twenty be in their fourth state?", [pair, "--bad", everywhere]),
        measured(
            "a ring of twenty interlocks: can all be in their third?", [ring, "--bad", everywhere.replace("s3", "s2")]
        ),
    ]
