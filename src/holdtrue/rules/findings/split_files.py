"""The tables of a split as files."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from holdtrue.core import counted, csv_cell, encodable, spreadsheet_text
from holdtrue.expr import show_time
from holdtrue.rules.findings.split import Split
from holdtrue.tables import Chunk, Column, Phrases, Text, Words, column_of, joined_words, replaced

_encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d\s.,'$€£%]*(?:[eE][-+]?\d+|(?i:inf|infinity|nan))?\s*")


def _parquet(split: Split, stream: BinaryIO, held: bool) -> list[str]:
    import pyarrow.parquet

    pyarrow.parquet.write_table(split.table(held=held), stream)
    return []


def _json_lines(split: Split, stream: BinaryIO, held: bool) -> list[str]:
    for chunk, added in split.parts(held=held):
        records = [row.record for row in chunk.rows()] if chunk.is_text else _stored_records(chunk)
        for name, column in added.items():
            records = [{**record, name: value} for record, value in zip(records, column.tolist(), strict=True)]
        stream.write(_encoder.encode_lines(records))
    return []


def _stored_records(chunk: Chunk) -> list[dict[str, Any]]:
    return [{**record, **chunk.partition} for record in chunk.stored.decode()]


def _csv(split: Split, stream: BinaryIO, held: bool) -> list[str]:
    """The cells of a CSV file are written as they came. Other sources' text is quoted, to tell "007" from 7."""
    guarded = 0

    def guard(text: str) -> str:
        nonlocal guarded
        safe = text if _SIGNED_NUMBER.fullmatch(text) else spreadsheet_text(text)
        guarded += safe != text
        return safe

    def cell(value: Any) -> str:
        if isinstance(value, str):
            return '"' + guard(encodable(value)).replace('"', '""') + '"'
        if value is None or hasattr(value, "tzinfo"):
            return "" if value is None else value.isoformat() if value.utcoffset() else show_time(value)
        written = _encoder.encode(value).decode()
        return cell(written) if written[0] in "[{" else str(value) if written == "null" else written

    def as_it_came(cells: Any) -> Words:
        text = Text.from_arrow(cells.fill_null("") if cells.null_count else cells)
        (rows,) = text.matching(r'[",;\r\n]|^\s*[-+=@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]').nonzero()
        return Phrases(replaced(text, rows, [csv_cell(guard(each)) for each in text.take(rows).tolist()]))

    def typed(column: Column) -> Words:
        return Phrases(Text.of(list(map(cell, column.tolist()))))

    names = list(dict.fromkeys(name for chunk in split.chunks for name in _names(chunk)) or split.fields)
    header = [*names, *split.names(held=held)[len(split.fields) :]]
    stream.write(encodable(",".join(csv_cell(guard(name)) for name in header) + "\n").encode())
    for chunk, added in split.parts(held=held):
        table, blank = chunk.as_stored(), Phrases(Text.of([""] * len(chunk.row_numbers)))
        if chunk.is_text and table is not None:
            cells = {
                name: as_it_came(table[name].combine_chunks().cast(pa.large_string())) for name in table.schema.names
            }
        elif table is not None:
            cells = {name: _of_arrow(table[name].combine_chunks(), typed) for name in table.schema.names}
        else:
            records = _stored_records(chunk)
            cells = {name: typed(column_of([record.get(name) for record in records])) for name in names}
        line = joined_words(",", [*(cells.get(name, blank) for name in names), *map(typed, added.values())])
        assert isinstance(line, Phrases)
        text = (line + "\n").whole()
        (empty,) = (text.sizes() == 1).nonzero()  # a blank line would be no record
        stream.write(replaced(text, empty, ['""\n'] * len(empty)).used_bytes().data)
    advice = "so that a spreadsheet does not run it as a formula; Parquet and JSON Lines keep it as it is"
    return [f"the text of {counted(guarded, 'cell')} got an apostrophe before it, {advice}"] if guarded else []


def _names(chunk: Chunk) -> list[str]:
    table = chunk.take(np.arange(1)).as_stored()
    return list(dict.fromkeys(n for r in _stored_records(chunk) for n in r)) if table is None else table.schema.names


def _of_arrow(cells: Any, typed: Callable[[Column], Words]) -> Words:
    """Arrow writes all the digits of a decimal, a float32 or a time in nanoseconds."""
    kinds = pa.types.is_integer, pa.types.is_decimal, pa.types.is_timestamp, pa.types.is_date, pa.types.is_float32
    if any(test(cells.type) for test in kinds):
        return Phrases(Text.from_arrow(cells.cast(pa.large_string()).fill_null("")))
    return typed(column_of(cells.to_pylist()))


# By suffix. Each returns its warnings.
SPLIT_WRITERS: dict[str, Callable[[Split, BinaryIO, bool], list[str]]] = {
    ".csv": _csv,
    ".parquet": _parquet,
    ".jsonl": _json_lines,
}
