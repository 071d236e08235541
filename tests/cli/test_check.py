import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import IMPORTS, command, one_rule, run_process

RULES = '''\
s = source("s", time="t")
recent = s.window("1m")
print("from the rules file")

@rule
def rising():
    """A meter never runs backwards."""
    return all(a.kwh <= b.kwh for a in recent for b in recent if a.meter == b.meter and before(a, b))

@rule
def named():
    return all(re.fullmatch("m[0-9]", r.meter) for r in recent)
'''
DATA = """\
t,meter,kwh
2025-03-10T08:00:00Z,m1,5
2025-03-10T08:00:10Z,m1,4
2025-03-10T08:00:20Z,m2,
2025-03-10T08:00:30Z,m1,3
"""
REPORT = """\
rising: 3 violations  (rules.py:6)
  A meter never runs backwards.

  at 2025-03-10T08:00:10Z
    a  s row 1 (data.csv:2)  t=2025-03-10T08:00:00Z meter='m1' kwh=5
    b  s row 2 (data.csv:3)  t=2025-03-10T08:00:10Z meter='m1' kwh=4
    a.kwh <= b.kwh is false: 5 <= 4

  ... and 2 more (--limit shows them)

rule    verdict   violations  checked  undecided
rising  violated           3        3          1
named   holds              0        4          0

s: 4 records; missing values: kwh 1
checked from 2025-03-10T08:00:00Z to 2025-03-10T08:00:30Z
3 violations in 4 records; rules: 1 violated, 1 held
"""
PLAN = """\
rising  (rules.py:6)
  links of (a, b)
    a in recent
    b in recent
    for each new b: hash on a.meter; a range of time; minima and maxima of a.kwh
    keeps recent: a row for 1m
  in Python: nothing

named  (rules.py:11)
  links of (r)
    r in recent where not re.fullmatch('m[0-9]', r.meter)
    keeps recent: a row for its instant
  in Python: nothing

planned 2 rules; no data was checked
"""
CHECK = ("check", "rules.py", "data.csv")


@pytest.fixture(autouse=True)
def files(folder):
    Path("rules.py").write_text(IMPORTS + RULES)
    Path("data.csv").write_text(DATA)


def test_the_text_report(holdtrue):
    assert holdtrue(*CHECK, "--limit", "1") == (1, REPORT, "from the rules file\n")


def test_the_plan(holdtrue):
    assert holdtrue("check", "rules.py", "--plan")[:2] == (0, PLAN)


def test_json_and_json_lines_hold_the_same_findings(holdtrue):
    lines = [json.loads(line) for line in holdtrue(*CHECK, "--format", "jsonl")[1].splitlines()]
    assert json.loads(holdtrue(*CHECK, "--format", "json")[1]) == lines
    assert [finding["kind"] for finding in lines] == ["violation"] * 3 + ["summary"]
    first = lines[0]
    assert (first["subjects"], first["location"]) == (["rising"], {"file": "rules.py", "line": 6})
    assert first["evidence"]["time"] == "2025-03-10T08:00:10Z"
    record = {"t": "2025-03-10T08:00:10Z", "meter": "m1", "kwh": 4}
    assert first["evidence"]["bindings"]["b"].items() >= {"source": "s", "row": 2, "record": record}.items()


def test_statuses(holdtrue):
    assert holdtrue(*CHECK, "--rule", "named")[0] == 0
    assert holdtrue(*CHECK, "--limit", "0")[0] == 1
    Path("rules.py").write_text(IMPORTS + one_rule("all(re.match(r.kwh, r.meter) for r in s)"))
    status, out, _ = holdtrue(*CHECK)
    assert status == 3
    assert "re.match(5, 'm1') raised TypeError" in out


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("check", "rules.py"), "source 's' has no data"),
        (("check", "rules.py", "absent.csv"), "absent.csv: error: no such file"),
        (("check", "absent.py", "data.csv"), "absent.py: error: cannot read the file"),
        (("check", "data.csv", "rules.py"), "the rules come first"),
        (("check", "rules.py", "z=data.csv"), "there is no source 'z'"),
        ((*CHECK, "--rule", "risen"), "did you mean 'rising'?"),
        ((*CHECK, "--format", "xml"), "'xml' is not one of"),
        ((*CHECK, "--skipped", "bad.csv"), "--skipped needs --on-error skip"),
        ((*CHECK, "--output", "data.csv"), "would be lost"),
        ((*CHECK, "--output", "absent/out.txt"), "cannot write the file"),
    ],
)
def test_bad_usage(holdtrue, arguments, says):
    status, out, err = holdtrue(*arguments)
    assert (status, out) == (2, "")
    assert says in err
    assert "Traceback" not in err
    assert Path("data.csv").read_text() == DATA


def test_an_error_leaves_the_earlier_output_as_it_was(holdtrue):
    assert holdtrue(*CHECK, "--limit", "1", "--output", "out.txt")[:2] == (1, "")
    Path("data.csv").write_text(DATA + "soon,m1,1\n")
    status, _, err = holdtrue(*CHECK, "--output", "out.txt")
    assert status == 2
    assert "data.csv:6: error: field 't': 'soon' is not a time" in err
    assert Path("out.txt").read_text() == REPORT
    assert sorted(os.listdir()) == ["data.csv", "out.txt", "rules.py"]


