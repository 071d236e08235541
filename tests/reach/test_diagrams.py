"""Statecharts in Mermaid, PlantUML and XState's JSON."""

import json

import pytest

from holdtrue import reach
from holdtrue.reach.formats.uml_labels import read_label
from tests.reach.test_statecharts import answer

FRAMES = {"mmd": "stateDiagram-v2\n{}\n", "puml": "@startuml\n{}\n@enduml\n"}


@pytest.fixture(params=FRAMES)
def diagram(request, write):
    return lambda body: write(f"m.{request.param}", FRAMES[request.param].format(body.replace(" | ", "\n")))


@pytest.mark.parametrize(
    ("text", "events", "guards", "action"),
    [
        ("start [temp > 90] / fan_on", ["start"], ["temp > 90"], "fan_on"),
        ("set(speed), reset [a[0] > 1 && !b]/n = n / 2", ["set", "reset"], ["a[0] > 1 && !b"], "n = n / 2"),
        ("[ready && !busy]", [], ["ready and not busy"], ""),
        ("if n < 0", [], ["n < 0"], ""),
        ("after(5s) / beep()", [], [], "beep()"),
        ("I/O error", ["I/O error"], [], ""),
        ("user's turn [mode = 'a/b']", ["user's turn"], ["mode == 'a/b'"], ""),
        ("battery < 20 and not charging", [], ["battery < 20 and not charging"], ""),
    ],
)
def test_labels(text, events, guards, action):
    label = read_label(text, None)
    assert (list(label.events), [each.text for each in label.conditions], label.action) == (events, guards, action)


NESTED = "[*] --> on | state on { | [*] --> a | a --> b : go | }"
REGIONS = (
    "[*] --> on | state on {{ | [*] --> a | a --> b : {} | b --> [*] | -- | [*] --> c | c --> d : {} | d --> [*] | }}"
)
CHOICE = "state c <<choice>> | [*] --> a | a --> c | c --> b : {} | c --> fault : {}"
BARS = "state f <<fork>> | state j <<join>>"
FORK = f"{BARS} | [*] --> f | f --> a | f --> c | a --> b : x | b --> j | c --> j : y | j --> z"


@pytest.mark.parametrize(
    ("body", "values", "bad", "expected"),
    [
        (f"{NESTED} | on --> fault : stop", {"go": 0, "stop": 1}, "fault", "sure"),
        (f"{NESTED} | b --> fault", {"go": 0}, "fault", "no"),
        (f"{NESTED} | b --> a : go | on --> fault : go", {"go": 1}, "fault", "no"),
        (f"{NESTED} | on --> fault", {"go": 0}, "fault", "sure"),
        (NESTED, {"go": 0}, "on", "sure"),
        (REGIONS.format("x", "y") + " | on --> fault", {"x": 1, "y": 0}, "fault", "no"),
        (REGIONS.format("x", "y") + " | on --> fault", {"x": 1, "y": 1}, "fault", "sure"),
        (REGIONS.format("x", "x"), {"x": 1}, "b & c", "no"),
        (REGIONS.format("x", "y [in b]"), {"x": 1, "y": 1}, "a & d", "no"),
        (REGIONS.format("x / ping", "ping"), {"x": 1}, "d", "sure"),
        (REGIONS.format("x / ping", "ping"), {"x": 0}, "d", "no"),
        (CHOICE.format("[n > 3]", "[else]"), {"n": 4}, "fault", "no"),
        (CHOICE.format("[n > 3]", "else"), {"n": 3}, "fault", "sure"),
        (CHOICE.format("ok", "else"), {"ok": 1}, "fault", "no"),
        ("[*] --> a | a --> b : go [x] | a --> fault : go [else]", {"go": 1, "x": 1}, "fault", "no"),
        ("[*] --> a | a --> b : go [x] | a --> fault : go", {"go": 1, "x": 1}, "fault", "sure"),
        ("[*] --> a | a --> b : go / n = 5 | b --> fault : [n > 3]", {"go": 1, "n": 0}, "fault", "sure"),
        ("[*] --> a | a : entry / bump(n) | a --> fault : [n > 3]", {"n": 0}, "fault", "guess"),
        ("[*] --> a : / n = 0 | a : tick / n++ | a --> fault : [n > 3]", {"tick": 1}, "fault", "sure"),
        ("[*] --> a | a --> fault : ack / reply", {"ack / reply": 1}, "fault", "sure"),
        ("[*] --> a : [x] | [*] --> fault : [not x]", {"x": 1}, "fault", "no"),
        ("[*] --> a | a --> b : syn / ack | b --> fault : ack", {"syn": 1, "ack": 0}, "fault", "no"),
        ("[*] --> a | a --> b : syn / raise ack | b --> fault : ack", {"syn": 1, "ack": 0}, "fault", "sure"),
        ("a --> fault", {}, "fault", "sure"),
        (FORK, {"x": 1, "y": 1}, "z", "sure"),
        (FORK, {"x": 0, "y": 1}, "z", "no"),
        (FORK, {"x": 1, "y": 0}, "z", "no"),
        (FORK, {"x": 1, "y": 0}, "b & c", "sure"),
    ],
)
def test_both_kinds_of_diagram(diagram, body, values, bad, expected):
    assert answer(diagram(body), values, bad) == expected


