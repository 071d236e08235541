"""Infers the contracts of one function or method."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from holdtrue.contracts.inference.collecting import add_facts, add_types, enum_members, names_every_member
from holdtrue.contracts.inference.phrasing import contract_of
from holdtrue.contracts.inference.points.equations import Equations
from holdtrue.contracts.inference.points.frames import changed_on, frame, seen_to_change
from holdtrue.contracts.inference.points.outcomes import Outcomes
from holdtrue.contracts.inference.points.postconditions import postconditions
from holdtrue.contracts.inference.points.preconditions import assertions, initial_values, preconditions
from holdtrue.contracts.inference.points.raising import raising_conditions
from holdtrue.contracts.inference.points.yields import yielded_values
from holdtrue.contracts.inference.samples.cells import ENOUGH, Fact, whole
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.selection.obvious import is_obvious_of_function
from holdtrue.contracts.inference.selection.proofs import Proofs
from holdtrue.contracts.inference.selection.rules import (
    keeps_postcondition,
    keeps_precondition,
    keeps_raising,
    keeps_yielded,
)
from holdtrue.contracts.inference.subject import Subject
from holdtrue.contracts.language.contract import NOTHING, Contract, Point
from holdtrue.contracts.language.expressions import (
    aged,
    ageless,
    conjuncts,
    dotted,
    is_field,
    is_part,
    unchanged_term,
    variables,
)
from holdtrue.contracts.logic.premises import domains
from holdtrue.contracts.source.effects import Effects, Program
from holdtrue.contracts.source.functions import delegates
from holdtrue.contracts.traces.columns import sort_of
from holdtrue.contracts.traces.trace import Calls, Routine, exception_name

_DESCRIBING = ("__repr__", "__str__", "__format__", "__hash__", "__reduce__", "__reduce_ex__", "__getstate__")


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What is known of a function before its own calls are looked at."""

    program: Program
    subject: Subject
    invariants: list[str]
    fixed: frozenset[str]  # the fields that only constructors set
    inherited: list[Contract]  # of the method that it overrides


