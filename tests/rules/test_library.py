"""`check` on data frames, and `Monitor`."""

import io
import tracemalloc
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import holdtrue
from tests.support import at, check, links, one_rule, rows, rules_file

TIMED = 's = source("s", time="t")'
RISING = one_rule(
    "all(a.x <= b.x for a in w for b in w if a.k == b.k and before(a, b))", f"{TIMED}; w = s.window('10s')"
)
RECORDS = [
    {"t": at(0), "k": "a", "x": 2},
    {"t": at(1), "k": "b", "x": None},
    {"t": at(2), "k": "a", "x": 1},
    {"t": at(3), "k": None, "x": 0},
]


def test_the_public_names():
    assert {name for name in dir(holdtrue) if getattr(holdtrue, name).__doc__} == {
        *("check", "Monitor", "Result", "Finding", "HoldtrueError", "rule", "source", "before", "implies"),
        *("seconds", "minutes", "hours", "days", "distance_km", "inside", "previous", "quantile", "assert_holds"),
    }


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pa.Table.from_pylist,
        pd.DataFrame,
        lambda records: pd.DataFrame(records).set_index("t"),
        lambda records: pd.DataFrame(records).astype(
            {"k": "category", "x": "Int64", "t": "datetime64[ns, Asia/Tokyo]"}
        ),
        lambda records: pd.DataFrame(records).assign(mixed=[1, "a", None, 2.5]),
        pl.DataFrame,
        pl.LazyFrame,
        lambda records: pl.DataFrame(records).cast({"k": pl.Categorical, "x": pl.UInt8}),
        lambda records: [pl.DataFrame(records[:2]), pd.DataFrame(records[2:])],
    ],
)
def test_frames(make, form):
    result = check(RISING, make(RECORDS))
    assert links(result) == [(at(2), "tested", (("a", 1), ("b", 3)))]
    assert result.violations[0].evidence["bindings"]["b"]["record"].items() >= RECORDS[2].items()


def test_nested_columns():
    frame = pl.DataFrame([{"gps": {"lat": 1.0}}, {"gps": None}, {"gps": {"lat": 99.0}}])
    assert rows(check(one_rule("all(r.gps.lat <= 90 for r in s)"), frame)) == [{"r": 3}]


@pytest.mark.parametrize(
    ("frame", "times"),
    [
        (pd.DataFrame({"t": pd.period_range("2025-03-10", periods=2, freq="D")}), [at(-3 * 3600), at(21 * 3600)]),
        (pd.DataFrame({"t": [date(2025, 3, 10), datetime(2025, 3, 10, 3)]}), [at(-3 * 3600), at(0)]),
        (pd.DataFrame({"t": [datetime(2025, 3, 10, 8, tzinfo=UTC), datetime(2025, 3, 10, 4)]}), [at(0), at(3600)]),
        (pd.DataFrame({"t": [1741593600, 1741593601], "x": 1}).set_index("t"), [at(0), at(1)]),
    ],
)
def test_pandas_times_mean_what_their_values_do(frame, times):
    result = check(one_rule("all(False for r in s)", 's = source("s", time="t", tz="America/Lima")'), frame)
    assert [time for time, _, _ in links(result)] == times


@pytest.mark.parametrize("value", [["a"], {"a": "b"}, b"a", object()])
def test_polars_columns_of_any_type_may_have_gaps(value):
    assert rows(check(one_rule("all(r.x is not None for r in s)"), pl.DataFrame({"x": [value, None]}))) == [{"r": 2}]


def test_rounding_on_the_way_in_gets_a_warning():
    table = pa.table({"x": pa.array([1], pa.timestamp("ns"))})
    assert "are cut" in repr(check(one_rule("all(r.x == r.x for r in s)"), table))


def test_results_turn_into_frames():
    result = check(RISING, RECORDS)
    (row,) = result.to_arrow().to_pylist()
    assert row.items() >= {"rule": "tested", "time": at(2), "a.row": 1, "a.x": 2, "b.row": 3, "b.k": "a"}.items()
    assert result.to_pandas()["b.x"].tolist() == result.to_polars()["b.x"].to_list() == [1]
    assert list(check(RISING, RECORDS[:1]).to_pandas().columns) == ["rule", "time", "message"]


@pytest.mark.parametrize(
    ("data", "options", "says"),
    [
        (42, {}, "not int"),
        ([1], {}, "must be a dict"),
        ({"z": RECORDS}, {}, "there is no source 'z'"),
        (RECORDS, {"only": "testd"}, "did you mean 'tested'"),
        (RECORDS, {"only": []}, "no rule is selected"),
        (io.StringIO("t,k,x"), {}, "not StringIO"),
        (pa.table([[1], ["a"], [1], [2]], names=["t", "k", "x", "x"]), {}, "2 columns are named 'x'"),
        (pd.DataFrame([[1, 1]], columns=["x", "x"]), {}, "several columns are named 'x'"),
        (pd.DataFrame({"t": [], "k": []}), {}, "has the field 'x'"),
        (pl.scan_csv("absent.csv"), {}, "cannot read this LazyFrame"),
        (RECORDS, {"jobs": 0}, "jobs must be 1 or more"),
        (RECORDS, {"until": "soon"}, "not a time"),
        ([*RECORDS, {"x": 1}], {}, "row 5 of source 's': the record has no time"),
    ],
)
def test_bad_arguments(data, options, says):
    with pytest.raises(holdtrue.HoldtrueError, match=says):
        check(RISING, data, **options)


