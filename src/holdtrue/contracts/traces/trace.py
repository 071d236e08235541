"""What a run did, whichever format it came in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from holdtrue.contracts.language.contract import Point
from holdtrue.contracts.language.expressions import ageless, is_field
from holdtrue.contracts.traces.columns import Column, Rows, selected, stacked
from holdtrue.core import Location

_TORN_DOWN = "__del__"  # it also runs on objects whose constructor raised


@dataclass(frozen=True, slots=True)
class Samples:
    """Rows of values. Equal calls share a row."""

    columns: dict[str, Column]
    counts: Column

    def __len__(self) -> int:
        return len(self.counts)

    def only(self, rows: Rows) -> Samples:
        if rows.all():
            return self
        columns = {name: selected(column, rows) for name, column in self.columns.items()}
        return Samples(columns, self.counts[rows])

    def renamed(self, names: dict[str, str]) -> Samples:
        columns = {new: self.columns[old] for old, new in names.items()}
        return Samples(columns, self.counts)


@dataclass(frozen=True, slots=True)
class Calls:
    """The calls of one function. The columns are `old(self.x)`, the parameters, `self.x` and `result`."""

    samples: Samples
    origins: Column  # the test or line that first made such a call
    raised: Column  # the name of the exception, or None
    classes: Column  # the key of the object's class, or None
    alone: Rows  # no other call on the object was under way

    def entries(self) -> Samples:
        names = (name for name in self.samples.columns if name != "result" and not is_field(name))
        return self.samples.renamed({name: ageless(name) for name in names})

    def exits(self) -> Samples:
        return self.samples.renamed({name: name for name in self.samples.columns if is_field(name)})

    def returned(self) -> Rows:
        returned: Rows = np.equal(self.raised, np.array(None))
        return returned

    def returns(self) -> Samples:
        return self.samples.only(self.returned())


@dataclass(slots=True)
class Routine:
    """A function or method."""

    module: str
    name: str
    location: Location | None
    is_method: bool
    source: str | None = None
    comparable: list[list[str]] = field(default_factory=list)  # a front end's groups of related variables
    calls: Calls | None = None

    def point(self) -> Point:
        samples = int(self.calls.samples.counts.sum()) if self.calls else 0
        return Point(self.module, self.name, location=self.location, samples=samples)


@dataclass(slots=True)
class Trace:
    routines: dict[str, Routine] = field(default_factory=dict)  # by module:name
    constants: dict[str, dict[str, object]] = field(default_factory=dict)  # for every module that was watched
    tables: dict[str, dict[str, str]] = field(default_factory=dict)  # the source of each module's constant containers
    lineages: dict[str, list[str]] = field(default_factory=dict)  # each class, then its ancestors
    spent: set[str] = field(default_factory=set)  # the functions with calls that were not recorded
    warnings: list[str] = field(default_factory=list)  # each is a reason why calls or contracts may be missing
    _warned: set[str] = field(default_factory=set)

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warnings.append(text)

    def called(self) -> Iterator[tuple[Routine, Calls]]:
        return ((routine, routine.calls) for routine in self.routines.values() if routine.calls)

    def call_count(self) -> int:
        return sum(int(calls.samples.counts.sum()) for _, calls in self.called())

    def calls_on(self, class_key: str) -> Iterator[tuple[Routine, Calls, Rows]]:
        """The calls at whose ends the objects of a class, or of its subclasses, should meet its invariants."""
        family = {key for key, lineage in self.lineages.items() if class_key in lineage}
        owners = {ancestor for key in family for ancestor in self.lineages[key]}
        for routine, calls in self.called():
            point = routine.point()
            if routine.is_method and point.owner_key in owners and point.function_path[-1] != _TORN_DOWN:
                rows = calls.alone & np.fromiter(map(family.__contains__, calls.classes.tolist()), bool)
                rows = rows & calls.returned() if point.is_constructor else rows
                if rows.any():
                    yield routine, calls, rows

    def states(self, class_key: str) -> Samples | None:
        parts: list[Samples] = []
        for routine, calls, rows in self.calls_on(class_key):
            sides = [calls.exits()] if routine.point().is_constructor else [calls.entries(), calls.exits()]
            parts += (
                side.renamed({name: name for name in side.columns if is_field(name)}).only(rows) for side in sides
            )
        if not parts:
            return None
        return Samples(
            stacked([(len(part), part.columns) for part in parts]), np.concatenate([part.counts for part in parts])
        )
