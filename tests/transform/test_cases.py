"""Each folder in tests/cases/transform has its expected verdicts. A before/after pair shares one cache."""

import json

import pytest

from tests.transform.support import CASES, arguments, load, verdicts


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_case(case, holdtrue, tmp_path):
    steps = [case / "before", case / "after"] if (case / "before").is_dir() else [case]
    for step in [*steps, steps[-1]]:
        wanted = json.loads((step / "expected.json").read_text())["postconditions"]
        status, output, _ = holdtrue("transform", "verify", *arguments(step), "--cache", tmp_path, "--format", "jsonl")
        *findings, summary = map(json.loads, output.splitlines())
        assert {finding["subjects"][0]: finding["kind"] for finding in findings} == wanted
        assert status == ("refuted" in wanted.values())
    assert summary["evidence"]["solver_calls"] == 0


def test_er2rel_fails_in_one_subgoal_with_the_papers_slice_and_a_smallest_model(tmp_path):
    er2rel = load(CASES / "er2rel")
    finding, _ = er2rel.verify().findings
    [goal] = [goal for goal in finding.evidence["subgoals"] if goal["verdict"] != "verified"]
    assert (goal["name"], goal["verdict"], list(goal["slice"])) == ("(S2S, R2R, R2R)", "refuted", ["S2S", "R2R"])
    assert len(goal["witness"]["source"]) == 3
    (tmp_path / "witness.xmi").write_text(goal["witness"]["xmi"])
    assert {finding.subjects for finding in er2rel.run(tmp_path / "witness.xmi").findings[:-1]} == {("Post1",)}


@pytest.mark.parametrize(
    ("case", "postcondition", "culprit"),
    [
        ("club_resolution", "SquadNotEmpty", "Member2Player"),
        ("warehouse_containment", "ItemOnShelf", "Recall2Quarantine"),
    ],
)
def test_the_papers_cache_goes_stale_and_says_that_it_is_unsound(case, postcondition, culprit, tmp_path):
    load(CASES / case / "before").verify(cache=tmp_path)
    after = load(CASES / case / "after")
    stale = after.verify(cache=tmp_path, reuse="trace")
    assert verdicts(stale)[postcondition] == "verified"
    assert all("unsound" in finding.message for finding in stale.findings)
    sound = after.verify(cache=tmp_path).findings[0]
    assert sound.kind == "refuted"
    assert any(culprit in goal.get("slice", ()) for goal in sound.evidence["subgoals"])
