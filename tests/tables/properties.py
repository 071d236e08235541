"""What must hold of any input. The seeded tests and the fuzzer (`python -m tests.tables.fuzz`) both try these."""

import io
import json
from contextlib import closing, contextmanager
from datetime import UTC
from unittest.mock import patch

import numpy as np

from holdtrue.core._errors import HoldtrueError
from holdtrue.core._workers import Workers
from holdtrue.tables import _json_array, _lines
from holdtrue.tables._column import Column, Kind
from holdtrue.tables._conventions import Conventions
from holdtrue.tables._convert import convert, convert_value, guess_from, infer
from holdtrue.tables._csv import CsvTable
from holdtrue.tables._inputs import FileInput, Request, text_pieces
from holdtrue.tables._jsonl import decoded_piece, scanned_piece
from holdtrue.tables._layout import Layout
from holdtrue.tables._reader import Reader
from holdtrue.tables._records import Dialect
from holdtrue.tables._text import Text
from holdtrue.tables._times import Clock
from holdtrue.tables._typing import Schema

WANTED = ["a", "b", "a.b", "b.a.c"]
STYLES = [None, "?", ".", ",", "dmy", "mdy", "ymd"]
DIALECTS = [Dialect(","), Dialect(";", padded=True), Dialect("\t")]
REQUEST = Request(WANTED, True, Clock(), "never")


def contents(piece):
    columns = {name: repr(column.tolist()) for name, column in piece.columns.items()}
    return columns, repr(piece.stored.decode()), piece.lines.tolist(), piece.line_count, piece.malformed


def the_scanner_agrees_or_gives_up(text):
    block = bytearray(text + b"\n")
    scanned = scanned_piece(block, WANTED)
    assert scanned is None or contents(scanned) == contents(decoded_piece(block, WANTED))


def csv_is_the_same_wherever_it_is_cut(text, dialect, block_size):
    """Up to its first broken quote, after which no reading is the right one."""

    def read(size):
        layout, records, first_line = Layout("csv", dialect=dialect, header=("a", "b"), width=2), [], 0
        with patch.object(_lines, "_BLOCK_SIZES", (size, size)):
            for task in text_pieces("f", layout, b"", io.BytesIO(text), REQUEST):
                piece = task()
                cells = zip(piece.columns["a"].tolist(), piece.columns["b"].tolist(), strict=True)
                assert [{"a": a, "b": b} for a, b in cells] == piece.stored.decode()
                records += zip((piece.lines + first_line).tolist(), map(repr, piece.stored.decode()), strict=True)
                records += ((bad.line + first_line, bad.reason) for bad in piece.malformed)
                first_line += piece.line_count
        broken = [line for line, what in records if what.startswith("a quote")]
        return sorted(record for record in records if not broken or record[0] <= min(broken))

    with patch.object(CsvTable, "_plain_piece", lambda *_: None):
        expected = read(len(text) + 1)
    assert read(block_size) == expected


def an_array_is_read_as_python_reads_it(text, read_size):
    with patch.object(_json_array, "_READ_SIZE", read_size):
        pieces = [task() for task in _json_array.json_array_pieces("a.json", io.BytesIO(text.encode()), WANTED)]
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        return
    if isinstance(items, list) and text.count("[") + text.count("{") <= 100:
        objects = [item for item in items if isinstance(item, dict)]
        assert repr([record for piece in pieces for record in piece.stored.decode()]) == repr(objects)
        assert sum(len(piece.malformed) for piece in pieces) == len(items) - len(objects)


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
    with patch("holdtrue.tables._convert.SAMPLE", 1):
        assert infer(column, clock, style)[0] is guess_from(cells, style), (cells, style)


class BytesInput(FileInput):
    def __init__(self, content, name):
        self._name(name)
        self._content = content

    @contextmanager
    def _open(self):
        yield io.BytesIO(self._content)

    def again(self):
        return BytesInput(self._content, self.file)


def any_file_is_read_or_refused(content, name="f"):
    """What a finding would show of a record is also what the engine was given."""
    reader = Reader(Schema(conventions=Conventions()), Request(["a", "b"], False, Clock(), "never"), lambda _: None)
    try:
        with closing(Workers(1)) as workers:
            for batch in reader.batches([BytesInput(content, name)], workers, once=False):
                rows = list(batch.chunks[0].rows())
                assert np.array_equal([row.number for row in rows], batch.numbers)
                for field, column in batch.columns.items():
                    shown = [None if (value := row.record.get(field)) != value else value for row in rows]
                    assert repr(shown) == repr(column.tolist()), content
    except HoldtrueError:
        pass
