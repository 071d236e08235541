"""`holdtrue check` with live options, on files that end."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from holdtrue.rules.live.session import Changes
from holdtrue.rules.live.state import State
from tests.rules.live.scripted import links_in, read_findings
from tests.support import CASES, IMPORTS, at, case_inputs

SAMPLE = Path(__file__).parent / "state_1"
RULES = """
readings = source("readings", time="time")
recent = readings.window("10m")
LIMIT = 5
@rule
def steady():
    return all(b.x - a.x <= LIMIT for a in recent for b in recent if a.device == b.device and before(a, b))
"""


def reading(minute, x=0, device="a"):
    return json.dumps({"time": at(60 * minute).isoformat(), "device": device, "x": x})


@pytest.fixture
def live(holdtrue, folder):
    """Append the lines to the feed, and check it. It gives the status, the findings and the errors."""
    Path("rules.py").write_text(IMPORTS + RULES)

    def run(lines, *options, file="feed.jsonl", source=""):
        with open(file, "ab") as feed:
            feed.writelines((line if isinstance(line, bytes) else line.encode()) + b"\n" for line in lines)
        status, out, errors = holdtrue("check", "rules.py", source + file, "--format=jsonl", "--idle=never", *options)
        return status, [json.loads(line) for line in out.splitlines()], errors

    return run


def pairs(findings):
    return [tuple(row for _, row in bindings) for _, _, bindings in links_in(findings)]


@pytest.mark.parametrize(
    "case", [c for c in CASES if "time=" in (c / "rules.py").read_text("utf-8")], ids=lambda c: c.name
)
def test_the_findings_are_those_of_a_file(case, holdtrue):
    arguments = ["check", case / "rules.py", *(f"{n}={path}" for n, path in case_inputs(case).items()), "--format=json"]
    (status, offline, _), (live_status, online, _) = holdtrue(*arguments), holdtrue(*arguments, "--lateness=1000d")
    if "whole()" in (case / "rules.py").read_text("utf-8"):
        assert live_status == 2
        return
    *found, summary = json.loads(online)
    ids = [finding.pop("id") for finding in found if "id" in finding]
    assert len(set(ids)) == len(ids) >= len(links_in(found))
    assert (live_status, found) == (status, json.loads(offline)[:-1])
    expected = json.loads(offline)[-1]
    assert summary["message"] == expected["message"]
    for rule, of_file in zip(summary["evidence"]["rules"], expected["evidence"]["rules"], strict=True):
        assert rule | {"compiled": None} == of_file | {"compiled": None, "not_checked": []}


def test_late_and_far_future_records_are_counted_and_written_aside(live):
    aside = [reading(99_000_000, -50), reading(1, -50)]
    lines = [reading(0), reading(5), aside[0], reading(3, 9), aside[1], reading(6, 1)]
    status, findings, errors = live(lines, "--lateness=2m", "--late=late.jsonl")
    evidence = findings[-1]["evidence"]
    assert (status, pairs(findings)) == (1, [(1, 4)])
    assert (evidence["records"], evidence["late"], evidence["ahead"]) == (4, 1, 1)
    assert Path("late.jsonl").read_text().splitlines() == aside
    assert "feed.jsonl:5): its time, 2025-03-10T08:01:00Z, is late: the clock stands at 2025-03-10T08:03:00Z" in errors


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"time": ', "not valid JSON"),
        ("[1]", "not a JSON object"),
        (b'{"x": "\xff"}', "not UTF-8"),
        ('{"tme": 1}', "no time in 'time'; did you mean 'tme'?"),
        ('{"time": "soon"}', "'soon' is not a time"),
        (reading(1, "fast"), "does not suit rule 'steady'"),
        (reading(1, [1]), "is a list or an object"),
        (reading(1, device=7), "cannot compare"),
        (reading(1, device="x" * 500), "more than 200 bytes"),
    ],
)
@pytest.mark.parametrize("position", [0, 1])
def test_a_bad_message_is_set_aside_and_the_feed_goes_on(live, line, reason, position, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_MAX_MESSAGE", "200")
    lines = [reading(0), reading(2, 9)]
    status, findings, errors = live([*lines[:position], line, *lines[position:]], "--skipped=bad")
    assert (status, len(pairs(findings)), findings[-1]["evidence"]["skipped"]) == (1, 1, 1)
    assert Path("bad").read_bytes() == (line if isinstance(line, bytes) else line.encode()) + b"\n"
    assert reason in errors


def test_a_bad_message_can_be_made_to_stop_the_run(live):
    status, _, errors = live([reading(0), "{"], "--on-error=stop")
    assert (status, errors.startswith("feed.jsonl:2: error:")) == (2, True)


@pytest.mark.parametrize(("line", "status"), [("{", 3), ('{"time": 5, "device": "a", "ex": 1}', 2)])
def test_a_rule_that_saw_no_record_or_no_field_is_no_pass(live, line, status):
    assert live([line])[0] == status


@pytest.mark.parametrize("file", ["feed.jsonl", "feed.csv"])
@pytest.mark.parametrize("body", ["r.device > 5", "r.absent > 5"])
def test_a_rule_that_does_not_fit_stops_no_other(live, file, body):
    Path("rules.py").write_text(f"{IMPORTS}{RULES}@rule\ndef unfit():\n    return all({body} for r in readings)\n")
    lines = ["time,device,x", row(0, 0), row(1, 9)] if file == "feed.csv" else [reading(0), reading(1, 9)]
    evidence = live(lines, file=file)[1][-1]["evidence"]
    assert ([rule["verdict"] for rule in evidence["rules"]], evidence["skipped"]) == (["violated", "unknown"], 0)


def test_a_table_as_a_logger_writes_it(live):
    head = ["Logger 7", "Time;12:00", "", " TIME ;Device;X"]
    rows = ["25.03.2025 08:00:00;Düse;0,5", "25.03.2025 08:01:00;Düse;7,25", "25.03.2025 08:02:00;Düse"]
    lines = [line.encode("cp1252") + b"\r" for line in (*head, *rows)]
    _, (found, _), _ = live(lines, "--skipped=bad.csv", file="feed.csv")
    assert found["evidence"]["bindings"]["b"]["record"] == {"time": "2025-03-25T08:01:00Z", "device": "Düse", "x": 7.25}
    assert found["evidence"]["bindings"]["b"]["line"] == 6
    assert Path("bad.csv").read_bytes() == lines[3] + b"\n" + lines[-1] + b"\n"


def row(minute, x):
    return f"{at(60 * minute).isoformat()},a,{x}"


@pytest.mark.parametrize("position", [0, 1, 2])
def test_text_among_a_tables_first_numbers_is_a_bad_record(live, position):
    rows = [row(0, 0), row(2, 9)]
    rows.insert(position, row(1, "ERR"))
    status, findings, _ = live(["time,device,x", *rows], "--skipped=bad.csv", file="feed.csv")
    assert (status, len(pairs(findings))) == (1, 1)
    assert Path("bad.csv").read_text().splitlines() == ["time,device,x", row(1, "ERR")]


@pytest.mark.parametrize(("header", "error"), [("time,device,ex", "field 'x'"), ("tme,device,x", "no time column")])
def test_a_first_header_that_lacks_a_field_is_refused(live, header, error):
    status, _, errors = live([header, row(0, 0)], file="feed.csv")
    assert (status, error in errors) == (2, True)


def test_a_later_header_that_lacks_a_field_stops_no_run(live):
    options = ("--state=s", "--skipped=bad.csv")
    live(["time,device,x", "short"], *options, file="feed.csv")
    live([row(0, 0), "tme,device,x", row(1, 1)], *options, file="feed.csv")
    assert Path("bad.csv").read_text().splitlines() == ["time,device,x", "short", "tme,device,x", row(1, 1)]
    _, (summary,), _ = live(["time,device,x", "time,device,ex", row(2, 50)], *options, file="feed.csv")
    assert "a later header of feed.csv has no column 'x'" in summary["evidence"]["warnings"][0]
    assert pairs(live(["time,device,x", row(3, 9)], *options, file="feed.csv")[1]) == [(2, 5)]


def test_a_field_that_the_first_records_lack_is_told_at_once(live):
    assert "note: so far, no record of 'readings' has the field 'x'" in live([reading(0).replace('"x"', '"ex"')])[2]


def test_a_table_without_its_header_is_refused(live):
    status, _, errors = live(["1,a,2"], file="feed.csv")
    assert (status, "none of the first lines is JSON or a header" in errors) == (2, True)


def test_a_local_time_keeps_its_hour_over_a_restart(live):
    Path("rules.py").write_text(IMPORTS + RULES.replace('time="time"', 'time="time", tz="Europe/Berlin"'))
    times = ["01:58", "02:30", "02:58", "02:01"]
    live(["time,device,x", *(f"2025-10-26 {time},a,0" for time in times)], "--state=s", "--max-jump=1h", file="f.csv")
    _, findings, _ = live(["2025-10-26 02:02,a,9"], "--state=s", "--max-jump=1h", file="f.csv")
    assert (pairs(findings), findings[0]["evidence"]["time"]) == ([(3, 5), (4, 5)], "2025-10-26T01:02:00Z")
    with closing(State(Path("s"))) as state:  # as once the first of the two hours has left the windows
        state.save({}, Changes(dropped=[("readings", np.arange(4))]), [], {})
    _, findings, _ = live(["2025-10-26 02:09,a,9"], "--state=s", "--max-jump=1h", file="f.csv")
    assert (pairs(findings), findings[0]["evidence"]["time"]) == ([(4, 6)], "2025-10-26T01:09:00Z")


def test_too_many_waiting_records_stop_the_run(live, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_MAX_WAITING", "3")
    status, _, errors = live(map(reading, range(9)), "--lateness=1h")
    assert (status, "HOLDTRUE_MAX_WAITING" in errors) == (2, True)


def test_each_run_goes_on_where_the_last_ended(live):
    assert pairs(live([reading(0), reading(1, 9)], "--state=state")[1]) == [(1, 2)]
    status, findings, _ = live([reading(2, 20)], "--state=state")
    assert (status, pairs(findings)) == (1, [(1, 3), (2, 3)])
    assert findings[-1]["message"].startswith("3 violations in 3 records")


def test_changed_rules_are_explained_and_can_be_accepted(live):
    live([reading(0), reading(1, 4)], "--state=state")
    Path("rules.py").write_text(IMPORTS + "# a remark\n" + RULES.replace("():", '():\n    """Now documented."""'))
    assert live([], "--state=state")[0] == 0
    Path("rules.py").write_text(IMPORTS + RULES.replace("LIMIT = 5", "LIMIT = 3"))
    status, _, errors = live([], "--state=state")
    assert status == 2
    assert "rule 'steady' has changed\nnote:   was: all(all(b.x - a.x <= 5 for" in errors
    assert "now: all(all(b.x - a.x <= 3 for" in errors
    assert pairs(live([], "--state=state", "--accept-changes")[1]) == [(1, 2)]
    assert pairs(live([], "--state=state")[1]) == []


def test_a_changed_reference_record_is_checked_anew(live):
    rule = "@rule\ndef positive():\n    return all(d.most > 0 for d in devices)\n"
    Path("rules.py").write_text(IMPORTS + RULES + 'devices = source("devices")\n' + rule)

    def found(minute, *rows):
        Path("devices.csv").write_text("\n".join(["name,most", *rows]))
        Path("feed.jsonl").write_text("".join(f"{reading(earlier)}\n" for earlier in range(minute + 1)))
        findings = live([], "devices=devices.csv", "--state=s", file="feed.jsonl", source="readings=")[1]
        return [finding["evidence"]["bindings"]["d"]["record"]["name"] for finding in findings[:-1]]

    assert (found(0, "a,0"), found(1, "b,0", "a,0"), found(2, "b,0", "a,0")) == (["a"], ["b"], [])


def test_a_rule_that_failed_stays_unknown(live):
    failing = "def fine(x):\n    for _ in (): pass\n    assert x < 9\n    return True\n"
    Path("rules.py").write_text(IMPORTS + failing + RULES.replace("b.x - a.x <= LIMIT", "fine(b.x)"))
    status, findings, _ = live([reading(0), reading(1, 9)], "--state=state")
    assert (status, [finding["kind"] for finding in findings]) == (3, ["unknown", "summary"])
    status, findings, errors = live([reading(20)], "--state=state")
    assert (status, len(findings), "stays unknown" in errors) == (3, 1, True)
    assert live([reading(21)], "--state=state", "--accept-changes")[0] == 0


def test_a_state_of_format_1_opens_whole(holdtrue, folder):
    """It was kept by a process that died with a finding unsent, a record waiting and another in doubt."""
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
    (folder / "state").mkdir()
    with closing(sqlite3.connect("state/state.sqlite")) as database:
        database.executescript(Path("state.sql").read_text("utf-8").replace("/FOLDER", str(folder)))
    arguments = ("rules.py", "feed.csv", "--lateness=2m", "--state=state", "--format=jsonl", "-o", "found.jsonl")
    assert holdtrue("check", *arguments)[0] == 1
    findings = read_findings(folder / "found.jsonl")
    assert pairs(findings) == [(1, 2), (1, 4), (2, 4), (3, 4), (5, 6)]
    assert [finding["id"] for finding in findings[:-1]] == Path("ids.txt").read_text().split()
    assert findings[-1]["message"].startswith("5 violations in 6 records")


def with_checkpoint_of_format_1():
    with closing(sqlite3.connect("state/state.sqlite")) as database, database:
        without = "CAST(json_remove(CAST(value AS TEXT), '$.written_in', '$.returns') AS BLOB)"
        database.execute(f"UPDATE facts SET value = {without} WHERE name = ?", (ascii("checkpoint"),))
        # It had one link for all the copies of a reference record.
        database.execute("DELETE FROM reported WHERE link IN (SELECT link FROM reported WHERE row >> 32)")


@pytest.mark.parametrize("loops", ["for d in devices", "for r in recent for d in devices if r.x == d.most"])
def test_a_state_of_format_1_knows_the_violations_of_all_copies_of_a_reference_record(live, loops):
    rule = f"@rule\ndef positive():\n    return all(d.most > 0 {loops})\n"
    Path("rules.py").write_text(IMPORTS + RULES + 'devices = source("devices")\n' + rule)
    Path("devices.csv").write_text("name,most\na,0\na,0\n")

    def found(minute, x):
        findings = live([reading(minute, x)], "devices=devices.csv", "--state=state", source="readings=")[1]
        return len(findings) - 1, findings[-1]["evidence"]["violations"]

    assert found(0, 0) == (2, 2)
    with_checkpoint_of_format_1()
    assert found(1, 1) == found(2, 1) == (0, 2)


def test_an_upgrade_drops_no_kept_record_that_now_needs_a_setting(live):
    def declare(setting):
        Path("rules.py").write_text(IMPORTS + RULES.replace('time="time"', f'time="time"{setting}'))

    declare(', unit="s"')  # which was the default, also for times that look like a spreadsheet's days
    assert live(["time,device,x", "45000,a,0", "45001,a,1"], "--state=state", file="feed.csv")[0] == 0
    with_checkpoint_of_format_1()
    declare("")
    status, _, errors = live(["45002,a,9"], "--state=state", file="feed.csv")
    assert (status, "can no longer be read" in errors, 'unit="s"' in errors) == (2, True, True)
    declare(', unit="s"')
    assert pairs(live([], "--state=state", file="feed.csv")[1]) == [(1, 3), (2, 3)]


RISING = "@rule\ndef rising(): return all(a.v < b.v for a in recent for b in recent if before(a, b))\n"


def with_text(minute, text):
    return json.dumps(json.loads(reading(minute)) | {"v": text})


def test_a_restart_keeps_the_records_that_do_not_suit_a_failed_rule(live):
    failing = "def fine(x):\n    for _ in (): pass\n    assert x != 'a'\n    return True\n"
    failing += "@rule\ndef fails(): return all(fine(r.device) and r.v < 'z' for r in readings)\n"
    Path("rules.py").write_text(IMPORTS + RULES + failing)
    assert live([with_text(0, "a"), with_text(1, "b")], "--state=state")[0] == 3
    assert live([with_text(2, 7)], "--state=state")[1][-1]["evidence"]["skipped"] == 0
    assert pairs(live([reading(3, 9)], "--state=state")[1]) == [(1, 4), (2, 4), (3, 4)]


def test_numbers_in_quotes_are_not_ordered_as_text_before_or_after_a_restart(live):
    Path("rules.py").write_text(IMPORTS + RULES + RISING)
    for lines in [with_text(0, "9"), with_text(1, "10")], [with_text(30, "11")]:
        status, findings, _ = live(lines, "--state=state")
        assert (status, pairs(findings)) == (3, [])


def test_a_stray_number_among_words_stops_no_rule(live):
    Path("rules.py").write_text(IMPORTS + RULES + RISING)
    assert live([with_text(*each) for each in enumerate("abc")], "--state=state")[0] == 0
    assert pairs(live([with_text(3, "1"), with_text(4, "2")], "--state=state")[1])[-1] == (3, 5)


def test_a_state_that_cannot_be_used_is_left_alone(live):
    live([reading(0)], "--state=state")
    with closing(State(Path("state"))):
        assert "another process is using this state" in live([], "--state=state")[2]
    with closing(sqlite3.connect("state/state.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    assert "has format 3, and this holdtrue reads up to 2" in live([], "--state=state")[2]
    Path("state/state.sqlite").write_bytes(b"junk" * 500)
    assert "the state is damaged" in live([], "--state=state")[2]
    assert Path("state/state.sqlite").read_bytes() == b"junk" * 500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lateness=5"], "not a length of time"),
        (["--accept-changes"], "needs --state"),
        (["--state=s", "--format=json"], "cannot be resumed"),
        (["--engine=pcc"], "only the compiled engine"),
        (["--late=feed.jsonl"], "would be lost"),
        (["feed.jsonl"], "given twice"),
    ],
)
def test_nonsense_is_refused(live, options, message):
    status, _, errors = live([reading(0)], *options)
    assert (status, message in errors) == (2, True)
