import codecs

import openpyxl
import pytest

from holdtrue import HoldtrueError
from holdtrue.requirements import check, load
from tests.expr.test_parsing import pointed_at
from tests.requirements.sheets import sheet, sheet_of, subjects


def trigger(text, **options):
    return sheet_of([{"id": "R", "trigger": text}], **options).requirements[0].trigger


@pytest.mark.parametrize(
    ("written", "python"),
    [
        (r"/a && \b || ~c & _d", "rise(a) and fall(b) or high(c) and low(d)"),
        ("!a AND NOT b Or tRuE", "not a and not b or True"),
        ("!/a&&!(b|c)", "not rise(a) and not (b or c)"),
        ("/(a && b) or _(c)", "rise(a and b) or low(c)"),
        ("t > 5 & t_2 <> 3 & m = 'a&&b'", "t > 5 and t_2 != 3 and m == 'a&&b'"),
        ("~_a or /TRUE", "high(low(a)) or rise(True)"),
        ("TAU(#1H) or passed(T#1M30S)", "passed('1h') or passed('90s')"),
        ("90 < t", "t > 90"),
        ("-5 <= t < 2.5", "t >= -5 and t < 2.5"),
        ("m not in ('a', 'b')", "not (m == 'a' or m == 'b')"),
        ("TAU(#2s) and passed(T#1m30s)", "passed(cycles=20) and passed(cycles=900)"),
        ("passed('250ms') or passed('0s')", "passed(cycles=3) or true"),
        ("tank.full\n  and 1", "tank.full and true"),
        ("a or b => c -> d", "implies(a or b, implies(c, d))"),
        ("a OR b XOR c AND d", "a or (b != (c and d))"),
        ("(a <=> b) and a", "a == b and a"),
        ("w = 16#FF or w = 2#1_010 or w = 8#7", "w == 255 or w == 10 or w == 7"),
        ("w = 2 * -7 MOD 3 + 7 mod -4 * 10", "w == 28"),
        ("x / 2 > y/(z) and /a", "x / 2 > y / z and rise(a)"),
        ("t > 2 * 45 - 0.1 - 0.2", "t > 89.7"),
        ("T#2s or TIME#1m_30s or 500 ms or 2 sec", "passed('2s') or passed('90s') or passed('0.5s') or passed('2s')"),
        ("held(a, T#1s)", "held(a, cycles=10)"),
        ('"LSH-101" and /`LSH-102` and "LT-7" > 5', "`LSH-101` and rise(`LSH-102`) and `LT-7` > 5"),
        ('"M-1" == "on" and m in ("M-1", "b")', "`M-1` == 'on' and (m == 'M-1' or m == 'b')"),
    ],
)
def test_other_spellings(written, python):
    assert trigger(written, cycle="100ms") == trigger(python, cycle="100ms")


def test_a_declared_name_with_an_underscore_is_no_edge():
    assert list(sheet("R,_p and _q,,,,,", inputs=["_p"]).signals) == ["_p", "q"]


def test_omitted_attributes_take_their_defaults():
    (omitted,), (written,) = (sheet(text).requirements for text in ("id,final\nR,f", "R,true,true,f,false,true,false"))
    assert omitted.formulas == written.formulas


@pytest.mark.parametrize(
    ("formula", "kind", "possible"),
    [
        ("n > 90 and n < 50", "", False),
        ("n > 1 and n < 2", "", True),
        ("n > 1 and n < 2", "int", False),
        ("n > 1.5 and n < 2.5 and n != 2", "int", False),
        ("n >= 1 and n <= 1", "real", True),
        ("n > 100", "real 0..100", False),
        ("n < -3", "int -4..0", True),
        ("n == 'a' and n == 'b'", "", False),
        ("n != 'a' and n != 'b'", "", True),
        ("n != a and n != b", "a | b", False),
        ("n != a and n != b", "a | b | c", True),
        ("n == 0 and n", "", False),
        ("n == true and n != m and m", "", False),
        ("rise(n > 90) and fall(n > 50)", "", False),
    ],
)
def test_comparisons_are_exact(folder, formula, kind, possible):
    (folder / "signals.csv").write_text(f"signal,type\nn,{kind}\n")
    assert subjects(check(sheet(f"R,{formula},ok,,,,", signals="signals.csv")).findings, "dead") == (
        [] if possible else [["R"]]
    )


