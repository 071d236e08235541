"""The state machine of each class as plain data, for a report to draw."""

from __future__ import annotations

from holdtrue.contracts.export.dot import move_name, state_name
from holdtrue.contracts.language.contract import Point, Specification
from holdtrue.contracts.logic.machine import machine_of
from holdtrue.core import Budget, UsageError

_SECONDS = 20  # no class is begun after that


def outlines(specification: Specification) -> dict[tuple[str, str], dict[str, object] | str]:
    """By module and class: its machine, or why it has none."""
    budget, late = Budget(_SECONDS), "the others took too long; contracts export --to dot draws one"
    return {
        (owner.module, owner.name): late if budget.spent else _outline(specification, owner)
        for owner in specification.classes()
    }


def _outline(specification: Specification, owner: Point) -> dict[str, object] | str:
    try:
        machine = machine_of(specification, owner, (), ())
    except UsageError as error:
        return error.message
    if not machine.states:
        return "its contracts contradict each other"
    numbers = {state: number for number, state in enumerate(machine.states)}
    return {
        "states": [state_name(tests, owner) for tests in machine.states.values()],
        "starts": [numbers[state] for state in machine.starts],
        "bad": [],
        "edges": [(numbers[source], numbers[target], move_name(by)) for source, by, target in machine.moves],
    }
