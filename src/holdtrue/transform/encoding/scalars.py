"""Operations on numbers and strings. One that Z3 lacks, or gets slightly wrong, is an uninterpreted function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from holdtrue.transform.encoding.logic import (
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
)
from holdtrue.transform.encoding.values import INVALID, Unsupported, Value, single
from holdtrue.transform.language.operations import OPERATIONS

_NUMBERS = ("Integer", "Real")
_NEVER_FAIL = {"+", "-", "*", "abs", "negated", "max", "min", "toString", "trim", "indexOf", "lastIndexOf"}
_NEVER_FAIL |= {"floor", "round", "toUpper", "toLower", "toUpperCase", "toLowerCase"}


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
        if not all(map(_fits, arguments, signature.parameters)):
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
    zero = Constant(0.0, "Real")
    size = if_(arithmetic("<", unknown, zero), arithmetic("-", zero, unknown), unknown)
    otherwise = if_(arithmetic("<", exact, zero), arithmetic("-", zero, size), zero)
    return hinted(if_(arithmetic("<", zero, exact), size, otherwise), exact)


def _fits(argument: Term, wanted: str) -> bool:
    return wanted in ("any", argument.sort) or (wanted == "Real" and argument.sort in _NUMBERS)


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
        case _ if not whole:  # floating point rounds, and Z3's reals do not
            return None
        case "+" | "-" | "*":
            return single(arithmetic(name, left, right))
        case "floor" | "round":
            return single(left)
        case "max" | "min":
            ordered = arithmetic("<", left, right)
            return single(if_(ordered if name == "min" else not_(ordered), left, right))
        case "div" | "mod":  # Java rounds towards zero, and SMT-LIB keeps the remainder positive
            of_size = Apply(name, (Apply("abs", (left,), "Integer"), right), "Integer")
            signed = if_(arithmetic("<", left, zero), arithmetic("-", zero, of_size), of_size)
            return single(signed).unless(equals(right, zero))
    return None
