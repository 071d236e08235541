"""`rules.xml`: formulas over patterns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import TypeAlias

from holdtrue.core import FORMULA_SIZE, Location, SourceError, Span, XmlElement, name_hint
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Term, Variable, Window
from holdtrue.rules.language.translate import RULE_NESTING

MakePredicate: TypeAlias = Callable[[str, Sequence[Variable], Location], Term]
_OPERANDS = {"forall": 1, "exists": 1, "not": 1, "and": 2, "or": 2, "implies": 2}
_CONNECTIVES: dict[str, Callable[..., Term]] = {
    "not": terms.Not,
    "and": terms.And,
    "or": terms.Or,
    "implies": terms.Implies,
}


def is_bfunc(term: Term) -> bool:
    """It is a leaf of the tree, even where its inlined body is an `and`."""
    return term.wording is not None


def formula_of(rule: XmlElement, window_of: Callable[[str, Location], Window], predicate: MakePredicate) -> Formula:
    """`<target>`, which the paper's constraints have, changes nothing."""
    serials, terms_read = count(), count(1)

    def operands(element: XmlElement, wanted: int, scope: Mapping[str, Variable], depth: int) -> list[Term]:
        children = element.holding_only([*_OPERANDS, "bfunc"])
        if len(children) != wanted:
            message = f"<{element.tag}> takes {('one formula', 'two formulas')[wanted - 1]}, not {len(children)}"
            raise SourceError(message, element.location, "nest it" if len(children) > wanted == 2 else None)
        RULE_NESTING.check(depth, "the formula", element.location)
        return [term(child, scope, depth + 1) for child in children]

    def term(element: XmlElement, scope: Mapping[str, Variable], depth: int) -> Term:
        FORMULA_SIZE.check(next(terms_read), "the formula", element.location)
        span = Span(element.location, "", 0)
        if element.tag == "bfunc":
            return predicate(element.attribute("name"), _parameters(element, scope), element.location)
        if element.tag in ("forall", "exists"):
            name, pattern = element.attribute("var"), element.attribute("in")
            # Quantifiers may share a name, and each is still a variable of its own.
            variable = Variable(name, window_of(pattern, element.location), next(serials), pattern)
            (body,) = operands(element, 1, {**scope, name: variable}, depth)
            return terms.Quantifier(element.tag == "forall", variable, args=(terms.And(), body), span=span)
        first, *rest = operands(element, _OPERANDS[element.tag], scope, depth)
        first = terms.negation(first) if element.tag == "implies" else first
        return _CONNECTIVES[element.tag](args=(first, *rest), span=span)

    rule.holding_only(["id", "target", "formula"])
    (root,) = operands(rule.child("formula"), 1, {}, 0)
    name = rule.child("id").word()
    values = tuple(value for value in (False, True) if _may_bind(root, value))
    return Formula(name, "", rule.location, root, {}, linked_values=values, keeps_empty_links=False)


def _may_bind(term: Term, value: bool) -> bool:
    """Only a link with bindings is written, so a true `forall` at the root needs none."""
    if isinstance(term, terms.Quantifier):
        return value is not term.universal
    return term.quantified and any(_may_bind(arg, value is not isinstance(term, terms.Not)) for arg in term.args)


def _parameters(bfunc: XmlElement, scope: Mapping[str, Variable]) -> list[Variable]:
    placed = []
    for index, parameter in enumerate(bfunc.holding_only(["param"]), 1):
        name, position = parameter.attribute("var"), parameter.attributes.get("pos", str(index))
        if name not in scope:
            hint = name_hint(name, scope, "variables here")
            raise SourceError(f"no quantifier above binds the variable {name!r}", parameter.location, hint)
        try:
            placed.append((int(position), scope[name]))
        except ValueError:
            raise SourceError(f"pos must be a number, not {position!r}", parameter.location) from None
    return [variable for _, variable in sorted(placed, key=lambda pair: pair[0])]
