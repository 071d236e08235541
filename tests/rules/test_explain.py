"""A tree shows a link that the rule has at that instant, and every such link has one."""

from hypothesis import given
from hypothesis import strategies as st

from holdtrue.rules._explain.run import explain
from holdtrue.rules._language.loading import load
from holdtrue.rules._options import Options
from holdtrue.rules._reference import replay
from holdtrue.tables._batch import Row
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import at, links, one_rule, reference_links, rules_file


def explained(path, data, time=None, limit=1000):
    options = Options.checked(limit=limit, compile="never")
    return explain(load(path), data, options, at=time and time.isoformat(), until=None, on_progress=lambda *_: None)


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


@given(rule_files(most_rules=1), feeds())
def test_without_a_time_it_explains_the_first_violation(small_batches, text, feed):
    data = {"ref": feed[0], **by_source(feed[1])}
    with rules_file(text) as path:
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
