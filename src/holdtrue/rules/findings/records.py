"""The whole records that a run of links binds, as columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from holdtrue.tables import Array, Chunk, Column, GrowingColumn, Kind, Values, column_of


class Records(Struct, frozen=True):
    numbers: Array
    fields: dict[str, Column]
    files: Column | str | None  # a name if all are in one
    lines: Array | None

    @classmethod
    def of(cls, chunks: Sequence[Chunk]) -> Records | None:
        """None unless all the records have the same fields, and the same kind of place."""
        tables = [chunk.columns() for chunk in chunks]
        layouts = {
            (t and tuple(t), c.file is None, c.line_numbers is None) for t, c in zip(tables, chunks, strict=True)
        }
        if len(layouts) != 1 or not tables[0]:
            return None
        fields = {name: GrowingColumn() for name in tables[0]}
        for table in filter(None, tables):
            for name, column in table.items():
                fields[name].extend(column)
        names, sizes = [chunk.file for chunk in chunks], [len(chunk.row_numbers) for chunk in chunks]
        files = names[0] if len(set(names)) == 1 else column_of(names).take(np.arange(len(names)).repeat(sizes))
        lines = [chunk.lines for chunk in chunks if chunk.lines is not None]
        numbers, columns = np.concatenate([c.numbers for c in chunks]), {n: c.column for n, c in fields.items()}
        return cls(numbers, columns, files, np.concatenate(lines) if lines else None)

    def numbered(self, numbers: Array) -> Records:
        """The numbers of this one must be ascending."""
        return self if np.array_equal(numbers, self.numbers) else self.take(self.numbers.searchsorted(numbers))

    def take(self, rows: Array) -> Records:
        fields = {name: column.take(rows) for name, column in self.fields.items()}
        lines = None if self.lines is None else self.lines[rows]
        files = self.files.take(rows) if isinstance(self.files, Column) else self.files
        return Records(self.numbers[rows], fields, files, lines)

    def as_binding(self) -> dict[str, Any]:
        """The entries of a binding that differ by row."""
        binding: dict[str, Any] = {"row": Values(Column(Kind.INT, self.numbers))}
        binding |= {"file": Values(self.files)} if isinstance(self.files, Column) else {}
        binding |= {} if self.lines is None else {"line": Values(Column(Kind.INT, self.lines.astype(np.int64)))}
        return binding | {"record": {name: Values(column) for name, column in self.fields.items()}}
