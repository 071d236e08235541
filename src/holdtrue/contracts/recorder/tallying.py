"""The probe for checking: it sees every call, but reads only what the contracts need, and writes equal calls once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from sys import _getframe
from types import FrameType, FunctionType
from typing import Any
from weakref import ref

from .probes import UNRECORDED, Call, Probe
from .readers import UNSET, Expecting, Readers
from .rewriting import Rewritten
from .shared import Shared

Needs = Mapping[str, Sequence[str]]  # the variables of each class or function; "yield" stands for the values yielded

_MOST_TALLIES = 50_000


class Reader:
    """Reads the fields that the contracts need of one class's objects, and knows the calls that only return."""

    __slots__ = ("_expecting", "fields", "is_idle", "is_outermost", "kind", "read", "returns", "spare", "usual")

    def __init__(
        self, kind: str | None, fields: list[str], expecting: Expecting, is_outermost: bool, is_idle: bool
    ) -> None:
        self.kind, self.fields, self._expecting = kind, fields, expecting
        self.read = expecting(None)
        self.is_outermost = is_outermost
        self.is_idle = is_idle  # no contract is about such a call
        self.spare: list[Any] = []
        self.forget()

    def forget(self) -> None:
        self.returns: dict[object, list[Any]] = {}  # the tallies, by the fields before and after
        self.usual: tuple[object, list[Any]] = None, []  # the fields that calls have lately left alone, and their tally

    def expect(self, values: tuple[Any, ...], tally: list[Any]) -> None:
        self.read, self.usual = self._expecting(values), (values, tally)


class _Counter:
    """Stands in for an inner call of a function whose contracts only list exceptions. Most such calls just return."""

    __slots__ = ("_probe", "returns")

    def __init__(self, probe: TallyingProbe) -> None:
        self._probe, self.returns = probe, 0

    __enter__ = tuple

    def __exit__(self, raised: type[BaseException] | None, _error: object, _traceback: object) -> None:
        if raised is None and self.returns:
            self.returns += 1
            return
        try:
            self._probe.end_inner_call(_getframe(1), raised)
            self.returns += raised is None
        except Exception as error:  # noqa: BLE001 - the program must go on as if we were not here
            self._probe.report(error)


