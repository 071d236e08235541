"""Conjunctions of bounds: whether any numbers satisfy one, and what is left of it without some unknowns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import ClassVar, TypeAlias
from weakref import WeakKeyDictionary

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.arithmetic import Arithmetic, Domain
from holdtrue.requirements.automata.linear import Bound, Signed, Sum, Unknown, as_sum
from holdtrue.requirements.solving.smt import bound_text, checked, core, declaration, new_solver, value_in

Region: TypeAlias = tuple[Signed, ...]

_MOST_BOUNDS = 2000


class Regions:
    """Answers all of one model's questions about regions, and remembers the answers."""

    _by_model: ClassVar[WeakKeyDictionary[Arithmetic, Regions]] = WeakKeyDictionary()

    def __init__(self, domains: Mapping[str, Domain]) -> None:
        self._domains, self._solver = domains, new_solver()
        self._symbols: dict[Unknown, str] = {}
        self._literals: dict[Bound, int] = {}
        self._contradictions: dict[Region, Region] = {}
        self._shadows: dict[tuple[Region, frozenset[Unknown]], Region] = {}

    @classmethod
    def of(cls, arithmetic: Arithmetic) -> Regions:
        if arithmetic not in cls._by_model:
            cls._by_model[arithmetic] = cls(arithmetic.domains)
        return cls._by_model[arithmetic]

    def contradiction(self, region: Region, budget: Budget) -> Region:
        """Return some bounds of an empty region that cannot hold together, and none of one that is not empty."""
        if region not in self._contradictions:
            literals = dict(zip(map(self._literal, region), region, strict=True))
            blamed = () if self._is_met(literals, budget) else core(self._solver, literals)
            self._contradictions[region] = tuple(map(literals.__getitem__, blamed))
        return self._contradictions[region]

    def point(self, region: Region, unknowns: Iterable[Unknown], budget: Budget) -> dict[Unknown, Fraction]:
        """Return values within a region, which is not empty."""
        symbols = {unknown: self._symbol(unknown) for unknown in unknowns}
        self._is_met(list(map(self._literal, region)), budget)
        model = self._solver.model()
        return {unknown: value_in(model, symbol, self._domains[unknown.name]) for unknown, symbol in symbols.items()}

    def shadow(self, region: Region, gone: frozenset[Unknown], arithmetic: Arithmetic, budget: Budget) -> Region:
        """Return where some values of the unknowns that are `gone` lie in a region, which is not empty."""
        if all(unknown in gone for bound, _ in region for unknown, _ in bound.form):
            return ()
        if (region, gone) not in self._shadows:
            left = _tightest([*region, *self._ends(gone, arithmetic)])
            while present := gone.intersection(unknown for bound, _ in left for unknown, _ in bound.form):
                budget.check()
                left = _without_one(left, present, arithmetic)
            for signed in list(left):
                others = [other for other in left if other != signed]
                if self.contradiction((*others, (signed[0], not signed[1])), budget):
                    left = others
            self._shadows[region, gone] = tuple(left)
        return self._shadows[region, gone]

    def _ends(self, unknowns: Iterable[Unknown], arithmetic: Arithmetic) -> Iterable[Signed | bool]:
        for unknown in unknowns:
            domain = self._domains[unknown.name]
            for sign, end in ((-1, domain.lowest), (1, domain.highest)):
                if end is not None:
                    yield arithmetic.signed(Sum.of([(unknown, sign)], -sign * end), inclusive=True)

    def _is_met(self, literals: Collection[int], budget: Budget) -> bool:
        if (answer := checked(self._solver, literals, budget)) is None:
            budget.check()
            raise Undecided("Z3 gave up on a question about numbers")
        return answer

    def _literal(self, signed: Signed) -> int:
        bound, truth = signed
        if bound not in self._literals:
            self._literals[bound] = index = len(self._literals) + 1
            self._solver.from_string(
                f"(declare-const v{index} Bool)(assert (= v{index} {bound_text(bound, self._symbol)}))"
            )
        return self._literals[bound] if truth else -self._literals[bound]

    def _symbol(self, unknown: Unknown) -> str:
        if unknown not in self._symbols:
            self._symbols[unknown] = symbol = f"u{len(self._symbols)}"
            self._solver.from_string(declaration(symbol, self._domains[unknown.name]))
        return self._symbols[unknown]


def _tightest(bounds: Iterable[Signed | bool]) -> list[Signed]:
    """Keep the tightest bound on each side of each form. A constant is true, as the region is not empty."""
    kept: dict[tuple[object, bool], Bound] = {}
    for bound, truth in (signed for signed in bounds if not isinstance(signed, bool)):
        kept[bound.form, truth] = (min if truth else max)(bound, kept.get((bound.form, truth), bound))
    if len(kept) > _MOST_BOUNDS:
        raise Undecided("the arithmetic has too many cases")
    return sorted((bound, truth) for (_, truth), bound in kept.items())


def _without_one(region: Sequence[Signed], unknowns: Iterable[Unknown], arithmetic: Arithmetic) -> list[Signed]:
    """Eliminate the cheapest unknown, by pairing its lower bounds with its upper ones (Fourier and Motzkin).

    For a whole number that is exact if each pair is whole too, and has the factor 1 on one side (Pugh).
    """
    sums = [_closed(signed, arithmetic) for signed in region]
    options = []
    for unknown in sorted(unknowns):
        lower, upper = ([each for each in sums if each[0].factor(unknown) * sign > 0] for sign in (-1, 1))
        pairs = list(product(lower, upper))
        equation = next((low for low, high in pairs if low[1] and high == (low[0] * -1, True)), None)
        if equation:  # then the others need only be paired with its two halves
            pairs = [(low, high) for low, high in pairs if equation[0] in (low[0], high[0] * -1)]
        if not arithmetic.is_whole(unknown.name) or all(
            _is_exact(low[0], high[0], unknown, arithmetic) for low, high in pairs
        ):
            options.append((len(pairs), unknown, pairs))
    if not options:
        raise Undecided("a whole number is compared with a real one, or with a factor, in a way that is not decided")
    _, unknown, pairs = min(options, key=lambda option: option[:2])
    joined = (
        arithmetic.signed(low * high.factor(unknown) - high * low.factor(unknown), inclusive=reaches and reached)
        for (low, reaches), (high, reached) in pairs
    )
    return _tightest(
        [*(signed for signed, (total, _) in zip(region, sums, strict=True) if not total.factor(unknown)), *joined]
    )


def _closed(signed: Signed, arithmetic: Arithmetic) -> tuple[Sum, bool]:
    total, inclusive = as_sum(signed)
    if not inclusive and all(arithmetic.is_whole(unknown.name) for unknown, _ in total.terms):
        return total + Sum((), Fraction(1)), True
    return total, inclusive


def _is_exact(low: Sum, high: Sum, unknown: Unknown, arithmetic: Arithmetic) -> bool:
    return any(
        abs(total.factor(unknown)) == 1 and all(arithmetic.is_whole(other.name) for other, _ in total.terms)
        for total in (low, high)
    )
