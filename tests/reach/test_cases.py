"""The worked cases, whose answers come from networkx."""

import csv
import json

import pytest

from holdtrue import reach
from tests.reach.machines import rows_and_states
from tests.support import ROOT

pytestmark = pytest.mark.parametrize(
    "case", sorted((ROOT / "tests" / "cases" / "reach").iterdir()), ids=lambda case: case.name
)


def expected(case):
    return json.loads((case / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("engine", ["circuit", "batch", "tree", "search"])
def test_each_engine(case, engine):
    found = reach.check(case / "model.dot", case / "valuations.csv", every_row=True, engine=engine, cuts=False).findings
    assert rows_and_states(found) == {(row, state) for row, states in enumerate(expected(case), 1) for state in states}
    assert found[-1].evidence["engines"] == [engine]


def test_the_monitor(case):
    rows = list(csv.DictReader((case / "valuations.csv").read_text("utf-8").splitlines()))
    monitor = reach.Monitor(case / "model.dot", rows[0])
    assert [sorted(monitor.update(row)) for row in rows] == expected(case)
