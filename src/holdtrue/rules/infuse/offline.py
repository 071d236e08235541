"""`-mode offline`: one input line in each line of a file."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

from holdtrue.core import DataError, Workers
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.infuse.raw_ticks import TimeWentBack
from holdtrue.rules.infuse.session import InfuseCheck, Report
from holdtrue.rules.options import Options
from holdtrue.tables import local_input


def check_file(
    files: ConstraintFiles,
    file: str,
    options: Options,
    *,
    changes: bool,
    on_progress: Callable[[int, int, int], None] = lambda *_: None,
) -> Report:
    """Raises SourceError before any data is read. A fault in the data is in the report."""
    data = local_input(file, suffix=".jsonl")

    def attempt(*, in_order: bool) -> Report:
        with closing(Workers(options.jobs)) as workers:
            session = InfuseCheck(files, options, workers, changes=changes, in_order=in_order)
            try:
                with closing(session.reader.up_to_a_bad_line(data, workers)) as batches:
                    for batch in batches:
                        session.take(batch)
                        on_progress(data.position, data.size, session.reader.count)
            except DataError as error:
                return session.report(error)
            session.flush()
            return session.report()

    try:  # the fastest loops need contexts to expire in order, and a file can be read again if they do not
        return attempt(in_order=data.rereadable and options.engine == "compiled")
    except TimeWentBack:
        return attempt(in_order=False)
