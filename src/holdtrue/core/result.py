"""What the library's checkers return."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from holdtrue.core.finding import Finding, Location, Verdict
from holdtrue.core.notebook import findings_table
from holdtrue.core.quoting import encodable, printable
from holdtrue.core.severities import severity


class Result:
    """What a checker found."""

    def __init__(self, _findings: Iterable[Finding], /) -> None:
        self._findings = tuple(_findings)

    @property
    def findings(self) -> Sequence[Finding]:
        """Those of `--format jsonl`, with the summary last."""
        return self._findings

    @property
    def summary(self) -> Finding:
        return self.findings[-1]

    @property
    def verdict(self) -> Verdict:
        """One of "holds", "violated" and "unknown"."""
        verdict: Verdict = self.summary.evidence["verdict"]
        return verdict

    @property
    def violations(self) -> list[Finding]:
        """The findings that make the verdict "violated"."""
        return [finding for finding in self.findings if severity(finding) == "violated"]

    def __bool__(self) -> bool:
        """Whether everything holds, so that `assert check(...)` means what it says."""
        return self.verdict == "holds"

    def __repr__(self) -> str:
        warnings = "".join(f"\n  warning: {printable(warning)}" for warning in self.summary.evidence["warnings"])
        return f"<holdtrue.Result: {printable(self.summary.message)}{warnings}>"

    def _repr_html_(self) -> str:
        return findings_table(self.findings[:-1], self.summary)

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
