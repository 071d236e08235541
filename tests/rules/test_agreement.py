"""The reference evaluator, the Python form and machine code give the same links at the same instants."""

from datetime import timedelta
from itertools import pairwise
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

import holdtrue
from holdtrue.rules.engine import rule_run
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import accepted_rules, compiling, links, reference_links, rules_file, run_with, tiny_buffers


def monitored(path, reference, arrivals, cuts, until, form):
    """With no cuts, the records come one by one."""
    monitor = holdtrue.Monitor(path, compile=form)
    findings = monitor.push(reference, source="ref")
    for start, stop in pairwise([0, *sorted(cuts), len(arrivals)]) if cuts else ():
        findings += monitor.push_all(by_source(arrivals[start:stop]))
    for source, record in () if cuts else arrivals:
        findings += monitor.push(record, source=source)
    findings += monitor.advance(until)
    return findings + monitor.close()


def assert_agreement(text, feed, cuts, overtime, forms):
    reference, arrivals = feed
    until = arrivals[-1][1]["t"] + timedelta(seconds=overtime)
    with accepted_rules(text) as path:
        expected = reference_links(path, {"ref": reference, **by_source(arrivals)}, until)
        verdicts = []
        for form in forms:
            findings = monitored(path, reference, arrivals, cuts, until, form)
            assert links(findings) == expected, form
            assert findings[-1].evidence["violations"] == len(expected)
            rules = findings[-1].evidence["rules"]
            verdicts.append([(r["verdict"], r["checked"], r["undecided"], r["open_deadlines"]) for r in rules])
        assert verdicts[0] == verdicts[-1]


def scenarios(**forms):
    cuts = st.one_of(st.just(set()), st.sets(st.integers(1, 13)))
    return given(rule_files(**forms), feeds(with_infinities=True), cuts, st.sampled_from([0, 0, 3, 20]))


@compiling
@scenarios()
def test_all_three_agree(text, feed, cuts, overtime):
    assert_agreement(text, feed, cuts, overtime, ["never", "always"])


@compiling
@scenarios(most_rules=1, new_forms=True)
def test_all_three_agree_on_aggregates_keys_and_options(text, feed, cuts, overtime):
    assert_agreement(text, feed, cuts, overtime, ["never", "always"])


@scenarios(new_forms=True)
def test_they_agree_when_every_buffer_is_tiny(text, feed, cuts, overtime):
    with tiny_buffers():
        assert_agreement(text, feed, cuts, overtime, ["never"])


@given(rule_files(new_forms=True), feeds(), st.randoms(), st.integers(0, 3))
def test_unsorted_input_and_a_limit(small_batches, text, feed, random, limit):
    reference, arrivals = feed
    random.shuffle(arrivals)
    data = {"ref": reference, **by_source(arrivals)}
    with accepted_rules(text) as path:
        expected = reference_links(path, data)
        assert links(holdtrue.check(path, data, compile="never")) == expected
        with patch.object(rule_run, "_MOST_UNSORTED", 0):
            limited = holdtrue.check(path, data, compile="never", limit=limit)
    names = [name for _, name, _ in expected]
    first = [link for at, link in enumerate(expected) if names[:at].count(link[1]) < limit]
    assert [link[:2] for link in links(limited)] == [link[:2] for link in first]
    assert set(links(limited)) <= set(expected)
    assert limited.summary.evidence["violations"] == len(expected)


@given(rule_files(), feeds(), st.sampled_from([-1, 0, 2]))
def test_a_function_that_fails_costs_only_the_links_from_then_on(text, feed, poison):
    data = {"ref": feed[0], **by_source(feed[1])}
    failing = text.replace("    return int(n", f"    assert number != {poison}\n    return int(n")
    failing = failing.replace("    return abs(", f"    assert left != {poison}\n    return abs(")
    with accepted_rules(text) as path:
        expected = reference_links(path, data)
    with rules_file(failing) as path:
        findings = run_with(path, data, compile="never")
    ends = {f.subjects[0]: f.evidence["time"] for f in findings if f.kind == "unknown" and "Assert" in f.message}
    assert links(findings) == [link for link in expected if link[1] not in ends or link[0] < ends[link[1]]]
