"""Redo the evaluation of the link-generation paper, on an idle machine. It prints tables and writes plots.

    pip install ".[bench]"
    python -m benchmarks.paper

It needs Linux or macOS.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.paper.constraints import enumerated
from benchmarks.paper.costs import costs
from benchmarks.paper.utilisation import link_counts
from holdtrue.cli import tune_collector
from holdtrue.core.xml import read_xml
from holdtrue.rules.tree.policies import POLICIES


def utilisation(options: argparse.Namespace) -> None:
    from benchmarks.paper.plots import plot_utilisation

    rules = read_xml(options.constraints).children if options.constraints else enumerated(height=4)
    with ProcessPoolExecutor(initializer=tune_collector) as processes:
        counts = np.array(list(processes.map(partial(link_counts, nodes=options.nodes), rules, chunksize=8)))
    generated, used = counts[..., 0], counts[..., 1]
    rates = used / np.ma.masked_equal(generated, 0)  # a setting without any link has no rate
    means = rates.mean(axis=1)
    print(f"\n{len(rules):,} constraints\n")
    print("| Policy | Redundant links | Lowest rate | Highest rate | Constraints under 25% | Over 75% |")
    print("|---|---|---|---|---|---|")
    for policy, own in zip(POLICIES, means.T, strict=True):
        own = own.compressed()
        shares = (1 - own.mean(), own.min(), own.max(), (own < 0.25).mean(), (own > 0.75).mean())
        print(f"| {policy.upper()} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    plot_utilisation(rates, options.plots / "link-utilisation.svg")


def cost(options: argparse.Namespace) -> None:
    found = costs(options.records)
    # Not before: a new process inherits the peak memory of this one.
    from benchmarks.paper.plots import NAMES, plot_costs

    print(f"\n{options.records:,} records, {len(found['ecc', 'cg'].lines):,} distinct links\n")
    print("| Checker | Policy | Links generated | Used | Link generation | MG's is faster by ", end="")
    print("| Whole check | MG saves | Peak memory |\n|---|---|---|---|---|---|---|---|---|")
    for (strategy, policy), own in found.items():
        stats, minimal = own.stats, found[strategy, "mg"].stats
        cells = (
            NAMES[strategy],
            policy.upper(),
            f"{stats.links_generated:,}",
            f"{stats.links_used / max(stats.links_generated, 1):.3%}",
            f"{stats.link_seconds:.3f} s",
            "" if stats is minimal else f"{stats.link_seconds / minimal.link_seconds:,.0f}x",
            f"{stats.seconds:.1f} s",
            "" if stats is minimal else f"{1 - minimal.seconds / stats.seconds:.0%}",
            f"{own.megabytes:.0f} MB",
        )
        print(f"| {' | '.join(cells)} |")
    plot_costs(found, options.plots / "link-costs.svg")


def main() -> None:
    studies = {study.__name__: study for study in (cost, utilisation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=studies, help="cost is RQ3, and utilisation RQ1 and RQ2")
    parser.add_argument("--constraints", metavar="FILE", help="a rule file, such as the paper's; default: enumerate")
    parser.add_argument("--nodes", type=int, default=1000, help="repeat a setting up to so many tree nodes")
    parser.add_argument("--records", type=int, default=200, help="how much of the taxi feed to check")
    parser.add_argument("--plots", type=Path, default=Path("build/benchmarks"), help="where the plots go")
    options = parser.parse_args()
    options.plots.mkdir(parents=True, exist_ok=True)
    for name in [options.only] if options.only else studies:
        studies[name](options)


if __name__ == "__main__":
    main()
