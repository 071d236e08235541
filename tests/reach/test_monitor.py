import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue import reach
from tests.reach.machines import DOMAINS, machines, valuations
from tests.support import ROOT

DRONE = ROOT / "examples" / "reach" / "drone.dot"
CALM = {"armed": True, "charging": False, "gps": True, "radio": True, "parachute": True, "battery": 80, "wind": 3}
changes = st.sampled_from([(name, value) for name, domain in DOMAINS.items() for value in domain])


@settings(max_examples=settings().max_examples // 2)
@given(machines(), valuations, st.lists(changes | st.integers(0, 7), min_size=10, max_size=40))
def test_it_follows_each_change_and_move(machine, values, steps):
    with machine.file() as model:
        monitor, start = reach.Monitor(model, values), "s0"
    for step in steps:
        if isinstance(step, int):
            reachable = monitor.move_to(start := machine.states[step % len(machine.states)])
        else:
            reachable, values = monitor.set(*step), values | dict([step])
        assert reachable == monitor.reachable == machine.reachable(values, start)
        path = monitor.path(machine.bad[0])
        assert (path and len(path) - 1) == machine.distances(values, start).get(machine.bad[0])


def test_a_cut_can_be_applied():
    monitor = reach.Monitor(DRONE, CALM | {"altitude": 120})
    assert (monitor.reachable, monitor.path("crashed"), monitor.cut("crashed")) == (set(), None, {})
    assert monitor.set("altitude", 90) == set()
    assert monitor.set("wind", np.int64(15)) == {"crashed"}
    assert monitor.path("crashed") == ["docked", "cruise", "landing", "crashed"]
    assert monitor.update(monitor.cut("crashed")) == set()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda monitor: monitor.set("wnd", 15), "no value is named 'wnd'\n  help: did you mean 'wind'?"),
        (lambda monitor: monitor.set("gps", 2), "'gps' must be Boolean (0, 1, true or false), not 2"),
        (lambda monitor: monitor.set("wind", float("nan")), "'wind' must be a number, not nan"),
        (lambda monitor: monitor.update({"wind": 15, "gps": None}), "but it is missing"),
        (lambda monitor: monitor.move_to("crash"), "did you mean 'crashed'?"),
    ],
)
def test_a_refused_call_changes_nothing(refusal, call, message):
    monitor = reach.Monitor(DRONE, CALM)
    assert message in refusal(call, monitor)
    assert monitor.update({"radio": False, "gps": False}) == set()


def test_it_needs_every_first_value(refusal):
    assert "no column for 'charging'" in refusal(reach.Monitor, DRONE, {"armed": True})


def test_nested_values_are_named_with_dots(write, refusal):
    model = write("m.dot", 'digraph { __start0 -> s; x [bad=true]; s -> x [label="gps.fix < 3"] }')
    monitor = reach.Monitor(model, {"gps": {"fix": 3, "age": 0}}, bad=None)
    assert monitor.set("gps", {"fix": 2}) == {"x"}
    assert monitor.update({"gps": {"fix": 3, "age": 1}}) == set()
    assert monitor.set("gps.fix", 0) == {"x"}
    assert "no value is named 'gps'" in refusal(monitor.set, "gps", None)
    assert "must be a dict" in refusal(monitor.update, ["gps"])
