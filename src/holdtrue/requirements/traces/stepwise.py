"""The monitor for one cycle at a time. It follows each activation in the obvious way, and so is also the reference."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, assert_never

from holdtrue.core import DataError, Finding, UsageError, name_hint
from holdtrue.expr import And, Not, Or
from holdtrue.requirements.language.formulas import EDGES, Atom, Constant, Edge, Formula, Passed, edges, longest_timer
from holdtrue.requirements.language.loading import loaded
from holdtrue.requirements.language.sheet import NO_MEANING, Requirement, Sheet
from holdtrue.requirements.traces.findings import Tally, Violation, closing_findings


@dataclass(frozen=True, slots=True)
class _Activation:
    age: int = 0
    since_final: int | None = None
    in_window: bool = False  # only under the paper's semantics


class Monitor:
    """Checks the requirements of a sheet on values that arrive one cycle at a time."""

    def __init__(self, sheet: Sheet | str | os.PathLike[str]) -> None:
        sheet = loaded(sheet)
        for row in sheet.rows:
            if not sheet.has_meaning(row):
                raise UsageError(f"{row.id}: {NO_MEANING}", row.location)
        self._sheet = sheet
        self._edges = edges(*(formula for row in sheet.rows for formula in row.formulas))
        self._oldest = {row: longest_timer(*row.formulas) for row in sheet.rows}
        # Activations that can no longer be told apart are merged: their first trigger row, and their number.
        self._pending: dict[Requirement, dict[_Activation, tuple[int, int]]] = {row: {} for row in sheet.rows}
        self._triggers: Counter[Requirement] = Counter()
        self._violations: Counter[Requirement] = Counter()
        self._rows = 0
        self._values: Mapping[str, Any] = {}
        self._before: dict[Formula, bool] = {}

    def step(self, values: Mapping[str, Any]) -> list[Finding]:
        """Take one cycle's values, by signal, and return the violations that they cause.

        A missing or unfit value raises `HoldtrueError`, and the cycle does not count.
        """
        self._check(values)
        self._values = values
        violations = [violation for row in self._sheet.rows if (violation := self._advance(row))]
        self._before = {edge.operand: self._holds(edge.operand) for edge in self._edges}
        self._rows += 1
        return [violation.finding() for violation in violations]

    def status(self) -> list[Finding]:
        """What was never triggered or is still owed so far, and last a summary."""
        tallies = []
        for row, pending in self._pending.items():
            owed = [first for activation, (first, _) in pending.items() if activation.since_final is not None]
            waiting = sum(count for _, count in pending.values())
            tallies.append(Tally(row, self._triggers[row], self._violations[row], waiting, min(owed, default=None)))
        return closing_findings(self._sheet, tallies, self._rows)

    def _check(self, values: Mapping[str, Any]) -> None:
        for name, signal in self._sheet.signals.items():
            if name not in values:
                hint = name_hint(name, map(str, values), "signals given")
                raise DataError(f"row {self._rows + 1} has no value for {name!r}", None, hint)
            if not signal.admits(values[name]):
                raise DataError(f"row {self._rows + 1}: {name!r} must be {signal.expectation}, not {values[name]!r}")

    def _advance(self, row: Requirement) -> Violation | None:
        now = self._rows + 1
        activations = list(self._pending[row].items())  # oldest first
        if self._holds(row.trigger, self._rows):
            self._triggers[row] += 1
            activations.append((_Activation(), (now, 1)))
        pending: dict[_Activation, tuple[int, int]] = {}
        failed = []
        for activation, (first, count) in activations:
            fate = (
                self._paper_fate(row, activation) if self._sheet.semantics == "paper" else self._fate(row, activation)
            )
            if isinstance(fate, _Activation):
                earlier, others = pending.get(fate, (first, 0))
                pending[fate] = earlier, others + count
            elif fate != "done":
                failed.append((first, count, fate))
        self._pending[row] = pending
        if not failed:
            return None
        self._violations[row] += 1
        (first, _, cause), values = failed[0], {name: self._values[name] for name in row.signals}
        return Violation(row, first, now, cause == "late", sum(count for _, count, _ in failed), values)

    def _fate(self, row: Requirement, activation: _Activation) -> _Activation | Literal["done", "broken", "late"]:
        age, since_final, oldest = activation.age, activation.since_final, self._oldest[row]
        if self._holds(row.release, age):
            return "done"
        invariant = self._holds(row.invariant, age)
        if since_final is None and not self._holds(row.final, age):
            return _Activation(min(age + 1, oldest)) if invariant else "broken"
        since_final = since_final or 0
        if self._holds(row.reaction, since_final) and (invariant or self._sheet.semantics == "handover"):
            return "done"
        if not invariant:
            return "broken"
        if self._holds(row.delay, since_final):
            return "late"
        return _Activation(min(age + 1, oldest), min(since_final + 1, oldest))

    def _paper_fate(self, row: Requirement, activation: _Activation) -> _Activation | Literal["done", "broken"]:
        _, invariant, final, time_remains, reaction, release = map(self._holds, row.formulas)
        past_final, in_window = activation.since_final is not None or final, activation.in_window or final
        if (release and not past_final) or (in_window and (release or reaction)):
            return "done"
        if not invariant:
            return "broken"
        return replace(activation, since_final=0 if past_final else None, in_window=in_window and time_remains)

    def _holds(self, formula: Formula, age: int = 0) -> bool:
        match formula:
            case Atom(signal):
                return bool(formula.test(self._values[signal]))
            case Constant(value):
                return value
            case Not(operand):
                return not self._holds(operand, age)
            case And(operands):
                return all(self._holds(operand, age) for operand in operands)
            case Or(operands):
                return any(self._holds(operand, age) for operand in operands)
            case Edge(kind, operand):
                now = self._holds(operand)
                return (self._before.get(operand, now and self._sheet.first_step == "steady"), now) == EDGES[kind]
            case Passed(steps):
                return age >= steps
        assert_never(formula)
