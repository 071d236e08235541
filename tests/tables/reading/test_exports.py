"""What particular programs write, and what in it could pass for something else."""

import re
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import MAC_EPOCH

from holdtrue import HoldtrueError
from holdtrue.tables.columns.column import Kind
from holdtrue.tables.formats import worksheets
from holdtrue.tables.values.convert import convert_value
from holdtrue.tables.values.times import Clock
from tests.support import check, one_rule
from tests.tables.reading.test_ambiguity import values, warnings, written
from tests.tables.workbooks import SAMPLE_ROWS, any_rows_are_read_or_refused, cells_of, saved, with_rows
from tests.texts.test_parsers import damaged

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    "text",
    [
        "DT#2025-03-13-08:00:00",
        "2025-03-13-08:00:00.000",
        "2025-03-13-08.00.00.000000",
        "13.3.2025 8.00.00",
        "13-MAR-25 08.00.00.000000 AM",
        "13. Mrz 2025 08:00",
        "13. März 2025 08:00",
        "13 mars 2025 08:00",
        "\u200e3/\u200e13/\u200e2025 \u200f\u200e8:00 AM",
        "Thu Mar 13 2025 09:00:00 GMT+0100 (Central European Standard Time)",
        "2025-03-13 09:00:00 +0100 CET",
        "2025-03-13T09:00:00+01:00[Europe/Berlin]",
        "/Date(1741852800000)/",
    ],
)
def test_a_time(text):
    assert values(written([text])) == [datetime(2025, 3, 13, 8, tzinfo=UTC)]


@pytest.mark.parametrize("text", ["2025-03-13-05:00", "2025-03-13 09:00 CET", "13 jui 2025", "13.3.2025 8.30"])
def test_what_is_no_certain_time(text):
    with pytest.raises(ValueError, match=r"\d"):
        convert_value(text, Kind.TIME, Clock())


def test_a_date_with_marks_of_direction_settles_its_column():
    assert values(written(["\u200e1/\u200e2/\u200e2025", "\u200e13/\u200e2/\u200e2025"]))[0].month == 2


@pytest.mark.parametrize(("cells", "other"), [(["1.200", "950"], "0"), (["1.250", "2.375"], "13.03.2025 08:00")])
def test_points_between_tabs_may_part_thousands(cells, other):
    name = written(cells, "\t", other=other)
    with pytest.raises(HoldtrueError, match="--decimal"):
        values(name)
    assert values(name, "decimal=','")[0] > 1000


@pytest.mark.parametrize(("cells", "other"), [(["1.125", "950"], "0"), (["1.250", "2.375"], "10.1.12.20")])
def test_points_between_tabs_are_otherwise_decimal(cells, other):
    assert values(written(cells, "\t", other=other)) == list(map(float, cells))


def test_negatives_as_in_accounts_only_where_numbers_are_required():
    name = written(["(4,5)", "1.234,5-", "3"])
    assert values(name) == ["(4,5)", "1.234,5-", "3"]
    assert values(name, "types={'x': float}") == [-4.5, -1234.5, 3]


@pytest.mark.parametrize("stray", ["4", "45726,33"])
def test_a_time_in_1970_among_later_ones_gets_a_warning(stray):
    name = written(["1741852800", stray, stray])
    assert warnings(name, "time='x'").count("on 1970-01-01, far from the others, at a.csv:3") == 1
    assert not warnings(written(["0", "4", "90000"]), "time='x'")


@pytest.mark.parametrize(
    ("cells", "test", "warning"),
    [
        (["on", "off"], "r.x", "text such as 'on', so it"),
        (["No", "No"], "r.n > 0 or not r.x", 'types={"x": bool}'),
        (["1", "0", "#DIV/0!"], "r.x", "'#DIV/0!' at a.csv:4 makes column 'x' text, so it"),
        (["9.5", "I/O Timeout", "12.5"], "all(r.x <= q.x for q in s)", "ordered as text"),
        (["9%", "12%"], "all(max(r.x, q.x) == q.x for q in s)", 'types={"x": float}'),
        (["on", "off"], "r.x == 'on'", None),
        (["Ann", "No", "Bob"], "r.x and r.x < 'Z'", None),
    ],
)
def test_text_that_a_rule_takes_for_something_else(cells, test, warning):
    def warned(options):
        rules = one_rule(f"all({test} for r in s)", f's = source("s", {options})')
        try:
            return "".join(check(rules, written(cells)).summary.evidence["warnings"])
        except HoldtrueError as error:
            return str(error)

    assert warning in warned("") if warning else not warned("")
    assert not warned("types={'x': str}")


@pytest.mark.parametrize("epoch", [None, MAC_EPOCH])
@pytest.mark.parametrize("read_size", [7, 1 << 16])
def test_each_kind_of_cell(epoch, read_size, monkeypatch):
    monkeypatch.setattr(worksheets, "_READ_SIZE", read_size)
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    book.create_chartsheet(index=0).add_chart(openpyxl.chart.BarChart())
    sheet = book.worksheets[0]
    sheet.append([-1, 2.5, 1e30, True, None, "é <&>", "#NAME?", "=A1+1"])
    sheet.append([])
    sheet.append([datetime(2025, 3, 13, 8, 0, 1, 250_000), date(2025, 3, 13), time(8), timedelta(hours=2), " "])
    sheet["AB5"] = "far"
    assert cells_of(saved(book)) == [
        (1, ["-1", "2.5", "1e+30", "True", "", "é <&>", "#NAME?", "=A1+1"]),
        (3, ["2025-03-13T08:00:01.250000", "2025-03-13", "08:00:00", "2:00:00"]),
        (5, [""] * 27 + ["far"]),
    ]


def test_cells_as_excel_and_other_programs_store_them():
    strings = "<si><r><t>a</t></r><r><t>b</t></r><rPh><t>c</t></rPh></si><si><t>d_x000D_\ne_x005F_x000D_</t></si>"
    row = '<c t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="str"><f>""</f><v/></c><c><f>1+1</f><v>2</v></c>'
    assert cells_of(with_rows(f'<row>{row}</row><row><c r="B2"><v>1E-3</v></c></row>', strings)) == [
        (1, ["ab", "d\ne_x000D_", "", "2"]),
        (2, ["", "0.001"]),
    ]


def test_strict_open_xml():
    def strict(xml):
        xml = re.sub(r"schemas.openxmlformats.org/(\w+)/2006/(?<!package/2006/)", r"purl.oclc.org/ooxml/\1/", xml)
        return xml.replace("<workbook ", '<workbook conformance="strict" ')

    row = '<row><c t="s"><v>0</v></c><c t="d"><v>2025-03-13T08:00:00</v></c></row>'
    assert cells_of(with_rows(row, "<si><t>a</t></si>", strict)) == [(1, ["a", "2025-03-13T08:00:00"])]


def test_a_workbook_without_a_worksheet_is_no_empty_table():
    with pytest.raises(HoldtrueError, match="it has no worksheet"):
        cells_of(with_rows("", change=lambda xml: re.sub("<sheet [^>]*>", "", xml)))


@pytest.mark.parametrize("rows", ['<row r="2"/><row r="1"/>', '<row><c t="s"><v>3</v></c></row>', "<row>"])
def test_a_damaged_worksheet(rows):
    with pytest.raises(HoldtrueError, match="cannot read this as an xlsx workbook"):
        cells_of(with_rows(rows))


@settings(max_examples=settings().max_examples // 2)
@given(st.randoms(use_true_random=True))
def test_any_worksheet_is_read_or_refused(random):
    any_rows_are_read_or_refused(damaged(SAMPLE_ROWS, random))
