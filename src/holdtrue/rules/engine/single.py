"""The step for one record. Its values are packed into one buffer, and one call runs every stage on them."""

from __future__ import annotations

import struct
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from holdtrue.core import Pipeline, Stage, Vector
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.results import Violations
from holdtrue.rules.engine.selections import COUNT, TOTAL
from holdtrue.rules.kernels.routines import HORIZON
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.declarations import Source
from holdtrue.tables import ABSENT, EXACT_IN_FLOAT, MICROSECOND, MISSING, TIME_PARTS, WHOLE, Kind, field_of, from_micros

_TEXT_ROOM = 256  # bytes
_LEAP = 10**13  # microseconds: a time so far ahead is left to the reader, which knows what may have gone wrong
# For each kind: when a value `v` is of it, and how it is packed beside its status.
_KINDS = {
    Kind.EMPTY: ("False", "B7x"),
    Kind.BOOL: ("type(v) is bool", "B7x"),
    Kind.INT: ("type(v) is int", "q"),
    Kind.FLOAT: ("type(v) is float and v == v", "d"),
    Kind.NUMBER: ("type(v) is float and v == v", "d"),
    Kind.TEXT: ("type(v) is str", f"8xq{_TEXT_ROOM}s"),
    Kind.TIME: ("type(v) is datetime and v.tzinfo is UTC", "q"),
}


