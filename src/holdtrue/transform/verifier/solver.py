"""The calls of Z3. Each has a context of its own, so threads share nothing, and Z3 works without the GIL."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, Literal

import z3

from holdtrue.transform.encoding.logic import Symbol
from holdtrue.transform.encoding.smtlib import SORTS
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.encoding.work import Work
from holdtrue.transform.models.metamodel import Attribute, Class
from holdtrue.transform.models.numbers import to_double
from holdtrue.transform.models.records import SavedElement

Reply = Literal["sat", "unsat", "unknown"]

_POLL_SECONDS = 0.05
# Z3 counts its own steps, the same on every machine.
_STEPS_PER_SECOND = 3_000_000
# Some of its work on strings goes uncounted. So its processor time has a limit too, this many times as long.
_OVERRUN, _LEAST_SECONDS = 10, 5

# Each context allocates about 20 MB, which glibc would return to the system and fault in again for the next one.
# It keeps twice as much as the largest block that was ever freed, up to a block of 32 MB (see `man mallopt`).
bytes(30 << 20)


def _check(solver: Any, work: Work, is_cancelled: Callable[[], bool]) -> Reply:
    """A thread that is inside Z3 hears no Ctrl-C, so another one goes in."""
    if work.left <= 0:
        return "unknown"
    solver.set(rlimit=max(round(min(work.left * _STEPS_PER_SECOND, 2**32 - 1)), 1), ctrl_c=False)
    most_seconds = _LEAST_SECONDS + _OVERRUN * work.left
    with ThreadPoolExecutor(1) as thread:
        clock = thread.submit(_clock_of_this_thread).result()
        checking, start = thread.submit(solver.check), clock()
        try:
            while not checking.done() and not is_cancelled() and clock() - start < most_seconds:
                wait([checking], _POLL_SECONDS)
        finally:
            was_stopped = not checking.done()
            while not checking.done():  # Z3 forgets an interrupt that comes before it starts
                solver.ctx.interrupt()
                wait([checking], _POLL_SECONDS)
    result, statistics = checking.result(), solver.statistics()
    steps = statistics.get_key_value("rlimit count") if "rlimit count" in statistics.keys() else 0  # noqa: SIM118
    work.spend(work.left if was_stopped else steps / _STEPS_PER_SECOND)
    return "unsat" if result == z3.unsat else "sat" if result == z3.sat else "unknown"


def _clock_of_this_thread() -> Callable[[], float]:
    if hasattr(time, "pthread_getcpuclockid"):
        return partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    return time.monotonic


def is_unsatisfiable(text: str, work: Work, is_cancelled: Callable[[], bool], *, is_thorough: bool = True) -> bool:
    """Whether that was proved, for models of every size. Unless `is_thorough`, Z3 gives up once no axiom matches."""
    context = z3.Context()
    solver = z3.SimpleSolver(ctx=context)
    solver.set(mbqi=is_thorough)
    solver.add(z3.parse_smt2_string(text, ctx=context))  # unlike from_string, it raises on an error
    return _check(solver, work, is_cancelled) == "unsat"


def find(
    text: str, object_names: list[str], theory: SourceTheory, work: Work, is_cancelled: Callable[[], bool]
) -> list[SavedElement] | Reply:
    """Source models made of these objects, or why there are none."""
    context = z3.Context()
    sort, objects = z3.EnumSort("Object", object_names, ctx=context)
    solver = z3.SimpleSolver(ctx=context)
    solver.set(relevancy=0)  # it only pays with quantifiers
    solver.add(z3.parse_smt2_string(text, sorts={"Object": sort}, ctx=context))
    reply = _check(solver, work, is_cancelled)
    return _Reading(solver.model(), objects, theory).records() if reply == "sat" else reply


class _Reading:
    def __init__(self, model: Any, objects: list[Any], theory: SourceTheory) -> None:
        self._model, self._objects, self._theory = model, objects, theory
        self._sorts = {"Object": objects[0].sort(), "Bool": z3.BoolSort(model.ctx), "Int": z3.IntSort(model.ctx)}
        self._sorts |= {"Real": z3.RealSort(model.ctx), "String": z3.StringSort(model.ctx)}
        kinds = ((each, self._value(theory.kind, each).as_long()) for each in objects)
        self._elements = [(each, theory.classes[kind]) for each, kind in kinds if 0 <= kind < len(theory.classes)]
        self._elements.sort(key=lambda element: self._value(theory.position, element[0]).as_long())

    def records(self) -> list[SavedElement]:
        return [self._record(each, cls) for each, cls in self._elements]

    def _value(self, symbol: Symbol, *arguments: Any) -> Any:
        function = z3.Function(symbol.name, *(self._sorts[SORTS[sort]] for sort in (*symbol.parameters, symbol.result)))
        return self._model.eval(function(*arguments), model_completion=True)

    def _record(self, owner: Any, cls: Class) -> SavedElement:
        model = list(self._theory.models.values()).index(cls.metamodel)
        if self._theory.has_choice(cls.metamodel):
            model = self._value(self._theory.model, owner).as_long()
        record = SavedElement(cls.full_name, {}, {}, model)
        for name, feature in cls.stored.items():
            if (stored := self._theory.storage.get(feature)) is None:
                continue
            places = [(owner, other) for other in self._objects] if feature.many else [(owner,)]
            filled = (at for at in places if stored.present is None or z3.is_true(self._value(stored.present, *at)))
            found = [self._value(stored.value, *at) if stored.value else at[-1] for at in filled]
            if isinstance(feature, Attribute):
                record.values[name] = list(map(_spelt, found))
            else:
                record.links[name] = [
                    index
                    for index, (other, other_class) in enumerate(self._elements)
                    if other_class in feature.type.concrete and any(map(other.eq, found))
                ]
        return record


def _spelt(value: Any) -> str:
    if z3.is_string_value(value):
        return re.sub(r"\\u\{(\w+)\}", lambda escape: chr(int(escape[1], 16)), value.as_string())
    if z3.is_rational_value(value):
        return str(to_double(value.as_fraction()))
    return str(value).lower()
