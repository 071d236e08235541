"""A plan: what to keep of each window, and the loops that visit it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from holdtrue.rules.language.terms import Quantifier, Term, Variable, Window


@dataclass(frozen=True)
class View:
    """The rows of a window that pass the tests about them alone. Terms are about `any_row`."""

    window: Window
    filters: tuple[Term, ...]
    # No later row is ever joined to these, so one is kept only while a candidate waits with it.
    transient: bool = False

    @property
    def timed(self) -> bool:
        return self.window.source.timed


@dataclass(frozen=True)
class Key:
    """A hash of some parts of an equality key. The hashes of disjoint parts combine by exclusive or."""

    parts: tuple[tuple[int, Term], ...]  # each with its position in the whole key

    @cached_property
    def _hash(self) -> int:
        return hash(self.parts)

    def __hash__(self) -> int:
        return self._hash  # every store looks its keys up in every step


@dataclass(frozen=True)
class Cell:
    """What a variable's row has in one column of its view."""

    variable: Variable
    view: View
    column: Term | Key


@dataclass(frozen=True)
class Predicate:
    term: Term  # over Input nodes, which stand for the cells
    cells: tuple[Cell, ...]
    written: Term = field(compare=False)

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(cell.variable for cell in self.cells))


@dataclass(frozen=True)
class Scan:
    """A loop over the rows of a view: through the index on `key` if there is one, or else over a range."""

    variable: Variable
    view: View
    key: Key | None = None
    probes: tuple[Cell, ...] = ()  # together they give the hash to look up
    equalities: tuple[Term, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Level:
    scan: Scan
    tests: tuple[Predicate, ...]
    older: bool  # born before the first level's row, and not merely with it


@dataclass(frozen=True)
class Join:
    """Finds the combinations of rows in which the first level's row is the newest.

    Ties go to the later variable, so the joins of a branch together visit each combination once.
    """

    levels: tuple[Level, ...]


@dataclass(frozen=True)
class Every:
    parts: tuple[Gate, ...]


@dataclass(frozen=True)
class Either:
    parts: tuple[Gate, ...]


@dataclass(frozen=True)
class Unless:
    """The predicate is false or undecided."""

    predicate: Predicate


@dataclass(frozen=True)
class Search:
    """A row of the scan passes `body`, or if not `wanted`, none does."""

    scan: Scan
    provided: tuple[Predicate, ...]  # the part of the body that is not about that row
    body: Gate
    wanted: bool
    quantifier: Quantifier = field(compare=False)


Gate: TypeAlias = Predicate | Unless | Every | Either | Search


@dataclass(frozen=True, eq=False)
class Branch:
    """Its joins find candidates. Each becomes a link at the first instant at which the gate holds."""

    views: dict[Variable, View]  # in order of name
    joins: tuple[Join, ...]
    gate: Gate | None
    value: bool  # of the formula, when it has these links

    @property
    def gate_changes(self) -> bool:
        return any(isinstance(part, Search) and part.scan.view.timed for part in gate_parts(self.gate))

    @property
    def repeats(self) -> bool:
        """A link that binds no record with a time is reported each time that it returns."""
        return self.gate_changes and not any(view.timed for view in self.views.values())

    def scans(self) -> Iterator[Scan]:
        yield from (level.scan for join in self.joins for level in join.levels)
        yield from (part.scan for part in gate_parts(self.gate) if isinstance(part, Search))

    def predicates(self) -> Iterator[Predicate]:
        yield from (test for join in self.joins for level in join.levels for test in level.tests)
        yield from (part for part in gate_parts(self.gate) if isinstance(part, Predicate))


def gate_parts(gate: Gate | None, *, nested: bool = True) -> Iterator[Gate]:
    """The gate and all that is in it. Unless `nested`, a search counts as one part."""
    if gate is not None:
        yield gate
    if isinstance(gate, Every | Either):
        for part in gate.parts:
            yield from gate_parts(part, nested=nested)
    elif isinstance(gate, Unless):
        yield gate.predicate
    elif isinstance(gate, Search) and nested:
        yield from gate.provided
        yield from gate_parts(gate.body)
