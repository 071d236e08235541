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
        ("a and t + 1 > 2", "a signal can only be compared with a constant", "t + 1 > 2"),
        ("mode == heat", "a signal can only be compared with a constant", "mode == heat"),
        ("t and t > 5", "'t' is a number here, but true or false in row 2, column B", "t"),
        ("m < 'x'", "text has no order", "m < 'x'"),
        ("!a or passed('2s')", "a timer needs the cycle time", "passed('2s')"),
        ("passed(2)", "a timer takes a length of time", "passed(2)"),
        ("rise(passed(cycles=2))", "an edge cannot hold a timer", "rise(passed(cycles=2))"),
        ("a or 7", "'7' is not true or false", "7"),
    ],
)
def test_a_formula_error_points_at_the_token(formula, message, token):
    with pytest.raises(HoldtrueError) as caught:
        trigger(formula)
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
        ("id,name\nR,a", {}, "found no table of requirements"),
        ("id,trigger,assumption\nR,a,maybe", {}, "write yes for an assumption"),
        ("R,smoke,,,,,", {"inputs": ["smok"]}, "did you mean 'smoke'?"),
        ("R,a,,,,,", {"cycle": "0s"}, "above zero"),
        ("R,a,,,,,", {"semantics": "weak"}, "semantics must be one of"),
        ("R,a,,,,,", {"assume": ["a or"]}, "--assume: error: assume-1: the expression ends too early"),
    ],
)
def test_a_bad_sheet(text, options, complaint):
    with pytest.raises(HoldtrueError) as caught:
        sheet(text, **options)
    assert complaint in str(caught.value)


@pytest.mark.parametrize(
    ("name", "warned"),
    [("heatr1", True), ("haeter1", True), ("Heater1", True), ("beater1", True), ("heater2", False), ("eaters1", False)],
)
def test_a_lone_signal_one_letter_off_another(name, warned):
    warnings = sheet(f"R1,heater1,heater1,,,,\nR2,{name},heater1,,,,").warnings
    assert [f"{name!r} occurs only once; did you mean 'heater1'?" in text for text in warnings] == [True] * warned


def test_a_reaction_without_a_final_is_warned_of():
    (warning,) = sheet("R,a,,,,b,").warnings
    assert "R has a reaction but no final" in warning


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
