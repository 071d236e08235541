"""A `match` statement as the `if` chain that it stands for."""

from __future__ import annotations

import ast

_UNKNOWN = ast.Constant(...)


def as_if_chain(statement: ast.Match) -> list[ast.stmt]:
    chain: list[ast.stmt] = []
    for case in reversed(statement.cases):
        test = _test(case.pattern, statement.subject)
        chain = [ast.If(ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test, case.body, chain)]
    return chain


def _test(pattern: ast.pattern, subject: ast.expr) -> ast.expr:
    match pattern, subject:
        case ast.MatchValue(value), _:
            return ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(constant), _:
            return ast.Compare(subject, [ast.Is()], [ast.Constant(constant)])
        case ast.MatchOr(choices), _:
            return ast.BoolOp(ast.Or(), [_test(choice, subject) for choice in choices])
        case ast.MatchAs(inner, name), _:
            test = _test(inner, subject) if inner else ast.Constant(True)
            if name is None:
                return test
            capture = ast.Tuple([ast.NamedExpr(ast.Name(name), subject), ast.Constant(True)])
            return ast.BoolOp(ast.And(), [test, capture])
        case ast.MatchSequence(parts), ast.Tuple(items) if len(parts) == len(items):
            return ast.BoolOp(ast.And(), list(map(_test, parts, items)))
    return _UNKNOWN