class SingleRecords:
    """It serves while the engine's `version` stays, once `attach` has been called after the source's last batch.

    `push(record)` gives None, and changes nothing, if the record needs the reader: if it is late, say, or has a value
    of a new type. Otherwise it adds a copy to `records`, and gives what `on_links` makes of any links.
    """

    def __init__(
        self,
        engine: Engine,
        source: Source,
        read_time: Callable[[Any], int | None],
        on_links: Callable[[Violations], list[Any]],
    ) -> None:
        self._engine, self._inbox, self._on_links, self.version = (
            engine,
            engine.state.inboxes[source],
            on_links,
            engine.version,
        )
        self.records: list[dict[str, Any]] = []
        self.missing = dict.fromkeys(self._inbox.fields, 0)
        layout = struct.Struct("=q8x" + "".join(f"B7x{_KINDS[cells.kind][1]}" for cells in self._inbox.fields.values()))
        self._buffer = np.zeros(layout.size // 8, np.int64)
        self._next = Vector(np.int64, 1)  # row number
        before = [self._ticking(), *engine.state.intake(source), *engine.state.indexing()]
        self._tasks, self._first = engine.tasks(), len(before)
        self._pipeline = Pipeline([*before, *engine.stages(self._tasks), self._watching()], compiled=True)
        names = {
            "datetime": datetime,
            "UTC": UTC,
            "EPOCH": from_micros(0),
            "MICROSECOND": MICROSECOND,
            "ABSENT": ABSENT,
        }
        names |= {"clock": engine.state.clock.view, "pack": layout.pack_into, "buffer": self._buffer.data.cast("B")}
        names |= {"field_of": field_of, "read_time": read_time, "missing": self.missing, "error": struct.error}
        names |= {"append": self.records.append, "start": self._pipeline.start, "finish": self._finish}
        exec("\n".join(self._lines(source)), names)
        self.push: Callable[[Any], list[Any] | None] = names["push"]

    @staticmethod
    def suits(engine: Engine, source: Source) -> bool:
        inbox = engine.state.inboxes.get(source)
        if not (
            inbox
            and inbox.times
            and engine.state.compiled
            and engine.state.is_started
            and inbox.times.shape.zone is UTC
        ):
            return False
        has_items = any(each.role == "items" and each in engine.state.inboxes for each in source.derived)
        is_plain = all(cells.kind in _KINDS and cells.shape.zone is UTC for cells in inbox.fields.values())
        return is_plain and not (
            has_items or source.schema.conventions.missing or any(r.due and not r.failure for r in engine.rules)
        )

    def attach(self, next_number: int) -> None:
        inbox, buffer, at = self._inbox, self._buffer, 2
        assert inbox.times
        inbox.times.values.hold(buffer[:1])
        inbox.numbers.values.hold(buffer[1:2])
        self._next.view[0], inbox.everything.counts.view[COUNT] = next_number, 1
        for cells in inbox.fields.values():
            size = 2 if cells.kind is Kind.TEXT else 1
            cells.status.hold(buffer[at : at + 1].view(np.uint8))
            cells.values.hold(buffer[at + 1 : at + 1 + size].view(cells.values.array.dtype))
            at += 1 + size
            if cells.kind is Kind.TEXT:
                cells.data.hold(buffer[at : (at := at + _TEXT_ROOM // 8)].view(np.uint8))

    def _ticking(self) -> Stage:
        writer, inbox = Writer(compiled=True), self._inbox
        assert inbox.times
        clock = writer.bind(self._engine.state.clock, "clock")
        writer.write(f"{clock}[HORIZON] = {writer.bind(inbox.times.values, 'times')}[0]", f"{clock}[GROWN] += 1")
        total = inbox.everything.count(writer, TOTAL)
        writer.write(
            f"{total} += 1", f"{writer.bind(inbox.numbers.values, 'numbers')}[0] = {writer.bind(self._next, 'next')}[0]"
        )
        writer.write(f"{writer.bind(self._next)}[0] += 1")
        return writer.stage()

    def _watching(self) -> Stage:
        writer = Writer(compiled=True)
        clock = writer.bind(self._engine.state.clock, "clock")
        writer.write(f"if {clock}[GROWN] > {clock}[ROOM]: return 1")
        return writer.stage()

    def _finish(self, result: int) -> list[Any]:
        engine, pipeline = self._engine, self._pipeline
        engine.drive(self._tasks, pipeline, self._first, pipeline.paused_at(result))
        violations = engine.with_records(engine.found())
        engine.tidy()
        return self._on_links(violations)

    def _lines(self, source: Source) -> list[str]:
        lines, packed, counted = (
            ["def push(record):", "  if type(record) is not dict: return None", "  kept = record.copy()"],
            ["time"],
            [],
        )
        holders: dict[str, str] = {"": "kept"}
        lines += [
            *_fetching(source.schema.time or "", "v", holders),
            f"  if {_KINDS[Kind.TIME][0]}: time = (v - EPOCH) // MICROSECOND",
        ]
        lines += [
            "  elif (time := read_time(v)) is None: return None",
            f"  if not 0 <= time - clock[{HORIZON}] < {_LEAP}: return None",
        ]
        lines += ["  try:"]
        for index, (name, cells) in enumerate(self._inbox.fields.items()):
            kind, own = cells.kind, f"s{index}, v{index}"
            value = {Kind.TEXT: "v.encode()", Kind.TIME: "(v - EPOCH) // MICROSECOND"}.get(kind, "v")
            body = [*_fetching(name, "v", holders), f"  if {_KINDS[kind][0]}: {own} = 0, {value}"]
            if kind is Kind.NUMBER or source.schema.types.get(name) is Kind.FLOAT:
                body += [
                    f"  elif type(v) is int and abs(v) < {EXACT_IN_FLOAT}: {own} = {WHOLE * (kind is Kind.NUMBER)}, v"
                ]
            blank = "b''" if kind is Kind.TEXT else "0"
            is_missing = (
                "False" if name.rpartition(".")[2] in TIME_PARTS and "." in name else "v is None or v is ABSENT"
            )
            body += [f"  elif {is_missing}: {own} = {MISSING}, {blank}", "  else: return None"]
            body += [f"  if len(v{index}) > {_TEXT_ROOM}: return None"] * (kind is Kind.TEXT)
            lines += [f"  {line}" for line in body]
            packed += [f"s{index}", *[f"len(v{index})"] * (kind is Kind.TEXT), f"v{index}"]
            counted += [f"  if s{index} == {MISSING}: missing[{name!r}] += 1"]
        lines += [f"    pack(buffer, 0, {', '.join(packed)})", "  except (error, UnicodeEncodeError): return None"]
        return [*lines, *counted, "  append(kept)", "  result = start()", "  return finish(result) if result else []"]


def _fetching(name: str, target: str, holders: dict[str, str]) -> list[str]:
    """Lines that read a field. The dicts on the way to it are copied, for the caller may change them later."""
    outer, dot, inner = name.rpartition(".")
    if not dot:
        return [f"  {target} = kept.get({name!r})"]
    lines = []
    if outer not in holders and "." not in outer:
        holders[outer] = holder = f"holder{len(holders)}"
        lines += [
            f"  {holder} = kept.get({outer!r})",
            f"  if type({holder}) is dict: {holder} = kept[{outer!r}] = {holder}.copy()",
        ]
        lines += [f"  else: {holder} = {{}}"]
    quick = f"{holders[outer]}.get({inner!r})" if outer in holders else "None"
    return [*lines, f"  if ({target} := {quick}) is None: {target} = field_of(kept, {name!r})"]
