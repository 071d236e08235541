"""Python's syntax trees become formulas, and each signal gets its type from how it is used."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta

from holdtrue.core import name_hint
from holdtrue.expr import DURATION_HINT, SYMBOLS, And, Expression, Not, Or, parse_duration, read_boolean
from holdtrue.requirements.language.formulas import EDGES, TRUE, Atom, Constant, Edge, Formula, Passed, timers
from holdtrue.requirements.language.signals import NOUNS, Signal, SignalType, signal_name

_OPERATORS = SYMBOLS | {ast.NotEq: "=="}  # under a Not, so that both share one atom
_MIRRORED = str.maketrans("<>", "><")
_TIMERS = ("passed", "tau")
_LONGEST_TIMER = 2**40
_GRAMMAR = "a formula joins signals, comparisons with constants, edges and timers by and, or, not"


class Vocabulary:
    """What is known of the signals, across all cells."""

    def __init__(self, declared: Mapping[str, Signal], expressions: Iterable[Expression]) -> None:
        self.signals = dict(declared)
        self._origins = dict.fromkeys(declared, "by its declaration")
        # `a == b` and `a == 1` can only be read once it is known whether `a` stands alone anywhere.
        for expression in expressions:
            for node in _lone_names(expression.tree):
                if (name := _name(expression, node)) not in self.signals:
                    self.use(name, "bool", expression, node)

    def type_of(self, name: str) -> SignalType | None:
        return self.signals[name].type if name in self.signals else None

    def use(self, name: str, as_type: SignalType, expression: Expression, node: ast.expr) -> Signal:
        signal = self.signals.setdefault(name, Signal(name, as_type))
        origin = self._origins.setdefault(name, f"in {expression.snippet.context}")
        if as_type != ("real" if signal.type == "int" else signal.type):
            raise expression.error(node, f"{name!r} is {NOUNS[as_type]} here, but {NOUNS[signal.type]} {origin}")
        return signal


class Translator:
    """Reads one cell."""

    def __init__(self, expression: Expression, vocabulary: Vocabulary, cycle: timedelta | None) -> None:
        self._expression = expression
        self._error = expression.error
        self._vocabulary = vocabulary
        self._cycle = cycle

    def formula(self, node: ast.expr) -> Formula:
        return read_boolean(node, self._atom, self._comparison)

    def _atom(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(int() as value) if value in (0, 1):
                return Constant(bool(value))
            case ast.Call(ast.Name(function)):
                return self._call(function.lower(), node)
            case _ if _is_name(node):
                return Atom(self._use(node, "bool").name)
        raise self._error(node, f"{self._expression.written(node)!r} is not true or false", _GRAMMAR)

    def _use(self, node: ast.expr, as_type: SignalType) -> Signal:
        return self._vocabulary.use(_name(self._expression, node), as_type, self._expression, node)

    def _call(self, function: str, call: ast.Call) -> Formula:
        if function in _TIMERS:
            steps = self._steps(call)
            if steps > _LONGEST_TIMER:
                raise self._error(call, f"a timer can last {_LONGEST_TIMER:,} cycles at most")
            return Passed(steps) if steps else TRUE
        if function == "implies":
            condition, consequence = self._arguments(call, 2)
            return Or((Not(condition), consequence))
        for kind in EDGES:
            if function == kind:
                (operand,) = self._arguments(call, 1)
                if timers(operand):
                    raise self._error(call, "an edge cannot hold a timer")
                return Edge(kind, operand)
        hint = name_hint(function, [*EDGES, "passed", "implies"], "functions")
        raise self._error(call.func, f"there is no function {self._expression.written(call.func)!r}", hint)

    def _arguments(self, call: ast.Call, count: int) -> list[Formula]:
        if len(call.args) != count or call.keywords:
            raise self._error(call, f"this function takes {'one formula' if count == 1 else 'two formulas'}")
        return [self.formula(argument) for argument in call.args]

    def _steps(self, call: ast.Call) -> int:
        match call.args, call.keywords:
            case [], [ast.keyword("cycles", ast.Constant(int() as cycles))]:
                return cycles
            case [ast.Constant(str() as text)], [] if (length := parse_duration(text)) is not None:
                if self._cycle is None:
                    raise self._error(call, "a timer needs the cycle time", "state it, as in --cycle 100ms")
                return -(-length // self._cycle)
        raise self._error(call, "a timer takes a length of time", f"{DURATION_HINT}; or write passed(cycles=3)")

    def _comparison(self, whole: ast.expr, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Formula:
        formula: Formula
        if isinstance(operator, ast.In | ast.NotIn) and isinstance(right, ast.Tuple | ast.List | ast.Set):
            formula = Or(tuple(self._relation(whole, "==", left, member) for member in right.elts))
        elif type(operator) in _OPERATORS:
            formula = self._relation(whole, _OPERATORS[type(operator)], left, right)
        else:
            raise self._error(whole, "this comparison is not supported", "use ==, !=, <, <=, >, >= or in (a, b)")
        return Not(formula) if isinstance(operator, ast.NotEq | ast.NotIn) else formula

    def _relation(self, whole: ast.expr, operator: str, left: ast.expr, right: ast.expr) -> Formula:
        for name, other, symbol in ((left, right, operator), (right, left, operator.translate(_MIRRORED))):
            if _is_name(name) and (constant := self._constant(other, name)) is not None:
                signal = self._use(name, "enum" if isinstance(constant, str) else "real")
                if isinstance(constant, str) and symbol != "==":
                    raise self._error(whole, "text has no order", "use ==, != or in")
                if isinstance(constant, str) and not signal.admits(constant):
                    hint = name_hint(constant, signal.members, "values")
                    raise self._error(other, f"{signal.name!r} has no value {constant!r}", hint)
                return Atom(signal.name, symbol, constant)
        if operator == "==" and (self._is_boolean(left) or self._is_boolean(right)):
            one, another = self.formula(left), self.formula(right)
            return Or((And((one, another)), And((Not(one), Not(another)))))
        hint = 'write a number or quoted text, as in t > 90 or mode == "heat"; or declare the signals\' types'
        raise self._error(whole, "a signal can only be compared with a constant", hint)

    def _constant(self, node: ast.expr, beside: ast.expr) -> int | float | str | None:
        signal = self._vocabulary.signals.get(_name(self._expression, beside))
        match node:
            case ast.Constant(bool()):
                return None
            case ast.Constant(0 | 1) if signal and signal.type == "bool":
                return None
            case ast.Constant(int() | float() as number) if not abs(number) < math.ldexp(1, 1000):
                raise self._error(node, "the number is too large")
            case ast.Constant(int() | float() | str() as value):
                return value
            case ast.UnaryOp(ast.USub(), operand) if isinstance(size := self._constant(operand, beside), int | float):
                return -size
            case ast.Name() if signal and signal.members and not self._names_a_signal(node, signal):
                return _name(self._expression, node)
        return None

    def _names_a_signal(self, node: ast.expr, enumeration: Signal) -> bool:
        name = _name(self._expression, node)
        return name in self._vocabulary.signals and name not in enumeration.members

    def _is_boolean(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant(bool()) | ast.BoolOp() | ast.Compare() | ast.Call() | ast.UnaryOp(ast.Not()):
                return True
        return _is_name(node) and self._vocabulary.type_of(_name(self._expression, node)) == "bool"


def _is_name(node: ast.expr) -> bool:
    return _is_name(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _name(expression: Expression, node: ast.expr) -> str:
    """As typed, and so as in a trace's header: Python would normalise letters such as the micro sign."""
    return signal_name(expression.written(node).replace(" ", ""))


def _lone_names(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp(values=operands) | ast.Call(args=operands):
            for operand in operands:
                yield from _lone_names(operand)
        case ast.UnaryOp(ast.Not(), operand):
            yield from _lone_names(operand)
        case _ if _is_name(node):
            yield node
