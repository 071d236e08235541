"""What the rewritten functions call. A probe keeps no frame or object of the program, and raises no error."""

from __future__ import annotations

import os
import weakref
from _thread import get_ident
from contextlib import AbstractContextManager, nullcontext
from sys import _getframe
from types import CodeType, FrameType, FunctionType
from typing import Any

from .journal import Journal
from .layouts import layout_of, qualified_name
from .rewriting import Rewritten
from .snapshots import Snapshots

CURRENT_TEST = "PYTEST_CURRENT_TEST"
_read_environment = os.environ.get  # bound now, like the imported functions, since test suites replace it
_UNRECORDED = nullcontext()
_SUSPENDS = 0x20 | 0x80 | 0x200  # the flags of generators, coroutines and asynchronous generators
# One long test must not hide all later ones. So it gets a part of the budget, and any test gets a few calls.
_PARTS_OF_A_BUDGET, _FEWEST_CALLS_IN_A_TEST = 10, 20
_FRAMES_SEARCHED = 12  # a method's calls of its own object pass through a few decorators or mixins at most


class _Call:
    __slots__ = ("alone", "arguments", "before", "origin", "result", "thread")

    def __init__(self, origin: str, thread: int) -> None:
        self.origin, self.thread = origin, thread
        self.alone = True  # no other call on the object is under way, so its invariants should hold
        self.before: dict[str, Any] = {}
        self.arguments: dict[str, Any] = {}
        self.result: Any = None


class _Leaving:
    """Only the function's own frame holds it, so the instance lives no longer than it would."""

    __slots__ = ("_instance", "_probe")

    def __init__(self, probe: Probe, instance: object) -> None:
        self._probe, self._instance = probe, instance

    def __enter__(self) -> None:
        pass

    def __exit__(self, raised: type[BaseException] | None, _error: object, _traceback: object) -> None:
        self._probe.leave(self._instance, _getframe(1), raised)


class Shared:
    """What the probes of one process have in common."""

    def __init__(self, journal: Journal, snapshots: Snapshots, budget: int) -> None:
        self.journal, self.snapshots, self.budget = journal, snapshots, budget
        self.pending: dict[int, _Call] = {}  # by the id of the frame
        self.under_way: dict[int, list[_Call]] = {}  # by the id of the object
        self.unannounced: dict[int, str] = {}  # the classes of methods that run without being in `under_way`, by code
        self.resting: list[Probe] = []
        self.busy: set[int] = set()  # threads inside a probe, which may itself use a watched module
        self._classes: set[str] = set()
        self.test = _read_environment(CURRENT_TEST)  # a recording inside one test has the whole budget
        self._problems: set[str] = set()

    def origin(self, caller: FrameType | None) -> str:
        test = _read_environment(CURRENT_TEST)
        if test is None:
            return f"{caller.f_code.co_filename}:{caller.f_lineno}" if caller else ""
        if test != self.test:
            self.test = test
            while self.resting:
                self.resting.pop().switch_on()
        return test.removesuffix(" (call)")

    def class_of(self, instance: object) -> str:
        layout = layout_of(type(instance))
        if layout.name not in self._classes:
            self._classes.add(layout.name)
            self.journal.write(["class", layout.name, layout.lineage])
        return layout.name

    def is_inside_method(self, instance: object, frame: FrameType | None) -> bool:
        """Without reading the frames' locals, a method of the same class counts as one on the same object."""
        unannounced, lineage = self.unannounced, layout_of(type(instance)).lineage
        for _ in range(_FRAMES_SEARCHED if unannounced else 0):
            if frame is None:
                break
            if (owner := unannounced.get(id(frame.f_code))) and owner in lineage:
                return True
            frame = frame.f_back
        return False

    def report(self, problem: str) -> None:
        if problem not in self._problems:
            try:
                self.journal.write(["warning", problem])
                self._problems.add(problem)
            except (OSError, RecursionError):
                return


