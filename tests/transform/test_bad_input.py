import pytest

from tests.transform.support import arguments, write, xmi

RULE = "rule R { from t : A!Thing to i : B!Item (%s) }"
BALL = '<Ball name="p"/>'
ENTITY = '<!DOCTYPE x [<!ENTITY big "text">]>\n'


def refusal(holdtrue, folder, model=BALL):
    status, output, errors = holdtrue("transform", "run", *arguments(folder), xmi(folder, model))
    assert (status, output) == (2, "")
    return errors.replace(f"{folder}/", "")


@pytest.mark.parametrize(
    ("rules", "place", "words"),
    [
        ("rule R { form t : A!Thing }", "2:10", "did you mean 'from'?"),
        (RULE % "n <- 1 on <- true", "2:49", "expected ')' or ',' or an operator"),
        (RULE % "n <- ", "2:47", "expected an expression"),
        (RULE % "on <- true ortrue", "2:53", "unexpected 'ortrue'"),
        (RULE % "name <- 'a", "2:50", "never closed"),
        pytest.param(RULE % ("n <- 1" + " + 1" * 5000), "2:47", "more than 1,000 levels", id="a long chain"),
        (RULE % "nmae <- t.name", "2:42", "did you mean 'name'?"),
        (RULE % "name <- t.nam", "2:52", "did you mean 'name'?"),
        (RULE % "name <- t.n", "2:42", "holds String, not Integer"),
        (RULE % "name <- name", "2:50", "write i.name"),
        (RULE % "on <- t.box.things->isEmty()", "2:62", "did you mean 'isEmpty'?"),
        (RULE % "on <- t.box.things->forall(x | true)", "2:62", "did you mean 'forAll'?"),
        (RULE % "colour <- #gren", "2:53", "did you mean 'green'?"),
        ("rule R { from t : A!Thng to i : B!Item }", "2:19", "did you mean 'Thing'?"),
        ("rule R { from t : A!Thing (t.n) to i : B!Item }", "2:30", "a guard must be Boolean, not Integer"),
        ("rule R { from t : A!Thing to i : B!Named }", "2:34", "abstract"),
        ("rule R { from t : A!Thing to i : distinct B!Item foreach (x in t) }", "2:64", "needs a collection"),
        ("rule R extends S { from t : A!Thing }", "2:6", "no rule is named 'S'"),
        ("rule R extends R { from t : A!Thing }", "2:6", "extends itself"),
        ("rule R { from t : A!Thing to drop }", "2:6", "refining mode"),
        ("rule R { from t : A!Thing to i : B!Item in OUT2 }", "2:30", "no target model of B is named 'OUT2'"),
        (RULE % "n <- 65536 * 65536", "2:42", "too large for its type"),
        (RULE % "name <- t.box.name", "2:56", "t.box is OclUndefined"),
        (RULE % "bin <- t", "2:42", "Item.bin cannot hold a B!Item"),
        (RULE % "n <- 1 div t.n", "2:49", "cannot be applied to 1 and 0"),
        (
            "helper def: f(n : Integer) : Integer = thisModule.f(n + 1);" + RULE % "n <- thisModule.f(0)",
            "2:13",
            "f recurses",
        ),
        ("helper def: a : Boolean = Set{1}->exists(x | thisModule.a);", "2:13", "a recurses"),
    ],
)
def test_a_bad_module(rules, place, words, holdtrue, folder):
    errors = refusal(holdtrue, write(folder, rules))
    assert errors.startswith(f"transform.atl:{place}: error: ")
    assert words in errors


@pytest.mark.parametrize(
    ("bindings", "place", "words"),
    [
        ("on <- t.name = 1", "2:55", "String is never equal to Integer"),
        ("next <- thisModule.resolveTemp(t, 'j')", "2:76", "no matched rule has an output named 'j'"),
        ("n <- if t.on then t.nn else 1 endif", "2:62", "did you mean 'n'?"),
        ("n <- if t.on then t.f(1) else 1 endif", "2:62", "no operation 'f'"),
        ("on <- if t.on then A!Bal.allInstances()->isEmpty() else true endif", "2:61", "did you mean 'Ball'?"),
    ],
)
def test_a_mistake_that_the_run_does_not_meet_is_named_and_verify_does_not_pass(
    bindings, place, words, holdtrue, folder
):
    files = arguments(write(folder, RULE % f"{bindings}, name <- 'a'", "context B!Item inv P: self.name = 'a'"))
    for command, wanted in ((["run", *files, xmi(folder, BALL)], 0), (["verify", *files], 3)):
        status, *streams = holdtrue("transform", *command)
        assert status == wanted
        assert any(f"transform.atl:{place}" in line and words in line for line in "".join(streams).splitlines())
    assert "1 verified, 0 refuted, 0 unknown; the module has 1 mistake\n" in streams[0]


