"""The formulas of one requirement on one step at a time, in the obvious way."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, assert_never

import numpy as np

from holdtrue.expr import And, Not, Or
from holdtrue.requirements.language.formulas import (
    EDGES,
    Atom,
    Before,
    Comparison,
    Constant,
    Edge,
    Formula,
    Held,
    Passed,
    Since,
    Term,
    Variable,
    walk,
)
from holdtrue.requirements.language.functions import ORDINARY, compared, computed, leaves
from holdtrue.requirements.language.sheet import FirstStep, Requirement
from holdtrue.requirements.traces.waves import Wave, union


class Evaluator:
    def __init__(self, row: Requirement, first_step: FirstStep, *formulas: Formula) -> None:
        """Prepare to evaluate the `formulas`, and to compute the row's derived signals."""
        parts = {id(part): part for part in walk(*formulas, *row.derived.values())}.values()
        self._derived, self._is_steady = row.derived, first_step == "steady"
        self._looking_back = [part for part in parts if isinstance(part, Edge | Before | Since | Held)]
        self._furthest = max((part.lag for part in parts if isinstance(part, Variable)), default=0)
        self._memory: dict[int, Any] = {}  # by the identity of what looks back
        self._earlier: list[Mapping[str, Any]] = []  # the latest first
        self.values: Mapping[str, Any] = {}

    def begin_step(self, values: Mapping[str, Any]) -> None:
        self.values = values
        if self._derived:
            self.values = own = {**values, **dict.fromkeys(self._derived, 0)}
            for name, value in self._derived.items():
                own[name] = float(computed(value, self._leaf)) if isinstance(value, Term) else self.holds(value)

    def end_step(self) -> bool:
        """Remember the step, and tell whether that has changed what is remembered."""
        before = self._memory, self._earlier
        self._memory = {id(part): self._remembered(part) for part in self._looking_back}
        if self._furthest:
            self._earlier = [dict(self.values), *self._earlier[: self._furthest - 1]]
        return before != (self._memory, self._earlier)

    def _remembered(self, part: Edge | Before | Since | Held) -> Any:
        if isinstance(part, Held):
            return min(self._memory.get(id(part), 0) + 1, part.steps) * self.holds(part.operand)
        return self.holds(part if isinstance(part, Since) else part.operand)

    def holds(self, formula: Formula, age: int = 0) -> bool:
        match formula:
            case Atom(signal):
                return bool(formula.test(self.values[signal]))
            case Constant(value):
                return value
            case Not(operand):
                return not self.holds(operand, age)
            case And(operands):
                return all(self.holds(operand, age) for operand in operands)
            case Or(operands):
                return any(self.holds(operand, age) for operand in operands)
            case Edge(kind, operand):
                now = self.holds(operand)
                return (self._memory.get(id(formula), now and self._is_steady), now) == EDGES[kind]
            case Passed(steps):
                return age >= steps
            case Comparison():
                if formula.holds_of_ordinary_numbers and all(
                    abs(self._leaf(x)) < ORDINARY for x in leaves(formula.left)
                ):
                    return True
                return bool(compared(formula, self._leaf))
            case Before(_, initially):
                return bool(self._memory.get(id(formula), initially))
            case Since(hold, event):
                return self.holds(event) or (self.holds(hold) and bool(self._memory.get(id(formula))))
            case Held(operand, steps):
                return self.holds(operand) and bool(self._memory.get(id(formula), 0) >= steps)
        assert_never(formula)

    def _leaf(self, part: Variable | Formula) -> Any:
        if not isinstance(part, Variable):
            return self.holds(part)
        return [self.values, *self._earlier][min(part.lag, len(self._earlier))][part.signal]


class Derivation:
    """The signals that a requirement defines by their own past. Only where they rest can steps be skipped."""

    def __init__(self, row: Requirement, first_step: FirstStep) -> None:
        self._evaluator, self._names = Evaluator(row, first_step), list(row.derived)

    def waves(self, signals: Mapping[str, Wave], start: int, end: int) -> dict[str, Wave]:
        changes = union([np.array([start]), *(wave.steps for wave in signals.values())])
        columns = {name: wave.at(changes).tolist() for name, wave in signals.items()}
        steps, rows = [], []
        for index, stretch in enumerate(pairwise([*changes.tolist(), end])):
            values = {name: column[index] for name, column in columns.items()}
            for step in range(*stretch):
                self._evaluator.begin_step(values)
                steps.append(step)
                rows.append([self._evaluator.values[name] for name in self._names])
                if not self._evaluator.end_step():
                    break
        found = zip(self._names, zip(*rows, strict=True), strict=True)
        return {name: Wave.of(np.array(steps), np.array(column)) for name, column in found}
