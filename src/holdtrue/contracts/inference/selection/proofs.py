"""What the paths through a function's source say about a claim.

The paths may be misread, so a proof is only a reason to keep a claim that the samples also meet.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import z3

from holdtrue.contracts.inference.samples.cells import cell_of, evaluable
from holdtrue.contracts.inference.samples.table import Guard, Table
from holdtrue.contracts.language.expressions import aged, ageless, conjunction, equation, is_outcome, variables
from holdtrue.contracts.logic.translation import Theory, is_opaque
from holdtrue.contracts.source.path import Path

# "open": the source does not say, but every path on which that is so was sampled.
Standing: TypeAlias = Literal["proved", "open", "doubted"]


class Proofs:
    def __init__(self, table: Table, paths: Sequence[Path], premises: Sequence[str] = ()) -> None:
        """The table has the calls that ended in the way that the paths do."""
        self._table, self.paths, self._premises = table, paths, premises
        self._standings: dict[tuple[Guard, str], Standing] = {}

    def standing(self, guard: Guard, claim: str) -> Standing:
        if (guard, claim) not in self._standings:
            self._standings[guard, claim] = self._decided(guard, claim) if self.paths else "open"
        return self._standings[guard, claim]

    def proves(self, guard: Guard, claim: str) -> bool:
        return self.standing(guard, claim) == "proved"

    def _decided(self, guard: Guard, claim: str) -> Standing:
        denial = self._theory.formula(f"{conjunction((*guard, 'True'))} and not ({claim})")
        if not self._can_hold(denial, self.paths):
            return "proved"
        names = [name for name in variables(claim) if is_outcome(name)]
        telling = [path for path in self.paths if all(self._gives(path, name, claim) for name in names)]
        unseen = [path for path in self.paths if not cell_of(self._table, self._guards[id(path)] + guard)]
        return "doubted" if self._can_hold(denial, [*telling, *unseen]) else "open"

    def _can_hold(self, formula: Any, paths: Sequence[Path]) -> bool:
        solver = self._theory.solver
        switch = self._theory.switch(z3.And(formula, z3.Or([self._switches[id(path)] for path in paths])))
        return bool(solver.check(switch) != z3.unsat)

    def _gives(self, path: Path, name: str, claim: str) -> bool:
        value = path.final(f"len({name})" if f"len({name})" in claim else name)
        is_exact = value is not None and self._table.knows(aged(value)) and not is_opaque(value)
        return is_exact or (path.is_not_none(name) and "None" in claim)

    @cached_property
    def _theory(self) -> Theory:
        theory = Theory({ageless(name): sort for name, sort in self._table.sorts.items()}, self._table.constants)
        for premise in self._premises:
            theory.assume(premise)
        return theory

    @cached_property
    def _guards(self) -> dict[int, Guard]:
        return {id(path): evaluable(self._table, map(aged, path.tests)) for path in self.paths}

    @cached_property
    def _switches(self) -> dict[int, Any]:
        theory = self._theory
        return {id(path): theory.switch(z3.And(list(map(theory.formula, self._facts(path))))) for path in self.paths}

    def _facts(self, path: Path) -> Iterator[str]:
        table = self._table
        yield from filter(table.knows, map(aged, path.tests))
        for name in filter(is_outcome, table.sorts):
            for term in (name, f"len({name})") if table.sorts[name] in ("sized", "str") else (name,):
                if (value := path.final(term)) is not None and table.knows(aged(value)):
                    yield equation(term, aged(value))
            if path.is_not_none(name):
                yield f"{name} is not None"
