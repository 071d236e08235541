"""The syntax tree of a cell becomes a formula, with each defined name written out."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from holdtrue.core import FORMULA_SIZE, NESTING, name_hint
from holdtrue.expr import COMPARE, DURATION_HINT, SYMBOLS, And, Expression, Not, Or, parse_duration, read_boolean
from holdtrue.requirements.language.formulas import (
    EDGES,
    FIRST,
    TRUE,
    Atom,
    Before,
    Choice,
    Comparison,
    Constant,
    Edge,
    Formula,
    Held,
    Length,
    Node,
    Number,
    Operation,
    Passed,
    Since,
    Term,
    Variable,
    a_step_earlier,
    choose,
    operands_of,
    same,
    signals_in,
    timers,
    walk,
)
from holdtrue.requirements.language.functions import FUNCTIONS
from holdtrue.requirements.language.notation import Remainder
from holdtrue.requirements.language.sheet import FirstStep
from holdtrue.requirements.language.vocabulary import LOGICAL, Vocabulary

T = TypeVar("T", bound=Node)

_OPERATORS = SYMBOLS | {ast.NotEq: "=="}  # under a Not, so that both share one atom
_MIRRORED = str.maketrans("<>", "><")
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", Remainder: "MOD", ast.Pow: "**"}
_EXACT: dict[str, Callable[..., Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "MOD": lambda number, divisor: number - divisor * int(number / divisor),
    "abs": abs,
    "min": min,
    "max": max,
}
_LARGEST = math.ldexp(1, 1000)
_PARTS_PER_TERM = 5
_DEFINITIONS_DEEP = NESTING.at_most(30)
_GRAMMAR = "a formula joins signals, comparisons, edges and timers by and, or, not"
_ZERO, _ONE = Number(Fraction(0)), Number(Fraction(1))


class Translator:
    """Reads one cell. Its timers still have their lengths as typed."""

    def __init__(
        self,
        expression: Expression,
        vocabulary: Vocabulary,
        first_step: FirstStep,
        within: tuple[str, ...] = (),
        arguments: Mapping[str, Term] | None = None,
    ) -> None:
        self._expression, self._error = expression, expression.error
        self._vocabulary, self._first_step = vocabulary, first_step
        self._within, self._arguments = within, arguments or {}  # the definitions that are being written out
        self._parts_written_out = 0

    def whole(self, *, numeric: bool = False) -> Any:
        tree = self._expression.tree
        return self._bounded(self._term(tree) if numeric else self._formula(tree))

    def _formula(self, node: ast.expr) -> Formula:
        return read_boolean(node, self._atom, self._comparison)

    def _atom(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(int() as value) if value in (0, 1):
                return Constant(bool(value))
            case ast.Call(ast.Name(function)) if function.lower() in (*LOGICAL, "prev"):
                return self._logical(function.lower(), node)
            case ast.Call(ast.Name()):
                if applied := self._applied(node, numeric=False):
                    truth: Formula = applied
                    return truth
                self._function(node)
            case ast.IfExp(test, then, otherwise):
                return self._bounded(choose(*map(self._formula, (test, then, otherwise))))
            case ast.Name(name) if name not in self._arguments:
                self._vocabulary.use(self._expression, node, "bool")
                defined: Formula | None = self._defined(node, numeric=False)
                return defined or Atom(name)
        raise self._error(node, f"{self._expression.written(node)!r} is not true or false", _GRAMMAR)

    def _logical(self, function: str, call: ast.Call) -> Formula:
        match function:
            case "passed" | "tau":
                return Passed(0, self._length(call, call.args))
            case "held":
                length = self._length(call, call.args[1:])
                return Held(self._untimed(call, call.args[:1], 1)[0], 0, length)
            case "implies":
                condition, consequence = map(self._formula, self._operands(call, 2))
                return Or((Not(condition), consequence))
            case "iff":
                return self._bounded(same(*map(self._formula, self._operands(call, 2))))
            case "xor":
                operands = list(map(self._formula, self._operands(call, 2, math.inf)))
                return self._bounded(_balanced(lambda one, other: Not(same(one, other)), operands))
            case "first":
                self._operands(call, 0)
                return FIRST
            case "once":
                return Since(TRUE, *self._untimed(call, self._operands(call, 1), 1))
            case "since":
                return Since(*self._untimed(call, self._operands(call, 2), 2))
            case "prev":
                operand, *initial = self._untimed(call, self._operands(call, 1, 2), len(call.args))
                return self._previous(operand, *initial)
        kind = next(kind for kind in EDGES if kind == function)
        return Edge(kind, *self._untimed(call, self._operands(call, 1), 1))

    def _previous(self, operand: Formula, initial: Formula | None = None) -> Formula:
        if initial is None:
            is_steady = self._first_step == "steady" and not self._is_circular(operand)
            initial = operand if is_steady else Constant(False)
        if isinstance(initial, Constant):
            return Before(operand, initial.value)
        formula: Formula = Or((And((FIRST, initial)), Before(operand)))
        return self._bounded(formula)

    def _is_circular(self, node: Node) -> bool:
        """A definition that reads its own previous value cannot take this step's in its place."""
        return bool(self._within) and not self._vocabulary.recursive.isdisjoint(signals_in(node))

    def _operands(self, call: ast.Call, least: int, most: float | None = None) -> list[ast.expr]:
        if call.keywords or not least <= len(call.args) <= (most or least):
            count = f"{least}{'' if most is None else ' or more' if most == math.inf else f' or {most}'}"
            raise self._error(call, f"this function takes {count} {'argument' if count == '1' else 'arguments'}")
        return call.args

    def _untimed(self, call: ast.Call, nodes: list[ast.expr], count: int) -> list[Formula]:
        formulas = list(map(self._formula, nodes))
        if len(formulas) != count:
            raise self._error(call, "this function takes a formula and a length of time")
        if timers(*formulas):
            raise self._error(call, "what looks back cannot hold passed()", "held(p, 2s) says that p has held for 2 s")
        return formulas

    def _length(self, call: ast.Call, given: list[ast.expr]) -> Length:
        time, cycles, understood = None, None, 0
        match given:
            case [ast.Constant(str() as text)] if (time := parse_duration(text)) is not None:
                understood += 1
        match call.keywords:
            case [ast.keyword("cycles", ast.Constant(int() as count))]:
                cycles, understood = count, understood + 1
        if not 0 < understood == len(given) + len(call.keywords):
            raise self._error(call, "a timer takes a length of time", f"{DURATION_HINT}; or write cycles=3")
        return Length(time, cycles, partial(self._error, call))

    def _comparison(self, whole: ast.expr, left: ast.expr, test: ast.cmpop, right: ast.expr) -> Formula:
        formula: Formula
        if isinstance(test, ast.In | ast.NotIn) and isinstance(right, ast.Tuple | ast.List | ast.Set):
            formula = Or(tuple(self._relation(whole, "==", left, member) for member in right.elts))
        elif type(test) in _OPERATORS:
            formula = self._relation(whole, _OPERATORS[type(test)], left, right)
        else:
            raise self._error(whole, "this comparison is not supported", "use ==, !=, <, <=, >, >= or in (a, b)")
        return Not(formula) if isinstance(test, ast.NotEq | ast.NotIn) else formula

    def _relation(self, whole: ast.expr, symbol: str, left: ast.expr, right: ast.expr) -> Formula:
        kinds = set(map(self._vocabulary.type_of, (left, right)))
        if "enum" in kinds and symbol != "==":
            raise self._error(whole, "text has no order", "use ==, != or in")
        if "enum" in kinds:
            return self._same_text(whole, left, right)
        if "bool" in kinds and symbol == "==":
            return self._bounded(same(self._formula(left), self._formula(right)))
        one, other = self._term(left), self._term(right)
        if isinstance(one, Number) and isinstance(other, Number):
            return Constant(COMPARE[symbol](one.value, other.value))
        for signal, limit, turned in ((one, other, symbol), (other, one, symbol.translate(_MIRRORED))):
            if isinstance(signal, Variable) and isinstance(limit, Number):
                constant = int(limit.value) if limit.value.denominator == 1 else float(limit.value)
                if Fraction(str(constant)) == limit.value:
                    return Atom(signal.signal, turned, constant)
        comparison = Comparison(symbol, one, other, (self._expression.written(left), self._expression.written(right)))
        if timers(comparison):
            raise self._error(whole, "a comparison of numbers cannot hold passed()")
        return comparison

    def _same_text(self, whole: ast.expr, left: ast.expr, right: ast.expr) -> Formula:
        for signal, value in ((left, right), (right, left)):
            if (text := self._text(value, signal)) is not None:
                return self._has_value(signal, text, value)
        names = [node for node in ast.walk(whole) if isinstance(node, ast.Name) and node.id in self._vocabulary.signals]
        members = [self._vocabulary.signals[node.id].members for node in names]
        if not (members and all(members)):
            hint = "declare the values of both in a table of signals, as in off | heat | cool"
            raise self._error(whole, "a signal that is text can only be compared with a constant", hint)
        shared = [text for text in members[0] if all(text in others for others in members)]
        return Or(tuple(And(tuple(self._has_value(side, text, side) for side in (left, right))) for text in shared))

    def _text(self, node: ast.expr, beside: ast.expr) -> str | None:
        match node:
            case ast.Constant(str() as text):
                return text
            case ast.Name(name) if self._vocabulary.is_member(node, beside):
                return name
        return None

    def _has_value(self, node: ast.expr, text: str, blamed: ast.expr) -> Formula:
        match node:
            case ast.Name(name) if name not in self._vocabulary.definitions:
                signal = self._vocabulary.use(self._expression, node, "enum")
                if not signal.admits(text):
                    hint = name_hint(text, signal.members, "values")
                    raise self._error(blamed, f"{name!r} has no value {text!r}", hint)
                return Atom(name, "==", text)
            case ast.Call(ast.Name(function), [operand], []) if function.lower() == "prev":
                return self._previous(self._has_value(operand, text, blamed))
        raise self._error(node, "only a signal, or its previous value, can be compared with text")

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if not abs(number) < _LARGEST:
                    raise self._error(node, "the number is too large")
                return Number(Fraction(str(number)))
            case ast.Name(name) if name in self._arguments:
                return self._arguments[name]
            case ast.Name(name):
                self._vocabulary.use(self._expression, node, "real")
                defined: Term | None = self._defined(node, numeric=True)
                return defined or Variable(name)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._operation(node, "-" if isinstance(sign, ast.USub) else "+", _ZERO, self._summand(operand))
            case ast.BinOp(left, symbol, right) if type(symbol) in _ARITHMETIC:
                return self._operation(node, _ARITHMETIC[type(symbol)], self._summand(left), self._summand(right))
            case ast.BinOp(_, ast.BitXor()):
                raise self._error(node, "'^' could be a power or an exclusive or", "write ** or xor")
            case ast.IfExp(test, then, otherwise):
                return Choice(self._formula(test), self._term(then), self._term(otherwise))
            case ast.Call(ast.Name(function)) if function.lower() == "prev":
                term, *given = map(self._term, self._operands(node, 1, 2))
                initial = given[0] if given else _ZERO if self._is_circular(term) else term
                return self._bounded(Choice(FIRST, initial, a_step_earlier(term)))
            case ast.Call(ast.Name(function)) if function.lower() not in LOGICAL:
                return self._function(node)
        raise self._error(node, f"{self._expression.written(node)!r} is not a number")

    def _summand(self, node: ast.expr) -> Term:
        """In arithmetic, true counts as 1, as in `pump1 + pump2 + pump3 <= 2`."""
        is_parameter = isinstance(node, ast.Name) and node.id in self._arguments
        if self._vocabulary.type_of(node) == "bool" and not is_parameter:
            return Choice(self._formula(node), _ONE, _ZERO)
        return self._term(node)

    def _applied(self, call: ast.Call, *, numeric: bool) -> Any:
        """Write out a call of a function that the user has defined. For any other, return None."""
        name = self._expression.written(call.func)
        if not ((definition := self._vocabulary.definitions.get(name)) and definition.parameters):
            return None
        operands = map(self._term, self._operands(call, len(definition.parameters)))
        return self._written_out(call, name, numeric, dict(zip(definition.parameters, operands, strict=True)))

    def _function(self, call: ast.Call) -> Term:
        if applied := self._applied(call, numeric=True):
            term: Term = applied
            return term
        written = self._expression.written(call.func)
        if (function := {"ln": "log"}.get(written.lower(), written.lower())) not in FUNCTIONS:
            known = [*LOGICAL, "prev", *filter(str.islower, FUNCTIONS)]
            raise self._error(call.func, f"there is no function {written!r}", name_hint(function, known, "functions"))
        if function in ("min", "max"):
            terms = list(map(self._term, self._operands(call, 2, math.inf)))
            return _balanced(partial(self._operation, call, function), terms)
        return self._operation(call, function, *map(self._term, self._operands(call, FUNCTIONS[function][0])))

    def _operation(self, node: ast.expr, function: str, *operands: Term) -> Term:
        if function in ("/", "%", "MOD") and operands[1] == _ZERO:
            raise self._error(node, "this divides by zero")
        values = [operand.value for operand in operands if isinstance(operand, Number)]
        if len(values) < len(operands) or function not in _EXACT:
            return Operation(function, operands)
        if not max(abs((value := _EXACT[function](*values)).numerator), value.denominator) < _LARGEST:
            raise self._error(node, "the number is too large")
        return Number(value)

    def _defined(self, node: ast.Name, numeric: bool) -> Any:
        if node.id not in self._vocabulary.definitions or node.id in self._vocabulary.recursive:
            return None
        if self._vocabulary.definitions[node.id].parameters:
            raise self._error(node, f"{node.id!r} is a function, and needs its arguments")
        return self._written_out(node, node.id, numeric, {})

    def _written_out(self, node: ast.expr, name: str, numeric: bool, arguments: Mapping[str, Term]) -> Any:
        if name in self._within:
            raise self._error(node, f"{name!r} is defined by itself")
        if len(self._within) >= _DEFINITIONS_DEEP.value:
            raise self._expression.snippet.past(_DEFINITIONS_DEEP)
        known = {} if arguments else self._vocabulary.written_out
        if name not in known:
            expression = self._vocabulary.definitions[name].expression
            inner = Translator(expression, self._vocabulary, self._first_step, (*self._within, name), arguments)
            known[name] = (whole := inner.whole(numeric=numeric)), sum(1 for _ in walk(whole))
        whole, size = known[name]
        self._parts_written_out += size
        if self._parts_written_out > FORMULA_SIZE.value * _PARTS_PER_TERM:
            raise self._expression.snippet.past(FORMULA_SIZE)
        return whole

    def _bounded(self, node: T) -> T:
        """Refuse a formula that grows past the limit as its shorthands are written out, which can double it."""
        if not operands_of(node):
            return node
        if next(islice(walk(node), FORMULA_SIZE.value * _PARTS_PER_TERM, None), None):
            raise self._expression.snippet.past(FORMULA_SIZE)
        return node


def _balanced(join: Callable[[T, T], T], parts: Sequence[T]) -> T:
    middle = len(parts) // 2
    return join(_balanced(join, parts[:middle]), _balanced(join, parts[middle:])) if middle else parts[0]