@pytest.mark.parametrize(
    ("formula", "message", "token"),
    [
        ("/a && && b", "did not expect '&&' here", "&&"),
        ("/a && rize(b)", "there is no function 'rize'", "rize"),
        ("mode == heat or mode == cool", "nothing shows whether 'cool' is a signal or a value", "cool"),
        ("~(fwd & rev)", '\'~\' means "high" in EDTL, but "not"', "~"),
        ("Pump or NOT PUMP", "'PUMP' differs only in case from 'Pump'", "PUMP"),
        ("LT-101 > 5", "'LT-101' could be a tag or a subtraction", "LT-101"),
        ("x ^ 2 > 1", "'^' could be a power or an exclusive or", "x ^ 2"),
        ("x / (2 - 2) > 1", "this divides by zero", "x / (2 - 2)"),
        ("a => b <=> c", "'=>' and '<=>' need brackets between them", "a => b <=> c"),
        ("level => 1", "'=>' means \"implies\"", "level => 1"),
        ("a and x + 1", "'x + 1' is not true or false", "x + 1"),
        ("held(a)", "a timer takes a length of time", "held(a)"),
        ("t and t > 5", "'t' is a number here, but true or false in row 2, column B", "t"),
        ("m < 'x'", "text has no order", "m < 'x'"),
        ("!a or passed('2s')", "a timer needs the cycle time", "passed('2s')"),
        ("passed(2)", "a timer takes a length of time", "passed(2)"),
        ("rise(passed(cycles=2))", "what looks back cannot hold passed()", "rise(passed(cycles=2))"),
        ("a or 7", "'7' is not true or false", "7"),
    ],
)
def test_a_formula_error_points_at_the_token(formula, message, token):
    with pytest.raises(HoldtrueError) as caught:
        check(sheet_of([{"id": "R", "trigger": formula}]))
    assert f"sheet.csv:2: error: row 2, column B (trigger): {message}" in str(caught.value)
    assert pointed_at(caught.value) == token


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        ("R,a,,,,,\nR,b,,,,,", {}, "row 3, column A (id): duplicate id 'R'"),
        (",a,,,,,", {}, "row 2: the requirement has no id"),
        ("id,trigger,invarient\nR,a,b", {}, "did you mean 'invariant'?"),
        ("id,trigger,Trigger\nR,a,b", {}, "2 columns are named 'trigger'"),
        ("id,trigger\nR,m in (1, 2)", {}, "the header has 2 columns, but this row has 3"),
        ('id,trigger\nR,"a', {}, "sheet.csv:2: error: cannot read the row"),
        ("id,Cause,Effect\nR,a,b\nS,,c", {}, "row 3: the effect has no cause"),
        ("id,name\nR,a", {}, "found no table of requirements"),
        ("id,trigger,assumption\nR,a,maybe", {}, "write yes for an assumption"),
        ("R,smoke,,,,,", {"inputs": ["smok"]}, "did you mean 'smoke'?"),
        ("R,a,,,true,b,", {}, "there is no final, so the reaction never falls due"),
        ("R,a,,true,,b,", {}, "there is no delay, so the reaction can never be late"),
        ("R,a,,true,5,b,", {}, "the delay has no unit"),
        ("R,a,,250ms,true,b,", {"cycle": "100ms"}, "between two cycles"),
        ("id,cause,effect\nR,a,", {}, "the cause has no effect"),
        ("id,cause,effect,witin\nR,a,b,2s", {}, "did you mean 'within'?"),
        ("R,x > 1,,,,,", {"define": ["x = y + 1", "y = x"]}, "is defined by itself"),
        ("R,x29 > 1,,,,,", {"define": [f"x{n + 1} = x{n} + x{n}" for n in range(29)]}, "has more than"),
        ("R,a,,,,,", {"skip": "S"}, "there is no requirement 'S' to skip"),
        ("R,a,,,,,", {"cycle": "0s"}, "above zero"),
        ("R,a,,,,,", {"semantics": "weak"}, "semantics must be one of"),
        ("R,a,,,,,", {"assume": ["a or"]}, "--assume: error: assume-1: the expression ends too early"),
    ],
)
def test_a_bad_sheet(text, options, complaint):
    with pytest.raises(HoldtrueError) as caught:
        sheet(text, **options).in_cycles()
    assert complaint in str(caught.value)


@pytest.mark.parametrize(
    ("name", "warned"),
    [("heatr1", True), ("haeter1", True), ("beater1", True), ("heater2", False), ("eaters1", False)],
)
def test_a_lone_signal_one_letter_off_another(name, warned):
    warnings = sheet(f"R1,heater1,heater1,,,,\nR2,{name},heater1,,,,").warnings
    assert [f"{name!r} occurs only once; did you mean 'heater1'?" in text for text in warnings] == [True] * warned


def test_tags_of_a_plant():
    names = ["%IX0.0", "DB10.DBX0.1", "Valve[1].open", "A[1,2]", "LSH-101", "pass"]
    assert list(sheet_of([{"id": "R", "trigger": " & ".join(names)}], inputs="LSH-101").signals) == names


