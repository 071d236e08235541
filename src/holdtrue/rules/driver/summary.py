"""The findings that end a check: why rules are unknown, and the summary with verdicts, counts and warnings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from holdtrue.core import Finding, Verdict, counted, nearest_name
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.driver.verdicts import why_unknown
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.short_windows import forgotten_answers

_WORDS: dict[Verdict, str] = {"violated": "violated", "unknown": "unknown", "holds": "held"}


def conclusion(
    checker: Checker, warnings: Sequence[str] = (), tallies: Mapping[Formula, Tally] | None = None
) -> list[Finding]:
    """The summary is the last. The `tallies` are the checker's own, unless others did the checking."""
    tallies = tallies or checker.tallies()
    unknown = {
        formula: None if tally.failed else why_unknown(checker, formula, tally) for formula, tally in tallies.items()
    }
    rules = [_rule_entry(formula, tally, unknown[formula]) for formula, tally in tallies.items()]
    return [*filter(None, unknown.values()), _summary(checker, rules, [*warnings, *_warnings(checker, tallies)])]


def _summary(checker: Checker, rules: list[dict[str, Any]], warnings: list[str]) -> Finding:
    verdicts = [rule["verdict"] for rule in rules]
    failing = [_bearing(rule) for rule in rules]
    violations = sum(rule["violations"] for rule in rules)
    records = sum(reader.statistics.records for reader in checker.readers.values())
    evidence = {
        "verdict": next(verdict for verdict in _WORDS if verdict in failing),
        "violations": violations,
        "records": records,
        "skipped": checker.skipped.total(),
        "first_instant": checker.moment(checker.first_instant),
        "last_instant": checker.moment(checker.latest_time),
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
        "warnings": warnings,
    }
    if checker.options.stats:
        evidence["stats"] = checker.engine.stats.as_evidence(checker.options.engine, checker.options.links)
    warned = verdicts.count("violated") - failing.count("violated")
    counts = {"violated": failing.count("violated"), "violated with a warning": warned}
    counts |= {_WORDS[verdict]: verdicts.count(verdict) for verdict in ("unknown", "holds")}
    tally = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    message = f"{counted(violations, 'violation')} in {counted(records, 'record')}; rules: {tally}"
    return Finding("summary", (), message, None, evidence)


def _bearing(rule: Mapping[str, Any]) -> Verdict:
    """What a rule's verdict does to the check's."""
    verdict: Verdict = rule["verdict"]
    only_warns = verdict == "violated" and rule["severity"] == "warning"
    return verdict if not only_warns else "holds" if rule["complete"] else "unknown"


def _rule_entry(formula: Formula, tally: Tally, unknown: Finding | None) -> dict[str, Any]:
    options, is_complete = formula.options, not (tally.failed or unknown)
    entry: dict[str, Any] = {
        "name": formula.name,
        "verdict": "violated" if not tally.is_tolerated(formula) else "holds" if is_complete else "unknown",
        "violations": tally.violations,
        "checked": tally.checked,
        "undecided": tally.records.undecided,
        "complete": is_complete,
        "empty_windows": _empty_windows(formula, tally),
        "open_deadlines": tally.open_deadlines,
        "exceptions": tally.exceptions,
        "compiled": tally.compiled,
        "severity": options.severity,
        "tags": list(options.tags),
    }
    if isinstance(options.tolerate, int):
        entry["allowance"] = {"unit": "violations", "allowed": options.tolerate, "found": tally.violations}
    elif options.tolerate is not None:
        share = 100 * tally.at_fault / max(tally.checked, 1)
        entry["allowance"] = {"unit": "percent", "allowed": float(100 * options.tolerate), "found": share}
    return entry


def _empty_windows(formula: Formula, tally: Tally) -> list[str]:
    met = zip(formula.variables, tally.met, strict=True)
    return list(
        dict.fromkeys(
            v.window_name for v, each in met if v.binds and each.admitted <= each.not_yet_due and each.is_counted
        )
    )


def _warnings(checker: Checker, tallies: Mapping[Formula, Tally]) -> Iterator[str]:
    for source, error in sorted(checker.first_skipped.items(), key=lambda item: item[0].name):
        place = f"{error.location}: " if error.location else ""
        skipped = counted(checker.skipped[source], "bad record")
        yield f"skipped {skipped} of {source.name!r}; the first: {place}{error.message}"
    for source, reader in checker.readers.items():
        statistics, fields = reader.statistics, checker.rules.fields(source)
        yield from statistics.warnings(fields)
        for name in statistics.found.intersection(fields) and fields:
            if statistics.missing[name] == statistics.records > 0 and name in statistics.found - statistics.numberless:
                yield f"{name!r} is missing in every record of {source.name!r}"
    for formula, tally in tallies.items():
        has_data = all(checker.readers[source].statistics.records for source in formula.sources)
        if has_data and not tally.failed:
            misspelt = list(_misspelt_values(checker, formula, tally))
            yield from misspelt
            if not misspelt and (empty := _empty_windows(formula, tally)):
                yield f"rule {formula.name!r} had nothing to check in {', '.join(empty)}: no row was ever there"
        yield from (f"rule {formula.name!r} {each}" for each in dict.fromkeys(forgotten_answers(formula.term)))


def _misspelt_values(checker: Checker, formula: Formula, tally: Tally) -> Iterator[str]:
    met = dict(zip(formula.variables, tally.met, strict=True))
    for variable, name, value in formula.sought_values:
        seen = checker.values.get((variable.source.name, name), set())
        if met[variable].is_counted and met[variable].meant <= met[variable].undecided and seen and value not in seen:
            nearest = nearest_name(value, seen)
            hint = f"did you mean {nearest!r}?" if nearest else f"it has {', '.join(map(repr, sorted(seen)[:5]))}"
            yield f"the filter of rule {formula.name!r} matches no record: {name!r} is never {value!r}; {hint}"
