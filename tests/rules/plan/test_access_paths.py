"""Each access path is chosen however its condition is arranged, and finds just what the reference finds."""

import random
import re
from itertools import product
from math import inf

import pytest

import holdtrue
from holdtrue.rules.describe import describe_plans
from holdtrue.rules.language.loading import load
from tests.support import at, check, links, one_rule, reference_links, rows, rules_file, tiny_buffers

CONDITIONS = [
    ("a.k == b.k and a.x == b.y", "hash on"),
    ("a.k.lower() == b.k.lower() and not a.x != b.x", "hash on"),
    ("a.k == b.k or a.x == b.y", "hash on"),
    ("a.k == b.k and a.x != b.x", "grouped by"),
    ("a.k == b.k and (a.x != b.x or a.y != b.y)", "grouped by"),
    ("a.lat != b.lat and a.k == b.k and a.x != b.x", r"grouped by .\.lat; grouped by .\.x"),
    ("a.k == b.k and a.lon < b.lon and a.x != b.x", r"(sorted by|minima and maxima of) .\.lon; grouped by .\.x"),
    ("a.t < b.t and a.k != b.k and a.y > b.x + 3", "grouped by"),
    ("a.k == b.k and a.x > b.x + 3", "sorted by|minima and maxima"),
    ("not (a.y <= b.x or b.y <= a.x)", "sorted by|minima and maxima"),
    ("max(a.x, b.x) < min(a.y, b.y) and before(a, b)", "sorted by|minima and maxima"),
    ("b.x - a.x >= 0.1 + 0.2 and a.k < b.k", "sorted by|minima and maxima"),
    ("(a.lat, a.k, a.x) < (b.lat, b.k, b.x) and a.lon > b.lon", "sorted by|minima and maxima"),
    ("a.k == b.k and a.x / b.y > 2", "sorted by|minima and maxima"),
    ("a.k == b.k and 0.75 >= a.x / b.y", "sorted by|minima and maxima"),
    ("100 * (a.y - b.y) / b.y >= 200", "sorted by|minima and maxima"),
    ("abs(a.lon - b.lon) / b.lat * 100 > 50 and a.k == b.k", "sorted by|minima and maxima"),
    ("abs(a.y / b.x - 1) <= 0.25 and a.k == b.k", "sorted by|minima and maxima"),
    ("not abs((a.lat - b.lat) / a.lat) < 0.001", "sorted by|minima and maxima"),
    ("distance_km(a.lat, a.lon, b.lat, b.lon) < 30", "grid on"),
    ("30_000 >= distance_km(b.lat, b.lon, a.lat, a.lon) * 1000 and a.k == b.k", "grid on"),
    ("math.hypot(a.x - b.x, a.y - b.y) <= 0.5", "grid on"),
]
SOURCES = {"table": 's = w = source("s")', "window": 's = source("s", time="t"); w = s.window("9s")'}
NUMBERS = [None, inf, -inf, 0.1, 0.3, 0.4, -0.0, 1e300, *range(6), *range(6)]
PLACES = [(90, 0), (89.9, 170), (-89.9, -45), (-89.95, 135), (0, 179.9), (0.1, -179.95), (0, 180), (0, -180), (None, 3)]


def records(seed):
    pick, now = random.Random(seed).choice, 0
    for _ in range(45):
        now += pick([0, 0, 1])
        lat, lon = pick(PLACES)
        key = pick(["a", "A", "é", "a long key of many bytes", None])
        yield {"t": at(now), "k": key, "x": pick(NUMBERS), "y": pick(NUMBERS), "lat": lat, "lon": lon}


@pytest.mark.parametrize("declared", SOURCES)
@pytest.mark.parametrize(("condition", "paths"), CONDITIONS)
def test_in_a_join_and_in_a_gate(condition, paths, declared):
    text = one_rule(f"not any({condition} for a in w for b in w)", SOURCES[declared])
    text += f"@rule\ndef searched():\n    return all(any(a != b and ({condition}) for b in w) for a in w)\n"
    with rules_file(text) as path:
        *plans, _ = describe_plans(load(path))
        for plan in plans:
            assert re.search(paths, plan.message)
            assert "all pairs" not in plan.message
        data = list(records(condition))
        expected = reference_links(path, {"s": data})
        assert {name for _, name, _ in expected} == {"tested", "searched"}
        assert links(holdtrue.check(path, data, compile="always")) == expected
        with tiny_buffers():
            assert links(holdtrue.check(path, data, compile="never")) == expected


@pytest.mark.parametrize("declared", SOURCES)
@pytest.mark.parametrize(
    "body",
    [
        "all(len({r.lat for r in w if r.k == k}) < 4 for k in {r.k for r in w})",
        "all(a.lon <= statistics.median(b.lon for b in w if b.k == a.k) for a in w)",
        "all((a.k, a.lat) in {(b.k, b.lat) for b in w if b.lon > 0} for a in w)",
        "all((a.k, 0) not in [(b.k, b.lat) for b in w] for a in w)",
        "all(sum(b.k == a.k and b.lon > 0 and b.x != a.x for b in w) < 3 for a in w)",
        "all([b.lat for b in w].count(a.lat) < 5 for a in w)",
        "all(a.lon >= max(b.lon for b in w if b.k == a.k and b.lat != a.lat) for a in w)",
    ],
)
def test_in_an_aggregate(body, declared):
    with rules_file(one_rule(body, f"import statistics\n{SOURCES[declared]}")) as path:
        data = list(records(body))
        assert links(holdtrue.check(path, data, compile="always")) == reference_links(path, {"s": data}) != []


