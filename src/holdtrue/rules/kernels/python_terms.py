"""Terms as generated Python. It takes any values, so it can always stand in for machine code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count, repeat
from typing import Any

from holdtrue.core import HoldtrueError, describe_exception
from holdtrue.expr import show_value
from holdtrue.rules.kernels.gaps import (
    FAILS,
    FAILS_BY_RAISING,
    GAPS,
    NONE,
    PASSES,
    RAISED,
    UNDECIDED,
    Gap,
    RuleFailure,
)
from holdtrue.rules.language import terms
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import UNDECIDING, Apply, Term
from holdtrue.tables import MISSING

_ALWAYS_VALUES = frozenset({str, int, bool, tuple})
_MIXED_TYPES = "if the field's type differs between records, give its source types=, which converts or names each"


def evaluate_columns(term: Term, inputs: Sequence[list[Any]], size: int) -> list[Any]:
    """The term's value for each row. A failure becomes a gap."""
    if (plain := _without_gaps(term, inputs)) is not None:
        return plain
    return list(map(_value_function(term, len(inputs)), range(size), *inputs))


def row_test(term: Term, inputs: Sequence[list[Any]], rows_of_inputs: tuple[int, ...]) -> Callable[..., int]:
    """A function of row indexes. Input i is read at the index that is argument `rows_of_inputs[i]`."""
    test: Callable[..., int] = _test_factory(term, rows_of_inputs)(*inputs)
    return test


@lru_cache(maxsize=4096)
def bound_test(term: Term, slots: tuple[tuple[int, int], ...]) -> Callable[[Any], bool | Gap]:
    """A function of a list of rows. Input i is read from the row and the place in it that `slots[i]` gives."""
    writer = _Writer()
    return writer.define(
        "def function(rows):",
        *(f"    v{index} = rows[{row}][{place}]" for index, (row, place) in enumerate(slots)),
        f"    return {writer.condition(term)}",
    )


def _without_gaps(term: Term, inputs: Sequence[list[Any]]) -> list[Any] | None:
    """The quick way for chains such as `x.strip().lower()`: one `map` a step, while nothing is amiss."""
    if isinstance(term, terms.Input):
        return None if Gap in set(map(type, inputs[term.index])) else inputs[term.index]
    if not isinstance(term, Apply) or term.opaque or term.keywords or not term.args:
        return None
    constants = [
        arg.value for arg in term.args[1:] if isinstance(arg, terms.Const) and type(arg.value) in _ALWAYS_VALUES
    ]
    if len(constants) != len(term.args) - 1 or (first := _without_gaps(term.args[0], inputs)) is None:
        return None
    try:
        if term.name.startswith("."):
            results = list(map(operator.methodcaller(term.name[1:], *constants), first))
        else:
            results = list(map(term.function, first, *map(repeat, constants)))
    except Exception:  # noqa: BLE001 - the careful way will meet it again, on the row that raised it
        return None
    return results if set(map(type, results)) <= _ALWAYS_VALUES else None


@lru_cache(maxsize=4096)
def _value_function(term: Term, input_count: int) -> Callable[..., Any]:
    writer = _Writer()
    return writer.define(
        f"def function(row, {', '.join(f'v{index}' for index in range(input_count))}):",
        "    try:",
        f"        return {writer.expression(term)}",
        "    except RuleFailure as failure:",
        f"        return Gap({RAISED}, failure.with_traceback(None))",
    )


@lru_cache(maxsize=4096)
def _test_factory(term: Term, rows_of_inputs: tuple[int, ...]) -> Callable[..., Any]:
    writer = _Writer()
    return writer.define(
        f"def function({', '.join(f'c{index}' for index in range(len(rows_of_inputs)))}):",
        f"    def test({', '.join(f'r{row}' for row in sorted(set(rows_of_inputs)))}):",
        *(f"        v{index} = c{index}[r{row}]" for index, row in enumerate(rows_of_inputs)),
        f"        result = {writer.condition(term)}",
        f"        return {PASSES} if result is True else {FAILS_BY_RAISING} if result is raised else {FAILS}",
        "    return test",
    )


