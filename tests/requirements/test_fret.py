"""Exports of FRET. `benchmarks/requirements/fret.py` holds the same reading against FRET's own formulas."""

import json
import subprocess
import sys
from itertools import groupby, pairwise, product
from pathlib import Path
from random import Random

import pytest

from holdtrue import HoldtrueError
from holdtrue.requirements import Monitor, check, load
from holdtrue.requirements.language.fretish import from_fretish, from_lustre
from tests.requirements.sheets import subjects

SCOPES = ("null", "in", "notin", "after", "before", "onlyIn", "onlyAfter", "onlyBefore")
TIMINGS = (
    "immediately",
    "next",
    "always",
    "never",
    "eventually",
    "within",
    "for",
    "after",
    "until",
    "before",
    "finally",
)


def requirement(name, response, timing="always", scope="null", sentence="a sentence", component="c", **more):
    meaning = {"scope": {"type": scope}, "timing": timing, "post_condition": response, "component_name": component}
    return {"reqid": name, "project": "p", "fulltext": sentence, "semantics": meaning | more}


def variable(name, role, kind="boolean", assignment="", component="c"):
    names = {"project": "p", "component_name": component, "variable_name": name}
    return {**names, "idType": role, "dataType": kind, "assignment": assignment}


def export(requirements, variables=(), **options):
    Path("fret.json").write_text(json.dumps({"requirements": requirements, "variables": list(variables)}, indent=1))
    return load("fret.json", **options)


def intervals(scope, modes):
    """The stretches of steps in which a requirement is enforced. For "only", those in which its opposite is."""
    entered = modes.index(True) if True in modes else len(modes)
    left = next((step for step, pair in enumerate(pairwise(modes), 1) if pair == (True, False)), len(modes))
    steps = range(len(modes))
    inside = {
        "null": steps,
        "in": [step for step in steps if modes[step]],
        **{name: [step for step in steps if not modes[step]] for name in ("notin", "onlyIn")},
        "after": steps[left:],
        "onlyAfter": steps[:left],
        "before": steps[:entered],
        "onlyBefore": steps[entered:],
    }[scope]
    return [list(group) for is_inside, group in groupby(steps, inside.__contains__) if is_inside]


def is_met(timing, r, stop, only):
    """From a trigger to the end of its interval, with a duration of two steps."""
    if only and timing == "after":
        return r[:4] != [False, False, False, True]
    if only:
        opposite = {"always": "eventually", "never": "eventually", "eventually": "always", "within": "for"}
        opposite |= {"for": "within", "until": "before", "before": "until"}
        return is_met(opposite.get(timing, timing), r if timing == "never" else [not each for each in r], stop, False)
    stopped = stop.index(True) if True in stop else None
    return {
        "immediately": r[0],
        "next": all(r[1:2]),
        "always": all(r),
        "never": not any(r),
        "eventually": any(r),
        "within": any(r[:3]) or len(r) < 3,
        "for": all(r[:3]),
        "after": not any(r[:3]) and all(r[3:4]),
        "until": all(r[:stopped]),
        "before": stopped is None or any(r[:stopped]),
        "finally": r[-1],
    }[timing]


@pytest.mark.parametrize("scope", SCOPES)
def test_each_scope_condition_and_timing(folder, scope):
    random, parts = Random(0), {"scope_mode": "m", "regular_condition": "(c)", "stop_condition": "(s)", "duration": "2"}
    for condition, timing in product(("null", "regular", "holding"), TIMINGS):
        loaded = export([requirement("R", "(r)", timing, scope, condition=condition, **parts)])
        for _ in range(25):
            size = random.randint(1, 8)
            m, c, r, s = ([random.random() < share for _ in range(size)] for share in (0.6, 0.5, random.random(), 0.3))
            expected = all(
                is_met(timing, r[step : steps[-1] + 1], s[step : steps[-1] + 1], scope.startswith("only"))
                for steps in intervals(scope, m)
                for step in steps
                if {"null": step == steps[0], "regular": c[step] and (step == steps[0] or not c[step - 1])}.get(
                    condition, c[step]
                )
            )
            monitor = Monitor(loaded)
            found = [
                each
                for step in zip(m, c, r, s, strict=True)
                for each in monitor.step(dict(zip("mcrs", step, strict=True)))
            ]
            assert (not found and not subjects(monitor.status(), "unknown")) == expected, (
                condition,
                timing,
                m,
                c,
                r,
                s,
            )


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("( ! a = b & c | d xor e -> f <=> g )", "((not (a == b) and c or d) xor e => f) <=> g"),
        ("FTP | absReal ( preReal ( 0.0 , x ) - x ) <= - y ^ 2", "first() or abs(prev(x, 0.0) - x) <= -y ** 2"),
        ('persisted ( 3 , "in" ) & x - ( y - 1 ) > 0', "(held(`in`, cycles=3)) and x - (y - 1) > 0"),
    ],
)
def test_expressions(text, cell):
    assert from_fretish(text) == cell


def test_internal_variables(folder):
    assert from_lustre("0.0 -> pre x") == "prev(x, 0.0)"
    variables = [
        variable("table", "Internal", "double", "".join(f"{n}.0 -> pre (" for n in range(110)) + "-1.0" + ")" * 110),
        variable("kept", "Internal", "double", "x -> if go and not pre go then x else pre kept"),
    ]
    monitor = Monitor(export([requirement("T", "x = table"), requirement("K", "x - kept < 100")], variables))
    failing = [each for step in range(112) for each in monitor.step({"x": step, "go": step >= 9})]
    assert [(*each.subjects, each.evidence["failing_row"]) for each in failing[:3]] == [
        ("K", 110),
        ("T", 111),
        ("K", 111),
    ]


