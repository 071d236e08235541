"""How each rule's work can be shared out, so that the shares together find exactly what one process finds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from holdtrue.expr import show_duration
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Variable, Window
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.keys import Key, show_key, tying_key, whole_run_form
from holdtrue.rules.plan.nodes import Branch
from holdtrue.rules.plan.planner import plan
from holdtrue.tables import MICROSECOND

# For a window with `last` alone and an instant: the time of the oldest row that it then holds, or any earlier one.
Oldest = Callable[[Window, int], int]


@dataclass(frozen=True)
class Halo:
    """What must be replayed before an instant, so that the links first seen from then on come out right.

    A link whose gate can change may have been seen before, at any time since its newest row was born. So the replay
    starts there, and needs every row that the windows then held. Any other link only needs the rows held just before.
    """

    branches: Sequence[Branch]
    delay: int  # the longest `after`: a row that early may not have entered yet

    def start(self, instant: int, oldest: Oldest) -> int:
        """The first instant to replay."""
        births = (
            max(_oldest(v.window, instant, oldest) + v.window.extent.after for v in timed if v.window.extent.forgets)
            for timed in self._waiting
        )
        return min([instant - 1, *births])

    def since(self, start: int, oldest: Oldest) -> int:
        """The earliest record that a replay from `start` needs."""
        return min([start - self.delay, *(_oldest(variable.window, start, oldest) for variable in self.held)])

    @cached_property
    def _waiting(self) -> list[list[Variable]]:
        gated = (branch for branch in self.branches if branch.gate_changes)
        return [timed for branch in gated if (timed := [v for v in branch.views if v.source.timed])]

    @cached_property
    def held(self) -> list[Variable]:
        """Those whose old rows matter."""

        def of(branch: Branch) -> Iterator[Variable]:
            yield from (v for v in branch.views if branch.gate_changes or sum(each.timed for each in branch.views) > 1)
            yield from (scan.variable for scan in branch.gate_scans())

        return list(dict.fromkeys(v for branch in self.branches for v in of(branch) if v.source.timed))

    @property
    def counted(self) -> list[Variable]:
        """Only the data can tell how far back these reach."""
        return [variable for variable in self.held if variable.window.extent.reach is None]

    @property
    def length(self) -> int:
        """In microseconds, without what `counted` adds."""
        start = self.start(0, lambda _, instant: instant)
        return -self.since(start, lambda _, instant: instant)


def _oldest(window: Window, instant: int, oldest: Oldest) -> int:
    return oldest(window, instant) if window.extent.reach is None else instant - window.extent.reach


def halo_of(*formulas: Formula) -> Halo:
    """Raises TooManyBranches."""
    delays = [variable.window.extent.after for formula in formulas for variable in formula.variables]
    return Halo([branch for formula in formulas for branch in plan(formula)], max(delays, default=0))


@dataclass(frozen=True)
class Split:
    by: Literal["time", "key", "rule"]
    description: str
    key: Key | None = None


def split_of(formula: Formula) -> Split:
    try:
        halo = halo_of(formula)
    except TooManyBranches as error:
        return Split("rule", f"by rule, since {error.reason}")
    if form := whole_run_form(formula):
        return Split("rule", f"by rule, since it has {form}")
    timed = any(source.timed for source in formula.sources)
    lasting = [variable for variable in halo.held if not variable.window.extent.forgets]
    if timed and not lasting:
        return Split("time", f"by time, {_extent(halo)}")
    if timed:
        kept = "each key's last rows" if lasting[0].window.per else "its rows"
        why = f"no halo is exact, for {lasting[0].window_name} keeps {kept} for ever"
    else:
        why = "it reads no source that has a time"
    key = tying_key(formula, reference_too=not timed)
    if isinstance(key, str):
        return Split("rule", f"by rule: {why}; and {key}")
    return Split("key", f"by key ({show_key(key) or 'the row number'}): {why}", key)


def _extent(halo: Halo) -> str:
    length = halo.length // 1000 * 1000 if halo.length > 1000 else 0  # the microsecond before an instant is no halo
    extents = [show_duration(MICROSECOND * length)] if length else []
    extents += dict.fromkeys(f"back to the oldest row in {variable.window_name}" for variable in halo.counted)
    if not extents:
        return "with no halo: no record depends on an earlier one"
    waits = any(branch.gate_changes and any(v.source.timed for v in branch.views) for branch in halo.branches)
    why = (
        "as long as a link can wait, and then its windows hold a row" if waits else "as long as its windows hold a row"
    )
    return f"with a halo of {' and '.join(extents)}: {why}".replace("halo of back", "halo back")
