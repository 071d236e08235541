"""`check` and `Monitor`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, Literal

from holdtrue.core import DataError, Result, UsageError, name_hint
from holdtrue.reach.charts.unfolding import ChartModel, without_bad
from holdtrue.reach.cuts.cutting import Cutter, Situation, cutter_for
from holdtrue.reach.engines.tree import LiveTree
from holdtrue.reach.findings.checking import check_findings
from holdtrue.reach.findings.summary import bad_names
from holdtrue.reach.findings.witness import Paths
from holdtrue.reach.formats.loading import load
from holdtrue.reach.model.guards import Value, holds
from holdtrue.reach.model.model import Model, Route
from holdtrue.reach.options import EngineName, Meaning, Options
from holdtrue.reach.values.cells import as_sort, misfit_message
from holdtrue.reach.values.sorts import Sort
from holdtrue.reach.values.wired import Wired
from holdtrue.reach.values.wiring import Wiring
from holdtrue.tables import Conventions

_MOST_MODELS_KEPT = 64


def check(
    model: object,
    values: Any = None,
    *,
    bad: Iterable[object] = (),
    start: object = None,
    state_column: str | None = None,
    assume_on: bool = False,
    every_row: bool = False,
    cuts: bool = True,
    limit: int | None = None,
    engine: EngineName = "auto",
    meaning: Meaning | None = None,
    threshold: float = 0.0,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    worksheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> Result:
    """`holdtrue reach check`. The options are its own; `start` is `--from`.

    `model` is a path, or a machine of `transitions` or `python-statemachine`. `values` is a path, a data frame,
    a list of dicts or one dict. Bad input raises `HoldtrueError`.
    """
    options = Options(
        state_column=state_column,
        assume_on=assume_on,
        every_row=every_row,
        cuts=cuts,
        limit=limit,
        engine=engine,
        meaning=meaning,
        threshold=threshold,
        conventions=Conventions(encoding, separator, header_row, worksheet, decimal),
    )
    return Result(check_findings(model, values, options, bad=bad, start=start))


class Monitor:
    """Keeps the bad states that can be reached up to date, as one value at a time changes.

    `values` holds a first value for each name. A call that raises changes nothing. One thread may use it at a time.
    """

    def __init__(
        self,
        model: object,
        values: Mapping[str, Any],
        *,
        bad: Iterable[object] = (),
        start: object = None,
        assume_on: bool = False,
    ) -> None:
        values = _flattened(values)
        self._machine = load(model, bad=bad, start=start)
        if not bad_names(self._machine):
            raise UsageError("no state is bad, so there is nothing to monitor", None, "name some with bad=")
        self._names, self._options = dict.fromkeys(values), Options(assume_on=assume_on)
        self._given = values  # a statechart that is explored further may come to read more of them
        self._at: str | None = None
        self._unfolded = lru_cache(_MOST_MODELS_KEPT)(self._unfold)
        self._adopt(self._unfolded(None, None), None)

    def _unfold(self, at: str | None, goal: str | None) -> Wired:
        machine = self._machine if goal is None else load(without_bad(self._machine), bad=goal)
        return Wired.of(machine, self._names, self._options, None if at is None else [at])

    def _adopt(self, wired: Wired, at: str | None) -> None:
        self._wired, self._values = wired.narrowed(partial(_fitting, self._given))
        model, wiring = self._wired.model, self._wired.wiring
        self._model, self._wiring, self._switches_of, self._at = model, wiring, wiring.switches_of, at
        goals = {*model.bad, *map(model.perhaps, model.bad)}
        self._tree = LiveTree(model.graph, goals, wiring.setting(self._values.__getitem__), _start(model, at))
        self._cutter: Cutter | None = None
        self._reachable = self._unknown = frozenset[str]()
        self._revision = 0

    @property
    def reachable(self) -> frozenset[str]:
        """The bad states that can be reached now, with those that are `unknown`."""
        if self._revision != self._tree.revision:
            self._revision, model, reached = self._tree.revision, self._model, self._tree.reached_goals
            unknown = [
                goal for goal, (perhaps, _) in model.doubts.items() if perhaps in reached and goal not in reached
            ]
            self._unknown = frozenset(model.states[goal] for goal in unknown)
            self._reachable = self._unknown.union(filter(None, map(model.states.__getitem__, reached)))
        return self._reachable

    @property
    def unknown(self) -> frozenset[str]:
        """The bad states that cannot be ruled out, because the statechart is too large to explore."""
        return self.reachable & self._unknown

    def set(self, name: str, value: Any) -> frozenset[str]:
        """Take one new value, and return `reachable`."""
        if name in self._switches_of:
            self._values[name] = _as_needed(name, value, self._wiring.sorts[name])
            self._given[name] = value
            self._follow(name)
            return self._answer()
        return self.update({name: value})

    def update(self, values: Mapping[str, Any]) -> frozenset[str]:
        """Take several new values at once, and return `reachable`."""
        for name in (values := _flattened(values)):
            if name not in self._names:
                raise UsageError(f"no value is named {name!r}", None, name_hint(name, self._names, "names"))
        self._values |= (checked := _fitting(values, self._wiring.sorts))
        self._given |= values
        for name in checked:
            self._follow(name)
        return self._answer()

    def move_to(self, state: object) -> frozenset[str]:
        """Ask from `state` from now on, and return `reachable`. This costs one full search."""
        if isinstance(self._model, ChartModel):
            name = self._model.chart.combination(state).name
            self._adopt(self._unfolded(name, None), name)
        else:
            self._tree.restart(self._model.number_of(state))
        return self.reachable

    def path(self, state: object) -> list[str] | None:
        """The states of a shortest path to `state`, from the start on. None if none is found."""
        route = self._route(state)
        return route.states if route else None

    def guesses(self, state: object) -> list[str]:
        """What the path to `state` assumes without knowing it, such as the outcome of a script."""
        route = self._route(state)
        return list(route.guesses) if route else []

    def cut(self, state: object) -> dict[str, bool | float | str] | None:
        """A few new values under which `state` cannot be reached: empty if it already cannot, None if none is found."""
        model, wiring, situation, goal = self._question(state)
        if model is not self._model:
            return cutter_for(model, wiring).cut(situation, model.perhaps(goal))
        self._cutter = self._cutter or cutter_for(model, wiring)
        return self._cutter.cut(situation, model.perhaps(goal))

    def _route(self, state: object) -> Route | None:
        model, _, situation, goal = self._question(state)
        paths = Paths(model, situation.on, situation.start, goal)
        return model.route(situation.start, paths.to(goal)) if goal in paths.arrivals else None

    def _question(self, state: object) -> tuple[Model, Wiring, Situation, int]:
        """A statechart was explored only for its bad states, so any other needs a model of its own."""
        model, situation = self._model, Situation(self._tree.start, self._tree.on, self._values.__getitem__)
        if not isinstance(model, ChartModel):
            return model, self._wiring, situation, model.number_of(state)
        name = model.chart.combination(state).name
        if (goal := next((goal for goal in model.bad if model.states[goal] == name), None)) is not None:
            return model, self._wiring, situation, goal
        other, values = self._unfolded(self._at, name).narrowed(partial(_fitting, self._given))
        situation = Situation(
            _start(other.model, self._at), other.wiring.setting(values.__getitem__), values.__getitem__
        )
        return other.model, other.wiring, situation, other.model.bad[0]

    def _answer(self) -> frozenset[str]:
        """The new values may lead a large statechart to where it was not yet explored."""
        if self._model.doubts and self.unknown:
            wired, _ = self._wired.narrowed(partial(_fitting, self._given))
            if wired is not self._wired:
                self._adopt(wired, self._at)
        return self.reachable

    def _follow(self, name: str) -> None:
        for switch in self._switches_of[name]:
            self._tree.turn(switch, holds(self._wiring.guards[switch], self._values.__getitem__))


def _start(model: Model, at: str | None) -> int:
    return model.start if at is None else model.numbers[at]


def _fitting(values: Mapping[str, Any], sorts: Mapping[str, Sort]) -> dict[str, Value]:
    """Check and convert the values that a guard reads."""
    return {name: _as_needed(name, value, sorts[name]) for name, value in values.items() if name in sorts}


def _as_needed(name: str, given: Any, sort: Sort) -> Value:
    if (value := as_sort(given, sort)) is None:
        raise DataError(misfit_message(name, given, sort))
    return value


def _flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested value is named with dots, as it is in a table."""
    if not isinstance(values, Mapping):
        raise UsageError(f"values must be a dict from names to values, not {type(values).__name__}")
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat
