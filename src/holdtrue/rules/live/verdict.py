"""The summary of a live check. A rule holds only if it was shown all the records that it needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from holdtrue.core import Finding, SourceError, counted, replace
from holdtrue.expr import show_duration
from holdtrue.rules.driver.summary import conclusion
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.live.stage import Stage
from holdtrue.tables import MICROSECOND, NOUNS, Aside, Losses

_SECOND = 1_000_000


@dataclass(frozen=True)
class Ending:
    """How things stood when a run ended, by source."""

    waiting: Counter[str] = field(default_factory=Counter)  # records whose instant was still open
    outages: Mapping[str, str] = field(default_factory=dict)
    goes_on: bool = True  # a later run checks the waiting records
    has_all: bool = False  # the feeds have ended


def live_conclusion(stage: Stage, aside: Aside, ending: Ending, orderless: Collection[Formula]) -> list[Finding]:
    """The rules that turn out unknown, and last the summary. Afterwards the stage is of no further use.

    The `orderless` rules have seen the late and the waiting records.
    """
    checker, waiting = stage.checker, ending.waiting.total()
    stage.count_open_questions()
    try:
        checker.check_fitness(checker.readers)
    except SourceError as error:
        if ending.has_all:
            raise
        for rule in stage.engine.rules:  # the field may yet come, so it is no error
            rule.failure = rule.failure or RuleFailure(error.message, error.span, error.hint)
    failures, gaps = list(checker.failures()), dict[str, list[str]]()
    for rule in stage.engine.rules:
        formula, is_orderless = rule.formula, rule.formula in orderless
        causes = () if checker.options.on_error == "skip" else ("bad",) if is_orderless else NOUNS
        reasons = gaps[formula.name] = list(_gaps(formula, aside, ending, causes))
        if not is_orderless and not (ending.goes_on and checker.first_instant is not None):
            counts = ((source.name, ending.waiting[source.name]) for source in formula.sources)
            reasons += (f"{counted(count, 'waiting record')} of {name!r}" for name, count in counts if count)
        if checker.horizon is None and not any(source.timed for source in formula.sources):
            reasons.append("the reference data, which waits for the first instant")
        if reasons and rule.failure is None:
            rule.failure = RuleFailure(f"it could not check {'; '.join(reasons)}")
    warnings = [*aside.warnings(), *_advice(aside), *ending.outages.values()]
    if waiting and len(orderless) < len(gaps):
        fate = "will be checked by the next run" if ending.goes_on else "went unchecked, as the clock was not there yet"
        warnings.append(f"{counted(waiting, 'waiting record')} {fate}")
    *unknown, found = *failures, *conclusion(checker, warnings)
    evidence: dict[str, Any] = {**found.evidence, "waiting": waiting}
    for entry in evidence["rules"]:
        entry["not_checked"] = gaps[entry["name"]]
    for source in evidence["sources"]:
        source |= _of_source(source["name"], aside, ending, source["skipped"])
    evidence |= {key: sum(each[key] for each in evidence["sources"]) for key in ("skipped", "late", "ahead", "lost")}
    return [*unknown, replace(found, evidence=evidence)]


def _of_source(name: str, aside: Aside, ending: Ending, skipped: int) -> dict[str, Any]:
    counts, losses, needed = aside.counts[name], aside.losses.get(name, Losses()), aside.lateness_needed.get(name)
    return {
        "skipped": skipped + counts["bad"],
        "late": counts["late"],
        "ahead": counts["ahead"],
        "lost": losses.messages,
        "losses": losses.reasons,
        "outage": ending.outages.get(name),
        "lateness_needed": needed and needed / _SECOND,
    }


def _gaps(formula: Formula, aside: Aside, ending: Ending, causes: Container[str]) -> Iterator[str]:
    """What the rule needed and did not get. Of the records that were set aside, it needed those with these causes."""
    for name in (source.name for source in formula.sources):
        for cause, count in aside.counts[name].items():
            if cause in causes:
                yield f"{counted(count, NOUNS[cause])} of {name!r}"
        if losses := aside.losses.get(name):
            yield f"{counted(losses.messages, 'lost message') if losses.messages else 'lost messages'} of {name!r}"
        if name in ending.outages:
            yield f"whatever came for {name!r} while its feed was down"


def _advice(aside: Aside) -> Iterator[str]:
    if needed := max(aside.lateness_needed.values(), default=0):
        length = show_duration(MICROSECOND * (-(-needed // _SECOND) * _SECOND))
        yield f"with --lateness {length}, no record would have been late"
