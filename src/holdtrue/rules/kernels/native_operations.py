"""Operators and functions on typed numbers and times, exactly as a rule means them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from holdtrue.core import replace
from holdtrue.rules.kernels.typed_code import (
    EXACT,
    INTEGERS,
    NUMBERS,
    SAFE_INTEGER,
    Code,
    Form,
    NotNative,
    Typed,
    beyond,
    is_whole,
    require,
)
from holdtrue.rules.language.operations import DURATIONS
from holdtrue.rules.language.rounding import COMPARISONS, ERRORS, ROUNDING_MATH
from holdtrue.rules.language.terms import Apply, Const
from holdtrue.rules.plan.access import MARGIN
from holdtrue.tables import EARLIEST, EXACT_IN_FLOAT, LATEST, MICROSECOND, Kind, from_micros

# The values are those of the term's args. A constant with no type of its own is an OBJECT, read from the term.
Operation: TypeAlias = Callable[[Code, Apply, Sequence[Typed]], Typed]

_MICROS = {function.__name__: function(1) // MICROSECOND for function in DURATIONS}
_CLOCKS = frozenset({Kind.TIME, Kind.SPAN})
_EXAMPLES = {Kind.BOOL: True, Kind.INT: 0, Kind.FLOAT: 0.0, Kind.NUMBER: 0.0, Kind.TEXT: "", Kind.TIME: from_micros(0)}
_COMPARABLE = ({Form.DATE}, {Form.TIME_OF_DAY})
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
_LIBM = {f"math.{name}": count for name, count in (_LIBM | {"atan2": 2, "pow": 2, "fmod": 2, "copysign": 2}).items()}
_LIBM |= {"distance_km": 4, "axis": 3}
DAY = 86_400_000_000


def constant_of(term: Apply, position: int) -> Any:
    if position >= len(term.args) or not isinstance(argument := term.args[position], Const):
        raise NotNative
    return argument.value


def _arithmetic(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    (left, right), name = values, term.name
    kinds = {left.kind, right.kind}
    kind = Kind.INT if kinds <= INTEGERS else _ON_TIMES.get((name, left.kind, right.kind))
    if kind and name != "/":
        return _integer_arithmetic(code, name, kind, left, right)
    if not (kinds <= NUMBERS or (name == "/" and kinds == {Kind.SPAN})):
        raise NotNative
    (a, b), status = code.floats(values)
    errors = f"{a}, {code.operand_error(left)}, {b}, {code.operand_error(right)}"
    if name in ("/", "//", "%"):
        status = code.asking(status, f"abs({b}) <= {right.error if name == '/' else EXACT}")
    if name in ("//", "%"):
        return _float_division(code, term, values, status, errors)
    result = code.let(f"{a} {name} {b}")
    error = EXACT if term.plain else code.let(f"{ERRORS[name].__name__}({errors}, {result})")
    if name == "/":
        return Typed(Kind.FLOAT, result, status, error=error, may_be_nan=True)
    return _float_result(code, result, error, status, values)


def _float_division(code: Code, term: Apply, values: Sequence[Typed], status: str, errors: str) -> Typed:
    a, a_error, b, b_error = errors.split(", ")
    quotient = code.let(f"{a} / {b}")
    tame = code.let(f"(abs({quotient}) < {EXACT_IN_FLOAT >> 4}) & ({b} - {b} == 0)")
    safe = f"{a} if {tame} else 0.0, {b} if {tame} else 1.0"
    result = code.let(f"float_floor_division({safe})" if term.name == "//" else f"float_modulo({safe})")
    error = EXACT
    if not term.plain:
        step = code.let(f"snapped({quotient}, quotient_error({errors}, {quotient}))")
        are_ints = " & ".join(map(is_whole, values))
        is_step = code.let(f"{tame} and not ({are_ints}) and {step} == math.floor({step})")
        result = code.let(f"({step if term.name == '//' else 0.0}) if {is_step} else {result}")
        if term.name == "%":
            error = code.let(f"0.0 if {is_step} else finite({a_error} + abs({quotient}) * {b_error})")
    return _float_result(code, result, error, code.asking(status, f"not {tame}"), values)


def _float_result(code: Code, result: str, error: str, status: str, operands: Sequence[Typed]) -> Typed:
    """In a column that mixes them, the result is an int wherever all the operands are."""
    if any(operand.kind is Kind.FLOAT for operand in operands):
        return Typed(Kind.FLOAT, result, status, error=error, may_be_nan=True)
    whole = code.let(" & ".join(map(is_whole, operands)))
    status = code.asking(status, f"{whole} & (abs({result}) >= {EXACT_IN_FLOAT})")
    without_minus_zero = code.let(f"{result} + 0.0 if {whole} else {result}")
    error = error if error == EXACT else code.let(f"0.0 if {whole} else {error}")
    return Typed(Kind.NUMBER, without_minus_zero, status, whole, error, may_be_nan=True)


def _integer_arithmetic(code: Code, name: str, kind: Kind, left: Typed, right: Typed) -> Typed:
    a, b, status = left.code, right.code, code.worst(left, right)
    if name == "*":
        status = code.asking(status, f"abs(float({a}) * float({b})) >= {SAFE_INTEGER}")
    elif Kind.TIME not in (left.kind, right.kind) or kind is Kind.TIME:
        status = code.asking(status, f"{beyond(a, SAFE_INTEGER)} | {beyond(b, SAFE_INTEGER)}")
    if name in ("//", "%"):
        status = code.asking(status, f"{b} == 0")
        b = code.let(f"1 if {status} else {b}")  # the processor would trap
    result = code.let(f"{a} {name} {b}")
    if kind is Kind.TIME:
        status = code.asking(status, f"({result} < {EARLIEST}) | ({result} > {LATEST})")
    return Typed(kind, result, status)


def _bits(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, INTEGERS, 2)
    kind = Kind.INT if any(value.kind is Kind.INT for value in values) else Kind.BOOL
    return Typed(kind, code.let(f"{values[0].code} {term.name} {values[1].code}"), code.worst(*values))


def _power(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS, 2)
    values = list(map(code.checked, values))
    (a, b), status = code.floats(values)
    result = code.let(f"math.pow({a}, {b})")
    status = code.asking(status, f"not abs({result}) < {SAFE_INTEGER}e240")  # an error, or a complex number
    exponent = Typed(Kind.NUMBER, b, whole=code.let(f"{is_whole(values[1])} & ({b} >= 0)"))
    error = EXACT if term.plain else code.let(f"power_error({a}, {code.operand_error(values[0])}, {b}, 0.0, {result})")
    power = _float_result(code, result, error, status, [*values, exponent])
    if power.kind is Kind.FLOAT:
        return power
    whole = code.let(f"{power.whole} & ({power.status} == 0)")  # pow may be off by a last bit
    return replace(power, code=code.let(f"round({result} if {whole} else 0.0) if {whole} else {result}"))


def _sign(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS | {Kind.SPAN}, 1)
    (value,), status = values, code.worst(*values)
    result = code.let({"abs": "abs({})", "unary -": "-{}", "unary +": "{} * 1"}[term.name].format(value.code))
    if value.kind in (Kind.FLOAT, Kind.NUMBER):
        return _float_result(code, result, value.error, status, values)
    kind = Kind.SPAN if value.kind is Kind.SPAN else Kind.INT
    return Typed(kind, result, code.asking(status, beyond(value.code, SAFE_INTEGER)))


def compared(code: Code, name: str, values: Sequence[Typed], *, exactly: bool = False) -> Typed:
    left, right = values = list(map(code.checked, values))
    kinds, status = {left.kind, right.kind}, code.worst(*values)
    if kinds == {Kind.TEXT}:
        both = f"{left.code}, {right.code}"
        test = f"same_text({both}) {name} True" if name in ("==", "!=") else f"text_order({both}) {name} 0"
    elif kinds <= INTEGERS or kinds in ({Kind.TIME}, {Kind.SPAN}) or {left.form, right.form} in _COMPARABLE:
        test = f"{left.code} {name} {right.code}"
    else:
        require(values, NUMBERS, 2)
        (a, b), status = code.floats(values)
        test = f"{a} {name} {b}"
        if not exactly and {left.error, right.error} != {EXACT}:
            test = f"{name in ('==', '<=', '>=')} if abs({a} - {b}) <= {left.error} + {right.error} else {test}"
    return Typed(Kind.BOOL, code.let(test), status)


def _identity(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, {Kind.BOOL}, 2)
    return compared(code, "==" if term.name == "is" else "!=", values)


def choice(code: Code, test: str, yes: Typed, no: Typed) -> Typed:
    def either(first: str, second: str) -> str:
        return first if first == second else code.let(f"{first} if {test} else {second}")

    if Kind.OBJECT in (yes.kind, no.kind):
        raise NotNative
    status = either(yes.status, no.status)
    if Kind.EMPTY in (yes.kind, no.kind):
        return replace(no if yes.kind is Kind.EMPTY else yes, status=status)
    error = either(yes.error, no.error)
    if yes.kind is no.kind and yes.kind is not Kind.NUMBER:
        return Typed(yes.kind, ", ".join(map(either, yes.text, no.text)), status, error=error)
    require([yes, no], NUMBERS - {Kind.BOOL}, 2)
    ([a], a_status), ([b], b_status) = (code.floats([replace(value, status="0")]) for value in (yes, no))
    status = code.asking(status, either(a_status, b_status))
    return Typed(Kind.NUMBER, either(a, b), status, either(is_whole(yes), is_whole(no)), error)


def _extreme(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    def better(best: Typed, other: Typed) -> Typed:
        wins = compared(code, "<" if term.name == "min" else ">", [other, best], exactly=True)
        return replace(choice(code, wins.code, other, best), status=wins.status)

    if len(values) < 2:
        raise NotNative
    return reduce(better, map(code.checked, values))


def _to_integer(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if term.name == "round" and len(values) == 2:
        return _to_places(code, term, values[0])
    require(values, NUMBERS, 1)
    value = code.checked(values[0])
    status, number = code.worst(value), value.code
    if value.kind in INTEGERS:
        return Typed(Kind.INT, code.let(f"int({number})"), status)
    if term.name == "round" and not term.plain:
        number = code.let(f"rounded_to({number}, {value.error}, 1.0)")
    elif value.error != EXACT:
        number = code.let(f"snapped({number}, {value.error})")
    fits = code.let(f"abs({number}) < {SAFE_INTEGER}")
    whole = "int" if term.name == "round" and not term.plain else term.name
    return Typed(Kind.INT, code.let(f"{whole}({number} if {fits} else 0.0)"), code.asking(status, f"not {fits}"))


def _to_places(code: Code, term: Apply, value: Typed) -> Typed:
    require([value], NUMBERS - {Kind.BOOL}, 1)
    if term.plain or type(places := constant_of(term, 1)) is not int or not 0 <= places <= 15:
        raise NotNative
    value = code.checked(value)
    if value.kind is Kind.INT:
        return replace(value, status=code.worst(value))
    result = code.let(f"rounded_to({value.code}, {value.error}, {code.constant(10.0**places)})")
    return Typed(value.kind, code.let(f"{value.code} if {value.whole} else {result}"), code.worst(value), value.whole)


def _to_float(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS, 1)
    factor = {"float": 1.0, "math.radians": math.pi / 180, "math.degrees": 180 / math.pi}[term.name]
    result = code.let(f"{values[0].code} * {factor!r}")
    error = values[0].error if term.name == "float" else _error_of_math(code, term, values, result)
    return Typed(Kind.FLOAT, result, code.worst(*values), error=error, may_be_nan=True)


def _error_of_math(code: Code, term: Apply, values: Sequence[Typed], result: str) -> str:
    if term.plain or term.name not in ROUNDING_MATH:
        return values[0].error if term.name == "math.fabs" else EXACT
    shares = " + ".join(f"relative_error({value.code}, {code.operand_error(value)})" for value in values)
    return code.let(f"finite(abs({result}) * ({shares} + 2 * EPSILON))")


def _libm(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS, _LIBM[term.name])
    values = list(map(code.checked, values))
    operands, status = code.floats(values)
    operands[0] = values[0].code if term.name == "axis" else operands[0]
    result = code.let(f"{term.name}({', '.join(operands)})")
    # Python raises where finite operands give an infinite result. What it does with infinite ones varies.
    status = code.asking(status, " | ".join(f"({number} - {number} != 0)" for number in (*operands, result)))
    return Typed(Kind.FLOAT, result, status, error=_error_of_math(code, term, values, result))


def _classified(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS, 1)
    value = code.checked(values[0])
    test = "==" if term.name == "math.isfinite" else "!="
    return Typed(Kind.BOOL, code.let(f"{value.code} - {value.code} {test} 0"), code.worst(value))


def _is_integer(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, {Kind.FLOAT}, 1)
    value = code.checked(values[0])
    number = code.let(value.code if term.plain or value.error == EXACT else f"snapped({value.code}, {value.error})")
    return Typed(Kind.BOOL, code.let(f"math.fmod({number}, 1.0) == 0"), code.worst(value))


def of_type(code: Code, value: Typed, types: Any) -> Typed:
    """`isinstance(value, types)`."""
    if value.kind not in _EXAMPLES:
        raise NotNative
    answer = f"{isinstance(0, types)} if {is_whole(value)} else " * (value.kind is Kind.NUMBER)
    return Typed(
        Kind.BOOL, code.let(f"{answer}{isinstance(_EXAMPLES[value.kind], types)}"), code.worst(code.checked(value))
    )


def _is_close(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if len(values) != 2 + len(term.keywords) or not {"rel_tol", "abs_tol"}.issuperset(term.keywords):
        raise NotNative
    require(values, NUMBERS, len(values))
    (a, b, *given), status = code.floats(list(map(code.checked, values)))
    relative, absolute = ({"rel_tol": "1e-9", "abs_tol": "0.0"} | dict(zip(term.keywords, given, strict=True))).values()
    status = code.asking(status, f"({a} - {a} != 0) | ({b} - {b} != 0) | ({relative} < 0) | ({absolute} < 0)")
    return Typed(
        Kind.BOOL, code.let(f"abs({a} - {b}) <= max({relative} * max(abs({a}), abs({b})), {absolute})"), status
    )


def _duration(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS, 1)
    value, unit = code.checked(values[0]), _MICROS[term.name]
    fits = code.let(f"abs(float({value.code})) < {SAFE_INTEGER // unit}")
    status = code.asking(code.worst(value), f"not {fits}")
    if value.kind in INTEGERS:
        return Typed(Kind.SPAN, code.let(f"{value.code} * {unit}"), status)
    return Typed(Kind.SPAN, code.let(f"float_to_micros({value.code} if {fits} else 0.0, {unit})"), status)


def _total_seconds(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, {Kind.TIME if term.name == ".timestamp" else Kind.SPAN}, 1)
    (micros,), status = code.floats(values)
    return Typed(Kind.FLOAT, code.let(f"{micros} / 1e6"), status)


def _part_of_duration(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, {Kind.SPAN}, 1)
    part = f"// {DAY}" if term.name.endswith("days") else f"% {DAY} // 1000000"
    return Typed(Kind.INT, code.let(f"{values[0].code} {part}"), code.worst(*values))


def _inside(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values[:2], NUMBERS, 2)
    try:
        corners = np.array(constant_of(term, 2))
    except ValueError:
        raise NotNative from None
    if corners.shape[1:] != (2,) or corners.dtype.kind not in "if":
        raise NotNative
    (lat, lon), status = code.floats(list(map(code.checked, values[:2])))
    polygon = f"{code.constant(corners.astype(float).reshape(-1))}, {code.constant(corners.size)}"
    return Typed(Kind.BOOL, code.let(f"inside_polygon({lat}, {lon}, {polygon})"), status)


def _size_of_list(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if [value.form for value in values] != [Form.LIST]:
        raise NotNative
    return Typed(Kind.INT, values[0].code, code.worst(*values))


def _is_list(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if not (values[0].form is Form.LIST or values[0].kind is Kind.TEXT):
        raise NotNative
    return Typed(Kind.BOOL, "True", code.worst(*values))


def _before(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, {Kind.TIME, Kind.INT}, 4)
    time, row, other_time, other_row = (value.code for value in values)
    test = f"({time} < {other_time}) | (({time} == {other_time}) & ({row} < {other_row}))"
    return Typed(Kind.BOOL, code.let(test), code.worst(*values))


def _counted(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values[1:], NUMBERS, 1)
    return replace(values[1], status=code.worst(*map(code.checked, values)))


def _found(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    count = _counted(code, term, values)
    return Typed(Kind.BOOL, code.let(f"{count.code} > 0"), count.status)


def _moment(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    atoms = values[1:]
    require(atoms, _CLOCKS | {Kind.INT}, len(atoms))
    status = code.asking(code.worst(*atoms), " | ".join(beyond(atom.code, (1 << 61) // len(atoms)) for atom in atoms))
    signed = (f"{sign} * {atom.code}" for sign, atom in zip(constant_of(term, 0), atoms, strict=True))
    return Typed(Kind.INT, code.let(" + ".join(signed)), status)


def _edge(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    atoms, is_bare, numbers, errors = list(map(code.checked, values[2:])), constant_of(term, 1), [], []
    require(atoms, NUMBERS | _CLOCKS | ({Kind.TEXT} if is_bare else set()), len(atoms))
    for sign, atom in zip(constant_of(term, 0), atoms, strict=True):
        number = code.let(f"float({f'text_prefix({atom.code})' if atom.kind is Kind.TEXT else atom.code})")
        large = f"(abs({number}) * EPSILON if abs({number}) >= {EXACT_IN_FLOAT >> 2} else 0.0)"
        of_float = atom.error if is_bare else code.operand_error(atom)
        errors.append("1.0" if atom.kind is Kind.TEXT else f"({large} if {is_whole(atom)} else {of_float})")
        numbers.append(f"{sign} * {number}")
    total = code.let(" + ".join(numbers))
    lowest = code.let(f"{total} - {MARGIN} * ({' + '.join(errors)}) if {total} - {total} == 0 else -INFINITY")
    return Typed(Kind.FLOAT, lowest, code.worst(*atoms))


def _scaled(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, NUMBERS | _CLOCKS, 2)
    value = code.checked(values[0])
    return Typed(Kind.FLOAT, code.let(f"{value.code} / {values[1].code}"), code.worst(value))


OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(("+", "-", "*", "/", "//", "%"), _arithmetic),
    **dict.fromkeys(("&", "|", "^"), _bits),
    **dict.fromkeys(("abs", "unary -", "unary +"), _sign),
    **dict.fromkeys(COMPARISONS, lambda code, term, values: compared(code, term.name, values, exactly=term.plain)),
    **dict.fromkeys(("is", "is not"), _identity),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("int", "round", "math.floor", "math.ceil", "math.trunc"), _to_integer),
    **dict.fromkeys(("float", "math.radians", "math.degrees"), _to_float),
    **dict.fromkeys(("math.isfinite", "math.isinf"), _classified),
    **dict.fromkeys(_LIBM, _libm),
    **dict.fromkeys(_MICROS, _duration),
    "**": _power,
    "math.isclose": _is_close,
    ".is_integer": _is_integer,
    **dict.fromkeys((".total_seconds", ".timestamp"), _total_seconds),
    **dict.fromkeys(("attribute days", "attribute seconds"), _part_of_duration),
    "inside": _inside,
    "len": _size_of_list,
    # These come from plans, and not from users.
    "before": _before,
    "counted": _counted,
    "found": _found,
    "is list": _is_list,
    "moment": _moment,
    "edge": _edge,
    "scaled": _scaled,
}
