"""Reads Daikon's traces. The samples of one program point all have the same lines, so they are cut up together."""

from __future__ import annotations

import codecs
import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from holdtrue.contracts._traces.daikon_calls import Batch, trace_of
from holdtrue.contracts._traces.daikon_declarations import ProgramPoint, program_point, unescaped
from holdtrue.contracts._traces.trace import Trace
from holdtrue.core._errors import DataError
from holdtrue.core._finding import Location

_BLOCK_SIZE, _GLANCE = 1 << 21, 1 << 16
_NONCE = b"this_invocation_nonce"
_PREAMBLE = re.compile(rb"(?:(?:(?:#|//|input-language |var-comparability |decl-version 2\.0).*|[ \t]*)(?:\n|$))*")
_UNTIDY = re.compile(rb"[ \t\r]+\n")


def read_dtraces(files: Iterable[Path]) -> Trace:
    """Declarations may be in files of their own, given before or after the samples."""
    reader = _Reader()
    for file in sorted(files, key=lambda file: ".decls" not in file.suffixes):
        try:
            reader.read(file)
        except (OSError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(f"cannot read the trace: {cause}", Location(str(file))) from None
    return trace_of(reader.batches, reader.warnings)


def _blocks(file: Path) -> Iterator[bytes]:
    """Whole records, and last whatever follows the last blank line."""
    rest = b""
    for piece in _pieces(file):
        text = (rest + piece).removeprefix(codecs.BOM_UTF8)
        text = _UNTIDY.sub(b"\n", text) if b"\r" in text or b" \n" in text[:_GLANCE] else text
        whole, blank, rest = text.rpartition(b"\n\n")
        yield whole + blank
    yield rest


def _pieces(file: Path) -> Iterator[bytes]:
    with file.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        piece = bytearray()
        try:
            while more := stream.read1(_BLOCK_SIZE):
                piece += more
                if len(piece) >= _BLOCK_SIZE:
                    yield bytes(piece)
                    piece.clear()
        except EOFError:
            piece += b"\0"  # the archive is cut short, so its end must not pass for a whole record
        yield bytes(piece)


class _Reader:
    def __init__(self) -> None:
        self.batches: list[Batch] = []
        self.warnings: list[str] = []
        self._points: dict[bytes, ProgramPoint] = {}
        self._position = 0  # of the next record, among those of all files
        self._file, self._block, self._lines_before = "", b"", 0

    def read(self, file: Path) -> None:
        self._file, self._lines_before = str(file), 0
        for self._block in _blocks(file):
            *records, last = self._block.split(b"\n\n")
            if self._is_whole(last):
                records.append(last.rstrip(b"\n"))
            elif last.strip():
                self.warnings.append(f"{file} is cut short; the calls before the cut were read")
            self._take(records)
            self._lines_before += self._block.count(b"\n")

    def _is_whole(self, last: bytes) -> bool:
        lines = _without_preamble(last).rstrip(b"\n").split(b"\n")
        if point := self._points.get(unescaped(lines[0])):
            return len(lines) >= 1 + 2 * (_NONCE in lines[1:2]) + 3 * len(point.variables)
        return last.endswith(b"\n") or not self._points

    def _take(self, records: list[bytes]) -> None:
        places: dict[bytes, list[int]] = defaultdict(list)
        for place, record in enumerate(records):
            name = record.partition(b"\n")[0]
            if name not in self._points:
                records[place] = record = _without_preamble(record)
                if not (name := self._name_of_sample(record)):
                    continue
            places[name].append(place)
        for name, own in places.items():
            self._add_batch(self._points[name], [records[place] for place in own], np.array(own) + self._position)
        self._position += len(records)

    def _name_of_sample(self, record: bytes) -> bytes | None:
        name = record.partition(b"\n")[0]
        if name.startswith(b"ppt "):
            try:
                point = program_point(record)
            except ValueError as error:
                raise self._error(f"in this declaration, {error}", record) from None
            self._points[point.name.encode()] = point
        elif name.startswith((b"DECLARE", b"VarComparability", b"decl-version")):
            raise self._error("only version 2.0 of Daikon's format can be read", record)
        elif unescaped(name) in self._points:
            self._points[name] = self._points[unescaped(name)]
            return name
        elif name and name != b"ListImplementors":
            hint = "if the declarations are in a .decls file, give that with --dtrace too"
            raise self._error(f"no program point {name[:80].decode(errors='replace')!r} is declared", record, hint=hint)
        return None

    def _add_batch(self, point: ProgramPoint, records: list[bytes], positions: np.ndarray) -> None:
        start = 3 if records[0].split(b"\n", 2)[1:2] == [_NONCE] else 1
        stride = start + 3 * len(point.variables)
        lines = b"\n".join(records).split(b"\n")
        try:
            if len(lines) != stride * len(records):
                raise ValueError
            nonces = (
                np.fromiter(map(int, lines[2::stride]), np.int64) if start == 3 else np.zeros(len(records), np.int64)
            )
            columns = {}
            for place, variable in enumerate(point.variables):
                at = start + 3 * place
                if unescaped(lines[at]) != variable.declared or lines[at::stride] != [lines[at]] * len(records):
                    raise ValueError
                if variable.name:  # `a[..]` follows `a`, and takes its place
                    columns[variable.name] = variable.column(lines[at + 1 :: stride])
        except (ValueError, OverflowError):
            if len(records) == 1:
                raise self._fault(point, records[0], start) from None
            half = len(records) // 2
            self._add_batch(point, records[:half], positions[:half])
            self._add_batch(point, records[half:], positions[half:])
            return
        self.batches.append(Batch(point, positions, nonces, columns))

    def _fault(self, point: ProgramPoint, record: bytes, start: int) -> DataError:
        lines = [*record.split(b"\n"), b"", b"", b""]
        for place, variable in enumerate(point.variables):
            at, name = start + 3 * place, variable.declared.decode()
            if unescaped(lines[at]) != variable.declared:
                return self._error(f"expected the variable {name!r}", record, at)
            try:
                variable.value(lines[at + 1])
            except ValueError:
                value = lines[at + 1].decode(errors="replace")
                return self._error(
                    f"{name} has the type {variable.representation}, but the value {value!r}", record, at + 1
                )
        return self._error("this sample does not have the lines that its declaration calls for", record)

    def _error(self, message: str, record: bytes, line: int = 0, hint: str | None = None) -> DataError:
        line += self._lines_before + self._block.count(b"\n", 0, self._block.find(record)) + 1
        return DataError(message, Location(self._file, line), hint)


def _without_preamble(record: bytes) -> bytes:
    return _PREAMBLE.sub(b"", record, count=1)
