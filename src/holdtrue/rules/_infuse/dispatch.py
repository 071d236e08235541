"""Whether `bfunc` or `mfunc` knows a name, told from its source. Calling it would take made-up data."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from types import FunctionType

from holdtrue.expr._source import source_of

_PLAIN_TEST = (ast.Compare, ast.BoolOp, ast.Constant, ast.Tuple, ast.List, ast.Set, ast.cmpop, ast.boolop, ast.Load)


def may_answer(function: object, name: str) -> bool:
    """False only if, given `name` as its first argument, it surely raises or ends without a result."""
    source = source_of(function) if isinstance(function, FunctionType) else None
    if source is None or not isinstance(source.node, ast.FunctionDef):
        return True
    definition = source.node
    parameter = next((argument.arg for argument in (*definition.args.posonlyargs, *definition.args.args)), None)
    names = (node for node in ast.walk(definition) if isinstance(node, ast.Name))
    if parameter is None or any(node.id == parameter and not isinstance(node.ctx, ast.Load) for node in names):
        return True

    def decided(test: ast.expr) -> bool | None:
        if all(isinstance(node, _PLAIN_TEST) or getattr(node, "id", None) == parameter for node in ast.walk(test)):
            try:
                return bool(eval(compile(ast.Expression(test), "<test>", "eval"), {parameter: name}))
            except TypeError:
                return None
        return None

    def may_return(statements: Sequence[ast.stmt]) -> bool:
        for statement in statements:
            match statement:
                case ast.Raise():
                    return False
                case ast.If(test, body, otherwise):
                    known = decided(test)
                    found = (known is not False and may_return(body)) or (known is not True and may_return(otherwise))
                case ast.Match(ast.Name(subject), cases) if subject == parameter:
                    found = any(may_return(case.body) for case in cases if _may_match(case.pattern, name))
                case _:
                    found = any(isinstance(node, ast.Return) and node.value for node in ast.walk(statement))
            if found:
                return True
        return False

    return may_return(definition.body)


def _may_match(pattern: ast.pattern, name: str) -> bool:
    match pattern:
        case ast.MatchValue(ast.Constant(value)):
            return value == name
        case ast.MatchOr(options):
            return any(_may_match(option, name) for option in options)
    return True
