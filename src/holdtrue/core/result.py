"""What the library's checkers return."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

from holdtrue.core.finding import Finding, Location, Verdict
from holdtrue.core.notebook import findings_table
from holdtrue.core.pages import Findings, Found, Page, only
from holdtrue.core.quoting import encodable, printable
from holdtrue.core.severities import severity


class Result:
    """What a checker found."""

    def __init__(self, _findings: Iterable[Found], /) -> None:
        self._found = tuple(_findings)
        self._has_pages = Page in map(type, self._found)

    @property
    def findings(self) -> Sequence[Finding]:
        """Those of `--format jsonl`, with the summary last."""
        return self._on_demand if self._has_pages else cast("Sequence[Finding]", self._found)

    @cached_property
    def _on_demand(self) -> Findings:
        return Findings(self._found)

    @property
    def summary(self) -> Finding:
        return cast("Finding", self._found[-1])

    @property
    def verdict(self) -> Verdict:
        """One of "holds", "violated" and "unknown"."""
        verdict: Verdict = self.summary.evidence["verdict"]
        return verdict

    @property
    def violations(self) -> Sequence[Finding]:
        """The findings that make the verdict "violated"."""
        return self._violations if self._has_pages else list(self._violations)

    @cached_property
    def _violations(self) -> Findings:
        return Findings(only(self._found, lambda finding: severity(finding) == "violated"))

    def __bool__(self) -> bool:
        """Whether everything holds, so that `assert check(...)` means what it says."""
        return self.verdict == "holds"

    def __repr__(self) -> str:
        warnings = "".join(f"\n  warning: {printable(warning)}" for warning in self.summary.evidence["warnings"])
        return f"<holdtrue.Result: {printable(self.summary.message)}{warnings}>"

    def _repr_html_(self) -> str:
        return findings_table(self.findings, self.summary)

    def to_arrow(self) -> Any:
        """One row for each finding but the summary: `kind`, `severity`, `subjects`, `message`, `file` and `line`."""
        import pyarrow as pa

        found = self.findings[:-1]
        places = [finding.location or Location("") for finding in found]
        columns = {
            "kind": pa.array([finding.kind for finding in found], pa.string()),
            "severity": pa.array(list(map(severity, found)), pa.string()),
            "subjects": pa.array([list(map(encodable, finding.subjects)) for finding in found], pa.list_(pa.string())),
            "message": pa.array([encodable(finding.message) for finding in found], pa.string()),
            "file": pa.array([encodable(place.file) or None for place in places], pa.string()),
            "line": pa.array([place.line for place in places], pa.int64()),
        }
        return pa.table(columns)

    def to_pandas(self) -> Any:
        import pandas
        import pyarrow as pa

        # By default a gap would turn an int column into floats, and round large ids.
        return self.to_arrow().to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.to_arrow())
