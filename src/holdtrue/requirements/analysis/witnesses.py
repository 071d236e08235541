"""Runs that satisfy a whole sheet, checked by the monitor before they are shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from holdtrue.core import Finding, Undecided
from holdtrue.requirements.language.formulas import longest_timer, look_back
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.solving.lasso import Run, Stretch
from holdtrue.requirements.traces.following import Follower
from holdtrue.requirements.traces.waves import Wave

_MOST_STRETCHES = 5_000_000
_TURNS_TO_SETTLE = 4  # of the loop: enough to meet a final, its window and a reaction, if they ever come


def witnesses(sheet: Sheet, runs: Mapping[Requirement, Run]) -> Iterator[Finding]:
    """Yield a finding for each run. Most runs trigger many requirements."""
    triggered: defaultdict[Run, list[Requirement]] = defaultdict(list)
    for row, run in runs.items():
        triggered[run].append(row)
    by_horizon: defaultdict[int, list[Requirement]] = defaultdict(list)
    for row in sheet.rows:
        by_horizon[1 << (longest_timer(*row.formulas) + look_back(*row.formulas)).bit_length()].append(row)
    for run, rows in triggered.items():
        lead_in, loop = _merged(run.stretches[: run.loop_start]), _merged(run.stretches[run.loop_start :])
        replays = [_replayed(sheet, lead_in, loop, run.drift, *each, set(rows)) for each in by_horizon.items()]
        starts = list(accumulate((stretch.steps for stretch in run.stretches), initial=1))
        evidence = {
            "run": list(_numbered([*lead_in, *loop])),
            "loop_from": starts[run.loop_start],
            **({"drift": run.drift} if run.drift else {}),
            "triggers": {row.id: {"step": starts[run.triggering(row)], "signals": row.signals} for row in rows},
            "replayed": all(replays),
        }
        message = "this run satisfies every requirement, and triggers these"
        yield Finding("witness", tuple(row.id for row in rows), message, rows[0].location, evidence)


def _merged(stretches: Sequence[Stretch]) -> list[Stretch]:
    alike = groupby(stretches, lambda stretch: stretch.values)
    return [Stretch(sum(stretch.steps for stretch in group), values) for values, group in alike]


def _numbered(stretches: Sequence[Stretch]) -> Iterator[dict[str, Any]]:
    for stretch, last in zip(stretches, accumulate(stretch.steps for stretch in stretches), strict=True):
        yield {"first_step": last - stretch.steps + 1, "last_step": last, "values": stretch.values}


def _replayed(
    sheet: Sheet,
    lead_in: list[Stretch],
    loop: list[Stretch],
    drift: Mapping[str, float],
    horizon: int,
    rows: list[Requirement],
    triggered: set[Requirement],
) -> bool:
    """Replay a run for rows that look no further than the `horizon`, unless it is too long. One that fails is a bug.

    The run is cut off once every distinct activation has started, and has had the time to meet its fate.
    """
    if len(loop) == 1 and not drift:
        loop = [Stretch(max(loop[0].steps, horizon), loop[0].values)]
    stretches, period = [*lead_in, *loop], sum(stretch.steps for stretch in loop)
    all_started = sum(stretch.steps for stretch in stretches) + horizon + period
    turns = 3 * horizon // period + _TURNS_TO_SETTLE + 3
    if turns * len(loop) > _MOST_STRETCHES:
        return False
    which = np.append(np.arange(len(lead_in)), np.tile(np.arange(len(lead_in), len(stretches)), turns))
    turn = np.append(np.zeros(len(lead_in), int), np.repeat(np.arange(turns), len(loop)))
    starts = np.append(0, np.take([stretch.steps for stretch in stretches], which).cumsum())

    @cache
    def wave(signal: str) -> Wave:
        values = np.take([stretch.values[signal] for stretch in stretches], which)
        return Wave.of(starts[:-1], values + turn * drift[signal] if signal in drift else values)

    for row in rows:
        follower = Follower(row, sheet.semantics, sheet.first_step)
        failures, _ = follower.advance({name: wave(name) for name in row.signals}, int(starts[-1]))
        is_stuck = sheet.must_react(row) and follower.first_owed is not None and follower.first_owed < all_started
        is_untriggered = not follower.triggers and row in triggered
        if len(failures.firsts) or is_stuck or is_untriggered or follower.first_doubt is not None:
            if any(each.comparisons for each in sheet.rows):
                raise Undecided(f"the run that was found does not keep {row.id} when its terms are computed")
            raise AssertionError(f"the monitor rejects a witness for {row.id}")
    return True
