"""What the front end makes of the user's Python. The reference evaluator shares it, so answers are spelled out."""

import importlib
import linecache
import sys
from datetime import date
from types import ModuleType

import pytest

import holdtrue
from tests.support import at, check, links, one_rule, rows

pytestmark = pytest.mark.usefixtures("form")
TIMED = 's = source("s", time="t")'
RECORD = {
    "i": 7,
    "zero": 0,
    "f": 2.5,
    "text": " Ab-12 ",
    "on": True,
    "gone": None,
    "gps": {"lat": 1.5},
    "a b": 3,
    "empty": "",
    "parts": [{"size": 2}],
}


def value_of(predicate, helpers=""):
    """True, False or None, as seen through which of the predicate and its negation is violated."""
    text = one_rule(f"all(({predicate}) for r in s)", f"{helpers}\ns = source('s')")
    text += f"@rule\ndef negated():\n    return all(not ({predicate}) for r in s)\n"
    result = check(text, [RECORD])
    verdicts = tuple(rule["verdict"] for rule in result.summary.evidence["rules"])
    return None if "unknown" in verdicts else {("violated", "holds"): False, ("holds", "violated"): True}[verdicts]


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ("r.i // -2 == -4 and r.i % -2 == -1 and round(r.f) == 2", True),
        ("r.i ** 30 > 10 ** 25", True),
        ("r['a b'] == 3 and r.gps.lat == r['gps']['lat'] == r['gps.lat'] == 1.5", True),
        ("r.text.strip().lower()[:2] == 'ab' and r.text[-2] == '2' and len(r.text) == 7", True),
        ("int(r.text.split('-')[1]) == 12 and 'Ab' in r.text", True),
        ("f'{r.i:03}-{r.on}' == '007-True'", True),
        ("len({r.i, r.i}) == 1 and {r.i, 2} == {2, r.i} and [r.f, r.i] == sorted([r.i, r.f])", True),
        ("r.text.split('-') == [' Ab', '12 '] and r.i in {1} | {7}", True),
        ("r.i in map(int, '17') and sum(r.i for n in range(5) if 0 < n < 3) == 14", True),
        ("(r.gone, r.i) in [(1, 2), (3, 4)]", False),
        ("({1: 2}.get(r.i) or {7: 3}.get(r.i)) == 3", True),
        ("(re.match('x', r.text) or re.match('y', r.text)) is None", True),
        ("(r.on and r.i > 9) == False", True),
        ("not r.f.is_integer() and math.modf(r.f)[0] == 0.5 and '%d' % r.i == '7'", True),
        ("r.parts[0].size == 2 and isinstance(r.gps, dict)", True),
        ("r.empty is None", False),
        ("r.gone is None", True),
        ("r.gone > 1", None),
        ("r.gone", None),
        ("(r.gone + 1) is None", None),
        ("r.gone > 1 or r.on", True),
        ("r.gone > 1 and r.zero", False),
        ("r.gone > 1 and r.on", None),
        ("implies(r.gone > 1, r.on)", True),
        ("9 < r.i < r.gone", False),
        ("r.i in (r.gone, 7)", True),
        ("r.i in (r.gone, 8)", None),
        ("r.gone in ()", False),
        ("r.on if r.gone else r.on", None),
        ("r.on if r.i else r.gone", True),
        ("r.i / r.zero > 1", None),
        ("math.sqrt(-r.i) > 1", None),
        ("int(r.text) > 1", None),
        ("r.text[99] == 'x'", None),
        ("r.f * math.inf - math.inf > 0", None),
        ("max(r.i, r.gone) > 1", None),
        ("re.match('x', r.text)", False),
        ("re.match('x', r.text) is None", True),
        ("re.search('b', r.text)", True),
        ("{7: 1}.get(r.zero) == 1", None),
        ("{7: 1}.get(r.i, None) == 1", True),
        ("{7: 1}[r.zero] == 1", None),
        ("all(r[name] > 2 for name in ('i', 'f'))", True),
        ("any(r.i == n for n in range(9) if n % 2 == 0)", False),
        ("all(r.gone > n for n in (1, 2))", None),
        ("max(abs(r[name]) for name in ('i', 'f')) == 7", True),
        ("minutes(r.f) == timedelta(seconds=150) and hours(r.i).total_seconds() == 25200", True),
        ("111.19 < distance_km(r.zero, 0, 1, 0) < 111.2", True),
        ("inside(r.f, r.zero, [(0, 0), (0, 5), (5, 5), (5, 0)])", True),
    ],
)
def test_predicates(predicate, expected):
    assert value_of(predicate) is expected


