"""Where a file can be cut into parts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from holdtrue.tables.bytes.csv_records import BROKEN_QUOTE
from holdtrue.tables.bytes.layout import Layout, layout_of, suffix_of
from holdtrue.tables.bytes.lines import NEWLINE, positions_of
from holdtrue.tables.bytes.streams import ARROW, PARQUET, ZIP, explained, opened
from holdtrue.tables.formats.parquet import parquet_reader
from holdtrue.tables.formats.raw_batch import Request
from holdtrue.tables.parts.slices import Part, SharedFile

_QUOTE = ord('"')


@dataclass(frozen=True, slots=True)
class Outline:
    """What the head of a file, or Parquet's directory, shows."""

    file: SharedFile
    size: int
    text: Layout | None = None  # if it can be cut between lines
    group_sizes: Sequence[int] = ()  # of Parquet
    obstacle: str | None = None  # why it cannot be cut

    @property
    def whole(self) -> Part:
        return Part(self.file, self.size)

    def stretches(self, part_size: int) -> list[range]:
        """Ranges of bytes, of which each but the first should give one cut."""
        starts = range(self.text.start, self.size, part_size) if self.text else ()
        return [range(start, min(start + part_size, self.size)) for start in starts if len(starts) > 1]

    def parts(self, part_size: int, breaks: Iterable[Breaks]) -> list[Part]:
        """`breaks` are those of the stretches."""
        if self.text:
            cuts, inside = [], False
            for found in breaks:
                cuts.append(found.after_odd_quotes if inside else found.after_even_quotes)
                inside ^= found.odd_quotes
            ends = [self.text.start, *(cut for cut in cuts[1:] if cut is not None and cut < self.size), self.size]
            parts = [Part(self.file, stop - start, range(start, stop), self.text) for start, stop in pairwise(ends)]
        else:
            before = [0, *accumulate(self.group_sizes)]
            groups = range(len(self.group_sizes))
            runs = (list(run) for _, run in groupby(groups, key=lambda group: before[group] // part_size))
            extents = (range(run[0], run[-1] + 1) for run in runs)
            parts = [Part(self.file, before[extent.stop] - before[extent.start], extent) for extent in extents]
        return parts if len(parts) > 1 else [self.whole]


@dataclass(frozen=True, slots=True)
class Breaks:
    """Where the first line of a stretch ends, of those with an even or an odd number of its quotes before them."""

    after_even_quotes: int | None
    after_odd_quotes: int | None = None
    odd_quotes: bool = False  # in the whole stretch


def outline_of(file: SharedFile, request: Request) -> Outline:
    with opened(file.name, file.opened) as content:
        size, suffix = content.raw.seek(0, os.SEEK_END), suffix_of(file.name)
        if content.rest is not content.raw or content.head.startswith((ZIP, *ARROW)):
            return Outline(
                file, size, obstacle="it is an Arrow file" if content.head.startswith(ARROW) else "it is compressed"
            )
        if content.head.startswith(PARQUET) or suffix == ".parquet":
            groups = _group_sizes(parquet_reader(file.origin, content.raw).metadata)
            return Outline(file, size, group_sizes=groups, obstacle=None if groups[1:] else "it has one row group")
        layout = layout_of(content.head, file.name, request.fields, request.conventions, suffix)
    if layout.is_recoded or not (layout.format == "jsonl" or layout.header):
        return Outline(file, size, obstacle="its records are not lines of UTF-8 that end in line feeds")
    return Outline(file, size, layout)


def _group_sizes(metadata: Any) -> list[int]:
    return [max(metadata.row_group(group).total_byte_size, 1) for group in range(metadata.num_row_groups)]


def may_be_cut(fault: str) -> bool:
    """Whether a CSV record with this fault could be the first half of one that a cut went through.

    Counting quotes places the cuts, but a stray one misleads it. So such a fault puts the next cut in doubt.
    """
    return fault == BROKEN_QUOTE


def breaks_in(outline: Outline, stretch: range) -> Breaks:
    with explained(outline.file.name), outline.file.opened() as stream:
        stream.seek(stretch.start)
        if outline.text and outline.text.format == "jsonl":
            line = stream.readline()
            return Breaks(stretch.start + len(line) if len(line) <= len(stretch) else None)
        block = bytearray(stream.read(len(stretch)))
    if _QUOTE not in block:
        return Breaks(stretch.start + block.find(NEWLINE) + 1 if NEWLINE in block else None)
    quotes, ends = positions_of(_QUOTE, block), positions_of(NEWLINE, block) + 1
    odd = np.searchsorted(quotes, ends) % 2 == 1
    firsts: Iterator[int | None] = (stretch.start + int(at[0]) if len(at) else None for at in (ends[~odd], ends[odd]))
    return Breaks(next(firsts), next(firsts), len(quotes) % 2 == 1)
