"""A rule holds only on evidence, and rounding decides nothing."""

from decimal import Decimal

import pytest

from tests.support import at, check, links, one_rule, rows

pytestmark = pytest.mark.usefixtures("form")
PLUS = 's = source("s")\ndef plus(*numbers):\n    for _ in ():\n        pass\n    return sum(numbers)'
TIMED = 's = source("s", time="t")'


def verdicts(result):
    return [rule["verdict"] for rule in result.summary.evidence["rules"]]


@pytest.mark.parametrize(
    ("predicate", "records", "verdict"),
    [
        ("r.x > 0", [], "unknown"),
        ("r.x > 0", [{"x": None}, {"x": None}], "unknown"),
        ("r.x > 0", [{"x": None}, {"x": 1}], "holds"),
        ("int(r.x) > 0", [{"x": "1"}, {"x": "ERR"}], "unknown"),
        ("r.n == 0 or r.x / r.n < 10", [{"x": 1, "n": 0}], "holds"),
        ("r.x / r.n < 10 or r.n == 0", [{"x": 1, "n": 0}], "holds"),
        ("not math.isnan(r.x)", [{"x": 1.5}, {"x": None}], "violated"),
        ("r.x != ''", [{"x": None}, {"x": "a"}], "violated"),
        ("r.x", [{"x": "a"}, {"x": None}], "violated"),
        ("r.a + r.b == r.c", [{"a": 0.1, "b": 0.2, "c": 0.3}], "holds"),
        ("r.a - r.b <= 0.10", [{"a": 100.10, "b": 100.00}], "holds"),
        ("r.a + r.b == r.c", [{"a": 1e9, "b": 0.2, "c": 1e9 + 0.21}], "violated"),
        ("r.a % 0.05 == 0 and int(r.a * 100) == 115 and r.a // 0.05 == 23", [{"a": 1.15}], "holds"),
        ("(r.a * 100).is_integer() and divmod(r.a, 0.05)[1] == 0", [{"a": 1.15}], "holds"),
        ("math.fsum([r.a, r.b]) == 0.3 and math.prod([r.a, r.b]) == 0.02", [{"a": 0.1, "b": 0.2}], "holds"),
        ("plus(r.a, r.b) == r.c", [{"a": 0.1, "b": 0.2, "c": 0.3}], "holds"),
        ("round(r.a, 2) == 2.68", [{"a": 2.675}], "holds"),
        ("r.a == r.b", [{"a": 0.3, "b": 0.1 + 0.2}], "violated"),
        ("r.a == r.b", [{"a": Decimal("1.00000000000000000001"), "b": Decimal(1)}], "violated"),
        ("r.a + 1 == r.b", [{"a": 2**62, "b": 2**62 + 2}], "violated"),
        ("sum(i.n for i in r.items) == r.n", [{"items": [{"n": 0.1}, {"n": 0.2}], "n": 0.3}], "holds"),
        ("all(i > 0 for i in r.items)", [{"items": [1]}, {"items": []}, {"items": [2, 0]}], "violated"),
        ("all(i > 0 for i in r.items)", [{"items": None}], "unknown"),
        ("all(i.q > 0 for i in r.items)", [{"items": [{"qty": -1}]}], "unknown"),
        ("sum(i.q for i in r.items) < 5", [{"items": [{"qty": 9}]}], "unknown"),
        ("sum(i.q for i in r.items) < 5", [{"items": [{"q": 1}, {}]}], "holds"),
    ],
)
def test_of_one_record(predicate, records, verdict):
    assert verdicts(check(one_rule(f"all({predicate} for r in s)", PLUS), records)) == [verdict]


def test_an_empty_source_may_be_allowed_and_hides_no_rule_about_reference_data():
    text = one_rule("all(r.x > 0 for r in s)", 's = source("s", time="t", may_be_empty=True); ref = source("ref")')
    text += "@rule\ndef about_reference():\n    return all(r.x > 0 for r in ref)\n"
    assert verdicts(check(text, {"s": [], "ref": [{"x": 0}]})) == ["holds", "violated"]


def test_a_rule_that_does_not_fit_stops_no_other():
    text = one_rule("all(r.gone > 0 for r in s)") + "@rule\ndef other():\n    return all(r.x > 1 for r in s)\n"
    assert verdicts(check(text, [{"x": 1}])) == ["unknown", "violated"]


@pytest.mark.parametrize(
    "body",
    [
        "all(sum(1 / b.x for b in w if b.k == a.k) < 9 for a in w)",
        "all(sum(1 / b.x for b in w if b.k == k) < 9 for k in {a.k for a in w})",
    ],
)
def test_a_fault_in_an_aggregate_is_shown_with_its_own_variable(body):
    records = [{"t": at(n), "k": 1, "x": x} for n, x in enumerate([1, 0, 2])]
    unknown, _ = check(one_rule(body, f"{TIMED}; w = s.window('9s')"), records).findings
    assert [{name: of["row"] for name, of in each["bindings"].items()} for each in unknown.evidence["raised"]] == [
        {"b": 2}
    ]


def test_the_records_on_which_a_test_raised_are_shown():
    unknown, _ = check(one_rule("all(int(r.x) > 0 for r in s)"), [{"x": "1"}, {"x": "ERR"}]).findings
    assert [each["bindings"]["r"]["row"] for each in unknown.evidence["raised"]] == [2]
    assert "ValueError" in unknown.message


def test_a_deadline_that_is_open_for_every_record_is_no_pass():
    text = one_rule("all(any(b.x == 2 and a.t <= b.t <= a.t + seconds(9) for b in s) for a in s if a.x == 1)", TIMED)
    assert verdicts(check(text, [{"t": at(0), "x": 1}, {"t": at(5), "x": 0}])) == ["unknown"]
    assert links(check(text, [{"t": at(0), "x": 1}, {"t": at(50), "x": 2}])) == [(at(9), "tested", (("a", 1),))]


@pytest.mark.parametrize(
    ("options", "verdict", "overall"),
    [
        ("tolerate=2", "holds", "holds"),
        ("tolerate=1", "violated", "violated"),
        ("tolerate='50%'", "holds", "holds"),
        ("tolerate='49%'", "violated", "violated"),
        ("tolerate=2, missing='violates'", "violated", "violated"),
        ("severity='warning'", "violated", "holds"),
    ],
)
def test_options(options, verdict, overall):
    text = one_rule("all(r.x > 0 for r in s)").replace("@rule", f"@rule({options})")
    result = check(text, [{"x": x} for x in (1, 0, None, 0, 1)])
    assert (verdicts(result), result.summary.evidence["verdict"]) == ([verdict], overall)


def test_columns_and_whole_sources():
    assert verdicts(check(one_rule("'y' in s.columns"), [{"x": 1}])) == ["violated"]
    text = one_rule("all(r.x < max(o.x for o in s.whole()) for r in s)", TIMED)
    assert rows(check(text, [{"t": at(0), "x": 1}, {"t": at(1), "x": 3}, {"t": at(2), "x": 2}])) == [{"r": 2}]


def test_a_record_of_a_window_waits_for_what_only_the_last_instant_decides():
    body = "not (any(a.x == 1 for a in w) and all(b.x > 0 for b in s))"
    result = check(one_rule(body, f'{TIMED}; w = s.window("9s")'), [{"t": at(0), "x": 1}, {"t": at(5), "x": 2}])
    assert links(result) == [(at(5), "tested", (("a", 1),))]
