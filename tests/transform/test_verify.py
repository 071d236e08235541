from itertools import combinations

import pytest

from holdtrue.transform.encoding.work import Work
from holdtrue.transform.verifier.solver import is_unsatisfiable
from tests.transform.support import load, verdicts, write

BOXES = "rule Boxes { from b : A!Box to r : B!Bin (%s) }\n"
THINGS = "rule Things { from t : A!Thing to i : B!Item (%s) }\n"
NAMED = "context A!Thing inv: not self.name.oclIsUndefined()\n"
DISTINCT = NAMED + "context A!Thing inv: A!Thing.allInstances()->isUnique(t | t.name)\n"
UNIQUE = "context B!Item inv P: B!Item.allInstances()->isUnique(i | i.name)"
IN_A_BOX = "context A!Thing inv: not self.box.oclIsUndefined()\n"
IN_A_BIN = "context B!Item inv P: not self.bin.oclIsUndefined()"
TWO_OUTPUTS = "rule Boxes { from b : A!Box to r : B!Bin, lid : B!Toy (bin <- r) }\n"

VERDICTS = {
    "a prefix keeps names apart": (THINGS % "name <- 'x_' + t.name", DISTINCT + UNIQUE, "verified"),
    "a constant does not": (THINGS % "name <- 'x'", DISTINCT + UNIQUE, "refuted"),
    "opposite end": (BOXES % "items <- b.things" + THINGS % "", IN_A_BOX + IN_A_BIN, "verified"),
    "a later containment takes the child": (
        BOXES % "items <- b.things, spare <- b.best" + THINGS % "",
        IN_A_BOX + IN_A_BIN,
        "refuted",
    ),
    "an earlier one does not": (
        THINGS % "" + BOXES % "spare <- b.best",
        "context B!Bin inv P: self.items->isEmpty()",
        "verified",
    ),
    "two matches want one child": (
        BOXES % "items <- b.likes" + THINGS % "",
        "context A!Box inv: self.likes->notEmpty()\ncontext B!Bin inv P: self.items->notEmpty()",
        "refuted",
    ),
    "resolveTemp": (
        TWO_OUTPUTS + THINGS % "next <- thisModule.resolveTemp(t.box, 'lid')",
        IN_A_BOX + "context B!Item inv P: self.oclIsTypeOf(B!Item) implies self.next.oclIsKindOf(B!Toy)",
        "verified",
    ),
    "resolveTemp of a tuple": (
        "rule Pairs { from x : A!Box, y : A!Ball to p : B!Toy }\n"
        "rule Balls { from t : A!Ball to r : B!Bin (seen <- thisModule.resolveTemp(Tuple{x = t.box, y = t}, 'p')) }",
        IN_A_BOX + "context B!Bin inv P: self.seen->size() = 1",
        "verified",
    ),
    "using and let": (
        "rule R { from t : A!Thing using { m : Integer = t.n * 2; } to i : B!Item (n <- let k = 1 in m + k) }",
        "context B!Item inv P: self.n mod 2 <> 0",
        "verified",
    ),
    "a rule that never matches reads nothing": (
        "rule Off { from b : A!Box (false) to r : B!Bin (items <- b.things->select(t | t.on), seen <- b.likes->at(2)) }"
        + THINGS % "",
        "context B!Item inv P: self.bin.oclIsUndefined() and self.seenBy->isEmpty()",
        "verified",
    ),
    "first is some element": (
        BOXES % "seen <- b.things->first()" + THINGS % "",
        "context A!Box inv: self.things->notEmpty()\ncontext B!Bin inv P: self.seen->notEmpty()",
        "verified",
    ),
    "but no particular one": (
        BOXES % "seen <- b.things->first()" + THINGS % "on <- t.on",
        "context A!Box inv: self.things->exists(t | t.on)\ncontext B!Bin inv P: self.seen->forAll(i | i.on)",
        "refuted",
    ),
    "a size as a value": (
        "rule R { from b : A!Box (b.things->notEmpty()) to i : B!Item (n <- b.things->size()) }",
        "context B!Item inv P: self.n > 0",
        "verified",
    ),
    "as many as in the source": (
        "rule Balls { from t : A!Ball to i : B!Item } rule Cubes { from t : A!Cube to i : B!Toy }",
        "context B!Item inv P: B!Item.allInstances()->size() = A!Thing.allInstances()->size()",
        "verified",
    ),
    "not if each gives two": (
        "rule R { from t : A!Thing to i : B!Item, j : B!Item }",
        "context B!Item inv P: B!Item.allInstances()->size() <= A!Thing.allInstances()->size()",
        "refuted",
    ),
    "a guard gives no more": (
        BOXES % "items <- b.things" + "rule R { from t : A!Thing (t.on) to i : B!Item }",
        "context B!Bin inv P: A!Box.allInstances()->forAll(b |"
        "thisModule.resolveTemp(b, 'r').items->size() <= b.things->size())",
        "verified",
    ),
    "a large size is counted in the search": (
        BOXES % "items <- b.things" + THINGS % "",
        "context B!Bin inv P: 7 > self.items->size()",
        "refuted",
    ),
    "also where many outputs contribute": (
        f"rule R {{ from t : A!Thing to {', '.join(f'i{number} : B!Item' for number in range(8))} }}",
        "context B!Item inv P: B!Item.allInstances()->size() <= 5",
        "refuted",
    ),
    "and so are different values": (
        BOXES % "items <- b.things" + THINGS % "name <- t.name",
        NAMED + "context B!Bin inv P: self.items->collect(i | i.name)->asSet()->size() = self.items->size()",
        "refuted",
    ),
    "different numbers are different texts": (
        THINGS % "name <- 'x' + t.n.toString()",
        "context A!Thing inv: A!Thing.allInstances()->isUnique(t | t.n)\n" + UNIQUE,
        "verified",
    ),
    "equal numbers are equal texts": (THINGS % "name <- 'x' + t.n", UNIQUE, "refuted"),
    "the text of a number": (THINGS % "name <- 'x' + t.n", "context B!Item inv P: self.name <> 'x7'", "refuted"),
    "rounding keeps the sign": (
        "rule R { from c : A!Cube (c.weight >= 0) to i : B!Toy (weight <- c.weight * 1.5 + 1) }",
        "context B!Toy inv P: self.weight >= 0",
        "verified",
    ),
    "a real bound": (
        "rule R { from c : A!Cube (c.weight <= 100) to i : B!Toy (weight <- c.weight * 1.5) }",
        "context B!Toy inv P: self.weight < 120",
        "refuted",
    ),
    "source and target in one claim": (
        THINGS % "name <- t.name",
        "context B!Item inv P: A!Ball.allInstances()->forAll(b | B!Item.allInstances()->exists(i | i.name = b.name))",
        "verified",
    ),
    "the empty model": (THINGS % "", "context B!Item inv P: B!Item.allInstances()->notEmpty()", "refuted"),
    "a claim without a value is not true": (THINGS % "", "context B!Item inv P: self.bin.name <> 'x'", "refuted"),
    "OCL's precedence": (THINGS % "", "context B!Item inv P: true or self.on and false", "verified"),
    "ATL's precedence": (
        THINGS % "",
        "--@post\nhelper context B!Item def: P() : Boolean = true or self.on and false;",
        "refuted",
    ),
    "iterate that the claim does not read": (
        THINGS % "n <- Sequence{1}->iterate(x; sum : Integer = 0 | sum + x), name <- t.name",
        DISTINCT + UNIQUE,
        "verified",
    ),
}


