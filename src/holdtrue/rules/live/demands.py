"""What a rule asks of a feed: whether its records must come in order, and whether it must end."""

from __future__ import annotations

from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Variable
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.nodes import Deadline, parts_of
from holdtrue.rules.plan.planner import plan


def needs_no_order(formula: Formula) -> bool:
    """Whether each of its links is decided by one record with a time, its lists and the reference data."""
    try:
        branches = plan(formula)
    except TooManyBranches:
        return False
    looks_back = formula.looks_back or formula.options.warmup
    return not looks_back and all(
        sum(map(_is_timed, branch.views)) == 1
        and not any(variable.window.extent.after or variable.window.keys for variable in branch.views)
        and not any(_is_timed(scan.variable) for scan in branch.gate_scans())
        for branch in branches
    )


def waits_for_the_end(formula: Formula) -> bool:
    """Whether it has a question that stays open up to the last instant, and that can make it false then."""
    try:
        parts = [part for branch in plan(formula) for part in parts_of(branch.gate)]
    except TooManyBranches:
        return False
    return any(isinstance(part, Deadline) and part.closing.at_end and part.wanted for part in parts)


def _is_timed(variable: Variable) -> bool:
    return variable.source.timed and variable.source.role == "rows"
