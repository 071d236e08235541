"""`holdtrue requirements monitor`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from holdtrue.core import Finding
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.traces.columnar import Failures, follow
from holdtrue.requirements.traces.findings import Tally, Violation, closing_findings
from holdtrue.requirements.traces.recording import Recording


def monitor_recording(sheet: Sheet, recording: Recording, limit: int | None = None) -> Iterator[Finding]:
    """At most `limit` violations of each requirement are listed; all are counted."""
    tallies = []
    for row in sheet.rows:
        if not (recording.trace.size and sheet.has_meaning(row)):
            tallies.append(Tally(row))
            continue
        fates = follow(row, recording.trace, sheet.semantics)
        yield from (violation.finding() for violation in _violations(row, fates.failures, recording, limit))
        failing_rows = np.count_nonzero(np.bincount(fates.failures.steps))
        pending = len(fates.awaiting_final) + len(fates.awaiting_reaction)
        owed_since = int(fates.awaiting_reaction[0]) + 1 if len(fates.awaiting_reaction) else None
        tallies.append(Tally(row, len(fates.triggers), int(failing_rows), pending, owed_since))
    sheet = replace(sheet, warnings=(*sheet.warnings, *recording.warnings))
    yield from closing_findings(sheet, tallies, recording.trace.size)


def _violations(row: Requirement, failures: Failures, recording: Recording, limit: int | None) -> Iterator[Violation]:
    order = np.lexsort((failures.triggers, failures.steps))
    by_step = np.unique(failures.steps[order], return_index=True, return_counts=True)
    steps, starts, counts = (array[:limit] for array in by_step)
    firsts = order[starts]
    values = [recording.trace.column(name)[steps].tolist() for name in row.signals]
    columns = (array.tolist() for array in (failures.triggers[firsts], steps, failures.late[firsts], counts))
    for trigger, step, late, count, *cells in zip(*columns, *values, strict=True):
        by_signal = dict(zip(row.signals, cells, strict=True))
        yield Violation(row, trigger + 1, step + 1, late, count, by_signal, recording.location(step))
