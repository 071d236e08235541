"""Slices, checked in this process, give what one pass gives."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue.rules._cluster.pool import Pool
from tests.rules.cluster.comparing import files_of, long_feeds, outcome, tiny_parts, without_exceptions
from tests.rules.strategies import rule_files
from tests.support import rules_file


@st.composite
def scenarios(draw):
    text, (reference, arrivals) = draw(rule_files(most_rules=3)), draw(long_feeds())
    overtime = draw(st.sampled_from([None, None, -3, 3, 20]))
    until = None if overtime is None else arrivals[-1][1]["t"] + timedelta(seconds=overtime)
    if draw(st.integers(0, 3)) == 3:
        arrivals = draw(st.permutations(arrivals))
    if draw(st.integers(0, 5)) == 5:
        text = text.replace("    return int(n", "    assert number != -1\n    return int(n")
        text = text.replace("    return abs(", "    assert left != -1\n    return abs(")
    layout = draw(st.sampled_from([".jsonl", ".csv", ".parquet"])), draw(st.sampled_from([1, 1, 3]))
    options = {"until": until, "limit": draw(st.sampled_from([None, None, 0, 2]))}
    return text, (reference, arrivals), layout, draw(st.sampled_from([2, 3, 5, 9])), options


def assert_same(text, feed, layout, workers, options):
    with rules_file(text) as path, tiny_parts():
        files = files_of(path.parent, feed, *layout)
        alone, shared = (outcome(path, files, pool, **options) for pool in (None, Pool(workers)))
    assert without_exceptions(shared) == without_exceptions(alone)


@settings(max_examples=12)
@given(scenarios())
def test_a_few_random_rules(scenario):
    assert_same(*scenario)


@pytest.mark.slow
@settings(max_examples=2 * settings.default.max_examples)
@given(scenarios())
def test_many_random_rules(scenario):
    assert_same(*scenario)
