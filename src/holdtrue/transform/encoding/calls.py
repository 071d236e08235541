"""The calls of lazy and called rules.

An object of the universe stands for each call of a rule, and the rule's arguments are functions of it. Axioms tie these
objects to the places that call. So a rule is encoded once, however many places call it, itself among them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from holdtrue.transform.encoding.logic import (
    TRUE,
    Symbol,
    Term,
    Variable,
    all_of,
    and_,
    any_of,
    arithmetic,
    equals,
    exists,
    for_all,
    implies,
    integer,
    not_,
    on_objects,
    or_,
)
from holdtrue.transform.encoding.values import Path, Unsupported, Value, same
from holdtrue.transform.language.declarations import Rule


@dataclass(frozen=True, slots=True)
class _Site:
    call: Symbol  # of the path's variables
    path: Path
    arguments: Sequence[Value]


@dataclass(eq=False, slots=True)
class Calls:
    """The calls of one rule, and the places that make them."""

    rule: Rule
    variable: Variable = field(default_factory=Variable)
    happens: Symbol = field(default_factory=lambda: Symbol(None, ("Object",), "Boolean"))
    _sites: list[_Site] = field(default_factory=list)

    def at(self, path: Path, arguments: Sequence[Value], *, is_new: bool) -> Term:
        """The call that is made on this path. Without `is_new`, the place has been or will be counted elsewhere."""
        call = on_objects(len(path.variables), "Object")
        path = path.where(not_(any_of(argument.invalid for argument in arguments)))
        if is_new:
            self._sites.append(_Site(call, path, arguments))
        else:
            call.axioms.append(path.always(self.happens(call(*path.variables))))
        return call(*path.variables)

    def leave_open(self, reason: str) -> None:
        """Note that a place which is not encoded may call too."""
        self.happens.approximates = self.happens.approximates or reason

    def close(self, parameters: Sequence[Value | Unsupported]) -> None:
        """State the axioms, once all places are known. `parameters` are those of the call `variable`."""
        is_unique, origins = "unique" in self.rule.modifiers, []
        number, depth = Symbol(None, ("Object",), "Integer"), Symbol(None, ("Object",), "Integer")
        for index, site in enumerate(self._sites):
            variables = site.path.variables
            call = site.call(*variables)
            passed = all_of(
                _equal(parameter.substituted({self.variable: call}), argument)
                for parameter, argument in zip(parameters, site.arguments, strict=True)
                if isinstance(parameter, Value)
            )
            facts = [self.happens(call), passed if not is_unique or len(parameters) == 1 else TRUE]
            if not is_unique:  # each call is a new one
                facts.append(equals(number(call), integer(index)))
                facts += [equals(Symbol(None, ("Object",), "Object")(call), variable) for variable in variables]
            site.call.axioms.append(site.path.always(all_of(facts)))
            # No call is its own cause.
            callers = (arithmetic("<", depth(each), depth(call)) for each in variables if each is self.variable)
            origins.append(and_(site.path.condition, passed, *callers))
        own = Variable()
        if self.happens.approximates:
            self.happens.axioms += [axiom for site in self._sites for axiom in site.call.axioms]
        else:
            causes = (
                exists(site.path.variables, and_(origin, equals(site.call(*site.path.variables), own)))
                for site, origin in zip(self._sites, origins, strict=True)
            )
            self.happens.axioms.append(for_all([own], implies(self.happens(own), any_of(causes))))
        if is_unique and len(parameters) == 1 and isinstance(key := parameters[0], Value) and key.shape == "one":
            alike = and_(
                self.happens(own), self.happens(self.variable), _equal(key.substituted({self.variable: own}), key)
            )
            self.happens.axioms.append(for_all([own, self.variable], implies(alike, equals(own, self.variable))))


def _equal(one: Value, other: Value) -> Term:
    """Collections have the same items. Nothing is said of values whose shapes differ."""
    if one.shape == other.shape == "one":
        both = one.some(lambda mine: other.some(lambda theirs: same(mine, theirs)))
        return or_(both, and_(one.undefined, other.undefined))
    if "one" in (one.shape, other.shape):
        return TRUE
    return and_(_within(one, other), _within(other, one))


def _within(one: Value, other: Value) -> Term:
    return not_(one.some(lambda mine: not_(other.some(lambda theirs: same(mine, theirs)))))
