"""The pictures of `holdtrue reach draw`. States are numbered in them, so a name is only ever a label."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

from holdtrue.core import (
    DOT_BOXES,
    DOT_START,
    Finding,
    UsageError,
    digraph,
    dot_edge,
    dot_node,
    flowchart,
    mermaid_edge,
    mermaid_node,
    mermaid_text,
)

_State = Mapping[str, Any]
_RED, _GREY = "#c62828", "#999999"
_STATE_COLOURS = {  # fill, outline and text
    "bad_reached": (_RED, _RED, "#ffffff"),
    "bad": ("#fbd9d9", _RED, _RED),
    "reached": ("#ffffff", "#000000", "#000000"),
    "unreached": ("#eeeeee", _GREY, "#666666"),
    "unknown": ("#fff3cd", "#997404", "#664d03"),
}
_DOT_EDGES = {
    "path": f'color="{_RED}", fontcolor="{_RED}", penwidth=2.5',
    "on": "",
    "off": f'color="{_GREY}", fontcolor="{_GREY}", style=dashed',
}
_DOT_SHAPES = {"choice": ", shape=diamond", "history": ", shape=oval", "deep history": ", shape=oval"}
_MERMAID_SHAPES = {"choice": ("{", "}"), "history": ("((", "))"), "deep history": ("((", "))")}
_MERMAID_ARROWS = {"path": "==>", "on": "-->", "off": "-.->"}


def _state_class(state: _State) -> str:
    if state["bad"]:
        return "bad_reached" if state["reachable"] else "bad"
    return "reached" if state["reachable"] else "unknown" if state["reachable"] is None else "unreached"


class _Nesting:
    """Which states lie within which. In a statechart, state 0 is the whole machine."""

    def __init__(self, picture: Finding) -> None:
        self.states: list[_State] = picture.evidence["states"]
        self.within: dict[int | None, list[int]] = {}
        for number, state in enumerate(self.states):
            if state.get("kind") != "unseen":
                self.within.setdefault(state.get("parent"), []).append(number)
        ends = {edge[end] for edge in picture.evidence["edges"] for end in ("source", "target")}
        self.top = self.within[0 if 0 in self.within and 0 not in ends else None]

    def holds(self, outer: int, inner: int | None) -> bool:
        while inner is not None and inner != outer:
            inner = self.states[inner].get("parent")
        return inner is not None

    def defaults(self) -> Iterator[tuple[int, int]]:
        """Yield each parent or history state with a state that it starts in."""
        for number, state in list(enumerate(self.states))[1:]:
            yield from ((number, target) for target in state.get("initial", ()))

    def is_region(self, number: int) -> bool:
        parent = self.states[number].get("parent")
        return parent is not None and self.states[parent]["kind"] == "parallel"


def _edge_class(edge: Mapping[str, Any]) -> str:
    return "path" if edge["on_path"] else "on" if edge["on"] else "off"


def picture_dot(picture: Finding) -> Iterator[str]:
    return digraph("reach", _dot_statements(picture))


def _dot_statements(picture: Finding) -> Iterator[str]:
    nesting = _Nesting(picture)
    compound = ", compound=true" if len(nesting.within) > 1 else ""
    yield dot_node("graph", [picture.message], f"rankdir=LR, fontname=Helvetica{compound}")
    yield from (DOT_BOXES, "edge [fontname=Helvetica, fontsize=11];")
    yield dot_node(DOT_START, [""], "shape=point, fillcolor=black")
    yield from _dot_states(nesting, nesting.top)
    for start in picture.evidence["starts"]:
        yield dot_edge(DOT_START, f"n{start}", style=_at_border(nesting, "lhead", start, None))
    for parent, target in nesting.defaults():
        yield dot_edge(f"n{parent}", f"n{target}", style=_at_border(nesting, "lhead", target, parent))
    for edge in picture.evidence["edges"]:
        tail, head = edge["source"], edge["target"]
        borders = _at_border(nesting, "ltail", tail, head), _at_border(nesting, "lhead", head, tail)
        style = ", ".join(filter(None, [_DOT_EDGES[_edge_class(edge)], *borders]))
        yield dot_edge(f"n{tail}", f"n{head}", [edge["label"]], style)


def _dot_states(nesting: _Nesting, numbers: list[int]) -> Iterator[str]:
    """A parent is a cluster. Graphviz joins edges only to nodes, so a dot within it stands for it."""
    for number in numbers:
        state = nesting.states[number]
        colours = 'fillcolor="{}", color="{}", fontcolor="{}"'.format(*_STATE_COLOURS[_state_class(state)])
        if number not in nesting.within:
            mark = ", bad=true, peripheries=2" if state["bad"] else ""
            yield dot_node(f"n{number}", [state["name"]], colours + mark + _DOT_SHAPES.get(state.get("kind", ""), ""))
            continue
        line = "dashed" if nesting.is_region(number) else "rounded"
        yield f"subgraph cluster_{number} {{"
        yield "  " + dot_node(
            "graph", [state["name"]], f'{colours}, style="filled,{line}", penwidth={1 + state["bad"]}'
        )
        anchor = "fillcolor=black" if state["initial"] else "style=invis"
        yield "  " + dot_node(f"n{number}", [""], f"shape=point, {anchor}")
        yield from (f"  {inner}" for inner in _dot_states(nesting, nesting.within[number]))
        yield "}"


def _at_border(nesting: _Nesting, attribute: str, end: int, other: int | None) -> str:
    return f"{attribute}=cluster_{end}" if end in nesting.within and not nesting.holds(end, other) else ""


def picture_mermaid(picture: Finding) -> Iterator[str]:
    """A flowchart, because a state diagram cannot style its edges."""
    return flowchart("LR", _mermaid_statements(picture))


def _mermaid_statements(picture: Finding) -> Iterator[str]:
    yield f"%% {mermaid_text(picture.message)}"
    nesting = _Nesting(picture)
    yield from _mermaid_states(nesting, nesting.top)
    edges = picture.evidence["edges"]
    for edge in edges:
        arrow = _MERMAID_ARROWS[_edge_class(edge)]
        yield mermaid_edge(f"n{edge['source']}", f"n{edge['target']}", arrow, edge["label"])
    yield from (mermaid_edge('entry((" "))', f"n{start}") for start in picture.evidence["starts"])
    for parent, target in nesting.defaults():
        yield mermaid_edge(f"entry{parent}" if parent in nesting.within else f"n{parent}", f"n{target}")
    for kind, colour in (("path", _RED), ("off", _GREY)):
        if numbers := [str(number) for number, edge in enumerate(edges) if _edge_class(edge) == kind]:
            yield f"linkStyle {','.join(numbers)} stroke:{colour},color:{colour}"
    for kind, (fill, outline, text) in _STATE_COLOURS.items():
        yield f"classDef {kind} fill:{fill},stroke:{outline},color:{text}"


def _mermaid_states(nesting: _Nesting, numbers: list[int]) -> Iterator[str]:
    for number in numbers:
        state = nesting.states[number]
        if number not in nesting.within:
            brackets = ("[[", "]]") if state["bad"] else _MERMAID_SHAPES.get(state.get("kind", ""), ("(", ")"))
            yield mermaid_node(f"n{number}", [state["name"]], _state_class(state), brackets)
            continue
        yield f'subgraph n{number}["{mermaid_text(state["name"]) or " "}"]'
        yield from [f'  entry{number}((" "))'] if state["initial"] and number else []
        yield from (f"  {inner}" for inner in _mermaid_states(nesting, nesting.within[number]))
        yield from ("end", f"class n{number} {_state_class(state)}")
        yield from [f"style n{number} stroke-dasharray:4"] if nesting.is_region(number) else []


def picture_svg(picture: Finding) -> Iterator[str]:
    if (dot := shutil.which("dot")) is None:
        hint = "install it from https://graphviz.org/download/, or use --format dot or mermaid"
        raise UsageError("SVG needs Graphviz, and its program dot was not found", None, hint)
    source = "\n".join(picture_dot(picture))
    drawn = subprocess.run([dot, "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=False)
    if drawn.returncode:
        raise UsageError(f"Graphviz could not draw the model: {drawn.stderr.strip():.300}")
    yield from drawn.stdout.rstrip().split("\n")
