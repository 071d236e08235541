"""Looks for a witness among models of one element, then two, and so on. So the first one found is a smallest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from holdtrue.transform.encoding.logic import TRUE, Exists, Term, and_
from holdtrue.transform.encoding.smtlib import expanded_size
from holdtrue.transform.encoding.work import Work
from holdtrue.transform.verifier import solver
from holdtrue.transform.verifier.background import Background
from holdtrue.transform.verifier.questions import Question, Witness
from holdtrue.transform.verifier.witnesses import replayed, reversed_order

_TERMS_PER_SECOND = 1_000_000  # Z3 does not count the work of spelling quantifiers out
_ROOM_FOR_PREFERRED = 2  # elements
_MOST_REFUSED = 8  # then an approximation is to blame, and larger models would fare no better


@dataclass(eq=False)
class Search:
    background: Background
    question: Question
    formula: Term
    preferred: Term
    is_cancelled: Callable[[], bool]
    searched: int = 0
    witness: Witness | None = None
    refused: int = 0  # how many models of Z3's the interpreter refused

    def up_to(self, largest: int, work: Work) -> None:
        """A later call goes on where this one stops."""
        if not self.background.has_checkable_class:
            self.witness = replayed(self.background.program, self.question, [])
            return
        try:
            while self.witness is None and self.searched < largest and self.refused < _MOST_REFUSED:
                self.witness = self._among(self.searched + 1, self.formula, work)
                if (
                    self.witness is None
                    and self.refused
                    and (digits := self.background.theory.has_only_digits()) is not TRUE
                ):  # for these, more hints are right
                    self.witness = self._among(self.searched + 1, and_(self.formula, digits), work)
                self.searched += 1
                if self.witness and self.witness.execution.faults and self.preferred is not TRUE:
                    sizes = range(self.searched, self.searched + _ROOM_FOR_PREFERRED + 1)
                    better = (self._among(size, and_(self.formula, self.preferred), work) for size in sizes)
                    self.witness = next(filter(None, better), self.witness)
        except TimeoutError:
            return

    def cost(self, objects: int) -> float:
        """The seconds that it takes to spell the quantifiers out."""
        spelt_out = self.formula.body if isinstance(self.formula, Exists) else self.formula
        return (expanded_size(spelt_out, objects) + self.background.expanded_size(objects)) / _TERMS_PER_SECOND

    def _among(self, objects: int, formula: Term, work: Work) -> Witness | None:
        seconds = self.cost(objects)
        if seconds >= work.left or self.is_cancelled():
            raise TimeoutError
        work.spend(seconds)
        script = self.background.bounded(objects).continued(formula)
        found = solver.find(script.text, script.object_names, self.background.theory, work, self.is_cancelled)
        if found == "unknown":
            raise TimeoutError
        if isinstance(found, str):
            return None
        program = self.background.program
        witness = replayed(program, self.question, found) or replayed(program, self.question, reversed_order(found))
        self.refused += witness is None
        return witness
