"""The optional table of signals: their types, which are inputs, and which are names for a constant or a formula."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec import Struct, field

from holdtrue.core import Location, UsageError
from holdtrue.expr import Snippet
from holdtrue.requirements.language.signals import Signal, SignalType, signal_name
from holdtrue.requirements.language.tables import Entry, Table

SIGNAL_TITLES = ("signal", "type", "direction", "definition")
_NUMBER = r"\s*(-?\d{1,300}(?:\.\d+)?)\s*"
_NUMERIC = re.compile(rf"(int|real|float)(?:{_NUMBER}\.\.{_NUMBER})?", re.IGNORECASE)
_FUNCTION = re.compile(r"(\w+)\((\s*\w+\s*(?:,\s*\w+\s*)*)\)")
_IS_INPUT = {"input": True, "in": True, "output": False, "out": False, "": False}


class Declarations(Struct):
    names: set[str] = field(default_factory=set)
    typed: dict[str, Signal] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)  # those that are declared so
    definitions: dict[str, tuple[Snippet, tuple[str, ...]]] = field(default_factory=dict)  # with their parameters

    def define(self, head: str, formula: Snippet) -> None:
        name, parameters = head, tuple[str, ...]()
        if function := _FUNCTION.fullmatch(head):
            name, parameters = function[1], tuple(function[2].replace(",", " ").split())
        self.names.add(name)
        self.definitions[name] = formula, parameters

    def define_by_option(self, text: str) -> None:
        if not (parts := re.fullmatch(r"\s*([^=]+?)\s*=(?![=>])(.*)", text, re.DOTALL)):
            raise UsageError(f"a definition is a name, '=' and a formula, not {text!r}", None, "write LIMIT = 90")
        self.define(_name(parts[1]), Snippet(parts[2].strip(), Location("--define"), parts[1]))

    def over(self, others: Declarations) -> Declarations:
        """Return both together. Where they disagree, these count."""
        directed = self.inputs | self.outputs | self.definitions.keys()
        inherited = {name: each for name, each in others.definitions.items() if name not in directed}
        inputs, outputs = self.inputs | (others.inputs - directed), self.outputs | (others.outputs - directed)
        names, typed = self.names | others.names, others.typed | self.typed
        return Declarations(names, typed, inputs, outputs, inherited | self.definitions)


def read_declarations(tables: Iterable[Table]) -> Declarations:
    declared = Declarations()
    for table in tables:
        table.refuse_misspellings(SIGNAL_TITLES)
        for entry in table.entries():
            name, direction = _name(entry.text("signal")), entry.text("direction").lower()
            if not name or name in declared.names:
                raise entry.error("signal", f"{name!r} is declared twice" if name else "the signal has no name")
            if direction not in _IS_INPUT:
                raise entry.error("direction", "the direction must be input or output")
            declared.names.add(name)
            if entry.text("definition"):
                declared.define(name, entry.cells["definition"])
            elif direction:
                (declared.inputs if _IS_INPUT[direction] else declared.outputs).add(name)
            if entry.text("type"):
                declared.typed[name] = _typed(name, entry)
    return declared


def _name(typed: str) -> str:
    return signal_name(typed.strip('`"'))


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
