"""The solvers against the explicit-state reference, on small random sheets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.requirements import check
from tests.requirements.reference import Reference, signals_of
from tests.requirements.sheets import FEWER, random_sheets, sheet_of, subjects


@pytest.fixture
def eager_leaps(monkeypatch):
    """The reference needs short timers, over which the diagrams would never leap."""
    monkeypatch.setattr("holdtrue.requirements.solving.fixpoints._WORTH_LEAPING", 2)


@pytest.fixture
def eager_rough_time(monkeypatch):
    """Nor would time ever be rough."""
    monkeypatch.setattr("holdtrue.requirements.automata.model._PRECISIONS", (1,))
    monkeypatch.setattr("holdtrue.requirements.automata.model._FINEST_GRAIN", 2)
    monkeypatch.setattr("holdtrue.requirements.solving.prover._FEW_COUNTERS", 0)


@pytest.mark.usefixtures("eager_leaps", "eager_rough_time")
@FEWER
@given(random_sheets())
def test_findings_are_those_of_the_reference(case):
    rows, options = case
    reference = Reference(rows, **options)
    if not reference.events(()):
        with pytest.raises(HoldtrueError, match="no run satisfies the assumptions A"):
            check(sheet_of(rows, **options))
        return
    findings, expected = check(sheet_of(rows, **options)).findings, reference.findings()
    assert {kind: subjects(findings, kind) for kind in [*expected, "unknown"]} == {**expected, "unknown": []}
    witnessed = sorted(name for names in subjects(findings, "witness") for name in names)
    assert witnessed == ([] if expected["dead"] or expected["conflict"] else reference.ids)


@pytest.mark.usefixtures("eager_rough_time")
@FEWER
@given(
    random_sheets(semantics=("default", "handover")) | random_sheets(semantics=("strong", "paper"), assumptions=False),
    st.randoms(use_true_random=True),
)
def test_unrealizable_sets_are_minimal_and_leave_a_realizable_rest(case, random):
    rows, options = case
    reference, signals = Reference(rows, **options), signals_of(rows)
    if not (signals and reference.events(())):
        return
    inputs = random.sample(signals, random.randint(1, max(len(signals) - 1, 1)))
    findings = check(sheet_of(rows, inputs=inputs, **options), only="unrealizable").findings
    lost = subjects(findings, "unrealizable")
    assert not subjects(findings, "unknown")
    assert reference.realizable(set(reference.ids).difference(*lost), inputs)
    for names in lost:
        assert not reference.realizable(names, inputs)
        assert all(reference.realizable(set(names) - {name}, inputs) for name in names)
