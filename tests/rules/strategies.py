"""Random rules, as source text, and random data for them."""

from math import inf

from hypothesis import strategies as st

from tests.support import at

SOURCES = """
from statistics import mean, median, stdev, pstdev
s = source("s", time="t", may_be_empty=True)
u = source("u", time="t", may_be_empty=True)
ref = source("ref", may_be_empty=True)
def odd(number):
    for _ in ():  # a loop keeps it in Python
        pass
    return int(number) % 2 == 1 or None
def near(left, right):
    for _ in ():
        pass
    return abs(left - right) <= 1
def inverse(number):
    for _ in ():
        pass
    return 1 / number
"""
TIMED = ("s", "u")
FILTERS = ["r.x > 0", "r.k != 'b'", "r.y is None or r.y < 2", "odd(r.x)", "1 / r.x > 0"]
ON_ONE = [
    "{a}.x > 0", "{a}.y <= 1.5", "{a}.k == 'a'", "{a}.x is None", "{a}.y is not None", "{a}.on", "odd({a}.x)",
    "2 / {a}.x > 1", "{a}.k.upper() in ('A', 'É')", "({a}.x if {a}.on else {a}.y) >= 1", "inverse({a}.x) > 0",
    "{a}.y + 0.2 == 0.3", "{a}.k != ''", "not math.isnan({a}.y)",
]  # fmt: skip
ON_TWO = [
    "{a}.k == {b}.k", "{a}.k == {b}.k", "{a}.x == {b}.x", "{a}.x == {b}.y", "{a}.k != {b}.k", "{a}.x + 1 == {b}.x",
    "{a}.x < {b}.x", "{a}.k < {b}.k", "{a}.y - {b}.y >= 0.5", "{a} == {b}", "{a} != {b}", "near({a}.x, {b}.y)",
    "{a}.x // {b}.x == 1", "({a}.k, {a}.on) == ({b}.k, {b}.on)", "{a}.k + {b}.k != 'ab'", "{a}.y + 0.2 == {b}.y",
    "{a}.x <= {b}.y <= {a}.y", "{a}.x < {b}.y and {b}.x < {a}.y", "abs({a}.y - {b}.y) <= 0.2",
    "{a}.y / {b}.x > 1", "({a}.x, {a}.k) <= ({b}.x, {b}.k)",
]  # fmt: skip
ON_TIMES = [
    "{a}.t - {b}.t < seconds(2)", "{a}.t <= {b}.t <= {a}.t + seconds(3)", "abs({a}.t - {b}.t) <= seconds(2)",
    "{b}.t >= {a}.t", "{a}.t.date() == {b}.t.date()", "{b}.t < {a}.t + seconds({a}.x)",
]  # fmt: skip
ON_PREVIOUS = [
    "previous({a}, {order}) is None", "previous({a}, per='k', {order}).x <= {a}.x",
    "previous(previous({a}, per=('k', 'on'), {order}), per='k', {order}).y != {a}.y",
    "previous({a}, per='x', {order}).k == {a}.k",
]  # fmt: skip
AGGREGATES = [
    "sum({r}.x {rows})", "sum({r}.y {rows})", "len([{r} {rows}])", "sum(1 {rows})", "min({r}.y {rows})",
    "max(({r}.x {rows}), default=0)", "mean({r}.y {rows})", "median({r}.x {rows})", "stdev({r}.y {rows})",
    "pstdev({r}.x {rows})", "quantile(({r}.y {rows}), 0.3)", "len({{{r}.k {rows}}})", "sum({{{r}.x {rows}}})",
    "mean({r}.x > 0 {rows})", "sum(inverse({r}.x) {rows})", "len(max(({r}.k {rows}), default=''))",
    "[{r}.k {rows}].count('a')", "next({r}.y {rows})", "len(next(({r}.k {rows}), ''))", "next(({r}.x / 3 {rows}), 1)",
]  # fmt: skip
BOUNDS = ["{a}.t - seconds(4) <= {r}.t <= {a}.t", "{a}.t < {r}.t < {a}.t + seconds(3)", "before({r}, {a})"]
OPTIONS = ["", "", "", "", "(missing='violates')", "(warmup='3s')"]


@st.composite
def windows(draw):
    source = draw(st.sampled_from(["s", "s", "s", "u", "ref"]))
    length, last = f'"{draw(st.integers(1, 8))}s"', f"last={draw(st.integers(1, 3))}"
    per = f"per={draw(st.sampled_from([*'kxy', ('k', 'x')]))!r}"
    delayed = [length, f'after="{draw(st.integers(1, 4))}s"']
    shapes = [[length], [length], [], [], delayed, [last], [last, per], [length, last], [length, last, per]]
    options = draw(st.sampled_from(shapes)) if source in TIMED else []
    if draw(st.integers(0, 3)) == 3:
        options = [*options, f"where=lambda r: {draw(st.sampled_from(FILTERS))}"]
    return source, f"{source}.window({', '.join(options)})" if options else source


