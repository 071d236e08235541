"""The outcomes of a function's calls: the fields at exit, and the result."""

from __future__ import annotations

from holdtrue.contracts.inference.samples.cells import Cell, whole
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.templates.terms import terms_of
from holdtrue.contracts.language.expressions import aged, is_outcome, variables
from holdtrue.contracts.logic.translation import is_opaque
from holdtrue.contracts.traces.columns import Rows


class Outcomes:
    """Keeps track of the samples on which an equation *explains* each outcome.

    Weaker claims are only sought for the rest, since beside an equation they either follow from it or are accidents.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        names = [name for name in table.sorts if name != "result" or not whole(table).holds("result is None")]
        self.inputs = terms_of(table, (name for name in names if not is_outcome(name)))
        self._terms = terms_of(table, filter(is_outcome, names))
        self._changed = {term: self._where_changed(term) for term in self._terms}
        self._without_equation = dict.fromkeys(self._terms, table.everywhere)
        self._unexplained = dict(self._without_equation)  # no bound follows from `a // b`, say

    def ever_changes(self, term: str) -> bool:
        return bool(self._changed[term].any())

    def without_equation(self, cell: Cell) -> list[str]:
        return [term for term in self._terms if (self._without_equation[term] & cell.rows).any()]

    def unexplained_changes(self, cell: Cell) -> list[str]:
        return [term for term in self._terms if (self._unexplained[term] & self._changed[term] & cell.rows).any()]

    def note_equation(self, term: str, claim: str, cell: Cell) -> None:
        unknowns = {variables(other)[0] for other in self.unexplained_changes(cell)}.difference(variables(term))
        if unknowns.isdisjoint(variables(claim)):
            self._without_equation[term] = self._without_equation[term] & ~cell.rows
            if not is_opaque(claim):
                self._unexplained[term] = self._unexplained[term] & ~cell.rows

    def _where_changed(self, term: str) -> Rows:
        table = self.table
        if aged(term) not in self.inputs:
            return table.everywhere
        if table.sorts.get(term) in ("sized", "object") and table.is_sometimes_none(term):
            return table.differs(f"{term} is None", aged(f"{term} is None"))
        return table.differs(term, aged(term))
