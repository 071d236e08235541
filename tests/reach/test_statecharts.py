"""SCXML's meaning: against an outside interpreter, and in the cases that it cannot be asked about."""

import random
import re
import runpy
from itertools import combinations

import pytest

from holdtrue import reach
from holdtrue.reach.findings.equations import compile_circuit
from holdtrue.reach.formats.loading import load
from tests.reach.statecharts import EVENTS, FLAGS, RAISED, Endless, RandomChart, interpreted
from tests.support import ROOT

LIFT = ROOT / "examples" / "reach" / "lift.scxml"


@pytest.fixture
def scxml(write):
    def written(body, attributes='datamodel="ecmascript"'):
        return write("m.scxml", f'<scxml xmlns="http://www.w3.org/2005/07/scxml" {attributes}>{body}</scxml>')

    return written


def answer(model, values=None, bad="fault", **options):
    """One of: sure, guess, unknown and no."""
    result = reach.check(model, values, bad=bad, **options)
    if result.violations:
        return "guess" if "guesses" in result.violations[0].evidence else "sure"
    return "no" if result.verdict == "holds" else "unknown"


@pytest.mark.parametrize("seed", range(0, 60, 2))
def test_random_statecharts_agree_with_python_statemachine(seed, write, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_MAX_STEPS", "3000")  # so that some are explored only for their row
    chart, pick = RandomChart(seed), random.Random(seed)
    values = {name: pick.random() < 0.85 for name in EVENTS} | {name: pick.random() < 0.5 for name in FLAGS}
    try:
        entered, at_rest = interpreted(chart, values)
    except Endless:
        pytest.skip("the machine never comes to rest")
    values |= dict.fromkeys(RAISED, False) | ({} if "<assign" in chart.xml() else {"n": 0})
    pairs = sorted({" & ".join(pair) for active in at_rest for pair in combinations(sorted(active), 2)})[:10]
    bad = [*(state.name for state in chart.states), *pairs]
    result = reach.check(write("m.scxml", chart.xml()), values, bad=bad, cuts=False)
    assert {(each.kind, *each.subjects) for each in result.findings[:-1]} == {
        ("reachable", s) for s in {*entered, *pairs}
    }


def leaving(*transitions, entry=""):
    return f'<state id="a"><onentry>{entry}</onentry>{"".join(transitions)}</state><state id="b"/><state id="fault"/>'


def to(target, event="", cond=""):
    cond = cond.replace("&", "&amp;").replace("<", "&lt;")
    return f'<transition event="{event}" cond="{cond}" target="{target}"/>'


@pytest.mark.parametrize(
    ("transitions", "values", "expected"),
    [
        ([to("fault", "error")], {"error": 0, "error.sensor": 1}, "sure"),
        ([to("fault", "error.")], {"error.sensor.left": 1}, "sure"),
        ([to("fault", "error.*")], {"error": 0, "errors": 1}, "no"),
        ([to("b", "error.sensor"), to("fault", "error")], {"error": 0, "error.sensor": 1}, "no"),
        ([to("b", "error.sensor"), to("fault", "error")], {"error.motor": 1, "error.sensor": 1}, "sure"),
        ([to("b", "go", "x"), to("fault", "go")], {"go": 1, "x": 1}, "no"),
        ([to("b", "go", "x"), to("fault", "go")], {"go": 1, "x": 0}, "sure"),
        ([to("fault", "go"), to("b", "", "x")], {"go": 1, "x": 1}, "no"),
        ([to("b", "*"), to("fault", "go")], {"go": 1}, "no"),
        ([to("fault", "", "0 < x < 5")], {"x": 9}, "sure"),
        ([to("fault", "", "9 > x > 5")], {"x": 7}, "no"),
        ([to("fault", "", "!mode == 2")], {"mode": 1}, "no"),
        ([to("fault", "", "!(!mode == 2)")], {"mode": 2}, "sure"),
        ([to("fault", "", "x == 1 < 2 || y")], {"x == 1 < 2": 0, "y": 1}, "sure"),
        ([to("fault", "go", "_event.data > 3")], {"go": 1}, "guess"),
        ([to("fault", "go", "_event.data > 3")], {"go": 1, "_event.data": 2}, "no"),
        ([to("fault", "", "In('nowhere')")], {}, "guess"),
    ],
)
def test_events_priority_and_guards(scxml, transitions, values, expected):
    assert answer(scxml(leaving(*transitions)), values) == expected


def test_a_prefix_takes_the_columns_of_a_file(scxml, write):
    model = scxml(leaving(to("fault", "error")))
    for name, text in (("v.csv", "error.sensor\n0\n1\n"), ("v.jsonl", '{"error.sensor": 0}\n{"error.sensor": 1}\n')):
        (finding,) = reach.check(model, write(name, text), bad="fault").violations
        assert (finding.evidence["row"], finding.evidence["cut"]) == (2, {"error.sensor": False})


def test_pythons_meaning_where_the_file_says_so(scxml):
    assert answer(scxml(leaving(to("fault", "", "0 < x < 5")), 'datamodel="python"'), {"x": 9}) == "no"


def test_a_guard_that_is_assumed_on_holds_nothing_back(scxml):
    assert answer(scxml(leaving(to("b", "go", "x"), to("fault", "go"))), {"go": 1}, assume_on=True) == "sure"


def test_a_path_that_another_transition_closes_says_so(scxml):
    model = scxml(leaving(to("b", "go", "x"), to("fault", "go")))
    found, cleared, _ = reach.check(model, [{"go": 1, "x": 0}, {"go": 1, "x": 1}], bad="fault").findings
    assert (found.evidence["labels"], cleared.evidence["off"]) == (["go"], ["not (x)"])


INVOKED = '<invoke><content><scxml><state><onentry><send target="#_parent" event="trip"/></onentry></state></scxml>'


@pytest.mark.parametrize(
    ("entry", "transition", "values", "expected"),
    [
        ('<raise event="trip"/>', to("fault", "trip"), {"trip": 0}, "sure"),
        ('<raise event="other"/><raise event="trip"/>', to("b", "other") + to("fault", "trip"), {}, "no"),
        ('<send event="trip"/>', to("fault", "trip"), {}, "sure"),
        ('<send event="trip" delay="3s"/>', to("fault", "trip"), {}, "sure"),
        (
            '<send event="trip" delay="3s"/><send event="ok" delay="1s"/>',
            to("fault", "trip") + to("b", "ok"),
            {},
            "guess",
        ),
        ('<send eventexpr="pick()"/>', to("fault", "trip"), {"trip": 0}, "guess"),
        ('<send event="trip" target="#_parent"/>', to("fault", "trip"), {"trip": 0}, "no"),
        ('<if cond="x"><raise event="trip"/></if>', to("fault", "trip"), {"x": 0}, "no"),
        (
            '<if cond="x"><elseif cond="y"/><else/><raise event="trip"/></if>',
            to("fault", "trip"),
            {"x": 0, "y": 0},
            "sure",
        ),
        ('<foreach array="xs" item="i"><raise event="trip"/></foreach>', to("fault", "trip"), {}, "guess"),
        ("<script>risky()</script>", to("fault", "error.execution"), {}, "guess"),
        ('<assign location="n" expr="5"/>', to("fault", "", "n > 3"), {"n": 0}, "sure"),
        ('<assign location="n" expr="2"/>', to("fault", "", "n > 3"), {}, "no"),
        ('<assign location="n" expr="f()"/>', to("fault", "", "n > 3"), {"n": 0}, "guess"),
        ('<assign location="n" expr="n + 1"/>', to("fault", "", "n > 3") + to("a", "go"), {"go": 1}, "sure"),
        ('<assign location="n" expr="n + 1"/>', to("fault", "", "n > 3") + to("a", "go"), {"go": 0}, "no"),
        ('<assign location="n" expr="n + 1"/>', to("fault", "", "n > 999") + to("a", "go"), {"go": 1}, "guess"),
        ('<assign location="pump" expr="f()"/>', to("fault", "", "pump.on"), {"pump.on": 0}, "guess"),
        ("<script>n = 5; // now</script>", to("fault", "", "n > 3"), {"n": 0}, "sure"),
        ("<script>function f() { if (y) n++ }</script>", to("fault", "", "n > 3"), {"n": 0}, "guess"),
        ("<script>function f() { m[n] = 1 }</script>", to("fault", "", "n > 3"), {"n": 0}, "no"),
        ('<log expr="n += 5"/>', to("fault", "", "n > 3"), {"n": 0}, "guess"),
        ('<log expr="n + 5"/>', to("fault", "", "n > 3"), {"n": 0}, "no"),
        ('<send event="e"><param name="p" expr="++n"/></send>', to("fault", "", "n > 0"), {"n": 0}, "guess"),
        ('<script src="more.js"/>', to("fault", "", "n > 3"), {"n": 0}, "guess"),
        ("", f"{INVOKED}</content></invoke>{to('fault', 'trip')}", {"trip": 0}, "guess"),
        ("", f"{INVOKED}</content></invoke>{to('fault', 'other')}", {"other": 0}, "no"),
    ],
)
def test_executable_content(scxml, entry, transition, values, expected):
    data = '<datamodel><data id="n" expr="0"/></datamodel>'
    assert answer(scxml(data + leaving(transition, entry=entry)), values) == expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('<assign location="p" expr="tank"/><assign location="p.full" expr="true"/>', "guess"),
        ('<assign location="p" expr="tank"/><script>p.fill()</script>', "guess"),
        ("<script>function fill(it) { it.full = true }</script><script>fill(tank)</script>", "guess"),
        ('<assign location="p" expr="tank"/><log expr="JSON.stringify(tank)"/>', "no"),
    ],
)
def test_an_object_may_change_under_another_name(scxml, entry, expected):
    data = '<datamodel><data id="tank" expr="{full: false}"/><data id="p"/></datamodel>'
    assert answer(scxml(data + leaving(to("fault", "", "tank.full"), entry=entry)), {"tank.full": 0}) == expected


