"""`assert_holds`, which joins a check to its text report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal
from warnings import warn

from holdtrue.core import Result
from holdtrue.report import Style, check_report
from holdtrue.rules import Options, Quantifier, Rules, RuleSet, Run, Term, load, rule_names


def assert_holds(
    rules: Rules,
    data: Any,
    *,
    only: str | Iterable[str] | None = None,
    until: str | datetime | None = None,
    limit: int | None = 3,
    on_error: Literal["stop", "skip"] = "stop",
) -> None:
    """Raise `AssertionError`, with the text report, if a rule is violated or unknown, or if nothing was checked.

    The arguments are those of `check`. The warnings of a check that passes become Python's.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    loaded = load(rules, rule_names(only))
    result = Result(Run(loaded, data, Options.checked(limit=limit, on_error=on_error), until=until).findings())
    warnings = result.summary.evidence["warnings"]
    if not result or _checked_nothing(loaded, result):
        headline = "nothing was checked" if result else result.summary.message
        report = check_report(result.findings, Style(colour=False))
        raise AssertionError("\n".join([headline, "", *report, *(f"warning: {warning}" for warning in warnings)]))
    for warning in (*warnings, *_caveats(result)):
        warn(warning, stacklevel=2)


def _caveats(result: Result) -> Iterator[str]:
    """What the text report's counts would have shown."""
    for rule in result.summary.evidence["rules"]:
        if rule["exceptions"]:
            yield f"rule {rule['name']!r} holds only where no exception left it undecided"


def _checked_nothing(rules: RuleSet, result: Result) -> bool:
    """An empty inner window does not count: "no order has a refund" is well checked on orders without refunds."""
    evidence = result.summary.evidence
    return not evidence["records"] or all(
        set(_outermost_windows(formula.term)) <= set(entry["empty_windows"])
        for formula, entry in zip(rules.formulas, evidence["rules"], strict=True)
    )


def _outermost_windows(term: Term) -> Iterator[str]:
    if isinstance(term, Quantifier):
        yield term.variable.window_name
    else:
        for arg in term.args:
            yield from _outermost_windows(arg)
