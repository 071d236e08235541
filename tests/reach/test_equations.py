"""The equations as printed, and as exported to Python and C, against the oracle."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue.reach.findings.equations import compile_circuit, compile_paths
from holdtrue.reach.formats.loading import load
from tests.reach.machines import machines, of_kind, valuations
from tests.support import ROOT

CASES = ROOT / "tests" / "cases" / "reach"
COMPILER = shutil.which("cc")
needs_compiler = pytest.mark.skipif(COMPILER is None, reason="there is no C compiler")
logs = st.lists(valuations, min_size=4, max_size=10)


def compiled(path, *, paths=False, budget=100_000):
    if paths:
        return compile_paths(load(path), names=False, max_paths=budget)
    return compile_circuit(load(path), names=False, max_gates=budget)


def python_function(compilation):
    module = {"__builtins__": {}}
    exec("\n".join(compilation.source("python", "reachable")), module)
    return module["reachable"]


def output_of_c(folder, lines):
    (folder / "main.c").write_text("\n".join(["#include <stdio.h>", *lines, ""]), "ascii")
    subprocess.run(
        [COMPILER, "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "main.c", "-o", "main"], check=True
    )
    return subprocess.run([folder / "main"], capture_output=True, text=True, check=True).stdout.split()


@settings(max_examples=settings().max_examples // 2)
@given(machines(), logs, st.booleans())
def test_printed_equations_and_python(machine, log, paths):
    with machine.file() as model:
        compilation = compiled(model, paths=paths)
    printed = "\n".join(finding.message for finding in list(compilation.findings())[:-1])
    for values in log:
        exec(printed, scope := {**values, "reach": {}})
        assert {state for state, truth in scope["reach"].items() if truth} == machine.reachable(values)
        assert python_function(compilation)(values) == sorted(machine.reachable(values))


@needs_compiler
def test_c(folder):
    functions, calls, wanted = [], [], []

    @settings(max_examples=settings().max_examples // 4)
    @given(machines(), logs, st.booleans())
    def add_to_the_program(machine, log, paths):
        with machine.file() as model:
            compilation, name = compiled(model, paths=paths), f"f{len(functions)}"
        functions.extend(compilation.source("c", name))
        for values in log:
            fields = ", ".join(f".v_{each} = {json.dumps(values[each])}" for each in compilation.wiring.sorts)
            calls.extend(f'printf("%d ", {name}(&({name}_values){{{fields or 0}}}).s_{bad});' for bad in machine.bad)
            wanted.extend(str(int(bad in machine.reachable(values))) for bad in machine.bad)

    add_to_the_program()
    assert output_of_c(folder, [*functions, "int main(void) {", *calls, "}"]) == wanted


HOSTILE = r"""digraph { __start0 -> "*/ s"; "'); boom(); ('" [bad=true]
    "*/ s" -> a [label="*/ boom() /* ??/"]; a -> b [label="t1"]; b -> c [label="int"]; c -> d [label="µ-1"]
    d -> e [label="µ+1"]; e -> "'); boom(); ('" [label="text == '\"); boom(); é'"] }"""


def test_names_stay_inert_in_python(write):
    reachable = python_function(compiled(write("m.dot", HOSTILE)))
    values = dict.fromkeys(["*/ boom() /* ??/", "t1", "int", "µ-1", "µ+1"], True) | {"text": '"); boom(); é'}
    assert reachable(values) == ["'); boom(); ('"]
    assert all(reachable(values | {name: False}) == [] for name in values)


@needs_compiler
def test_names_stay_inert_in_c(write, folder):
    source = compiled(write("m.dot", HOSTILE)).source("c", "f")
    calls = [
        rf'printf("%d ", f(&(f_values){{1, 1, 1, 1, {last}, "\"); boom(); \303\251"}}).s__boom_);' for last in (1, 0)
    ]
    assert output_of_c(folder, [*source, "int main(void) {", *calls, "}"]) == ["1", "0"]


def test_the_papers_figure_2():
    (equation,) = of_kind(compiled(CASES / "01_paper_figure2" / "model.dot", paths=True).findings(), "equation")
    assert equation.evidence["expr"] == "(b and c) or (a and d and f)"


def test_every_simple_path_of_a_grid_is_listed(write):
    pairs = [(s, s + 1) for s in range(16) if s % 4 < 3] + [(s, s + 4) for s in range(12)]
    edges = "".join(f"{a} -> {b} [label=e{a}_{b}]; {b} -> {a} [label=e{b}_{a}];" for a, b in pairs)
    model = write("m.dot", f"digraph {{ __start0 -> 0; 15 [bad=true]; {edges} }}")
    assert compiled(model, paths=True, budget=184).counts == {"paths": 184}  # OEIS A007764
    assert "more than 183 paths" in compiled(model, paths=True, budget=183).undecided["15"]


def test_a_walk_through_blind_alleys_is_given_up(write):
    maze = " ".join(map(str, range(14)))
    model = write("m.dot", f"digraph {{ x [bad=true]; {{{maze}}} -> {{{maze} x}}; __start0 -> s; s -> x -> 0 }}")
    assert "blind alleys" in compiled(model, paths=True, budget=5).undecided["x"]


@pytest.mark.parametrize(("case", "most_gates"), [("07_complete_14", 1500), ("08_grid_12x12", 13_000)])
def test_terms_are_shared(case, most_gates):
    compilation = compiled(CASES / case / "model.dot")
    assert compilation.counts["gates"] < most_gates
    assert sum(len(finding.message) for finding in compilation.findings()) < 20 * most_gates


def test_a_long_chain_is_not_nested_too_deeply_for_python():
    reachable = python_function(compiled(CASES / "10_long_chain" / "model.dot"))
    names = (CASES / "10_long_chain" / "valuations.csv").read_text().split()[0].split(",")
    assert (
        reachable(dict.fromkeys(names, True)) == json.loads((CASES / "10_long_chain" / "expected.json").read_text())[1]
    )
