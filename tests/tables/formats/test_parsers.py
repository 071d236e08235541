"""The fast readers agree with Python's own parsers, or leave the block to them."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st

from holdtrue.tables.bytes import lines
from holdtrue.tables.bytes.csv_records import Dialect
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.columns.column import Kind, column_of
from holdtrue.tables.columns.growing import GrowingColumn
from holdtrue.tables.formats.inputs import text_batches
from holdtrue.tables.formats.jsonl import decoded_batch, scanned_batch
from holdtrue.tables.formats.raw_batch import Request
from holdtrue.tables.values.convert import convert_value
from holdtrue.tables.values.times import Clock
from tests.support import at
from tests.tables import properties
from tests.tables.properties import WANTED, contents

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_infinity=False) | st.text(max_size=4)
KEYS = st.sampled_from(["a", "b", "c", "ab", ""])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6)
LINES = st.builds(
    json.dumps,
    st.dictionaries(KEYS, VALUES),
    ensure_ascii=st.booleans(),
    separators=st.sampled_from([(",", ":"), (" , ", "\t: ")]),
)


@given(st.lists(LINES | st.just(" "), min_size=1, max_size=6))
def test_the_scanner_reads_what_json_writes(lines):
    block = bytearray("\n".join([*lines, ""]).encode())
    assert contents(scanned_batch(block, WANTED)) == contents(decoded_batch(block, WANTED))


@given(LINES, st.randoms(use_true_random=True))
def test_the_scanner_accepts_no_damaged_line(line, random):
    raw_batches = [*(bytes([byte]) for byte in b'{}[]":,\\ 0-+.eEu\n\x01\xff'), b"", b'"a":1,', b'"a.b":1,', b"\\u0061"]
    for _ in range(40):
        block = bytearray(line.encode())
        start = random.randrange(len(block))
        block[start : start + random.randrange(3)] = random.choice(raw_batches)
        properties.the_scanner_agrees_or_gives_up(block)


CELLS = st.text(st.sampled_from('a1é ,"\n'), max_size=4)


@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=12),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 40),
)
def test_csv_is_read_back_wherever_it_is_cut(records, quoting, block_size):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(records)
    with patch.object(lines, "_BLOCK_SIZES", (block_size, block_size)):
        layout, request = (
            Layout("csv", dialect=Dialect(quoting="standard"), header=("x", "y")),
            Request([], True, Clock(), "never"),
        )
        raw_batches = [
            task() for task in text_batches("a.csv", layout, b"", io.BytesIO(text.getvalue().encode()), request)
        ]
    expected = [(x or None, y or None) for x, y in records if (x + y).strip(" ")]
    assert [
        cells for p in raw_batches for cells in zip(p.columns["x"].tolist(), p.columns["y"].tolist(), strict=True)
    ] == expected
    assert [(record["x"], record["y"]) for raw in raw_batches for record in raw.stored.decode()] == expected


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


def texts(*tokens, size=25):
    return st.lists(st.sampled_from(tokens), max_size=size).map("".join)


@given(texts(*'a1é ,;\t"\r\n', '""', "\r\n"), st.sampled_from(properties.DIALECTS), st.integers(1, 30))
@example("a,b\n\ufeffa,b\n", properties.DIALECTS[0], 5)
def test_any_csv_is_the_same_wherever_it_is_cut(text, dialect, block_size):
    properties.csv_is_the_same_wherever_it_is_cut(text.encode(), dialect, block_size)


@given(st.lists(VALUES | st.dictionaries(KEYS, VALUES), max_size=4), st.sampled_from([None, 1]), st.integers(1, 30))
def test_an_array_is_read_back_wherever_it_is_cut(items, indent, read_size):
    properties.an_array_is_read_as_python_reads_it(json.dumps(items, indent=indent, ensure_ascii=False), read_size)


@given(st.sampled_from(["", "a,b\n", "a;b\n"]), texts(*'ab1.,;|"#[]{}:\r\n\0é\ufeff', "1,234", "1/2/2024", '"a":'))
def test_any_file_is_read_or_refused(header, text):
    for encoding in ("utf-8", "cp1252", "utf-16"):
        properties.any_file_is_read_or_refused((header + text).encode(encoding, "ignore"))


NUMBER_LIKE = texts(*"0019.,-+e ", "234", "inf", "NA", "nan", size=5)
TIME_LIKE = st.tuples(
    st.sampled_from(["2024-02-29", "2023-02-29", "0000-01-01", "01/02/2024", "1/13/2024", "13.02.2024", "1 Feb 24"]),
    st.sampled_from(["", " 08", "T08:05", " 8:05:06", " 24:00:00", " 23:59:60", " 08:05:06:250", " 08:05:06.1234567"]),
    st.sampled_from(["", "Z", "+01:00", "-0130", "+25:00", " PM"]),
).map("".join)


@given(st.lists((NUMBER_LIKE | TIME_LIKE).filter(bool), min_size=1, max_size=3), st.sampled_from(properties.STYLES))
def test_columns_are_read_as_their_cells_are(cells, style):
    properties.columns_are_read_as_their_cells_are(cells, style)


@given(st.integers(-(10**13), 10**13), st.integers(0, 4), st.sampled_from(["", ".,", ",.", " ,", "'.", "\xa0,"]))
def test_a_number_is_read_back(digits, places, marks):
    thousands, mark = marks or ("", ".")
    plain = f"{digits / 10**places:,.{places}f}"
    written = plain.translate({ord(","): thousands, ord("."): mark})
    # Four groups below 256 would be an IP address.
    if not (written.count(".") == 3 and written[0] != "-" and not places):
        assert convert_value(written, Kind.FLOAT, Clock(), mark) == float(plain.replace(",", ""))


@given(
    st.datetimes(datetime(1969, 1, 1), datetime(2068, 12, 31)),
    st.sampled_from(["%Y-%m-%dT", "%d/%m/%Y ", "%m-%d-%y ", "%d.%m.%Y, ", "%a %d %b %Y ", "%B %d, %Y ", "%d/%b/%Y:"]),
    st.sampled_from(["%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M:%S.%f %p"]),
    st.sampled_from([None, 0, 330, -480]),
)
@example(datetime(2000, 1, 1), "%Y-%m-%dT", "%I:%M:%S.%f %p", 0)
def test_a_time_is_read_back(time, day, clock, offset):
    time = time.replace(tzinfo=UTC if offset is None else timezone(timedelta(minutes=offset)))
    written = time.strftime(day + clock + ("" if offset is None else " %z"))
    assert convert_value(written, Kind.TIME, Clock(), "mdy" if day.startswith("%m") else "dmy") == time
