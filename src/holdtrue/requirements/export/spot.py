"""LTL in the syntax of Spot, one formula a line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from holdtrue.core import spot_comment, spot_string
from holdtrue.requirements.export.temporal import Dialect
from holdtrue.requirements.language.formulas import Atom
from holdtrue.requirements.language.sheet import Sheet

_LONGEST_NAME = 200


def ltl_lines(sheet: Sheet) -> Iterator[str]:
    spot = _Spot(sheet)
    formulas = {row: spot.requirement(row) for row in sheet.rows}
    if definitions := [*spot.definitions.values(), *(f"(G {exclusion})" for exclusion in spot.exclusions())]:
        yield f"/* definitions */ {spot.all(*definitions)}"
    for row, formula in formulas.items():
        yield f"{spot_comment('assumption ' * row.assumed + row.id)} {formula}"


class _Spot(Dialect):
    """Spot has no past, so a previous value is a proposition of its own, with a formula that defines it."""

    true, false = "true", "false"

    def __init__(self, sheet: Sheet) -> None:
        super().__init__(sheet)
        self.definitions: dict[str, str] = {}
        self._numbered: dict[str, str] = {}

    def atom(self, atom: Atom) -> str:
        return _proposition(atom.text())

    def previous(self, now: str, *, steady: bool = False) -> str:
        name = self._named("prev" if steady == (self.sheet.first_step == "steady") else "before", now)
        first = f"({name} <-> {now})" if steady else f"!{name}"
        self.definitions[name] = f"{first} & (G ((X {name}) <-> {now}))"
        return name

    def since(self, hold: str, event: str) -> str:
        name = self._named("since", f"{hold}, {event}")
        self.definitions[name] = f"({name} <-> {event}) & (G ((X {name}) <-> ((X {event}) | ((X {hold}) & {name}))))"
        return name

    def _named(self, function: str, operands: str) -> str:
        """Long names are numbered, or each would hold all those that it is made from."""
        text = "{}({})".format(function, operands.replace('"', ""))
        return _proposition(
            text
            if len(text) < _LONGEST_NAME
            else self._numbered.setdefault(text, f"{function}(#{len(self._numbered)})")
        )

    def uptime(self, steps: int) -> str:
        name = _proposition(f"passed({steps} cycles)")
        self.definitions[name] = f"(!{name} & X " * steps + f"G {name}" + ")" * steps
        return name

    def weak_until(self, hold: str, goal: str) -> str:
        return f"({hold} W {goal})"


def _proposition(text: str) -> str:
    """Capitals would be read as operators: `Fan` is `F an`."""
    if re.fullmatch("[a-z][a-z0-9_]*", text) and text != "xor":
        return text
    return spot_string(text)
