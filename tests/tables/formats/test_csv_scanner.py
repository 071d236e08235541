"""The compiled scanner gives the columns and records that Python's own parsers do."""

import tracemalloc
from contextlib import closing
from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.core import Workers
from holdtrue.tables import Clock, Kind, Reader, Request, Schema, inputs_of
from tests.tables.properties import file_of

FLOATS = st.floats(-1e6, 1e6) | st.floats(1e-9, 1e-3) | st.floats(1e13, 1e17)
NUMBERS = st.one_of(
    st.integers(-(2**64), 2**64).map(str),
    st.integers(-999, 999).map(str),
    st.builds(format, FLOATS, st.sampled_from(["", ".17g", ".16g", ".3f", ".2f", ".18e"])),
    st.builds("{}.{}".format, st.integers(0, 10**9), st.integers(10**6, 10**9)),
    st.sampled_from(["", "NA", "nan", "1.", "1,5", "1,500", "007", "-", "1e-05", "1e-", "1e5", "0.125", " 1", "1 "]),
)
TIMES = st.builds(
    "{}{}{}".format,
    st.dates().map(str) | st.sampled_from(["2023-02-29", "2024-02-29", "1900-02-29", "2025-04-31", "2023-10-29"]),
    st.sampled_from(
        ["", " 02:30", "T08:05:06", " 23:59:59.5", " 08:05:06.123456", " 08:05:06.1234567", " 24:00", " 8"]
    ),
    st.sampled_from(["", "", "Z", "+01:00", "-05", "+0130", ":", "x"]),
)


def read(content, mode, schema, fields=("a", "b")):
    bad = []
    reader = Reader(schema, Request(fields, False, schema.clock, mode), bad.append)
    with closing(Workers(1)) as workers:
        inputs = [file_of(content, "f.csv")] if isinstance(content, bytes) else inputs_of(content)
        return list(reader.batches(inputs, workers, once=False)), bad


def seen(content, mode, schema):
    try:
        batches, bad = read(content, mode, schema)
    except HoldtrueError as error:
        return str(error)
    columns = [{name: (c.kind, c.tolist()) for name, c in batch.columns.items()} for batch in batches]
    return repr((columns, [list(chunk.rows()) for batch in batches for chunk in batch.chunks], bad)).replace(
        "-0.0", "0.0"
    )


@settings(max_examples=400)
@given(
    st.lists(st.tuples(NUMBERS, TIMES | st.just("")), min_size=1, max_size=3),
    st.sampled_from(["{};{}\n", "{},{}\r\n", '"{}","{}"\n', "{}\t{}\n", "{} , {}\n"]),
    st.sampled_from([{}, {}, {"a": Kind.FLOAT, "b": Kind.TIME}, {"a": Kind.TIME}, {"a": Kind.TEXT}, {"a": Kind.INT}]),
    st.sampled_from([UTC, ZoneInfo("Europe/Berlin")]),
)
def test_numbers_and_times_are_those_that_python_reads(rows, line, types, zone):
    content = "".join(line.format(*row) for row in [("a", "b"), *rows]).encode()
    schema = Schema(None, types, Clock(zone))
    assert seen(content, "always", schema) == seen(content, "never", schema)


@pytest.fixture
def long_file(folder):
    (folder / "a.csv").write_text("a,b,note\n" + "".join(f"{n},{n / 7},note {n}\n" for n in range(200_000)))
    return folder / "a.csv"


def test_the_chunks_of_a_file_take_next_to_no_memory(long_file):
    read(long_file, "auto", Schema())
    tracemalloc.start()
    batches, _ = read(long_file, "auto", Schema())
    assert [value for batch in batches for value in batch.columns["b"].tolist()] == [n / 7 for n in range(200_000)]
    chunks = [chunk for batch in batches for chunk in batch.chunks]
    del batches
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < long_file.stat().st_size / 20
    assert list(chunks[-1].rows())[-1].record == {"a": 199_999, "b": 199_999 / 7, "note": "note 199999"}


@pytest.mark.parametrize(
    ("name", "head", "line", "odd"),
    [
        ("a.csv", "a,b\n", "{0},é{0}\n", ""),
        ("a.csv", "\ufeffA title\r\n\r\na;b\r\n", '{0};"é{0}"\r\n', ""),
        ("a.csv", "a,b\n", "{0},é{0}\n", "\n\n"),
        ("a.csv", "a,b\n", "{0},é{0}\n", '-1,"two\nlines"\n'),
        ("a.jsonl", "", '{{"a": {0}, "b": "é{0}"}}\n', ""),
        ("a.jsonl", "", '{{"a": {0}, "b": "é{0}"}}\n', " \n"),
    ],
)
def test_a_few_records_are_fetched_by_their_lines(folder, name, head, line, odd):
    lines = [odd * (n == 5000) + line.format(n) for n in range(160_000)]
    (folder / name).write_bytes((head + "".join(lines).rstrip()).encode())
    batches, _ = read(folder / name, "auto", Schema())
    for batch in batches:
        few = np.array([len(batch) - 1, 0, 127, 128, 128, len(batch) // 2])
        (chunk,) = batch.chunks
        assert [row.record for row in chunk.take(few).rows()] == [
            {"a": a, "b": f"é{a}"} for a in batch.columns["a"].take(few).tolist()
        ]
    assert [bool(batch.chunks[0].stored.pick) for batch in (batches[0], batches[-1])] == [not odd, True]


def test_a_record_is_not_fetched_from_a_file_that_has_been_rewritten(long_file):
    (first, *_), _ = read(long_file, "auto", Schema())
    long_file.write_text("a,b,note\n1,2,other\n")
    with pytest.raises(HoldtrueError, match="changed while it was being read"):
        next(first.chunks[0].rows())
