"""The tree checkers keep to the paper's language: quantifiers over windows, connectives and predicates."""

from __future__ import annotations

from holdtrue.core import SourceError, replace
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Quantifier, Term, Variable, Wording, negation, walk


def in_paper_language(formula: Formula) -> Formula:
    """A question that is open for a while also asks a window whose one row stays that long. Raises SourceError."""
    _refuse_new_forms(formula)
    if formula.options.warmup:
        raise _refusal("warmup=", formula.term, formula)

    def closed(term: Term, wanted: bool) -> Term:
        if not any(isinstance(part, Quantifier) and part.closing for part in walk(term)):
            return term
        if isinstance(term, terms.If) and term.args[0].quantified:
            test, yes, no = term.args
            cases = (terms.And(args=(test, yes)), terms.And(args=(negation(test), no)))
            opposites = (terms.Or(args=(negation(test), yes)), terms.Or(args=(test, no)))
            return closed(terms.Or(args=cases) if wanted else terms.And(args=opposites), wanted)
        if not isinstance(term, Quantifier):
            return term.with_args(*(closed(arg, wanted is not isinstance(term, terms.Not)) for arg in term.args))
        is_decided = wanted is not term.universal
        inner = replace(
            term.with_args(closed(term.args[0], is_decided), closed(term.args[1], wanted)),
            wording=Wording("{0}", (term,)),
        )
        if is_decided or term.closing is None or term.closing.is_past:
            return inner
        if term.closing.bounds or term.closing.provided:
            raise _refusal("a deadline", term, formula)
        is_open = Quantifier(
            False, Variable("open", term.variable.window, term.closing), args=(terms.And(), terms.Const(True))
        )
        return terms.And(args=(inner, negation(is_open))) if wanted else terms.Or(args=(inner, is_open))

    return replace(formula, term=closed(formula.term, False))


def _refuse_new_forms(formula: Formula) -> None:
    for term in walk(formula.term):
        if form := _new_form(term):
            raise _refusal(form, term, formula)


def _new_form(term: Term) -> str | None:
    if isinstance(term, terms.Aggregate):
        return "an aggregate"
    if isinstance(term, terms.Field | terms.Whole) and term.steps:
        return "previous()"
    if isinstance(term, Quantifier):
        return "a set of keys" if term.variable.window.keys else None if term.variable.binds else "a list in a record"
    return None


def _refusal(form: str, term: Term, formula: Formula) -> SourceError:
    message = f"rule {formula.name!r} has {form}, which the paper's checkers do not know"
    return SourceError(message, term.span or formula.location, "leave --engine out")
