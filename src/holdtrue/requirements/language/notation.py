"""The spellings of the paper, of C and of Structured Text, as one syntax tree of Python.

In that tree a name is a signal's whole name, and `=>`, `<=>` and `xor` are calls.
"""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

from holdtrue.expr import STRING, Expression, Respelling, Snippet, parse_duration, parse_expression
from holdtrue.requirements.language.signals import signal_name
from holdtrue.tables import BOOLEANS

TIMERS = ("passed", "tau", "held")

_NAME = r"(?!in\b)%?[^\W\d]\w*(?:\.\w+|\[\d+(?:, ?\d+)*\])*"
_EDGE_MARKS = {"/": "rise", "\\": "fall", "~": "high", "_": "low"}
_WORDS = {"and": "and", "or": "or", "not": "not", "true": "True", "false": "False"}
# Python has no such operators, so each borrows one of the right precedence, with a mark that no formula can hold.
_IMPLIES, _EQUIVALENT, _XOR = " if ... else ", " if None else ", " or ... or "
_INFIX_WORDS = {"xor": _XOR, "mod": " % ... % "}
_SYMBOLS = {
    **dict.fromkeys(("<=>", "<->", "\N{LEFT RIGHT ARROW}", "\N{LEFT RIGHT DOUBLE ARROW}"), _EQUIVALENT),
    **dict.fromkeys(("=>", "->", "\N{RIGHTWARDS ARROW}", "\N{RIGHTWARDS DOUBLE ARROW}"), _IMPLIES),
    **dict.fromkeys(("&&", "&", "\N{LOGICAL AND}"), " and "),
    **dict.fromkeys(("||", "|", "\N{LOGICAL OR}"), " or "),
    **{same: same for same in ("==", "!=", "<=", ">=")},
    "<>": "!=",
    "=": "==",
    **dict.fromkeys(("!", "\N{NOT SIGN}"), " not "),
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{NOT EQUAL TO}": "!=",
}
_UNITS = {"ms": "ms", "msec": "ms", "sec": "s", "second": "s", "minute": "min", "hour": "h", "day": "d"}
_UNIT = r"(?:ms(?:ec)?|min(?:utes?)?|sec(?:ond)?s?|hours?|days?|s|m|h|d)"
_TOKEN = re.compile(
    rf"""
      (?P<string>{STRING}) | (?P<keyword>(?<=[(,])\s*cycles\s*=(?!=))
    | (?P<quoted>`[^`]+`)
    | (?P<based>(?:2|8|16)\#\w+)
    | (?P<duration>(?i:(?:t|time)?\#)?(?P<length>(?i:\d+(?:\.\d+)?\ ?{_UNIT}_?)+)\b)
    | (?P<number>\d[\w.]*)
    | (?P<mark>[/\\~_])\s*(?=\()
    | (?P<edge>[/\\~]\s*|_)(?P<operand>{_NAME}|`[^`]+`)
    | (?P<word>{_NAME})
    | (?P<symbol>{"|".join(map(re.escape, _SYMBOLS))})
    | (?P<closing>[)\]]) | \S
    """,
    re.VERBOSE,
)
_HYPHENATED = re.compile(r"(?:-\w+){1,8}")
_LIKE_A_TAG = re.compile(r"%.*|[A-Z][A-Z\d_]*-\d+[A-Z]*\b.*|[^\W\d]\w*-\d{3,}\b.*")
_OPERANDS = ("string", "quoted", "based", "duration", "number", "edge", "closing")


class Remainder(ast.operator):
    """Structured Text's `MOD`. It has the sign of what is divided, where Python's `%` has that of the divisor."""


def parse_cell(cell: Snippet, declared: Container[str]) -> Expression:
    """Parse a cell. `_p` is `low(p)`, and `a-b` a subtraction, unless a signal of that name is `declared`."""
    text = cell.text
    if text.isupper() and text.lower() in BOOLEANS and text not in declared:  # as Excel saves one, in any language
        return parse_expression(cell, [Respelling(0, len(text), str(BOOLEANS[text.lower()]))])
    expression = parse_expression(cell, _respelt(cell, declared, 0, len(text)))
    return replace(expression, tree=_Normaliser(expression, declared).formula(expression.tree))


def _respelt(cell: Snippet, declared: Container[str], position: int, end: int) -> Iterator[Respelling]:
    after_operand = False
    while token := _TOKEN.search(cell.text, position, end):
        start, position = token.span()
        is_infix, after_operand = after_operand, any(token[kind] for kind in _OPERANDS)
        if is_infix and token[0][0] in "/%":
            position, after_operand = start + 1, False
        elif token["duration"]:
            yield Respelling(start, position, repr(_plain_length(token["length"])))
        elif token["based"]:
            base, digits = token[0].split("#")
            yield Respelling(start, position, {"2": "0b", "8": "0o", "16": "0x"}[base] + digits)
        elif token["mark"] == "~":
            hint = "write not (...) for the negation, or high(...) for what is true on this step and the one before"
            raise cell.error('\'~\' means "high" in EDTL, but "not" in most languages', start, start + 1, hint)
        elif token["mark"]:
            yield Respelling(start, position, f" {_EDGE_MARKS[token['mark']]}")
        elif token["edge"] and token[0] not in declared:
            yield Respelling(start, token.start("operand"), f" {_EDGE_MARKS[token['edge'].strip()]}(")
            position = _end_of_name(cell, declared, *token.span("operand"))
            yield from _respelt(cell, declared, token.start("operand"), position)
            yield Respelling(position, position, ")")
        elif word := token["word"] and (_WORDS | (_INFIX_WORDS if is_infix else {})).get(token[0].lower()):
            after_operand = word in ("True", "False")
            yield Respelling(start, position, word)
        elif token["quoted"] or (token["word"] and token[0] not in ("if", "else")):
            after_operand, position = True, _end_of_name(cell, declared, start, position)
            if not (name := cell.text[start:position]).isidentifier() or keyword.iskeyword(name):
                yield Respelling(start, position, " name ")
        elif token["symbol"]:
            yield Respelling(start, position, _SYMBOLS[token[0]])
        elif token[0] == "i" and cell.text.startswith("in", start):
            position += 1


