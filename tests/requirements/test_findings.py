"""What random small sheets do not reach: long timers, deep runs, caps, budgets, and the evidence."""

import pytest

from holdtrue import HoldtrueError
from holdtrue.requirements import Monitor, check
from holdtrue.requirements.analysis.plays import is_true_play
from holdtrue.requirements.solving.game import Move
from holdtrue.requirements.solving.lasso import Run
from tests.requirements.sheets import only, sheet, subjects


def verdict(findings):
    return findings[-1].evidence["verdict"]


@pytest.mark.parametrize(
    ("deadline", "hold", "conflict"),
    [("1h", "1h", True), ("1h", "59m59.9s", False), ("20s", "20s", True), ("20.1s", "20s", False)],
)
def test_long_timers_are_exact_to_the_cycle(deadline, hold, conflict):
    rows = f"D,rise(go),,true,passed('{deadline}'),x,\nH,rise(go),not x,passed('{hold}'),,,"
    findings = check(sheet(rows, cycle="100ms")).findings
    assert subjects(findings, "conflict") == [["D", "H"]] * conflict
    assert verdict(findings) == ("violated" if conflict else "holds")


def test_an_on_delay_of_ten_minutes():
    rows = "flow,pump,,passed('10m'),true,ok,not pump\ndry,pump,,true,true,not ok,\nrun,rise(go),pump,,,,"
    findings = check(sheet(rows, cycle="100ms")).findings
    assert (subjects(findings, "conflict"), subjects(findings, "unknown")) == ([["flow", "dry", "run"]], [])


@pytest.mark.parametrize(("hold", "conflict"), [("1h", True), ("35m", True), ("29m", False)])
def test_on_delays_in_series_add_up(hold, conflict):
    rows = f"""
        A,start,,passed('10m'),true,pump,not start
        B,pump,,passed('20m'),true,heater,not pump
        H,rise(start),start and not heater and (passed(cycles=1) or not pump),passed('{hold}'),,,
    """
    findings = check(sheet(rows, cycle="100ms"), only="conflict").findings
    assert (subjects(findings, "conflict"), subjects(findings, "unknown")) == ([["A", "B", "H"]] * conflict, [])


@pytest.mark.parametrize(("deadline", "lost"), [("60s", []), ("20s", [["G", "X", "P", "C"]])])
def test_realizability_compares_long_timers(deadline, lost):
    rows = f"""
        G,rise(green),green,passed('30s'),,,
        X,,not (green and walk),,,,
        P,rise(button),,true,passed('{deadline}'),walk,
        C,rise(car),,true,passed('45s'),green,
    """
    findings = check(sheet(rows, cycle="10ms", inputs=["button", "car"]), only="unrealizable").findings
    assert (subjects(findings, "unrealizable"), subjects(findings, "unknown")) == (lost, [])


@pytest.mark.parametrize(("deadline", "lost"), [("15m", []), ("5m", [["R"]])])
def test_a_controller_relies_on_a_timed_assumption(deadline, lost):
    rows = f"""
        id,trigger,final,delay,reaction,release,assumption
        A,high(heater) or fall(heater),passed('10m'),true,hot,low(heater) or rise(heater),yes
        R,rise(start),true,passed('{deadline}'),hot,,
        S,rise(heater),true,passed('2h'),not heater,,
    """
    findings = check(sheet(rows, cycle="100ms", inputs=["start", "hot"]), only="unrealizable").findings
    assert (subjects(findings, "unrealizable"), subjects(findings, "unknown")) == (lost, [])


@pytest.mark.parametrize(
    ("rows", "inputs", "last_step"),
    [
        ("G,rise(car),green,passed('30s'),,,\nP,rise(button),,true,passed('20.1s'),not green,", "car button", 203),
        # In steps of 1.5 s, the pulses would seem to come too quickly for the lamp.
        ("A,rise(a),lamp,passed('60s'),,,\nB,rise(b),,true,passed('100ms'),not lamp,", "a b", 3),
        ("A,rise(a),,passed(cycles=3),true,x,\nB,rise(b),,passed(cycles=5),true,not x,", "a b", 7),
    ],
)
def test_a_play_is_true_in_cycles(rows, inputs, last_step):
    loaded = sheet(rows, cycle="100ms", inputs=inputs.split())
    play = only(check(loaded).findings, "unrealizable").evidence["play"]
    *moves, last = play["moves"]
    assert (play["cycles_per_step"], last["last_step"], last["outputs"]) == (1, last_step, None)
    steps = [
        move["inputs"] | move["outputs"] for move in moves for _ in range(move["first_step"], move["last_step"] + 1)
    ]
    (output,) = moves[0]["outputs"]
    for value in (False, True):
        monitor = Monitor(loaded)
        failed = [bool(monitor.step(values)) for values in (*steps, last["inputs"] | {output: value})]
        assert failed == [False] * len(steps) + [True]


