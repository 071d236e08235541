"""The monitor for one cycle at a time. It follows each activation in the obvious way, and so is also the reference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from holdtrue.core import Finding
from holdtrue.requirements.language.formulas import FALSE, longest_timer
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.traces.evaluation import Evaluator
from holdtrue.requirements.traces.findings import Moment, Tally, Violation, closing_findings


@dataclass(frozen=True, slots=True)
class _Activation:
    age: int = 0
    since_final: int | None = None
    in_window: bool = False  # only under the paper's semantics


class StepwiseMonitor:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet.in_cycles()
        self._followed = {row: _Followed(row, sheet) for row in sheet.rows if not sheet.why_unknown(row)}
        self.rows = 0

    def step(self, values: Mapping[str, Any]) -> list[Finding]:
        self.rows += 1
        return [found.finding() for each in self._followed.values() if (found := each.advance(values, self.rows))]

    def status(self, *, require_triggers: bool = False) -> list[Finding]:
        tallies = [self._followed[row].tally() if row in self._followed else Tally(row) for row in self._sheet.rows]
        return closing_findings(self._sheet, tallies, self.rows, require_triggers=require_triggers)


class _Followed:
    def __init__(self, row: Requirement, sheet: Sheet) -> None:
        self._row, self._semantics, self._oldest = row, sheet.semantics, longest_timer(*row.formulas)
        self._evaluator = Evaluator(row, sheet.first_step, *row.formulas, *row.doubts, row.at_end)
        self._holds, self._has_doubts = self._evaluator.holds, row.doubts != (FALSE, FALSE)
        # Activations that can no longer be told apart are merged: their first trigger row, and their number.
        self._pending: dict[_Activation, tuple[int, int]] = {}
        self._triggers = self._violations = 0
        self._first_doubt: Moment | None = None
        self._may_end = True

    def tally(self) -> Tally:
        owed = [first for activation, (first, _) in self._pending.items() if activation.since_final is not None]
        waiting, owed_since = sum(count for _, count in self._pending.values()), Moment(min(owed)) if owed else None
        return Tally(self._row, self._triggers, self._violations, waiting, owed_since, self._first_doubt, self._may_end)

    def advance(self, values: Mapping[str, Any], now: int) -> Violation | None:
        row = self._row
        self._evaluator.begin_step(values)
        activations = list(self._pending.items())  # oldest first
        if self._holds(row.trigger, now - 1):
            self._triggers += 1
            activations.append((_Activation(), (now, 1)))
        if self._has_doubts and (self._holds(row.doubts[0]) or (activations and self._holds(row.doubts[1]))):
            self._first_doubt = self._first_doubt or Moment(now)
        self._pending, failed = {}, []
        for activation, (first, count) in activations:
            fate = self._paper_fate(activation) if self._semantics == "paper" else self._fate(activation)
            if isinstance(fate, _Activation):
                earlier, others = self._pending.get(fate, (first, 0))
                self._pending[fate] = earlier, others + count
            elif fate != "done":
                failed.append((first, count, fate))
        self._may_end = not self._pending or self._holds(row.at_end)
        self._evaluator.end_step()
        if not failed:
            return None
        self._violations += 1
        (first, _, cause), shown = failed[0], {name: self._evaluator.values[name] for name in row.signals}
        return Violation(row, Moment(first), Moment(now), cause == "late", sum(count for _, count, _ in failed), shown)

    def _fate(self, activation: _Activation) -> _Activation | Literal["done", "broken", "late"]:
        row, age, since_final, oldest = self._row, activation.age, activation.since_final, self._oldest
        if self._holds(row.release, age):
            return "done"
        invariant = self._holds(row.invariant, age)
        if since_final is None and not self._holds(row.final, age):
            return _Activation(min(age + 1, oldest)) if invariant else "broken"
        since_final = since_final or 0
        if self._holds(row.reaction, since_final) and (invariant or self._semantics == "handover"):
            return "done"
        if not invariant:
            return "broken"
        if self._holds(row.delay, since_final):
            return "late"
        return _Activation(min(age + 1, oldest), min(since_final + 1, oldest))

    def _paper_fate(self, activation: _Activation) -> _Activation | Literal["done", "broken"]:
        _, invariant, final, time_remains, reaction, release = map(self._holds, self._row.formulas)
        past_final, in_window = activation.since_final is not None or final, activation.in_window or final
        if (release and not past_final) or (in_window and (release or reaction)):
            return "done"
        if not invariant:
            return "broken"
        return replace(activation, since_final=0 if past_final else None, in_window=in_window and time_remains)
