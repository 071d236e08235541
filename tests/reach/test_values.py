"""Labels meeting columns, and values in each form."""

import json

import pandas as pd
import polars as pl
import pytest

from holdtrue import reach
from tests.reach.machines import rows_and_states


@pytest.fixture
def edge(write):
    def model(label):
        quoted = json.dumps(label, ensure_ascii=False)
        return write("m.dot", f"digraph {{ __start0 -> s; x [bad=true]\ns -> x [label={quoted}] }}")

    return model


def open_rows(model, values, **options):
    return sorted(row for row, _ in rows_and_states(reach.check(model, values, every_row=True, **options).findings))


@pytest.mark.parametrize(
    ("label", "values", "rows"),
    [
        ("a", "a\n1\n0\nTRUE\nfalse\n 1\n1.0\n", [1, 3, 5, 6]),
        ("not a", "a,not a\n0,0\n1,1\n", [2]),
        ("ACK+PSH(V,V,1)/RST", '"ACK+PSH(V,V,1)/RST"\n0\n1\n', [2]),
        ("a # b", "a,a # b\n1,0\n0,1\n", [2]),
        ("pass", "pass\n0\n1\n", [2]),
        ("0", "0\n0\n1\n", [2]),
        ("True", "other\n0\n", [1]),
        ("µ > 1", "µ\n0\n2\n", [2]),
        ("battery < 20 and not charging", "battery,charging\n19.5,0\n20,0\n-1e3,1\n", [1]),
        ("-5 <= t < limit", "t,limit\n-5,0\n9,10\n10,9\n", [1, 2]),
        ("code == '007'", "code\n007\n7\n", [1]),
        ("mode not in ['a', 'b']", "mode\na\nc\n", [2]),
        ("wanted == actual", "wanted,actual\n1,1.0\nup,up\nup,2\n", [1, 2]),
        ("a is False or a == 1 and b", "a,b\nfalse,0\ntrue,0\ntrue,1\n", [1, 3]),
    ],
)
def test_labels(edge, write, label, values, rows):
    assert open_rows(edge(label), write("v.csv", values)) == rows


def test_every_form_of_values_gives_the_same(edge, write):
    model = edge("on and gps.fix > 2")
    records = [{"on": on, "gps": {"fix": fix}} for on, fix in [(True, 3), (False, 3), (True, 2), (True, 9)]]
    pl.DataFrame(records).write_parquet("v.parquet")
    lines = write("v.jsonl", "\n".join(map(json.dumps, records)))
    for values in (records, pd.json_normalize(records), pl.DataFrame(records), "v.parquet", lines):
        assert open_rows(model, values) == [1, 4]


@pytest.mark.usefixtures("small_batches")
def test_rows_and_lines_are_counted_across_batches(edge, write, refusal):
    text = "a,note\n\n" + "0,nothing\n" * 100 + "1,here\n"
    finding, _ = reach.check(edge("a"), write("v.csv", text)).findings
    assert (finding.evidence["row"], str(finding.location)) == (101, "v.csv:103")
    assert "v.csv:104: error: row 102:" in refusal(reach.check, edge("a"), write("v.csv", text + "2,bad\n"))


def test_a_very_wide_table(edge, write, monkeypatch):
    assert open_rows(edge("c"), write("v.csv", "a,b,c\n1,1,0\n0,0,1\n")) == [2]


def test_only_a_label_with_no_column_at_all_is_assumed_on(edge, refusal):
    finding, summary = reach.check(edge("a and not b"), {"c": 0}, assume_on=True).findings
    assert (finding.kind, summary.evidence["warnings"]) == ("reachable", ["1 label assumed on: 'a and not b'"])
    assert "no column for 'b'" in refusal(reach.check, edge("a and not b"), {"a": 0}, assume_on=True)


def test_a_guard_with_no_column_is_underlined(edge, write, refusal):
    assert refusal(reach.check, edge("level > 3 and valve_opn"), write("v.csv", "level,valve_open\n")).split("\n") == [
        "m.dot:2:30: error: no column for 'valve_opn' in the guard 'level > 3 and valve_opn'",
        '  s -> x [label="level > 3 and valve_opn"] }',
        "                               ^^^^^^^^^",
        "  help: did you mean 'valve_open'?",
    ]


@pytest.mark.parametrize(
    ("label", "values", "options", "message"),
    [
        ("a", "a\n1\n2\n", {}, "v.csv:3: error: row 2: 'a' must be Boolean (0, 1, true or false), not '2'"),
        ("a", "a,b\n,1\n", {}, "v.csv:2: error: row 1: 'a' must be Boolean (0, 1, true or false), but it is missing"),
        ("a", "a,b\n1\n", {}, "v.csv:2: error: the header has 2 fields"),
        ("n == 3", "n\n3\noops\n", {}, "v.csv:3: error: row 2: 'n' must be a number, not 'oops'"),
        ("n == 3", "n\nNaN\n", {}, "'n' must be a number, not 'NaN'"),
        ("n > 3 or n == 'x'", "n\n1\n", {}, "compares text with what is not text; 'n' is used as number"),
        ("n + 1 > 3", "n\n1\n", {}, "this is taken as one name"),
        ("a == true", "a\n1\n", {}, "a guard is Python, which writes True"),
        ("mode == eco", "mode\neco\n", {}, "put it in quotes: 'eco'"),
        ("a and a > 0.5", "a\n0.7\n", {"meaning": "reliability"}, "no guard compares it"),
        ("a", "a:b\n1:0\n", {}, "--separator"),
        ("__import__('os').abort()", "n\n1\n", {}, "no column for"),
        ("a", "a,at\n1,s\n1,X\n", {"state_column": "at"}, "v.csv:3: error: row 2: the model has no state 'X'"),
        ("a", "a,state\n1,s\n", {"state_column": "stat"}, "v.csv:1: error: there is no column 'stat'"),
        ("a", "a\n1\n", {"state_column": "a", "start": "s"}, "not both"),
        ("a", "a\n1\n", {"bad": ["X"]}, "m.dot: error: the model has no state 'X'\n  help: did you mean 'x'?"),
        ("a", "a\n1\n", {"engine": "tre"}, "did you mean 'tree'?"),
        ("a", "a\n1\n", {"threshold": 0.5}, "a threshold is for probabilities"),
    ],
)
def test_mistakes(edge, write, refusal, label, values, options, message):
    assert message in refusal(reach.check, edge(label), write("v.csv", values), **options)


@pytest.mark.parametrize("text", ["", "a\n"])
def test_no_rows_is_said(edge, write, text):
    (summary,) = reach.check(edge("a"), write("v.csv", text)).findings
    assert summary.evidence["warnings"] == ["the values have no rows, so nothing was checked"]
