"""A class's state machine, in the DOT that `holdtrue reach` reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from holdtrue.contracts._language.contract import Point, Specification
from holdtrue.contracts._language.validation import checked_expression
from holdtrue.contracts._logic.machine import machine_of
from holdtrue.core._errors import UsageError
from holdtrue.core._finding import Location
from holdtrue.core._hints import name_hint
from holdtrue.core._quoting import dot_text
from holdtrue.expr._parsing import Snippet


def dot_lines(
    specification: Specification, name: str | None, tests: Sequence[str], bad: Sequence[str]
) -> Iterator[str]:
    owner = _class_named(specification, name)
    machine = machine_of(specification, owner, _checked(tests, "--state-test"), _checked(bad, "--bad-test"))
    names = {state: f'"{dot_text(_name(parts, owner))}"' for state, parts in machine.states.items()}
    yield from (f'digraph "{dot_text(owner.name)}" {{', '  __start0 [label="", shape=none];')
    marked = {state for states in machine.bad.values() for state in states}
    yield from (f"  {text} [bad=true];" if state in marked else f"  {text};" for state, text in names.items())
    # A fault that was mended must still be there to ask about, so that `reach` says it cannot be reached.
    yield from (
        f'  "{dot_text(_name([test], owner))}" [bad=true];' for test, states in machine.bad.items() if not states
    )
    yield from (f"  __start0 -> {names[state]};" for state in machine.starts)
    for source, method, target in machine.moves:
        label = method.name.removeprefix(f"{owner.name}.").replace(".", "_")
        yield f'  {names[source]} -> {names[target]} [label="{dot_text(label)}"];'
    yield "}"


def _checked(tests: Sequence[str], option: str) -> list[str]:
    return [checked_expression(Snippet(test, Location(option)), "invariant") for test in tests]


def _name(tests: list[str], owner: Point) -> str:
    name = ", ".join(tests).replace("self.", "")
    has_one_enum = list(owner.sorts.values()).count("enum") == 1
    return re.sub(r"\w+ == (?:\w+\.)+(?=[^\W\d])", "", name) if has_one_enum else name


def _class_named(specification: Specification, name: str | None) -> Point:
    classes = specification.classes()
    found = [point for point in classes if name in (None, point.name, point.key)]
    if len(found) != 1:
        problem = "say which class to draw, with --class NAME" if found or not name else f"there is no class {name!r}"
        raise UsageError(problem, hint=name_hint(name or "", (point.name for point in classes), "classes"))
    return found[0]
