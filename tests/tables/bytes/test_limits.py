"""Past a limit the refusal is quick and clear. Below it, what streams has no bound."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.support import run_process
from tests.tables import forms

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("folder", "files")
MEGABYTE = 1 << 20
OF_VALUES = ["check rules.py", "reach check model.dot", "requirements monitor sheet.csv", "inspect"]
COMMANDS = [*OF_VALUES, "requirements check"]


@pytest.fixture
def files(folder):
    rules = 'from holdtrue import *\ns = source("s")\n@rule\ndef r():\n    return all(r.x > 0 for r in s)\n'
    Path("rules.py").write_text(rules)
    Path("model.dot").write_text('digraph { __start0 -> s; b [bad=true]; s -> b [label="x < 1"] }')
    Path("sheet.csv").write_text("id,invariant\nR,x > 0\n")


def packed(name, *parts):
    """Each part is some bytes and a count. Members of gzip add up, so a huge file costs little to make."""
    Path(name).write_bytes(b"".join(gzip.compress(content) * count for content, count in parts))
    return name


def capped(command, file):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2000 * MEGABYTE,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (45, 45))

    done = run_process(*command.split(), file, preexec_fn=cap, text=True)
    return done.returncode, done.stdout, done.stderr


def workbook_with(member, content):
    stream = io.BytesIO()
    clean = zipfile.ZipFile(io.BytesIO(forms.workbook()([["x", "trigger"], ["1", "a"]])[1]))
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as book:
        for name in clean.namelist():
            book.writestr(name, content(clean.read(name)) if name.endswith(member) else clean.read(name))
    Path("a.xlsx").write_bytes(stream.getvalue())
    return "a.xlsx"


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("above", [0, 50])
def test_a_long_line(command, above, holdtrue, monkeypatch):
    rows = "".join(f"R{n},1,a,\n" for n in range(above))
    Path("a.csv").write_text(f"id,x,trigger,description\n{rows}R,1,a,{'n' * 994}\n")
    monkeypatch.setenv("HOLDTRUE_MAX_LINE", "999")
    status, _, err = holdtrue(*command.split(), "a.csv")
    assert (status, err.splitlines()[0]) == (2, f"a.csv:{above + 2}: error: the line has more than 999 bytes")
    monkeypatch.setenv("HOLDTRUE_MAX_LINE", "1000")
    assert holdtrue(*command.split(), "a.csv")[0] == 0


@pytest.mark.usefixtures("form")
@pytest.mark.parametrize("command", OF_VALUES[:3])
@pytest.mark.parametrize(("name", "around"), [("a.jsonl", '{"x":1}\n%s\n'), ("a.json", '[{"x":1},\n%s]')])
def test_deep_json(command, name, around, holdtrue, monkeypatch):
    Path(name).write_text(around % ('{"x":0,"s":"[[[","n":' + "[" * 9 + "]" * 9 + "}"))
    monkeypatch.setenv("HOLDTRUE_MAX_NESTING", "9")
    status, _, err = holdtrue(*command.split(), name)
    assert (status, f"{name}:2" in err, "HOLDTRUE_MAX_NESTING" in err) == (2, True, True)
    monkeypatch.setenv("HOLDTRUE_MAX_NESTING", "10")
    assert holdtrue(*command.split(), name)[0] == 1


@pytest.mark.parametrize("command", [*OF_VALUES, "check rules.py --format=json"])
@pytest.mark.parametrize("depth", [200, 201, 900])
def test_the_depth_that_python_can_follow(command, depth, holdtrue, form):
    Path("a.jsonl").write_text('{"x":0,"n":' + '{"n":' * (depth - 1) + "1" + "}" * depth)
    status, out, err = holdtrue(*command.split(), "a.jsonl")
    assert ("more than 200 levels" in out + err, status > 1) == (depth > 200, depth > 200)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_workbook_that_unpacks_to_too_much(command, holdtrue, monkeypatch):
    name = workbook_with("sheet2.xml", lambda xml: xml + b" " * MEGABYTE)
    assert holdtrue(*command.split(), name)[0] == 0
    monkeypatch.setenv("HOLDTRUE_MAX_UNPACKED", str(MEGABYTE))
    assert "HOLDTRUE_MAX_UNPACKED" in holdtrue(*command.split(), name)[2]


def test_gzip_has_a_bound_only_where_it_is_held_whole(holdtrue, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_MAX_UNPACKED", "1000")
    table = packed("a.csv.gz", (b"x,trigger\n", 1), (b"1,a\n" * 1000, 1))
    assert [holdtrue(*command.split(), table)[0] for command in OF_VALUES] == [0] * 4
    assert "HOLDTRUE_MAX_UNPACKED" in holdtrue("requirements", "check", table)[2]
    assert "HOLDTRUE_MAX_UNPACKED" in holdtrue("inspect", packed("a.parquet.gz", (b"PAR1\x15" * 1000, 1)))[2]


def test_a_cell_far_away_costs_nothing(holdtrue):
    far = b'<row r="100000"><c r="XFD100000"><v>1</v></c></row></sheetData>'
    name = workbook_with("sheet2.xml", lambda xml: xml.replace(b"</sheetData>", far))
    status, out, _ = holdtrue("check", "rules.py", name, "--format=json")
    assert (status, json.loads(out)[-1]["evidence"]["records"]) == (0, 1)


def endless(start, filler):
    """Eight gigabytes, once unpacked."""
    return lambda: packed("a.gz", (start, 1), (filler * (8 * MEGABYTE // len(filler)), 1000))


def workbook_that_claims_four_gigabytes():
    content = bytearray(Path(workbook_with("", bytes)).read_bytes())
    size = content.index(b"PK\x01\x02") + 24
    content[size : size + 4] = (4000 * MEGABYTE).to_bytes(4, "little")
    Path("a.xlsx").write_bytes(content)
    return "a.xlsx"


HUGE = {
    "one line": (endless(b"", b"x"), "HOLDTRUE_MAX_LINE"),
    "one line in UTF-16": (endless("x\n".encode("utf-16"), b"1\0"), "HOLDTRUE_MAX_LINE"),
    "a late line": (endless(b"x,y\n" + b"1,2\n" * 50_000, b"1,"), "a.gz:50002: error: the line has more than"),
    "a quote that stays open": (
        endless(b'x,y\n1,2\n1,"', b"1,a rather longer note\n"),
        "a.gz:3: error: a quote is not",
    ),
    "a line of JSON": (endless(b'{"x":1}\n' * 9 + b'{"x":"', b"a"), "a.gz:10: error: the line has more than"),
    "an item of an array": (endless(b'[{"x":"', b"a"), "HOLDTRUE_MAX_LINE"),
    "brackets in an array": (endless(b'[{"x":', b"["), "HOLDTRUE_MAX_NESTING"),
    "brackets in a line": (lambda: packed("a.gz", (b'{"x":', 1), (b"[" * MEGABYTE, 50)), "HOLDTRUE_MAX_NESTING"),
    "a workbook": (workbook_that_claims_four_gigabytes, "HOLDTRUE_MAX_UNPACKED"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HUGE)
def test_the_refusal_is_quick_and_small(name):
    make, says = HUGE[name]
    status, _, err = capped("check rules.py", make())
    assert (status, says in err) == (2, True), err


@pytest.mark.slow
def test_a_large_gzip_streams_in_less_memory_than_its_size():
    name = packed("a.csv.gz", (b"x,note\n", 1), ((b"1," + b"n" * 1021 + b"\n") * 8192, 300))
    status, out, err = capped("reach check model.dot", name)
    assert (status, "2,457,600 rows" in out) == (0, True), err


def test_a_deep_field_is_read_in_machine_code_too(holdtrue):
    Path("a.jsonl").write_text('{"n":' * 60 + "1" + "}" * 60)
    rule = f"all(r{'.n' * 60} > 1 for r in s)"
    Path("deep.py").write_text(f"from holdtrue import *\ns = source('s')\n@rule\ndef deep():\n    return {rule}\n")
    assert holdtrue("check", "deep.py", "a.jsonl", "--compile=always")[0] == 1
