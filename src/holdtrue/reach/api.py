"""`check` and `Monitor`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

from holdtrue.core import DataError, Result, UsageError, name_hint
from holdtrue.reach.cuts.cutting import Cutter, Situation
from holdtrue.reach.engines.tree import LiveTree
from holdtrue.reach.findings.checking import check_findings
from holdtrue.reach.findings.witness import states_along
from holdtrue.reach.formats.loading import load
from holdtrue.reach.model.search import shortest_path
from holdtrue.reach.options import EngineName, Meaning, Options
from holdtrue.reach.values.cells import as_sort, misfit_message
from holdtrue.reach.values.guards import Value, holds
from holdtrue.reach.values.wiring import wire_to_columns
from holdtrue.tables import Conventions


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
        self._model = load(model, bad=bad, start=start)
        if not self._model.bad:
            raise UsageError("no state is bad, so there is nothing to monitor", None, "name some with bad=")
        self._names = dict.fromkeys(values)
        self._wiring = wire_to_columns(self._model, self._names, Options(assume_on=assume_on))
        self._switches_of = self._wiring.switches_of
        self._values = self._checked(values)
        setting = self._wiring.setting(self._values.__getitem__)
        self._tree = LiveTree(self._model.graph, self._model.bad, setting, self._model.start)
        self._reachable: frozenset[str] = frozenset()
        self._revision = 0

    @property
    def reachable(self) -> frozenset[str]:
        """The bad states that can be reached now."""
        if self._revision != self._tree.revision:
            self._revision = self._tree.revision
            self._reachable = frozenset(self._model.states[state] for state in self._tree.reached_goals)
        return self._reachable

    def set(self, name: str, value: Any) -> frozenset[str]:
        """Take one new value, and return `reachable`."""
        if name in self._switches_of:
            self._values[name] = self._fitting(name, value)
            self._follow(name)
            return self.reachable
        return self.update({name: value})

    def update(self, values: Mapping[str, Any]) -> frozenset[str]:
        """Take several new values at once, and return `reachable`."""
        self._values |= (checked := self._checked(_flattened(values)))
        for name in checked:
            self._follow(name)
        return self.reachable

    def move_to(self, state: object) -> frozenset[str]:
        """Ask from `state` from now on, and return `reachable`. This costs one full search."""
        self._tree.restart(self._model.number_of(state))
        return self.reachable

    def path(self, state: object) -> list[str] | None:
        """The states of a shortest path to `state`, from the start on. None if it cannot be reached."""
        path = shortest_path(self._model.graph, self._tree.on, self._tree.start, self._model.number_of(state))
        return None if path is None else states_along(self._model, self._tree.start, path)

    def cut(self, state: object) -> dict[str, bool | float | str] | None:
        """A few new values under which `state` cannot be reached: empty if it already cannot, None if none is found."""
        situation = Situation(self._tree.start, self._tree.on, self._values.__getitem__)
        return self._cutter.cut(situation, self._model.number_of(state))

    @cached_property
    def _cutter(self) -> Cutter:
        return Cutter(self._model.graph, self._wiring)

    def _follow(self, name: str) -> None:
        for switch in self._switches_of[name]:
            self._tree.turn(switch, holds(self._wiring.guards[switch], self._values.__getitem__))

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Value]:
        """Those that a guard reads."""
        for name in values:
            if name not in self._names:
                raise UsageError(f"no value is named {name!r}", None, name_hint(name, self._names, "names"))
        return {name: self._fitting(name, value) for name, value in values.items() if name in self._switches_of}

    def _fitting(self, name: str, given: Any) -> Value:
        if (value := as_sort(given, self._wiring.sorts[name])) is None:
            raise DataError(misfit_message(name, given, self._wiring.sorts[name]))
        return value


def _flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested value is named with dots, as it is in a table."""
    if not isinstance(values, Mapping):
        raise UsageError(f"values must be a dict from names to values, not {type(values).__name__}")
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat
