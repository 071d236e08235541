"""The functions that find when a gate first holds for a candidate.

Every part of a gate becomes a function of `(time, until)`, with `time < until`. It returns a time before
which the part does not hold. If that is before `until`, the part does hold then. A later answer lets the
candidate sleep until that time, so what is decided is not looked at again.

An answer that is just the horizon may mean that only a new row can change it. `recheck` then has the first time at
which anything else could. `fault` names a test that raised, unless something else decided the part.
"""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.rules.engine.folds import FoldWriter
from holdtrue.rules.engine.scans import NOTE_FAULT, Loops, index_for
from holdtrue.rules.plan.nodes import Check, Deadline, Either, Every, Expression, Fold, Gate, Search
from holdtrue.tables import Kind

DECIDED, UNDECIDED = 1, 2  # what the tests with aggregates have given


class Gates:
    def __init__(self, loops: Loops) -> None:
        self._loops, self._writer = loops, loops.writer
        self.folds = FoldWriter(loops, self.function)
        self._writer.share("answers", "0")

    def function(self, gate: Gate, wanted: bool, rows: list[str]) -> str:
        """Define it, and return the start of a call, up to the arguments `time` and `until`."""
        with self._writer.function("earliest", [*rows, "time", "until"]) as name:
            match gate:
                case Check():
                    self._check(gate.tests, gate.wanted is wanted, rows)
                case Deadline():
                    self._deadline(gate, gate.wanted is wanted)
                case Every() | Either() if isinstance(gate, Every) is wanted:
                    self._all_at_once(gate.parts, wanted, rows)
                case Every() | Either():
                    self._soonest(gate.parts, wanted, rows)
                case Search() if gate.wanted is wanted:
                    self._some_row(gate, rows)
                case Search():
                    self._no_row(gate, rows)
        return f"{name}({''.join(f'{row}, ' for row in rows)}"

    def _passes(self, tests: Sequence[Expression]) -> str:
        self._writer.write(f"known = {self._loops.verdict(tests)}")
        self._writer.write(NOTE_FAULT)
        return "(known == PASSES)"

    def _check(self, tests: Sequence[Expression], wanted: bool, rows: list[str]) -> None:
        writer = self._writer
        folds = dict.fromkeys(each for test in tests for each in test.inputs if isinstance(each, Fold))
        calls = [self.folds.function(fold, rows) for fold in folds]
        with writer.block("while time < until"):
            writer.write("change = FOREVER", *(f"change = min(change, {call}time, until))" for call in calls))
            passes = self._passes(tests)
            writer.write(*[f"answers |= {DECIDED} if known < NO_ANSWER else {UNDECIDED}"] * bool(calls))
            writer.write(f"if {passes} == {wanted}: return time", "time = change")
        writer.write("return time")

    def _deadline(self, deadline: Deadline, is_closed: bool) -> None:
        writer, closing = self._writer, deadline.closing
        clock = writer.bind(self._loops.state.clock, "clock")
        filled = f"{clock}[FIRST] + {writer.bind(closing.filled)}" if closing.filled else None
        writer.write(f"closes = {filled or (f'{clock}[LAST]' if closing.at_end else 'FOREVER')}")
        for bound in deadline.bounds:
            limit, why = self._loops.value(bound, Kind.INT)
            writer.write(f"closes = -FOREVER if {why} else min(closes, {limit})")
        if deadline.provided:
            writer.write(f"if not {self._passes(deadline.provided)}: closes = -FOREVER")
        writer.write(f"if closes <= time or {clock}[ALL_CLOSED]: return {'time' if is_closed else 'FOREVER'}")
        writer.write("return known_change(closes)" if is_closed else "return time")

    def _all_at_once(self, parts: Sequence[Gate], wanted: bool, rows: list[str]) -> None:
        """Let each part push the time forward, until none does."""
        writer = self._writer
        calls = [self.function(part, wanted, rows) for part in parts]
        writer.write("before = fault")
        with writer.block("while True"):
            writer.write("start, worst = time, before")
            for part, call in zip(parts, calls, strict=True):
                writer.write("fault = before", f"time = {call}time, until)", "if time >= until: return time")
                writer.write("worst = max(worst, fault)")
                if part is parts[0] or (
                    isinstance(part, Deadline) and wanted and not any(map(_can_end, parts[: parts.index(part)]))
                ):
                    writer.write("start = time")
            writer.write("fault = worst", "if time == start: return time")

    def _soonest(self, parts: Sequence[Gate], wanted: bool, rows: list[str]) -> None:
        writer = self._writer
        writer.write("best, before, worst, of_best = FOREVER, fault, fault, fault")
        for part in parts:
            writer.write("fault = before", f"found = {self.function(part, wanted, rows)}time, min(until, best))")
            writer.write("if found == time: return time", "worst = max(worst, fault)")
            writer.write("if found < best: best, of_best = found, fault")
        writer.write("fault = of_best if best < until else worst", "return best")

    def _some_row(self, search: Search, rows: list[str]) -> None:
        writer, loops, scan = self._writer, self._loops, search.scan
        index, variable = index_for(loops.state, scan), scan.variable
        body = self.function(search.body, True, [*rows, loops.row(variable)])

        def try_row(start: str) -> None:
            writer.write(f"start, died = {start}, {loops.died(variable, index.store)}")
            with writer.block("if start < min(min(best, until), died)"):
                writer.write(
                    f"found = {body}start, min(min(best, until), died))", "if found < died: best = min(best, found)"
                )

        writer.write(f"if not {self._passes(search.provided)}: return FOREVER", "best, before = FOREVER, fault")
        with loops.groups(scan, index):
            loops.born_by(scan, index, "slot", "time")
            writer.write("unborn = slot")
            with loops.rows_back(scan, index, "time"):
                try_row("time")
                with writer.block("if best == time"):
                    writer.write("fault = before", "return time")
            if scan.view.timed:
                writer.write("slot = unborn")
                with loops.rows_ahead(scan, index, "min(best, until)"):
                    try_row(loops.born(variable, index.store))
        writer.write("if best < until and (fault < STOPPING or fault_time >= best): fault = before")
        if scan.view.timed:
            writer.write(f"if key >= 0 and upper >= until - {loops.after(variable)}: best = min(best, until)")
        writer.write("return best")

    def _no_row(self, search: Search, rows: list[str]) -> None:
        """A row that passes the body blocks the gate until it stops passing or dies. The newest lasts longest."""
        writer, loops, scan = self._writer, self._loops, search.scan
        index = index_for(loops.state, scan)
        body_fails = self.function(search.body, False, [*rows, loops.row(scan.variable)])
        with writer.function("blocked_until", [*rows, "time", "until"]) as blocked_until:
            writer.write("before = fault")
            with loops.groups(scan, index):
                loops.born_by(scan, index, "slot", "time")
                with loops.rows_back(scan, index, "time"):
                    writer.write(
                        f"died = {loops.died(scan.variable, index.store)}",
                        f"found = {body_fails}time, min(until, died))",
                    )
                    with writer.block("if found > time"):
                        surely_alive = "min(died, horizon)" if index.store.ousted else "known_change(died)"
                        writer.write("fault = before", f"return min(found, {surely_alive})")
            writer.write("return time")
        writer.write(f"if not {self._passes(search.provided)}: return time")
        with writer.block("while time < until"):
            writer.write(
                f"start, time = time, {blocked_until}({', '.join([*rows, 'time, until'])})", "if time == start: break"
            )
        writer.write("return time")


def _can_end(gate: Gate) -> bool:
    """Whether it may cease to hold as the time moves on."""
    if isinstance(gate, Check):
        return any(isinstance(each, Fold) for test in gate.tests for each in test.inputs)
    return not (isinstance(gate, Deadline) and gate.wanted)
