"""Whether each rule fits the data: its fields exist, and their types go together."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from holdtrue.core import Location, SourceError, Span, name_hint
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.language.terms import Field
from holdtrue.rules.language.text_misuse import check_encodings, check_uses_of_text
from holdtrue.rules.language.typecheck import check_types
from holdtrue.tables import ColumnStatistics, Kind


def misfits(
    rules: RuleSet, statistics_of: Callable[[Field], ColumnStatistics], complete: Mapping[Source, ColumnStatistics]
) -> dict[str, SourceError]:
    """Why rules do not fit the data. Raises SourceError for a declared type of no field, if no rule would show it."""
    for source, statistics in complete.items():
        for name in sorted(source.schema.types.keys() - rules.fields(source)):
            _require_field(source, name, source.location, statistics)
    found = {}
    for formula in rules.formulas:
        try:
            _check(formula, statistics_of, complete)
        except SourceError as error:
            found[formula.name] = error
    return found


def _check(
    formula: Formula, statistics_of: Callable[[Field], ColumnStatistics], complete: Mapping[Source, ColumnStatistics]
) -> None:
    for field in (read for read in formula.reads if isinstance(read, Field)):
        if (source := field.variable.source.table) in complete:
            _require_field(source, field.name, field.span or source.location, complete[source])
    check_types(
        formula,
        lambda field: statistics_of(field).kinds.get(field.name, Kind.EMPTY),
        lambda field: statistics_of(field).why_text.get(field.name, (None, None))[1],
    )
    check_uses_of_text(formula, statistics_of)
    check_encodings(formula, statistics_of)


def _require_field(source: Source, name: str, place: Span | Location, statistics: ColumnStatistics) -> None:
    if statistics.names and name not in statistics.found:
        message = f"no record of {source.name!r} has the field {name!r}"
        raise SourceError(message, place, name_hint(name, statistics.names, "fields"))
