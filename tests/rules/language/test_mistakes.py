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
        ("any(r.x for r in s) + 1 > 0", "any(", "not a value"),
        ("all(r.x for r in s) and all(r.x for r in ref)", "r in ref", "both named 'r'"),
        ("all(before(a, b) for a in s for b in ref)", "before(", "needs a time in both"),
        ("all(before(a.t, b.t) for a in s for b in s)", "before(", "compares two records"),
        ("all(a < b for a in s for b in s)", "a < b", "before(a, b)"),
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
    ("body", "says"),
    [
        ("s.x.sum() < 5", "sum(r.x for r in s)"),
        ("sum(s.x) < 5", "sum(r.x for r in s)"),
        ("s['Air Time'].mean() < 5", "statistics.mean(r['Air Time'] for r in s)"),
        ("(s.x > 0).all()", "all(r.x > 0 for r in s)"),
        ("s.name.isna().sum() == 0", "all(r.name is not None for r in s)"),
        ("s.x.is_unique", 'all(previous(r, per="x") is None for r in s)'),
        ("s.x.is_monotonic_increasing", "all(r.x >= previous(r).x for r in s)"),
        ("s.x.rolling(3).mean().max() < 2", "window(last=3)"),
        ("s.x.value_counts().max() < 2", "if r.x == k]) < 100 for k in {r.x for r in s}"),
        ("s.groupby('name').x.sum().max() < 5", "for k in {r.key for r in s}"),
        ("s.count() > 0", "len(s)"),
        ("len(s[s.x > 0]) > 0", "len([r for r in s if r.x > 0])"),
        ("s[-1].x > 0", "window(last=1)"),
        ("max(s, key=lambda r: r.x).x < 9", "max(r.y for r in s)"),
        ("sorted(s, key=lambda r: r.x)[-1].x < 9", "max(r.x for r in s)"),
        ("all(a.x < b.x for a, b in zip(s, s[1:]))", "previous(r)"),
        ("all(map(lambda r: r.x > 0, s))", "all(r.x > 0 for r in s)"),
        ("all(n < 2 for n in Counter(r.x for r in s).values())", "for k in {r.key for r in window}"),
        ("all(r.x in ref for r in s)", "x in {r.id for r in ref}"),
        ("all(r.x in ref.x for r in s)", "{r.x for r in ref}"),
        ("all(ref[r.x].x > 0 for r in s)", "for other in ref)"),
        ("all({o.x: o.x for o in ref}[r.x] for r in s)", "for other in ref)"),
        ("all(r.x < sum(n.x for n in s) for r in s)", "add a bound: n.t <= r.t"),
        ("all(r.x < len(s) for r in s)", "s.whole()"),
        ("all(r.x > r.x.shift(1) for r in s)", "previous(r"),
        ("all(r.x > lag(r.x) for r in s)", "previous(r"),
        ("all(r.x < next(r).x for r in s)", "from the later record"),
        ("all(r.x.notnull() for r in s)", "r.x is not None"),
        ("all(r.x.between(0, 9) for r in s)", "0 <= r.x <= 100"),
        ("all(r.x != NULL for r in s)", "x is not None"),
        ("all(x > 0 for r in s)", "a field is read as r.x"),
        ("count(r for r in s) > 0", "len([r for r in window if ...])"),
        ("mean(r.x for r in s) > 0", "from statistics import mean"),
        ("sum(any(o.x == r.x for o in ref) for r in s) > 0", "len([r for r in ... if any(...)])"),
        # Python would take each of these for true, whatever the data.
        ("(r.x > 9 for r in s)", "put all(...) or any(...) around it"),
        ("all([o.x > 9 for o in ref] for r in s)", "put all(...) or any(...) around it"),
        ("all(~(r.x > 0) for r in s)", "write `not`"),
        ("all(r.x > 0 & r.x < 1 for r in s)", "`and` or `or`"),
    ],
)
def test_a_habit_gets_the_form_that_works(body, says):
    assert says in error_of(one_rule(body, f"from collections import Counter; {DECLARATIONS}")).hint


@pytest.mark.parametrize(
    "body",
    [
        "all(r.x == 1 for r in list(s))",
        "all(k == 1 for k in list({r.x for r in s}))",
        "tuple(r.x for r in s) == (1,) and list({r.x for r in s}) == [1]",
        "all(r.x == next(o.x for o in ref if o.x == r.x) for r in s)",
        "all(next((o.x for o in ref if o.x > r.x), 7) == 7 for r in s)",
        "all(next((o.x for o in ref if o.x > r.x), None) is None for r in s)",
        "sorted(r.x for r in s)[-1] == 1",
        "not [r for r in s if r.x > 9]",
    ],
)
def test_a_habit_that_has_its_plain_meaning(body):
    assert check(one_rule(body, DECLARATIONS), DATA).verdict == "holds"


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
        ("[r for r in s]", "only by a comprehension in a rule"),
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


def test_a_reason_keeps_a_chain_and_names_an_earlier_row():
    text = one_rule("all(previous(r) is None or any(r.x < o.x <= 9 for o in s) for r in s)")
    (found,) = check(text, [{"x": 1}, {"x": 2}]).violations
    assert found.message == "previous(r) is None is false: row 1 is None; no o in s satisfies 2 < o.x <= 9"


def test_the_message_underlines_the_place():
    error = error_of(one_rule("all(r.x == None for r in s)", DECLARATIONS))
    assert str(error).splitlines()[1:3] == ["  return all(r.x == None for r in s)", "             ^^^^^^^^^^^"]
