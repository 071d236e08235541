"""Guards and assignments in ECMAScript, Python and the mixture that diagrams use. Nothing is run.

Written by hand: one small grammar serves all three, and what it does not know becomes opaque instead of an error.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal, TypeAlias

from holdtrue.core import NESTING, Location
from holdtrue.expr import COMPARE, STRING, Snippet
from holdtrue.reach.charts.chart import Assign, Condition
from holdtrue.reach.charts.expressions import Constant, Expression, In, Opaque, Operation, Variable, as_guard
from holdtrue.reach.values.parsing import parse_guard

Language: TypeAlias = Literal["ecmascript", "python", "statemachine", "diagram"]

_DEEPEST = NESTING.at_most(100)
_NAME = r"(?:[^\W\d]|\$)[\w$]*+(?:\.(?:[^\W\d]|\$)[\w$]*+)*+"
_TOKEN = re.compile(rf"{STRING}|[\d.]++[eE][-+]\d+|{_NAME}|[\w.]++|[=!<>]=+|&&|\|\||\+\+|--|[-+*/%|&^]=|=>|\S")
_ECMASCRIPT = {"&&": "and", "||": "or", "===": "==", "!==": "!=", "true": "True", "false": "False"}
_SPELLINGS: dict[Language, Mapping[str, str]] = {
    "ecmascript": _ECMASCRIPT,
    "python": _ECMASCRIPT,
    "statemachine": {"^": "and", "v": "or", "!": "not"},
    "diagram": _ECMASCRIPT | {"AND": "and", "OR": "or", "NOT": "not", "≤": "<=", "≥": ">=", "≠": "!=", "=": "=="},
}
_NO_VALUES = frozenset({"None", "null", "undefined", "NaN", "Infinity"})
_KEYWORDS = frozenset({"and", "or", "not", "in", "is", "if", "else", "typeof", "new", "return", "function", "lambda"})
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_ASSIGNING = frozenset({"=", "++", "--", "+=", "-=", "*=", "/=", "%=", "|=", "&=", "^="})
_READING_METHODS = frozenset({"indexOf", "includes", "startsWith", "endsWith", "toString", "toFixed", "get", "has"})
_COMMENT = re.compile(rf"({STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


class _Unknown(Exception):
    """The text is outside the grammar."""


def read_expression(text: str, language: Language, place: Location | None = None) -> Expression:
    if text.isidentifier() and text.lower() not in ("true", "false") and text not in _NO_VALUES:
        return Variable(text)
    Snippet(text, place or Location("<model>")).check_size()
    parser = _Parser(text, language, place)
    try:
        return parser.whole()
    except _Unknown:
        return _opaque(text)


def read_condition(text: str, language: Language, place: Location | None = None) -> Condition:
    """Read a guard. It is shown in Python's spelling, as long as Python would give that the same meaning."""
    expression = read_expression(text := text.strip(), language, place)
    spellings = {**_SPELLINGS[language], "!": "not"}
    if isinstance(expression, Variable) or not spellings.keys() & (words := _TOKEN.findall(text)):
        return Condition(text, expression)
    python = "".join(
        ("" if before in ("", "(", "-") or word == ")" else " ") + spellings.get(word, word)
        for before, word in pairwise(["", *words])
    )
    return Condition(python if parse_guard(python, place) == as_guard(expression) else text, expression)


def read_assignment(statement: str, language: Language, place: Location | None = None) -> Assign | None:
    """Read `n = 5`, `n += k`, `n++` or the like. The result is None for any other statement."""
    if step := re.fullmatch(rf"(\+\+|--)\s*({_NAME})|({_NAME})\s*(\+\+|--)", statement := statement.strip()):
        statement = f"{step[2] or step[3]} {(step[1] or step[4])[0]}= 1"
    if not (parts := re.fullmatch(rf"(?s)(?:var\s+)?({_NAME})\s*([-+*/%:]?)=(?!=)(.+)", statement)):
        return None
    name, symbol, text = parts[1], parts[2].strip(":"), parts[3].strip()
    if not _ASSIGNING.isdisjoint(_TOKEN.findall(text)):
        return None
    return Assign(name, read_expression(f"{name} {symbol} ({text})" if symbol else text, language, place))


