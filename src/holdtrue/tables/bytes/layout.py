"""What the head of a file shows of the rest: its format, encoding, separator and header."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct

from holdtrue.core import LINE_LENGTH, DataError, Location, replace, unicode_form
from holdtrue.tables.bytes.csv_records import ONE_COLUMN, CsvRecord, Dialect, with_line_feeds
from holdtrue.tables.bytes.encodings import GuessedEncoding
from holdtrue.tables.bytes.header import (
    ROWS_SEARCHED,
    Header,
    Likeness,
    find_header,
    folded,
    lacks_row_names,
    record_above,
    rows_of_units,
)
from holdtrue.tables.bytes.lines import overlong_line
from holdtrue.tables.conventions import Conventions, how_to_say

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;]*\r?\n', re.IGNORECASE)
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_OVER_LINES = re.compile(rb"\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n]+\s*\")")


class Layout(Struct, frozen=True):
    """A file's layout is small and can be pickled. With it, any run of whole records can be read on its own."""

    format: Literal["csv", "jsonl", "json", "parquet", "arrow", "xlsx", "database"]
    encoding: str = "utf-8"
    guessed: GuessedEncoding | None = None
    line_end: str = "\n"
    start: int = 0  # the bytes of UTF-8 before the first record: a byte-order mark, titles and the header
    lines_above: int = 0  # the lines in those bytes
    dialect: Dialect = Dialect()
    header: tuple[str, ...] = ()  # none in CSV that has no line yet
    header_line: int | None = None
    header_text: str = ""
    warnings: tuple[str, ...] = ()
    has_gaps_throughout: bool = False  # each column has an empty cell, so a row of them may well be a record
    worksheet: str | None = None

    @property
    def is_recoded(self) -> bool:
        """Whether the bytes are rewritten before they are read, so that offsets in the file say nothing."""
        return self.encoding != "utf-8" or self.line_end == "\r"


def suffix_of(path: str) -> str:
    return os.path.splitext(re.sub(r"\.(?:gz|zst|zstd|bz2|xz|lz4|zip)$", "", path.lower()))[1]


def layout_of(head: bytes, file: str, wanted: Collection[str], said: Conventions, suffix: str = "") -> Layout:
    """`head` is the start of a text file, decompressed: all of it, or enough to hold the header and a few records."""
    has_mark = head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    known = (not has_mark and said.encoding) or unicode_form(head)
    guessed = None if known else GuessedEncoding.of(head, file)
    encoding = guessed.encoding if guessed else codecs.lookup(str(known)).name.removesuffix("-sig")
    if encoding != "utf-8":
        head = head.decode(encoding, "replace").encode()
    line_end = "\r\n" if b"\r\n" in head else "\r" if b"\r" in head[:-1] and b"\n" not in head else "\n"
    text = head.removeprefix(codecs.BOM_UTF8)
    layout = Layout("csv", encoding, guessed, line_end, len(head) - len(text))
    may_be_json = suffix not in (".csv", ".tsv")
    if may_be_json and (_JSON_OVER_LINES.match(text) or _is_one_reply(text)):
        return replace(layout, format="json")
    if suffix in _JSON_SUFFIXES or (may_be_json and text.lstrip().startswith(b"{")):
        return replace(layout, format="jsonl")
    lines = with_line_feeds(bytearray(text + b"\n"))
    if overlong := overlong_line(lines):
        raise overlong.error(file, 1)
    return _with_header(layout, lines, file, wanted, said, suffix)


def _is_one_reply(text: bytes) -> bool:
    """A file of one line may be an API's reply, with the records under a key."""
    is_one_line = len(text) <= LINE_LENGTH.value and b"\n" not in text.strip()
    return is_one_line and text.lstrip().startswith(b"{") and bool(re.search(rb":\s*\[\s*\{", text))


