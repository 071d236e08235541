"""`reach check`: which of the three checks is meant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from holdtrue.core import Finding, UsageError
from holdtrue.reach.findings.over_time import LogCheck
from holdtrue.reach.findings.static import static_findings
from holdtrue.reach.findings.summary import bad_names
from holdtrue.reach.formats.loading import load
from holdtrue.reach.options import Options


def check_findings(given: object, values: Any, options: Options, *, bad: Any, start: object) -> Iterator[Finding]:
    if options.state_column and (values is None or start is not None):
        raise UsageError(
            "a state column needs values" if values is None else "give a start or a state column, not both"
        )
    model = load(given, bad=bad, start=start)
    if not bad_names(model):
        return static_findings(model, options, has_values=values is not None or options.meaning is not None)
    if options.meaning:
        from holdtrue.reach.findings.probabilities import ProbabilityCheck  # SciPy is slow to import

        # A chain whose labels are all numbers needs no values: one row without columns.
        return ProbabilityCheck(model, options).findings({} if values is None else values)
    return static_findings(model, options) if values is None else LogCheck(model, options).findings(values)