HELPERS = """
def band(x, low=1, *, high=5):
    width = high - low
    if x < low:
        return -1
    elif x > low + width:
        return 1
    return 0
def ignores(x):
    return True
def asks(x):
    if x > 1:
        pass
    return True
def looped(x, fallback=0):
    for _ in ():
        pass
    return fallback is None
def whole(record):
    for _ in ():
        pass
    return record.gone is None and record["a b"] == 3 and record.gps.lat == 1.5 and record.absent is None
def within(x, key):
    low, high = {7: (1, 5)}[key]
    return low <= x <= high
def digits(text):
    match = re.search("[0-9]+", text)
    return match and match.group()
def countdown(n):
    return True if n == 0 else countdown(n - 1)
halve = lambda x: x / 2; double = lambda x: x * 2
"""


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ("band(r.i) == 1 and band(r.i, high=7) == 0 and band(r.i, 8, high=9) == -1", True),
        ("ignores(r.gone)", True),  # inlined, so the missing value is never used
        ("asks(r.gone)", None),
        ("looped(r.gone, None)", None),  # plain Python, so it is not called
        ("looped(r.i, None)", True),
        ("whole(r)", True),
        ("countdown(r.i)", True),
        ("within(r.f, r.i)", True),
        ("within(r.gone, r.i)", None),
        ("digits(r.text) == '12' and digits(r.empty) is None", True),
        ("halve(r.i) == 3.5 and double(r.i) == 14", True),
    ],
)
def test_helpers(predicate, expected):
    assert value_of(predicate, HELPERS) is expected


def test_inlined_variables_take_free_names_in_the_order_written():
    declarations = "s = source('s')\ndef has(x):\n    return any(v.x == x for v in s)"
    body = "not any(has(1) for v in s if v.x == 3 and has(2))"
    assert rows(check(one_rule(body, declarations), [{"x": 1}, {"x": 2}, {"x": 3}])) == [{"v": 3, "v_2": 1, "v_3": 2}]


def test_what_follows_an_if_keeps_its_variable_in_both_branches():
    declarations = """
        s = source('s')
        def has_larger(r):
            step = 1
            if r.x > 1:
                step = 2
            return any(v.x == r.x + step for v in s)
    """
    result = check(one_rule("all(not has_larger(r) for r in s)", declarations), [{"x": 1}, {"x": 2}, {"x": 4}])
    assert rows(result) == [{"r": 1, "v": 2}, {"r": 2, "v": 3}]


def test_names_keep_the_values_they_had_at_the_declaration():
    text = """
        s = source("s")
        def over(x):
            return x > in_function
        in_function = 100
        for bound in (1, 2):
            chosen = s.window(where=lambda r: r.x > bound)
            @rule(name=f"above_{bound}")
            def above(factor=10):
                return all(r.x * factor > bound * later or over(r.x) for r in chosen)
        later, in_function = 25, 3
    """
    result = check(text, [{"x": 2}, {"x": 3}, {"x": 4}])
    assert [(name, dict(found)) for _, name, found in links(result)] == [("above_1", {"r": 1}), ("above_2", {"r": 2})]


def test_a_function_may_build_a_window():
    declarations = "s = source('s')\ndef having(x):\n    return s.window(where=lambda r: r.x == x)"
    assert rows(check(one_rule("all(False for r in having(2))", declarations), [{"x": 1}, {"x": 2}])) == [{"r": 2}]


def test_times_have_parts_and_compare_with_constants_without_a_zone():
    body = "all(r.t.minute == 0 and r.t < datetime(2025, 3, 10, 8, 0, 30) for r in s)"
    assert rows(check(one_rule(body, TIMED), [{"t": at(0)}, {"t": at(45)}, {"t": at(60)}])) == [{"r": 2}, {"r": 3}]


