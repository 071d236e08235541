"""`explain` agrees with `check`, and has a tree for each reported link that the rule has at that instant."""

from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue.report.terminal import Style
from holdtrue.report.trees import tree_text
from holdtrue.rules.explain import outline
from holdtrue.rules.explain.run import explain_violation
from holdtrue.rules.language.loading import load
from holdtrue.rules.options import Options
from holdtrue.rules.reference.replay import Instant, replay
from holdtrue.rules.reference.tables import Tables
from holdtrue.tables.reading.batch import Row
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import accepted_rules, at, links, one_rule, rules_file, run_with


def explained(path, data, time=None, limit=1000, **options):
    options = Options.checked(limit=limit, compile="never", **options)
    return explain_violation(
        load(path), data, options, at=time and time.isoformat(), until=None, on_progress=lambda *_: None
    )


def bindings_in(entry):
    is_bound = entry["kind"] == "binding"
    own = {(entry["text"], entry["binding"]["row"] if "binding" in entry else entry["value"])} if is_bound else set()
    return own.union(*(bindings_in(child) for child in entry["children"] if child["kind"] != "miss"))


def links_at(path, data, time, first, last):
    """Those that were reported at that time, or before it and are still there."""
    rules = load(path)
    (formula,) = rules.formulas
    rows = {s: [Row(n, record, None) for n, record in enumerate(data[name], 1)] for name, s in rules.sources.items()}
    outcome = Instant(Tables(rows), time, first, last).evaluate(formula.term, {})
    there = {frozenset((v.name, row) for v, row in link) for link in outcome.links if outcome.truth is False}
    reported = [(v.time, frozenset(v.rows + v.keys)) for v in replay([formula], rows)]
    return {link for when, link in reported if when == time or (when < time and link in there)}


@given(rule_files(most_rules=1, new_forms=True), feeds(), st.integers(0, 100))
def test_the_trees_at_any_time_are_the_links_of_that_time(small_batches, text, feed, percent):
    data, first, last = {"ref": feed[0], **by_source(feed[1])}, feed[1][0][1]["t"], feed[1][-1][1]["t"]
    time = at(round(((last - first) * percent / 100 + (first - at(0))).total_seconds() * 2) / 2)
    with accepted_rules(text) as path:
        found, expected = explained(path, data, time), links_at(path, data, time, first, last)
    trees = [frozenset(bindings_in(each.evidence["tree"])) for each in found if each.kind == "violation"]
    assert (set(trees), len(trees)) == (expected, len(expected))
    assert (found[-1].evidence["verdict"] == "violated") is bool(expected)


@given(rule_files(most_rules=1, new_forms=True), feeds(), st.sampled_from([0, 3, 10**6]))
def test_without_a_time_it_explains_the_first_violation_of_check(small_batches, text, feed, rows):
    data = {"ref": feed[0], **by_source(feed[1])}
    with accepted_rules(text) as path, patch.object(outline, "_USUAL_ROWS", rows):
        findings, checked = explained(path, data), run_with(path, data, compile="never")
    assert links(findings) == [link for link in links(checked) if link[0] == links(checked)[0][0]]
    assert findings[-1].evidence["verdict"] == checked[-1].evidence["verdict"]
    assert [f.message for f in findings if f.kind == "unknown"] == [f.message for f in checked if f.kind == "unknown"]


def misses(rows):
    with rules_file(one_rule("any(r.a and r.b for r in s if r.key)", 's = source("s", time="t")')) as path:
        records = [{"t": at(0), "key": key == "1", "a": a == "1", "b": b == "1"} for key, a, b in rows]
        tree = explained(path, records)[0].evidence["tree"]
    return [(miss["binding"]["row"], [part["truth"] for part in miss["children"]]) for miss in tree["children"]]


def test_nearest_misses_pass_most_conditions_and_then_the_earlier_ones():
    assert misses(["100", "011", "101", "110", "000"]) == [
        (4, [True, True, False]),
        (3, [True, False, True]),
        (2, [False, True, True]),
    ]


def test_a_row_that_passes_nothing_is_shown_only_as_the_one_example():
    assert [row for row, _ in misses(["000", "010", "000"])] == [2]
    assert [row for row, _ in misses(["000", "000"])] == [2]


PAIRS_RULE = one_rule("any(a.x == b.y and a.x > 5 for a in s for b in s)", 's = source("s", time="t")')
PAIRED = [{"t": at(0), "x": x, "y": y} for x, y in [(1, 0), (2, 1), (3, 0), (4, 0)]]


