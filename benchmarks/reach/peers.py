"""Other tools, used as they must be when the model changes: built again for each valuation."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import compress

from benchmarks.reach.models import Machine

Checker = Callable[[Sequence[bool]], list[bool]]  # from each edge's truth to each bad state's


def installed(machine: Machine) -> dict[str, Checker]:
    return {peer.__name__: peer(machine) for peer in (networkx, stormpy) if find_spec(peer.__name__)}


def networkx(machine: Machine) -> Checker:
    import networkx

    def check(on: Sequence[bool]) -> list[bool]:
        graph = networkx.DiGraph()
        graph.add_node(0)
        graph.add_edges_from(compress(machine.edges, on))
        reached = networkx.descendants(graph, 0)
        return [state in reached for state in machine.bad]

    return check


def stormpy(machine: Machine) -> Checker:
    """A chain that takes any open edge. Storm decides "P>0" on the graph alone, without solving equations."""
    import stormpy

    formulas = [stormpy.parse_properties(f'P>0 [F "bad{state}"]')[0] for state in machine.bad]
    labelling = stormpy.models.StateLabeling(machine.size)
    for label, state in [("init", 0), *((f"bad{state}", state) for state in machine.bad)]:
        labelling.add_label(label)
        labelling.add_label_to_state(label, state)

    def check(on: Sequence[bool]) -> list[bool]:
        successors = [set() for _ in range(machine.size)]
        for source, target in compress(machine.edges, on):
            successors[source].add(target)
        matrix = stormpy.datastructures.SparseMatrixBuilder(rows=machine.size, columns=machine.size)
        for source, targets in enumerate(successors):
            for target in sorted(targets) or [source]:
                matrix.add_next_value(source, target, 1 / (len(targets) or 1))
        chain = stormpy.models.SparseDtmc(stormpy.models.SparseModelComponents(matrix.build(), labelling))
        return [stormpy.model_checking(chain, formula)[0] for formula in formulas]

    return check
