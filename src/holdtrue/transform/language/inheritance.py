"""Flattens rule inheritance, so that the interpreter and the prover see only rules that stand alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from holdtrue.core import NESTING, SourceError, name_hint
from holdtrue.transform.language.declarations import Helper, Output, Rule
from holdtrue.transform.language.expressions import (
    THIS_MODULE,
    Call,
    Conditional,
    Constant,
    Expression,
    TypeName,
    Variable,
)


def flattened(rules: Sequence[Rule]) -> tuple[list[Rule], list[Helper]]:
    """The rules that can match, in the order declared, and for each family of lazy rules a helper that chooses one."""
    by_name = {rule.name: rule for rule in rules}
    children: dict[Rule, list[Rule]] = {rule: [] for rule in rules}
    for rule in rules:
        if rule.parent:
            children[_parent(rule, by_name)].append(rule)
    flat: dict[Rule, Rule] = {}
    choosers = []
    for root in (rule for rule in rules if not rule.parent):
        if not children[root] and "abstract" not in root.modifiers:
            flat[root] = root
            continue
        members = dict(_members(root, _own_test(root) if root.is_matched else [], children, root))
        if not root.is_matched:
            if root in members:
                members[root] = replace(members[root], name=f"{root.name} itself")
            choosers.append(_chooser(root, list(members.values())))
        flat |= members
    return [flat[rule] for rule in rules if rule in flat], choosers


def _parent(rule: Rule, by_name: dict[str, Rule]) -> Rule:
    line = [rule]
    while name := line[-1].parent:
        if name not in by_name:
            raise SourceError(f"no rule is named {name!r}", line[-1].span, name_hint(name, by_name, "rules"))
        if by_name[name] in line:
            raise SourceError(f"{name} extends itself", by_name[name].span)
        line.append(by_name[name])
        NESTING.check(len(line), f"the inheritance of {rule.name}", rule.span)
    if sorted(given.name for given in rule.inputs) != sorted(given.name for given in line[1].inputs):
        raise SourceError(f"{rule.name} must name its inputs as {line[1].name} does", rule.span)
    return line[1]


def _members(
    rule: Rule, tests: list[Expression], children: dict[Rule, list[Rule]], merged: Rule
) -> Iterator[tuple[Rule, Rule]]:
    """As in ATL's compiler, rules with a guard are tried first, a child before its parent, and the first fit wins."""
    candidates = [*children[rule], *([] if "abstract" in rule.modifiers else [rule])]
    for each in sorted(candidates, key=lambda each: each.guard is None):
        own = _own_test(each)
        if each is rule:
            yield rule, replace(merged, guard=_all([*tests, *own]), family=merged.family or rule.name)
        elif children[each] or "abstract" in each.modifiers:
            yield from _members(each, [*tests, *own], children, _extended(merged, each))
        else:
            yield each, replace(_extended(merged, each), guard=_all([*tests, *own]))
        tests = [*tests, Call(each.span, _all(own), "not")]


def _own_test(rule: Rule) -> list[Expression]:
    kinds = (Call(each.span, Variable(each.span, each.name), "oclIsKindOf", (each.type,)) for each in rule.inputs)
    return [*kinds, *([rule.guard] if rule.guard else [])]


def _all(tests: list[Expression]) -> Expression:
    """Unlike `and`, this stops at the first test that fails."""
    return reduce(lambda rest, test: Conditional(test.span, test, rest, Constant(test.span, False)), reversed(tests))


def _extended(parent: Rule, child: Rule) -> Rule:
    """A child inherits variables, outputs and bindings, but no `do` block. Each part is a new node, with its place."""
    inputs = {given.name: given for given in child.inputs}
    using = {each.name: replace(each) for each in (*parent.using, *child.using)}
    inherited = {output.name: output for output in parent.outputs}
    outputs = [_overridden(inherited.pop(output.name, None), output) for output in child.outputs]
    return replace(
        child,
        modifiers=child.modifiers | (parent.modifiers & {"lazy", "unique"}),
        inputs=tuple(replace(inputs[given.name], models=given.models) for given in parent.inputs),
        using=tuple(using.values()),
        outputs=(*outputs, *(_overridden(None, output) for output in inherited.values())),
        family=parent.family or parent.name,
    )


def _overridden(above: Output | None, output: Output) -> Output:
    bound = {binding.feature for binding in output.bindings}
    inherited = [binding for binding in above.bindings if binding.feature not in bound] if above else []
    bindings = tuple(replace(binding) for binding in (*output.bindings, *inherited))
    reverse = tuple(replace(binding) for binding in (*(above.reverse if above else ()), *output.reverse))
    return replace(output, bindings=bindings, reverse=reverse)


def _chooser(root: Rule, members: list[Rule]) -> Helper:
    arguments = tuple(Variable(root.span, given.name) for given in root.inputs)
    body: Expression = Constant(root.span, None)
    for member in members:
        assert member.guard
        call = Call(member.span, Variable(member.span, THIS_MODULE), member.name, arguments)
        body = Conditional(member.span, member.guard, call, body)
    return Helper(root.span, root.name, None, root.inputs, TypeName(root.span, None, "OclAny"), body)
