"""The past-time formulas in FRET's exports, and the Lustre of their variables, evaluated as they are written.

It shares no code with holdtrue, whose reading of FRET's sentences is held against it.
"""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

Tree = tuple[Any, ...]

_TOKEN = re.compile(r"\[[^]]*\]|\d+\.?\d*(?:[eE]-?\d+)?|\w+|<->|->|=>|<=|>=|!=|<>|\S")
_LEVELS = [["S"], ["<->"], ["->", "=>"], ["xor"], ["|", "or"], ["&", "and"], ["=", "!=", "<>", "<", "<=", ">", ">="]]
_LEVELS += [["+", "-"], ["*", "/"]]
_LEVEL = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_OWN_WORDS = ("constant", "name", "if", "pre", "Y", "Z", "H", "O", "preReal", "preInt", "preBool")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "<->": operator.eq,
    "xor": operator.ne,
    "=": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "minus": operator.neg,
    "!": operator.not_,
    "not": operator.not_,
    "absReal": abs,
    "sin": math.sin,
    "cos": math.cos,
    "sqrt": math.sqrt,
}


@cache
def parsed(text: str) -> Tree:
    tokens = [*_TOKEN.findall(re.sub("</?[bi]>", "", text)), ""][::-1]

    def expression(level: int = 0) -> Tree:
        tree = operand()
        while _LEVEL.get(tokens[-1], -1) >= level:
            symbol = tokens.pop()
            bound = [tokens.pop()] if tokens[-1].startswith("[") else []
            tree = (symbol, tree, expression(_LEVEL[symbol] + (symbol not in ("->", "=>"))), *bound)
        return tree

    def inside(closing: str) -> Tree:
        tree = expression()
        assert tokens.pop() in closing.split(), text
        return tree

    def operand() -> Tree:
        match tokens.pop():
            case "(":
                return inside(")")
            case "if":
                return "if", inside("then"), inside("else"), expression()
            case "H" | "O" as symbol:
                bound = tokens.pop() if tokens[-1].startswith("[") else "[0,999999]"
                return symbol, operand(), bound
            case "!" | "not" | "Y" | "Z" | "pre" | "-" as symbol:
                return "minus" if symbol == "-" else symbol, operand()
            case word if word[0].isdigit() or word.lower() in ("true", "false"):
                return "constant", float(word) if word[0].isdigit() else word.lower() == "true"
            case word if tokens[-1] == "(":
                arguments = []
                while tokens.pop() != ")":
                    arguments.append(expression())
                return word, *arguments
            case word:
                return "name", word

    return expression()


def _distances(bound: str) -> range:
    relation, numbers = (
        re.match(r"\[([<=]*)", bound)[1],
        [sum(map(int, end.split("+"))) for end in re.findall(r"[\d+]+", bound)],
    )
    last = numbers[-1] - (relation == "<")
    return range(numbers[0] if relation in ("", "=") else 0, last + 1)


def foreign_calls(formula: str) -> list[Tree]:
    """List the different calls of functions that FRET does not define, from left to right."""

    def within(tree: Tree) -> list[Tree]:
        if tree[0] not in (*_FUNCTIONS, *_LEVEL, *_OWN_WORDS):
            return [tree]
        return [call for part in tree[1:] if isinstance(part, tuple) for call in within(part)]

    return list(dict.fromkeys(within(parsed(formula))))


def holds(
    formula: str, trace: Sequence[Mapping[str, Any]], assignments: Mapping[str, str], columns: Mapping[Tree, str]
) -> bool:
    """Evaluate the formula on the last step. The trace has the values of foreign calls in these `columns`."""

    def at(tree: Tree, step: int, *, lustre: bool = False) -> Any:
        def value(part: Tree, when: int = step) -> Any:
            return at(part, when, lustre=lustre)

        match tree:
            case "constant", constant:
                return constant
            case "name", "FTP":
                return step == 0
            case "name", name:
                return at(parsed(assignments[name]), step, lustre=True) if name in assignments else trace[step][name]
            case "->", first, rest if lustre:
                return value(rest) if step else value(first)
            case "->" | "=>", condition, consequence:
                return not value(condition) or value(consequence)
            case "&" | "and", one, other:
                return value(one) and value(other)
            case "|" | "or", one, other:
                return value(one) or value(other)
            case "if", condition, then, otherwise:
                return value(then if value(condition) else otherwise)
            case "pre" | "Y" | "Z" as symbol, part:
                return value(part, step - 1) if step else symbol == "Z"
            case "preReal" | "preInt" | "preBool", initial, part:
                return value(part, step - 1) if step else value(initial)
            case "H" | "O" as symbol, part, bound:
                values = (value(part, step - back) for back in range(step + 1) if back in _distances(bound))
                return (all if symbol == "H" else any)(values)
            case "S", hold, event, *bound:
                for back in range(step + 1):
                    if (not bound or back in _distances(bound[0])) and value(event, step - back):
                        return True
                    if not value(hold, step - back):
                        break
                return False
        if tree in columns:
            return trace[step][columns[tree]]
        operands = list(map(value, tree[1:]))
        if tree[0] in _LEVELS[_LEVEL["="]] and math.isclose(*operands, rel_tol=1e-13, abs_tol=1e-14):
            operands = [0, 0]  # they differ by rounding alone
        return _FUNCTIONS[tree[0]](*operands)

    return bool(at(parsed(formula), len(trace) - 1))
