"""`holdtrue contracts`, on the example."""

import json
import shutil
import sys

import pytest

from tests.support import ROOT, run_process

SAMPLES = ROOT / "tests" / "contracts" / "samples"
DAY = ("--", sys.executable, "-B", "day.py")


@pytest.fixture(autouse=True)
def example(folder):
    shutil.copytree(ROOT / "examples" / "contracts", folder, dirs_exist_ok=True)
    shutil.copy(SAMPLES / "version_1.contracts", "saved")
    return folder / "turnstile.py"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def findings(output):
    return [json.loads(line) for line in output.splitlines()]


def test_inferred_contracts_hold_on_their_own_run(holdtrue):
    assert holdtrue("contracts", "infer", "--module", "turnstile", "--save", "new", *DAY)[0] == 0
    assert holdtrue("contracts", "check", "new", *DAY)[0] == 0


def test_the_programs_output_goes_to_standard_error():
    program = "import turnstile; turnstile.Turnstile(); print('hello')"
    done = run_process(
        "contracts", "infer", "--module", "turnstile", "--format", "jsonl", "--", sys.executable, "-c", program
    )
    contract, summary = findings(done.stdout)
    assert (done.stderr, summary["kind"]) == (b"hello\n", "summary")
    assert (contract["kind"], contract["subjects"]) == ("post", ["Turnstile.__init__"])
    assert contract["evidence"] == {
        "module": "turnstile",
        "expr": "self.gate == Gate.LOCKED and self.credit == 0",
        "samples": 1,
    }


def test_check_names_the_call_its_values_and_the_test(holdtrue, example, folder):
    edit(example, "            self.credit = 0\n", "            self.credit -= FARE\n")
    (folder / "test_it.py").write_text(
        "from turnstile import *\ndef test_change():\n t = Turnstile(); t.pay(20); t.pay(20)"
    )
    status, output, _ = holdtrue("contracts", "check", "saved", "--", sys.executable, "-m", "pytest", "-q")
    assert status == 1
    assert (
        "saved:10: broken: Turnstile: invariant if self.gate == Gate.OPEN: self.credit == 0\n"
        "  by     Turnstile.pay(coin=20)\n"
        "  with   self.gate = Gate.OPEN, self.credit = 10\n"
        "  in     test_it.py::test_change\n"
    ) in output
    assert "unknown: Turnstile.push was not called" in output


def test_check_notices_a_call_that_no_longer_raises(holdtrue, example):
    edit(example, 'raise RuntimeError("the slot is shut")', "return")
    status, output, _ = holdtrue("contracts", "check", "saved", "--format", "jsonl", *DAY)
    assert status == 1
    assert "if self.gate != Gate.LOCKED: raise RuntimeError" in [
        f["evidence"].get("contract") for f in findings(output)
    ]


@pytest.mark.parametrize(("old", "new", "options"), [("credit", "money", []), ("FARE", "FARE", ["--budget", "10"])])
def test_what_check_cannot_see_is_no_pass(holdtrue, example, old, new, options):
    edit(example, old, new)
    assert holdtrue("contracts", "check", "saved", *options, *DAY)[0] == 3


def test_score(holdtrue, folder):
    assert holdtrue("contracts", "score", "saved", "claims.contracts")[0] == 0
    edit(folder / "claims.contracts", "< FARE", "< 1")
    status, output, _ = holdtrue("contracts", "score", "saved", "claims.contracts")
    assert (status, "missed   invariant 0 <= self.credit < 1\n           the contracts allow" in output) == (1, True)


def test_nothing_follows_from_a_contradiction(holdtrue, folder):
    edit(folder / "saved", "0 <= self.credit < 30", "30 <= self.credit < 0")
    status, output, _ = holdtrue("contracts", "score", "saved", "claims.contracts")
    assert (status, output.count("the contracts contradict each other")) == (3, 4)


def test_the_state_machine(holdtrue):
    assert holdtrue("contracts", "export", "saved", "--to", "dot")[1].splitlines()[5:] == [
        '  __start0 -> "LOCKED";',
        '  "LOCKED" -> "LOCKED" [label="pay"];',
        '  "LOCKED" -> "OPEN" [label="pay"];',
        '  "LOCKED" -> "ALARM" [label="push"];',
        '  "OPEN" -> "LOCKED" [label="push"];',
        '  "ALARM" -> "ALARM" [label="push"];',
        '  "ALARM" -> "LOCKED" [label="reset"];',
        "}",
    ]
    chosen = holdtrue("contracts", "export", "saved", "--to", "dot", "--state-test", "self.credit > 0")[1]
    assert '"credit > 0" -> "credit <= 0" [label="reset"];' in chosen


@pytest.mark.parametrize(
    ("test", "status", "verdicts"),
    [
        ("self.gate == Gate.ALARM", 1, {"ALARM": "violated"}),
        ("self.credit > 0", 1, {"LOCKED": "violated", "ALARM": "violated"}),
        ("self.gate == Gate.OPEN and self.credit > 0", 0, {"OPEN and credit > 0": "holds"}),
    ],
)
def test_bad_states_go_to_reach_even_if_there_is_no_way_to_them(holdtrue, test, status, verdicts):
    holdtrue("contracts", "export", "saved", "--to", "dot", "--bad-test", test, "-o", "machine.dot")
    ended, output, _ = holdtrue("reach", "check", "machine.dot", "--format", "jsonl")
    found = {state["name"]: state["verdict"] for state in findings(output)[-1]["evidence"]["bad_states"]}
    assert (ended, found) == (status, verdicts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["infer", "--module", "turnstile", "turnstyle", *DAY], "no module named 'turnstyle' was imported"),
        (["infer", "--module", "turnstile", "--", sys.executable, "-c", "import turnstile"], "no call was recorded"),
        (["infer", "--module", "turnstile", "--", "day.py"], "did you mean `python day.py`?"),
        (["infer", "--module", "turnstile", "--save", "day.py", *DAY], "would be lost"),
        (["infer", *DAY], "need each other"),
        (["infer", "saved"], "saved:1: error: this is not a trace"),
        (["check", "day.py", *DAY], "day.py:1: error: this is not a file of contracts"),
        (["infer", "--module", "turnstile", "--save", "turnstile.py", *DAY], "this is not a file of contracts"),
        (["infer", "--module", "turnstile", "--save", "nowhere/saved", *DAY], "its folder does not exist"),
        (["export", "saved", "--to", "dot", "--apply", "."], "--apply is for"),
        (["export", "saved", "--to", "deal", "--apply", ".."], "there is no module turnstile"),
        (["export", "saved", "--to", "dot", "--class", "Turnstyle"], "did you mean 'Turnstile'?"),
        (["export", "saved", "--to", "dot", "--bad-test", "self.debt > 0"], "do not know self.debt"),
    ],
)
def test_bad_usage(holdtrue, arguments, message):
    status, output, errors = holdtrue("contracts", *arguments)
    assert (status, output) == (2, "")
    assert message in errors