def test_a_path_names_the_users_states_within_their_parents():
    (finding,) = reach.check(LIFT, bad="door.ajar & moving").violations
    assert finding.subjects == ("ajar & moving",)
    assert finding.evidence["path"] == ["shut & still", "ajar & still", "ajar & moving"]
    assert finding.evidence["nesting"][-1] == "lift/{door/ajar, motor/moving}"


@pytest.mark.parametrize(("bad", "message"), [("ajar & shut", "never active together"), ("ajar & movng", "'moving'")])
def test_a_combination_must_be_possible(refusal, bad, message):
    assert message in refusal(reach.check, LIFT, bad=bad)


def test_the_monitor_and_the_export_agree_with_a_check(folder):
    names, bad = ["open", "close", "go", "stop"], "ajar & moving"
    source = compile_circuit(load(LIFT, bad=bad), names=False, max_gates=1000).source("python", "f")
    (folder / "lift.py").write_text("\n".join(source))
    exported, monitor = runpy.run_path("lift.py")["f"], reach.Monitor(LIFT, dict.fromkeys(names, 0), bad=bad)
    for number in range(16):
        values = {name: bool(number >> at & 1) for at, name in enumerate(names)}
        expected = [bad] if values["open"] and values["go"] else []
        assert exported(values) == list(monitor.update(values)) == expected
        assert (answer(LIFT, values, bad) == "sure") == bool(expected)
    assert monitor.path("ajar") == ["shut & still", "ajar"]
    assert monitor.update(monitor.cut(bad)) == set()


