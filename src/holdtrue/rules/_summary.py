"""The finding that ends a check: verdicts, counts, and whatever was not checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from holdtrue.core._finding import Finding, Verdict
from holdtrue.expr._printing import counted, show_duration
from holdtrue.rules._checker import Checker
from holdtrue.rules._engine.results import RuleState
from holdtrue.rules._language import terms
from holdtrue.rules._language.formulas import Formula
from holdtrue.rules._language.misspelling import misspelt_fields
from holdtrue.rules._language.terms import Term, Variable
from holdtrue.tables._column import MICROSECOND


def summary(checker: Checker, warnings: Sequence[str] = ()) -> Finding:
    rules = [_rule_entry(rule, checker) for rule in checker.engine.rules]
    verdicts = [rule["verdict"] for rule in rules]
    violations = sum(rule["violations"] for rule in rules)
    records = sum(reader.census.records for reader in checker.readers.values())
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
                "records": reader.census.records,
                "skipped": checker.skipped[source],
                "missing": {name: reader.census.missing[name] for name in checker.rules.fields(source)},
            }
            for source, reader in checker.readers.items()
        ],
        "warnings": [*warnings, *_warnings(checker)],
    }
    if checker.options.stats:
        evidence["stats"] = checker.engine.stats.as_evidence(checker.options.engine, checker.options.links)
    tally = ", ".join(f"{verdicts.count(verdict)} {word}" for verdict, word in _WORDS.items() if verdict in verdicts)
    message = f"{counted(violations, 'violation')} in {counted(records, 'record')}; rules: {tally}"
    return Finding("summary", (), message, None, evidence)


_WORDS: dict[Verdict, str] = {"violated": "violated", "unknown": "unknown", "holds": "held"}


def _rule_entry(rule: RuleState, checker: Checker) -> dict[str, Any]:
    return {
        "name": rule.formula.name,
        "verdict": "violated" if rule.violations else "unknown" if rule.failure else "holds",
        "violations": rule.violations,
        "complete": rule.failure is None,
        "empty_windows": _empty_windows(rule.formula, checker),
        "open_deadlines": checker.open_deadlines(rule.formula),
        "exceptions": rule.raised,
        "compiled": rule.compiled,
    }


def _empty_windows(formula: Formula, checker: Checker) -> list[str]:
    def is_empty(variable: Variable) -> bool:
        lifetimes = checker.instants.windows[variable.window]
        return lifetimes.admitted == lifetimes.not_yet_due

    return list(dict.fromkeys(variable.window_name for variable in formula.variables if is_empty(variable)))


def _warnings(checker: Checker) -> Iterator[str]:
    for source, error in checker.first_skipped.items():
        place = f"{error.location}: " if error.location else ""
        skipped = counted(checker.skipped[source], "bad record")
        yield f"skipped {skipped} of {source.name!r}; the first: {place}{error.message}"
    for source, reader in checker.readers.items():
        yield from reader.census.warnings(checker.rules.fields(source))
    if checker.horizon is None:
        yield "no record has a time, so there was no instant and nothing was checked"
    for rule in checker.engine.rules:
        empty = _empty_windows(rule.formula, checker)
        if empty and checker.horizon is not None and not rule.failure:
            yield f"rule {rule.formula.name!r} had nothing to check in {', '.join(empty)}: no row was ever there"
        yield from dict.fromkeys(_short_windows(rule.formula, rule.formula.term, True, None))
    yield from dict.fromkeys(_misspellings(checker))


def _misspellings(checker: Checker) -> Iterator[str]:
    roots = (root for formula in checker.rules.formulas if formula.records_passed for root in formula.roots())
    for call in (term for root in roots for term in terms.walk(root) if isinstance(term, terms.Apply)):
        for position, argument in enumerate(call.args[: len(call.args) - len(call.keywords)]):
            if isinstance(argument, terms.Whole):
                known = checker.readers[argument.variable.source].census.names
                yield from misspelt_fields(call.function, [position], known)


def _short_windows(formula: Formula, term: Term, positive: bool, due: Variable | None) -> Iterator[str]:
    """A row that meets a deadline must stay in its window for as long as the deadline is checked."""
    if isinstance(term, terms.Quantifier):
        variable, window = term.variable, term.variable.window
        needed = due.window.after + (due.window.length or 0) if due else 0
        if (
            due
            and term.universal is not positive
            and window.length is not None
            and window.after + window.length < needed
        ):
            yield (
                f"rule {formula.name!r} may report a deadline that was met: {variable.window_name} forgets a row"
                f" while {due.window_name} is still checked;"
                f" make it at least {show_duration(MICROSECOND * needed)} long"
            )
        due = variable if window.after and term.universal is positive else due
        yield from _short_windows(formula, term.args[0], positive is not term.universal, due)
        yield from _short_windows(formula, term.args[1], positive, due)
    elif term.quantified:
        for arg in term.args:
            yield from _short_windows(formula, arg, positive is not isinstance(term, terms.Not), due)
