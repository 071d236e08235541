import ast

import pytest

from holdtrue import HoldtrueError
from holdtrue.core.finding import Location
from holdtrue.expr.parsing import Respelling, Snippet, parse_expression

CELL = Location("plant.csv", 3)


def pointed_at(error):
    _, excerpt, carets, *_ = str(error).split("\n")
    return excerpt[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("text", "message", "token"),
    [
        ("a and or b", "did not expect 'or' here", "or"),
        ("  größe and or b", "did not expect 'or' here", "or"),
        ("a and\nor b", "did not expect 'or' here", "or"),
        ("(a and b", "'(' was never closed", "("),
        ("a and b)", "unmatched ')'", ")"),
        ("a and", "the expression ends too early", "d"),
        ("a # why\nand b", "an expression cannot hold '#'", "#"),
        ("m == 'on", "unterminated string literal", "'"),
    ],
)
def test_a_syntax_error_points_at_the_token(text, message, token):
    with pytest.raises(HoldtrueError) as caught:
        parse_expression(Snippet(text, CELL, "trigger"))
    assert str(caught.value).startswith(f"plant.csv:3: error: trigger: {message}\n")
    assert pointed_at(caught.value) == token


@pytest.mark.parametrize("text", ["", " ", "a\0", "not " * 200 + "a", "(" * 5000, "-" * 100_000 + "1"], ids=len)
def test_what_python_cannot_take_is_an_error_too(text):
    with pytest.raises(HoldtrueError):
        parse_expression(Snippet(text, CELL))


def test_nodes_keep_their_places_through_respelling():
    expression = parse_expression(Snippet(" é&&tür", Location("m.dot", 2, 10)), [Respelling(2, 4, " and ")])
    assert ast.unparse(expression.tree) == "é and tür"
    assert expression.written(expression.tree) == "é&&tür"
    error = expression.error(expression.tree.values[1], "no such name")
    assert (error.location, pointed_at(error)) == (Location("m.dot", 2, 14), "tür")
