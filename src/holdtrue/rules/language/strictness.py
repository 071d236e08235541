"""`missing="violates"`: a rule in which an undecided test counts against the record."""

from __future__ import annotations

from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import sides_of_equality
from holdtrue.rules.language.terms import Field, Quantifier, Sure, Term, negation, walk


def strictly(term: Term, good: bool = True, *, outermost: bool = True) -> Term:
    """`good` is the value of the term that helps the rule to hold."""
    match term:
        case terms.Not(args=(operand,)):
            return term.with_args(strictly(operand, not good, outermost=outermost))
        case terms.And() | terms.Or():
            return term.with_args(*(strictly(arg, good, outermost=outermost) for arg in term.args))
        case terms.If(args=(test, yes, no)) if term.quantified:
            chosen = term.with_args(test, *(strictly(branch, good, outermost=outermost) for branch in (yes, no)))
            return (
                chosen if test.quantified else _also(Sure(args=(terms.Or(args=(test, negation(test))),)), chosen, good)
            )
        case Quantifier(universal, variable, args=(guard, body)) if universal is good:
            keys = [side for part in walk(term) for side, _ in _pairing(part) if side.variables == {variable}]
            body = strictly(body, good, outermost=False)
            for key in dict.fromkeys(keys if outermost else ()):
                body = _also(Sure(args=(negation(terms.IsNone(args=(key,))),)), body, good)
            return term.with_args(strictly(guard, False, outermost=False), body)
        case Quantifier() | terms.Const() | terms.Within():
            return term
    reads = [part for part in walk(term) if isinstance(part, Field)]
    is_about_times = all(f.name == f.variable.source.schema.time and not f.steps for f in reads) and not (
        term.aggregated or term.calls_python
    )
    if is_about_times or (not good and _pairing(term)) or (good and _pairing(negation(term))):
        return term
    return Sure(args=(term,)) if good else negation(Sure(args=(negation(term),)))


def _pairing(test: Term) -> list[tuple[Term, Term]]:
    """A missing key is one violation of its own, and not one with every other record."""
    sides = sides_of_equality(test)
    return sides if len(test.variables) == 2 and all(len(side.variables) == 1 for side, _ in sides) else []


def _also(required: Term, term: Term, good: bool) -> Term:
    return terms.And(args=(required, term)) if good else terms.Or(args=(negation(required), term))
