"""Which variables the source relates, and the numbers that it sets or compares them to.

Without this, any two numbers would be compared, and any observed extreme would be a bound.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from holdtrue.contracts.language.expressions import ageless, dotted, is_field, parsed, variables
from holdtrue.contracts.source.functions import Function, defaults
from holdtrue.contracts.source.path import NEW, Path

_TRANSPARENT = ("abs", "float", "int", "len", "max", "min", "round", "sum")


@dataclass(slots=True)
class Uses:
    """What the source does with a group of related variables."""

    is_arithmetic: bool = False
    landmarks: set[float] = field(default_factory=set)  # the numbers that they are set or compared to
    limits: set[float] = field(default_factory=set)  # of those, the ones that they are compared or clamped to
    edges: set[float] = field(default_factory=set)  # of those, the ones that they are ordered against
    words: set[str] = field(default_factory=set)  # the strings that they are set or compared to

    def add(self, other: Uses) -> None:
        self.is_arithmetic |= other.is_arithmetic
        self.landmarks |= other.landmarks
        self.limits |= other.limits
        self.edges |= other.edges
        self.words |= other.words


class Links:
    """Fields are shared by the functions of a class; other names belong to one function. A length is its container."""

    def __init__(self, constants: Mapping[str, object]) -> None:
        self._constants = constants
        self._leaders: dict[str, str] = {}
        self._uses: dict[str, Uses] = defaultdict(Uses)  # by leader

    def add_group(self, scope: str, names: Iterable[str], uses: Uses | None = None) -> None:
        leaders = list(dict.fromkeys(self._leader(scope, name) for name in names))
        for other in leaders[1:]:
            self._leaders[other] = leaders[0]
            self._uses[leaders[0]].add(self._uses.pop(other, Uses()))
        if leaders:
            self._uses[leaders[0]].add(uses or Uses(is_arithmetic=True))

    def add_function(self, scope: str, function: Function) -> None:
        for name, default in defaults(function).items():
            self._relate(scope, [ast.Name(name), default])
        for node in ast.walk(function):
            match node:
                case ast.Assign(targets, value):
                    self._relate(scope, [*targets, value])
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._relate(scope, [target, value])
                case ast.Return(ast.expr() as value) | ast.Yield(ast.expr() as value):
                    self._relate(scope, [ast.Name("result"), value])
                case ast.Compare(left, operators, others) if not isinstance(operators[0], ast.In | ast.NotIn):
                    self._relate(scope, [left, *others], compared=not isinstance(operators[0], ast.Is | ast.IsNot))
                    if isinstance(operators[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                        sides = [left, *others]
                        edges = {each for side in sides for each in self._literals(side) if not isinstance(each, str)}
                        self.add_group(scope, [name for side in sides for name in self._names(side)], Uses(edges=edges))
                case ast.Compare(left, _, [ast.Tuple(items) | ast.Set(items) | ast.List(items)]):
                    self._relate(scope, [left, *items], compared=True)
                case ast.Match(subject, cases):
                    patterns = (part for case in cases for part in ast.walk(case.pattern))
                    self._relate(
                        scope, [subject, *(p.value for p in patterns if isinstance(p, ast.MatchValue))], compared=True
                    )
                case ast.Call(ast.Name("range"), limits):
                    self.add_group(scope, [name for limit in limits for name in self._names(limit)])
                case ast.AugAssign(left, _, right) | ast.BinOp(left, _, right):
                    self.add_group(scope, [name for part in (left, right) for name in self._names(part)])

    def add_paths(self, scope: str, paths: Iterable[Path]) -> None:
        """What reaches a field or a test through locals, helpers and tables."""
        for path in paths:
            for name, value in path.values.items():
                if value and is_field(name):
                    self._relate(scope, [parsed(name), parsed(value)])
            for test in path.tests:
                match parsed(test):
                    case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]) if dotted(left):
                        self._relate(scope, [left, right], compared=True)

    def are_linked(self, scope: str, first: str, second: str) -> bool:
        return self._term_leader(scope, first) == self._term_leader(scope, second)

    def uses(self, scope: str, term: str) -> Uses:
        return self._uses[self._term_leader(scope, term)]

    def _relate(self, scope: str, nodes: list[ast.expr], compared: bool = False) -> None:
        literals = {literal for node in nodes for literal in self._literals(node)}
        words = {literal for literal in literals if isinstance(literal, str)}
        numbers = {literal for literal in literals if not isinstance(literal, str) and literal - literal == 0}
        is_limit = compared or any(isinstance(node, ast.Call | ast.BinOp) for node in nodes)  # min, max or %
        names = [name for node in nodes for name in self._names(node)]
        self.add_group(scope, names, Uses(compared, numbers, numbers if is_limit else set(), words=words))

    def _names(self, node: ast.expr) -> Iterator[str]:
        if name := dotted(node):
            if name not in self._constants and name not in ("self", NEW):
                yield name
        else:
            yield from (name for part in _operands(node) for name in self._names(part))

    def _literals(self, node: ast.expr) -> Iterator[float | str]:
        name = dotted(node) or ""
        match node:
            case ast.Constant(int() | float() | str() as literal):
                yield literal
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                yield -number
            case _ if isinstance(constant := self._constants.get(name), int | float | str):
                yield constant
            case ast.BinOp(_, ast.Mod(), divisor):
                yield from self._literals(divisor)
            case ast.Call() | ast.IfExp():
                yield from (number for part in _operands(node) for number in self._literals(part))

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
