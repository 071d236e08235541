"""Which of a table's first rows is its header, and which of its names are those that were asked for."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from enum import IntEnum

from msgspec import Struct

from holdtrue.tables.bytes.csv_records import VALUE, CsvRecord

ROWS_SEARCHED = 200
_COLUMNS_JUDGED = 200
_CAMPBELL = "TOA5"  # its loggers write a line about themselves, the header, units, and the kind of processing
_COMMENT = re.compile(r"\s*(?:#\s*[^\s#]|//|```)")
_UNIT = (
    r"(?:[nµμumcdhkMG]?(?:m|g|s|A|V|W|Wh|VA|var|Hz|Pa|bar|N|Nm|J|[lL]|K|Ohm|Ω|S|B|mol)|[°º]?[CF]"
    r"|[Dd]eg(?:rees)? ?[CF]?|°|%|‰|[Vv]olts|hours|seconds"
    r"|% ?[rR][HF]|h|min|sec|t|ft|in|lbs?|psi|rpm|mph|kt|pp[mb]|dB[Am]?|pH|lux|NTU|UTC|EUR|USD|€|\$)(?:\^?-?[23²³1])?"
)
_UNITS = rf"\[.*\]|\(\D.*\)|(?:1/)?{_UNIT}(?:[/*· ]{_UNIT})*|(?i:[ymdh]{{2,4}}[-/.:][-/.: ymdhs]+)"


def folded(name: str) -> str:
    """What is left of a name without its case, width and spacing, and the mark of a header written as a comment."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("#").strip() or name


def as_asked(header: Sequence[str], wanted: Collection[str]) -> tuple[str, ...]:
    """The header, with the spelling of each wanted name that it lacks in place of its own."""
    present, asked = set(header), set(wanted)
    lacking = {folded(name): name for name in wanted if name not in present}
    return tuple(name if name in asked or not lacking else lacking.get(folded(name), name) for name in header)


class Likeness(IntEnum):
    """How much a row looks like a header, whatever its names."""

    NONE = 0
    SOME = 1  # most columns have a cell, and one of those is a name
    FULL = 2  # each column has a name, except perhaps the first


class Header(Struct, frozen=True):
    index: int
    matches: int  # with the wanted names
    likeness: Likeness


def find_header(rows: Sequence[CsvRecord], wanted: Collection[str]) -> Header:
    """The row with the most of the `wanted` names, which are folded, or else the first that has a header's shape."""
    rows = rows[:ROWS_SEARCHED]
    used = _used_columns(rows)
    candidates = [Header(index, _matches(row, wanted), _likeness(row, used)) for index, row in enumerate(rows)]
    if len(rows) > 1 and rows[0].cells[0] == _CAMPBELL:
        return candidates[1]
    full = [index for index, row in enumerate(rows) if used <= _filled(row) and not _COMMENT.match(row.cells[0])]
    # Further down, a row that looks like a header is a record that holds only text.
    by_shape = max(candidates[: full[2] if len(full) > 2 else None], key=lambda header: header.likeness)
    by_shape = candidates[_below_details(rows, candidates) or _above_text(rows, candidates, by_shape.index)]
    by_names = max(candidates, key=lambda header: (header.matches, header == by_shape, header.likeness))
    if by_names.index > by_shape.index and by_names.matches < 2 and by_names.likeness <= by_shape.likeness:
        above, row = rows[by_names.index - 1 : by_names.index + 1]
        if row.line == above.line + 1:  # with no gap above it, the one name may as well be a record's value
            return by_shape
    return next((each for each in candidates[: by_names.index] if _is_earlier(rows, each, by_names)), by_names)


def _is_earlier(rows: Sequence[CsvRecord], upper: Header, lower: Header) -> bool:
    """A log that has gained a column has a second header. The records above that one must not pass for titles."""
    if not upper.matches or upper.index + 1 == lower.index or _COMMENT.match(rows[upper.index + 1].cells[0]):
        return False
    old, new = ([folded(cell) for cell in rows[each.index].cells if cell.strip()] for each in (upper, lower))
    return len(old) > 1 and old[0] == new[0] and set(old) <= set(new)


