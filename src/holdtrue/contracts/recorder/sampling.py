"""The probe for learning: it writes whole calls, until the function's budget is spent."""

from __future__ import annotations

from sys import _getframe
from types import FunctionType
from typing import Any

from .probes import Call, Probe
from .rewriting import Rewritten
from .shared import Shared

# One long test must not hide all later ones. So it gets a part of the budget, and any test gets a few calls.
_PARTS_OF_A_BUDGET, _FEWEST_CALLS_IN_A_TEST = 10, 20


class SamplingProbe(Probe):
    def __init__(self, shared: Shared, function: FunctionType, rewritten: Rewritten, module: str, budget: int) -> None:
        super().__init__(shared, function, rewritten, module)
        self._budget, self._limit = budget, budget
        self._calls = self._yields = 0
        self._test = shared.test
        self._is_spent = False
        self._used = frozenset(self._plain.co_names)

    def begin(self, call: Call, instance: object, arguments: tuple[object, ...]) -> None:
        snapshots = self.shared.snapshots
        call.origin = self.shared.origin(_getframe(2).f_back)
        call.reader = snapshots.class_of(type(instance)).key if self._is_method else None
        call.before = snapshots.fields(instance) if self._is_method else {}
        call.arguments = snapshots.named(dict(zip(self._parameters, arguments, strict=True)), self._used)
        if self._budget:
            self._spend()

    def note_yield(self, call: Call, value: object) -> None:
        self._yields += 1
        if self._budget and self._yields > self._budget and call.yields > _FEWEST_CALLS_IN_A_TEST:
            self._note_spent()
        else:
            sample: list[object] = [None, False, {}, call.arguments, None, self.shared.snapshots.value(value), None]
            self.shared.write(["yield", self._name, call.origin, sample])

    def end(self, call: Call, instance: object, raised: type[BaseException] | None) -> None:
        snapshots = self.shared.snapshots
        after = snapshots.fields(instance) if instance is not None else call.before
        if self._is_generator:
            parts: dict[str, Any] = {"result": self._count_of(call)}
        else:
            parts = {} if raised or call.result is None else snapshots.named({"result": call.result}, None)
        sample = [
            call.reader,
            call.alone,
            call.before,
            call.arguments,
            None if after == call.before else after,
            parts.pop("result", None),
            raised and snapshots.class_of(raised).key,
            *((call.overlapped, parts) if call.overlapped or parts else ()),
        ]
        self.shared.write(["call", self._name, call.origin, sample])

    def _spend(self) -> None:
        if self._test != self.shared.test:
            self._test = self.shared.test
            share = min(self._budget // _PARTS_OF_A_BUDGET, self._budget - self._calls)
            self._limit = self._calls + max(share, min(_FEWEST_CALLS_IN_A_TEST, self._budget))
        self._calls += 1
        if self._calls == self._limit:  # with its own code back, the function costs nothing
            self.switch_off()
            self.shared.resting.append(self)
            self._note_spent()
            if self._is_method:
                owner = self._name.removesuffix(".setter").removesuffix(".deleter").rpartition(".")[0]
                self.shared.unannounced[id(self._plain)] = owner

    def _note_spent(self) -> None:
        if not self._is_spent:
            self._is_spent = True
            self.shared.write(["spent", self._name])
