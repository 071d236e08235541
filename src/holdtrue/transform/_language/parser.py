"""Parses a file of ATL or OCL, and words its syntax errors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from holdtrue.core._errors import SourceError
from holdtrue.core._hints import nearest_name
from holdtrue.core._recursion import deep_recursion
from holdtrue.transform._language.declarations import Unit
from holdtrue.transform._language.expression_builder import ExpressionBuilder, Parsed
from holdtrue.transform._language.unit_builder import UnitBuilder

_DESCRIPTIONS = {"NAME": "a name", "$END": "the end of the file"}
_MOST_LISTED = 8
_DEEPEST = 1000


class _WholeWords(PostLex):
    """Lex a name everywhere, or `android` would be `and roid` where an operator may stand."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("atl.lark").read_text("utf-8")
    return Lark(grammar, start="unit", parser="lalr", propagate_positions=True, postlex=_WholeWords())


@deep_recursion()
def parse(text: str, file: str, *, contracts: bool = False) -> Unit:
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # an edit's text comes from no file
    unit, expressions = Unit(file, text), ExpressionBuilder(file, text, contracts=contracts)
    try:
        builder = UnitBuilder(unit, expressions)
        for declaration in _parser().parse(text).children:
            assert isinstance(declaration, Tree)
            _refuse_deep_nesting(declaration, expressions)
            builder.add(declaration)
    except UnexpectedCharacters as error:
        message = "this string is never closed" if error.char == "'" else f"unexpected character {error.char!r}"
        raise SourceError(message, expressions.span_at(error.line, error.column, 1)) from None
    except UnexpectedToken as error:
        found = _DESCRIPTIONS["$END"] if error.token.type == "$END" else repr(str(error.token))
        message = f"unexpected {found.removeprefix('the ')}"
        raise SourceError(message, expressions.span(error.token), _hint(error)) from None
    return unit


def _refuse_deep_nesting(declaration: Parsed, expressions: ExpressionBuilder) -> None:
    depths: dict[int, int] = {}
    for tree in declaration.iter_subtrees():  # children first
        below = max((depths.get(id(child), 0) for child in tree.children), default=0)
        depths[id(tree)] = below + (len(tree.children) // 2 if tree.data == "chain" else 1)
        if depths[id(tree)] > _DEEPEST:
            raise SourceError(f"this expression is nested more than {_DEEPEST} deep", expressions.start_of(tree))


def _hint(error: UnexpectedToken) -> str:
    accepted = error.accepts or error.expected
    patterns = (terminal.pattern for terminal in _parser().terminals if terminal.name in accepted)
    words = sorted(pattern.value for pattern in patterns if pattern.type == "str")
    if error.token.type == "NAME" and (nearest := nearest_name(str(error.token), words, cutoff=0.7)):
        return f"did you mean {nearest!r}?"
    if "NUMBER" in accepted:
        return "expected an expression"
    choices = [text for name, text in _DESCRIPTIONS.items() if name in accepted]
    if "implies" in words:  # an expression could go on, but more likely it was meant to end
        operators = {
            "and",
            "or",
            "xor",
            "implies",
            "div",
            "mod",
            "=",
            "<>",
            "<",
            "<=",
            ">",
            ">=",
            "->",
            "::",
            *"+-*/.!(",
        }
        words = [word for word in words if word not in operators]
        choices.append("an operator")
    return f"expected {' or '.join([*map(repr, words[:_MOST_LISTED]), *choices])}"
