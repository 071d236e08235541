"""Signals and formulas over a window of steps, kept as their changes. So the cost does not follow the steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from msgspec import Struct, field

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
    Since,
    Variable,
)
from holdtrue.requirements.language.functions import ORDINARY, compared, leaves
from holdtrue.requirements.language.sheet import FirstStep
from holdtrue.tables import Array


class Wave(Struct, frozen=True):
    """Each value holds from its step to the next one. The first step is that of the window, and no value repeats."""

    steps: Array
    values: Array

    @classmethod
    def of(cls, steps: Array, values: Array) -> Wave:
        """Make a wave of any values by step. Of several values for one step, the last counts."""
        if len(steps) > 1 and (overwritten := steps[1:] == steps[:-1]).any():
            last = np.append(~overwritten, True)
            steps, values = steps[last], values[last]
        return cls._compressed(steps, values)

    @classmethod
    def _compressed(cls, steps: Array, values: Array) -> Wave:
        if len(steps) == 1:
            return cls(steps, values)
        changes = np.ones(len(steps), bool)
        np.not_equal(values[1:], values[:-1], out=changes[1:])
        return cls(steps[changes], values[changes])

    @classmethod
    def combined(cls, function: Callable[..., Any], waves: Sequence[Wave]) -> Wave:
        steps = union([wave.steps for wave in waves])
        values = function(*(wave.values if len(wave.steps) == len(steps) else wave.at(steps) for wave in waves))
        return cls._compressed(steps, values)

    def at(self, steps: Any) -> Any:
        return self.values[self.steps.searchsorted(steps, "right") - 1]

    def within(self, start: int, end: int) -> Wave:
        """Cut the wave to a window. One that starts earlier gets the first value."""
        first = max(int(self.steps.searchsorted(start, "right")) - 1, 0)
        kept = slice(first, max(int(self.steps.searchsorted(end)), first + 1))
        steps = self.steps[kept].copy()
        steps[0] = start
        return Wave(steps, self.values[kept])

    def next_true(self, steps: Array, end: int) -> Array:
        """Return the first step from each of `steps` on at which a truth is true, or else `end`."""
        index = self.steps.searchsorted(steps, "right")
        return np.where(self.values[index - 1], steps, np.concatenate((self.steps, (end,)))[index])

    def stretches(self, end: int) -> tuple[Array, Array]:
        """Return the starts and ends of the stretches in which a truth is true."""
        return self.steps[self.values], np.concatenate((self.steps[1:], (end,)))[self.values]


def union(ascending: Sequence[Array]) -> Array:
    several = [steps for steps in ascending if len(steps) > 1]
    if len(several) < 2:
        return several[0] if several else ascending[0]
    return distinct(np.concatenate(several))


def distinct(numbers: Array) -> Array:
    numbers = np.sort(numbers, kind="stable")  # it merges runs that are in order already
    kept: Array = numbers[np.append(True, numbers[1:] != numbers[:-1])]
    return kept


class Window(Struct):
    """The steps from `start` up to `end`. What looks back must be asked for in every window, to keep its `memory`.

    Formulas are known by their identity, which is quicker than by their value.
    """

    signals: Mapping[str, Wave]
    start: int
    end: int
    first_step: FirstStep
    memory: dict[Any, Any]
    _known: dict[Any, Wave] = field(default_factory=dict)

    def truth(self, formula: Formula) -> Wave:
        """Return the wave of a formula that holds no `Passed`."""
        if (wave := self._known.get(id(formula))) is None:
            wave = self._known[id(formula)] = self._truth(formula)
        return wave

    def _truth(self, formula: Formula) -> Wave:
        match formula:
            case Atom(signal, _, True):
                return self.signals[signal]
            case Atom(signal):
                return Wave.combined(formula.test, [self.signals[signal]])
            case Constant(value):
                return Wave(np.array([self.start]), np.array([value]))
            case Not(operand):
                wave = self.truth(operand)
                return Wave(wave.steps, ~wave.values)
            case And(operands) | Or(operands):
                return self._junction(isinstance(formula, And), operands)
            case Comparison():
                parts = list(leaves(formula))
                waves = [self._value(part) if isinstance(part, Variable) else self.truth(part) for part in parts]
                if formula.holds_of_ordinary_numbers and all(np.abs(each.values).max() < ORDINARY for each in waves):
                    return self._truth(Constant(True))

                def test(*columns: Array) -> Any:
                    by_part = dict(zip(map(id, parts), columns, strict=True))
                    return compared(formula, lambda part: by_part[id(part)])

                return Wave.combined(test, waves) if parts else self._truth(Constant(bool(test())))
            case Edge(kind, operand):
                now, (was_true, is_true) = self.truth(operand), EDGES[kind]
                before = self._delayed(id(formula), now, now.values[0] and self.first_step == "steady")
                return Wave.combined(lambda one, other: (one == was_true) & (other == is_true), [before, now])
            case Before(operand, initially):
                return self._delayed(id(formula), self.truth(operand), initially)
            case Since():
                return self._since(formula)
            case Held():
                return self._held(formula)
        raise AssertionError(formula)

    def _junction(self, is_and: bool, operands: Sequence[Formula]) -> Wave:
        waves = list(map(self.truth, operands))
        changing = [wave for wave in waves if len(wave.steps) > 1]
        if decisive := [wave for wave in waves if len(wave.steps) == 1 and wave.values[0] != is_and]:
            return decisive[0]
        if len(changing) < 2:
            return changing[0] if changing else self._truth(Constant(is_and))
        return Wave.combined(lambda *truths: reduce(np.logical_and if is_and else np.logical_or, truths), changing)

    def _value(self, variable: Variable) -> Wave:
        if not variable.lag:
            return self.signals[variable.signal]
        if variable not in self._known:
            later = self._value(Variable(variable.signal, variable.lag - 1))
            self._known[variable] = self._delayed(variable, later, later.values[0])
        return self._known[variable]

    def _delayed(self, key: Any, wave: Wave, initially: Any) -> Wave:
        before, self.memory[key] = self.memory.get(key, initially), wave.values[-1]
        kept = len(wave.steps) - int(wave.steps[-1] + 1 == self.end)
        return Wave.of(np.append(self.start, wave.steps[:kept] + 1), np.append(before, wave.values[:kept]))

    def _since(self, formula: Since) -> Wave:
        hold, event = self.truth(formula.hold), self.truth(formula.event)
        steps = union([hold.steps, event.steps])
        occurs = event.at(steps)
        deciding = np.maximum.accumulate(np.where(occurs | ~hold.at(steps), np.arange(len(steps)), -1))
        wave = Wave.of(steps, np.append(occurs, self.memory.get(id(formula), False))[deciding])
        self.memory[id(formula)] = wave.values[-1]
        return wave

    def _held(self, formula: Held) -> Wave:
        starts, ends = self.truth(formula.operand).stretches(self.end)
        if (since := self.memory.pop(id(formula), None)) is not None and len(starts) and starts[0] == self.start:
            starts[0] = since
        if len(ends) and ends[-1] == self.end:
            self.memory[id(formula)] = starts[-1]
        starts = np.maximum(starts + formula.steps, self.start)
        changes = np.stack([starts, ends], 1)[starts < ends].ravel()
        steps = np.append(self.start, changes[changes < self.end])
        return Wave.of(steps, np.arange(len(steps)) % 2 == 1)
