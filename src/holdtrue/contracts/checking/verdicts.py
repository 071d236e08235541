"""What the calls of a trace say about one contract."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import islice, repeat
from typing import Any, Literal, TypeAlias

import numpy as np

from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.evaluation import EVALUATION_ERRORS, evaluate, function_of, is_true
from holdtrue.contracts.language.expressions import aged, ageless, is_outcome, is_part, is_result, variables
from holdtrue.contracts.language.values import MISSING, Opaque, Unrecorded
from holdtrue.contracts.source.effects import Program
from holdtrue.contracts.source.functions import delegates
from holdtrue.contracts.traces.columns import Rows, where_is
from holdtrue.contracts.traces.trace import Calls, Routine, Trace, exception_name
from holdtrue.expr import show_value

Moment: TypeAlias = Literal["entry", "exit"]


class _Calls:
    """The calls of one function, with the constants that a contract may name."""

    def __init__(self, routine: Routine, calls: Calls, constants: Mapping[str, object]) -> None:
        self.routine, self.calls, self.constants = routine, calls, constants

    def values(self, row: int) -> Mapping[str, Any]:
        own = {name: column[row : row + 1].tolist()[0] for name, column in self.calls.samples.columns.items()}
        return ChainMap(own, self.constants)  # type: ignore[arg-type]

    def truth(self, text: str, rows: Rows) -> tuple[Rows, Rows]:
        """Of the rows, those where the expression is true, and those where that is not known."""
        function, true, unknown = function_of(text), np.zeros_like(rows), np.zeros_like(rows)
        names = variables(text)
        if names and not any(map(self._has_gaps, names)):
            with suppress(Unrecorded, *EVALUATION_ERRORS):
                answers = map(function, *(self._column(name, rows) for name in names))
                true[rows] = list(map(bool, islice(answers, int(rows.sum()))))
                return true, unknown
        for row, *values in zip(np.flatnonzero(rows).tolist(), *(self._column(n, rows) for n in names), strict=False):
            try:
                for value in values:
                    if value is MISSING:
                        raise Unrecorded
                true[row] = bool(function(*values))
            except (Unrecorded, *EVALUATION_ERRORS):
                try:
                    true[row] = is_true(text, dict(zip(names, values, strict=True)))
                except Unrecorded:
                    unknown[row] = True
        return true, unknown

    def sameness(self, term: str, rows: Rows) -> tuple[Rows, Rows]:
        """Of the rows, those where a term was recorded alike at entry and exit, and those where that is not known."""
        same, unknown = np.zeros_like(rows), np.zeros_like(rows)
        sides = (self._term(side, rows) for side in (aged(term), term))
        for row, before, after in zip(np.flatnonzero(rows).tolist(), *sides, strict=False):
            unknown[row] = before is after is MISSING and term not in self.calls.samples.columns
            same[row] = not unknown[row] and (before is after or is_recorded_alike(before, after))
        return same, unknown

    def _has_gaps(self, name: str) -> bool:
        column = self.calls.samples.columns.get(name)
        return name not in self.constants if column is None else bool(where_is(column, MISSING).any())

    def _column(self, name: str, rows: Rows) -> Iterator[Any] | list[Any]:
        if (column := self.calls.samples.columns.get(name)) is None:
            return repeat(self.constants.get(name, MISSING))
        values: list[Any] = column[rows].tolist()
        return values

    def _term(self, text: str, rows: Rows) -> Iterator[Any]:
        if variables(text) == (text,):
            yield from self._column(text, rows)
            return
        for row in zip(*(self._column(name, rows) for name in variables(text)), strict=False):
            try:
                yield evaluate(text, dict(zip(variables(text), row, strict=True)))
            except (Unrecorded, *EVALUATION_ERRORS):
                yield MISSING


def is_recorded_alike(first: object, second: object) -> bool:
    if isinstance(first, Opaque) or isinstance(second, Opaque):
        return repr(first) == repr(second)
    return first == second or repr(first) == repr(second)  # a NaN is not equal to itself


@dataclass(frozen=True)
class Witness:
    """The calls of one function that break a contract, or leave it undecided. The first stands for them."""

    source: _Calls
    rows: Rows
    at: Moment

    @cached_property
    def row(self) -> int:
        return int(self.rows.argmax())

    @cached_property
    def values(self) -> Mapping[str, Any]:
        return self.source.values(self.row)

    @property
    def raised(self) -> str | None:
        key = self.source.calls.raised[self.row]
        return key and exception_name(key)

    def __str__(self) -> str:
        names = self.source.calls.samples.columns
        parameters = (name for name in names if not is_outcome(ageless(name)) and not is_part(name))
        arguments = ", ".join(f"{name}={show_value(self.values[name])}" for name in parameters)
        return f"{self.source.routine.name}({arguments})"


@dataclass(slots=True)
class Verdict:
    broken: list[Witness] = field(default_factory=list)
    undecided: str | None = None  # why, for one of the calls
    is_tested: bool = False  # some call met its guard, and ended in the way that it is about
    is_unseen: bool = False  # it is undecided since the code does what no trace shows

    @property
    def holds(self) -> bool:
        return self.is_tested and not (self.broken or self.undecided)


def judges(specification: Specification, trace: Trace) -> Iterator[tuple[Point, Judge]]:
    """Each class and function with its judge. The source is read once, and only if a verdict needs it."""
    program = cache(partial(Program, trace))
    return ((point, Judge(specification, point, trace, program)) for point in specification.points.values())


class Judge:
    """Gives the verdicts on the contracts of one class or function."""

    def __init__(
        self, specification: Specification, point: Point, trace: Trace, program: Callable[[], Program]
    ) -> None:
        self._trace, self._point, self._program = trace, point, program
        constants = {**specification.constants.get(point.module, {}), **trace.constants.get(point.module, {})}
        routine = trace.routines.get(point.key)
        calls = [(routine, routine.calls, None)] if routine and routine.calls else trace.calls_on(point.key)
        self._calls = [
            (_Calls(method, own, constants), np.ones_like(own.alone) if rows is None else rows)
            for method, own, rows in calls
        ]
        self._yields = _Calls(routine, routine.yields, constants) if routine and routine.yields else None

    @property
    def is_called(self) -> bool:
        return bool(self._calls)

    def lacks(self, contract: Contract) -> str | None:
        """A variable of the contract that no call has, such as a field that was renamed."""
        sources = [source for source, _ in self._calls]
        names = variables((contract.guard or "None") if contract.kind == "raises" else contract.expr)
        known = {name for source in sources for name in (*source.calls.samples.columns, *source.constants)}
        return next((name for name in names if name not in known and ageless(name) not in known), None)

    def verdict(self, contract: Contract) -> Verdict:
        verdict = Verdict()
        if (contract.kind == "pre" or contract.raises) and any(map(is_result, variables(contract.expr))):
            return Verdict(undecided="a parameter called result is not recorded")
        if contract.kind == "yield":
            if self._yields:
                self._test(contract, self._yields, ~self._yields.calls.unfinished, "exit", verdict)
            if self.is_called and (function := self._program().functions.get(self._point.key)) and delegates(function):
                verdict.undecided, verdict.is_unseen = "the values of a `yield from` are not recorded", True
            return verdict
        for source, rows in self._calls:
            if contract.kind == "raises":
                self._test_exceptions(contract, source, rows, verdict)
            elif contract.raises:
                self._test_raising(contract, source, rows, verdict)
            else:
                for at, chosen in _moments(contract, source):
                    self._test(contract, source, rows & chosen, at, verdict)
                    at_entry = (each.rows for each in verdict.broken if each.source is source)
                    rows = rows & ~next(at_entry, np.False_)
        # Once a method has broken an invariant, the calls that merely find it broken add nothing.
        verdict.broken = [witness for witness in verdict.broken if witness.at == "exit"] or verdict.broken
        return verdict

    def _test(self, contract: Contract, source: _Calls, rows: Rows, at: Moment, verdict: Verdict) -> None:
        def at_the_moment(text: str) -> str:
            return aged(text) if at == "entry" else text

        if not rows.any():
            return
        applies, in_doubt = source.truth(at_the_moment(contract.guard), rows) if contract.guard else (rows, ~rows)
        verdict.is_tested |= bool(applies.any())
        if contract.changes is not None and (applies | (rows & in_doubt)).any():
            self._note_new_fields(contract, source, verdict)
        if contract.steady:
            applies = applies | (rows & in_doubt)
            parts = [source.sameness(term, applies) for term in contract.steady]
            false = np.any([applies & ~same & ~unknown for same, unknown in parts], axis=0)
            unknown = (np.any([unknown for _, unknown in parts], axis=0) & ~false) | (false & in_doubt)
            self._note_unseen_changes(contract, source, applies, verdict)
        else:
            true, unknown = source.truth(at_the_moment(contract.expr), rows)
            false = rows & ~true
        self._note(at_the_moment(contract.expr), source, false & ~unknown, unknown, at, verdict)

    def _note_new_fields(self, contract: Contract, source: _Calls, verdict: Verdict) -> None:
        """`changes` is only compared for the fields in `types`, and the code may have gained another."""
        assigned = self._program().assignments(source.routine)
        if new := assigned.difference(contract.steady, contract.changes or ()):
            verdict.undecided = f"{source.routine.name} may assign to {min(new)}, which is not in `types`"
            verdict.is_unseen = True

    def _note_unseen_changes(self, contract: Contract, source: _Calls, rows: Rows, verdict: Verdict) -> None:
        """An equal length or type is no evidence about a field that the source writes to or hands on."""
        if outlined := [term for term in contract.steady if source.calls.is_outlined(term, rows)]:
            kind = self._point.key if contract.kind == "invariant" else None
            if exposed := self._program().exposed(source.routine, outlined, self._point.sorts, kind):
                verdict.undecided = f"{source.routine.name} may change {exposed[0]}, whose contents are not recorded"
                verdict.is_unseen = True

    def _test_raising(self, contract: Contract, source: _Calls, rows: Rows, verdict: Verdict) -> None:
        assert contract.guard
        rows = rows & ~source.calls.unfinished
        outside, unknown = source.truth(aged(f"not ({contract.guard})"), rows)
        verdict.is_tested |= bool((rows & ~outside & ~unknown).any())
        others = rows & ~_raising(source.calls, contract.raises or "")
        self._note(aged(contract.guard), source, others & ~outside & ~unknown, others & unknown, "exit", verdict)

    def _note(self, text: str, source: _Calls, false: Rows, unknown: Rows, at: Moment, verdict: Verdict) -> None:
        if false.any():
            verdict.broken.append(Witness(source, false, at))
        if unknown.any() and not verdict.undecided:
            witness, reason = Witness(source, unknown, at), "a value that it needs is not recorded"
            try:
                evaluate(text, witness.values)
            except (Unrecorded, *EVALUATION_ERRORS) as error:
                reason = str(error) if isinstance(error, Unrecorded) else reason
            verdict.undecided = f"{reason} in {witness}"

    def _test_exceptions(self, contract: Contract, source: _Calls, rows: Rows, verdict: Verdict) -> None:
        verdict.is_tested = True
        rows, guard = rows & source.calls.failed(), aged(contract.guard or "True")
        is_hidden = any(map(is_result, variables(guard)))  # a parameter called result is not recorded
        meets, unknown = (np.zeros_like(rows), rows) if is_hidden else source.truth(guard, rows)
        for key in dict.fromkeys(source.calls.raised[rows].tolist()):
            is_listed = not set(contract.exceptions).isdisjoint(self._trace.exception_names(key))
            own, allowed = rows & (source.calls.raised == key), (meets | unknown) & is_listed
            self._note(guard, source, own & ~allowed, own & allowed & unknown, "exit", verdict)


def _raising(calls: Calls, name: str) -> Rows:
    return np.array([bool(key) and exception_name(key) == name for key in calls.raised.tolist()], bool)


def _moments(contract: Contract, source: _Calls) -> Iterator[tuple[Moment, Rows]]:
    """The ends of the calls that a contract is about."""
    calls, is_constructor = source.calls, source.routine.point().is_constructor
    has_old = any(name != ageless(name) for name in variables(contract.expr))
    # What another task or thread did in the meantime is not this call's doing.
    ended = ~calls.unfinished & ~calls.overlapped if has_old else ~calls.unfinished
    if contract.kind == "pre" or (contract.kind == "invariant" and not (is_constructor or has_old)):
        yield "entry", np.ones_like(ended)
    if contract.kind == "invariant" and not (is_constructor and has_old):
        yield "exit", ended
    elif contract.kind == "raised":
        yield "exit", ended & calls.failed()
    elif contract.kind == "post":
        yield "exit", ended if contract.changes is not None else ended & calls.returned()