class _Writer:
    def __init__(self) -> None:
        helpers = (_apply, _truth, _is_none, _negated, _unless_gaps, Gap, RuleFailure)
        self._names: dict[str, Any] = {helper.__name__: helper for helper in helpers} | {"raised": GAPS[RAISED]}
        self._serials = count()

    def define(self, *lines: str) -> Callable[..., Any]:
        exec("\n".join(lines), self._names)
        function: Callable[..., Any] = self._names["function"]
        return function

    def _constant(self, value: Any) -> str:
        name = f"k{next(self._serials)}"
        self._names[name] = value
        return name

    def condition(self, term: Term) -> str:
        """Code that gives True, False or a gap."""
        code = self.expression(term)
        return code if isinstance(term, terms.Not | terms.And | terms.Or | terms.IsNone) else f"_truth({code})"

    def expression(self, term: Term) -> str:
        match term:
            case terms.Input(index):
                return f"v{index}"
            case terms.Const(value):
                is_nan = isinstance(value, float) and value != value
                return self._constant(GAPS[NONE] if value is None else GAPS[MISSING] if is_nan else value)
            case terms.Apply():
                passed = [term.takes_none and isinstance(arg, terms.Const) and arg.value is None for arg in term.args]
                operands = [
                    "None" if none else self.expression(arg) for arg, none in zip(term.args, passed, strict=True)
                ]
                return f"_apply({', '.join([self._constant(term), *operands])})"
            case terms.IsNone(args=(tested,)):
                return f"_is_none({self.expression(tested)})"
            case terms.Not(args=(operand,)):
                return f"_negated({self.condition(operand)})"
            case terms.And() | terms.Or():
                decisive = isinstance(term, terms.Or)
                names = [f"t{next(self._serials)}" for _ in term.args]
                tests = [
                    f"({name} := {self.condition(arg)}) is {decisive}"
                    for name, arg in zip(names, term.args, strict=True)
                ]
                undecisive = f"_unless_gaps({', '.join([str(not decisive), *names])})"
                return f"({decisive} if {' or '.join(tests) or False} else {undecisive})"
            case terms.If(args=(test, yes, no)):
                name = f"t{next(self._serials)}"
                chosen = f"({name} := {self.condition(test)}) is True"
                return f"({self.expression(yes)} if {chosen} else {self.expression(no)} if {name} is False else {name})"
        raise AssertionError(f"{term} cannot be in a kernel")


def _apply(term: Apply, *operands: Any) -> Any:
    for operand in operands:
        if type(operand) is Gap:
            return _unless_gaps(False, *operands)
    try:
        if term.keywords:
            split = len(operands) - len(term.keywords)
            result = term.function(*operands[:split], **dict(zip(term.keywords, operands[split:], strict=True)))
        else:
            result = term.function(*operands)
    except UNDECIDING:
        return GAPS[RAISED]
    except (Exception, SystemExit) as error:
        shown = show(replace(term, args=tuple(map(terms.Const, operands)), wording=None))
        cause = error.message if isinstance(error, HoldtrueError) else describe_exception(error)
        advice = error.hint if isinstance(error, HoldtrueError) else None if term.opaque else _MIXED_TYPES
        raise RuleFailure(f"{shown} raised {cause}", term.span, advice, term.name) from error
    if result is None:
        return GAPS[NONE]
    return GAPS[RAISED] if isinstance(result, float) and result != result else result


def _unless_gaps(result: bool, *operands: Any) -> bool | Gap:
    status = 0
    for operand in operands:
        if type(operand) is Gap:
            if operand.failure:
                raise operand.failure
            status = max(status, operand.status, UNDECIDED)
    return GAPS[status] if status else result


def _truth(value: Any) -> bool | Gap:
    if value is True or value is False:
        return value
    if type(value) is Gap:
        return False if value.status == NONE else _unless_gaps(False, value)
    try:
        return bool(value)
    except Exception as error:
        raise RuleFailure(f"{show_value(value)} is neither true nor false: {describe_exception(error)}") from error


def _negated(known: bool | Gap) -> bool | Gap:
    return known if type(known) is Gap else not known


def _is_none(value: Any) -> bool | Gap:
    return type(value) is Gap and (value.status <= NONE or _unless_gaps(False, value))
