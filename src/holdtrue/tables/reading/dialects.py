"""Finding each column's style, wherever in the input it shows."""

from __future__ import annotations

import re
from collections.abc import Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from holdtrue.core import replace
from holdtrue.tables.columns.column import Column, Kind
from holdtrue.tables.columns.text import Text
from holdtrue.tables.formats.raw_batch import Input, RawBatch, Request
from holdtrue.tables.values.convert import NUMBERS, SAMPLE, guess_from, infer, without_marks
from holdtrue.tables.values.dates import UNORDERED
from holdtrue.tables.values.numbers import EITHER_WAY
from holdtrue.tables.values.styles import DATE_ORDER, DECIMAL, UNSETTLED, Style, readings, usual_style
from holdtrue.tables.values.times import Clock

Key: TypeAlias = tuple[str, str]  # a column and an option
Records: TypeAlias = Sequence[Mapping[str, Any]]
_RECORDS_BESIDE = 200
_DATE_WITH_POINTS = re.compile(rb"(?<![\d.])\d\d?\.\d\d?\.(?:\d{4}\b|\d\d \d\d?:)")


class DialectHints(Struct, frozen=True):
    """What some cells of a column show."""

    option: str
    shown: Style = None  # by the first cell that only one style fits
    is_ambiguous: bool = False  # none did, and a cell reads two ways
    usual: Style = None  # for that cell


def hints_in(raw: RawBatch, name: str, declared: Kind | None) -> DialectHints | None:
    """What a column shows of its style, or None unless its cells stand for numbers or times."""
    column = raw.columns.get(name)
    if mark := raw.parsed.get(name) if declared not in (Kind.TEXT, Kind.BOOL) else None:
        return DialectHints(DECIMAL, mark)
    if column is None or declared in (Kind.TEXT, Kind.BOOL) or column.kind not in (Kind.TEXT, Kind.OBJECT):
        return None
    if column.kind is Kind.OBJECT:
        texts = Text.of([cell for cell in column.tolist() if isinstance(cell, str) and cell.isprintable()])
    else:
        texts = column.text if column.status is None else column.text.take(np.flatnonzero(column.present()))
    sample = texts.slice(0, SAMPLE).tolist()
    if declared is None:
        return _hints(guess_from(sample), raw, name, sample, texts)
    is_numeric = declared is not Kind.TIME or any(readings(cell, DECIMAL) for cell in sample[:8])
    return _hints(Kind.FLOAT if is_numeric else Kind.TIME, raw, name, sample, texts)


def _hints(kind: Kind, raw: RawBatch, name: str, sample: list[str], texts: Text | None) -> DialectHints | None:
    if kind not in (*NUMBERS, Kind.TIME):
        return None
    hints = DialectHints(DATE_ORDER if kind is Kind.TIME else DECIMAL)
    if hints.option == DECIMAL and name in raw.marks:
        return DialectHints(DECIMAL, raw.marks[name])
    separator = _separator(raw)
    may_group_by_points = separator == ";" or (separator != "," and _suggests_points_between_thousands(raw, sample))
    for cell in _telling_dates(texts or Text.of(sample)) if kind is Kind.TIME else _telling_numbers(sample, texts):
        found = readings(cell, hints.option)
        if len(found) == 1:
            return DialectHints(hints.option, next(iter(found)))
        if len(set(found.values())) > 1:
            usual = usual_style(cell, hints.option)
            if usual == "." and separator == ",":  # whoever writes decimal commas does not part cells with commas
                return DialectHints(hints.option, usual)
            usual = None if usual == "." and may_group_by_points else usual
            hints = DialectHints(
                hints.option, None, True, usual if hints.usual == usual or not hints.is_ambiguous else None
            )
    return hints


def _separator(raw: RawBatch) -> str:
    """Numbers typed as text into a workbook may be from anywhere, like those between semicolons."""
    return "," if raw.layout is None else ";" if raw.layout.format == "xlsx" else raw.layout.dialect.separator


