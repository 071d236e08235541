import csv
from pathlib import Path

import pytest
from jsonschema import ValidationError

from tests.report.support import BROKEN_RULE, junit_cases, orders, sarif_run, write, write_contracts
from tests.transform.support import arguments, xmi
from tests.transform.support import write as write_transformation

pytestmark = pytest.mark.usefixtures("folder")

MODEL = "digraph { __start0 -> a; a -> b [label=go]; b [bad=true]; c [bad=true] }"
SHEET = "id,trigger,invariant\nA,x,y\nB,x,not y\nC,z,w\n"


def junit(holdtrue, *command):
    status, output, errors = holdtrue(*command, "--format", "junit")
    assert status != 2, errors
    return status, junit_cases(output)


def test_junit_has_each_rule_and_an_unknown_is_no_pass(holdtrue):
    outcomes = {"positive": "failure", "modest": "passed", "broken": "error"}
    command = orders("a,-1", "b,2", more_rules=BROKEN_RULE)
    assert junit(holdtrue, *command) == (1, outcomes)
    assert junit(holdtrue, *command, "--limit", 0) == (1, outcomes)
    assert "orders row 1 (orders.csv:2)  total=-1" in holdtrue(*command, "--format", "junit")[1]


def test_junit_skips_what_the_data_never_tried(holdtrue):
    assert junit(holdtrue, *orders()) == (3, {"positive": "error", "modest": "error"})
    write(sheet_csv=SHEET, trace_csv="x,y,z,w\n1,1,0,0\n")
    outcomes = {"A": "passed", "B": "failure", "C": "skipped"}
    assert junit(holdtrue, "requirements", "monitor", "sheet.csv", "trace.csv") == (1, outcomes)


def test_junit_of_requirements_and_bad_states(holdtrue):
    write(sheet_csv=SHEET, model_dot=MODEL)
    check = "requirements", "check", "sheet.csv"
    assert junit(holdtrue, *check) == (1, {"A": "failure", "B": "failure", "C": "passed"})
    assert junit(holdtrue, *check, "--timeout", 1e-9) == (3, dict.fromkeys("ABC", "error"))
    assert junit(holdtrue, "reach", "check", "model.dot") == (1, {"b": "failure", "c": "passed"})
    assert junit(holdtrue, "reach", "compile", "model.dot") == (0, {"b": "passed", "c": "passed"})


def test_junit_of_contracts(holdtrue):
    write_contracts()
    outcomes = {"m.C: invariant self.n > 0": "passed", "m.C: invariant self.n > 5": "failure"}
    assert junit(holdtrue, "contracts", "check", "saved", "trace") == (
        1,
        outcomes | {"m.C.g: pre self.n < 9": "error"},
    )
    write(spec="holdtrue contracts 1\n[m:C]\ninvariant self.n > 1\ninvariant self.n > 7\n")
    outcomes = {"m.C: invariant self.n > 1": "passed", "m.C: invariant self.n > 7": "failure"}
    assert junit(holdtrue, "contracts", "score", "saved", "spec") == (1, outcomes)


def test_junit_of_a_transformation(holdtrue, folder):
    contracts = "context B!Bin inv named: self.name = 'x'\ncontext B!Bin inv other: self.name = 'y'"
    write_transformation(folder, "rule R { from b : A!Box to n : B!Bin (name <- 'x') }", contracts)
    for command in (["run", *arguments(folder), xmi(folder, "<Box/>")], ["verify", *arguments(folder)]):
        assert junit(holdtrue, "transform", *command) == (1, {"named": "passed", "other": "failure"})


def test_sarif_places_a_violation_at_its_rule_and_its_records(holdtrue, folder):
    command, rules, data = orders("a,1", "b,-1", "b,-1", more_rules=BROKEN_RULE)
    moved = Path(data).rename("my orders.csv")
    run = sarif_run(holdtrue(command, folder / rules, moved, "--format", "sarif")[1])
    first, second, unknown = run["results"]
    assert [(each["ruleId"], each["level"]) for each in (first, unknown)] == [
        ("positive", "error"),
        ("unknown", "error"),
    ]
    places = [each["physicalLocation"] for each in (*first["locations"], *first["relatedLocations"])]
    assert [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places] == [
        ("rules.py", 6),
        ("my%20orders.csv", 3),
    ]
    assert run["tool"]["driver"]["rules"][0]["fullDescription"] == {"text": "A total is above zero."}
    assert first["partialFingerprints"] != second["partialFingerprints"]
    (shifted,) = sarif_run(holdtrue(*orders("b,-1"), "--format", "sarif")[1])["results"]
    assert shifted["partialFingerprints"] == first["partialFingerprints"]


def test_sarif_is_empty_only_for_a_pass(holdtrue):
    assert sarif_run(holdtrue(*orders("a,1"), "--format", "sarif")[1])["results"] == []
    output = holdtrue(*orders("a,-1"), "--format", "sarif", "--limit", 0)[1]
    assert [result["ruleId"] for result in sarif_run(output)["results"]] == ["positive"]
    unknown = sarif_run(holdtrue(*orders(), "--format", "sarif")[1])["results"]
    assert [(each["level"], each["ruleId"]) for each in unknown] == [("error", "unknown")] * 2
    with pytest.raises(ValidationError):
        sarif_run(output.replace('"error"', '"fatal"'))


def test_csv_has_a_row_for_each_finding(holdtrue):
    assert holdtrue(*orders("a,1", "b,-1"), "-o", "out.csv")[0] == 1
    violation, summary = csv.DictReader(Path("out.csv").read_text("utf-8").splitlines())
    assert [violation[key] for key in ("severity", "subjects", "file", "line", "details")] == [
        *("violated", "positive", "rules.py", "6"),
        "o  orders row 2 (orders.csv:3)  total=-1",
    ]
    assert (summary["kind"], summary["severity"]) == ("summary", "violated")


@pytest.mark.parametrize(
    ("file", "start"),
    [("r.XML", "<?xml"), ("r.sarif", '{"$schema"'), ("r.json", "[\n"), ("r.jsonl", '{"kind"'), ("r.txt", "rule")],
)
def test_the_suffix_chooses_the_format_unless_one_is_given(file, start, holdtrue):
    holdtrue(*orders("a,1"), "-o", file)
    assert Path(file).read_text("utf-8").startswith(start)
    holdtrue(*orders("a,1"), "-o", file, "--format", "csv")
    assert Path(file).read_text("utf-8").startswith("kind,")


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        (["--format", "junit"], "junit is written at the end"),
        (["-o", "out.sarif"], "sarif is written at the end"),
        (["--baseline", "known", "--update-baseline"], "takes no --baseline"),
    ],
)
def test_a_live_run_refuses_what_cannot_stream(options, refusal, holdtrue):
    write(sheet_csv=SHEET, model_dot=MODEL)
    for command in (orders(), ("reach", "check", "model.dot", "log"), ("requirements", "monitor", "sheet.csv", "log")):
        status, _, errors = holdtrue(*command, "--follow", *options)
        assert (status, refusal in errors) == (2, True)


def test_a_live_check_streams_csv_but_cannot_resume_it(holdtrue):
    command = orders()
    write(rules_py=Path("rules.py").read_text().replace('"orders"', '"orders", time="t"'))
    write(orders_csv="t,total\n2025-01-01T00:00:00Z,-1\n")
    output = holdtrue(*command, "--lateness", "1s", "--format", "csv")[1]
    assert [row["kind"] for row in csv.DictReader(output.splitlines())] == ["violation", "summary"]
    assert "cannot be resumed" in holdtrue(*command, "--state", "kept", "--format", "csv")[2]
