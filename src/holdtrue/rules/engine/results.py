"""What any engine hands out, be it the compiled one or a tree checker."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, Protocol, TypeAlias

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.selections import Faults
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.witnesses import Witness
from holdtrue.rules.kernels.gaps import DueFailure, Fault, RuleFailure
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Step, Variable
from holdtrue.tables import Array, Batch, Row

Earlier: TypeAlias = tuple[Variable, tuple[Step, ...]]
RAISED_SHOWN = 3
_LINKS_PER_LOOKUP = 4096


class Raised(Struct, frozen=True):
    """Records that a test left undecided by raising."""

    time: int
    rows: dict[Variable, Row]
    failure: RuleFailure


class Met(Struct, frozen=True):
    """The records that one of a rule's variables has met."""

    admitted: int = 0  # to its window
    meant: int = 0  # by the filter too, or not told apart by it
    undecided: int = 0
    not_yet_due: int = 0
    is_counted: int = 0  # zero if the rule is planned without that variable


class RuleState(Struct, eq=False):
    formula: Formula
    violations: int = 0
    shown: int = 0
    compiled: bool = False
    failure: RuleFailure | None = None  # it ends the checking of the rule
    due: DueFailure | None = None  # a function's failure; it ends the rule once the clock gets there
    raised: int = 0  # how often an exception or a NaN left the rule undecided for some records
    first_raised: list[Raised] = field(default_factory=list)
    open_questions: int = 0  # at the end
    doubted: int = 0  # links that a skipped record may have caused
    answers: int = 0  # DECIDED and UNDECIDED, as its tests with aggregates have given them

    def met(self) -> dict[Variable, Met]:
        return {}

    def at_fault(self) -> int:
        """The records that are in links."""
        return self.violations

    def take_faults(self, noted: Iterable[tuple[Variable, Faults]], state: State) -> None:
        """Note the faults that were met on the way into the stores."""
        seen = set()
        for variable, faults in noted:
            for number, time, fault in faults.found:
                if (variable.source, number) not in seen:
                    seen.add((variable.source, number))
                    time = state.inboxes[variable.source].tick_of(number) if variable.window.counts_changes else time
                    born = (
                        -FOREVER if time is None or not variable.source.timed else time + variable.window.extent.after
                    )
                    self.note_fault(fault, born, {variable: number}, state if len(seen) <= RAISED_SHOWN else None)

    def note_fault(self, fault: Fault, time: int, numbers: Mapping[Variable, int], state: State | None) -> None:
        """With the `state` that has its records, it may become an example."""
        if fault.stops and (self.due is None or time < self.due.time):
            self.expect(DueFailure(time, fault.failure()))
        elif not fault.stops:
            self.raised += 1
            if state and (len(self.first_raised) < RAISED_SHOWN or time < self.first_raised[-1].time):
                rows = {v: state.inboxes[v.source].archive.row(n) for v, n in numbers.items() if v.binds}
                self.note_raised(Raised(time, rows, fault.failure()))

    @property
    def failed_at(self) -> int | None:
        return self.due.time if self.due and self.due.failure is self.failure else None

    def expect(self, due: DueFailure) -> None:
        self.due = self.due if self.due and self.due.time <= due.time else due

    def fail_if_due_before(self, horizon: int) -> None:
        if self.due and self.due.time < horizon:
            self.failure = self.failure or self.due.failure

    def note_raised(self, raised: Raised) -> None:
        known = [*self.first_raised, *([] if any(raised.rows == each.rows for each in self.first_raised) else [raised])]
        self.first_raised = sorted(known, key=lambda each: (each.time, [row.number for row in each.rows.values()]))[
            :RAISED_SHOWN
        ]


class Link(Struct, frozen=True):
    time: int
    rule: RuleState
    rows: dict[Variable, Row]
    witness: Witness = field(default_factory=Witness)
    others: Mapping[Earlier | tuple[Source, int], Row | None] = field(
        default_factory=dict
    )  # of `previous` and aggregates