def _suggests_points_between_thousands(raw: RawBatch, sample: list[str]) -> bool:
    """Those who write 13.03.2025 may mean thousands by 1.200, and no format of fractions gives 1.200 beside 950."""
    cells = [cell.strip() for cell in sample]
    if any(map(str.isdigit, cells)) and any("." in cell and cell.endswith("0") for cell in cells):
        return True
    first = raw.stored.take(np.arange(min(raw.size, 1))).as_written()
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
    colons = np.append(np.flatnonzero(texts.used_bytes() == ord(":")) + texts.offsets[0], texts.offsets[-1])
    texts, _ = Text.between(
        texts.data, starts, np.minimum(colons[colons.searchsorted(starts)], texts.offsets[1:])
    ).distinct()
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

    def __getstate__(self) -> dict[str, Any]:
        """Each batch that a cluster sends on refers to this, and must not take a list of all the files along."""
        return vars(self) | {"_inputs": ()}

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

    def likely(self, hints: DialectHints | None) -> Style:
        """Guess a style from one raw batch alone, and so on any thread. `settle` seldom says otherwise."""
        if hints is None:
            return None
        # Reading dates in the wrong order and then again is far quicker than refusing each.
        for_now = "dmy" if hints.is_ambiguous and hints.option == DATE_ORDER else None
        return getattr(self._request.conventions, hints.option) or hints.shown or hints.usual or for_now

    def settle(
        self, raw: RawBatch, hints: Mapping[str, DialectHints | None], declared: Mapping[str, Kind]
    ) -> dict[str, Style]:
        """Batches come in order. If this one leaves columns ambiguous, the input is read ahead, once for them all."""
        telling = {
            (name, own.option): own
            for name, own in hints.items()
            if own and (own.shown or own.is_ambiguous) and not getattr(self._request.conventions, own.option)
        }
        for key, own in telling.items():
            if own.shown and self.settled.get(key) in (None, UNSETTLED):
                self.settled[key] = own.shown
        self.settled |= self._search(self._inputs[:1], telling.keys() - self.settled.keys(), declared)
        if ambiguous := [key for key in telling if key not in self.settled]:
            unsought = set(ambiguous) - self._elsewhere.keys()
            self._elsewhere |= dict.fromkeys(unsought) | self._search(self._inputs[1:], unsought, declared)
            beside = {option: _beside(raw, option) for option in {option for _, option in ambiguous}}
            for key in ambiguous:
                self.settled[key] = self._elsewhere[key] or beside[key[1]] or telling[key].usual or UNSETTLED
        return {name: self.likely(own) for name, own in hints.items()} | {key[0]: self.settled[key] for key in telling}

    def _search(self, inputs: Iterable[Input], keys: set[Key], declared: Mapping[str, Kind]) -> dict[Key, Style]:
        found: dict[Key, Style] = {}
        if not keys:
            return found
        fields = {*self._request.fields, *(name for name, _ in keys)}
        with closing(_raw_batches(inputs, replace(self._request, fields=fields, whole_records=False))) as raw_batches:
            for raw in raw_batches:
                for name, option in keys - found.keys():
                    hints = hints_in(raw, name, declared.get(name))
                    if hints and hints.option == option and hints.shown:
                        found[name, option] = hints.shown
                    elif name not in declared and _is_text(raw.columns.get(name)):
                        found[name, option] = "." if option == DECIMAL else "dmy"  # either way, it will be text
                if len(found) == len(keys):
                    break
        return found

    def at_a_glance(self, raw: RawBatch, records: Records) -> dict[str, tuple[Kind, Style]]:
        """The kind and style of each column that no rule reads, from a few records."""
        found, hints = {}, _hints_by_column(raw, records, raw.columns)
        agreed = cache(lambda option: _agreed(_hints_by_column(raw, records), raw, option))
        for name, own in hints.items():
            style = self.likely(own)
            if own and own.is_ambiguous and not getattr(self._request.conventions, own.option):
                style = agreed(own.option) or own.usual or UNSETTLED
            found[name] = guess_from((record.get(name) for record in records), style), style
        return found


def _beside(raw: RawBatch, option: str) -> Style:
    """What the other columns show in the first records."""
    records = raw.stored.take(np.arange(min(raw.size, _RECORDS_BESIDE))).decode() if raw.untyped else []
    return _agreed(_hints_by_column(raw, records), raw, option)


def _hints_by_column(raw: RawBatch, records: Records, but: Container[str] = ()) -> dict[str, DialectHints | None]:
    names = (name for name in raw.header or () if name not in but)
    columns = {name: [cell for record in records if (cell := record.get(name))] for name in names}
    return {name: _hints(guess_from(cells), raw, name, cells, None) for name, cells in columns.items()}


def _agreed(hints: Mapping[str, DialectHints | None], raw: RawBatch, option: str) -> Style:
    by_people = (each for name, each in hints.items() if each and name not in raw.marks)
    shown = {each.shown for each in by_people if each.option == option and each.shown}
    return shown.pop() if len(shown) == 1 else None


def _raw_batches(inputs: Iterable[Input], request: Request) -> Generator[RawBatch, None, None]:
    for source in filter(None, (each.again() for each in inputs)):
        with closing(task() for task in source.raw_batches(request)) as raw_batches:
            yield from (without_missing(raw, request.conventions.missing) for raw in raw_batches)


def without_missing(raw: RawBatch, marks: Sequence[str] | None) -> RawBatch:
    return (
        replace(raw, columns={n: without_marks(column, marks) for n, column in raw.columns.items()}) if marks else raw
    )


def _is_text(column: Column | None) -> bool:
    """A column is text only if no decimal mark or date order makes it a number or a time."""
    return column is not None and column.kind is Kind.TEXT and infer(column, Clock())[0] is Kind.TEXT
