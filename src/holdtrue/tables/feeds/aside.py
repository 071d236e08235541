"""What a live check did not get to check. All of it is counted, and none goes in silence."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, TypeAlias

import msgspec

from holdtrue.core import DataError, counted
from holdtrue.tables.feeds.feed import Inlet, Message, Notify

Cause: TypeAlias = Literal["bad", "late", "ahead"]
NOUNS: dict[Cause, str] = {"bad": "bad record", "late": "late record", "ahead": "far-future record"}
_HINTS: dict[Cause, str] = {
    "bad": "fix the record, or leave such records out with --on-error skip",
    "late": "--lateness waits for records that are out of order",
    "ahead": "--max-jump says how far one record may be ahead of the others",
}
_MOST_REASONS = 3


class Losses(msgspec.Struct):
    """The messages of one source that never arrived."""

    times: int = 0
    messages: int = 0  # as far as their number is known
    reasons: list[str] = []  # the first few


class Aside:
    """Messages that were set aside or lost, by source. A cause in `fatal` raises DataError."""

    def __init__(self, notify: Notify, fatal: Collection[Cause], hints: Mapping[Cause, str] = _HINTS) -> None:
        self._notify, self._fatal, self._hints = notify, fatal, hints
        self.counts: defaultdict[str, Counter[Cause]] = defaultdict(Counter)
        self.losses: dict[str, Losses] = {}
        self.lateness_needed: dict[str, int] = {}  # microseconds that would have let in every late record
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
        elif _is_power_of_ten(noted):
            self._notify(f"set aside {counted(noted, NOUNS[cause])} of {source!r} so far; the latest: {reason}")

    def take_losses_of(self, source: str, inlet: Inlet) -> bool:
        """Return whether it had any."""
        taken = inlet.take_losses()
        for reason, messages in taken:
            losses = self.losses.setdefault(source, Losses())
            losses.times, losses.messages = losses.times + 1, losses.messages + (messages or 0)
            losses.reasons = list(dict.fromkeys([*losses.reasons, reason]))[:_MOST_REASONS]
            if losses.times <= _MOST_REASONS or _is_power_of_ten(losses.times):
                self._notify(reason)
        return bool(taken)

    def remark(self, text: str, *, in_summary: bool) -> None:
        """Tell the user once, and now, since the summary may be months away."""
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
                yield f"set aside {counted(count, NOUNS[cause])} of {source!r}{first}"
        for source, losses in self.losses.items():
            more = losses.times - len(losses.reasons)
            yield from losses.reasons
            if more:
                yield f"messages of {source!r} were lost {counted(more, 'more time')}"


def _is_power_of_ten(count: int) -> bool:
    """Only then is a count told, so that a broken device cannot flood the log."""
    return str(count).rstrip("0") == "1"
