"""Verdicts, explanations and the summary."""

import pytest

from tests.support import at, check, links, one_rule, rows, rules_file, run_with

pytestmark = pytest.mark.usefixtures("form")
TIMED = 's = source("s", time="t")'
BROKEN = """
s = source("s")
def broken(*values):
    raise RuntimeError("no licence")
@rule
def sound():
    return all(r.x > 0 for r in s)
"""


def entry(result, index=0):
    return result.summary.evidence["rules"][index]


@pytest.mark.parametrize(
    "body",
    [
        "all(broken(a.x) for a in s)",
        "all(broken(a.x, b.x) for a in s for b in s)",
        "all(any(broken(a.x, b.x) for b in s) for a in s)",
        "all(a == b for a in s for b in s if broken(a.x) == b.x)",
        "all(a.x for a in s.window(where=broken))",
    ],
)
def test_an_exception_makes_only_its_own_rule_unknown(body):
    result = check(one_rule(body, BROKEN), [{"x": 1}])
    (unknown,) = [finding for finding in result.findings if finding.kind == "unknown"]
    assert unknown.subjects == ("tested",)
    assert "raised RuntimeError: no licence" in unknown.message
    assert (entry(result, 0)["verdict"], result.verdict, bool(result)) == ("holds", "unknown", False)
    assert check(one_rule(body, BROKEN), [{"x": 0}]).verdict == "violated"


def test_too_many_pending_candidates_make_a_rule_unknown():
    text = one_rule(
        "all(any(c.x >= a.x + b.x for c in s.window(last=1)) for a in w for b in w)", f"{TIMED}; w = s.window('1h')"
    )
    text += "@rule\ndef other():\n    return all(r.t < datetime(2025, 3, 10, 8, 0, 19) for r in w)\n"
    data = [{"t": at(second), "x": 0} for second in range(20)]
    assert entry(check(text, data, max_pending=19 * 19))["verdict"] == "holds"
    result = check(text, data, max_pending=19 * 19 - 1)
    assert (result.findings[-2].kind, entry(result)["verdict"]) == ("unknown", "unknown")
    assert "--max-pending" in result.findings[-2].evidence["advice"]
    assert rows(result) == [{"r": 20}]


def test_too_many_combinations_with_one_record_make_a_rule_unknown():
    text = one_rule("all(a.x + b.x < c.x for a in s for b in s for c in s)")
    assert check(text, [{"x": 1}] * 70, max_pending=4000, limit=0).verdict == "unknown"


def test_too_many_shapes_of_link_make_a_rule_unknown():
    body = "not all(any(a.x == n for a in s) or any(b.x == -n for b in s) for n in range(11))"
    assert check(one_rule(body), [{"x": 1}]).verdict == "unknown"


def test_a_function_that_changes_its_answer_is_caught_by_the_second_evaluation():
    declarations = "s = source('s'); answers = iter([False, True])\ndef fickle(*_):\n    return next(answers)"
    result = check(one_rule("all(fickle(r.x) for r in s)", declarations), [{"x": 1}])
    assert (result.verdict, result.violations) == ("unknown", [])


def test_the_summary_counts_missing_values_and_exceptions():
    data = [{"x": 1, "y": 0}, {"x": None, "y": 0}, {"y": 1}, {"x": 4, "y": 0}, {"x": 4, "y": 2, "unread": None}]
    result = check(one_rule("all(r.x / r.y > 1 for r in s)"), data)
    assert result.summary.evidence["sources"][0]["missing"] == {"x": 2, "y": 0}
    assert entry(result)["exceptions"] == 2
    assert entry(check(one_rule("all(r.x / r.y > 1 for r in s if r.y != 0)"), data))["exceptions"] == 0


DEADLINE = TIMED + "\ndue = s.window('5s', after='10s', where=lambda r: r.kind == 'order')\npaid = s.window('{}s')"
PAID = "all(any(p.kind == 'pay' and p.id == o.id for p in paid) for o in due)"


def test_deadlines():
    events = [(0, "order", 1), (1, "order", 2), (10, "pay", 1), (12, "order", 3)]
    data = [{"t": at(second), "kind": kind, "id": number} for second, kind, number in events]
    text = one_rule(PAID, DEADLINE.format(15))
    result = check(text, data)
    assert links(result) == [(at(11), "tested", (("o", 2),))]
    assert (entry(result)["open_deadlines"], result.summary.evidence["warnings"]) == (1, [])
    assert [time for time, _, _ in links(check(text, data, until=at(22)))] == [at(11), at(22)]
    (warning,) = check(one_rule(PAID, DEADLINE.format(14)), data).summary.evidence["warnings"]
    assert "at least 15s" in warning


