"""Machine code gives exactly Python's values, or steps aside."""

import math
from datetime import timedelta
from itertools import product
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue.core import Pipeline, Vector
from holdtrue.rules.engine.filling import Fill
from holdtrue.rules.engine.selections import COUNT, OverRows, Selection, over_inputs
from holdtrue.rules.kernels.cells import Cells, Shape
from holdtrue.rules.kernels.gaps import Gap
from holdtrue.rules.language.loading import load
from holdtrue.rules.language.terms import Field
from holdtrue.rules.reference.predicates import Evaluation, NoValue
from holdtrue.tables.columns.column import column_of
from holdtrue.tables.reading.batch import Row
from tests.support import at, check, one_rule, rows, rules_file

INTS = [0, 1, -1, 2, 3, -7, 10, 360, 2**31, 2**53, 2**53 + 1, -(2**53) - 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, 1.5, -2.5, 0.1, 1.0, 3.0, 1e-6, 5e-7, 22.55, -7.25, 2.0**53, 1e19, 1e308, 5e-324, math.inf]
VALUES = {
    "i": INTS,
    "f": FLOATS,
    "n": [0, -1, 2, 3, 2**52, 0.5, 2.0, -0.0, -7.25],
    "b": [True, False],
    "s": [
        "",
        "a",
        "ab",
        "b",
        "é",
        "\U0001f600",
        "\uffff",
        " 12\n",
        "1_0",
        "-1.5e3",
        "٣",
        "Straße",
        "12",
        "-07",
        "+3",
        "0.1",
        "İ",
        "ab\n",
        "\x1c1",
    ],
    "t": [at(0), at(1.5), at(-(10**10)), at(-86400 * 375), at(10**10), at(-6 * 10**10)],
    "d": [timedelta(0), timedelta(seconds=1.5), timedelta(microseconds=-7), timedelta(days=10**6)],
}
UNARY = "-{} +{} abs({}) int({}) float({}) round({}) seconds({}) days({}) {}**2 {}**0.5 {}**-1 {}*3 {}%360".split()  # noqa: SIM905
UNARY += [f"math.{name}({{}})" for name in ("sqrt", "log", "log10", "exp", "asin", "tan", "floor", "ceil", "radians")]
BINARY = [f"{{}} {symbol} {{}}" for symbol in ("+", "-", "*", "/", "//", "%", "==", "<", ">=")]
BINARY += ["min({}, {})", "max({}, {})", "math.atan2({}, {})", "math.pow({}, {})", "distance_km({}, 0, {}, 1)"]
OTHERS = [
    "r.s < r.s2", "r.s == r.s2", "r.s >= 'ab'", "r.s in ('a', 'é')", "not r.s", "r.i in (1, 2.0, -7)", "r.b is True",
    "r.b & r.b2", "r.i ^ r.i2", "r.b + r.b2", "r.t - r.t2", "r.t + r.d", "r.t - r.d < r.t2", "r.d * r.i", "r.d / r.d2",
    "r.d // r.d2", "r.d % r.d2", "abs(r.d)", "r.d.total_seconds()", "max(r.t, r.t2)", "not r.d", "r.i if r.b else r.f",
    "(r.i if r.b else None) is None", "not (r.f if r.b else None)", "(r.f - r.f2) is None", "r.f or r.n and not r.i",
    "(r.i / r.i2 > 1) or r.b", "inside(r.f, r.n, [(0, 0), (3, 0), (3, 3), (1, 0.5), (0, 3)])",
    "r.t.toordinal()", "r.t.timestamp()", "(r.t - r.t2).days", "(r.t - r.t2).seconds", "r.d.days",
    "r.n ** min(r.n2, 3)", "r.f + r.f2 == 0.6", "round(r.f * r.n, 2)", "r.f - r.f2 <= 0.4",
    "r.f.is_integer()", "(r.f * 30).is_integer()", "isinstance(r.n, int)", "isinstance(r.b, (int, str))",
    "isinstance(r.s, int | float)", "isinstance(r.t, date)", "isinstance(r.f - r.f2, float)",
]  # fmt: skip
CALENDAR = [
    "r.t.date() == r.t2.date()", "r.t.date() - r.t2.date()", "(r.t.date() + r.d).day", "(r.t.date() - r.d).toordinal()",
    "r.t.date().month", "r.t.date().isoweekday()", "r.t.date() in {date(2024, 2, 29), date(2025, 3, 10)}",
    "{date(2025, 3, 10): 1}.get(r.t.date())", "r.t.time() <= time(8, 0, 1)", "r.t.time().second", "(r.t + r.d).year",
    "(r.t - r.d).microsecond", "r.t.strftime('%Y-%m-%d é %H:%M:%S.%f')", "f'{r.t:%y%m%d}'", "r.t.date().strftime('%d')",
    "r.t.replace(minute=30, second=0, microsecond=0)", "r.t.weekday()", "r.t.isocalendar()[1]",
    "r.t.isocalendar().year", "r.t.date().isocalendar().weekday",
]  # fmt: skip
TEXT = [
    "len(r.s)", "r.s[1:]", "r.s[:-1]", "r.s[0]", "r.s[-2:]", "r.s.lower()", "r.s.upper()", "r.s.strip()", "r.s + r.s2",
    "r.s.startswith(r.s2)", "r.s.endswith(('b', 'é'))", "r.s2 in r.s", "int(r.s)", "float(r.s)", "r.s.isdigit()",
    "r.s.count(r.s2)", "r.s.find(r.s2)", "r.s.replace(r.s2, 'é-')", "r.s.replace('1', '')", "len(r.s.split(r.s2))",
    "r.s.split(r.s2)[0]", "r.s.split(r.s2)[1]", "r.s.split('1')[-1]", "r.s.split('a')[r.i]", "r.s.removeprefix(r.s2)",
    "r.s.removesuffix(r.s2)", "{'a': 1, 'b': 2.5, 'é': 3, '': 0}[r.s]", "{'a': 'x', 'b': 'éé'}.get(r.s, r.s2)",
    "{1: True, 2.5: False, 0: True}.get(r.n)", "{1: seconds(1)}.get(r.i) is None",
    "not {1: 2}.get(r.i)", "{1: 0.10000000000000002}.get(r.i, 0) == r.f", "{'a': 1}.get(r.s, 0.5)",
    "{('a', 1): 2, ('b', 0): 3}.get((r.s, r.i), -1)", "r.s in {'a': ('b', 'é'), 'b': [], '': {'12'}}[r.s2]",
    "(r.s, r.i) not in {(letter, n) for letter in 'abcdef' for n in range(40)}",
    "str(r.i)", "str(r.s)", "f'{r.s}-{r.i}'", "f'é{r.i:04d}'", "f'{r.i:01}'", "r.s.zfill(4)",
    "r.s.zfill(r.i % 600 - 9)", "r.s.title()", "r.s.capitalize()",
    "re.sub(r'\\D', '', r.s)", "re.sub(r'\\s+', 'é', r.s)", "re.sub('(?i)[^a]', '--', r.s)",
    "re.compile('.+').sub('', r.s)", "len(re.sub('a', 'a' * 300, r.s))",
    "bool(re.fullmatch(r'\\w+', r.s))", "bool(re.match(r'(?i)A[b-d]?$', r.s))", "bool(re.search(r'\\d\\s*$', r.s))",
]  # fmt: skip
EXPRESSIONS = [shape.format(f"r.{a}") for shape in UNARY for a in "ifn"]
EXPRESSIONS += [shape.format(f"r.{a}", f"r.{b}2") for shape in BINARY for a, b in ("ii", "ff", "if", "ni", "nn")]


