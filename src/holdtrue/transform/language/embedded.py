"""The OCL that a metamodel holds: invariants become preconditions, and derivations and operations become helpers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from holdtrue.core import SourceError, Span
from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.contracts import for_each
from holdtrue.transform.language.declarations import Contract, Helper, Parameter
from holdtrue.transform.language.expression_types import Inference
from holdtrue.transform.language.operations import ITERATORS
from holdtrue.transform.language.parser import parse_ocl
from holdtrue.transform.language.program import Program
from holdtrue.transform.language.types import ANY, Type
from holdtrue.transform.models.metamodel import Attribute, Class, Ocl, Reference


@dataclass(frozen=True, slots=True)
class _Member:
    cls: Class
    ocl: Ocl
    name: str
    feature: Attribute | Reference | None = None  # None for an operation


def with_embedded_ocl(program: Program) -> Program:
    """Only the derivations and operations whose names are used are read."""
    contracts, helpers, unread = [], [], []
    classes = [cls for metamodel in program.metamodels.values() for cls in metamodel.classes]
    for cls in (cls for cls in classes if cls.metamodel in program.source_metamodels.values()):
        for ocl in cls.invariants:
            try:
                claim = for_each(_type_name(cls, ocl), _resolved(program, cls, ocl))
                name = f"{cls.name}::{ocl.name}"
                contracts.append(Contract(name, _span(ocl), False, _type_name(cls, ocl), claim, of_metamodel=True))
            except SourceError as error:
                unread.append((cls, _unread(f"{cls.name}::{ocl.name}", _span(ocl), error)))
    waiting: dict[str, list[_Member]] = {}
    for member in (member for cls in classes for member in _members(cls)):
        waiting.setdefault(member.name, []).append(member)
    users: list[ast.Node] = [*program.rules.values(), *program.helpers]
    users += [contract.claim for contract in (*program.contracts, *contracts)]
    for user in users if waiting else ():  # the list grows with each helper
        for member in (member for name in _names(user, waiting) for member in waiting.pop(name, ())):
            if helper := _helper(program, member):
                helpers.append(helper)
                users.append(helper)
    return _checked(program, helpers, contracts, unread) if helpers or contracts or unread else program


def _checked(
    program: Program, helpers: list[Helper], contracts: list[Contract], unread: list[tuple[Class, str]]
) -> Program:
    """Leave out what has a mistake, and then what needed that."""
    while True:
        whole = replace(
            program, embedded=tuple(helpers), contracts=(*program.contracts, *contracts), unread=tuple(unread)
        )
        wrong = {each: error for each in helpers if (error := _mistake(whole, each))}
        if not wrong:
            break
        kept = (_without_body(each, wrong[each].message) if each in wrong else each for each in helpers)
        helpers = [each for each, old in zip(kept, helpers, strict=True) if each.feature or old not in wrong]
    broken = {each: error for each in contracts if (error := _mistake(whole, each))}
    unread += [
        (whole.class_of(each.context), _unread(each.name, each.span, broken[each])) for each in broken if each.context
    ]
    return replace(whole, contracts=tuple(each for each in whole.contracts if each not in broken), unread=tuple(unread))


def _mistake(program: Program, part: Helper | Contract) -> SourceError | None:
    inference = Inference(program, {})
    try:
        if isinstance(part, Contract):
            inference.expect(part.claim, {}, "Boolean", "an invariant")
        elif part.context:
            scope: dict[str, Type] = {each.name: ANY for each in part.parameters or ()}
            inference.infer(part.body, {**scope, "self": program.class_of(part.context)})
    except SourceError as error:
        return error
    return next(iter(inference.mistakes), None)


def _unread(name: str, span: Span, error: SourceError) -> str:
    return f"{span.location}: the invariant {name} cannot be read: {error.message}"


def _members(cls: Class) -> Iterator[_Member]:
    yield from (_Member(cls, each.derivation, each.name, each) for each in cls.own_features if each.derivation)
    yield from (_Member(cls, ocl, ocl.name) for ocl in {each.name: each for each in cls.operations}.values())


def _names(user: ast.Node, known: Mapping[str, object]) -> list[str]:
    names = [node.name for node in ast.walk(user) if isinstance(node, ast.Navigation | ast.Call)]
    return list(known) if "refGetValue" in names else names


def _helper(program: Program, member: _Member) -> Helper | None:
    ocl, span = member.ocl, _span(member.ocl)
    anything = ast.TypeName(span, None, ANY)
    parameters = None if member.feature else tuple(Parameter(span, name, anything) for name in ocl.parameters)
    context = _type_name(member.cls, ocl)
    helper = Helper(span, member.name, context, parameters, anything, ast.Constant(span, None), feature=member.feature)
    try:
        return replace(helper, body=_resolved(program, member.cls, ocl))
    except SourceError as error:
        return _without_body(helper, error.message) if member.feature else None


def _without_body(helper: Helper, reason: str) -> Helper:
    message = ast.Constant(helper.span, f"{helper.feature} is derived, and cannot be worked out: {reason}")
    return replace(helper, body=ast.Call(helper.span, message, ast.UNREADABLE))


def _span(ocl: Ocl) -> Span:
    return Span(ocl.location, "", 0)


def _type_name(cls: Class, ocl: Ocl) -> ast.TypeName:
    return ast.TypeName(_span(ocl), cls.metamodel.name, cls.full_name)


def _resolved(program: Program, cls: Class, ocl: Ocl) -> ast.Expression:
    if ocl.text is None:
        raise SourceError("Eclipse does that in Java", _span(ocl))
    scope: dict[str, Type] = {"self": cls, **dict.fromkeys(ocl.parameters, ANY)}
    resolved: ast.Expression = _Resolver(Inference(program, {}), cls, scope).resolved(parse_ocl(ocl.text, ocl.location))
    return resolved


@dataclass(frozen=True, slots=True)
class _Resolver:
    """Writes out what OCL leaves implicit: `self`, iterators, and the metamodel of a class."""

    inference: Inference
    cls: Class
    scope: Mapping[str, Type]
    implicit: Sequence[str] = field(default=("self",))  # the innermost first

    def resolved(self, node: Any) -> Any:
        match node:
            case ast.Variable() if node.name not in self.scope:
                return self._name(node)
            case ast.TypeName(metamodel=None) if node.name in self.cls.metamodel.by_name:
                return replace(node, metamodel=self.cls.metamodel.name)
            case ast.Call(name=name, arguments=[body]) if name in ITERATORS:
                variable = f"item{len(self.scope)}"
                inner = replace(self, implicit=(variable, *self.implicit))
                source = self.resolved(ast.Call(node.span, node.source, ast.AS_SET))
                built = ast.Iteration(node.span, source, name, variable, inner._over(source, variable).resolved(body))
                return ast.Call(node.span, built, ast.FLATTENED) if name == "collect" else built
            case ast.Iteration():
                source = self.resolved(node.source)
                return replace(node, source=source, body=self._over(source, node.variable).resolved(node.body))
            case ast.Fold():
                source, start = self.resolved(node.source), self.resolved(node.accumulator)
                inner = self._defining(start)._over(source, node.variable)
                return replace(node, source=source, accumulator=start, body=inner.resolved(node.body))
            case ast.Let():
                definition = self.resolved(node.definition)
                return replace(node, definition=definition, body=self._defining(definition).resolved(node.body))
        return ast.rebuilt(node, self.resolved)

    def _over(self, source: ast.Expression, variable: str) -> _Resolver:
        return replace(
            self, scope={**self.scope, variable: self.inference.item_type(source, self.scope, "an iterator")}
        )

    def _defining(self, definition: ast.Definition) -> _Resolver:
        return replace(self, scope=self.inference.define(definition, self.scope))

    def _name(self, node: ast.Variable) -> ast.Expression:
        for owner in self.implicit:
            if isinstance(type_ := self.scope[owner], Class) and node.name in type_.features:
                return ast.Navigation(node.span, ast.Variable(node.span, owner), node.name)
            if type_ == ANY and node.name not in self.cls.metamodel.by_name:
                break
        if node.name in self.cls.metamodel.by_name:
            return ast.TypeName(node.span, self.cls.metamodel.name, node.name)
        raise SourceError(f"nothing is known to be named {node.name!r}", node.span)
