"""A Markov chain as a sparse linear system. This is fast, but it subtracts, so each answer is given an error bound."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array, csc_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import gcrotmk, splu

from holdtrue.reach.chances.odds import Estimate
from holdtrue.reach.chances.walk import Steps
from holdtrue.tables import Array

NEGLIGIBLE_ERROR = 1e-9
_LARGEST_COMPONENT = 3000  # the factors of one with no structure are nearly dense
_MOST_BAND_WORK = 5e10  # states times the band's width squared, which admits a grid of 100,000 states
_MOST_RESTARTS = 30
_UNSOLVED = Estimate("none", None, (0.0, 1.0), "the chain's loops are left too rarely for it to be solved")


def solved_chance(steps: Steps, start: int, goal: int) -> Estimate:
    index = {state: position for position, state in enumerate(steps)}
    cells = [(position, position, 1.0) for position in index.values()]
    cells += ((index[s], index[t], -chance) for s in steps for t, chance in steps[s].items() if t in index)
    rows, columns, entries = zip(*cells, strict=True)
    system = coo_array((entries, (rows, columns))).tocsc()
    arrival = np.array([onward.get(goal, 0.0) for onward in steps.values()])
    if not _stays_sparse(system):
        return _bounded(system, arrival, index[start], lambda side: _iterated(system, side))
    try:
        # The diagonal dominates, so no pivoting is needed, and the order can be chosen for little fill-in.
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return _UNSOLVED
    estimate = _bounded(system, arrival, index[start], factors.solve)
    return Estimate(estimate.method, estimate.probability) if estimate.spread <= NEGLIGIBLE_ERROR else estimate


def _stays_sparse(system: csc_array) -> bool:
    if np.bincount(connected_components(system, connection="strong")[1]).max() <= _LARGEST_COMPONENT:
        return True
    position = np.argsort(reverse_cuthill_mckee(system))
    rows, columns = system.nonzero()
    width = int(np.abs(position[rows] - position[columns]).max())
    return len(position) * width**2 <= _MOST_BAND_WORK


def _iterated(system: csc_array, side: Array) -> Array:
    """In two rounds, since GCROT diverges when it is asked for more digits than it can give."""
    solution = np.zeros(len(side))
    for _ in range(2):
        solution += gcrotmk(system, side - system @ solution, rtol=1e-7, maxiter=_MOST_RESTARTS)[0]
    return solution


@np.errstate(all="ignore")  # a solve that overflows fails the test below
def _bounded(system: csc_array, arrival: Array, start: int, solve: Callable[[Array], Array]) -> Estimate:
    """The interval is certain, however poor `solve` is.

    The system's inverse has no negative entry. So if `system @ lengths >= least > 0` in every state, a residual of at
    most r leaves an error of at most `r * lengths / least`. The expected lengths of the walks are such a vector.
    """
    chances, lengths = solve(arrival), solve(np.ones(len(arrival)))
    rounding = np.finfo(float).eps * (np.bincount(system.indices) + 2)  # of each row's sum, relative to its terms
    least = (system @ lengths - rounding * (abs(system) @ abs(lengths))).min()
    residual = (abs(arrival - system @ chances) + rounding * (abs(system) @ abs(chances))).max()
    error = residual * lengths[start] / least
    if not (least > 0 and error < 1):
        return _UNSOLVED
    chance, low, high = np.clip(chances[start] + np.array([0, -error, error]), 0, 1).tolist()
    return Estimate("linear solve", chance, (low, high), f"the chain was solved only to within {error:.1g}")
