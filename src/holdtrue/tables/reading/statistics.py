"""What a source's records have shown about its fields, for type checks, hints and warnings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from copy import copy
from itertools import islice

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from holdtrue.core import Location, nearest_name
from holdtrue.tables.bytes.encodings import GuessedEncoding
from holdtrue.tables.columns.column import Column, Kind, common_kind
from holdtrue.tables.columns.fields import field_names
from holdtrue.tables.formats.raw_batch import RawBatch
from holdtrue.tables.reading.batch import Chunk
from holdtrue.tables.values.convert import LONG_NUMBER, SAMPLE, SOME_NUMBER, WHERE_REQUIRED, guess_from, wider_guess
from holdtrue.tables.values.numbers import NO_NUMBER
from holdtrue.tables.values.styles import Style

_NAMES_SAMPLE = 20
_LIKE_A_NUMBER = re.compile(r"[-+($€£]*\d[\d.,'\s]*[-)%€]?")


class ColumnStatistics(Struct):
    records: int = 0
    kinds: dict[str, Kind] = field(default_factory=dict)
    missing: Counter[str] = field(default_factory=Counter)
    found: set[str] = field(default_factory=set)  # the wanted fields that some record has
    names: dict[str, None] = field(default_factory=dict)  # the fields of the first records, for hints
    headers: dict[str, tuple[tuple[str, ...], set[str]]] = field(default_factory=dict)  # by file: all, and wanted
    why_text: dict[str, tuple[Kind, str]] = field(default_factory=dict)  # what a column was, until which cell
    lookalikes: dict[str, tuple[Kind, str]] = field(default_factory=dict)  # what a column of text may stand for
    unseen: dict[str, str] = field(default_factory=dict)  # by column: a warning of what a reader would overlook
    numberless: set[str] = field(default_factory=set)  # the columns in which a batch had only NA and the like
    losses: dict[str, None] = field(default_factory=dict)
    guessed: dict[str, GuessedEncoding] = field(default_factory=dict)  # by file

    def copy(self) -> ColumnStatistics:
        return ColumnStatistics(**{name: copy(value) for name, value in asdict(self).items()})

    def note_batch(self, raw: RawBatch, file: str) -> None:
        self.found.update(raw.columns)
        self.losses |= dict.fromkeys(raw.losses)
        if raw.guessed:
            self.guessed[file] = raw.guessed
        if raw.header is not None:
            self.headers[file] = raw.header, set(raw.columns)
            self.names |= dict.fromkeys([*raw.header, *raw.nested])
        if raw.size and (not self.names or not (self.records or raw.header)):
            for record in raw.stored.take(np.arange(min(raw.size, _NAMES_SAMPLE))).decode():
                self.names |= dict.fromkeys(field_names(record))

    def note_column(self, name: str, column: Column) -> None:
        self.kinds[name] = common_kind(self.kinds.get(name, Kind.EMPTY), column.kind)
        self.missing[name] += column.count_missing()

    def note_text(self, name: str, kind: Kind, cells: Column, style: Style, chunk: Chunk) -> None:
        """A CSV column that was of `kind` has become text, through one of these cells."""
        first = cells.slice(0, min(SAMPLE, len(cells))).tolist()
        if kind is Kind.EMPTY and all(cell and guess_from([cell], style) is Kind.TEXT for cell in first):
            return
        values = cells.tolist()
        if kind in (Kind.EMPTY, SOME_NUMBER):  # the odd cell may be the very first, as in a row of units
            telling = (cell for cell in values if cell is not None and cell.strip().lower() not in NO_NUMBER)
            guesses = Counter(guess_from([cell], style) for cell in islice(telling, SAMPLE))
            usual = max((guess for guess in guesses if guess is not Kind.TEXT), key=guesses.__getitem__, default=kind)
            kind = usual if 2 * guesses[Kind.TEXT] <= guesses.total() else kind
        for index, cell in enumerate(values):
            if (wider := wider_guess(kind, guess_from([cell], style))) is Kind.TEXT:
                if kind not in (Kind.EMPTY, SOME_NUMBER):
                    self.why_text[name] = (
                        Kind.FLOAT if kind is LONG_NUMBER else kind,
                        f"{cell!r:.40} at {chunk.location(index)} makes column {name!r} text",
                    )
                return
            kind = wider

    def note_currencies(self, name: str, signs: Collection[str]) -> None:
        if len(signs) > 1:
            self.why_text.setdefault(name, (Kind.FLOAT, f"amounts in {' and '.join(signs)} make column {name!r} text"))

    def note_looks(self, name: str, cells: Column) -> None:
        if cells.kind is Kind.TEXT:
            self._note_unseen(name, cells)
            self._note_lookalike(name, cells)

    def _note_lookalike(self, name: str, cells: Column) -> None:
        sample = [cell.strip() for cell in cells.slice(0, min(SAMPLE, len(cells))).tolist() if cell]
        words = [cell for cell in sample if cell.lower() in WHERE_REQUIRED]
        for kind, alike in ((Kind.BOOL, words), (Kind.FLOAT, list(filter(_LIKE_A_NUMBER.fullmatch, sample)))):
            if 2 * len(alike) > len(sample):
                self.lookalikes.setdefault(name, (kind, f"column {name!r} holds text such as {alike[0]!r:.40}"))

    def _note_unseen(self, name: str, cells: Column) -> None:
        """Text is compared as it is written, since a rule may be looking for just such faults."""
        if name in self.unseen or not len(cells.text.used_bytes()):
            return
        text = cells.text
        starts, stops = text.offsets[:-1], text.offsets[1:]
        padded = (text.data.take(starts, mode="clip") == ord(" ")) | (text.data.take(stops - 1) == ord(" "))
        for index in np.flatnonzero(padded & (starts < stops) & cells.present())[:1].tolist():
            (cell,) = text.slice(index, index + 1).tolist()
            fault = "starts or ends with a space, and is compared as it is written"
            self.unseen[name] = f"{cell!r:.40} in column {name!r} {fault}"

    def note_stray_time(self, name: str, place: Location | None) -> None:
        opening = f"the time column {name!r} has a time on 1970-01-01, far from the others"
        if not any(warning.startswith(opening) for warning in self.losses):
            self.losses[f"{opening}{f', at {place}' if place else ''}; a number is read as the time since then"] = None

    def warnings(self, wanted: Collection[str]) -> Iterator[str]:
        for file, (header, had) in self.headers.items():
            for name in sorted(self.found.intersection(wanted) - had):
                if name.rpartition(".")[0] not in had:
                    nearest = nearest_name(name, header)
                    instead = f" (it has {nearest!r})" if nearest else ""
                    yield f"{file} has no column {name!r}{instead}, so the field is missing in all its records"
        for name, (kind, cause) in self.why_text.items():
            # Text still compares and has a truth, so no type error would give these two away.
            if kind in (Kind.BOOL, Kind.TIME) and name in wanted:
                yield f"{cause}, though other cells are of type {kind.value}"
        for name in sorted(self.numberless.intersection(wanted)):
            if self.kinds.get(name) is Kind.EMPTY:
                yield f"column {name!r} has only NA or the like, which is read as missing; if it is text, set types="
        yield from (warning for name, warning in self.unseen.items() if name in wanted)
        yield from self.losses
