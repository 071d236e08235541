"""Each place where a proof could rest on something that a run does not do."""

import pytest

from holdtrue import HoldtrueError
from holdtrue.transform.models.standard import ECORE
from tests.transform.support import arguments, load, verdicts, write, xmi

NUMBERS = {
    "source": "N = long: Long, int: Int, real: Real, float: Float",
    "target": "M = long: Long, real: Real, float: Float",
}
ON = "rule R { from t : A!Thing (t.on) to i : B!Item (name <- t.name, n <- t.n) }"
BILLED = "self.on implies B!Item.allInstances()->exists(i | i.name = self.name)"
POSITIVE = "context B!Item inv P: self.n > 0\n"


@pytest.mark.parametrize(
    ("bindings", "claim", "breaking", "safe"),
    [
        (
            "long <- s.long, real <- s.long",
            "self.long = self.real",
            'long="9007199254740993"',
            "long <- s.int, real <- s.int",
        ),
        (
            "float <- s.real, real <- s.real",
            "self.float = self.real",
            'real="0.123456789"',
            "float <- s.float, real <- s.float",
        ),
        ("long <- s.int, float <- s.int", "self.long = self.float", 'int="16777217"', "long <- 7, float <- 7"),
        ("real <- s.real", "self.real - self.real = 0", 'real="Infinity"', "real <- s.int"),
        ("real <- s.real * s.real", "self.real * 0 = 0", 'real="1E200"', "real <- 1.5"),
    ],
)
def test_rounding_and_infinity(bindings, claim, breaking, safe, tmp_path):
    def loaded(text):
        return load(
            write(tmp_path, f"rule R {{ from s : A!N to t : B!M ({text}) }}", f"context B!M inv P: {claim}", **NUMBERS)
        )

    assert loaded(bindings).run(xmi(tmp_path, f"<N {breaking}/>")).verdict == "violated"
    assert verdicts(loaded(bindings).verify(timeout=0.5))["P"] != "verified"
    assert verdicts(loaded(safe).verify())["P"] == "verified"


@pytest.mark.parametrize("value", ["1 + [true]", "7.div([1.5])", "1.0e308 * 10 - [1.0e308 * 10]"])
def test_a_run_stops_where_a_proof_sees_no_value(value, tmp_path):
    hidden = value.replace("[", "Map{(0, ").replace("]", ")}.get(0)")
    with pytest.raises(HoldtrueError, match="cannot be applied"):
        load(write(tmp_path, f"rule R {{ from t : A!Thing to i : B!Toy (weight <- {hidden}) }}")).run(
            xmi(tmp_path, "<Ball/>")
        )


@pytest.mark.parametrize(
    "contract",
    [
        f"context A!Thing inv Q: {BILLED}\n",
        f"--@post\ncontext A!Thing inv Q: {BILLED}\n",
        f"helper context A!Thing def: billed : Boolean = {BILLED};\ncontext A!Thing inv Q: self.billed\n",
        "context A!Thing inv Q: self.on implies not thisModule.resolveTemp(self, 'i').oclIsUndefined()\n",
        "context A!Thing\n-- @post\ninv Q: self.n = self.n\nhelper def: unmarked : Boolean = false;\n",
    ],
)
def test_what_reads_the_target_or_is_marked_post_is_proved_and_never_assumed(contract, tmp_path):
    result = load(write(tmp_path, ON, contract + POSITIVE)).verify()
    assert (verdicts(result), result.summary.evidence["assumed"]) == ({"Q": "verified", "P": "refuted"}, [])


@pytest.mark.parametrize("body", ["--@post\n self.n > 0", "self.n > 0  -- @post"])
def test_a_stray_mark_is_refused(body, tmp_path):
    with pytest.raises(HoldtrueError, match="a mark inside an invariant"):
        load(write(tmp_path, ON, f"context A!Thing inv Q: {body}\n{POSITIVE}"))
    quoted = load(write(tmp_path, ON, "context A!Thing inv Q: self.name <> '--@post'\n" + POSITIVE))
    assert quoted.verify().summary.evidence["assumed"] == ["Q"]


@pytest.mark.parametrize("made", ["thisModule.made", "thisModule.all()"])
def test_what_reads_an_assigned_attribute_is_not_assumed(made, tmp_path):
    module = """
        helper def: made : Sequence(B!Item) = Sequence{};
        helper def: all() : Sequence(B!Item) = thisModule.made;
        rule R { from t : A!Thing to i : B!Item (n <- t.n) do { thisModule.made <- thisModule.made->append(i); } }
    """
    contracts = f"context A!Thing inv Q: self.n > 0 or {made}->exists(i | i.n = self.n)\n"
    contracts += f"context A!Thing inv Sevens: {made}->forAll(i | i.n = 7)\n"
    transformation = load(write(tmp_path, module, contracts + POSITIVE))
    result = transformation.verify(timeout=0.5)
    assert (verdicts(result)["P"], result.summary.evidence["assumed"]) == ("refuted", [])
    findings = transformation.run(xmi(tmp_path, '<Ball n="1"/>')).findings
    assert [each.subjects[0] for each in findings if each.kind == "violation"] == ["Sevens"]


