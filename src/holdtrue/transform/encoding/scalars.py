"""Operations on numbers and strings. One that Z3 lacks, or gets slightly wrong, is an uninterpreted function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from holdtrue.transform.encoding.logic import (
    FALSE,
    Apply,
    Constant,
    Sort,
    Symbol,
    Term,
    Variable,
    and_,
    arithmetic,
    as_real,
    equals,
    for_all,
    hinted,
    if_,
    integer,
    not_,
    or_,
)
from holdtrue.transform.encoding.values import INVALID, Unsupported, Value, constant, single
from holdtrue.transform.language.operations import OPERATIONS, fits
from holdtrue.transform.models.metamodel import DataType
from holdtrue.transform.models.numbers import ROUNDS_TO_INFINITY, to_double, to_single

_NUMBERS = ("Integer", "Real")
_ZERO = Constant(0.0, "Real")
_NEVER_FAIL = {"+", "-", "*", "abs", "negated", "max", "min", "toString", "trim", "indexOf", "lastIndexOf"}
_NEVER_FAIL |= {"floor", "round", "toUpper", "toLower", "toUpperCase", "toLowerCase"}
_TO_DOUBLE = Symbol("double", ("Real",), "Real", "the rounding of a large integer")
TO_SINGLE = Symbol("single", ("Real",), "Real", "the rounding to a 32-bit float")


class Scalars:
    def __init__(self) -> None:
        self._symbols: dict[tuple[str, tuple[Sort, ...], Sort], Symbol] = {}
        self._integer_text = _integer_text()

    def operate(self, name: str, operands: Sequence[Term]) -> Value:
        receiver, *arguments = operands
        if name == "toString":
            return single(self._text(receiver))
        signature = OPERATIONS.get(receiver.sort, {}).get(name)
        if signature is None or len(signature.parameters) != len(arguments):
            return INVALID
        if not all(map(fits, (argument.sort for argument in arguments), signature.parameters)):
            return INVALID
        if exact := (self._on_strings if receiver.sort == "String" else _on_numbers)(name, *operands):
            return exact
        if signature.result in ("list", "any") or name in ("max", "min"):
            raise Unsupported(f"{name}()")
        result = self._unknown(name, operands, cast(Sort, "Real" if signature.result == "same" else signature.result))
        if name in ("+", "-", "*", "/"):
            result = _rounded(Apply(name, tuple(map(as_real, operands)), "Real"), result)
        if name == "/":
            return single(result).unless(equals(arguments[0], integer(0)))
        return (
            single(result) if name in _NEVER_FAIL else single(result).unless(self._unknown(name, operands, "Boolean"))
        )

    def _unknown(self, name: str, operands: Sequence[Term], result: Sort) -> Term:
        sorts = tuple(operand.sort for operand in operands)
        construct = f"{name}()" if name.isidentifier() else f"{name!r} on real numbers"
        return self._symbols.setdefault((name, sorts, result), Symbol(None, sorts, result, construct))(*operands)

    def _text(self, term: Term) -> Term:
        match term.sort:
            case "String":
                return term
            case "Boolean":
                return if_(term, Constant("true", "String"), Constant("false", "String"))
            case "Integer":
                return self._integer_text(term)
            case "Enum":
                return Apply("str.++", (term, Constant("", "String")), "String")
        return self._unknown("toString", [term], "String")

    def _on_strings(self, name: str, text: Term, *others: Term) -> Value | None:
        match name:
            case "+" | "concat":
                return single(Apply("str.++", (text, self._text(others[0])), "String"))
            case "size":
                return single(Apply("str.len", (text,), "Integer"))
            case "startsWith" | "endsWith":
                return single(
                    Apply("str.prefixof" if name == "startsWith" else "str.suffixof", (*others, text), "Boolean")
                )
            case "<" | "<=":
                return single(Apply(f"str.{name}", (text, *others), "Boolean"))
            case ">" | ">=":
                return self._on_strings(name.replace(">", "<"), others[0], text)
        return None


def _integer_text() -> Symbol:
    """Z3's str.from_int is far too slow. Proofs know that the texts differ, and the search knows those of one digit."""
    text, inverse = Symbol(None, ("Integer",), "String", "toString()"), Symbol(None, ("String",), "Integer")
    number = Variable("Integer")
    facts = and_(equals(inverse(text(number)), number), not_(equals(text(number), Constant("", "String"))))
    digits = (equals(text(integer(digit)), Constant(str(digit), "String")) for digit in range(10))
    text.axioms.append(hinted(for_all([number], facts), and_(*digits)))
    return text


def _rounded(exact: Term, unknown: Term) -> Term:
    """Floating point rounds, which never crosses zero."""
    zero = _ZERO
    size = if_(arithmetic("<", unknown, zero), arithmetic("-", zero, unknown), unknown)
    otherwise = if_(arithmetic("<", exact, zero), arithmetic("-", zero, size), zero)
    return hinted(if_(arithmetic("<", zero, exact), size, otherwise), exact)


