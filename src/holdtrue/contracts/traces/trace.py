"""What a run did, whichever format it came in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from holdtrue.contracts.language.contract import Point
from holdtrue.contracts.language.expressions import ageless, is_field, is_outcome
from holdtrue.contracts.language.values import MISSING, Opaque
from holdtrue.contracts.traces.columns import Column, Rows, differing, selected, stacked
from holdtrue.core import Location

_TORN_DOWN = "__del__"  # it also runs on objects whose constructor raised


def exception_name(key: str) -> str:
    """The name as a contract spells it. That of a class made by a call, such as `Error[int]`, may be any text."""
    name = key.partition("#")[0].rpartition(":")[2].rpartition(".")[2]
    return name if name.isidentifier() else re.sub(r"\W|^(?=\d)", "_", name)


@dataclass(frozen=True, slots=True)
class Samples:
    """Rows of values. Equal calls share a row."""

    columns: dict[str, Column]
    counts: Column
    tests: Column | None = None  # for each row, a Python int with a bit for each test that made such a call

    def __len__(self) -> int:
        return len(self.counts)

    def only(self, rows: Rows) -> Samples:
        if rows.all():
            return self
        columns = {name: selected(column, rows) for name, column in self.columns.items()}
        return Samples(columns, self.counts[rows], None if self.tests is None else self.tests[rows])

    def renamed(self, names: dict[str, str]) -> Samples:
        columns = {new: self.columns[old] for old, new in names.items()}
        return Samples(columns, self.counts, self.tests)


@dataclass(frozen=True, slots=True)
class Calls:
    """The calls of one function. The columns are `old(self.x)`, the parameters, `self.x` and `result`."""

    samples: Samples
    origins: Column  # the test or line that first made such a call
    raised: Column  # the key of the exception's class, or None
    classes: Column  # the key of the object's class, or None
    alone: Rows  # no other call on the object was under way
    overlapped: Rows  # another thread or task, or the user of a generator, called the object before the call ended
    unfinished: Rows  # a generator that was left early, or a cancelled coroutine
    _changes: dict[str, Rows] = field(default_factory=dict)

    def changed(self, name: str) -> Rows:
        """The calls that ended with a field recorded otherwise than at their start."""
        if name not in self._changes:
            before, after = self.samples.columns.get(f"old({name})"), self.samples.columns[name]
            self._changes[name] = np.ones_like(self.alone) if before is None else differing(before, after)
        return self._changes[name]

    def is_outlined(self, name: str, rows: Rows) -> bool:
        """Whether one of the rows has only the type or the length of a variable."""
        column = self.samples.columns.get(name)
        values = column[rows].tolist() if column is not None and column.dtype == object else ()
        return any(isinstance(value, Opaque) and value is not MISSING for value in values)

    def entries(self) -> Samples:
        names = (name for name in self.samples.columns if not is_outcome(name))
        return self.samples.renamed({name: ageless(name) for name in names})

    def starts(self) -> Samples:
        """The entries, with the names that a postcondition has for them."""
        return self.samples.renamed({name: name for name in self.samples.columns if not is_outcome(name)})

    def exits(self) -> Samples:
        return self.samples.renamed({name: name for name in self.samples.columns if is_field(name)})

    def returned(self) -> Rows:
        returned: Rows = np.equal(self.raised, np.array(None)) & ~self.unfinished
        return returned

    def failed(self) -> Rows:
        return ~(self.returned() | self.unfinished)


@dataclass(slots=True)
class Routine:
    """A function or method."""

    module: str
    name: str
    location: Location | None
    is_method: bool
    source: str | None = None
    comparable: list[list[str]] = field(default_factory=list)  # a front end's groups of related variables
    is_generator: bool = False
    calls: Calls | None = None
    yields: Calls | None = None  # each has the arguments, and the value as its `result`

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
    has_failed: bool = False  # the run did not end well, so its calls may be few, or faulty
    tests: int = 0  # that made calls
    _warned: set[str] = field(default_factory=set)

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warnings.append(text)

    def fail(self, text: str) -> None:
        self.has_failed = True
        self.warn(text)

    def exception_names(self, key: str) -> list[str]:
        """The name of an exception's class, then those of its ancestors."""
        return list(map(exception_name, self.lineages.get(key, [key])))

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
            sides = [(calls.entries(), rows)] * (not routine.point().is_constructor)
            for side, chosen in [*sides, (calls.exits(), rows & ~calls.unfinished)]:
                if chosen.any():
                    parts.append(side.renamed({name: name for name in side.columns if is_field(name)}).only(chosen))
        if not parts:
            return None
        columns, tests = stacked([(len(part), part.columns) for part in parts]), [part.tests for part in parts]
        known = [column for column in tests if column is not None]
        counts = np.concatenate([part.counts for part in parts])
        return Samples(columns, counts, np.concatenate(known) if len(known) == len(tests) else None)
