"""Machines of `transitions` and `python-statemachine`."""

from enum import Enum

import pytest
from statemachine import State, StateChart, StateMachine
from transitions import Machine
from transitions.extensions import HierarchicalMachine
from transitions.extensions.states import Tags, Timeout, add_state_features

from holdtrue import reach
from holdtrue.reach.formats.loading import load
from tests.reach.outline import edges_of, finals_of, marks_of


def is_hot():
    raise AssertionError("a condition must not be run")


@pytest.mark.parametrize("attribute", ["state", "phase"])
def test_transitions_without_its_automatic_edges(attribute):
    @add_state_features(Tags)
    class Tagged(Machine):
        pass

    steps = [
        {"trigger": "melt", "source": "ice", "dest": "water", "conditions": is_hot, "unless": "sealed"},
        ["stir", "water", None],
        ["to_steam", "water", "steam"],
    ]
    states = ["ice", "water", {"name": "steam", "tags": ["bad"]}]
    model = load(Tagged(states=states, transitions=steps, initial="ice", model_attribute=attribute))
    assert sorted(edges_of(model)) == [
        "ice water melt and is_hot and not sealed",
        "water steam to_steam",
        "water water stir",
    ]
    assert marks_of(model) == ("ice", ["steam"])


@pytest.mark.parametrize("kind", [Machine, HierarchicalMachine])
def test_states_may_be_enums(kind):
    Door = Enum("Door", ["SHUT", "OPEN"])
    machine = kind(states=Door, transitions=[["push", Door.SHUT, Door.OPEN]], initial=Door.SHUT)
    monitor = reach.Monitor(machine, {"push": False}, bad=Door.OPEN)
    assert (monitor.reachable, monitor.set("push", True)) == (set(), {"OPEN"})


class Pump(StateMachine):
    idle, filling, spilt = State(initial=True), State(), State(final=True)
    start = idle.to(filling, cond="valve v !low", unless="stopped")
    overflow = filling.to(spilt)
    valve = low = stopped = False


@pytest.mark.parametrize("make", [lambda: Pump, Pump], ids=["class", "instance"])
def test_python_statemachine(make):
    model = load(make(), bad=["spilt"])
    assert edges_of(model) == ["idle filling start and (valve or not low) and not stopped", "filling spilt overflow"]
    assert (marks_of(model), finals_of(model)) == (("idle", ["spilt"]), ["spilt"])


def test_a_machine_in_a_script(write, refusal):
    write("door.py", "from transitions import Machine\ndoor = Machine(states=['a', 'b'], initial='b')")
    assert marks_of(load("door.py:door")) == ("b", [])
    assert "did you mean 'door'?" in refusal(load, "door.py:dor")
    assert "model file raised ZeroDivisionError" in refusal(load, write("broken.py", "1 / 0") + ":m")


def reachable(machine, values, *bad):
    """Each state that can be reached, and whether that rests on a guess."""
    found = reach.check(machine, values, bad=bad).violations
    return {finding.subjects[0]: "guesses" in finding.evidence for finding in found}


@pytest.mark.parametrize("state", [{"on_enter": "to_fault"}, {"timeout": 5, "on_timeout": "to_fault"}])
def test_a_callback_that_is_a_trigger(state):
    @add_state_features(Timeout)
    class Timed(Machine):
        pass

    states = ["idle", {"name": "busy", **state}, "fault"]
    machine = Timed(states=states, transitions=[["go", "idle", "busy"]], initial="idle")
    assert reachable(machine, {"go": True}, "fault") == {"fault": False}
    assert reachable(machine, {"go": False}, "fault") == {}


def test_callbacks_that_trigger_events_and_change_conditions():
    class Kettle:
        level = 0

        def on_enter_boiling(self):
            self._cut_out()

        def _cut_out(self):
            self.trip()

        def fill(self):
            self.level += 1

        def is_full(self):
            return self.level > 3

    steps = [
        ["heat", "cold", "boiling"],
        ["trip", "boiling", "off"],
        {"trigger": "pour", "source": "cold", "dest": None, "after": "fill"},
        {"trigger": "spill", "source": "cold", "dest": "wet", "conditions": "is_full"},
    ]
    machine = Machine(Kettle(), ["cold", "boiling", "off", "wet"], "cold", steps)
    values = dict.fromkeys(["heat", "trip", "pour", "is_full"], False) | {"spill": True}
    assert reachable(machine, values, "off", "wet") == {}
    assert reachable(machine, values | {"heat": True, "pour": True}, "off", "wet") == {"off": True, "wet": True}


