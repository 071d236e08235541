"""Every format gives the same findings, and a bad record is named."""

import gzip
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from holdtrue import HoldtrueError
from tests.support import at, check, links, one_rule, rows

pytestmark = pytest.mark.usefixtures("folder")
TIMED = 's = source("s", time="t")'
POSITIVE = one_rule("all(r.x > 0 for r in s)", TIMED)
ALL_ROWS = one_rule("all(r.x is None and False for r in s)")
RECORDS = [{"t": at(second).isoformat(), "x": 1 - second % 4 // 3, "note": f'n "{second}",'} for second in range(40)]


def written(name, content):
    content = content.encode() if isinstance(content, str) else content
    with open(name, "wb") as stream:
        stream.write(gzip.compress(content) if name.endswith(".gz") else content)
    return name


def as_csv(records, end="\n"):
    quoted = (f'{r["t"]},{r["x"]},"{r["note"].replace(chr(34), chr(34) * 2)}"' for r in records)
    return end.join(["t,x,note", *quoted, ""])


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_parquet(records):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(records), sink, row_group_size=7)
    return sink.getvalue().to_pybytes()


@pytest.fixture(params=["whole", "in small batches"])
def batching(request):
    if request.param != "whole":
        request.getfixturevalue("small_batches")


@pytest.mark.usefixtures("batching", "form")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", as_csv(RECORDS)),
        ("a.csv", "\ufeff" + as_csv(RECORDS, "\r\n").rstrip()),
        ("a.csv", "\n" + as_csv(RECORDS, "\n\n")),
        ("a.csv.gz", as_csv(RECORDS)),
        ("a.jsonl", as_jsonl(RECORDS)),
        ("a.log", as_jsonl(RECORDS).replace("\n", "\r\n \n")),
        ("a.jsonl.gz", as_jsonl(RECORDS)),
        ("a.parquet", as_parquet(RECORDS)),
        ("a.parquet.gz", as_parquet(RECORDS)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_formats_agree(name, content):
    result = check(POSITIVE, written(name, content))
    assert links(result) == [(at(row - 1), "tested", (("r", row),)) for row in range(4, 41, 4)]
    assert result.violations[-1].evidence["bindings"]["r"]["record"] == {**RECORDS[-1], "t": at(39)}


@pytest.mark.usefixtures("batching")
def test_rows_run_on_across_files_and_lines_do_not():
    first = written("a.csv", f't,x,note\n\n{at(9)},0,"two\nlines"\n{at(8)},0,5" pipe\n')
    second = written("b.jsonl", "\n" + as_jsonl([{"t": at(1).timestamp(), "x": 0}]))
    bindings = [found.evidence["bindings"]["r"] for found in check(POSITIVE, [first, second]).violations]
    assert [(b["row"], b["file"], b["line"]) for b in bindings] == [(3, "b.jsonl", 2), (2, "a.csv", 5), (1, "a.csv", 3)]
    assert [b["record"].get("note") for b in bindings] == [None, '5" pipe', "two\nlines"]


@pytest.mark.usefixtures("batching")
@pytest.mark.parametrize(
    ("common", "last", "first_value", "last_value"),
    [
        ("1", "-2", 1, -2),
        ("1", "+2", 1, 2),
        ("1", str(2**70), 1, 2**70),
        ("1", "2.0", 1.0, 2.0),
        ("1", "1e3", 1.0, 1000.0),
        ("0", "0.5", 0.0, 0.5),
        ("1", "007", "1", "007"),
        ("1.5", "-01.5", "1.5", "-01.5"),
        ("1", "0x1F", "1", "0x1F"),
        ("1", "1_000", "1", "1_000"),
        ("1", "true", "1", "true"),
        ("1", "#N/A", 1, None),
        ("1.5", "NaN", 1.5, None),
        ("NA", "3", None, 3),
        ("NA", "DE", "NA", "DE"),
        ("", "a", None, "a"),
        ("TRUE", "false", True, False),
        ("true", "NA", "true", "NA"),
        ("2025-03-10", "2025-03-10 09:00+01:00", datetime(2025, 3, 10, tzinfo=UTC), at(0)),
        ("2025-03-10", "2025-02-30", "2025-03-10", "2025-02-30"),
    ],
)
def test_one_late_cell_decides_the_type_of_its_column(common, last, first_value, last_value):
    name = written("a.csv", "n,x\n" + f"0,{common}\n" * 99 + f"0,{last}\n")
    values = [found.evidence["bindings"]["r"]["record"]["x"] for found in check(ALL_ROWS, name).violations]
    assert repr((values[0], values[-1])) == repr((first_value, last_value))
    # The engine must have seen those very values too.
    seen = one_rule(f"all(repr(r.x) not in {(repr(first_value), repr(last_value))} for r in s)")
    assert len(rows(check(seen, name))) == 99 * (first_value is not None) + (last_value is not None)


def test_a_type_error_waits_for_the_final_types(small_batches):
    name = written("a.csv", "a,b\n" + "1,x\n" * 99 + "x,x\n")
    assert rows(check(one_rule("all(r.a != r.b for r in s)"), name)) == [{"r": 100}]


@pytest.mark.usefixtures("batching")
def test_the_cell_that_made_a_column_text_is_named():
    name = written("a.csv", "x,ok\n" + "1,true\n" * 60 + "oops,NA\n2,false\n")
    with pytest.raises(HoldtrueError, match=r"'oops' at a\.csv:62 makes column 'x' text"):
        check(one_rule("all(r.x < 5 for r in s)"), name)
    with pytest.raises(HoldtrueError, match=r"'NA' at a\.csv:62 makes column 'ok' text"):
        check(one_rule("all(r.ok for r in s)"), name)


def test_a_file_that_lacks_a_column_of_the_others_gets_a_warning():
    result = check(POSITIVE, [written("a.csv", "t,x\n1,1\n"), written("b.csv", "t,xx\n2,0\n")])
    assert result.summary.evidence["warnings"] == [
        "b.csv has no column 'x' (it has 'xx'), so the field is missing in all its records"
    ]


def test_skipping_every_record_is_no_pass():
    assert check(POSITIVE, written("a.csv", "t,x\nsoon,1\n"), on_error="skip").verdict == "unknown"


def test_declared_types(form):
    text = one_rule(
        "all(r.n.x + 1 != 8 or r.code != '12' for r in s)", 's = source("s", types={"n.x": int, "code": str})'
    )
    assert rows(check(text, written("a.csv", "n.x,code\n007,12\nNA,12\n"))) == [{"r": 1}]
    assert rows(check(text, written("a.jsonl", as_jsonl([{"n": {"x": "7"}, "code": 12}])))) == [{"r": 1}]


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("2025-03-10T08:00:00.250Z", ""),
        ("2025-03-10 08:00:00:250", ""),
        ("2025-03-10T08:00:00.250000999", ""),
        ("2025-03-10T10:00:00.25+02:00", "tz='Asia/Tokyo'"),
        ("2025-03-10 04:00:00.25", "tz='America/New_York'"),
        ("1741593600.25", ""),
        ("1741593600250", "unit='ms'"),
        ("1741593600250000000", "unit='ns'"),
    ],
)
@pytest.mark.parametrize("other", ["", "2030-01-01,1\n1893456000000000000,1\n"], ids=["one layout", "mixed layouts"])
def test_times(cell, options, other):
    text = one_rule("all(r.x > 0 for r in s)", f's = source("s", time="t", {options})')
    assert links(check(text, written("a.csv", f"t,x\n{cell},0\n{other}"), on_error="skip"))[0][0] == at(0.25)


