"""Both monitors against the LTL formulas, evaluated directly on lassos, and against each other."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.requirements import Monitor
from holdtrue.requirements.traces.columnar import Trace, follow
from holdtrue.requirements.traces.recording import Recording, read_recording
from holdtrue.requirements.traces.run import monitor_recording
from tests.requirements.reference import DOMAINS, edge_operands, truth
from tests.requirements.sheets import FEWER, only, random_sheets, sheet, sheet_of, subjects

STARTS, HORIZON = 12, 24  # every distinct activation of a short lasso starts, and then settles, within so many steps
VALUES = st.fixed_dictionaries({name: st.sampled_from(domain) for name, domain in DOMAINS.items()})


def holds_from(start, row, steps, semantics, first_step):
    """The formula after `trigger ->`, word for word. On a lasso, what has not come within the horizon never does."""
    operands = edge_operands([row])

    def at(attribute, step, zero):
        before = step and frozenset(
            p for p in operands if truth(p, tuple(steps[step - 1].items()), None, 0, first_step)
        )
        return truth(
            row[attribute], tuple(steps[step].items()), before if step else None, min(step - zero, 9), first_step
        )

    def until(hold, goal, step, weak):
        for later in range(step, step + HORIZON):
            if goal(later) or not hold(later):
                return goal(later)
        return weak

    def i(step):
        return at("invariant", step, start)

    def f(step):
        return at("final", step, start)

    def x(step):
        return at("release", step, start)

    def reacts(final):
        def answered(step):
            return x(step) or (at("reaction", step, final) and (i(step) or semantics in ("handover", "paper")))

        def has_time(step):
            return i(step) and at("delay", step, final) == (semantics == "paper")

        return f(final) and until(has_time, answered, final, weak=semantics in ("default", "handover"))

    if not at("trigger", start, 0):
        return True
    if semantics == "paper":
        return until(lambda s: i(s) and not f(s), x, start, weak=True) or until(i, reacts, start, weak=False)
    return until(lambda s: i(s) and not f(s), lambda s: x(s) or reacts(s), start, weak=True)


def trace_of(steps, first_step):
    return Trace(lambda name: np.array([step[name] for step in steps]), len(steps), first_step)


@FEWER
@given(
    random_sheets(sizes=[1], assumptions=False), st.lists(VALUES, max_size=4), st.lists(VALUES, min_size=1, max_size=4)
)
def test_an_activation_fails_or_waits_for_ever_just_if_its_formula_is_false(case, lead_in, loop):
    (row,), options = case
    steps = (lead_in + loop * (STARTS + 2 * HORIZON))[: STARTS + 2 * HORIZON]
    (requirement,) = sheet_of([row], **options).requirements
    fates = follow(requirement, trace_of(steps, options["first_step"]), options["semantics"])
    unmet = [
        *fates.failures.triggers,
        *(fates.awaiting_reaction if options["semantics"] in ("strong", "paper") else ()),
    ]
    expected = [start for start in range(STARTS) if not holds_from(start, row, steps, **options)]
    assert sorted(start for start in unmet if start < STARTS) == expected


@FEWER
@given(random_sheets(), st.lists(VALUES, max_size=25))
def test_the_two_monitors_agree(case, steps):
    rows, options = case
    loaded = sheet_of(rows, **options)
    monitor = Monitor(loaded)
    violations = sorted((found for values in steps for found in monitor.step(values)), key=lambda found: found.subjects)
    recorded = list(monitor_recording(loaded, Recording(trace_of(steps, options["first_step"]), "trace", None)))
    assert [found for found in recorded if found.kind != "violation"] == monitor.status()
    unplaced = (replace(found, location=None) for found in recorded if found.kind == "violation")
    assert sorted(unplaced, key=lambda found: found.subjects) == violations


def monitored(loaded, text, folder):
    (folder / "trace.csv").write_text(text)
    return list(monitor_recording(loaded, read_recording("trace.csv", loaded)))


def test_a_violation_names_its_rows_and_its_line(folder):
    loaded = sheet("horn,rise(t > 90),,true,passed('200ms'),horn,\nidle,mode == 'off',not horn,,,,", cycle="100ms")
    findings = monitored(loaded, "t,horn,mode\n80,0,on\n\n91.5,FALSE,on\n92,0,on\n93,false,on\n93,1,on\n", folder)
    violation = only(findings, "violation")
    assert violation.evidence == {
        "trigger_row": 2,
        "failing_row": 4,
        "cause": "reaction",
        "activations": 1,
        "values": {"t": 93.0, "horn": False},
    }
    assert violation.location.line == 6
    assert subjects(findings, "untriggered") == [["idle"]]


def test_edges_and_timers_run_on_across_batches(folder, small_batches):
    with (folder / "trace.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("go", "done"), *((row // 40 % 2, 0) for row in range(200))])
    loaded = sheet("R,rise(go),,true,passed(cycles=50),done,")
    found = monitor_recording(loaded, read_recording("trace.csv", loaded))
    assert [(f.evidence["trigger_row"], f.location.line) for f in found if f.kind == "violation"] == [
        (41, 92),
        (121, 172),
    ]


@pytest.mark.parametrize(("semantics", "verdict"), [("default", "holds"), ("strong", "unknown")])
def test_a_reaction_that_is_owed_at_the_end(folder, semantics, verdict):
    summary = monitored(sheet("R,a,,true,,b,", semantics=semantics), "a,b\n1,0\n", folder)[-1]
    assert (summary.evidence["verdict"], summary.evidence["requirements"][0]["pending"]) == (verdict, 1)


@pytest.mark.parametrize("text", ["", "a,b\n"])
def test_an_empty_trace_is_no_pass(folder, text):
    assert monitored(sheet("R,a,b,,,,"), text, folder)[-1].evidence["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("pump,levl,mode\n1,2,on\n", "trace.csv: error: the trace has no column 'level'\n  help: did you mean 'levl'?"),
        ("pump,level,mode\n1,2,on\n1,,on\n", "trace.csv:3: error: row 2: 'level' has no value"),
        ("pump,level,mode\n2,2,on\n", "trace.csv:2: error: row 1: field 'pump': '2' is not true or false"),
        (
            "pump,level,mode\n1,11,on\n",
            "trace.csv:2: error: row 1: 'level' must be a whole number from 0 to 10, not 11",
        ),
        ("pump,level,mode\n1,1,On\n", "trace.csv:2: error: row 1: 'mode' must be one of 'on', 'off', not 'On'"),
        ("pump,level,mode\n1,1\n", "trace.csv:2: error: row 1: the header has 3 fields"),
    ],
)
def test_a_bad_trace(folder, text, complaint):
    (folder / "signals.csv").write_text("signal,type\nlevel,int 0..10\nmode,on|off\n")
    with pytest.raises(HoldtrueError) as caught:
        monitored(sheet("R,pump,level > 1 or mode == on,,,,", signals="signals.csv"), text, folder)
    assert str(caught.value).startswith(complaint)


@pytest.mark.parametrize("values", [{"a": 1}, {"a": 1, "n": "3"}, {"a": "no", "n": 3}, {"a": 1, "n": float("nan")}])
def test_a_refused_cycle_does_not_count(values):
    monitor = Monitor(sheet("R,a,n > 5,,,,"))
    with pytest.raises(HoldtrueError, match="row 1"):
        monitor.step(values)
    assert monitor.step({"a": False, "n": 3}) == []
    assert only(monitor.step({"a": np.True_, "n": np.float32(3)}), "violation").evidence["failing_row"] == 2
