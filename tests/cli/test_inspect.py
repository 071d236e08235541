import csv
import json
import re
from pathlib import Path

import pytest

from tests.support import run_process
from tests.tables import forms
from tests.tables.bytes.test_forms import VALUES
from tests.test_manual import blocks

pytestmark = pytest.mark.usefixtures("folder")
ROWS = list(csv.reader(VALUES.splitlines(keepends=True)))


def inspected(holdtrue, *arguments):
    status, out, _ = holdtrue("inspect", *arguments, "--format=json")
    *others, summary = json.loads(out)
    return status, summary["evidence"], {f["subjects"][0]: f["evidence"] for f in others if f["kind"] == "column"}


def test_what_was_understood(holdtrue):
    def german(rows):
        return forms.times_as("%d.%m.%Y %H:%M")(forms.numbers(".", ",")(rows))

    name, content = forms.saved(german, above="Werk 7\r\n\r\n", separator=";", end="\r\n", encoding="cp1252")(ROWS)
    Path(name).write_bytes(content)
    status, summary, columns = inspected(holdtrue, name)
    layout = [summary[key] for key in ("encoding", "line_end", "separator", "header_row", "records")]
    assert (status, layout) == (0, ["windows-1252", "\r\n", ";", 3, 4])
    assert (summary["time"]["first"], summary["time"]["last"]) == ("2025-03-10T00:30:00Z", "2025-03-13T18:00:00Z")
    assert [column["type"] for column in columns.values()] == [
        "datetime",
        "str",
        "float",
        "int",
        "bool",
        "float",
        "str",
    ]
    assert (columns["spare"]["missing"], columns["count"]["highest"], columns["level"]["decimal"]) == (2, 12000, ",")


@pytest.mark.parametrize("form", (EVERY := forms.OF_ANY_TABLE | forms.OF_VALUES | forms.OF_TIMES))
def test_the_starter_holds_on_its_file(form, holdtrue):
    name, content = EVERY[form](ROWS)
    Path(name).write_bytes(content)
    status, summary, columns = inspected(holdtrue, name, "--starter", "rules.py")
    assert (status, summary["records"], len(columns), summary["time"]["last"]) == (0, 4, 7, "2025-03-13T18:00:00Z")
    status, out, _ = holdtrue("check", "rules.py", name)
    assert (status, out.splitlines()[-1]) == (0, "0 violations in 4 records; rules: 5 held")


def test_the_starter_finds_a_later_fault_and_takes_any_name(holdtrue):
    header = 'ts,class,"a""); import os #\n",é,É\n'
    Path("1.csv").write_text(header + "1741593600250,1,2,3,4\n", "utf-8")
    Path("2.csv").write_text(header + "1741593600250,1,9,3,4\n", "utf-8")
    assert holdtrue("inspect", "1.csv", "--starter", "rules.py")[0] == 0
    assert [holdtrue("check", "rules.py", name)[0] for name in ("1.csv", "2.csv")] == [0, 1]
    assert "would be lost" in holdtrue("inspect", "1.csv", "--starter", "rules.py")[2]


