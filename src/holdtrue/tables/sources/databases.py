"""Tables in SQLite, DuckDB and PostgreSQL, read in batches over a connection that cannot write."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from holdtrue.core import DataError, HoldtrueError, Location, UsageError, imported, name_hint, replace
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.columns.column import Column
from holdtrue.tables.columns.fields import outer_names
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.arrow import arrow_batches, as_json_lines, plain
from holdtrue.tables.formats.raw_batch import Input, RawBatch, RawBatchTask, Request
from holdtrue.tables.values.numbers import exact_column

_POSTGRES = re.compile(r"(?is)postgres(?:ql)?(?:\+\w+)?://(?:(?P<login>[^?]*)@)?(?P<place>[^?]*)(?P<query>.*)")
_TABLES = (
    "SELECT table_name FROM information_schema.tables WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"
)


def is_database(name: object) -> bool:
    return isinstance(name, str | os.PathLike) and _engine_of(os.fspath(name)) is not None


def _engine_of(name: str) -> type[_Engine] | None:
    if _POSTGRES.fullmatch(name):
        return _Postgres
    if name.endswith((".parquet", ".csv")) or not (os.path.isfile(name) and os.access(name, os.R_OK)):
        return None
    with open(name, "rb") as file:
        head = file.read(16)
    return _Sqlite if head == b"SQLite format 3\0" else _Duck if head[8:12] == b"DUCK" and b"\0" in head else None


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


class _Engine(ABC):
    """One cursor on a database, and what differs between the kinds of database."""

    connection: Any
    cursor: Any
    tables = _TABLES
    keys: str  # the names of the primary key of the table in its parameter

    @abstractmethod
    def __init__(self, name: str) -> None: ...

    def names(self, query: str, *parameters: str) -> list[str]:
        self.cursor.execute(query, parameters)
        return [row[0] for row in self.cursor.fetchall()]

    def columns(self, relation: str) -> list[tuple[str, str]]:
        """Each name, with the expression that selects it."""
        self.cursor.execute(f"SELECT * FROM {relation} LIMIT 0")
        return [(name, _quoted(name)) for name, *_ in self.cursor.description]

    @abstractmethod
    def batches(self, query: str, request: Request) -> Iterator[RawBatchTask]: ...


class _Sqlite(_Engine):
    """A column may hold values of any type, which Arrow's driver would refuse or round."""

    tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    keys = "SELECT name FROM pragma_table_info(trim(?, '\"')) WHERE pk"

    def __init__(self, name: str) -> None:
        import sqlite3

        self.connection = sqlite3.connect(
            f"{Path(name).absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False
        )
        self.cursor = self.connection.cursor()

    def batches(self, query: str, request: Request) -> Iterator[RawBatchTask]:
        names = [name for name, *_ in self.cursor.execute(query).description]
        while rows := self.cursor.fetchmany(ROWS_PER_BATCH):
            yield partial(_sqlite_batch, dict(zip(names, zip(*rows, strict=True), strict=True)), request)
        yield partial(_sqlite_batch, dict.fromkeys(names, ()), request)


def _sqlite_batch(values: dict[str, tuple[Any, ...]], request: Request) -> RawBatch:
    columns = {
        name: exact_column([plain(cell, request.clock) for cell in cells] if bytes in set(map(type, cells)) else cells)
        for name, cells in values.items()
    }
    wanted = {name: column for name, column in columns.items() if name in request.fields}
    return RawBatch(_StoredColumns(columns), len(next(iter(values.values()))), wanted)


class _StoredColumns(Struct, frozen=True):
    columns: dict[str, Column]

    def take(self, indices: Array) -> _StoredColumns:
        return _StoredColumns({name: column.take(indices) for name, column in self.columns.items()})

    def decode(self) -> list[dict[str, Any]]:
        rows = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def as_written(self) -> list[bytes]:
        return as_json_lines(self.decode())


