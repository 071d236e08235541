from itertools import combinations

import pytest
from hypothesis import given

from holdtrue import reach
from tests.reach.machines import DOMAINS, NAMES, all_valuations, machines, of_kind, valuations


def cuts(machine, values):
    with machine.file() as model:
        return [(f.subjects[0], f.evidence["cut"]) for f in of_kind(reach.check(model, values).findings, "reachable")]


def require_no_needless_change(machine, values, state, cut):
    assert state not in machine.reachable(values | cut)
    for name in cut:
        assert state in machine.reachable(values | cut | {name: values[name]})


@given(machines(), valuations)
def test_a_cut_works_through_the_guards_and_is_found_if_there_is_one(machine, values):
    for state, cut in cuts(machine, values):
        if cut is not None:
            require_no_needless_change(machine, values, state, cut)
        elif state != "s0" and any(label for _, _, label in machine.edges):
            assert all(state in machine.reachable(other) for other in all_valuations(DOMAINS))


@given(machines(labels=None, most_states=6, most_edges=13) | machines(labels=NAMES))
def test_a_cut_of_names_is_a_smallest_one(machine):
    values = {label: True for _, _, label in machine.edges if label}
    for state, cut in cuts(machine, values):
        if cut is None:
            assert state in machine.reachable(dict.fromkeys(values, False))
            continue
        require_no_needless_change(machine, values, state, cut)
        for fewer in combinations(values, len(cut) - 1):
            assert state in machine.reachable(values | dict.fromkeys(fewer, False))


@pytest.mark.parametrize(
    ("edges", "values", "cut"),
    [
        ('s -> x [label="battery < 20"]', {"battery": 12}, {"battery": 20}),
        ('s -> x [label="heat <= 90"]', {"heat": 12}, {"heat": 91}),
        ('s -> x [label="p < 0.5"]; s -> x [label="p > 0.6"]', {"p": 0.1}, {"p": 0.5}),
        ("s -> x [label=\"mode != 'safe'\"]", {"mode": "fast"}, {"mode": "safe"}),
        ('s -> x [label="p > q"]', {"p": 1, "q": float("-inf")}, {"q": 1}),
        ('s -> x [label="not lock"]', {"lock": 0}, {"lock": True}),
        ('s -> x [label=a]; s -> x [label="not a and b"]', {"a": 1, "b": 1}, {"a": False, "b": False}),
        ('s -> x [label=a]; s -> x [label="not a"]', {"a": 1}, None),
        ("s -> m -> x", {}, None),
    ],
)
def test_cuts_of_guards(write, edges, values, cut):
    model = write("m.dot", f"digraph {{ {edges} }}")
    assert reach.Monitor(model, values, start="s", bad=["x"]).cut("x") == cut


def test_flow_is_taken_back_from_a_path_that_blocks_two_others(write):
    pairs = ["sa", "ab", "bx", "ac", "cd", "dx", "se", "ef", "fb"]
    model = write("m.dot", "digraph {" + ";".join(f"{a} -> {b} [label={a}{b}]" for a, b in pairs) + "}")
    assert reach.Monitor(model, dict.fromkeys(pairs, True), start="s", bad="x").cut("x") == {"bx": False, "dx": False}
