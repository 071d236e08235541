"""The Python that a contract may use. It cannot call, import or reach anything but recorded values."""

from __future__ import annotations

import ast

from holdtrue.contracts.language.contract import Kind
from holdtrue.contracts.language.expressions import FUNCTIONS, dotted, written
from holdtrue.core import name_hint
from holdtrue.expr import Snippet, parse_expression

_MOST_BITS = 10_000  # Python refuses to print much longer numbers
_REFUSED = (ast.Await, ast.Lambda, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.JoinedStr, ast.Starred)


def checked_expression(snippet: Snippet, kind: Kind) -> str:
    expression = parse_expression(snippet)
    nodes = [node for node in ast.walk(expression.tree) if isinstance(node, ast.expr)]
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        match node:
            case ast.Constant(int(number)) if number.bit_length() > _MOST_BITS:
                raise expression.error(node, "this number is too large")
            case ast.Call(ast.Name("old"), arguments, keywords):
                if kind not in ("post", "raised"):
                    raise expression.error(node, "old(...) only has a meaning after a call has ended")
                if len(arguments) != 1 or keywords:
                    raise expression.error(node, "old(...) takes one argument")
            case ast.Call(function, _, keywords) if dotted(function) not in FUNCTIONS or keywords:
                hint = name_hint(written(function), ["old", *FUNCTIONS], "functions")
                raise expression.error(node, "a contract cannot make this call", None if keywords else hint)
            case ast.Attribute() if (dotted(node) or "").partition(".")[0] in ("", *bound):
                raise expression.error(node, "the attributes of this value are not recorded")
            case ast.Name(name) if name.startswith("__") and (name in bound or name.endswith("__")):
                # A parameter such as `__key` is fine: evaluation replaces it, so it cannot hide a name of ours.
                raise expression.error(node, "a contract cannot use this name")
            case _ if isinstance(node, _REFUSED):
                raise expression.error(node, "a contract cannot use this kind of expression")
    return written(expression.tree)