def test_a_wrong_declared_type_is_a_warning(holdtrue, folder):
    helpers = """
        helper def: early() : Integer = thisModule.twice(2) - 1;
        helper def: twice(x : String) : String = let y : Boolean = 2 in (y * x).floor();
    """
    files = arguments(write(folder, helpers + RULE % "n <- thisModule.early()", "context B!Item inv P: self.n = 3"))
    for command in (["run", *files, xmi(folder, BALL)], ["verify", *files]):
        status, _, errors = holdtrue("transform", *command)
        assert status == 0
        assert "x is declared as String, but gets Integer" in errors


@pytest.mark.parametrize(
    ("contracts", "words"),
    [
        ("context Item inv P: true", "write A!Item or B!Item"),
        ("context C!Item inv P: true", "no metamodel is named 'C'"),
        ("--@pre\ncontext A!Box inv P: B!Bin.allInstances()->notEmpty()", "reads the target"),
        ("context B!Item inv P: n > 0", "write self.n"),
        ("context B!Item inv P: self.n", "must be Boolean"),
        ("context B!Item inv P: true inv P: true", "a second contract"),
    ],
)
def test_bad_contracts(contracts, words, holdtrue, folder):
    errors = refusal(holdtrue, write(folder, RULE % "", contracts))
    assert errors.startswith(f"contracts.ocl:{len(contracts.splitlines())}:")
    assert words in errors


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ('<Ball n="2147483648"/>', "holds EInt"),
        ("<Bal/>", "did you mean 'Ball'?"),
        ('<Ball n="many"/>', "holds EInt, not 'many'"),
        ("<Box><things/></Box>", "Thing is abstract"),
        ('<Ball next="/7"/>', "not in the file"),
        ('<Ball box="/0"/>', "holds Box, not Ball"),
        ('<Ball next="/0 /1"/><Ball/>', "gets a second"),
        ('<Ball><next href="other.xmi#/0"/></Ball>', "nothing is downloaded"),
    ],
)
def test_a_bad_model(model, words, holdtrue, folder):
    errors = refusal(holdtrue, write(folder, RULE % ""), model)
    assert errors.startswith("model.xmi:2:")
    assert words in errors


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("<ecore:EPackage ", ENTITY + "<ecore:EPackage ", "never expanded"),
        ('eType="#//Thing"', 'eType="other.ecore#//Thing"', "nothing is downloaded"),
        ('eType="#//Thing"', 'eType="#//Thng"', "did you mean '//Thing'?"),
        ('eSuperTypes="#//Thing"', 'eSuperTypes="#//Ball"', "inherits from itself"),
        ("#//Thing/box", "#//Thing/next", "cannot be the opposite"),
        ("ecore:EPackage", "model", "no Ecore metamodel"),
    ],
)
def test_a_bad_metamodel(old, new, words, holdtrue, folder):
    file = write(folder, RULE % "") / "source.ecore"
    file.write_text(file.read_text().replace(old, new))
    errors = refusal(holdtrue, folder)
    assert errors.startswith("source.ecore:")
    assert words in errors


def test_several_packages_without_uris_and_with_primitive_types(holdtrue, folder):
    (write(folder, RULE % "n <- t.n + 1") / "source.ecore").write_text("""<xmi:XMI>
      <ecore:EPackage name="PrimitiveTypes"><eClassifiers xsi:type="ecore:EDataType" name="Integer"/></ecore:EPackage>
      <ecore:EPackage name="A"><eSubpackages name="inner"><eClassifiers xsi:type="ecore:EClass" name="Thing">
        <eStructuralFeatures xsi:type="ecore:EAttribute" name="n" eType="/0/Integer"/>
      </eClassifiers></eSubpackages></ecore:EPackage>
    </xmi:XMI>""")
    assert 'n="5"' in holdtrue("transform", "run", *arguments(folder), xmi(folder, '<Thing n="4"/>'))[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--reuse", "trace"], "needs a cache"),
        (["--timeout", "0"], "not in the range x>0"),
        (["--only", "Q"], "no postcondition is named 'Q'"),
        (["-o", "contracts.ocl"], "would be lost"),
    ],
)
def test_bad_options(options, words, holdtrue, folder):
    status, _, errors = holdtrue("transform", "verify", *arguments(write(folder, RULE % "")), *options)
    assert status == 2
    assert words in errors
