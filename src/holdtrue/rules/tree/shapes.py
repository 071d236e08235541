"""A rule's syntax tree, which a CCT unfolds over the rows of its windows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from holdtrue.rules.engine.intake import is_stored
from holdtrue.rules.engine.selections import over_inputs
from holdtrue.rules.kernels.gaps import Fault, Gap
from holdtrue.rules.kernels.python_terms import function_of
from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import without_records
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Term, Variable, about_any_row

# A row's key in its pool, its row number, and then the cells of its pool's columns.
Element: TypeAlias = tuple[Any, ...]
POSITION, NUMBER = 0, 1
Bound: TypeAlias = tuple[Element, ...]  # one for each quantifier above a node, outermost first


@dataclass(eq=False, slots=True)
class Pool:
    """The rows that a window holds now, and how they differ from those of the last check."""

    columns: list[Term] = field(default_factory=list)
    rows: dict[int, Element] = field(default_factory=dict)
    added: dict[int, Element] = field(default_factory=dict)
    removed: list[int] = field(default_factory=list)

    def slot_of(self, column: Term) -> int:
        if column not in self.columns:
            self.columns.append(column)
        return NUMBER + 1 + self.columns.index(column)

    def add(self, element: Element) -> None:
        self.rows[element[POSITION]] = self.added[element[POSITION]] = element

    def remove(self, position: int) -> None:
        if self.rows.pop(position, None) and not self.added.pop(position, None):
            self.removed.append(position)

    def settle(self) -> None:
        self.added, self.removed = {}, []


@dataclass(eq=False, slots=True, kw_only=True)
class Shape:
    term: Term
    parts: tuple[Shape, ...] = ()
    pools: frozenset[Pool] = frozenset()  # all that it ranges over
    usable: frozenset[bool]  # the truth values under which its links could be part of the rule's


@dataclass(eq=False, slots=True, kw_only=True)
class PredicateShape(Shape):
    test: Callable[[Bound], bool | Gap]
    raised: int = 0
    faults: list[Fault] = field(default_factory=list)  # the first few


@dataclass(eq=False, slots=True, kw_only=True)
class QuantifierShape(Shape):
    """Its parts are the filter, if there is one, and the body."""

    pool: Pool
    variable: int  # among the formula's
    deciding: bool  # the value of the body on a row that decides the quantifier


def has_no_quantifier(term: Term) -> bool:
    return not term.quantified


def shape_of(formula: Formula, pool_of: Callable[[Variable], Pool], is_predicate: Callable[[Term], bool]) -> Shape:
    def shape(term: Term, scope: tuple[Variable, ...], usable: frozenset[bool]) -> Shape:
        if is_predicate(term) or not isinstance(term, terms.Not | terms.And | terms.Or | terms.If | terms.Quantifier):
            body, reads = over_inputs(without_records(term), is_stored)
            owners = [next(iter(read.variables)) for read in reads]
            slots = [(scope.index(v), pool_of(v).slot_of(about_any_row(r))) for v, r in zip(owners, reads, strict=True)]
            return PredicateShape(term=term, usable=usable, test=_bound_test(body, slots))
        if isinstance(term, terms.Quantifier):
            (guard, body), deciding, pool = term.args, not term.universal, pool_of(term.variable)
            wanted = [*([(guard, True)] if guard.args else []), (body, deciding)]
            inner = (*scope, term.variable)
            parts = tuple(shape(t, inner, frozenset([value] if deciding in usable else [])) for t, value in wanted)
            pools, index = _pools(parts) | {pool}, formula.variables.index(term.variable)
            return QuantifierShape(
                term=term, parts=parts, pools=pools, usable=usable, pool=pool, variable=index, deciding=deciding
            )
        parts = tuple(shape(operand, scope, values) for operand, values in _operands(term, usable))
        return Shape(term=term, parts=parts, pools=_pools(parts), usable=usable)

    return shape(formula.term, (), frozenset(formula.linked_values))


def _bound_test(body: Term, slots: list[tuple[int, int]]) -> Callable[[Bound], bool | Gap]:
    """Input i is read from the row and the place in it that `slots[i]` gives."""
    function = function_of(body, len(slots), True)
    return lambda rows: function(*[rows[row][place] for row, place in slots])


def _operands(term: Term, usable: frozenset[bool]) -> list[tuple[Term, frozenset[bool]]]:
    """Each with its static polarity."""
    opposite = frozenset(not value for value in usable)
    match term:
        case terms.Not(args=(operand,)):
            return [(operand, opposite)]
        case terms.Implies(args=(terms.Not(args=(premise,)), conclusion)):
            return [(premise, opposite), (conclusion, usable)]
        case terms.If(args=(test, yes, no)):
            return [(test, usable | opposite), (yes, usable), (no, usable)]
    return [(operand, usable) for operand in term.args]


def _pools(parts: tuple[Shape, ...]) -> frozenset[Pool]:
    return frozenset[Pool]().union(*(part.pools for part in parts))


def predicates_of(shape: Shape) -> list[PredicateShape]:
    return [shape] if isinstance(shape, PredicateShape) else [p for part in shape.parts for p in predicates_of(part)]


def tree_size(shape: Shape) -> int:
    """At most how many nodes its CCT has now."""
    below = sum(map(tree_size, shape.parts))
    return 1 + (len(shape.pool.rows) * (1 + below) if isinstance(shape, QuantifierShape) else below)
