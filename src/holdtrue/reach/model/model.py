"""A graph with the names and places that the user knows it by."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias
from unicodedata import normalize

from holdtrue.core import MODEL_SIZE, Location, SourceError, Span, UsageError, name_hint
from holdtrue.reach.model.graph import ALWAYS, Edge, Graph

# Names or guards that must all be on. Only formats that keep events and conditions apart give more than one.
Label: TypeAlias = tuple[str, ...]

_LONGEST_EXCERPT = 200


@dataclass(frozen=True, slots=True)
class Source:
    """Where a model was written. An object has no file, and no text."""

    file: str | None = None
    text: str = ""

    def location(self, line: int | None = None) -> Location | None:
        return None if self.file is None else Location(self.file, line)

    def place(self, line: int | None, word: str) -> Location | Span | None:
        """The line, with `word` underlined if it stands there."""
        excerpt = self.text.split("\n")[line - 1] if line and self.text else ""
        if self.file is None or not word or max(len(word), len(excerpt)) > _LONGEST_EXCERPT:
            return self.location(line)
        if not (found := [match.start() for match in re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", excerpt)]):
            return self.location(line)
        return Span(Location(self.file, line, found[-1] + 1), excerpt, len(word))


@dataclass(frozen=True, slots=True)
class Model:
    source: Source
    graph: Graph
    states: Sequence[str]
    numbers: Mapping[str, int]
    state_lines: Sequence[int | None]
    labels: Sequence[Label]  # by switch
    label_lines: Sequence[int | None]
    starts: Sequence[int]  # a file may mark none or several, and leave the choice to the user
    bad: Sequence[int]  # sorted by name
    final: frozenset[int]  # where the machine is meant to end

    @property
    def start(self) -> int:
        if len(self.starts) == 1:
            return self.starts[0]
        marked = ", ".join(repr(self.states[state]) for state in self.starts)
        problem = f"several start states: {marked}" if marked else "no start state"
        raise UsageError(
            f"the model has {problem}", self.source.location(), "choose one with --from (start= in Python)"
        )

    def number_of(self, name: object, place: Location | None = None) -> int:
        name = name.name if isinstance(name, Enum) else str(name)
        if name not in self.numbers:
            name = next(filter(self.numbers.__contains__, (normalize("NFC", name), normalize("NFD", name))), name)
        if (number := self.numbers.get(name)) is None:
            hint = name_hint(name, self.states, "states")
            raise UsageError(f"the model has no state {name!r}", place or self.source.location(), hint)
        return number

    def location_of(self, state: int) -> Location | None:
        return self.source.location(self.state_lines[state])

    def label_text(self, switch: int) -> str:
        label = self.labels[switch]
        return " and ".join(f"({part})" if len(label) > 1 and " or " in part else part for part in label)

    def outline(self) -> dict[str, object]:
        """As plain data, for a report to draw."""
        edges = [(edge.source, edge.target, self.label_text(edge.switch)) for edge in self.graph.edges]
        return {"states": list(self.states), "starts": list(self.starts), "bad": list(self.bad), "edges": edges}


@dataclass(slots=True)
class ModelBuilder:
    """What the reader of a format fills in."""

    source: Source
    starts: list[int] = field(default_factory=list)
    bad: set[int] = field(default_factory=set)
    final: set[int] = field(default_factory=set)
    numbers: dict[str, int] = field(default_factory=dict)
    _state_lines: list[int | None] = field(default_factory=list)
    _edges: list[Edge] = field(default_factory=list)
    _switches: dict[Label, int] = field(default_factory=lambda: {(): ALWAYS})
    _label_lines: list[int | None] = field(default_factory=lambda: [None])
    _spellings: dict[str, str] = field(default_factory=dict)  # an accent may be typed apart from its letter
    _most_parts: int = field(default_factory=lambda: MODEL_SIZE.value)

    def _first_spelling(self, name: str) -> str:
        return name if name.isascii() else self._spellings.setdefault(normalize("NFC", name), name)

    def state(self, name: str, line: int | None = None) -> int:
        name = self._first_spelling(name)
        if name not in self.numbers:
            self.numbers[name] = len(self.numbers)
            self._state_lines.append(line)
            self._check_size(line)
        return self.numbers[name]

    def declared(self, name: str, line: int | None = None) -> int:
        """For places where a new name can only be a mistake."""
        name = self._first_spelling(name)
        if name not in self.numbers:
            hint = name_hint(name, self.numbers, "states")
            raise SourceError(f"there is no state {name!r}", self.source.place(line, name), hint)
        return self.numbers[name]

    def edge(self, source: int, target: int, parts: Iterable[str], line: int | None = None) -> None:
        label = tuple(filter(None, map(str.strip, parts)))
        if label not in self._switches:
            self._switches[label] = len(self._switches)
            self._label_lines.append(line)
        self._edges.append(Edge(source, target, self._switches[label]))
        self._check_size(line)

    def _check_size(self, line: int | None) -> None:
        if len(self.numbers) + len(self._edges) > self._most_parts:
            raise MODEL_SIZE.passed_by("the model", self.source.location(line))

    def build(self) -> Model:
        states = list(self.numbers)
        return Model(
            source=self.source,
            graph=Graph(len(states), len(self._switches), self._edges),
            states=states,
            numbers=self.numbers,
            state_lines=self._state_lines,
            labels=list(self._switches),
            label_lines=self._label_lines,
            starts=list(dict.fromkeys(self.starts)),
            bad=sorted(self.bad, key=states.__getitem__),
            final=frozenset(self.final),
        )
