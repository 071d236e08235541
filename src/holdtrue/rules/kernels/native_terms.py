"""Terms as typed code, for given kinds of input."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from holdtrue.rules.kernels import native_operations
from holdtrue.rules.kernels.gaps import NONE, UNDECIDED
from holdtrue.rules.kernels.native_operations import OPERATIONS
from holdtrue.rules.kernels.typed_code import Code, NotNative, Typed
from holdtrue.rules.language import terms
from holdtrue.rules.language.terms import Apply, Const, Term
from holdtrue.tables import MISSING, WHOLE, Column, Kind, column_of

Shape: TypeAlias = tuple[Kind, bool]  # a column's kind, and whether it has a status array
_LONGEST_LIST = 16


def shape_of(column: Column) -> Shape:
    return column.kind, column.status is not None


def array_type(kind: Kind) -> str:
    return "Floats" if kind in (Kind.FLOAT, Kind.NUMBER) else "Bytes" if kind in (Kind.BOOL, Kind.EMPTY) else "Ints"


def part_of(column: Column, part: str) -> Any:
    """One of the arrays that typed code takes for a column."""
    if part == "status":
        return column.statuses()
    if column.kind is Kind.TEXT:
        return column.text.data if part == "bytes" else column.text.offsets
    return column.array


@dataclass(frozen=True, slots=True)
class Lowered:
    """`lines` compute `result` from the arrays and constants, with input i at the index `at{i}`."""

    lines: list[str]
    result: Typed
    arrays: list[tuple[str, int, str]]  # type, input and part; each is named `{part}{input}`
    constants: list[tuple[str, Any]]
    vectorises: bool


@lru_cache(maxsize=4096)
def lower(term: Term, shapes: tuple[Shape, ...], *, as_condition: bool) -> Lowered | None:
    """None if the term has to stay in Python."""
    lowering = _Lowering(shapes)
    try:
        result = lowering.condition(term) if as_condition else lowering.code.checked(lowering.value(term))
    except NotNative:
        return None
    code = lowering.code
    return (
        None
        if result.kind is Kind.TEXT
        else Lowered(code.lines, result, lowering.arrays, code.constants, code.vectorises)
    )


def has_native_head(term: Term) -> bool:
    """Whether the outermost operation compiles, given suitable operands."""
    if not isinstance(term, Apply):
        return not isinstance(term, terms.Whole)
    if term.opaque or term.keywords:
        return False
    if term.name in ("in", "not in"):
        return _listed(term.args[1]) is not None
    if term.name == "inside":
        return len(term.args) == 3 and _corners(term.args[2]) is not None
    return term.name in OPERATIONS and not (term.name in ("round", "int", "math.log") and len(term.args) > 1)


def _listed(collection: Term) -> list[Any] | None:
    items = collection.value if isinstance(collection, Const) else None
    if isinstance(items, tuple | list | set | frozenset | dict) and len(items) <= _LONGEST_LIST:
        return list(items)
    return None


def _corners(polygon: Term) -> Any:
    try:
        corners = np.array(polygon.value if isinstance(polygon, Const) else None)
    except ValueError:
        return None
    return corners.astype(float) if corners.shape[1:] == (2,) and corners.dtype.kind in "if" else None


class _Lowering:
    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.code = Code()
        self.arrays: list[tuple[str, int, str]] = []
        self._shapes = shapes
        self._inputs: dict[int, Typed] = {}

    def value(self, term: Term) -> Typed:
        code = self.code
        match term:
            case terms.Input(index):
                return self._inputs.get(index) or self._inputs.setdefault(index, self._input(index))
            case terms.Const(constant):
                return self._constant(constant)
            case terms.Apply() if has_native_head(term):
                return self._applied(term)
            case terms.IsNone(args=(tested,)):
                status = code.checked(self.value(tested)).status
                return Typed(Kind.BOOL, code.let(f"{status} != 0"), code.let(f"{status} if {status} > {NONE} else 0"))
            case terms.Not(args=(operand,)):
                known = self.condition(operand)
                return replace(known, code=code.let(f"not {known.code}"))
            case terms.And() | terms.Or():
                return self._connective(isinstance(term, terms.Or), [self.condition(arg) for arg in term.args])
            case terms.If(args=(test, yes, no)):
                return self._choice(test, code.checked(self.value(yes)), code.checked(self.value(no)))
        raise NotNative

    def condition(self, term: Term) -> Typed:
        if isinstance(term, terms.If):
            return self._choice(term.args[0], self.condition(term.args[1]), self.condition(term.args[2]))
        code = self.code
        value = code.checked(self.value(term))
        size_or_value = value.code.rpartition(", ")[2]
        truth = "True" if value.kind is Kind.TIME else f"bool({size_or_value})"
        if value.status == "0" or not isinstance(term, terms.Input | terms.Const):
            return Typed(Kind.BOOL, code.let(truth), value.status)
        status = code.let(f"0 if {value.status} == {NONE} else {code.worst(value)}")
        return Typed(Kind.BOOL, code.let(f"{truth} & ({value.status} == 0)"), status)

    def _choice(self, test: Term, yes: Typed, no: Typed) -> Typed:
        known = self.condition(test)
        chosen = native_operations.choice(self.code, known.code, yes, no)
        if known.status == "0":
            return chosen
        return replace(chosen, status=self.code.let(f"{known.status} if {known.status} else {chosen.status}"))

    def _connective(self, is_or: bool, operands: list[Typed]) -> Typed:
        code, decided = self.code, "False"
        for operand in operands:
            decided = code.let(f"{decided} | (({operand.status} == 0) & ({operand.code} == {is_or}))")
        status = code.worst(*operands)
        status = status if status == "0" else code.let(f"0 if {decided} else {status}")
        return Typed(Kind.BOOL, decided if is_or else code.let(f"not {decided}"), status)

    def _applied(self, term: Apply) -> Typed:
        if term.name in ("in", "not in"):
            tests = (Apply("==", operator.eq, args=(term.args[0], Const(item))) for item in _listed(term.args[1]) or ())
            found = terms.Or(args=tuple(tests))
            return self.value(found if term.name == "in" else terms.negation(found))
        values = [self.value(arg) for arg in term.args[: 2 if term.name == "inside" else None]]
        if any(value.kind is Kind.EMPTY for value in values):
            status = self.code.worst(*map(self.code.checked, values))
            return Typed(Kind.EMPTY, "False", self.code.let(f"max({status}, {UNDECIDED})"))
        if term.name == "inside":
            corners = _corners(term.args[2])
            polygon = f"{self.code.constant('Floats', corners)}, {self.code.constant('int', corners.size)}"
            return native_operations.inside(self.code, values, polygon)
        return OPERATIONS[term.name](self.code, term.name, values)

    def _array(self, type_name: str, index: int, part: str) -> str:
        self.arrays.append((type_name, index, part))
        return f"{part}{index}"

    def _input(self, index: int) -> Typed:
        (kind, has_status), let = self._shapes[index], self.code.let
        if kind is Kind.OBJECT:
            raise NotNative
        status = let(f"{self._array('Bytes', index, 'status')}[at{index}]") if has_status else "0"
        cells = self._array(array_type(kind), index, "cells")
        cell = let(f"{cells}[at{index}]")
        match kind:
            case Kind.TEXT:
                size = let(f"{cells}[at{index} + 1] - {cell}")
                return Typed(kind, f"{self._array('Bytes', index, 'bytes')}, {cell}, {size}", status)
            case Kind.NUMBER:
                return Typed(kind, cell, let(f"{status} if {status} > {WHOLE} else 0"), let(f"{status} == {WHOLE}"))
            case Kind.BOOL | Kind.EMPTY:
                return Typed(kind, let(f"{cell} != 0"), status)
        return Typed(kind, cell, status)

    def _constant(self, value: Any) -> Typed:
        column, constant = column_of([value]), self.code.constant
        match column.kind:
            case Kind.EMPTY:
                return Typed(Kind.EMPTY, "False", str(NONE if value is None else MISSING))
            case Kind.BOOL:
                return Typed(Kind.BOOL, str(value))
            case Kind.TEXT:
                data = column.text.data
                return Typed(Kind.TEXT, f"{constant('Bytes', data)}, 0, {constant('int', len(data))}")
            case Kind.OBJECT:
                raise NotNative
        return Typed(column.kind, constant("float" if column.kind is Kind.FLOAT else "int", column.array[0].item()))
