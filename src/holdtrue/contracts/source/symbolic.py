"""What an expression is on a path, in terms of the entry state. None stands for "not known"."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from holdtrue.contracts.language.evaluation import EVALUATION_ERRORS, evaluate
from holdtrue.contracts.language.expressions import dotted, is_field, negated, parsed, variables, written
from holdtrue.contracts.language.values import NUMBERS, Class, Sort, Unrecorded
from holdtrue.contracts.source.containers import method_called, passed_to
from holdtrue.contracts.source.functions import Function, is_property, parameters
from holdtrue.contracts.source.path import EMPTY, NEW, Path
from holdtrue.contracts.source.rebuilding import rebuilt
from holdtrue.expr import links

_Values: TypeAlias = Iterator[tuple[Path, str | None]]
_Branches: TypeAlias = Iterator[tuple[Path, bool]]

_MOST_STEPS = 20_000
_COMPOUND = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Subscript, ast.Tuple, ast.List, ast.Set)
_MAKERS = ("bytearray", "bytes", "cls", "dict", "frozenset", "list", "repr", "set", "sorted", "str", "tuple")
_COSTLY = (ast.Pow, ast.LShift, ast.MatMult)  # on recorded values these could run away


def _logical(left: ast.expr, operator: ast.operator, right: ast.expr) -> ast.expr:
    """`&`, `|` or `^` on flags."""
    if not isinstance(operator, ast.BitXor):
        return ast.BoolOp(ast.And() if isinstance(operator, ast.BitAnd) else ast.Or(), [left, right])
    return ast.UnaryOp(ast.Not(), left) if written(right) == "True" else ast.Compare(left, [ast.NotEq()], [right])


class TooManySteps(Exception):
    pass


class Symbolic:
    def __init__(
        self,
        callees: Mapping[str, Function],
        sorts: Mapping[str, Sort],
        constants: Mapping[str, object],
        call: Callable[[Function, dict[str | int, str | None], Path], _Values],
    ) -> None:
        self.callees, self._sorts, self._constants, self._call = callees, sorts, constants, call
        self.tests: dict[str, None] = {}
        self._steps = 0

    def constant(self, node: ast.expr) -> str | None:
        return next(self.values(node, Path()))[1]

    def values(self, node: ast.expr, path: Path) -> _Values:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise TooManySteps
        name = dotted(node)
        match node:
            case _ if path.outcome:
                yield path, None
            case ast.Constant(int() | float() | str() | None):
                yield path, written(node)
            case _ if name and name in self.callees and is_property(self.callees[name]):
                yield from self._call(self.callees[name], {}, path)
            case ast.Attribute(_, attribute) if isinstance(self._constants.get(name or ""), int | float | str):
                field = f"self.{attribute}"  # a contract names a class's constant as its methods may
                yield path, field if field in self._sorts else repr(self._constants[name or ""])
            case _ if name:
                yield path, path.value(name)
            case ast.Dict([]) | ast.Call(ast.Name("bytearray" | "deque" | "dict" | "list" | "set"), []):
                yield path, EMPTY
            case ast.JoinedStr() | ast.Dict() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.Constant(bytes()):
                yield path, NEW
            case ast.Compare(inner, [ast.Is() | ast.IsNot() as test], [ast.Constant(None)]) if (
                name := dotted(inner)
            ) and path.is_not_none(name):
                yield path, str(isinstance(test, ast.IsNot))
            case ast.NamedExpr(ast.Name(local), value):
                yield from ((after.assigning(local, text), text) for after, text in self.values(value, path))
            case ast.IfExp(test, yes, no):
                for after, truth in self.branches(test, path):
                    yield from self.values(yes if truth else no, after)
            case ast.UnaryOp(ast.Not(), operand):
                for after, text in self.values(operand, path):
                    positive = self._truth(text, after)
                    yield after, positive and negated(positive)
            case ast.Call():
                yield from self._called(node, path)
            case ast.BinOp(ast.Constant(str()), ast.Mod()):
                yield path, NEW
            case ast.BinOp(left, operator, right) if self._is_flag(node, path):
                yield from self.values(_logical(left, operator, right), path)
            case ast.BinOp(_, operator, _) if isinstance(operator, _COSTLY):
                yield path, None
            case _ if isinstance(node, _COMPOUND):
                parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
                for after, texts in self.all_values(parts, path):
                    if "self" in texts and not isinstance(node, ast.Tuple | ast.List):  # `self[key]` runs a method
                        after = after.losing_track()
                    known = [text for text in texts if text and text != NEW and text not in after.lengths]
                    text = rebuilt(node, parts, known) if len(known) == len(parts) else None
                    fixed = self._known_truth(text, Path()) if text and isinstance(node, ast.Compare) else None
                    yield after, text if fixed is None else str(fixed)
            case ast.Await() | ast.Yield() | ast.YieldFrom():
                yield path.losing_track(), None
            case _:
                yield path, None

    def all_values(self, nodes: Sequence[ast.expr], path: Path) -> Iterator[tuple[Path, list[str | None]]]:
        if not nodes:
            yield path, []
            return
        for middle, first in self.values(nodes[0], path):
            yield from ((after, [first, *rest]) for after, rest in self.all_values(nodes[1:], middle))

    def returned(self, node: ast.expr, path: Path) -> _Values:
        """A returned Boolean expression counts as a test."""
        values = list(self.values(node, path))
        if isinstance(node, ast.BoolOp | ast.Compare):
            branches = list(self.branches(node, path))
            if any(text is None for _, text in values):
                return ((after, str(truth)) for after, truth in branches)
        return iter(values)

    def branches(self, node: ast.expr, path: Path) -> _Branches:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                yield from ((after, not truth) for after, truth in self.branches(operand, path))
            case ast.BoolOp(operator, [first, *rest]):
                for after, truth in self.branches(first, path):
                    if not rest or truth == isinstance(operator, ast.Or):
                        yield after, truth
                    else:
                        yield from self.branches(ast.BoolOp(operator, rest), after)
            case ast.Compare(ops=operators) if len(operators) > 1:
                tests: list[ast.expr] = [ast.Compare(a, [operator], [b]) for a, operator, b in links(node)]
                yield from self.branches(ast.BoolOp(ast.And(), tests), path)
            case _:
                for after, text in self.values(node, path):
                    yield from self._fork(self._truth(text, after), after)

    def _fork(self, test: str | None, path: Path) -> _Branches:
        if path.outcome:
            yield path, False
            return
        if test is None:
            yield from ((path, True), (path, False))
            return
        match parsed(test):
            case ast.BoolOp(operator, [first, *rest]):  # from a local or a helper
                for after, truth in self._fork(self._truth(written(first), path), path):
                    if truth == isinstance(operator, ast.Or):
                        yield after, truth
                    else:
                        yield from self._fork(self._truth(written(ast.BoolOp(operator, rest)), after), after)
            case ast.UnaryOp(ast.Not(), ast.BoolOp() as operand):
                yield from ((after, not truth) for after, truth in self._fork(written(operand), path))
            case ast.Tuple([_, *_]):
                yield path, True
            case _ if (known := self._known_truth(test, path)) is not None:
                yield path, known
            case _ if not variables(test):
                yield from self._fork(None, path)
            case _:
                self.tests[test] = None
                for truth in (True, False):
                    if assumed := path.assuming(test if truth else negated(test)):
                        yield assumed, truth

    def _known_truth(self, test: str, path: Path) -> bool | None:
        """After `mode == ON`, no test of `mode` alone has two outcomes."""
        values = {name: self._constants[name] for name in variables(test) if name in self._constants}
        try:
            for earlier in path.tests:
                match parsed(earlier):
                    case ast.Compare(left, [ast.Eq()], [right]) if (name := dotted(left) or "") in variables(test):
                        if all(other in self._constants for other in variables(written(right))):
                            values[name] = evaluate(written(right), self._constants)
            return bool(evaluate(test, values)) if values.keys() >= set(variables(test)) else None
        except (Unrecorded, *EVALUATION_ERRORS):
            return None

    def _is_flag(self, node: ast.expr, path: Path) -> bool:
        match node:
            case ast.Constant(bool()) | ast.Compare() | ast.UnaryOp(ast.Not()):
                return True
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
                return self._is_flag(left, path) and self._is_flag(right, path)
            case ast.BoolOp(_, parts):
                return all(self._is_flag(part, path) for part in parts)
        if not (name := dotted(node)) or (value := path.value(name)) is None:
            return False
        return self._sorts.get(name) == "bool" if value == name else self._is_flag(parsed(value), Path())

    def _truth(self, text: str | None, path: Path) -> str | None:
        """Truthiness, spelt out."""
        sort = self._sorts.get(text or "")
        if text is None or text == NEW:
            return None
        if sort == "sized" or text in path.lengths:
            length = path.length(text)
            return length and f"{length} > 0"
        if sort in NUMBERS or isinstance(parsed(text), ast.BinOp) or (text.startswith("len(") and text.endswith(")")):
            number = parsed(text)
            is_test = isinstance(number, ast.Compare | ast.BoolOp)
            return text if is_test else rebuilt(ast.Compare(number, [ast.NotEq()], [ast.Constant(0)]), [], [])
        return f"{text} is not None" if sort in ("object", "enum") else text

    def _called(self, node: ast.Call, path: Path) -> _Values:
        name = dotted(node.func)
        match name, node.args:
            case "min" | "max", [first, second] if not node.keywords:
                keeps_first = ast.Compare(first, [ast.LtE() if name == "min" else ast.GtE()], [second])
                yield from self._without_new_tests(ast.IfExp(keeps_first, first, second), path)
            case "abs", [number]:
                is_positive = ast.Compare(number, [ast.GtE()], [ast.Constant(0)])
                opposite = ast.UnaryOp(ast.USub(), number)
                yield from self._without_new_tests(ast.IfExp(is_positive, number, opposite), path)
            case "int" | "float", [number]:
                for after, text in self.values(number, path):
                    is_converted = text is None or self._sorts.get(text) in ("str", "sized", "object")
                    yield after, NEW if is_converted else text
            case "isinstance", [value, kinds] if self._are_classes(kinds):
                for after, text in self.values(value, path):
                    is_plain = text and text != NEW and dotted(parsed(text))
                    yield after, f"isinstance({text}, {written(kinds)})" if is_plain else None
            case "bool", [value]:
                yield from ((after, self._truth(text, after)) for after, text in self.values(value, path))
            case "len", [ast.Name("self")] if "self.__len__" in self.callees:
                yield from self._call(self.callees["self.__len__"], {}, path)
            case "len", [container]:
                yield from ((after, after.length(text)) for after, text in self.values(container, path))
            case "sum", [container]:
                for after, text in self.values(container, path):
                    yield after, f"sum({text})" if text and text != NEW and text not in after.lengths else None
            case _:
                star = next((at for at, each in enumerate(node.args) if isinstance(each, ast.Starred)), len(node.args))
                places: list[str | int] = [at if at < star else "" for at in range(len(node.args))]
                places += (keyword.arg or "" for keyword in node.keywords)
                for after, texts in self.all_values([*node.args, *(keyword.value for keyword in node.keywords)], path):
                    yield from self._effect(node.func, dict(zip(places, texts, strict=True)), after)

    def _are_classes(self, node: ast.expr) -> bool:
        kinds = node.elts if isinstance(node, ast.Tuple) else [node]
        return all(isinstance(self._constants.get(dotted(kind) or ""), Class) for kind in kinds)

    def _without_new_tests(self, node: ast.IfExp, path: Path) -> _Values:
        """The cases of `min` divide this function's paths, but they are no states of the class."""
        tests = dict(self.tests)
        values = list(self.values(node, path))
        self.tests = tests
        return iter(values)

    def _effect(self, callee: ast.expr, given: dict[str | int, str | None], path: Path) -> _Values:
        name = dotted(callee)
        last = (name or "").rpartition(".")[2].lstrip("_")
        made = NEW if last[:1].isupper() or name in _MAKERS else None
        match callee:
            case ast.Attribute(ast.Call(ast.Name("super")), method):
                name = f"super().{method}"
        match callee:
            case _ if name and name in self.callees and not path.outcome:
                earlier = set(self.tests)
                ends = list(self._call(self.callees[name], given, path))
                if "self" not in parameters(self.callees[name]):  # what a helper asks of an argument is its own affair
                    self.tests = {
                        test: None for test in self.tests if test in earlier or any(map(is_field, variables(test)))
                    }
                yield from ends
            case ast.Attribute(ast.Name("self") | ast.Call(ast.Name("super"))):
                yield path.losing_track(), None
            case _ if "self" in given.values() and name not in ("type", "isinstance", "id"):
                yield path.losing_track(), made
            case ast.Attribute(owner, method):
                for after, text in self.values(owner, path):
                    is_fixed = self._sorts.get(text or "") in ("str", "enum", *NUMBERS) or made
                    yield (after, made) if is_fixed else method_called(text, method, given.get(0), after)
            case _:
                yield passed_to(name, given.values(), self._sorts, path), made
