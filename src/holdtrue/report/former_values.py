"""Records as they were read when a baseline of version 1 was written. Its fingerprints cover all their values.

A finding does not say which of its floats came from a float32, or which text from bytes, so that is found by trial.
A wrong guess gives a fingerprint that no baseline has, and so hides nothing.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from holdtrue.report.evidence import Binding

_Reading = Callable[[Any], Any]
_Guess = dict[tuple[str, str], _Reading]  # by source and field
_TRIALS_FOR_ONE, _TRIALS_IN_ALL = 1024, 30_000


def _widened(width: type[np.floating[Any]], value: Any) -> Any:
    if not isinstance(value, float) or abs(value) > float(np.finfo(width).max):
        return value
    return float(narrow) if float(str(narrow := width(value))) == value else value


def _rounded(value: Any) -> Any:
    return float(value) if isinstance(value, int | Decimal) and 2**53 < abs(Decimal(value)) < 1e308 else value


def _as_bytes(value: Any) -> Any:
    return value.encode(errors="replace") if isinstance(value, str) else value


def _accents_apart(value: Any) -> Any:
    return unicodedata.normalize("NFD", value) if isinstance(value, str) else value


_READINGS = (partial(_widened, np.float32), _rounded, _accents_apart, _as_bytes, partial(_widened, np.float16))


def _read(reading: _Reading | None, value: Any) -> Any:
    if reading is None:
        return value
    if isinstance(value, Mapping):
        return {key: _read(reading, each) for key, each in value.items()}
    return [_read(reading, each) for each in value] if isinstance(value, list) else reading(value)


def _records(bindings: Sequence[Binding], guess: _Guess) -> list[dict[str, Any]]:
    return [
        {name: _read(guess.get((b["source"], name)), value) for name, value in b["record"].items()} for b in bindings
    ]


class FormerValues:
    """One for each run: it remembers the guesses that were right."""

    def __init__(self) -> None:
        self._known: _Guess = {}
        self._trials_left = _TRIALS_IN_ALL

    def matching(self, bindings: Sequence[Binding], is_known: Callable[[Any], bool]) -> list[dict[str, Any]] | None:
        """Return the records as the baseline knows them, if it does."""
        for guess in islice(self._guesses(bindings), _TRIALS_FOR_ONE):
            if is_known(records := _records(bindings, guess)):
                self._known = guess
                return records
        return None

    def _guesses(self, bindings: Sequence[Binding]) -> Iterator[_Guess]:
        yield from [self._known] if self._known else []
        if self._trials_left <= 0:
            return
        cells = [((b["source"], name), value) for b in bindings for name, value in b["record"].items()]
        open_fields = {
            reading: sorted({at for at, value in cells if at not in self._known and _read(reading, value) != value})
            for reading in _READINGS
        }
        for few in range(max(map(len, open_fields.values())) // 2 + 1):  # all but a few fields, or only a few
            for reading, fields in open_fields.items():
                for size in {few, len(fields) - few} - {0} if 2 * few <= len(fields) else ():
                    for chosen in combinations(fields, size):
                        self._trials_left -= 1
                        yield self._known | dict.fromkeys(chosen, reading)