class RuleWriter:
    """A scope is a list of (variable, source); the source of a key is None."""

    def __init__(self, draw, declared, *, new_forms):
        self.draw, self.declared, self.new_forms, self.names = draw, declared, new_forms, []

    def pick(self, options):
        return self.draw(st.sampled_from(options))

    def chance(self, one_in):
        return self.draw(st.integers(1, one_in)) == one_in

    def row(self):
        window = self.draw(st.integers(0, len(self.declared) - 1))
        self.names.append(f"{self.pick('vw')}{len(self.names)}")
        return self.names[-1], window, self.declared[window][0]

    def predicate(self, scope):
        if not scope:
            return self.pick(["True", "False"])
        (a, a_source), (b, b_source) = scope[-1], self.pick(scope[:-1] or scope)
        if a_source is None or b_source is None:
            key, (row, source) = (a, (b, b_source)) if a_source is None else (b, (a, a_source))
            return f"{key} != 'b'" if source is None else f"{row}.k {self.pick(['==', '==', '<'])} {key}"
        if self.new_forms and self.chance(8):
            return self.pick(ON_PREVIOUS).format(a=a, order="" if a_source in TIMED else "order_by='y'")
        options = ON_ONE if a == b or self.chance(3) else ON_TWO
        if a != b and a_source in TIMED and b_source in TIMED:
            options = [*options, *ON_TIMES * 2]
        if a != b and (a_source == b_source or (a_source in TIMED and b_source in TIMED)):
            options = [*options, *["before({a}, {b})"] * 3]
        if self.chance(2):
            a, b = b, a
        return self.pick(options).format(a=a, b=b)

    def aggregate(self, scope):
        name, window, source = self.row()
        tests = [self.predicate([*scope, (name, source)]) for _ in range(self.pick([0, 1, 1, 2]))]
        timed = [outer for outer, its_source in scope if its_source in TIMED]
        if timed and source in TIMED and not any(word in self.declared[window][1] for word in ('s"', "last=")):
            tests.append(self.pick(BOUNDS).format(a=self.pick(timed), r=name))
        rows = f"for {name} in window{window}" + "".join(f" if ({test})" for test in tests)
        limits = ["0", "1", "2", "0.3", *(f"{outer}.y" for outer, its_source in scope if its_source)]
        value = self.pick(AGGREGATES).format(r=name, rows=rows)
        return f"{value} {self.pick(['<', '<=', '>=', '==', '!='])} {self.pick(limits)}"

    def quantifier(self, scope, depth):
        clauses = []
        for _ in range(self.pick([1, 1, 2]) if len(scope) < 3 else 1):
            name, window, source = self.row()
            if self.new_forms and self.chance(6):
                scope = [*scope, (name, None)]
                clauses.append(f"for {name} in {{r.k for r in window{window}}}")
            else:
                scope = [*scope, (name, source)]
                clauses.append(f"for {name} in window{window}")
            if self.chance(2):
                clauses.append(f"if ({self.formula(scope, min(depth - 1, 1))})")
        return f"{self.pick(['all', 'any'])}({self.formula(scope, depth - 1)} {' '.join(clauses)})"

    def formula(self, scope, depth):
        shapes = ["predicate"] * 3 * bool(scope) + ["aggregate"] * 2 * (self.new_forms and len(self.names) < 5)
        if depth > 0:
            shapes += ["quantifier"] * 4 * (len(scope) < 4 and len(self.names) < 6)
            shapes += ["({} and {})", "({} or {})", "(not {})", "implies({}, {})", "({} if {} else {})"]
        match self.pick(shapes or ["predicate"]):
            case "predicate":
                return self.predicate(scope)
            case "aggregate":
                return self.aggregate(scope)
            case "quantifier":
                return self.quantifier(scope, depth)
            case shape:
                return shape.format(*(self.formula(scope, depth - 1) for _ in range(shape.count("{}"))))


@st.composite
def rule_files(draw, most_rules=2, *, new_forms=False):
    """The new forms are aggregates, keys, `previous` and the options of a rule."""
    declared = draw(st.lists(windows(), min_size=1, max_size=3))
    lines = [SOURCES, *(f"window{index} = {text}" for index, (_, text) in enumerate(declared))]
    for index in range(draw(st.integers(1, most_rules))):
        writer = RuleWriter(draw, declared, new_forms=new_forms)
        options = writer.pick(OPTIONS) if new_forms else ""
        body = writer.quantifier([], 3) if writer.chance(2) else writer.formula([], 4)
        lines += [f"@rule{options}", f"def rule{index}():", f"    return {body}"]
    return "\n".join(lines) + "\n"


def fields(*more_numbers):
    return st.fixed_dictionaries(
        {
            "k": st.sampled_from(["a", "a", "b", "é", None]),
            "x": st.sampled_from([1, 0, 2, -1, 1, None]),
            "y": st.sampled_from([1, 1.0, 0.5, 2, 0.1, 0.3, 2.5, None, *more_numbers]),
            "on": st.sampled_from([True, False, None]),
        }
    )


@st.composite
def feeds(draw, *, with_infinities=False):
    """Reference records, and (source, record) pairs in order of time, with many ties. A source may be empty."""
    now, arrivals, record = 0, [], fields(*[inf, -inf] * with_infinities)
    for _ in range(draw(st.integers(4, 14))):
        now += draw(st.sampled_from([1, 0, 0, 2, 3, 6]))
        arrivals.append((draw(st.sampled_from(["s", "s", "u"])), {"t": at(now), **draw(record)}))
    return draw(st.lists(record, max_size=3)), arrivals


def by_source(arrivals):
    return {name: [record for source, record in arrivals if source == name] for name in TIMED}
