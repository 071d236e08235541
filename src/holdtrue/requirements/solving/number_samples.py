"""Numbers for the random runs. Drawn blindly they would never be equal, so they are moved onto the bounds."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from holdtrue.requirements.automata.arithmetic import Arithmetic
from holdtrue.requirements.automata.circuit import Wire
from holdtrue.requirements.automata.linear import Bound, Sum, Unknown
from holdtrue.requirements.solving.groups import groups

if TYPE_CHECKING:
    from holdtrue.tables import Array

_POINTS_PER_BOUND, _MOST_POINTS = 8, 256
_OFFSETS = tuple(Fraction(halves, 2) for halves in (0, 0, 0, 1, -1, 2, -2))
_FINEST = 10**15


class NumberSamples:
    """Signals that bounds link have a pool of points. A run takes one on each of `steps`, and keeps the last."""

    def __init__(self, arithmetic: Arithmetic, runs: int, steps: int) -> None:
        self._arithmetic, self._runs, self._steps = arithmetic, runs, steps
        self._random = random.Random(0)
        self._group_of: dict[Wire, int] = {}
        self._pools: list[list[dict[Unknown, Fraction]]] = []
        self._picks: list[Array] = []
        self._parts: dict[Wire, tuple[dict[int, Array], int]] = {}
        self._truths: dict[Wire, list[int]] = {}
        self.furthest = max(
            (unknown.lag for bound in arithmetic.bounds.values() for unknown, _ in bound.form), default=0
        )
        usable = [wire for wire, bound in arithmetic.bounds.items() if self._is_usable(bound)]
        for group in groups(usable, lambda wire: (each.name for each in self._unknowns(arithmetic.bounds[wire]))):
            if pool := self._pool([arithmetic.bounds[wire] for wire in group]):
                self._group_of |= dict.fromkeys(group, len(self._pools))
                self._pools.append(pool)
                self._picks.append(self._picked(len(pool)))

    def cover(self, nodes: Iterable[int]) -> bool:
        return all(node in self._group_of for node in nodes if node in self._arithmetic.bounds)

    def truths(self, wire: Wire) -> list[int]:
        """Return the runs in which a bound holds, by step, up to the step from which it stays as it is."""
        if wire not in self._truths:
            (parts, limit), picks = self._scaled(wire), self._picks[self._group_of[wire]]
            self._truths[wire] = []
            for step in range(self._steps + max(parts)):
                rows = {lag: picks[min(max(step - lag, 0), self._steps - 1)] for lag in parts}
                holds = sum(part[rows[lag]] for lag, part in parts.items()) <= limit
                self._truths[wire].append(int.from_bytes(np.packbits(holds, bitorder="little").tobytes(), "little"))
        return self._truths[wire]

    def draw_again(self, nodes: Iterable[int], runs: int) -> None:
        chosen = np.unpackbits(np.frombuffer(runs.to_bytes(self._runs // 8, "little"), np.uint8), bitorder="little")
        for group in {self._group_of[node] for node in nodes if node in self._group_of}:
            self._picks[group] = np.where(chosen, self._picked(len(self._pools[group])), self._picks[group])
            self._truths = {wire: truths for wire, truths in self._truths.items() if self._group_of[wire] != group}

    def _unknowns(self, bound: Bound) -> list[Unknown]:
        return list(self._arithmetic.unknowns_under(unknown for unknown, _ in bound.form))

    def _is_usable(self, bound: Bound) -> bool:
        """A function of earlier values has no value at one point of a pool."""
        opaque = (unknown for unknown, _ in bound.form if unknown.name in self._arithmetic.applications)
        return not any(unknown.lag for unknown in self._arithmetic.unknowns_under(opaque))

    @cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(0)  # a sheet without arithmetic need not wait for its import

    def _picked(self, points: int) -> Array:
        picks = self._generator.integers(points, size=(self._steps, self._runs))
        for step in range(1, self._steps):  # many requirements let a number change only a little
            picks[step] = np.where(self._generator.random(self._runs) < 1 / 2, picks[step - 1], picks[step])
        return picks

    def _pool(self, bounds: list[Bound]) -> list[dict[Unknown, Fraction]]:
        """Walk at random. Each move puts one signal where some bound is only just kept, or only just broken."""
        domains, applications = self._arithmetic.domains, self._arithmetic.applications
        names = list(dict.fromkeys(unknown.name for bound in bounds for unknown in self._unknowns(bound)))
        point, pool = {Unknown(name): domains[name].nearest(Fraction(0)) for name in names}, []
        for _ in range(min(_POINTS_PER_BOUND * len(bounds), _MOST_POINTS)):
            point = dict(point)
            for bound in self._random.choices(bounds, k=3):
                gap = Sum.of(((Unknown(unknown.name), factor) for unknown, factor in bound.form), -bound.limit)
                moved = Unknown(
                    self._random.choice([u.name for u in self._unknowns(bound) if u.name not in applications] or names)
                )
                offset = self._random.choice(_OFFSETS)
                value = point[moved] + (offset - gap.value(point)) / factor if (factor := gap.factor(moved)) else offset
                point[moved] = domains[moved.name].nearest(
                    value.limit_denominator(_FINEST) if abs(value) < _FINEST else offset
                )
            if self._complete(point):
                pool.append(point)
        return pool

    def _complete(self, point: dict[Unknown, Fraction]) -> bool:
        """Give the terms that are not linear their true values, and tell whether all have one."""
        for unknown in point:
            if application := self._arithmetic.applications.get(unknown.name):
                if (value := application.value([total.value(point) for total in application.operands])) is None:
                    return False
                point[unknown] = value
        return True

    def _scaled(self, wire: Wire) -> tuple[dict[int, Array], int]:
        """Return what each point adds to a bound's form at each lag, and the most that they may add up to."""
        if wire not in self._parts:
            bound, pool = self._arithmetic.bounds[wire], self._pools[self._group_of[wire]]
            sums = {
                lag: [
                    sum(factor * point[Unknown(name)] for (name, own), factor in bound.form if own == lag)
                    for point in pool
                ]
                for lag in {unknown.lag for unknown, _ in bound.form}
            }
            if len(sums) == 1:
                ((lag, values),) = sums.items()
                self._parts[wire] = (
                    {lag: np.array([(v > bound.limit) if bound.inclusive else (v >= bound.limit) for v in values])},
                    0,
                )
            else:
                scale = math.lcm(
                    bound.limit.denominator, *(value.denominator for own in sums.values() for value in own)
                )
                parts = {lag: np.array([int(value * scale) for value in own], object) for lag, own in sums.items()}
                self._parts[wire] = parts, int(bound.limit * scale) - (not bound.inclusive)
        return self._parts[wire]
