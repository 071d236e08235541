"""Rules that relate the columns or the records of a table. They fit its first records, and must still be checked."""

from __future__ import annotations

import math
import operator
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise, permutations
from typing import Any

from holdtrue.tables.columns.column import NUMERIC, Kind
from holdtrue.tables.profiling.profile import Profile
from holdtrue.tables.profiling.rule_text import Proposal, field, identifier, literal, rounded_length

_FEWEST_RECORDS = 10  # with fewer, most patterns are chance
_MOST_OF_A_KIND, _MOST_COLUMNS, _MOST_VALUES = 2, 24, 8
_NAMES_A_KEY = re.compile(
    r"(?i)(?:^|[\W_])(?:id|key|no)$|[a-z](?-i:Id|ID)$|device|sensor|meter|station|account|card|order"
)
_PREVIOUS = ("previous",)


def pattern_rules(profile: Profile) -> list[Proposal]:
    if profile.records < _FEWEST_RECORDS:
        return []
    sample = _Sample(profile)
    finders = (
        _unique,
        _accepted_values,
        _totals_of_columns,
        _totals_of_records,
        _ordered_times,
        _rising,
        _steps,
        _pace,
    )
    return [proposal for find in finders for proposal in islice(find(sample), _MOST_OF_A_KIND)]


class _Sample:
    """The columns that lack no value, in order of time. `key` is the likeliest to say what each record is about."""

    def __init__(self, profile: Profile) -> None:
        self.time = profile.schema.time
        usable = (c for c in profile.columns.values() if not (c.missing or c.ambiguity))
        self.kinds = {c.name: c.kind for c in usable if c.kind in (*NUMERIC, Kind.TEXT, Kind.TIME)}
        self.kinds = {
            n: kind for at, (n, kind) in enumerate(self.kinds.items()) if at < _MOST_COLUMNS or n == self.time
        }
        cells = {n: [v for batch in profile.sample for v in batch.columns[n].tolist()] for n in self.kinds}
        self.size = sum(map(len, profile.sample))
        order = sorted(range(self.size), key=cells[self.time].__getitem__) if self.time in cells else range(self.size)
        self.cells = {name: [values[row] for row in order] for name, values in cells.items()}
        self.distinct = {name: len(set(values)) for name, values in cells.items()}
        self.labels = [n for n in self.of(Kind.TEXT, Kind.INT) if self.kinds[n] is Kind.TEXT or _NAMES_A_KEY.search(n)]
        keys = [name for name in self.labels if 2 <= self.distinct[name] <= self.size / 2]
        self.key = max(keys, key=lambda name: (bool(_NAMES_A_KEY.search(name)), self.distinct[name]), default=None)
        self.numbers = [n for n in self.of(*NUMERIC) if n not in self.labels and all(map(math.isfinite, cells[n]))]
        self.groups: dict[Any, list[int]] = {}
        for row, key in enumerate(self.cells[self.key] if self.key else [None] * self.size):
            self.groups.setdefault(key, []).append(row)
        self.previous = f"previous(r, per={literal(self.key)})" if self.key else "previous(r)"

    def of(self, *kinds: Kind) -> list[str]:
        return [n for n, kind in self.kinds.items() if kind in kinds and n != self.time and self.distinct[n] > 1]

    def series(self, name: str) -> list[list[Any]]:
        return [[self.cells[name][row] for row in rows] for rows in self.groups.values()]

    def changes(self, name: str) -> list[Any]:
        return [later - earlier for values in self.series(name) for earlier, later in pairwise(values)]


def _unique(sample: _Sample) -> Iterator[Proposal]:
    for name in (name for name in sample.labels if sample.distinct[name] == sample.size):
        formula = f"all(previous(r, per={literal(name)}) is None for r in records)"
        yield Proposal(f"{identifier(name)}_is_unique", "No two records share this value.", formula, _PREVIOUS)


def _accepted_values(sample: _Sample) -> Iterator[Proposal]:
    for name in sample.of(Kind.TEXT):
        if sample.distinct[name] <= min(_MOST_VALUES, sample.size / 5):
            formula = (
                f"all({field(name)} in {{{', '.join(map(literal, sorted(set(sample.cells[name]))))}}} for r in records)"
            )
            yield Proposal(f"{identifier(name)}_is_known", "The value is one of those seen so far.", formula)


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-12, abs_tol=1e-12)


def _totals_of_columns(sample: _Sample) -> Iterator[Proposal]:
    for symbol, combine in (("+", operator.add), ("*", operator.mul)):
        for parts in combinations(sample.numbers, 2):
            for total in (name for name in sample.numbers if name not in parts):
                rows = zip(*(sample.cells[name] for name in (total, *parts)), strict=True)
                if all(_is_close(whole, combine(*map(float, pair))) for whole, *pair in rows):
                    formula = f"all({field(total)} == {f' {symbol} '.join(map(field, parts))} for r in records)"
                    yield Proposal(f"{identifier(total)}_adds_up", "It follows from two other fields.", formula)


