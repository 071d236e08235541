"""Worked cases. Their expected links come from a brute-force evaluator that shares nothing with this package."""

import json
from collections import Counter
from datetime import datetime
from itertools import islice

import pytest

import holdtrue
from benchmarks import taxi_feed
from holdtrue.rules.engine import engine
from tests.support import CASES, ROOT, case_inputs, expected_links, links, reference_links

TAXI_RULES = ROOT / "benchmarks" / "rules" / "taxi.py"
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@each_case
def test_whole(case, form):
    result = holdtrue.check(case / "rules.py", case_inputs(case))
    assert Counter(links(result)) == Counter(expected_links(case))
    assert all(rule["complete"] or rule["exceptions"] for rule in result.summary.evidence["rules"])


@each_case
def test_in_small_batches_on_any_number_of_threads(case, form, request, monkeypatch):
    whole = holdtrue.check(case / "rules.py", case_inputs(case))
    request.getfixturevalue("small_batches")
    monkeypatch.setattr(engine, "_WORTH_A_THREAD", 1)
    alone, shared = (holdtrue.check(case / "rules.py", case_inputs(case), jobs=jobs) for jobs in (1, 3))
    assert alone.findings == shared.findings
    assert alone.violations == whole.violations


def test_taxi_rules_match_the_reference_on_a_prefix(form, taxi_prefix):
    path, expected = taxi_prefix
    assert len({name for _, name, _ in expected}) >= 4
    assert links(holdtrue.check(TAXI_RULES, path)) == expected


@pytest.fixture(scope="module")
def taxi_prefix(tmp_path_factory):
    """A small fleet with many faults: the reference compares every pair of records at every instant."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(taxi_feed, "FLEET_SIZE", 24)
        patch.setattr(taxi_feed, "FAULTS_PER_10K", 1500)
        lines = list(islice(taxi_feed.feed(1), 200))
    path = tmp_path_factory.mktemp("taxi") / "taxis.jsonl"
    path.write_text("\n".join(lines))
    records = list(map(json.loads, lines))
    for record in records:
        record["timestamp"] = datetime.strptime(record["timestamp"] + "Z", "%Y-%m-%d %H:%M:%S:%f%z")
    return path, reference_links(TAXI_RULES, {"taxis": records})
