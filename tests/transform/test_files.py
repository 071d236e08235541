"""Modules with several models, metamodels and libraries, and those that Eclipse provides."""

from pathlib import Path

import pytest

from holdtrue import HoldtrueError
from holdtrue.transform import Transformation
from tests.transform.support import SOURCE, TARGET, arguments, ecore, load, verdicts, write, xmi

THINGS = "rule R { from t : A!Thing to i : B!Item (%s) }"
SEVERAL = """module M; create ONE : B, TWO : B from LEFT : A, RIGHT : A;
    rule L { from t : A!Ball in LEFT to i : B!Item in ONE (n <- t.n, next <- A!Ball.allInstancesFrom('RIGHT')) }
    rule R { from t : A!Ball in RIGHT to i : B!Item in TWO (n <- -1) }"""
METAMODELS = ["--source", "source.ecore", "--target", "target.ecore"]


def files(**texts):
    for name, text in texts.items():
        Path(name.replace("_", ".")).write_text(text, "utf-8")


def test_several_models_go_by_order_or_by_name(holdtrue, folder):
    write(folder, "")
    files(m_atl=SEVERAL, a_xmi='<Ball n="4"/>', b_xmi="<Ball/>")
    for given in (
        ["a.xmi", "b.xmi", "-o", "1.xmi", "-o", "2.xmi"],
        ["RIGHT=b.xmi", "LEFT=a.xmi", "-oTWO=2.xmi", "-oONE=1.xmi"],
    ):
        status, _, errors = holdtrue("transform", "run", "m.atl", *given, *METAMODELS)
        assert (status, "is in another model" in errors) == (0, True)
        assert ('n="4"' in Path("1.xmi").read_text(), 'n="-1"' in Path("2.xmi").read_text()) == (True, True)
    for given, words in (
        (["a.xmi", "-o1.xmi", "-o2.xmi"], "needs 2 source model files"),
        (["a.xmi", "b.xmi"], "-o for each"),
    ):
        status, _, errors = holdtrue("transform", "run", "m.atl", *given, *METAMODELS)
        assert (status, words in errors) == (2, True)


def test_proofs_tell_several_models_apart(holdtrue, folder):
    claims = {"Left": ("ONE", "i.n > 0 and i.next.oclIsUndefined()"), "Right": ("TWO", "i.n > 0")}
    contracts = "context A!Ball inv: A!Ball.allInstancesFrom('LEFT')->forAll(t | t.n > 0)\n"
    for name, (model, claim) in claims.items():
        contracts += f"context B!Item inv {name}: B!Item.allInstancesFrom('{model}')->forAll(i | {claim})\n"
    write(folder, "", contracts)
    files(transform_atl=SEVERAL)
    assert verdicts(load(folder).verify()) == {"Left": "verified", "Right": "refuted"}
    holdtrue("transform", "verify", *arguments(folder), "--save-witnesses", "found")
    saved = sorted(Path("found").iterdir())
    assert load(folder).run(saved).findings[0].subjects == ("Right",)


def test_a_library_elsewhere_and_a_superimposed_module(holdtrue, folder):
    write(folder, "uses Tax;" + THINGS % "n <- thisModule.taxed(t.n)")
    run = ["transform", "run", *arguments(folder), xmi(folder, '<Ball n="4"/>')]
    assert "the library Tax is not beside the module" in holdtrue(*run)[2]
    files(other_atl="library Tax; helper def: taxed(n : Integer) : Integer = n * 2;")
    assert 'n="8"' in holdtrue(*run, "--library", "other.atl")[1]
    files(over_atl="module O; create OUT : B from IN : A;" + THINGS % "n <- thisModule.taxed(1)")
    assert 'n="2"' in holdtrue(*run, "--library", "other.atl", "--superimpose", "over.atl")[1]


@pytest.mark.parametrize(
    ("pointer", "options"), [("parts/base.ecore", []), ("Base", ["--include", "parts/base.ecore"])]
)
def test_a_metamodel_in_several_files(pointer, options, holdtrue, folder):
    write(folder, "rule R { from t : A!Ball to i : B!Item (n <- t.n) }", source="Ball < Thing =")
    Path("parts").mkdir()
    Path("parts/base.ecore").write_text(ecore("Base", "Thing = n: Int"))
    files(source_ecore=Path("source.ecore").read_text().replace("#//Thing", f"{pointer}#//Thing"))
    run = ["transform", "run", *arguments(folder), xmi(folder, '<Ball n="4"/>'), *options]
    assert 'n="4"' in holdtrue(*run)[1]
    assert "would be lost" in holdtrue(*run, "-o", "parts/base.ecore")[2]


