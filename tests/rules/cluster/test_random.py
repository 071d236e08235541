"""Slices, checked in this process, give what one pass gives."""

import pytest
from hypothesis import given, settings

from holdtrue.rules.cluster.pool import Pool
from tests.rules.cluster.comparing import comparable, files_of, outcome, scenarios, tiny_parts
from tests.support import accepted_rules


def assert_same(text, feed, layout, workers, options):
    with accepted_rules(text) as path, tiny_parts():
        files = files_of(path.parent, feed, *layout)
        alone, shared = (outcome(path, files, pool, **options) for pool in (None, Pool(workers)))
    assert comparable(shared) == comparable(alone)


@settings(max_examples=12)
@given(scenarios())
def test_a_few_random_rules(scenario):
    assert_same(*scenario)


@pytest.mark.slow
@given(scenarios())
def test_many_random_rules(scenario):
    assert_same(*scenario)
