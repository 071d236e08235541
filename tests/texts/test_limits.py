"""Deep and long input, read by a process with little memory and time.

Whatever takes the square of these sizes, or more, runs into the cap on time.
"""

import gzip
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import command
from tests.texts.readers import INFUSE
from tests.transform.support import ecore

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.slow

MOST_BYTES, MOST_SECONDS = 1 << 30, 20
RAISED = dict.fromkeys(["HOLDTRUE_MAX_NESTING", "HOLDTRUE_MAX_FORMULA"], "1000000000")
MODULE = "module M; create OUT : B from IN : A;\n"
RUN = "transform run t.atl m.xmi --source a.ecore --target a.ecore"
LINKS = "infuse -mode offline -approach INFUSE -datatype rawData -incs - -patterns patterns.xml -bfuncs b.py -data d"
COMMANDS = {
    **dict.fromkeys(["m.dot", "m.mmd", "m.aut", "m.scxml", "m"], "reach compile {} --from 0"),
    **dict.fromkeys(["t.atl", "m.xmi", "a.ecore"], RUN),
    "c.ocl": f"{RUN} --contracts {{}}",
    "rules.xml": f"{LINKS} -rules {{}}",
    "rules.py": "check {} --plan",
    "sheet.csv": "requirements export {} --to smv",
    "c.contracts": "contracts export {} --to deal",
    "claims.json": "contracts score c.contracts {}",
    "t.trace": "contracts infer {}",
    "t.dtrace": "contracts infer --dtrace {}",
}
COMPANIONS = {
    "t.atl": f"{MODULE}rule R {{ from a : A!N to b : B!N (inner <- a.inner) }}",
    "a.ecore": ecore("A", "N = inner: N* owns, words: String*"),
    "m.xmi": "<N/>",
    "patterns.xml": (INFUSE / "patterns.xml").read_text("utf-8"),
    "b.py": "def yes(): return True",
    "d": "",
    "c.contracts": "holdtrue contracts 1\n[m:f]\npre x",
}


def each(count, text, separator="\n"):
    return separator.join(text.replace("@", str(number)) for number in range(count))


def nested(depth, opening, core, closing):
    return opening * depth + core + closing * depth


def dot(body):
    return f"digraph {{ 0; z [bad=true]; {body} }}"


def guard(text):
    return dot(f'0 -> z [label="{text}"]')


def helper(body):
    return f"{MODULE}helper def: h : OclAny = {body};"


def package(body):
    return ecore("A", "N = inner: N* owns").replace("</ecore:EPackage>", f"{body}</ecore:EPackage>")


def heirs(count):
    return ecore("A", "N = inner: N* owns\nC0 =\n" + "\n".join(f"C{n + 1} < C{n} =" for n in range(count)))


def infuse_rule(formula):
    return f"<rules><rule><id>r</id><formula>{formula}</formula></rule></rules>"


def rule(body):
    return f"from holdtrue import *\ns = source('s')\n@rule\ndef r():\n    return all({body} for a in s)"


def contract(line):
    return f"holdtrue contracts 1\n[m:f]\n{line}"


def trace(lines):
    return f'{{"holdtrue":"trace","version":1}}\n{lines}\n'


def outcome(name, content, **settings):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    for file, text in (COMPANIONS | {name: content}).items():
        Path(file).write_bytes(text if isinstance(text, bytes) else text.encode())
    arguments = command(*COMMANDS[name].format(name).split())
    done = subprocess.run(arguments, capture_output=True, env=os.environ | settings, preexec_fn=cap, check=False)
    errors = done.stderr.decode()
    assert done.returncode in (0, 1, 2), errors[-2000:]
    assert not any(sign in errors for sign in ("Traceback", "RecursionError", "out of memory"))
    assert len(errors) < 5000
    return errors


def cases(table):
    return pytest.mark.parametrize(("name", "content", "words"), table.values(), ids=table)