def test_the_nearest_miss_of_two_variables_is_the_best_pair():
    with rules_file(PAIRS_RULE) as path:
        (outer,) = explained(path, PAIRED)[0].evidence["tree"]["children"]
    (inner,) = outer["children"][0]["children"]
    assert (outer["binding"]["row"], inner["binding"]["row"]) == (1, 2)


def test_a_large_search_is_cut_down_or_refused():
    rule = one_rule("any(a.x == b.y and a.x > 5 for a in w for b in w)", 'w = source("s", time="t").window(last=9)')
    with rules_file(rule) as path, patch.multiple(outline, _MISSES_AMONG=2, _MOST_VISITS=2):
        with patch.object(outline, "_USUAL_ROWS", 3):
            tree = explained(path, PAIRED)[0].evidence["tree"]
        unknown, summary = explained(path, [*PAIRED, {"t": at(1), "x": 0, "y": 9}], at(1))
    assert tree["detail"] == "no match in 4 rows; misses sought in 2"
    assert summary.evidence["verdict"] == "unknown"
    assert unknown.evidence["advice"].endswith("--at 2025-03-10T08:00:00Z")


CHARGES = [{"t": at(n), "card": "ab"[n % 2], "x": x, "items": [1, x], "gone": None} for n, x in enumerate([5, 1, 7, 0])]


@pytest.mark.parametrize(
    ("body", "time", "shows"),
    [
        (
            "all(sum(c.x for c in w if c.card == card) < 9 for card in {c.card for c in w})",
            None,
            ["card = 'a'", ": 12 < 9", "if c.card == card) = 12, from 2 rows", "c = s row 1 ", "c = s row 3 "],
        ),
        ("all(r.x >= p.x for r in s if (p := previous(r, per='card')) is not None)", None, ["0 >= 1", "p = s row 2 "]),
        ("all(i > 0 for r in s for i in r.items)", None, ["r = s row 4 ", "i = 0", "false  i > 0: 0 > 0"]),
        ("'y' in s.columns", None, ["is violated", "false  'y' in s.columns"]),
        ("all(r.gone > 0 for r in s)", None, ["is unknown", "r = s row 1 ", "undecided  r.gone > 0: missing > 0"]),
        ("any(r.x > 9 for r in w)", at(1), ["open  any(... for r in w): its window fills until 2025-03-10T08:01:00Z"]),
        (
            "all(any(b.x > 9 and b.t <= a.t + hours(1) for b in s) for a in s)",
            None,
            ["is unknown", "open  any(... for b in s): rows may come until 2025-03-10T09:00:00Z"],
        ),
    ],
)
def test_what_a_tree_shows(body, time, shows):
    with rules_file(one_rule(body, 's = source("s", time="t"); w = s.window("1m")')) as path:
        text = "\n".join(tree_text(explained(path, CHARGES, time), Style(False)))
    assert [part for part in shows if part not in text] == [], text


@pytest.mark.parametrize(
    ("options", "verdict"), [("tolerate=1", "holds"), ("severity='warning'", "holds"), ("", "violated")]
)
def test_the_options_of_a_rule_count_as_in_check(options, verdict):
    with rules_file(one_rule("all(r.x > 0 for r in s)").replace("@rule", f"@rule({options})")) as path:
        violation, summary = explained(path, CHARGES)
    assert (violation.evidence["bindings"]["r"]["row"], summary.evidence["verdict"]) == (4, verdict)


def test_a_skipped_record_makes_no_other_look_wrong(tmp_path):
    (tmp_path / "ref.csv").write_text("id,n\n1,1\n2,bad\n")
    rule = one_rule(
        "all(any(o.id == r.id for o in ref) for r in s)", 's = source("s"); ref = source("ref", types={"n": int})'
    )
    with rules_file(rule.replace("r.id for", "r.id and o.n > 0 for")) as path:
        findings = explained(path, {"s": [{"id": 2}], "ref": tmp_path / "ref.csv"}, on_error="skip")
    assert [finding.kind for finding in findings] == ["unknown", "summary"]


def test_a_pass_says_what_was_undecided():
    with rules_file(one_rule("all(1 / r.x > 0 for r in s)")) as path:
        (summary,) = explained(path, [{"x": 1}, {"x": None}])
    assert summary.evidence["warnings"] == ["'x' is missing in 1 record of 's'"]
