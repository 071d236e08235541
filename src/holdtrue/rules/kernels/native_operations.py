"""Python's operators and functions on typed values, exactly as Python works them out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeAlias

from holdtrue.rules.kernels.typed_code import SAFE_INTEGER, Code, NotNative, Typed, beyond, is_whole
from holdtrue.rules.language.operations import COMPARISONS, DURATIONS
from holdtrue.tables import EARLIEST, EXACT_IN_FLOAT, LATEST, MICROSECOND, Kind

Operation: TypeAlias = Callable[[Code, str, Sequence[Typed]], Typed]

_INTEGERS = frozenset({Kind.BOOL, Kind.INT})
_NUMBERS = _INTEGERS | {Kind.FLOAT, Kind.NUMBER}
_MICROS = {function.__name__: function(1) // MICROSECOND for function in DURATIONS}
_ON_TIMES = {
    ("-", Kind.TIME, Kind.TIME): Kind.SPAN,
    ("-", Kind.TIME, Kind.SPAN): Kind.TIME,
    ("+", Kind.TIME, Kind.SPAN): Kind.TIME,
    ("+", Kind.SPAN, Kind.TIME): Kind.TIME,
    ("+", Kind.SPAN, Kind.SPAN): Kind.SPAN,
    ("-", Kind.SPAN, Kind.SPAN): Kind.SPAN,
    ("*", Kind.SPAN, Kind.INT): Kind.SPAN,
    ("*", Kind.INT, Kind.SPAN): Kind.SPAN,
    ("%", Kind.SPAN, Kind.SPAN): Kind.SPAN,
    ("//", Kind.SPAN, Kind.SPAN): Kind.INT,
}
# The functions of `math` that only call the C library, with their numbers of arguments.
_LIBM = dict.fromkeys("sqrt fabs exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh".split(), 1)  # noqa: SIM905
_LIBM |= {"atan2": 2, "pow": 2, "fmod": 2, "copysign": 2}


def _require(values: Sequence[Typed], kinds: frozenset[Kind], count: int) -> None:
    if len(values) != count or any(value.kind not in kinds for value in values):
        raise NotNative


def _floats(code: Code, values: Sequence[Typed], status: str) -> list[str]:
    return [code.as_float(value, status) for value in values]


def _arithmetic(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    left, right = values
    kinds = {left.kind, right.kind}
    if name == "/" and (kinds <= _NUMBERS or kinds == {Kind.SPAN}):
        status = code.worst(*values)
        a, b = _floats(code, values, status)
        return Typed(Kind.FLOAT, code.let(f"{a} / {b}"), code.raising(status, f"{b} == 0"), may_be_nan=True)
    kind = Kind.INT if kinds <= _INTEGERS else _ON_TIMES.get((name, left.kind, right.kind))
    if kind:
        return _integer_arithmetic(code, name, kind, left, right)
    _require(values, _NUMBERS, 2)
    status = code.worst(*values)
    a, b = _floats(code, values, status)
    if name in ("//", "%"):
        code.vectorises = False
        status = code.raising(status, f"{b} == 0")
    if name == "//":
        tame = code.let(f"abs({a} / {b}) < {EXACT_IN_FLOAT >> 3}")
        code.inexact_if(status, f"not {tame}")
        result = f"float_floor_division({a} if {tame} else 0.0, {b} if {tame} else 1.0)"
    else:
        result = f"float_modulo({a}, {b})" if name == "%" else f"{a} {name} {b}"
    return _float_result(code, code.let(result), status, values)


def _float_result(code: Code, result: str, status: str, operands: Sequence[Typed]) -> Typed:
    """In a column that mixes them, the result is an int wherever all the operands are."""
    if any(operand.kind is Kind.FLOAT for operand in operands):
        return Typed(Kind.FLOAT, result, status, may_be_nan=True)
    whole = code.let(" & ".join(map(is_whole, operands)))
    code.inexact_if(status, f"{whole} & (abs({result}) >= {EXACT_IN_FLOAT})")
    without_minus_zero = code.let(f"{result} + 0.0 if {whole} else {result}")
    return Typed(Kind.NUMBER, without_minus_zero, status, whole, may_be_nan=True)


def _integer_arithmetic(code: Code, name: str, kind: Kind, left: Typed, right: Typed) -> Typed:
    a, b, status = left.code, right.code, code.worst(left, right)
    if name == "*":
        code.inexact_if(status, f"abs(float({a}) * float({b})) >= {SAFE_INTEGER}")
    elif Kind.TIME not in (left.kind, right.kind) or kind is Kind.TIME:
        code.inexact_if(status, f"{beyond(a, SAFE_INTEGER)} | {beyond(b, SAFE_INTEGER)}")
    if name in ("//", "%"):
        code.vectorises = False
        status = code.raising(status, f"{b} == 0")
        b = code.let(f"1 if ({b} == 0) | {beyond(a, SAFE_INTEGER)} else {b}")  # the processor would trap
    result = code.let(f"{a} {name} {b}")
    if kind is Kind.TIME:
        code.inexact_if(status, f"({result} < {EARLIEST}) | ({result} > {LATEST})")
    return Typed(kind, result, status)


def _bits(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _INTEGERS, 2)
    kind = Kind.INT if any(value.kind is Kind.INT for value in values) else Kind.BOOL
    return Typed(kind, code.let(f"{values[0].code} {name} {values[1].code}"), code.worst(*values))


def _power(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _NUMBERS, 2)
    values = list(map(code.checked, values))
    code.vectorises = False
    status = code.worst(*values)
    a, b = _floats(code, values, status)
    result = code.let(f"math.pow({a}, {b})")
    code.inexact_if(status, f"not abs({result}) < {SAFE_INTEGER}e240")  # an error, or a complex number
    exponent = Typed(Kind.NUMBER, b, whole=code.let(f"{is_whole(values[1])} & ({b} >= 0)"))
    power = _float_result(code, result, status, [*values, exponent])
    if power.kind is Kind.FLOAT:
        return power
    rounded = code.as_int("round", f"({result} if {power.whole} else 0.0)", status)  # pow may be off by a last bit
    return replace(power, code=code.let(f"{rounded} if {power.whole} else {result}"))


def _sign(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _NUMBERS | {Kind.SPAN}, 1)
    (value,) = values
    status = code.worst(value)
    result = code.let({"abs": "abs({})", "unary -": "-{}", "unary +": "{} * 1"}[name].format(value.code))
    if value.kind in (Kind.FLOAT, Kind.NUMBER):
        return _float_result(code, result, status, values)
    code.inexact_if(status, beyond(value.code, SAFE_INTEGER))
    return Typed(Kind.SPAN if value.kind is Kind.SPAN else Kind.INT, result, status)


def _comparison(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    left, right = values = list(map(code.checked, values))
    kinds, status = {left.kind, right.kind}, code.worst(*values)
    if kinds == {Kind.TEXT}:
        code.vectorises = False
        both = f"{left.code}, {right.code}"
        test = f"same_text({both}) {name} True" if name in ("==", "!=") else f"text_order({both}) {name} 0"
    elif kinds <= _INTEGERS or kinds in ({Kind.TIME}, {Kind.SPAN}):
        test = f"{left.code} {name} {right.code}"
    else:
        _require(values, _NUMBERS, 2)
        test = f" {name} ".join(_floats(code, values, status))
    return Typed(Kind.BOOL, code.let(test), status)


def _identity(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, frozenset({Kind.BOOL}), 2)
    return _comparison(code, "==" if name == "is" else "!=", values)


def choice(code: Code, test: str, yes: Typed, no: Typed) -> Typed:
    status = code.let(f"{yes.status} if {test} else {no.status}") if {yes.status, no.status} != {"0"} else "0"
    if Kind.EMPTY in (yes.kind, no.kind):
        return replace(no if yes.kind is Kind.EMPTY else yes, status=status)
    if yes.kind is no.kind and yes.kind not in (Kind.TEXT, Kind.NUMBER):
        return Typed(yes.kind, code.let(f"{yes.code} if {test} else {no.code}"), status)
    _require([yes, no], _NUMBERS - {Kind.BOOL}, 2)
    a, b = (code.as_float(value, value.status) for value in (yes, no))
    whole = code.let(f"{is_whole(yes)} if {test} else {is_whole(no)}")
    return Typed(Kind.NUMBER, code.let(f"{a} if {test} else {b}"), status, whole)


def _extreme(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    def better(best: Typed, other: Typed) -> Typed:
        wins = _comparison(code, "<" if name == "min" else ">", [other, best])
        return replace(choice(code, wins.code, other, best), status=wins.status)

    if len(values) < 2:
        raise NotNative
    return reduce(better, map(code.checked, values))


def _to_integer(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _NUMBERS, 1)
    value = code.checked(values[0])
    status = code.worst(value)
    whole = code.let(f"int({value.code})") if value.kind in _INTEGERS else code.as_int(name, value.code, status)
    return Typed(Kind.INT, whole, status)


def _to_float(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _NUMBERS, 1)
    factor = {"float": 1.0, "math.radians": math.pi / 180, "math.degrees": 180 / math.pi}[name]
    return Typed(Kind.FLOAT, code.let(f"{values[0].code} * {factor!r}"), code.worst(*values), may_be_nan=True)


def _libm(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _NUMBERS, _LIBM.get(name.removeprefix("math."), 4))
    values = list(map(code.checked, values))
    code.vectorises &= name in ("math.sqrt", "math.fabs")
    status = code.worst(*values)
    operands = _floats(code, values, status)
    result = code.let(f"{name}({', '.join(operands)})")
    # Python raises where finite operands give an infinite result. What it does with infinite ones varies.
    code.inexact_if(status, " | ".join(f"({operand} - {operand} != 0)" for operand in operands))
    return Typed(Kind.FLOAT, result, code.raising(status, f"{result} - {result} != 0"))


def _duration(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, _NUMBERS, 1)
    value, unit = code.checked(values[0]), _MICROS[name]
    status = code.worst(value)
    fits = code.let(f"abs(float({value.code})) < {SAFE_INTEGER // unit}")
    code.inexact_if(status, f"not {fits}")
    if value.kind in _INTEGERS:
        return Typed(Kind.SPAN, code.let(f"{value.code} * {unit}"), status)
    return Typed(Kind.SPAN, code.let(f"float_to_micros({value.code} if {fits} else 0.0, {unit})"), status)


def _total_seconds(code: Code, name: str, values: Sequence[Typed]) -> Typed:
    _require(values, frozenset({Kind.SPAN}), 1)
    status = code.worst(*values)
    return Typed(Kind.FLOAT, code.let(f"{code.as_float(values[0], status)} / 1e6"), status)


def inside(code: Code, point: Sequence[Typed], polygon: str) -> Typed:
    _require(point, _NUMBERS, 2)
    point = list(map(code.checked, point))
    code.vectorises = False
    status = code.worst(*point)
    return Typed(Kind.BOOL, code.let(f"inside_polygon({', '.join(_floats(code, point, status))}, {polygon})"), status)


OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(("+", "-", "*", "/", "//", "%"), _arithmetic),
    **dict.fromkeys(("&", "|", "^"), _bits),
    **dict.fromkeys(("abs", "unary -", "unary +"), _sign),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(("is", "is not"), _identity),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("int", "round", "math.floor", "math.ceil", "math.trunc"), _to_integer),
    **dict.fromkeys(("float", "math.radians", "math.degrees"), _to_float),
    **dict.fromkeys((*(f"math.{name}" for name in _LIBM), "distance_km"), _libm),
    **dict.fromkeys(_MICROS, _duration),
    "**": _power,
    ".total_seconds": _total_seconds,
}
