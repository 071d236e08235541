"""Runs that satisfy a whole sheet, checked by the monitor before they are shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from holdtrue.core import Finding
from holdtrue.requirements.language.formulas import edges, longest_timer
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.solving.lasso import Run, Stretch
from holdtrue.requirements.traces.columnar import Array, Trace, follow

_LONGEST_REPLAY = 5_000_000
_TURNS_TO_SETTLE = 4  # of the loop: enough to meet a final, its window and a reaction, if they ever come


def witnesses(sheet: Sheet, runs: Mapping[Requirement, Run]) -> Iterator[Finding]:
    """One for each run. Most runs trigger many requirements."""
    triggered: defaultdict[Run, list[Requirement]] = defaultdict(list)
    for row, run in runs.items():
        triggered[run].append(row)
    replayer = _Replayer(sheet)
    for run, rows in triggered.items():
        lead_in, loop = _merged(run.stretches[: run.loop_start]), _merged(run.stretches[run.loop_start :])
        replayed = replayer.vouches_for(lead_in, loop, rows)
        starts = list(accumulate((stretch.steps for stretch in run.stretches), initial=1))
        evidence = {
            "run": list(_numbered([*lead_in, *loop])),
            "loop_from": starts[run.loop_start],
            "triggers": {row.id: {"step": starts[run.triggering(row)], "signals": row.signals} for row in rows},
            "replayed": replayed,
        }
        message = "this run satisfies every requirement, and triggers these"
        yield Finding("witness", tuple(row.id for row in rows), message, rows[0].location, evidence)


def _merged(stretches: Sequence[Stretch]) -> list[Stretch]:
    alike = groupby(stretches, lambda stretch: stretch.values)
    return [Stretch(sum(stretch.steps for stretch in group), values) for values, group in alike]


def _numbered(stretches: Sequence[Stretch]) -> Iterator[dict[str, Any]]:
    for stretch, last in zip(stretches, accumulate(stretch.steps for stretch in stretches), strict=True):
        yield {"first_step": last - stretch.steps + 1, "last_step": last, "values": stretch.values}


class _Replayer:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._timed, self._untimed = ([row for row in sheet.rows if row.timed is timed] for timed in (True, False))
        self._memory = max(len(edges(*row.formulas)) for row in sheet.rows) + 1  # edges may be nested
        self._timer = max((longest_timer(*row.formulas) for row in self._timed), default=0)

    def vouches_for(self, lead_in: list[Stretch], loop: list[Stretch], triggered: list[Requirement]) -> bool:
        """False if the run is too long to replay. A run that fails is a bug."""
        # Without timers, a long stretch does nothing that a short one does not.
        short = ([Stretch(min(s.steps, self._memory + 2), s.values) for s in part] for part in (lead_in, loop))
        self._replay(self._untimed, *short, timer=0, triggered=triggered)
        if sum(stretch.steps for stretch in (*lead_in, *loop)) + self._timer > _LONGEST_REPLAY:
            return False
        self._replay(self._timed, lead_in, loop, timer=self._timer, triggered=triggered)
        return True

    def _replay(
        self,
        rows: list[Requirement],
        lead_in: list[Stretch],
        loop: list[Stretch],
        *,
        timer: int,
        triggered: list[Requirement],
    ) -> None:
        """The run is cut off once every distinct activation has started, and has had the time to meet its fate."""
        stretches = [*lead_in, *loop]
        once = np.repeat(np.arange(len(stretches)), [stretch.steps for stretch in stretches])
        period = sum(stretch.steps for stretch in loop)
        all_started = len(once) + timer + self._memory + period
        rest = all_started + 2 * timer + _TURNS_TO_SETTLE * period - len(once)
        which = np.concatenate([once, np.tile(once[-period:], rest // period + 1)])

        @cache
        def column(signal: str) -> Array:
            return np.take([stretch.values[signal] for stretch in stretches], which)

        trace = Trace(column, len(which), self._sheet.first_step)
        for row in rows:
            fates = follow(row, trace, self._sheet.semantics)
            stuck = self._sheet.reactions_must_come and (fates.awaiting_reaction < all_started).any()
            if len(fates.failures.steps) or stuck or (not len(fates.triggers) and row in triggered):
                raise AssertionError(f"the monitor rejects a witness for {row.id}")
