"""The first pass. Workers read every part once, and the driver adds up what they saw.

That gives what a slice cannot learn alone: each part's row and line numbers and times, and the columns' final types.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from holdtrue.core import Location, UsageError, Workers, replace
from holdtrue.rules.cluster.pool import Pool
from holdtrue.rules.cluster.reading import UNPLACED, Reading, Seen, look_at, settled_mode
from holdtrue.rules.engine.skipped import SkippedRecord
from holdtrue.tables import (
    UNREAD_SAMPLE,
    Array,
    BadRecord,
    Batch,
    Breaks,
    ColumnStatistics,
    Inference,
    Kind,
    Outline,
    Part,
    breaks_in,
    common_kind,
    joined,
    may_be_cut,
    outline_of,
    wider_guess,
)

_PART_SIZES = (1 << 20, 16 << 20)  # bytes
_WORTH_COMPILING = 4 << 20
_PARTS_PER_WORKER = 16
_AT_CLOCK_CHANGE = "a part begins or ends at an hour that the clocks repeat"


@dataclass(frozen=True, slots=True)
class Stretch:
    """A part that has records, with their times."""

    part: Part
    records: int
    earliest: int
    latest: int
    in_order: bool


@dataclass(frozen=True)
class Surveyed:
    reading: Reading  # with the final types
    stretches: list[Stretch]
    samples: list[Array]  # some times from each stretch
    skipped: Sequence[SkippedRecord] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of its fields, over all parts

    def between(self, start: int, stop: int) -> Surveyed:
        return replace(
            self, stretches=[s for s in self.stretches if s.latest >= start and s.earliest < stop], samples=[]
        )

    def batches(self, name: str, workers: Workers) -> Generator[Batch, None, None]:
        """Read the stretches of the source `name` again, in the order of the files."""
        unread, retyped = sum(stretch.records for stretch in self.stretches), False
        for part in joined(stretch.part for stretch in self.stretches):
            reader = self.reading.reader()
            yield from reader.read(part, workers)
            unread, retyped = unread - reader.statistics.records, retyped or reader.inference.revised
        if unread or retyped:
            raise UsageError(f"the data of {name!r} changed while it was being read")

    @property
    def size(self) -> int:
        return sum(stretch.part.size for stretch in self.stretches)


@dataclass
class Survey:
    """It fills in `statistics`. `on_bad` hears of each bad record in order, and may raise."""

    reading: Reading
    pool: Pool
    statistics: ColumnStatistics
    on_bad: Callable[[BadRecord], None]
    on_note: Callable[[str], None]
    on_progress: Callable[[int, int, int], None]

    def run(self) -> Surveyed:
        request = self.reading.request
        outline = partial(outline_of, request=self.reading.reader().request)
        outlines = list(self.pool.in_batches(outline, self.reading.files))
        mode = settled_mode(request.compile, large=sum(outline.size for outline in outlines) >= _WORTH_COMPILING)
        self.reading = replace(self.reading, request=replace(request, compile=mode))
        parts = self._placed(self._looked_at(outlines))
        surveyed = Surveyed(replace(self.reading, types=self._final_types(parts)), [], [], _skipped(parts))
        self._add_up(parts)
        for seen in parts:
            if seen.statistics.records:
                times = np.concatenate(seen.samples or [np.zeros(1, np.int64)])
                earliest, latest = int(times.min()), int(times.max())
                surveyed.stretches.append(Stretch(seen.part, seen.statistics.records, earliest, latest, seen.in_order))
                surveyed.samples.append(times)
        return replace(surveyed, kinds=self.statistics.kinds)

    def _looked_at(self, outlines: Sequence[Outline]) -> list[Seen]:
        """Parts that read alone as they do in their place. They end at the first that stops the run."""
        parts, trusted = list(self._cut(outlines)), []
        all_parts, size = [part for of_file in parts for part in of_file], sum(outline.size for outline in outlines)
        with closing(self.pool.in_batches(partial(look_at, self.reading), all_parts)) as looks:
            watched = self._with_progress(looks, size)
            for outline, of_file in zip(outlines, parts, strict=True):
                trusted += self._of_file(outline, islice(watched, len(of_file)))
                if len(outlines) > 1 and trusted[-1].near_repeated_hour:
                    break
                if self._ends_the_run(trusted[-1]) or outline is outlines[-1]:
                    return trusted
        first, *others = self.reading.files
        return [self._whole(Part(first, size, following=tuple(others)), f"all from {first.name} on", _AT_CLOCK_CHANGE)]

    def _cut(self, outlines: Sequence[Outline]) -> Iterator[list[Part]]:
        smallest, largest = _PART_SIZES
        total = sum(outline.size for outline in outlines)
        size = min(max(total // (self.pool.size * _PARTS_PER_WORKER), smallest), largest)
        jobs = [(outline, stretch) for outline in outlines for stretch in outline.stretches(size)]
        breaks = iter(list(self.pool.in_batches(_breaks, jobs)))
        for outline in outlines:
            if outline.obstacle and outline.size > max(size, total // self.pool.size):
                self._note_whole(outline.file.name, outline.obstacle)
            yield outline.parts(size, islice(breaks, len(outline.stretches(size))))

    def _with_progress(self, looks: Iterator[Seen], total: int) -> Iterator[Seen]:
        done = records = 0
        for seen in looks:
            done, records = done + seen.part.size, records + seen.statistics.records
            self.on_progress(done, total, records)
            yield seen

    def _of_file(self, outline: Outline, looks: Iterator[Seen]) -> list[Seen]:
        trusted: list[Seen] = []
        for seen in looks:
            if seen.part.extent is not None and (objection := _objection(seen, trusted)):
                list(looks)
                return [self._whole(outline.whole, outline.file.name, objection)]
            trusted.append(seen)
            if self._ends_the_run(seen):
                break
        return trusted

    def _whole(self, part: Part, what: str, why: str) -> Seen:
        (seen,) = self.pool.map(partial(look_at, self.reading), [part])
        if not self._ends_the_run(seen):
            self._note_whole(what, why)
        return seen

    def _note_whole(self, what: str, why: str) -> None:
        self.on_note(f"{what} is read whole by each worker that needs it: {why}")

    def _ends_the_run(self, seen: Seen) -> bool:
        return seen.error is not None or (self.reading.stops and bool(seen.bad))

    def _placed(self, parts: list[Seen]) -> list[Seen]:
        """Number the rows and lines, and report the bad records."""
        rows, lines, header, statistics = 0, 0, b"", self.statistics
        for at, seen in enumerate(parts):
            lines = lines if at and seen.part.file == parts[at - 1].part.file else 0
            seen.part = replace(seen.part, rows_before=rows, lines_before=lines)
            # An error's hint needs these. As in one pass, the names in JSON are those of the first few records.
            statistics.names |= seen.statistics.names if seen.statistics.headers or not statistics.names else {}
            statistics.found |= seen.statistics.found & {self.reading.schema.time}
            for record in seen.bad:
                place = record.location
                place = Location(place.file, place.line + lines) if place and place.line else place
                is_repeated = record is seen.bad[0] and seen.header == header
                text = record.text.removeprefix(header) if is_repeated else record.text
                self.on_bad(replace(record, row=record.row + rows, location=place, text=text))
            if seen.error:
                raise seen.error
            rows, lines, header, seen.bad = (
                rows + seen.rows,
                lines + seen.lines,
                seen.header if seen.bad else header,
                [],
            )
        return parts

    def _final_types(self, parts: Sequence[Seen]) -> Inference:
        """Parts that took a CSV column for another type have counted it wrongly, and are read again."""
        final = self.reading.reader().inference
        for seen in parts:
            if _turns_to_text(seen, final.kinds):  # the cell to blame shows only with the type until then
                (again,) = self.pool.map(partial(look_at, replace(self.reading, types=final)), [seen.part])
                self.statistics.why_text |= again.statistics.why_text
            final.widen(seen.types)
        for name, signs in final.currencies.items():
            self.statistics.note_currencies(name, signs)
        mistaken = [seen for seen in parts if _is_mistaken(seen.types, final.kinds)]
        looks = self.pool.in_batches(partial(look_at, replace(self.reading, types=final)), [s.part for s in mistaken])
        for seen, again in zip(mistaken, looks, strict=True):
            seen.statistics, seen.skipped_hours = again.statistics, again.skipped_hours
        return final

    def _add_up(self, parts: Sequence[Seen]) -> None:
        statistics, first_of_column = self.statistics, dict[str, str]()
        for seen in parts:
            own = seen.statistics
            statistics.records += own.records
            statistics.missing.update(own.missing)
            statistics.found |= own.found
            statistics.headers |= own.headers
            statistics.guessed = own.guessed | statistics.guessed
            statistics.numberless |= own.numberless
            statistics.lookalikes = own.lookalikes | statistics.lookalikes
            statistics.unseen |= {
                name: warning for name, warning in own.unseen.items() if name not in statistics.unseen
            }
            repeats = {w for name, w in seen.skipped_hours.items() if first_of_column.setdefault(name, w) != w}
            statistics.losses |= dict.fromkeys(warning for warning in own.losses if warning not in repeats)
            for name, kind in own.kinds.items():
                statistics.kinds[name] = common_kind(statistics.kinds.get(name, Kind.EMPTY), kind)


def _skipped(parts: Sequence[Seen]) -> list[SkippedRecord]:
    found: list[SkippedRecord] = []
    latest = next((int(seen.samples[0][0]) for seen in parts if seen.samples), 0)
    for seen in parts:
        for each in seen.skipped:
            time = latest if each.time == UNPLACED else each.time
            found.append(SkippedRecord(each.number + seen.part.rows_before, time, each.fields))
        latest = int(seen.samples[-1][-1]) if seen.samples else latest
    return found


def _breaks(job: tuple[Outline, range]) -> Breaks:
    return breaks_in(*job)


def _objection(seen: Seen, earlier: Sequence[Seen]) -> str | None:
    """Why the whole file may read otherwise than this part of it does."""
    if any(may_be_cut(record.reason) for record in seen.bad):
        return "it has stray quotes"
    if seen.near_repeated_hour:
        return _AT_CLOCK_CHANGE
    if seen.error:
        return "a part of it cannot be read alone"
    if any(seen.types.styles.differ_from(other.types.styles) for other in earlier):
        return "its parts write numbers or dates in different ways"
    if len(earlier) == 1 and seen.types.unread and earlier[0].statistics.records < UNREAD_SAMPLE:
        return "its first part has too few records to show the types of all columns"
    return None


def _turns_to_text(seen: Seen, before: Mapping[str, Kind]) -> bool:
    return any(
        earlier is not Kind.TEXT
        and wider_guess(earlier, kind) is Kind.TEXT
        and (earlier is not Kind.EMPTY or name in seen.statistics.why_text)
        for name, kind in seen.types.kinds.items()
        for earlier in [before.get(name, Kind.EMPTY)]
    )


def _is_mistaken(types: Inference, final: Mapping[str, Kind]) -> bool:
    return types.revised or any(kind not in (Kind.EMPTY, final[name]) for name, kind in types.kinds.items())
