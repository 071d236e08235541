"""The finding that ends a check."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from holdtrue.core import Finding, Verdict, counted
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


def tallies_for(model: Model) -> list[Tally]:
    return [Tally(model.states[state]) for state in model.bad]


def summary(model: Model, tallies: list[Tally], rows: int | None, warnings: Iterable[str] = (), **more: Any) -> Finding:
    """`rows` is None if there were no values."""
    reachable, unknown = (sum(tally.verdict == verdict for tally in tallies) for verdict in ("violated", "unknown"))
    warnings = list(warnings)
    if not tallies:
        warnings.append("no state is bad, so none was checked; name some with --bad")
    if rows == 0:
        warnings.append("the values have no rows, so nothing was checked")
    likely = f" with a probability above {more['threshold']:g}" if more.get("threshold") else ""
    message = f"{reachable:,} of {counted(len(tallies), 'bad state')} can be reached{likely}"
    message += f", and {unknown:,} could not be decided" if unknown else ""
    evidence = {
        "verdict": "violated" if reachable else "unknown" if unknown else "holds",
        "reachable": reachable,
        "rows": rows,
        **size_of(model),
        "bad_states": [asdict(tally) | {"verdict": tally.verdict} for tally in tallies],
        **more,
        "warnings": warnings,
    }
    return Finding("summary", (), message if tallies and rows != 0 else "nothing was checked", None, evidence)


def size_of(model: Model) -> dict[str, int]:
    return {"states": model.graph.state_count, "edges": len(model.graph.edges)}
