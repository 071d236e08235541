"""Gathers the hints for a class and its methods, or for a plain function."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.partitions import value_partitions
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.language.expressions import (
    ageless,
    has_arithmetic,
    is_field,
    is_part,
    is_result,
    negated,
    variables,
)
from holdtrue.contracts.language.values import Sort
from holdtrue.contracts.source.effects import Program
from holdtrue.contracts.source.functions import (
    Function,
    assigned_names,
    is_plain,
    may_change_lengths,
    mentioned_names,
    parameters,
)
from holdtrue.contracts.source.links import Links
from holdtrue.contracts.source.path import Path
from holdtrue.contracts.source.walk import paths_of
from holdtrue.contracts.traces.columns import codes_of, sort_of
from holdtrue.contracts.traces.trace import Routine, Samples, Trace

_MOST_CLASS_TESTS = 32


class Subject:
    """`routines` are the methods of a class and of its ancestors, nearest first, or one function."""

    def __init__(
        self, trace: Trace, program: Program, key: str, routines: list[Routine], states: Samples | None, plain: Hints
    ) -> None:
        """`plain` has the options of the inference."""
        self._trace, self._program, self._plain, self._key = trace, program, plain, key
        self._functions = {routine.name: function for routine in routines if (function := self._parsed(routine))}
        self._helpers = self._helpers_of(self._functions.values())
        self._names = {name for function in self._functions.values() for name in mentioned_names(function)}
        self._is_readable = bool(routines) and len(self._functions) == len(routines)
        self._constants = dict(plain.constants)
        self._left_out: set[str] = set()
        self._find_constants(routines, states)
        self.states = self._states = Table(self.own(states), plain.constants) if states else None
        self._links = Links(self._constants)
        for name, function in self._functions.items():
            self._links.add_function(name, function)
        for routine in routines:
            for group in routine.comparable:
                self._links.add_group(routine.name, group)
        with_source = [routine for routine in routines if routine.name in self._functions]
        self._walks = {routine.name: self._walk(routine, routines) for routine in with_source}
        for name, (paths, _) in self._walks.items():
            self._links.add_paths(name, paths)
        self.hints = self._class_hints(routines)

    def own(self, samples: Samples) -> Samples:
        """Without the fields that only subclasses or the tests give an object, and the parts that no method reads."""

        def is_own(name: str) -> bool:
            is_optional = (is_field(name) or is_part(name)) and not is_result(name) and self._is_readable
            return name not in self._left_out and (name in self._names or not is_optional)

        return samples.renamed({name: name for name in samples.columns if is_own(ageless(name))})

    def hints_for(self, routine: Routine) -> Hints:
        hints = replace(self.hints, scope=routine.name, is_constructor=routine.point().is_constructor)
        if not (function := self._functions.get(routine.name)):
            return hints
        paths, tests = self._walks[routine.name]
        names = {name for test in tests for name in variables(test)} | mentioned_names(function)
        names |= {name for path in paths for name in path.values}
        if not hints.divides:
            paths, tests = [], []
        arguments = [*parameters(function), *(argument.arg for argument in function.args.kwonlyargs)]
        return replace(
            hints,
            paths=paths,
            tests=tests,
            mentioned=frozenset(names),
            arguments=arguments,
            has_keywords=bool(function.args.kwarg),
            may_change_lengths=may_change_lengths(function),
        )

    def _find_constants(self, routines: list[Routine], states: Samples | None) -> None:
        """A class attribute that no method sets is a constant. After a driver's run, contracts give its value."""
        if not (states and self._is_readable and any(routine.point().is_constructor for routine in routines)):
            return
        assigned = {name for function in self._functions.values() for name in assigned_names(function)}
        for name, column in states.columns.items():
            first, *_ = column[:1].tolist()
            is_plain = type(first) in (int, float, str) and name not in assigned and not is_part(name)
            if is_plain and len(set(codes_of(column).tolist())) == 1:
                self._constants[name] = first
                self._left_out |= {name} if self._plain.run == "driver" else set()

    def _unchecked_fields(self, routines: list[Routine]) -> frozenset[str]:
        names = [each.name for each in routines if each.point().is_constructor and each.name in self._walks]
        paths = [(name, path) for name in names for path in self._walks[name][0]]
        tested = {variable for _, path in paths for test in path.tests for variable in variables(test)}
        given = {
            name: {each.arg for each in ast.walk(self._functions[name].args) if isinstance(each, ast.arg)}
            for name in names
        }
        copies = (
            (field, value) for name, path in paths for field, value in path.values.items() if value in given[name]
        )
        return frozenset(field for field, value in copies if is_field(field) and tested.isdisjoint((field, value)))

    def _class_hints(self, routines: list[Routine]) -> Hints:
        all_tests = [test for _, tests in self._walks.values() for test in tests]
        given = [(name, parameter) for name, function in self._functions.items() for parameter in parameters(function)]
        assigned = (name for function in self._functions.values() for name in assigned_names(function))
        sorts, written_by = self._states.sorts if self._states else {}, defaultdict(set)
        for routine in routines:
            if not routine.point().is_constructor and (effects := self._program.own.get(routine.point().key)):
                for name in effects.changed(sorts):
                    written_by[name].add(routine.point().function_path[-1])
        own = (self._program.own.get(each.point().key) for each in routines if each.point().owner_key == self._key)
        walks = ((name, path) for name, (paths, _) in self._walks.items() for path in paths)
        hints = replace(
            self._plain,
            links=self._links,
            has_source=any(routine.source for routine in routines),
            compared=frozenset(frozenset(variables(test)).difference(self._constants) for test in all_tests),
            parameters=given,
            assigned=frozenset(assigned) if any(name.endswith(".__init__") for name in self._functions) else None,
            own_fields=frozenset(name for effects in own if effects for name in effects.changed(sorts)),
            written_by=dict(written_by),
            unchecked=self._unchecked_fields(routines),
            refused=[(name, path.tests[-1]) for name, path in walks if path.outcome == "raise" and path.tests],
        )
        if not (self._states and hints.divides):
            return hints
        groups = [self._state_tests(routine, routines) for routine in routines if routine.name in self._walks]
        by_value = list(value_partitions(self._states, list(self._states.sorts), hints))
        groups = [*by_value, *groups]
        spellings: dict[str, str] = {}  # a test and its negation divide the states alike
        for test in (test for group in groups for test in group):
            if len(set(spellings.values())) < _MOST_CLASS_TESTS:
                spellings.setdefault(test, spellings.setdefault(negated(test), test))
        unique = dict.fromkeys(tuple(dict.fromkeys(spellings[t] for t in group if t in spellings)) for group in groups)
        return replace(
            hints,
            tests=list(dict.fromkeys(spellings.values())),
            partitions=list(filter(None, unique)),
            flags=[test for group in by_value for test in group],
        )

    def _state_tests(self, routine: Routine, routines: list[Routine]) -> list[str]:
        """`self.n += 1; if self.n > 2` tells of the state `n > 2`, and of `n > 1`, from which it is entered."""
        on_entry = self._walks[routine.name][1]
        as_written = self._walk(routine, routines, follows_fields=False)[1] if on_entry else []
        plain = [test for test in on_entry if test in as_written or not has_arithmetic(test)]
        return list(filter(self._is_class_scoped, dict.fromkeys([*plain, *as_written])))

    def _parsed(self, routine: Routine) -> Function | None:
        function = self._program.functions.get(routine.point().key)
        if function is None and routine.source:
            self._trace.warn(f"the recorded source of {routine.name} cannot be read, so its conditions are not used")
        return function

    def _helpers_of(self, functions: Iterable[Function]) -> dict[str, Function]:
        """The module's functions and static methods that these call, directly or not."""
        helpers: dict[str, Function] = {}
        callers = list(functions)
        while callers:
            for name in sorted(mentioned_names(callers.pop()) - helpers.keys()):
                routine = self._trace.routines.get(f"{self._key.partition(':')[0]}:{name}")
                if routine and not routine.is_method and (helper := self._parsed(routine)) and is_plain(helper):
                    helpers[name] = helper
                    callers.append(helper)
        return helpers

    def _is_class_scoped(self, test: str) -> bool:
        assert self._states
        if not any(map(is_field, variables(test))) or (rows := self._states.rows((test,))) is None:
            return False
        return not test.endswith(" None") or bool(rows.any() and not rows.all())

    def _walk(
        self, routine: Routine, routines: list[Routine], follows_fields: bool = True
    ) -> tuple[list[Path], list[str]]:
        sorts: dict[str, Sort] = dict(self._states.sorts) if self._states else {}
        for name, column in self.own(routine.calls.samples).columns.items() if routine.calls else ():
            sorts.setdefault(ageless(name), sort_of(column, ignoring_none=True))
        callees = self._helpers | self._callees(routine, routines)
        return paths_of(self._functions[routine.name], callees, sorts, self._constants, follows_fields)

    def _callees(self, routine: Routine, routines: list[Routine]) -> dict[str, Function]:
        callees: dict[str, Function] = {}
        owner = routine.point().owner_key
        ancestors = self._trace.lineages.get(owner, [owner])[1:]
        for other in routines:
            point = other.point()
            if (function := self._functions.get(other.name)) and other.name.endswith(function.name):
                name = function.name
                if name.startswith("__") and not name.endswith("__") and other.is_method:
                    name = f"_{point.function_path[-2].lstrip('_')}{name}"
                callees.setdefault(f"self.{name}", function)
                if point.owner_key in ancestors:
                    callees.setdefault(f"super().{name}", function)
                    callees.setdefault(other.name, function)
        return callees
