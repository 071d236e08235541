"""Decision diagrams in which some variables are bounds on numbers.

Such a variable cannot just be quantified away. A diagram is covered with regions instead, and each region gives way
to its shadow on the unknowns that stay, whose bounds may be new variables. That is exact. But with previous values
there can be ever new bounds, so a fixpoint need not be reached.
"""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from operator import and_

from oxidd.util import BooleanOperator

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.arithmetic import Arithmetic
from holdtrue.requirements.automata.circuit import Circuit, Wire, Word
from holdtrue.requirements.automata.linear import Bound, Form, Signed, Sum, Unknown
from holdtrue.requirements.solving.diagrams import Diagram, Diagrams, Scope
from holdtrue.requirements.solving.groups import groups
from holdtrue.requirements.solving.regions import Region, Regions

_MOST_BOUNDS = 3000


class NumericDiagrams(Diagrams):
    def __init__(
        self,
        circuit: Circuit,
        arithmetic: Arithmetic,
        wires: Iterable[Wire],
        budget: Budget,
        *,
        held_low: Word = (),
        counters: Sequence[Word] = (),
    ) -> None:
        super().__init__(circuit, wires, budget, held_low=held_low, counters=counters)
        self._arithmetic, self._regions = arithmetic, Regions.of(arithmetic)
        self._variables: dict[Bound, tuple[int, Diagram]] = {}
        self._by_form: dict[Form, list[Bound]] = {}  # from the tightest on
        self._next_number = len(self._numbers)
        for node in self.inputs:
            if node in arithmetic.bounds:
                self._register(arithmetic.bounds[node], self._numbers[node])
        self.inputs = [node for node in self.inputs if node not in arithmetic.bounds]
        self.numbers = sorted({unknown.name for form in self._by_form for unknown, _ in form})
        self._earlier = {unknown for form in self._by_form for unknown, _ in form if unknown.lag}

    def entering(self, states: Diagram) -> Diagram:
        """What a state says of the step before, the step into it says of itself."""
        later: list[tuple[int, Diagram]] = []
        for bounds in self._support(states, self._by_form):
            form = tuple((Unknown(name, lag - 1), factor) for (name, lag), factor in bounds[0].form)
            later += ((self._variables[bound][0], self._of_bound(bound._replace(form=form))) for bound in bounds)
        return self._substituted(states, later)

    def some(self, scope: Scope, one: Diagram, other: Diagram | None = None) -> Diagram:
        diagram, gone = super().some(scope, one, other), frozenset(map(Unknown, scope.numbers))

        def links(bounds: tuple[Bound, ...]) -> Iterator[str]:
            return (unknown.name for unknown, _ in bounds[0].form if unknown in gone)

        forms = [form for form in self._by_form if any(unknown in gone for unknown, _ in form)]
        for group in groups(self._support(diagram, forms), links):
            own = frozenset(Unknown(name) for bounds in group for name in links(bounds))
            diagram = self._eliminated(diagram, group, own)
        return self.simplified(diagram) if forms else diagram

    def overlap(self, one: Diagram, other: Diagram) -> bool:
        return self._region_in(one & other) is not None

    def equal(self, one: Diagram, other: Diagram) -> bool:
        return one == other or self._region_in(one ^ other) is None

    def start_numbers(self) -> dict[Unknown, Fraction]:
        """No formula reads these before it has a step to look back on, so any will do."""
        lags = (Unknown(name, lag) for name, furthest in self._earlier for lag in range(1, furthest + 1))
        return {unknown: self._arithmetic.domains[unknown.name].nearest(Fraction(0)) for unknown in lags}

    def choose_numbers(self, scope: Scope, options: Diagram, known: dict[Unknown, Fraction]) -> Diagram:
        fixed = [
            signed
            for unknown, value in known.items()
            for sign in (1, -1)
            if not isinstance(
                signed := self._arithmetic.signed(Sum.of([(unknown, sign)], -sign * value), inclusive=True), bool
            )
        ]
        region = self._region_in(options & self._at(known), tuple(fixed))
        assert region is not None
        known |= self._regions.point(region, map(Unknown, scope.numbers), self._budget)
        return self._at(known)

    def _at(self, known: Mapping[Unknown, Fraction]) -> Diagram:
        decided = (bound for bound in self._variables if all(unknown in known for unknown, _ in bound.form))
        return self._of_region([(bound, bound.holds(known)) for bound in decided])

    def _region_in(self, diagram: Diagram, given: Region = ()) -> Region | None:
        """Find a region that is not empty, and in which some Boolean values satisfy the diagram."""
        support = self._support(diagram, self._by_form)
        left = diagram & self._in_order(support)
        while (point := left.pick_cube()) is not None:
            self.checkpoint()
            region = (*given, *(side[0] for side in self._sides(support, point)))
            if not (blamed := self._regions.contradiction(region, self._budget)):
                return region
            left &= ~self._of_region(signed for signed in blamed if signed not in given)
        return None

    def _eliminated(self, diagram: Diagram, support: Sequence[Sequence[Bound]], gone: frozenset[Unknown]) -> Diagram:
        variables = self._of_region((bound, True) for bounds in support for bound in bounds)
        in_order = self._in_order(support)
        allowed, left, found = diagram | ~in_order, diagram & in_order, self.false
        while (point := left.pick_cube()) is not None:
            self.checkpoint()
            context = self._of_point(point).exists(variables)
            region = self._widest(self._sides(support, point), context.imp(allowed))
            if blamed := self._regions.contradiction(region, self._budget):
                left &= ~self._of_region(blamed)
                continue
            inside = self._of_region(region)
            where = inside.apply_forall(BooleanOperator.IMP, allowed, variables)
            shadow = self._regions.shadow(region, gone, self._arithmetic, self._budget)
            found |= where & self._of_region(shadow)
            left &= ~(where & inside) if shadow else ~where
        return found

    def _of_point(self, point: Sequence[bool | None]) -> Diagram:
        variables = ((self._manager.var(number), truth) for number, truth in enumerate(point) if truth is not None)
        return reduce(and_, (each if truth else ~each for each, truth in reversed(list(variables))), self.true)

    def _sides(self, support: Sequence[Sequence[Bound]], point: Sequence[bool | None]) -> list[list[Signed]]:
        """Return the bounds that a point satisfies on each side of each form, from the tightest on."""
        return [
            side
            for bounds in support
            for truth, ordered in ((True, bounds), (False, bounds[::-1]))
            if (side := [(bound, truth) for bound in ordered if point[self._variables[bound][0]] is truth])
        ]

    def _widest(self, sides: list[list[Signed]], allowed: Diagram) -> Region:
        """Move each side of a region outwards for as long as the region stays within what is allowed."""
        kept: list[Signed] = []
        later = [self.true]
        for side in reversed(sides[1:]):
            later.append(later[-1] & self._of_region(side[:1]))
        outside = ~allowed
        for side in sides:
            beyond = outside & later.pop()
            if beyond.satisfiable():
                signed = next(each for each in reversed(side) if not (beyond & self._of_region([each])).satisfiable())
                kept.append(signed)
                outside &= self._of_region([signed])
        return tuple(kept)

    def simplified(self, diagram: Diagram) -> Diagram:
        """Drop the bounds on whose two sides the diagram is the same, or each step would breed more of them."""
        for bounds in self._support(diagram, self._by_form):
            if len(kept := list(bounds)) > 1:
                diagram &= self._in_order([kept])
                for bound in bounds:
                    at = kept.index(bound)
                    without = diagram.exists(self._of_bound(bound))
                    if without & self._in_order([kept[max(at - 1, 0) : at + 2]]) == diagram:
                        diagram = without
                        del kept[at]
        return diagram

    def _support(self, diagram: Diagram, forms: Iterable[Form]) -> list[tuple[Bound, ...]]:
        """Return, for each of the forms that has any, the bounds on which the diagram depends."""

        def among(bounds: Sequence[Bound]) -> tuple[Bound, ...]:
            if diagram.exists(self._of_region((bound, True) for bound in bounds)) == diagram:
                return ()
            middle = len(bounds) // 2
            return (*among(bounds[:middle]), *among(bounds[middle:])) if middle else tuple(bounds)

        return [found for form in forms if (found := among(self._by_form[form]))]

    def _in_order(self, support: Iterable[Sequence[Bound]]) -> Diagram:
        """Return the diagram for: each bound implies the next wider one on its form."""
        steps = (
            self._of_bound(tight).imp(self._of_bound(wide)) for bounds in support for tight, wide in pairwise(bounds)
        )
        return reduce(and_, steps, self.true)

    def _of_region(self, region: Iterable[Signed]) -> Diagram:
        return reduce(and_, (self._of_bound(b) if truth else ~self._of_bound(b) for b, truth in region), self.true)

    def _of_bound(self, bound: Bound) -> Diagram:
        if bound not in self._variables:
            if len(self._variables) >= _MOST_BOUNDS:
                raise Undecided("the numbers that the requirements allow do not settle")
            self._next_number += 1
            self._manager.add_vars(max(self._next_number - self._manager.num_vars(), 0))
            self._register(bound, self._next_number - 1)
        return self._variables[bound][1]

    def _register(self, bound: Bound, number: int) -> None:
        self._variables[bound] = number, self._manager.var(number)
        insort(self._by_form.setdefault(bound.form, []), bound)
