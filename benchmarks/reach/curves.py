"""The paper's two curves (its figures 3 and 4): pre-computing time and run time, by the number of states."""

import statistics
from pathlib import Path

import numpy as np

from benchmarks.reach import peers
from benchmarks.reach.measuring import micros, print_table, seconds_per_row, timed
from benchmarks.reach.models import Machine, like_the_papers
from holdtrue.reach.engines.compiled import CircuitEngine
from holdtrue.reach.equations.paths import simple_paths
from holdtrue.reach.findings.equations import compile_circuit
from holdtrue.reach.formats.loading import load
from holdtrue.reach.options import MAX_GATES

SIZES = range(5, 50, 5)
MODELS_PER_SIZE = 20
PRECOMPUTING = ("listing paths", "state elimination")


def measure(machine: Machine, folder: Path) -> dict[str, float]:
    model = load(machine.save(folder))
    listing, _ = timed(simple_paths, model.graph, 0, model.bad[0], 10**7)
    elimination, compilation = timed(lambda: compile_circuit(model, names=False, max_gates=MAX_GATES))
    exec("\n".join(compilation.source("python", "reachable")), exported := {})
    on, starts = machine.valuations(8192), np.zeros(8192, int)
    engine = CircuitEngine(model.graph, model.bad, 0, MAX_GATES)
    batch, answers = timed(engine.reachable, np.vstack([np.ones(8192, bool), on]), starts)

    def by_export(row: list[bool]) -> list[bool]:
        return [bool(exported["reachable"](dict(zip(machine.names, row, strict=True))))]

    checkers = {"exported Python": by_export, **peers.installed(machine)}
    per_row = {name: seconds_per_row(name, check, on[:, :50], answers[:, :50]) for name, check in checkers.items()}
    return {PRECOMPUTING[0]: listing, PRECOMPUTING[1]: elimination, "circuit in batches": batch / 8192, **per_row}


def curves(folder: Path, picture: Path | None) -> None:
    measure(like_the_papers(5, 0), folder)  # so that imports are not timed
    means: dict[str, list[float]] = {}
    for size in SIZES:
        runs = [measure(like_the_papers(size, seed), folder) for seed in range(MODELS_PER_SIZE)]
        for name in runs[0]:
            means.setdefault(name, []).append(statistics.mean(run[name] for run in runs))
    print_table([{"States": n} | {name: micros(means[name][at]) for name in means} for at, n in enumerate(SIZES)])
    if picture:
        plot(means, picture)


def plot(means: dict[str, list[float]], picture: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    before, during = figure.subplots(1, 2)
    for name, seconds in means.items():
        (before if name in PRECOMPUTING else during).plot(SIZES, np.array(seconds) * 1e6, marker="o", label=name)
    for axes, title in ((before, "Pre-computing, for each model"), (during, "Run time, for each valuation")):
        axes.set(title=title, xlabel="states", ylabel="microseconds", yscale="log")
        axes.legend(fontsize="small")
    figure.savefig(picture, dpi=90)