def test_a_state_that_is_given_leaves_the_other_regions_open():
    values, bad = {"open": 0, "close": 0, "go": 1, "stop": 0}, "ajar & moving"
    rows = [values | {"at": at} for at in ("shut & still", "ajar & still", "still", "shut")]
    found = reach.check(LIFT, rows, bad=bad, state_column="at", every_row=True).violations
    assert [(each.evidence["row"], "guesses" in each.evidence) for each in found] == [(2, False), (3, True)]
    monitor = reach.Monitor(LIFT, values, bad=bad)
    assert [bool(monitor.move_to(row["at"])) for row in rows] == [False, True, True, False]
    assert (monitor.move_to("still"), len(monitor.guesses(bad))) == ({bad}, 1)


def regions(count, *, guard="", last="state"):
    """Regions of five states in a row. The first two are the only ones that `guard` could join."""

    def region(r):
        steps = (
            to(f"r{r}s{(s + 1) % 5}", f"e{r}s{s}", guard.format(1 - r) if r < 2 and s == 1 else "") for s in range(5)
        )
        states = [f'<state id="r{r}s{s}">{step}</state>' for s, step in enumerate(steps)]
        states[4] = states[4] if last == "state" else f'<final id="r{r}s4"/>'
        return f'<state id="r{r}">{"".join(states)}</state>'

    return "".join(map(region, range(count)))