def test_components_are_checked_apart_with_their_own_inputs(folder):
    requirements = [requirement(name, "x > 0", component=name) for name in "AB"]
    variables = [variable("x", "Input", "double", component="A"), variable("x", "Output", "double", component="B")]
    assert subjects(check(export(requirements, variables)).findings, "unrealizable") == [["A"]]
    assert check(export(requirements, variables, component="B"))
    assert check(export([*requirements, requirement("an_assumption", "x > 1", component="A")], variables))


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        (requirement("R", "mag(v) > 1"), "the export does not define 'mag'; give --define"),
        (requirement("R", "persists(3, a)"), "looks into the future"),
        (requirement("R", "a", probability="bound"), "it states a probability"),
        ({"reqid": "R", "project": "p", "fulltext": '"Be nice."', "semantics": {}}, "FRET has not formalised it"),
    ],
)
def test_what_cannot_be_read_is_unknown(folder, odd, reason):
    loaded = export(
        [requirement("ok", "a"), odd, {"reqid": "heading", "project": "p", "fulltext": ""}], [variable("a", "Output")]
    )
    monitor = Monitor(loaded)
    monitor.step({"a": True})
    for *findings, summary in (check(loaded).findings, monitor.status()):
        assert [(each.subjects, reason in each.message) for each in findings if each.kind == "unknown"] == [
            (("R",), True)
        ]
        assert summary.evidence["verdict"] == "unknown"


LONG = "det(a * a + b * b, a * b - b * a, a + b + 1, a - b - 1)"
CALLING = [requirement("ok", "a < 9"), requirement("M", "mag(v + w) > r"), requirement("D", f"a > 0 -> {LONG}")]


@pytest.mark.parametrize(
    ("name", "text", "verdicts"),
    [
        ("t.csv", "a\n1\n2\n", "holds unknown unknown"),
        ("t.csv", "a,r,mag(v + w)\n1,1,2\n2,1,1\n", "holds violated unknown"),
        ("t.csv", "time,a,r,mag(v + w),det@D\n0,1,1,2,1\n1,,,3,0\n", "holds holds violated"),
        ("t.csv", "time,tag,value\n0,a,1\n1,a,9\n", "violated unknown unknown"),
        ("t.csv", "time,tag,value\n0,a,1\n0,r,1\n0,mag(v + w),2\n1,mag(v + w),0\n", "holds violated unknown"),
        ("t.jsonl", '{"a": 1, "det@D": true}\n', "holds unknown holds"),
        ("t.jsonl", '{"time": 0, "a": 1}\n{"time": 1, "a": 2}\n', "holds unknown unknown"),
    ],
)
@pytest.mark.parametrize("is_live", [False, True])
def test_a_trace_may_give_the_values_of_calls(folder, name, text, verdicts, is_live):
    export(CALLING)
    Path(name).write_text(text)
    words = ["requirements", "monitor", "fret.json", "-" if is_live else name, "--format=jsonl"]
    done = subprocess.run([sys.executable, "-m", "holdtrue", *words], input=text, capture_output=True, text=True)
    *findings, summary = map(json.loads, done.stdout.splitlines())
    assert [row["verdict"] for row in summary["evidence"]["requirements"]] == verdicts.split()
    assert all(
        "or monitor a trace with values for" in each["message"] for each in findings if each["kind"] == "unknown"
    )


@pytest.mark.parametrize("time", [None, 0])
def test_a_step_may_give_the_values_of_calls(folder, time):
    monitor = Monitor(export(CALLING))
    assert subjects(monitor.step({"a": 1, "r": 2, "mag(v + w)": 1}, time), "violation") == [["M"]]
    assert subjects(monitor.status(), "unknown") == [["D"]]


def test_definitions_give_functions_and_predicates(folder):
    loaded = export(CALLING, define=["mag(x) = abs(x)", "det(p, q, s, t) = p * t > q * s"])
    monitor, values = Monitor(loaded), {"a": 3, "b": 0, "v": -3, "w": 1, "r": 1}
    assert not monitor.step(values)
    assert subjects(monitor.step(values | {"a": 1, "r": 2}), "violation") == [["D"], ["M"]]


def test_variables_without_types_are_numbers(folder):
    assert check(export([requirement("A", "x = y"), requirement("B", "x = z")]), only="conflict")


@pytest.mark.parametrize(("cycle", "time", "late"), [(None, None, 3), ("500ms", None, 5), (None, 0.25, 9)])
def test_a_unit_is_one_step_unless_time_is_known(folder, cycle, time, late):
    row = requirement("R", "a", "within", sentence="c shall within 2 seconds satisfy a", duration="2")
    monitor = Monitor(export([row], cycle=cycle))
    assert [step + 1 for step in range(10) if monitor.step({"a": False}, time and step * time)] == [late]


@pytest.mark.parametrize("text", ["{", '{"name": "x"}', '[{"reqid": 1}]'])
def test_other_json(folder, text):
    Path("other.json").write_text(text)
    with pytest.raises(HoldtrueError, match="this is no export of FRET"):
        load("other.json")
