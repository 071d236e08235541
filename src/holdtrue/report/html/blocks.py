"""What a page is made of. `assets/blocks.js` has a function for each block.

A `mark` says how to draw a thing: it is a severity, a verdict, or one of the words in `assets/dom.js`.
A `subject` makes a thing a link to the findings about that subject.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import Struct


class _Part(Struct, omit_defaults=True):
    pass


class Block(_Part, tag=str.lower):
    pass


class Text(Block):
    text: str
    mark: str | None = None


class Lines(Block):
    """Their spacing is kept."""

    lines: Sequence[str]


class Section(Block):
    title: str
    blocks: Sequence[Block]
    mark: str | None = None
    folded: bool = False


class Cell(_Part):
    text: str
    mark: str | None = None
    subject: str | None = None


Row: TypeAlias = Sequence[str | int | Cell]


class Table(Block):
    titles: Sequence[str]
    rows: Sequence[Row]
    look: str | None = None  # "grid" fills each cell by its mark; "code" is for values and formulas


class Tree(Block):
    lines: Sequence[str]
    children: Sequence[Tree]
    mark: str | None = None


class Node(_Part):
    name: str
    mark: str | None = None
    subject: str | None = None


class Edge(_Part, array_like=True):
    source: int
    target: int
    labels: Sequence[str]  # one for each of the edges that share this line
    mark: str = ""
    has_arrow: bool = True


class Graph(Block):
    """Of a large one, the starts and marked nodes are drawn, with what is nearest to them."""

    nodes: Sequence[Node]
    edges: Sequence[Edge]
    starts: Sequence[int] = ()


class Gallery(Block):
    """Small graphs, side by side."""

    graphs: Sequence[Graph]


class Route(Block):
    """A path through the page's model, which is stored only once."""

    states: Sequence[str]
    labels: Sequence[str | None]


class Lane(_Part):
    subject: str
    note: str
    violated: Sequence[int]  # for each period
    unknown: Sequence[int]
    gap: tuple[int, str] | None  # from which period on the counts are not whole, and why


class Timeline(Block):
    noun: str  # what the lanes count
    start: float
    step: float
    periods: Sequence[str]
    lanes: Sequence[Lane]
    full: float | None = None  # the count that fills a lane, if not its highest


class Timing(Block):
    """A value is a truth, a text, or None where nothing is said."""

    unit: str
    columns: Sequence[str]
    signals: Sequence[tuple[str, Sequence[bool | str | None]]]
    events: Sequence[Cell | None]


def machine_graph(outline: Mapping[str, Any]) -> Graph:
    """From a checker's outline of a state machine: names of `states`, and numbers in `starts`, `bad` and `edges`."""
    bad = set(outline["bad"])
    nodes = [Node(name, "bad", name) if at in bad else Node(name) for at, name in enumerate(outline["states"])]
    labels: dict[tuple[int, int], dict[str, None]] = {}
    for source, target, label in outline["edges"]:
        labels.setdefault((source, target), {})[label] = None
    return Graph(nodes, [Edge(*ends, list(shared)) for ends, shared in labels.items()], outline["starts"])
