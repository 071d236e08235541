"""The program that finds when a gate first holds for each candidate.

Every part of a gate becomes a function of `(time, until)`, with `time < until`. It returns a time before
which the part does not hold. If that is before `until`, the part does hold then. A later answer lets the
candidate sleep until that time, so what is decided is not looked at again.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from holdtrue.rules.kernels.program import Program, ProgramWriter
from holdtrue.rules.language.terms import Variable
from holdtrue.rules.plan.nodes import Either, Every, Gate, Predicate, Search, Unless


def gate_program(writer: ProgramWriter, gate: Gate, wanted: bool, variables: Sequence[Variable]) -> Program:
    """For each candidate from `first` to `stop`, the first time from `since` at which the gate is `wanted`."""
    rows = [writer.row(variable) for variable in variables]
    earliest = _Gates(writer).function(gate, wanted, rows)
    with writer.block("for candidate in range(first, stop)"):
        writer.write(*(f"{row} = candidates[candidate * {len(rows)} + {at}]" for at, row in enumerate(rows)))
        writer.write("out[candidate] = FOREVER", "work += 1")
        with writer.block("if since[candidate] < untils[candidate]"):
            writer.write(f"out[candidate] = {earliest}since[candidate], untils[candidate])")
        with writer.block("if work > budget"):
            writer.write("stop = candidate + 1", "break")
    own = "first: int, stop: int, budget: int, candidates: Ints, since: Ints, untils: Ints, horizon: int, out: Ints"
    return writer.finish(own, [])


class _Gates:
    def __init__(self, writer: ProgramWriter) -> None:
        self._writer = writer
        self._serials = count()

    def function(self, gate: Gate, wanted: bool, rows: list[str]) -> str:
        """Define it, and return the start of a call, up to the arguments `time` and `until`."""
        writer, name = self._writer, f"earliest_{next(self._serials)}"
        with writer.function(name, [*rows, "time", "until"], "int", "work"):
            match gate:
                case Predicate():
                    writer.write(f"return time if {writer.passes((gate,))} == {wanted} else FOREVER")
                case Unless(predicate):
                    writer.write(f"return time if {writer.passes((predicate,))} != {wanted} else FOREVER")
                case Every() | Either() if isinstance(gate, Every) is wanted:
                    self._all_at_once(gate.parts, wanted, rows)
                case Every() | Either():
                    self._soonest(gate.parts, wanted, rows)
                case Search() if gate.wanted is wanted:
                    self._some_row(gate, rows)
                case Search():
                    self._no_row(gate, rows)
        return f"{name}({''.join(f'{row}, ' for row in rows)}"

    def _all_at_once(self, parts: Sequence[Gate], wanted: bool, rows: list[str]) -> None:
        """Let each part push the time forward, until none does."""
        writer = self._writer
        calls = [self.function(part, wanted, rows) for part in parts]
        changing = sum(not isinstance(part, Predicate | Unless) for part in parts)
        with writer.block("while True"):
            writer.write("start = time")
            for call in calls:
                writer.write(f"time = {call}time, until)", "if time >= until: return time")
            writer.write("if time == start: return time" if changing > 1 else "return time")

    def _soonest(self, parts: Sequence[Gate], wanted: bool, rows: list[str]) -> None:
        writer = self._writer
        writer.write("best = FOREVER")
        for part in parts:
            writer.write(f"best = min(best, {self.function(part, wanted, rows)}time, min(until, best)))")
            writer.write("if best == time: return time")
        writer.write("return best")

    def _some_row(self, search: Search, rows: list[str]) -> None:
        writer, scan = self._writer, search.scan
        body = self.function(search.body, True, [*rows, writer.row(scan.variable)])

        def try_row(start: str) -> None:
            writer.write(f"end = min(best, {writer.died(scan)})")
            with writer.block(f"if {start} < end"):
                writer.write(f"holds_at = {body}{start}, end)", "if holds_at < end: best = holds_at")

        writer.write(f"if not ({writer.passes(search.provided)}): return FOREVER", "best = until")
        writer.look_up(scan)
        with writer.rows_alive(scan, "time", "time"):
            try_row("time")
            writer.write("if best == time: return time")
        if scan.view.timed:
            with writer.rows_born_between(scan, "time", "best"):
                try_row(writer.born(scan))
        writer.write("return best")

    def _no_row(self, search: Search, rows: list[str]) -> None:
        """A row that passes the body blocks the gate until it stops passing or dies. The newest lasts longest."""
        writer, scan = self._writer, search.scan
        body_fails = self.function(search.body, False, [*rows, writer.row(scan.variable)])
        surely_alive = f"min({writer.died(scan)}, horizon)" if scan.view.window.ends_early else writer.died(scan)
        writer.write(f"if not ({writer.passes(search.provided)}): return time")
        writer.look_up(scan)
        with writer.block("while time < until"):
            writer.write("start = time")
            with writer.rows_alive(scan, "time", "time"):
                writer.write(f"time = min({body_fails}time, min(until, {writer.died(scan)})), {surely_alive})")
                writer.write("if time > start: break")
            writer.write("if time == start: break")
        writer.write("return time")
