"""What the probes of one process have in common."""

from __future__ import annotations

import os
from _thread import get_ident
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING

from .journal import Journal
from .layouts import layout_of
from .snapshots import Snapshots

if TYPE_CHECKING:
    from .probes import Call, Probe

CURRENT_TEST = "PYTEST_CURRENT_TEST"
FRAMES_SEARCHED = 12  # a method's calls of its own object pass through a few decorators or mixins at most
_read_environment = os.environ.get  # bound now, like the imported functions, since test suites replace it


class Shared:
    def __init__(self, journal: Journal, strings: bool, is_watched: Callable[[str], bool]) -> None:
        self.journal = journal
        self.snapshots = Snapshots(strings, is_watched, self.write)
        self.pending: dict[int, Call] = {}  # by the id of the frame
        self.under_way: dict[int, list[Call]] = {}  # by the id of the object
        self.unannounced: dict[int, str] = {}  # the classes of methods that run without a probe, by code
        self.resting: list[Probe] = []
        self.busy: set[int] = set()  # threads in library code on our behalf, which may itself be watched
        self.unittest: str | None = None  # the test that unittest's own runner is in
        self.test = _read_environment(CURRENT_TEST)  # a recording inside one test has the whole budget
        self._enclosing_test = self.test
        self._problems: set[str] = set()

    def write(self, entry: object) -> bytes:
        self.busy.add(thread := get_ident())
        try:
            return self.journal.write(entry)
        finally:
            self.busy.discard(thread)

    def origin(self, caller: FrameType | None) -> str:
        """Return the test that is running, or else the calling line."""
        self.busy.add(thread := get_ident())
        try:
            test = self.unittest or _read_environment(CURRENT_TEST)
        finally:
            self.busy.discard(thread)
        if test is None or test == self._enclosing_test:
            return f"{caller.f_code.co_filename}:{caller.f_lineno}" if caller else ""
        if test != self.test:
            self.test = test
            while self.resting:
                self.resting.pop().switch_on()
        return test.removesuffix(" (call)")

    def is_inside_method(self, instance: object, frame: FrameType | None) -> bool:
        """Without reading the frames' locals, a method of the same class counts as one on the same object."""
        unannounced, lineage = self.unannounced, layout_of(type(instance)).lineage
        for _ in range(FRAMES_SEARCHED):
            if frame is None:
                break
            if (owner := unannounced.get(id(frame.f_code))) and owner in lineage:
                return True
            frame = frame.f_back
        return False

    def report(self, problem: str) -> None:
        if problem not in self._problems:
            try:
                self.write(["warning", problem])
                self._problems.add(problem)
            except (OSError, RecursionError):
                return
