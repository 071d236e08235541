"""Infers the contracts of every class and function of a trace."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from holdtrue.contracts.inference.hints import Partitions
from holdtrue.contracts.inference.phrasing import contract_of, joined, phrased
from holdtrue.contracts.inference.points.invariants import invariants
from holdtrue.contracts.inference.points.postconditions import postconditions
from holdtrue.contracts.inference.points.preconditions import preconditions
from holdtrue.contracts.inference.points.raising import raising_conditions
from holdtrue.contracts.inference.samples.cells import Fact, whole
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.subject import Subject
from holdtrue.contracts.language.contract import Kind, Point, Specification
from holdtrue.contracts.language.expressions import aged, ageless, unchanged_term, variables
from holdtrue.contracts.logic.reduction import irredundant
from holdtrue.contracts.traces.trace import Calls, Routine, Trace


def contracts_of(trace: Trace, partitions: Partitions = "methods") -> Specification:
    specification = Specification()
    for point in _Inference(trace, partitions).points():
        specification.points[point.key] = point
        used = {name for contract in point.contracts for name in variables(contract.expr)} - point.sorts.keys()
        known = trace.constants.get(point.module, {})  # the numbers are kept for claims that `score` is asked about
        constants = {name: value for name, value in known.items() if name in used or type(value) is int}
        specification.constants[point.module] = {**specification.constants.get(point.module, {}), **constants}
    return specification


class _Inference:
    def __init__(self, trace: Trace, partitions: Partitions) -> None:
        self._trace, self._partitions = trace, partitions
        self._families: dict[str, list[Routine]] = defaultdict(list)  # a class's methods, or one function
        for key, routine in trace.routines.items():
            self._families[routine.point().owner_key if routine.is_method else key].append(routine)
        for key in trace.lineages:  # a subclass may have no method of its own
            if key.partition(":")[0] in trace.constants and "<" not in key:
                self._families.setdefault(key, [])

    def points(self) -> Iterator[Point]:
        def place(key: str) -> tuple[str, int]:
            lines = [routine.location.line or 0 for routine in self._families[key] if routine.location]
            return key.partition(":")[0], max(lines, default=0)

        for key in sorted(self._families, key=place):
            yield from self._family(key)

    def _family(self, key: str) -> Iterator[Point]:
        module, _, name = key.partition(":")
        own, constants = self._families[key], self._trace.constants.get(module, {})
        samples = None if key in self._trace.routines else self._trace.states(key)
        if samples is None and not any(routine.calls for routine in own):
            return
        states = Table(samples, constants) if samples else None
        ancestors = self._trace.lineages.get(key, [key])[1:]
        inherited = [routine for ancestor in ancestors for routine in self._families.get(ancestor, [])]
        subject = Subject(self._trace, module, [*own, *inherited], states, self._partitions)
        known: list[str] = []
        if states:
            place = next((routine.location for routine in own if routine.location), None)
            point = Point(module, name, location=place, samples=int(states.counts.sum()), bases=tuple(ancestors))
            known = _add(point, "invariant", invariants(states, subject.hints), [], states)
            yield point
        for routine in sorted(own, key=lambda routine: (routine.location and routine.location.line) or 0):
            if routine.calls:
                yield self._function(routine, routine.calls, subject, states, known)

    def _function(
        self, routine: Routine, calls: Calls, subject: Subject, states: Table | None, known: list[str]
    ) -> Point:
        point, hints = routine.point(), subject.hints_for(routine)
        entries = Table(calls.entries(), hints.constants)
        # A helper that runs in the middle of an update may not meet the invariants.
        at_entry = list(filter(whole(entries).holds, known))
        at_entry += _add(point, "pre", preconditions(entries, states, hints), at_entry, entries)
        raising = list(raising_conditions(calls, hints))
        _add(point, "post", raising, [], entries)
        if calls.returned().any():
            exits = Table(calls.returns(), hints.constants)
            premises = [*map(aged, at_entry), *filter(whole(exits).holds, known)]
            premises += (contract_of("post", fact).expr for fact in raising)
            facts = (fact for fact in postconditions(exits, hints) if not _is_about_a_constant(fact, known))
            _add(point, "post", facts, premises, exits)
        return point


def _is_about_a_constant(fact: Fact, invariants: list[str]) -> bool:
    """Where an invariant gives a field's value, no method needs to list the field as set or unchanged."""
    if fact.claim in invariants and "==" in fact.claim:
        return True
    term = unchanged_term(fact.claim)
    return any(variables(known) == (term,) and re.fullmatch(r"[\w.]+ == \S+", known) for known in invariants)


def _add(point: Point, kind: Kind, facts: Iterable[Fact], premises: list[str], table: Table) -> list[str]:
    """Give the point those of the facts that do not follow from the rest, and return their expressions."""
    for name, sort in table.sorts.items():
        if (name, sort) == ("result", "object") and whole(table).holds("result is None"):
            continue
        known = point.sorts.setdefault(ageless(name), sort)
        if known != sort:
            point.sorts[ageless(name)] = "float" if {known, sort} == {"int", "float"} else "object"
    by_expression = {contract_of(kind, fact).expr: fact for fact in joined(facts)}
    kept = irredundant(list(by_expression), premises, point.sorts, table.constants)
    short = [
        replace(fact, guard=tuple(irredundant(fact.guard, [], point.sorts, table.constants)))
        if len(fact.guard) > 1
        else fact
        for fact in map(by_expression.__getitem__, kept)
    ]
    point.contracts += (replace(contract, location=point.location) for contract in phrased(kind, short))
    return kept