def test_a_run_that_checked_nothing_says_so():
    text = one_rule("all(r.x > 0 for r in w)", f"{TIMED}; w = s.window(where=lambda r: r.x == 5)")
    assert [(f.kind, f.message) for f in check(text, []).findings[:-1]] == [("unknown", "'s' has no records")]
    assert "nothing to check in w" in check(text, [{"t": at(0), "x": 1}]).summary.evidence["warnings"][0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("all(0 <= r.x <= LIMIT for r in s)", "r.x <= LIMIT is false: 7 <= 5"),
        (
            "all(r.x < 3 or r.name in ('a', 'b') for r in s)",
            "r.x < 3 is false: 7 < 3; r.name in ('a', 'b') is false: 'c' in ('a', 'b')",
        ),
        ("not any(twice(r.x) > 9 for r in s)", "twice(r.x) > 9 is true: 14 > 9"),
        ("all(r.gone is not None for r in s)", "r.gone is not None is false: missing is not None"),
        ("all(any(o.x > r.x for o in s if o.name) for r in s)", "no o in s with o.name satisfies o.x > 7"),
        ("any(a.x == 7 for a in s) and any(b.x == 8 for b in s)", "no b in s satisfies b.x == 8"),
    ],
)
def test_the_message_gives_what_decided(body, message):
    declarations = "s = source('s'); LIMIT = 5\ndef twice(x):\n    return 2 * x"
    (found,) = check(one_rule(body, declarations), [{"x": 7, "name": "c", "gone": None}]).violations
    assert found.message == message


SMALL = f"""{TIMED}
def small(x):
    assert x > 0
    return x < 5
large = s.window(where=lambda r: not small(r.x))
"""


@pytest.mark.parametrize("engine", ["compiled", "ecc", "pcc", "conc"])
@pytest.mark.parametrize(
    "body",
    [
        "all(small(r.x) for r in s)",
        "all(small(b.x + 0 * a.x) for a in s for b in s if a.t == b.t)",
        "all(False for r in large)",
        "all(any(small(b.x + 0 * a.x) for b in s if b.t >= a.t) for a in s.window('1s'))",
    ],
    ids=["filter", "join", "where", "gate"],
)
def test_violations_before_a_failure_stand(engine, body):
    data = [{"t": at(t), "x": x} for t, x in enumerate([1, 9, 1, 1, -1, 9, 1])]
    with rules_file(one_rule(body, SMALL)) as path:
        *found, unknown, summary = run_with(path, data, engine=engine)
    assert [time for time, _, _ in links(found)] == [at(1)]
    assert (unknown.evidence["time"], summary.evidence["verdict"]) == (at(4), "violated")


def test_a_failure_in_an_operand_that_was_not_needed_is_no_reason():
    body = "all(any(a.x == b.x + 99 for b in s) and any(small(c.x + 0 * a.x) for c in s) for a in s)"
    result = check(one_rule(body, SMALL), [{"t": at(0), "x": 9}, {"t": at(0), "x": -1}])
    assert [len(violation.evidence["reasons"]) for violation in result.violations] == [1, 1]


def test_a_misspelt_field_in_plain_python_is_no_pass():
    declarations = (
        's = source("s")\ndef fine(r):\n    for _ in ():\n        pass\n    return r.levl != r.get("x", r.level)'
    )
    text = one_rule("all(fine(r) for r in s)", declarations)
    assert check(text, [{"level": 1}] * 300 + [{"level": 1, "levl": 2}]).summary.evidence["verdict"] == "holds"
    unknown, _ = check(text, [{"level": 1}]).findings
    assert unknown.message.endswith("rules.py:6:12: the records seen have no field 'levl'; did you mean 'level'?")


def test_a_look_up_is_not_shown_as_an_aggregate_of_no_rows():
    text = one_rule("all(r.x in {o.y for o in s} for r in s)")
    violations = check(text, [{"x": 1, "y": 2}] * 300).violations
    assert {(v.message, "aggregates" in v.evidence) for v in violations} == {(violations[0].message, False)}
