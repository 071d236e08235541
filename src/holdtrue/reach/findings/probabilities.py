"""The check of values between 0 and 1: each bad state's probability in each row, held against a threshold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from holdtrue.core import DataError, Finding, UsageError
from holdtrue.reach.chances.likely_path import chance_along, likeliest_arrivals
from holdtrue.reach.chances.markov import hitting_chance, unbalanced_state
from holdtrue.reach.chances.odds import Estimate, chance_of
from holdtrue.reach.chances.reliability import Reliability
from holdtrue.reach.charts.unfolding import ChartModel, Machine, unfold
from holdtrue.reach.findings.summary import summary, tallies_for
from holdtrue.reach.findings.witness import path_evidence
from holdtrue.reach.model.graph import Edge
from holdtrue.reach.model.guards import names_in
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import Arrivals, path_to
from holdtrue.reach.options import Options
from holdtrue.reach.values.log import Block, read_log
from holdtrue.reach.values.wiring import Wiring

_ROUNDING = 1e-12  # so that 0.1 + 0.2 is not above 0.3


class ProbabilityCheck:
    def __init__(self, machine: Machine, options: Options) -> None:
        self._machine, self._options = machine, options
        self._model: Model | None = None
        self._reliability: Reliability | None = None

    def findings(self, values: Any) -> Iterator[Finding]:
        options, tallies, rows = self._options, tallies_for(self._machine), 0
        seen: Counter[tuple[str, str]] = Counter()
        warnings: Sequence[str] = ()
        for block in read_log(self._machine, values, options):
            if block.model is not self._model:
                self._model, self._reliability = block.model, None
            warnings = block.warnings
            for index in range(len(block)):
                rows += 1
                for tally, finding in zip(tallies, self._row_findings(block, index), strict=True):
                    if finding.kind == "reachable":
                        tally.count(1, rows)
                    tally.unknown_rows += finding.kind == "unknown"
                    seen[tally.name, finding.kind] += 1
                    if options.limit is None or seen[tally.name, finding.kind] <= options.limit:
                        yield finding
        unlisted = 0 if options.limit is None else sum(max(count - options.limit, 0) for count in seen.values())
        yield summary(
            self._model or unfold(self._machine),
            tallies,
            rows,
            warnings,
            unlisted=unlisted,
            meaning=options.meaning,
            threshold=options.threshold,
        )

    def _row_findings(self, block: Block, index: int) -> Iterator[Finding]:
        model, start, value_of = block.model, int(block.starts[index]), block.values_at(index)
        chances = [chance_of(guard, value_of) for guard in block.wiring.guards]
        arrivals = likeliest_arrivals(model.graph, chances, start)
        for goal, estimate in zip(model.bad, self._estimates(block, index, chances, arrivals), strict=True):
            path = path_to(goal, arrivals) if goal in arrivals else None
            # The path shows what no number of samples could: that there is no chance at all, or no doubt.
            if estimate.interval and (path is None or chance_along(path, chances) == 1):
                estimate = Estimate("path", float(path is not None))
            if goal in model.doubts and model.perhaps(goal) in arrivals:  # what was not explored can only add to it
                least = estimate.interval[0] if estimate.interval else estimate.probability or 0.0
                estimate = Estimate("none", None, (least, 1.0), model.doubts[goal][1])
            kind = self._kind(estimate, is_possible=path is not None and self._can_all_be_on(path, block.wiring))
            evidence = {
                "row": block.first_row + index,
                "probability": estimate.probability,
                "interval": estimate.interval,
                "method": estimate.method,
                "doubt": estimate.doubt,
                **({} if path is None else path_evidence(model, start, path)),
            }
            name = model.states[goal]
            yield Finding(kind, (name,), _message(name, estimate, kind), block.location(index), evidence)

    def _estimates(self, block: Block, index: int, chances: Sequence[float], arrivals: Arrivals) -> list[Estimate]:
        model, start = block.model, int(block.starts[index])
        if self._options.meaning == "reliability":
            self._reliability = self._reliability or Reliability(model, block.wiring, self._options)
            return self._reliability.estimates(start, block.values_at(index))
        if self._options.meaning == "likely-path":
            along = (chance_along(path_to(goal, arrivals), chances) if goal in arrivals else 0.0 for goal in model.bad)
            return [Estimate("path", chance) for chance in along]
        if isinstance(model, ChartModel):
            problem = "a Markov chain needs a flat machine, in which no action changes what can happen next"
            raise UsageError(problem, model.source.location(), "--meaning reliability works on any statechart")
        if unbalanced := unbalanced_state(model.graph, chances, arrivals):
            state, total = unbalanced
            message = f"row {block.first_row + index}: the edges from {model.states[state]!r} add up to {total:.9g}"
            hint = "in a Markov chain they add up to 1; for edges that fail independently, use --meaning reliability"
            raise DataError(message, block.location(index) or model.location_of(state), hint)
        return [hitting_chance(model.graph, chances, start, goal) for goal in model.bad]

    def _can_all_be_on(self, path: Sequence[Edge], wiring: Wiring) -> bool:
        """Only reliability keeps a value from edge to edge. There, two guards that share one may exclude each other."""
        names = [name for switch in {edge.switch for edge in path} for name in names_in(wiring.guards[switch])]
        return self._options.meaning != "reliability" or len(names) == len(set(names))

    def _kind(self, estimate: Estimate, *, is_possible: bool) -> str:
        threshold = self._options.threshold
        if threshold == 0 and is_possible:  # even if the number is too small for a float, or for a sample to hit
            return "reachable"
        low, high = estimate.interval or (estimate.probability or 0.0,) * 2
        highest_passing = threshold * (1 + _ROUNDING)
        return "reachable" if low > highest_passing else "within" if high <= highest_passing else "unknown"


def _message(name: str, estimate: Estimate, kind: str) -> str:
    if estimate.probability is None:
        return f"{name} is reached with an unknown probability"
    if estimate.probability == 0 and estimate.interval is None and kind == "reachable":
        return f"{name} is reached with a probability too small to compute"
    message = f"{name} is reached with probability {estimate.probability:.6g}"
    low, high = (f"{end:.4g}" for end in estimate.interval or (0, 0))
    if low != high:
        message += f" ({'99% interval' if estimate.method == 'sampling' else 'from'} {low} to {high})"
    return f"{message}, which passes" if kind == "within" else message