def test_ecore_is_built_in_and_proofs_allow_for_its_own_types(folder):
    files(
        target_ecore=ecore("B", TARGET),
        model_ecore=ecore("A", SOURCE),
        m_atl="""module M; create OUT : B from IN : E;
            rule C { from c : E!EClassifier to i : B!Item (name <- c.name, n <- if c.oclIsKindOf(E!EClass)
                then c.eAllAttributes->select(a | a.eType.name = 'EString')->size() + 10 else 0 endif) }
            rule F { from f : E!EAttribute (not f.eType.oclIsUndefined()) to t : B!Toy (next <- f.eType) }""",
        c_ocl="context B!Toy inv P: not self.next.oclIsUndefined()",
    )
    transformation = Transformation("m.atl", source="Ecore", target="target.ecore", contracts="c.ocl")
    result = transformation.run("model.ecore")
    assert ('name="Ball" n="11"' in result.xmi, result.verdict) == (True, "violated")
    assert verdicts(transformation.verify(timeout=0.3, hazards=False)) == {"P": "unknown"}


def test_refining_mode_changes_a_copy_in_place(folder):
    files(
        a_ecore=ecore("A", SOURCE),
        m_atl="""module M; create OUT : A refining IN : A;
            rule R { from s : A!Ball to t : A!Ball (n <- s.n + A!Cube.allInstances()->size()) }
            rule D { from s : A!Cube to drop }""",
        m_xmi='<Box name="b" best="c"><things xsi:type="Ball" xmi:id="p" n="1"/>'
        '<things xsi:type="Cube" xmi:id="c"/></Box>',
    )
    written = Transformation("m.atl", source="a.ecore", target="a.ecore").run("m.xmi").xmi
    assert written.endswith('name="b">\n  <things xsi:type="A:Ball" xmi:id="p" n="2" />\n</A:Box>\n')


def test_the_derived_features_of_uml2_follow_their_annotations(folder):
    text = ecore(
        "U", "Package = member: Type*, ownedType: Class*, packaged: Type* owns\nType = name: String\nClass < Type ="
    )
    notes = {"member": '<eAnnotations source="union"/>', "ownedType": "packaged", "packaged": "member"}
    for name, note in notes.items():
        head, found, tail = text.partition(f'name="{name}"')
        inside = note if "<" in note else f'<eAnnotations source="subsets" references="#//Package/{note}"/>'
        text = head + found + tail.replace("/>", f' derived="{name != "packaged"}">{inside}</eStructuralFeatures>', 1)
    files(
        u_ecore=text.replace('name="U"', 'name="U" nsURI="http://www.eclipse.org/uml2/3.0.0/UML"'),
        m_atl="""module M; create OUT : U from IN : U; rule R { from p : U!Package to q : U!Package (ownedType <- c),
            c : U!Class (name <- p.member->size().toString() + p.ownedType->size()) }""",
        m_xmi='<Package><packaged/><packaged xmi:type="Class"/></Package>',
    )
    assert (
        '<packaged xsi:type="U:Class" name="21"'
        in Transformation("m.atl", source="u.ecore", target="u.ecore").run("m.xmi").xmi
    )


def test_a_feature_may_begin_with_xmlns_or_be_named_href(folder):
    rules = "rule R { from x : A!X to i : B!Item (name <- x.xmlnsPrefix + x.link.href) }"
    write(folder, rules, source="X = xmlnsPrefix: String, link: Link owns\nLink = href: String")
    assert 'name="ab"' in load(folder).run(xmi(folder, '<X xmlnsPrefix="a"><link href="b"/></X>')).xmi


def test_no_element_is_lost_to_a_class_of_the_same_name(folder):
    write(folder, "rule R { from x : A!X to i : B!Item (n <- 1) }", source="X =\nX =")
    assert 'n="1"' in load(folder).run(xmi(folder, '<a:X xmlns:a="A"/>')).xmi
    inner = '<eSubpackages name="p" nsURI="p"><eClassifiers xsi:type="ecore:EClass" name="X"/></eSubpackages>'
    files(source_ecore=ecore("A", "X =").replace("</ecore:EPackage>", f"{inner}</ecore:EPackage>"))
    with pytest.raises(HoldtrueError, match="no rule would match the A::p::X"):
        load(folder).run(xmi(folder, '<p:X xmlns:p="p"/>'))
    assert "several classes named 'X'" in load(folder).verify().findings[0].message
