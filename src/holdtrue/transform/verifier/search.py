"""Looks for a witness among models of one element, then two, and so on. So the first one found is a smallest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from holdtrue.core import Budget
from holdtrue.transform.encoding.logic import TRUE, Exists, Term, and_
from holdtrue.transform.encoding.smtlib import expanded_size
from holdtrue.transform.verifier import solver
from holdtrue.transform.verifier.background import Background
from holdtrue.transform.verifier.questions import Question, Witness
from holdtrue.transform.verifier.witnesses import replayed, reversed_order

_MOST_EXPANDED = 5_000_000  # Z3's time limit does not cover spelling quantifiers out
_ROOM_FOR_PREFERRED = 2  # elements


@dataclass(eq=False)
class Search:
    background: Background
    question: Question
    formula: Term
    preferred: Term
    is_cancelled: Callable[[], bool]
    searched: int = 0
    witness: Witness | None = None
    was_misled: bool = False  # the interpreter refused a model of Z3's

    def up_to(self, largest: int, budget: Budget) -> None:
        """A later call goes on where this one stops."""
        digits = self.background.theory.has_only_digits()
        try:
            while self.witness is None and self.searched < largest:
                self.witness = self._among(self.searched + 1, self.formula, budget)
                if self.witness is None and self.was_misled and digits is not TRUE:  # for these, more hints are right
                    self.witness = self._among(self.searched + 1, and_(self.formula, digits), budget)
                self.searched += 1
                if self.witness and self.witness.execution.faults and self.preferred is not TRUE:
                    sizes = range(self.searched, self.searched + _ROOM_FOR_PREFERRED + 1)
                    better = (self._among(size, and_(self.formula, self.preferred), budget) for size in sizes)
                    self.witness = next(filter(None, better), self.witness)
        except TimeoutError:
            return

    def _among(self, objects: int, formula: Term, budget: Budget) -> Witness | None:
        spelt_out = formula.body if isinstance(formula, Exists) else formula
        too_large = expanded_size(spelt_out, objects) + self.background.expanded_size(objects) > _MOST_EXPANDED
        if too_large or budget.spent or self.is_cancelled():
            raise TimeoutError
        script = self.background.bounded(objects).continued(formula)
        seconds = budget.seconds_left
        found = solver.find(script.text, script.object_names, self.background.theory, seconds, self.is_cancelled)
        if found == "unknown":
            raise TimeoutError
        if isinstance(found, str):
            return None
        program = self.background.program
        witness = replayed(program, self.question, found) or replayed(program, self.question, reversed_order(found))
        self.was_misled |= witness is None
        return witness
