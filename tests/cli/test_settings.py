"""A project's settings stand in for the command line."""

import json

import pytest

RULES = """
from holdtrue import rule, source
orders, customers = source("orders"), source("customers")
@rule
def known():
    return all(any(c.id == o.customer for c in customers) for o in orders)
"""
SETTINGS = """
rules = "rules.py"
format = "json"
limit = 1
only = ["known"]
[{}sources]
orders = ["data/o*.csv"]
customers = "${{HERE}}/c.csv"
"""


@pytest.fixture(params=["holdtrue.toml", "pyproject.toml"])
def settings(request, folder, monkeypatch):
    (folder / "data").mkdir()
    for name, text in {
        "rules.py": RULES,
        "data/o.csv": "customer\n1\n2\n3\n",
        "data/c.csv": "id\n1\n",
        "all.csv": "id\n1\n2\n3\n",
    }.items():
        (folder / name).write_text(text)
    monkeypatch.setenv("HERE", "data")
    own = request.param == "holdtrue.toml"
    (folder / request.param).write_text(
        SETTINGS.format("") if own else "[tool.holdtrue]\n" + SETTINGS.format("tool.holdtrue.")
    )
    return folder / request.param


def violations(output):
    return output.count('"kind": "violation"') + output.count('"kind":"violation"')


@pytest.mark.parametrize("place", [".", "data"])
def test_a_bare_check(settings, holdtrue, monkeypatch, place):
    monkeypatch.chdir(place)
    status, output, _ = holdtrue("check")
    assert (status, violations(output)) == (1, 1)
    assert json.loads(output)


def test_the_command_line_wins(settings, holdtrue):
    assert violations(holdtrue("check", "--limit", "5")[1]) == 2
    assert holdtrue("check", "customers=all.csv")[0] == 0
    assert holdtrue("check", "rules.py", "customers=all.csv")[0] == 0


def test_explain_takes_the_rules_and_the_sources(settings, holdtrue):
    status, output, _ = holdtrue("explain")
    assert (status, output.startswith("known")) == (1, True)


def test_other_rules_do_not_get_the_sources(settings, holdtrue, folder):
    (folder / "other.py").write_text(RULES)
    assert "source 'orders' has no data" in holdtrue("check", "other.py")[2]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("limit", "limt", "did you mean 'limit'"),
        ("sources]", "source]", "did you mean 'sources'"),
        ("limit = 1", "limit = -1", "limit: -1 is not in the range"),
        ("limit = 1", "limit = [1]", "one plain value"),
        ("limit = 1", "limit", "not valid TOML"),
        ("HERE", "NOWHERE", "NOWHERE is not set"),
    ],
)
def test_a_mistake_is_named(settings, holdtrue, old, new, says):
    settings.write_text(settings.read_text().replace(old, new))
    status, _, errors = holdtrue("check")
    assert status == 2
    assert errors.startswith(settings.name)
    assert says in errors
    assert holdtrue("check", "--help")[0] == 0
