"""Which codes in a log's column of qualities are good. For a number, that depends on the log's other numbers."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from holdtrue.tables import Array, Column, Kind

_BAD_WORD = re.compile(r"(?i)\s*(bad|uncertain|questionable|invalid)")
_UA_NOT_GOOD = 1 << 30
_DA_GOOD = 0xC0  # two bits, which no good code of OPC UA has both
_GOOD_LEVELS = (1, 100)  # as a flag, and in per cent


class Qualities:
    def __init__(self) -> None:
        # The best level so far, which shows the scale: 0 for OPC UA, and 192 for OPC DA. None before any number.
        self.best: int | None = None

    def are_bad(self, cells: Column) -> Array:
        if cells.kind is Kind.EMPTY:
            return np.zeros(len(cells), bool)
        distinct, which = cells.text.distinct()
        codes = list(map(_code, distinct.tolist()))
        if levels := [_level(code) for code in codes if isinstance(code, int) and 0 <= code < _UA_NOT_GOOD]:
            self.best = max(self.best or 0, *levels)
        is_bad: Array = np.array(list(map(self._is_bad, codes)), bool)[which] & cells.present()
        return is_bad

    def _is_bad(self, code: int | str) -> bool:
        if isinstance(code, str):
            return bool(_BAD_WORD.match(code))
        return not (
            0 <= code < _UA_NOT_GOOD and _level(code) == self.best and self.best in (0, *_GOOD_LEVELS, _DA_GOOD)
        )


def _code(text: str) -> int | str:
    with suppress(ValueError, OverflowError):
        return int(text, 16) if "0x" in text.lower() else int(float(text))
    return text


def _level(code: int) -> int:
    """The low byte, for the others hold a vendor's flags or a subcode."""
    return _DA_GOOD if code & _DA_GOOD == _DA_GOOD else code & 0xFF
