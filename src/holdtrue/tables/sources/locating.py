"""From what the user names to inputs: a path, folder, pattern, URL, database or frame."""

from __future__ import annotations

import glob
import io
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote, urlencode

import pyarrow as pa
from msgspec.structs import replace

from holdtrue.core import DataError, Location, UsageError, imported, without_passwords
from holdtrue.tables.bytes.streams import NOT_DATA, explained, raw_stream
from holdtrue.tables.columns.column import Kind
from holdtrue.tables.formats.frames import is_frame
from holdtrue.tables.formats.inputs import FileInput, MemoryInput, local_input
from holdtrue.tables.formats.raw_batch import File, Input
from holdtrue.tables.sources.databases import DatabaseInput, is_database
from holdtrue.tables.values.convert import convert_value, guess_from
from holdtrue.tables.values.times import Clock

URL = re.compile(r"(\w[\w+.-]+)://")
_ARROW_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs")
_TRANSACTION_LOG = re.compile(r"(?:^|/)(?:_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
_NULL_PARTITIONS = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")


def inputs_of(data: Any, table: str | None = None, clock: Clock | None = None) -> list[Input]:
    """`data` is a path, a frame, a list of records, or a list of paths and frames. A database gives this `table`."""
    if not isinstance(data, str | os.PathLike) and not is_frame(data):
        if not isinstance(data, Sequence | Iterator) or isinstance(data, bytes | io.IOBase):
            raise UsageError(f"data must be a path, a data frame or a list of dicts, not {type(data).__name__}")
        data = list(data)
        if data and isinstance(data[0], Input):  # from `kept_on_disk`
            return list(data)
        if not (data and all(isinstance(item, str | os.PathLike) or is_frame(item) for item in data)):
            return [MemoryInput(data)]
    inputs: list[Input] = []
    for item in data if isinstance(data, list) else [data]:
        inputs += [MemoryInput(item)] if is_frame(item) else inputs_named(os.fspath(item), table)
    give_partitions([each for each in inputs if isinstance(each, FileInput)], clock or Clock())
    return inputs


@contextmanager
def kept_on_disk(name: str) -> Iterator[list[Input]]:
    """Inputs that can be read again and again, even if `name` is a pipe."""
    inputs = inputs_of(name)
    if all(each.rereadable for each in inputs) and name != "-":
        yield inputs
        return
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile() as spare, raw_stream(name) as pipe:
        shutil.copyfileobj(pipe, spare)
        spare.flush()
        yield [FileInput(File(str(inputs[0].file), partial(pa.OSFile, spare.name), spare.tell()))]


def inputs_named(name: str, table: str | None = None) -> Sequence[Input]:
    if is_database(name):
        return [DatabaseInput(name, table)]
    if URL.match(name):
        return list(map(FileInput, _remote(name)))
    if os.path.isdir(name):
        return _listed(_files_in(name), name, name)
    if not re.search(r"[*?[]", name) or os.path.exists(name):
        return [local_input(name)]
    paths = [file for path in glob.glob(name, recursive=True) for file in _files_in(path)]
    return _listed(paths, os.path.dirname(re.split(r"[*?[]", name)[0]), name)


def _listed(paths: Sequence[str], root: str, name: str) -> list[FileInput]:
    return [local_input(path, is_listed=True) for path in _data_among(paths, root, name)]


def _files_in(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [os.path.join(folder, file) for folder, _, files in os.walk(path, True, _fail, True) for file in files]


def _fail(error: OSError) -> None:
    raise DataError(f"cannot read the folder: {error.strerror}", Location(error.filename))


def _data_among(paths: Sequence[str], root: str, name: str) -> list[str]:
    """The data files among these paths, in the order of their names, with 2 before 10."""
    below = {path: path[len(root) :].replace(os.sep, "/") for path in paths}
    if any(map(_TRANSACTION_LOG.search, below.values())):
        hint = "read it with its own library, and pass holdtrue.check the Arrow table"
        raise DataError(
            "this is a Delta, Iceberg or Hudi table, whose files also hold deleted rows", Location(name), hint
        )
    kept = [path for path in paths if not NOT_DATA.search(below[path])]
    if not kept:
        raise DataError("no data file is there", Location(name))
    return sorted(set(kept), key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))


class Storage:
    """The file system of a URL. It is pickled as the URL alone, so that a cluster's workers use their own keys."""

    def __init__(self, url: str) -> None:
        self._url = url

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self._url,)

    @cached_property
    def system_and_path(self) -> tuple[Any, str]:
        from pyarrow import fs

        (address, _, query), scheme = self._url.partition("?"), self._url.partition("://")[0].lower()
        with explained(without_passwords(address), (ValueError, ImportError)):
            if scheme in _ARROW_SCHEMES:
                system, path = fs.FileSystem.from_uri(f"{address}?{query or _from_the_environment(scheme)}".rstrip("?"))
                return system, path
            other, path = imported("fsspec", extra="storage", needed_by=f"{scheme}://").url_to_fs(self._url)
        return fs.PyFileSystem(fs.FSSpecHandler(other)), path

    def open(self, path: str | None = None) -> Any:
        system, own = self.system_and_path
        return system.open_input_file(path or own)


