"""Values keep their meaning in every format, as columns, as records and as Arrow tables."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from holdtrue.tables import Kind, Schema
from tests.support import check, one_rule, rows
from tests.tables.formats.test_csv_scanner import read

pytestmark = pytest.mark.usefixtures("folder")
ID = 1234567890123456789


def only_batch(data, mode="never", schema=Schema()):  # noqa: B008
    (batch,), _ = read(data, mode, schema, ["a"])
    return batch


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([str(ID), "5.0"], Kind.INT, [ID, 5]),
        ([str(ID), "0.5"], Kind.OBJECT, [ID, Decimal("0.5")]),
        (["12345678901234567.01", "1.00"], Kind.OBJECT, [Decimal("12345678901234567.01"), 1]),
        (["0.12345678901234567891", "0.1"], Kind.OBJECT, [Decimal("0.12345678901234567891"), Decimal("0.1")]),
        (["0.10000000000000001", "0.30000000000000004"], Kind.FLOAT, [0.1, 0.1 + 0.2]),
        ([f"{0.1:.18e}", f"{1e22 / 3:.18e}"], Kind.FLOAT, [0.1, 1e22 / 3]),
    ],
)
def test_written_digits_are_kept(folder, form, name, cells, kind, values):
    lines = ["a", *cells] if name == "a.csv" else [f'{{"a": {cell}}}' for cell in cells]
    (folder / name).write_text("\n".join(lines))
    column = only_batch(name, form).columns["a"]
    assert (column.kind, repr(column.tolist())) == (kind, repr(values))


@pytest.mark.usefixtures("small_batches", "form")
@pytest.mark.parametrize("late", ["5.0", "0.5"])
def test_a_late_float_does_not_round_the_ids_before_it(folder, late):
    (folder / "a.csv").write_text("a\n" + "".join(f"{ID + n}\n" for n in range(50)) + late)
    assert rows(check(one_rule(f"all(r.a != {ID + 3} for r in s)"), "a.csv")) == [{"r": 4}]


@pytest.mark.parametrize(
    ("array", "kind", "value"),
    [
        (pa.array([Decimal("0.07"), None], pa.decimal128(12, 2)), Kind.FLOAT, 0.07),
        (pa.array([Decimal("12345.07"), None], pa.decimal128(38, 18)), Kind.FLOAT, 12345.07),
        (pa.array([Decimal(ID), None], pa.decimal128(38, 0)), Kind.INT, ID),
        (pa.array([Decimal(ID), None], pa.decimal128(30, 2)), Kind.INT, ID),
        (pa.array([Decimal("12345678901234567.01"), None]), Kind.OBJECT, Decimal("12345678901234567.01")),
        (pa.array([0.1, None], pa.float32()), Kind.FLOAT, 0.1),
        (pa.array([2**63, None], pa.uint64()), Kind.OBJECT, 2**63),
        (pa.array([b"bad", None]), Kind.TEXT, "bad"),
        (pa.array([b"\xff", None]), Kind.OBJECT, b"\xff"),
        (pa.array([UUID(int=5).bytes, None], pa.uuid()), Kind.TEXT, str(UUID(int=5))),
        (pa.array(["x", None]).dictionary_encode(), Kind.TEXT, "x"),
        (pa.array([True, None]), Kind.BOOL, True),
        (pa.array([date(2025, 3, 10), None]), Kind.TIME, datetime(2025, 3, 10, tzinfo=UTC)),
        (pa.array([5, None], pa.duration("s")), Kind.SPAN, timedelta(seconds=5)),
        (pa.array([[{"x": 0.1}], None], pa.list_(pa.struct({"x": pa.float32()}))), Kind.OBJECT, [{"x": 0.1}]),
        (pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())), Kind.OBJECT, {"k": 1}),
        (pa.array([{"t": 2**60}, None], pa.struct({"t": pa.timestamp("us")})), Kind.OBJECT, {"t": 2**60}),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_typed_columns_keep_their_meaning(array, kind, value):
    pq.write_table(pa.table({"a": array}), "a.parquet")
    for data in ("a.parquet", pa.table({"a": pa.concat_arrays([array, array])}).slice(2)):
        batch = only_batch(data)
        assert (batch.columns["a"].kind, repr(batch.columns["a"].tolist())) == (kind, repr([value, None]))
        assert repr([row.record["a"] for row in batch.chunks[0].rows()]) == repr([value, None])
        assert batch.chunks[0].to_arrow()["a"].to_pylist(maps_as_pydicts="strict") == [value, None]


@pytest.mark.usefixtures("form")
def test_a_column_has_the_hours_and_dates_of_its_own_zone():
    late = pa.array([datetime(2025, 1, 5, 5, tzinfo=UTC)], pa.timestamp("us", "America/Chicago"))
    text = one_rule("all(r.a.hour == 23 and r.a.weekday() == 5 for r in s)")
    assert check(text, pa.table({"a": late})).verdict == "holds"
    assert (
        check(
            one_rule("all(r.a.hour == 14 for r in s)", 's = source("s", tz="Asia/Tokyo")'), pa.table({"a": late})
        ).verdict
        == "holds"
    )


def test_spark_times_do_not_wrap():
    pq.write_table(pa.table({"a": [datetime(9999, 12, 31)]}), "a.parquet", use_deprecated_int96_timestamps=True)
    assert only_batch("a.parquet").columns["a"].tolist() == [datetime(9999, 12, 31, tzinfo=UTC)]


RECORDS = [
    {"a": n, "t": f"2025-03-10 08:00:{n:02}", "x": n + 0.5, "ok": n % 2 == 0, "note": f'"{n}",\n' if n % 3 else None}
    for n in range(20)
]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "records"])
def test_a_table_of_a_chunk_has_its_records(folder, form, name):
    import numpy as np
    from pyarrow.csv import write_csv

    write_csv(pa.Table.from_pylist(RECORDS), "a.csv")
    pq.write_table(pa.Table.from_pylist(RECORDS), "a.parquet", row_group_size=9)
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    batches, _ = read(RECORDS if name == "records" else name, form, Schema("t", {"t": Kind.TIME}), ["a"])
    for (chunk,) in (batch.chunks for batch in batches):
        some = chunk.take(np.arange(0, len(chunk.numbers), 2))
        expected = [
            RECORDS[n - 1] | {"t": datetime(2025, 3, 10, 8, 0, n - 1, tzinfo=UTC)} for n in some.numbers.tolist()
        ]
        assert some.to_arrow().to_pylist() == [row.record for row in some.rows()] == expected


def test_ragged_records_make_no_table():
    assert only_batch([{"a": 1}, {"a": "one"}]).chunks[0].to_arrow() is None


@pytest.mark.parametrize(
    ("name", "content", "record"),
    [
        ("a.csv", "a,t,x\n1,5,2\n7,soon,3\n", {"a": 7, "x": 3}),
        ("a.csv", "a,t,x\n1,5,2\n7,3\n", {"a": 7}),
        ("a.csv", 'a,t,x\n1,5,2\n7,"5,3\n', {}),
        ("a.jsonl", '{"a": 7, "t": "soon"}', {"a": 7}),
    ],
)
def test_a_bad_record_has_the_fields_that_could_be_read(folder, name, content, record):
    (folder / name).write_text(content)
    _, (bad,) = read(name, "never", Schema("t", {"t": Kind.TIME}), ["a"])
    assert bad.record == record
