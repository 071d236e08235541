"""A class's state machine, in the DOT that `holdtrue reach` reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from holdtrue.contracts.language.contract import Point, Specification
from holdtrue.contracts.language.expressions import mangled, unmangled
from holdtrue.contracts.language.validation import checked_expression
from holdtrue.contracts.logic.machine import Machine, machine_of
from holdtrue.core import DOT_START, Location, UsageError, digraph, dot_edge, dot_node, dot_string, name_hint
from holdtrue.expr import Snippet


def dot_lines(specification: Specification, owner: Point, tests: Sequence[str], bad: Sequence[str]) -> Iterator[str]:
    tests, bad = _checked(tests, "--state-test", owner), _checked(bad, "--bad-test", owner)
    machine = machine_of(specification, owner, tests, bad)
    yield from digraph(dot_string(owner.name), _statements(machine, owner))


def _statements(machine: Machine, owner: Point) -> Iterator[str]:
    names = {state: dot_string(state_name(parts, owner)) for state, parts in machine.states.items()}
    yield dot_node(DOT_START, [""], "shape=none")
    marked = {state for states in machine.bad.values() for state in states}
    yield from (dot_node(name, style="bad=true" if state in marked else "") for state, name in names.items())
    # A fault that was fixed must still be there to ask about, so that `reach` says it cannot be reached.
    fixed = (dot_string(state_name([test], owner)) for test, states in machine.bad.items() if not states)
    yield from (dot_node(name, style="bad=true") for name in fixed)
    yield from (dot_edge(DOT_START, names[state]) for state in machine.starts)
    for source, method, target in machine.moves:
        yield dot_edge(names[source], names[target], [move_name(method)])


def _checked(tests: Sequence[str], option: str, owner: Point) -> list[str]:
    return [
        mangled(checked_expression(Snippet(test, Location(option)), "invariant"), owner.class_name) for test in tests
    ]


def state_name(tests: list[str], owner: Point) -> str:
    name = unmangled(", ".join(tests), owner.class_name).replace("self.", "")
    has_one_enum = list(owner.sorts.values()).count("enum") == 1
    return re.sub(r"\w+ == (?:\w+\.)+(?=[^\W\d])", "", name) if has_one_enum else name


def move_name(method: Point) -> str:
    own = method.name.removeprefix(f"{method.owner_key.partition(':')[2]}.")
    return own.replace(".", "_")


def class_named(specification: Specification, name: str | None) -> Point:
    classes = specification.classes()
    found = [point for point in classes if name in (None, point.name, point.key)]
    if len(found) != 1:
        problem = "say which class to draw, with --class NAME" if found or not name else f"there is no class {name!r}"
        raise UsageError(problem, hint=name_hint(name or "", (point.name for point in classes), "classes"))
    return found[0]
