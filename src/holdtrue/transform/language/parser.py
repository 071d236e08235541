"""Parses a file of ATL or OCL, and words its syntax errors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex
from lark.parsers.lalr_interactive_parser import InteractiveParser

from holdtrue.core import FORMULA_SIZE, MODEL_SIZE, NESTING, Location, SourceError, deep_recursion, did_you_mean
from holdtrue.transform.language.declarations import Unit
from holdtrue.transform.language.expression_builder import ExpressionBuilder, Parsed
from holdtrue.transform.language.expressions import Expression
from holdtrue.transform.language.unit_builder import UnitBuilder

_DESCRIPTIONS = {"NAME": "a name", "$END": "the end of the file"}
_MOST_LISTED = 8
_NESTING = NESTING.at_most(3000)  # much deeper, and the later stages overflow the stack of C
_DECLARATION_WORDS = ("RULE", "HELPER", "INV", "USES")
_BRACKETS = {**dict.fromkeys("({", 1), **dict.fromkeys(")}", -1), ",": 0}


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
def parse(text: str, file: str, *, contracts: bool = False, place: Location | None = None) -> Unit:
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # an edit's text comes from no file
    unit, expressions = Unit(file, text), ExpressionBuilder(file, text, contracts=contracts, place=place)
    parser = _parser().parse_interactive(text)
    try:
        builder = UnitBuilder(unit, expressions)
        for declaration in _tree_of(parser, expressions).children:
            assert isinstance(declaration, Tree)
            _check_limits(declaration, expressions)
            builder.add(declaration)
    except UnexpectedCharacters as error:
        message = "this string is never closed" if error.char == "'" else f"unexpected character {error.char!r}"
        raise SourceError(message, expressions.span_at(error.line, error.column, 1)) from None
    except UnexpectedToken as error:
        found = _DESCRIPTIONS["$END"] if error.token.type == "$END" else repr(str(error.token))
        message = f"unexpected {found.removeprefix('the ')}"
        error.interactive_parser = parser  # which knows better than the lexer what could follow
        raise SourceError(message, expressions.span(error.token), _hint(error)) from None
    return unit


def parse_ocl(text: str, place: Location) -> Expression:
    """Parse an expression that stands within another file."""
    unit = parse(f"context OclAny inv it: {text}", place.file, contracts=True, place=place)
    if len(unit.invariants) > 1 or unit.helpers or unit.rules:
        raise SourceError("this is more than one expression", place)
    return unit.invariants[0].body


def _tree_of(parser: InteractiveParser, expressions: ExpressionBuilder) -> Parsed:
    """Words are counted as they come, so that a huge file is refused before it is parsed."""
    deepest, most_terms, most_parts = _NESTING.value, FORMULA_SIZE.value, MODEL_SIZE.value
    depth, terms, token = 0, 0, None
    for count, token in enumerate(parser.iter_parse(), 1):
        depth += _BRACKETS.get(token, 0)
        terms = 0 if token.type in _DECLARATION_WORDS else terms + (token not in _BRACKETS)
        if depth > deepest or terms > most_terms or count > most_parts:
            _NESTING.check(depth, "this expression", place := expressions.span(token))
            FORMULA_SIZE.check(terms, "this declaration", place)
            MODEL_SIZE.check(count, "the file", place)
    tree: Parsed = parser.feed_eof(token)  # type: ignore[no-untyped-call]
    return tree


def _check_limits(declaration: Parsed, expressions: ExpressionBuilder) -> None:
    """As it will be built: a chain of operators nests, and `forAll(a, b | ...)` repeats its source."""
    deepest, most_terms = _NESTING.value, FORMULA_SIZE.value
    measures: dict[int, tuple[int, int]] = {}  # the depth, and the terms
    for tree in declaration.iter_subtrees():  # children first
        below = [measures.get(id(child), (0, int(child is not None))) for child in tree.children]
        levels, terms = len(below) // 2 if tree.data == "chain" else 1, sum(terms for _, terms in below)
        if tree.data == "iteration" and isinstance(iterators := tree.children[2], Tree):
            levels = len(iterators.children)
            terms += below[0][1] * (levels - 1)
        elif tree.data == "let":
            levels = len(below) - 1
        depth = levels + max((depth for depth, _ in below), default=0)
        measures[id(tree)] = depth, terms
        if not tree.meta.empty and (depth > deepest or (terms > most_terms and tree.data != "context")):
            _NESTING.check(depth, "this expression", expressions.start_of(tree))
            FORMULA_SIZE.check(terms, "this expression", expressions.start_of(tree))


def _hint(error: UnexpectedToken) -> str:
    accepted = error.accepts or error.expected
    patterns = (terminal.pattern for terminal in _parser().terminals if terminal.name in accepted)
    words = sorted(pattern.value for pattern in patterns if pattern.type == "str")
    if error.token.type == "NAME" and (hint := did_you_mean(str(error.token), words, cutoff=0.7)):
        return hint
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
