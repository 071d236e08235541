"""Every engine, and the findings made from its answers, against the oracle."""

import random
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue import reach
from holdtrue.reach.engines.choice import Engines
from holdtrue.reach.model.graph import Edge, Graph
from tests.reach.machines import machines, of_kind, rows_and_states, valuations

ENGINES = ["auto", "circuit", "batch", "tree", "search"]
logs = st.lists(valuations, min_size=1, max_size=12)
fewer = settings(max_examples=settings().max_examples // 2)


def random_graph(chance, states, edges, switches):
    ends = [(chance.randrange(states), chance.randrange(states)) for _ in range(edges)]
    return Graph(states, switches, [Edge(*pair, chance.randrange(switches)) for pair in ends])


def random_settings(graph, rows, flip_chance, seed=0):
    random_numbers = np.random.default_rng(seed)
    flips = random_numbers.random((graph.switch_count, rows)) < flip_chance
    flips[:, 0] = random_numbers.random(graph.switch_count) < 0.6
    on = np.logical_xor.accumulate(flips, axis=1)
    on[0] = True
    return on


@fewer
@given(machines(), logs, st.data())
def test_each_row_has_the_oracles_states_and_a_shortest_path(machine, log, data):
    moving = data.draw(st.booleans())
    log = [row | {"at": data.draw(st.sampled_from(machine.states)) if moving else "s0"} for row in log]
    options = {"every_row": True, "cuts": False, "state_column": "at" if moving else None}
    with machine.file() as model:
        first, *others = (reach.check(model, log, engine=engine, **options).findings for engine in ENGINES)
    assert all(other[:-1] == first[:-1] for other in others)
    assert rows_and_states(first) == {(n, s) for n, row in enumerate(log, 1) for s in machine.reachable(row, row["at"])}
    for finding in of_kind(first, "reachable"):
        row, path, labels = log[finding.evidence["row"] - 1], finding.evidence["path"], finding.evidence["labels"]
        assert (path[0], path[-1]) == (row["at"], *finding.subjects)
        assert {(*ends, label or "") for ends, label in zip(pairwise(path), labels, strict=True)} <= {
            *machine.steps(row)
        }
        assert len(labels) == machine.distances(row, row["at"])[path[-1]]


@fewer
@given(machines(), logs, st.sampled_from(ENGINES), st.integers(1, 5), st.sampled_from([None, 0, 1, 2]))
def test_changes_are_reported_across_blocks(machine, log, engine, block_size, limit):
    with machine.file() as model, patch("holdtrue.reach.values.log._MOST_ROWS", block_size):
        *found, summary = reach.check(model, log, engine=engine, cuts=False, limit=limit).findings
    for state, tally in zip(machine.bad, summary.evidence["bad_states"], strict=True):
        truths = [state in machine.reachable(row) for row in log]
        steps = enumerate(pairwise([False, *truths]), 1)
        changes = [(row, "reachable" if now else "cleared") for row, (before, now) in steps if now != before]
        listed = changes if limit is None else changes[: 2 * limit]
        assert [(f.evidence["row"], f.kind) for f in found if f.subjects == (state,)] == listed
        assert (tally["rows"], tally["first_row"]) == (sum(truths), changes[0][0] if changes else None)


@pytest.mark.parametrize("seed", range(30))
def test_engines_agree_on_larger_graphs_and_slowly_changing_values(seed):
    chance = random.Random(seed)
    graph = random_graph(chance, 40, chance.choice([60, 120, 200]), chance.choice([12, 200]))
    on, starts = random_settings(graph, 200, 0.02, seed), np.repeat([0, seed % 2], 100)
    goals, start = range(graph.state_count), None if seed % 2 else 0
    answers = [Engines(graph, goals, start, engine).reachable(on, starts) for engine in ENGINES]
    assert all((answer == answers[-1]).all() for answer in answers)


@pytest.mark.parametrize(
    ("states", "rows", "blocks", "chosen"),
    [(900, 1, 1, ["search"]), (900, 50, 2, ["batch"]), (900, 50, 110, ["batch", "circuit"]), (100, 50, 110, ["batch"])],
    ids=["one row", "a short log", "a long log", "a long log and a dense model"],
)
def test_the_choice_of_engine(states, rows, blocks, chosen):
    graph = random_graph(random.Random(0), states, 1000, 1000)
    engines, on = Engines(graph, range(5), 0, "auto"), random_settings(graph, rows, 0.5)
    for _ in range(blocks):
        engines.reachable(on, np.zeros(rows, int))
    assert (list(engines.used), engines.warnings) == (chosen, [])


def test_depth_needs_no_recursion(write):
    ring = "".join(f"{state} -> {(state + 1) % 3000} [label=go]\n" for state in range(3000))
    model = write("ring.dot", f"digraph {{ __start0 -> 0; 2999 [bad=true]; {ring} }}")
    for engine in ENGINES:
        reachable, cleared, _ = reach.check(model, [{"go": 1}, {"go": 0}], engine=engine).findings
        assert (len(reachable.evidence["path"]), reachable.evidence["cut"]) == (3000, {"go": False})
        assert cleared.evidence == {"row": 2, "since": 1, "start": "0", "off": ["go"]}