def _plain_length(typed: str) -> str:
    parts = re.findall(rf"([\d.]+) ?({_UNIT})", typed.lower())
    return "".join(amount + _UNITS.get(unit.removesuffix("s"), unit) for amount, unit in parts)


def _end_of_name(cell: Snippet, declared: Container[str], start: int, stop: int) -> int:
    """Return where a name ends that may go on with hyphens."""
    if cell.text[start] in "`%" or not (rest := _HYPHENATED.match(cell.text, stop)):
        return stop
    whole = cell.text[start : rest.end()]
    if signal_name(whole) in declared:
        return rest.end()
    if _LIKE_A_TAG.fullmatch(whole) and cell.text[start:stop] not in declared:
        hint = f"write `{whole}` for the tag, or {whole.replace('-', ' - ')} for the difference"
        raise cell.error(f"{whole!r} could be a tag or a subtraction", start, rest.end(), hint)
    return stop


class _Normaliser:
    """Quoted text names a signal, as in Siemens's `"LSH-101"`, wherever it cannot be a signal's value."""

    def __init__(self, expression: Expression, declared: Container[str]) -> None:
        self._expression, self._declared = expression, declared

    def formula(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name():
                # As typed, and so as in a trace's header: Python would normalise letters such as the micro sign.
                node.id = signal_name(self._expression.written(node).strip().strip("`"))
            case ast.Constant(str() as text):
                if parse_duration(text) is not None:
                    return _call("passed", [node], node, node)
                return ast.copy_location(ast.Name(signal_name(text)), node)
            case ast.IfExp(ast.Constant(mark), condition, consequence) if mark is None or mark is ...:
                if mark and isinstance(consequence, ast.Constant) and type(consequence.value) in (int, float):
                    raise self._expression.error(node, "'=>' means \"implies\"", 'for "at least", write >=')
                if _goes_on_without_brackets(node, mark):
                    raise self._expression.error(node, "'=>' and '<=>' need brackets between them")
                operands = [self.formula(condition), self.formula(consequence)]
                return _call("implies" if mark else "iff", operands, node, node)
            case ast.BinOp(ast.BinOp(left, ast.Mod(), ast.Constant(mark)), ast.Mod(), right) if mark is ...:
                return ast.copy_location(ast.BinOp(self.formula(left), Remainder(), self.formula(right)), node)
            case ast.BoolOp(ast.Or(), values):
                node.values = list(self._alternatives(values))
            case ast.Compare():
                sides = [node.left, *node.comparators]
                node.left, *node.comparators = (self._side(sides, at, node.ops) for at in range(len(sides)))
            case ast.Call(ast.Name(function), arguments):
                length = arguments[-1:] if function.lower() in TIMERS and _is_text(arguments[-1:]) else []
                node.args = [*map(self.formula, arguments[: len(arguments) - len(length)]), *length]
            case _:
                for name, part in ast.iter_fields(node):
                    if isinstance(part, ast.expr) or name == "values":
                        changed = list(map(self.formula, part)) if name == "values" else self.formula(part)
                        setattr(node, name, changed)
        return node

    def _alternatives(self, values: list[ast.expr]) -> Iterator[ast.expr]:
        groups: list[list[ast.expr]] = []
        joins = False
        for value in values:
            if isinstance(value, ast.Constant) and value.value is ... and groups:
                joins = True
                continue
            groups += [] if joins else [[]]
            groups[-1].append(value)
            joins = False
        for group in groups:
            operands = list(map(self.formula, group))
            yield _call("xor", operands, group[0], group[-1]) if len(group) > 1 else operands[0]

    def _side(self, sides: list[ast.expr], at: int, operators: list[ast.cmpop]) -> ast.expr:
        side, other = sides[at], sides[at - 1 if at else 1]
        if isinstance(side, ast.Tuple | ast.List | ast.Set):
            side.elts = [member if _is_text([member]) else self.formula(member) for member in side.elts]
            return side
        if not (isinstance(side, ast.Constant) and isinstance(side.value, str)):
            return self.formula(side)
        is_equality = isinstance(operators[max(at - 1, 0)], ast.Eq | ast.NotEq)
        if _is_text([other]):
            is_value = is_equality and at > 0
        elif isinstance(other, ast.Name) or (isinstance(other, ast.Call) and is_equality):
            is_tag = side.value in self._declared or _LIKE_A_TAG.fullmatch(side.value)
            is_value = (is_equality and at > 0) or not is_tag
        else:
            is_value = False
        return side if is_value else self.formula(side)


def _goes_on_without_brackets(node: ast.IfExp, mark: object) -> bool:
    match node.orelse:
        case ast.IfExp(ast.Constant(other)) if other is not mark:
            return node.orelse.end_col_offset == node.end_col_offset
    return False


def _is_text(nodes: list[ast.expr]) -> bool:
    return any(isinstance(node, ast.Constant) and isinstance(node.value, str) for node in nodes)


def _call(function: str, arguments: list[ast.expr], first: ast.expr, last: ast.expr) -> ast.Call:
    place: dict[str, Any] = {"col_offset": first.col_offset, "end_col_offset": last.end_col_offset}
    return ast.Call(ast.Name(function, **place), arguments, [], **place)
