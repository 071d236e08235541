"""A cell is the part of a table where some tests hold: one of the paper's abstract states."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from holdtrue.contracts.inference.samples.table import Guard, Table
from holdtrue.contracts.language.expressions import parsed, variables
from holdtrue.contracts.language.values import Class, Sort
from holdtrue.contracts.traces.columns import Column, Rows, selected, sort_of

# Daikon's confidence test: a fact that each sample has an even chance to refute passes 0.99 after seven samples.
ENOUGH = 7
SURPRISE = 4.6  # if so many refutations are expected, the chance of none is 0.01
AMPLE = 30  # for claims that nothing in the source suggests, or that a branch never taken would refute


@dataclass(frozen=True, slots=True)
class Fact:
    claim: str
    guard: Guard = ()
    raises: str | None = None
    samples: int = 0
    is_equation: bool = field(default=False, compare=False)


class Cell:
    def __init__(self, table: Table, guard: Guard, rows: Rows) -> None:
        self.table, self.guard, self.rows = table, guard, rows
        self._columns: dict[str, Column] = {}
        self._sorts: dict[str, Sort] = {}

    @cached_property
    def weight(self) -> float:
        return self.table.weight(self.rows)

    @cached_property
    def count(self) -> int:
        return int(self.table.counts[self.rows].sum())

    def column(self, term: str) -> Column:
        if term not in self._columns:
            self._columns[term] = selected(self.table.values(term), self.rows)
        return self._columns[term]

    def sort(self, term: str) -> Sort:
        if term not in self._sorts:
            self._sorts[term] = sort_of(self.column(term))
        return self._sorts[term]

    def holds(self, claim: str) -> bool:
        return self.table.holds(claim, self.rows)

    def fact(self, claim: str, raises: str | None = None) -> Fact:
        return Fact(claim, self.guard, raises, self.count)

    def parents(self) -> Iterator[Cell]:
        """The cells with one test fewer."""
        for dropped in self.guard:
            if parent := cell_of(self.table, tuple(test for test in self.guard if test != dropped)):
                yield parent

    def widened(self, accepts: Callable[[Cell, Cell], bool]) -> Cell:
        """A prime implicant: drop tests for as long as `accepts(narrow, wide)` allows."""
        wider = next((parent for parent in self.parents() if accepts(self, parent)), None)
        return wider.widened(accepts) if wider else self


def whole(table: Table) -> Cell:
    return Cell(table, (), table.everywhere)


def cell_of(table: Table, guard: Guard) -> Cell | None:
    """None if no sample is in it, or if the samples cannot tell."""
    rows = table.rows(guard)
    return Cell(table, guard, rows) if rows is not None and rows.any() else None


def cells_of(table: Table, guards: Iterable[Guard]) -> list[Cell]:
    """Simplest first. Guards that pick the same samples give one cell."""
    cells = {table.everywhere.tobytes(): whole(table)}
    for guard in sorted(dict.fromkeys(guards), key=len):
        if cell := cell_of(table, guard):
            cells.setdefault(cell.rows.tobytes(), cell)
    return list(cells.values())[1:]


def evaluable(table: Table, tests: Iterable[str]) -> Guard:
    """The tests that the samples can answer, without those that an equality among them makes idle."""
    guard: Guard = ()
    for test in tests:
        if table.rows((*guard, test)) is not None:
            guard = (*guard, test)
    pinned = {variables(test)[0] for test in guard if _is_comparison(test, ast.Eq) and _free_count(table, test) == 1}
    return tuple(
        test
        for test in guard
        if not (_is_comparison(test, ast.NotEq) and _free_count(table, test) == 1 and variables(test)[0] in pinned)
    )


def essential(table: Table, guard: Guard) -> Guard:
    """Without the tests that rule out one class where another test asks for an unrelated one."""

    def family(test: str) -> set[str]:
        kinds = (table.constants.get(name) for name in variables(test)[1:])
        return {key for kind in kinds if isinstance(kind, Class) for key in kind.family}

    def is_idle(test: str) -> bool:
        asked = (each for each in guard if each.startswith("isinstance(") and variables(each)[0] == variables(test)[0])
        return test.startswith("not isinstance(") and any(family(test).isdisjoint(family(each)) for each in asked)

    return tuple(test for test in guard if not is_idle(test))


def _is_comparison(test: str, operator: type[ast.cmpop]) -> bool:
    node = parsed(test)
    return isinstance(node, ast.Compare) and isinstance(node.ops[0], operator)


def _free_count(table: Table, test: str) -> int:
    return sum(name in table.sorts for name in variables(test))


def special_to(cell: Cell, claims: Iterable[str], threshold: float = SURPRISE) -> Iterator[Fact]:
    """The claims that hold in the cell, where the samples around it would have led one to expect otherwise."""
    table = cell.table
    for claim in claims:
        if claim in cell.guard or not cell.holds(claim):
            continue
        failing = ~table.truth(claim)[0]
        widest = cell.widened(lambda _, wide, failing=failing: not (wide.rows & failing).any())  # type: ignore[misc]
        expected = [widest.weight * table.weight(wide.rows & failing) / wide.weight for wide in widest.parents()]
        if expected and min(expected) >= threshold:
            yield widest.fact(claim)
