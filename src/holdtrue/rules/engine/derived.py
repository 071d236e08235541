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
from holdtrue.tables import ABSENT, Batch, Chunk, Column, GrowingColumn, Kind, StoredRecords, column_of, field_of


def item_batch(source: Source, parents: Inbox, items: Inbox) -> Batch | None:
    """The items of the batch that `parents` holds. Findings take them from their records, so they have no chunks."""
    rows = parents.everything.indices()
    lists = [
        [] if type(value) is Gap else items_in(value) or []
        for value in parents.over_rows(source.collection).in_python(rows)
    ]
    if not (records := [{ITEM: item} for values in lists for item in values]):
        return None
    owners = rows.repeat(list(map(len, lists)))
    values = {name: [field_of(record, name) for record in records] for name in items.fields if name != PARENT}
    columns = {
        name: column_of([None if value is ABSENT else value for value in cells]) for name, cells in values.items()
    }
    columns[PARENT] = Column(Kind.INT, parents.numbers.values.array[owners])
    numbers = np.arange(len(records)) + (items.everything.counts.view[TOTAL] + 1)
    return Batch(numbers, parents.times.values.array[owners] if source.timed and parents.times else None, columns, ())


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
