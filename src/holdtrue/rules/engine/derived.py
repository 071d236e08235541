"""Batches for the sources that are made from others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from holdtrue.rules.engine.intake import Inbox
from holdtrue.rules.engine.selections import TOTAL
from holdtrue.rules.kernels.gaps import Gap
from holdtrue.rules.language.bounds import PARENT
from holdtrue.rules.language.declarations import COLUMN_NAME, ITEM, Source
from holdtrue.rules.language.record import items_in
from holdtrue.rules.language.terms import Term
from holdtrue.tables import (
    Array,
    Batch,
    Chunk,
    Column,
    GrowingColumn,
    Kind,
    Lists,
    StoredRecords,
    Text,
    column_of,
    missing_column,
)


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
    cells, rows = parents.cells(collection), parents.everything.indices()
    if cells.lists and isinstance(lists := cells.lists.cells, Lists):
        present = np.flatnonzero(cells.lists.present())
        return present, lists if len(present) == len(rows) else lists.take(present)
    if cells.kind is Kind.TEXT and not cells.boxes:
        rows = np.flatnonzero(cells.status.array[: len(rows)] == 0)
        return rows, _Letters.of_texts(Text(cells.values.array[: rows.max(initial=0) + 2], cells.data.array).take(rows))
    values = cells.take(rows)
    return rows, Lists.of([[] if type(value) is Gap else items_in(value) or [] for value in values])


class _Letters(Lists, frozen=True):
    """Texts that a rule iterates. Each letter is stored as a text."""

    @classmethod
    def of_texts(cls, texts: Text) -> _Letters:
        starts = np.flatnonzero(texts.used_bytes() & 0xC0 != 0x80) + texts.offsets[0]  # in UTF-8
        return cls(np.diff(starts.searchsorted(texts.offsets)), Text(np.append(starts, texts.offsets[-1]), texts.data))

    def items(self, paths: Iterable[str]) -> dict[str, Column]:
        return {path: missing_column(len(self.stored)) if path else Column(Kind.TEXT, self.stored) for path in paths}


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