@pytest.mark.parametrize(("guard", "expected"), [("!In('r{}s2')", "no"), ("", "sure")])
def test_twenty_regions_with_an_interlock(scxml, guard, expected):
    accident = to("fault", "", "In('r0s2') && In('r1s2')")
    model = scxml(f'<parallel id="p">{regions(20, guard=guard)}{accident}</parallel><state id="fault"/>')
    assert answer(model) == answer(model, bad="r0s2 & r1s2") == expected
    assert reach.check(model).verdict == "holds"


def test_twenty_regions_that_must_all_get_somewhere(scxml):
    model = scxml(
        f'<parallel id="p">{regions(20, last="final")}{to("fault", "done.state.p")}</parallel><final id="fault"/>'
    )
    values = {f"e{r}s{s}": 1 for r in range(20) for s in range(4)}
    assert (answer(model, values), answer(model, values | {"e13s2": 0})) == ("sure", "no")
    model = scxml(f'<parallel id="p">{regions(20)}</parallel>')
    (finding,) = reach.check(model, bad=" & ".join(f"r{r}s2" for r in range(20))).violations
    assert len(finding.evidence["labels"]) == 40


def test_twenty_regions_that_can_each_leave(scxml):
    body = re.sub(r'<state id="r(\d+)s3">', lambda r: r[0] + to("fault", f"x{r[1]}"), regions(20))
    model = scxml(f'<parallel id="p">{body}</parallel><state id="fault"/>')
    values = {f"e{r}s{s}": 1 for r in range(20) for s in range(5)} | {f"x{r}": r == 13 for r in range(20)}
    rows = [values, values | {"e13s2": 0}, dict.fromkeys(values, 1)]
    *found, _ = reach.check(model, rows, bad="fault", every_row=True).findings
    assert [(each.kind, each.evidence["row"], len(each.evidence["cut"])) for each in found] == [
        ("reachable", 1, 1),
        ("reachable", 3, 20),
    ]


def test_past_the_limit_the_answer_is_unknown(scxml, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_MAX_STEPS", "500")
    never = " && ".join(["In('r0s1')", *(f"In('r{r}s2')" for r in range(12))])
    body = f"{regions(12)}{to('fault', '', never)}{to('other', 'leave', never + ' && x')}"
    model = scxml(f'<parallel id="p">{body}</parallel><state id="fault"/><state id="other"/><state id="lost"/>')
    values = {f"e{r}s{s}": 1 for r in range(12) for s in range(5)} | {"leave": 0, "x": 1}
    assert [answer(model, values, bad) for bad in ("fault", "other", "lost")] == ["unknown", "no", "no"]
    assert (answer(model), reach.check(model).verdict) == ("unknown", "unknown")
    assert compile_circuit(load(model, bad="fault"), names=False, max_gates=1000).undecided
    few = dict.fromkeys(values, 0) | {"e0s0": 1}
    assert answer(model, few) == "no"
    monitor = reach.Monitor(model, few, bad="fault")
    assert (monitor.reachable, monitor.set("e1s0", 1)) == (set(), set())
    assert monitor.update(values) == monitor.unknown == {"fault"}


def flaws(model):
    return [(each.kind, *each.evidence.get("states", each.subjects)) for each in reach.check(model).violations]


def test_flaws_within_regions(scxml):
    left = (
        f'<state id="l1">{to("l2", "a")}{to("l3", "b")}</state><final id="l2"/><state id="l3">{to("l3", "b")}</state>'
    )
    right = f'<state id="r1">{to("r2", "c")}</state><final id="r2"/><state id="r3"/>'
    both = f'<state id="l">{left}</state><state id="r">{right}</state>{to("end", "done.state.p")}'
    assert flaws(scxml(f'<parallel id="p">{both}</parallel><final id="end"/>')) == [
        ("unreachable", "r3"),
        ("trap", "l3"),
    ]


def test_an_inner_final_state_that_nothing_follows_is_a_dead_end(scxml):
    work = f'<state id="work"><state id="busy">{to("done", "ok")}{to("end", "quit")}</state><final id="done"/></state>'
    assert flaws(scxml(f'{work}<final id="end"/>')) == [("dead_end", "done")]


def test_two_regions_that_wait_for_each_other_are_a_dead_end(scxml):
    def waiting(own, other):
        step = to(f"{own}2", own, f"In('{other}2')")
        return f"""<state><state id="{own}1">{step}</state><final id="{own}2"/></state>"""

    model = scxml(f'<parallel id="p">{waiting("l", "r")}{waiting("r", "l")}</parallel>')
    assert ("dead_end", "l1 & r1") in flaws(model)
