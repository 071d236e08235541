"""Results in pytest and in a notebook."""

from xml.etree import ElementTree

import pytest

from holdtrue import Result, assert_holds, check, reach, requirements, rule, source
from holdtrue.transform import Transformation
from tests.transform.support import write, xmi

orders = source("orders")
refunds = source("refunds")


@rule
def positive():
    return all(o.total > 0 for o in orders)


@rule
def never_refunded():
    return all(not any(r.total == o.total for r in refunds) for o in orders)


def fails(value):
    raise RuntimeError("no")


@rule
def broken():
    return all(fails(o.total) for o in orders)


def test_a_failure_shows_the_records():
    assert_holds(positive, [{"total": 1}])
    with pytest.raises(AssertionError, match=r"(?s)^1 violation in 2 records.*orders row 2  total=-1"):
        assert_holds(positive, [{"total": 1}, {"total": -1}])


def test_an_unknown_fails():
    with pytest.raises(AssertionError, match="broken: unknown"):
        assert_holds(broken, [{"total": 1}])


def test_a_rule_that_only_warns_passes_with_a_warning():
    @rule(severity="warning")
    def small():
        return all(o.total < 2 for o in orders)

    with pytest.warns(UserWarning, match="small: o.total < 2 is false: 3 < 2"):
        assert_holds(small, [{"total": 1}, {"total": 3}])


def test_checking_nothing_fails():
    with pytest.raises(AssertionError, match="undecided for every record"):
        assert_holds(positive, [{"total": None}])
    with pytest.raises(AssertionError, match="'refunds' has no records"):
        assert_holds(never_refunded, {"orders": [{"total": 1}], "refunds": []})


def rows_of(result):
    last = ElementTree.fromstring(result._repr_html_()).findall(".//tbody")[-1]
    return [[cell.text for cell in row] for row in last]


def test_a_result_is_a_short_table():
    rows = rows_of(result := check(positive, [{"total": -1}] * 60))
    assert (len(rows), rows[0]) == (50, ["violation", "positive", "o.total > 0 is false: -1 > 0", "orders row 1"])
    assert "10 more" in result._repr_html_()


def test_a_table_keeps_markup_as_text(folder):
    write(folder, "rule R { from b : A!Box to n : B!Bin }", 'context B!Bin inv "<b>": false')
    files = {"source": "source.ecore", "target": "target.ecore", "contracts": "contracts.ocl"}
    assert rows_of(Transformation("transform.atl", **files).run(xmi(folder, "<Box/>")))[0][:2] == ["violation", "<b>"]


def test_every_checker_gives_the_same_kind_of_result(folder):
    (folder / "sheet.csv").write_text("id,trigger,invariant,final,delay,reaction,release\nR,a,not a,,,,\n")
    (folder / "model.dot").write_text("digraph { s -> x -> s }")
    write(folder, "rule R { from b : A!Box to n : B!Bin }", "context B!Bin inv None: false")
    files = {"source": "source.ecore", "target": "target.ecore", "contracts": "contracts.ocl"}
    results = {
        "violation": check(positive, [{"total": -1}]),
        "dead": requirements.check("sheet.csv"),
        "reachable": reach.check("model.dot", start="s", bad=["x"]),
        "refuted": Transformation("transform.atl", **files).verify(jobs=1),
    }
    for kind, result in results.items():
        assert isinstance(result, Result)
        assert (bool(result), result.verdict, result.findings[-1].kind) == (False, "violated", "summary")
        assert [found.kind for found in result.violations] == [row[0] for row in rows_of(result)] == [kind]
        assert list(result.to_pandas()["message"]) == [result.violations[0].message]
    (row,) = results["dead"].to_arrow().to_pylist()
    assert (row["severity"], row["subjects"], row["file"], row["line"]) == ("violated", ["R"], "sheet.csv", 2)