def overflows(name: str, operands: Sequence[Term]) -> Term:
    """When the result is no number. An infinite value is taken for a real beyond all finite ones."""
    if not all(each.sort in _NUMBERS for each in operands) or (
        name != "/" and all(each.sort == "Integer" for each in operands)
    ):
        return FALSE
    high, low = ([_is_beyond(each, sign * ROUNDS_TO_INFINITY) for each in operands] for sign in (1, -1))
    infinite = list(map(or_, high, low))
    match name, operands:
        case "+", [_, _]:
            return or_(and_(high[0], low[1]), and_(low[0], high[1]))
        case "-", [_, _]:
            return or_(and_(*high), and_(*low))
        case "*", [left, right]:
            return or_(and_(infinite[0], equals(right, _ZERO)), and_(infinite[1], equals(left, _ZERO)))
        case "/", [_, _]:
            return and_(*infinite)
    return infinite[0] if name in ("floor", "round") else FALSE


def _is_beyond(number: Term, bound: int) -> Term:
    limit = Constant(bound, number.sort)
    return arithmetic("<=", *((limit, number) if bound > 0 else (number, limit)))


def converted(term: Term, type_: DataType) -> Term:
    """What an attribute of this type holds once the value is bound to it."""
    if type_.kind == "Real":
        if isinstance(term, Constant) and not isinstance(term.value, str):
            number = to_double(term.value)
            return constant(to_single(number) if type_.bits == 32 else number)
        double = term if term.sort == "Real" else _narrowed(as_real(term), _TO_DOUBLE, 2**53, is_exact_below=True)
        return (
            _narrowed(double, TO_SINGLE, 2**24, is_exact_below=term.sort == "Integer") if type_.bits == 32 else double
        )
    if type_.kind != "Enum" or (term.sort == "Enum" and all(name == spelt for name, spelt in type_.literals.items())):
        return term
    result: Term = Constant("", "Enum")
    for name, spelling in reversed(type_.literals.items()):  # the first that has the word wins, as in DataType.parse
        named = or_(equals(term, Constant(name, term.sort)), equals(term, Constant(spelling, term.sort)))
        result = if_(named, Constant(spelling, "Enum"), result)
    return result


def _narrowed(exact: Term, rounding: Symbol, limit: int, *, is_exact_below: bool) -> Term:
    """Every integer up to the limit is exact, and rounding never crosses an exact number."""
    top, bottom, rounded = Constant(limit, "Real"), Constant(-limit, "Real"), rounding(exact)

    def floor(number: Term) -> Term:
        return as_real(Apply("to_int", (number,), "Integer"))

    def at_least(number: Term, bound: Term) -> Term:
        return if_(arithmetic("<", number, bound), bound, number)

    def at_most(number: Term, bound: Term) -> Term:
        return if_(arithmetic("<", bound, number), bound, number)

    ceiling = arithmetic("-", _ZERO, floor(arithmetic("-", _ZERO, exact)))
    within = exact if is_exact_below else at_most(at_least(rounded, floor(exact)), ceiling)
    below = if_(arithmetic("<", exact, bottom), at_most(rounded, bottom), within)
    return if_(arithmetic("<", top, exact), at_least(rounded, top), below)


def _on_numbers(name: str, *operands: Term) -> Value | None:
    whole = all(operand.sort == "Integer" for operand in operands)
    left, right = (operands[0], operands[-1]) if whole else (as_real(operands[0]), as_real(operands[-1]))
    zero = integer(0) if whole else Constant(0.0, "Real")
    match name:
        case "<" | "<=":
            return single(arithmetic(name, left, right))
        case ">" | ">=":
            return single(arithmetic(name.replace(">", "<"), right, left))
        case "negated":
            return single(arithmetic("-", zero, left))
        case "abs":
            return single(if_(arithmetic("<", left, zero), arithmetic("-", zero, left), left))
        case "max" | "min" if operands[0].sort == operands[1].sort:
            ordered = arithmetic("<", left, right)
            return single(if_(ordered if name == "min" else not_(ordered), left, right))
        case _ if not whole:  # floating point rounds, and Z3's reals do not
            return None
        case "+" | "-" | "*":
            return single(arithmetic(name, left, right))
        case "floor" | "round":
            return single(left)
        case "div" | "mod":  # Java rounds towards zero, and SMT-LIB keeps the remainder positive
            of_size = Apply(name, (Apply("abs", (left,), "Integer"), right), "Integer")
            signed = if_(arithmetic("<", left, zero), arithmetic("-", zero, of_size), of_size)
            return single(signed).unless(equals(right, zero))
    return None