def test_a_play_that_the_controller_could_go_on_with_is_refused():
    loaded = sheet("A,a,,true,true,x,\nB,b,,true,true,not x,", inputs=["a", "b"])
    both, one = ({"a": True, "b": also} for also in (True, False))
    assert is_true_play(loaded, loaded.rows, [Move(one, {"x": True}), Move(both, None)], 1)
    assert not is_true_play(loaded, loaded.rows, [Move(one, None)], 1)
    assert not is_true_play(loaded, loaded.rows, [Move(one, {"x": False}), Move(both, None)], 1)


def test_unrealizable_sets_that_overlap():
    loaded = sheet("A,a,,true,true,x,\nB,b,,true,true,not x,\nC,c,,true,true,not x,", inputs=["a", "b", "c"])
    assert subjects(check(loaded).findings, "unrealizable") == [["A", "B"]]
    assert subjects(check(loaded, overlapping=True).findings, "unrealizable") == [["A", "B"], ["A", "C"]]


def test_a_longest_run_time_is_vacuous_only_beside_a_shorter_one():
    rows = [f"R{n},rise(pump),,passed('{n}s'),true,fall(pump),not pump" for n in (10, 20)]
    assert subjects(check(sheet(rows[1], cycle="1s")).findings, "vacuous") == []
    assert subjects(check(sheet("\n".join(rows), cycle="1s")).findings, "vacuous") == [["R20"]]


def test_a_controller_copes_with_pulses_that_overlap():
    rows = "R,rise(pulse),,passed('10m'),true,flush,\nS,rise(pulse),lamp,passed('1m'),,,"
    assert verdict(check(sheet(rows, cycle="100ms", inputs=["pulse"])).findings) == "holds"


def test_the_plant_waits_out_an_hour_in_longer_steps():
    rows = "on,hands,dryer,true,,,\noff,not hands,not dryer,true,,,\nmost,rise(dryer),,true,passed('1h'),not dryer,"
    defeat = only(check(sheet(rows, cycle="10ms", inputs=["hands"])).findings, "unrealizable")
    play = defeat.evidence["play"]
    assert (defeat.subjects, play["step_length"]) == (("on", "off", "most"), "1h")
    assert [move["inputs"]["hands"] for move in play["moves"]] == [False, True, True]


@pytest.mark.parametrize(("rule", "lost"), [("not (g1 and g2)", []), ("not (g1 and r2)", [["R1", "X"]])])
def test_reactions_that_must_come_at_some_time_are_decided_against_inputs(rule, lost):
    rows = f"R1,r1,,true,,g1,\nR2,r2,,true,,g2,\nX,,{rule},,,,"
    findings = check(sheet(rows, semantics="strong", inputs=["r1", "r2"])).findings
    assert (subjects(findings, "unrealizable"), subjects(findings, "unknown")) == (lost, [])


def test_a_long_sequence_is_no_conflict():
    rows = (f"Q{n},s{n} or fall(s{n - 1}),,true,true,rise(s{n}) and fall(s{n - 1})," for n in range(1, 13))
    assert verdict(check(sheet("\n".join(rows)), only="conflict").findings) == "holds"


def test_a_witness_waits_out_its_timer_and_passes_the_step_monitor():
    loaded = sheet(
        "R,rise(go),heat,passed(cycles=300),true,not heat,\nS,not heat,,true,true,t < 50,", semantics="handover"
    )
    (witness,) = (
        finding.evidence for finding in check(loaded).findings if finding.kind == "witness" and "R" in finding.subjects
    )
    steps = [part["values"] for part in witness["run"] for _ in range(part["first_step"], part["last_step"] + 1)]
    monitor = Monitor(loaded)
    assert not any(monitor.step(values) for values in steps + steps[witness["loop_from"] - 1 :] * 2)
    assert witness["replayed"]
    assert len(steps) > 300
    assert steps[witness["triggers"]["R"]["step"] - 1]["go"]


def test_a_witness_keeps_assumptions_about_other_signals():
    witness = only(check(sheet("R,a,b,,,,", assume=["power"])).findings, "witness")
    assert all(stretch["values"]["power"] for stretch in witness.evidence["run"])


def test_the_monitor_would_reject_a_wrong_witness(monkeypatch):
    honest = Run._stretch

    def tampered(run, step):
        stretch = honest(run, step)
        stretch.values["b"] = False
        return stretch

    monkeypatch.setattr(Run, "_stretch", tampered)
    with pytest.raises(AssertionError, match="rejects a witness"):
        check(sheet("R,a,b,,,,"))


def test_a_conflict_says_who_forces_what():
    findings = check(
        sheet("R1,go,,true,true,t > 90,\nR2,t > 80,,true,true,fan,\nR3,true,not fan,,,,\nR4,x,go,,,,")
    ).findings
    conflict = only(findings, "conflict")
    assert (conflict.subjects, conflict.evidence["blocked"]) == (("R2", "R3"), ["R2"])
    assert conflict.evidence["also_blocked"] == ["R1", "R4"]
    (case,) = conflict.evidence["explanation"]["cases"]
    told = [(fact["by"], fact["role"], fact["fact"]) for fact in (*case["facts"], case["needs"])]
    assert told == [("R2", "trigger", "t > 80"), ("R2", "forced", "fan"), ("R3", "forced", "not fan")]


