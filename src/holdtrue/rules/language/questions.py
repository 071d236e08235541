"""Open questions: when a quantifier that has found no deciding row, or an aggregate, may be taken as settled."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from holdtrue.core import SourceError, replace
from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import clock_of, comparison_in, conjuncts_of, moment, time_bounds, without_records
from holdtrue.rules.language.operations import TESTS
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Aggregate, Closing, Const, Quantifier, Term, Variable, Whole


def with_closings(term: Term, outside: Sequence[Variable] = ()) -> Term:
    """`outside` are the timed records that enclose the term. Raises SourceError."""
    if not (term.quantified or term.aggregated):
        return term
    if not isinstance(term, Quantifier | Aggregate):
        return term.with_args(*(with_closings(arg, outside) for arg in term.args))
    inside = [*outside, term.variable] if term.variable.timed and term.variable.source.role == "rows" else outside
    args = tuple(with_closings(arg, inside if index < 2 else outside) for index, arg in enumerate(term.args))
    return replace(term, args=args, closing=_closing(term, outside))


def _required(term: Quantifier | Aggregate) -> Iterator[Term]:
    """The `and`-ed conditions of a row, also those that follow a further `for`."""
    guard, body = term.args[:2]
    yield from conjuncts_of(guard)
    if isinstance(term, Quantifier):
        for part in [body] if term.universal else conjuncts_of(body):
            if isinstance(part, Quantifier) and part.universal is term.universal:
                yield from (test for test in _required(part) if part.variable not in test.variables)
            elif not term.universal:
                yield part


def _closing(term: Quantifier | Aggregate, outside: Sequence[Variable]) -> Closing | None:
    variable, extent = term.variable, term.variable.window.extent
    if not variable.source.timed or variable.source.role != "rows":
        return None
    if extent.length or extent.last:
        return Closing(filled=extent.reach) if extent.length and not outside else None
    if not outside:
        return Closing(at_end=True)
    tests = (without_records(test) for test in _required(term) if not (test.quantified or variable.window.keys))
    bounds = [bound for test in tests for bound in time_bounds(test, variable)[0]]
    uppers = tuple(bound.limit for bound in bounds if bound.upper)
    lowers = [bound for bound in bounds if not bound.upper and not (bound.anchor and bound.anchor[1] < 0)]
    if isinstance(term, Aggregate) and not (uppers or lowers):
        raise _which_rows(term, outside[-1])
    if any(record.window.extent.length or record.window.extent.last for record in outside):
        return None
    if uppers:
        anchors = (bound.anchor for bound in bounds if bound.upper and bound.anchor)
        return Closing(bounds=uppers, is_past=any(record in outside and offset <= 0 for record, offset in anchors))
    if isinstance(term, Aggregate) or any(bound.anchor for bound in lowers):
        return Closing(at_end=True) if lowers else None
    tests_ahead = [
        terms.Apply(">=", operator.ge, args=(bound.limit, moment(((1, clock_of(Whole(record))),))))
        for bound in lowers
        for record in [r for r in outside if r in bound.limit.variables] or outside
    ]
    return Closing(at_end=True, provided=terms.Or(args=tuple(tests_ahead))) if tests_ahead else None


def _which_rows(term: Aggregate, record: Variable) -> SourceError:
    row, source = term.variable, term.variable.source
    own, other = (show(clock_of(Whole(variable))) for variable in (row, record))
    hint = (
        f"for the rows so far, add a bound: {own} <= {other}; for the recent ones, use a window: "
        f'{source.name}.window("1h"); for all the rows of a file, use {source.name}.whole()'
    )
    return SourceError(f"this could mean the rows up to {record.name}, or those of the whole file", term.span, hint)


def is_count(term: Term) -> bool:
    if not isinstance(term, Aggregate):
        return False
    match term.function, term.args[1]:
        case "sum", Const(value):
            return bool(value == 1)
        case "sum", terms.Apply(name):
            return name in TESTS
        case "sum", terms.If(args=(_, Const(1 | 0), Const(1 | 0))):
            return True
        case "sum", element:
            return isinstance(element, terms.Not | terms.And | terms.Or | terms.IsNone) or is_count(element)
    return term.function in ("count", "distinct")


def too_low(test: Term) -> Iterator[tuple[Closing, Term]]:
    """Each count in a comparison whose window fills, with the test of whether more rows could change the answer."""
    while isinstance(test, terms.Not | terms.Sure):
        test = test.args[0]
    found = (">", test.args[1], Const(0)) if isinstance(test, terms.Apply) and test.name == "found" else None
    name, left, right = found or comparison_in(test) or (">", test, Const(0))
    for count, other, must_pass in ((left, right, name in (">", "<=")), (right, left, name in ("<", ">="))):
        if is_count(count) and isinstance(count, Aggregate) and count.closing and count.closing.filled:
            symbol, function = ("<=", operator.le) if must_pass else ("<", operator.lt)
            yield count.closing, terms.Apply(symbol, function, args=(count, other))


def aggregates_in(term: Term) -> list[Aggregate]:
    """The aggregates that are not inside another's comprehension. A default comes before its aggregate."""
    if isinstance(term, Aggregate):
        return [*(found for default in term.args[2:] for found in aggregates_in(default)), term]
    return list(dict.fromkeys(found for arg in term.args if arg.aggregated for found in aggregates_in(arg)))