def monitor_of(text, **options):
    with rules_file(text) as path:
        return holdtrue.Monitor(path, **options)


def test_a_monitor_reports_once_the_instant_is_over():
    monitor = monitor_of(RISING)
    assert [len(monitor.push(record)) for record in RECORDS] == [0, 0, 0, 1]
    assert [finding.kind for finding in monitor.close()] == ["summary"]
    with pytest.raises(holdtrue.HoldtrueError, match="closed"):
        monitor.push(RECORDS[0])


def test_a_monitor_notices_silence():
    monitor = monitor_of(one_rule("any(True for r in w)", f"{TIMED}; w = s.window('10s')"))
    assert monitor.push({"t": at(0)}) + monitor.advance(at(9)) == []
    assert links(monitor.advance(at(60))) == [(at(10), "tested", ())]


def test_a_monitor_reads_times_in_the_zone_of_its_source():
    declarations = 's = source("s", time="t", tz="America/Lima"); w = s.window("10s")'
    monitor = monitor_of(one_rule("any(True for r in w)", declarations))
    monitor.push({"t": "2025-03-10 03:00"})
    assert links(monitor.advance("2025-03-10 03:01")) == [(at(10), "tested", ())]


def test_a_monitor_keeps_its_own_copy_of_a_record():
    monitor, tags = monitor_of(one_rule("all(len(r.tags) < 2 for r in s)")), ["a", "b"]
    monitor.push({"tags": tags})
    tags.clear()
    assert rows(monitor.close()) == [{"r": 1}]


def test_a_refused_file_leaves_no_types_behind(folder):
    monitor = monitor_of(one_rule("all(r.x < 5 for r in s)"))
    (folder / "text.csv").write_text("x\noops\n")
    (folder / "numbers.csv").write_text("x\n9\n")
    with pytest.raises(holdtrue.HoldtrueError, match="cannot compare text"):
        monitor.push("text.csv")
    assert rows(monitor.push("numbers.csv") + monitor.close()) == [{"r": 1}]


def test_a_refused_push_changes_nothing():
    monitor = monitor_of(RISING)
    monitor.push(RECORDS[:2])
    with pytest.raises(holdtrue.HoldtrueError, match="is late"):
        monitor.push([RECORDS[2], RECORDS[0]])
    with pytest.raises(holdtrue.HoldtrueError, match="no source"):
        monitor.push_all({"s": RECORDS[2], "other": RECORDS[2]})
    assert links(monitor.push(RECORDS[2]) + monitor.close()) == [(at(2), "tested", (("a", 1), ("b", 3)))]


def test_a_monitor_can_skip_late_records():
    monitor = monitor_of(RISING, on_error="skip")
    monitor.push(RECORDS[1])
    monitor.push(RECORDS[0])
    assert monitor.close()[-1].evidence["skipped"] == 1


@pytest.mark.parametrize(
    "body",
    [
        "all(a.x <= b.x for a in s.window('10s') for b in s.window('10s') if a.k == b.k and before(a, b))",
        "all(a.x <= b.x for a in s.window(last=2, per='k') for b in s.window(last=1) if a.k == b.k)",
        "all(any(b.k == a.k for b in s.window('1m')) for a in s.window('5s'))",
        "all(any(b.k != a.k for b in ref) for a in s)",
    ],
)
def test_memory_does_not_grow_with_the_feed(body):
    monitor = monitor_of(one_rule(body, f"{TIMED}; ref = source('ref')"), compile="always")
    monitor.push_all({"ref": {"k": "other"}, "s": {"t": at(-1), "k": "quiet", "x": 0}})

    def memory_after(batches):
        for batch in batches:
            start = at(batch * 1000)
            records = [{"t": start + timedelta(seconds=i), "k": f"k{i % 7}", "x": batch} for i in range(1000)]
            monitor.push(records, source="s")
        return tracemalloc.get_traced_memory()

    memory_after(range(2))
    tracemalloc.start()
    try:
        (_, early_peak), (_, late_peak) = memory_after(range(2, 12)), memory_after(range(12, 42))
    finally:
        tracemalloc.stop()
    assert late_peak < 1.3 * early_peak


def test_nothing_decided_is_evaluated_again(form):
    declarations = f"""
        {TIMED}
        w = s.window("1h")
        asked = []
        def covers(*pair):
            asked.append(pair)
            assert asked.count(pair) == 1
            return pair[0] == pair[1]
    """
    monitor = monitor_of(one_rule("all(any(covers(a.x, b.x) for b in w) for a in w)", declarations))
    for second in range(20):
        monitor.push({"t": at(second), "x": second})
    assert monitor.close()[-1].evidence["verdict"] == "holds"
