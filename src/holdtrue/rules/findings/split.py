"""A source's rows in two tables: those that are clean, and the suspects with the rules that they break."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct

from holdtrue.core import DataError, Finding
from holdtrue.rules.findings.suspects import Suspects
from holdtrue.rules.findings.table import stacked, table_of
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.tables import Array, Chunk, Column, Kind, column_of

_SKIPPED = "(bad record)"


def refuse_unchecked(source: Source, rules: RuleSet, summary: Finding) -> None:
    """Rows that a rule could not check must not be handed out as clean."""
    records = next(each["records"] for each in summary.evidence["sources"] if each["name"] == source.name)
    for formula, entry in zip(rules.formulas, summary.evidence["rules"], strict=True):
        if records and source in formula.sources and not entry["complete"]:
            message = f"rule {formula.name!r} could not check all of {source.name!r}, so no rows can be called clean"
            raise DataError(message, formula.location, 'fix what it reports, leave it out, or set missing="violates"')


class Split(Struct, frozen=True):
    chunks: Sequence[Chunk]
    fields: Sequence[str]  # for a source without records
    held: Array  # row numbers, ascending
    broken_rules: Column  # for each of those
    ties: Column

    @classmethod
    def of(cls, source: Source, suspects: Suspects, fields: Sequence[str], rows: int) -> Split:
        """`rows` counts the skipped records too. They are held, where they can be read."""
        chunks, is_skipped = suspects.chunks[source], np.ones(rows + 1, bool)
        for chunk in chunks:
            is_skipped[chunk.numbers] = False
        by_rule, tied = {_SKIPPED: np.flatnonzero(is_skipped)[1:]}, [np.empty(0, np.int64)]
        for rule, cover in suspects.of_violated_rules():
            if source in rule.formula.sources:
                is_own, by_rule[rule.formula.name] = cover.rows_of(source, cover.ids)
                tied.append(by_rule[rule.formula.name][cover.ties[is_own]])
        held = np.unique(np.concatenate(list(by_rule.values())))
        names = np.full(len(held), "", object)
        for name, numbers in by_rule.items():
            names[held.searchsorted(numbers)] += f", {name}"
        broken = column_of(["", *(each[2:] for each in names)]).slice(1, len(held) + 1)
        return cls(chunks, fields, held, broken, Column(Kind.BOOL, np.isin(held, np.concatenate(tied))))

    def parts(self, *, held: bool) -> Iterator[tuple[Chunk, dict[str, Column]]]:
        """Yield the rows of one of the tables, a chunk at a time, with the columns that it adds to them."""
        for chunk in self.chunks:
            if len(rows := np.flatnonzero(np.isin(chunk.numbers, self.held) == held)):
                part = chunk.take(rows)
                yield part, self._added(self.fields, self.held.searchsorted(part.numbers)) if held else {}

    def names(self, *, held: bool) -> list[str]:
        return [*self.fields, *(self._added(self.fields, self.held[:0]) if held else ())]

    def _added(self, taken: Collection[str], rows: Array) -> dict[str, Column]:
        added = {}
        for name, column in (("broken_rules", self.broken_rules), ("is_tie", self.ties)):
            while name in taken:
                name += "_"
            added[name] = column.take(rows)
        return added

    def table(self, *, held: bool) -> Any:
        """Return an Arrow table in which the values have their types."""
        tables = []
        for chunk, added in self.parts(held=held):
            table = None if chunk.is_text else chunk.as_stored()
            table = chunk.to_arrow() if table is None else table
            tables.append(_with(table_of([row.record for row in chunk.rows()]) if table is None else table, added))
        if tables or not self.chunks:
            return stacked(tables) if tables else pa.table({name: pa.nulls(0) for name in self.names(held=held)})
        other = self.table(held=not held).slice(0, 0)
        return (
            _with(other, self._added(self.fields, self.held[:0]))
            if held
            else other.select(range(other.num_columns - 2))
        )

    def like(self, given: Any) -> tuple[Any, Any]:
        """Return both tables as the kind of frame that was given, or else in Arrow."""
        if hasattr(given, "collect_schema") and not is_in_memory(given):
            import polars

            return polars.LazyFrame(self.table(held=False)), polars.LazyFrame(self.table(held=True))
        if not is_in_memory(given):
            return self.table(held=False), self.table(held=True)
        held, library = self.held - 1, type(given).__module__.partition(".")[0]
        clean, added = np.delete(np.arange(len(given)), held), self._added(self.fields, np.arange(len(held)))
        if isinstance(given, pa.Table | pa.RecordBatch):
            return given.take(clean), _with(given.take(held), added)
        if library == "polars":
            import polars

            return given[clean], given[held].with_columns(polars.Series(n, c.to_arrow()) for n, c in added.items())
        values = {name: column.tolist() for name, column in added.items()}
        if hasattr(given, "iloc"):
            return given.iloc[clean], given.iloc[held].assign(**values)
        notes = (dict(zip(values, each, strict=True)) for each in zip(*values.values(), strict=True))
        return [given[at] for at in clean], [{**given[at], **note} for at, note in zip(held, notes, strict=True)]


def is_in_memory(data: Any) -> bool:
    """Whether it is one frame, or a list of records, from which rows can be taken by position."""
    if isinstance(data, list | tuple):
        return not data or isinstance(data[0], Mapping)
    return isinstance(data, pa.Table | pa.RecordBatch) or hasattr(data, "iloc") or hasattr(data, "iter_rows")


def _with(table: Any, added: Mapping[str, Column]) -> Any:
    for name, column in added.items():
        table = table.append_column(name, column.to_arrow())
    return table