def test_a_hierarchical_machine():
    door = {"name": "door", "children": ["shut", "ajar"], "initial": "shut", "transitions": [["open", "shut", "ajar"]]}
    motor = {"name": "motor", "children": ["still", "moving"], "initial": "still"}
    states = [{"name": "lift", "parallel": [door, motor]}, {"name": "service", "children": ["oiling"]}]
    steps = [["go", "lift_motor_still", "lift_motor_moving"], ["call", "lift", "service"]]
    machine = HierarchicalMachine(states=states, transitions=steps, initial="lift")
    both = "lift_door_ajar & lift_motor_moving"
    assert reachable(machine, None, both, "service", "service_oiling") == {both: False, "service": False}
    assert reachable(machine, {"open": True, "go": False, "call": True}, both) == {}


def test_a_state_within_a_parallel_one_starts_only_its_own_region():
    regions = [{"name": name, "children": ["x", "y"], "initial": "x"} for name in "ab"]
    steps = [["go", "idle", "p_a_y"], ["end", "p_b_x", "p_b_y"], ["end", "p", "over"]]
    machine = HierarchicalMachine(
        states=["idle", {"name": "p", "parallel": regions}, "over"], transitions=steps, initial="idle"
    )
    assert reachable(machine, None, "p_b", "over") == {"over": False}
    assert (machine.go(), machine.end(), machine.state) == (True, True, "over")


def test_a_nested_class_of_python_statemachine():
    class Quest(StateChart):
        class journey(State.Parallel):
            class frodo(State.Compound):
                shire, mordor = State(initial=True), State(final=True)
                walk = shire.to(mordor)

            class sam(State.Compound):
                home, follows = State(initial=True), State(final=True)
                follow = home.to(follows, cond="In('mordor')")

        victory, feast = State(), State(final=True)
        done_state_journey = journey.to(victory)
        rest = victory.to(feast)

        def on_enter_victory(self):
            self.raise_("rest")

    assert reachable(Quest, None, "victory", "shire & follows") == {"victory": False}
    assert reachable(Quest, {"walk": 1, "follow": 1}, "feast") == {"feast": True}
    assert reachable(Quest, {"walk": 0, "follow": 1}, "feast") == {}


class Shortcuts:
    wanted = "fault"

    def by_set_state(self):
        self.machine.set_state("fault")

    def by_assignment(self):
        self.state = self.wanted

    def by_to(self):
        self.to("fault")

    def by_getattr(self):
        getattr(self, f"to_{self.wanted}")()

    def by_computed_trigger(self):
        """A text beside the call does not hide it."""
        self.trigger(self.next_event)

    def elsewhere(self):
        self.lamp.state = "fault"


@pytest.mark.parametrize("callback", [name for name in vars(Shortcuts) if name.startswith("by_")] + ["elsewhere"])
def test_a_callback_that_goes_round_the_transitions(callback):
    model = Shortcuts()
    model.lamp, model.next_event = Shortcuts(), "to_fault"
    steps = [{"trigger": "go", "source": "a", "dest": "b", "after": callback}]
    model.machine = HierarchicalMachine(model, states=["a", "b", "fault"], initial="a", transitions=steps)
    found = [reachable(model.machine, {"go": go}, "fault") for go in (False, True)]
    model.go()
    assert found == [{}, {"fault": True} if model.state == "fault" else {}]


def test_finalize_event_also_runs_when_a_condition_fails():
    steps = [{"trigger": "go", "source": "a", "dest": "b", "conditions": "ready"}]
    machine = Machine(states=["a", "b", "fault"], initial="a", transitions=steps, finalize_event="to_fault")
    assert reachable(machine, {"go": True, "ready": False}, "fault") == {"fault": True}


def test_python_statemachine_may_set_its_state():
    class Door(StateMachine):
        shut, ajar, fault = State(initial=True), State(), State(final=True)
        push, jam = shut.to(ajar), ajar.to(fault)

        def on_enter_ajar(self):
            self.current_state_value = "fault"

    assert reachable(Door, {"push": True, "jam": False}, "fault") == {"fault": True}


def test_refusals(refusal):
    unnamed = Machine(states=["a"], initial="a", transitions=[["go", "a", "a", lambda: True]])
    assert "make it a named function" in refusal(load, unnamed)
    assert "a model is a path, or a machine" in refusal(load, {"a": "b"})
