"""`assert_holds`, which joins a check to its text report."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal
from warnings import warn

from holdtrue.core import Result
from holdtrue.report import Style, check_report
from holdtrue.rules import Options, Rules, Run, load, rule_names


def assert_holds(
    rules: Rules,
    data: Any,
    *,
    only: str | Iterable[str] | None = None,
    until: str | datetime | None = None,
    limit: int | None = 3,
    on_error: Literal["stop", "skip"] = "stop",
) -> None:
    """Raise `AssertionError`, with the text report, if a rule is violated or unknown.

    The arguments are those of `check`. If it passes, its warnings become Python's.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    loaded = load(rules, rule_names(only))
    result = Result(Run(loaded, data, Options.checked(limit=limit, on_error=on_error), until=until).findings())
    warnings = result.summary.evidence["warnings"]
    if not result:
        report = check_report(result.findings, Style(colour=False))
        lines = [result.summary.message, "", *report, *(f"warning: {warning}" for warning in warnings)]
        raise AssertionError("\n".join(lines))
    for warning in (
        *warnings,
        *(f"{each.subjects[0]}: {each.message}" for each in result.findings if "severity" in each.evidence),
    ):
        warn(warning, stacklevel=2)
