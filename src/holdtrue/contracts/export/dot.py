"""A class's state machine, in the DOT that `holdtrue reach` reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from holdtrue.contracts.language.contract import Point, Specification
from holdtrue.contracts.language.validation import checked_expression
from holdtrue.contracts.logic.machine import Machine, machine_of
from holdtrue.core import DOT_START, Location, UsageError, digraph, dot_edge, dot_node, dot_string, name_hint
from holdtrue.expr import Snippet


def dot_lines(
    specification: Specification, name: str | None, tests: Sequence[str], bad: Sequence[str]
) -> Iterator[str]:
    owner = _class_named(specification, name)
    machine = machine_of(specification, owner, _checked(tests, "--state-test"), _checked(bad, "--bad-test"))
    yield from digraph(dot_string(owner.name), _statements(machine, owner))


def _statements(machine: Machine, owner: Point) -> Iterator[str]:
    names = {state: dot_string(state_name(parts, owner)) for state, parts in machine.states.items()}
    yield dot_node(DOT_START, [""], "shape=none")
    marked = {state for states in machine.bad.values() for state in states}
    yield from (dot_node(name, style="bad=true" if state in marked else "") for state, name in names.items())
    # A fault that was mended must still be there to ask about, so that `reach` says it cannot be reached.
    mended = (dot_string(state_name([test], owner)) for test, states in machine.bad.items() if not states)
    yield from (dot_node(name, style="bad=true") for name in mended)
    yield from (dot_edge(DOT_START, names[state]) for state in machine.starts)
    for source, method, target in machine.moves:
        yield dot_edge(names[source], names[target], [move_name(method, owner)])


def _checked(tests: Sequence[str], option: str) -> list[str]:
    return [checked_expression(Snippet(test, Location(option)), "invariant") for test in tests]


def state_name(tests: list[str], owner: Point) -> str:
    name = ", ".join(tests).replace("self.", "")
    has_one_enum = list(owner.sorts.values()).count("enum") == 1
    return re.sub(r"\w+ == (?:\w+\.)+(?=[^\W\d])", "", name) if has_one_enum else name


def move_name(method: Point, owner: Point) -> str:
    return method.name.removeprefix(f"{owner.name}.").replace(".", "_")


def _class_named(specification: Specification, name: str | None) -> Point:
    classes = specification.classes()
    found = [point for point in classes if name in (None, point.name, point.key)]
    if len(found) != 1:
        problem = "say which class to draw, with --class NAME" if found or not name else f"there is no class {name!r}"
        raise UsageError(problem, hint=name_hint(name or "", (point.name for point in classes), "classes"))
    return found[0]
