"""Text has a truth and an order too, so no type error shows that a rule takes it for a Boolean or a number."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from holdtrue.core import SourceError
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import And, Apply, Const, Field, If, Not, Or, Quantifier, Sure, Term, walk
from holdtrue.tables import ColumnStatistics, Kind

_ORDERING = ("<", "<=", ">", ">=", "min", "max")


def check_uses_of_text(formula: Formula, statistics_of: Callable[[Field], ColumnStatistics]) -> None:
    """Raises SourceError."""
    for field, is_ordered in _uses(formula):
        statistics, source = statistics_of(field), field.variable.source
        if statistics.kinds.get(field.name) is not Kind.TEXT or field.name in source.schema.types:
            continue
        kind, cause = statistics.why_text.get(field.name) or statistics.lookalikes.get(field.name, (Kind.TEXT, ""))
        if (
            kind is not Kind.TEXT
            and (kind is not Kind.BOOL or not is_ordered)
            and (kind is not Kind.TIME or is_ordered)
        ):
            effect = (
                "would be ordered as text, in which '10' < '9'" if is_ordered else "would be true unless it is empty"
            )
            wanted = {Kind.BOOL: "bool", Kind.TIME: "datetime"}.get(kind, "float")
            hint = f'give {source.name!r} types={{"{field.name}": {wanted}}}, or str if it is meant as text'
            raise SourceError(f"{cause}, so it {effect}", field.span, hint)


def check_encodings(formula: Formula, statistics_of: Callable[[Field], ColumnStatistics]) -> None:
    """Raises SourceError if the rule's own text suggests that the encoding of a file was guessed wrongly."""
    fields = (read for read in formula.reads if isinstance(read, Field))
    for guessed in {guessed for field in fields for guessed in statistics_of(field).guessed.values()}:
        for constant in (term for root in formula.roots() for term in walk(root) if isinstance(term, Const)):
            for text in _texts_in(constant.value):
                if misreading := guessed.misreading(text):
                    raise SourceError(misreading, constant.span)


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, set | frozenset | list | tuple | dict):
        return [text for item in value for text in _texts_in(item)]
    return [value] if isinstance(value, str) else [str(value.pattern)] if isinstance(value, re.Pattern) else []


def tested_fields(formula: Formula) -> Iterator[Field]:
    return (field for field, is_ordered in _uses(formula) if not is_ordered)


def _uses(formula: Formula) -> Iterator[tuple[Field, bool]]:
    """The fields that are ordered, and those whose truth is tested."""
    filters = (variable.window.where for variable in formula.variables)
    yield from ((term, False) for term in filters if isinstance(term, Field))
    for term in (term for root in formula.roots() for term in walk(root)):
        is_ordered = isinstance(term, Apply) and term.name in _ORDERING
        yield from ((arg, is_ordered) for arg in (term.args if is_ordered else _tested(term)) if isinstance(arg, Field))


def _tested(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Not | And | Or | Quantifier | Sure) or (isinstance(term, Apply) and term.name == "bool"):
        return term.args
    return term.args[:1] if isinstance(term, If) else ()
