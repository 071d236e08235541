"""LTL in the syntax of Spot, one formula a line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from holdtrue.core import spot_comment, spot_string
from holdtrue.requirements.export.temporal import Dialect
from holdtrue.requirements.language.formulas import Atom
from holdtrue.requirements.language.sheet import Sheet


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

    def atom(self, atom: Atom) -> str:
        return _proposition(atom.text())

    def previous(self, now: str) -> str:
        name = _proposition("prev({})".format(now.replace('"', "")))
        first = f"({name} <-> {now})" if self.sheet.first_step == "steady" else f"!{name}"
        self.definitions[name] = f"{first} & (G ((X {name}) <-> {now}))"
        return name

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
