"""Access paths: how the tests between a row and the rows around it narrow the search for that row."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from msgspec import Struct, field

from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import (
    Atoms,
    Inequality,
    TimeBound,
    comparison_in,
    inequalities,
    sides_of_equality,
    time_bounds,
)
from holdtrue.rules.language.functions import EARTH_RADIUS_KM, RADIANS_PER_DEGREE
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.rounding import EPSILON, ERRORS, ROUNDING_MATH, error_of, operand_error
from holdtrue.rules.language.terms import ROW, Apply, Const, Field, Term, Variable, Window, about_any_row, walk
from holdtrue.rules.plan.ratios import without_ratios
from holdtrue.tables import EXACT_IN_FLOAT, MICROSECOND, to_micros

_MOST_LIMITS, _MOST_AXES = 4, 3
_PASS_ROUNDING_ON = frozenset({"abs", "unary -", "unary +", "min", "max", "float", "math.fabs"})
TEXT_PREFIX = 6  # bytes, which a float holds exactly
MARGIN = 8  # times the rounding errors, since rearranging a comparison changes them
_FEW_ROWS = 4  # in a group, which are quicker to visit than to pass over
Edges: TypeAlias = tuple[Term, Term, bool]  # the row's own, the other, and whether the inequality is strict


class Access(Struct):
    """Terms are about the real variables. The tests that it has `settled` need not be run again."""

    equal: list[tuple[Term, Term]] = field(default_factory=list)  # the row's own side first
    unequal: list[list[tuple[Term, Term]]] = field(default_factory=list)  # of each, one pair must differ
    bounds: list[TimeBound] = field(default_factory=list)
    limits: list[list[Edges]] = field(default_factory=list)
    axes: list[tuple[Term, Term]] = field(default_factory=list)
    settled: list[Term] = field(default_factory=list)
    bounded: list[Term] = field(default_factory=list)  # the tests that say no more than `bounds`
    paths: list[str] = field(default_factory=list)

    @property
    def merit(self) -> tuple[int, bool, bool, int]:
        return len(self.equal), bool(self.axes), bool(self.limits), len(self.bounds)

    def has_key_of(self, window: Window) -> bool:
        """Whether the rows that it finds have one value in each field of `per`."""
        key = [about_any_row(own) for own, _ in self.equal]
        return all(field in key for field in window.per)


def access_to(variable: Variable, tests: Sequence[Term], outer: Collection[Variable]) -> Access:
    usable = [t for t in tests if variable in t.variables and t.variables <= {variable, *outer} and not t.aggregated]
    access = Access()
    _add_equalities(access, variable, usable)
    ranged = []
    for test in (test for test in usable if test not in access.settled):
        bounds, is_all = (
            ([], False) if variable.window.counts_changes or variable.window.keys else time_bounds(test, variable)
        )
        access.bounds += bounds
        access.bounded += [test] * is_all
        ranged += [test] * (not bounds and len(test.variables) > 1)
    if access.bounds:
        access.paths.append("a range of " + ("time" if variable.source.schema.time else "row numbers"))
    is_few = 0 < (variable.window.extent.last or 0) <= _FEW_ROWS and access.has_key_of(variable.window)
    if not (is_few or _add_grid(access, variable, ranged)):
        _add_limits(access, variable, ranged)
    if not access.axes:
        _add_inequations(access, variable, ranged)
    return access


def is_rounded(term: Term) -> bool:
    """Whether it may be equal to a value that it is not identical with, which no hash would find."""
    if isinstance(term, terms.If):
        return any(map(is_rounded, term.args[1:]))
    if not isinstance(term, Apply) or term.plain:
        return isinstance(term, Const) and error_of(term.value) > 0
    if term.opaque or term.name in _PASS_ROUNDING_ON:
        return any(map(is_rounded, term.args))
    is_text = any(
        (isinstance(part, Const) and isinstance(part.value, str | timedelta))
        or (isinstance(part, Apply) and part.name == "str")
        for part in walk(term)
    )
    return (term.name in ERRORS or term.name in ROUNDING_MATH or term.name == "%") and not (
        is_text and term.name == "+"
    )


def _pair(sides: Sequence[tuple[Term, Term]], variable: Variable) -> tuple[Term, Term] | None:
    own = (pair for pair in sides if pair[0].variables == {variable} and len(pair[1].variables) == 1)
    return next((pair for pair in own if variable not in pair[1].variables), None)


def _add_equalities(access: Access, variable: Variable, tests: Sequence[Term]) -> None:
    """A key is looked up by the values of one outer row: the one with the most equalities."""
    by_outer: dict[frozenset[Variable], dict[Term, tuple[Term, Term]]] = {}
    for test in tests:
        is_plain = isinstance(test, Apply) and test.plain
        # An item's time only tells how long to keep it.
        is_time_of_item = variable.source.role == "items" and variable.source.timed and time_bounds(test, variable)[0]
        pair = None if is_time_of_item else _pair(sides_of_equality(test), variable)
        if pair and (is_plain or not any(map(is_rounded, pair))):
            by_outer.setdefault(pair[1].variables, {})[test] = pair
    if best := max(by_outer.values(), key=len, default=None):
        access.equal = sorted(best.values(), key=lambda pair: show(pair[0]))
        access.settled += best
        access.paths.append(f"hash on {', '.join(show(own) for own, _ in access.equal)}")


def _add_inequations(access: Access, variable: Variable, tests: Sequence[Term]) -> None:
    """Each is used, and beside any limits: only the data shows that `a.id != b.id` or `a.id < b.id` spares no pair."""
    for test in tests:
        found = [comparison_in(each) for each in (test.args if isinstance(test, terms.Or) else [test])]
        pairs = [_pair([each[1:], each[:0:-1]], variable) if each and each[0] == "!=" else None for each in found]
        sides = [pair for pair in pairs if pair and not (isinstance(pair[0], Field) and pair[0].name == ROW)]
        if sides and len(sides) == len(pairs) and len({other.variables for _, other in sides}) == 1:
            access.paths.append(f"grouped by {', '.join(show(own) for own, _ in sides)}")
            if len(sides) == 1 and not any(map(is_rounded, sides[0])):
                access.unequal.append(sides)
                access.settled.append(test)
            else:  # rows that are alike in all of these are passed over, and the others are tested
                access.unequal.append([(terms.OrBlank(args=(a,)), terms.OrBlank(args=(b,))) for a, b in sides])


def _add_limits(access: Access, variable: Variable, tests: Sequence[Term]) -> None:
    for test in tests:
        for clause in inequalities(without_ratios(test))[0]:
            if (limits := _edges_of(clause, variable)) and sum(map(len, access.limits)) < _MOST_LIMITS:
                access.limits.append(limits)
    access.limits.sort(key=len)
    if access.limits:
        own = dict.fromkeys(show(atom) for clause in access.limits for limit in clause for atom in limit[0].args[2:])
        access.paths.append(f"{'minima and maxima of' if variable.source.timed else 'sorted by'} {', '.join(own)}")


def _edges_of(clause: Sequence[Inequality], variable: Variable) -> list[Edges] | None:
    edges = []
    for inequality in clause:
        (own, others), is_bare = inequality.split(variable) or ((), ()), len(inequality.atoms) == 2
        if not others:
            return None
        edges.append((edge(own, is_bare), edge(others, is_bare), inequality.strict))
    return edges


def exact_limits(variable: Variable, tests: Sequence[Term]) -> list[list[tuple[Edges, Edges]]] | None:
    """Clauses that say just what the tests do, each inequality with its opposite. None if there are no such."""
    found = []
    for test in tests:
        name, *sides = comparison_in(test) or ("",)
        if name == "!=" and all(isinstance(side, Field) and side.name == ROW for side in sides):
            clauses, is_exact = [[Inequality(((sign, sides[0]), (-sign, sides[1])), True) for sign in (1, -1)]], True
        else:
            clauses, is_exact = inequalities(test)
        if not is_exact:
            return None
        for clause in clauses:
            limits, opposites = _edges_of(clause, variable), _edges_of([each.opposite for each in clause], variable)
            if not (limits and opposites):
                return None
            found.append(list(zip(limits, opposites, strict=True)))
    return sorted(found, key=len)


def edge(atoms: Atoms, is_bare: bool) -> Term:
    """A float that is at most the sum of the atoms. A bare comparison has no arithmetic that could round."""
    signs = Const(tuple(sign for sign, _ in atoms))
    return Apply("edge", _edge, args=(signs, Const(is_bare), *(term for _, term in atoms)))


def _edge(signs: Sequence[int], is_bare: bool, *values: Any) -> float:
    total = error = 0.0
    for sign, value in zip(signs, values, strict=True):
        if isinstance(value, str) and is_bare:
            prefix = value.encode(errors="surrogatepass")[:TEXT_PREFIX].ljust(TEXT_PREFIX, b"\0")
            value, error = int.from_bytes(prefix, "big"), 1.0
        elif isinstance(value, timedelta) or (isinstance(value, datetime) and value.tzinfo):
            value = value // MICROSECOND if isinstance(value, timedelta) else to_micros(value)
        if not isinstance(value, int | float | Decimal) or not (isinstance(value, float) or -1e300 < value < 1e300):
            return -math.inf
        if isinstance(value, float):
            error += error_of(value) if is_bare else operand_error(value)
        elif type(value) is Decimal or abs(int(value)) >= EXACT_IN_FLOAT >> 2:
            error += abs(float(value)) * EPSILON
        total += sign * float(value)
    return total - MARGIN * error if math.isfinite(total) else -math.inf


def _add_grid(access: Access, variable: Variable, tests: Sequence[Term]) -> bool:
    near = [found for test in tests if (found := _nearness(test, variable))]
    centre = near[0][0][0][1].variables if near else None
    for axes, radius in (each for each in near if each[0][0][1].variables == centre):
        if len(access.axes) + len(axes) <= _MOST_AXES:
            access.axes += [(_scaled(own, radius), _scaled(other, radius)) for own, other in axes]
    if access.axes:
        fields = dict.fromkeys(show(part) for own, _ in access.axes for part in walk(own) if isinstance(part, Field))
        access.paths.append(f"grid on {', '.join(fields)}")
    return bool(access.axes)


def _nearness(test: Term, variable: Variable) -> tuple[list[tuple[Term, Term]], float] | None:
    """Pairs of coordinates that a true test keeps within a constant distance, and that distance."""
    if (found := comparison_in(test)) is None or found[0] in ("==", "!="):
        return None
    distance, limit = found[1:] if found[0] in ("<", "<=") else found[:0:-1]
    if isinstance(distance, Apply) and distance.name in ("*", "/") and isinstance(limit, Const):  # other units
        factor = distance.args[1]
        if isinstance(factor, Const) and _is_size(factor.value) and _is_size(limit.value):
            scale = factor.value if distance.name == "/" else 1 / factor.value
            distance, limit = distance.args[0], Const(limit.value * scale)
    size = limit.value if isinstance(limit, Const) else None
    size = size // MICROSECOND if isinstance(size, timedelta) else size
    if not (isinstance(distance, Apply) and not distance.opaque and size is not None and _is_size(size)):
        return None
    sides: list[Sequence[Term] | None]
    if distance.name == "distance_km" and len(distance.args) == 4 and not distance.keywords:
        # On the unit sphere, the poles and the date line are like any other place. A chord is shorter than its arc.
        points = distance.args[:2], distance.args[2:]
        sides = [[Apply("axis", axis, args=(Const(n), *point)) for point in points] for n in range(3)]
        size = size / EARTH_RADIUS_KM + 1e-12
    elif distance.name in ("abs", "math.fabs", "math.hypot"):
        sides = list(map(_difference, distance.args))
    else:
        is_root = distance.name == "math.sqrt" or (distance.name == "**" and distance.args[1] == Const(0.5))
        sides, size = (
            list(map(_difference, _squares(distance.args[0] if is_root else distance))),
            size ** (1 if is_root else 0.5),
        )
    pairs = [_pair([(each[0], each[1]), (each[1], each[0])], variable) if each else None for each in sides]
    axes = [pair for pair in pairs if pair]
    is_one = len({other.variables for _, other in axes}) == 1
    return (axes, size) if is_one and len(axes) == len(pairs) else None


def _is_size(value: Any) -> bool:
    return isinstance(value, int | float) and 1e-300 < value < 1e300


def _difference(term: Term) -> Sequence[Term] | None:
    return term.args if isinstance(term, Apply) and term.name == "-" else None


def _squares(term: Term) -> Iterator[Term]:
    """The terms whose squares it adds up. Any other part is given as a constant, which is no difference."""
    match term:
        case Apply("+"):
            yield from (square for arg in term.args for square in _squares(arg))
        case Apply("*", args=(base, other)) if base == other:
            yield base
        case Apply("**", args=(base, Const(2))):
            yield base
        case _:
            yield Const(None)


def axis(number: int, lat: float, lon: float) -> float:
    """One coordinate of a point on the unit sphere. Kernels compile this, so it must stay within the loop language."""
    if number == 0:
        return math.sin(lat * RADIANS_PER_DEGREE)
    return math.cos(lat * RADIANS_PER_DEGREE) * math.sin(
        lon * RADIANS_PER_DEGREE + (number - 1) * 90 * RADIANS_PER_DEGREE
    )


def _scaled(coordinate: Term, radius: float) -> Term:
    return Apply("scaled", _in_radii, args=(coordinate, Const(float(radius))))


def _in_radii(value: Any, radius: float) -> float:
    if isinstance(value, timedelta | datetime):
        value = value // MICROSECOND if isinstance(value, timedelta) else to_micros(value)
    if isinstance(value, str):
        raise TypeError("text has no distance")
    return float(value) / radius
