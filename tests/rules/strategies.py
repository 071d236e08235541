"""Random rules, as source text, and random data for them."""

from hypothesis import strategies as st

from tests.support import at

SOURCES = """
s = source("s", time="t")
u = source("u", time="t")
ref = source("ref")
def odd(number):
    for _ in ():  # a loop keeps it in Python
        pass
    return int(number) % 2 == 1 or None
def near(left, right):
    for _ in ():
        pass
    return abs(left - right) <= 1
"""
TIMED = ("s", "u")
FILTERS = ["r.x > 0", "r.k != 'b'", "r.y is None or r.y < 2", "odd(r.x)", "1 / r.x > 0"]
ON_ONE = [
    "{a}.x > 0", "{a}.y <= 1.5", "{a}.k == 'a'", "{a}.x is None", "{a}.y is not None", "{a}.on", "odd({a}.x)",
    "2 / {a}.x > 1", "{a}.k.upper() in ('A', 'É')", "({a}.x if {a}.on else {a}.y) >= 1",
]  # fmt: skip
ON_TWO = [
    "{a}.k == {b}.k", "{a}.k == {b}.k", "{a}.x == {b}.x", "{a}.x == {b}.y", "{a}.k != {b}.k", "{a}.x + 1 == {b}.x",
    "{a}.x < {b}.x", "{a}.k < {b}.k", "{a}.y - {b}.y >= 0.5", "{a} == {b}", "{a} != {b}", "near({a}.x, {b}.y)",
    "{a}.x // {b}.x == 1", "({a}.k, {a}.on) == ({b}.k, {b}.on)", "{a}.k + {b}.k != 'ab'",
]  # fmt: skip


@st.composite
def windows(draw):
    source = draw(st.sampled_from(["s", "s", "s", "u", "ref"]))
    length, last = f'"{draw(st.integers(1, 8))}s"', f"last={draw(st.integers(1, 3))}"
    per = f"per={draw(st.sampled_from('kxy'))!r}"
    delayed = [length, f'after="{draw(st.integers(1, 4))}s"']
    shapes = [[length], [length], [], delayed, [last], [last, per], [length, last], [length, last, per]]
    options = draw(st.sampled_from(shapes)) if source in TIMED else []
    if draw(st.integers(0, 3)) == 3:
        options = [*options, f"where=lambda r: {draw(st.sampled_from(FILTERS))}"]
    return source, f"{source}.window({', '.join(options)})" if options else source


@st.composite
def rule_files(draw, most_rules=2):
    declared = draw(st.lists(windows(), min_size=1, max_size=3))
    names = []

    def predicate(scope):
        if not scope:
            return draw(st.sampled_from(["True", "False"]))
        (a, a_source), (b, b_source) = scope[-1], draw(st.sampled_from(scope[:-1] or scope))
        options = ON_ONE if a == b or draw(st.integers(0, 2)) == 2 else list(ON_TWO)
        if a != b and a_source in TIMED and b_source in TIMED:
            options = [*options, "{a}.t - {b}.t < seconds(2)"]
        if a != b and (a_source == b_source or (a_source in TIMED and b_source in TIMED)):
            options = [*options, *["before({a}, {b})"] * 3]
        if draw(st.booleans()):
            a, b = b, a
        return draw(st.sampled_from(options)).format(a=a, b=b)

    def quantifier(scope, depth):
        clauses = []
        for _ in range(draw(st.sampled_from([1, 1, 2])) if len(scope) < 3 else 1):
            window = draw(st.integers(0, len(declared) - 1))
            names.append(f"{draw(st.sampled_from('vw'))}{len(names)}")
            scope = [*scope, (names[-1], declared[window][0])]
            clauses.append(f"for {names[-1]} in window{window}")
            if draw(st.booleans()):
                clauses.append(f"if ({formula(scope, min(depth - 1, 1))})")
        return f"{draw(st.sampled_from(['all', 'any']))}({formula(scope, depth - 1)} {' '.join(clauses)})"

    def formula(scope, depth):
        shapes = ["predicate"] * 3 * bool(scope)
        if depth > 0:
            shapes += ["quantifier"] * 4 * (len(scope) < 4 and len(names) < 6)
            shapes += ["({} and {})", "({} or {})", "(not {})", "implies({}, {})", "({} if {} else {})"]
        shape = draw(st.sampled_from(shapes or ["predicate"]))
        if shape == "predicate":
            return predicate(scope)
        if shape == "quantifier":
            return quantifier(scope, depth)
        return shape.format(*(formula(scope, depth - 1) for _ in range(shape.count("{}"))))

    lines = [SOURCES, *(f"window{index} = {text}" for index, (_, text) in enumerate(declared))]
    for index in range(draw(st.integers(1, most_rules))):
        names.clear()
        lines += ["@rule", f"def rule{index}():", f"    return {formula([], 4)}"]
    return "\n".join(lines) + "\n"


FIELDS = st.fixed_dictionaries(
    {
        "k": st.sampled_from(["a", "a", "b", "é", None]),
        "x": st.sampled_from([1, 0, 2, -1, 1, None]),
        "y": st.sampled_from([1, 1.0, 0.5, 2, 2.5, None]),
        "on": st.sampled_from([True, False, None]),
    }
)


@st.composite
def feeds(draw):
    """Reference records, and (source, record) pairs in order of time, with many ties."""
    now, arrivals = 0, []
    for _ in range(draw(st.integers(4, 14))):
        now += draw(st.sampled_from([1, 0, 0, 2, 3, 6]))
        arrivals.append((draw(st.sampled_from(["s", "s", "u"])), {"t": at(now), **draw(FIELDS)}))
    return draw(st.lists(FIELDS, max_size=3)), arrivals


def by_source(arrivals):
    return {name: [record for source, record in arrivals if source == name] for name in TIMED}
