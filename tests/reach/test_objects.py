"""Machines of `transitions` and `python-statemachine`."""

from enum import Enum

import pytest
from statemachine import State, StateChart, StateMachine
from transitions import Machine
from transitions.extensions import HierarchicalMachine
from transitions.extensions.states import Tags, add_state_features

from holdtrue import reach
from holdtrue.reach.formats.loading import load
from tests.reach.outline import edges_of, marks_of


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
    assert (marks_of(model), model.final) == (("idle", ["spilt"]), {model.numbers["spilt"]})


def test_a_machine_in_a_script(write, refusal):
    write("door.py", "from transitions import Machine\ndoor = Machine(states=['a', 'b'], initial='b')")
    assert marks_of(load("door.py:door")) == ("b", [])
    assert "did you mean 'door'?" in refusal(load, "door.py:dor")
    assert "model file raised ZeroDivisionError" in refusal(load, write("broken.py", "1 / 0") + ":m")


def test_refusals(refusal):
    class Nested(StateChart):
        class outer(State.Compound, initial=True):
            inner, done = State(initial=True), State(final=True)
            finish = inner.to(done)

    nested = HierarchicalMachine(states=[{"name": "a", "children": ["b"]}], initial="a")
    unnamed = Machine(states=["a"], initial="a", transitions=[["go", "a", "a", lambda: True]])
    assert "state 'outer' holds other states" in refusal(load, Nested)
    assert "state 'a' holds other states" in refusal(load, nested)
    assert "make it a named function" in refusal(load, unnamed)
    assert "a model is a path, or a machine" in refusal(load, {"a": "b"})
