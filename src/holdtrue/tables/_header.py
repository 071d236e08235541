"""Which of a table's first rows is its header, and which of its names are those that were asked for."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

from holdtrue.tables._records import Record

ROWS_SEARCHED = 200
_COLUMNS_JUDGED = 200
_VALUE = re.compile(r"[-+.]?\d[-+\d\s.,:/TZe]*|true|false", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(?:#\s*[^\s#]|//|```)")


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


@dataclass(frozen=True, slots=True)
class Header:
    index: int
    matches: int  # with the wanted names
    likeness: Likeness


def find_header(rows: Sequence[Record], wanted: Collection[str]) -> Header:
    """The row with the most of the `wanted` names, which are folded, or else the first that has a header's shape."""
    rows = rows[:ROWS_SEARCHED]
    used = _used_columns(rows)
    candidates = [Header(index, _matches(row, wanted), _likeness(row, used)) for index, row in enumerate(rows)]
    full = [index for index, row in enumerate(rows) if used <= _filled(row) and not _COMMENT.match(row.cells[0])]
    # Further down, a row that looks like a header is a record that holds only text.
    by_shape = max(candidates[: full[2] if len(full) > 2 else None], key=lambda header: header.likeness)
    by_names = max(candidates, key=lambda header: (header.matches, header == by_shape, header.likeness))
    if by_names.index > by_shape.index and by_names.matches < 2 and by_names.likeness <= by_shape.likeness:
        above, row = rows[by_names.index - 1 : by_names.index + 1]
        if row.line == above.line + 1:  # with no gap above it, the one name may as well be a record's value
            return by_shape
    return by_names


def usual_width(rows: Sequence[Record]) -> int:
    """Counted at the end, for the lines above a header may outnumber those below it."""
    widths = Counter(len(row.cells) for row in rows[-20:] if not _COMMENT.match(row.cells[0]))
    return max(widths, key=lambda width: (widths[width], width), default=len(rows[-1].cells))


def _used_columns(rows: Sequence[Record]) -> set[int]:
    width = usual_width(rows)
    return {column for row in rows if len(row.cells) == width for column in _filled(row)}


def _filled(row: Record) -> set[int]:
    return {column for column, cell in enumerate(row.cells[:_COLUMNS_JUDGED]) if cell.strip()}


def _matches(row: Record, wanted: Collection[str]) -> int:
    return sum(not _VALUE.fullmatch(cell.strip()) and folded(cell) in wanted for cell in set(row.cells) if wanted)


def _likeness(row: Record, used: set[int]) -> Likeness:
    filled = _filled(row)
    names = {column for column in filled if not _VALUE.fullmatch(row.cells[column].strip())}
    if not names or 2 * len(filled & used) <= len(used):
        return Likeness.NONE
    return (
        Likeness.FULL if names == filled and used <= names | {0} and not _COMMENT.match(row.cells[0]) else Likeness.SOME
    )
