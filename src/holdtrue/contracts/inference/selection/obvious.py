"""Contracts that tell a reader of the source nothing. They are saved and checked, but not printed."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable

from holdtrue.contracts.language.contract import Contract, Point
from holdtrue.contracts.language.expressions import ageless, dotted, is_field, variables
from holdtrue.contracts.source.functions import Function, mentioned_names

_CONTAINERS = ("dict", "list", "set", "bytearray", "deque", "OrderedDict")
_SCALARS = ("int", "float", "bool", "str")
_FEW_STATEMENTS = 2


def is_obvious_of_function(contract: Contract, point: Point, function: Function) -> bool:
    body = function.body[bool(ast.get_docstring(function)) :]
    statements = [node for top in body for node in ast.walk(top) if isinstance(node, ast.stmt)]
    if contract.kind == "raises":
        return statements == body and any(isinstance(each, ast.Raise) for each in body)
    if contract.kind != "post" or contract.raises:
        return False
    if contract.changes is not None:
        return len(statements) <= _FEW_STATEMENTS or len(contract.changes) > len(contract.steady)
    if len(statements) == 1 and not _delegates(statements[0]):
        return True
    names = {ageless(name) for name in variables(contract.claim)}
    if contract.steady:
        return names.isdisjoint(mentioned_names(function))
    return point.is_constructor and names <= _set_to_literals(body)


def is_obvious_of_class(contract: Contract, point: Point, methods: Iterable[Function]) -> bool:
    """Settings that stay as they are, unless the whole object does, and the sign of a count that only rises."""
    if contract.steady:
        are_settings = all(point.sorts.get(name) in _SCALARS for name in contract.steady)
        return are_settings and not set(contract.steady).issuperset(point.fields)
    name = contract.claim.removesuffix(" >= 0")
    if contract.guard or name not in point.fields:
        return False
    nodes = [node for method in methods for node in ast.walk(method)]
    stores = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store) and dotted(node) == name]
    counting = [target for node in nodes for target in _counted(node)]
    return bool(stores) and all(store in counting for store in stores)


def _counted(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.AugAssign(target, ast.Add(), ast.Constant()) | ast.AnnAssign(target, _, ast.Constant()):
            return [target]
        case ast.Assign(targets, ast.Constant()):
            return targets
    return []


def _delegates(statement: ast.stmt) -> bool:
    """Whether it calls anything but builtins and the methods of fields, so that its effect is written elsewhere."""
    callees = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return not all(
        is_field(dotted(callee.value) or "")
        if isinstance(callee, ast.Attribute)
        else hasattr(builtins, dotted(callee) or "")
        for callee in callees
    )


def _set_to_literals(body: list[ast.stmt]) -> set[str | None]:
    names: set[str | None] = set()
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and _is_literal(statement.value):
            names.update(map(dotted, statement.targets if isinstance(statement, ast.Assign) else [statement.target]))
    return names


def _is_literal(value: ast.expr | None) -> bool:
    match value:
        case ast.Constant() | ast.UnaryOp(_, ast.Constant()) | ast.List([]) | ast.Tuple([]) | ast.Dict([]):
            return True
        case ast.Call(callee, []):
            return (dotted(callee) or "").rpartition(".")[2] in _CONTAINERS
    return False
