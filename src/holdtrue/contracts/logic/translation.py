"""Contracts as Z3 terms.

Booleans are the numbers 0 and 1, and a string, member, container or object is a number that names it. Whatever
is outside integer and real arithmetic becomes an uninterpreted function, so less follows, and never more.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

import z3

from holdtrue.contracts.language.expressions import (
    ageless,
    dotted,
    is_field,
    parsed,
    substituted,
    variables,
    with_old_on_fields,
    written,
)
from holdtrue.contracts.language.values import Member, Sort
from holdtrue.expr import COMPARE, SYMBOLS, links

_EFFORT = 2_000_000  # Z3's own unit, which unlike a time limit gives the same answers on every machine
_OPAQUE = (ast.Subscript, ast.Div, ast.FloorDiv, ast.BitAnd, ast.BitOr, ast.BitXor, ast.RShift)
_ARITHMETIC: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


def is_opaque(text: str) -> bool:
    """Whether Z3 knows of some operation in it only that equal arguments give equal results."""
    return any(isinstance(node, _OPAQUE) for node in ast.walk(parsed(text)))


class Theory:
    """A solver, and the variables of one program point."""

    def __init__(self, sorts: Mapping[str, Sort], constants: Mapping[str, object]) -> None:
        self._sorts, self._constants = sorts, constants
        self.solver = z3.SimpleSolver()
        self.solver.set(rlimit=_EFFORT)
        self._terms: dict[str, Any] = {}
        self._symbols: dict[object, Any] = {}

    def formula(self, text: str) -> Any:
        return self._truth(parsed(with_old_on_fields(text)))

    def assume(self, text: str) -> None:
        self.solver.add(self.formula(text))

    def switch(self, formula: Any) -> Any:
        """A Boolean which, given to `check`, asserts the formula."""
        switch = z3.FreshBool()
        self.solver.add(z3.Implies(switch, formula))
        return switch

    def knows(self, name: str) -> bool:
        return ageless(name) in self._sorts or name in self._constants or self._is_member(name)

    def example(self, text: str) -> dict[str, str]:
        """After a satisfiable check, the values of the numbers, flags and lengths in an expression."""
        model, values = self.solver.model(), {}
        for name in variables(text):
            sort = self._sorts.get(ageless(name))
            term = f"len({name})" if sort == "sized" else name
            if sort in ("bool", "int", "float", "sized"):
                values[term] = str(model.eval(self._term(parsed(term)), model_completion=True))
        return values

    def _is_member(self, name: str) -> bool:
        """Saved contracts do not declare the members of Enums."""
        return "." in name and not is_field(ageless(name)) and name not in self._sorts

    def _truth(self, node: ast.expr) -> Any:
        match node:
            case ast.BoolOp(connective, parts):
                return (z3.And if isinstance(connective, ast.And) else z3.Or)(*map(self._truth, parts))
            case ast.IfExp(test, yes, no):
                return z3.If(self._truth(test), self._truth(yes), self._truth(no))
        term, sort = self._term(node), self._sorts.get(ageless(written(node)), "int")
        if z3.is_bool(term):
            return term
        if sort == "sized":
            return self._length(term) > 0
        return term != 0 if sort in ("bool", "int", "float") else self._applied("bool", z3.BoolSort(), term)

    def _number(self, node: ast.expr) -> Any:
        term = self._term(node)
        return z3.If(term, 1, 0) if z3.is_bool(term) else term

    def _term(self, node: ast.expr) -> Any:
        text = written(node)
        if text not in self._terms:
            self._terms[text] = (
                self._variable(text) if dotted(node) or variables(text) == (text,) else self._compound(node)
            )
        return self._terms[text]

    def _variable(self, name: str) -> Any:
        sort = self._sorts.get(ageless(name))
        if sort is None and (name in self._constants or self._is_member(name)):
            return self._constant(self._constants.get(name, Member(name)))
        if sort == "bool":
            return z3.Bool(name)
        return z3.Int(name) if sort in ("int", "str", "enum", "sized") else z3.Real(name)

    def _constant(self, value: object) -> Any:
        if isinstance(value, bool):
            return z3.BoolVal(value)
        if isinstance(value, int):
            return z3.IntVal(value)
        if isinstance(value, float) and value - value == 0:
            return z3.RatVal(*value.as_integer_ratio())
        if (key := repr(value)) not in self._symbols:
            symbol = z3.FreshInt()
            self.solver.add(*(symbol != other for other in self._symbols.values()))
            self._symbols[key] = symbol
        return self._symbols[key]

    def _compound(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return self._constant(value)
            case ast.UnaryOp(ast.Not(), operand):
                return z3.Not(self._truth(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return -self._number(operand)
            case ast.BoolOp(_, parts) if all(z3.is_bool(self._term(part)) for part in parts):
                return self._truth(node)
            case ast.IfExp(test, yes, no):
                return z3.If(self._truth(test), self._number(yes), self._number(no))
            case ast.Compare():
                return z3.And(*(self._comparison(test, left, right) for left, test, right in links(node)))
            case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC and self._is_numeric(node):
                return _ARITHMETIC[type(operation)](self._number(left), self._number(right))
            case ast.BinOp(left, ast.Mod(), right) if self._number(left).is_int() and self._number(right).is_int():
                dividend, divisor = self._number(left), self._number(right)  # Z3 and Python agree if it is positive
                return z3.If(divisor > 0, dividend % divisor, self._applied("%", z3.IntSort(), dividend, divisor))
            case ast.Call(ast.Name("len"), [container]):
                return self._length(self._number(container))
            case ast.Call(ast.Name("abs"), [number]):
                return z3.Abs(self._number(number))
            case ast.Call(ast.Name("min" | "max" as name), [first, second]):
                a, b = self._number(first), self._number(second)
                return z3.If(a <= b if name == "min" else a >= b, a, b)
            case ast.Call(ast.Name("isinstance"), [value, kinds]) if not {"object", "NoneType"} & {
                *variables(written(kinds))
            }:
                is_none = self._comparison(ast.Is(), value, ast.Constant(None))
                return z3.And(self._opaque(node, z3.BoolSort()), z3.Not(is_none))
            case ast.Call(ast.Name("all" | "any" | "isinstance")):
                return self._opaque(node, z3.BoolSort())
        return self._opaque(node, z3.RealSort())

    def _comparison(self, test: ast.cmpop, left: ast.expr, right: ast.expr) -> Any:
        match test, right:
            case ast.NotIn(), _:
                return z3.Not(self._comparison(ast.In(), left, right))
            case ast.IsNot(), _:
                return z3.Not(self._comparison(ast.Is(), left, right))
            case ast.In(), ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return z3.Or([self._comparison(ast.Eq(), left, item) for item in items])
            case ast.In(), _ if isinstance(
                values := self._constants.get(written(right)), tuple | list | set | frozenset
            ):
                return z3.Or([self._number(left) == self._number(ast.Constant(value)) for value in values])
            case ast.In(), _:
                return self._applied("in", z3.BoolSort(), self._number(left), self._number(right))
            case ast.Is() | ast.Eq(), ast.Constant(None):
                return self._applied("is None", z3.BoolSort(), self._number(left))
            case ast.Is(), _:
                test = ast.Eq()
        return COMPARE[SYMBOLS[type(test)]](self._number(left), self._number(right))

    def _is_numeric(self, node: ast.BinOp) -> bool:
        return not any(self._sorts.get(ageless(written(side))) in ("str", "sized") for side in (node.left, node.right))

    def _length(self, container: Any) -> Any:
        length = self._applied("len", z3.IntSort(), container)
        self.solver.add(length >= 0)
        return length

    def _opaque(self, node: ast.expr, sort: Any) -> Any:
        """A function of its variables, so that it keeps its value when they keep theirs."""
        names = variables(written(node))
        shape = substituted(written(node), lambda name: f"_{names.index(name)}")
        return self._applied(shape, sort, *(self._number(parsed(name)) for name in names))

    def _applied(self, name: str, sort: Any, *arguments: Any) -> Any:
        return z3.Function(name, *(argument.sort() for argument in arguments), sort)(*arguments)
