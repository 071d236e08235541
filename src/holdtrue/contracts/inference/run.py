"""Infers the contracts of every class and function of a trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from holdtrue.contracts.inference.collecting import add_facts, enum_members, names_every_member
from holdtrue.contracts.inference.function import FunctionInference, Surroundings
from holdtrue.contracts.inference.hints import Hints, Partitions, Run
from holdtrue.contracts.inference.points.frames import seen_to_change
from holdtrue.contracts.inference.points.invariants import invariants
from holdtrue.contracts.inference.samples.cells import ENOUGH, whole
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.selection.obvious import is_obvious_of_class
from holdtrue.contracts.inference.selection.rules import keeps_invariant
from holdtrue.contracts.inference.subject import Subject
from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.expressions import is_part, variables
from holdtrue.contracts.logic.premises import domains
from holdtrue.contracts.source.effects import Program
from holdtrue.contracts.source.links import Links
from holdtrue.contracts.traces.trace import Routine, Trace

_TESTS_OF_A_SUITE, _CALLS_OF_A_DRIVER = 5, 100  # fewer tests that each make so many different calls are drivers


def contracts_of(trace: Trace, partitions: Partitions = "methods", *, selects: bool = True) -> Specification:
    """Unless it `selects`, the facts that may only describe the run are kept too."""
    different_calls = sum(len(calls.samples) for _, calls in trace.called())
    is_driver = trace.tests < _TESTS_OF_A_SUITE and different_calls >= _CALLS_OF_A_DRIVER * trace.tests
    run: Run = "driver" if is_driver else "suite"
    specification = Specification()
    for point in _Inference(trace, partitions, run if selects else None).points():
        point.contracts = [replace(contract, location=point.location) for contract in point.contracts]
        specification.points[point.key] = point
        used = {name for each in point.contracts for text in (each.expr, each.guard or "0") for name in variables(text)}
        known = trace.constants.get(point.module, {})  # the numbers are kept for claims that `score` is asked about
        constants = {
            name: value
            for name, value in known.items()
            if (name in used and name not in point.sorts) or (type(value) is int and run == "driver")
        }
        specification.constants[point.module] = {**specification.constants.get(point.module, {}), **constants}
    return specification


class _Inference:
    def __init__(self, trace: Trace, partitions: Partitions, run: Run | None) -> None:
        self._trace, self._partitions, self._run = trace, partitions, run
        self._program = Program(trace)
        self._families: dict[str, list[Routine]] = defaultdict(list)  # a class's methods, or one function
        self._done: dict[str, list[Point]] = {}
        for key, routine in trace.routines.items():
            self._families[routine.point().owner_key if routine.is_method else key].append(routine)
        for key in trace.lineages:  # a subclass may have no method of its own
            if key.partition(":")[0] in trace.constants and "#" not in key and "<" not in key:
                self._families.setdefault(key, [])

    def points(self) -> Iterator[Point]:
        def place(key: str) -> tuple[str, int]:
            lines = [routine.location.line or 0 for routine in self._families[key] if routine.location]
            return key.partition(":")[0], max(lines, default=0)

        for key in sorted(self._families, key=place):
            yield from self._points_of(key)

    def _points_of(self, key: str) -> list[Point]:
        """A class's ancestors come first, since it need not repeat their contracts."""
        if key not in self._done:
            self._done[key] = []
            self._done[key] = list(self._family(key))
        return self._done[key]

    def _family(self, key: str) -> Iterator[Point]:
        module, _, name = key.partition(":")
        own = self._families[key]
        states = None if key in self._trace.routines else self._trace.states(key)
        if states is None and not any(routine.calls for routine in own):
            return
        ancestors = [each for each in self._trace.lineages.get(key, [key])[1:] if each in self._families]
        routines = [*own, *(routine for ancestor in ancestors for routine in self._families[ancestor])]
        if not routines:
            return
        above = [point for ancestor in ancestors for point in self._points_of(ancestor)]
        plain = Hints(Links({}), self._trace.constants.get(module, {}), division=self._partitions, run=self._run)
        subject = Subject(self._trace, self._program, key, routines, states, plain)
        known: list[str] = []
        fixed: frozenset[str] = frozenset()
        if table := subject.states:
            place = next((routine.location for routine in own if routine.location), None)
            point = Point(module, name, location=place, samples=int(table.counts.sum()), is_class=True)
            point.bases = tuple(base.key for base in above if base.is_class)
            inherited = [contract for base in above for contract in base.of_kind("invariant")]
            known, fixed = self._add_invariants(point, table, subject, inherited)
            point.mutators = tuple(self._mutators(point, routines))
            if plain.is_suite:
                methods = [parsed for each in routines if (parsed := self._program.functions.get(each.point().key))]
                point.obvious = [each for each in point.contracts if is_obvious_of_class(each, point, methods)]
            yield point
        for routine in sorted(own, key=lambda routine: (routine.location and routine.location.line) or 0):
            if routine.calls:
                method = routine.name.removeprefix(name)
                overridden = (point for point in above if point.key == f"{point.owner_key}{method}")
                contracts = [contract for point in overridden for contract in point.contracts]
                around = Surroundings(self._program, subject, known, fixed, contracts)
                yield FunctionInference(routine, routine.calls, around).point()

    def _add_invariants(
        self, point: Point, table: Table, subject: Subject, inherited: list[Contract]
    ) -> tuple[list[str], frozenset[str]]:
        """Returns what holds of each state, and the fields that only constructors set."""
        hints = subject.hints
        known = list(filter(whole(table).holds, (contract.expr for contract in inherited if not contract.steady)))
        facts = dict.fromkeys(invariants(table, hints))
        chosen = (
            f for f in facts if not self._run or (keeps_invariant(f, table, hints) and not names_every_member(f, table))
        )
        point.members = enum_members(table)
        known += add_facts(point, "invariant", chosen, [*known, *(domains(point.members) if self._run else ())], table)
        used = {name for contract in point.contracts for name in variables(contract.expr)}
        point.sorts = {name: sort for name, sort in point.sorts.items() if name in used or not is_part(name)}
        fixed, calls = self._fixed_fields(point, hints)
        said = {name for contract in inherited for name in contract.steady}
        listed = [name for name in fixed if name not in said and name in (hints.assigned or fixed)]
        if hints.is_suite:  # of an object, the trace shows too little for this to be worth a line
            listed = [name for name in listed if point.sorts[name] != "object" and calls >= ENOUGH]
            listed = [name for name in listed if name not in self._program.assigned_from_outside]
        if listed := self._checkable(listed, point):
            point.contracts.append(Contract("invariant", "", samples=calls).keeping(listed))
        return known, frozenset(fixed)

    def _checkable(self, fields: list[str], point: Point) -> list[str]:
        """Without the fields that a method may change in a way that no trace shows."""
        for routine, calls, rows in self._trace.calls_on(point.key):
            if routine.source and not routine.point().is_constructor:
                exposed = self._program.exposed(routine, fields, point.sorts, point.key)
                fields = [name for name in fields if not (name in exposed and calls.is_outlined(name, rows))]
        return fields

    def _fixed_fields(self, point: Point, hints: Hints) -> tuple[list[str], int]:
        """The fields that no method changes, in the source or in the calls, and the number of those calls."""
        changed: set[str] = set()
        count = 0
        for routine, calls, rows in self._trace.calls_on(point.key):
            if not routine.point().is_constructor:
                changed |= seen_to_change(calls, rows)
                count += int(calls.samples.counts[rows & ~calls.overlapped & ~calls.unfinished].sum())
        for routine in (each for kind in self._program.relatives(point.key) for each in self._families.get(kind, ())):
            if not routine.point().is_constructor and (effects := self._program.own.get(routine.point().key)):
                changed |= effects.changed(point.sorts)
        is_backed = count >= (1 if hints.has_source else ENOUGH)
        return [name for name in point.fields if name not in changed and is_backed], count

    def _mutators(self, point: Point, routines: list[Routine]) -> Iterator[str]:
        """The methods that a user may call, or that the run did call, which may change an object of the class."""
        active = {r.point().key for r, calls, rows in self._trace.calls_on(point.key) if seen_to_change(calls, rows)}
        names: set[str] = set()
        for routine in routines:
            method = routine.point()
            name = method.key.removeprefix(method.owner_key)
            changes = self._program.changes(routine, point.sorts)
            may_change = changes is None or not changes.isdisjoint(point.fields)
            is_open = name not in names and not method.is_private and may_change and routine.source
            names.add(name)
            if not method.is_constructor and (is_open or method.key in active):
                yield method.key
