"""Single records go straight to the engine, once some have shown their types. The checker catches up in bulk."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from holdtrue.core import Finding
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.results import Violations
from holdtrue.rules.engine.single import SingleRecords
from holdtrue.rules.kernels.routines import HORIZON
from holdtrue.rules.language.declarations import Source
from holdtrue.tables import MICROS_PER_UNIT, Clock, to_micros


class Pushes:
    def __init__(self, checker: Checker) -> None:
        assert isinstance(checker.engine, Engine)
        self._checker, self._engine = checker, checker.engine
        self._singles: dict[Source, SingleRecords] = {}
        # By the name that the caller uses. Each gives the findings, or None for a record that needs the reader.
        self.ready: dict[str | None, Callable[[Any], list[Finding] | None]] = {}

    def catch_up(self) -> None:
        checker = self._checker
        for source, single in self._singles.items():
            if single.records:
                chunk = checker.readers[source].adopt(single.records.copy(), single.missing)
                self._engine.state.inboxes[source].archive.add_chunk(chunk)
                single.records.clear()
                single.missing.update(dict.fromkeys(single.missing, 0))
                checker.horizon = self._engine.state.clock.view[HORIZON]
                checker.move_clock(checker.horizon)

    def after_the_reader(self, sources: list[Source], *, is_single: bool) -> None:
        """The reader has given those sources a batch."""
        self.ready.clear()
        engine = self._engine
        self._singles = {source: single for source, single in self._singles.items() if single.version == engine.version}
        for source in sources if is_single else ():
            if source not in self._singles and SingleRecords.suits(engine, source):
                self._singles[source] = SingleRecords(
                    engine, source, partial(_read_time, source.schema.clock), self._findings
                )
                engine.state.inboxes[source].archive.take_in = self.catch_up
        for source, single in self._singles.items():
            if source in sources:
                single.attach(self._checker.readers[source].numbered + 1)
            if SingleRecords.suits(engine, source):
                self.ready |= dict.fromkeys(
                    [source.name, *[None] * (len(self._checker.rules.sources) == 1)], single.push
                )

    def _findings(self, violations: Violations) -> list[Finding]:
        self.catch_up()
        findings = [*self._checker.violations(violations), *self._checker.failures()]
        if any(rule.due or rule.failure for rule in self._engine.rules):
            self.after_the_reader([], is_single=False)
        return findings


def _read_time(clock: Clock, value: Any) -> int | None:
    """Read only the forms of a time that cannot be read in two ways."""
    if clock.format is not None:
        return None
    if type(value) is int:
        unit = MICROS_PER_UNIT[clock.unit]
        return value * unit if isinstance(unit, int) else None
    if type(value) is str and value[4:5] == "-" and value[:4].isdigit():
        try:
            value = datetime.fromisoformat(value) if value[19:20] != ":" else clock.read(value)
        except ValueError:
            return None
    elif type(value) is float and abs(value) < 1e15:
        value = clock.read(value)
    if type(value) is datetime and (value.tzinfo or clock.zone is UTC):
        return to_micros(value if value.tzinfo else value.replace(tzinfo=UTC))
    return None
