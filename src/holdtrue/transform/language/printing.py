"""Expressions as text that ATL and OCL both read the same way."""

from __future__ import annotations

from collections.abc import Iterable
from typing import assert_never

from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.operations import OPERATIONS
from holdtrue.transform.models.metamodel import EnumValue, Scalar
from holdtrue.transform.models.numbers import real_text

_LEVELS = (ast.CONNECTIVES, ("=", "<>", "<", "<=", ">", ">="), ("+", "-"), ("*", "/", "div", "mod"), ("not", "negated"))
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names}
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def literal(value: Scalar | None) -> str:
    if isinstance(value, str):
        return f"'{value.translate(_ESCAPES)}'"
    if isinstance(value, EnumValue):
        return f"#{value.name}"
    if isinstance(value, float):
        return real_text(value)
    return "OclUndefined" if value is None else str(value).lower()


def printed(node: ast.Expression) -> str:
    match node:
        case ast.Constant():
            return literal(node.value)
        case ast.Variable():
            return node.name
        case ast.TypeName():
            element = f"({printed(node.element)})" if node.element else ""
            return f"{node.metamodel}!{node.name}" if node.metamodel else node.name + element
        case ast.Navigation():
            return f"{_operand(node.source)}.{node.name}"
        case ast.Call():
            return _call(node)
        case ast.Iteration():
            return f"{_operand(node.source)}->{node.name}({node.variable} | {printed(node.body)})"
        case ast.Fold():
            head = f"{node.variable}; {_definition(node.accumulator)}"
            return f"{_operand(node.source)}->iterate({head} | {printed(node.body)})"
        case ast.Conditional():
            return f"if {printed(node.condition)} then {printed(node.then)} else {printed(node.otherwise)} endif"
        case ast.Let():
            return f"(let {_definition(node.definition)} in {printed(node.body)})"
        case ast.CollectionLiteral(kind="Map", items=items):
            return f"Map{{{', '.join(f'({_listed(pair)})' for pair in zip(items[::2], items[1::2], strict=True))}}}"
        case ast.CollectionLiteral():
            return f"{node.kind}{{{_listed(node.items)}}}"
        case ast.TupleLiteral():
            return f"Tuple{{{', '.join(map(_definition, node.parts))}}}"
        case _:
            assert_never(node)


def _call(node: ast.Call) -> str:
    if node.name in (ast.AS_SET, ast.FLATTENED):
        return _operand(node.source)
    if node.name == ast.MADE_BY:
        rules = (str(rule.value) for rule in node.arguments if isinstance(rule, ast.Constant))
        return f"genBy({', '.join([printed(node.source), *rules])})"
    if node.name in ("not", "negated"):
        return f"{'not ' if node.name == 'not' else '-'}{_operand(node.source)}"
    if node.name in _PRECEDENCE:
        level = _PRECEDENCE[node.name]
        return f"{_operand(node.source, level)} {node.name} {_operand(node.arguments[0], level)}"
    arrow = "->" if node.name in OPERATIONS["Collection"] else "."
    return f"{_operand(node.source)}{arrow}{node.name}({_listed(node.arguments)})"


def _operand(node: ast.Expression, level: int = len(_LEVELS)) -> str:
    looser = isinstance(node, ast.Call) and _PRECEDENCE.get(node.name, level + 1) <= level
    return f"({printed(node)})" if looser else printed(node)


def _listed(nodes: Iterable[ast.Expression]) -> str:
    return ", ".join(map(printed, nodes))


def _definition(node: ast.Definition) -> str:
    return f"{node.name}{f' : {printed(node.type)}' if node.type else ''} = {printed(node.value)}"
