"""The finding that ends a check: verdicts, counts, and whatever was not checked."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from holdtrue.core import Finding, Verdict, counted
from holdtrue.expr import show_duration
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.engine.results import RuleState
from holdtrue.rules.findings.text_warnings import text_warnings
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.misspelling import misspelt_fields
from holdtrue.rules.language.terms import Term, Variable
from holdtrue.tables import MICROSECOND


@dataclass(frozen=True, slots=True)
class Tally:
    """What has been counted for one rule. The tallies of a cluster's slices add up to that of the run."""

    violations: int
    exceptions: int
    compiled: bool
    failed: bool
    admitted: tuple[int, ...]  # to the window of each variable, like `not_yet_due`
    not_yet_due: tuple[int, ...]

    @classmethod
    def of(cls, rule: RuleState, checker: Checker) -> Tally:
        windows = [checker.instants.windows[variable.window] for variable in rule.formula.variables]
        counts = tuple(window.admitted for window in windows), tuple(window.not_yet_due for window in windows)
        return cls(rule.violations, rule.raised, rule.compiled, rule.failure is not None, *counts)

    def __add__(self, other: Tally) -> Tally:
        return self._with(other, operator.add)

    def __sub__(self, earlier: Tally) -> Tally:
        return self._with(earlier, operator.sub)

    def _with(self, other: Tally, combine: Callable[[int, int], int]) -> Tally:
        return Tally(
            combine(self.violations, other.violations),
            combine(self.exceptions, other.exceptions),
            self.compiled or other.compiled,
            self.failed or other.failed,
            tuple(map(combine, self.admitted, other.admitted)),
            tuple(map(combine, self.not_yet_due, other.not_yet_due)),
        )


def summary(checker: Checker, warnings: Sequence[str] = (), tallies: Mapping[Formula, Tally] | None = None) -> Finding:
    """The `tallies` are the checker's own, unless others did the checking."""
    tallies = tallies or {rule.formula: Tally.of(rule, checker) for rule in checker.engine.rules}
    rules = [_rule_entry(formula, tally) for formula, tally in tallies.items()]
    verdicts = [rule["verdict"] for rule in rules]
    violations = sum(rule["violations"] for rule in rules)
    records = sum(reader.statistics.records for reader in checker.readers.values())
    evidence = {
        "verdict": next(verdict for verdict in ("violated", "unknown", "holds") if verdict in verdicts),
        "violations": violations,
        "records": records,
        "skipped": checker.skipped.total(),
        "first_instant": checker.moment(checker.first_instant),
        "last_instant": checker.moment(None if checker.first_instant is None else checker.latest_time),
        "rules": rules,
        "sources": [
            {
                "name": source.name,
                "records": reader.statistics.records,
                "skipped": checker.skipped[source],
                "missing": {name: reader.statistics.missing[name] for name in checker.rules.fields(source)},
            }
            for source, reader in checker.readers.items()
        ],
        "warnings": [*warnings, *_warnings(checker, tallies)],
    }
    if checker.options.stats:
        evidence["stats"] = checker.engine.stats.as_evidence(checker.options.engine, checker.options.links)
    tally = ", ".join(f"{verdicts.count(verdict)} {word}" for verdict, word in _WORDS.items() if verdict in verdicts)
    message = f"{counted(violations, 'violation')} in {counted(records, 'record')}; rules: {tally}"
    return Finding("summary", (), message, None, evidence)


_WORDS: dict[Verdict, str] = {"violated": "violated", "unknown": "unknown", "holds": "held"}


def _rule_entry(formula: Formula, tally: Tally) -> dict[str, Any]:
    not_yet_due = {variable.window: rows for variable, rows in zip(formula.variables, tally.not_yet_due, strict=True)}
    return {
        "name": formula.name,
        "verdict": "violated" if tally.violations else "unknown" if tally.failed else "holds",
        "violations": tally.violations,
        "complete": not tally.failed,
        "empty_windows": _empty_windows(formula, tally),
        "open_deadlines": sum(not_yet_due.values()),
        "exceptions": tally.exceptions,
        "compiled": tally.compiled,
    }


def _empty_windows(formula: Formula, tally: Tally) -> list[str]:
    counts = zip(formula.variables, tally.admitted, tally.not_yet_due, strict=True)
    return list(dict.fromkeys(variable.window_name for variable, admitted, waiting in counts if admitted == waiting))


def _warnings(checker: Checker, tallies: Mapping[Formula, Tally]) -> Iterator[str]:
    for source, error in sorted(checker.first_skipped.items(), key=lambda item: item[0].name):
        place = f"{error.location}: " if error.location else ""
        skipped = counted(checker.skipped[source], "bad record")
        yield f"skipped {skipped} of {source.name!r}; the first: {place}{error.message}"
    for source, reader in checker.readers.items():
        statistics, fields = reader.statistics, checker.rules.fields(source)
        yield from statistics.warnings(fields)
        for name in fields:
            if statistics.missing[name] == statistics.records > 0 and name not in statistics.numberless:
                yield f"{name!r} is missing in every record of {source.name!r}"
    if checker.horizon is None:
        yield "no record has a time, so there was no instant and nothing was checked"
    for formula, tally in tallies.items():
        empty = _empty_windows(formula, tally)
        if empty and checker.horizon is not None and not tally.failed:
            yield f"rule {formula.name!r} had nothing to check in {', '.join(empty)}: no row was ever there"
        yield from dict.fromkeys(_short_windows(formula, formula.term, True, None))
        yield from dict.fromkeys(
            text_warnings(formula, lambda field: checker.readers[field.variable.source].statistics)
        )
    yield from dict.fromkeys(_misspellings(checker))


def _misspellings(checker: Checker) -> Iterator[str]:
    roots = (root for formula in checker.rules.formulas if formula.records_passed for root in formula.roots())
    for call in (term for root in roots for term in terms.walk(root) if isinstance(term, terms.Apply)):
        for position, argument in enumerate(call.args[: len(call.args) - len(call.keywords)]):
            if isinstance(argument, terms.Whole):
                known = checker.readers[argument.variable.source].statistics.names
                yield from misspelt_fields(call.function, [position], known)


def _short_windows(formula: Formula, term: Term, positive: bool, due: Variable | None) -> Iterator[str]:
    """A row that meets a deadline must stay in its window for as long as the deadline is checked."""
    if isinstance(term, terms.Quantifier):
        variable, extent = term.variable, term.variable.window.extent
        needed = (due.window.extent.reach or 0) if due else 0
        if due and term.universal is not positive and extent.reach is not None and extent.reach < needed:
            yield (
                f"rule {formula.name!r} may report a deadline that was met: {variable.window_name} forgets a row"
                f" while {due.window_name} is still checked;"
                f" make it at least {show_duration(MICROSECOND * needed)} long"
            )
        due = variable if extent.after and term.universal is positive else due
        yield from _short_windows(formula, term.args[0], positive is not term.universal, due)
        yield from _short_windows(formula, term.args[1], positive, due)
    elif term.quantified:
        for arg in term.args:
            yield from _short_windows(formula, arg, positive is not isinstance(term, terms.Not), due)