def cells_of(values, pool):
    """The pool fixes the column's kind."""
    column = column_of([*values, *pool]).slice(0, len(values))
    cells = Cells()
    cells.reshape(Shape(column.kind), 0)
    cells.hold(column, np.zeros(len(values), np.uint8))
    return cells


def worked_out(value, count, *, compiled):
    """The values, and for how many of them Python was asked."""
    everything, out = Selection(Cells()), Cells()
    everything.counts.view[COUNT] = count
    with patch.object(OverRows, "in_python", autospec=True, side_effect=OverRows.in_python) as asked:
        Pipeline([Fill(value, everything, out, Vector(np.int64, 1)).stage(compiled)], compiled=compiled).run()
    return out.take(np.arange(count)), sum(len(call.args[1]) for call in asked.call_args_list)


def shown(value):
    return None if value is None or type(value) in (Gap, NoValue) else repr(value)


def compare_forms(expression, choose):
    """Return how many rows machine code took."""
    with rules_file(one_rule(f"all(({expression}) == r.other for r in s)")) as path:
        term = load(path).formulas[0].term.args[1].args[0]
    body, fields = over_inputs(term, lambda part: isinstance(part, Field))
    records = list(choose([[*VALUES[field.name[0]], None] for field in fields]))
    columns = zip(fields, zip(*records, strict=True), strict=True)
    value = OverRows(body, [cells_of(values, VALUES[field.name[0]]) for field, values in columns])
    python, _ = worked_out(value, len(records), compiled=False)
    compiled, asked = worked_out(value, len(records), compiled=True)
    world = SimpleNamespace(is_text=lambda field: field.name[0] == "s")
    for values, in_python, in_machine_code in zip(records, python, compiled, strict=True):
        record = {field.name: value for field, value in zip(fields, values, strict=True)}
        plain = Evaluation({field.variable: Row(1, record, None) for field in fields}, world).value(term)
        assert shown(in_machine_code) == shown(in_python) == shown(plain), record
    return len(records) - asked


