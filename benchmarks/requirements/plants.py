"""Generated plants: stations of ten requirements, coupled to their neighbours and to one global stop."""

import csv
import random
from pathlib import Path

import numpy as np

COLUMNS = ("id", "trigger", "invariant", "final", "delay", "reaction", "release")
INPUTS = ("part", "clamped", "done", "hot", "ack", "late")
OUTPUTS = ("clamp", "motor", "belt", "alarm", "fan", "beacon")
STATIONS_PER_CONFLICT = 5


def station(number: int, rng: random.Random, *, conflict: bool, timers: bool) -> list[tuple[str, ...]]:
    part, clamped, done, hot, ack, late, clamp, motor, belt, alarm, fan, beacon = (
        f"{name}{number}" for name in (*INPUTS, *OUTPUTS)
    )
    upstream = f"belt{number - 1}" if number > 1 else "feeder"
    time_is_up = f'passed("{rng.choice(["500ms", "2s", "30s"])}")' if timers else late
    cooled = f'passed("{rng.choice(["1m", "10m", "1h"])}")' if timers else f"not {hot} and {late}"
    rows = [
        ("stop", "", "true", "true", f"not {motor} and not {belt}", ""),
        (f"rise({part}) and {upstream}", "", "true", time_is_up, clamp, "stop"),
        (f"rise({clamped}) and {clamp}", clamp, done, time_is_up, f"not {motor}", "stop"),
        ("true", f"not ({motor} and {belt})", "", "", "", ""),
        (f"rise({done})", "", f"not {motor}", time_is_up, belt, f"stop or {alarm}"),
        (hot, "", "true", "true", alarm, ""),
        (f"rise({alarm})", beacon, "", "", "", f"{ack} and not {hot}"),
        (f"rise({hot})", fan, cooled, "", "", ""),
        (f"{belt} and {part}", "", "true", "true", f"not {upstream}", rng.choice(["", ack])),
    ]
    if conflict:  # of three, with the rows in which heat sets off the alarm and starts the fan
        rows.append((alarm, "", "true", "true", f"not {fan}", ""))
    else:
        rows.append((f"high({alarm})", "", "true", "true", f"not {motor}", ""))
    return [(f"S{number}R{index}", *row) for index, row in enumerate(rows, 1)]


def plant(size: int, *, conflicts: bool = True, timers: bool = False, sequence: int = 0) -> list[tuple[str, ...]]:
    """`size` requirements, of which `sequence` say that each stage follows the one before."""
    rng = random.Random(size)
    stations = range(1, (size - sequence) // 10 + 1)
    planted = set(rng.sample(stations, -(-len(stations) // STATIONS_PER_CONFLICT))) if conflicts else ()
    rows = [row for number in stations for row in station(number, rng, conflict=number in planted, timers=timers)]
    for stage in range(1, sequence + 1):
        trigger, reaction = f"stage{stage} or fall(stage{stage - 1})", f"rise(stage{stage}) and fall(stage{stage - 1})"
        rows.append((f"Q{stage}", trigger, "", "true", "true", reaction, ""))
    return rows


def inputs(size: int, *, timers: bool = False) -> list[str]:
    names = [name for name in INPUTS if not (timers and name == "late")]
    return ["stop", "feeder", *(f"{name}{number}" for number in range(1, size // 10 + 1) for name in names)]


def write_sheet(path: Path, rows: list[tuple[str, ...]]) -> Path:
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([COLUMNS, *rows])
    return path


def write_trace(path: Path, signals: list[str], size: int) -> Path:
    """Each signal flips at random, about once in 200 rows, so most requirements are often triggered and broken."""
    flips = np.random.default_rng(0).random((size, len(signals)), np.float32) < 1 / 200
    text = np.full((size, 2 * len(signals)), ord(","), np.uint8)
    text[:, ::2] = np.logical_xor.accumulate(flips) + np.uint8(ord("0"))
    text[:, -1] = ord("\n")
    path.write_bytes(f"{','.join(signals)}\n".encode() + text.tobytes())
    return path


def write_changes(path: Path, signals: list[str], size: int, days: float) -> Path:
    """Write a historian's log, in which each row after the first values flips one signal at random."""
    rng, names, values = np.random.default_rng(0), np.array(signals), np.zeros(len(signals), int)
    time = np.datetime64("2025-01-01", "ms")
    with path.open("w") as stream:
        stream.writelines(["time,tag,value\n", *(f"{time},{name},0\n" for name in signals)])
        for done in range(0, size, 100_000):
            which = rng.integers(len(signals), size=min(size - done, 100_000))
            times = time + rng.integers(1, int(2 * days * 86_400_000 / size), size=len(which)).cumsum()
            flips = np.zeros(len(which), int)
            for index in range(len(signals)):
                own = np.flatnonzero(which == index)
                flips[own] = (values[index] + 1 + np.arange(len(own))) % 2
                values[index] += len(own)
            stream.writelines(
                map("{},{},{}\n".format, times.astype(str).tolist(), names[which].tolist(), flips.tolist())
            )
            time = times[-1]
    return path
