"""`holdtrue reach` as its users see it."""

import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from tests.support import ROOT

HOSTILE_NAME = '"]; <script>\\N &amp; `x` |'


@pytest.fixture
def reach(holdtrue, folder):
    shutil.copytree(ROOT / "examples" / "reach", folder, dirs_exist_ok=True)
    return lambda line: holdtrue("reach", *shlex.split(line))


@pytest.fixture
def hostile(folder):
    (folder / "m.aut").write_text(f'des (0, 1, 2)\n(0, "{HOSTILE_NAME}", 1)')


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("check drone.dot flight.csv", 1, ""),
        ("check drone.dot forecast.csv --meaning reliability --threshold 0.2", 0, ""),
        ("check drone.dot forecast.csv --meaning reliability --threshold 0.1 --max-nodes 1", 3, ""),
        ("check drone.dot flight.csv --engine circuit --max-gates 2", 1, "so the batch engine answered"),
        ("check drone.dot --from cruse", 2, "did you mean 'cruise'?"),
        ("check nowhere.dot", 2, "nowhere.dot: error: cannot read the file"),
        ("check drone.dot flight.csv -o flight.csv", 2, "would be lost"),
        ("compile drone.dot --max-gates 2", 3, ""),
        ("compile drone.dot --paths --max-paths 3", 3, ""),
        ("compile drone.dot --format c --function 'f()'", 2, "cannot be the name of a function"),
        ("compile drone.dot --format c --function int", 2, "the exported code reserves it"),
        ("compile drone.dot --format python --function START", 2, "the exported code reserves it"),
        ("draw drone.dot flight.csv --row 8", 2, "there is no row 8: the values have 7 rows"),
        ("draw drone.dot -o drone.png", 2, "dot -Tpng"),
        ("draw drone.dot -o drone.dot", 2, "would be lost"),
    ],
)
def test_statuses(reach, line, status, complaint):
    got, _, errors = reach(line)
    assert (got, bool(errors)) == (status, bool(complaint))
    assert complaint in errors


def test_json_lines(reach):
    first, *_, last = map(json.loads, reach("check drone.dot flight.csv --format jsonl")[1].splitlines())
    assert first == {
        "kind": "reachable",
        "subjects": ["flyaway"],
        "message": "flyaway can be reached",
        "location": {"file": "flight.csv", "line": 5},
        "evidence": {
            "row": 4,
            "path": ["docked", "cruise", "blind", "flyaway"],
            "labels": ["armed and not charging", "not gps", "not radio and wind > 8"],
            "cut": {"radio": True},
        },
    }
    assert (last["kind"], last["evidence"]["verdict"], last["evidence"]["rows"]) == ("summary", "violated", 7)


@pytest.mark.parametrize(
    ("more", "options", "status", "complaint"),
    [
        ("done --> [*]", "", 1, ""),
        ("done --> [*]", "--bad lost", 0, ""),
        ("done --> a", "", 0, "no state is bad or final"),
        ("done --> a", "flight.csv", 3, "the values were not checked"),
    ],
)
def test_flaws_fail_a_machine_with_final_states_and_no_bad_one(reach, folder, more, options, status, complaint):
    (folder / "m.mmd").write_text(f"stateDiagram\n[*] --> a\na --> stuck\na --> done\nlost --> a\n{more}")
    got, output, errors = reach(f"check m.mmd {options} --format json")
    found = [(finding["kind"], *finding["subjects"]) for finding in json.loads(output)]
    assert (got, found) == (status, [("unreachable", "lost"), ("dead_end", "stuck"), ("summary",)])
    assert complaint in errors


def test_a_picture_shows_the_nesting(reach, folder):
    picture = reach("draw lift.scxml --bad 'ajar & moving'")[1]
    assert re.search(r'(?s)label="lift".*subgraph.*label="door".*label="ajar".*\}.*label="motor"', picture)
    assert {re.search(r'label="(.*?)"', line)[1] for line in picture.splitlines() if "penwidth=2.5" in line} == {
        "open and In('still')",
        "go",
        "together",
    }
    assert 'subgraph n2["door"]' in reach("draw lift.scxml --format mermaid")[1]


def test_advice_keeps_names_whole_and_says_when_there_is_none(reach, folder):
    names = [f"valve-number-{number}" for number in range(20)]
    edges = "".join(f's -> x [label="{name}"]' for name in names)
    (folder / "m.dot").write_text(f"digraph {{ {edges} s -> y }}")
    output = reach("check m.dot --from s --bad x --bad y")[1]
    assert set(names) <= set(re.split(r"[\s,]+", output))
    assert "    s --> y\n    no value guards this path\n" in output


def test_a_start_must_be_known(reach, folder):
    (folder / "m.dot").write_text("digraph { a -> b }")
    assert "the model has no start state" in reach("check m.dot")[2]


def test_an_export_past_the_budget_leaves_the_old_file(reach, folder):
    assert reach("compile drone.dot -o drone.py") == (0, "", "")
    exported = (folder / "drone.py").read_text()
    status, _, errors = reach("compile drone.dot -o drone.py --max-gates 2")
    assert (status, (folder / "drone.py").read_text()) == (3, exported)
    assert "def reachable(values):" in exported
    assert "more than 2 gates" in errors


def test_labels_that_are_digits_can_be_names(reach, folder):
    (folder / "m.dot").write_text("digraph { __start0 -> a; a -> b [label=0]; b [bad=true] }")
    assert "taken as constants: '0'" in reach("compile m.dot")[2]
    assert "reach['b'] = values['0']" in reach("compile m.dot --names")[1]


def test_a_picture_marks_the_path_and_what_is_off(reach):
    lines = reach("draw drone.dot flight.csv --row 6 --state-column state")[1].splitlines()

    def labels(mark):
        return {re.search(r'label="(.*?)"', line)[1] for line in lines if mark in line}

    assert labels("penwidth") == {"battery < 20", "not parachute"}
    assert labels("dashed") == {"not gps", "not radio and wind > 8", "parachute", "wind > 14"}
    assert labels("bad=true") == {"crashed", "flyaway"}


@pytest.mark.usefixtures("hostile")
def test_names_stay_inert_in_mermaid(reach):
    picture = reach("draw m.aut --bad 1 --format mermaid")[1]
    assert '  n0 ==>|"#34;]; #60;script#62;#92;N #38;amp; #96;x#96; #124;"| n1\n' in picture


@pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz is not installed")
@pytest.mark.usefixtures("hostile")
def test_names_show_as_written_in_svg(reach):
    assert reach("draw m.aut -o m.svg") == (0, "", "")
    assert HOSTILE_NAME in [text.text for text in ElementTree.parse("m.svg").iterfind(".//{*}text")]


def test_svg_without_graphviz(reach, folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "SVG needs Graphviz" in reach("draw drone.dot -o m.svg")[2]
    assert not (folder / "m.svg").exists()
