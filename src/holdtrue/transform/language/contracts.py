"""Pre- and postconditions, from `context ... inv` and from helpers under `--@pre` and `--@post`."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from holdtrue.core import SourceError, Span
from holdtrue.transform.language.declarations import Contract, Helper, Invariant, Unit
from holdtrue.transform.language.expressions import (
    Call,
    Constant,
    Expression,
    Iteration,
    Navigation,
    TypeName,
    Variable,
    is_this_module,
    walk,
)
from holdtrue.transform.language.operations import OPERATIONS
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Class


def contracts_of(unit: Unit, program: Program) -> list[Contract]:
    if unit.rules:
        raise SourceError("a file of contracts cannot hold a rule", unit.rules[0].span)
    _refuse_overriding(unit, program)
    contracts = [_from_helper(helper) for helper in unit.helpers if helper.mark]
    contracts += [_from_invariant(invariant, program) for invariant in unit.invariants]
    contracts.sort(key=lambda contract: contract.span.location.line or 0)
    uses = Counter((contract.name, contract.is_post) for contract in contracts)
    contracts = [each if uses[each.name, each.is_post] == 1 else _qualified(each) for each in contracts]
    seen = set()
    for contract in contracts:
        if (contract.name, contract.is_post) in seen:
            raise SourceError(f"a second contract is named {contract.name!r}", contract.span)
        seen.add((contract.name, contract.is_post))
        if not contract.is_post and (place := _reads_target(contract.claim, program)):
            raise SourceError(f"the precondition {contract.name} reads the target model", place, "mark it with --@post")
    return contracts


def for_each(context: TypeName, body: Expression) -> Expression:
    return Iteration(context.span, Call(context.span, context, "allInstances"), "forAll", "self", body)


def _qualified(contract: Contract) -> Contract:
    """A name need only be unique within its context."""
    return replace(contract, name=f"{contract.context.name}::{contract.name}") if contract.context else contract


def _from_invariant(invariant: Invariant, program: Program) -> Contract:
    context = invariant.context
    if context.metamodel is None:
        hint = f"write {' or '.join(f'{name}!{context.name}' for name in program.metamodels)}"
        raise SourceError("a context must name its metamodel", context.span, hint)
    cls, claim = program.class_of(context), _closed(invariant.body, context)
    if not invariant.mark and program.sources_of(cls) and program.targets_of(cls):
        message = f"{context.metamodel} is both source and target, so this could be about either"
        raise SourceError(message, context.span, "write --@pre or --@post above it")
    # What reads the target is never assumed: that would prove any claim about the target.
    is_about_the_run = bool(program.targets_of(cls) or _reads_target(claim, program) or _reads_state(claim, program))
    is_post = invariant.mark == "post" if invariant.mark else is_about_the_run
    return Contract(
        invariant.name or f"{context.name}@{invariant.span.location.line}", invariant.span, is_post, context, claim
    )


def _from_helper(helper: Helper) -> Contract:
    if helper.parameters:
        raise SourceError("a contract takes no parameters", helper.parameters[0].span)
    return Contract(
        helper.name, helper.span, helper.mark == "post", helper.context, _closed(helper.body, helper.context)
    )


def _closed(body: Expression, context: TypeName | None) -> Expression:
    """A body without `self` is one claim about the whole model, as in the paper."""
    if context is None or not any(isinstance(node, Variable) and node.name == "self" for node in walk(body)):
        return body
    return for_each(context, body)


def _reads_target(claim: Expression, program: Program) -> Span | None:
    """A class can be passed as a value, so any of the target counts, unless it is only declared or tested for."""
    sources = {model.metamodel for model in program.module.sources}
    nodes = list(program.reached(claim))
    asks_a_value = any(
        isinstance(node, Call) and node.name.startswith("allInstances") and not isinstance(node.source, TypeName)
        for node in nodes
    )
    for node in nodes:
        match node:
            case Call(name="resolveTemp"):
                return node.span
            case Call(name="allInstancesFrom", arguments=[Constant(value=name)]) if name in program.target_metamodels:
                return node.span
            case Call(name="allInstances" | "allInstancesFrom", source=TypeName(metamodel=str(name))):
                if name not in sources and name in program.metamodels:
                    return node.span
            case TypeName(metamodel=str(name)) if asks_a_value and name not in sources:
                return node.span
    return None


def _reads_state(claim: Expression, program: Program) -> bool:
    """A module attribute that a rule assigns to is a result of the run, and may hold target elements."""
    return any(
        isinstance(node, Navigation) and is_this_module(node.source) and program.is_assigned(node.name)
        for node in program.reached(claim)
    )


def _refuse_overriding(unit: Unit, program: Program) -> None:
    """Otherwise what is proved would not be the transformation that ATL runs, which never sees this file."""
    owners = [*program.rules.values(), *program.own_helpers] if unit.helpers else []
    used = {
        (node.name, isinstance(node, Call))
        for each in owners
        for node in walk(each)
        if isinstance(node, Navigation | Call)
    }
    for helper in (each for each in unit.helpers if (each.name, each.parameters is not None) in used):
        context = program.context_of(helper)
        classes = (
            context.descendants
            if isinstance(context, Class)
            else [cls for each in program.metamodels.values() for cls in each.classes if context == "OclAny"]
        )
        hides = (
            any(helper.name in cls.features for cls in classes)
            if helper.parameters is None
            else any(helper.name in table for table in OPERATIONS.values())
        )
        if hides or helper.name in (*(each.name for each in program.own_helpers), *program.rules):
            raise SourceError(f"this would change what {helper.name!r} means in the rules", helper.span, "rename it")
