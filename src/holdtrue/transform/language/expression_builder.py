"""Turns Lark's parse tree of an expression into nodes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from lark import Token, Tree

from holdtrue.core import Location, SourceError, Span
from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.operations import OPERATIONS
from holdtrue.transform.models.metamodel import EnumValue

# Within one chain, ATL gives all operators the same precedence. These are OCL's.
_OCL_PRECEDENCE = {"and": 3, "or": 2, "xor": 1, "implies": 0, "<": 1, "<=": 1, ">": 1, ">=": 1}
_CONSTANTS = {"true": True, "false": False, "OclUndefined": None, "null": None}
_TYPE_NAMES = ("String", "Integer", "Real", "Boolean", "OclAny", "OclType")
_MOST_DIGITS = 1000  # `int` refuses very long text, even of zeros
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}

Parsed = Tree[Token]


def name_of(token: Token) -> str:
    return str(token).strip('"')


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 8)) if escape[1][0] in "01234567" else _ESCAPES.get(escape[1], escape[1])


class ExpressionBuilder:
    """Each method is named after a rule of the grammar, and takes its children."""

    def __init__(self, file: str, text: str, *, contracts: bool, place: Location | None = None) -> None:
        """`place` is where all of the text stands, if that is within another file."""
        self._file, self._place = file, place
        self._lines = text.split("\n")
        self._contracts = contracts
        self._in_invariant = False
        self._self = "self"

    def span(self, token: Token) -> Span:
        return self.span_at(token.line or 1, token.column or 1, len(token))

    def span_at(self, line: int, column: int, width: int) -> Span:
        return (
            Span(self._place, "", 0)
            if self._place
            else Span(Location(self._file, line, column), self._lines[line - 1], width)
        )

    def start_of(self, tree: Parsed) -> Span:
        return self.span_at(tree.meta.line, tree.meta.column, tree.meta.end_pos - tree.meta.start_pos)

    def invariant(self, tree: Parsed) -> ast.Expression:
        """An expression in OCL proper, rather than in ATL's dialect."""
        self._in_invariant = True
        built = self.build(tree)
        self._in_invariant = False
        return built

    def module_helper(self, tree: Parsed) -> ast.Expression:
        """In a helper without a context, `self` is the module."""
        self._self = ast.THIS_MODULE
        built = self.build(tree)
        self._self = "self"
        return built

    def build(self, tree: Parsed) -> ast.Expression:
        method: Callable[..., ast.Expression] = getattr(self, f"_{tree.data}")
        return method(tree, *tree.children)

    def build_type(self, tree: Parsed) -> ast.TypeName:
        built = self.build(tree)
        assert isinstance(built, ast.TypeName)
        return built

    def definition(self, tree: Any) -> ast.Definition:
        name, type_, value = tree.children
        return ast.Definition(self.span(name), name_of(name), type_ and self.build_type(type_), self.build(value))

    def _type(self, _: Parsed, inner: Parsed) -> ast.Expression:
        return self.build(inner)

    def _class_name(self, _: Parsed, metamodel: Token, *path: Token) -> ast.Expression:
        span = self.span_at(metamodel.line or 1, metamodel.column or 1, len(metamodel) + 1 + len("::".join(path)))
        return ast.TypeName(span, name_of(metamodel), "::".join(map(name_of, path)))

    def _plain_type(self, _: Parsed, name: Token) -> ast.Expression:
        return ast.TypeName(self.span(name), None, str(name))

    def _collection_type(self, _: Parsed, kind: Token, element: Parsed) -> ast.Expression:
        return ast.TypeName(self.span(kind), None, str(kind), self.build_type(element))

    def _loose_type(self, tree: Parsed, *_: Parsed) -> ast.Expression:
        return ast.TypeName(self.start_of(tree), None, "OclAny")

    def _chain(self, _: Parsed, first: Parsed, *rest: Any) -> ast.Expression:
        precedence = _OCL_PRECEDENCE if self._in_invariant else {}
        operands: list[ast.Expression] = [self.build(first)]
        operators: list[Token] = []

        def reduce(down_to: int) -> None:
            while operators and precedence.get(operators[-1], 0) >= down_to:
                operator, right = operators.pop(), operands.pop()
                operands.append(ast.Call(self.span(operator), operands.pop(), str(operator), (right,)))

        for operator, operand in zip(rest[::2], rest[1::2], strict=True):
            reduce(precedence.get(operator, 0))
            operators.append(operator)
            operands.append(self.build(operand))
        reduce(0)
        return operands[0]

    def _prefixed(self, _: Parsed, operator: Token, operand: Parsed) -> ast.Expression:
        return ast.Call(self.span(operator), self.build(operand), "not" if operator == "not" else "negated")

    def _let(self, _: Parsed, *parts: Parsed) -> ast.Expression:
        body = self.build(parts[-1])
        for definition in map(self.definition, reversed(parts[:-1])):
            body = ast.Let(definition.span, definition, body)
        return body

    def _navigation(self, _: Parsed, source: Parsed, name: Token) -> ast.Expression:
        return ast.Navigation(self.span(name), self.build(source), name_of(name))

    def _call(self, _: Parsed, source: Parsed, name: Token, arguments: Any) -> ast.Expression:
        return ast.Call(self.span(name), self.build(source), name_of(name), tuple(map(self.build, arguments.children)))

    def _arrow_call(self, _: Parsed, source: Parsed, name: Token, items: Any) -> ast.Expression:
        arguments = []
        for argument, type_ in (item.children for item in (items.children if items else ())):
            if type_:
                raise SourceError("an argument takes no type", self.start_of(type_), "is a '|' missing?")
            arguments.append(self.build(argument))
        receiver = self._receiver(source, name_of(name)) if name in OPERATIONS["Collection"] else self.build(source)
        if name == "sum" and self._in_invariant:  # OCL's sum of nothing is 0, and ATL's is undefined
            receiver = ast.Call(receiver.span, receiver, "prepend", (ast.Constant(receiver.span, 0),))
        return ast.Call(self.span(name), receiver, name_of(name), tuple(arguments))

    def _iteration(self, _: Parsed, source: Parsed, name: Token, items: Parsed, body: Parsed) -> ast.Expression:
        variables, built = self._iterators(items, several=name in ("forAll", "exists")), self.build(body)
        for variable in reversed(variables):
            built = ast.Iteration(self.span(name), self._receiver(source), name_of(name), variable, built)
        return ast.Call(built.span, built, ast.FLATTENED) if name == "collect" and self._in_invariant else built

    def _fold(
        self, _: Parsed, source: Parsed, name: Token, items: Parsed, start: Parsed, body: Parsed
    ) -> ast.Expression:
        if name != "iterate":
            raise SourceError(f"{name} takes no accumulator", self.span(name), "did you mean 'iterate'?")
        [variable] = self._iterators(items, several=False)
        return ast.Fold(self.span(name), self._receiver(source), variable, self.definition(start), self.build(body))

    def _receiver(self, source: Parsed, operation: str | None = None) -> ast.Expression:
        """In ATL, but not in OCL, `'abc'->size()` is 3."""
        built = self.build(source)
        named = (ast.Constant(built.span, operation),) if operation and not self._contracts else ()
        return ast.Call(built.span, built, ast.AS_SET, named)

    def _iterators(self, items: Any, *, several: bool) -> list[str]:
        names: list[str] = []
        for item in items.children:
            if not isinstance(variable := self.build(item.children[0]), ast.Variable):
                raise SourceError("an iterator must be a name", variable.span)
            if names and not several:
                raise SourceError("only forAll and exists take several iterators", variable.span)
            names.append(variable.name)
        return names

    def _variable(self, _: Parsed, name: Token) -> ast.Expression:
        if name in _CONSTANTS:
            return ast.Constant(self.span(name), _CONSTANTS[name])
        if name in _TYPE_NAMES:
            return ast.TypeName(self.span(name), None, str(name))
        return ast.Variable(self.span(name), self._self if name == "self" else name_of(name))

    def _enum_literal(self, _: Parsed, *path: Token) -> ast.Expression:
        return ast.Constant(self.span(path[-1]), EnumValue(name_of(path[-1])))

    def _string(self, _: Parsed, token: Token) -> ast.Expression:
        return ast.Constant(self.span(token), re.sub(r"(?s)\\([0-7]{1,3}|.)", _unescaped, token[1:-1]))

    def _number(self, _: Parsed, token: Token) -> ast.Expression:
        if len(token) > _MOST_DIGITS or float(token) == float("inf"):
            raise SourceError("this number is too large", self.span(token))
        return ast.Constant(self.span(token), int(token) if token.isdigit() else float(token))

    def _collection(self, _: Parsed, kind: Token, *items: Parsed) -> ast.Expression:
        return ast.CollectionLiteral(self.span(kind), str(kind), tuple(map(self.build, items)))

    def _map_literal(self, tree: Parsed, *entries: Any) -> ast.Expression:
        items = tuple(self.build(part) for entry in entries for part in entry.children)
        return ast.CollectionLiteral(self.start_of(tree), "Map", items)

    def _tuple_literal(self, tree: Parsed, *parts: Parsed) -> ast.Expression:
        return ast.TupleLiteral(self.start_of(tree), tuple(map(self.definition, parts)))

    def _conditional(self, tree: Parsed, *parts: Parsed) -> ast.Expression:
        return ast.Conditional(self.start_of(tree), *map(self.build, parts))
