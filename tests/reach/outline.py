"""A model in a form that a test can write down."""

from holdtrue.reach.charts.chart import Chart, Statechart
from holdtrue.reach.charts.unfolding import unfold


def graph_of(machine):
    return unfold(Statechart(machine, ()) if isinstance(machine, Chart) else machine)


def edges_of(machine):
    model = graph_of(machine)
    names = model.states
    return [f"{names[e.source]} {names[e.target]} {model.label_text(e.switch)}".strip() for e in model.graph.edges]


def marks_of(machine):
    model = graph_of(machine)
    return model.states[model.start], [model.states[state] for state in model.bad]


def finals_of(machine):
    model = graph_of(machine)
    return sorted(model.states[state] for state in model.final)
