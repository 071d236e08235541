"""The probe for checking a method of whose calls only the fields matter. Most such calls repeat an earlier one."""

from __future__ import annotations

from _thread import get_ident
from sys import _getframe
from typing import Any

from .probes import Call, Probe, is_on_the_stack
from .tallying import Reader, TallyingProbe

_CALLS_UNTIL_USUAL, _CALLS_UNTIL_USUAL_AGAIN = 15, 256


class _Repeated(Call):
    """A call that may repeat an earlier one. If it does, it is only counted. The object serves for the next."""

    __slots__ = ("key", "own", "under_way")
    key: int  # the id of the instance
    own: list[Call]  # its company while it has the object to itself
    company: list[Call]
    under_way: dict[int, list[Call]]

    def __exit__(self, raised: type[BaseException] | None, error: object, traceback: object) -> None:
        reader = self.reader
        if raised is None and self.alone is reader.is_outermost and not self.overlapped:
            try:
                before = self.before
                after, (usual, tally) = reader.read(self.instance), reader.usual
                if not (after is usual is before):
                    tally = reader.returns[before if (is_steady := after == before) else (before, after)]
                    if is_steady and tally[0] % _CALLS_UNTIL_USUAL_AGAIN == _CALLS_UNTIL_USUAL:
                        reader.expect(after, tally)
                tally[0] += 1
            except Exception:  # noqa: BLE001 - the usual way writes it, or reports what went wrong
                pass
            else:
                if (company := self.company) is self.own and len(company) == 1:
                    self.under_way.pop(self.key, None)
                else:
                    self.own = [self]
                    company.remove(self)
                    if not company:
                        self.under_way.pop(self.key, None)
                self.instance = self.shown = None
                reader.spare.append(self)
                return
        Call.__exit__(self, raised, error, traceback)
        self.instance = self.shown = None
        self.alone, self.overlapped, self.own = reader.is_outermost, False, [self]
        reader.spare.append(self)


class RepeatingProbe(TallyingProbe):
    def enter(self, instance: object, arguments: tuple[object, ...]) -> Any:
        key = id(instance)
        try:
            if company := self._under_way.get(key):
                if (outer := company[-1]).thread != get_ident():
                    return Probe.enter(self, instance, arguments)
                if not outer.suspends or is_on_the_stack(outer, _getframe(1)):
                    if self.for_inner_calls:
                        return self.for_inner_calls
                    if outer.suspends or outer.overlapped:
                        return Probe.enter(self, instance, arguments)
            if not self._busy:
                reader = self._readers[not company or outer.suspends][id(type(instance))]
                call = reader.spare.pop() if reader.spare else self._new_call(reader)
                call.instance = instance
                call.key, call.shown, call.thread = key, arguments, get_ident()
                call.before = reader.read(instance)
                if not company:
                    call.company = own = call.own
                    if self._under_way.setdefault(key, own) is own:
                        return call
                else:
                    company.append(call)
                    call.company = company
                    if not outer.suspends and company[-2] is outer:
                        return call
                    if len(company) == 2 and company[0] is outer:  # as in a loop over the object
                        outer.overlapped = True
                        return call
                    company.remove(call)
        except Exception:  # noqa: BLE001 - the usual way deals with a new class, and with what goes wrong
            pass
        return Probe.enter(self, instance, arguments)

    def _new_call(self, reader: Reader) -> _Repeated:
        call = _Repeated()
        call.probe, call.reader, call.under_way = self, reader, self._under_way
        call.alone, call.overlapped, call.suspends = reader.is_outermost, False, False
        call.frame, call.arguments, call.result = 0, (), None
        call.own = [call]
        return call
