"""Mistakes that show once the types of the fields are known, such as text compared with a number."""

from __future__ import annotations

from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, TypeAlias

from holdtrue.core import SourceError, did_you_mean
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.operations import DURATIONS, connective_as_value
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.rounding import COMPARISONS, Rounded
from holdtrue.rules.language.terms import Aggregate, And, Apply, Const, Field, If, Or, Term, walk
from holdtrue.tables import Kind

# None stands for any value: an empty or mixed column, or the result of a Python function.
Sort: TypeAlias = Literal["a number", "true or false", "text", "a time", "a duration"] | None

_OF_KIND: dict[Kind, Sort] = {
    Kind.BOOL: "true or false",
    Kind.INT: "a number",
    Kind.FLOAT: "a number",
    Kind.NUMBER: "a number",
    Kind.TEXT: "text",
    Kind.TIME: "a time",
    Kind.SPAN: "a duration",
}
_OF_TYPE: dict[type, Sort] = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    Rounded: "a number",
    Decimal: "a number",
    str: "text",
    datetime: "a time",
    timedelta: "a duration",
}
_SAMPLES = {
    "a number": 1,
    "true or false": True,
    "text": "1",
    "a time": datetime(2000, 1, 1),
    "a duration": timedelta(1),
}
_ARITHMETIC = frozenset(
    {
        "+",
        "-",
        "*",
        "/",
        "//",
        "%",
        "**",
        "&",
        "|",
        "^",
        "<<",
        ">>",
        "unary -",
        "abs",
        "min",
        "max",
        "round",
        "len",
        "[]",
    }
)
_GIVE_NUMBERS = frozenset({"int", "float", "len", "distance_km", ".total_seconds", ".count", ".find"})
_GIVE_TEXT = frozenset({"str", ".lower", ".upper", ".strip", ".lstrip", ".rstrip", ".casefold", ".replace", "[:]"})
_TAKE_NUMBERS = frozenset({"distance_km", "inside", *(function.__name__ for function in DURATIONS)})


def check_types(formula: Formula, kind_of: Callable[[Field], Kind], why_text: Callable[[Field], str | None]) -> None:
    """Raises SourceError. `why_text` may name the cell that made a CSV column text."""
    for root in formula.roots():
        check_term_types(root, kind_of, why_text)


def check_term_types(term: Term, kind_of: Callable[[Field], Kind], why_text: Callable[[Field], str | None]) -> None:
    _Checker(kind_of, why_text).sort(term)


