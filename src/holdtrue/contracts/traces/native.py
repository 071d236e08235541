"""Our own traces: JSON Lines, described in docs/contracts-reference.md."""

from __future__ import annotations

import keyword
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from holdtrue.contracts.language.expressions import is_result
from holdtrue.contracts.language.values import MISSING, Class, Member, Opaque, Sized
from holdtrue.contracts.traces.columns import column_of, objects
from holdtrue.contracts.traces.trace import Calls, Routine, Samples, Trace, exception_name
from holdtrue.contracts.traces.writing import VERSION
from holdtrue.core import DataError, Location, lines_of

_Scalar: TypeAlias = int | float | bool | str | None
_NAMED: dict[str, Callable[[str], object]] = {
    "int": partial(int, base=16),
    "float": float,
    "bool": "True".__eq__,
}
_CONTAINERS = {
    f"builtins:{name}" for name in ("str", "bytes", "bytearray", "list", "tuple", "dict", "set", "frozenset")
}
_BUILT_IN = (*sorted(_CONTAINERS), *(f"builtins:{name}" for name in ("bool", "int", "float", "memoryview")))
_UNFINISHED = ("GeneratorExit", "CancelledError", "KeyboardInterrupt")  # the caller gave up; the function did not fail
_MOST_CASES = 3
_FAILURES_IN_VERSION_1 = ("the command ", "the block raised ")
_COPIED = {kind.__name__: kind for kind in (list, tuple, deque, set, frozenset)}


class _Boxed(msgspec.Struct, array_like=True, gc=False):
    kind: str
    detail: int | str
    items: list[_Scalar] | None = None
    truth: bool | None = None  # of an Enum's member


_Value: TypeAlias = _Scalar | _Boxed


class _Sample(msgspec.Struct, array_like=True, gc=False):
    kind: str | None
    alone: bool
    before: dict[str, _Value]
    arguments: dict[str, _Value]
    after: dict[str, _Value] | None  # None if it equals `before`
    result: _Value
    raised: str | None
    overlapped: bool = False
    parts: dict[str, _Value] = {}  # of the result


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
    count: int = 1


class _Yield(_Line, tag="yield"):
    origin: str
    sample: msgspec.Raw
    count: int = 1


class _Spent(_Line, tag="spent"):
    pass


class _Warning(_Line, tag="warning"):
    pass


class _Failed(_Line, tag="failed"):
    pass


class _End(_Line, tag="end"):
    pass


_decode_line = msgspec.json.Decoder(
    _Module | _Tables | _Class | _Function | _Call | _Yield | _Spent | _Warning | _Failed | _End
).decode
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
    tests: int = 0  # a bit for each test


class _Reader:
    def __init__(self) -> None:
        self._trace = Trace()
        self._tallies: dict[str, dict[bytes, _Tally]] = defaultdict(dict)
        self._yields: dict[str, dict[bytes, _Tally]] = defaultdict(dict)
        self._bits: dict[str, int] = {}  # by origin
        self._tests: dict[str, int] = {}  # the place of each bit
        self._cases: dict[str, dict[str, int]] = defaultdict(dict)
        self._classes: dict[str, dict[str, str]] = {}  # what each module calls the classes that it can name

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
            self._trace.fail(f"{file} is cut short; the calls before the cut were read")

    def finished(self) -> Trace:
        trace = self._trace
        for key, routine in trace.routines.items():
            if calls := self._tallies.get(key):
                routine.calls = _calls(routine, list(calls.values()), MISSING if routine.is_generator else None)
            if yields := self._yields.get(key):
                routine.yields = _calls(routine, list(yields.values()), None)
        families = defaultdict(set, {"builtins:int": {"builtins:bool"}})
        for key, lineage in trace.lineages.items():
            for ancestor in lineage:
                families[ancestor].add(key)
        for module, classes in self._classes.items():
            for name, key in ({key.partition(":")[2]: key for key in _BUILT_IN} | classes).items():
                is_container = not _CONTAINERS.isdisjoint(trace.lineages.get(key, [])[1:])
                is_container |= key.startswith("collections:")
                trace.constants[module].setdefault(name, Class(key, frozenset({key, *families[key]}), is_container))
        trace.tests = len(self._tests)
        return trace

    def _bit(self, origin: str) -> int:
        """A test counts once however many classes inherit it, and a few times at most whatever its parameters."""
        test, _, parameters = origin.removesuffix(" (setup)").removesuffix(" (teardown)").partition("[")
        _, is_test, name = test.rpartition("::")
        cases = self._cases[name]
        name += f" {cases.setdefault(parameters, len(cases) % _MOST_CASES)}"
        self._bits[origin] = 1 << self._tests.setdefault(name, len(self._tests)) if is_test else 0
        return self._bits[origin]

    def _take(self, line: _Line) -> None:
        if type(line) is _Call or type(line) is _Yield:  # nearly all lines, and `match` is slow
            if not 0 < line.count < 1 << 48:
                raise ValueError(f"it stands for {line.count} calls")
            tallies, key = (self._tallies if type(line) is _Call else self._yields)[line.subject], bytes(line.sample)
            if (tally := tallies.get(key)) is None:
                tally = tallies[key] = _Tally(_unboxed_sample(_decode_sample(key)), line.origin)
            tally.count += line.count
            tally.tests |= self._bits[line.origin] if line.origin in self._bits else self._bit(line.origin)
            return
        match line:
            case _Function():
                self._declare(line)
            case _Module(name, constants):
                values = {constant: _unboxed(value) for constant, value in constants.items() if _is_name(constant)}
                self._trace.constants[name] = {name: v for name, v in values.items() if not isinstance(v, Opaque)}
                boxed = ((constant, value) for constant, value in constants.items() if isinstance(value, _Boxed))
                self._classes[name] = {constant: str(v.detail) for constant, v in boxed if v.kind == "class"}
            case _Tables(name, sources):
                self._trace.tables[name] = sources
            case _Class(name, lineage):
                self._trace.lineages[name] = lineage
            case _Spent(function):
                self._trace.spent.add(function)
            case _Failed(text):
                self._trace.fail(text)
            case _Warning(text) if text.startswith(_FAILURES_IN_VERSION_1):
                self._trace.fail(text)
            case _Warning(text):
                self._trace.warn(text)

    def _declare(self, line: _Function) -> None:
        known = self._trace.routines.get(line.subject)
        if known and known.source != line.source:
            self._trace.warn(f"the traces hold different versions of {line.subject}")
        module, _, name = line.subject.partition(":")
        place = Location(_relative(line.file), line.line)
        routine = Routine(module, name, place, line.is_method, line.source, is_generator=line.is_generator)
        self._trace.routines[line.subject] = routine


