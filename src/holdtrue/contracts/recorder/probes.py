"""What the rewritten functions call. A probe keeps no frame or object of the program, and raises no error.

It runs for every call, so it spells out some steps that a helper would do more slowly.
"""

from __future__ import annotations

import weakref
from _thread import get_ident
from abc import ABC, abstractmethod
from sys import _getframe
from types import CodeType, FrameType, FunctionType
from typing import Any

from .rewriting import Rewritten
from .shared import FRAMES_SEARCHED, Shared

YIELDS = 0x20 | 0x200  # the flags of generators and asynchronous generators
_SUSPENDS = YIELDS | 0x80  # and of coroutines


class _Unrecorded:
    """Built-ins that take these arguments, and return something false, are faster than methods."""

    __enter__ = tuple
    __exit__ = "".format


UNRECORDED = _Unrecorded()


class Call:
    """A call that is under way. The function's `with` statement ends it."""

    __slots__ = (
        *("alone", "company", "frame", "instance", "overlapped", "probe", "suspends", "thread", "yields"),
        *("arguments", "before", "origin", "reader", "result", "shown"),
    )
    alone: bool  # no other call on the object is running, so its invariants should hold
    overlapped: bool  # a call that this one did not make used the object before this one ended
    suspends: bool
    frame: int  # its id, or 0 unless the call is in `pending`
    company: list[Call] | None  # the calls on the same object, this one among them
    probe: Probe
    instance: object
    thread: int
    yields: int
    result: object
    # The rest is the probe's own.
    arguments: Any
    before: Any
    origin: str
    reader: Any
    shown: Any

    __enter__ = tuple

    def __exit__(self, raised: type[BaseException] | None, _error: object, _traceback: object) -> None:
        try:
            self.probe.end(self, self.instance, raised)
        except Exception as error:  # noqa: BLE001 - the program must go on as if we were not here
            self.probe.report(error)
        finally:
            if self.frame:
                self.probe.shared.pending.pop(self.frame, None)
            if company := self.company:
                company.remove(self)
                if not company:
                    self.probe.shared.under_way.pop(id(self.instance), None)


class _Suspended:
    """Only the frame of a generator or coroutine holds its instance, which thus lives no longer than it would."""

    def __init__(self, call: Call) -> None:
        self._call, self._instance, call.instance = call, call.instance, None

    __enter__ = tuple

    def __exit__(self, raised: type[BaseException] | None, error: object, traceback: object) -> None:
        self._call.instance = self._instance
        self._call.__exit__(raised, error, traceback)


class Probe(ABC):
    """Follows the calls of one function. A subclass decides what the trace gets of them."""

    def __init__(self, shared: Shared, function: FunctionType, rewritten: Rewritten, module: str) -> None:
        self.shared = shared
        self.needs_result = self.needs_frame = True
        self.for_inner_calls: object = None  # a context manager that stands in where another call is on the same object
        self._function = weakref.ref(function)
        self._name = f"{module}:{rewritten.name}"
        self._parameters, self._is_method = rewritten.parameters, rewritten.is_method
        self._plain, self._probed = function.__code__, rewritten.bound_to(self)
        self._suspends = bool(self._plain.co_flags & _SUSPENDS)
        self._is_generator = bool(self._plain.co_flags & YIELDS)
        self._delegates = rewritten.delegates

    @abstractmethod
    def begin(self, call: Call, instance: object, arguments: tuple[object, ...]) -> None: ...

    @abstractmethod
    def end(self, call: Call, instance: object, raised: type[BaseException] | None) -> None:
        """`instance` is None for a generator or coroutine that is still suspended when the recording ends."""

    @abstractmethod
    def note_yield(self, call: Call, value: object) -> None: ...

    def switch_on(self) -> None:
        self._swap(self._plain, self._probed)

    def switch_off(self) -> None:
        self._swap(self._probed, self._plain)

    def flush(self) -> None:
        """Write what has been held back."""
        for call in list(self.shared.pending.values()) if self._suspends else ():
            if call.probe is self:
                self.end(call, None, GeneratorExit)

    def enter(self, instance: object, arguments: tuple[object, ...]) -> Any:
        shared, thread = self.shared, get_ident()
        if thread in shared.busy:
            return UNRECORDED
        company = shared.under_way.get(id(instance))
        try:
            is_inner = company is not None and (outer := company[-1]).thread == thread and not outer.suspends
        except IndexError:  # another thread has just left the object
            is_inner = False
        if is_inner and self.for_inner_calls:
            return self.for_inner_calls
        call = Call()
        call.probe, call.instance, call.thread = self, instance, thread
        call.suspends, call.result, call.company = self._suspends, None, None
        call.alone, call.overlapped, call.frame = True, False, 0
        try:
            if self.needs_frame:
                call.frame, call.yields = id(_getframe(1)), 0
                shared.pending[call.frame] = call
            if is_inner and company:
                call.alone, call.overlapped, call.company = False, outer.overlapped, company
                company.append(call)
            elif self._is_method:
                call.company = company = shared.under_way.setdefault(id(instance), own := [call])
                if company is not own:
                    company.append(call)
                    self._meet(call, company)
                if shared.unannounced and call.alone:
                    call.alone = not shared.is_inside_method(instance, _getframe(1).f_back)
            self.begin(call, instance, arguments)
            return _Suspended(call) if self._suspends else call
        except BaseException as error:
            shared.pending.pop(call.frame, None)
            if call.company and call in call.company:
                call.company.remove(call)
            if not isinstance(error, Exception):
                raise
            try:  # noqa: SIM105 - `suppress` needs a frame, and there may be none left
                self.report(error)
            except RecursionError:
                pass  # the function itself may still have room
            return UNRECORDED

    def returning(self, result: object) -> object:
        if self.needs_result and (call := self.shared.pending.get(id(_getframe(1)))):
            call.result = result  # it is read at the end, since `finally` or `with` may yet change it
        return result

    def yielding(self, value: object) -> object:
        if call := self.shared.pending.get(id(_getframe(1))):
            call.yields += 1
            try:
                self.note_yield(call, value)
            except (RecursionError, RuntimeError, OSError) as error:
                self.report(error)
        return value

    def report(self, error: Exception) -> None:
        self.shared.report(f"some calls of {self._name} could not be recorded: {type(error).__name__}")

    def _count_of(self, call: Call) -> tuple[str, int] | None:
        """The result of a generator has the number of its values as its length. Those of `yield from` pass unseen."""
        return None if self._delegates else ("generator", call.yields)

    def _meet(self, call: Call, company: list[Call]) -> None:
        """Tell the calls that led to this one from those that another thread or task has left half done."""
        for other in company[::-1]:
            if other is call:
                continue
            is_here = other.thread == call.thread
            if other.suspends and not (is_here and is_on_the_stack(other, _getframe(2))):
                other.overlapped = True
                call.overlapped |= call.suspends or not is_here
                continue
            call.alone = False
            if is_here:  # that call has met the earlier ones
                call.overlapped |= other.overlapped and (call.suspends or not other.suspends)
                return
            other.alone, other.overlapped, call.overlapped = False, True, True

    def _swap(self, old: CodeType, new: CodeType) -> None:
        if (function := self._function()) and function.__code__ is old:
            function.__code__ = new


def is_on_the_stack(call: Call, frame: FrameType | None) -> bool:
    wanted = call.frame
    for _ in range(FRAMES_SEARCHED):
        if frame is None or id(frame) == wanted:
            return frame is not None
        frame = frame.f_back
    return False
