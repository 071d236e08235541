"""A model in a form that a test can write down."""


def edges_of(model):
    names = model.states
    return [f"{names[e.source]} {names[e.target]} {model.label_text(e.switch)}".strip() for e in model.graph.edges]


def marks_of(model):
    return model.states[model.start], [model.states[state] for state in model.bad]
