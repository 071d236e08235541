"""The messages that a live check leaves out. Each is counted, and none goes in silence."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, TypeAlias

from holdtrue.core import DataError, counted
from holdtrue.tables.feeds.feed import Message, Notify

Cause: TypeAlias = Literal["bad", "late", "ahead"]
_NOUNS = {"bad": "bad record", "late": "late record", "ahead": "far-future record"}
_HINTS: dict[Cause, str] = {
    "bad": "mend the record, or leave such records out with --on-error skip",
    "late": "--lateness waits for records that are out of order",
    "ahead": "--max-jump says how far one record may move the clock",
}


class Aside:
    """A cause in `fatal` raises DataError."""

    def __init__(self, notify: Notify, fatal: Collection[Cause], hints: Mapping[Cause, str] = _HINTS) -> None:
        self._notify, self._fatal, self._hints = notify, fatal, hints
        self.counts: defaultdict[str, Counter[Cause]] = defaultdict(Counter)  # by source
        self._unwritten: list[tuple[Cause, Message]] = []
        self._noted: Counter[tuple[str, Cause]] = Counter()
        self._first: dict[tuple[str, Cause], str] = {}
        self._remarks: dict[str, bool] = {}

    def put(self, cause: Cause, source: str, row: int, message: Message, reason: str) -> None:
        if cause in self._fatal:
            raise DataError(f"row {row} of source {source!r}: {reason}", message.location, self._hints[cause])
        self.counts[source][cause] += 1
        self._unwritten.append((cause, message))
        self._noted[source, cause] += 1
        if (noted := self._noted[source, cause]) == 1:
            self._first[source, cause] = f"{message.location}: {reason}"
            self._notify(f"set aside row {row} of {source!r} ({message.location}): {reason}")
        elif str(noted).rstrip("0") == "1":  # at each power of ten, so that a broken device cannot flood the log
            self._notify(f"set aside {counted(noted, _NOUNS[cause])} of {source!r} so far; the latest: {reason}")

    def remark(self, text: str, *, in_summary: bool) -> None:
        """Once, and now, since the summary may be months away."""
        if text not in self._remarks:
            self._remarks[text] = in_summary
            self._notify(text)

    def take(self) -> list[tuple[Cause, Message]]:
        taken, self._unwritten = self._unwritten, []
        return taken

    def warnings(self) -> Iterator[str]:
        yield from (text for text, in_summary in self._remarks.items() if in_summary)
        for source, counts in self.counts.items():
            for cause, count in counts.items():
                first = f"; the first: {text}" if (text := self._first.get((source, cause))) else ""
                yield f"left {counted(count, _NOUNS[cause])} of {source!r} unchecked{first}"
