"""Puts an expression together from the values of its parts, in the form that a person would write."""

from __future__ import annotations

import ast
import copy

from holdtrue.contracts._language.evaluation import evaluate
from holdtrue.contracts._language.expressions import negated, parsed, written

_LONGEST = 120  # characters; nobody reads a longer contract
_MIRRORED: dict[type[ast.cmpop], ast.cmpop] = {
    ast.Lt: ast.Gt(),
    ast.Gt: ast.Lt(),
    ast.LtE: ast.GtE(),
    ast.GtE: ast.LtE(),
}


def rebuilt(node: ast.expr, parts: list[ast.expr], texts: list[str]) -> str | None:
    replacements = {id(part): parsed(text) for part, text in zip(parts, texts, strict=True)}

    def replaced(child: object) -> object:
        return list(map(replaced, child)) if isinstance(child, list) else replacements.get(id(child), child)

    whole = copy.copy(node)
    for name, child in ast.iter_fields(node):
        setattr(whole, name, replaced(child))
    text = written(_simplified(whole))
    return text if len(text) <= _LONGEST else None


def _simplified(node: ast.expr) -> ast.expr:
    """`0 <= n - 1` becomes `n >= 1`, for example."""
    match node:
        case ast.BinOp(ast.Constant(int()), ast.Add() | ast.Sub() | ast.Mult(), ast.Constant(int())):
            return parsed(repr(evaluate(written(node), {})))
        case ast.BinOp(left, ast.Sub(), right) if written(left) == written(right):
            return ast.Constant(0)
        case ast.Compare(flag, [ast.Is() | ast.Eq()], [ast.Constant(bool(truth))]):
            return flag if truth else parsed(negated(written(flag)))
        case ast.Compare(left, [ast.Is() | ast.IsNot() as test], [right]) if written(right) != "None":
            return ast.Compare(left, [ast.Eq() if isinstance(test, ast.Is) else ast.NotEq()], [right])  # no identities
        case ast.Compare(ast.Constant() as number, [test], [other]) if not isinstance(other, ast.Constant):
            if type(test) in _MIRRORED:
                return _simplified(ast.Compare(other, [_MIRRORED[type(test)]], [number]))
        case ast.Compare(ast.BinOp(term, sign, ast.Constant(int(step))), [test], [ast.Constant(int(limit))]):
            if isinstance(sign, ast.Add | ast.Sub):
                moved = limit - step if isinstance(sign, ast.Add) else limit + step
                return _simplified(ast.Compare(term, [test], [ast.Constant(moved)]))
    return node