class Probe:
    def __init__(self, shared: Shared, function: FunctionType, rewritten: Rewritten, module: str) -> None:
        self._shared = shared
        self._function = weakref.ref(function)
        self._name = f"{module}:{rewritten.name}"
        self._parameters, self._is_method = rewritten.parameters, rewritten.is_method
        self._plain, self._probed = function.__code__, rewritten.bound_to(self)
        self._announces = self._is_method and not self._plain.co_flags & _SUSPENDS
        self._calls, self._limit = 0, shared.budget
        self._test = shared.test
        self._has_rested = False
        if self._is_method and not self._announces:
            self._mark_unannounced(self._probed)

    def switch_on(self) -> None:
        self._swap(self._plain, self._probed)

    def switch_off(self) -> None:
        self._swap(self._probed, self._plain)

    def enter(self, instance: object, arguments: tuple[object, ...]) -> AbstractContextManager[None, None]:
        shared, thread = self._shared, get_ident()
        if thread in shared.busy:
            return _UNRECORDED
        frame = _getframe(1)
        try:
            shared.busy.add(thread)
            call = shared.pending[id(frame)] = _Call(shared.origin(frame.f_back), thread)
            if self._is_method:
                self._meet(call, instance, frame)
                call.before = shared.snapshots.fields(instance)
            call.arguments = dict(zip(self._parameters, map(shared.snapshots.value, arguments), strict=True))
            if shared.budget:
                self._spend()
            return _Leaving(self, instance)
        except BaseException as error:
            try:
                self._forget(frame, instance)
                if isinstance(error, Exception):
                    shared.report(f"some calls of {self._name} could not be recorded: {type(error).__name__}")
            except RecursionError:
                pass  # the function itself may still have room
            if isinstance(error, Exception):
                return _UNRECORDED
            raise
        finally:
            shared.busy.discard(thread)

    def returning(self, result: object) -> object:
        if call := self._shared.pending.get(id(_getframe(1))):
            try:
                call.result = self._shared.snapshots.value(result)
            except (RecursionError, RuntimeError):  # the second, if another thread resizes it
                call.result = ["object", "builtins:object"]
        return result

    def leave(self, instance: object, frame: FrameType, raised: type[BaseException] | None) -> None:
        shared, thread = self._shared, get_ident()
        if thread in shared.busy:
            self._forget(frame, instance)
            return
        try:
            try:
                shared.busy.add(thread)
                after = shared.snapshots.fields(instance) if self._is_method else {}
            finally:
                call = self._forget(frame, instance)
            if call and raised is not GeneratorExit:
                kind = shared.class_of(instance) if self._is_method else None
                sample = [
                    kind,
                    call.alone,
                    call.before,
                    call.arguments,
                    None if after == call.before else after,
                    call.result,
                    None if raised is None else qualified_name(raised),
                ]
                shared.journal.write(["call", self._name, call.origin, sample])
        except Exception as error:  # noqa: BLE001 - the program must go on as if we were not here
            shared.report(f"some calls of {self._name} could not be recorded: {type(error).__name__}")
        finally:
            shared.busy.discard(thread)

    def _meet(self, call: _Call, instance: object, frame: FrameType) -> None:
        under_way = self._shared.under_way
        others = under_way.setdefault(id(instance), []) if self._announces else under_way.get(id(instance), [])
        if self._announces:
            others.append(call)
        for other in others:
            if other is not call:
                call.alone = False
                if other.thread == call.thread:
                    return
                other.alone = False
        call.alone = call.alone and not self._shared.is_inside_method(instance, frame.f_back)

    def _forget(self, frame: FrameType, instance: object) -> _Call | None:
        call = self._shared.pending.pop(id(frame), None)
        others = self._shared.under_way.get(id(instance), [])
        if call in others:
            others.remove(call)
            if not others:
                self._shared.under_way.pop(id(instance), None)
        return call

    def _spend(self) -> None:
        budget = self._shared.budget
        if self._test != self._shared.test:
            self._test = self._shared.test
            share = min(budget // _PARTS_OF_A_BUDGET, budget - self._calls)
            self._limit = self._calls + max(share, min(_FEWEST_CALLS_IN_A_TEST, budget))
        self._calls += 1
        if self._calls == self._limit:
            self._rest()

    def _rest(self) -> None:
        """With its own code back, a function that has spent its budget costs nothing."""
        self.switch_off()
        self._shared.resting.append(self)
        if not self._has_rested:
            self._has_rested = True
            self._shared.journal.write(["spent", self._name])
            if self._is_method:
                self._mark_unannounced(self._plain)

    def _mark_unannounced(self, code: CodeType) -> None:
        owner = self._name.removesuffix(".setter").removesuffix(".deleter").rpartition(".")[0]
        self._shared.unannounced[id(code)] = owner

    def _swap(self, old: CodeType, new: CodeType) -> None:
        if (function := self._function()) and function.__code__ is old:
            function.__code__ = new
