"""Folders, patterns and object storage."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from holdtrue import HoldtrueError
from tests.support import check, one_rule

pytestmark = pytest.mark.usefixtures("folder")
NORTH = one_rule('all(r.v > 0 for r in s if r.site == "north side" and r.day.day > 1)')
FILES = {
    f"site={site}/day=2025-03-{day:02}/part-{part}": [1, -day * part]
    for site in ("north%20side", "south")
    for day in (1, 2)
    for part in (2, 10)
}


def content(values, suffix):
    if suffix == "csv":
        return "".join(f"{value}\n" for value in ["v", *values]).encode()
    pq.write_table(pa.table({"v": values}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def lake(folder, suffix="parquet"):
    for name, values in FILES.items():
        (path := folder / "lake" / f"{name}.{suffix}").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content(values, suffix))
    for name in ("_SUCCESS", "README.md", "site=south/.part.crc"):
        (folder / "lake" / name).write_text("v\n-1\n")


def assert_the_culprits_are_found(data, root, suffix):
    found = [each.evidence["bindings"]["r"] for each in check(NORTH, data).violations]
    day = datetime(2025, 3, 2, tzinfo=UTC)
    assert [(each["row"], each["file"], each["record"]) for each in found] == [
        (
            row,
            f"{root}/site=north%20side/day=2025-03-02/part-{part}.{suffix}",
            {"v": -2 * part, "site": "north side", "day": day},
        )
        for row, part in ((6, 2), (8, 10))
    ]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("data", ["lake", "lake/", "lake/*/*/part-*", "lake/**", "lake/**/part-*", "lake/site=*"])
def test_partitions_are_columns(folder, data, suffix):
    lake(folder, suffix)
    assert_the_culprits_are_found(data, "lake", suffix)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_inspect_takes_a_folder(folder, holdtrue, suffix):
    lake(folder, suffix)
    status, output, _ = holdtrue("inspect", "lake")
    assert (status, "records 16" in " ".join(output.split()), "north side" in output) == (0, True, True)


def test_a_bad_record_in_a_lake_is_named_by_its_own_file(folder):
    for name, time_ in (("a", 1), ("b", None), ("c", 3)):
        pq.write_table(pa.table({"t": pa.array([time_], pa.timestamp("ms"))}), f"{name}.parquet")
    text = one_rule("all(r.t is None for r in s)", 's = source("s", time="t")')
    with pytest.raises(HoldtrueError, match=r"^b\.parquet"):
        check(text, "*.parquet")
    found = [each.evidence["bindings"]["r"] for each in check(text, "*.parquet", on_error="skip").violations]
    assert [(each["row"], each["file"]) for each in found] == [(1, "a.parquet"), (3, "c.parquet")]


def test_a_column_may_come_in_later_files():
    pq.write_table(pa.table({"a": [1]}), "1.parquet")
    pq.write_table(pa.table({"a": [2], "b": [-1]}), "2.parquet")
    assert len(check(one_rule("all(r.b > 0 for r in s)"), "*.parquet").violations) == 1


@pytest.mark.parametrize(("data", "says"), [("lake/*.csv", "no data file"), ("lake", "Delta")])
def test_what_is_no_plain_folder_of_data_is_refused(folder, data, says):
    lake(folder)
    (folder / "lake" / "_delta_log").mkdir()
    (folder / "lake" / "_delta_log" / "0.json").write_text("{}")
    with pytest.raises(HoldtrueError, match=says):
        check(NORTH, data)


def test_no_result_is_written_among_the_data(folder, holdtrue):
    lake(folder)
    (folder / "rules.py").write_text(f"from holdtrue import rule, source\n{NORTH}")
    status, _, errors = holdtrue("check", "rules.py", "s=lake", "-o", "lake/out.json")
    assert (status, "among the data" in errors) == (2, True)


@pytest.fixture(scope="module")
def bucket():
    """An S3 server of our own. The client gets dummy keys, and looks for no others."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {"EC2_METADATA_DISABLED": "true", "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
        for name, value in (settings | {"REGION": "us-east-1", "ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
            patch.setenv(f"AWS_{name}", value)
        words = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None:
                    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.1)
                from pyarrow.fs import S3FileSystem

                system = S3FileSystem(
                    endpoint_override=f"127.0.0.1:{port}", scheme="http", region="us-east-1", allow_bucket_creation=True
                )
                system.create_dir("data")
                for suffix in ("parquet", "csv"):
                    for name, values in FILES.items():
                        with system.open_output_stream(f"data/{suffix}/{name}.{suffix}") as stream:
                            stream.write(content(values, suffix))
                yield "s3://data"
            finally:
                server.terminate()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("pattern", ["", "/", "/*/*/part-*", "/**/part-*"])
def test_object_storage(bucket, suffix, pattern):
    assert_the_culprits_are_found(f"{bucket}/{suffix}{pattern}", f"{bucket}/{suffix}", suffix)


def test_one_object(bucket):
    name = f"{bucket}/csv/site=south/day=2025-03-01/part-2.csv"
    assert len(check(one_rule("all(r.v > 0 for r in s)"), name).violations) == 1
    with pytest.raises(HoldtrueError, match="no such file") as refusal:
        check(NORTH, "s3://dummy:hunter2@data/absent.csv")
    assert "hunter2" not in str(refusal.value)


def test_any_file_system_of_fsspec(folder):
    import fsspec

    lake(folder)
    fsspec.filesystem("memory").put("lake", "/lake", recursive=True)
    assert_the_culprits_are_found("memory://lake", "memory://lake", "parquet")


def test_a_record_names_its_own_file_when_the_files_do_not_share_a_batch():
    pq.write_table(pa.table({"a": [-1]}), "1.parquet")
    pq.write_table(pa.table({"a": [-2.5]}), "2.parquet")
    found = check(one_rule("all(r.a > 0 for r in s)"), "*.parquet").violations
    assert [each.evidence["bindings"]["r"]["file"] for each in found] == ["1.parquet", "2.parquet"]
