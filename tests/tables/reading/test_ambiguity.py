"""What one cell leaves open is settled by its column, wherever that shows, or else by an option."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from holdtrue import HoldtrueError, Monitor, reach
from holdtrue.tables.formats.inputs import FileInput
from tests.support import check, one_rule, rules_file
from tests.tables import forms

pytestmark = pytest.mark.usefixtures("folder")
MODEL = 'digraph { __start0 -> s; x [bad=true]; s -> x [label="%s"] }'
FEBRUARY_1, JANUARY_2 = datetime(2024, 2, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC)


@pytest.fixture(params=["whole", "in small batches"], autouse=True)
def batching(request):
    if request.param != "whole":
        request.getfixturevalue("small_batches")


def written(cells, separator=";", name="a.csv", other="0"):
    Path(name).write_text(f"n{separator}x\n" + "".join(f"{other}{separator}{cell}\n" for cell in cells), "utf-8")
    return name


def every_row(options=""):
    return one_rule("all(r.x is None and False for r in s)", f's = source("s", {options})')


def values(data, options=""):
    bindings = [found.evidence["bindings"]["r"] for found in check(every_row(options), data).violations]
    return [binding["record"]["x"] for binding in sorted(bindings, key=lambda binding: binding["row"])]


def warnings(data, options=""):
    return "\n".join(check(every_row(options), data).summary.evidence["warnings"])


LATE = [
    (";", "1.234", "2,5", 1234.0),
    (";", "1.234", "2.5", 1.234),
    (";", "1.234", "1.234.567", 1234),
    (";", "1,234", "2,5", 1.234),
    (";", "1,234", "2.5", 1234.0),
    (";", "7", "2,5", 7.0),
    ("\t", "1.234", "2,5", 1234.0),
    (",", '"1,234"', '"1,234,567"', 1234),
    (";", "1,234", "many", "1,234"),
    (";", "2.5", "2,5", "2.5"),
    (",", "01/02/2024", "13/02/2024", FEBRUARY_1),
    (",", "01/02/2024", "01/13/2024", JANUARY_2),
    (",", "01.02.2024", "01.13.2024", JANUARY_2),
    (",", "01/02/2024", "soon", "01/02/2024"),
]


@pytest.mark.parametrize(("separator", "common", "telling", "value"), LATE)
def test_a_cell_tells_as_much_in_the_last_row_as_in_the_second(separator, common, telling, value):
    early = values(written([common, telling, *[common] * 98], separator))
    late = values(written([*[common] * 99, telling], separator))
    assert (repr(late[0]), late) == (repr(value), [early[0], *early[2:], early[1]])
    # The engine must have seen that very value too.
    assert check(one_rule(f"all(repr(r.x) != {repr(value)!r} for r in s)"), "a.csv").summary.message.startswith("99 ")


@pytest.mark.parametrize(("telling", "hits"), [("2,5", 99), ("2.5", 0)])
def test_a_late_decimal_mark_in_values_and_traces(telling, hits, holdtrue):
    written([*["1.234"] * 99, telling])
    Path("m.dot").write_text(MODEL % "x > 1000")
    Path("sheet.csv").write_text("id,invariant\nR,x < 1000\n")
    assert len(reach.check("m.dot", "a.csv", every_row=True).findings[:-1]) == hits
    assert holdtrue("requirements", "monitor", "sheet.csv", "a.csv", "--format=jsonl")[1].count('"violation"') == hits


def test_a_column_without_neighbours():
    Path("a.csv").write_text("x\n" + "7\n" * 300 + "2,5\n")
    assert values("a.csv")[-2:] == [7.0, 2.5]


@pytest.mark.parametrize(
    ("separator", "cell", "other", "value"),
    [
        (",", "1.234", '"2,5"', 1.234),
        ("\t", "1.234", "0", 1.234),
        ("\t", "1.234", "2,5", 1234),
        (";", "1.234", "2,5", 1234),
        (";", "1.234", "2.5", 1.234),
        (";", "0,123", "0", 0.123),
        (",", "01.02.2024", "0", FEBRUARY_1),
        (",", "01/02/2024", "13/02/2024", FEBRUARY_1),
        (",", "1.2.10", "0", "1.2.10"),
        (";", "192.168.100.200", "2,5", "192.168.100.200"),
        (",", "yes", "0", "yes"),
    ],
)
def test_what_the_rest_of_the_file_settles(separator, cell, other, value):
    assert repr(values(written([cell], separator, other=other))) == repr([value])


def test_each_file_has_its_own_style_and_the_others_settle_its_doubt():
    files = [written([cell], name=f"{n}.csv") for n, cell in enumerate(["01/02/2024", "13/02/2024", "02/14/2024"])]
    assert [value.day for value in values(files, 'time="x"')] == [1, 13, 14]


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
        ("01/02/2024", "date_order", {"dmy": FEBRUARY_1, "mdy": JANUARY_2}),
        ("01/02/03", "date_order", {"ymd": datetime(2001, 2, 3, tzinfo=UTC)}),
    ],
)
def test_a_true_doubt_names_the_option_that_settles_it(cell, option, readings, holdtrue):
    written([cell] * 50)
    flag = f"--{option.replace('_', '-')}"
    Path("rules.py").write_text("from holdtrue import *\n" + every_row())
    status, _, err = holdtrue("check", "rules.py", "a.csv")
    assert (status, err.startswith(f"a.csv:2: error: field 'x': {cell!r} may have"), flag in err) == (2, True, True)
    for said, value in readings.items():
        assert values("a.csv", f"{option}={said!r}") == [value] * 50
        assert [holdtrue(command, "rules.py", "a.csv", flag, said)[0] for command in ("check", "explain")] == [1, 1]


def test_a_true_doubt_in_values_and_traces(holdtrue):
    written(["1.234"])
    Path("m.dot").write_text(MODEL % "x > 1000")
    Path("sheet.csv").write_text("id,invariant\nR,x < 1000\n")
    for command in (["reach", "check", "m.dot", "a.csv"], ["requirements", "monitor", "sheet.csv", "a.csv"]):
        status, _, err = holdtrue(*command)
        assert (status, "a.csv:2" in err, "--decimal" in err) == (2, True, True)
        assert [holdtrue(*command, "--decimal", mark)[0] for mark in ".,"] == [0, 1]
    assert reach.check("m.dot", "a.csv", decimal=",").findings[0].kind == "reachable"


def test_two_styles_in_a_declared_column():
    with pytest.raises(HoldtrueError, match=r"a.csv:52: .* does not fit the order dmy"):
        values(written([*["13/02/2024"] * 50, "02/14/2024"]), 'time="x"')


def test_yes_and_on_are_two_words_unless_a_boolean_is_required():
    Path("m.dot").write_text(MODEL % "n == x")
    assert [
        found.evidence["row"] for found in reach.check("m.dot", written(["yes", "on"], other="on")).findings[:-1]
    ] == [2]


@pytest.mark.parametrize("said", ["decimal=';'", "separator='ab'", "header_row=0", "encoding='zlib'", "date_order=1"])
def test_an_option_that_makes_no_sense(said):
    with pytest.raises(HoldtrueError, match=f"rules.py:2: error: {said.partition('=')[0]} must be"):
        values(written(["1"]), said)


BERLIN = 'time="x", tz="Europe/Berlin"'


def night(step, *, copies=1):
    """Around the end of summer time: the true times, and what a wall clock in Berlin shows."""
    start, change = datetime(2025, 10, 25, 22, tzinfo=UTC), datetime(2025, 10, 26, 1, tzinfo=UTC)
    true = [start + timedelta(minutes=minute) for minute in range(0, 360, step) for _ in range(copies)]
    return true, [(time + timedelta(hours=2 if time < change else 1)).replace(tzinfo=None) for time in true]


@pytest.mark.parametrize(("step", "copies"), [(1, 1), (25, 1), (60, 1), (15, 3), (60, 3)])
@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
def test_order_settles_the_repeated_hour(step, copies, direction):
    true, shown = (times[::direction] for times in night(step, copies=copies))
    for data in (written(shown), pa.table({"x": shown})):
        assert values(data, BERLIN) == true
        assert [found.evidence["time"] for found in check(every_row(BERLIN), data).violations] == sorted(true)
    assert not warnings("a.csv", BERLIN)


@pytest.mark.parametrize("clocks", [["01:00", "02:30", "04:00"], ["02:10", "02:20"], ["02:30", "02:20", "02:10"]])
def test_an_option_settles_the_repeated_hour_if_order_does_not(clocks):
    written(f"2025-10-26 {clock}" for clock in clocks)
    with pytest.raises(HoldtrueError, match=r"(?s)a.csv:\d: .*occurs twice in Europe/Berlin.*--repeated-hour first"):
        values("a.csv", BERLIN)
    assert [values("a.csv", f"{BERLIN}, repeated_hour={said!r}")[1].hour for said in ("first", "second")] == [0, 1]


@pytest.mark.parametrize("step", [20, 30, 60])
def test_a_monitor_follows_the_repeated_hour_record_by_record(step):
    true, shown = night(step)
    with rules_file(every_row(BERLIN)) as path:
        monitor = Monitor(path)
        *found, summary = [*(each for time in shown for each in monitor.push({"x": time})), *monitor.close()]
    assert [each.evidence["time"] for each in found] == true
    assert "occurs twice" in summary.evidence["warnings"][0]


def test_a_skipped_time_is_read_with_a_warning():
    assert values(written(["2025-03-30 02:30"]), BERLIN) == [datetime(2025, 3, 30, 1, 30, tzinfo=UTC)]
    assert "'2025-03-30 02:30' does not exist in Europe/Berlin" in warnings("a.csv", BERLIN)


@pytest.mark.parametrize(
    ("cell", "options", "says"),
    [
        ("2025-03-10T08:00:00.123456789Z", 'time="x"', "cut to microseconds"),
        ("2025-03-10 08:00:00.1234567", "", "cut to microseconds"),
        ("1741593600250000001", 'time="x", unit="ns"', "cut to microseconds"),
        ("1741593600250001000", 'time="x", unit="ns"', None),
        ("2025-03-10T08:00:00.123456000Z", 'time="x"', None),
        ("NA", "", "has only NA or the like"),
        ("NA", 'types={"x": str}', None),
        ("open ", "", "starts or ends with a space"),
    ],
)
def test_what_could_pass_unseen_gets_a_warning(cell, options, says):
    found = warnings(written([cell]), options)
    assert says in found if says else not found


def test_a_row_of_separators_is_a_record_where_any_cell_may_be_empty():
    Path("a.csv").write_text("n,x\n1,\n,2\n,\n3,4\n")
    assert values("a.csv") == [None, 2, None, 4]


def test_a_value_is_not_taken_for_a_header():
    Path("a.csv").write_text("door,state\nfront,x\nback,y\n")
    with pytest.raises(HoldtrueError, match="has the field 'x'"):
        values("a.csv")


@pytest.mark.parametrize("header", ["n,x", "# n,x"])
def test_a_log_that_gained_a_column_loses_no_record(header, holdtrue):
    Path("a.csv").write_text(f"{header}\na,9\n\nn,x,y\nb,1,1\nc,1,1\nd,1,1\n")
    Path("m.dot").write_text(MODEL % "x > 5")
    with pytest.raises(HoldtrueError, match=r"a.csv:4: .* the header has 2 fields"):
        values("a.csv")
    assert "a.csv:4" in holdtrue("reach", "check", "m.dot", "a.csv")[2]


def test_null_among_dates():
    written(["NULL", "2024-02-01"])
    assert "'NULL' at a.csv:2 makes column 'x' text" in warnings("a.csv")
    assert values("a.csv", 'types={"x": __import__("datetime").datetime}') == [None, FEBRUARY_1]


def test_a_time_as_fourteen_digits():
    assert values(written(["20240201000000"]), 'time="x"') == [FEBRUARY_1]


def times_of(data, options):
    return [found.evidence["time"] for found in check(every_row(options), data).violations]


@pytest.mark.parametrize(
    ("form", "date", "time"),
    [
        (forms.saved(separator=";", encoding="utf-16"), "%d.%m.%Y", "%H:%M:%S"),
        (forms.saved(forms.header(str.upper)), "%m/%d/%Y", " %I:%M %p"),
        (forms.workbook(), "%Y-%m-%d", "%H:%M"),
    ],
)
def test_a_date_and_a_time_in_two_columns(form, date, time):
    true, shown = night(25)
    name, content = form([["Date", "Time", "x"], *([f"{each:{date}}", f"{each:{time}}", "1"] for each in shown)])
    Path(name).write_bytes(content)
    assert times_of(name, 'time="Date+Time", tz="Europe/Berlin"') == true
    assert "has only dates; to add the time in" in warnings(name, 'time="Date"')
    with pytest.raises(HoldtrueError, match=r'has no date; .* time="Date\+Time"'):
        times_of(name, 'time="Time"')


def test_a_joined_time_has_one_order_and_needs_both_parts():
    Path("a.csv").write_text("d,t,x\n" + "01/02/2024,0:00,1\n" * 50 + "13/02/2024,0:00,1\n")
    assert times_of("a.csv", 'time="d + t"')[0] == FEBRUARY_1
    Path("a.csv").write_text("d,t,x\n2024-02-01,0:00,1\n2024-02-01,,1\n")
    with pytest.raises(HoldtrueError, match=r"a.csv:3: .* has no time"):
        times_of("a.csv", 'time="d+t"')


def test_a_number_typed_as_text_in_a_workbook():
    name, content = forms.workbook()([["n", "x"], ["2.5", '"1.200"']])
    Path(name).write_bytes(content)
    with pytest.raises(HoldtrueError, match="--decimal"):
        values(name)
    assert values(name, "decimal=','") == [1200]
    Path(name).write_bytes(forms.workbook()([["n", "x"], ['"2,5"', "1.234"]])[1])
    assert values(name) == values(name, "decimal=','") == [1.234]


def test_the_first_cell_is_named_if_it_makes_a_column_text():
    with pytest.raises(HoldtrueError, match=r"'°C' at a.csv:2 makes column 'x' text"):
        check(one_rule("all(r.x > 0 for r in s)"), written(["°C", "1", "2"]))


def test_a_last_row_that_only_starts_like_totals_gets_a_warning():
    Path("a.csv").write_text("n,x\na,5\nb,2\nTotal,3\n")
    Path("m.dot").write_text(MODEL % "x > 2")
    assert "starts with 'Total'" in warnings("a.csv")
    assert "starts with 'Total'" in reach.check("m.dot", "a.csv").summary.evidence["warnings"][0]


def test_columns_in_doubt_are_read_ahead_together(monkeypatch):
    passes, again = [], FileInput.again
    monkeypatch.setattr(FileInput, "again", lambda source: passes.append(source) or again(source))
    Path("a.tsv").write_text("a\tb\tc\n" + "1.234\t2.345\t3.456\n" * 50)
    assert check(one_rule("all(r.a + r.b + r.c < 8 for r in s)"), "a.tsv")
    assert len(passes) == 1
