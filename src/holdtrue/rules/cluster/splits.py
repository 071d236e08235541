"""How each rule's work can be shared out, so that the shares together find exactly what one process finds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal

from holdtrue.expr import show_duration
from holdtrue.rules.language.bounds import anchor_of
from holdtrue.rules.language.extent import Extent
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Apply, Const, Term, Variable, Window
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.keys import Key, show_key, tying_key, whole_run_form
from holdtrue.rules.plan.nodes import Branch, Deadline, parts_of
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
        return min([instant - 1, *(_birth(branch, instant, oldest) for branch in self._waiting)])

    def since(self, start: int, oldest: Oldest) -> int:
        """The earliest record that a replay from `start` needs."""
        windowed = (_oldest(variable.window, start, oldest) for variable in self.held if variable.window.extent.forgets)
        return min([start - self.delay, *windowed, *(start - (span or 0) for span in self._spans.values())])

    @cached_property
    def _waiting(self) -> list[Branch]:
        return [branch for branch in self.branches if branch.gate_changes and any(v.timed for v in branch.views)]

    @cached_property
    def _spans(self) -> dict[Variable, int | None]:
        """For those whose windows never forget: how long the rule's time conditions need a row, if not for ever."""
        spans: dict[Variable, int | None] = {}
        for branch in self.branches:
            for variable in (each for each in _held_by(branch) if not each.window.extent.forgets):
                own, known = None if variable.window.extent.last else branch.kept.get(variable), spans.get(variable, 0)
                spans[variable] = None if own is None or known is None else max(own, known)
        return spans

    @property
    def lasting(self) -> list[Variable]:
        """No halo is long enough for these."""
        endless = (branch for branch in self._waiting if not _forgetting(branch) and _longest_wait(branch) is None)
        unbounded = (variable for variable, span in self._spans.items() if span is None)
        return [*unbounded, *(variable for branch in endless for variable in branch.views if variable.timed)]

    @cached_property
    def held(self) -> list[Variable]:
        """The windows whose old rows matter."""
        return list(dict.fromkeys(variable for branch in self.branches for variable in _held_by(branch)))

    @property
    def counted(self) -> list[Variable]:
        """Only the data can tell how far back these reach."""
        return [
            variable for variable in self.held if variable.window.extent.last and variable.window.extent.reach is None
        ]

    @property
    def length(self) -> int:
        """In microseconds, without what `counted` adds."""
        start = self.start(0, lambda _, instant: instant)
        return -self.since(start, lambda _, instant: instant)


def _held_by(branch: Branch) -> list[Variable]:
    pairs = branch.gate_changes or sum(each.timed for each in branch.views) > 1
    variables = [*(branch.views if pairs else ()), *(scan.variable for scan in branch.gate_scans())]
    return [variable for variable in variables if variable.source.timed]


def _forgetting(branch: Branch) -> list[Variable]:
    return [variable for variable in branch.views if variable.timed and variable.window.extent.forgets]


def _birth(branch: Branch, instant: int, oldest: Oldest) -> int:
    """The birth of the oldest combination that can still become a link at the instant."""
    births = [_oldest(v.window, instant, oldest) + v.window.extent.after for v in _forgetting(branch)]
    return max(births) if births else instant - (_longest_wait(branch) or 0) - 1


def _longest_wait(branch: Branch) -> int | None:
    """How long after its birth a combination's gate can change, if constant bounds on the time say so."""
    limits: list[Sequence[Term]] = [part.closing.bounds for part in parts_of(branch.gate) if isinstance(part, Deadline)]
    for scan in (scan for scan in branch.gate_scans() if scan.view.timed):
        if scan.variable.window.extent != Extent():  # rows that leave change the answer too
            return None
        limits.append([bound.limit.written for bound in scan.bounds if bound.upper])
    waits = [min(_offsets(moments, branch), default=None) for moments in limits]
    return None if None in waits else max([0, *filter(None, waits)])


def _offsets(moments: Sequence[Term], branch: Branch) -> Iterator[int]:
    """The offsets of the moments that lie a constant after one of the branch's records."""
    for signs, *parts in (each.args for each in moments if isinstance(each, Apply) and each.name == "moment"):
        assert isinstance(signs, Const)
        if (anchor := anchor_of(tuple(zip(signs.value, parts, strict=True)))) and anchor[0] in branch.views:
            yield anchor[1]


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
    why = _why_not_by_time(formula, halo) if timed else "it reads no source that has a time"
    if why is None:
        return Split("time", f"by time, {_extent(halo)}")
    key = tying_key(formula, reference_too=not timed)
    if isinstance(key, str):
        return Split("rule", f"by rule: {why}; and {key}")
    return Split("key", f"by key ({show_key(key) or 'the row number'}): {why}", key)


def _why_not_by_time(formula: Formula, halo: Halo) -> str | None:
    if formula.looks_back:
        return "no halo is exact, for previous() may reach back any time"
    if any(variable.window.keys for variable in formula.variables):
        return "its keys are counted over the whole run"
    if lasting := halo.lasting:
        kept = "each key's last rows" if lasting[0].window.per else "its rows"
        return f"no halo is exact, for {lasting[0].window_name} keeps {kept} for ever"
    if isinstance(formula.options.tolerate, Fraction) and (halo.held or not formula.variables[0].timed):
        return "one record may be at fault in several stretches of time"
    return None


def _extent(halo: Halo) -> str:
    length = halo.length // 1000 * 1000 if halo.length > 1000 else 0  # the microsecond before an instant is no halo
    extents = [show_duration(MICROSECOND * length)] if length else []
    extents += dict.fromkeys(f"back to the oldest row in {variable.window_name}" for variable in halo.counted)
    if not extents:
        return "with no halo: no record depends on an earlier one"
    waits = any(branch.gate_changes and any(v.source.timed for v in branch.views) for branch in halo.branches)
    why = "as long as a link can wait, and then needs a row" if waits else "as long as it needs a row"
    return f"with a halo of {' and '.join(extents)}: {why}".replace("halo of back", "halo back")