class Links(Struct, frozen=True):
    """Links of one shape, as columns. They are in order of time, and then of their rows."""

    rule: RuleState
    value: bool  # of the formula
    times: Array
    numbers: dict[Variable, Array]  # in order of name. A key has the number of the first row that had it
    earlier: dict[Earlier, Array] = field(default_factory=dict)  # 0 where there is no such record
    witnesses: list[Witness] | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice | Array) -> Links:
        numbers = {variable: cells[part] for variable, cells in self.numbers.items()}
        earlier = {name: cells[part] for name, cells in self.earlier.items()}
        witnesses = self.witnesses and [self.witnesses[at] for at in np.arange(len(self))[part].tolist()]
        return Links(self.rule, self.value, self.times[part], numbers, earlier, witnesses)

    def records_needed(self) -> dict[Source, Array]:
        needed: dict[Source, list[Any]] = {}
        for variable, numbers in self.numbers.items():
            needed.setdefault(variable.source, []).append(numbers)
        for (variable, _), numbers in self.earlier.items():
            needed[variable.source].append(numbers[numbers > 0])
        for term in self.witnesses[0].aggregates if self.witnesses else ():
            latest = [number for witness in self.witnesses or () for number in witness.aggregates[term].latest]
            needed.setdefault(term.variable.source, []).append(np.array(latest, np.int64))
        return {source: parts[0] if len(parts) == 1 else np.concatenate(parts) for source, parts in needed.items()}


class Violations(Struct, frozen=True):
    """The links of a step, each shape with the records that it binds. Iterating it looks those up, a page at a time."""

    parts: Sequence[tuple[Links, Mapping[Source, Archive]]] = ()  # by rule, as declared

    def __iter__(self) -> Iterator[Link]:
        ranks = {links.rule: rank for rank, (links, _) in enumerate(self.parts)}
        ranked = [_ranked(links, archives, ranks[links.rule]) for links, archives in self.parts]
        return map(itemgetter(1), ranked[0] if len(ranked) == 1 else heapq.merge(*ranked, key=itemgetter(0)))


def _ranked(links: Links, archives: Mapping[Source, Archive], rank: int) -> Iterator[tuple[Any, Link]]:
    bound = [variable for variable in links.numbers if not variable.window.keys]
    for first in range(0, len(links), _LINKS_PER_LOOKUP):
        part = links[first : first + _LINKS_PER_LOOKUP]
        records = {source: archives[source].rows(numbers) for source, numbers in part.records_needed().items()}
        numbers = {variable: cells.tolist() for variable, cells in part.numbers.items()}
        earlier = {name: cells.tolist() for name, cells in part.earlier.items()}
        for index, time in enumerate(part.times.tolist()):
            rows = {variable: records[variable.source][cells[index]] for variable, cells in numbers.items()}
            others: dict[Any, Row | None] = {
                name: records[name[0].source].get(cells[index]) for name, cells in earlier.items()
            }
            witness = part.witnesses[index] if part.witnesses else _NO_WITNESS
            for term, summed in witness.aggregates.items():
                others |= {(term.variable.source, n): records[term.variable.source][n] for n in summed.latest}
            yield (time, rank, [(v.name, rows[v].number) for v in bound]), Link(time, links.rule, rows, witness, others)


_NO_WITNESS = Witness()


class Stats(Struct):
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
    def state(self) -> State: ...

    @property
    def rules(self) -> Sequence[RuleState]: ...

    @property
    def stats(self) -> Stats: ...

    def add(self, source: Source, batch: Batch) -> None:
        """No row may be earlier than the horizon, or than an earlier row of its source."""

    def resume(self, instant: int, decided_before: Mapping[str, int]) -> None:
        """Before the first step: no instant before this one is to be checked."""

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterable[Link]:
        """Check the instants before `horizon`, which no later row can change. `start` is the first instant.

        Links come by time, then rule, then rows. The last call's horizon may be that of the one before.
        """
