"""A graph with the names and places that the user knows it by."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias
from unicodedata import normalize

from holdtrue.core import MODEL_SIZE, Location, Span, UsageError, name_hint
from holdtrue.reach.model.graph import ALWAYS, Edge, Graph
from holdtrue.reach.model.guards import Guard

_LONGEST_EXCERPT = 200


@dataclass(frozen=True, slots=True)
class Part:
    """An event or a guard of a statechart, whose reader has already said what it means."""

    text: str
    guard: Guard = field(compare=False)
    holds: bool = True  # False for the guard of a transition that would go first


# What must all be on. Plain text is a name or a guard, as the columns decide.
Label: TypeAlias = tuple[str | Part, ...]


def conjunction(texts: Sequence[str]) -> str:
    return " and ".join(f"({text})" if len(texts) > 1 and " or " in text else text for text in texts)


def text_of(part: str | Part) -> str:
    return part if isinstance(part, str) else part.text


def state_name(given: object) -> str:
    return given.name if isinstance(given, Enum) else str(given)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a model was written. An object has no file, and no text."""

    file: str | None = None
    text: str = ""

    def location(self, line: int | None = None) -> Location | None:
        return None if self.file is None else Location(self.file, line)

    def place(self, line: int | None, word: str) -> Location | Span | None:
        """Give the line, with `word` underlined if it stands there."""
        excerpt = self.text.split("\n")[line - 1] if line and self.text else ""
        if self.file is None or not word or max(len(word), len(excerpt)) > _LONGEST_EXCERPT:
            return self.location(line)
        if not (found := [match.start() for match in re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", excerpt)]):
            return self.location(line)
        return Span(Location(self.file, line, found[-1] + 1), excerpt, len(word))


@dataclass(frozen=True, slots=True)
class Route:
    """A path in the user's words. Each label leads from one state to the next."""

    states: list[str]
    labels: list[str | None]
    nesting: list[str] | None = None  # the states again, each within its parents
    guesses: Sequence[str] = ()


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
    captions: Mapping[int, str]  # by switch, where a label is shown otherwise than by its parts
    guesses: Mapping[int, Sequence[str]]  # by switch, what is assumed without being known
    warnings: Sequence[str]
    # For a bad state whose exploration was cut short: a node that is reached whenever it may be, and the reason.
    doubts: Mapping[int, tuple[int, str]]
    is_plain: bool  # each transition is an edge, and needs nothing but its label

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
        name = state_name(name)
        if name not in self.numbers:
            name = next(filter(self.numbers.__contains__, (normalize("NFC", name), normalize("NFD", name))), name)
        if (number := self.numbers.get(name)) is None:
            hint = name_hint(name, self.states, "states")
            raise UsageError(f"the model has no state {name!r}", place or self.source.location(), hint)
        return number

    def perhaps(self, goal: int) -> int:
        """Give the node that is reached unless the bad state surely is not."""
        return self.doubts[goal][0] if goal in self.doubts else goal

    def location_of(self, state: int) -> Location | None:
        return self.source.location(self.state_lines[state])

    def label_text(self, switch: int) -> str:
        if switch in self.captions:
            return self.captions[switch]
        return conjunction([text_of(part) for part in self.labels[switch] if isinstance(part, str) or part.holds])

    def route(self, start: int, path: Sequence[Edge]) -> Route:
        states = [self.states[start], *(self.states[edge.target] for edge in path)]
        return Route(states, [self.label_text(edge.switch) or None for edge in path])

    def step_name(self, edge: Edge) -> str | None:
        """Name an edge so that no change elsewhere in the model renames it. It is None if the user has no such edge."""
        return step_text(self.states[edge.source], self.label_text(edge.switch), self.states[edge.target])

    def size(self) -> dict[str, int]:
        return {"states": self.graph.state_count, "edges": len(self.graph.edges)}

    def outline(self) -> dict[str, object]:
        """Give the model as plain data, for a report to draw."""
        edges = [(edge.source, edge.target, self.label_text(edge.switch)) for edge in self.graph.edges]
        return {"states": list(self.states), "starts": list(self.starts), "bad": list(self.bad), "edges": edges}


def step_text(source: str, label: str, target: str) -> str:
    return f"{source} --[{label}]--> {target}" if label else f"{source} --> {target}"


@dataclass(slots=True)
class ModelBuilder:
    """What the reader of a format fills in."""

    source: Source
    starts: list[int] = field(default_factory=list)
    bad: set[int] = field(default_factory=set)
    final: set[int] = field(default_factory=set)
    numbers: dict[str, int] = field(default_factory=dict)
    doubts: dict[int, tuple[int, str]] = field(default_factory=dict)
    is_plain: bool = True
    _names: list[str] = field(default_factory=list)
    _state_lines: list[int | None] = field(default_factory=list)
    _edges: list[Edge] = field(default_factory=list)
    _switches: dict[Hashable, int] = field(default_factory=lambda: {(): ALWAYS})
    _labels: list[Label] = field(default_factory=lambda: [()])
    _captions: dict[int, str] = field(default_factory=dict)
    _guesses: dict[int, Sequence[str]] = field(default_factory=dict)
    _label_lines: list[int | None] = field(default_factory=lambda: [None])
    _spellings: dict[str, str] = field(default_factory=dict)  # an accent may be typed apart from its letter
    _most_parts: int = field(default_factory=lambda: MODEL_SIZE.value)

    def _first_spelling(self, name: str) -> str:
        return name if name.isascii() else self._spellings.setdefault(normalize("NFC", name), name)

    def state(self, name: str, line: int | None = None) -> int:
        name = self._first_spelling(name)
        if name not in self.numbers:
            self.numbers[name] = self.node(name, line)
            self._check_size(line)
        return self.numbers[name]

    def node(self, name: str = "", line: int | None = None) -> int:
        """Add a state that cannot be looked up by its name."""
        self._names.append(name)
        self._state_lines.append(line)
        return len(self._names) - 1

    def edge(self, source: int, target: int, label: str, line: int | None = None) -> None:
        self._edges.append(Edge(source, target, self.switch((text,) if (text := label.strip()) else (), line)))
        self._check_size(line)

    def switch(self, label: Label, line: int | None, caption: str | None = None, guesses: tuple[str, ...] = ()) -> int:
        is_plain = caption is None and not guesses
        switch = self._switches.setdefault(label if is_plain else (label, caption, guesses), new := len(self._labels))
        if switch == new:
            self._labels.append(label)
            self._label_lines.append(line)
            if not is_plain:
                self._captions |= {} if caption is None else {switch: caption}
                self._guesses |= {switch: guesses} if guesses else {}
        return switch

    def add_edge(self, source: int, target: int, switch: int = ALWAYS) -> Edge:
        self._edges.append(edge := Edge(source, target, switch))
        return edge

    def _check_size(self, line: int | None) -> None:
        if len(self._names) + len(self._edges) > self._most_parts:
            raise MODEL_SIZE.passed_by("the model", self.source.location(line))

    def build(self, warnings: Sequence[str] = ()) -> Model:
        states = self._names
        return Model(
            source=self.source,
            graph=Graph(len(states), len(self._switches), self._edges),
            states=states,
            numbers=self.numbers,
            state_lines=self._state_lines,
            labels=self._labels,
            label_lines=self._label_lines,
            starts=list(dict.fromkeys(self.starts)),
            bad=sorted(self.bad, key=states.__getitem__),
            final=frozenset(self.final),
            captions=self._captions,
            guesses=self._guesses,
            warnings=warnings,
            doubts=self.doubts,
            is_plain=self.is_plain,
        )