def test_the_report_names_what_was_assumed(holdtrue, folder):
    write(folder, ON, "context A!Thing inv Plus: self.n > 0\n" + POSITIVE)
    assert "\nassumed: Plus\n" in holdtrue("transform", "verify", *arguments(folder))[1]


def test_preconditions_that_leave_a_class_empty_prove_nothing_about_it(tmp_path):
    contracts = "context A!Thing inv: self.n < 3 inv Other: self.n > 5\n" + POSITIVE
    result = load(write(tmp_path, ON, contracts)).verify()
    assert verdicts(result) == {"P": "unknown"}
    assert "A!Thing.allInstances() is empty" in result.summary.evidence["warnings"][0]


@pytest.mark.parametrize("guard", ["t.onn", "t.oclIsKindOf(A!Bal)", "A!Bal.allInstances()->isEmpty()", "t.n"])
def test_a_mistake_in_a_guard_proves_nothing_about_the_elements_that_it_keeps_out(guard, tmp_path):
    result = load(write(tmp_path, ON.replace("t.on", guard), POSITIVE)).verify()
    assert [finding.kind for finding in result.findings] == ["mistake", "undefined", "unknown", "summary"]


def test_a_binding_of_a_missing_feature_is_a_hazard_and_hides_no_counterexample(tmp_path):
    result = load(write(tmp_path, ON.replace("n <- t.n", "nn <- 1"), POSITIVE)).verify()
    assert [finding.kind for finding in result.findings] == ["mistake", "ill-typed", "refuted", "summary"]


def test_a_postcondition_reads_the_last_value_of_an_attribute_that_is_assigned_to(tmp_path):
    rules = f"helper def: made : Integer = 0; {ON[:-1]} do {{ thisModule.made <- thisModule.made + 1; }} }}"
    transformation = load(write(tmp_path, rules, "context B!Item inv P: thisModule.made = 0"))
    assert transformation.run(xmi(tmp_path, '<Ball on="true"/>')).verdict == "violated"
    assert verdicts(transformation.verify(timeout=0.3))["P"] != "verified"


def test_undefined_has_a_type(tmp_path):
    transformation = load(write(tmp_path, ON, "context B!Item inv P: self.next.oclType().oclIsUndefined()"))
    assert transformation.run(xmi(tmp_path, '<Ball on="true"/>')).verdict == "violated"
    assert verdicts(transformation.verify(timeout=0.3))["P"] != "verified"


def test_the_contracts_cannot_change_what_a_rule_means(tmp_path):
    with pytest.raises(HoldtrueError, match="would change what 'n' means"):
        load(write(tmp_path, ON, "helper context A!Thing def: n : Integer = 1;\n" + POSITIVE))


def annotated(folder, anchor, key, text):
    file = folder / "source.ecore"
    note = f'<eAnnotations source="{ECORE}/OCL/Pivot"><details key="{key}" value="{text}"/></eAnnotations>'
    head, found, tail = file.read_text().partition(anchor)
    start, _, rest = tail.partition(">")
    closing = "</eStructuralFeatures>" * start.endswith("/")
    file.write_text(f"{head}{found}{start.removesuffix('/')}>{note}{closing}{rest}")
    return folder


@pytest.mark.parametrize("invariant", ["self.n > 0", "n > 0", "Thing.allInstances()->forAll(n > 0)"])
def test_an_invariant_of_the_source_metamodel_is_a_precondition(invariant, tmp_path):
    transformation = load(annotated(write(tmp_path, ON, POSITIVE), 'name="Thing"', "Plus", invariant))
    result = transformation.verify()
    assert (verdicts(result), result.summary.evidence["assumed"]) == ({"P": "verified"}, ["Thing::Plus"])
    assert transformation.run(xmi(tmp_path, "<Ball/>")).findings[0].subjects == ("Thing::Plus",)


def test_nothing_is_refuted_by_a_model_whose_invariant_cannot_be_read(tmp_path):
    result = load(annotated(write(tmp_path, ON, POSITIVE), 'name="Thing"', "Plus", "self.isPositive()")).verify(
        timeout=0.3
    )
    assert verdicts(result) == {"P": "unknown"}
    assert "Thing::Plus cannot be read" in result.summary.evidence["warnings"][0]


def test_a_derived_feature_has_the_value_of_its_derivation(tmp_path):
    folder = write(tmp_path, ON, "context B!Item inv P: self.n = 4")
    transformation = load(annotated(folder, 'name="n"', "derivation", "if on then 4 else 0 endif"))
    assert verdicts(transformation.verify()) == {"P": "verified"}
    assert 'n="4"' in transformation.run(xmi(tmp_path, '<Ball on="true"/>')).xmi


def test_with_no_class_that_can_be_checked_only_the_empty_model_refutes(tmp_path):
    contracts = "context B!M inv Some: B!M.allInstances()->notEmpty() inv Plus: self.long > 0"
    folder = write(tmp_path, "rule R { from s : A!N to t : B!M (long <- s.long) }", contracts, **NUMBERS)
    result = load(annotated(folder, 'name="N"', "Plus", "self.isPositive()")).verify(timeout=0.3)
    assert verdicts(result) == {"Some": "refuted", "Plus": "unknown"}
    assert "while invariants cannot be read" in result.findings[1].message
