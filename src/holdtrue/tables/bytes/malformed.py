"""A record that cannot be split into fields."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field

from holdtrue.core import DataError, Location


class Malformed(Struct, frozen=True):
    ordinal: int
    line: int
    reason: str
    text: bytes
    refusal: DataError | None = None  # the reading cannot go on after it, even if bad records are skipped
    fields: Mapping[str, str] = field(default_factory=dict)  # the cells whose column is certain

    @classmethod
    def fatal(cls, line: int, refusal: DataError) -> Malformed:
        return cls(0, line, refusal.message, b"", refusal)

    def error(self, file: str | None, first_line: int) -> DataError:
        hint = self.refusal.hint if self.refusal else None
        return DataError(self.reason, Location(file or "", first_line + self.line), hint)
