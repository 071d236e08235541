"""The first pass. Workers read every part once, and the driver adds up what they saw.

That gives what a slice cannot learn alone: each part's row and line numbers and times, and the columns' final types.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from holdtrue.core._errors import DataError
from holdtrue.core._finding import Location
from holdtrue.core._jit.kernel import CompileMode, should_compile
from holdtrue.core._workers import Workers
from holdtrue.rules._cluster.pool import Pool
from holdtrue.tables._census import Census
from holdtrue.tables._column import Kind, common_kind
from holdtrue.tables._convert import wider_guess
from holdtrue.tables._cuts import Breaks, Outline, breaks_in, may_be_cut, outline_of
from holdtrue.tables._inputs import Request
from holdtrue.tables._reader import BadRecord
from holdtrue.tables._slices import File, Part, PartReader
from holdtrue.tables._text import Array
from holdtrue.tables._typing import Inference, Schema

_PART_SIZES = (1 << 20, 16 << 20)  # bytes
_WORTH_COMPILING = 4 << 20
_PARTS_PER_WORKER = 16
_TIMES_PER_BATCH = 16


@dataclass(frozen=True)
class Reading:
    """How to read a source."""

    schema: Schema
    request: Request
    jobs: int
    stops: bool = False  # at the first bad record
    types: Inference | None = None  # what other parts have shown

    def reader(self, on_bad: Callable[[BadRecord], None] = lambda _: None) -> PartReader:
        reader = PartReader(self.schema, self.request, on_bad)
        if self.types:
            _widen(reader.inference, self.types)
        return reader


@dataclass(frozen=True, slots=True)
class Stretch:
    """A part that has records, with their times."""

    part: Part
    records: int
    earliest: int
    latest: int
    in_order: bool


@dataclass
class Surveyed:
    """One source."""

    reading: Reading  # with the final types
    census: Census
    stretches: list[Stretch] = field(default_factory=list)
    # A few times from each batch, and how many bytes each stands for.
    samples: list[tuple[Array, float]] = field(default_factory=list)


@dataclass
class _Seen:
    """What one part holds."""

    part: Part
    census: Census
    types: Inference
    numbered: int = 0
    lines: int = 0
    bad: list[BadRecord] = field(default_factory=list)
    header: bytes = b""  # above its bad records
    samples: list[Array] = field(default_factory=list)
    in_order: bool = True
    error: DataError | None = None


def settled_mode(mode: CompileMode, *, large: bool) -> CompileMode:
    """A worker sees too little of the data to tell whether it is `large`."""
    return "always" if should_compile(mode, large=large) else mode


class _Stop(Exception):
    pass


def _look_at(reading: Reading, part: Part) -> _Seen:
    def on_bad(record: BadRecord) -> None:
        seen.bad.append(record)
        if reading.stops:
            raise _Stop

    reader = reading.reader(on_bad)
    seen = _Seen(part, reader.census, reader.inference)
    try:
        with closing(Workers(reading.jobs)) as workers, closing(reader.read(part, workers)) as batches:
            for batch in batches:
                if (times := batch.times) is not None:
                    in_order = bool((times[1:] >= times[:-1]).all())
                    seen.in_order &= in_order and not (seen.samples and seen.samples[-1][-1] > times[0])
                    chosen = np.linspace(0, len(times) - 1, _TIMES_PER_BATCH).round().astype(np.int64)
                    seen.samples.append((times if in_order else np.sort(times))[chosen])
    except _Stop:
        pass
    except DataError as error:
        seen.error = error
    seen.numbered, seen.lines = reader.numbered - part.rows_before, reader.input.line_count
    seen.header = reader.header_of_bad_records
    return seen


def _breaks(job: tuple[Outline, range]) -> Breaks:
    return breaks_in(*job)


def _widen(types: Inference, more: Inference) -> None:
    types.kinds |= {name: wider_guess(types.kinds.get(name, Kind.EMPTY), kind) for name, kind in more.kinds.items()}
    types.unread = more.unread | types.unread


class Survey:
    """`on_bad` hears of each bad record in order, when `census` covers the records up to it. It may raise."""

    def __init__(
        self,
        reading: Reading,
        pool: Pool,
        census: Census,
        *,
        on_bad: Callable[[BadRecord], None],
        on_note: Callable[[str], None],
        on_progress: Callable[[int, int, int], None],
    ) -> None:
        self._reading, self._pool, self._census = reading, pool, census
        self._on_bad, self._on_note, self._on_progress = on_bad, on_note, on_progress
        self._seen: list[_Seen] = []  # with their parts in place
        self._header = b""  # the last that was written above bad records

    def of(self, files: Sequence[File]) -> Surveyed:
        outlines = list(self._pool.in_batches(partial(outline_of, request=self._reading.reader().request), files))
        request, large = self._reading.request, sum(outline.size for outline in outlines) >= _WORTH_COMPILING
        request = replace(request, compile=settled_mode(request.compile, large=large))
        self._reading = replace(self._reading, request=request)
        parts = list(self._cut(outlines))
        all_parts = [part for of_file in parts for part in of_file]
        with closing(self._pool.in_batches(partial(_look_at, self._reading), all_parts)) as looks:
            progress = self._with_progress(looks, sum(part.size for part in all_parts))
            for outline, of_file in zip(outlines, parts, strict=True):
                self._take_file(outline, islice(progress, len(of_file)))
        surveyed = Surveyed(replace(self._reading, types=self._final_types()), self._census)
        for seen in self._seen:
            self._census.records += seen.census.records
            self._census.missing.update(seen.census.missing)
            self._census.found |= seen.census.found
            for name, kind in seen.census.kinds.items():
                self._census.kinds[name] = common_kind(self._census.kinds.get(name, Kind.EMPTY), kind)
            if seen.census.records:
                times = np.concatenate(seen.samples or [np.zeros(1, np.int64)])
                earliest, latest = int(times.min()), int(times.max())
                surveyed.stretches.append(Stretch(seen.part, seen.census.records, earliest, latest, seen.in_order))
                surveyed.samples.append((times, seen.part.size / len(times)))
        return surveyed

    def _cut(self, outlines: Sequence[Outline]) -> Iterator[list[Part]]:
        smallest, largest = _PART_SIZES
        total = sum(outline.size for outline in outlines)
        size = min(max(total // (self._pool.size * _PARTS_PER_WORKER), smallest), largest)
        jobs = [(outline, stretch) for outline in outlines for stretch in outline.stretches(size)]
        breaks = iter(list(self._pool.in_batches(_breaks, jobs)))
        for outline in outlines:
            if outline.obstacle and outline.size > max(size, total // self._pool.size):
                self._on_note(f"{outline.file.name} is read whole by each worker that needs it: {outline.obstacle}")
            yield outline.parts(size, islice(breaks, len(outline.stretches(size))))

    def _with_progress(self, looks: Iterator[_Seen], total: int) -> Iterator[_Seen]:
        done = records = 0
        for seen in looks:
            done, records = done + seen.part.size, records + seen.census.records
            self._on_progress(done, total, records)
            yield seen

    def _take_file(self, outline: Outline, looks: Iterator[_Seen]) -> None:
        trusted: list[_Seen] = []
        for seen in looks:
            torn = any(may_be_cut(record.reason) for record in seen.bad)
            mixed = any(seen.types.styles.differ_from(earlier.types.styles) for earlier in trusted)
            if seen.part.extent is not None and (torn or mixed or seen.error):
                list(looks)
                # Only the whole file shows whether the fault is its own, and on which line.
                trusted = list(self._pool.map(partial(_look_at, self._reading), [outline.whole]))
                if not (trusted[0].error or (self._reading.stops and trusted[0].bad)):
                    cause = "it has stray quotes" if torn else "its parts cannot be understood apart"
                    self._on_note(f"{outline.file.name} is read whole by each worker that needs it: {cause}")
                break
            trusted.append(seen)
            if self._reading.stops and seen.bad:
                break
        lines = 0
        for seen in trusted:
            self._take_part(seen, lines)
            lines += seen.lines

    def _take_part(self, seen: _Seen, lines: int) -> None:
        rows = self._seen[-1].part.rows_before + self._seen[-1].numbered if self._seen else 0
        seen.part = replace(seen.part, rows_before=rows, lines_before=lines)
        census = self._census
        # As in one pass, the names in JSON records are those of the first few.
        census.names |= seen.census.names if seen.census.headers or not census.names else {}
        census.headers |= seen.census.headers
        census.unseen = seen.census.unseen | census.unseen
        census.losses |= seen.census.losses
        census.found |= seen.census.found & {self._reading.schema.time}
        if seen.bad and seen.header == self._header:
            seen.bad[0] = replace(seen.bad[0], text=seen.bad[0].text.removeprefix(seen.header))
        self._header = seen.header if seen.bad else self._header
        for record in seen.bad:
            place = record.location
            place = Location(place.file, place.line + lines) if place and place.line else place
            self._on_bad(replace(record, row=record.row + rows, location=place))
        if seen.error:
            raise seen.error
        seen.bad = []
        self._seen.append(seen)

    def _final_types(self) -> Inference:
        """Parts that took a CSV column for another type have counted it wrongly, and are read again."""
        final = self._reading.reader().inference
        for seen in self._seen:
            self._find_why_text(seen, final)
            _widen(final, seen.types)
        mistaken = [at for at, seen in enumerate(self._seen) if _is_mistaken(seen.types, final.kinds)]
        again = partial(_look_at, replace(self._reading, types=final))
        looks = self._pool.in_batches(again, [self._seen[at].part for at in mistaken])
        for at, seen in zip(mistaken, looks, strict=True):
            self._seen[at].census = seen.census
        return final

    def _find_why_text(self, seen: _Seen, earlier: Inference) -> None:
        """The cell that made a column text can be found only with the type that it had until then."""
        for name, kind in seen.types.kinds.items():
            before = earlier.kinds.get(name, Kind.EMPTY)
            turned = before is not Kind.TEXT and wider_guess(before, kind) is Kind.TEXT
            if turned and (before is not Kind.EMPTY or name in seen.census.why_text):
                (again,) = self._pool.map(partial(_look_at, replace(self._reading, types=earlier)), [seen.part])
                self._census.why_text |= again.census.why_text
                return


def _is_mistaken(types: Inference, final: Mapping[str, Kind]) -> bool:
    return types.revised or any(kind not in (Kind.EMPTY, final[name]) for name, kind in types.kinds.items())
