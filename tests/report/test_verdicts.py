"""Each interface and format gives the same verdict, and shows what a rule's options and forms add."""

import gzip
import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest

import holdtrue as library
from tests.report.browser import embedded
from tests.report.support import junit_cases, sarif_run, write
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("folder")

CASES = sorted(path.parent for path in (ROOT / "tests" / "cases" / "verdicts").glob("*/case.json"))
VERDICTS = {0: "holds", 1: "violated", 3: "unknown"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_all_agree(case, folder, holdtrue):
    shutil.copytree(case, folder, dirs_exist_ok=True)
    wanted = json.loads((case / "case.json").read_text())
    command = shlex.split(wanted["run"])
    status = holdtrue(*command)[0]
    assert status in wanted["status"]
    words = " ".join(command[2:])
    options = {name.replace("-", "_"): value for name, value in re.findall(r"--([\w-]+) (\S+)", words)}
    files = words.partition(" --")[0].split()
    data = dict(file.split("=") for file in files) if "=" in files[0] else files
    if status == 2:
        with pytest.raises(library.HoldtrueError):
            library.check(command[1], data, **options)
        return
    assert library.check(command[1], data, **options).verdict == VERDICTS[status]
    try:
        library.assert_holds(command[1], data, **options)
    except AssertionError:
        assert status
    else:
        assert not status
    outcomes = set(junit_cases(holdtrue(*command, "--format", "junit")[1]).values())
    assert status == (
        1 if "failure" in outcomes else 3 if "error" in outcomes else 0 if outcomes == {"passed"} else None
    )
    assert f"<title>{VERDICTS[status]}:" in holdtrue(*command, "--format", "html")[1]
    levels = [result["level"] for result in sarif_run(holdtrue(*command, "--format", "sarif")[1])["results"]]
    assert ("error" in levels) == bool(status)


RULES = """from holdtrue import *
s = source("s")
@rule(severity="warning", tags=["money"])
def capped(): return all(sum(r.v for r in s if r.card == card) < 20 for card in {r.card for r in s})
@rule(tolerate="50%")
def rising(): return all(r.v >= previous(r).v for r in s)
@rule
def numeric(): return all(int(r.code) > 0 for r in s)
@rule
def one_code(): return all(a.code == b.code for a in s for b in s if before(a, b))
"""
ROWS = "card,v,code\nc1,5,1\nc1,9,1\nc1,3,ERR\nc1,7,1\n"
SHOWN = ["card='c1'", "= 24, of 4 rows, the latest 3", "previous(r)", "33.3% at fault, 50% allowed", "tags: money"]
SHOWN += ["warning", "code='ERR'", "ValueError", "3 others agree on code='1'"]


@pytest.fixture
def command():
    write(rules_py=RULES, s_csv=ROWS)
    return "check", "rules.py", "s.csv"


@pytest.mark.parametrize("form", ["text", "csv", "junit", "sarif", "html"])
def test_each_format_shows_the_options_and_forms_of_rules(form, command, holdtrue):
    output = holdtrue(*command, "--format", form)[1]
    output = json.dumps(embedded(output)) if form == "html" else output
    counts = "3          1" if form == "text" else "3 checked, 1 undecided"
    assert [words for words in (*SHOWN, counts) if words not in output] == []
    if form == "junit":
        outcomes = {"capped": "passed", "rising": "passed", "numeric": "error", "one_code": "failure"}
        assert junit_cases(output) == outcomes


def test_a_frame_and_a_notebook_show_them_too(command):
    result = library.check(*command[1:])
    rows = {row["rule"]: row for row in result.to_arrow().to_pylist()}
    assert [rows[name]["severity"] for name in ("capped", "rising", "one_code")] == ["warning", "tolerated", "violated"]
    assert (rows["capped"]["keys.card"], rows["capped"]["tags"], rows["rising"]["previous(r).v"]) == ("c1", "money", 9)
    assert [value for name, value in rows["capped"].items() if name.startswith("sum(")] == [24, 4]
    shown = ["tolerated", "money", "of 50 percent", "4 rows (the latest", "ValueError", "the others have"]
    assert [words for words in shown if words not in result._repr_html_()] == []


def test_ci_formats_stay_within_the_services_limits(holdtrue):
    rules = "".join(f"@rule\ndef r{n}(): return all(r.n >= {n} and r.text for r in s)\n" for n in (10, 4000, 6000))
    write(rules_py=f"from holdtrue import *\ns = source('s')\n{rules}")
    write(s_csv="n,text\n" + "".join(f"{n},x\n" for n in range(6000)), other_csv="n,text\n1,x\n")
    output = holdtrue("check", "rules.py", "s.csv", "--format", "sarif")[1]
    (run,) = json.loads(output)["runs"]
    ids = [result["ruleId"] for result in run["results"]]
    assert ([ids.count(f"r{n}") for n in (10, 4000, 6000)], len(gzip.compress(output.encode())) < 10**7) == (
        [10, 2495, 2495],
        True,
    )
    assert "r6000: 2,495 of 6,000 violations are listed" in output
    assert "primaryLocationLineHash" not in output
    reports = [
        holdtrue("check", "rules.py", f, "--format", "junit", "--limit", 6000)[1] for f in ("s.csv", "other.csv")
    ]
    assert (len(reports[0]) < 400_000, "(and 5,999 more)" in reports[0]) == (True, True)
    assert len({ElementTree.fromstring(report).find(".//testcase").get("classname") for report in reports}) == 2
