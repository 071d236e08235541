"""Which variables the source relates, and the numbers that it sets or compares them to.

Without this, any two numbers would be compared, and any observed extreme would be a bound.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from holdtrue.contracts._language.expressions import ageless, dotted, is_field, variables
from holdtrue.contracts._source.functions import Function, defaults

_TRANSPARENT = ("abs", "float", "int", "len", "max", "min", "round", "sum")
_ARITHMETIC = "arithmetic"  # a mark among a group's landmarks


class Links:
    """Fields are shared by the functions of a class; other names belong to one function. A length is its container."""

    def __init__(self, constants: Mapping[str, object]) -> None:
        self._constants = constants
        self._leaders: dict[str, str] = {}
        self._marks: dict[str, set[object]] = defaultdict(set)  # by leader

    def add_group(self, scope: str, names: Iterable[str], marks: Iterable[object] = (_ARITHMETIC,)) -> None:
        leaders = list(dict.fromkeys(self._leader(scope, name) for name in names))
        for other in leaders[1:]:
            self._leaders[other] = leaders[0]
            self._marks[leaders[0]] |= self._marks.pop(other, set())
        if leaders:
            self._marks[leaders[0]].update(marks)

    def add_function(self, scope: str, function: Function) -> None:
        for name, default in defaults(function).items():
            self._relate(scope, [ast.Name(name), default])
        for node in ast.walk(function):
            match node:
                case ast.Assign(targets, value):
                    self._relate(scope, [*targets, value])
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._relate(scope, [target, value])
                case ast.Return(ast.expr() as value):
                    self._relate(scope, [ast.Name("result"), value])
                case ast.Compare(left, operators, others) if not isinstance(operators[0], ast.In | ast.NotIn):
                    self._relate(scope, [left, *others], ordered=not isinstance(operators[0], ast.Is | ast.IsNot))
                case ast.Compare(left, _, [ast.Tuple(items) | ast.Set(items) | ast.List(items)]):
                    self._relate(scope, [left, *items])
                case ast.Match(subject, cases):
                    patterns = (part for case in cases for part in ast.walk(case.pattern))
                    self._relate(scope, [subject, *(p.value for p in patterns if isinstance(p, ast.MatchValue))])
                case ast.AugAssign(left, _, right) | ast.BinOp(left, _, right):
                    self.add_group(scope, [name for part in (left, right) for name in self._names(part)])

    def are_linked(self, scope: str, first: str, second: str) -> bool:
        return self._term_leader(scope, first) == self._term_leader(scope, second)

    def landmarks(self, scope: str, term: str) -> set[object]:
        return self._marks[self._term_leader(scope, term)] - {_ARITHMETIC}

    def is_arithmetic(self, scope: str, term: str) -> bool:
        return _ARITHMETIC in self._marks[self._term_leader(scope, term)]

    def _relate(self, scope: str, nodes: list[ast.expr], ordered: bool = False) -> None:
        marks = [number for node in nodes for number in self._numbers(node)]
        self.add_group(scope, [name for node in nodes for name in self._names(node)], marks + [_ARITHMETIC] * ordered)

    def _names(self, node: ast.expr) -> Iterator[str]:
        if name := dotted(node):
            if name not in self._constants and name != "self":
                yield name
        else:
            yield from (name for part in _operands(node) for name in self._names(part))

    def _numbers(self, node: ast.expr) -> Iterator[object]:
        name = dotted(node) or ""
        match node:
            case ast.Constant(int() | float() as number):
                yield number
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                yield -number
            case _ if isinstance(constant := self._constants.get(name), int | float):
                yield constant
            case ast.BinOp(_, ast.Mod(), divisor):
                yield from self._numbers(divisor)
            case ast.Call() | ast.IfExp():
                yield from (number for part in _operands(node) for number in self._numbers(part))

    def _term_leader(self, scope: str, term: str) -> str:
        return self._leader(scope, ageless(variables(term)[0]))

    def _leader(self, scope: str, name: str) -> str:
        key = name if is_field(name) else f"{scope} {name}"
        while key in self._leaders:
            key = self._leaders[key]
        return key


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.UnaryOp(ast.USub(), operand):
            return [operand]
        case ast.Call(ast.Name(function), arguments) if function in _TRANSPARENT:
            return arguments
    return []