def _check_header(line: bytes, file: str) -> None:
    try:
        version = msgspec.json.decode(line, type=_Header).version
    except (msgspec.DecodeError, ValueError, RecursionError):
        hint = "`holdtrue contracts record` writes traces; a trace of Daikon's needs --dtrace"
        raise DataError("this is not a trace", Location(file, 1), hint) from None
    if not 1 <= version <= VERSION:
        raise DataError(f"this trace has version {version}, not {VERSION}", Location(file, 1), "upgrade holdtrue")


def _is_name(text: str) -> bool:
    """Whether a contract could spell it. An enum's member may be called anything."""
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))


def _relative(place: str) -> str:
    return place.removeprefix(f"{Path.cwd()}/")


def _unboxed_sample(sample: _Sample) -> _Sample:
    for values in (sample.before, sample.arguments, sample.after or {}, sample.parts):
        for name, value in values.items():
            if type(value) is _Boxed:
                values[name] = _unboxed(value)
    sample.result = _unboxed(sample.result)
    return sample


def _unboxed(value: _Value) -> Any:
    if not isinstance(value, _Boxed):
        return value
    kind, detail, items = value.kind, value.detail, value.items
    if isinstance(detail, str):
        if kind == "enum":
            return Member(detail, items[0] if items else None, value.truth)
        return _NAMED.get(kind, Opaque)(detail)
    return Sized(kind, detail, items) if items is None or kind not in _COPIED else _COPIED[kind](items)


def _calls(routine: Routine, tallies: list[_Tally], no_result: object) -> Calls:
    samples = [tally.sample for tally in tallies]
    columns = dict(_columns("old(self.{})", [sample.before for sample in samples]))
    if routine.point().is_constructor:
        columns.clear()
    columns |= {name: c for name, c in _columns("{}", [s.arguments for s in samples]) if not is_result(name)}
    columns |= _columns("self.{}", [s.before if s.after is None else s.after for s in samples])
    columns["result"] = column_of([no_result if sample.result is None else sample.result for sample in samples])
    columns |= {name: c for name, c in _columns("{}", [sample.parts for sample in samples]) if is_result(name)}
    counts = np.array([tally.count for tally in tallies])
    places = {origin: _relative(origin) for origin in {tally.origin for tally in tallies}}
    unfinished = np.array([exception_name(sample.raised or "") in _UNFINISHED for sample in samples])
    return Calls(
        Samples(columns, counts, objects(tally.tests for tally in tallies)),
        origins=objects(places[tally.origin] for tally in tallies),
        raised=np.where(unfinished, np.array(None), objects(sample.raised for sample in samples)),
        classes=objects(sample.kind for sample in samples),
        alone=np.array([sample.alone for sample in samples]),
        overlapped=np.array([sample.overlapped for sample in samples]),
        unfinished=unfinished,
    )


def _columns(spelling: str, records: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name in dict.fromkeys(chain.from_iterable(records)):
        is_dunder = any(part.startswith("__") and part.endswith("__") for part in name.split("."))
        if _is_name(name) and not is_dunder:
            yield spelling.format(name), column_of([record.get(name, MISSING) for record in records])