class _Checker:
    def __init__(self, kind_of: Callable[[Field], Kind], why_text: Callable[[Field], str | None]) -> None:
        self._kind_of, self._why_text = kind_of, why_text

    def sort(self, term: Term) -> Sort:
        sorts = [self.sort(arg) for arg in term.args]
        match term:
            case Const(value):
                return _OF_TYPE.get(type(value))
            case Field():
                return _OF_KIND.get(self._kind_of(term))
            case If():
                return sorts[1] if sorts[1] == sorts[2] else None
            case Aggregate():
                return self._aggregated(term, sorts[1])
            case Apply():
                for arg in term.args:
                    self._require_value(arg)
                return None if term.opaque else self._applied(term, sorts)
        return None

    def _aggregated(self, term: Aggregate, element: Sort) -> Sort:
        self._require_value(term.args[1])
        if term.function in ("min", "max", "list", "set", "chain"):
            return element if term.function in ("min", "max") and len(term.args) == 2 else None
        if term.function in ("count", "distinct"):
            return "a number"
        if element == "text" or (element == "a time" and term.function != "quantile"):
            call = Apply(term.function, sum, args=term.args[1:2], span=term.span)
            raise self._mismatch(call, [element], f"{term.function} takes numbers")
        return "a number" if element == "true or false" else element

    def _require_value(self, term: Term) -> None:
        """`and` and `or` over fields make a value only if those are Booleans."""
        for part in term.args[isinstance(term, If) :] if isinstance(term, And | Or | If) else ():
            kind = self._kind_of(part) if isinstance(part, Field) and not isinstance(term, If) else Kind.BOOL
            if kind not in (Kind.BOOL, Kind.EMPTY):
                raise connective_as_value(term)
            self._require_value(part)

    def _applied(self, term: Apply, sorts: list[Sort]) -> Sort:
        name = term.name
        if (
            name in ("in", "not in")
            and isinstance(items := term.args[1], Const)
            and isinstance(items.value, Collection)
        ):
            sample = list(items.value[:1]) if isinstance(items.value, range | str) else items.value
            if len(offered := {_OF_TYPE.get(type(item)) for item in sample}) == 1:
                self._require_alike(term, [sorts[0], offered.pop()])
        if name in COMPARISONS:
            self._require_alike(term, sorts)
            return "true or false"
        if name in _TAKE_NUMBERS or name.startswith("math."):
            if {"text", "a time", "a duration"} & set(sorts[: 2 if name == "inside" else None]):
                raise self._mismatch(term, sorts, f"{name} takes numbers")
            if name in _TAKE_NUMBERS - {"distance_km", "inside"}:
                return "a duration"
            if name in ("math.modf", "math.frexp"):
                return None
            return "true or false" if name.startswith(("inside", "math.is")) else "a number"
        if name.startswith(".") and sorts[0]:
            self._require_method(term, sorts[0])
        if name == "%" and isinstance(term.args[0], Const) and sorts[0] == "text":
            return "text"
        if name in _ARITHMETIC and not term.keywords and all(sorts):
            try:
                return _OF_TYPE.get(type(term.function(*(_SAMPLES[sort] for sort in sorts if sort))))
            except TypeError:
                raise self._mismatch(term, sorts, "these types do not go together") from None
            except LookupError:
                return sorts[0]
        if name in _GIVE_TEXT and (name == "str" or sorts[0] == "text"):
            return "text"
        return "a number" if name in _GIVE_NUMBERS else None

    def _require_method(self, term: Apply, sort: Sort) -> None:
        methods = {name for python_type, its_sort in _OF_TYPE.items() if its_sort == sort for name in dir(python_type)}
        if term.name[1:] not in methods:
            error = self._mismatch(term, [sort], f"there is no method {term.name[1:]!r}")
            hint = did_you_mean(term.name[1:], methods, cutoff=0.8)
            raise SourceError(error.message, term.span, hint) if hint else error

    def _require_alike(self, term: Apply, sorts: list[Sort]) -> None:
        if all(sorts) and sorts[0] != sorts[1] and set(sorts) != {"a number", "true or false"}:
            raise self._mismatch(term, sorts, f"cannot compare {sorts[0]} with {sorts[1]}")

    def _mismatch(self, term: Apply, sorts: list[Sort], problem: str) -> SourceError:
        known = [(arg, sort) for arg, sort in zip(term.args, sorts, strict=False) if sort]
        facts = ", and ".join(f"{show(arg)} is {sort}" for arg, sort in known if arg.variables)
        return SourceError(f"{problem}: {facts}" if facts else problem, term.span, self._hint(term, sorts))

    def _hint(self, term: Apply, sorts: list[Sort]) -> str | None:
        if {"a duration", "a number"} <= set(sorts):
            return "write seconds(x), minutes(x), hours(x) or days(x), or use .total_seconds()"
        fields = [part for part in walk(term) if isinstance(part, Field)]
        texts = [field for field in fields if self._kind_of(field) is Kind.TEXT]
        if texts:
            wanted = "datetime" if "a time" in sorts else "bool" if "true or false" in sorts else "float"
            cause = next(filter(None, map(self._why_text, texts)), None)
            return f"{f'{cause}; ' if cause else ''}to convert the field, declare {_declare(texts[0], wanted)}"
        if "a time" in sorts and all(field.name == field.variable.source.schema.time for field in fields):
            return "compare times with times, as in datetime(2025, 3, 10), and add durations, as in minutes(5)"
        return f"if the field is meant as text, declare {_declare(fields[0], 'str')}" if fields else None


def _declare(field: Field, type_name: str) -> str:
    return f'source("{field.variable.source.name}", ..., types={{"{field.name}": {type_name}}})'
