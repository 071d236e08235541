"""The monitor of the library."""

from __future__ import annotations

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Real
from typing import Any

import numpy as np

from holdtrue.core import DataError, Finding, UsageError, name_hint
from holdtrue.requirements.language.loading import loaded
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.requirements.language.signals import Signal
from holdtrue.requirements.traces.blockwise import BlockwiseMonitor
from holdtrue.requirements.traces.findings import Tally, closing_findings
from holdtrue.requirements.traces.records import Records
from holdtrue.requirements.traces.stepwise import StepwiseMonitor
from holdtrue.tables import to_micros

_LATEST_SECOND = 10**11
_TYPES = {"bool": bool, "int": int, "real": float, "enum": str}


class Monitor:
    """Checks the requirements of a sheet on values that arrive one cycle, or one instant, at a time."""

    def __init__(self, sheet: Sheet | str | os.PathLike[str]) -> None:
        self._sheet = self._as_loaded = loaded(sheet)
        self._signals: Mapping[str, Signal] = {}
        self._by_cycle: StepwiseMonitor | None = None
        self._by_time: BlockwiseMonitor | None = None
        self._rows = self._latest = 0

    def step(self, values: Mapping[str, Any], time: datetime | float | None = None) -> list[Finding]:
        """Take one cycle's values, by signal, and return the violations that they cause.

        With a `time`, as a datetime or in seconds, only the values that have changed need be given.
        A missing or unfit value raises `HoldtrueError`, and the step does not count.
        """
        if self._by_time if time is None else self._by_cycle:
            raise UsageError("give a time with every step, or with none")
        if not self._rows:
            self._sheet = self._as_loaded.given(values if time is None else self._as_loaded.calls)
            self._signals = self._sheet.logged
        for name, signal in self._signals.items():
            if name not in values and time is None:
                hint = name_hint(name, map(str, values), "signals given")
                raise DataError(f"row {self._rows + 1} has no value for {name!r}", None, hint)
            if name in values and not signal.admits(values[name]):
                raise DataError(f"row {self._rows + 1}: {name!r} must be {signal.expectation}, not {values[name]!r}")
        if time is None:
            self._by_cycle = self._by_cycle or StepwiseMonitor(self._sheet)
            violations = self._by_cycle.step(values)
        else:
            violations = self._step_in_time(values, time)
        self._rows += 1
        return violations

    def status(self, *, require_triggers: bool = False) -> list[Finding]:
        """Return what was never triggered or is still owed so far, and last a summary."""
        if monitor := self._by_cycle or self._by_time:
            return monitor.status(require_triggers=require_triggers)
        return closing_findings(self._sheet, list(map(Tally, self._sheet.rows)), 0, require_triggers=require_triggers)

    def _step_in_time(self, values: Mapping[str, Any], time: datetime | float) -> list[Finding]:
        if isinstance(time, datetime):
            micros = to_micros(time.replace(tzinfo=time.tzinfo or UTC))
        elif isinstance(time, Real) and abs(time) < _LATEST_SECOND:
            micros = round(time * 10**6)
        else:
            raise DataError(f"row {self._rows + 1}: the time must be a datetime or a number of seconds, not {time!r}")
        if self._by_time and micros < self._latest:
            raise DataError(f"row {self._rows + 1}: its time is before that of the row before")
        self._by_time = self._by_time or BlockwiseMonitor(
            self._sheet, is_timed=True, has_dates=isinstance(time, datetime)
        )
        here = np.zeros(1, np.int64)
        given = {
            name: (here, np.array([_TYPES[signal.type](values[name])]))
            for name, signal in self._signals.items()
            if name in values
        }
        violations = self._by_time.feed(
            Records((), here + self._rows + 1, here, here + micros, given), is_complete=True
        )
        self._latest = micros
        return violations
