"""The optional table of signals: their types, and which are inputs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from holdtrue.requirements.language.signals import Signal, SignalType, signal_name
from holdtrue.requirements.language.tables import Entry, Table

SIGNAL_TITLES = ("signal", "type", "direction")
_NUMBER = r"\s*(-?\d{1,300}(?:\.\d+)?)\s*"
_NUMERIC = re.compile(rf"(int|real|float)(?:{_NUMBER}\.\.{_NUMBER})?", re.IGNORECASE)
_IS_INPUT = {"input": True, "in": True, "output": False, "out": False, "": False}


@dataclass(slots=True)
class Declarations:
    names: set[str] = field(default_factory=set)
    typed: dict[str, Signal] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)


def read_declarations(tables: Iterable[Table]) -> Declarations:
    declared = Declarations()
    for table in tables:
        table.refuse_misspellings(SIGNAL_TITLES)
        for entry in table.entries():
            name, direction = signal_name(entry.text("signal")), entry.text("direction").lower()
            if not name or name in declared.names:
                raise entry.error("signal", f"{name!r} is declared twice" if name else "the signal has no name")
            if direction not in _IS_INPUT:
                raise entry.error("direction", "the direction must be input or output")
            declared.names.add(name)
            if _IS_INPUT[direction]:
                declared.inputs.add(name)
            if entry.text("type"):
                declared.typed[name] = _typed(name, entry)
    return declared


def _typed(name: str, entry: Entry) -> Signal:
    text = entry.text("type")
    if text.lower() in ("bool", "boolean"):
        return Signal(name, "bool")
    if numeric := _NUMERIC.fullmatch(text):
        kind: SignalType = "int" if numeric[1].lower() == "int" else "real"
        if numeric[2] is None:
            return Signal(name, kind)
        lowest, highest = (float(end) if "." in end else int(end) for end in numeric.group(2, 3))
        signal = Signal(name, kind, lowest=lowest, highest=highest)
        if not signal.compared_with(()).values:
            raise entry.error("type", "no value lies in this range")
        return signal
    members = tuple(dict.fromkeys(member.strip().strip("\"'") for member in re.split("[|,]", text)))
    if len(members) < 2 or not all(members):
        hint = "write bool, int, real, a range such as int 0..100, or values such as off | heat | cool"
        raise entry.error("type", f"unknown type {text!r}", hint)
    return Signal(name, "enum", members)