def without_comments(script: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", script)


def statements_in(script: str, separators: str = ";\n") -> Iterator[str]:
    """Split a script where a separator stands outside all brackets and strings."""
    depth = start = 0
    for found in re.finditer(rf"{STRING}|[()\[\]{{}}{separators}]", script):
        depth += (found[0] in _CLOSING) - (found[0] in _CLOSING.values())
        if depth <= 0 and found[0] in separators:
            yield from filter(None, [script[start : found.start()].strip()])
            start = found.end()
    yield from filter(None, [script[start:].strip()])


def names_in_code(code: str) -> frozenset[str]:
    return frozenset(word for word in _TOKEN.findall(code) if re.fullmatch(_NAME, word)) - _KEYWORDS


def changed_by_code(code: str, *, arguments: bool) -> set[str]:
    """Find the variables that code may change: by assignment, by a method or, with `arguments`, by any call."""
    words, changed = ["", *_TOKEN.findall(code), ""], set()
    opened: list[str] = []  # for each open bracket, the name before it
    owner = ""  # the variable that the latest name or index belongs to
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if word in _CLOSING:
            opened.append(owner if before in ("]", ")") or re.fullmatch(_NAME, before) else "")
        elif word in _CLOSING.values():
            owner = opened.pop() if opened else ""
        elif re.fullmatch(_NAME, word) and word not in _KEYWORDS:
            owner = owner if before == "." else word.removeprefix("this.").partition(".")[0]
            is_method = after == "(" and "." in word and word.rpartition(".")[2] not in _READING_METHODS
            is_handed = arguments and before in ("(", ",") and after in (")", ",") and any(opened[-1:])
            changed |= {owner} if is_method or is_handed or before in ("++", "--", "delete") else set()
        elif word in _ASSIGNING:
            changed.add(owner)
    return changed - {"", "if", "while", "switch"}


def _opaque(text: str) -> Opaque:
    return Opaque(text, names_in_code(text), calls=bool(re.search(r"[\w$]\s*\(", text)))


class _Parser:
    def __init__(self, text: str, language: Language, place: Location | None) -> None:
        self._text, self._language, self._place = text, language, place
        self._tokens = list(_TOKEN.finditer(text))
        spellings = _SPELLINGS[language]
        self._words = [*(spellings.get(token[0], token[0]) for token in self._tokens), ""]
        self._at = self._depth = 0

    def whole(self) -> Expression:
        expression = self._junction("or")
        if self._next:
            raise _Unknown
        return expression

    @property
    def _next(self) -> str:
        return self._words[self._at]

    def _skip(self, *words: str) -> str:
        if (word := self._next) not in words:
            return ""
        self._at += 1
        return word

    def _since(self, start: int) -> str:
        return self._text[self._tokens[start].start() : self._tokens[self._at - 1].end()]

    def _deeper(self, levels: int = 1) -> None:
        self._depth += levels
        _DEEPEST.check(self._depth, "the expression", self._place)

    def _junction(self, symbol: str) -> Expression:
        start, operands = self._at, list[Expression]()
        while not operands or self._skip(symbol):
            operands.append(self._junction("and") if symbol == "or" else self._negation())
        return operands[0] if len(operands) == 1 else Operation(symbol, tuple(operands), self._since(start))

    def _negation(self) -> Expression:
        start = self._at
        if not self._skip("not"):
            return self._binary(0) if self._language == "ecmascript" else self._chain()
        self._deeper()
        operand = self._negation()
        self._depth -= 1
        return Operation("not", (operand,), self._since(start))

    def _chain(self) -> Expression:
        """Python and mathematics read `0 < x < 5` as two comparisons."""
        first = start = self._at
        left, links = self._binary(2), []
        while symbol := self._skip(*COMPARE):
            following = self._at
            links.append(Operation(symbol, (left, left := self._binary(2)), self._since(start)))
            start = following
        if not links:
            return self._membership(left, first)
        return links[0] if len(links) == 1 else Operation("and", tuple(links), self._since(first))

    def _membership(self, subject: Expression, start: int) -> Expression:
        if self._skip("is"):
            symbol, truth = "!=" if self._skip("not") else "==", self._unary()
            is_truth = isinstance(truth, Constant) and isinstance(truth.value, bool)
            return Operation(symbol, (subject, truth), self._since(start)) if is_truth else _opaque(self._since(start))
        if self._next != "in" and self._words[self._at : self._at + 2] != ["not", "in"]:
            return subject
        is_negated, _, opening = self._skip("not"), self._skip("in"), self._skip(*_CLOSING)
        options: list[Expression] = []
        while opening and not self._skip(_CLOSING[opening]):
            option = self._unary()
            options.append(Operation("==", (subject, option), f"{subject.text} == {option.text}"))
            if not self._skip(",") and self._next != _CLOSING[opening]:
                raise _Unknown
        if not options:
            raise _Unknown
        among = options[0] if len(options) == 1 else Operation("or", tuple(options), self._since(start))
        return Operation("not", (among,), self._since(start)) if is_negated else among

    def _binary(self, level: int) -> Expression:
        levels = (("==", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
        if level == len(levels):
            return self._unary()
        start, depth = self._at, self._depth
        left = self._binary(level + 1)
        while symbol := self._skip(*levels[level]):
            if self._depth >= _DEEPEST.value:
                raise _Unknown
            self._depth += 1
            left = Operation(symbol, (left, self._binary(level + 1)), self._since(start))
        self._depth = depth
        if level == 0 and self._next in ("in", "is", "not"):  # Python's words, in a file that names no language
            return self._membership(left, start)
        return left

    def _unary(self) -> Expression:
        start = self._at
        if not (symbol := self._skip("!", "-", "+")):
            return self._postfix()
        self._deeper()
        operand = self._unary()
        self._depth -= 1
        if symbol == "!":
            return Operation("not", (operand,), self._since(start))
        if isinstance(operand, Constant) and isinstance(operand.value, float):
            return Constant(-operand.value if symbol == "-" else operand.value, self._since(start))
        return _opaque(self._since(start))

    def _postfix(self) -> Expression:
        start = self._at
        primary = self._primary()
        if self._next not in ("(", "[", "."):
            return primary
        while self._next in ("(", "[") or self._next.startswith("."):
            self._pass_brackets()
        return _opaque(self._since(start))

    def _pass_brackets(self) -> None:
        depth = 0
        while word := self._next:
            self._at += 1
            depth += (word in _CLOSING) - (word in _CLOSING.values())
            if not depth and word != ".":
                return
        raise _Unknown

    def _primary(self) -> Expression:
        start, word = self._at, self._next
        if word in ("In", "in", "stateIn") and (state := self._state_test()):
            return state
        if not word or word in _KEYWORDS:
            raise _Unknown
        self._at += 1
        if word == "(":
            self._deeper()
            inner = self._junction("or")
            self._depth -= 1
            if not self._skip(")"):
                raise _Unknown
            return inner
        if word in _NO_VALUES:
            return Opaque(word, frozenset())
        if word not in ("True", "False") and re.fullmatch(_NAME, word):
            return Variable(word)
        return Constant(_literal(word), self._since(start))

    def _state_test(self) -> In | None:
        """Read `In('ajar')`, and in a diagram also `in(ajar)` and `in ajar`."""
        start, (_, first, second, third, *_) = self._at, [*self._words[self._at : self._at + 4], "", "", ""]
        is_diagram = self._language == "diagram"
        if (first, third) == ("(", ")") and (second[0] in "'\"" or is_diagram):
            name, self._at = second.strip("'\""), start + 4
        elif is_diagram and re.fullmatch(_NAME, first):
            name, self._at = first, start + 2
        else:
            return None
        return In(name, text=self._since(start))


def _literal(word: str) -> bool | float | str:
    try:
        with warnings.catch_warnings(action="error"):  # such as of an escape that only ECMAScript has
            value = ast.literal_eval(word)
        if isinstance(value, bool | str):
            return value
        if isinstance(value, int | float) and abs(number := float(value)) != float("inf"):
            return number
    except (SyntaxError, ValueError, OverflowError, Warning):
        pass
    raise _Unknown
