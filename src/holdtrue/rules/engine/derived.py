"""Batches for the sources that are made from others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from holdtrue.rules.engine.intake import Inbox
from holdtrue.rules.engine.selections import TOTAL
from holdtrue.rules.kernels.gaps import Gap
from holdtrue.rules.language.bounds import PARENT
from holdtrue.rules.language.declarations import COLUMN_NAME, ITEM, Source
from holdtrue.rules.language.record import items_in
from holdtrue.rules.language.terms import Field, Term
from holdtrue.tables import Array, Batch, Chunk, Column, GrowingColumn, Kind, Lists, StoredRecords, column_of


def item_batch(source: Source, parents: Inbox, items: Inbox) -> Batch | None:
    """The items of the batch that `parents` holds. Findings take them from their records, so they have no chunks."""
    rows, lists = _lists_in(parents, source.collection)
    if not len(owners := rows.repeat(lists.sizes)):
        return None
    paths = [name.removeprefix(ITEM) for name in items.fields if name != PARENT]
    columns = {ITEM + path: column for path, column in lists.items(paths).items()}
    columns[PARENT] = Column(Kind.INT, parents.numbers.values.array[owners])
    numbers = np.arange(len(owners)) + (items.everything.counts.view[TOTAL] + 1)
    return Batch(numbers, parents.times.values.array[owners] if source.timed and parents.times else None, columns, ())


def _lists_in(parents: Inbox, collection: Term) -> tuple[Array, Lists]:
    """Rows, and the list of each."""
    column = parents.cells(collection).lists if isinstance(collection, Field) else None
    if column and isinstance(column.cells, Lists):
        rows = np.flatnonzero(column.present())
        return rows, column.cells if len(rows) == len(column) else column.cells.take(rows)
    values = parents.over_rows(collection).in_python(rows := parents.everything.indices())
    return rows, Lists.of([[] if type(value) is Gap else items_in(value) or [] for value in values])


def column_batch(names: Sequence[str]) -> Batch:
    chunk = Chunk(range(1, len(names) + 1), None, None, StoredRecords([{COLUMN_NAME: name} for name in names]), dict)
    return Batch(chunk.numbers, None, {COLUMN_NAME: column_of(names)}, (chunk,))


def joined_batches(batches: Sequence[Batch]) -> Batch:
    columns = {name: GrowingColumn() for name in batches[0].columns}
    for batch in batches:
        for name, column in columns.items():
            column.extend(batch.columns[name])
    times = [batch.times for batch in batches if batch.times is not None]
    return Batch(
        np.concatenate([batch.numbers for batch in batches]),
        np.concatenate(times) if times else None,
        {name: column.column for name, column in columns.items()},
        tuple(chunk for batch in batches for chunk in batch.chunks),
    )
