"""The engine of `check`, made to keep the violations of one instant and the rows that are held then."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from holdtrue.core import Workers, replace
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.results import Link, Links, Violations
from holdtrue.rules.explain.held_rows import HeldRows
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.options import Options
from holdtrue.tables import Batch

_PAGE = 256  # links whose records are decoded at once


class Inspection(Engine):
    """It hands no link out. Without an instant `at`, it takes that of the first violation that is not known."""

    def __init__(
        self,
        formula: Formula,
        workers: Workers,
        options: Options,
        at: int | None,
        is_known: Callable[[Link], bool] | None,
    ) -> None:
        only_the_first = at is None and is_known is None
        super().__init__(
            [formula], workers, replace(options, limit=(options.limit or 1) + 1 if only_the_first else None)
        )
        self.at, self.held, self.known = at, HeldRows(formula, options.compile), 0
        self._is_given, self._is_known = at is not None, is_known or (lambda _: False)
        self._steps: list[Violations] = []  # whatever is false at `at` has been reported by then

    def add(self, source: Source, batch: Batch) -> None:
        super().add(source, batch)
        if self.at is None or not source.timed or batch.times is None or batch.times[0] <= self.at:
            self.held.add(source, batch)

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Violations:
        found = self.with_records(self._in_time(self.step(start, horizon, is_last=is_last)))
        for link in found if self.at is None else ():
            if not self._is_known(link):
                self.at = link.time
                break
            self.known += 1
        self._steps += [found] * (self.at is not None)
        self.held.forget_before(horizon - 1 if self.at is None else min(horizon - 1, self.at))
        return Violations()

    def _in_time(self, found: Iterator[Links]) -> Iterator[Links]:
        return filter(len, found if self.at is None else (self._between(links, None, self.at) for links in found))

    def _between(self, links: Links, first: int | None, last: int) -> Links:
        """Without a first time, it starts with the oldest link whose windows may still hold it at the last."""
        reaches = [v.window.extent.reach for v in links.numbers if v.timed and v.window.extent.reach]
        first = last - min(reaches) if first is None and reaches else first
        start = 0 if first is None else links.times.searchsorted(first)
        return links[start : links.times.searchsorted(last, "right")]

    def links(self) -> Iterator[Link]:
        """Those reported at the instant and then, if it was given, the older ones, latest first. Each comes once."""
        seen = set()
        for link in self._reported():
            identity = frozenset(
                (v, repr(self.held.key(v.source, row, v.window.keys.parts)) if v.window.keys else row.number)
                for v, row in link.rows.items()
            )
            if identity not in seen:
                seen.add(identity)
                if not self._is_known(link):
                    yield link
                elif self._is_given:
                    self.known += 1

    def _reported(self) -> Iterator[Link]:
        if (at := self.at) is None:
            return
        for step in self._steps:
            yield from Violations([(self._between(links, at, at), archives) for links, archives in step.parts])
        for step in reversed(self._steps) if self._is_given else ():
            for links, archives in step.parts:
                for stop in range(links.times.searchsorted(at), 0, -_PAGE):
                    yield from reversed(list(Violations([(links[max(stop - _PAGE, 0) : stop], archives)])))
