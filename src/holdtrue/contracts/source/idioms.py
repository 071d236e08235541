"""Look-ups in tables and other shorthands, as the tests and arithmetic that they stand for."""

from __future__ import annotations

import ast
import copy
from collections.abc import Mapping
from functools import reduce
from typing import Any

from holdtrue.contracts.language.expressions import dotted, written

_MOST_ENTRIES = 16
_UNKNOWN = ast.Constant(...)


class Idioms(ast.NodeTransformer):
    """`tables` has the displays of constant containers, by the names that the function may use for them."""

    def __init__(self, tables: Mapping[str, ast.expr]) -> None:
        self._tables = tables

    def visit(self, node: ast.AST) -> Any:
        match self.generic_visit(node):
            case ast.Subscript(table, key, ast.Load()) if not isinstance(key, ast.Slice):
                return self._looked_up(table, key, _UNKNOWN) or node
            case ast.Call(ast.Attribute(table, "get"), [key, *default]):
                return self._looked_up(table, key, default[0] if default else ast.Constant(None)) or node
            case ast.Compare(item, [ast.In() | ast.NotIn() as test], [container]) if found := self._in(item, container):
                return found if isinstance(test, ast.In) else _denied(found)
            case ast.Compare(ast.Tuple() as left, [ast.Eq() | ast.NotEq() as test], [right]):
                same = _equal(left, self._display(right))
                return same if isinstance(test, ast.Eq) else _denied(same)
            case ast.Call(ast.Name("len"), [table]) if dotted(table) and (entries := self._entries(table)):
                return ast.Constant(len(entries))
            case ast.Call(ast.Name("divmod"), [left, right]):
                return ast.Tuple([ast.BinOp(left, ast.FloorDiv(), right), ast.BinOp(left, ast.Mod(), right)])
            case ast.Call(ast.Name("min" | "max") as function, [_, _, _, *_] as numbers, []):
                return reduce(lambda first, second: ast.Call(function, [first, second], []), numbers)
            case ast.Call(
                ast.Name("all" | "any" as name), [ast.Tuple([_, _, *_] as parts) | ast.List([_, _, *_] as parts)]
            ):
                return ast.BoolOp(ast.And() if name == "all" else ast.Or(), parts)
            case ast.Call(ast.Name("sum"), [ast.Tuple([_, *_] as parts) | ast.List([_, *_] as parts)]):
                return reduce(lambda first, second: ast.BinOp(first, ast.Add(), second), parts)
            case ast.BinOp(base, ast.Pow(), ast.Constant(2)):
                return ast.BinOp(base, ast.Mult(), copy.deepcopy(base))
            case ast.BinOp(number, ast.LShift(), ast.Constant(int(bits))) if 0 <= bits < 64:
                return ast.BinOp(number, ast.Mult(), ast.Constant(1 << bits))
        return node

    def _display(self, node: ast.expr) -> ast.expr:
        return copy.deepcopy(self._tables[name]) if (name := dotted(node) or "") in self._tables else node

    def _entries(self, table: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
        match self._display(table):
            case ast.Dict(keys, values) if all(keys) and len(keys) <= _MOST_ENTRIES:
                return list(zip(filter(None, keys), values, strict=True))
            case ast.Tuple(items) | ast.List(items) if len(items) <= _MOST_ENTRIES:
                return [(ast.Constant(index), item) for index, item in enumerate(items)]
        return []

    def _looked_up(self, table: ast.expr, key: ast.expr, default: ast.expr) -> ast.expr | None:
        if isinstance(table, ast.IfExp):  # a table of tables
            yes, no = (self._looked_up(side, key, default) or _UNKNOWN for side in (table.body, table.orelse))
            return ast.IfExp(table.test, yes, no)
        entries = self._entries(table)
        for known, value in entries:
            if written(known) == written(key):
                return value
        if not entries or isinstance(key, ast.UnaryOp):
            return None
        return reduce(lambda rest, entry: ast.IfExp(_equal(key, entry[0]), entry[1], rest), reversed(entries), default)

    def _in(self, item: ast.expr, container: ast.expr) -> ast.expr | None:
        match self._display(container):
            case ast.Call(ast.Name("range"), [stop]):
                return ast.Compare(ast.Constant(0), [ast.LtE(), ast.Lt()], [item, stop])
            case ast.Call(ast.Name("range"), [start, stop]):
                return ast.Compare(start, [ast.LtE(), ast.Lt()], [item, stop])
            case ast.Dict():
                choices = [key for key, _ in self._entries(container)]
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) if len(items) <= _MOST_ENTRIES:
                choices = items
            case _:
                return None
        if isinstance(item, ast.Tuple) and choices:
            return _joined(ast.Or(), [_equal(item, choice) for choice in choices])
        return ast.Compare(item, [ast.In()], [ast.Tuple(choices)]) if choices else None


def _equal(left: ast.expr, right: ast.expr) -> ast.expr:
    if isinstance(left, ast.Tuple) and isinstance(right, ast.Tuple) and len(left.elts) == len(right.elts) > 0:
        return _joined(ast.And(), list(map(_equal, left.elts, right.elts)))
    return ast.Compare(left, [ast.Eq()], [right])


def _joined(connective: ast.boolop, tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(connective, tests) if len(tests) > 1 else tests[0]


def _denied(test: ast.expr) -> ast.expr:
    match test:
        case ast.Compare(item, [ast.In()], choices):
            return ast.Compare(item, [ast.NotIn()], choices)
    return ast.UnaryOp(ast.Not(), test)
