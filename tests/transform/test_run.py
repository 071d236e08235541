import json
import sys

import pytest

from holdtrue.transform.findings.describing import Describer
from holdtrue.transform.interpreter.execution import Execution
from holdtrue.transform.interpreter.library import LIBRARY
from holdtrue.transform.language.expressions import CONNECTIVES
from holdtrue.transform.language.operations import EFFECTS, OPERATIONS
from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.records import records_of
from holdtrue.transform.models.xmi_reader import read_models
from tests.transform.support import arguments, load, write, xmi

MODEL = """<Box name="b" best="/0/@things.1" likes="/0/@things.0 /0/@things.0">
  <things xsi:type="Ball" name="p" n="1"/>
  <things xsi:type="Cube" name="q" n="2" colour="green"/>
</Box>"""
THINGS = "rule Things { from t : A!Thing to i : B!Item (name <- t.name) }\n"


def read(file, metamodels):
    return read_models({name: (str(file), metamodel) for name, metamodel in metamodels.items()}, Documents())


def target(folder, rules):
    """One line for each element, with defaults and origins left out."""
    program = load(write(folder, rules))._program
    run = Execution(program, read(xmi(folder, MODEL), program.source_metamodels))
    run.run()
    lines = (line.partition(", by ")[0] for line in Describer(run).models(run.targets))
    return [
        line.replace("n = 0, ", "").replace("on = false, colour = #red", "").replace(", , ", ", ").replace(", )", ")")
        for line in lines
    ]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("true or true and false", "false"),
        ("-7 div 2", "-3"),
        ("-7 mod 2", "-1"),
        ("1 + 2 * 3 - 4 / 8", "6.5"),
        ("2.5.round() + (-2.5).round()", "1"),
        ("Sequence{1 / 8000, 1.0e7, 0.001, 1.0e308 * 10, 100.0}", "Sequence {1.25E-4, 1.0E7, 0.001, Infinity, 100.0}"),
        ("Set{1, true}->size() + Sequence{1}->count(true)", "2"),
        ("b.best->size() + b.twin->size() + 'abc'->size() + b.best->select(t | t.n > 1)->size()", "5"),
        ("let kind : OclType = A!Cube in b.best.oclIsKindOf(kind) and kind.conformsTo(A!Thing)", "true"),
        ("Tuple{a = 1, b = 'x'}", "Tuple {a = 1, b = 'x'}"),
        ("'a' + 1 + OclUndefined + #red", "a1OclUndefinedred"),
        ("'hello'.substring(2, 3).toUpper() + 'hello'.indexOf('l')", "EL2"),
        ("'a,b,,'.split(',')", "Sequence {'a', 'b'}"),
        (r"'ab'.regexReplaceAll('(a)(b)', '$2\\$$1')", "b$a"),
        ("Set{1, 1, 2}->union(Set{2, 3})->size()", "3"),
        ("Sequence{3, 1, 2}->sortedBy(x | x)->insertAt(2, 9)->subSequence(1, 3)", "Sequence {1, 9, 2}"),
        ("Sequence{1, 2}->collect(x | Sequence{x, x})->flatten()->asSet() = Set{2, 1}", "true"),
        ("Sequence{1, 2, 3}->iterate(x; sum : Integer = 0 | sum + x)", "6"),
        ("Sequence{}->first().oclIsUndefined()", "true"),
        ("Map{('a', 1)}.including('b', 2).get('b') + Tuple{x = 1}.x", "3"),
        ("b.things->one(t | t.oclIsKindOf(A!Ball)) and b.things->isUnique(t | t.n)", "true"),
        ("b.best.refImmediateComposite().name + b.best.oclType().name + b.likes->size()", "bCube1"),
    ],
)
def test_expression(expression, value, tmp_path):
    program = load(write(tmp_path, f"rule R {{ from b : A!Box to r : B!Bin (name <- ({expression}).toString()) }}"))
    written = program.run(xmi(tmp_path, MODEL)).xmi
    assert f'name="{value}"' in written


def test_every_operation_that_is_typed_is_implemented():
    special = {"not", "oclIsUndefined", "refGetValue", "allInstances", "allInstancesFrom", *CONNECTIVES, *EFFECTS}
    assert not [
        name for kind, table in OPERATIONS.items() for name in table.keys() - special - LIBRARY.get(kind, {}).keys()
    ]


def test_a_later_containment_takes_the_child_and_opposites_follow(tmp_path):
    rules = THINGS + "rule R { from b : A!Box to r : B!Bin (items <- b.things, spare <- b.best, top <- b.best) }"
    assert target(tmp_path, rules) == [
        "Item#1 (name = 'p', bin = Bin#1)",
        "Item#2 (name = 'q', topOf = Bin#1)",
        "Bin#1 (items = [Item#1], spare = Item#2, top = Item#2)",
    ]


@pytest.mark.parametrize(("modifier", "items"), [("lazy", "Item#1, Item#2"), ("unique lazy", "Item#1")])
def test_lazy_rules(modifier, items, tmp_path):
    rules = f"""
        rule R {{ from b : A!Box to r : B!Bin (items <- Sequence{{1, 2}}->collect(x | thisModule.L(b.best))) }}
        {modifier} rule L {{ from t : A!Thing to i : B!Item (name <- t.name) }}
    """
    assert target(tmp_path, rules)[0] == f"Bin#1 (items = [{items}])"


def test_called_rules_and_do_blocks(tmp_path):
    rules = """
        helper def: count : Integer = 0;
        entrypoint rule Start() { do { thisModule.count <- 10; } }
        rule New(name : String) { to i : B!Item (name <- name + thisModule.count) do { i; } }
        rule R { from b : A!Box to r : B!Bin do {
            for (t in b.things) {
                if (t.n > 1) r.items <- thisModule.New(t.name); else { thisModule.count <- thisModule.count + 1; }
            }
        } }
    """
    assert target(tmp_path, rules) == ["Bin#1 (items = [Item#1])", "Item#1 (name = 'q11', bin = Bin#1)"]


