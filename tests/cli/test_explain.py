import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import IMPORTS, ROOT, one_rule

ORDERS = ("rules.py", "orders=orders.csv", "payments=payments.csv")
TREE = """\
paid_in_time is violated at 2025-03-10T08:12:00Z  (rules.py:9)
  An order is paid in full within ten minutes.

false  all(... for o in due)
└─ o = orders row 2 (orders.csv:3)  time=2025-03-10T08:02:00Z id='A2' total=35
   └─ false  any(... for p in recent): no match in 2 rows
      └─ nearest miss, passes 1 of 2 conditions: p = payments row 2 (payments.csv:3)  \
time=2025-03-10T08:05:00Z order='A2' amount=30
         ├─ true  p.order == o.id: 'A2' == 'A2'
         └─ false  p.amount >= o.total: 30 >= 35
"""
MARKUP = '"]; <b>&amp; #35; `x` \\N'


@pytest.fixture(autouse=True)
def files(folder):
    shutil.copytree(ROOT / "examples" / "orders", folder, dirs_exist_ok=True)


def test_the_tree_of_the_first_violation(holdtrue):
    assert holdtrue("explain", *ORDERS, "--rule", "paid_in_time") == (1, TREE, "")


def test_an_instant_at_which_the_rule_holds(holdtrue):
    status, out, _ = holdtrue("explain", *ORDERS, "--at", "2025-03-10T08:10:00Z")
    assert (status, out) == (0, "paid_in_time holds at 2025-03-10T08:10:00Z\n")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("--at", "2025-03-11T00:00:00Z"), "is outside the data"),
        (("--at", "noon"), "'noon'"),
        (("--rule", "paid_on_time"), "did you mean 'paid_in_time'?"),
    ],
)
def test_bad_usage(holdtrue, arguments, says):
    status, out, errors = holdtrue("explain", *ORDERS, *arguments)
    assert (status, out) == (2, "")
    assert says in errors


def test_one_of_several_rules_must_be_chosen(holdtrue):
    with Path("rules.py").open("a") as rules:
        rules.write("@rule\ndef positive():\n    return all(o.total > 0 for o in orders)\n")
    status, _, errors = holdtrue("explain", *ORDERS)
    assert status == 2
    assert "'paid_in_time', 'positive'" in errors


def picture(holdtrue, form):
    Path("rules.py").write_text(IMPORTS + one_rule("all(r.name == 'plain' for r in s)"))
    Path("data.jsonl").write_text(json.dumps({"name": MARKUP}))
    return holdtrue("explain", "rules.py", "data.jsonl", "--format", form)[1]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_values_as_they_are(holdtrue):
    svg = subprocess.run(["dot", "-Tsvg"], input=picture(holdtrue, "dot"), capture_output=True, text=True, check=True)
    assert f"name={MARKUP!r}" in [text.text for text in ElementTree.fromstring(svg.stdout).iterfind(".//{*}text")]


def test_values_are_no_markup_in_mermaid(holdtrue):
    escaped = "name='#34;]; #60;b#62;#38;amp; #35;35; #96;x#96; #92;#92;N'"
    assert f'  n2["r = s row 1 (data.jsonl:1)<br/>{escaped}"]:::is_row\n  n1 --> n2\n' in picture(holdtrue, "mermaid")


def test_a_tree_checker_adds_its_statistics_to_the_same_report(holdtrue):
    status, report, _ = holdtrue("check", *ORDERS)
    own_status, own, _ = holdtrue("check", *ORDERS, "--engine", "pcc", "--links", "cg", "--stats")
    assert (own_status, own[: len(report)]) == (status, report)
    assert "links generated  14\nlinks used       2 (14.29%)\nsteps            8\n" in own
