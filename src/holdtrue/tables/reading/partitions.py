"""Hive's folders, such as `site=north`, as columns of the files in them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from holdtrue.tables.columns.column import column_of
from holdtrue.tables.formats.raw_batch import Origin, RawBatch
from holdtrue.tables.reading.batch import Chunk


def partition_of(origin: Origin, raw: RawBatch, wanted: Collection[str]) -> dict[str, Any]:
    """The fields that the records of this file gain. A column of the file itself comes first."""
    fields = origin.cells if raw.untyped else origin.values
    own = raw.header if raw.header is not None else raw.columns.keys() - raw.partitions
    return {name: value for name, value in fields.items() if name not in own and (origin.is_listed or name in wanted)}


def with_partitions(raw: RawBatch, wanted: Collection[str]) -> RawBatch:
    if not any(origin.cells for origin, _ in raw.origins):
        return raw
    partitions = [partition_of(origin, raw, wanted) for origin, _ in raw.origins]
    names = list(dict.fromkeys(name for partition in partitions for name in partition))
    which = np.repeat(np.arange(len(partitions)), [count for _, count in raw.origins])[: raw.size]
    columns = {name: column_of([each.get(name) for each in partitions]).take(which) for name in names if name in wanted}
    return replace(raw, columns=raw.columns | columns, nested=[*raw.nested, *names], partitions=frozenset(names))


def by_file(chunk: Chunk, raw: RawBatch, row: int, wanted: Collection[str]) -> Iterator[Chunk]:
    """The batch of a lake, which starts at `row`, may have records from many files."""
    if not raw.origins or raw.origins[0][0] is raw.origins[-1][0]:
        yield chunk
        return
    for origin, groups in groupby(raw.origins, itemgetter(0)):
        start, row = bisect_left(chunk.row_numbers, row), row + sum(count for _, count in groups)
        if start < (stop := bisect_left(chunk.row_numbers, row)):
            yield chunk.part(start, stop, origin.file, partition_of(origin, raw, wanted))