class FunctionInference:
    def __init__(self, routine: Routine, calls: Calls, around: Surroundings) -> None:
        self._routine, self._around, self._point = routine, around, routine.point()
        self._calls = replace(calls, samples=around.subject.own(calls.samples))
        self._hints = around.subject.hints_for(routine)
        self._entries = Table(self._calls.entries(), self._hints.constants)
        self._returning = [path for path in self._hints.paths if path.outcome != "raise"]
        self._raising = [path for path in self._hints.paths if path.outcome == "raise" and not path.has_asserted]

    def point(self) -> Point:
        point, hints, entries = self._point, self._hints, self._entries
        if hints.is_suite and self._only_gives_a_name():
            return point
        point.is_concurrent = bool(self._calls.overlapped.any())
        # A helper that runs in the middle of an update may not meet the invariants.
        at_entry = list(filter(whole(entries).holds, self._around.invariants))
        observed = () if hints.is_suite else preconditions(entries, self._around.subject.states, hints)
        chosen = self._kept(observed, entries, lambda fact: keeps_precondition(fact, entries, hints))
        starts = () if hints.is_suite else initial_values(entries, hints)
        premises = [*at_entry, *(domains(enum_members(entries)) if hints.run else ())]
        at_entry += add_facts(point, "pre", [*assertions(entries, hints), *starts, *chosen], premises, entries)
        raising = self._add_raising_conditions()
        self._add_postconditions([*map(aged, at_entry), *(contract_of("post", fact).expr for fact in raising)])
        self._add_state_after_raising()
        function = self._around.program.functions.get(point.key)
        if self._routine.yields and not (function and delegates(function)):
            table = Table(self._around.subject.own(self._routine.yields.samples), hints.constants)
            facts = self._kept(yielded_values(table, hints), table, lambda fact: keeps_yielded(fact, table, hints))
            scratch = Point(point.module, point.name)  # since here `result` has another type
            add_facts(scratch, "yield", facts, at_entry, table)
            point.contracts += scratch.contracts
        self._add_exceptions(raising)
        point.contracts = [kept for contract in point.contracts if (kept := self._checkable(contract))]
        used = {ageless(name) for contract in point.contracts for name in variables(contract.expr)}
        point.sorts = {name: sort for name, sort in point.sorts.items() if name in used or not is_part(name)}
        point.members = {n: members for n, members in enum_members(entries).items() if n in used and not is_field(n)}
        if hints.is_suite and function:
            point.obvious = [each for each in point.shown if is_obvious_of_function(each, point, function)]
        return point

    def _exposed(self, names: Iterable[str]) -> list[str]:
        """Those that the call may change in a way that no trace shows."""
        rows = ~self._calls.unfinished
        outlined = [name for name in names if self._calls.is_outlined(name, rows)] if self._routine.source else []
        return outlined and self._around.program.exposed(self._routine, outlined, self._point.sorts)

    def _checkable(self, contract: Contract) -> Contract | None:
        """The part of a claim that fields stay as they are which `check` can decide."""
        exposed, columns = self._exposed(contract.steady), self._calls.samples.columns
        assigned = self._around.program.assignments(self._routine) if contract.changes is not None else set()
        if not (exposed or assigned.difference(contract.steady, contract.changes or ())):
            return contract
        decided = (term for term in contract.steady if term not in exposed or sort_of(columns[term]) == "sized")
        terms = [f"len({term})" if term in exposed else term for term in decided]
        return replace(contract.keeping(terms), changes=None) if terms else None

    def _kept(self, facts: Iterable[Fact], table: Table, keeps: Callable[[Fact], bool]) -> Iterator[Fact]:
        for fact in dict.fromkeys(facts):
            if not self._hints.run or (not names_every_member(fact, table) and keeps(fact)):
                yield fact

    def _body(self) -> list[ast.stmt]:
        function = self._around.program.functions.get(self._point.key)
        return function.body[bool(ast.get_docstring(function)) :] if function else []

    def _only_gives_a_name(self) -> bool:
        """A contract would repeat the one line of a getter."""
        match self._body():
            case [ast.Pass()] | [ast.Return(None | ast.Constant())]:
                return True
            case [ast.Return(ast.expr() as value)]:
                return bool(dotted(value))
        return False

    def _add_raising_conditions(self) -> list[Fact]:
        hints, entries = self._hints, self._entries
        starts = Table(self._calls.starts(), hints.constants)
        returns = Proofs(starts, self._returning)
        found = raising_conditions(self._calls, self._calls.entries(), hints, returns)
        raising = list(self._kept(found, entries, lambda fact: keeps_raising(fact, entries, hints, returns)))
        said = self._around.inherited if hints.is_suite else []
        add_facts(self._point, "post", (each for each in raising if contract_of("post", each) not in said), [], entries)
        return raising

    def _add_postconditions(self, premises: list[str]) -> None:
        point, hints, calls = self._point, self._hints, self._calls
        rows = calls.returned() & ~calls.overlapped
        if not rows.any():
            return
        exits = Table(calls.samples.only(rows), hints.constants)
        add_types(point, exits)
        changed = self._changes()
        steady = [name for name in point.fields if changed is not None and name not in changed]
        steady = [] if point.is_constructor else list(dict.fromkeys([*steady, *sorted(self._around.fixed)]))
        known = [f"{name} == old({name})" for name in steady]
        proofs = Proofs(exits, self._returning, [*premises, *known])
        facts = self._kept(
            (fact for fact in postconditions(exits, hints, proofs) if not self._belongs_in_the_frame(fact, steady)),
            exits,
            lambda fact: keeps_postcondition(fact, exits, hints, proofs),
        )
        inherited = [each.expr for each in self._around.inherited if each.kind == "post" and hints.is_suite]
        premises = [*premises, *known, *filter(whole(exits).holds, [*self._around.invariants, *inherited])]
        said = {part for premise in premises for part in conjuncts(premise)}
        add_facts(point, "post", (fact for fact in facts if fact.guard or fact.claim not in said), premises, exits)
        if changed is not None and self._has_a_telling_frame(changed):
            never_set = sorted(self._around.program.assignments(self._routine).difference(point.fields))
            point.contracts.append(frame("post", changed, [*point.fields, *never_set], point.samples))

    def _belongs_in_the_frame(self, fact: Fact, steady: list[str]) -> bool:
        name = variables(unchanged_term(fact.claim) or "None")
        whole_name = name and (name[0].rpartition(".")[0] if is_part(name[0]) else name[0])
        return bool(name) and whole_name in steady

    def _changes(self) -> set[str] | None:
        """The fields that the method may change, or None if that is not known."""
        seen = seen_to_change(self._calls, ~self._calls.overlapped)
        stated = self._around.program.changes(self._routine, self._point.sorts)
        if stated is not None:
            return seen | stated
        # A driver that made enough calls has shown what the code that we cannot read leaves alone.
        return seen if self._point.samples >= ENOUGH and not self._hints.is_suite else None

    def _has_a_telling_frame(self, changed: set[str]) -> bool:
        point = self._point
        variable = [name for name in point.fields if name not in self._around.fixed]
        if point.is_constructor or changed.issuperset(variable):
            return False
        if not self._hints.is_suite:
            return True
        is_said = any(each.changes is not None and set(each.changes) >= changed for each in self._around.inherited)
        if point.is_private or is_said or point.function_path[-1] in _DESCRIBING:
            return False
        if not changed:
            return len(self._body()) > 1 and any(map(self._hints.mentions, variable))
        has_states = any(point.sorts[name] in ("bool", "enum") for name in variable)
        is_direct = bool(changed & seen_to_change(self._calls, ~self._calls.overlapped))
        return len(changed) <= max(2, len(variable) // 2) and (is_direct or has_states)

    def _add_state_after_raising(self) -> None:
        """A failed call leaves the object as it was, or in a state that the source names."""
        point, hints, calls = self._point, self._hints, self._calls
        rows = calls.failed() & ~calls.overlapped
        if point.is_constructor or not (rows.any() and point.fields and self._changes() != set()):
            return
        changed = seen_to_change(calls, rows) | changed_on(self._raising, point.fields)
        is_backed = self._raises_only_by_itself() or (not hints.is_suite and calls.samples.counts[rows].sum() >= ENOUGH)
        if not changed and is_backed:
            point.contracts.append(frame("raised", set(), point.fields, int(calls.samples.counts[rows].sum())))
        elif changed and self._raising:
            table = Table(calls.samples.only(rows), hints.constants)
            proofs = Proofs(table, self._raising)
            stated = Equations(Outcomes(table), hints, proofs).stated()
            facts = (
                fact
                for fact in stated
                if not (fact.guard or unchanged_term(fact.claim) or "result" in variables(fact.claim))
                and proofs.proves((), fact.claim)
            )
            add_facts(Point(point.module, point.name, point.contracts, dict(point.sorts)), "raised", facts, [], table)

    def _raises_only_by_itself(self) -> bool:
        """Whether its paths show each `raise` that can end it."""
        return bool(self._raising) and not self._around.program.exceptions(self._routine, with_its_own=False)

    def _add_exceptions(self, conditions: list[Fact]) -> None:
        point, calls = self._point, self._calls
        stated = self._around.program.exceptions(self._routine)
        seen = {exception_name(key) for key in calls.raised.tolist() if key}
        if stated is None or not (point.contracts or seen & stated):
            return
        names = ", ".join(sorted(name for name in seen | stated if name.isidentifier())) or NOTHING
        guard = None
        if conditions and seen == stated and self._raises_only_by_itself():
            either = " or ".join(each.guard for each in point.contracts if each.raises and each.guard) or "False"
            starts = Table(calls.starts().only(calls.failed()), self._hints.constants)
            if whole(starts).holds(aged(either)) and Proofs(starts, self._raising).proves((), aged(either)):
                guard = either
        is_told = seen <= {fact.raises for fact in conditions} or any(
            names == each.claim for each in self._around.inherited
        )
        raised = self._around.program.exceptions(self._routine, converts=False)
        own = {use.name for use in self._around.program.own.get(point.key, Effects()).raised} - {"NotImplementedError"}
        is_confirmed = bool(own & seen) and seen >= (raised or set())
        is_loose = names != NOTHING and not guard and (is_told or point.is_private or not is_confirmed)
        point.contracts.append(Contract("raises", names, guard, samples=point.samples, is_upper_bound=is_loose))
