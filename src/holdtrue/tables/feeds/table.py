"""A feed as a table whose rows count in the order that they come, with no event time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeAlias, TypeVar

from holdtrue.core import DataError, SourceError
from holdtrue.tables.feeds.aside import Aside
from holdtrue.tables.feeds.decoding import Decoder
from holdtrue.tables.feeds.feed import TICK, Feed, IsHeader, Message
from holdtrue.tables.formats.raw_batch import RawBatch, Request

T = TypeVar("T")
# It gets a raw batch, its origin and its first row. If it raises, it has taken none of the rows.
Read: TypeAlias = Callable[[RawBatch, str, int], T]


class LiveTable:
    """`settle` is called when all that came of the rows so far has been taken, and before the feed hears of that."""

    def __init__(
        self,
        name: str,
        open_feed: Callable[[IsHeader], Feed],
        aside: Aside,
        should_stop: Callable[[], bool],
        settle: Callable[[], None],
    ) -> None:
        self._name, self._open_feed, self._aside = name, open_feed, aside
        self._should_stop, self._settle = should_stop, settle
        self.outage: str | None = None  # why the feed could not be read when the run ended
        self.rows = 0  # a row that is set aside has no number, so that the others are consecutive cycles

    def read(self, request: Request, read: Read[T]) -> Iterator[T]:
        decoder, header = Decoder(request), None
        feed = self._open_feed(decoder.is_header)
        while not (feed.ended or self._should_stop()):
            for _, group in groupby(feed.receive(TICK), lambda message: (message.origin, message.header)):
                messages = list(group)
                if messages[0].header != header:  # a fault of the header is not one of its rows
                    header = messages[0].header
                    yield read(decoder.raw([], [], messages[0]), messages[0].origin, self.rows + 1)
                yield from self._in_halves(messages, decoder, read)
            self._aside.take_losses_of(self._name, feed)
            self._settle()
            feed.acknowledge()
            self.outage = feed.outage and f"{feed.name} could not be read at the end: {feed.outage}"

    def _in_halves(self, messages: Sequence[Message], decoder: Decoder, read: Read[T]) -> Iterator[T]:
        first = messages[0]
        try:
            records: list[dict[str, Any]] = list(map(decoder.fields, messages))
            result = read(decoder.raw(messages, records, first), first.origin, self.rows + 1)
        except (DataError, SourceError, ValueError) as error:
            reason = error.message if isinstance(error, DataError | SourceError) else str(error)
        else:
            self.rows += len(messages)
            yield result
            return
        if middle := len(messages) // 2:
            yield from self._in_halves(messages[:middle], decoder, read)
            yield from self._in_halves(messages[middle:], decoder, read)
        else:
            self._aside.put("bad", self._name, self.rows + 1, first, reason.removeprefix(f"row {self.rows + 1}: "))
