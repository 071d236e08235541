"""Many links become findings as columns.

Links on which each test of the rule has the same truth value have the same reasons. So the first of them is explained
in the usual way, and the holes in its sentences are filled for all at once. The tests are worked out again on the whole
records, by Arrow or by the reference evaluator, so this too checks the engine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from holdtrue.core import Finding, FindingColumns, Part, encodable, spread
from holdtrue.expr import PLAINLY_SHOWN, show_time, show_value
from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.results import Link, Links, Violations
from holdtrue.rules.findings.reasons import Reasons, shown
from holdtrue.rules.findings.records import Records
from holdtrue.rules.language import terms
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Step, Term, Variable
from holdtrue.rules.reference.predicates import Evaluation
from holdtrue.tables import Array, Column, Kind, Phrases, Row, Text, Values, Words, column_of, compared, joined_words

_WORTH_COLUMNS = 32  # links
_UNDECIDED = 2
_Place = tuple[Variable, tuple[Step, ...]]  # a bound record, or one before it


def violation_parts(
    links: Links,
    archives: Mapping[Source, Archive],
    ranks: Array,
    reasons: Reasons,
    explain: Callable[[Link], Finding | None],
) -> Iterator[Part]:
    """`explain` makes the finding of one link, or None if its records do not bear it out."""
    archives = {source: Archive(archives[source].only(rows)) for source, rows in links.records_needed().items()}
    rest = np.ones(len(links), bool)
    for rows, alike in _alike(links, archives, reasons):
        (first,) = Violations([(links[rows[:1]], archives)])
        if reasons.violation(first, None) and (finding := explain(first)):
            rest[rows] = False
            yield alike.like(finding, first), ranks[rows].tolist()
    singles = Violations([(links[np.flatnonzero(rest)], archives)]) if rest.any() else ()
    for link, rank in zip(singles, ranks[rest].tolist(), strict=True):
        if finding := explain(link):
            yield finding, (rank,)


def _alike(links: Links, archives: Mapping[Source, Archive], reasons: Reasons) -> Iterator[tuple[Array, _Bound]]:
    """Yield the large groups of links that have the same reasons."""
    variables = links.rule.formula.variables
    is_plain = all(v.binds for v in variables) and not any(v.window.keys for v in links.numbers)
    if len(links) < _WORTH_COLUMNS or links.witnesses or not (is_plain and links.numbers):
        return
    tables = {source: Records.of(archive.chunks) for source, archive in archives.items()}
    places = {(variable, ()): numbers for variable, numbers in links.numbers.items()} | links.earlier
    tests = list(dict.fromkeys(t for t in _tests(links.rule.formula.term) if t.variables <= links.numbers.keys()))
    for rows in _groups(np.arange(len(links)), [numbers > 0 for numbers in links.earlier.values()]):
        records = {}
        for place, numbers in places.items():
            if not (table := tables[place[0].source]):
                return
            if numbers[rows[0]]:
                records[place] = table.numbered(numbers[rows])
        bound = _Bound(records, links.times[rows], reasons)
        for alike in _groups(np.arange(len(rows)), list(map(bound.truths, tests))):
            yield rows[alike], bound.take(alike)


def _tests(term: Term) -> Iterator[Term]:
    if isinstance(term, terms.Quantifier | terms.Not | terms.And | terms.Or | terms.Sure | terms.If):
        for arg in term.args:
            yield from _tests(arg)
    elif term.variables and not term.aggregated:
        yield term


def _groups(rows: Array, traits: Sequence[Array]) -> list[Array]:
    groups = [rows]
    for trait in (trait for trait in traits if trait.min() != trait.max()):
        groups = [part for g in groups for value in range(3) if len(part := g[trait[g] == value]) >= _WORTH_COLUMNS]
    return groups


class _Bound:
    """The records of some links. It is also the world of their evaluations."""

    def __init__(self, records: Mapping[_Place, Records], times: Array, reasons: Reasons) -> None:
        self._records, self._times, self._reasons = records, times, reasons
        self.is_text = reasons.is_text
        self._earlier: dict[tuple[Variable, int, tuple[Step, ...]], Row] = {}

    def take(self, rows: Array) -> _Bound:
        if len(rows) == len(self._times):
            return self
        return _Bound({p: records.take(rows) for p, records in self._records.items()}, self._times[rows], self._reasons)

    def truths(self, test: Term) -> Array:
        """0, 1 or undecided for each link."""
        match test:
            case terms.IsNone(args=(tested,)) if column := self._column(tested):
                return ~column.present()
            case terms.Apply(name, opaque=False, args=(left, right)):
                a, b = self._column(left), self._column(right)
                with suppress(pa.ArrowException, OverflowError):
                    if a and b and (found := compared(name, a, b)):
                        return np.where(found.present(), found.array, _UNDECIDED)
            case terms.Same(args=(terms.Whole(x, ()), terms.Whole(y, ()))) if x.source is y.source:
                return np.asarray(self._records[x, ()].numbers == self._records[y, ()].numbers)
            case terms.Before(args=(terms.Whole(x, ()), terms.Whole(y, ()))) if x.source is y.source:
                first, second, time = self._records[x, ()], self._records[y, ()], x.source.schema.time
                if time is None:
                    return first.numbers < second.numbers
                if time in first.fields and first.fields[time].kind is Kind.TIME:
                    gap = second.fields[time].array - first.fields[time].array
                    return (gap > 0) | ((gap == 0) & (first.numbers < second.numbers))
        return np.array([_UNDECIDED if (truth := on.truth(test)) is None else truth for on in self._evaluations], int)

    def like(self, first: Finding, link: Link) -> FindingColumns:
        """Return the findings of all the links, given that of the first."""
        own = {place: records.as_binding() for place, records in self._records.items()}
        evidence = dict(first.evidence)
        evidence["time"] = evidence["time"] and self._instants(own)
        evidence["bindings"] = {v.name: evidence["bindings"][v.name] | own[v, ()] for v in link.rows}
        if earlier := {self._reasons.label(place): binding for place, binding in own.items() if place[1]}:
            evidence["previous"] = {label: binding | earlier[label] for label, binding in evidence["previous"].items()}
        causes = {(*sentence.parts, *sentence.holes): (sentence, on) for sentence, on in self._reasons.of(link)}
        until = evidence["time"] and evidence["time"].shown(show_time)
        reasons = [
            sentence.filled([self._shown(hole, own) or shown(hole, on) for hole in sentence.holes], until)
            for sentence, on in causes.values()
        ]
        message: Any = joined_words("; ", reasons) or first.message
        evidence["reasons"] = reasons
        return FindingColumns(first.kind, first.subjects, message, first.location, evidence, size=len(self._times))

    def _instants(self, bindings: Mapping[_Place, dict[str, Any]]) -> Values:
        """They are mostly the times of a bound record, and then they are written out only once."""
        fields: Iterator[Values] = (each for binding in bindings.values() for each in binding["record"].values())
        instants = Column(Kind.TIME, self._times)
        times = (each for each in fields if each.column.kind is Kind.TIME and each.column.zone is instants.zone)
        same = (each for each in times if not each.column.count_missing() and (each.column.array == self._times).all())
        return next(same, Values(instants))

    def _shown(self, hole: Term, bindings: Mapping[_Place, dict[str, Any]]) -> Words | None:
        """None if it is the same for all links."""
        if not hole.variables:
            return None
        if isinstance(hole, terms.Field) and self._column(hole):
            values: Values = bindings[hole.variable, hole.steps]["record"][hole.name]
            return values.shown(lambda value: "missing" if value is None else show_value(value), PLAINLY_SHOWN)
        return Phrases(Text.of([encodable(shown(hole, on)) for on in self._evaluations]))

    def _column(self, term: Term) -> Column | None:
        """None unless it is a field or a constant with plain values. A constant has one row."""
        column = column_of([term.value]) if isinstance(term, terms.Const) else None
        if isinstance(term, terms.Field) and (records := self._records.get((term.variable, term.steps))):
            column = records.fields.get(term.name)
        return column if column and column.kind is not Kind.OBJECT else None

    @cached_property
    def _evaluations(self) -> list[Evaluation]:
        rows: dict[Variable, list[Row]] = {}
        for (variable, steps), records in self._records.items():
            fields = spread(records.as_binding()["record"], len(self._times))
            own = [Row(number, record, None) for number, record in zip(records.numbers.tolist(), fields, strict=True)]
            if steps:
                self._earlier |= {
                    (variable, at.number, steps): row for at, row in zip(rows[variable], own, strict=True)
                }
            else:
                rows[variable] = own
        world: Any = self  # no test here has an aggregate
        return [Evaluation(dict(zip(rows, bound, strict=True)), world) for bound in zip(*rows.values(), strict=True)]

    def earlier(self, variable: Variable, row: Row, steps: Sequence[Step]) -> Row | None:
        return self._earlier.get((variable, row.number, tuple(steps)))
