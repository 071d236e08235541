"""SQLite, DuckDB and a real PostgreSQL give the same findings, and stay as they were."""

import glob
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from holdtrue import HoldtrueError
from tests.support import check, lacking, one_rule, rows

pytestmark = pytest.mark.usefixtures("folder")
PASSWORD = "hunter2"
SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, note TEXT, placed TIMESTAMP);
CREATE TABLE "a""; DROP TABLE orders; --" ("b"" c" INTEGER);
CREATE TABLE empty (x INTEGER);
INSERT INTO customers VALUES (1, 'Ada');
INSERT INTO orders VALUES (10, 1, 'a', '2025-03-10 08:00:00'), (11, 2, 'b', '2025-03-10 09:00:00');
INSERT INTO "a""; DROP TABLE orders; --" VALUES (-1);
"""
TYPES = """
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE s (id UUID, price NUMERIC(12, 2), long NUMERIC(30, 2), r REAL,
    t TIMESTAMPTZ, m mood, tags INT[], took INTERVAL);
INSERT INTO s VALUES ('00000000-0000-4000-8000-000000000001', 0.07, 12345678901234567.01, 0.1,
    '2025-03-10 09:00+01', 'ok', ARRAY[1, 2], '1 day 2 hours');
"""
KNOWN = one_rule(
    "all(any(c.id == o.customer for c in customers) for o in orders)",
    'orders = source("orders", time="placed")\ncustomers = source("customers")',
)


@pytest.fixture(scope="module")
def postgres():
    programs = next((os.path.dirname(p) for p in glob.glob("/usr/lib/postgresql/*/bin/initdb")), None)
    if not (initdb := shutil.which("initdb", path=programs)):
        lacking("postgresql")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        shutil.chown(home, user or os.geteuid())
        Path(home, "password").write_text(PASSWORD)

        def run(program, *words):
            command = [Path(initdb).with_name(program), "-D", "data", *words]
            subprocess.run(command, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "tester",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "--no-sync",
            "-E",
            "UTF8",
            "--no-locale",
        )
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            from adbc_driver_postgresql.dbapi import connect

            url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
            with connect(url, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.executescript(SHOP + TYPES + "CREATE SEQUENCE counter;")
            yield url
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request, folder):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    with closing(sqlite3.connect("my shop?.db") if request.param == "sqlite" else duckdb.connect("shop.db")) as db:
        db.executescript(SHOP) if request.param == "sqlite" else db.execute(SHOP + TYPES)
    return "my shop?.db" if request.param == "sqlite" else "shop.db"


def test_one_database_serves_each_source_with_the_needed_columns_and_its_key(database):
    (found,) = check(KNOWN, database).violations
    placed = datetime(2025, 3, 10, 9, tzinfo=UTC)
    assert found.evidence["bindings"]["o"]["record"] == {"id": 11, "customer": 2, "placed": placed}


@pytest.mark.parametrize(
    ("test", "given"),
    [
        ("r['b\" c'] > 0", "table='a\"; DROP TABLE orders; --'"),
        ("r.n != 2", "query='SELECT count(*) AS n FROM orders; '"),
        ("r.n != 2", "query='SELECT count(*) AS n FROM orders -- all of them'"),
    ],
)
def test_a_table_or_a_query(database, test, given):
    assert rows(check(one_rule(f"all({test} for r in s)", f's = source("s", {given})'), database)) == [{"r": 1}]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ("table='order'", "did you mean 'orders'"),
        ("table='empty'", "did you mean 'x'"),
        ("query='SELEC'", "cannot read the database"),
    ],
)
def test_a_wrong_name_is_explained(database, given, says):
    try:
        told = repr(check(one_rule("all(r.xx > 0 for r in s)", f's = source("s", {given})'), database).findings)
    except HoldtrueError as error:
        told = str(error)
    assert says in told


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_types_keep_their_meaning(database):
    expected = {
        "id": "00000000-0000-4000-8000-000000000001",
        "price": 0.07,
        "long": Decimal("12345678901234567.01"),
        "r": 0.1,
        "t": datetime(2025, 3, 10, 8, tzinfo=UTC),
        "m": "ok",
        "tags": [1, 2],
        "took": timedelta(hours=26),
    }
    text = one_rule(f"all({' or '.join(f'r.{name} is None' for name in expected)} for r in s)")
    assert check(text, database).violations[0].evidence["bindings"]["r"]["record"] == expected


def test_a_query_cannot_write(postgres):
    with pytest.raises(HoldtrueError, match="read-only"):
        check(
            one_rule("all(r.n > 0 for r in s)", """s = source("s", query="SELECT nextval('counter') AS n")"""), postgres
        )


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda url: url, 1),
        (lambda url: url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}", 1),
        (lambda url: url.replace("tester", "nobody"), 2),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}%zz"), 2),
        (lambda url: url.replace(PASSWORD, f"1/{PASSWORD}"), 2),
    ],
)
@pytest.mark.parametrize("form", ["text", "json", "html", "sarif", "junit"])
def test_the_password_is_never_shown(postgres, folder, holdtrue, change, status, form):
    (folder / "rules.py").write_text(f"from holdtrue import rule, source\n{KNOWN}")
    seen = holdtrue("check", "rules.py", change(postgres), "--format", form)
    assert seen[0] == status
    assert PASSWORD not in json.dumps(seen)


def test_inspect_writes_rules_that_hold(database, holdtrue):
    status, output, _ = holdtrue("inspect", database, "--table", "orders", "--starter", "rules.py")
    assert (status, "customer" in output, PASSWORD in output) == (0, True, False)
    assert holdtrue("check", "rules.py", database)[0] == 0