class TallyingProbe(Probe):
    def __init__(self, shared: Shared, function: FunctionType, rewritten: Rewritten, module: str, needs: Needs) -> None:
        super().__init__(shared, function, rewritten, module)
        self._needs, self._own = needs, needs.get(self._name, ())
        self._counter: _Counter | None = None
        self._values = values = Readers(shared.snapshots)
        self._given = [name for name in self._own if name.partition(".")[0] in self._parameters]
        self._read_given = values.reader(self._parameters, self._given) if self._given else None
        # The other arguments only serve to show the call. They are read when it is written, unless holding on to them
        # until then could keep them alive.
        self._holds_arguments = not (rewritten.drops_arguments or self._suspends)
        if not (self._suspends or self._name in needs):
            self.for_inner_calls = UNRECORDED
        elif self._holds_arguments and not self._own:
            self.for_inner_calls = self._counter = _Counter(self)
        self._result_names = [name for name in self._own if name.partition(".")[0] == "result"]
        self._read_result = values.reader(["result"], self._result_names)
        self.needs_result = bool(self._result_names) and not self._is_generator
        self.needs_frame = self.needs_result or self._suspends
        self._readers: tuple[dict[int, Reader], dict[int, Reader]] = {}, {}  # for inner and outermost calls
        self._is_initializer = rewritten.name.endswith(".__init__")  # there are no fields yet, which is slow to find
        needs_more = self._given or self.needs_result or self._is_initializer
        self.only_reads_fields = self._is_method and self._holds_arguments and not needs_more
        self._under_way, self._busy = shared.under_way, shared.busy
        self._classes: list[ref[type]] = []
        self._tallies: dict[object, list[Any]] = {}  # the calls that are not written yet, and the line of the first

    def begin(self, call: Call, instance: object, arguments: tuple[object, ...]) -> None:
        try:
            call.reader = reader = self._readers[call.alone][id(type(instance))]
        except KeyError:
            call.reader = reader = self._new_reader(type(instance), call.alone)
        if not reader.is_idle:
            call.before = () if self._is_initializer else reader.read(instance)
            call.arguments = self._read_given(*arguments) if self._read_given else ()
            if self._holds_arguments:
                call.shown = arguments
            else:
                call.shown = self._read_shown(*arguments)
                if self._suspends:
                    call.origin = self.shared.origin(_getframe(2).f_back)

    def note_yield(self, call: Call, value: object) -> None:
        if "yield" in self._own:
            key = call.arguments, (recorded := self._values.slowly(value))
            if key not in self._tallies:
                sample = [None, False, {}, self._arguments_of(call), None, recorded, None]
                self._open_tally(key, ["yield", self._name, call.origin, sample])

    def end(self, call: Call, instance: object, raised: type[BaseException] | None) -> None:
        reader = call.reader
        if reader.is_idle:
            reader.returns[()] = [0]  # a tally that is never written
            return
        before = call.before
        after = before if instance is None or not reader.fields else reader.read(instance)
        if self.needs_result:
            result = self._read_result(call.result) if raised is None else None
        else:
            result = (self._count_of(call),) if self._is_generator else None
        ending = raised and self.shared.snapshots.class_of(raised).key
        key = reader.kind, call.alone, before, call.arguments, after, result, ending, call.overlapped
        if tally := self._tallies.get(key):
            tally[0] += 1
        else:
            tally = self._open_tally(key, self._line(call, after, result, ending))
        if self.only_reads_fields and raised is None and call.alone is reader.is_outermost and not call.overlapped:
            reader.returns[before if after == before else (before, after)] = tally

    def _line(self, call: Call, after: Any, result: Any, ending: object) -> list[Any]:
        kind, fields, before = call.reader.kind, call.reader.fields, call.before
        named = self._values.named
        parts = {"result": result[0]} if self._is_generator else named(self._result_names, result) if result else {}
        sample = [
            kind,
            call.alone,
            named(fields, before),
            self._arguments_of(call),
            None if after == before else named(fields, after),
            parts.pop("result", None),
            ending,
            call.overlapped,
            parts,
        ]
        origin = call.origin if self._suspends else self.shared.origin(self._caller())
        return ["call", self._name, origin, sample]

    def end_inner_call(self, frame: FrameType, raised: type[BaseException] | None) -> None:
        """Only an exception is worth a look at the frame's locals, which keeps them alive until the frame goes."""
        values = frame.f_locals if raised else {}
        shown = self._read_shown(*(values.get(name, UNSET) for name in self._parameters))
        ending = raised and self.shared.snapshots.class_of(raised).key
        sample: list[object] = [None, False, {}, self._values.named(self._parameters, shown), None, None, ending]
        if tally := self._tallies.get(ending):
            tally[0] += 1
        else:
            self._open_tally(ending, ["call", self._name, self.shared.origin(frame.f_back), sample])

    def flush(self) -> None:
        super().flush()
        self._write_tallies()

    def forget(self) -> None:
        """A forked child must not count its parent's calls again."""
        self._tallies = {}
        self._forget_returns()
        if self._counter:
            self._counter.returns = 0

    def _forget_returns(self) -> None:
        for reader in [*self._readers[False].values(), *self._readers[True].values()]:
            reader.forget()

    def _read_shown(self, *arguments: object) -> list[Any]:
        return list(map(self._values.slowly, arguments))

    def _caller(self) -> FrameType | None:
        frame: FrameType | None = _getframe(1)
        while frame and frame.f_code is not self._probed:
            frame = frame.f_back
        return frame and frame.f_back

    def _arguments_of(self, call: Call) -> dict[str, Any]:
        shown = self._read_shown(*call.shown) if self._holds_arguments else call.shown
        found = self._values.named(self._parameters, shown)
        return found | self._values.named(self._given, call.arguments) if self._given else found

    def _open_tally(self, key: object, line: list[Any]) -> list[Any]:
        """The first call is written at once, so a crash loses only counts."""
        if len(self._tallies) >= _MOST_TALLIES:
            self._write_tallies()
        tally = self._tallies[key] = [0, self.shared.write(line)]
        return tally

    def _write_tallies(self) -> None:
        tallies, self._tallies = self._tallies, {}
        self._forget_returns()
        if self._counter and None in tallies:
            tallies[None][0] += self._counter.returns - 1
            self._counter.returns = 0
        for count, line in list(tallies.values()):
            if count:
                self.shared.journal.repeat(line, count)

    def _new_reader(self, kind: type, is_outermost: bool) -> Reader:
        readers, key = self._readers[is_outermost], id(kind)
        if not self._is_method:
            readers[key] = Reader(None, [], lambda _: lambda _: (), is_outermost, False)
            return readers[key]
        layout = self.shared.snapshots.class_of(kind)
        classes = [name for name in layout.lineage if name in self._needs and is_outermost]
        wanted = [*self._own, *(variable for name in classes for variable in self._needs[name])]
        fields = list(dict.fromkeys(name.removeprefix("self.") for name in wanted if name.startswith("self.")))
        is_idle = not (classes or self._name in self._needs)
        readers[key] = Reader(layout.key, fields, self._values.field_reader(kind, fields), is_outermost, is_idle)
        self._classes.append(ref(kind, lambda _: readers.pop(key, None)))
        return readers[key]
