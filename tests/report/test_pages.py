"""Violations as columns give the very same reports as violations one by one."""

import json
import pickle
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

import holdtrue as library
from holdtrue.core import FindingColumns, Page
from holdtrue.rules.driver import pages
from holdtrue.rules.findings import columns
from tests.report.browser import embedded
from tests.report.support import RULES, write

pytestmark = pytest.mark.usefixtures("folder")

BODIES = [
    "all(0 <= r.x < 100 for r in s)",
    "all(r.name == 'plain' or r.n > 5 for r in s)",
    "all(r.x is not None and abs(r.x - 0.1) < 3 * r.n for r in s)",
    "all(a.name == b.name for a in w for b in w if before(a, b))",
    "all(r.n >= previous(r, per='name').n for r in s)",
    "all(any(o.n > r.n + 3 for o in s) for r in s)",
    "all(a.n < 7 for a in s) and all(b.n < 5 for b in s if b.name)",
    "all(sum(o.n for o in w) < r.n for r in s)",
    "all(max((o.x for o in w if o.name == 'plain'), default=0) < r.n or any(o.n > 7 for o in w) for r in s)",
    "all(len([o for o in w if o.n == n]) < 1 for n in {o.n for o in w})",
    "all(r.t.second < 20 for r in s)",
]
NAMES = ["plain", "plain", "", "o'k", 'say "no", \\', "=1+1;@x", "größe 漢", "two\nlines\u202e", "long" * 30]
NUMBERS = [None, -1.5, 100.0, 250.25, 1e16, -1e-7, 0.0, 123456789.125]


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def data(request):
    pick = random.Random(1).choice
    records = [
        {"t": f"2025-03-10T08:{n // 60:02}:{n % 60:02}{pick(['', '.25'])}Z", "x": pick(NUMBERS), "n": pick(range(9))}
        | {"name": pick(NAMES), "unread": pick([True, False, None])}
        for n in range(150)
    ]
    rules = "".join(
        f"@rule({'severity=' + repr('warning') if at == 1 else ''})\ndef r{at}(): return {body}\n"
        for at, body in enumerate(BODIES)
    )
    write(rules_py=f"from holdtrue import *\ns = source('s', time='t')\nw = s.window('3s')\n{rules}")
    if request.param == "jsonl":
        write(s_jsonl="\n".join(map(json.dumps, records)))
    else:
        from pyarrow.csv import write_csv

        {"csv": write_csv, "parquet": pyarrow.parquet.write_table}[request.param](
            pa.Table.from_pylist(records), f"s.{request.param}"
        )
    return f"s.{request.param}"


@pytest.fixture
def both_ways(monkeypatch):
    def run(function):
        monkeypatch.setattr(pages, "_WORTH_A_PAGE", 10**9)
        one_by_one = function()
        monkeypatch.setattr(pages, "_WORTH_A_PAGE", 1)
        monkeypatch.setattr(pages, "_LINKS_PER_PAGE", 400)
        monkeypatch.setattr(columns, "_WORTH_COLUMNS", 4)
        return function(), one_by_one

    return run


@pytest.mark.parametrize("form", ["jsonl", "text", "csv", "html", "sarif"])
def test_each_format(form, data, both_ways, holdtrue):
    def report():
        status, output, errors = holdtrue("check", "rules.py", data, "--format", form, "--limit", 1000)
        assert status == 1, errors
        if form == "html":
            overview, *pieces = embedded(output)
            return [overview, *(finding for piece in pieces for finding in piece)]
        return json.loads(output)["runs"][0]["results"] if form == "sarif" else output.split("\n")

    found, expected = both_ways(report)
    for each, wanted in zip(found, expected, strict=True):
        assert each == wanted


@pytest.mark.parametrize("form", ["jsonl", "text", "sarif"])
def test_records_of_several_files(form, both_ways, holdtrue):
    write(rules_py=RULES, a_csv="total\n" + "-1\n" * 20, longer_csv="total\n" + "-2\n" * 20)
    found, expected = both_ways(
        lambda: holdtrue("check", "rules.py", "a.csv", "longer.csv", "--format", form, "--limit", 99)
    )
    assert (found, "longer.csv" in found[1]) == (expected, True)


def test_a_result_needs_no_file_and_makes_findings_on_demand(data, both_ways):
    result, expected = both_ways(lambda: library.check("rules.py", data))
    Path(data).unlink()
    parts = [part for page in result._found if isinstance(page, Page) for part, _ in page.parts]
    assert {part.subjects[0] for part in parts if isinstance(part, FindingColumns)} >= {
        "r0",
        "r2",
        "r3",
        "r4",
        "r7",
        "r8",
        "r9",
    }
    assert result.findings == expected.findings == pickle.loads(pickle.dumps(result)).findings
    assert (result.violations[-3:], result.violations[7]) == (expected.violations[-3:], expected.violations[7])
    assert result.to_arrow().to_pylist() == expected.to_arrow().to_pylist()
