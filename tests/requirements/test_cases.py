"""Sheets whose answers come from Spot 2.15.1."""

import json

import pytest

from holdtrue.requirements import check, load
from tests.requirements.sheets import subjects
from tests.support import ROOT

KINDS = {"dead": "dead", "trivial": "trivial", "conflicts": "conflict", "clashes": "clash", "redundant": "redundant"}


@pytest.mark.parametrize("path", sorted((ROOT / "tests/cases/requirements").glob("*.csv")), ids=lambda path: path.stem)
def test_case(path):
    answers = json.loads(path.with_suffix(".json").read_text())
    for semantics, expected in {"default": answers, **answers["variants"]}.items():
        findings = check(load(path, semantics=semantics)).findings
        for key in KINDS.keys() & expected.keys():
            assert subjects(findings, KINDS[key]) == sorted([x] if isinstance(x, str) else x for x in expected[key])
        assert findings[-1].evidence["verdict"] == (
            "violated" if expected["dead"] or expected["conflicts"] else "holds"
        )
        assert not findings[-1].evidence["capped"]
        assert all(finding.evidence["explanation"]["cases"] for finding in findings if finding.kind == "conflict")
