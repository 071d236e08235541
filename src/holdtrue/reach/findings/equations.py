"""`reach compile`: the paper's runtime transition system, with one equation for each bad state."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from holdtrue.core import Finding, Undecided, UsageError, counted
from holdtrue.reach.charts.unfolding import Machine, unfold
from holdtrue.reach.equations.elimination import circuit_from
from holdtrue.reach.equations.notation import Notation
from holdtrue.reach.equations.paths import simple_paths
from holdtrue.reach.equations.terms import Equations, named_terms, sum_of_products
from holdtrue.reach.equations.to_c import RESERVED_IN_C, c_source
from holdtrue.reach.equations.to_python import RESERVED_IN_PYTHON, python_source
from holdtrue.reach.model.guards import FALSE, TRUE
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import search
from holdtrue.reach.values.wiring import Wiring, wire_as_guards, wire_as_names


@dataclass(frozen=True, slots=True)
class Compilation:
    model: Model
    wiring: Wiring
    equations: Equations
    undecided: dict[str, str]  # why each of these bad states has no equation
    counts: dict[str, int]

    def source(self, language: str, function: str) -> Iterator[str]:
        assert not self.undecided, "a function that left out a bad state would call it unreachable"
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", function):
            raise UsageError(f"{function!r} cannot be the name of a function", None, "use letters, digits and _")
        write, reserved = (python_source, RESERVED_IN_PYTHON) if language == "python" else (c_source, RESERVED_IN_C)
        if function in reserved:
            raise UsageError(f"{function!r} cannot be the name of a function: the exported code reserves it")
        return write(self.equations, self.wiring.sorts, function, self.model.states[self.model.start])

    def findings(self) -> Iterator[Finding]:
        show, model = Notation().show, self.model
        for name, term in self.equations.terms.items():
            yield Finding("term", (name,), f"{name} = {show(term)}", None, {"expr": show(term)})
        for state in model.bad:
            name, place = model.states[state], model.location_of(state)
            if name in self.undecided:
                yield Finding("unknown", (name,), f"{name} has no equation: {self.undecided[name]}", place)
            else:
                expr = show(self.equations.by_state[name])
                yield Finding("equation", (name,), f"reach[{name!r}] = {expr}", place, {"expr": expr})
        yield self.summary()

    def summary(self) -> Finding:
        model, start = self.model, self.model.states[self.model.start]
        sizes = "".join(f", {counted(count, noun.removesuffix('s'))}" for noun, count in self.counts.items())
        message = f"{counted(len(self.equations.by_state), 'equation')} from {start}{sizes}"
        constants = [
            repr(model.label_text(switch))
            for switch, guard in enumerate(self.wiring.guards)
            if guard in (TRUE, FALSE) and model.label_text(switch)[:1].isdigit()
        ]
        warnings = [f"taken as constants: {', '.join(constants)}; --names makes them names"] if constants else []
        guesses = list(dict.fromkeys(guess for own in model.guesses.values() for guess in own))
        more = f", and {len(guesses) - 1:,} more" if len(guesses) > 1 else ""
        warnings += [*model.warnings, *(f"the equations may rest on a guess: {first}{more}" for first in guesses[:1])]
        verdict = "unknown" if self.undecided else "holds"
        evidence = {"verdict": verdict, "start": start, **model.size(), **self.counts, "warnings": warnings}
        return Finding("summary", (), message, None, evidence)


def compile_circuit(machine: Machine, *, names: bool, max_gates: int) -> Compilation:
    model = unfold(machine)
    wiring, (goals, undecided) = _wiring(model, names), _explored(model)
    bad = [model.states[state] for state in goals]
    try:
        circuit = circuit_from(model.graph, model.start, goals, max_gates)
    except Undecided as reason:
        advice = f"{reason} (--max-gates); reach check and reach draw work without them"
        return Compilation(model, wiring, Equations({}, {}), dict.fromkeys(bad, advice) | undecided, {})
    return Compilation(model, wiring, named_terms(circuit, wiring, bad), undecided, {"gates": len(circuit.gates)})


def compile_paths(machine: Machine, *, names: bool, max_paths: int) -> Compilation:
    model = unfold(machine)
    wiring, (goals, undecided), by_state, total = _wiring(model, names), _explored(model), {}, 0
    for state in goals:
        try:
            paths = simple_paths(model.graph, model.start, state, max_paths)
        except Undecided as reason:
            undecided[model.states[state]] = f"{reason} (--max-paths); without --paths they share their terms"
        else:
            by_state[model.states[state]] = sum_of_products(paths, wiring)
            total += len(paths)
    return Compilation(model, wiring, Equations({}, by_state), undecided, {"paths": total})


def _explored(model: Model) -> tuple[list[int], dict[str, str]]:
    """Give the bad states of which all is known, and for each of the others the reason."""
    reached = search(model.graph, model.graph.all_on, [model.start]) if model.doubts else {}
    undecided = {goal: doubt for goal, (perhaps, doubt) in model.doubts.items() if perhaps in reached}
    goals = [goal for goal in model.bad if goal not in undecided]
    return goals, {model.states[goal]: doubt for goal, doubt in undecided.items()}


def _wiring(model: Model, names: bool) -> Wiring:
    if not model.bad:
        raise UsageError("no state is bad, so there is no equation", model.source.location(), "name some with --bad")
    return wire_as_names(model) if names else wire_as_guards(model)
