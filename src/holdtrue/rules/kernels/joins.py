"""The program that finds a join's candidates."""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.rules.kernels.gaps import FAILS
from holdtrue.rules.kernels.program import Program, ProgramWriter
from holdtrue.rules.language.terms import Variable
from holdtrue.rules.plan.nodes import Join, Level


def join_program(writer: ProgramWriter, join: Join, output: Sequence[Variable]) -> Program:
    """For each row from `first` to `stop` of the first level, write its combinations to `out`.

    It stops early once it has done `budget` steps of work. It also stops before a row whose combinations do
    not fit in `room`; if that is the first, FOUND says how much room it needs.
    """
    seed, *inner = join.levels
    rows = [writer.row(level.scan.variable) for level in join.levels]
    state = ["now = 0"]
    with writer.function(f"level_{len(rows)}", rows, "None", "found"):
        with writer.block("if found < room"):
            writer.write(*(f"out[found * {len(output)} + {at}] = {writer.row(v)}" for at, v in enumerate(output)))
        writer.write("found += 1")
    for depth, level in enumerate(inner, 1):
        deeper = f"level_{depth + 1}({', '.join(rows[: depth + 1])})"
        if level.scan.key is None:
            state += _range_level(writer, level, depth, rows, deeper, writer.resource(seed.scan.view, "born"))
            continue
        with writer.function(f"level_{depth}", rows[:depth], "None", "work"):
            writer.look_up(level.scan)
            with writer.rows_alive(level.scan, _born_by(level), "now"):
                writer.write(f"if {writer.passes(level.tests)}: {deeper}")
    with writer.block(f"for {rows[0]} in range(first, stop)"):
        writer.write(f"now = {writer.born(seed.scan)}", "found_before, raised_before = found, raised", "work += 1")
        with writer.block(f"if {writer.died(seed.scan)} > now and {writer.passes(seed.tests)}"):
            writer.write(f"level_1({rows[0]})")
        with writer.block("if found > room"):
            writer.write(f"found = found_before if {rows[0]} > first else found", "raised = raised_before")
            writer.write(f"stop = {rows[0]}", "break")
        with writer.block("if work > budget"):
            writer.write(f"stop = {rows[0]} + 1", "break")
    return writer.finish("first: int, stop: int, budget: int, out: Ints, room: int", state)


def _born_by(level: Level) -> str:
    return "now - 1" if level.older else "now"


def _range_level(
    writer: ProgramWriter, level: Level, depth: int, rows: list[str], deeper: str, seeds_born: str
) -> list[str]:
    """Rows are born and die in order, so the live ones are a range whose ends only move forward."""
    born, died, size = (writer.resource(level.scan.view, part) for part in ("born", "died", "size"))
    low, high, row = f"low_{depth}", f"high_{depth}", rows[depth]
    quick = [test for test in level.tests if (lowered := writer.lowered(test)) and lowered.vectorises]
    with writer.function(f"level_{depth}", rows[:depth], "None", f"work, {low}, {high}"):
        writer.write(f"while {low} < {size} and {died}[{low}] <= now: {low} += 1")
        writer.write(f"while {high} < {size} and {born}[{high}] <= {_born_by(level)}: {high} += 1")
        writer.write(f"work += max({high} - {low}, 0)")
        if quick:  # Counting has no branches, so it vectorises. Most ranges then need no second look.
            writer.write("hits = 0")
            with writer.block(f"for {row} in range({low}, {high})"):
                writer.write("hits += " + " & ".join(f"({writer.verdict(test)} != {FAILS})" for test in quick))
            writer.write("if hits == 0: return")
        with writer.block(f"for {row} in range({low}, {high})"):
            writer.write(f"if {writer.passes(level.tests)}: {deeper}")
    start = f"{seeds_born}[first]"
    return [f"{low} = count_up_to({died}, {size}, {start})", f"{high} = count_up_to({born}, {size}, {start} - 1)"]