@pytest.mark.parametrize("expression", EXPRESSIONS + OTHERS + CALENDAR + TEXT)
def test_each_operation_on_awkward_values(expression):
    assert compare_forms(expression, lambda pools: product(*pools)) > 2


@st.composite
def nested(draw, depth=3):
    if depth == 0 or draw(st.integers(0, 4)) == 0:
        return draw(st.sampled_from(["r.i", "r.f", "r.n", "r.b", "r.i2", "r.f2"]))
    shapes = [shape for shape in UNARY + BINARY if not shape.startswith(("seconds", "days"))]
    shape = draw(st.sampled_from([*shapes, "{} if {} else {}", "{} is None", "not {}", "{} + 1", "{} / 2.5"]))
    return shape.format(*(f"({draw(nested(depth - 1))})" for _ in range(shape.count("{}"))))


@given(nested(), st.randoms(use_true_random=True))
def test_nested_operations(expression, random):
    compare_forms(expression, lambda pools: ([random.choice(pool) for pool in pools] for _ in range(40)))


def test_overflow_in_a_join_is_handed_to_python(form):
    data = [{"x": 2**62}, {"x": 4}, {"x": -(2**62)}]
    result = check(one_rule("all(a.x * b.x < 2**64 for a in s for b in s)"), data)
    assert rows(result) == [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": 3, "b": 3}]


def test_keys_match_across_kinds_as_in_python(form):
    left = [{"k": 1}, {"k": 2**53 + 1}, {"k": 0}, {"k": 7}]
    right = [{"k": 1.0}, {"k": float(2**53)}, {"k": -0.0}, {"k": "7"}, {"k": True}, {"k": 2**70}, {"k": [1]}]
    declarations = 'left = source("left"); right = source("right")'
    result = check(
        one_rule("all(a.k != b.k for a in left for b in right)", declarations), {"left": left, "right": right}
    )
    assert rows(result) == [{"a": 1, "b": 1}, {"a": 1, "b": 5}, {"a": 3, "b": 3}]