@pytest.mark.parametrize(("rules", "contracts", "wanted"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(rules, contracts, wanted, tmp_path):
    assert verdicts(load(write(tmp_path, rules, contracts)).verify()) == {"P": wanted}


@pytest.mark.parametrize(
    ("rules", "construct"),
    [
        (THINGS % "n <- Sequence{1}->iterate(x; sum : Integer = 0 | sum + x)", "iterate"),
        (
            "helper context A!Thing def: f() : Integer = if self.on then 1 else self.next.f() endif;"
            + THINGS % "n <- t.f()",
            "recursive helper f",
        ),
        (
            "helper def: c : Integer = 0;"
            "rule R { from t : A!Thing to i : B!Item (n <- thisModule.c) do { thisModule.c <- 1; } }",
            "which is assigned to,",
        ),
        (THINGS % "on <- true, n <- if i.on then 1 else -1 endif", "of a target element in a rule"),
        ("rule R { from t : A!Thing to i : B!Item do { i.refSetValue('n', 1); } }", "refSetValue"),
    ],
)
def test_what_cannot_be_encoded_is_unknown_with_its_line(rules, construct, tmp_path):
    result = load(write(tmp_path, rules, "context B!Item inv P: self.n >= 0")).verify(timeout=0.3)
    assert (result.verdict, result.findings[-2].kind) == ("unknown", "unknown")
    assert f"{construct} at {tmp_path / 'transform.atl'}:2" in result.findings[-2].message


def test_a_model_that_the_interpreter_does_not_confirm_refutes_nothing(tmp_path):
    folder = write(tmp_path, THINGS % "name <- 'a'.toUpper()", "context B!Item inv P: self.name = 'A'")
    finding, _ = load(folder).verify(timeout=0.5).findings
    assert finding.kind == "unknown"
    assert "toUpper()" in finding.message


def test_a_conflict_stops_the_run(tmp_path):
    rules = THINGS % "" + "rule Heavy { from c : A!Cube (c.weight > 1.5) to i : B!Toy }"
    result = load(write(tmp_path, rules, IN_A_BIN)).verify()
    assert [(finding.kind, finding.subjects) for finding in result.findings[:-1]] == [("conflict", ("Things", "Heavy"))]
    assert result.verdict == "violated"


def test_hazards_are_warnings_that_a_precondition_removes(tmp_path):
    rules = BOXES % "" + THINGS % "name <- t.box.name, next <- t.box"
    result = load(write(tmp_path, rules, "context B!Item inv P: self.n = 0")).verify()
    assert [finding.kind for finding in result.findings[:-1]] == ["undefined", "ill-typed", "verified"]
    assert result.verdict == "holds"
    assert "undefined" not in [
        finding.kind for finding in load(write(tmp_path, rules, IN_A_BOX)).verify().findings[:-1]
    ]


def test_a_counterexample_avoids_hazards_if_it_can(tmp_path):
    folder = write(tmp_path, THINGS % "name <- t.box.name", "context B!Item inv P: self.on")
    witness = load(folder).verify().findings[-2].evidence["subgoals"][0]["witness"]
    assert (witness["stops"], len(witness["source"])) == (None, 2)


def test_contradictory_preconditions_prove_nothing(tmp_path):
    contracts = "context A!Thing inv: self.n > 1 and self.n < 2\ncontext A!Box inv: self.things->notEmpty()\n"
    finding, _ = load(write(tmp_path, THINGS % "", contracts + IN_A_BIN)).verify().findings
    assert finding.kind == "unknown"
    assert "meets the preconditions" in finding.message


def test_one_metamodel_on_both_sides(tmp_path):
    contracts = """
        --@pre
        helper context A!Ball def: Pre() : Boolean = self.n > 0;
        --@post
        helper context A!Ball def: Negative() : Boolean = self.n < 0;
        --@post
        helper context A!Ball def: Positive() : Boolean = self.n > 0;
    """
    folder = write(tmp_path, "", contracts)
    (folder / "target.ecore").write_text((folder / "source.ecore").read_text())
    rule = "rule R { from s : A!Ball to t : A!Ball (n <- -s.n) }"
    (folder / "transform.atl").write_text(f"module M; create OUT : A from IN : A; {rule}")
    assert verdicts(load(folder).verify()) == {"Negative": "verified", "Positive": "refuted"}


def test_z3_stops_when_it_is_cancelled():
    pigeons = [f"p{number}" for number in range(41)]
    lines = [f"(declare-const {each} Int) (assert (<= 1 {each} 40))" for each in pigeons]
    hard = "".join([*lines, *(f"(assert (not (= {a} {b})))" for a, b in combinations(pigeons, 2))])
    polls = iter([False, False])
    assert not is_unsatisfiable(hard, Work(), lambda: next(polls, True))
    assert next(polls, None) is None
