"""A NuSMV module with free variables, and one LTLSPEC for each requirement."""

from __future__ import annotations

import re
from collections.abc import Iterator

from holdtrue.core import printable
from holdtrue.requirements.export.temporal import Dialect
from holdtrue.requirements.language.formulas import Atom
from holdtrue.requirements.language.sheet import Sheet

_OPERATOR_NAMES = {"==": "eq", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# Keywords of NuSMV and nuXmv.
_KEYWORDS = """
    MODULE DEFINE MDEFINE CONSTANTS VAR IVAR FROZENVAR INIT TRANS INVAR SPEC CTLSPEC LTLSPEC PSLSPEC COMPUTE NAME
    INVARSPEC FAIRNESS JUSTICE COMPASSION ISA ASSIGN CONSTRAINT SIMPWFF CTLWFF LTLWFF PSLWFF COMPWFF IN MIN MAX MIRROR
    PRED PREDICATES FUN ITYPE READ WRITE CONSTARRAY Integer Real Word process array of boolean integer real word word1
    bool toint signed unsigned extend resize sizeof uwconst swconst typeof EX AX EF AF EG AG E F O G H X Y Z A U S V T
    BU EBF ABF EBG ABG case esac mod next init union in xor xnor self count abs max min floor pi exp ln pow sqrt
    sin cos tan asin acos atan main time clock
"""


def smv_lines(sheet: Sheet) -> Iterator[str]:
    smv = _Smv(sheet)
    assumed = smv.all(*map(smv.requirement, sheet.assumptions))
    yield "MODULE main"
    yield from ["VAR"] * bool(smv.variables)
    for atom, name in smv.variables.items():
        yield f"  {name} : boolean;" + ("" if name == atom.text() else f"  -- {printable(atom.text())}")
    yield from (f"INVAR {exclusion}" for exclusion in smv.exclusions())
    for row in sheet.requirements:
        name = _identifier(row.id, smv.taken)
        yield from ("", printable(" ".join(f"-- {row.id} {row.description}".split())))
        yield f"LTLSPEC NAME {name} := {'' if assumed == smv.true else f'{assumed} -> '}{smv.requirement(row)};"


class _Smv(Dialect):
    """NuSMV has no real numbers, so a comparison is a Boolean variable."""

    true, false = "TRUE", "FALSE"

    def __init__(self, sheet: Sheet) -> None:
        super().__init__(sheet)
        self.variables: dict[Atom, str] = {}
        self.taken = set(_KEYWORDS.split())
        for atom in sorted(self.atoms, key=lambda atom: atom.constant is not True):
            compared = f"{atom.signal}_{_OPERATOR_NAMES[atom.operator]}_{atom.constant}".replace("_-", "_minus_")
            wanted = atom.signal if atom.constant is True else compared
            self.variables[atom] = _identifier(wanted, self.taken)

    def atom(self, atom: Atom) -> str:
        return self.variables[atom]

    def previous(self, now: str, *, steady: bool = False) -> str:
        # On the first step, Y p is false and Z p is true.
        return f"((Y {now}) | ({now} & (Z FALSE)))" if steady else f"(Y {now})"

    def since(self, hold: str, event: str) -> str:
        return f"({hold} S {event})"

    def uptime(self, steps: int) -> str:
        return f"({'Y ' * steps}TRUE)"

    def weak_until(self, hold: str, goal: str) -> str:
        return f"(({hold} U {goal}) | (G {hold}))"


def _identifier(text: str, taken: set[str]) -> str:
    name = re.sub(r"^(?=\d)|\W", "_", text, flags=re.ASCII)
    while name in taken:
        name += "_"
    taken.add(name)
    return name
