"""Finding each column's style, wherever in the input it shows."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from holdtrue.tables._column import NUMERIC, Column, Kind
from holdtrue.tables._convert import SAMPLE, guess_from, infer
from holdtrue.tables._dates import UNORDERED
from holdtrue.tables._inputs import Input, Request, read_again
from holdtrue.tables._numbers import EITHER_WAY
from holdtrue.tables._piece import Piece
from holdtrue.tables._styles import DATE_ORDER, DECIMAL, UNSETTLED, Style, readings, usual_style
from holdtrue.tables._text import Text
from holdtrue.tables._times import Clock

Key: TypeAlias = tuple[str, str]  # a column and an option
Records: TypeAlias = Sequence[Mapping[str, Any]]
_RECORDS_BESIDE = 200
_DATE_WITH_POINTS = re.compile(rb"(?<![\d.])\d\d?\.\d\d?\.(?:\d{4}\b|\d\d \d\d?:)")


@dataclass(frozen=True, slots=True)
class Clues:
    """What some cells of a column show."""

    option: str
    shown: Style = None  # by the first cell that only one style fits
    in_doubt: bool = False  # none did, and a cell reads two ways
    usual: Style = None  # for that cell


def clues_in(piece: Piece, name: str, declared: Kind | None) -> Clues | None:
    """None unless the column's cells are text that stands for numbers or times."""
    column = piece.columns.get(name)
    if column is None or declared in (Kind.TEXT, Kind.BOOL) or column.kind not in (Kind.TEXT, Kind.OBJECT):
        return None
    if column.kind is Kind.OBJECT:
        texts = Text.of([cell for cell in column.tolist() if isinstance(cell, str) and cell.isprintable()])
    else:
        texts = column.text if column.status is None else column.text.take(np.flatnonzero(column.present()))
    sample = texts.slice(0, SAMPLE).tolist()
    if declared is None:
        return _clues(guess_from(sample), piece, name, sample, texts)
    is_numeric = declared is not Kind.TIME or any(readings(cell, DECIMAL) for cell in sample[:8])
    return _clues(Kind.FLOAT if is_numeric else Kind.TIME, piece, name, sample, texts)


def _clues(kind: Kind, piece: Piece, name: str, sample: list[str], texts: Text | None) -> Clues | None:
    if kind not in (*NUMERIC, Kind.TIME):
        return None
    clues = Clues(DATE_ORDER if kind is Kind.TIME else DECIMAL)
    if clues.option == DECIMAL and name in piece.marks:
        return Clues(DECIMAL, piece.marks[name])
    separator = _separator(piece)
    may_group_by_points = separator == ";" or (separator != "," and _suggests_points_between_thousands(piece, sample))
    for cell in _telling_dates(texts or Text.of(sample)) if kind is Kind.TIME else _telling_numbers(sample, texts):
        found = readings(cell, clues.option)
        if len(found) == 1:
            return Clues(clues.option, next(iter(found)))
        if len(set(found.values())) > 1:
            usual = usual_style(cell, clues.option)
            if usual == "." and separator == ",":  # whoever writes decimal commas does not part cells with commas
                return Clues(clues.option, usual)
            usual = None if usual == "." and may_group_by_points else usual
            clues = Clues(clues.option, None, True, usual if clues.usual == usual or not clues.in_doubt else None)
    return clues


def _separator(piece: Piece) -> str:
    """Numbers typed as text into a workbook may be from anywhere, like those between semicolons."""
    return "," if piece.layout is None else ";" if piece.layout.format == "xlsx" else piece.layout.dialect.separator


def _suggests_points_between_thousands(piece: Piece, sample: list[str]) -> bool:
    """Those who write 13.03.2025 may mean thousands by 1.200, and no format of fractions gives 1.200 beside 950."""
    cells = [cell.strip() for cell in sample]
    if any(map(str.isdigit, cells)) and any("." in cell and cell.endswith("0") for cell in cells):
        return True
    first = piece.stored.take(np.arange(min(piece.size, 1))).as_written()
    return any(map(_DATE_WITH_POINTS.search, first))


def _telling_numbers(sample: list[str], texts: Text | None) -> Iterator[str]:
    """The cells that can show something, in order. Most columns show it at once."""
    yield from (cell for cell in sample if "." in cell or "," in cell)
    if texts is not None and ((texts.used_bytes() | 2) == ord(".")).any():  # a point or a comma
        either_way = texts.matching(EITHER_WAY)
        telling = texts.matching("[.,]") & ~either_way
        for mark in ("[.]", ","):
            telling[np.flatnonzero(either_way & texts.matching(mark))[:1]] = True
        yield from texts.take(np.flatnonzero(telling)).distinct()[0].tolist()


def _telling_dates(texts: Text) -> list[str]:
    starts = texts.offsets[:-1]
    is_long = len(texts) and texts.sizes().min() > 4
    if is_long and (texts.data[starts + 4] == ord("-")).all() and (texts.data[starts + 2] >= ord("0")).all():
        return []  # the year comes first
    texts = texts.take(np.flatnonzero(texts.matching(UNORDERED)))
    return texts.through("replace_substring_regex", pattern=f"{UNORDERED}.*", replacement=r"\1").distinct()[0].tolist()


