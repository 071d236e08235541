"""A machine's graph and wiring for one table. A statechart's depend on the columns, and on the rows at hand."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from holdtrue.expr import Not
from holdtrue.reach.charts.unfolding import ChartModel, Machine, unfold
from holdtrue.reach.model.guards import ValueOf, holds, names_in
from holdtrue.reach.model.model import Model, Part
from holdtrue.reach.options import Options
from holdtrue.reach.values.sorts import Sort
from holdtrue.reach.values.wiring import Wiring, wire_to_columns

# Gives the values of the names that a wiring reads, each as its sort.
Reader: TypeAlias = Callable[[Mapping[str, Sort]], dict[str, Any]]

_MOST_STARTS_KEPT = 1000


@dataclass(frozen=True, slots=True)
class _Request:
    machine: Machine
    columns: Collection[str]
    options: Options
    at: Sequence[str] | None
    whole: bool

    def wired(self, may_be_on: Callable[[Part], bool] | None = None) -> Wired:
        by_priority = self.options.meaning in (None, "reliability")
        model = unfold(
            self.machine, self.columns, at=self.at, whole=self.whole, by_priority=by_priority, may_be_on=may_be_on
        )
        return Wired(model, wire_to_columns(model, self.columns, self.options), self)


@dataclass(frozen=True, slots=True)
class Wired:
    model: Model
    wiring: Wiring
    _request: _Request
    _left_out: Sequence[Part] | None = None  # if it is narrowed, the parts that were on in no row

    @staticmethod
    def of(
        machine: Machine, columns: Collection[str], options: Options, at: Sequence[str] | None, *, whole: bool = False
    ) -> Wired:
        """`at` names the states in which the machine may be found."""
        return _Request(machine, columns, options, at, whole).wired()

    def found_at(self, at: Sequence[str] | None) -> Wired:
        """Give a graph that also has a start for each of these states."""
        starts = self.model.numbers
        if not isinstance(self.model, ChartModel) or all(name in starts for name in at or ()):
            return self
        request = replace(self._request, at=[*(at or ()), *(starts if len(starts) < _MOST_STARTS_KEPT else ())])
        return request.wired()

    def narrowed(self, read: Reader) -> tuple[Wired, dict[str, Any]]:
        """If the statechart is too large to explore for all values, explore it for these. Return the values too."""
        values = read(self.wiring.sorts)
        is_cut_short = isinstance(self.model, ChartModel) and bool(self.model.may_enter)
        if not is_cut_short or self._request.options.meaning:
            return self, values
        if self._left_out is not None and not any(_may_be_on(part, values) for part in self._left_out):
            return self, values
        answers: dict[Part, bool] = {}

        def may_be_on(part: Part) -> bool:
            return answers[part] if part in answers else answers.setdefault(part, _may_be_on(part, values))

        parts = {part for label in self.model.labels for part in label if isinstance(part, Part)}
        if self._left_out is None and all(map(may_be_on, parts)):
            return self, values
        wired = self._request.wired(may_be_on)
        return replace(wired, _left_out=[part for part in answers if not answers[part]]), read(wired.wiring.sorts)


def _may_be_on(part: Part, values: Mapping[str, Any]) -> bool:
    value_of: ValueOf = values.__getitem__
    if not values.keys() >= set(names_in(part.guard)):
        return True
    return bool(np.any(holds(part.guard if part.holds else Not(part.guard), value_of)))
