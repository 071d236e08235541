"""A rule that is not violated holds only if there is evidence for that."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.core import Finding, counted
from holdtrue.expr import show_duration
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.misspelling import misspelt_fields
from holdtrue.tables import MICROSECOND

_UNTIL = "--until runs the clock on, if nothing more is to come"


def why_unknown(checker: Checker, formula: Formula, tally: Tally) -> Finding | None:
    """Why a rule that ran to the end is incomplete. If it is violated, only what may falsify its count matters."""
    if tally.exceptions:
        return _raised(formula, tally)
    is_violated = not tally.is_tolerated(formula)
    for reason, advice in _doubts(checker, formula, tally) if is_violated else _lacks(checker, formula, tally):
        return Finding("unknown", (formula.name,), reason, formula.location, {"time": None, "advice": advice})
    return None


def _raised(formula: Formula, tally: Tally) -> Finding:
    first = tally.examples[0] if tally.examples else None
    message = f"a test raised, and left {counted(tally.exceptions, 'record')} undecided"
    message += f": {first.message}" if first else ""
    records = [{"message": each.message, "time": each.time, "bindings": each.bindings} for each in tally.examples]
    evidence = {"time": None, "advice": first and first.advice, "raised": records}
    return Finding("unknown", (formula.name,), message, (first and first.location) or formula.location, evidence)


def _doubts(checker: Checker, formula: Formula, tally: Tally) -> Iterator[tuple[str, str | None]]:
    for mistake in _misspellings(checker, formula):
        yield mistake, None
    if tally.doubted:
        yield (
            f"skipped records may be the cause of {counted(tally.doubted, 'violation')}, so they are left out",
            "fix those records",
        )


def _lacks(checker: Checker, formula: Formula, tally: Tally) -> Iterator[tuple[str, str | None]]:
    yield from _doubts(checker, formula, tally)
    read = dict.fromkeys(v.source.declared for v in formula.variables if v.source.role != "columns")
    for source in formula.sources:
        statistics = checker.readers[source].statistics
        if not statistics.records and checker.skipped[source]:
            yield f"every record of {source.name!r} was skipped", None
        elif not (statistics.records or source.may_be_empty or (source not in read and statistics.names)):
            yield (
                f"{source.name!r} has no records",
                f'if that is fine, declare source("{source.name}", ..., may_be_empty=True)',
            )
    for variable, met in zip(formula.variables, tally.met, strict=True):
        if 0 < met.meant <= met.undecided:
            statistics = checker.readers[variable.source.declared].statistics
            names = [
                t.name for t in formula.reads if isinstance(t, terms.Field) and t.variable.source is variable.source
            ]
            lacking = [repr(name) for name in dict.fromkeys(names) if statistics.missing[name]]
            advice = f"values are missing in {', '.join(lacking)}" if lacking else None
            if lacking or not tally.is_never_decided:
                yield f"it is undecided for every record of {variable.window_name}", advice
    if tally.is_never_decided:
        yield "its aggregates never had enough values to decide it", None
    has_records = isinstance(
        outermost := _without_negation(formula.term), terms.Quantifier
    ) and outermost.universal is (outermost is formula.term)
    if tally.open_deadlines and not (has_records and tally.checked):
        yield "it is still open at the last instant, for every record", _UNTIL
    first, last, warmup = checker.first_instant, checker.latest_time, formula.options.warmup
    if first is not None and last is not None and last < first + warmup:
        yield f"the data ends within its warm-up of {show_duration(MICROSECOND * warmup)}", _UNTIL


def _without_negation(term: terms.Term) -> terms.Term:
    return term.args[0] if isinstance(term, terms.Not) else term


def _misspellings(checker: Checker, formula: Formula) -> Iterator[str]:
    """Of the fields that plain-Python functions read, and that none of the records which they got has."""
    roots = formula.roots() if formula.records_passed else ()
    for call in (term for root in roots for term in terms.walk(root) if isinstance(term, terms.Apply)):
        for position, argument in enumerate(call.args[: len(call.args) - len(call.keywords)]):
            if isinstance(argument, terms.Whole):
                source = argument.variable.source
                inbox, names = (
                    checker.engine.state.inboxes.get(source),
                    checker.readers[source.declared].statistics.names,
                )
                yield from misspelt_fields(
                    call.function, [position], [*names, *sorted(inbox.names_passed if inbox else ())]
                )
