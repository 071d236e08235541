import json
import sys

import pytest

from tests.support import IMPORTS

RULES = """
s = source("s", time="t")
recent = s.window("1h")
@rule
def rising():
    return all(a.x <= b.x for a in recent for b in recent if before(a, b))
@rule
def unique():
    return all(a == b for a in s for b in s if a.id == b.id)
@rule
def lowest_first():
    return all(a.x <= b.x for a in s for b in s if before(a, b))
"""


@pytest.fixture(autouse=True)
def rules(folder):
    (folder / "rules.py").write_text(IMPORTS + RULES)
    (folder / "data.csv").write_text("t,id,x\n1700000000,1,1\n")


def test_the_plan_says_how_each_rule_is_split_and_starts_no_cluster(holdtrue, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, out, _ = holdtrue("check", "rules.py", "--plan", "--cluster", "local")
    assert status == 0
    assert [line.strip() for line in out.splitlines() if "split" in line] == [
        "split by time, with a halo of 1h: as long as it needs a row",
        "split by key (s.id): no halo is exact, for s keeps its rows for ever",
        "split by rule: no halo is exact, for s keeps its rows for ever;"
        " and no equality of key fields ties b in s to a",
    ]
    *plans, _ = json.loads(holdtrue("check", "rules.py", "--plan", "--cluster=local", "--format=json")[1])
    assert [plan["evidence"]["split"] for plan in plans] == ["time", "key", "rule"]
    assert "split" not in holdtrue("check", "rules.py", "--plan")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("data.csv", "--cluster=locl"), "'locl' names no cluster"),
        (("data.csv", "--cluster=local:0"), "'local:0' names no cluster"),
        (("-", "--cluster=local"), "workers cannot read a pipe"),
        (("data.csv", "--cluster=local", "--stats"), "cannot go with --cluster"),
        (("data.csv", "--cluster=local", "--follow"), "cannot go with a live feed"),
        (("--cluster=local",), "source 's' has no data"),
    ],
)
def test_bad_usage(holdtrue, arguments, message):
    status, out, err = holdtrue("check", "rules.py", *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_without_the_extra(holdtrue, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = holdtrue("check", "rules.py", "data.csv", "--cluster=local")
    assert status == 2
    assert 'pip install ".[cluster]"' in err


def test_rules_that_cannot_travel(holdtrue, folder):
    locked = "import threading\nLOCK = threading.Lock()\ndef f(x):\n    with LOCK:\n        return x > 0\n"
    (folder / "rules.py").write_text(IMPORTS + locked + RULES.replace("a.x <= b.x", "f(a.x)"))
    status, _, err = holdtrue("check", "rules.py", "data.csv", "--cluster=local")
    assert status == 2
    assert "the rules cannot be sent to the workers: TypeError: cannot pickle" in err
