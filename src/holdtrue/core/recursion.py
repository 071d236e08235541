"""Room for walks over deep trees, and for ATL, which has no loop but recursion."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from holdtrue.core.errors import SourceError
from holdtrue.core.finding import Location

_PYTHON_FRAMES = 30_000

_lock = threading.Lock()
_earlier_limits: list[int] = []  # one for each call in progress, on any thread


@contextmanager
def deep_recursion(place: Location | None = None) -> Iterator[None]:
    """Python has one limit for the whole process, so the last call to end puts the caller's back."""
    with _lock:
        _earlier_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_earlier_limits[-1], _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:  # from Python 3.12 on, calls that pass through C have a lower limit, which cannot be raised
        raise SourceError("an expression, a value or a model is nested too deeply", place) from None
    finally:
        with _lock:
            sys.setrecursionlimit(_earlier_limits.pop())
