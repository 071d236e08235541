"""`--state`: one SQLite file, in which each step of a live check is one transaction. docs/live.md has the format."""

from __future__ import annotations

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from holdtrue.core import DataError, Location, UsageError
from holdtrue.rules.live.records import StoredRecords
from holdtrue.rules.live.reported import LinkKey
from holdtrue.rules.live.session import Changes
from holdtrue.tables import Array, Message

VERSION = 2
_APPLICATION = int.from_bytes(b"hltr")
_BATCHES = """
    CREATE TABLE batches (
        source TEXT, first_row INTEGER, last_row INTEGER, rows BLOB, times BLOB, messages BLOB,
        PRIMARY KEY (source, first_row)
    )"""
_INTEGERS = np.dtype("<i8")
_RESTORED_AT_ONCE = 20_000  # records
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
    {_BATCHES};
    CREATE TABLE reported (link BLOB, source TEXT, row INTEGER, PRIMARY KEY (link, source, row)) WITHOUT ROWID;
    CREATE INDEX reported_by_record ON reported (source, row);
    CREATE TABLE outbox (outlet TEXT, mark INTEGER, item BLOB);
    COMMIT;
"""
T = TypeVar("T")


class Parcel(NamedTuple):
    """What one step sends to one outlet."""

    items: Sequence[bytes]
    mark: int | None


class State:
    def __init__(self, folder: Path) -> None:
        self.place = Location(str(folder))
        with self._translating_errors():
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(folder / "state.sqlite", timeout=2)
        try:
            with self._translating_errors():
                self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        run = self._database.execute
        run("PRAGMA locking_mode = EXCLUSIVE")
        application, version, tables = (
            run(query).fetchone()[0]
            for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_schema")
        )
        if tables and application != _APPLICATION:
            raise DataError("this is not a state of holdtrue", self.place, "name another folder")
        if tables and version not in (1, VERSION):
            raise DataError(f"the state has format {version}, and this holdtrue reads up to {VERSION}", self.place)
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = FULL")
        self._database.executescript("BEGIN EXCLUSIVE; COMMIT;" if tables else _SCHEMA)
        if tables and version == 1:
            self._migrate()

    def _migrate(self) -> None:
        """Format 1 had a table row for each record, and only offsets for a position in Kafka."""
        with self._database as database:
            database.execute("BEGIN")
            database.execute(_BATCHES)
            for (source,) in database.execute("SELECT DISTINCT source FROM records").fetchall():
                found = database.execute("SELECT * FROM records WHERE source = ? ORDER BY row", (source,))
                while records := found.fetchmany(_RESTORED_AT_ONCE):
                    rows, times = (np.array([record[at] for record in records]) for at in (1, 2))
                    messages = [Message(text, os.fsdecode(name), line, 0, top) for *_, text, name, line, top in records]
                    self._add(StoredRecords(source, rows, times, messages))
            for name, value in database.execute(
                "SELECT * FROM facts WHERE name GLOB '?position *=kafka://*'"
            ).fetchall():
                database.execute("REPLACE INTO facts VALUES (?, ?)", (name, b'{"next":%s,"anchors":{}}' % value))
            if checkpoint := self.fact("checkpoint", dict[str, Any]):
                _count_records_met(checkpoint["counts"])
                database.execute(
                    "REPLACE INTO facts VALUES (?, ?)", (ascii("checkpoint"), msgspec.json.encode(checkpoint))
                )
            database.execute("DROP TABLE records")
            database.execute(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot keep the state here: {error.strerror}", self.place) from None
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise UsageError("another process is using this state", self.place) from None
            hint = "what was acknowledged is safe; make room, and run the same command again"
            raise DataError(f"cannot write the state: {error}", self.place, hint) from None
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            raise DataError(
                f"the state is damaged: {error}", self.place, "restore a copy, or name another folder"
            ) from None

    def has_begun(self) -> bool:
        return self.raw_fact("purpose") is not None

    def raw_fact(self, name: str) -> bytes | None:
        with self._translating_errors():
            found = self._database.execute("SELECT value FROM facts WHERE name = ?", (ascii(name),)).fetchone()
        return None if found is None else bytes(found[0])

    def fact(self, name: str, kind: type[T]) -> T | None:
        with self._translating_errors():
            return None if (value := self.raw_fact(name)) is None else msgspec.json.decode(value, type=kind)

    def records(self) -> list[StoredRecords]:
        """The records by source and row. Small batches are joined, since each costs as much to read as a large one."""
        runs: list[tuple[str, bytearray, bytearray, list[Message]]] = []
        query = "SELECT source, rows, times, messages FROM batches ORDER BY source, first_row"
        with self._translating_errors():
            for source, rows, times, messages in self._database.execute(query):
                if not runs or runs[-1][0] != source or len(runs[-1][3]) >= _RESTORED_AT_ONCE:
                    runs.append((source, bytearray(), bytearray(), []))
                runs[-1][1].extend(rows)
                runs[-1][2].extend(times)
                runs[-1][3].extend(msgspec.msgpack.decode(messages, type=list[Message]))
        return [StoredRecords(source, _array(rows), _array(times), messages) for source, rows, times, messages in runs]

    def reported(self) -> set[LinkKey]:
        with self._translating_errors():
            links = self._database.execute("SELECT DISTINCT link FROM reported")
            return {msgspec.json.decode(link, type=LinkKey) for (link,) in links}

    def outbox(self) -> dict[str, Parcel]:
        items: defaultdict[tuple[str, int | None], list[bytes]] = defaultdict(list)
        with self._translating_errors():
            for outlet, mark, item in self._database.execute("SELECT * FROM outbox ORDER BY rowid"):
                items[outlet, mark].append(item)
        return {outlet: Parcel(parcel, mark) for (outlet, mark), parcel in items.items()}

    def save(
        self, facts: Mapping[str, bytes], changes: Changes, links: Iterable[LinkKey], outbox: Mapping[str, Parcel]
    ) -> None:
        """All of it or nothing. A link is kept for as long as all its records are."""
        bound = ((msgspec.json.encode(link), s, row) for link in links for _, s, row in link[1] or [("", "", 0)])
        items = ((outlet, parcel.mark, item) for outlet, parcel in outbox.items() for item in parcel.items)
        with self._translating_errors(), self._database as database:
            database.executemany("REPLACE INTO facts VALUES (?, ?)", ((ascii(n), v) for n, v in facts.items()))
            database.executemany("INSERT OR IGNORE INTO reported VALUES (?, ?, ?)", bound)
            database.executemany("INSERT INTO outbox VALUES (?, ?, ?)", items)
            for records in changes.added:
                gone = [rows for source, rows in changes.dropped if source == records.source]
                self._add(_without(records, np.concatenate(gone)) if gone else records)
            for source, rows in changes.dropped:
                if len(rows):
                    self._drop(source, rows)

    def _add(self, records: StoredRecords) -> None:
        source, rows, times, messages = records
        if len(rows):
            blobs = (
                rows.astype(_INTEGERS).tobytes(),
                times.astype(_INTEGERS).tobytes(),
                msgspec.msgpack.encode(messages),
            )
            self._database.execute(
                "INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", (source, int(rows[0]), int(rows[-1]), *blobs)
            )

    def _drop(self, source: str, gone: Array) -> None:
        run, gone = self._database.execute, np.sort(gone)
        span = source, int(gone[0]), int(gone[-1])
        # The batches of a source do not overlap, so the index can find the first one.
        start = "(SELECT coalesce(max(first_row), 0) FROM batches WHERE source = ?1 AND first_row <= ?2)"
        touched = f"SELECT rowid, rows FROM batches WHERE source = ?1 AND first_row BETWEEN {start} AND ?3"
        for batch, blob in run(touched, span).fetchall():
            if not (is_gone := _is_among(rows := _array(blob), gone)).any():
                continue
            rest = (
                None
                if is_gone.all()
                else run("SELECT times, messages FROM batches WHERE rowid = ?", (batch,)).fetchone()
            )
            run("DELETE FROM batches WHERE rowid = ?", (batch,))
            if rest:
                messages = msgspec.msgpack.decode(rest[1], type=list[Message])
                self._add(_without(StoredRecords(source, rows, _array(rest[0]), messages), rows[is_gone]))
        linked = run("SELECT DISTINCT row FROM reported WHERE source = ? AND row BETWEEN ? AND ?", span).fetchall()
        rows = np.array(linked, np.int64).ravel()
        forget = "DELETE FROM reported WHERE link IN (SELECT link FROM reported WHERE source = ? AND row = ?)"
        self._database.executemany(forget, ((source, row) for row in rows[_is_among(rows, gone)].tolist()))

    def mark_sent(self, outlets: Iterable[str]) -> None:
        with self._translating_errors(), self._database as database:
            database.executemany("DELETE FROM outbox WHERE outlet = ?", ((outlet,) for outlet in outlets))

    def close(self) -> None:
        self._database.close()


def _count_records_met(counts: dict[str, Any]) -> None:
    """Format 1 knew only whether a window had had a row."""
    for rule in counts["rules"].values():
        rule["met"], rule["at_fault"] = dict.fromkeys(rule.pop("windows_entered"), (1, 1, 0)), rule["violations"]


def _array(blob: bytes | bytearray) -> Array:
    return np.frombuffer(blob, _INTEGERS).astype(np.int64)


def _is_among(rows: Array, ascending: Array) -> Array:
    return np.asarray(ascending[np.minimum(ascending.searchsorted(rows), len(ascending) - 1)] == rows)


def _without(records: StoredRecords, gone: Array) -> StoredRecords:
    source, rows, times, messages = records
    kept = ~np.isin(rows, gone)
    return StoredRecords(source, rows[kept], times[kept], list(compress(messages, kept.tolist())))
