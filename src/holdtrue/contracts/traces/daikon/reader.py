"""Reads the records of Daikon's traces. Samples of one program point have the same lines, and are read together."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path

import numpy as np

from holdtrue.contracts.traces.columns import Column, column_of
from holdtrue.contracts.traces.daikon.calls import Batch, trace_of
from holdtrue.contracts.traces.daikon.declarations import ProgramPoint, Variable, program_point, unescaped
from holdtrue.contracts.traces.daikon.lines import Lines, blocks_of_lines
from holdtrue.contracts.traces.trace import Trace
from holdtrue.core import DataError, Location

_NONCE = Variable(b"this_invocation_nonce")
_PREAMBLE = re.compile(rb"\s*(#|//|input-language |var-comparability |decl-version 2\.0|$)")
_NOT_A_SAMPLE = -1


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


class _Reader:
    def __init__(self) -> None:
        self.batches: list[Batch] = []
        self.warnings: list[str] = []
        self._points: list[ProgramPoint] = []
        self._numbers: dict[bytes, int] = {}  # of the points, by each spelling of their names
        self._position = 0  # of the next record, among those of all files
        self._file, self._lines, self._lines_before = "", Lines(b""), 0

    def read(self, file: Path) -> None:
        self._file, self._lines_before = str(file), 0
        for self._lines in blocks_of_lines(file):
            if self._lines.is_last and self._is_cut_short():
                self.warnings.append(f"{file} is cut short; the calls before the cut were read")
            else:
                self._take_records()
            self._lines_before += len(self._lines)

    def _is_cut_short(self) -> bool:
        lines = [line for line in self._lines.texts(np.arange(len(self._lines))) if not _PREAMBLE.match(line)]
        if lines and (number := self._numbers.get(unescaped(lines[0]))) is not None:
            return len(lines) < 1 + 2 * (_NONCE.declared in lines[1:2]) + 3 * len(self._points[number].variables)
        return bool(lines and self._points) and self._lines.stops_in_mid_line

    def _take_records(self) -> None:
        firsts, sizes = self._lines.records
        names, places = self._lines.distinct(firsts)
        numbers = np.fromiter(map(self._numbers.get, names, repeat(_NOT_A_SAMPLE)), np.int64)[places]
        for record in np.flatnonzero(numbers == _NOT_A_SAMPLE).tolist():
            if (number := self._numbers.get(names[places[record]])) is None:
                number, skipped = self._unusual_record(int(firsts[record]), int(sizes[record]))
                firsts[record], sizes[record] = firsts[record] + skipped, sizes[record] - skipped
            numbers[record] = number
        shapes = numbers * (sizes.max(initial=0) + 1) + sizes
        order = np.argsort(shapes, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(shapes[order])) + 1):
            if len(group) and (point := int(numbers[group[0]])) != _NOT_A_SAMPLE:
                self._add_batch(self._points[point], firsts[group], int(sizes[group[0]]), group + self._position)
        self._position += len(firsts)

    def _unusual_record(self, first: int, size: int) -> tuple[int, int]:
        """If it is a sample after all, the number of its point, and the lines of comment before it."""
        lines = self._lines.texts(np.arange(first, first + size))
        skipped = next((place for place, line in enumerate(lines) if not _PREAMBLE.match(line)), size)
        name = lines[skipped] if skipped < size else b""
        if name.startswith(b"ppt "):
            try:
                self._points.append(program_point(lines[skipped:]))
            except ValueError as error:
                raise self._error(f"in this declaration, {error}", first + skipped) from None
            self._numbers[self._points[-1].name.encode()] = len(self._points) - 1
        elif name.startswith((b"DECLARE", b"VarComparability", b"decl-version")):
            raise self._error("only version 2.0 of Daikon's format can be read", first + skipped)
        elif unescaped(name) in self._numbers:
            return self._numbers.setdefault(name, self._numbers[unescaped(name)]), skipped
        elif name and name != b"ListImplementors":
            hint = "if the declarations are in a .decls file, give that with --dtrace too"
            shown = name[:80].decode(errors="replace")
            raise self._error(f"no program point {shown!r} is declared", first + skipped, hint)
        return _NOT_A_SAMPLE, 0

    def _add_batch(self, point: ProgramPoint, firsts: Column, size: int, positions: Column) -> None:
        has_nonce = size > 2 and self._lines.are(firsts[:1] + 1, _NONCE.declared)
        start = 3 if has_nonce else 1
        if size != start + 3 * len(point.variables):
            wanted = start + 3 * len(point.variables)
            raise self._error(f"this sample has {size} lines, but its declaration calls for {wanted}", firsts[0])
        nonces = self._column(_NONCE, firsts + 1) if has_nonce else np.zeros(len(firsts), np.int64)
        columns = {}
        for place, variable in enumerate(point.variables):
            if name := variable.name:  # `a[..]` follows `a`, and takes its place
                columns[name] = self._column(variable, firsts + start + 3 * place)
        self.batches.append(Batch(point, positions, nonces, columns))

    def _column(self, variable: Variable, names: Column) -> Column:
        """`names` are the lines that name the variable; the values follow them."""
        lines = self._lines
        if not lines.are(names, variable.declared):
            for line, text in zip(names, lines.texts(names), strict=True):
                if unescaped(text) != variable.declared:
                    raise self._error(f"expected the variable {variable.declared.decode()!r}", line)
        if variable.representation in ("int", "boolean") and (numbers := lines.integers(names + 1)) is not None:
            if variable.representation == "int":
                return numbers
            if numbers.min() >= 0 and numbers.max() <= 1:
                return numbers.astype(bool)
        texts, values = lines.texts(names + 1), {}
        for text in dict.fromkeys(texts):
            try:
                values[text] = variable.value(text)
            except ValueError:
                fault = f"{variable.declared.decode()} has the type {variable.representation}, but the value"
                raise self._error(f"{fault} {text.decode(errors='replace')!r}", names[texts.index(text)] + 1) from None
        return column_of(list(map(values.__getitem__, texts)))

    def _error(self, message: str, line: int, hint: str | None = None) -> DataError:
        return DataError(message, Location(self._file, self._lines_before + int(line) + 1), hint)
