"""A rule that cannot be compiled gets a message that points at the place and says what to write."""

import pytest

from holdtrue import HoldtrueError
from tests.support import at, check, one_rule

DECLARATIONS = 's = source("s", time="t"); ref = source("ref")'
DATA = {"s": [{"t": at(0), "x": 1, "name": "a", "tags": ["a"]}], "ref": [{"x": 1}]}


def error_of(text, data=DATA):
    with pytest.raises(HoldtrueError) as raised:
        check(text, data)
    return raised.value


@pytest.mark.parametrize(
    ("body", "points_at", "says"),
    [
        ("all(r.x == None for r in s)", "r.x == None", "x is None"),
        ("all((r.x or 0) > 1 for r in s)", "r.x or 0", "0 if x is None else x"),
        ("all((r.x or r.x) > 1 for r in s)", "r.x or r.x", "0 if x is None else x"),
        ("all((r.x or 0 if r.x else 7) > 1 for r in s)", "r.x or 0", "0 if x is None else x"),
        ("all(r.x > None for r in s)", "r.x > None", "never decided"),
        ("all((r.x > 5, r.x < 9) for r in s)", "(r.x > 5", "not with a comma"),
        ("all(r.x > 5 for r in s),", "all(", "not with a comma"),
        ("all(r.x > 5 or callable for r in s)", "callable", "a function is always true"),
        ("all(r.name == r.x % 2 for r in s)", "r.name ==", "cannot compare text with a number"),
        ("all(r.name.startwith('a') for r in s)", "r.name", "did you mean 'startswith'"),
        ("sum(r.x for r in s) < 5", "s) < 5", "only all(...) and any(...)"),
        ("len(s) < 5", "s) < 5", "a window is not a value"),
        ("any(r.x for r in s) + 1 > 0", "any(", "not a value"),
        ("all(r.x for r in s) and all(r.x for r in ref)", "r in ref", "both named 'r'"),
        ("all(before(a, b) for a in s for b in ref)", "before(", "needs a time in both"),
        ("all(before(a.t, b.t) for a in s for b in s)", "before(", "compares two records"),
        ("all(a < b for a in s for b in s)", "a < b", "before(a, b)"),
        ("all((y := r.x) > 0 for r in s)", "y :=", "function of your own"),
        ("all(any(t == 'a' for t in r.tags) for r in s)", "r.tags", "plain Python"),
        ("all(r.x > LIMIT for r in s)", "LIMIT", "not defined"),
        ("all(math.sqr(r.x) for r in s)", "math.sqr", "did you mean 'sqrt'"),
        ("all(r.nmae == 'a' for r in s)", "r.nmae", "did you mean 'name'"),
        ("all(r.name > 3 for r in s)", "r.name > 3", 'types={"name": float}'),
        ("all(r.name in (1, 2) for r in s)", "r.name in", "types="),
        ("all(r.x == '1' for r in s)", "r.x == '1'", 'types={"x": str}'),
        ("all(r.name - 1 for r in s)", "r.name - 1", "types="),
        ("all(r.name.lowr() for r in s)", "r.name.lowr", "no method 'lowr'"),
        ("all(a.t - b.t < 5 for a in s for b in s)", "a.t - b.t <", "seconds(x)"),
        ("all('é' != r.name > 3 for r in s)", "'é' !=", "cannot compare text with a number"),
    ],
)
def test_in_a_rule(body, points_at, says):
    error = error_of(one_rule(body, DECLARATIONS))
    assert (error.location.line, error.location.column) == (5, len("    return ") + body.index(points_at) + 1)
    assert says in str(error)


@pytest.mark.parametrize(
    ("declaration", "says"),
    [
        ("s.window('10 minutes')", "ms, s, m, h, d"),
        ("s.window(600)", "not a length of time"),
        ("s.window('0s')", "never holds a row"),
        ("s.window()", "needs a length"),
        ("s.window(after='1m', where=bool)", "after= needs a length"),
        ("s.window('1m', after='1m', last=2)", "cannot go with last="),
        ("s.window('1m', per='x')", "per= needs last="),
        ("s.window(last=0)", "1 or more"),
        ("ref.window(last=1)", "only where="),
        ("s.window(where=lambda r: any(o.x == r.x for o in ref))", "cannot hold a quantifier"),
        ("source('u', tz='Mars/Olympus')", "unknown time zone"),
        ("source('u', types={'x': list})", "int, float, bool, datetime and str"),
        ("source('s')", "two sources are named 's'"),
        ("1 / 0", "raised ZeroDivisionError"),
        ("(1 +)", "invalid Python"),
        ("[r for r in s]", "only by all(...) or any(...)"),
    ],
)
def test_in_a_declaration(declaration, says):
    error = error_of(one_rule("all(r.x for r in w)", f"{DECLARATIONS}\nw = {declaration}"))
    assert error.location.line == 3
    assert says in str(error)


@pytest.mark.parametrize(
    ("definitions", "line", "says"),
    [
        ("@rule\ndef a():\n    for r in s:\n        return r.x", 5, "write all("),
        ("def f():\n    for r in s:\n        return r.x\n@rule\ndef a():\n    return f()", 4, "write all("),
        ("@rule\ndef a():\n    assert all(r.x for r in s)", 5, "return the condition"),
        ("def f(x):\n    return x != None\n@rule\ndef a():\n    return all(f(r.x) for r in s)", 4, "is not None"),
        ("def f(x):\n    return x\n@rule\ndef a():\n    return all(f(r.x, 1) for r in s)", 7, "cannot call f"),
        ("once = iter([1])\n@rule\ndef a():\n    return all(r.x in once for r in s)", 6, "make it a list"),
        ("@rule\ndef a():\n    pass", 4, "add a return"),
        ("@rule\ndef a(r):\n    return r.x", 4, "takes no arguments"),
        ("@rule\ndef a():\n    return True\n@rule\ndef a():\n    return True", 6, "two rules are named 'a'"),
        ("def a():\n    return True", None, "no rule is declared"),
    ],
)
def test_in_a_definition(definitions, line, says):
    error = error_of(f"{DECLARATIONS}\n{definitions}\n")
    assert error.location.line == line
    assert says in str(error)


def test_the_message_underlines_the_place():
    error = error_of(one_rule("all(r.x == None for r in s)", DECLARATIONS))
    assert str(error).splitlines()[1:3] == ["  return all(r.x == None for r in s)", "             ^^^^^^^^^^^"]
