"""Text has a truth and an order too, so no type error shows that a rule takes it for a Boolean or a number."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import And, Apply, Field, If, Not, Or, Quantifier, Term, walk
from holdtrue.tables import NUMERIC, ColumnStatistics, Kind

_ORDERING = ("<", "<=", ">", ">=", "min", "max")


def text_warnings(formula: Formula, statistics_of: Callable[[Field], ColumnStatistics]) -> Iterator[str]:
    for field, is_ordered in _uses(formula):
        statistics, source = statistics_of(field), field.variable.source
        if statistics.kinds.get(field.name) is not Kind.TEXT or field.name in source.schema.types:
            continue
        kind, cause = statistics.why_text.get(field.name) or statistics.lookalikes.get(field.name, (Kind.TEXT, ""))
        # The statistics itself warns of a cell that spoils a column of times or Booleans.
        if kind in NUMERIC or (kind is Kind.BOOL and not is_ordered and field.name not in statistics.why_text):
            effect = "is ordered as text, in which '10' < '9'" if is_ordered else "is true unless it is empty"
            types = f'types={{"{field.name}": {"bool" if kind is Kind.BOOL else "float"}}}'
            yield f"{cause}, so in rule {formula.name!r} it {effect}; to convert it, give {source.name!r} {types}"


def _uses(formula: Formula) -> Iterator[tuple[Field, bool]]:
    """The fields that are ordered, and those whose truth is tested."""
    filters = (variable.window.where for variable in formula.variables)
    yield from ((term, False) for term in filters if isinstance(term, Field))
    for term in (term for root in formula.roots() for term in walk(root)):
        is_ordered = isinstance(term, Apply) and term.name in _ORDERING
        yield from ((arg, is_ordered) for arg in (term.args if is_ordered else _tested(term)) if isinstance(arg, Field))


def _tested(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Not | And | Or | Quantifier) or (isinstance(term, Apply) and term.name == "bool"):
        return term.args
    return term.args[:1] if isinstance(term, If) else ()
