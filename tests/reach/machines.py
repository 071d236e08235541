"""Random machines, and an oracle that shares no code with holdtrue: Python runs the labels, and sets do the rest."""

import json
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from hypothesis import strategies as st

FLAGS = ["a", "b", "c", "d"]
# On each side of every constant below, so that trying them all tries every behaviour.
DOMAINS = {**{flag: [False, True] for flag in FLAGS}, "level": [0, 2, 3.5, 5, 7], "mode": ["eco", "fast", "off"]}
COMPARISONS = ["level < 2", "level >= 5", "2 <= level <= 5", "level != 2", "mode == 'eco'", "mode in ('eco', 'off')"]


@dataclass
class Machine:
    """States are `s0`, `s1` and so on. It starts in the first."""

    states: list
    edges: list  # (source, target, label)
    bad: list

    @contextmanager
    def file(self):
        lines = [f"{state} [bad={str(state in self.bad).lower()}]" for state in self.states]
        lines += [f"{source} -> {target} [label={json.dumps(label)}]" for source, target, label in self.edges]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.dot")
            path.write_text("digraph {\n__start0 -> s0\n" + "\n".join(lines) + "\n}")
            yield path

    def steps(self, values):
        return [(source, target, label) for source, target, label in self.edges if eval(label or "True", {}, values)]

    def distances(self, values, start="s0"):
        steps, found, frontier, distance = self.steps(values), {}, {start}, 0
        while frontier:
            found |= dict.fromkeys(frontier, distance)
            frontier = {target for source, target, _ in steps if source in frontier} - found.keys()
            distance += 1
        return found

    def reachable(self, values, start="s0"):
        return self.distances(values, start).keys() & self.bad


def guards(atoms):
    def compounds(inner):
        return inner.map("not ({})".format) | st.builds(
            "({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner
        )

    return st.recursive(st.sampled_from(atoms), compounds, max_leaves=3)


NAMES = st.sampled_from(["", *FLAGS])
LABELS = NAMES | guards(FLAGS + COMPARISONS)
valuations = st.fixed_dictionaries({name: st.sampled_from(domain) for name, domain in DOMAINS.items()})


def all_valuations(names):
    return [
        dict(zip(names, row, strict=True)) for row in product(*(DOMAINS.get(name, [False, True]) for name in names))
    ]


@st.composite
def machines(draw, labels=LABELS, most_states=8, most_edges=18):
    """With `labels` None, each edge has a name of its own."""
    states = [f"s{number}" for number in range(draw(st.integers(2, most_states)))]
    some_state = st.sampled_from(states)
    # Most states hang from an earlier one, or few machines would have a long path.
    ends = [(draw(st.sampled_from(states[max(n - 2, 0) : n])), states[n]) for n in range(1, len(states))]
    ends = ends[: len(ends) - draw(st.integers(0, 1))]
    ends += draw(st.lists(st.tuples(some_state, some_state), min_size=2, max_size=most_edges - len(ends)))
    edges = [(*pair, f"e{number}" if labels is None else draw(labels)) for number, pair in enumerate(ends)]
    return Machine(states, edges, sorted(draw(st.sets(st.sampled_from(states[::-1]), min_size=1, max_size=3))))


def of_kind(findings, kind):
    return [finding for finding in findings if finding.kind == kind]


def rows_and_states(findings, kind="reachable"):
    return {(finding.evidence["row"], finding.subjects[0]) for finding in of_kind(findings, kind)}
