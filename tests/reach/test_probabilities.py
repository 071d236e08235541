"""Each meaning against brute force or a dense linear solve."""

import math
from itertools import pairwise, permutations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue import reach
from holdtrue.reach.chances.linear import NEGLIGIBLE_ERROR
from holdtrue.reach.findings.checking import check_findings
from holdtrue.reach.options import Options
from tests.reach.machines import FLAGS, NAMES, all_valuations, guards, machines

fewer = settings(max_examples=settings().max_examples // 4)
chances = st.sampled_from([0.5, 0.9, 0.25, 0.01, 1.0, 0.0])
odds = st.fixed_dictionaries(dict.fromkeys(FLAGS, chances))
guarded = machines(labels=NAMES | guards(FLAGS), most_states=6, most_edges=12)
FORK = "digraph { __start0 -> s; x [bad=true]; s -> m [label=a]; m -> x [label=b]; m -> x [label=c] }"


def results(model, values, meaning, **options):
    return list(check_findings(model, values, Options(meaning=meaning, **options), bad=(), start=None))


def probabilities(machine, values, meaning, **options):
    with machine.file() as model:
        return {f.subjects[0]: f.evidence for f in results(model, values, meaning, **options)[:-1]}


def brute_force(event, values):
    worlds = (world for world in all_valuations(values) if event(world))
    return sum(math.prod(p if world[name] else 1 - p for name, p in values.items()) for world in worlds)


@fewer
@given(guarded, odds)
def test_reliability_is_exact_with_shared_names_and_guards(machine, values):
    for state, found in probabilities(machine, values, "reliability", max_nodes=1000).items():
        assert found["interval"] is None
        assert found["probability"] == pytest.approx(brute_force(lambda w, s=state: s in machine.reachable(w), values))


@fewer
@given(guarded, odds)
def test_sampling_comes_close(machine, values):
    for state, found in probabilities(machine, values, "reliability", max_nodes=1, samples=10_000).items():
        exact = brute_force(lambda world, state=state: state in machine.reachable(world), values)
        low, high = found["interval"] or (found["probability"],) * 2
        assert low - 0.01 <= exact <= high + 0.01  # the margin is for the one interval in a hundred that misses
        assert high - low < 0.03


@fewer
@given(guarded, odds)
def test_the_likeliest_path_beats_every_other(machine, values):
    best_edge = {}
    for *ends, label in machine.edges:
        chance = brute_force(lambda world, label=label: eval(label or "True", {}, world), values)
        best_edge[*ends] = max(best_edge.get((*ends,), 0), chance)

    def along(path):
        return math.prod(best_edge.get(ends, 0) for ends in pairwise(path))

    paths = [("s0", *rest) for size in range(len(machine.states)) for rest in permutations(machine.states[1:], size)]
    for state, found in probabilities(machine, values, "likely-path").items():
        assert found["probability"] == pytest.approx(max(along(path) for path in paths if path[-1] == state))
        assert found["probability"] == pytest.approx(along(found["path"]) if "path" in found else 0)


@pytest.mark.parametrize("tolerated", [NEGLIGIBLE_ERROR, -1], ids=["linear solve", "state elimination"])
@fewer
@given(machines(labels=None), st.data())
def test_a_markov_chain_agrees_with_a_dense_solve(tolerated, machine, data):
    weights = {label: data.draw(st.sampled_from([1, 5, 0])) for _, _, label in machine.edges}
    totals = {state: sum(weights[label] for s, _, label in machine.edges if s == state) for state in machine.states}
    values = {label: weights[label] / (totals[source] or 1) for source, _, label in machine.edges}
    steps = np.zeros((len(machine.states),) * 2)
    for source, target, label in machine.edges:
        steps[int(source[1:]), int(target[1:])] += values[label]
    with patch("holdtrue.reach.chances.markov.NEGLIGIBLE_ERROR", tolerated):
        by_state = probabilities(machine, values, "markov")
    for state, found in by_state.items():
        moving = np.array([other != state and state in machine.reachable(values, other) for other in machine.states])
        solution = np.linalg.solve(np.eye(len(steps)) - steps * moving[:, None], np.array(machine.states) == state)
        assert found["probability"] == pytest.approx(solution[0])


@pytest.mark.parametrize(("meaning", "probability"), [("reliability", 0.891), ("likely-path", 0.81)])
def test_where_the_papers_sum_would_be_1_62(write, meaning, probability):
    finding, _ = reach.check(write("m.dot", FORK), dict.fromkeys("abc", 0.9), meaning=meaning).findings
    assert (finding.kind, finding.evidence["probability"]) == ("reachable", pytest.approx(probability))


def test_loops_count_in_a_chain_whose_labels_are_numbers(write):
    edges = "s -> s [label=0.5]; s -> x [label=0.125]; s -> ok [label=0.375]"
    finding, _ = reach.check(write("m.dot", f"digraph {{ {edges} }}"), start="s", bad="x", meaning="markov").findings
    assert finding.evidence["probability"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("threshold", "kind", "verdict"),
    [(0.8, "reachable", "violated"), (0.891, "unknown", "unknown"), (0.95, "within", "holds")],
)
def test_an_interval_that_holds_the_threshold_is_unknown(write, threshold, kind, verdict):
    finding, summary = results(
        write("m.dot", FORK), dict.fromkeys("abc", 0.9), "reliability", max_nodes=1, threshold=threshold
    )
    assert (finding.kind, finding.evidence["method"], summary.evidence["verdict"]) == (kind, "sampling", verdict)


def test_a_chance_too_small_to_sample_is_still_reachable(write):
    finding, _ = results(write("m.dot", FORK), dict.fromkeys("abc", 1e-200), "reliability", max_nodes=1)
    assert (finding.kind, finding.evidence["probability"]) == ("reachable", 0)


def test_a_path_whose_guards_exclude_each_other_is_no_chance(write):
    model = write("m.dot", 'digraph { __start0 -> s; x [bad=true]; s -> m [label=a]; m -> x [label="not a"] }')
    assert results(model, {"a": 0.5}, "reliability")[0].kind == "within"
    assert results(model, {"a": 0.5}, "reliability", max_nodes=1)[0].kind == "unknown"


@pytest.mark.parametrize(("restarts", "kind"), [(1, "unknown"), (30, "reachable")])
def test_iteration_bounds_a_chain_too_large_to_eliminate(write, monkeypatch, restarts, kind):
    monkeypatch.setattr("holdtrue.reach.chances.linear._stays_sparse", lambda _: False)
    monkeypatch.setattr("holdtrue.reach.chances.linear._MOST_RESTARTS", restarts)
    monkeypatch.setattr("holdtrue.reach.chances.walk._MOST_WORK", 0)
    # A fair gambler with 50 coins gets to 200 before 0 with probability 1/4.
    edges = ";".join(f"{coins} -> {{{coins - 1} {coins + 1}}} [label=0.5]" for coins in range(1, 200))
    model = write("m.dot", f"digraph {{ {edges} }}")
    finding, _ = reach.check(model, start=50, bad=200, meaning="markov", threshold=0.249999).findings
    low, high = finding.evidence["interval"]
    assert (finding.kind, low <= 0.25 <= high) == (kind, True)


@pytest.mark.parametrize("depth", [15, 17, 100])
def test_a_loop_that_is_left_very_rarely(write, depth):
    edges = [f"0 -> {side} [label={chance}]" for side, chance in ((-1, 0.75), (1, 0.25))]
    for state in (*range(1 - depth, 0), *range(1, depth)):
        outwards = 1 if state > 0 else -1
        edges += [f"{state} -> {state + outwards} [label=0.1]", f"{state} -> {state - outwards} [label=0.9]"]
    finding, _ = reach.check(
        write("m.dot", f"digraph {{ {';'.join(edges)} }}"), start=0, bad=depth, meaning="markov"
    ).findings
    assert (finding.evidence["probability"], finding.evidence["interval"]) == (pytest.approx(0.25, abs=1e-12), None)


def test_rounding_does_not_pass_the_threshold(write):
    model = write("m.dot", "digraph { s -> x [label=0.1]; s -> x [label=0.2]; s -> ok [label=0.7] }")
    finding, _ = reach.check(model, start="s", bad="x", meaning="markov", threshold=0.3).findings
    assert (finding.kind, finding.message) == ("within", "x is reached with probability 0.3, which passes")


def test_a_product_too_small_for_a_float_is_still_reachable(write):
    model = write("m.dot", f"digraph {{ {' -> '.join(map(str, range(2000)))} [label=0.6] }}")
    finding, _ = reach.check(model, start=0, bad=1999, meaning="likely-path").findings
    assert (finding.kind, finding.evidence["probability"]) == ("reachable", 0)
    assert finding.message == "1999 is reached with a probability too small to compute"


def test_a_guard_that_repeats_many_names(write):
    sensors = [f"a{number}" for number in range(30)]
    two_in_a_row = " or ".join(f"{one} and {other}" for one, other in pairwise(sensors))
    model = write("m.dot", f'digraph {{ s -> x [label="{two_in_a_row}"] }}')
    finding, _ = reach.check(model, dict.fromkeys(sensors, 0.5), start="s", bad="x", meaning="likely-path").findings
    assert finding.evidence["probability"] == pytest.approx(1 - 2_178_309 / 2**30)  # the 32nd Fibonacci number


def test_mistakes(write, refusal):
    model, values = write("m.dot", FORK), write("v.csv", "a,b,c\n1,0.5,0.5\n1,0.9,0.9\n")
    assert "v.csv:3: error: row 2: the edges from 'm' add up to 1.8" in refusal(
        reach.check, model, values, meaning="markov"
    )
    assert "say what it means with --meaning" in refusal(reach.check, model, values)
    assert "from 0 to 1), not 1.5" in refusal(reach.check, model, dict.fromkeys("abc", 1.5), meaning="reliability")
    numbers = write("n.dot", FORK.replace("label=a", "label=0.5"))
    assert "reliability cannot use" in refusal(reach.check, numbers, values, meaning="reliability")
    assert "the label '0.5' is a probability" in refusal(reach.check, numbers, {"b": 1, "c": 1})
