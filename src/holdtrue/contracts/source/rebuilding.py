"""Puts an expression together from the values of its parts, in the form that a person would write."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

from holdtrue.contracts.language.expressions import negated, parsed, written

_LONGEST = 120  # characters; nobody reads a longer contract
_MIRRORED: dict[type[ast.cmpop], ast.cmpop] = {
    ast.Lt: ast.Gt(),
    ast.Gt: ast.Lt(),
    ast.LtE: ast.GtE(),
    ast.GtE: ast.LtE(),
    ast.Eq: ast.Eq(),
    ast.NotEq: ast.NotEq(),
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
    """A rule need not hold for every value, since the samples judge the result."""
    match node:
        case ast.BinOp(_, ast.Add() | ast.Sub(), _):
            return _sum(node)
        case ast.BinOp(ast.Constant(int(first)), ast.Mult(), ast.Constant(int(second))):
            return ast.Constant(first * second)
        case ast.BinOp(term, ast.Mult(), ast.Constant(1)) | ast.BinOp(ast.Constant(1), ast.Mult(), term):
            return term
        case ast.BoolOp(connective, [ast.Constant(bool(truth)) as decided, *rest]):
            if truth == isinstance(connective, ast.Or):
                return decided
            return _simplified(ast.BoolOp(connective, rest)) if len(rest) > 1 else rest[0]
        case ast.Compare(flag, [ast.Is() | ast.Eq()], [ast.Constant(bool(truth))]):
            return flag if truth else parsed(negated(written(flag)))
        case ast.Compare(left, [ast.Is() | ast.IsNot() as test], [right]) if written(right) != "None":
            return ast.Compare(left, [ast.Eq() if isinstance(test, ast.Is) else ast.NotEq()], [right])  # no identities
        case ast.Compare(left, [test], [right]) if type(test) in _MIRRORED:
            if (limit := _integer(right)) is not None:
                return _compared(left, test, limit)
            if (limit := _integer(left)) is not None:
                return _compared(right, _MIRRORED[type(test)], limit)
    return node


def _compared(term: ast.expr, test: ast.cmpop, limit: int) -> ast.expr:
    """`n - 1 >= 0` becomes `n >= 1`, and `n // 2 > 1` becomes `n >= 4`."""
    is_equality = isinstance(test, ast.Eq | ast.NotEq)
    match term:
        case ast.BinOp(rest, ast.Add() | ast.Sub() as sign, ast.Constant(int(step))):
            return _compared(rest, test, limit - step if isinstance(sign, ast.Add) else limit + step)
        case ast.BinOp(left, ast.Sub(), right) if limit == 0:
            return ast.Compare(left, [test], [right])
        case ast.BinOp(rest, ast.FloorDiv(), size) if limit == 0 and is_equality:
            return _simplified(ast.Compare(rest, [ast.Lt() if isinstance(test, ast.Eq) else ast.GtE()], [size]))
        case ast.BinOp(rest, ast.FloorDiv(), ast.Constant(int(size))) if not is_equality:
            edge = (limit + isinstance(test, ast.Gt | ast.LtE)) * size
            return _compared(rest, ast.Lt() if isinstance(test, ast.Lt | ast.LtE) else ast.GtE(), edge)
    return ast.Compare(term, [test], [ast.Constant(limit)])


def _sum(node: ast.expr) -> ast.expr:
    """`a + (b - a) + 1 - 3` becomes `b - 2`. Where nothing cancels, the order stays, which matters to floats."""
    summands = list(_summands(node, 1))
    kept: list[tuple[int, str]] = []
    offset = 0
    for sign, term in summands:
        if (number := _integer(term)) is not None:
            offset += sign * number
        elif (-sign, written(term)) in kept:
            kept.remove((-sign, written(term)))
        else:
            kept.append((sign, written(term)))
    kept += [(1 if offset > 0 else -1, str(abs(offset)))] if offset else []
    has_minus = any(isinstance(part, ast.USub) for part in ast.walk(node))
    if len(kept) == len(summands) and not has_minus:
        return node
    first = next((summand for summand in kept if summand[0] > 0), None)
    if first:
        kept.remove(first)
    steps = "".join(f" {'+' if sign > 0 else '-'} ({term})" for sign, term in kept)
    return parsed(f"({first[1]}){steps}" if first else steps.strip() or "0")


def _summands(node: ast.expr, sign: int) -> Iterator[tuple[int, ast.expr]]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            yield from _summands(left, sign)
            yield from _summands(right, sign if isinstance(operator, ast.Add) else -sign)
        case ast.UnaryOp(ast.USub(), operand):
            yield from _summands(operand, -sign)
        case _:
            yield sign, node


def _integer(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(int(number)):
            return int(number)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return None