def _remote(url: str) -> list[File]:
    from pyarrow import fs

    storage, shown = Storage(url), without_passwords(url.partition("?")[0])
    system, path = storage.system_and_path
    with explained(shown, (ValueError,)):
        path = path.rstrip("/")
        root = path[: path.index("*")].rpartition("/")[0] if "*" in path else path
        if root == path and (found := system.get_file_info(path)).type != fs.FileType.Directory:
            if found.type == fs.FileType.NotFound:
                raise DataError("no such file", Location(shown))
            return [File(shown, storage.open, found.size)]
        listed = system.get_file_info(fs.FileSelector(root, recursive=True))
    sizes = {each.path: each.size for each in listed if each.is_file and _matches(each.path, path)}
    start = shown[: shown.index("*")].rpartition("/")[0] if "*" in path else shown.rstrip("/")
    files = _data_among(list(sizes), root, shown)
    return [File(start + file[len(root) :], partial(storage.open, file), sizes[file], True) for file in files]


def _from_the_environment(scheme: str) -> str:
    """Without these in the URL, Arrow would ask Amazon for the region of a bucket on another server."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if scheme != "s3" or not endpoint:
        return ""
    protocol, _, host = endpoint.rstrip("/").rpartition("://")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return urlencode({"endpoint_override": host, "scheme": protocol or "https", "region": region})


def _matches(path: str, pattern: str) -> bool:
    """Match a path as on a disk: `*` stays within a folder, and a folder stands for all that is in it."""
    head, deep, tail = pattern.partition("**")
    parts, wanted = path.split("/"), (head.rstrip("/") if deep else pattern).split("/")
    last = tail.strip("/").split("/") if tail.strip("/") else []
    fits = all(map(fnmatchcase, parts, wanted)) and all(map(fnmatchcase, parts[::-1], last[::-1]))
    return fits and len(parts) >= len(wanted) + len(last)


def give_partitions(files: Sequence[FileInput], clock: Clock) -> None:
    """Hive's folders, such as `site=north`, are columns, with one type in all files."""
    folders = [file.file.replace(os.sep, "/").rpartition("/")[0] for file in files]
    cells = {folder: _cells_in(folder) for folder in set(folders)}
    keys = {key for own in cells.values() for key in own}
    kinds = {key: guess_from(own.get(key) for own in cells.values()) for key in keys}
    values = {at: {key: _typed(cell, kinds[key], clock) for key, cell in own.items()} for at, own in cells.items()}
    for file, folder in zip(files, folders, strict=True):
        file.origin = replace(file.origin, cells=cells[folder], values=values[folder])


def _cells_in(folder: str) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in folder.split("/") if "=" in name[1:])
    return {unquote(key): None if cell in _NULL_PARTITIONS else unquote(cell) for key, _, cell in pairs}


def _typed(cell: str | None, kind: Kind, clock: Clock) -> Any:
    try:
        return cell if kind is Kind.NUMBER else convert_value(cell, kind, clock)
    except ValueError:  # such as a date that reads two ways
        return cell
