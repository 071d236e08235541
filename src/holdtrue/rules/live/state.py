"""`--state`: one SQLite file, in which each step of a live check is one transaction. docs/live.md has the format."""

from __future__ import annotations

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from holdtrue.core import DataError, Location, UsageError
from holdtrue.rules.live.session import Changes, StoredRecord
from holdtrue.rules.live.stage import LinkKey
from holdtrue.tables import Message

VERSION = 1
_APPLICATION = int.from_bytes(b"hltr")
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
    CREATE TABLE records (
        source TEXT, row INTEGER, time INTEGER, payload BLOB, origin BLOB, line INTEGER, header BLOB,
        PRIMARY KEY (source, row)
    );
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
        if tables and version != VERSION:
            raise DataError(f"the state has format {version}, and this holdtrue reads format {VERSION}", self.place)
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = FULL")
        self._database.executescript("BEGIN EXCLUSIVE; COMMIT;" if tables else _SCHEMA)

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

    def records(self) -> list[StoredRecord]:
        with self._translating_errors():
            return [
                StoredRecord(source, row, time, Message(payload, os.fsdecode(origin), line, 0, header))
                for source, row, time, payload, origin, line, header in self._database.execute(
                    "SELECT * FROM records ORDER BY source, row"
                )
            ]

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
        dropped = set(changes.dropped)
        records = (
            (source, row, time, m.payload, os.fsencode(m.origin), m.line, m.header)
            for time, source, row, m, _, _ in changes.added
            if (source, row) not in dropped
        )
        bound = ((msgspec.json.encode(link), s, row) for link in links for _, s, row in link[1] or [("", "", 0)])
        items = ((outlet, parcel.mark, item) for outlet, parcel in outbox.items() for item in parcel.items)
        forget = "DELETE FROM reported WHERE link IN (SELECT link FROM reported WHERE source = ? AND row = ?)"
        with self._translating_errors(), self._database as database:
            database.executemany("REPLACE INTO facts VALUES (?, ?)", ((ascii(n), v) for n, v in facts.items()))
            database.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", records)
            database.executemany("INSERT OR IGNORE INTO reported VALUES (?, ?, ?)", bound)
            database.executemany("INSERT INTO outbox VALUES (?, ?, ?)", items)
            database.executemany("DELETE FROM records WHERE source = ? AND row = ?", changes.dropped)
            database.executemany(forget, changes.dropped)

    def mark_sent(self, outlets: Iterable[str]) -> None:
        with self._translating_errors(), self._database as database:
            database.executemany("DELETE FROM outbox WHERE outlet = ?", ((outlet,) for outlet in outlets))

    def close(self) -> None:
        self._database.close()