def _with_header(
    layout: Layout, text: bytearray, file: str, wanted: Collection[str], said: Conventions, suffix: str
) -> Layout:
    named = _SEPARATOR_LINE.match(text)
    if separator := said.separator or (named and named[1].decode()):
        separators = [separator]
    else:
        usual = "\t" * (suffix == ".tsv") + _SEPARATORS
        separators = [ONE_COLUMN, *(mark for mark in dict.fromkeys(usual) if mark.encode() in text)]
    first_line = said.header_row - 1 if said.header_row else int(bool(named))
    names = set(map(folded, said.columns or wanted))
    top = text[: text.find(b"\n")].decode(errors="replace")
    # No other can match more names than one that splits the first line into them all.
    sure = [mark for mark in separators if len(names) > 1 and names <= set(map(folded, top.split(mark)))]
    readings = [_Reading.of(text, separator, first_line, names, said) for separator in sure or separators]
    best = max(readings, key=_Reading.merit)
    if said.header_row and not (best.rows and best.rows[0].line == first_line):
        raise no_header_in(Location(file, said.header_row))
    if best.faulty and not (
        best.rows and (best.header.matches or best.faulty.line > best.rows[best.header.index].line)
    ):
        raise DataError(str(best.faulty.fault), Location(file, best.faulty.line + 1))
    layout = replace(layout, dialect=Dialect(best.separator, quoting=said.quoting), header=tuple(said.columns or ()))
    if not best.rows:
        return layout
    first, *below = best.rows[best.header.index :]
    if "\0" in first.text:
        raise DataError("this is not a table: it holds a null byte", Location(file, first.line + 1))
    layout, above = with_header_row(layout, best.rows, best.header.index, said, file)
    end = above.end if above else named.end() if named else 0
    return replace(
        layout,
        start=layout.start + min(end, len(text) - 1),
        lines_above=text.count(b"\n", 0, end),
        dialect=replace(layout.dialect, padded=_is_padded(first, below, best.separator)),
    )


def with_header_row(
    layout: Layout, rows: Sequence[CsvRecord], index: int, said: Conventions, file: str
) -> tuple[Layout, CsvRecord | None]:
    """The layout with the header at `index` among these first rows, and the last row above the records."""
    header, place = rows[index], Location(file, rows[index].line + 1)
    names = tuple(cell.strip() for cell in header.cells)
    if said.columns and not said.header_row and list(map(folded, names)) != list(map(folded, said.columns)):
        return replace(layout, header=tuple(said.columns)), None
    if not said.header_row and (line := record_above(rows, index)):
        hint = f"name the header's row with {how_to_say('header_row', 'N')}; if there is none, give the source columns="
        raise DataError(
            f"this looks like a record, but the header seems to be row {place.line}", Location(file, line), hint
        )
    last = index + rows_of_units(rows, index)
    below = rows[last + 1 :]
    names = ("row_names", *names) if lacks_row_names(header, below[:-1] or below) else names
    named = (column for column, name in enumerate(names) if name)
    units = (f"{file}:{row.line + 1} is passed over, as it gives units" for row in rows[index + 1 : last + 1][:1])
    return replace(
        layout,
        header=tuple(said.columns or names),
        header_line=place.line,
        header_text=header.text,
        warnings=tuple(units),
        has_gaps_throughout=all(any(row.cells[column : column + 1] == [""] for row in below) for column in named),
    ), rows[last]


def no_header_in(place: Location) -> DataError:
    hint = f"count the file's lines from 1 for {how_to_say('header_row', 'N')}"
    return DataError(f"there is no header in row {place.line}", place, hint)


class _Reading(Struct, frozen=True):
    """The first records, if this is the separator."""

    separator: str
    rows: list[CsvRecord]
    faulty: CsvRecord | None
    header: Header

    @classmethod
    def of(cls, text: bytearray, separator: str, first_line: int, names: set[str], said: Conventions) -> _Reading:
        records = Dialect(separator, separator != " ", said.quoting).records(text)
        first = list(
            islice((record for record in records if record.line >= first_line and not record.is_empty), ROWS_SEARCHED)
        )
        rows = [record for record in first if not record.fault]
        header = (
            find_header(rows[: 1 if said.header_row or said.columns else None], names)
            if rows
            else Header(0, 0, Likeness.NONE)
        )
        if said.columns:  # only their number can tell the separator
            header = Header(0, sum(len(row.cells) == len(said.columns) for row in rows), Likeness.NONE)
        return cls(separator, rows, next((record for record in first if record.fault), None), header)

    def merit(self) -> tuple[float, ...]:
        widths = [len(row.cells) for row in self.rows[self.header.index :]] or [0]
        evenness = widths.count(widths[0]) / len(widths)
        shape = self.header.likeness > 0, widths[0] > 1, self.header.likeness, evenness
        return self.header.matches, *shape, self.separator != ",", widths[0]  # `Level, m` and `1,5` have commas too


def _is_padded(header: CsvRecord, below: Sequence[CsvRecord], separator: str) -> bool:
    """Padding is a style of the whole file. A space here and there is data, which a rule may be looking for."""
    spaced = re.compile(f" {re.escape(separator)} ?|{re.escape(separator)} ")

    def share(row: CsvRecord) -> float:
        return len(spaced.findall(re.sub(r'"[^"]*"', "", row.text))) / max(len(row.cells) - 1, 1)

    if share(header) and (not below or share(below[0])):
        return True
    return len(below) > 1 and all(share(row) >= 1 for row in below[:10])
