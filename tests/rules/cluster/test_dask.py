"""On a real Dask cluster of two worker processes, on loopback."""

import gzip
import json
import os
import signal
import socket
import subprocess
import sys
import time
from importlib.resources import files as package_files

import dask.config
import psutil
import pytest
from distributed import Client, Security
from hypothesis import given, settings

from holdtrue.core.errors import UsageError
from holdtrue.rules.cluster.on_dask import local_client, pool_of
from holdtrue.rules.cluster.pool import Pool
from holdtrue.tables.formats.raw_batch import File
from tests.rules.cluster.comparing import comparable, files_of, outcome, scenarios, tiny_parts
from tests.support import accepted_rules, command, rules_file, run_process

pytestmark = pytest.mark.slow
DEMO = package_files("holdtrue.cli") / "demo_files"


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    path = tmp_path_factory.mktemp("flights") / "flights.csv"
    path.write_bytes(gzip.decompress((DEMO / "flights.csv.gz").read_bytes()))
    return path


def credentials_of(client):
    files = {"ca-file": "tls_ca_file", "client.cert": "tls_client_cert", "client.key": "tls_client_key"}
    return dask.config.set(
        {f"distributed.comm.tls.{key}": getattr(client.security, name) for key, name in files.items()}
    )


def dying_once(pool, mark, phase):
    """The worker that takes the second task of that phase is killed in the middle of it."""

    def run(function, items):
        def doomed(numbered):
            at, item = numbered
            result = function(item)
            if at == min(1, count - 1) and not os.path.exists(mark):
                open(mark, "x").close()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        count = len(items)
        is_now = count and ("slices" if hasattr(items[0], "sources") else "survey") == phase and count > 1
        return pool.run(doomed, list(enumerate(items))) if is_now else pool.run(function, items)

    return Pool(pool.size, run, pool.shuffle)


@pytest.mark.parametrize("killed_in", [None, "survey", "slices"])
def test_flights(client, flights, killed_in, tmp_path):
    client.wait_for_workers(2)
    pool, mark = pool_of(client), tmp_path / "killed"
    alone = outcome(DEMO / "rules.py", {"flights": [flights]})
    with tiny_parts(20_000):
        assert outcome(DEMO / "rules.py", {"flights": [flights]}, dying_once(pool, str(mark), killed_in)) == alone
    assert alone[0][-1].evidence["violations"] > 10
    assert mark.exists() == bool(killed_in)


def test_a_year_of_flights_while_a_worker_is_killed(client, year_file, tmp_path):
    client.wait_for_workers(2)
    rules, files, mark = DEMO / "rules.py", {"flights": [year_file]}, tmp_path / "killed"
    alone = outcome(rules, files, compile="auto")
    assert outcome(rules, files, dying_once(pool_of(client), str(mark), "slices"), compile="auto") == alone
    assert alone[0][-1].evidence["records"] > 300_000
    assert alone[0][-1].evidence["violations"] > 100
    assert mark.exists()


@pytest.mark.parametrize(("killed_in", "examples"), [(None, 25), ("slices", 4)])
def test_random_rules(client, killed_in, examples):
    @settings(max_examples=examples)
    @given(scenarios())
    def agree(scenario):
        text, feed, layout, _, options = scenario
        client.wait_for_workers(2)
        with accepted_rules(text) as path, tiny_parts():
            files, mark = files_of(path.parent, feed, *layout), path.with_name("killed")
            alone = outcome(path, files, **options)
            shared = outcome(path, files, dying_once(pool_of(client), str(mark), killed_in), **options)
            kills.append(mark.exists())
        assert comparable(shared) == comparable(alone)

    kills = []
    agree()
    assert any(kills) == bool(killed_in)


def test_a_local_cluster_listens_on_loopback_only_and_has_no_dashboard(client):
    client.wait_for_workers(2)
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections() if socket.status == "LISTEN"]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    assert not hasattr(client.cluster.scheduler, "bokeh_application")
    assert not any(client.run(lambda dask_worker: dask_worker.http_application.wildcard_router.rules).values())


RULES = """
import functools, json, pathlib
import neighbour
from package.inner import doubled
from plain_folder.inner import negated
s = source("s", time="t")
LIMIT = json.loads(pathlib.Path(__file__).with_name("limit.json").read_text())
@functools.cache
def is_small(x):
    for _ in ():
        pass
    print("called")
    return -negated(doubled(x)) < neighbour.scaled(LIMIT)
@rule
def small():
    return all(is_small(r.x) for r in s)
"""


def test_workers_need_neither_the_rules_file_nor_its_neighbours(client, holdtrue, folder, monkeypatch):
    assert str(folder) not in client.run(os.getcwd).values()
    (folder / "data.csv").write_text("t,x\n" + "".join(f"{1_700_000_000 + x},{x}\n" for x in range(40)))
    with rules_file(RULES) as path:
        path.with_name("limit.json").write_text("7")
        path.with_name("neighbour.py").write_text("def scaled(x):\n    return 10 * x\n")
        path.with_name("package").mkdir()
        (path.parent / "package" / "__init__.py").touch()
        (path.parent / "package" / "inner.py").write_text("def doubled(x):\n    return 2 * x\n")
        path.with_name("plain_folder").mkdir()
        (path.parent / "plain_folder" / "inner.py").write_text("def negated(x):\n    return -x\n")
        with monkeypatch.context() as patch:
            patch.delattr(File, "open")  # in the driver only
            with credentials_of(client):
                address = client.scheduler.address
                status, out, _ = holdtrue("check", path, "data.csv", "--format=jsonl", "--cluster", address)
        assert (status, out) == holdtrue("check", path, "data.csv", "--format=jsonl")[:2]
    for name in ("package", "package.inner", "plain_folder", "plain_folder.inner"):
        del sys.modules[name]
    assert json.loads(out.splitlines()[-1])["evidence"]["violations"] == 5


