"""Pre- and postconditions, from `context ... inv` and from helpers under `--@pre` and `--@post`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from holdtrue.core import SourceError, Span, name_hint
from holdtrue.transform.language.declarations import Helper, Invariant, Unit
from holdtrue.transform.language.expressions import Call, Expression, Iteration, TypeName, Variable, walk

_MARK = re.compile(r"--\s*@(pre|post)\b")


@dataclass(frozen=True, slots=True, eq=False)
class Contract:
    name: str
    span: Span
    is_post: bool
    context: TypeName | None
    claim: Expression  # closed: `self` is quantified


def contracts_of(unit: Unit, source: str, target: str) -> list[Contract]:
    """`source` and `target` name the metamodels."""
    if unit.rules:
        raise SourceError("a file of contracts cannot hold a rule", unit.rules[0].span)
    contracts = [*_marked_helpers(unit), *(_from_invariant(found, source, target) for found in unit.invariants)]
    contracts.sort(key=lambda contract: contract.span.location.line or 0)
    uses = Counter((contract.name, contract.is_post) for contract in contracts)
    contracts = [each if uses[each.name, each.is_post] == 1 else _qualified(each) for each in contracts]
    seen = set()
    for contract in contracts:
        if (contract.name, contract.is_post) in seen:
            raise SourceError(f"a second contract is named {contract.name!r}", contract.span)
        seen.add((contract.name, contract.is_post))
    return contracts


def _qualified(contract: Contract) -> Contract:
    """A name need only be unique within its context."""
    return replace(contract, name=f"{contract.context.name}::{contract.name}") if contract.context else contract


def _from_invariant(invariant: Invariant, source: str, target: str) -> Contract:
    context = invariant.context
    if context.metamodel is None:
        hint = f"write {source}!{context.name} or {target}!{context.name}"
        raise SourceError("a context must name its metamodel", context.span, hint)
    if context.metamodel not in (source, target):
        hint = name_hint(context.metamodel, [source, target], "metamodels")
        raise SourceError(f"no metamodel is named {context.metamodel!r}", context.span, hint)
    if source == target:
        hint = "write it as a Boolean helper under --@pre or --@post"
        raise SourceError(f"{source} is both source and target, so this could be about either", context.span, hint)
    name = invariant.name or f"{context.name}@{invariant.span.location.line}"
    return Contract(name, invariant.span, context.metamodel == target, context, _closed(invariant.body, context))


def _marked_helpers(unit: Unit) -> Iterator[Contract]:
    previous_end = 0
    for helper in unit.helpers:
        if marks := _MARK.findall(unit.text, previous_end, helper.extent[0]):
            yield _from_helper(helper, is_post=marks[-1] == "post")
        previous_end = helper.extent[1]


def _from_helper(helper: Helper, *, is_post: bool) -> Contract:
    if helper.parameters:
        raise SourceError("a contract takes no parameters", helper.parameters[0].span)
    return Contract(helper.name, helper.span, is_post, helper.context, _closed(helper.body, helper.context))


def _closed(body: Expression, context: TypeName | None) -> Expression:
    """A body without `self` is one claim about the whole model, as in the paper."""
    if context is None or not any(isinstance(node, Variable) and node.name == "self" for node in walk(body)):
        return body
    return Iteration(context.span, Call(context.span, context, "allInstances"), "forAll", "self", body)