@pytest.mark.parametrize(
    ("aggregate", "condition"),
    [
        ("sum(b.lon {})", "b.k == a.k and b.x <= a.x"),
        ("sum(b.lat {})", "b.y < a.lat"),
        ("len([b {}])", "b.y > a.x"),
        ("len([b.lat {}])", "b.k >= a.k and b.lon > 0"),
        ("statistics.mean(b.lon {})", "b != a and b.k == a.k"),
        ("statistics.stdev(b.lon {})", "b.x != a.x"),
        ("max(b.lon {})", "a.t - seconds(5) <= b.t < a.t and b.k != a.k"),
        ("min(b.lat {})", "b.x <= a.y < b.y"),
        ("len([b {}])", "abs(b.y - a.y) <= 0.2"),
        ("len([b {}])", "abs(b.y - a.y) > 0.2"),
        ("len([b {}])", "b.y + 0.2 == a.y"),
        ("len([b {}])", "1 / b.x < a.y and before(b, a) and b.lon != a.lon"),
        ("len(max((b.k {}), default=''))", "b.lon < a.lon"),
    ],
)
def test_blocks_add_up_to_what_the_rows_do(aggregate, condition):
    value = aggregate.format(f"for b in s if {condition}")
    with rules_file(one_rule(f"all({value} == 0.123 for a in s)", f"import statistics\n{SOURCES['table']}")) as path:
        assert "it adds up blocks of rows" in next(describe_plans(load(path))).message
    # A test that no inequality stands for makes it visit each row.
    visited = aggregate.format(f"for b in s if {condition} and a.lon * b.lon < 1e9")
    data = [record for seed in range(3) for record in records(f"{seed}{condition}")]
    body = f"all({value} == {visited} for a in s)"
    text = one_rule(body, f"import statistics\n{SOURCES['table']}")
    text += f"@rule\ndef shown():\n    return all({value} < a.lon for a in s)\n"
    with rules_file(text) as path:
        expected = reference_links(path, {"s": data})
        assert {name for _, name, _ in expected} == {"shown"}
        assert links(holdtrue.check(path, data, compile="always")) == expected
        with tiny_buffers():
            assert links(holdtrue.check(path, data, compile="never")) == expected


@pytest.mark.parametrize("count", ["sum(b.k == a.k for b in s)", "[b.k for b in s].count(a.k)"])
def test_a_count_of_equal_values_is_a_look_up(count):
    with rules_file(one_rule(f"all({count} < 2 for a in s)")) as path:
        assert "hash on b.k" in next(describe_plans(load(path))).message


@pytest.mark.parametrize("symbol", ["<", "<=", ">", ">="])
def test_tuples_are_in_pythons_order(symbol, form):
    triples = list(product(range(2), "ab", (0.5, 1)))
    data = [dict(zip("xyz", triple, strict=True)) for triple in triples]
    result = check(one_rule(f"all((a.x, a.y, a.z) {symbol} (b.x, b.y, b.z) for a in s for b in s)"), data)
    pairs = product(enumerate(triples, 1), repeat=2)
    assert rows(result) == [{"a": m, "b": n} for (m, a), (n, b) in pairs if not eval(f"{a} {symbol} {b}")]


def test_records_are_counted_when_they_are_taken_in_sorted_order(form):
    data = [{"n": n, "y": 1, "x": x} for n, x in [(3, 99), (1, 1), (4, None), (2, 2), (5, 5)]]
    text = one_rule("all(a.x == sum(b.y for b in s if b.n <= a.n) for a in s)").replace(
        "@rule", "@rule(tolerate='30%')"
    )
    (entry,) = check(text, data).summary.evidence["rules"]
    assert [entry[name] for name in ("verdict", "violations", "checked", "undecided")] == ["holds", 1, 4, 1]


def test_a_running_balance_shows_its_latest_rows(form):
    data = [{"day": day, "amount": -100 if day == 60 else 1} for day in random.Random(1).sample(range(61), 61)]
    data += [{"day": day, "amount": 99} for day in range(61, 80)]
    (found,) = check(one_rule("all(sum(b.amount for b in s if b.day <= a.day) >= 0 for a in s)"), data).violations
    (shown,) = found.evidence["aggregates"]
    assert (shown["value"], shown["count"], [row["row"] for row in shown["latest"]]) == (-40, 61, [59, 60, 61])


def test_text_among_numbers_is_never_counted_with_a_block(form):
    data = [{"x": "text" if n == 20 else n, "y": 10**15} for n in range(64)]
    result = check(one_rule("all(len([b for b in s if b.x < a.y]) == 64 for a in s)"), data)
    assert result.summary.evidence["rules"][0]["verdict"] == "unknown"


def test_the_plan_says_when_all_pairs_are_visited():
    with rules_file(one_rule("all(a.x * b.x < 9 for a in s for b in s)")) as path:
        assert "it visits all pairs" in next(describe_plans(load(path))).message


@pytest.mark.parametrize(
    ("body", "cost"),
    [
        ("all(a.x < sum(b.x for b in w) for a in w)", "it costs by the change, for each row of w\n"),
        ("all(a.x < sum(b.x for b in s if b.t < a.t) for a in s)", "it costs by the change\n"),
    ],
)
def test_the_plan_says_when_each_row_follows_an_aggregate(body, cost):
    with rules_file(one_rule(body, SOURCES["window"])) as path:
        assert cost in next(describe_plans(load(path))).message
