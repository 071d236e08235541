"""The cells of a workbook's sheets, as they stream.

openpyxl finds the sheets and knows which styles are dates. Its own reader of cells is several times slower than this
one. calamine fills in every empty cell, so a stray one far away takes gigabytes, and it reads a formula that was never
calculated as an empty cell, which would pass for an omitted one.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from zipfile import ZipFile, ZipInfo

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import REL_NS, SHARED_STRINGS, SHEET_MAIN_NS

_ROWS, _VALUE, _FORMULA = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("sheetData", "v", "f"))
_INLINE, _RUN, _TEXT = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("is", "r", "t"))
_READ_SIZE = 1 << 16
_LAST_ROW = 1 << 20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")  # of a control character, or of the underscore that starts an escape


class _Archive(ZipFile):
    def read(self, name: str | ZipInfo, pwd: bytes | None = None) -> bytes:
        return _in_usual_namespaces(super().read(name, pwd))


class Worksheets:
    """The sheets of one workbook. A damaged file raises whatever the libraries do."""

    def __init__(self, stream: BinaryIO) -> None:
        reader = ExcelReader(stream, read_only=True, keep_links=False)
        reader.archive = _Archive(stream)
        reader.read_manifest()
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)
        self._archive, self._epoch = reader.archive, reader.wb.epoch
        self._is_duration = {str(style): style in reader.wb._timedelta_formats for style in reader.wb._date_formats}
        self.paths: dict[str, str] = {
            sheet.name: link.target
            for sheet, link in reader.parser.find_sheets()
            if link.target in reader.valid_files and "chartsheet" not in link.Type
        }
        if not self.paths:
            raise ValueError("it has no worksheet")
        shared = reader.package.find(SHARED_STRINGS)
        self._strings = list(map(_text_of, self._children(shared.PartName[1:], "."))) if shared else []

    def rows(self, title: str) -> Iterator[tuple[int, dict[int, Any]]]:
        """Each row's number, from 1, and its values by column, from 0."""
        number = 0
        for row in self._children(self.paths[title], _ROWS):
            above, number = number, int(float(row.get("r") or number + 1))
            if not above < number <= _LAST_ROW:
                raise ValueError(
                    f"it has more than {_LAST_ROW:,} rows" if number > above else "its rows are in disorder"
                )
            values, column = {}, -1
            for cell in row:
                column = _column(name.rstrip("0123456789")) if (name := cell.get("r")) else column + 1
                if len(cell):
                    values[column] = self._value(cell)
            yield number, values

    def merges(self, title: str) -> dict[int, set[tuple[int, int]]]:
        """By first row, the first column and the last row. They are stored below the rows, so they are sought first."""
        merges: dict[int, set[tuple[int, int]]] = defaultdict(set)
        overlap = b""
        for part in self._parts(self.paths[title]):
            for reference in _MERGED.findall(text := overlap + part):
                column, first, _, last = range_boundaries(reference.decode())
                merges[first].add((column - 1, last))
            overlap = text[-64:]
        return merges

    def _value(self, cell: Element) -> Any:
        kind, saved = cell.get("t", "n"), cell.findtext(_VALUE)
        if kind == "inlineStr" and (inline := cell.find(_INLINE)) is not None:
            return _text_of(inline)
        if not saved:  # a formula that was never calculated must not pass for an empty cell
            return f"={formula}" if kind == "n" and (formula := cell.findtext(_FORMULA)) is not None else ""
        match kind:
            case "n":
                return self._number(int(saved) if saved.lstrip("-").isdigit() else float(saved), cell.get("s", "0"))
            case "s":
                return self._strings[int(saved)]
            case "b":
                return saved in ("1", "true")
            case "d":
                return from_ISO8601(saved)
        return saved

    def _number(self, number: float, style: str) -> Any:
        if style not in self._is_duration:
            return number
        try:
            return from_excel(number, self._epoch, timedelta=self._is_duration[style])
        except (OverflowError, ValueError):
            return "#VALUE!"

    def _parts(self, path: str) -> Iterator[bytes]:
        with self._archive.open(path) as member:
            yield _in_usual_namespaces(member.read(_READ_SIZE))
            yield from iter(partial(member.read, _READ_SIZE), b"")

    def _children(self, path: str, parent: str) -> Iterator[Element]:
        """Yield the children of an element, and drop each once it is whole. `iterparse` would stop at every tag."""
        builder = TreeBuilder()
        above_root, parser = builder.start("", {}), XMLParser(target=builder)
        for part in self._parts(path):
            parser.feed(part)
            if (growing := above_root.find(f"*/{parent}")) is not None:
                yield from growing[:-1]
                del growing[:-1]
        parser.close()
        yield from above_root.findall(f"*/{parent}/*")


def _in_usual_namespaces(xml: bytes) -> bytes:
    """What Excel saves as "Strict Open XML" has others, and openpyxl would find no sheet in it."""
    for strict, usual in ((b"spreadsheetml/main", SHEET_MAIN_NS), (b"officeDocument/relationships", REL_NS)):
        xml = xml.replace(b"http://purl.oclc.org/ooxml/" + strict, usual.encode())
    return xml


@cache
def _column(letters: str) -> int:
    return int(column_index_from_string(letters)) - 1


def _text_of(string: Element) -> str:
    """The text of a string, without its phonetic guides."""
    text = (string.findtext(_TEXT) or "") + "".join(run.findtext(_TEXT) or "" for run in string.findall(_RUN))
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "_x" in text else text
