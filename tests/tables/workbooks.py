"""Workbooks made from the XML of their rows."""

import io
import zipfile
from contextlib import suppress

import openpyxl

from holdtrue import HoldtrueError
from holdtrue.tables.formats.xlsx import Workbook

SAMPLE_ROWS = (
    '<row r="1"><c r="A1" t="s"><v>0</v></c><c r="C1" t="inlineStr"><is><t>b_x000D_</t></is></c></row>'
    '<row><c t="d"><v>2025-03-13T08:00:00</v></c><c t="b"><v>1</v></c><c><f>A1</f><v>2.5</v></c></row>'
)


def saved(book):
    book.save(stream := io.BytesIO())
    return stream.getvalue()


_EMPTY = saved(openpyxl.Workbook())


def cells_of(content):
    book = Workbook(io.BytesIO(content), "a.xlsx")
    return [(record.line + 1, record.cells) for record in book.records(book.titles[0])]


def with_rows(rows, strings="", change=str):
    """As Excel itself saves them, with shared strings."""
    main, stream = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"', io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(_EMPTY)) as empty:
        parts = {name: empty.read(name).decode() for name in empty.namelist()}
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", listed)
    parts["xl/sharedStrings.xml"] = f"<sst {main}>{strings}</sst>"
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet {main}><sheetData>{rows}</sheetData></worksheet>"
    with zipfile.ZipFile(stream, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, change(text))
    return stream.getvalue()


def any_rows_are_read_or_refused(rows):
    with suppress(HoldtrueError):
        lines = [line for line, _ in cells_of(with_rows(rows, "<si><t>a</t></si>"))]
        assert lines == sorted(set(lines))
