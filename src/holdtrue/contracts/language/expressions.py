"""Expressions are kept as text, so that they are their own keys and need no printer.

A variable is a dotted name, such as `self.size`, `count` or `Mode.ON`, or a field at entry, such as `old(self.size)`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from holdtrue.contracts.language.values import is_instance
from holdtrue.expr import STRING

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (abs, all, any, len, list, max, min, reversed, set, sorted, sum, zip)},
    "isinstance": is_instance,
}
_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.In: ast.NotIn,
}
_OPPOSITES |= {opposite: operator for operator, opposite in _OPPOSITES.items()}
_NEEDLESS_BRACKETS = re.compile(
    r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\b(and|or) \((not (?:[\w.]+|old\([\w.]+\)))\)"""
)
_remembered = lru_cache(maxsize=1 << 14)


@_remembered
def parsed(text: str) -> ast.expr:
    """The tree is shared, and must not be changed."""
    return ast.parse(text, mode="eval").body


def written(node: ast.AST) -> str:
    if name := dotted(node):
        return name
    return _NEEDLESS_BRACKETS.sub(lambda match: match[1] or f"{match[2]} {match[3]}", ast.unparse(node))


@_remembered
def tidy(text: str) -> str:
    return written(parsed(text))


def dotted(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, attribute) if start := dotted(owner):
            return f"{start}.{attribute}"
    return None


def is_field(name: str) -> bool:
    return name.startswith("self.")


def is_result(name: str) -> bool:
    return name == "result" or name.startswith("result.")


def is_outcome(name: str) -> bool:
    """Whether a variable of a postcondition has its value only after the call."""
    return is_field(name) or is_result(name)


def is_part(name: str) -> bool:
    """Whether a variable is an attribute of a field, an argument or the result."""
    return "." in ageless(name).removeprefix("self.")


def ageless(variable: str) -> str:
    return variable[4:-1] if variable.startswith("old(") else variable


def substituted(text: str, replacement: Callable[[str], str]) -> str:
    """Replace each variable. `old` is first moved inwards, onto the fields."""
    return written(_Substitution(replacement, set()).visit(ast.parse(text, mode="eval")))


@_remembered
def with_old_on_fields(text: str) -> str:
    return substituted(text, str)


class _Substitution(ast.NodeTransformer):
    def __init__(self, replacement: Callable[[str], str], bound: set[str], old: bool = False) -> None:
        self._replacement, self._bound, self._old = replacement, bound, old

    def visit(self, node: ast.AST) -> Any:
        if (name := dotted(node)) and name not in self._bound:
            return parsed(self._replacement(f"old({name})" if self._old and is_field(name) else name))
        match node:
            case ast.Call(ast.Name("old"), [inner]):
                return _Substitution(self._replacement, self._bound, old=True).visit(inner)
            case ast.UnaryOp(ast.Not(), ast.Compare() as comparison):  # Python's own `not a < b` is easy to misread
                return ast.UnaryOp(ast.Not(), ast.Name(f"({written(self.visit(comparison))})"))
            case ast.Call(ast.Name() as function, arguments):
                return ast.Call(function, [self.visit(argument) for argument in arguments], [])
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node, node.generators)
        return self.generic_visit(node)

    def _comprehension(self, node: ast.AST, loops: list[ast.comprehension]) -> ast.AST:
        """Its own variables are not replaced, but its first iterable is outside their scope."""
        own = {part.id for loop in loops for part in ast.walk(loop.target) if isinstance(part, ast.Name)}
        outside, loops[0].iter = loops[0].iter, ast.Constant(None)
        _Substitution(self._replacement, self._bound | own, self._old).generic_visit(node)
        loops[0].iter = self.visit(outside)
        return node


@_remembered
def variables(text: str) -> tuple[str, ...]:
    found: dict[str, str] = {}
    substituted(text, lambda name: found.setdefault(name, name))
    return tuple(found)


@_remembered
def aged(text: str) -> str:
    """An expression about the entry state, as a postcondition writes it."""
    inner = substituted(text, lambda name: f"old({name})" if is_field(name) else name)
    return re.sub(r"\blen\(old\(([\w.]+)\)\)", r"old(len(\1))", inner)


@_remembered
def negated(text: str) -> str:
    """`a < b` becomes `a >= b`. For a NaN both are false, so each is tried on the samples in its own right."""
    match parsed(text):
        case ast.UnaryOp(ast.Not(), operand):
            return written(operand)
        case ast.Compare(left, [operator], [right]):
            return written(ast.Compare(left, [_OPPOSITES[type(operator)]()], [right]))
    return tidy(f"not ({text})")


def has_arithmetic(text: str) -> bool:
    return any(isinstance(node, ast.BinOp) for node in ast.walk(parsed(text)))


def conjunction(parts: Iterable[str]) -> str:
    listed = list(parts)
    if len(listed) == 1:
        return listed[0]
    return " and ".join(f"({part})" if _is_looser_than_and(parsed(part)) else part for part in listed) or "True"


def conjuncts(text: str) -> list[str]:
    node = parsed(text)
    return list(map(written, node.values)) if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And) else [text]


def _is_looser_than_and(node: ast.expr) -> bool:
    return isinstance(node, ast.IfExp) or (isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or))


def equation(left: str, right: str) -> str:
    if right in ("True", "False"):
        return left if right == "True" else negated(left)
    if right == "None":
        return f"{left} is None"
    if right == f"not {aged(left)}":
        return f"{left} != {aged(left)}"
    return tidy(f"{left} == ({right})")


def unchanged(terms: Iterable[str]) -> str:
    return conjunction(f"{term} == old({term})" for term in terms)


def mangled(text: str, owner: str) -> str:
    """`self.__x` as Python spells it inside the class `owner`."""
    prefix = f"._{owner.lstrip('_')}" if owner.strip("_") else "."
    return re.sub(rf"{STRING}|\.(?=__\w)(?!\w*__\b)", lambda found: prefix if found[0] == "." else found[0], text)


def unmangled(text: str, owner: str) -> str:
    prefix = f"._{owner.lstrip('_')}"
    pattern = rf"{STRING}|{re.escape(prefix)}(?=__\w)(?!\w*__\b)"
    return re.sub(pattern, lambda found: "." if found[0] == prefix else found[0], text) if owner.strip("_") else text


def unchanged_term(claim: str) -> str | None:
    """The `x` of `x == old(x)`."""
    match parsed(claim):
        case ast.Compare(left, [ast.Eq()], [ast.Call(ast.Name("old"), [right])]) if written(left) == written(right):
            return written(left)
    return None
