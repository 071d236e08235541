"""Suspects, and the split of a source into clean rows and held ones."""

import csv
import json
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.rules.findings import cover
from holdtrue.rules.language.terms import Variable, Window
from tests.report.support import write
from tests.support import check, one_rule

ONE_CITY = one_rule("all(a.city == b.city for a in s for b in s if a.zip == b.zip and before(a, b))")
POSITIVE = one_rule("all(r.n > 0 for r in s)")


def addresses(size=3000):
    rows = [{"id": n, "zip": 10 + n % 7, "city": f"City{n % 7}"} for n in range(size)]
    rows[3]["city"], rows[size - 5]["city"] = "Citty", "Cty"
    return rows


@pytest.mark.parametrize("kind", [list, pa.Table.from_pylist, pd.DataFrame, pl.DataFrame])
def test_exactly_the_mistyped_rows_are_held_whatever_the_limit(kind):
    given = kind(addresses())
    clean, held = check(ONE_CITY, given, limit=1).split("s")
    assert (type(clean), type(held), len(clean)) == (type(given), type(given), 2998)
    held = held if kind is list else pa.table(held).select(["city", "broken_rules", "is_tie"]).to_pylist()
    assert [(row["city"], row["broken_rules"], row["is_tie"]) for row in held] == [
        ("Citty", "tested", False),
        ("Cty", "tested", False),
    ]


def test_a_lazy_frame_and_a_file_are_split_too(folder):
    assert check(ONE_CITY, pl.LazyFrame(addresses(70))).split()[1].collect()["id"].to_list() == [3, 65]
    pl.DataFrame(addresses(70)).write_csv("s.csv")
    assert check(ONE_CITY, "s.csv").split()[1]["id"].to_pylist() == [3, 65]


def test_the_summary_has_the_suspects_with_what_the_others_agree_on():
    (suspects,) = check(ONE_CITY, addresses(), limit=0).summary.evidence["suspects"]
    assert [(s["row"], s["violations"], s["others"], s["tie"]) for s in suspects["first"]] == [
        (4, 428, {"city": "City3"}, False),
        (2996, 427, {"city": "City6"}, False),
    ]
    even = [{"zip": 1, "city": city} for city in "abab"]
    (suspects,) = check(ONE_CITY, even).summary.evidence["suspects"]
    assert [(s["row"], s["tie"]) for s in suspects["first"]] == [(2, True), (4, True)]


def test_links_that_are_covered_in_turns_give_the_same_suspects():
    found = cover.Cover(SimpleNamespace(sources=[source := SimpleNamespace(role="rows")]))
    source.declared = source
    a, b = (Variable(name, Window(source)) for name in "ab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cover, "_MOST_WAITING", 1003)
        for good in range(1, 2000):  # the second culprit begins just before a turn
            for culprit in (5000, 5001)[: 1 + (good > 1001)]:
                found.add({a: np.array([good]), b: np.array([culprit])})
        found.settle()
    assert (found.ids.tolist(), found.counts.tolist()) == ([5000, 5001], [1999, 998])


def test_the_first_of_many_duplicates_stays():
    unique = one_rule("all(a.id != b.id for a in s for b in s if a != b)")
    clean, held = check(unique, [{"id": 1, "n": n} for n in range(400)], limit=0).split()
    assert (clean, len(held)) == ([{"id": 1, "n": 0}], 399)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=25), st.booleans())
def test_the_clean_rows_break_no_rule(pairs, in_turns):
    rows = [{"zip": code, "city": city} for code, city in pairs]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cover, "_MOST_WAITING", 1 if in_turns else 1000)
        clean, held = check(ONE_CITY, rows, limit=0).split()
    assert (check(ONE_CITY, clean).verdict, len(clean) + len(held)) == ("holds", len(rows))


def test_rows_that_were_not_checked_are_not_called_clean():
    with pytest.raises(HoldtrueError, match="could not check all"):
        check(one_rule("all(1 / r.n > 0 for r in s)"), [{"n": 0}, {"n": -1}]).split()
    with pytest.raises(HoldtrueError, match="only once"):
        check(POSITIVE, iter([{"n": 1}, {"n": -1}])).split()
    rules = one_rule("all(r.n > 0 for r in s)", "s = source('s', types={'n': int})")
    clean, held = check(rules, [{"n": 1}, {"n": "x"}], on_error="skip").split()
    assert (clean, held[0]["broken_rules"]) == ([{"n": 1}], "(bad record)")


@pytest.fixture
def split(holdtrue, folder):
    def run(data, suffix, rules=POSITIVE):
        with_imports = f"from holdtrue import *\n{rules}"
        write(rules_py=with_imports)
        return holdtrue("check", "rules.py", data, "--clean", f"clean{suffix}", "--held", f"s=held{suffix}")

    return run


def test_the_command_keeps_the_cells_of_a_csv_file(split):
    write(s_csv='n,zip,note\n1.50,007,"a, ""b""\nc"\n-2,010,\n3,1e3,=1+1\n')
    status, _, errors = split("s.csv", ".csv")
    assert (status, "1 cell got an apostrophe" in errors) == (1, True)
    assert Path("clean.csv").read_text() == 'n,zip,note\n1.50,007,"a, ""b""\nc"\n3,1e3,\'=1+1\n'
    assert Path("held.csv").read_text() == 'n,zip,note,broken_rules,is_tie\n-2,010,,"tested",false\n'
    split("s.csv", ".parquet")
    assert pyarrow.parquet.read_table("clean.parquet")["note"].to_pylist() == ['a, "b"\nc', "=1+1"]


def test_the_command_keeps_typed_values(split):
    table = pa.table({"n": [1, 2], "price": [Decimal("1.10"), None], "code": ["007", None], "parts": [[1], []]})
    table = table.append_column("at", pa.array([1, 2], pa.timestamp("ns")))
    pyarrow.parquet.write_table(table, "s.parquet")
    assert [split("s.parquet", suffix)[0] for suffix in (".parquet", ".csv")] == [0, 0]
    assert pyarrow.parquet.read_table("clean.parquet") == pyarrow.parquet.read_table("s.parquet")
    assert pyarrow.parquet.read_table("held.parquet").schema.names == [*table.schema.names, "broken_rules", "is_tie"]
    assert Path("clean.csv").read_text().splitlines()[1] == '1,1.10,"007","[1]",1970-01-01 00:00:00.000000001'
    records = [{"n": 1, "id": 10**20, "at": "2025-01-01"}, {"n": 2.5, "more": {"a": None}}]
    write(s_jsonl="\n".join(map(json.dumps, records)))
    assert [split("s.jsonl", suffix)[0] for suffix in (".jsonl", ".csv")] == [0, 0]
    assert list(map(json.loads, Path("clean.jsonl").read_text().splitlines())) == records
    assert [row["more"] for row in csv.DictReader(Path("clean.csv").read_text().splitlines())] == ["", '{"a":null}']


def test_the_command_writes_nothing_that_it_cannot_stand_for(split):
    write(s_csv="n\n0\n1\n")
    status, _, errors = split("s.csv", ".csv", one_rule("all(1 / r.n > 0 for r in s)"))
    assert (status, "not written" in errors, Path("clean.csv").exists()) == (3, True, False)
    assert split("s.csv", ".xlsx")[0] == 2
