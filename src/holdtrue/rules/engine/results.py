"""What any engine hands out, be it the compiled one or a tree checker."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from holdtrue.rules.kernels.gaps import DueFailure, RuleFailure
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Quantifier, Variable
from holdtrue.tables import Batch, Row


@dataclass(eq=False)
class RuleState:
    formula: Formula
    violations: int = 0
    shown: int = 0
    compiled: bool = False
    failure: RuleFailure | None = None
    due: DueFailure | None = None  # a function's failure; it ends the rule once the clock gets there

    @property
    def raised(self) -> int:
        """How often an exception or a NaN left a test undecided."""
        return 0

    @property
    def failed_at(self) -> int | None:
        return self.due.time if self.due and self.due.failure is self.failure else None

    def expect(self, due: DueFailure) -> None:
        self.due = self.due if self.due and self.due.time <= due.time else due

    def fail_if_due_before(self, horizon: int) -> None:
        if self.due and self.due.time < horizon:
            self.failure = self.failure or self.due.failure


@dataclass(frozen=True, slots=True)
class Link:
    time: int
    rule: RuleState
    rows: dict[Variable, Row]
    found_no_row: Mapping[Quantifier, bool]  # for the quantifiers where the link alone does not tell
    tree: Mapping[str, Any] | None = None  # for `holdtrue explain`


@dataclass(frozen=True, slots=True)
class BareLinks:
    """Links of one shape, as row numbers. No record is looked up for them."""

    rule: RuleState
    value: bool  # of the formula
    variables: Sequence[Variable]
    numbers: Iterable[tuple[int, ...]]


@dataclass(slots=True)
class Stats:
    """A step is one check: of an instant on a tree, and of a whole batch in the compiled engine."""

    steps: int = 0
    seconds: float = 0
    longest_step_seconds: float = 0
    truth_seconds: float | None = None  # only a tree tells these two apart
    link_seconds: float | None = None
    links_generated: int = 0
    links_used: int = 0

    def count_step(self, seconds: float) -> None:
        self.steps += 1
        self.seconds += seconds
        self.longest_step_seconds = max(self.longest_step_seconds, seconds)

    def as_evidence(self, engine: str, links: str) -> dict[str, Any]:
        return {"engine": engine, "links": links, **asdict(self)}


class LinkFinder(Protocol):
    @property
    def rules(self) -> Sequence[RuleState]: ...

    @property
    def stats(self) -> Stats: ...

    def add(self, source: Source, batch: Batch) -> None:
        """No row may be earlier than the horizon, or than an earlier row of its source."""

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Link]:
        """Check the instants before `horizon`, which no later row can change. `start` is the first instant.

        Links come by time, then rule, then rows. They must all be taken before the next call.
        """