def test_the_command_starts_its_own_workers(flights, tmp_path):
    rules = tmp_path / "rules.py"
    talks = "def talks(x):\n    print('hello')\n    return True\n@rule\ndef talking():\n"
    rules.write_text(f"{(DEMO / 'rules.py').read_text()}\n{talks}    return all(talks(f.origin) for f in flights)\n")
    alone, shared = (run_process("check", rules, flights, "--format=json", *way) for way in ([], ["--cluster=local:2"]))
    assert (shared.returncode, shared.stdout) == (1, alone.stdout)
    assert shared.stderr.replace(b"hello", b"").isspace()


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_a_local_cluster_serves_nobody_who_lacks_its_certificate(client, scheme):
    address, security = (
        client.scheduler.address.replace("tls", scheme),
        Security.temporary() if scheme == "tls" else None,
    )
    with pytest.raises(OSError, match=r"(?i)timed out|certificate|closed"):
        Client(address, security=security, timeout=1, set_as_default=False)


@pytest.mark.parametrize(("cluster", "status"), [("local:1", 1), ("tcp://127.0.0.1:{}", 2), ("tls://127.0.0.1:{}", 2)])
def test_where_dask_requires_encryption(cluster, status, flights, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "True")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        done = run_process("check", DEMO / "rules.py", flights, "--cluster", cluster.format(unheard.getsockname()[1]))
    assert (done.returncode, b"needs tls://" in done.stderr) == (status, status == 2)
    assert b"Traceback" not in done.stderr


def test_a_cluster_whose_only_worker_dies_is_not_waited_for_without_end(monkeypatch):
    monkeypatch.setattr("holdtrue.rules.cluster.on_dask._PATIENCE", 1)
    with local_client(1) as client:
        pool = pool_of(client, (notes := []).append)
        results = pool.map(time.sleep, [60])
        client.cluster.scale(0)
        with pytest.raises(UsageError, match="workers are gone"):
            next(results)
    assert "no workers left" in notes[0]


KEYED = """
import os, signal
s = source("s", time="time")
def same(a, b):
    if not os.path.exists(MARK):
        open(MARK, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return a == b
@rule
def one_carrier():
    return all(same(a.carrier, b.carrier) or a.origin == b.origin for a in s for b in s if a.tailnum == b.tailnum)
@rule
def one_origin():
    return all(a.origin == b.origin for a in s for b in s if a.flight == b.flight and before(a, b))
"""


def test_a_shuffle_while_a_worker_is_killed(client, flights, tmp_path):
    client.wait_for_workers(2)
    with rules_file(f"MARK = {str(tmp_path / 'killed')!r}{KEYED}") as path, tiny_parts(20_000):
        shared = outcome(path, {"s": [flights]}, pool_of(client), limit=50)
        assert (tmp_path / "killed").exists()
        assert shared == outcome(path, {"s": [flights]}, limit=50)
    assert shared[0][-1].evidence["violations"] > 50


@pytest.mark.parametrize("count", [1, 3, 40])
def test_each_taker_gets_its_parcels_in_order(client, count):
    taken = pool_of(client).shuffled(lambda n: [(n, to) for to in range(count)], range(count), [list] * count)
    assert list(taken) == [[(n, to) for n in range(count)] for to in range(count)]


def test_an_address_where_nothing_listens(holdtrue, flights):
    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        status, out, errors = holdtrue("check", DEMO / "rules.py", flights, "--cluster", address)
    assert (status, out) == (2, "")
    assert f"cannot reach a Dask scheduler at {address}" in errors


def test_an_interrupt_ends_workers_that_are_busy(flights, folder):
    text = """
    import time
    s = source("s", time="time")
    def endless(x):
        open("busy", "w").close()
        time.sleep(120)
    @rule
    def waiting():
        return all(endless(a.origin) for a in s)
    """
    with rules_file(text) as path:
        driver = psutil.Popen(command("check", path, flights, "--cluster=local:2"), stderr=subprocess.PIPE)
        while driver.poll() is None and not (folder / "busy").exists():
            time.sleep(0.05)
        children = driver.children(recursive=True)
        driver.terminate()  # the same path as Ctrl-C, which a test run in the background would ignore
        # The pipe closes only once all the children, who share it, have ended.
        assert driver.communicate(timeout=60)[1] == b"interrupted\n"
    assert driver.returncode == 128 + signal.SIGTERM
    assert len(children) >= 2


def test_a_task_that_kills_every_worker_ends_the_run(client, flights):
    text = """
    import os
    s = source("s", time="time")
    def fatal(x):
        os._exit(1)
    @rule
    def killing():
        return all(fatal(a.origin) and a.origin == b.dest for a in s for b in s)
    """
    with rules_file(text) as path:
        assert "4 workers died on the same task" in outcome(path, {"s": [flights]}, pool_of(client))
