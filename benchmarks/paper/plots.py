"""The paper's Figs. 11 to 15, from our measurements."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.paper.costs import Cost
from holdtrue.rules.tree.checker import STRATEGIES

COLOURS = {"cg": "#009e73", "og": "#e69f00", "mg": "#0072b2"}
NAMES = {"ecc": "ECC", "pcc": "PCC", "conc": "Con-C"}


def _save(figure: Figure, path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": path.name}):  # small, and the same for the same data
        figure.savefig(path, metadata={"Date": None})


def plot_utilisation(rates: np.ma.MaskedArray, path: Path) -> None:
    """`rates` are by constraint, setting and policy."""
    figure = Figure((9, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    spread = rates.max(axis=1) - rates.min(axis=1)
    titles = ("Mean over the settings", "Highest less lowest setting")
    for axes, title, values in zip(panels, titles, (rates.mean(axis=1), spread), strict=True):
        for (policy, colour), column in zip(COLOURS.items(), values.T, strict=True):
            axes.plot(np.sort(column.compressed()), color=colour, label=policy.upper())
        axes.set(title=title, xlabel="Constraints, in ascending order for each policy")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Links used, of those generated")
    panels[0].legend(loc="center left")
    _save(figure, path)


def plot_costs(costs: dict[tuple[str, str], Cost], path: Path) -> None:
    figure = Figure((9, 3.2), layout="constrained")
    measures = {"links_generated": "Links generated", "link_seconds": "Link generation, s", "seconds": "Whole check, s"}
    for axes, (measure, title) in zip(figure.subplots(1, 3), measures.items(), strict=True):
        places = np.arange(len(STRATEGIES))
        for offset, (policy, colour) in enumerate(COLOURS.items(), -1):
            values = [getattr(costs[strategy, policy].stats, measure) for strategy in STRATEGIES]
            axes.plot(places + offset / 5, values, "o", color=colour, markersize=8, label=policy.upper())
        axes.set(title=title, yscale="log", xticks=places, xticklabels=[NAMES[name] for name in STRATEGIES])
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    _save(figure, path)
