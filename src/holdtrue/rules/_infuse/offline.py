"""`-mode offline`: one input line in each line of a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from holdtrue.core._errors import DataError
from holdtrue.core._workers import Workers
from holdtrue.rules._infuse.constraints import ConstraintFiles
from holdtrue.rules._infuse.raw_ticks import TimeWentBack
from holdtrue.rules._infuse.session import Report, Session
from holdtrue.rules._options import Options
from holdtrue.tables._batch import Batch
from holdtrue.tables._inputs import FileInput

_PIECES = 64


def check_file(
    files: ConstraintFiles,
    file: str,
    options: Options,
    *,
    changes: bool,
    on_progress: Callable[[int, int, int], None] = lambda *_: None,
) -> Report:
    """Raises SourceError before any data is read. A fault in the data is in the report."""
    data = FileInput(file, suffix=".jsonl")
    in_order = data.rereadable and options.engine == "compiled"  # the fastest loops need contexts to expire in order
    cuts: set[int] = set()

    def run(session: Session, workers: Workers) -> Report:
        try:
            with closing(session.reader.up_to_a_bad_line(data, workers)) as batches:
                for batch in batches:
                    for piece in _cut(batch, cuts):
                        session.take(piece)
                    on_progress(data.position, data.size, session.reader.count)
        except DataError as error:
            return session.report(error)
        session.flush()
        return session.report()

    while True:
        with closing(Workers(options.jobs)) as workers:
            session = Session(files, options, workers, changes=changes, in_order=in_order)
            try:
                report = run(session, workers)
            except TimeWentBack:
                in_order = False
                continue
        # A rule that fails loses its links of the whole batch, so read again and close in on the record.
        wide = [stop.records for stop in session.stops.values() if len(stop.records) > 1]
        if not (wide and data.rereadable):
            return report
        cuts.update(number for records in wide for number in records[:: len(records) // _PIECES + 1])


def _cut(batch: Batch, cuts: set[int]) -> Iterator[Batch]:
    """A piece starts at each record whose number is among the cuts."""
    if not cuts:
        yield batch
        return
    starts = np.flatnonzero(np.isin(batch.numbers[1:], list(cuts))) + 1
    for indices in np.split(np.arange(len(batch)), starts):
        yield replace(batch.take(indices), chunks=tuple(chunk.take(indices) for chunk in batch.chunks))
