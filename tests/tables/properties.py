"""What must hold of any input. The seeded tests and the fuzzer (`python -m tests.tables.fuzz`) both try these."""

import io
import json
from contextlib import closing
from datetime import UTC
from functools import partial
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from holdtrue.core import replace
from holdtrue.core.errors import HoldtrueError
from holdtrue.core.workers import Workers
from holdtrue.tables.bytes import lines
from holdtrue.tables.bytes.csv_records import Dialect
from holdtrue.tables.bytes.encodings import Recoder
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.columns.column import Column, Kind
from holdtrue.tables.columns.text import Text
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.formats import json_array
from holdtrue.tables.formats.inputs import FileInput, text_batches
from holdtrue.tables.formats.jsonl import decoded_batch, scanned_batch
from holdtrue.tables.formats.raw_batch import File, Request
from holdtrue.tables.reading.reader import Reader
from holdtrue.tables.reading.schema import Schema
from holdtrue.tables.values.convert import convert, convert_value, guess_from, infer
from holdtrue.tables.values.times import Clock

WANTED = ["a", "b", "a.b", "b.a.c"]
STYLES = [None, "?", ".", ",", "dmy", "mdy", "ymd"]
DIALECTS = [Dialect(","), Dialect(";", padded=True), Dialect("\t")]
REQUEST = Request(WANTED, True, Clock(), "never")


def contents(raw):
    columns = {name: repr(column.tolist()) for name, column in raw.columns.items()}
    return columns, repr(raw.stored.decode()), raw.lines.tolist(), raw.line_count, raw.malformed


def the_scanner_agrees_or_gives_up(text):
    block = bytearray(text + b"\n")
    scanned = scanned_batch(block, WANTED)
    assert scanned is None or contents(scanned) == contents(decoded_batch(block, WANTED))


def csv_is_the_same_wherever_it_is_cut(text, dialect, block_size):
    """Up to its first broken quote, after which no reading is the right one."""

    def read(size, mode):
        layout, records, first_line = Layout("csv", dialect=dialect, header=("a", "b")), [], 0
        with patch.object(lines, "_BLOCK_SIZES", (size, size)):
            for task in text_batches("f", layout, b"", io.BytesIO(text), replace(REQUEST, compile=mode)):
                raw = task()
                cells = zip(raw.columns["a"].tolist(), raw.columns["b"].tolist(), strict=True)
                assert [{"a": a, "b": b} for a, b in cells] == raw.stored.decode()
                records += zip((raw.lines + first_line).tolist(), map(repr, raw.stored.decode()), strict=True)
                records += ((bad.line + first_line, bad.reason) for bad in raw.malformed)
                first_line += raw.line_count
        broken = [line for line, what in records if what.startswith("a quote")]
        return sorted(record for record in records if not broken or record[0] <= min(broken))

    expected = read(len(text) + 1, "never")
    assert read(block_size, "always") == expected


def an_array_is_read_as_python_reads_it(text, read_size):
    with patch.object(json_array, "_READ_SIZE", read_size):
        raw_batches = [task() for task in json_array.json_array_batches(io.BytesIO(text.encode()), Recoder(""), WANTED)]
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        return
    if isinstance(items, list) and text.count("[") + text.count("{") <= 100:
        objects = [item for item in items if isinstance(item, dict)]
        assert repr([record for raw in raw_batches for record in raw.stored.decode()]) == repr(objects)
        assert sum(len(raw.malformed) for raw in raw_batches) == len(items) - len(objects)


def columns_are_read_as_their_cells_are(cells, style):
    """The fast ways through a whole column give what `convert_value` and `guess_from` define."""
    column, clock = Column(Kind.TEXT, Text.of(cells)), Clock(UTC)
    for kind in (Kind.INT, Kind.FLOAT, Kind.BOOL, Kind.TIME):
        expected = []
        for cell in cells:
            try:
                expected.append(convert_value(cell, kind, clock, style))
            except ValueError:
                expected.append(None)
        assert repr(convert(column, kind, clock, style)[0].tolist()) == repr(expected), (kind, cells, style)
    with patch("holdtrue.tables.values.convert.SAMPLE", 1):
        assert infer(column, clock, style)[0] is guess_from(cells, style), (cells, style)


def file_of(content, name):
    return FileInput(File(name, partial(pa.BufferReader, content)))


def any_file_is_read_or_refused(content, name="f"):
    """What a finding would show of a record is also what the engine was given."""
    reader = Reader(Schema(conventions=Conventions()), Request(["a", "b"], False, Clock(), "never"), lambda _: None)
    try:
        with closing(Workers(1)) as workers:
            for batch in reader.batches([file_of(content, name)], workers, once=False):
                rows = list(batch.chunks[0].rows())
                assert np.array_equal([row.number for row in rows], batch.numbers)
                for field, column in batch.columns.items():
                    shown = [None if (value := row.record.get(field)) != value else value for row in rows]
                    assert repr(shown) == repr(column.tolist()), content
    except HoldtrueError:
        pass
