"""A live rule holds only if it was shown the records that it needed, and the defaults show it an ordinary feed."""

import json
import subprocess
from pathlib import Path

import pytest

from holdtrue.rules.language.loading import load
from holdtrue.rules.live.demands import needs_no_order, waits_for_the_end
from tests.support import IMPORTS, at, command, one_rule, rules_file

RULES = """
s = source("s", time="time")
recent = s.window("10m")
@rule
def steady():
    return all(abs(a.x - b.x) < 50 for a in recent for b in recent if before(a, b))
"""


def line(second, x=0):
    return json.dumps({"time": at(second).isoformat(), "x": x}) + "\n"


@pytest.fixture
def live(holdtrue, folder):
    """Append the lines to the feed, and check it. It gives the status, the summary's evidence and the errors."""
    Path("rules.py").write_text(IMPORTS + RULES)

    def run(lines, *options, file="feed.jsonl"):
        with open(file, "a") as feed:
            feed.writelines(lines)
        status, out, errors = holdtrue("check", "rules.py", file, "--format=jsonl", "--state=state", *options)
        return status, out and json.loads(out.splitlines()[-1]).get("evidence"), errors

    return run


LEFT_OUT = {
    "bad record": "{\n",
    "late record": line(-20, 99),
    "far-future record": line(9999, 99),
}


@pytest.mark.parametrize("noun", LEFT_OUT)
@pytest.mark.parametrize(("options", "status"), [((), 3), (("--on-error=skip",), 0), (("--on-error=stop",), 2)])
def test_a_record_that_is_left_out(live, noun, options, status):
    found, summary, _ = live([line(0), line(1), LEFT_OUT[noun], line(2)], *options)
    assert found == status
    if status != 2:
        assert summary["rules"][0]["not_checked"] == [f"1 {noun} of 's'"] * bool(status)


def test_the_verdict_outlasts_a_restart_until_it_is_accepted(live):
    assert live([line(0), *["{\n"] * 99])[1]["rules"][0]["not_checked"] == ["99 bad records of 's'"]
    assert live([line(1)])[0] == 3
    assert live([line(2)], "--on-error=skip")[0] == 0


def test_a_rule_over_another_source_still_holds(holdtrue, folder):
    other = 't = source("t", time="time")\n@rule\ndef low():\n    return all(r.x < 9 for r in t)\n'
    Path("rules.py").write_text(IMPORTS + RULES + other)
    Path("s.jsonl").write_text(line(0) + "{\n")
    Path("t.jsonl").write_text(line(0))
    status, out, _ = holdtrue("check", "rules.py", "s=s.jsonl", "t=t.jsonl", "--lateness=1s")
    assert status == 3
    assert "not checked: 1 bad record of 's'" in out
    assert "rules: 1 unknown, 1 held" in out


def test_two_devices_whose_clocks_differ_are_in_time(live):
    status, summary, _ = live([line(second + skew) for second in range(50) for skew in (0, -2)])
    assert (status, summary["records"]) == (0, 100)


def test_the_summary_names_the_lateness_that_would_have_been_enough(live, holdtrue):
    status, summary, errors = live([line(second + skew) for second in range(50) for skew in (0, 0, -71.5)])
    assert (status, summary["sources"][0]["lateness_needed"]) == (3, 71.5)
    assert "with --lateness 1m12s, no record would have been late" in errors
    assert holdtrue("check", "rules.py", "feed.jsonl", "--lateness=1m12s")[0] == 0


def test_one_fast_clock_costs_no_record(live):
    status, summary, _ = live([*map(line, range(5)), line(1500), *map(line, range(5, 12)), line(12, 99)])
    assert (status, summary["records"], summary["violations"]) == (1, 14, 12)


def test_a_file_that_was_replaced_unread_is_no_pass(live):
    live([line(0), line(1)])
    Path("feed.jsonl").write_text(line(5))
    status, summary, _ = live([])
    assert (status, summary["rules"][0]["not_checked"]) == (3, ["lost messages of 's'"])


@pytest.mark.parametrize(("ending", "status"), [("terminate", 0), ("kill", 3)])
def test_a_pipe_cannot_repeat_what_a_kill_cost(live, ending, status):
    arguments = command("check", "rules.py", "-", "--state=state", "--on-error=skip")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(f"{line(0)}{line(1)}{{\n".encode())
        process.stdin.flush()
        assert b"set aside" in process.stderr.readline()
        getattr(process, ending)()
        process.wait()
    assert subprocess.run(arguments, input=line(2).encode(), check=False).returncode == status


LOW = "@rule\ndef low():\n    return all(r.x < 90 for r in s)\n"


@pytest.mark.parametrize("noun", ["late record", "far-future record"])
@pytest.mark.parametrize(("x", "verdict"), [(0, "holds"), (99, "violated")])
def test_a_rule_about_one_record_checks_those_that_are_out_of_order(live, noun, x, verdict):
    Path("rules.py").write_text(IMPORTS + RULES + LOW)
    first, second = (-20, -30) if noun == "late record" else (9999, 8888)
    live([line(0), line(1), line(first, x), line(2)])
    steady, low = live([line(second, x), line(3)])[1]["rules"]
    assert (steady["verdict"], steady["not_checked"]) == ("unknown", [f"2 {noun}s of 's'"])
    assert (low["verdict"], low["checked"], low["violations"], low["not_checked"]) == (verdict, 6, 2 * bool(x), [])


@pytest.mark.parametrize(
    ("body", "needs_order", "waits"),
    [
        ("all(r.x < 9 for r in recent if any(k.x == r.x for k in known))", False, False),
        ("all(i.x < 9 for r in s for i in r.items)", False, False),
        ("all(r.x >= previous(r).x for r in s)", True, False),
        ("all(r.x < 9 for r in s.window('1s', after='1m'))", True, False),
        ("any(r.x < 9 for r in recent)", True, False),
        ("all(any(b.x > a.x and b.time >= a.time for b in s) for a in s)", True, True),
        ("any(r.x < 9 for r in s)", True, True),
    ],
)
def test_what_a_rule_asks_of_a_feed(body, needs_order, waits):
    declarations = "s = source('s', time='time')\nrecent = s.window('1m')\nknown = source('known')"
    with rules_file(one_rule(body, declarations)) as path:
        (formula,) = load(path).formulas
    assert (not needs_no_order(formula), waits_for_the_end(formula)) == (needs_order, waits)


def test_a_rule_that_waits_for_the_end_is_named_at_the_start_and_decided_then(live):
    Path("rules.py").write_text(IMPORTS + one_rule("any(r.x > 9 for r in s)", "s = source('s', time='time')"))
    status, _, errors = live([line(0), line(1)])
    assert (status, "rule 'tested' may stay undecided until the feed ends" in errors) == (1, True)


def test_a_skipped_record_makes_no_other_look_wrong(live):
    body = "all(r.x - previous(r).x == 1 for r in s if previous(r) is not None)"
    Path("rules.py").write_text(IMPORTS + one_rule(body, "s = source('s', time='time')"))
    status, summary, _ = live([line(0, 0), line(1, 1), "{\n", line(3, 3), line(4, 4)], "--on-error=skip")
    assert (status, summary["violations"]) == (3, 0)
