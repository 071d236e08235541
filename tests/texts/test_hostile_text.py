"""Names, descriptions and values stay text in every output of every command."""

import ast
import csv
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import pytest

from holdtrue.report.terminal import Style, guarded, table
from tests.report.browser import embedded
from tests.report.support import junit_cases, sarif_run
from tests.support import check, one_rule
from tests.transform.support import arguments, write, xmi

# A line that begins with INJECTED has broken out. XML cannot hold an escape, so it gets the one-byte form alone.
MILD = "=x;@y[a](b)\x9b2J\u202e\"'\\*/]]></script><b>&lt;%%{|`$(id)[red]??/=1\u2028\nINJECTED"
HOSTILE = f"{MILD}\x1b[31m\x1b]0;title\x07\x08\rINJECTED"
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x80-\x9f\u2028\u202e]|^INJECTED", re.MULTILINE)
FILE = "f\x1b[31m\nINJECTED"


def write_csv(name, *rows):
    with open(name, "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)


def rules_and_data():
    Path(f"{FILE}.py").write_text(
        f"from holdtrue import *\ns = source('s', time='n')\ndef fails(value): raise ValueError({HOSTILE!r})\n"
        f"@rule(name={HOSTILE!r})\ndef one():\n    {HOSTILE!r}\n    return all(a[{MILD!r}] != {HOSTILE!r} for a in s)\n"
        f"@rule(name={MILD!r})\ndef two():\n    return all(fails(a.n) for a in s)\n",
        "utf-8",
    )
    Path(f"{FILE}.jsonl").write_text(json.dumps({MILD: HOSTILE, "n": 1}), "utf-8")
    Path("raises.py").write_text(f"raise ValueError({HOSTILE!r})", "utf-8")
    return {"RULES": [f"{FILE}.py", f"{FILE}.jsonl"], "DATA": [f"{FILE}.jsonl"]}


def model():
    name, text = (each.replace("\\", "").replace('"', '\\"') for each in (HOSTILE, f"m == {HOSTILE!r}"))
    body = f'__start0 -> "a{name}"; "a{name}" -> "b{name}" [label="{name}"]; "b{name}" [bad=true]'
    Path(f"{FILE}.dot").write_text(f'digraph {{ {body}; "a{name}" -> "c{name}" [label="{text}"] }}', "utf-8")
    return {"MODEL": [f"{FILE}.dot"]}


def sheet():
    mode = f"mode == {HOSTILE!r}"
    rows = [(f"A{HOSTILE}", HOSTILE, mode, "b", 1), (f"B{HOSTILE}", HOSTILE, mode, "not b", 1)]
    write_csv(f"{FILE}.csv", ("id", "description", "trigger", "invariant", HOSTILE), *rows)
    write_csv("one.csv", ("id", "description", "trigger", "invariant"), rows[0][:4])
    write_csv(f"{FILE}.log.csv", ("mode", "b"), (HOSTILE, 0))
    return {"SHEET": [f"{FILE}.csv"], "LOG": [f"{FILE}.log.csv"]}


def contracts():
    def call(value):
        return ["call", "m:C.f", HOSTILE, ["m:C", True, {"s": value}, {}, None, value, None]]

    head = [{"holdtrue": "trace", "version": 1}, ["module", "m", {"K": HOSTILE}], ["class", "m:C", ["m:C"]]]
    head += [["warning", HOSTILE], ["function", "m:C.f", FILE, 1, True, False, "def f(self): return self.s"]]
    for name, value in (("trace", HOSTILE), ("other", MILD)):
        Path(name).write_text("".join(f"{json.dumps(line)}\n" for line in (*head, *[call(value)] * 30)), "utf-8")
    saved = f"[m:C]\ntypes self.s: str\ninvariant self.s == {HOSTILE!r}\n[m:C.f]\ntypes self.s: str\n"
    saved += f"post old(self.s) != {MILD + 'old(len(y))'!r}"
    Path(FILE).write_text(f"holdtrue contracts 1\n{saved}", "utf-8")
    return {"SAVED": [FILE], "TEST": [f"self.s == {HOSTILE!r}"]}


def transformation():
    text = MILD.replace("\\", "\\\\").replace("'", "\\'")
    name = HOSTILE.replace('"', "").replace("\n", "").replace("\r", "")
    rule = f"rule \"{name}\" {{ from b : A!Box to n : B!Bin (name <- b.name, tags <- Sequence{{'{text}'}}) }}"
    write(Path(), rule, f"context B!Bin inv \"{name}\": self.name <> '{text}'")
    return {"ATL": arguments(Path()), "XMI": [xmi(Path(), f"<Box name={quoteattr(MILD)}/>")]}


def infuse():
    formula = f'<forall var={quoteattr(MILD)} in="p"><bfunc name="no"><param var={quoteattr(MILD)}/></bfunc></forall>'
    rule = f"<rule><id>{quoteattr(MILD)}</id><formula>{formula}</formula></rule>"
    Path("r.xml").write_text(f"<rules>{rule}{rule}</rules>".replace("]]>", "]]&gt;"), "utf-8")
    Path("p.xml").write_text("<patterns><pattern><id>p</id></pattern></patterns>", "utf-8")
    Path("b.py").write_text("def no(a): return False", "utf-8")
    change = {"changeType": "+", "patternId": "p", "context": {"contextId": "ctx_1", "fields": {}}}
    Path("d").write_text(json.dumps(change), "utf-8")
    return {"FILES": ["-rules", "r.xml", "-patterns", "p.xml", "-bfuncs", "b.py", "-data", "d"]}


def text(output):
    pass


def json_lines(output):
    assert all(json.loads(line.removesuffix(",")) for line in output.splitlines() if line not in "[]")


def graphviz(output):
    outside = re.sub(r'"(?:[^"\\\n]|\\.)*"', "", output)
    assert not re.search('INJECTED|"', outside)


def mermaid(output):
    labels = re.findall(r'"(.*?)"', output)
    assert not re.search("[<>`|]|%%", "".join(labels).replace("<br/>", ""))
    assert "INJECTED" not in re.sub(r'".*?"|%% [^{\n]*$', "", output, flags=re.MULTILINE)


def xml(output):
    assert all(element.tag != "b" for element in ElementTree.fromstring(output).iter())


def junit(output):
    xml(output)
    assert junit_cases(output)


def sarif(output):
    assert not re.search(r"(?<!\\)\]\(", "".join(result["message"]["text"] for result in sarif_run(output)["results"]))


def spreadsheet(output):
    for separator in ",;":
        rows = list(csv.reader(output.splitlines(), delimiter=separator))
        assert not [cell for row in rows for cell in row if cell.strip(' "').startswith(tuple("=+-@"))]
    assert len({len(row) for row in csv.reader(output.splitlines())}) == 1


def page(output):
    """tests/report/test_html.py also opens these in a browser."""
    assert output.count("<b>") == 1
    assert output.count("</script>") == output.count("<script ")


def python(output):
    constants = [node.value for node in ast.walk(ast.parse(output)) if isinstance(node, ast.Constant)]
    assert any("\x1b[31m" in str(constant) for constant in constants)
    assert "OLD.len_y" not in output


def c(output):
    code = re.sub(r'/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', "", output)
    assert not re.search(r"\bINJECTED|\?\?", code)
    if shutil.which("cc"):
        subprocess.run(["cc", "-std=c99", "-Werror", "-fsyntax-only", "-xc", "-"], input=output.encode(), check=True)


def smv(output):
    assert re.fullmatch(r"[\w\s:;=()!&|>-]*", re.sub("--.*", "", output), re.ASCII)


def ltl(output):
    assert re.fullmatch(r"[\w\s()!&|<>-]*", re.sub(r'/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', "", output), re.ASCII)


REPORTS = [
    (rules_and_data, "check RULES"),
    (rules_and_data, "check RULES --plan"),
    (rules_and_data, "explain RULES --rule NAME"),
    (rules_and_data, "inspect DATA"),
    (model, "reach check MODEL"),
    (model, "reach compile MODEL"),
    (sheet, "requirements check SHEET --pairs"),
    (sheet, "requirements check SHEET --method paper"),
    (sheet, "requirements check one.csv --witnesses"),
    (sheet, "requirements monitor SHEET LOG"),
    (contracts, "contracts infer trace --all"),
    (contracts, "contracts check SAVED other"),
    (contracts, "contracts score SAVED SAVED"),
    (transformation, "transform run ATL XMI -o out.xmi"),
    (transformation, "transform verify ATL --subgoals"),
]
WITHOUT_FLAWS = (
    *("check RULES --plan", "inspect DATA", "reach compile MODEL", "requirements check one.csv --witnesses"),
    *("contracts infer trace", "contracts score SAVED SAVED"),
)
OUTPUTS = [
    *((files, command, text) for files, command in REPORTS),
    *((files, f"{command} --format jsonl", json_lines) for files, command in REPORTS),
    *((files, f"{command} --format csv", spreadsheet) for files, command in REPORTS),
    *((files, f"{command} --format junit", junit) for files, command in REPORTS if "--plan" not in command),
    *((files, f"{command} --format sarif", sarif) for files, command in REPORTS if command not in WITHOUT_FLAWS),
    *((files, f"{command} --format html", page) for files, command in REPORTS),
    (rules_and_data, "check RULES --format json", json_lines),
    (rules_and_data, "check RULES --state kept", text),
    (rules_and_data, "explain RULES --rule NAME --format dot", graphviz),
    (rules_and_data, "explain RULES --rule NAME --format mermaid", mermaid),
    (model, "reach compile MODEL --format python", python),
    (model, "reach compile MODEL --format c", c),
    (model, "reach draw MODEL", graphviz),
    (model, "reach draw MODEL --format mermaid", mermaid),
    pytest.param(
        model, "reach draw MODEL --format svg", xml, marks=pytest.mark.skipif(not shutil.which("dot"), reason="no dot")
    ),
    (sheet, "requirements export SHEET --to smv", smv),
    (sheet, "requirements export SHEET --to ltl", ltl),
    (contracts, "contracts infer trace --all --save - -o out", text),
    (contracts, "contracts export SAVED --to icontract", python),
    (contracts, "contracts export SAVED --to deal", python),
    (contracts, "contracts export SAVED --to dot --state-test TEST", graphviz),
    (transformation, "transform run ATL XMI", xml),
    (infuse, "infuse -mode offline -approach INFUSE -datatype change FILES -incs -", text),
]
ERRORS = [
    (rules_and_data, "check raises.py"),
    (rules_and_data, "check RULES --rule nothing"),
    (rules_and_data, "check NAME"),
    (model, "reach check MODEL --from NAME"),
    (model, "reach check MODEL NAME"),
    (model, "reach draw MODEL - MILD"),
    (sheet, "requirements check SHEET --assume NAME"),
    (contracts, "contracts score SAVED trace"),
]


def run(holdtrue, files, command):
    words = files() | {"NAME": [HOSTILE], "MILD": [MILD.replace("\n", "")]}
    status, output, errors = holdtrue(*(each for word in command.split() for each in words.get(word, [word])))
    output = output.replace("\r\n", "\n") if "--format csv" in command else output
    assert not ACTIVE.search(output.replace("\n", "") if output.startswith("<?xml") else output)
    assert not ACTIVE.search(errors)
    return status, output, errors


@pytest.mark.parametrize(("files", "command", "check_syntax"), OUTPUTS)
def test_output(files, command, check_syntax, folder, holdtrue):
    _, output, errors = run(holdtrue, files, command)
    unpacked = json.dumps(embedded(output), ensure_ascii=False)
    assert not ACTIVE.search(unpacked)
    assert "INJECTED" in output + unpacked, errors
    check_syntax(output)


@pytest.mark.parametrize(("files", "command"), ERRORS)
def test_errors(files, command, folder, holdtrue):
    assert run(holdtrue, files, command)[0] == 2


@pytest.mark.parametrize(("files", "command"), [REPORTS[index] for index in (0, 4, 6, 11, 13)])
def test_a_baseline(files, command, folder, holdtrue):
    run(holdtrue, files, f"{command} --baseline known --update-baseline")
    written = Path("known").read_text("utf-8")
    assert "INJECTED" in written
    assert not ACTIVE.search(written)
    assert re.search("0 new violations, [1-9] known, 0 gone", run(holdtrue, files, f"{command} --baseline known")[1])


def test_the_repr_of_a_result(folder):
    Path(f"{FILE}.csv").write_bytes(b"x\ncaf\xe9\n")
    shown = repr(check(one_rule("all(r.x != '' for r in s)"), f"{FILE}.csv"))
    assert "Windows-1252" in shown
    assert not ACTIVE.search(shown)


def test_a_starter_file(folder, holdtrue):
    write_csv(f"{FILE}.csv", (HOSTILE, f'"""{MILD}'), (1, HOSTILE), (2, HOSTILE))
    holdtrue("inspect", f"{FILE}.csv", "--starter", "rules.py")
    written = Path("rules.py").read_text("utf-8")
    assert not ACTIVE.search(written)
    python(written)
    assert holdtrue("check", "rules.py", f"{FILE}.csv")[0] == 0


@pytest.mark.parametrize("name", ["a b='1'", "a><b", "xmlns", "1a"])
def test_a_feature_whose_name_is_not_xml(name, folder, holdtrue):
    write(folder, "rule R { from b : A!Box to n : B!Bin (name <- 'x') }")
    for file, old, new in (("target.ecore", '"name"', quoteattr(name)), ("transform.atl", "name <-", f'"{name}" <-')):
        Path(file).write_text(Path(file).read_text("utf-8").replace(old, new), "utf-8")
    status, output, _ = holdtrue("transform", "run", *arguments(folder), xmi(folder, "<Box/>"))
    assert (status, output) == (2, "")


def test_only_our_own_colours_pass_the_guard():
    coloured = Style(colour=True).verdict("a\x1b[32m", "violated")
    assert guarded(f"{coloured}\x1b[2J") == "\x1b[31m\x1b[1ma\\x1b[32m\x1b[0m\\x1b[2J"


def test_columns_line_up_in_any_script():
    assert list(table([["门", "1"], ["e\u0301", "2"], ["\x07", "3"]])) == ["门    1", "e\u0301     2", "\\x07  3"]
