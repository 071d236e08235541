"""A tree shows a link that the rule has at that instant, and every such link has one."""

from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from holdtrue.rules.explain import inspection
from holdtrue.rules.explain.run import explain_violation
from holdtrue.rules.language.loading import load
from holdtrue.rules.options import Options
from holdtrue.rules.reference import replay
from holdtrue.tables.reading.batch import Row
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import at, links, one_rule, reference_links, rules_file


def explained(path, data, time=None, limit=1000):
    options = Options.checked(limit=limit, compile="never")
    return explain_violation(
        load(path), data, options, at=time and time.isoformat(), until=None, on_progress=lambda *_: None
    )


def bindings_in(entry):
    own = [(entry["text"], entry["binding"]["row"])] if entry["kind"] == "binding" else []
    return own + [pair for child in entry["children"] if child["kind"] != "miss" for pair in bindings_in(child)]


def links_at(path, data, time):
    (formula,) = load(path).formulas
    rows = {name: [Row(n, record, None) for n, record in enumerate(records, 1)] for name, records in data.items()}
    windows = {variable.window for variable in formula.variables}
    held = {w: replay._held(w, replay._admitted(w, rows[w.source.name]), time) for w in windows}
    holds, found = replay._evaluate(formula.term, {}, held)
    return sorted(sorted((variable.name, row) for variable, row in link) for link in found) if holds is False else []


@given(rule_files(most_rules=1), feeds(), st.integers(0, 100))
def test_the_trees_at_any_time_are_the_links_of_that_time(small_batches, text, feed, percent):
    data, first, last = {"ref": feed[0], **by_source(feed[1])}, feed[1][0][1]["t"], feed[1][-1][1]["t"]
    time = first + (last - first) * percent / 100
    with rules_file(text) as path:
        *found, summary = explained(path, data, time)
        expected = links_at(path, data, time)
    assert sorted(sorted(bindings_in(finding.evidence["tree"])) for finding in found) == expected
    assert summary.evidence["verdict"] == ("violated" if expected else "holds")


@given(rule_files(most_rules=1), feeds(), st.sampled_from([0, 6, 10**6]))
def test_without_a_time_it_explains_the_first_violation(small_batches, text, feed, nodes):
    data = {"ref": feed[0], **by_source(feed[1])}
    with rules_file(text) as path, patch.object(inspection, "_USUAL_NODES", nodes):
        findings, expected = explained(path, data, limit=1), reference_links(path, data)
    assert links(findings) == expected[:1]
    assert findings[-1].evidence["more"] is (len(expected) > 1 and expected[1][0] == expected[0][0])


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


def test_a_large_tree_is_cut_down_or_refused():
    with rules_file(PAIRS_RULE) as path, patch.multiple(inspection, _USUAL_NODES=40, _MOST_NODES=50):
        tree = explained(path, PAIRED)[0].evidence["tree"]
        unknown, summary = explained(path, [*PAIRED, {"t": at(1), "x": 0, "y": 9}], at(1))
    assert tree["detail"] == "no match in 4 rows; misses sought in the newest 2"
    assert summary.evidence["verdict"] == "unknown"
    assert unknown.evidence["advice"].endswith("--at 2025-03-10T08:00:00Z")


def test_a_pass_says_what_was_undecided():
    with rules_file(one_rule("all(1 / r.x > 0 for r in s)")) as path:
        (summary,) = explained(path, [{"x": 0}, {"x": None}])
    assert summary.evidence["warnings"] == ["1 exception taken as undecided", "'x' is missing in 1 record of 's'"]
