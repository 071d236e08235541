"""The lengths of a requirement's timers become steps: cycles, and for logs with time stamps also microseconds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from holdtrue.core import SourceError
from holdtrue.expr import show_duration
from holdtrue.requirements.language.formulas import TRUE, Held, Length, Passed, Timer, walk, with_timers
from holdtrue.requirements.language.sheet import DEFAULTS, Requirement
from holdtrue.tables import MICROSECOND

_MOST_CYCLES = 2**40
_LONGEST = timedelta(days=36_500)


def with_steps(row: Requirement, cycle: timedelta | None) -> Requirement:
    """Count the row's timers in cycles. If that cannot be done, the row says why, and can still judge time stamps."""
    parts = *row.parts, *walk(*row.derived.values())
    lengths = [part.length for part in parts if isinstance(part, Passed | Held) and part.length]
    if not lengths:
        return row
    times = [length.time for length in lengths]
    is_in_time = any(times) and (cycle or None not in times) and not row.derived
    in_time = _converted(row, partial(_microseconds, cycle)) if is_in_time else None
    roundings: list[str] = []
    try:
        counted = _converted(row, partial(_cycles, cycle, row, roundings))
    except SourceError as refusal:
        if in_time is None:
            raise
        return replace(in_time, in_time=in_time, refusal=refusal)
    return replace(counted, in_time=in_time, roundings=tuple(dict.fromkeys(roundings)))


def _converted(row: Requirement, steps_of: Callable[[str, Timer, bool], int]) -> Requirement:
    def each(formulas: Mapping[str, Any]) -> dict[str, Any]:
        return {title: with_timers(formula, partial(steps_of, title)) for title, formula in formulas.items()}

    return replace(
        row, **each({title: getattr(row, title) for title in (*DEFAULTS, "at_end")}), derived=each(row.derived)
    )


def _microseconds(cycle: timedelta | None, _title: str, timer: Timer, _negated: bool) -> int:
    length = _length(timer)
    each = (cycle or timedelta()) // MICROSECOND
    micros = (length.cycles or 0) * each if length.time is None else length.time // MICROSECOND
    if micros > _LONGEST // MICROSECOND:
        raise length.error("a timer can last 100 years at most", None)
    return micros


def _cycles(
    cycle: timedelta | None, row: Requirement, roundings: list[str], title: str, timer: Timer, negated: bool
) -> int:
    """A timer that is no whole number of cycles is rounded so that nothing passes that is late, or ends too soon."""
    length = _length(timer)
    if length.time is None or (cycle is None and length.cycles is not None):
        steps = length.cycles or 0
    elif not length.time:
        steps = 0
    elif cycle is None:
        raise length.error("a timer needs the cycle time", "state it, as in --cycle 100ms")
    elif not length.time % cycle:
        steps = length.time // cycle
    else:
        steps, time = length.time // cycle, show_duration(length.time)
        if title == "final" and isinstance(timer, Passed) and row.reaction != TRUE:
            hint = f"write {show_duration(steps * cycle)} or {show_duration((steps + 1) * cycle)}"
            raise length.error(f"the reaction would fall due after {time}, which is between two cycles", hint)
        is_deadline = isinstance(timer, Passed) and (title, negated) in (("delay", False), ("invariant", True))
        steps += not is_deadline
        taken = show_duration(steps * cycle)
        roundings.append(f"{row.location}: {time} is no whole number of cycles, so {row.id} has {taken}")
    if steps > _MOST_CYCLES:
        raise length.error(f"a timer can last {_MOST_CYCLES:,} cycles at most", None)
    return steps


def _length(timer: Timer) -> Length:
    assert timer.length
    return timer.length
