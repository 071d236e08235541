"""Proofs about lazy and called rules, `do` blocks, `foreach`, inheritance and opaque values."""

import pytest

from tests.transform.support import load, verdicts, write

BOXES = "rule Boxes { from b : A!Box to r : B!Bin (%s) }\n"
THINGS = "rule Things { from t : A!Thing to i : B!Item (%s) }\n"
LAZY = "lazy rule L { from t : A!Thing to i : B!Item (%s) }\n"
EACH = "rule R { from b : A!Box to r : B!Bin (items <- e), e : distinct B!Item foreach (t in b.things) (%s) }\n"
DO = "rule R { from t : A!Thing to i : B!Item (n <- -1) do { %s } }\n"
FAMILY = """abstract rule Things { from t : A!Thing to i : B!Item (n <- 1, name <- 'x') }
    rule Balls extends Things { from t : A!Ball to i : B!Toy (n <- 2) }
    rule Lit extends Things { from t : A!Thing (t.on) to i : B!Item }"""
ITEM, BIN = "context B!Item inv P: ", "context B!Bin inv P: "
IN_A_BIN, NAMED = ITEM + "not self.bin.oclIsUndefined()", ITEM + "not self.name.oclIsUndefined()"
FOR_ALL = "items <- b.things->collect(t | thisModule.L(t))"
FOR_SOME = "items <- b.things->select(t | t.n > 0)->collect(t | thisModule.L(t))"
SHARED = "seen <- b.likes->collect(t | thisModule.L(t))"
AT_MOST = ITEM + "B!Item.allInstances()->isUnique(i | i.n)"
DISTINCT = "context A!Thing inv: A!Thing.allInstances()->isUnique(t | t.n)\n"

VERDICTS = {
    "a lazy rule's element is where its caller puts it": (BOXES % FOR_ALL + LAZY % "", IN_A_BIN, "verified"),
    "unless the caller puts it nowhere": (BOXES % SHARED + LAZY % "", IN_A_BIN, "refuted"),
    "what the caller knows of an argument": (BOXES % FOR_SOME + LAZY % "n <- t.n", ITEM + "self.n > 0", "verified"),
    "and what it does not": (BOXES % FOR_ALL + LAZY % "n <- t.n", ITEM + "self.n > 0", "refuted"),
    "each call makes an element": (BOXES % SHARED + LAZY % "n <- t.n", DISTINCT + AT_MOST, "refuted"),
    "but not of a unique rule": (BOXES % SHARED + "unique " + LAZY % "n <- t.n", DISTINCT + AT_MOST, "verified"),
    "a rule that calls itself": (
        BOXES % FOR_ALL + LAZY % "name <- 'x', next <- if t.on then thisModule.L(t.next) else OclUndefined endif",
        NAMED,
        "verified",
    ),
    "a call inside iterate": (
        BOXES % "seen <- b.things->iterate(t; all : OclAny = Sequence{} | all->append(thisModule.L(t)))"
        + LAZY % "n <- 1",
        ITEM + "self.n = 1",
        "verified",
    ),
    "a called rule": (
        "rule New(k : Integer) { to i : B!Item (n <- k) do { i; } }" + BOXES % "spare <- thisModule.New(7)",
        BIN + "self.spare.n = 7",
        "verified",
    ),
    "an entry point": ("entrypoint rule Go() { to r : B!Bin }", BIN + "B!Bin.allInstances()->size() = 1", "verified"),
    "a do block overwrites": (DO % "i.n <- 1;", ITEM + "self.n = 1", "verified"),
    "in some cases": (DO % "if (t.on) { i.n <- 1; }", ITEM + "self.n = 1", "refuted"),
    "or in a loop": (DO % "for (k in Sequence{1, 2}) { i.n <- k; }", ITEM + "self.n > 0", "verified"),
    "another rule's element": (
        THINGS % "n <- 1" + "rule B { from b : A!Box do { thisModule.resolveTemp(b.best, 'i').n <- 2; } }",
        ITEM + "self.n = 1",
        "refuted",
    ),
    "reflection touches only what it names": (DO % "i.refSetValue('name', 'x');", ITEM + "self.n = -1", "verified"),
    "replacing unsets": (
        BOXES % "items <- b.things, items <:= Sequence{}" + THINGS % "",
        BIN + "self.items->isEmpty()",
        "verified",
    ),
    "foreach": (EACH % "name <- 'x'", IN_A_BIN + " and self.name = 'x'", "verified"),
    "its variable": (EACH % "n <- t.n", "context A!Thing inv: self.n > 0\n" + ITEM + "self.n > 1", "refuted"),
    "a reverse binding": (
        BOXES % "" + "rule T { from t : A!Thing to i : B!Item -> (t.box.items) }",
        "context A!Thing inv: not self.box.oclIsUndefined()\n" + IN_A_BIN,
        "verified",
    ),
    "inherited bindings": (FAMILY, NAMED + " and (self.n = 2) = self.oclIsKindOf(B!Toy)", "verified"),
    "a guarded child is tried first": (
        FAMILY,
        ITEM + "B!Toy.allInstances()->size() = A!Ball.allInstances()->size()",
        "refuted",
    ),
    "iterate gives a string": (THINGS % "name <- t.box.tags->iterate(x; s : String = '' | s + x)", NAMED, "verified"),
    "but a sum of nothing is undefined": (
        BOXES % "name <- b.tags->sum()",
        BIN + "not self.name.oclIsUndefined()",
        "refuted",
    ),
    "one expression has one value": (
        "rule R { from b : A!Box (b.things->indexOf(b.best) > 2) to i : B!Item (n <- b.things->indexOf(b.best)) }",
        ITEM + "self.n > 2",
        "verified",
    ),
    "at is some item": (
        "rule R { from b : A!Box to i : B!Item (n <- b.things->at(2).n) }",
        "context A!Box inv: self.things->notEmpty()\ncontext A!Thing inv: self.n > 0\n" + ITEM + "self.n > 0",
        "verified",
    ),
    "a collection in a single feature": (
        BOXES % "top <- b.things" + THINGS % "on <- true",
        BIN + "self.top.oclIsUndefined() or self.top.on",
        "verified",
    ),
}


@pytest.mark.parametrize(("rules", "contracts", "wanted"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(rules, contracts, wanted, tmp_path):
    assert verdicts(load(write(tmp_path, rules, contracts)).verify(timeout=2)) == {"P": wanted}


def test_a_declared_type_is_not_believed(tmp_path):
    helper = "helper def: f(k : Integer) : String = if k = 0 then OclUndefined else thisModule.f(k - 1) endif;"
    folder = write(tmp_path, helper + THINGS % "name <- thisModule.f(2)", NAMED)
    assert verdicts(load(folder).verify(timeout=1)) == {"P": "refuted"}


def test_faults_in_lazy_rules_and_do_blocks_are_warned_of(tmp_path):
    rules = BOXES % "spare <- thisModule.L(b.best)" + LAZY % "n <- t.n" + DO % "i.name <- t.box.name;"
    findings = load(write(tmp_path, rules)).verify(timeout=2).findings
    assert [each.subjects for each in findings if each.kind == "undefined"] == [("L",), ("R",)]