class Styles:
    """The styles of one source's columns. Each file may have its own."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._inputs: Sequence[Input] = ()  # the one that is being read, and then the others
        self.settled: dict[Key, Style] = {}  # in this input
        self._elsewhere: dict[Key, Style] = {}  # in the other inputs

    def copy(self) -> Styles:
        other = Styles(self._request)
        other.settled, other._elsewhere = dict(self.settled), dict(self._elsewhere)
        return other

    def differ_from(self, other: Styles) -> bool:
        return any(other.settled.get(key, style) != style for key, style in self.settled.items())

    def begin(self, source: Input, inputs: Sequence[Input], *, goes_on: bool = False) -> None:
        """`source` is read next. If it `goes_on` from the last, it is only a further batch of the same feed."""
        self._inputs = [source, *(other for other in inputs if other is not source)]
        if not goes_on:
            self._elsewhere |= {key: style for key, style in self.settled.items() if style != UNSETTLED}
            self.settled = {}

    def end(self) -> None:
        self._inputs = ()  # they may be large

    def likely(self, clues: Clues | None) -> Style:
        """From one piece alone, and so on any thread. It is seldom other than what `settle` says."""
        return (getattr(self._request.conventions, clues.option) or clues.shown or clues.usual) if clues else None

    def settle(self, piece: Piece, clues: Mapping[str, Clues | None], declared: Mapping[str, Kind]) -> dict[str, Style]:
        """The pieces come in order. If this one leaves columns in doubt, the input is read ahead, once for them all."""
        telling = {
            (name, own.option): own
            for name, own in clues.items()
            if own and (own.shown or own.in_doubt) and not getattr(self._request.conventions, own.option)
        }
        for key, own in telling.items():
            if own.shown and self.settled.get(key) in (None, UNSETTLED):
                self.settled[key] = own.shown
        self.settled |= self._search(self._inputs[:1], telling.keys() - self.settled.keys(), declared)
        if doubts := [key for key in telling if key not in self.settled]:
            unsought = set(doubts) - self._elsewhere.keys()
            self._elsewhere |= dict.fromkeys(unsought) | self._search(self._inputs[1:], unsought, declared)
            beside = {option: _beside(piece, option) for option in {option for _, option in doubts}}
            for key in doubts:
                self.settled[key] = self._elsewhere[key] or beside[key[1]] or telling[key].usual or UNSETTLED
        return {name: self.likely(own) for name, own in clues.items()} | {key[0]: self.settled[key] for key in telling}

    def _search(self, inputs: Iterable[Input], keys: set[Key], declared: Mapping[str, Kind]) -> dict[Key, Style]:
        found: dict[Key, Style] = {}
        if not keys:
            return found
        fields = {*self._request.fields, *(name for name, _ in keys)}
        with closing(_pieces(inputs, replace(self._request, fields=fields, whole_records=False))) as pieces:
            for piece in pieces:
                for name, option in keys - found.keys():
                    clues = clues_in(piece, name, declared.get(name))
                    if clues and clues.option == option and clues.shown:
                        found[name, option] = clues.shown
                    elif name not in declared and _is_text(piece.columns.get(name)):
                        found[name, option] = "." if option == DECIMAL else "dmy"  # either way, it will be text
                if len(found) == len(keys):
                    break
        return found

    def at_a_glance(self, piece: Piece, records: Records) -> dict[str, tuple[Kind, Style]]:
        """The kind and style of every column, from a few records. It does for those that are only ever shown."""
        found, clues = {}, _clues_by_column(piece, records)
        agreed = {option: _agreed(clues, piece, option) for option in (DECIMAL, DATE_ORDER)}
        for name, own in clues.items():
            style = self.likely(own)
            if own and own.in_doubt and not getattr(self._request.conventions, own.option):
                style = agreed[own.option] or own.usual or UNSETTLED
            found[name] = guess_from((record.get(name) for record in records), style), style
        return found


def _beside(piece: Piece, option: str) -> Style:
    """What the other columns show in the first records."""
    records = piece.stored.take(np.arange(min(piece.size, _RECORDS_BESIDE))).decode() if piece.untyped else []
    return _agreed(_clues_by_column(piece, records), piece, option)


def _clues_by_column(piece: Piece, records: Records) -> dict[str, Clues | None]:
    columns = {name: [cell for record in records if (cell := record.get(name))] for name in piece.header or ()}
    return {name: _clues(guess_from(cells), piece, name, cells, None) for name, cells in columns.items()}


def _agreed(clues: Mapping[str, Clues | None], piece: Piece, option: str) -> Style:
    by_people = (each for name, each in clues.items() if each and name not in piece.marks)
    shown = {each.shown for each in by_people if each.option == option and each.shown}
    return shown.pop() if len(shown) == 1 else None


def _pieces(inputs: Iterable[Input], request: Request) -> Generator[Piece, None, None]:
    for source in filter(None, map(read_again, inputs)):
        with closing(task() for task in source.pieces(request)) as pieces:
            yield from pieces


def _is_text(column: Column | None) -> bool:
    """In every style."""
    return column is not None and column.kind is Kind.TEXT and infer(column, Clock())[0] is Kind.TEXT
