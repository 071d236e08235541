"""Both monitors against the LTL formulas, evaluated directly on lassos, and against each other."""

import csv
import re
from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.requirements import Monitor
from holdtrue.requirements.traces import records
from holdtrue.requirements.traces.blockwise import BlockwiseMonitor
from holdtrue.requirements.traces.following import Follower
from holdtrue.requirements.traces.run import monitor_file
from holdtrue.requirements.traces.waves import Wave
from tests.requirements.reference import DOMAINS, edge_operands, truth
from tests.requirements.sheets import FEWER, SEMANTICS, only, random_sheets, sheet, sheet_of, subjects

STARTS, HORIZON = 12, 24  # every distinct activation of a short lasso starts, and then settles, within so many steps
VALUES = st.fixed_dictionaries({name: st.sampled_from(domain) for name, domain in DOMAINS.items()})
STRETCHES = st.lists(st.tuples(VALUES, st.sampled_from([1, 1, 2, 3, 8])), max_size=12)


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


def column(steps, name):
    return np.arange(len(steps)), np.array([step[name] for step in steps])


def block(steps, start, stop, names, times=None):
    numbers = np.arange(start, stop) + 1
    values = {name: column(steps[start:stop], name) for name in names}
    return records.Records((), numbers, numbers, None if times is None else np.array(times[start:stop]), values)


def in_blocks(loaded, steps, cuts, times=None, **options):
    monitor = BlockwiseMonitor(loaded, is_timed=times is not None, has_dates=False, **options)
    bounds = pairwise(sorted({0, len(steps), *(cut for cut in cuts if cut < len(steps))}))
    found = [finding for each in bounds for finding in monitor.feed(block(steps, *each, loaded.logged, times))]
    return [*found, *monitor.finish()], monitor.status()


@FEWER
@given(
    random_sheets(sizes=[1], assumptions=False), st.lists(VALUES, max_size=4), st.lists(VALUES, min_size=1, max_size=4)
)
def test_an_activation_fails_or_waits_for_ever_just_if_its_formula_is_false(case, lead_in, loop):
    (row,), options = case
    steps = (lead_in + loop * (STARTS + 2 * HORIZON))[: STARTS + 2 * HORIZON]
    (requirement,) = sheet_of([row], **options).requirements
    follower = Follower(requirement, options["semantics"], options["first_step"])
    failures, _ = follower.advance({name: Wave.of(*column(steps, name)) for name in DOMAINS}, len(steps))
    unmet = {first + n for first, count in zip(failures.triggers, failures.counts, strict=True) for n in range(count)}
    expected = [start for start in range(STARTS) if not holds_from(start, row, steps, **options)]
    if options["semantics"] in ("strong", "paper") and follower.first_owed is not None:
        assert min([*unmet, follower.first_owed, STARTS]) == min([*expected, STARTS])
    else:
        assert sorted(start for start in unmet if start < STARTS) == expected


@given(random_sheets(past=True), STRETCHES, st.sets(st.integers(0, 40)), st.sampled_from([None, 2]))
def test_the_two_monitors_agree(case, stretches, cuts, limit):
    rows, options = case
    loaded, steps = sheet_of(rows, **options), [values for values, length in stretches for _ in range(length)]
    monitor, seen = Monitor(loaded), Counter()
    violations = [found for values in steps for found in monitor.step(values)]
    listed = [each for each in violations if seen.update(each.subjects) or seen[each.subjects[0]] <= (limit or 999)]
    assert in_blocks(loaded, steps, cuts, limit=limit) == (listed, monitor.status())


@given(random_sheets(past=True, semantics=SEMANTICS[:3]), STRETCHES, st.sets(st.integers(0, 10)))
def test_changes_with_time_stamps_are_judged_as_each_microsecond_would_be(case, stretches, cuts):
    rows, options = case
    for row in rows:
        row["trigger"] = f"({row['trigger']}) and (true or passed(cycles=1))"  # so that all count in time
    cells = [{key: re.sub(r"cycles=(\d)", r"0.00\1ms", cell) for key, cell in row.items()} for row in rows]
    changes, times = [values for values, _ in stretches], [0, *accumulate(length for _, length in stretches)]
    steps = [values for values, length in stretches for _ in range(length)][: times[-2:][0] + 1]
    monitor = Monitor(sheet_of(rows, **options))
    failing = [(found.subjects, found.evidence) for values in steps for found in monitor.step(values)]
    failed = {(name, evidence["failing_row"]) for name, evidence in failing}
    expected = [
        (name, evidence["trigger_row"] - 1, evidence["failing_row"] - 1, evidence["cause"], evidence["values"])
        for name, evidence in failing
        if (name, evidence["failing_row"] - 1) not in failed
    ]
    found, status = in_blocks(sheet_of(cells, **options), changes, cuts, times[:-1])
    assert expected == [
        (
            name,
            round(evidence["trigger_time"] * 1e6),
            round(evidence["time"] * 1e6),
            evidence["cause"],
            evidence["values"],
        )
        for name, evidence in ((each.subjects, each.evidence) for each in found)
    ]
    assert [(each.kind, each.subjects) for each in status] == [(each.kind, each.subjects) for each in monitor.status()]


def monitored(loaded, text, folder):
    (folder / "trace.csv").write_text(text)
    return list(monitor_file(loaded, "trace.csv"))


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


def test_edges_and_timers_run_on_across_batches(folder, small_batches, monkeypatch):
    monkeypatch.setattr(records, "_ROWS_AT_ONCE", 1)
    with (folder / "trace.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("go", "done"), *((row // 40 % 2, 0) for row in range(200))])
    loaded = sheet("R,rise(go),,true,passed(cycles=50),done,")
    found = monitor_file(loaded, "trace.csv")
    assert [(f.evidence["trigger_row"], f.location.line) for f in found if f.kind == "violation"] == [
        (41, 92),
        (121, 172),
    ]


@pytest.mark.parametrize(("semantics", "verdict"), [("default", "holds"), ("strong", "unknown")])
def test_a_reaction_that_is_owed_at_the_end(folder, semantics, verdict):
    summary = monitored(sheet("R,a,,true,false,b,", semantics=semantics), "a,b\n1,0\n", folder)[-1]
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