DEEP, LONG = 100_000, 100_000
TOO_DEEP = {
    "subgraphs": ("m.dot", lambda: dot(nested(DEEP, "{", "a", "}")), "more than 1,000 levels"),
    "guard": ("m.dot", lambda: guard("not " * 2000 + "a"), "m.dot:1: error: the expression has more than 100 levels"),
    "scxml": ("m.scxml", lambda: nested(DEEP, "<scxml>", "", "</scxml>"), "more than 1,000 levels"),
    "xmi": ("m.xmi", lambda: f"<N>{nested(DEEP, '<inner>', '', '</inner>')}</N>", "more than 1,000 levels"),
    "packages": ("a.ecore", lambda: package(nested(5000, '<eSubpackages name="p">', "", "</eSubpackages>")), "levels"),
    "inheritance": ("a.ecore", lambda: heirs(DEEP // 10), "the inheritance of C1000 has more than 1,000 levels"),
    "brackets": ("t.atl", lambda: helper(nested(DEEP, "(", "1", ")")), "more than 1,000 levels"),
    "collections": ("t.atl", lambda: helper(nested(9000, "Set{", "1", "}")), "more than 1,000 levels"),
    "negations": ("c.ocl", lambda: "context A!N inv: " + "not " * 9000 + "true", "more than 1,000 levels"),
    "sum": ("t.atl", lambda: helper("1" + " + 1" * 9000), "more than 1,000 levels"),
    "infuse": ("rules.xml", lambda: infuse_rule(nested(500, "<not>", '<bfunc name="yes"/>', "</not>")), "60 levels"),
    "rule": ("rules.py", lambda: rule("a.x" + " + a.x" * 100), "more than 60 levels"),
    "deeper rule": ("rules.py", lambda: rule("a.x" + " + a.x" * 2000), "nested"),
    "python": ("rules.py", lambda: rule("not " * DEEP + "a.x"), "nested too deeply for Python"),
    "cell": ("sheet.csv", lambda: "id,invariant\nR," + nested(5000, "(", "a", ")"), "more than 100 levels"),
    "contract": ("c.contracts", lambda: contract("pre " + "-" * 9000 + "x"), "more than 100 levels"),
    "constant": ("c.contracts", lambda: contract("const A = " + "-" * 9000 + "1"), "a literal"),
    "claims": ("claims.json", lambda: '{"x": ' + nested(DEEP, "[", "", "]") + "}", "nested too deeply"),
    "trace": ("t.trace", lambda: trace(f'["call","m:f","",{nested(DEEP, "[", "", "]")}]'), "not a line of a trace"),
}
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
TOO_LARGE = {
    "guard": ("m.dot", lambda: guard("a or " * 2_000_000 + "a"), "more than 20,000 terms"),
    "condition": (
        "m.scxml",
        lambda: f'<scxml><state id="0"><transition cond="{"a||" * 2_000_000}a"/></state></scxml>',
        "more than 20,000 terms",
    ),
    "cell": ("sheet.csv", lambda: "id,invariant\nR," + "a|" * 50_000 + "a", "more than 20,000 terms"),
    "contract": ("c.contracts", lambda: contract("pre " + "a or " * 2_000_000 + "a"), "more than 20,000 terms"),
    "helper": ("t.atl", lambda: helper("Set{" + "1, " * 5_000_000 + "1}"), "more than 20,000 terms"),
    "iterators": ("t.atl", lambda: helper("Set{1}" + "->forAll(x, y | true)" * 50), "more than 20,000 terms"),
    "rule": ("rules.py", lambda: rule(each(20_000, "a.x != @", " or ")), "more than 20,000 terms"),
    "edges": ("m.dot", lambda: dot(f"{{{each(9000, 'a@')}}} -> {{{each(9000, 'b@')}}}"), "more than 5,000,000 parts"),
    "states": ("m.aut", lambda: "des (0, 0, 999999999999)", "more than 5,000,000 parts"),
    "line": ("m", lambda: "x" * (65 << 20), "m:1: error: the line has more than 67,108,864"),
    "archive": ("t.dtrace", lambda: gzip.compress(b"x" * (1 << 20)) * 5000, "the line has more than 67,108,864"),
    "record": ("t.dtrace", lambda: gzip.compress(b"x\n" * (1 << 20)) * 5000, "a record, from one blank line"),
    "entities": ("m.scxml", lambda: f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e12;</a>', "never expanded"),
    "defaults": (
        "m.xmi",
        lambda: f'<!DOCTYPE N [<!ATTLIST inner words CDATA "{"x" * LONG}">]><N>{"<inner/>" * LONG}</N>',
        "never filled in",
    ),
}
WITHIN_LIMITS = {
    "subgraphs": ("m.dot", lambda: dot(nested(1000, "{", each(LONG // 2, "s@"), "}")), ""),
    "reopened subgraph": ("m.dot", lambda: dot(each(LONG // 2, "subgraph c { s@ }")), ""),
    "node defaults": ("m.dot", lambda: dot(each(LONG // 2, "node [a@=1]; s@")), ""),
    "joined strings": ("m.dot", lambda: dot(each(3 * LONG, '"abcdefgh@"', "+")), ""),
    "html comments": ("m.dot", lambda: dot(f"0 -> z [label=<{'<!--a>' * LONG}>]"), "never closed"),
    "quotes": ("m.dot", lambda: guard("'\\" * LONG + " "), ""),
    "long string": ("m.dot", lambda: guard(f"m == 'é{'x' * 10_000_000}'"), ""),
    "blank lines": ("m", lambda: "\n" * 5 * LONG + dot(""), ""),
    "arrows": ("m.mmd", lambda: "stateDiagram\n0 --> z:::bad : " + "-->" * 5000 + ";" * 4000, ""),
    "directives": ("m.mmd", lambda: "stateDiagram\n" + "%%{\n" * LONG, "m.mmd:2: error: '%%{' is never closed"),
    "notes": ("m.mmd", lambda: "stateDiagram\n" + "note left of a\n" * LONG, "never closed"),
    "spaces": ("m.mmd", lambda: f"stateDiagram\nclass a{' ' * LONG}b{' ' * LONG}!", "cannot read"),
    "packages": ("a.ecore", lambda: package(nested(900, '<eSubpackages name="p">', "", "</eSubpackages>")), ""),
    "features": ("a.ecore", lambda: ecore("A", f"N = inner: N* owns, {each(LONG // 2, 'f@: Int', ', ')}"), ""),
    "inheritance": ("a.ecore", lambda: heirs(900), ""),
    "xmi": ("m.xmi", lambda: f"<N>{nested(990, '<inner>', '', '</inner>')}</N>", ""),
    "values": ("m.xmi", lambda: f"<N>{each(LONG, '<words>w@</words>')}</N>", ""),
    "sum": ("t.atl", lambda: helper("1" + " + 1" * 990), ""),
    "long name": ("sheet.csv", lambda: f"id,invariant\nR,{'n' * LONG}", ""),
    "constants": ("c.contracts", lambda: contract(each(LONG, "const A@ = @")), ""),
    "unclosed strings": ("c.contracts", lambda: contract("pre " + "'\\" * LONG), "unterminated string"),
    "trailing spaces": ("t.dtrace", lambda: f"# \n#{' ' * 5 * LONG}x\n\n", "no call was recorded"),
    "warnings": ("t.trace", lambda: trace(each(LONG, '["warning","w@"]')), "no call was recorded"),
}


@cases(TOO_DEEP)
def test_deep_input_is_refused(name, content, words, folder):
    assert words in outcome(name, content())


@cases(TOO_DEEP)
def test_deep_input_under_a_raised_limit(name, content, words, folder):
    assert "1,000 levels" not in outcome(name, content(), **RAISED)


@cases(TOO_LARGE)
def test_large_input_is_refused(name, content, words, folder):
    assert words in outcome(name, content())


@cases(WITHIN_LIMITS)
def test_input_within_the_limits_is_read(name, content, words, folder):
    errors = outcome(name, content())
    assert words in errors if words else "error" not in errors


@pytest.mark.parametrize(
    ("variable", "name", "content"),
    [
        ("HOLDTRUE_MAX_LINE", "t.trace", trace(f'["warning","{"x" * 300}"]')),
        ("HOLDTRUE_MAX_NESTING", "m.dot", dot(nested(300, "{", "a", "}"))),
        ("HOLDTRUE_MAX_FORMULA", "c.ocl", "context A!N inv: " + "true and " * 200 + "true"),
        ("HOLDTRUE_MAX_UNPACKED", "t.dtrace", gzip.compress(b"\n" * 300)),
        ("HOLDTRUE_MAX_UNPACKED", "m.dot", dot("\n" * 300)),
        ("HOLDTRUE_MAX_MODEL", "m.mmd", "stateDiagram\nz:::bad\n" + each(300, "@ --> z")),
        ("HOLDTRUE_MAX_MODEL", "m.xmi", f"<N>{'<inner/>' * 300}</N>"),
    ],
    ids=lambda value: value if len(value) < 25 and isinstance(value, str) else "",
)
def test_a_limit_can_be_set(variable, name, content, folder):
    assert f"set {variable} to a higher number" in outcome(name, content, **{variable: "200"})
    assert variable not in outcome(name, content, **{variable: "2000"})
