"""Each folder of tests/cases/contracts has classes, a driver, and model-labelled claims that are true or false."""

import json
import runpy
import sys
from collections import Counter
from dataclasses import replace

import pytest
import z3

from holdtrue import contracts
from holdtrue.contracts.checking.findings import check
from holdtrue.contracts.inference.run import contracts_of
from holdtrue.contracts.language.contract import Point, Specification
from holdtrue.contracts.logic.claims import load_claims
from holdtrue.contracts.logic.premises import theory_at
from holdtrue.contracts.logic.scoring import score
from holdtrue.contracts.traces.native import read_traces
from tests.support import ROOT

CASES = sorted((ROOT / "tests" / "cases" / "contracts").iterdir())
KNOWN_GAPS = {
    ("Card.earn", "the order of an IntEnum's members is not recorded"),
    ("Card.expire", "Z3 is not told what `//` means"),
}


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def traces(case, tmp_path_factory):
    """With the driver's own seed, and with another."""
    file, found = tmp_path_factory.mktemp("case") / "run.trace", []
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(case)
        patch.setattr(sys, "dont_write_bytecode", True)
        for seed in ([], [7]):
            with contracts.record("subject", to=file, budget=0):
                runpy.run_path(str(case / "drive.py"))["main"](*seed)
            found.append(read_traces([file]))
    del sys.modules["subject"]
    return found


@pytest.fixture(scope="module")
def inferred(traces):
    return contracts_of(traces[0])


def recall(case, specification):
    return score(specification, *load_claims(case / "spec.json"))[-1].evidence


def test_the_claims_are_rightly_labelled(case, traces):
    for claim in load_claims(case / "spec.json")[0]:
        point = Point("subject", claim.point, [claim.contract])
        verdict = check(Specification({point.key: point}, {"subject": {}}), traces[0])[-1].evidence["verdict"]
        assert verdict == ("holds" if claim.is_true else "violated"), claim


def test_the_true_claims_follow_and_no_false_one(case, inferred):
    counts, gaps = recall(case, inferred), sum(f"subject:{point}" in inferred.points for point, _ in KNOWN_GAPS)
    assert (counts["follow"], counts["false_follow"], counts["unknown"]) == (counts["claims"] - gaps, 0, 0)


def test_there_are_at_most_four_contracts_for_a_claim(case, inferred):
    claims = Counter(claim["point"].split(".")[0] for claim in json.loads((case / "spec.json").read_text())["true"])
    printed = Counter(point.name.split(".")[0] for point in inferred.points.values() for _ in point.shown)
    assert {name: count for name, count in printed.items() if count > 4 * claims[name] > 0} == {}


def test_no_contract_follows_from_the_rest(inferred):
    """That an Enum has no other members is not used, since other tools read the contracts without it."""
    inferred = replace(inferred, points={key: replace(point, members={}) for key, point in inferred.points.items()})
    for point in inferred.points.values():
        for contract in (c for c in point.contracts if not (c.raises or c.kind == "raises" or c.changes is not None)):
            rest = Point(
                point.module, point.name, [other for other in point.contracts if other != contract], point.sorts
            )
            theory = theory_at(inferred, rest, contract.kind)
            theory.assume(f"not ({contract.expr})")
            assert theory.solver.check() != z3.unsat, (point.name, str(contract))


@pytest.mark.parametrize("partitions", ["none", "methods", "product"])
def test_python_agrees_that_the_contracts_hold(traces, inferred, partitions):
    specification = inferred if partitions == "methods" else contracts_of(traces[0], partitions)
    assert [finding.message for finding in check(specification, traces[0])[:-1]] == []


def test_the_contracts_survive_another_seed(traces, inferred):
    counts = check(inferred, traces[1])[-1].evidence
    assert counts["held"] >= 0.95 * (counts["held"] + counts["broken"] + counts["unknown"])


def test_the_baseline_has_no_cases_and_recovers_less(case, traces, inferred):
    baseline = contracts_of(traces[0], "none")
    assert not any(contract.guard for point in baseline.points.values() for contract in point.shown)
    assert recall(case, baseline)["follow"] < recall(case, inferred)["follow"]
