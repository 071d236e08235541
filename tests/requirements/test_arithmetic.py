"""Arithmetic against the same sheet with every value spelled out, and the cases that no such sheet can show."""

import csv
import io
import tempfile
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.requirements import Monitor, check
from tests.requirements.sheets import only, random_row, sheet, sheet_of, subjects

KINDS = ("dead", "conflict", "clash", "trivial", "redundant", "vacuous", "unrealizable", "unknown")
COMPARISONS = ("x < y", "x == y", "x + y >= 3", "abs(x - y) == 1", "max(x, 1) > min(y, 1)", "x > 1", "y == 0")
COMPARISONS += ("x - X <= 0", "y == Y + 1", "y == X", "abs(x - X) <= 1")  # a capital is the previous value


def spelled_out(comparison):
    cases = (dict(zip("xyXY", values, strict=True)) for values in product(range(3), repeat=4))
    tests = {"x": "x == {}", "y": "y == {}", "X": "prev(x == {})", "Y": "prev(y == {})"}
    read = [name for name in tests if name in comparison.replace("max", "")]
    kept = {" and ".join(tests[name].format(case[name]) for name in read) for case in cases if eval(comparison, case)}
    return f"({' or '.join(sorted(kept))})"


@settings(max_examples=max(settings().max_examples // 4, 20))
@given(st.randoms(use_true_random=True))
def test_findings_are_those_of_the_values_spelled_out(random):
    chosen, timers = random.sample(COMPARISONS, 3), random.random() < 0.3
    rows = [random_row(random, f"R{n}", ["a", "{0}", "{1}", "{2}", "{3}"], timers) for n in range(random.randint(2, 3))]
    rows += [{**random_row(random, "A", ["a", "{0}"], timers=False), "assumption": "yes"}] * (random.random() < 0.2)
    as_written = [f"({text.replace('X', 'prev(x)').replace('Y', 'prev(y)')})" for text in chosen]
    spellings = [*as_written, "held(a, cycles=2)"], [*map(spelled_out, chosen), "(a and prev(a and prev(a, 0), 0))"]
    found, inputs = [], random.choice([["x"], ["a", "y"], ["a"]])
    with tempfile.TemporaryDirectory() as folder:
        (signals := Path(folder, "signals.csv")).write_text("signal,type\nx,int 0..2\ny,int 0..2\na,bool\n")
        for texts in spellings:
            cells = [{key: cell.format(*texts) for key, cell in row.items()} for row in rows]
            try:
                findings = check(sheet_of(cells, signals=signals, inputs=inputs), overlapping=True).findings
            except HoldtrueError as error:
                found.append("no run satisfies the assumptions" in str(error))
            else:
                found.append({kind: subjects(findings, kind) for kind in KINDS})
    assert found[0] == found[1]
    assert found[0]


def invariants(*formulas, **options):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "invariant"), *((f"R{n}", each) for n, each in enumerate(formulas, 1))])
    return sheet(text.getvalue(), **options)


def flaws(findings):
    return {
        kind: found for kind in ("dead", "conflict", "unrealizable", "unknown") if (found := subjects(findings, kind))
    }


@pytest.mark.parametrize(
    ("formulas", "inputs", "expected"),
    [
        (["x < y", "y < z", "z < x", "w > x"], "", {"conflict": [["R1", "R2", "R3"]]}),
        (["x + 0.1 + 0.2 == y", "y - x == 0.3"], "", {}),
        (["a + b + c <= 1", "a and b or c and not c"], "", {"conflict": [["R1", "R2"]]}),
        (["out > low", "out < high"], "low high", {"unrealizable": [["R1", "R2"]]}),
        (["out > low", "low < high => out < high"], "low high", {}),
        (["abs(out - goal) <= 1", "abs(out - prev(out)) <= 5"], "goal", {"unrealizable": [["R1", "R2"]]}),
        (["n == prev(n, 0) + 1"], "", {}),
        (["n == prev(n, 0) + 1", "n <= 40"], "", {"conflict": [["R1", "R2"]]}),
        (["y == sin(x)", "y > 0.5"], "", {}),
        (["y == sin(x)", "y > 1"], "", {"conflict": [["R1", "R2"]]}),
        (["x * x == 2", "x * y > 7"], "", {}),
        (["x * y > 1", "0 < x < 1", "0 < y < 1"], "", {"unknown": [["R1", "R2", "R3"]]}),
        (["power == volts * amps"], "volts amps", {}),
        (["y != 0 => x / y > 1", "y == 0"], "", {}),
    ],
)
def test_verdicts(formulas, inputs, expected):
    assert (
        flaws(
            check(
                invariants(*formulas, inputs=inputs.split()), only=["conflict", *["unrealizable"] * bool(inputs)]
            ).findings
        )
        == expected
    )


def test_a_rate_that_the_plant_keeps_can_be_followed():
    rows = ["abs(out - goal) <= 1", "abs(out - prev(out)) <= 5"]
    for rate, lost in ((5, []), (8, [["R1", "R2"]])):
        loaded = invariants(*rows, inputs=["goal"], assume=[f"abs(goal - prev(goal)) <= {rate}"])
        findings = check(loaded, only="unrealizable").findings
        assert (subjects(findings, "unrealizable"), subjects(findings, "unknown")) == (lost, [])
    first, last = only(findings, "unrealizable").evidence["play"]["moves"]
    assert abs(last["inputs"]["goal"] - first["outputs"]["out"]) > 6


def test_a_counter_has_a_witness_that_drifts():
    witness = only(check(invariants("n == prev(n, 0) + 1")).findings, "witness").evidence
    assert witness["replayed"]
    assert witness["drift"] == {"n": witness["run"][-1]["last_step"] - witness["loop_from"] + 1}


def test_a_long_timer_beside_previous_values():
    rows = "R,rise(go),,true,10m,level > limit,\nS,,abs(level - prev(level)) <= 1,,,,\nT,held(go, 1h),level < limit,,,,"
    assert flaws(check(sheet(rows.replace("held(go, 1h)", '"held(go, 1h)"'), cycle="100ms")).findings) == {}


def test_a_definition_that_reads_its_own_past():
    loaded = invariants("starts <= 2", define="starts = prev(starts) + (1 if rise(motor) else 0)", inputs="motor")
    monitor = Monitor(loaded)
    assert [bool(monitor.step({"motor": step % 2})) for step in range(7)] == [False] * 5 + [True] * 2
    assert flaws(check(loaded).findings) == {"unrealizable": [["R1"]]}


@pytest.mark.parametrize(
    ("formula", "values", "verdict"),
    [
        ("x + y == z", (0.1, 0.2, 0.3), "holds"),
        ("x + y <= z", (0.1, 0.2000000001, 0.3), "violated"),
        ("(x - y) * 100 <= z", (10000.7, 10000.2, 50), "holds"),
        ("x - y < z", (1700000001, 1700000000, 1), "violated"),
        ("z == sqrt(x ** 2 + y ** 2)", (0.3, 0.4, 0.5), "holds"),
        ("not x / y > z", (1, 0, 5), "unknown"),
        ("y == 0 or x / y > z", (1, 0, 5), "holds"),
    ],
)
def test_the_monitor_computes(formula, values, verdict):
    monitor = Monitor(invariants(formula))
    monitor.step(dict(zip("xyz", values, strict=True)))
    assert monitor.status()[-1].evidence["verdict"] == verdict
