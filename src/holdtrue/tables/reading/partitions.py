"""Hive's folders, such as `site=north`, as columns of the files in them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec.structs import astuple

from holdtrue.core import replace
from holdtrue.tables.columns.column import column_of
from holdtrue.tables.formats.raw_batch import RawBatch, Share, as_array
from holdtrue.tables.reading.batch import Chunk


def with_partitions(raw: RawBatch, wanted: Collection[str]) -> RawBatch:
    """Give the records the fields that the paths of their files have. A column of the file itself comes first."""
    if not any(share.file.cells for share in raw.shares):
        return raw
    own, shares = raw.columns if raw.header is None else raw.header, []
    for file, count, stored, _ in map(astuple, raw.shares):
        fields = (file.cells if raw.untyped else file.values).items()
        partition = {name: value for name, value in fields if name not in own and (file.is_listed or name in wanted)}
        shares.append(Share(file, count, stored, partition))
    names = list(dict.fromkeys(name for share in shares for name in share.partition))
    which = np.repeat(np.arange(len(shares)), [share.count for share in shares])[: raw.size]
    columns = {n: column_of([share.partition.get(n) for share in shares]).take(which) for n in names if n in wanted}
    return replace(raw, columns=raw.columns | columns, nested=[*raw.nested, *names], shares=shares)


def by_file(chunk: Chunk, shares: Sequence[Share], row: int) -> Iterator[Chunk]:
    """The batch of a lake, which starts at `row`, has records from many files. `chunk` may lack some of them."""
    if len(shares) < 2:
        yield chunk
        return
    kept, typed, settled = chunk.row_numbers, chunk.typed, chunk.settled
    for share in shares:
        numbers = kept[bisect_left(kept, row) : bisect_left(kept, row + share.count)]
        stored = share.stored if len(numbers) == share.count else share.stored.take(as_array(numbers) - row)
        if len(numbers):
            yield Chunk(numbers, None, share.file.name, stored, typed, settled=settled, partition=share.partition)
        row += share.count
