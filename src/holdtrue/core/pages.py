"""Many findings at once, as columns. A `Finding` for each row is made only when it is asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import Any, TypeAlias, overload

from holdtrue.core.finding import Finding


class PerRow(ABC):
    """It stands in the place of one value, and has one for each row."""

    __slots__ = ()

    @abstractmethod
    def tolist(self) -> list[Any]: ...


@dataclass(frozen=True, slots=True)
class FindingColumns(Finding):
    """Findings of one shape. The message, and any leaf of the evidence, may be a `PerRow`."""

    size: int = 0


def size_of(finding: Finding) -> int:
    return finding.size if isinstance(finding, FindingColumns) else 1


def spread(value: Any, size: int) -> Iterable[Any]:
    """Give each row its own copy of a value that may have `PerRow` leaves."""
    if type(value) is dict and value:
        return map(dict, map(zip, repeat(tuple(value)), spread_each(value.values(), size)))
    if type(value) is list and value:
        return map(list, spread_each(value, size))
    return value.tolist() if isinstance(value, PerRow) else repeat(value, size)


def spread_each(values: Iterable[Any], size: int) -> Iterator[tuple[Any, ...]]:
    return zip(*(spread(value, size) for value in values), strict=True)


def _one_by_one(part: Finding) -> Iterable[Finding]:
    if not isinstance(part, FindingColumns):
        return [part]
    rows = spread_each([part.message, part.evidence], part.size)
    return (Finding(part.kind, part.subjects, message, part.location, evidence) for message, evidence in rows)


Part: TypeAlias = tuple[Finding, Sequence[int]]  # with the ascending rank that each of its rows has on the page


class Page:
    """A run of violations, in parts of one shape each. The parts are made when they are first needed."""

    def __init__(self, make: Callable[[], list[Part]]) -> None:
        self._parts: list[Part] | Callable[[], list[Part]] = make

    @property
    def parts(self) -> list[Part]:
        if callable(self._parts):
            self._parts = self._parts()
        return self._parts

    def __len__(self) -> int:
        return sum(len(ranks) for _, ranks in self.parts)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.in_order(_one_by_one))

    def in_order(self, rows_of: Callable[[Finding], Iterable[Any]]) -> Iterable[Any]:
        if len(self.parts) == 1:
            return rows_of(self.parts[0][0])
        rows = {rank: row for part, ranks in self.parts for rank, row in zip(ranks, rows_of(part), strict=True)}
        return map(rows.__getitem__, sorted(rows))

    def where(self, test: Callable[[Finding], bool]) -> Page:
        return Page(lambda: [part for part in self.parts if test(part[0])])

    def __reduce__(self) -> tuple[Any, ...]:
        return Page, (self.parts.copy,)


Found: TypeAlias = Finding | Page


def one_by_one(found: Iterable[Found]) -> Iterator[Finding]:
    for each in found:
        if isinstance(each, Page):
            yield from each
        else:
            yield each


def shapes(found: Iterable[Found]) -> Iterator[Finding]:
    """Yield the findings, but of a page only its parts."""
    for each in found:
        yield from (part for part, _ in each.parts) if isinstance(each, Page) else (each,)


def only(found: Iterable[Found], test: Callable[[Finding], bool]) -> list[Found]:
    """The test must give one answer for all the findings of a shape."""
    return [
        each.where(test) if isinstance(each, Page) else each for each in found if isinstance(each, Page) or test(each)
    ]


class Findings(Sequence[Finding]):
    """A sequence that makes the findings of a page when one of them is looked at."""

    def __init__(self, found: Sequence[Found]) -> None:
        self._found = found
        self._starts = [0, *accumulate(len(each) if isinstance(each, Page) else 1 for each in found)]
        self._opened: tuple[int, list[Finding]] = -1, []

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Finding]:
        return one_by_one(self._found)

    @overload
    def __getitem__(self, index: int) -> Finding: ...

    @overload
    def __getitem__(self, index: slice) -> list[Finding]: ...

    def __getitem__(self, index: int | slice) -> Finding | list[Finding]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        index = range(len(self))[index]
        at = bisect_right(self._starts, index) - 1
        if self._opened[0] != at:
            self._opened = at, list(one_by_one([self._found[at]]))
        return self._opened[1][index - self._starts[at]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __add__(self, other: Iterable[Finding]) -> list[Finding]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Finding]) -> list[Finding]:
        return [*other, *self]

    def __repr__(self) -> str:
        return f"<{len(self):,} findings>"

    __hash__ = None  # type: ignore[assignment]
