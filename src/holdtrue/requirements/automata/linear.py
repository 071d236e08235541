"""Linear sums over exact fractions, and the bounds on them into which every comparison of numbers is taken apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from msgspec import Struct


class Unknown(NamedTuple):
    """A signal `lag` steps ago, or a term that is not linear."""

    name: str
    lag: int = 0


Form: TypeAlias = tuple[tuple[Unknown, int], ...]  # in order, with no common factor, and the first factor above zero


class Bound(NamedTuple):
    """The form is below the limit, or also at it. Of two bounds on one form, the one that sorts first is tighter."""

    form: Form
    limit: Fraction
    inclusive: bool

    def holds(self, values: Mapping[Unknown, Fraction]) -> bool:
        total = sum(factor * values[unknown] for unknown, factor in self.form)
        return total <= self.limit if self.inclusive else total < self.limit


Signed: TypeAlias = tuple[Bound, bool]  # a bound, and its truth


class Sum(Struct, frozen=True):
    terms: tuple[tuple[Unknown, Fraction], ...] = ()  # in order, and none with the factor zero
    constant: Fraction = Fraction(0)

    @classmethod
    def of(cls, terms: Iterable[tuple[Unknown, Fraction | int]], constant: Fraction | int = 0) -> Sum:
        factors: dict[Unknown, Fraction] = {}
        for unknown, factor in terms:
            factors[unknown] = factors.get(unknown, Fraction(0)) + factor
        return cls(tuple(sorted(term for term in factors.items() if term[1])), Fraction(constant))

    def __add__(self, other: Sum) -> Sum:
        return Sum.of((*self.terms, *other.terms), self.constant + other.constant)

    def __sub__(self, other: Sum) -> Sum:
        return self + other * -1

    def __mul__(self, by: Fraction | int) -> Sum:
        return Sum.of(((unknown, factor * by) for unknown, factor in self.terms), self.constant * by)

    def factor(self, unknown: Unknown) -> Fraction:
        return dict(self.terms).get(unknown, Fraction(0))

    def value(self, values: Mapping[Unknown, Fraction]) -> Fraction:
        return sum((factor * values[unknown] for unknown, factor in self.terms), self.constant)


def below_zero(total: Sum, *, inclusive: bool, is_whole: Callable[[str], bool]) -> Signed | bool:
    """Return the one spelling of `total < 0`, or of `total <= 0`."""
    if not total.terms:
        return total.constant <= 0 if inclusive else total.constant < 0
    factors = [factor for _, factor in total.terms]
    scale = Fraction(math.lcm(*(each.denominator for each in factors)), math.gcd(*(each.numerator for each in factors)))
    if not (truth := factors[0] > 0):
        scale, inclusive = -scale, not inclusive
    form, limit = tuple((unknown, int(factor * scale)) for unknown, factor in total.terms), -total.constant * scale
    if all(is_whole(unknown.name) for unknown, _ in form):
        limit, inclusive = Fraction(math.floor(limit) if inclusive else math.ceil(limit) - 1), True
    return Bound(form, limit, inclusive), truth


def as_sum(signed: Signed) -> tuple[Sum, bool]:
    """Undo `below_zero`."""
    bound, truth = signed
    total = Sum.of(bound.form, -bound.limit)
    return (total, bound.inclusive) if truth else (total * -1, not bound.inclusive)
