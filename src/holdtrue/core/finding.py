"""The one record in which every checker reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Verdict: TypeAlias = Literal["holds", "violated", "unknown"]


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)


@dataclass(frozen=True, slots=True)
class Finding:
    """One result: a violation, an unknown verdict, or the summary that ends a run."""

    kind: str
    subjects: tuple[str, ...]
    message: str
    location: Location | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    id: str | None = None  # in a live check, where a finding may be sent twice