def test_an_explanation_splits_into_cases_where_nothing_is_forced():
    findings = check(sheet("R1,go,a == b and (a or not a),true,,,\nR2,go,a != b,true,,,")).findings
    cases = only(findings, "conflict").evidence["explanation"]["cases"]
    assert [[fact["fact"] for fact in case["facts"] if fact["role"] == "supposed"] for case in cases] == [
        ["not a"],
        ["a"],
    ]


def test_the_list_of_conflicts_is_capped_and_says_so():
    rows = "\n".join(
        f"{name}{n},go,{formula},,,," for name, formula in (("on", "x"), ("off", "not x")) for n in range(4)
    )
    capped, whole = (check(sheet(rows), only="conflict", max_conflicts=most).findings for most in (9, 100))
    assert (len(subjects(whole, "conflict")), whole[-1].evidence["capped"]) == (16, False)
    assert 9 <= len(subjects(capped, "conflict")) < 16
    assert "capped" in capped[-1].message


def test_a_spent_budget_is_unknown():
    findings = check(sheet("R1,a,b,,,,\nR2,a,not b,,,,"), timeout=1e-9).findings
    assert (verdict(findings), subjects(findings, "unknown")) == ("unknown", [["R1", "R2"]])


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("R,a,,true,passed(cycles=2),b,", {"semantics": "paper"}),
        ("id,trigger,final,reaction,assumption\nR,a,true,b,\nA,b,true,a,yes", {"semantics": "strong", "inputs": ["a"]}),
        ("", {}),
    ],
)
def test_what_is_not_decided_is_no_pass(rows, options):
    assert verdict(check(sheet(rows, **options)).findings) == "unknown"


def test_an_assumption_removes_a_clash_and_makes_the_sheet_realizable():
    rows = "fill,low,,true,true,valve,\nstop,full,,true,true,not valve,"
    findings = check(sheet(rows, inputs=["low", "full"])).findings
    assert subjects(findings, "clash") == subjects(findings, "unrealizable") == [["fill", "stop"]]
    assert only(findings, "unrealizable").evidence["play"]["moves"] == [
        {"first_step": 1, "last_step": 1, "inputs": {"low": True, "full": True}, "outputs": None}
    ]
    assumed = check(sheet(rows, inputs=["low", "full"], assume=["not (low and full)"])).findings
    assert assumed[-1].message == "2 requirements: consistent and realizable"


def test_realizability_does_not_depend_on_the_order_of_the_rows():
    steps = (
        "call{n},,true,true,a{n},",
        "a{n},,true,true,b{n},",
        "b{n},,true,true,c{n} and not stop{n},",
        "c{n},d{n},,,,e{n}",
    )
    rows = (f"R{kind}_{n},{step.format(n=n)}" for kind, step in enumerate(steps) for n in range(30))
    linked = f"all,{' and '.join(f'd{n}' for n in range(30))},,true,true,horn,"
    findings = check(
        sheet("\n".join([linked, *rows]), inputs=[f"call{n}" for n in range(30)]), only="unrealizable"
    ).findings
    assert verdict(findings) == "holds"


def test_a_controller_cannot_win_by_breaking_an_assumption():
    findings = check(sheet("R,true,not fault,,,,", inputs=["fault"], assume=["not (fault and pump)"])).findings
    assert subjects(findings, "unrealizable") == [["R"]]
    assert "the plant moves first" in findings[-1].evidence["warnings"][0]


def test_a_finding_names_the_assumption_behind_it():
    dead = only(check(sheet("R,t > 200,fan,,,,", assume=["fan or t < 0", "t <= 120"])).findings, "dead")
    assert dead.message == "R can never be triggered (assuming assume-2): its trigger is never true"


def test_pairs_miss_a_conflict_of_three_but_the_verdict_does_not():
    findings = check(sheet("R1,a,b,,,,\nR2,b,c,,,,\nR3,a,not c,,,,\nR4,b,not c,,,,"), pairs=True).findings
    lists = {finding.subjects[0]: finding.evidence for finding in findings if finding.kind == "pairs"}
    assert lists["R2"] == {"inconsistent": ["R4"], "consistent": ["R1", "R3"], "unknown": []}
    assert subjects(findings, "conflict") == [["R1", "R2", "R3"], ["R2", "R4"]]


@pytest.mark.parametrize(("semantics", "warned"), [("default", True), ("handover", False)])
def test_a_reaction_that_contradicts_the_invariant(semantics, warned):
    warnings = check(sheet("R,a,on,done,true,not on,", semantics=semantics)).summary.evidence["warnings"]
    assert ["contradicts its invariant" in warning for warning in warnings] == [True] * warned


@pytest.mark.parametrize(
    "options", [{"only": "conflicts"}, {"only": "unrealizable"}, {"timeout": 0}, {"max_conflicts": -1}]
)
def test_bad_options(options):
    with pytest.raises(HoldtrueError):
        check(sheet("R,a,b,,,,"), **options)
