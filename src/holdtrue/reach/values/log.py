"""A table of monitored values, in blocks of rows that have been checked against the model."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from holdtrue.core import DataError, Location, UsageError, name_hint, replace
from holdtrue.reach.charts.chart import Chart, Statechart
from holdtrue.reach.charts.inputs import possible_columns as chart_columns
from holdtrue.reach.charts.unfolding import Machine
from holdtrue.reach.model.guards import ValueOf
from holdtrue.reach.model.model import Model
from holdtrue.reach.options import Options
from holdtrue.reach.values.cells import as_sort, column_as_sort, misfit_message
from holdtrue.reach.values.sorts import Sort
from holdtrue.reach.values.wired import Wired
from holdtrue.reach.values.wiring import Wiring, possible_columns
from holdtrue.tables import (
    ABSENT,
    Array,
    Clock,
    Column,
    Kind,
    LiveTable,
    RawBatch,
    Request,
    Style,
    Styles,
    column_of,
    field_names,
    field_of,
    hints_in,
    inputs_of,
    missing_column,
)

_MOST_ROWS = 8192  # enough to spread the cost of a Python operation thinly in the bit-parallel engines
_MOST_CELLS = 1 << 28  # rows times states and switches, which bounds the memory of a block
_FRACTION_HINT = (
    "reach check reads it as a probability if you say what it means with --meaning, and no guard compares it"
)


@dataclass(frozen=True, slots=True)
class Block:
    model: Model  # the same for all blocks of a log, unless a statechart is found in a new state
    wiring: Wiring
    first_row: int
    columns: Mapping[str, Array]
    starts: Array
    file: str | None
    lines: Array | None
    warnings: Sequence[str] = ()  # of the log so far

    def __len__(self) -> int:
        return len(self.starts)

    def settings(self) -> Array:
        return self.wiring.settings(self.columns.__getitem__, len(self))

    def values_at(self, index: int) -> ValueOf:
        return lambda name: self.columns[name].item(index)

    def location(self, index: int) -> Location | None:
        return _location(self.file, self.lines, index)

    def split(self, size: int) -> Iterator[Block]:
        for first in range(0, len(self), size):
            part = slice(first, first + size)
            columns = {name: column[part] for name, column in self.columns.items()}
            lines = None if self.lines is None else self.lines[part]
            yield replace(
                self, first_row=self.first_row + first, columns=columns, starts=self.starts[part], lines=lines
            )


def _location(file: str | None, lines: Array | None, index: int) -> Location | None:
    return None if file is None else Location(file, None if lines is None else int(lines[index]))


def rows_per_block(model: Model) -> int:
    return max(min(_MOST_CELLS // (model.graph.state_count + model.graph.switch_count), _MOST_ROWS), 1)


def read_log(machine: Machine, values: Any, options: Options, *, whole: bool = False) -> Iterator[Block]:
    """`values` is a path, a frame, a dict, a list of dicts or a feed. Its first rows say which columns there are."""
    names = possible_columns(machine) if isinstance(machine, Model) else chart_columns(machine.chart)
    wanted = names | dict.fromkeys(filter(None, [options.state_column]))
    request = Request(wanted, False, Clock(), "auto", options.conventions)
    styles = Styles(request)
    known: Wired | None = None
    losses: dict[str, None] = {}

    def blocks_of(rows: _Rows) -> Iterable[Block]:
        nonlocal known
        if not (rows.raw.size or rows.raw.header):
            return ()
        at = None
        if options.state_column and isinstance(machine, Statechart):
            at = rows.state_names(machine.chart, options.state_column) if rows.raw.size else []
        wired = known.found_at(at) if known else Wired.of(machine, rows.column_names(), options, at, whole=whole)
        blocks: Iterable[Block] = ()
        if rows.raw.size:
            wired, columns = wired.narrowed(lambda sorts: rows.with_columns(sorts.keys() - wanted).columns(sorts))
            losses.update(dict.fromkeys(rows.raw.losses if rows.raw.untyped else ()))
            model, wiring, starts = wired.model, wired.wiring, rows.starts(wired.model, options.state_column)
            table = Block(model, wiring, rows.first_row, columns, starts, *rows.places(), [*wiring.warnings, *losses])
            blocks = table.split(rows_per_block(model))
        known = wired  # not before, for a feed goes on after a bad first row
        return blocks

    if isinstance(values, LiveTable):
        groups = values.read(request, lambda raw, origin, row: blocks_of(_Rows(raw, origin, row, 1, styles)))
        return chain.from_iterable(groups)
    return chain.from_iterable(map(blocks_of, _raw_batches(values, request, styles)))


def _raw_batches(values: Any, request: Request, styles: Styles) -> Iterator[_Rows]:
    first_row = 1
    inputs = inputs_of([values] if isinstance(values, Mapping) else values)
    for source in inputs:
        styles.begin(source, inputs)
        first_line = 1
        for task in source.raw_batches(request):
            raw = task()
            for bad in raw.malformed:
                raise bad.error(source.file, first_line)
            yield _Rows(raw, source.file, first_row, first_line, styles)
            first_row += raw.size
            first_line += raw.line_count


@dataclass(frozen=True, slots=True)
class _Rows:
    """A raw batch of a table, and where it stands."""

    raw: RawBatch
    file: str | None
    first_row: int
    first_line: int
    styles: Styles

    def places(self) -> tuple[str | None, Array | None]:
        return self.file, None if self.raw.lines is None else self.raw.lines + self.first_line

    def column_names(self) -> dict[str, None]:
        """List the columns that the model could use, and for hints the others too."""
        first = [] if self.raw.header else self.raw.stored.take(np.arange(min(self.raw.size, 1))).decode()
        others = self.raw.header or [name for record in first for name in field_names(record)]
        return dict.fromkeys([*others, *self.raw.columns])

    def columns(self, sorts: Mapping[str, Sort]) -> dict[str, Array]:
        numbers = {name: Kind.FLOAT for name, sort in sorts.items() if sort not in (Sort.BOOLEAN, Sort.TEXT)}
        hints = {name: hints_in(self.raw, name, kind) for name, kind in numbers.items()}
        styles = self.styles.settle(self.raw, hints, numbers)
        return {name: self.cells(name, sort, styles.get(name)) for name, sort in sorts.items()}

    def cells(self, name: str, sort: Sort, style: Style = None) -> Array:
        column = self._column(name)
        if (cells := column_as_sort(column, sort, style)) is not None:
            return cells
        index, given = next((i, cell) for i, cell in enumerate(column.tolist()) if as_sort(cell, sort, style) is None)
        is_fraction = sort is Sort.BOOLEAN and as_sort(given, Sort.PROBABILITY) is not None
        raise self._error(index, misfit_message(name, given, sort, style), _FRACTION_HINT if is_fraction else None)

    def state_names(self, chart: Chart, state_column: str) -> list[str]:
        names: list[str] = self.cells(state_column, Sort.TEXT).tolist()
        for name in (distinct := list(dict.fromkeys(names))):
            try:
                chart.combination(name)
            except UsageError as error:
                raise self._error(names.index(name), error.message, error.hint) from None
        return distinct

    def with_columns(self, names: Collection[str]) -> _Rows:
        """Add columns that were not asked for. Only the header tells which events a prefix such as `error` takes."""
        if not names:
            return self
        records = self.raw.stored.take(np.arange(self.raw.size)).decode()
        cells = {name: [field_of(record, name) for record in records] for name in names}
        more = {name: column_of([None if each is ABSENT else each for each in own]) for name, own in cells.items()}
        return replace(self, raw=replace(self.raw, columns=self.raw.columns | more))

    def starts(self, model: Model, state_column: str | None) -> Array:
        if state_column is None:
            return np.full(self.raw.size, model.start)
        names = self.cells(state_column, Sort.TEXT).tolist()
        states = [model.numbers.get(name) for name in names]
        if None in states:
            name = names[index := states.index(None)]
            raise self._error(index, f"the model has no state {name!r}", name_hint(name, model.states, "states"))
        return np.array(states)

    def _column(self, name: str) -> Column:
        if name not in self.raw.columns and (self.raw.header or self.first_row == 1):
            place = None if self.file is None else Location(self.file, self.raw.header_line)
            raise DataError(f"there is no column {name!r}", place, name_hint(name, self.column_names(), "columns"))
        return self.raw.columns.get(name) or missing_column(self.raw.size)

    def _error(self, index: int, message: str, hint: str | None) -> DataError:
        return DataError(f"row {self.first_row + index}: {message}", _location(*self.places(), index), hint)