class _Duck(_Engine):
    keys = """SELECT unnest(constraint_column_names) FROM duckdb_constraints()
        WHERE constraint_type = 'PRIMARY KEY' AND ends_with(?, format('"{}"', table_name))"""

    def __init__(self, name: str) -> None:
        duckdb = imported("duckdb", extra="duckdb", needed_by="a DuckDB file")
        self.connection = self.cursor = duckdb.connect(name, True, {"autoinstall_known_extensions": False})
        self.cursor.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def batches(self, query: str, request: Request) -> Iterator[RawBatchTask]:
        return arrow_batches(self.cursor.sql(query).to_arrow_reader(ROWS_PER_BATCH), request.fields, request.clock)


class _Postgres(_Engine):
    keys = """SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
        WHERE indisprimary AND indrelid = to_regclass($1)"""

    def __init__(self, name: str) -> None:
        driver = imported("adbc_driver_postgresql.dbapi", extra="postgres", needed_by="PostgreSQL")
        self.connection = driver.connect(re.sub(r"^[\w+]+", "postgresql", name))
        self.cursor = self.connection.cursor()
        self.cursor.execute("SET TRANSACTION READ ONLY")

    def columns(self, relation: str) -> list[tuple[str, str]]:
        """The driver gives the types that it does not know, such as UUIDs and enums, in the server's binary form."""
        self.cursor.execute(f"SELECT * FROM {relation} LIMIT 0")
        fields = self.cursor.fetch_arrow_table().schema
        foreign = {f.name for f in fields if "binary" in str(getattr(f.type, "storage_type", f.type))}
        return [(name, f"{_quoted(name)}::text AS " * (name in foreign) + _quoted(name)) for name in fields.names]

    def batches(self, query: str, request: Request) -> Iterator[RawBatchTask]:
        self.cursor.execute(query)
        return arrow_batches(self.cursor.fetch_record_batch(), request.fields, request.clock)


class DatabaseInput(Input):
    """A table or query. The primary key is selected beside the fields, so that a finding shows which record it is."""

    layout, worksheets = Layout("database"), ()
    file: str

    def __init__(self, name: str, table: str | None) -> None:
        self._name, self._table, self._secrets = name, table, list[str]()
        self.file = name
        if url := _POSTGRES.fullmatch(name):
            self.file = f"postgresql://{url['place']}"
            if re.search("[@/]", url["login"] or "") or "@" in url["query"].partition("=")[0]:
                hint = "in a password, write @ as %40, / as %2F and ? as %3F, or put it in PGPASSWORD"
                raise UsageError("the address of the database cannot be told from its password", hint=hint)
            written = [(url["login"] or "").partition(":")[2], *re.findall(r"password=([^&]*)", url["query"])]
            self._secrets = [form for secret in filter(None, written) for form in (secret, unquote(secret))]

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        engine, said, hint = _engine_of(self._name), request.conventions, None
        if engine is None:
            raise DataError("no such file", Location(self.file))
        try:
            database = engine(self._name)
            with closing(database.connection), closing(database.cursor):
                table = said.table or self._table
                relation = ".".join(map(_quoted, (table or "").split(".")))
                if said.query:
                    relation, keys = f"({said.query.strip().rstrip(';')}\n) AS query", []
                else:
                    tables, keys = database.names(database.tables), database.names(database.keys, relation)
                    if not table and len(tables) != 1:
                        raise UsageError(
                            "say which table is meant",
                            Location(self.file),
                            f"give --table; it has {', '.join(tables[:20])}",
                        )
                    relation = _quoted(table or tables[0]) if not table or table in tables else relation
                    hint = None if table in tables else name_hint(table or "", tables, "tables")
                columns, hint = database.columns(relation), None
                needed = {*keys, *outer_names(request.fields)}
                chosen = [sql for name, sql in columns if request.whole_records or name in needed] or [columns[0][1]]
                header = tuple(name for name, _ in columns)
                for task in database.batches(f"SELECT {', '.join(chosen)} FROM {relation}", request):
                    yield partial(_with_header, task, header)
        except (HoldtrueError, MemoryError):
            raise
        except Exception as error:  # noqa: BLE001 - each driver has its own classes
            reason = " ".join(str(error).split())
            for secret in self._secrets:
                reason = reason.replace(secret, "...")
            raise DataError(f"cannot read the database: {reason}", Location(self.file), hint) from None


def _with_header(task: RawBatchTask, header: tuple[str, ...]) -> RawBatch:
    return replace(task(), header=header)
