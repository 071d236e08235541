import pytest

from holdtrue.core.budget import Budget
from holdtrue.requirements.automata.circuit import Circuit
from holdtrue.requirements.paper.compare import Pattern, matching_cases
from holdtrue.requirements.paper.run import check_as_in_the_paper
from holdtrue.requirements.solving.diagrams import Diagrams
from tests.requirements.sheets import only, sheet, subjects


def compared(*rows, reading="prose"):
    return check_as_in_the_paper(sheet("\n".join(f"R{n},{row}" for n, row in enumerate(rows, 1))), reading, None)


# Each pair is built from the case's conditions, with a signal of its own for every attribute that they leave free.
@pytest.mark.parametrize(
    ("case", "first", "second"),
    [
        (1, "t,i,f,d,r,x", "t,not i,g,e,s,y"),
        (2, "t,i,f,d,r,x", "t,f,g,e,s,y"),
        (3, "t,i,f,d,r,x", "t,j,i,e,s,y"),
        (4, "t,i,f,d,r,x", "t,j,not f,e,s,y"),
        (5, "t,i,f,d,r,t or i or not f", "t,f and not t and not i,g,e,s,y"),
        (6, "t,i,f,d,r,t or i or not f", "t,j,t or i or not f,e,s,y"),
        (8, "t,i,f,d,r,x", "t,j,i or g,f,f and not i and s,f and not i and y"),
        (9, "t,i,f,d,r,x", "t,j,not f or g,not i,f and not i and s,f and not i and y"),
        (10, "t,i,t or i,d,t or i,x", "t,not t and not i,g,e,s,y"),
        (11, "t,i,t or i,d,t or i,x", "t,j,t or i,e,s,y"),
        (12, "t,i,f,d,r,x", "t,not x,x,e,s,y"),
        (13, "t,i,f,d,r,x", "t,not r,r,e,s,y"),
        (14, "t,i,f,d,r,x", "t,not f,f,e,s,y"),
        (15, "t,i,f,d,r,x", "t,j,f,not i,not i and not f,not i and not f and y"),
        (16, "t,i,f,d,r,x", "t or u,i or j,f,d,r,x"),
        (17, "t,i,f,d,r,x", "t,j,g,e,s,y"),
    ],
)
def test_each_case_of_compare(case, first, second):
    assert case in only(compared(first, second), "comparison").evidence["cases"]


def test_case_7_which_decide_never_reaches():
    """Its conditions leave only a trigger that is never true, and for that Decide has already answered."""
    circuit = Circuit()
    diagrams = Diagrams(circuit, [wire := circuit.input()], Budget())
    never, always, release = diagrams.false, diagrams.true, diagrams[wire]
    first, second = (Pattern(never, never, always, always, never, x) for x in (release, ~release))
    assert 7 in matching_cases(first, second, "prose")


@pytest.mark.parametrize(("reading", "case"), [("prose", 1), ("pseudo-code", 17)])
def test_the_two_readings_of_a_side_condition(reading, case):
    assert only(compared("a,b,c,c,c,c", "a,not b,c,c,c,c", reading=reading), "comparison").evidence["case"] == case


@pytest.mark.parametrize("reading", ["prose", "pseudo-code"])
def test_compare_calls_a_requirement_inconsistent_with_itself(reading):
    evidence = only(
        compared("a,true,true,true,b,false", "a,true,true,true,b,false", reading=reading), "comparison"
    ).evidence
    assert (evidence["answer"], 4 in evidence["cases"], 16 in evidence["cases"]) == ("inconsistent", True, True)


def test_decide_blames_a_false_requirement_and_passes_over_a_true_one():
    findings = compared("a,i,f,d,r,x", "true,false,false,d,true,false", "a,i,f,d,r,true")
    lists = {finding.subjects[0]: finding.evidence for finding in findings if finding.kind == "pairs"}
    assert lists["R1"] == {"inconsistent": ["R2"], "consistent": [], "unknown": ["R3"]}


def test_every_pair_is_compared_and_grouped():
    findings = compared("a,i,f,d,r,x", "b,i,f,d,r,x", "a or b,i,f,d,r,x", "a or b or c,i,f,d,r,x")
    assert subjects(findings, "group") == [["R1", "R3", "R4"], ["R2", "R3", "R4"]]
    assert findings[-1].evidence["counts"] == {"inconsistent": 0, "consistent": 5, "unknown": 1}
