"""Regular expressions as automata over bytes, for the question of whether there is a match.

Python's own parser reads the pattern, and its own matcher says which characters each atom takes. A text with a line
break, or with a letter outside ASCII that the pattern could tell from another, is left to `re`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from holdtrue.rules.kernels.text import ACCEPTED, REJECTED, UNSURE
from holdtrue.rules.kernels.typed_code import NotNative
from holdtrue.tables import Array

_parser, _compiler = import_module("re._parser"), import_module("re._compiler")
_MOST_NODES, _MOST_STATES = 2000, 600
_ROW = 257
FIRST_STATE = (UNSURE + 1) * _ROW
_ATOMS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_OTHER = 128  # stands for every character outside ASCII
_SAMPLES = "".join(map(chr, range(_OTHER))) + "\U0010fffd"


class _Nfa:
    def __init__(self, parsed: Any) -> None:
        self._parsed = parsed
        self.moves: list[list[tuple[frozenset[int], int]]] = []
        self.jumps: list[list[tuple[str, int]]] = []  # each is taken "always", at the "start" or at the "end"
        self.tells_others_apart = bool(parsed.state.flags & re.IGNORECASE and parsed.state.flags & re.UNICODE)
        self._letters: dict[str, frozenset[int]] = {}

    def node(self) -> int:
        if len(self.moves) >= _MOST_NODES:
            raise NotNative
        self.moves.append([])
        self.jumps.append([])
        return len(self.moves) - 1

    def sequence(self, items: Iterable[Any], here: int) -> int:
        for item in items:
            here = self._item(item, here)
        return here

    def _item(self, item: Any, here: int) -> int:
        after = self.node()
        match item[0].name, item[1]:
            case name, _ if name in _ATOMS:
                self.moves[here].append((self._letters_of(item), after))
            case "BRANCH", (_, options):
                for option in options:
                    self.jumps[self.sequence(option, here)].append(("always", after))
            case "SUBPATTERN", (_, 0, 0, inner):
                self.jumps[self.sequence(inner, here)].append(("always", after))
            case "MAX_REPEAT" | "MIN_REPEAT", (least, most, inner):
                self._repeat(least, most, inner, here, after)
            case "AT", place if place.name.startswith(("AT_BEGINNING", "AT_END")):
                self.jumps[here].append(("end" if place.name.startswith("AT_END") else "start", after))
            case _:
                raise NotNative
        return after

    def _repeat(self, least: int, most: int, inner: Any, here: int, after: int) -> None:
        if least > _MOST_NODES or _MOST_NODES < most < _parser.MAXREPEAT:
            raise NotNative
        for _ in range(least):
            here = self.sequence(inner, here)
        if most == _parser.MAXREPEAT:
            loop = self.node()
            self.jumps[here].append(("always", loop))
            self.jumps[self.sequence(inner, here := loop)].append(("always", loop))
        for _ in range(0 if most == _parser.MAXREPEAT else most - least):
            self.jumps[here].append(("always", after))
            here = self.sequence(inner, here)
        self.jumps[here].append(("always", after))

    def _letters_of(self, item: Any) -> frozenset[int]:
        if (text := repr(item)) not in self._letters:
            state = self._parsed.state
            atom = _compiler.compile(_parser.SubPattern(state, [item]), state.flags)
            self._letters[text] = frozenset(code for code, letter in enumerate(_SAMPLES) if atom.match(letter))
            is_wide = any(int(number) >= _OTHER for number in re.findall(r"\d+", text))
            self.tells_others_apart |= is_wide or ("CATEGORY" in text and bool(state.flags & re.UNICODE))
        return self._letters[text]

    def closure(self, nodes: Iterable[int], *places: str) -> frozenset[int]:
        reached, waiting = set(nodes), list(nodes)
        while waiting:
            for place, node in self.jumps[waiting.pop()]:
                if node not in reached and (place == "always" or place in places):
                    reached.add(node)
                    waiting.append(node)
        return frozenset(reached)


@lru_cache(maxsize=256)
def automaton(pattern: re.Pattern[Any], method: str) -> Array:
    """The table for `text.matches`, where `method` is "match", "fullmatch" or "search". Raises NotNative."""
    if not isinstance(pattern.pattern, str):
        raise NotNative
    nfa = _Nfa(_parser.parse(pattern.pattern, pattern.flags))
    first = nfa.node()
    last = nfa.sequence(nfa._parsed, first)
    again = {first} if method == "search" else set()
    rows = [[state * _ROW] * 256 + [state] for state in (REJECTED, ACCEPTED, UNSURE)]
    states = [nfa.closure({first}, "start")]
    numbers: dict[frozenset[int], int] = {frozenset(): REJECTED}

    def successor(nodes: frozenset[int]) -> int:
        if last in nodes and method != "fullmatch":
            return ACCEPTED * _ROW
        if nodes not in numbers:
            numbers[nodes] = UNSURE + 1 + len(states)
            states.append(nodes)
        return numbers[nodes] * _ROW

    for index, nodes in enumerate(states):
        if index > _MOST_STATES:
            raise NotNative
        moves, own = [move for node in nodes for move in nfa.moves[node]], len(rows) * _ROW
        targets = [
            frozenset(again | {node for letters, node in moves if code in letters}) for code in range(_OTHER + 1)
        ]
        stay = {last} if last in nodes and method != "fullmatch" else set()
        places = {target: successor(nfa.closure(target | stay)) for target in dict.fromkeys(targets)}
        row = [places[target] for target in targets]
        row[ord("\n")] = UNSURE * _ROW
        other = UNSURE * _ROW if nfa.tells_others_apart else row[_OTHER]
        answer = ACCEPTED if last in nfa.closure(nodes, "end", *["start"] * (index == 0)) else REJECTED
        rows.append(
            [*row[:_OTHER], *[own] * 64, *[other] * 64, answer]
        )  # the later bytes of a character change nothing
    return np.array(rows, np.int32).reshape(-1)


@lru_cache(maxsize=256)
def class_of(pattern: re.Pattern[Any]) -> tuple[Array, bool] | None:
    """For a pattern such as `\\D` or `[ -]+`: which characters of ASCII it takes, and whether it takes runs."""
    if not isinstance(pattern.pattern, str) or len(items := _parser.parse(pattern.pattern, pattern.flags)) != 1:
        return None
    if by_runs := items[0][0].name == "MAX_REPEAT" and items[0][1][:2] == (1, _parser.MAXREPEAT):
        items = items[0][1][2]
    if len(items) != 1 or items[0][0].name not in _ATOMS:
        return None
    return np.array([bool(pattern.fullmatch(letter)) for letter in _SAMPLES[:_OTHER]], np.uint8), by_runs