def test_names_that_differ_in_case_can_be_declared(folder):
    (folder / "signals.csv").write_text("signal\nT\nt\n")
    assert list(sheet("R,t > 1,T > 1,,,,", signals="signals.csv").signals) == ["t", "T"]


@pytest.mark.parametrize(
    ("row", "same"),
    [
        ("R,fire,pump,", "R,fire,,true,true,pump,"),
        ("R,fire,pump,0", "R,fire,,true,true,pump,"),
        ("R,fire,pump,T#2s", "R,fire,,true,passed(cycles=2),pump,"),
    ],
)
def test_cause_and_effect(folder, row, same):
    (folder / "sheet.csv").write_text(f"Req ID,Cause,Effect,Within\n{row}\n")
    (read,), (expected,) = load("sheet.csv", cycle="1s").requirements, sheet(same).requirements
    assert (read.id, read.formulas) == ("R", expected.formulas)


@pytest.mark.parametrize(
    ("row", "cycles"),
    [
        ("R,a,,true,250ms,b,", "R,a,,true,passed(cycles=2),b,"),
        ("R,a,b,250ms,,,", "R,a,b,passed(cycles=3),,,"),
        ("R,a,not passed(250ms),,,,b", "R,a,not passed(cycles=2),,,,b"),
        ("R,a,,true,0,b,", "R,a,,true,true,b,"),
    ],
)
def test_a_timer_between_two_cycles_lets_nothing_late_or_short_pass(row, cycles):
    loaded = sheet(row, cycle="100ms").in_cycles()
    assert loaded.requirements[0].formulas == sheet(cycles).requirements[0].formulas
    assert ["no whole number of cycles" in warning for warning in loaded.warnings] == [True] * ("250" in row)


def test_definitions(folder):
    (folder / "s.csv").write_text('signal,definition\nHIGH,MAX - 10\n"gap(a, b)",abs(a - b)\nfull,level > HIGH\n')
    defined = sheet('R,full,"gap(x, y) < 2",,,,', signals="s.csv", define="MAX = 100")
    assert defined.requirements[0].formulas == sheet("R,level > 90,abs(x - y) < 2,,,,").requirements[0].formulas


@pytest.mark.parametrize(
    "content",
    [
        b"ID;Trigger ;INVARIANT\r\nR;a;b\r\n;;\r\n",
        codecs.BOM_UTF8 + b"Pump station,,\n\nid,trigger,invariant\n R , a , b \n",
        "id\ttrigger\tinvariant\nR\ta\tb\n".encode("utf-16"),
    ],
)
def test_csv_as_spreadsheets_save_it(folder, content):
    (folder / "sheet.csv").write_bytes(content)
    assert [row.as_evidence() for row in load("sheet.csv").requirements] == [sheet("R,a,b,,,,").rows[0].as_evidence()]


def workbook(merge=None, **worksheets):
    book = openpyxl.Workbook()
    for title, rows in worksheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
        if merge:
            page.merge_cells(merge)
    book.save("book.xlsx")
    return "book.xlsx"


def test_a_workbook_with_several_worksheets(folder):
    file = workbook(
        Pumps=[["Plant 7"], [], [None, "id", "trigger", "invariant", "final"], [None, 1, "hot", "mode == on", False]],
        Legend=[["trigger", "what starts it"], ["final", "when the reaction is due"]],
        Valves=[["id", "trigger", "invariant"], [2, True, "mode != on"]],
        Signals=[["signal", "type", "direction"], ["mode", "on, off"], ["hot", "bool", "input"]],
    )
    findings = check(load(file)).findings
    assert subjects(findings, "conflict") == subjects(findings, "unrealizable") == [["1", "2"]]
    assert [row.id for row in load(file, worksheet="Valves").requirements] == ["2"]


def test_a_cell_merged_downwards_is_in_each_row(folder):
    file = workbook("B2:B3", Pumps=[["id", "trigger", "invariant"], ["R1", "hot", "a"], ["R2", None, "b"]])
    assert [row.written["trigger"] for row in load(file).requirements] == ["hot", "hot"]


@pytest.mark.parametrize("cell", ["a and", "#NAME?", "=B1"])
def test_an_error_in_a_workbook_names_sheet_row_and_column(folder, cell):
    with pytest.raises(HoldtrueError, match=r"book.xlsx:3: error: sheet 'Pumps', row 3, column C \(final\)"):
        load(workbook(Pumps=[["id", "trigger", "final"], [], ["R", "a", cell]]))


@pytest.mark.parametrize("content", [b"PK\x03\x04 cut short", b"\xd0\xcf\x11\xe0", b"id,trigger\nR,t\x81r\n"])
def test_an_unreadable_file_says_how_to_save_it(folder, content):
    (folder / "sheet").write_bytes(content)
    with pytest.raises(HoldtrueError, match=r"help: save |--encoding"):
        load("sheet")
