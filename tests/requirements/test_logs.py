"""Traces with time stamps, as loggers and historians write them."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from holdtrue import HoldtrueError
from holdtrue.requirements import Monitor
from holdtrue.requirements.traces import ordering, records
from tests.requirements.sheets import HEADER, sheet

VALVE = "close,rise(high),,true,2s,not valve,"
START = datetime(2025, 3, 10, 8, tzinfo=UTC)
# Seconds, tag and value. The valve is in time once, on the very deadline, and then late.
CHANGES = [(0, "high", 0), (0, "valve", 1), (10, "high", 1), (12, "valve", 0), (15, "other", 7), (20, "high", 0)]
CHANGES += [(21, "valve", 1), (30, "high", 1), (32.5, "valve", 0)]


def at(seconds):
    return START + timedelta(seconds=seconds)


def tall(changes, stamp=lambda seconds: at(seconds).isoformat(), header="time,tag,value", mark=","):
    return "\n".join([header, *(mark.join([str(stamp(time)), tag, str(value)]) for time, tag, value in changes), ""])


def sparse(changes):
    cells = {"high": "{},", "valve": ",{}", "other": ","}
    return "".join(["Timestamp,high,valve\n", *(f"{at(t)},{cells[tag].format(value)}\n" for t, tag, value in changes)])


def as_json(changes, key="time"):
    return "".join(json.dumps({key: at(time).isoformat(), tag: value}) + "\n" for time, tag, value in changes)


@pytest.fixture
def monitor(folder, holdtrue):
    def run(trace, *options, rows=VALVE):
        Path("sheet.csv").write_text(HEADER + rows)
        Path("trace").write_text(trace)
        status, output, errors = holdtrue("requirements", "monitor", "sheet.csv", "trace", "--format=jsonl", *options)
        return status, errors if status == 2 else list(map(json.loads, output.splitlines()))

    return run


def times(findings):
    return [
        (each["evidence"]["trigger_time"], each["evidence"]["time"]) for each in findings if each["kind"] == "violation"
    ]


LATE = [("2025-03-10T08:00:30Z", "2025-03-10T08:00:32Z")]
LAYOUTS = {
    "tags": tall(CHANGES),
    "tag by tag": tall(sorted(CHANGES, key=lambda change: change[1])),
    "newest first": tall(CHANGES[::-1]),
    "other titles and case": tall([(t, tag.upper(), v) for t, tag, v in CHANGES], header="DateTime,TagName,Value"),
    "epoch milliseconds": tall(CHANGES, lambda seconds: int(at(seconds).timestamp() * 1000)),
    "date and time": tall(CHANGES, lambda s: f"{at(s):%d.%m.%Y;%H:%M:%S,%f}", "Datum;Uhrzeit;VarName;VarValue", ";"),
    "milliseconds apart": tall(
        CHANGES, lambda s: f"{at(s):%Y-%m-%d,%X},{int(s % 1 * 1000)}", "Date,Time,Millitm,Tag,Value"
    ),
    "sparse": sparse(CHANGES),
    "json": as_json(CHANGES),
    "json tags": "".join(json.dumps({"ts": at(t).timestamp(), "tag": tag, "value": v}) + "\n" for t, tag, v in CHANGES),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("cycle", [[], ["--cycle=300ms"]])
def test_every_layout_is_judged_by_its_times(monitor, layout, cycle):
    status, findings = monitor(LAYOUTS[layout], *cycle)
    assert (status, times(findings), findings[-1]["evidence"]["requirements"][0]["triggers"]) == (1, LATE, 2)


@pytest.mark.parametrize("layout", ["tag by tag", "newest first", "sparse"])
def test_order_does_not_hang_on_blocks(monitor, small_batches, monkeypatch, layout):
    monkeypatch.setattr(records, "_ROWS_AT_ONCE", 3)
    monkeypatch.setattr(ordering, "_ROWS_PER_PAGE", 2)
    assert times(monitor(LAYOUTS[layout])[1]) == LATE


@pytest.mark.parametrize(
    ("header", "stamp", "first"),
    [
        ("time", lambda seconds: seconds, 30),
        ("sec", lambda seconds: seconds, 30),
        ("Time [ms]", lambda seconds: int(seconds * 1000), 30),
        ("t [msec]", lambda seconds: int(seconds * 1000), 30),
        ("Time (min)", lambda seconds: f"{seconds / 60:.6f}", 30),
        ("time_h", lambda seconds: f"{seconds / 3600:.8f}", 30),
        ("Time", lambda seconds: f"1:00:{int(seconds + 0.5):02} PM", 46_830),
        ("Time", lambda seconds: f"0:01:{seconds:04.1f}", 90),
    ],
)
def test_times_without_dates_are_seconds(monitor, header, stamp, first):
    assert times(monitor(tall(CHANGES, stamp, f"{header},tag,value"))[1]) == [(first, first + 2)]


def test_days_as_a_spreadsheet_counts_them(monitor):
    trace = tall(CHANGES, lambda seconds: f"{45_726 + seconds / 86_400:.10f}")
    assert "days as a spreadsheet does" in monitor(trace)[1]
    assert times(monitor(trace, "--time-unit=d")[1]) == [(45_726 * 86_400 + 30, 45_726 * 86_400 + 32)]


def late_by_the_clock(header, *stamps):
    rows = (f"{stamp},{values}\n" for stamp, values in zip(stamps, ("0,1", "1,1", "1,0"), strict=True))
    return f"{header},high,valve\n" + "".join(rows)


@pytest.mark.parametrize(
    "columns",
    [
        ("SimTime", 0, 1.5, 2400),
        ("Temps (s)", 0, 1, 2400),
        ("minutes", 0, 1, 40),
        ("Hora", "08:00:00", "08:00:01", "08:40:00"),
        ("Logged", "20250310T080000", "20250310T080001", "20250310T084000"),
        ("Date", "2025-03-10", "2025-03-11", "2025-03-12"),
        ("", at(0), at(1), at(2400)),
        ("Hour,Min,Sec", "8,0,1", "8,0,2", "8,40,3"),
    ],
)
def test_what_may_be_a_time_is_not_passed_over(monitor, columns):
    status, errors = monitor(late_by_the_clock(*columns), "--cycle=100ms")
    assert (status, "time" in errors) == (2, True)
    assert monitor(late_by_the_clock(*columns), "--cycle=100ms", "--no-time")[0] == 0


@pytest.mark.parametrize("title", ["", "step", "level", "flow [m3/s]", "timer"])
def test_other_rising_columns_are_no_times(monitor, title):
    assert monitor(late_by_the_clock(title, 0, 1, 2), "--cycle=100ms")[0] == 0


@pytest.mark.parametrize("title", ["time", "time_ms", "Time (h)"])
@pytest.mark.parametrize("times", [("inf", 1, 2), ("-inf", 1, 2), (0, 1, "inf")])
def test_an_infinite_time_is_refused(monitor, title, times):
    status, errors = monitor(late_by_the_clock(title, *times))
    assert (status, "time" in errors) == (2, True)


def test_signals_with_times_of_their_own_are_refused(monitor):
    def trace(last):
        return f"Time 1,high,Time 2,valve\n{at(0)},0,{at(0)},1\n{at(1)},1,{at(last)},0\n"

    assert "different times, in 'Time 1' and 'Time 2'" in monitor(trace(2400))[1]
    assert monitor(trace(1))[0] == 0


@pytest.mark.parametrize(("gap", "status"), [("", 0), ("NA", 0), ("NaN", 3), ("nan", 3)])
def test_a_sample_that_is_nan_does_not_keep_the_old_value(monitor, gap, status):
    assert monitor(f"time,t\n0,1\n1,{gap}\n2,3\n", rows="R,,t < 90,,,,")[0] == status


@pytest.mark.parametrize(("quality", "status"), [("Good", 0), ("Bad", 3), (0, 0), (0x80310000, 3), (-246, 3)])
def test_a_row_of_bad_quality_is_no_pass(monitor, quality, status):
    assert monitor(f"time,t,quality\n0,1,Good\n1,0,{quality}\n2,3,Good\n", rows="R,,t < 90,,,,")[0] == status


@pytest.mark.parametrize(
    ("first", "later", "status"),
    [
        *((0, good, 3) for good in (192, 216, "192.0", "0xC0", 0x400C0, 100, 1)),
        *((good, good, 0) for good in (0, 1, 100, 192)),
        (192, 216, 0),
        (0, 0x00A20000, 0),
        (192, 0x40000, 3),
        (24, 24, 3),
        (64, 64, 3),
    ],
)
@pytest.mark.usefixtures("small_batches")
def test_the_whole_log_shows_which_quality_is_good(monitor, first, later, status):
    rows = "".join(f"{row},1,{first if row < 250 else later}\n" for row in range(260))
    assert monitor(f"time,t,quality\n{rows}", rows="R,,t < 90,,,,")[0] == status


@pytest.mark.parametrize("term", ["x - y", "x + -y", "x * z", "sin(x)", "x % 2", "(x - y) / 2"])
@pytest.mark.parametrize("timed", ["--time=time", "--no-time"])
def test_infinite_readings_that_leave_a_term_without_a_value(monitor, term, timed):
    assert monitor("time,x,y,z\n0,inf,inf,0\n", timed, rows=f"R,,not ({term} > 5),,,,")[0] == 3


@pytest.mark.parametrize("term", ["x ** 30", "(x ** 6) ** 6", "x / 1e-300", "x * 1e300 - y * 1e300", "x / (x - y)"])
@pytest.mark.parametrize("timed", ["--time=time", "--no-time"])
def test_ordinary_readings_that_leave_a_term_without_a_value(monitor, term, timed):
    assert monitor("time,x,y\n0,1e14,1e14\n", timed, rows=f"R,,not ({term} > 5),,,,")[0] == 3


@pytest.mark.parametrize(("other", "status"), [("valve,0", 2), ("other,0", 1)])
def test_one_device_does_not_answer_for_another(monitor, other, status):
    trace = f"time,device,tag,value\n0,A,high,0\n0,B,valve,1\n1,A,high,1\n2,C,{other}\n9,B,valve,0\n"
    assert monitor(trace)[0] == status


@pytest.mark.parametrize(
    ("formula", "cells"), [("x + 1 > y", "inf,1"), ("x * x > y", "1e200,1"), ("x >= y", "inf,inf")]
)
def test_infinity_keeps_its_order_in_arithmetic(monitor, formula, cells):
    assert monitor(f"time,x,y\n0,{cells}\n", rows=f"R,,not ({formula}),,,,")[0] == 1


def test_a_folder_of_logs_in_any_order(folder, holdtrue):
    Path("sheet.csv").write_text(HEADER + VALVE)
    Path("logs").mkdir()
    Path("logs/a.csv").write_text(tall(CHANGES[7:]))
    Path("logs/b.csv").write_text(tall(CHANGES[:7]))
    status, output, _ = holdtrue("requirements", "monitor", "sheet.csv", "logs", "--format=json")
    found = json.loads(output)
    assert (status, times(found), found[0]["location"]) == (1, LATE, {"file": "logs/a.csv", "line": 2})


def test_lengths_of_time_in_parquet(folder, holdtrue):
    Path("sheet.csv").write_text(HEADER + VALVE)
    columns = {"elapsed": [timedelta(seconds=each) for each in (0, 5, 8)], "high": [0, 1, 1], "valve": [1, 1, 0]}
    parquet.write_table(pa.table(columns), "log.parquet")
    assert times(json.loads(holdtrue("requirements", "monitor", "sheet.csv", "log.parquet", "--format=json")[1])) == [
        (5, 7)
    ]


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad_CommFailure"), (192, 24)])
def test_a_value_of_bad_quality_is_no_pass(monitor, good, bad):
    for tag, status in (("other", 0), ("valve", 3)):
        changes = [*((time, name, f"{value},{good}") for time, name, value in CHANGES[:6]), (25, tag, f"???,{bad}")]
        assert monitor(tall(changes, header="time,tag,value,quality"))[0] == status


def test_a_fast_log_gets_no_false_alarm(monitor):
    rows = "".join(f"{at(step / 100).isoformat()},{int(step > 0)},{int(step < 150)}\n" for step in range(300))
    assert monitor(f"time,high,valve\n{rows}", "--cycle=100ms")[0] == 0
    assert monitor(f"time,high,valve\n{rows}", "--cycle=100ms", "--no-time")[0] == 1


def test_a_pulse_within_one_time_stamp_is_not_lost(monitor):
    changes = [(0, "high", 0), (0, "valve", 1), (5, "high", 1), (5, "high", 0), (9, "other", 0)]
    assert len(times(monitor(tall(changes))[1])) == len(times(monitor(tall(changes[::-1]))[1])) == 1


def test_signals_that_change_together_do_so_at_once(monitor):
    changes = [(0, "a", 0), (0, "b", 0), (5, "a", 1), (5, "a", 1), (5, "b", 1)]
    assert monitor(tall(changes), rows="R,,a == b,,,,\nS,a,b,true,,,")[0] == 0


def test_a_fault_that_lasts_is_one_violation(monitor):
    changes = [(0, "a", 1), (1, "a", 0), (2, "a", 0), (86_400, "a", 1), (86_401, "a", 0)]
    assert [time for _, time in times(monitor(tall(changes), rows="R,,a,,,,")[1])] == [
        "2025-03-10T08:00:01Z",
        "2025-03-11T08:00:01Z",
    ]


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ([(0, "high", 0), (0.2, "valve", 1), (9, "high", 1), (10, "valve", 0)], 0),
        ([(0, "high", 0), (9, "high", 1), (60, "valve", 0), (70, "high", 0), (80, "high", 1)], 3),
    ],
)
def test_what_happens_before_a_signal_has_a_value_is_unknown(monitor, changes, status):
    assert monitor(tall(changes))[0] == status


def test_cycles_on_a_trace_with_times(monitor):
    rows, even = "R,rise(a),,true,passed(cycles=1),b,", "time,a,b\n0,0,0\n0.102,1,0\n0.199,1,1\n0.3,0,1\n"
    assert [monitor(even, *cycle, rows=rows)[0] for cycle in ([], ["--cycle=100ms"], ["--cycle=10ms"])] == [0, 0, 1]
    assert (
        "R counts cycles, but rows are 1s and 40m apart" in monitor("time,a,b\n0,0,0\n1,1,0\n2401,1,1\n", rows=rows)[1]
    )


def test_the_hour_that_the_clocks_repeat(monitor):
    stamps = ["02:00:00,0,1", "02:59:59,1,1", "02:00:00,1,0", "02:30:00,0,0", "03:00:00,0,1"]
    trace = "time,high,valve\n" + "".join(f"2025-10-26 {row}\n" for row in stamps)
    assert "go back and forth" in monitor(trace)[1]
    assert monitor(trace, "--time-zone=Europe/Berlin")[0] == 0


@pytest.mark.parametrize(
    ("trace", "options", "complaint"),
    [
        (tall([(0, "high", 0), (0, "valv", 1)]), [], "the trace has no tag 'valve'\n  help: did you mean 'valv'?"),
        (
            tall([(0, "high", 0), (1, "valve", "Bad")]),
            [],
            "trace:3: error: row 2: field 'valve': 'Bad' is not true or false",
        ),
        (tall([(0, "high", 0), (1, "valve", "")]), [], "row 2: 'valve' has no value"),
        ("tag,value\nhigh,1\n", [], "needs a column of times"),
        ("high,valve\n0,1\n", [], "a timer needs the cycle time"),
        ("time,high,valve\n0,0,1\n100,0,1\n", ["--cycle=100ms"], "may count seconds, milliseconds or cycles"),
        ("time,high,valve\n" + "2025-03-10 08:00:00,0,1\n" * 9, [], "too coarse"),
        (tall(CHANGES), ["--time=when"], "the trace has no column 'when'"),
        (tall(CHANGES), ["--time-zone=Mars"], "there is no time zone 'Mars'"),
    ],
)
def test_a_log_that_cannot_be_judged(monitor, trace, options, complaint):
    status, errors = monitor(trace, *options)
    assert (status, complaint in errors) == (2, True), errors


def test_triggers_can_be_demanded(monitor):
    rows, trace = f"{VALVE}\nidle,valve and high and false,valve,,,,", tall(CHANGES[:5])
    assert [monitor(trace, *demand, rows=rows)[0] for demand in ([], ["--require-triggers"])] == [0, 3]
    assert monitor(tall(CHANGES[:2]))[0] == 3


@pytest.mark.parametrize("trace", [tall(CHANGES), as_json(CHANGES, key="logged at")])
def test_a_feed_is_judged_by_its_times_as_it_comes(folder, trace):
    Path("sheet.csv").write_text(HEADER + VALVE)
    command = [
        sys.executable,
        "-m",
        "holdtrue",
        "requirements",
        "monitor",
        "sheet.csv",
        "-",
        "--follow",
        "--format=jsonl",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write(trace)
        process.stdin.flush()
        assert times([json.loads(process.stdout.readline())]) == LATE
        process.stdin.write(trace.splitlines(keepends=True)[2])
        process.stdin.close()
        assert json.loads(process.stdout.read())["evidence"]["skipped"] == 1


def test_further_rows_of_one_time_stamp_are_no_further_cycles():
    monitor = Monitor(sheet("R,rise(a),,true,passed(cycles=2),not a,"))
    found = [monitor.step(values, time) for time in range(4) for values in ({"a": time > 0}, {}, {"other": 1})]
    assert [index for index, each in enumerate(found) if each] == [9]


def test_the_library_takes_times():
    monitor = Monitor(sheet(VALVE))
    monitor.step({"high": 0, "valve": 1}, at(0))
    found = [each for time, tag, value in CHANGES[2:] for each in monitor.step({tag: value}, at(time))]
    assert [(each.evidence["trigger_time"], each.evidence["time"]) for each in found] == [(at(30), at(32))]
    for time in (at(1), None, "noon"):
        with pytest.raises(HoldtrueError, match="time"):
            monitor.step({"high": 0, "valve": 0}, time)


def test_a_baseline_knows_a_violation_by_its_time(monitor):
    known = "--baseline", "known.jsonl"
    assert monitor(tall(CHANGES), *known, "--update-baseline")[0] == monitor(sparse(CHANGES), *known)[0] == 0
    assert monitor(tall([(time + 60, *rest) for time, *rest in CHANGES]), *known)[0] == 1


@pytest.mark.parametrize("last", [3, 3.001])
def test_a_baseline_that_was_made_without_the_times_still_holds(monitor, last):
    trace, known = f"time,high,valve\n0.0,0,1\n1,1,1\n2,1,1\n{last},1,1\n4.5,1,0\n", ("--baseline", "known.jsonl")
    assert monitor(trace, *known, "--update-baseline", "--no-time", "--cycle=1s")[0] == 0
    status, findings = monitor(trace, *known, "--cycle=1s")
    assert (status, findings[-1]["evidence"]["baseline"]["known"]) == (0, 1)


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ("time,high,valve\n23:59:58,0,1\n23:59:59,1,1\n00:00:05,1,0\n", (86_399, 86_401)),
        ("time,tag,value\n23:00:00,high,0\n23:00:00,valve,1\n00:00:01,high,1\n00:00:05,valve,0\n", (86_401, 86_403)),
        ("time,tag,value\n00:00:00,high,0\n20:00:00,high,1\n00:00:00,valve,1\n20:00:05,valve,0\n", (72_000, 72_002)),
    ],
)
def test_times_of_day_may_pass_midnight(monitor, trace, expected):
    assert times(monitor(trace)[1]) == [expected]
