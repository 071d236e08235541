"""The finding that ends a check."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from holdtrue.core import Finding, Verdict, counted
from holdtrue.reach.charts.unfolding import Machine
from holdtrue.reach.model.model import Model


@dataclass(slots=True)
class Tally:
    """What the rows so far have shown about one bad state."""

    name: str
    rows: int = 0  # in which it can be reached, or is above the threshold
    first_row: int | None = None
    unknown_rows: int = 0

    @property
    def verdict(self) -> Verdict:
        return "violated" if self.rows else "unknown" if self.unknown_rows else "holds"

    def count(self, rows: int, first_row: int | None) -> None:
        self.first_row = self.first_row if self.rows else first_row
        self.rows += rows


def bad_names(machine: Machine) -> list[str]:
    if isinstance(machine, Model):
        return [machine.states[state] for state in machine.bad]
    return [goal.name for goal in machine.bad]


def tallies_for(machine: Machine) -> list[Tally]:
    return list(map(Tally, bad_names(machine)))


def summary(model: Model, tallies: list[Tally], rows: int | None, warnings: Iterable[str] = (), **more: Any) -> Finding:
    """`rows` is None if there were no values."""
    reachable, unknown = (sum(tally.verdict == verdict for tally in tallies) for verdict in ("violated", "unknown"))
    warnings = [*model.warnings, *warnings]
    if rows == 0:
        warnings.append("the values have no rows, so nothing was checked")
    likely = f" with a probability above {more['threshold']:g}" if more.get("threshold") else ""
    message = f"{reachable:,} of {counted(len(tallies), 'bad state')} can be reached{likely}"
    message += f", and {unknown:,} could not be decided" if unknown else ""
    evidence = {
        "verdict": "violated" if reachable else "unknown" if unknown or rows == 0 else "holds",
        "reachable": reachable,
        "rows": rows,
        **model.size(),
        "bad_states": [asdict(tally) | {"verdict": tally.verdict} for tally in tallies],
        **more,
        "warnings": warnings,
    }
    return Finding("summary", (), message if rows != 0 else "nothing was checked", None, evidence)
