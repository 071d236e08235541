"""The final names of a rule's variables, which are the keys of its links."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import count

from msgspec import Struct

from holdtrue.core import SourceError, Span, replace
from holdtrue.rules.language.terms import If, Quantifier, Route, Term, Variable, renamed


class Origin(Struct, frozen=True):
    route: Route
    span: Span
    inlined: bool
    use: int = 0  # a formula that is assigned to a name may be used more than once


def with_final_names(formula: Term) -> Term:
    """The rule's own variables keep their names. The others take the first free of v, v_2, v_3."""
    formula = _tell_uses_apart(formula, Counter())
    origins = {
        term.variable: origin
        for term in _outside_aggregates(formula)
        if isinstance(term, Quantifier) and isinstance(origin := term.variable.origin, Origin)
    }
    own: dict[str, Variable] = {}
    for variable, origin in origins.items():
        if (
            variable.binds
            and not origin.inlined
            and origins[own.setdefault(variable.name, variable)].span != origin.span
        ):
            hint = "a violation is reported by its variables, so give this one another name"
            raise SourceError(f"two quantifiers are both named {variable.name!r}", origin.span, hint)

    def as_written(variable: Variable) -> tuple[object, ...]:
        origin = origins[variable]
        return origin.route, origin.span.location.line, origin.span.location.column, origin.use

    names = {variable: name for name, variable in own.items()}
    for variable in sorted((variable for variable in origins if variable not in names), key=as_written):
        candidates = (variable.name if n == 1 else f"{variable.name}_{n}" for n in count(1))
        names[variable] = next(name for name in candidates if name not in names.values())
    return _rebind_all(formula, {old: replace(old, name=name, origin=None) for old, name in names.items()})


def _outside_aggregates(term: Term) -> Iterator[Term]:
    """A variable inside an aggregate is in no link, so its name need not be its own."""
    yield term
    for arg in term.args if term.quantified else ():
        yield from _outside_aggregates(arg)


def _tell_uses_apart(term: Term, uses: Counter[Variable]) -> Term:
    if not term.quantified:
        return term
    if isinstance(term, If):
        # Only one branch counts, so what follows an `if` statement has the same variables in both.
        test, other_uses = _tell_uses_apart(term.args[0], uses), uses.copy()
        branches = _tell_uses_apart(term.args[1], uses), _tell_uses_apart(term.args[2], other_uses)
        uses |= other_uses
        return term.with_args(test, *branches)
    if isinstance(term, Quantifier):
        old = term.variable
        assert isinstance(old.origin, Origin)
        term = _rebind(term, replace(old, origin=replace(old.origin, use=uses[old])))
        uses[old] += 1
    return term.with_args(*(_tell_uses_apart(arg, uses) for arg in term.args))


def _rebind(quantifier: Quantifier, variable: Variable) -> Quantifier:
    args = tuple(renamed(arg, {quantifier.variable: variable}) for arg in quantifier.args)
    return replace(quantifier, variable=variable, args=args)


def _rebind_all(term: Term, names: dict[Variable, Variable]) -> Term:
    if isinstance(term, Quantifier):
        term = _rebind(term, names[term.variable])
    return term.with_args(*(_rebind_all(arg, names) for arg in term.args)) if term.quantified else term
