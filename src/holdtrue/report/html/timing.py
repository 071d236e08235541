"""Timing diagrams. A column is a stretch of steps in which nothing that is shown changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from holdtrue.report.html.blocks import Cell, Timing

_COLUMNS_AT_EACH_END = 12


@dataclass(slots=True)
class Stretch:
    first: int
    last: int
    values: Mapping[str, object]
    event: Cell | None = None


def _numbers(stretch: Stretch) -> str:
    return str(stretch.first) if stretch.first == stretch.last else f"{stretch.first}-{stretch.last}"


def timing(
    unit: str, stretches: Iterable[Stretch], events: Mapping[int, Cell], title: Callable[[Stretch], str] = _numbers
) -> Timing:
    """The step of an event gets a column of its own."""
    columns: list[Stretch] = []
    for part in (part for stretch in stretches for part in _parts(stretch, events)):
        if columns and not (part.event or columns[-1].event) and columns[-1].values == part.values:
            columns[-1].last = part.last
        else:
            columns.append(part)
    names = list(dict.fromkeys(name for column in columns for name in column.values))
    columns = _shortened(columns)
    titles = list(map(title, columns))
    signals = [(name, [_value(column.values.get(name)) for column in columns]) for name in names]
    return Timing(unit, titles, signals, [column.event for column in columns])


def _parts(stretch: Stretch, events: Mapping[int, Cell]) -> Iterable[Stretch]:
    first = stretch.first
    for step in sorted(step for step in events if stretch.first <= step <= stretch.last):
        yield from [Stretch(first, step - 1, stretch.values)] if first < step else ()
        yield Stretch(step, step, stretch.values, events[step])
        first = step + 1
    yield from [Stretch(first, stretch.last, stretch.values)] if first <= stretch.last else ()


def _shortened(columns: list[Stretch]) -> list[Stretch]:
    """Keep only the two ends and the events of a long run."""
    if len(columns) <= 2 * _COLUMNS_AT_EACH_END + 1:
        return columns
    middle: list[Stretch] = []
    for column in columns[_COLUMNS_AT_EACH_END:-_COLUMNS_AT_EACH_END]:
        if column.event:
            middle.append(column)
        elif middle and not middle[-1].values:
            middle[-1].last = column.last
        else:
            middle.append(Stretch(column.first, column.last, {}, Cell("not drawn", "faint")))
    return [*columns[:_COLUMNS_AT_EACH_END], *middle, *columns[-_COLUMNS_AT_EACH_END:]]


def _value(value: object) -> bool | str | None:
    return value if value is None or isinstance(value, bool) else str(value)
