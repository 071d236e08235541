"""Which fields of its object a method reaches through other names, and so may change or let other code change."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from holdtrue.contracts.source.containers import only_reads
from holdtrue.contracts.source.functions import Function

_GIVE_AN_ITEM = ("get", "getattr", "max", "min", "next")
_GIVE_A_COLLECTION = (
    *("copy", "items", "keys", "values", "dict", "enumerate", "frozenset", "iter", "list", "reversed", "set"),
    *("sorted", "tuple", "zip"),
)


class Reach(NamedTuple):
    parts_of: frozenset[str] = frozenset()  # the fields that a value may be, or be a part of
    holds: frozenset[str] = frozenset()  # those whose parts it may contain, as a shallow copy does

    @property
    def fields(self) -> frozenset[str]:
        return self.parts_of | self.holds

    def item(self) -> Reach:
        return Reach(self.fields)

    def collected(self) -> Reach:
        return Reach(holds=self.fields)

    def joined(self, *others: Reach) -> Reach:
        return Reach(*(frozenset[str]().union(*sets) for sets in zip(self, *others, strict=True)))


class References:
    def __init__(self, function: Function) -> None:
        self._locals: dict[str, Reach] = defaultdict(Reach)
        nodes, before = list(ast.walk(function)), None
        while before != self._locals:  # in a loop, a name may get its value further down
            before = dict(self._locals)
            for target, reach in (binding for node in nodes for binding in self._bindings(node)):
                self._bind(target, reach)
        self.written = {name for node in nodes for name in self._written(node)}

    def of(self, node: ast.expr) -> Reach:
        match node:
            case ast.Attribute(ast.Name("self"), name):
                return Reach(frozenset({f"self.{name}"}))
            case ast.Name(local):
                return self._locals.get(local, Reach())
            case ast.Subscript(owner, ast.Slice()):
                return self.of(owner).collected()
            case ast.Attribute(owner) | ast.Subscript(owner) | ast.Starred(owner):
                return self.of(owner).item()
            case ast.NamedExpr(_, value) | ast.Await(value):
                return self.of(value)
            case ast.BoolOp(_, values):
                return self._any_of(values)
            case ast.IfExp(_, then, otherwise):
                return self._any_of([then, otherwise])
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
                return self._any_of(items).collected()
            case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item) | ast.DictComp(_, item):
                return self.of(item).collected()
            case ast.Call(ast.Name(name) | ast.Attribute(_, name) as callee, arguments):
                receiver = [callee.value] if isinstance(callee, ast.Attribute) else []
                if name in _GIVE_AN_ITEM:
                    return self._any_of(receiver + arguments[len(receiver) :]).item()
                if name in _GIVE_A_COLLECTION:
                    return self._any_of(receiver + arguments).collected()
        return Reach()

    def _any_of(self, nodes: list[ast.expr]) -> Reach:
        return Reach().joined(*map(self.of, nodes))

    def _bindings(self, node: ast.AST) -> Iterator[tuple[ast.expr, Reach]]:
        match node:
            case ast.Assign(targets, value):
                yield from ((target, self._any_of([value, *targets])) for target in targets)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                yield target, self.of(value)
            case ast.withitem(value, ast.expr() as target):
                yield target, self.of(value)
            case ast.For(target, value) | ast.AsyncFor(target, value) | ast.comprehension(target, value):
                yield target, self.of(value).item()

    def _bind(self, target: ast.expr, reach: Reach) -> None:
        match target:
            case ast.Name(local):
                self._locals[local] = self._locals[local].joined(reach)
            case ast.Tuple(targets) | ast.List(targets):
                for each in targets:
                    self._bind(each, reach.item())
            case ast.Starred(rest):
                self._bind(rest, reach.collected())

    def _written(self, node: ast.AST) -> frozenset[str]:
        match node:
            case ast.Attribute(owner, _, ast.Store() | ast.Del()) | ast.Subscript(owner, _, ast.Store() | ast.Del()):
                return self.of(owner).parts_of
            case ast.Call(ast.Attribute(owner, method)) if not only_reads(method, is_method=True):
                return self.of(owner).parts_of
            case ast.AugAssign(ast.Name() as target, _, value) if not isinstance(value, ast.Constant | ast.JoinedStr):
                return self.of(target).parts_of
        return frozenset()
