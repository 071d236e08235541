"""The summary of a live check. A rule holds only if it was shown all the records that it needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from holdtrue.core import Finding, SourceError, counted
from holdtrue.expr import show_duration
from holdtrue.rules.driver.summary import conclusion
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Field
from holdtrue.rules.live.stage import Stage
from holdtrue.tables import MICROSECOND, NOUNS, Aside, Losses

_SECOND = 1_000_000
_NOTHING = "no record of {!r} has come; a broker may be withholding them, if the login has no right to read"


@dataclass(frozen=True)
class Ending:
    """How things stood when a run ended, by source."""

    waiting: Counter[str] = field(default_factory=Counter)  # records whose instant was still open
    outages: Mapping[str, str] = field(default_factory=dict)
    goes_on: bool = True  # a later run checks the waiting records


def live_summary(stage: Stage, aside: Aside, ending: Ending) -> Finding:
    """Afterwards the stage is of no further use."""
    waiting, accepts = ending.waiting.total(), stage.checker.options.on_error == "skip"
    unseen = dict(_unseen(stage, aside))
    gaps: dict[str, list[str]] = {}
    for rule in stage.engine.rules:
        formula = rule.formula
        reasons = gaps[formula.name] = list(_gaps(formula, aside, ending, accepts=accepts))
        reasons += filter(None, [unseen.get(formula.name)])
        if waiting and stage.checker.first_instant is None:
            reasons.append("no instant has been checked")
        if reasons:
            rule.failure = rule.failure or RuleFailure("; ".join(reasons))
    warnings = [*dict.fromkeys(unseen.values()), *aside.warnings(), *_advice(aside), *ending.outages.values()]
    if waiting:
        fate = (
            "will be checked by the next run" if ending.goes_on else "went unchecked, since the clock was not there yet"
        )
        warnings.append(f"{counted(waiting, 'waiting record')} {fate}")
    found = conclusion(stage.checker, warnings)[-1]
    evidence: dict[str, Any] = {**found.evidence, "waiting": waiting}
    for entry in evidence["rules"]:
        entry["not_checked"] = gaps[entry["name"]]
    for source in evidence["sources"]:
        source |= _of_source(source["name"], aside, ending, source["skipped"])
    evidence |= {
        key: sum(source[key] for source in evidence["sources"]) for key in ("skipped", "late", "ahead", "lost")
    }
    return replace(found, evidence=evidence)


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


def _gaps(formula: Formula, aside: Aside, ending: Ending, *, accepts: bool) -> Iterator[str]:
    """What the rule needed and did not get. If the user `accepts` it, a record that was set aside is not needed."""
    for name in (source.name for source in formula.sources):
        for cause, count in () if accepts else aside.counts[name].items():
            yield f"{counted(count, NOUNS[cause])} of {name!r}"
        if losses := aside.losses.get(name):
            yield f"{counted(losses.messages, 'lost message') if losses.messages else 'lost messages'} of {name!r}"
        if ending.waiting[name] and not ending.goes_on:
            yield f"{counted(ending.waiting[name], 'waiting record')} of {name!r}"
        if name in ending.outages:
            yield f"whatever came for {name!r} while its feed was down"


def _advice(aside: Aside) -> Iterator[str]:
    if needed := max(aside.lateness_needed.values(), default=0):
        length = show_duration(MICROSECOND * (-(-needed // _SECOND) * _SECOND))
        yield f"with --lateness {length}, no record would have been late"


def _unseen(stage: Stage, aside: Aside) -> Iterator[tuple[str, str]]:
    """The rules that never saw a source's records, or one of their fields, each with a warning."""
    for source, reader in stage.checker.readers.items():
        warning, statistics = None, reader.statistics
        try:
            stage.checker.check_fields(source)
        except SourceError as error:
            warning = f"{error.message}; {error.hint}"
        if source.timed and not statistics.records:
            was_set_aside = aside.counts[source.name].total()
            warning = (
                f"every record of {source.name!r} was set aside" if was_set_aside else _NOTHING.format(source.name)
            )
        for formula in stage.checker.rules.formulas:
            read = {term.name for term in formula.reads if isinstance(term, Field) and term.variable.source is source}
            if warning and source in formula.sources and (read - statistics.found or not statistics.records):
                yield formula.name, warning