def test_a_path_leaves_out_what_a_reader_made_up(diagram):
    (finding,) = reach.check(diagram(FORK), bad="z").violations
    assert (finding.evidence["path"][:2], finding.evidence["path"][-2:]) == (["f", "a & c"], ["j", "z"])
    assert "#" not in str(finding.evidence)


def test_a_trap_is_named_once(diagram):
    body = "[*] --> new | new --> done | done --> [*] | new --> slope | slope --> ping | ping --> pong | pong --> ping"
    (trap,) = reach.check(diagram(body)).violations
    assert (trap.kind, trap.evidence["states"], trap.evidence["path"][-1]) == ("trap", ["ping", "pong"], "ping")


PLANTUML = """Text before.
@startuml pump
!theme plain
skinparam state {
  BackgroundColor<<bad>> Red
}
hide empty description
title A pump
/' idle --> fault
'/
' idle --> fault
state "Waiting\\nfor work" as idle #lightblue : rests
state fault <<bad>> #pink
[*] -down-> idle
state Work {
  [*] -> slow
  fast <-[#red,dashed]- slow : faster
  state fast {
    [*] --> steady
    steady -r-> surge : push
  }
}
note right of idle
  idle --> fault
end note
note "idle --> fault" as N
idle -[hidden]-> fault
idle --> Work : start
surge --> paused : pause / paused_once = true
paused --> Work[H] : resume
Work.surge --> fault : [paused_once]
@enduml"""


@pytest.mark.parametrize(("history", "resumes_in"), [("[H]", "Work/fast/steady"), ("[H*]", "Work/fast/surge")])
def test_plantuml(write, history, resumes_in):
    model = write("m.txt", PLANTUML.replace("[H]", history))
    values = dict.fromkeys(["start", "faster", "push", "pause", "resume"], 1) | {"paused_once": 0}
    (finding,) = reach.check(model, values).violations
    nesting = finding.evidence["nesting"]
    assert nesting[:6] == ["idle", "Work/slow", "Work/fast/steady", "Work/fast/surge", "paused", resumes_in]
    assert answer(model, values | {"resume": 0}) == "no"


XSTATE = {
    "id": "player",
    "initial": "idle",
    "context": {"tries": 0},
    "on": {"RESET": ".idle"},
    "states": {
        "idle": {"on": {"LOAD": [{"target": "loading", "guard": "online"}, {"target": "offline"}]}},
        "offline": {"after": {"500": "#gone"}},
        "loading": {"invoke": {"src": "fetch", "onDone": "ready", "onError": {"target": "failed"}}},
        "ready": {
            "type": "parallel",
            "onDone": "over",
            "states": {
                "video": {"initial": "on", "states": {"on": {"on": {"media.*": "off"}}, "off": {"type": "final"}}},
                "audio": {
                    "initial": "on",
                    "states": {
                        "on": {"on": {"MUTE": {"target": "off", "in": "#player.ready.video.off"}}},
                        "off": {"type": "final"},
                    },
                },
            },
        },
        "failed": {
            "tags": ["bad"],
            "entry": {"type": "xstate.raise", "params": {"event": {"type": "GIVE_UP"}}},
            "on": {"GIVE_UP": "over"},
        },
        "lost": {"id": "gone"},
        "over": {"type": "final"},
    },
}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"failed", "over", "ready.audio.off"}),
        ({"online": 0}, {"lost"}),
        ({"media.end": 0}, {"failed", "over"}),
        ({"LOAD": 0}, set()),
    ],
)
def test_xstate(write, changes, expected):
    values = dict.fromkeys(["RESET", "LOAD", "online", "media.end", "MUTE"], 1) | changes
    bad = ["lost", "over", "audio.off", "video.on & audio.off"]
    found = reach.check(write("m.json", json.dumps(XSTATE, indent=1)), values, bad=bad).violations
    assert {finding.subjects[0] for finding in found} == expected


@pytest.mark.parametrize("values", [None, {"GO": 1}])
def test_xstate_guesses_a_guard_that_json_has_dropped(write, values):
    states = {"a": {"on": {"GO": [{"target": "fine"}, {"target": "fault"}]}}, "fine": {}, "fault": {}}
    assert answer(write("m.json", json.dumps({"initial": "a", "states": states})), values) == "guess"


def test_xstate_guesses_an_action_that_json_has_dropped(write):
    states = {"a": {"on": {"GO": "b"}}, "b": {"entry": ["log", None], "on": {"FAIL": "fault"}}, "fault": {}}
    assert answer(write("m.json", json.dumps({"initial": "a", "states": states})), {"GO": 1, "FAIL": 0}) == "guess"


def test_xstate_goes_on_after_a_step_that_changes_nothing(write):
    states = {"a": {"always": {"guard": "x", "actions": "log"}, "on": {"GO": "fault"}}, "fault": {}}
    assert answer(write("m.json", json.dumps({"initial": "a", "states": states})), {"x": 1, "GO": 1}) == "sure"