@pytest.mark.parametrize("count", ["5", "05", "005"])
def test_milliseconds_after_a_colon_are_a_count(count):
    text = one_rule("all(r.x > 0 for r in s)", 's = source("s", time="t")')
    assert links(check(text, written("a.csv", f"t,x\n2025-03-10 08:00:00:{count},0\n")))[0][0] == at(0.005)


BAD_LINES = [
    ("a.csv", "2025-03-10T08:01:00Z,1", "the header has 3 fields, but this line has 2"),
    ("a.csv", '2025-03-10T08:01:00Z,1,"open', "a quote is not closed"),
    ("a.csv", "2025-03-10T08:01:00Z,1,é caf\udc81", "not text in the file's encoding"),
    ("a.csv", "yesterday,1,", "'yesterday' is not a time"),
    ("a.csv", "2025-03-10 08:01:00:2500,1,", "is not a time"),
    ("a.csv", "t,x,note", "'t' is not a time"),
    ("a.csv", ",1,", "has no time"),
    ("a.csv", "1741593600250,1,", 'plainly not seconds since 1970; if it counts ms, give the source unit="ms"'),
    ("a.jsonl", '{"t": "2025-03-10T08:01:00Z", "x": }', "not valid JSON"),
    ("a.jsonl", "[1, 2]", "not a JSON object"),
    ("a.jsonl", '{"t": true}', "True is not a time"),
    ("a.jsonl", '{"x": 1}', "has no time"),
]


@pytest.mark.usefixtures("batching", "form")
@pytest.mark.parametrize(("name", "line", "says"), BAD_LINES)
def test_a_bad_record_is_named_or_skipped(name, line, says):
    lines = (as_csv if name == "a.csv" else as_jsonl)(RECORDS).splitlines()
    lines.insert(-10, line)
    written(name, "\n".join(lines).encode(errors="surrogateescape"))
    with pytest.raises(HoldtrueError) as raised:
        check(POSITIVE, name)
    assert str(raised.value.location) == f"{name}:{len(lines) - 10}"
    assert says in raised.value.message
    result = check(POSITIVE, name, on_error="skip")
    assert [found["r"] for found in rows(result)] == [*range(4, 30, 4), 33, 37, 41]
    assert (result.summary.evidence["records"], result.summary.evidence["skipped"]) == (40, 1)


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.csv", "tt,x\n", "did you mean 'tt'"),
        ("a.csv", "t,x,x\n", "2 columns are named 'x'"),
        ("a.json", '[\n{"t": 1}', "a.json:2: error: this is not valid JSON"),
        ("a.csv", "t,y\n", "has the field 'x'"),
        ("a.jsonl", '{"t": 1, "n": {"x": 1}}', "did you mean 'n.x'"),
        ("a.csv", "t,x\n".encode("utf-16")[:-1], "not text in utf-16"),
        ("a.csv", gzip.compress(as_csv(RECORDS).encode())[:-20], "cannot read the file"),
        ("a.parquet", as_parquet(RECORDS)[:-20], "cannot read the file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(name, content, says):
    with pytest.raises(HoldtrueError, match=says):
        check(POSITIVE, written(name, content))