def test_skipped_lines_are_written_once_even_if_the_run_starts_again(holdtrue, small_batches):
    bad = "soon,m1,1\nshort\n"
    Path("data.csv").write_text(DATA + bad + "2025-03-10T09:00:00Z,m3,1\n" * 20 + "2025-03-10T07:00:00Z,m4,1.5\n")
    status, out, err = holdtrue(*CHECK, "--on-error", "skip", "--skipped", "bad.csv")
    assert (status, Path("bad.csv").read_text()) == (1, DATA.splitlines(keepends=True)[0] + bad)
    assert "s: 25 records, 2 skipped" in out
    assert "warning: skipped 2 bad records of 's'; the first: data.csv:6" in err


def test_redirected_files_are_not_replaced():
    with open("data.csv") as data:
        assert run_process("check", "rules.py", "-", "-o", "data.csv", stdin=data).returncode == 2
    Path("log.txt").write_text("earlier\n")
    with open("log.txt", "a") as log:
        subprocess.run(command(*CHECK, "--limit", "1", "-o", "/dev/stdout"), stdout=log, check=False)
    assert (Path("data.csv").read_text(), Path("log.txt").read_text()) == (DATA, "earlier\n" + REPORT)


def test_a_path_may_hold_an_equals_sign(holdtrue):
    os.rename("data.csv", "day=1.csv")
    assert holdtrue("check", "rules.py", "day=1.csv")[0] == holdtrue("check", "rules.py", "s=day=1.csv")[0] == 1


def test_control_characters_do_not_reach_the_terminal(holdtrue):
    Path("data.csv").write_text("t,meter,kwh\n1,\x1b[2J,1\n")
    assert "\\x1b[2J" in holdtrue(*CHECK)[1]


def test_standard_input():
    header, *lines = DATA.splitlines(keepends=True)
    for text in (DATA, "".join([header, *reversed(lines)])):
        done = run_process("check", "rules.py", "-", input=text, text=True)
        assert done.returncode == 1
        assert "row 1 (<stdin>:2)" in done.stdout
        assert done.stdout.endswith(REPORT[REPORT.index("rule    verdict") :])


@pytest.mark.parametrize(("line", "says"), [("9999999,m1,x", "does not fit the type"), ("1,m1,1", "is late")])
def test_a_pipe_is_never_reinterpreted(line, says):
    text = "t,meter,kwh\n" + "".join(f"{second * 60},m1,1\n" for second in range(150_000)) + line
    done = run_process("check", "rules.py", "-", input=text, text=True)
    assert done.returncode == 2
    assert "<stdin>:150002" in done.stderr
    assert says in done.stderr


def test_a_closed_pipe_ends_quietly():
    Path("data.csv").write_text("t,meter,kwh\n" + "".join(f"{second},bad,1\n" for second in range(3000)))
    with subprocess.Popen(command(*CHECK, "--format", "jsonl"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"from the rules file\n", 141)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_leaves_no_file(stop):
    body = "all(a.x + b.x + c.x >= 0 for a in s for b in s for c in s if a.x - c.x < 5 and started(a.x))"
    declarations = "s = source('s')\ndef started(*x):\n    return x != (0,) or not print('started', flush=True)"
    Path("rules.py").write_text(IMPORTS + one_rule(body, declarations))
    Path("data.csv").write_text("x\n" + "".join(f"{number}\n" for number in range(20_000)))
    restore = lambda: signal.signal(stop, signal.SIG_DFL)  # noqa: E731 - a background job inherits "ignore"
    with subprocess.Popen(command(*CHECK, "-o", "out.txt"), stderr=subprocess.PIPE, preexec_fn=restore) as run:
        assert run.stderr.readline() == b"started\n"
        run.send_signal(stop)
        try:
            assert b"Traceback" not in run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert run.returncode == 128 + stop
    assert sorted(os.listdir()) == ["data.csv", "rules.py"]


def on_a_terminal(**environment):
    ours, theirs = pty.openpty()
    subprocess.run(command(*CHECK), stdout=theirs, stderr=theirs, env={**os.environ, **environment}, check=False)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16).decode()


def test_a_terminal_gets_progress_and_colour():
    coloured, plain = on_a_terminal(NO_COLOR=""), on_a_terminal(NO_COLOR="1")
    assert "100%  4 records" in coloured
    assert "\x1b[31m" in coloured
    assert "\x1b[31m" not in plain


@pytest.mark.parametrize(
    ("arguments", "absent"), [(["--help"], "numpy"), (list(CHECK), "llvmlite"), (list(CHECK), "pandas")]
)
def test_heavy_libraries_are_loaded_only_when_needed(arguments, absent):
    script = f"import sys, holdtrue.cli; holdtrue.cli.run({arguments}); sys.exit(10 + ({absent!r} in sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).returncode == 10


def test_the_demo_can_be_copied_and_run(holdtrue):
    status, out, err = holdtrue("demo")
    assert status == 0
    assert "11 violations in 6,506 records" in out
    assert "CC0" in err
    assert holdtrue("demo", "--copy", "mine")[0] == 0
    assert holdtrue("demo", "--copy", "mine")[0] == 2
    assert holdtrue("check", "mine/rules.py", "mine/flights.csv.gz", "--limit", "0")[1] in out
