"""Lengths of time as people write them, such as "1m30s"."""

from __future__ import annotations

import re
from datetime import timedelta

DURATION_HINT = 'write a number and one of ms, s, m, h, d, as in "2s" or "1m30s"'
_UNITS = {"ms": "milliseconds", "min": "minutes", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_AMOUNT = rf"\s*(\d+(?:\.\d+)?)\s*({'|'.join(_UNITS)})\s*"


def parse_duration(text: str) -> timedelta | None:
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    parts = re.findall(_AMOUNT, text)
    try:
        return sum((timedelta(**{_UNITS[unit]: float(amount)}) for amount, unit in parts), timedelta())
    except OverflowError:
        return None