@pytest.mark.parametrize(
    "predicate",
    [
        "r.t == datetime(2025, 3, 10, 23, 30) and max(r.t, r.day) - minutes(r.x) < datetime(2025, 3, 10, 23, 30)",
        "r.t.hour == 23 and r.t.weekday() == 0 and r.t.date() == date(2025, 3, 10)",
        "r.day == date(2025, 3, 10) and r.day in {date(2025, 3, 10)} and r.day.day == 10",
    ],
)
def test_the_calendar_is_that_of_the_sources_zone(predicate):
    text = one_rule(f"not any({predicate} for r in s)", 's = source("s", time="t", tz="America/Lima")')
    assert rows(check(text, [{"t": "2025-03-10 23:30", "day": date(2025, 3, 10), "x": 1}])) == [{"r": 1}]


def test_a_loop_may_change_a_dict_or_make_a_filter_that_stays_in_python():
    text = """
        s, settings = source("s"), {}
        for bound in (1, 2):
            settings["most"] = bound
            def above(r):
                for _ in ():
                    pass
                return r.x > bound
            chosen = s.window(where=above)
            @rule(name=f"over_{bound}")
            def over():
                return all(r.x != settings["most"] + 1 for r in chosen)
    """
    assert rows(check(text, [{"x": 2}, {"x": 3}])) == [{"r": 1}, {"r": 2}]


@pytest.mark.parametrize(
    "body",
    [
        "all(any(a.x is not None and doubled(a) == b.y for b in u) for a in s)",
        "all(any(b.y == 2 * a.x and b.code.startswith('X') for b in u) for a in s)",
    ],
)
def test_a_guard_protects_a_key_and_a_method(body):
    declarations = 's = source("s"); u = source("u")\ndef doubled(*records):\n    return records[0].x * 2'
    data = {"s": [{"x": 1}, {"x": None}], "u": [{"y": 2, "code": "X1"}, {"y": 5, "code": 7}]}
    assert rows(check(one_rule(body, declarations), data)) == [{"a": 2}]


def test_a_guard_protects_a_python_function():
    declarations = """
        s = source("s"); u = source("u")
        def fussy(x):
            if x < 0:
                raise RuntimeError("negative")
            return x > 5
    """
    data = {"s": [{"k": 1}], "u": [{"k": 1, "x": 1}, {"k": 2, "x": -1}]}
    result = check(one_rule("all(fussy(b.x) for a in s for b in u if a.k == b.k)", declarations), data)
    assert rows(result) == [{"a": 1, "b": 1}]
    assert result.summary.evidence["rules"][0]["complete"]


def test_rules_come_from_imported_modules_every_time(folder):
    (folder / "shared_rules.py").write_text(
        "from holdtrue import *\ns = source('s')\n@rule\ndef positive():\n    return all(r.x > 0 for r in s)\n"
    )
    (folder / "rules.py").write_text("import shared_rules\n")
    assert [rows(holdtrue.check("rules.py", [{"x": 0}])) for _ in range(2)] == [[{"r": 1}]] * 2


def test_a_module_gives_the_rules_of_its_loops(folder, monkeypatch):
    (folder / "looped_rules.py").write_text(
        "from holdtrue import *\ns = source('s')\nfor n in (1, 2):\n"
        "    @rule(name=f'over_{n}')\n    def over():\n        return all(r.x > n for r in s)\n"
    )
    monkeypatch.syspath_prepend(folder)
    result = holdtrue.check(importlib.import_module("looped_rules"), [{"x": 0}])
    del sys.modules["looped_rules"]
    assert [name for _, name, _ in links(result)] == ["over_1", "over_2"]


def test_a_notebook_cell(monkeypatch):
    cell = "from holdtrue import *\ns = source('s')\n@rule\ndef positive():\n    return all(r.x > 0 for r in s)\n"
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(cell), None, cell.splitlines(keepends=True), "<cell-1>"))
    notebook = ModuleType("notebook")
    for _ in range(2):
        exec(compile(cell, "<cell-1>", "exec"), vars(notebook))
    for rules in (notebook.positive, notebook):
        assert rows(holdtrue.check(rules, [{"x": 1}, {"x": 0}])) == [{"r": 2}]
