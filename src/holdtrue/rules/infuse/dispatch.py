"""Whether `bfunc` or `mfunc` knows a name, told from its source. Calling it would take made-up data."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from types import FunctionType

from holdtrue.expr import source_of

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

    def endings(statements: Sequence[ast.stmt]) -> set[str]:
        """How they may end without raising: with a result, or by going on to what follows."""
        found: set[str] = set()
        for statement in statements:
            match statement:
                case ast.Raise():
                    own: set[str] = set()
                case ast.Return(value):
                    own = {"result"} if value else set()
                case ast.If(test, body, otherwise):
                    known = decided(test)
                    own = (set() if known is False else endings(body)) | (set() if known else endings(otherwise))
                case ast.Match(ast.Name(subject), cases) if subject == parameter:
                    own = chosen(cases)
                case _:
                    returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(statement))
                    own = {"on", "result"} if returns else {"on"}
            found |= own - {"on"}
            if "on" not in own:
                return found
        return found | {"on"}

    def chosen(cases: Sequence[ast.match_case]) -> set[str]:
        found: set[str] = set()
        for case in (case for case in cases if _may_match(case.pattern, name)):
            found |= endings(case.body)
            if isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern and not case.guard:
                return found
        return found | {"on"}

    return "result" in endings(definition.body)


def _may_match(pattern: ast.pattern, name: str) -> bool:
    match pattern:
        case ast.MatchValue(ast.Constant(value)):
            return value == name
        case ast.MatchOr(options):
            return any(_may_match(option, name) for option in options)
    return True
