"""Our own traces: JSON Lines, described in docs/contracts-reference.md."""

from __future__ import annotations

import keyword
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from holdtrue.contracts.language.values import MISSING, Member, Opaque, Sized
from holdtrue.contracts.traces.columns import column_of, objects
from holdtrue.contracts.traces.trace import Calls, Routine, Samples, Trace
from holdtrue.contracts.traces.writing import VERSION
from holdtrue.core import DataError, Location, lines_of

_Scalar: TypeAlias = int | float | bool | str | None
_NAMED: dict[str, Callable[[str], object]] = {"int": partial(int, base=16), "float": float, "enum": Member}
_COPIED = {kind.__name__: kind for kind in (list, tuple, deque, set, frozenset)}


class _Boxed(msgspec.Struct, array_like=True, gc=False):
    kind: str
    detail: int | str
    items: list[_Scalar] | None = None


_Value: TypeAlias = _Scalar | _Boxed


class _Sample(msgspec.Struct, array_like=True, gc=False):
    kind: str | None
    alone: bool
    before: dict[str, _Value]
    arguments: dict[str, _Value]
    after: dict[str, _Value] | None  # None if it equals `before`
    result: _Value
    raised: str | None


class _Header(msgspec.Struct):
    holdtrue: Literal["trace"]
    version: int


class _Line(msgspec.Struct, array_like=True, gc=False):
    subject: str


class _Module(_Line, tag="module"):
    constants: dict[str, _Value]


class _Tables(_Line, tag="tables"):
    sources: dict[str, str]


class _Class(_Line, tag="class"):
    lineage: list[str]


class _Function(_Line, tag="function"):
    file: str
    line: int | None
    is_method: bool
    is_generator: bool
    source: str


class _Call(_Line, tag="call"):
    origin: str
    sample: msgspec.Raw  # decoded once for all equal calls


class _Spent(_Line, tag="spent"):
    pass


class _Warning(_Line, tag="warning"):
    pass


class _End(_Line, tag="end"):
    pass


_decode_line = msgspec.json.Decoder(_Module | _Tables | _Class | _Function | _Call | _Spent | _Warning | _End).decode
_decode_sample = msgspec.json.Decoder(_Sample).decode


def read_traces(files: Iterable[Path]) -> Trace:
    reader = _Reader()
    for file in files:
        reader.read(lines_of(str(file)), str(file))
    return reader.finished()


class _Tally(msgspec.Struct, gc=False):
    sample: _Sample
    origin: str
    count: int = 0


class _Reader:
    def __init__(self) -> None:
        self._trace = Trace()
        self._generators: set[str] = set()
        self._tallies: dict[str, dict[bytes, _Tally]] = defaultdict(dict)

    def read(self, lines: Iterator[bytes], file: str) -> None:
        _check_header(next(lines, b""), file)
        last: _Line | None = None
        for number, line in enumerate(lines, 2):
            if line.isspace() or line.startswith(b'{"holdtrue"'):  # `cat` merges traces too
                continue
            try:
                self._take(last := _decode_line(line))
            except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
                if line.endswith(b"\n"):
                    raise DataError(f"this is not a line of a trace: {error}", Location(file, number)) from None
        if not isinstance(last, _End):
            self._trace.warn(f"{file} is cut short; the calls before the cut were read")

    def finished(self) -> Trace:
        for key, tallies in self._tallies.items():
            if routine := self._trace.routines.get(key):
                routine.calls = _calls(routine, list(tallies.values()), has_result=key not in self._generators)
        return self._trace

    def _take(self, line: _Line) -> None:
        match line:
            case _Call(function, origin, raw):
                tallies, key = self._tallies[function], bytes(raw)
                if (tally := tallies.get(key)) is None:
                    tally = tallies[key] = _Tally(_unboxed_sample(_decode_sample(key)), origin)
                tally.count += 1
            case _Function():
                self._declare(line)
            case _Module(name, constants):
                values = {constant: _unboxed(value) for constant, value in constants.items() if _is_name(constant)}
                self._trace.constants[name] = {name: v for name, v in values.items() if not isinstance(v, Opaque)}
            case _Tables(name, sources):
                self._trace.tables[name] = sources
            case _Class(name, lineage):
                self._trace.lineages[name] = lineage
            case _Spent(function):
                self._trace.spent.add(function)
            case _Warning(text):
                self._trace.warn(text)

    def _declare(self, line: _Function) -> None:
        known = self._trace.routines.get(line.subject)
        if known and known.source != line.source:
            self._trace.warn(f"the traces hold different versions of {line.subject}")
        module, _, name = line.subject.partition(":")
        place = Location(_relative(line.file), line.line)
        self._trace.routines[line.subject] = Routine(module, name, place, line.is_method, line.source)
        if line.is_generator:
            self._generators.add(line.subject)


def _check_header(line: bytes, file: str) -> None:
    try:
        version = msgspec.json.decode(line, type=_Header).version
    except (msgspec.DecodeError, ValueError, RecursionError):
        hint = "`holdtrue contracts record` writes traces; a trace of Daikon's needs --dtrace"
        raise DataError("this is not a trace", Location(file, 1), hint) from None
    if version != VERSION:
        raise DataError(f"this trace has version {version}, not {VERSION}", Location(file, 1), "upgrade holdtrue")


def _is_name(text: str) -> bool:
    """Whether a contract could spell it. An enum's member may be called anything."""
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))


def _relative(place: str) -> str:
    return place.removeprefix(f"{Path.cwd()}/")


def _unboxed_sample(sample: _Sample) -> _Sample:
    for values in (sample.before, sample.arguments, sample.after or {}):
        values.update({name: _unboxed(value) for name, value in values.items() if type(value) is _Boxed})
    sample.result = _unboxed(sample.result)
    return sample


def _unboxed(value: _Value) -> Any:
    if not isinstance(value, _Boxed):
        return value
    kind, detail, items = value.kind, value.detail, value.items
    if isinstance(detail, str):
        return _NAMED.get(kind, Opaque)(detail)
    return _COPIED[kind](items) if kind in _COPIED and items is not None else Sized(kind, detail, items)


def _calls(routine: Routine, tallies: list[_Tally], has_result: bool) -> Calls:
    samples = [tally.sample for tally in tallies]
    columns = dict(_columns("old(self.{})", [sample.before for sample in samples]))
    if routine.point().is_constructor:
        columns.clear()
    columns |= {name: c for name, c in _columns("{}", [s.arguments for s in samples]) if name != "result"}
    columns |= _columns("self.{}", [s.before if s.after is None else s.after for s in samples])
    if has_result:
        columns["result"] = column_of([sample.result for sample in samples])
    counts = np.array([tally.count for tally in tallies])
    places = {origin: _relative(origin) for origin in {tally.origin for tally in tallies}}
    return Calls(
        Samples(columns, counts),
        origins=objects(places[tally.origin] for tally in tallies),
        raised=objects(sample.raised for sample in samples),
        classes=objects(sample.kind for sample in samples),
        alone=np.array([sample.alone for sample in samples]),
    )


def _columns(spelling: str, records: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name in dict.fromkeys(name for record in records for name in record):
        is_dunder = name.startswith("__") and name.endswith("__")
        if "." not in name and _is_name(name) and not is_dunder:
            yield spelling.format(name), column_of([record.get(name, MISSING) for record in records])