def _totals_of_records(sample: _Sample) -> Iterator[Proposal]:
    """The last key may have further records beyond the sample."""
    groups, cells = list(sample.groups.values())[:-1], sample.cells
    if sample.key is None or all(len(rows) == 1 for rows in groups):
        return
    for total, part in permutations(sample.numbers, 2):
        if all(_is_close(cells[total][rows[0]], math.fsum(cells[part][row] for row in rows)) for rows in groups):
            table = "records.whole()" if sample.time else "records"
            lines = f"for n in {table} if {field(sample.key, 'n')} == {field(sample.key)}"
            formula = f"all({field(total)} == sum({field(part, 'n')} {lines}) for r in records)"
            yield Proposal(f"{identifier(total)}_is_the_sum", "It is the sum over the records with its key.", formula)


def _ordered_times(sample: _Sample) -> Iterator[Proposal]:
    for first, second in permutations((name for name, kind in sample.kinds.items() if kind is Kind.TIME), 2):
        starts, ends = sample.cells[first], sample.cells[second]
        if starts != ends and all(map(operator.le, starts, ends)):
            formula = f"all({field(first)} <= {field(second)} for r in records)"
            yield Proposal(f"{identifier(first)}_is_not_after_{identifier(second)}", "The times are in order.", formula)


def _rising(sample: _Sample) -> Iterator[Proposal]:
    for name in (name for name in sample.of(*NUMERIC) if name != sample.key):
        changes, overall = sample.changes(name), {b - a for a, b in pairwise(sample.cells[name])}
        if sample.kinds[name] is Kind.INT and {1} in (overall, set(changes)):
            earlier = "previous(r)" if overall == {1} else sample.previous
            formula = f"all({field(name)} == {field(name, earlier)} + 1 for r in records)"
            yield Proposal(f"{identifier(name)}_has_no_gaps", "It counts up by one.", formula, _PREVIOUS)
        elif (
            name in sample.numbers
            and min(changes) >= 0
            and sum(change > 0 for change in changes) >= _FEWEST_RECORDS - 1
        ):
            formula = f"all({field(name)} >= {field(name, sample.previous)} for r in records)"
            yield Proposal(f"{identifier(name)}_never_falls", "It never falls.", formula, _PREVIOUS)


def _steps(sample: _Sample) -> Iterator[Proposal]:
    for name in sample.numbers if sample.time else ():
        changes, values = sample.changes(name), sample.cells[name]
        largest = float(max(map(abs, changes)))
        if min(changes) < 0 < 4 * largest < max(values) - min(values):
            limit = float(f"{2 * largest:.2g}")
            formula = f"all(abs({field(name)} - {field(name, sample.previous)}) <= {limit} for r in records)"
            yield Proposal(
                f"{identifier(name)}_does_not_jump",
                "No change is much larger than the largest so far.",
                formula,
                _PREVIOUS,
            )


def _pace(sample: _Sample) -> Iterator[Proposal]:
    if sample.key is None or sample.time is None or sample.time not in sample.cells:
        return
    key, gaps = identifier(sample.key), sorted(gap.total_seconds() for gap in sample.changes(sample.time))
    if not (usual := gaps[len(gaps) // 2]):
        return
    if gaps[-1] <= 10 * usual:  # otherwise its records come at no steady rate
        count, unit = rounded_length(2 * gaps[-1])
        formula = (
            f"all({field(sample.time)} - {field(sample.time, sample.previous)} <= {unit}({count}) for r in records)"
        )
        description = "For each key, no gap between records is much longer than the longest so far."
        yield Proposal(f"each_{key}_has_no_gap", description, formula, ("previous", unit))
    length, seconds = next((each for each in (("1m", 60), ("1h", 3600)) if each[1] >= 5 * usual), ("1d", 86_400))
    most = max(_most_within([time.timestamp() for time in times], seconds) for times in sample.series(sample.time))
    own = field(sample.key)
    formula = f"all(len([r for r in recent if {own} == key]) <= {2 * most} for key in {{{own} for r in recent}})"
    description = "No key has many more records in a short time than any has had so far."
    yield Proposal(f"each_{key}_keeps_its_rate", description, formula, before=(f'recent = records.window("{length}")',))


def _most_within(times: Sequence[float], seconds: int) -> int:
    return max(stop - bisect_right(times, time - seconds) for stop, time in enumerate(times, 1))
