"""The reference evaluator, the Python form and machine code give the same links at the same instants."""

from datetime import timedelta
from itertools import pairwise
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

import holdtrue
from holdtrue.rules.engine import candidates, runner, store
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import links, reference_links, rules_file, run_with


def monitored(path, reference, arrivals, cuts, until, form):
    monitor = holdtrue.Monitor(path, compile=form)
    findings = monitor.push(reference, source="ref")
    for start, stop in pairwise([0, *sorted(cuts), len(arrivals)]):
        findings += monitor.push_all(by_source(arrivals[start:stop]))
    findings += monitor.advance(until)
    return findings + monitor.close()


def assert_agreement(text, feed, cuts, overtime, forms):
    reference, arrivals = feed
    until = arrivals[-1][1]["t"] + timedelta(seconds=overtime)
    with rules_file(text) as path:
        expected = reference_links(path, {"ref": reference, **by_source(arrivals)}, until)
        for form in forms:
            findings = monitored(path, reference, arrivals, cuts, until, form)
            assert [finding for finding in findings if finding.kind == "unknown"] == []
            assert links(findings) == expected, form
            assert findings[-1].evidence["violations"] == len(expected)


scenarios = given(rule_files(), feeds(), st.sets(st.integers(1, 13)), st.sampled_from([0, 0, 3, 20]))


@scenarios
def test_all_three_agree(text, feed, cuts, overtime):
    assert_agreement(text, feed, cuts, overtime, ["never", "always"])


@scenarios
def test_they_agree_when_every_buffer_is_tiny(text, feed, cuts, overtime):
    """Kernels stop and resume all the time, and stores are compacted at every step."""
    with (
        patch.multiple(candidates, _FIRST_ROOM=1, _USUAL_ROOM=1, _ROWS_PER_TASK=2),
        patch.object(runner, "_BUDGETS", {False: 1, True: 1}),
        patch.object(store, "_SLACK", -1000),
        patch("holdtrue.rules.engine.archive._SLACK", -1000),
    ):
        assert_agreement(text, feed, cuts, overtime, ["never"])


@given(rule_files(), feeds(), st.randoms(), st.integers(0, 3))
def test_unsorted_input_and_a_limit(small_batches, text, feed, random, limit):
    reference, arrivals = feed
    random.shuffle(arrivals)
    data = {"ref": reference, **by_source(arrivals)}
    with rules_file(text) as path:
        expected = reference_links(path, data)
        assert links(holdtrue.check(path, data, compile="never")) == expected
        with patch.object(candidates, "_MOST_UNSORTED", 0):
            limited = holdtrue.check(path, data, compile="never", limit=limit)
    names = [name for _, name, _ in expected]
    assert links(limited) == [link for at, link in enumerate(expected) if names[:at].count(link[1]) < limit]
    assert limited.summary.evidence["violations"] == len(expected)


@given(rule_files(), feeds(), st.sampled_from([-1, 0, 2]))
def test_a_function_that_fails_costs_only_the_links_from_then_on(text, feed, poison):
    data = {"ref": feed[0], **by_source(feed[1])}
    failing = text.replace("    return int(n", f"    assert number != {poison}\n    return int(n")
    failing = failing.replace("    return abs(", f"    assert left != {poison}\n    return abs(")
    with rules_file(text) as path:
        expected = reference_links(path, data)
    with rules_file(failing) as path:
        for options in ({"compile": "never"}, {"compile": "always"}, {"engine": "pcc"}):
            findings = run_with(path, data, **options)
            ends = {finding.subjects[0]: finding.evidence["time"] for finding in findings if finding.kind == "unknown"}
            assert links(findings) == [link for link in expected if link[1] not in ends or link[0] < ends[link[1]]]
