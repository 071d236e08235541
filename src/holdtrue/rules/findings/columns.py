"""Many links become findings as columns.

Links on which each test of the rule has the same truth value have the same reasons. So the first of them is explained
in the usual way, and the holes in its sentences are filled for all at once. The tests are worked out again on the whole
records, by Arrow or by the reference evaluator, so this too checks the engine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from holdtrue.core import Finding, FindingColumns, Part, encodable, spread
from holdtrue.expr import PLAINLY_SHOWN, show_time, show_value
from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.results import Earlier, Link, Links, Violations
from holdtrue.rules.engine.witnesses import LATEST_ROWS, Summed
from holdtrue.rules.findings.reasons import Reasons, plain, shown
from holdtrue.rules.findings.records import Records
from holdtrue.rules.language import terms
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Aggregate, Step, Term, Variable
from holdtrue.rules.reference.predicates import Evaluation
from holdtrue.tables import Array, Column, Kind, Phrases, Row, Text, Values, Words, column_of, compared, joined_words

_WORTH_COLUMNS = 32  # links
_UNDECIDED = 2
# A bound record, one that lies some steps before it, or the nth of the latest rows of an aggregate.
_Place = tuple[Variable, tuple[Step, ...] | int]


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
    is_plain = all(v.binds for v in variables) and not (links.earlier and any(v.window.keys for v in variables))
    if len(links) < _WORTH_COLUMNS or not (is_plain and links.numbers):
        return
    tables = {source: Records.of(archive.chunks) for source, archive in archives.items()}
    places: dict[_Place, Array] = {(variable, ()): numbers for variable, numbers in links.numbers.items()}
    places |= links.earlier.items()
    witnesses, summed = links.witnesses or [], {}
    for term in dict.fromkeys(term for witness in witnesses for term in witness.aggregates):
        if term.function in ("list", "set", "chain") or not all(term in witness.aggregates for witness in witnesses):
            return
        own = [witness.aggregates[term] for witness in witnesses]
        latest = np.array([[*each.latest, *[0] * (LATEST_ROWS - len(each.latest))] for each in own])
        places |= {(term.variable, at): latest[:, at] for at in range(LATEST_ROWS)}
        summed[term] = own
    traits = [numbers > 0 for numbers in places.values()]
    traits += (np.array([each.value is None for each in own]) for own in summed.values())
    for search in dict.fromkeys(term for witness in witnesses for term in witness.found_no_row):
        traits.append(np.array([witness.found_no_row.get(search, True) for witness in witnesses]))
    tests = [test for test in dict.fromkeys(_tests(links.rule.formula.term)) if test.variables <= links.numbers.keys()]
    for rows in _groups(np.arange(len(links)), traits):
        records = {}
        for place, numbers in places.items():
            if numbers[rows[0]]:
                if not (table := tables[place[0].source]):
                    return
                records[place] = table.numbered(numbers[rows])
        bound = _Bound(records, links.times[rows], _taken(summed, rows), reasons)
        for alike in _groups(np.arange(len(rows)), list(map(bound.truths, tests))):
            yield rows[alike], bound.take(alike)


def _taken(summed: Mapping[Aggregate, list[Summed]], rows: Array) -> dict[Aggregate, list[Summed]]:
    return {term: [own[row] for row in rows.tolist()] for term, own in summed.items()}


def _tests(term: Term) -> Iterator[Term]:
    if isinstance(term, terms.Quantifier | terms.Not | terms.And | terms.Or | terms.Sure | terms.If):
        for arg in term.args:
            yield from _tests(arg)
    elif term.variables or term.aggregated:
        yield term


def _groups(rows: Array, traits: Sequence[Array]) -> list[Array]:
    groups = [rows]
    for trait in (trait for trait in traits if trait.min() != trait.max()):
        groups = [part for g in groups for value in range(3) if len(part := g[trait[g] == value]) >= _WORTH_COLUMNS]
    return groups


class _Bound:
    """The records and aggregates of some links."""

    def __init__(
        self,
        records: Mapping[_Place, Records],
        times: Array,
        summed: Mapping[Aggregate, list[Summed]],
        reasons: Reasons,
    ) -> None:
        self._records, self._times, self._summed, self._reasons = records, times, summed, reasons
        self._known: dict[Term, list[Any] | None] = {}

    def take(self, rows: Array) -> _Bound:
        if len(rows) == len(self._times):
            return self
        records = {place: each.take(rows) for place, each in self._records.items()}
        part, chosen = _Bound(records, self._times[rows], _taken(self._summed, rows), self._reasons), rows.tolist()
        part._known = {term: values and [values[row] for row in chosen] for term, values in self._known.items()}
        return part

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
                    return np.asarray((gap > 0) | ((gap == 0) & (first.numbers < second.numbers)))
        if (values := self._values(test)) and set(map(type, values)) == {bool}:
            return np.array(values)
        return np.array([_UNDECIDED if (truth := on.truth(test)) is None else truth for on in self._evaluations], int)

    def like(self, first: Finding, link: Link) -> FindingColumns:
        """Return the findings of all the links, given that of the first."""
        own = {place: records.as_binding() for place, records in self._records.items()}
        evidence = dict(first.evidence)
        evidence["time"] = evidence["time"] and self._instants(own)
        evidence["bindings"] = {
            v.name: evidence["bindings"][v.name] | own[v, ()] for v in link.rows if not v.window.keys
        }
        if "keys" in evidence:
            keys = list(map(self._reasons.keys, self._evaluations))
            evidence["keys"] = {label: Values(column_of([each[label] for each in keys])) for label in keys[0]}
        if earlier := {self._reasons.label(place): binding for place, binding in _earlier(own)}:
            evidence["previous"] = {label: binding | earlier[label] for label, binding in evidence["previous"].items()}
        if "aggregates" in evidence:
            by_text = {show(term): term for term in self._summed}
            evidence["aggregates"] = [
                self._aggregate(by_text[each["text"]], each, own) for each in evidence["aggregates"]
            ]
        causes = {(*sentence.parts, *sentence.holes): (sentence, on) for sentence, on in self._reasons.of(link)}
        until = evidence["time"] and evidence["time"].shown(show_time)
        reasons = [
            sentence.filled([self._shown(hole, own) or shown(hole, on) for hole in sentence.holes], until)
            for sentence, on in causes.values()
        ]
        message: Any = joined_words("; ", reasons) or first.message
        evidence["reasons"] = reasons
        return FindingColumns(first.kind, first.subjects, message, first.location, evidence, size=len(self._times))

    def _aggregate(self, term: Aggregate, first: dict[str, Any], bindings: Mapping[_Place, Any]) -> dict[str, Any]:
        values = [plain(each.value) for each in self._summed[term]]
        return first | {
            "value": None if first["value"] is None else Values(column_of(values)),
            "count": Values(column_of([each.count for each in self._summed[term]])),
            "latest": [binding | bindings[term.variable, at] for at, binding in enumerate(first["latest"])],
        }

    def _instants(self, bindings: Mapping[_Place, dict[str, Any]]) -> Values:
        """They are mostly the times of a bound record, and then they are written out only once."""
        fields: Iterator[Values] = (each for binding in bindings.values() for each in binding["record"].values())
        instants = Column(Kind.TIME, self._times)
        times = (each for each in fields if each.column.kind is Kind.TIME and each.column.zone is instants.zone)
        same = (each for each in times if not each.column.count_missing() and (each.column.array == self._times).all())
        return next(same, Values(instants))

    def _shown(self, hole: Term, bindings: Mapping[_Place, dict[str, Any]]) -> Words | None:
        """None if it is the same for all links."""
        if not (hole.variables or hole.aggregated):
            return None
        if isinstance(hole, terms.Field) and self._column(hole):
            values: Values = bindings[hole.variable, hole.steps]["record"][hole.name]
            return values.shown(lambda value: "missing" if value is None else show_value(value), PLAINLY_SHOWN)
        if values_of_hole := self._values(hole):
            return Values(column_of(list(map(plain, values_of_hole)))).shown(show_value, PLAINLY_SHOWN)
        return Phrases(Text.of([encodable(shown(hole, on)) for on in self._evaluations]))

    def _column(self, term: Term) -> Column | None:
        """None unless it is a field or a constant with plain values. A constant has one row."""
        column = column_of([term.value]) if isinstance(term, terms.Const) else None
        if isinstance(term, terms.Field) and (records := self._records.get((term.variable, term.steps))):
            column = records.fields.get(term.name)
        return column if column and column.kind is not Kind.OBJECT else None

    def _values(self, term: Term) -> list[Any] | None:
        """Work out operators on numbers, times and text a column at a time. None unless each link has a value."""
        if term not in self._known:
            values: list[Any] | None = None
            if isinstance(term, Aggregate) and term in self._summed:
                values = [each.value for each in self._summed[term]]
            elif column := self._column(term):
                values = column.tolist() * (len(self._times) if isinstance(term, terms.Const) else 1)
            elif isinstance(term, terms.Apply) and term.args and not (term.opaque or term.keywords):
                operands = list(filter(None, map(self._values, term.args)))
                with suppress(Exception):  # the reference evaluator says what becomes of it
                    values = list(map(term.function, *operands)) if len(operands) == len(term.args) else None
            self._known[term] = None if values is None or any(v is None or v != v for v in values) else values
        return self._known[term]

    @cached_property
    def _evaluations(self) -> list[Evaluation]:
        rows = {}
        for place, records in self._records.items():
            if not isinstance(place[1], int):
                fields = spread(records.as_binding()["record"], len(self._times))
                rows[place] = list(map(Row, records.numbers.tolist(), fields, repeat(None)))
        return [
            self._reasons.evaluation(
                {place[0]: own[at] for place, own in rows.items() if not place[1]},
                {place: own[at] for place, own in _earlier(rows)},
                {term: own[at] for term, own in self._summed.items()},
            )
            for at in range(len(self._times))
        ]


def _earlier(by_place: Mapping[_Place, Any]) -> list[tuple[Earlier, Any]]:
    return [((v, steps), each) for (v, steps), each in by_place.items() if steps and isinstance(steps, tuple)]
