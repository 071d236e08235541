"""The fast readers agree with Python's own parsers, or leave the block to them."""

import csv
import io
import json
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from holdtrue.tables import _lines
from holdtrue.tables._column import column_of
from holdtrue.tables._growing import GrowingColumn
from holdtrue.tables._inputs import Request, text_pieces
from holdtrue.tables._jsonl import decoded_piece, scanned_piece
from holdtrue.tables._layout import Layout
from holdtrue.tables._times import Clock
from tests.support import at

WANTED = ["a", "b", "a.b", "b.a.c"]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_infinity=False) | st.text(max_size=4)
KEYS = st.sampled_from(["a", "b", "c", "ab", ""])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6)
LINES = st.builds(
    json.dumps,
    st.dictionaries(KEYS, VALUES),
    ensure_ascii=st.booleans(),
    separators=st.sampled_from([(",", ":"), (" , ", "\t: ")]),
)


def contents(piece):
    columns = {name: repr(column.tolist()) for name, column in piece.columns.items()}
    return columns, repr(piece.stored.decode()), piece.lines.tolist(), piece.line_count, piece.malformed


@given(st.lists(LINES | st.just(" "), min_size=1, max_size=6))
def test_the_scanner_reads_what_json_writes(lines):
    block = bytearray("\n".join([*lines, ""]).encode())
    assert contents(scanned_piece(block, WANTED)) == contents(decoded_piece(block, WANTED))


@given(LINES, st.randoms(use_true_random=True))
def test_the_scanner_accepts_no_damaged_line(line, random):
    pieces = [*(bytes([byte]) for byte in b'{}[]":,\\ 0-+.eEu\n\x01\xff'), b"", b'"a":1,', b'"a.b":1,', b"\\u0061"]
    for _ in range(40):
        block = bytearray(line.encode())
        start = random.randrange(len(block))
        block[start : start + random.randrange(3)] = random.choice(pieces)
        block += b"\n"
        scanned = scanned_piece(block, WANTED)
        assert scanned is None or contents(scanned) == contents(decoded_piece(block, WANTED))


CELLS = st.text(st.sampled_from('a1é ,"\n'), max_size=4)


@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=12),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 40),
)
def test_csv_is_read_back_wherever_it_is_cut(records, quoting, block_size):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(records)
    with patch.object(_lines, "_BLOCK_SIZES", (block_size, block_size)):
        layout, request = Layout("csv", header=("x", "y"), width=2), Request([], True, Clock(), "never")
        pieces = [task() for task in text_pieces("a.csv", layout, b"", io.BytesIO(text.getvalue().encode()), request)]
    expected = [(x or None, y or None) for x, y in records if (x + y).strip(" ")]
    assert [
        cells for p in pieces for cells in zip(p.columns["x"].tolist(), p.columns["y"].tolist(), strict=True)
    ] == expected
    assert [(record["x"], record["y"]) for piece in pieces for record in piece.stored.decode()] == expected


@given(
    st.lists(
        st.lists(st.sampled_from([None, 1, 2**60, 2**70, 1.0, 0.5, True, "", "é", at(0), at(1) - at(0)]), max_size=3)
    )
)
def test_a_growing_column_keeps_every_value_as_it_was(parts):
    growing = GrowingColumn()
    for part in parts:
        growing.extend(column_of([*part[-1:], *part]).slice(len(part[-1:]), len(part) + 1))
    assert repr(growing.column.tolist()) == repr([value for part in parts for value in part])