def _below_details(rows: Sequence[CsvRecord], candidates: Sequence[Header]) -> int | None:
    """Lines such as `Site,Lyon` look like a table of two columns, until a gap and a column of values follow."""
    first = next((index for index, row in enumerate(rows) if VALUE.fullmatch(row.cells[0].strip())), 0)
    if first < 2 or candidates[first - 1].likeness < Likeness.FULL or len(_filled(rows[first - 2])) > 2:
        return None
    above, header, record = rows[first - 2 : first + 1]
    is_set_off = above.line + 1 < header.line == record.line - 1
    return first - 1 if is_set_off and all(0 in _values(row) for row in rows[first:-1]) else None


def _above_text(rows: Sequence[CsvRecord], candidates: Sequence[Header], index: int) -> int:
    """A record of text looks more like a header than a header does that has a number, a gap or a `#`."""
    if not index or candidates[index - 1].likeness is Likeness.NONE or any(map(_values, rows[index : index + 2])):
        return index
    above, row = rows[index - 1 : index + 1]
    is_remark = _COMMENT.match(above.cells[0]) and " " in folded(above.cells[0])
    is_as_wide = max(_filled(above)) == max(_filled(row), default=0)
    return index - 1 if is_as_wide and not is_remark and row.line == above.line + 1 else index


def record_above(rows: Sequence[CsvRecord], header: int) -> int | None:
    """The line of a row above the header that has values where the first record has, and not as in `Year,2025`."""
    values = _values(rows[header + 1]) if header + 1 < len(rows) else set()
    for row in rows[:header]:
        if len(_filled(row)) > 1 and (own := _values(row)) <= values and (0 in own or len(own) > 1):
            return row.line + 1
    return None


def rows_of_units(rows: Sequence[CsvRecord], header: int) -> int:
    """How many of the rows below the header give units, where the records have values."""
    if header == 1 and rows[0].cells[0] == _CAMPBELL:
        return min(2, len(rows) - 2)
    if len(rows) < header + 3 or _values(row := rows[header + 1]):
        return 0
    units = [row.cells[column].strip() for column in _values(rows[header + 2]) & _filled(row)]
    is_no_record = any(re.fullmatch(_UNITS, unit) for unit in units) or {cell.strip() for cell in row.cells} == {
        "",
        "-",
    }
    return int(is_no_record and all(unit == "-" or re.fullmatch(_UNITS, unit) for unit in units))


def lacks_row_names(header: CsvRecord, below: Sequence[CsvRecord]) -> bool:
    """R starts each record with a quoted name of its own, and gives that column no title."""
    names = [row.cells[0] for row in below if len(row.cells) == len(header.cells) + 1 and row.text.startswith('"')]
    is_as_in_r = all(map(str.isdigit, names)) or not all(row.text.count('"') >= 2 * len(row.cells) for row in below)
    is_filled = any(row.cells[-1] for row in below)
    return header.text.startswith('"') and len(set(names)) == len(below) > 0 and is_as_in_r and is_filled


def usual_width(rows: Sequence[CsvRecord]) -> int:
    """The width is counted in the last rows, for the lines above a header may outnumber those below it."""
    widths = Counter(len(row.cells) for row in rows[-20:] if not _COMMENT.match(row.cells[0]))
    return max(widths, key=lambda width: (widths[width], width), default=len(rows[-1].cells))


def _used_columns(rows: Sequence[CsvRecord]) -> set[int]:
    width = usual_width(rows)
    return {column for row in rows if len(row.cells) == width for column in _filled(row)}


def _filled(row: CsvRecord) -> set[int]:
    return {column for column, cell in enumerate(row.cells[:_COLUMNS_JUDGED]) if cell.strip()}


def _values(row: CsvRecord) -> set[int]:
    return {column for column in _filled(row) if VALUE.fullmatch(row.cells[column].strip())}


def _matches(row: CsvRecord, wanted: Collection[str]) -> int:
    return sum(not VALUE.fullmatch(cell.strip()) and folded(cell) in wanted for cell in set(row.cells) if wanted)


def _likeness(row: CsvRecord, used: set[int]) -> Likeness:
    filled = _filled(row)
    names = filled - _values(row)
    if not names or 2 * len(filled & used) <= len(used):
        return Likeness.NONE
    return (
        Likeness.FULL if names == filled and used <= names | {0} and not _COMMENT.match(row.cells[0]) else Likeness.SOME
    )