def test_foreach_takes_the_matching_item_of_a_bound_collection(tmp_path):
    rules = """rule R { from b : A!Box to r : B!Bin (items <- e),
        e : distinct B!Item foreach (t in b.things) (name <- t.name, n <- Sequence{7, 8}) }"""
    assert target(tmp_path, rules) == [
        "Bin#1 (items = [Item#1, Item#2])",
        "Item#1 (name = 'p', n = 7, bin = Bin#1)",
        "Item#2 (name = 'q', n = 8, bin = Bin#1)",
    ]


def test_a_child_rule_overrides_bindings_and_elements_keep_the_order_of_the_source(tmp_path):
    rules = """
        helper context A!Thing def: f() : Integer = 1;
        helper context A!Cube def: f() : Integer = super.f() + 1;
        rule Cubes extends Things { from t : A!Cube to i : B!Toy (n <- t.f()) }
        rule Things { from t : A!Thing to i : B!Item (name <- t.name, n <- 5) }
    """
    assert target(tmp_path, rules) == ["Item#1 (name = 'p', n = 5)", "Toy#1 (name = 'q', n = 2, weight = 0.0)"]


def test_a_lazy_rule_passes_a_call_on_to_its_child(tmp_path):
    rules = """
        rule R { from b : A!Box to r : B!Bin (seen <- b.things->collect(t | thisModule.L(t))) }
        lazy rule L { from t : A!Thing to i : B!Item (name <- t.name) }
        lazy rule M extends L { from t : A!Cube to i : B!Toy }
    """
    assert target(tmp_path, rules)[0] == "Bin#1 (seen = [Item#1, Toy#1])"


def test_replacing_and_reverse_bindings(tmp_path):
    rules = """
        rule R { from b : A!Box to r : B!Bin (name <- 'x', name <:= OclUndefined, tags <- 'a', tags <:= 'b') }
        rule T { from t : A!Ball to i : B!Item -> (t.box.items) }
    """
    assert target(tmp_path, rules)[0] == "Bin#1 (items = [Item#1], tags = ['b'])"


def test_a_library_beside_the_module(tmp_path):
    (tmp_path / "words.atl").write_text("library words; helper context String def: twice() : String = self + self;")
    assert target(tmp_path, "uses words; rule R { from b : A!Box to r : B!Bin (name <- b.name.twice()) }") == [
        "Bin#1 (name = 'bb')"
    ]


def test_a_written_model_reads_back_the_same(tmp_path):
    rules = (
        THINGS
        + r"""rule R { from b : A!Box to r : B!Bin (
        name <- '<"é\n>', items <- b.things, seen <- b.things->reverse(), tags <- Sequence{'x y', ''}
    ), loose : B!Toy (weight <- 1, colour <- #green, next <- b.best) }"""
    )
    transformation = load(write(tmp_path, rules))
    result = transformation.run(xmi(tmp_path, MODEL))
    (tmp_path / "out.xmi").write_text(result.xmi, "utf-8")
    result._targets["OUT"].elements = result._targets["OUT"].in_document_order()
    assert records_of(read(tmp_path / "out.xmi", transformation._program.target_metamodels)) == records_of(
        result._targets
    )


def test_contracts_name_the_offending_elements(holdtrue, folder):
    contracts = "context A!Thing inv Small: self.n < 2\ncontext B!Item inv NotP: self.name <> 'p'"
    write(folder, THINGS, contracts)
    status, output, _ = holdtrue(
        "transform", "run", *arguments(folder), xmi(folder, MODEL), "-o", "out.xmi", "--format=json"
    )
    small, not_p, summary = json.loads(output)
    assert (status, summary["evidence"]["violated"]) == (1, 2)
    assert small["message"] == "the precondition does not hold for self = Cube#1"
    assert not_p["evidence"]["elements"]["self"].endswith(f"by Things from Ball#1 at {folder / 'model.xmi'}:3")
    assert (folder / "out.xmi").read_text().count("<B:Item") == 2


def test_the_model_goes_to_standard_output_and_dropped_elements_are_warned_of(holdtrue, folder):
    write(folder, "rule R { from b : A!Box to r : B!Bin (items <- b.things) }")
    status, output, errors = holdtrue("transform", "run", *arguments(folder), xmi(folder, MODEL))
    assert (status, output.startswith("<?xml"), output.endswith("/>\n")) == (0, True, True)
    assert "no rule matches Ball#1" in errors


def test_a_conflict_writes_no_model(holdtrue, folder):
    write(folder, THINGS + "rule Balls { from b : A!Ball to i : B!Toy }")
    status, output, _ = holdtrue("transform", "run", *arguments(folder), xmi(folder, MODEL), "-o", "out.xmi")
    assert (status, (folder / "out.xmi").exists()) == (1, False)
    assert "Things and Balls both match Ball#1" in output


def test_deep_recursion_leaves_the_limit_of_python_alone(tmp_path):
    rules = """
        helper def: f(n : Integer) : Integer = if n = 0 then 0 else 1 + thisModule.f(n - 1) endif;
        rule R { from t : A!Thing to i : B!Item (n <- thisModule.f(900)) }
    """
    before = sys.getrecursionlimit()
    transformation = load(write(tmp_path, rules))
    assert 'n="900"' in transformation.run(xmi(tmp_path, "<Ball/>")).xmi
    transformation.verify()
    assert sys.getrecursionlimit() == before < 30_000
