"""A file as people save it gives the findings of the clean file, in every command that reads tables."""

import csv
import json
from pathlib import Path

import pytest

from tests.tables import forms

pytestmark = pytest.mark.usefixtures("folder")
VALUES = """time,pump,level,count,running,spare,note
2025-03-10T00:30:00.250Z,Süd,21.5,1200,true,1.5,"two
lines"
2025-03-11T12:00:00Z,Nord,1234.25,5,false,,"a, b; c"
2025-03-12T09:05:07.005Z,Süd,-3.5,12000,true,,plain
2025-03-13T18:00:00Z,Nord,0.125,7,true,2.0,"say ""hi\"""
"""
SHEET = """id,trigger,invariant,final,description
R1,running,level > 0.5,false,"Über, or
under"
R2,running and count > 1000,level < -1.5,false,low; very
R3,pump == 'Nord',running,false,x
"""
RULES = """
from holdtrue import rule, source
pumps = source("pumps", time="time", {options})
@rule
def steady():
    return all(r.running and r.level > 0.2 and r.pump != "Süd" and r.count * r.spare > 0 for r in pumps)
"""
MODEL = """digraph { __start0 -> s; dry [bad=true]; busy [bad=true]
s -> dry [label="running and level < 0.2"]; s -> busy [label="count >= 1200 and pump == 'Süd' or level == 1234.25"] }
"""
OF_LOGS = forms.OF_ANY_TABLE | forms.OF_VALUES
# Each command, with its table, the forms that apply, and what the clean file gives.
COMMANDS = {
    "check rules.py {}": (VALUES, OF_LOGS | forms.OF_TIMES, ["violation steady"] * 4),
    "check typed.py {}": (VALUES, forms.WHERE_A_BOOLEAN_IS_REQUIRED, ["violation steady"] * 4),
    "requirements check {} --only conflict": (SHEET, forms.OF_ANY_TABLE, ["conflict R1 R2"]),
    "requirements monitor sheet.csv {}": (
        VALUES,
        OF_LOGS | forms.OF_TIMES | forms.WHERE_A_BOOLEAN_IS_REQUIRED,
        ["violation R2", "violation R3", "violation R1", "violation R2"],
    ),
    "reach check model.dot {} --every-row": (
        VALUES,
        OF_LOGS | forms.WHERE_A_BOOLEAN_IS_REQUIRED,
        ["reachable busy", "reachable busy", "reachable busy", "reachable dry", "reachable dry"],
    ),
}


@pytest.fixture
def findings(holdtrue):
    files = {"sheet.csv": SHEET, "model.dot": MODEL}
    files |= {"rules.py": RULES.format(options=""), "typed.py": RULES.format(options='types={"running": bool}')}
    for name, content in files.items():
        Path(name).write_text(content, "utf-8")

    def run(command, form, *options):
        name, content = form(list(csv.reader(COMMANDS[command][0].splitlines(keepends=True))))
        Path(name).write_bytes(content)
        status, out, err = holdtrue(*command.format(name).split(), "--format=jsonl", *options)
        assert status == 1, err
        return [json.loads(line, object_hook=without_places) for line in out.splitlines()]

    return run


def without_places(found):
    """A column that nothing reads keeps its name as the file spells it."""
    return {key.lower(): value for key, value in found.items() if key not in ("location", "file", "line", "warnings")}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_clean_file(command, findings):
    found = [" ".join([each["kind"], *each["subjects"]]) for each in findings(command, forms.CLEAN)[:-1]]
    assert found == COMMANDS[command][2]


@pytest.mark.parametrize(("command", "name"), [(c, name) for c, (_, names, _) in COMMANDS.items() for name in names])
def test_each_form(command, name, findings, request):
    form, expected = COMMANDS[command][1][name], findings(command, forms.CLEAN)
    assert findings(command, form) == expected
    request.getfixturevalue("small_batches")
    assert findings(command, form) == expected


@pytest.mark.parametrize("command", [name for name in COMMANDS if "typed" not in name])
def test_another_encoding_can_be_named(command, findings):
    expected = findings(command, forms.CLEAN)
    Path("sheet.csv").write_text(SHEET, "utf-8-sig")
    assert findings(command, forms.saved(encoding="cp850"), "--encoding", "cp850") == expected


@pytest.mark.parametrize("command", [name for name in COMMANDS if "typed" not in name and "--only" not in name])
def test_what_cannot_be_found_out_can_be_said(command, findings, holdtrue):
    expected = findings(command, forms.CLEAN)
    assert findings(command, forms.saved(separator="~"), "--separator", "~") == expected
    old_table_above = forms.saved(lambda rows: [*rows[:2], *rows])
    assert findings(command, old_table_above, "--header-row", "4") == expected

    def twice(rows):
        return forms.workbook(others=rows[:2])(rows)

    option = "--trace-worksheet" if "monitor" in command else "--worksheet"
    assert findings(command, twice, option, "Table") == expected
    status, _, err = holdtrue(*command.format("table.xlsx").split())
    assert (status, "'Sheet', 'Table'" in err, f"{option} NAME" in err) == (2, True, True)


@pytest.mark.parametrize(("unit", "size"), [("ms", 1000), ("us", 10**6), ("ns", 10**9)])
def test_units_since_1970(unit, size, findings):
    command = "check rules.py {}"
    expected = findings(command, forms.CLEAN)
    Path("rules.py").write_text(RULES.format(options=f"unit={unit!r}"), "utf-8")
    millis = forms.times(lambda time: str(round((time - time.replace(1970, 1, 1, 0, 0, 0, 0)).total_seconds() * 1000)))
    form = forms.saved(
        lambda rows: forms.cells(r"\d{13}", lambda cell: cell + "0" * (len(str(size)) - 4))(millis(rows))
    )
    assert findings(command, form) == expected


def test_full_width_letters_name_the_same_signal(findings):
    command = "requirements check {} --only conflict"
    wide = forms.saved(forms.cells("level > 0.5", lambda cell: cell.replace("l", "\N{FULLWIDTH LATIN SMALL LETTER L}")))
    assert [each["subjects"] for each in findings(command, wide)[:-1]] == [["R1", "R2"]]