def starter_rules(holdtrue, header, rows):
    Path("a.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    assert holdtrue("inspect", "a.csv", "--starter", "rules.py")[0] == 0
    assert holdtrue("check", "rules.py", "a.csv")[0] == 0
    return set(re.findall(r"def (\w+)", Path("rules.py").read_text()))


def test_the_starter_relates_the_readings_of_each_device(holdtrue):
    rows = [(1741593600 + 30 * n, n, "pq"[n % 2], n // 2 * 3 + 100 * (n % 2), abs(n - 30) / 2) for n in range(60)]
    assert starter_rules(holdtrue, "time,id,device,energy,level", rows) >= {
        "id_is_unique",
        "id_has_no_gaps",
        "device_is_known",
        "energy_never_falls",
        "level_does_not_jump",
        "each_device_has_no_gap",
        "each_device_keeps_its_rate",
    }


def test_the_starter_finds_totals(holdtrue):
    lines = [(order, count, 0.1 * order) for order in range(1, 8) for count in (3, 1)]
    rows = [(order, count, f"{price:.2f}", f"{count * price:.2f}", f"{4 * price:.2f}") for order, count, price in lines]
    assert starter_rules(holdtrue, "order,count,price,amount,total", rows) >= {"amount_adds_up", "total_is_the_sum"}


def test_the_starter_drops_what_a_later_record_breaks(holdtrue, monkeypatch):
    monkeypatch.setattr("holdtrue.tables.profiling.profile._SAMPLED", 20)
    found = starter_rules(holdtrue, "id,n", [(n % 30, 2 * n) for n in range(40)])
    assert ("id_is_unique" in found, "n_never_falls" in found) == (False, True)


def test_a_doubt_and_a_bad_record_are_shown(holdtrue):
    Path("a.csv").write_text("day,n\n01/02/2024,1\n1,2,3\n03/02/2024,2\n")
    status, out, err = holdtrue("inspect", "a.csv")
    assert (status, "bad record at a.csv:3" in out, "--date-order dmy" in err) == (3, True, True)
    _, summary, _ = inspected(holdtrue, "a.csv", "--date-order", "mdy", "--starter", "rules.py")
    assert summary["time"]["last"] == "2024-03-02T00:00:00Z"
    assert 'date_order="mdy"' in Path("rules.py").read_text()


def test_a_type_that_shows_late(holdtrue, small_batches):
    Path("a.csv").write_text("n,x\n" + "1,NA\n" * 99 + "1.5,DE\n")
    _, _, columns = inspected(holdtrue, "a.csv")
    assert [(column["type"], column["missing"]) for column in columns.values()] == [("float", 0), ("str", 0)]


@pytest.mark.parametrize(
    ("content", "names", "records", "time"),
    [
        ("name,,city\nann,x,rome\nbob,y,oslo\n", ["name", "city"], 2, None),
        ("name,2024,city\nann,x,rome\nbob,y,oslo\n", ["name", "2024", "city"], 2, None),
        ("#name,city\nann,rome\nbob,oslo\n", ["#name", "city"], 2, None),
        ("# made by us, today\nname,city\nann,rome\n", ["name", "city"], 1, None),
        ("Site,Lyon\nUnit,bar\n\ntime,level\n0,1\n1,2\n", ["time", "level"], 2, "time"),
        ("name,score\nbob,3\n\nann,absent\ncy,4\n", ["name", "score"], 3, None),
        ("Level, m;Flow, l/s\n1,5;2,5\n3,5;4,5\n", ["Level, m", "Flow, l/s"], 2, None),
        ("Date;Time\n13.03.2025;08:00\n13.03.2025;08:01\n", ["Date", "Time", "Date+Time"], 2, "Date+Time"),
        ("timestamp,v\n20250310080000,1\n", ["timestamp", "v"], 1, "timestamp"),
    ],
)
def test_the_header_and_the_time_when_no_name_is_known(content, names, records, time, holdtrue):
    Path("a.csv").write_text(content)
    _, summary, columns = inspected(holdtrue, "a.csv", "--starter", "rules.py")
    assert (list(columns), summary["records"], (summary["time"] or {}).get("column")) == (names, records, time)
    assert f"0 violations in {records} record" in holdtrue("check", "rules.py", "a.csv")[1]


def test_a_file_without_a_header(holdtrue):
    Path("a.csv").write_text("2025-03-10 08:00,1\n2025-03-10 08:01,2\n")
    assert "row 1 is read as the header, but looks like a record" in holdtrue("inspect", "a.csv")[2]


def test_a_pipe():
    done = run_process("inspect", "-", input=VALUES.encode())
    assert (done.returncode, b"<stdin>" in done.stdout, b"-3.5 to 1234.25" in done.stdout) == (0, True, True)


def test_what_the_manual_shows(holdtrue):
    rows = "10.03.2025 08:00;Nord;21,5\n10.03.2025 08:05;Ost;#N/A\n13.03.2025 08:01;Nord;1.021,25\n"
    Path("pumps.csv").write_text(f"Werk 7\n\nZeit;Pumpe;Druck\n{rows}")
    typed, shown = blocks("docs/inputs.md", "console")[0].split("\n", 1)
    assert holdtrue(*typed.split()[2:])[1] == shown
