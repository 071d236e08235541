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

_RED, _GREY = "#c62828", "#999999"
_STATE_COLOURS = {  # fill, outline and text
    "bad_reached": (_RED, _RED, "#ffffff"),
    "bad": ("#fbd9d9", _RED, _RED),
    "reached": ("#ffffff", "#000000", "#000000"),
    "unreached": ("#eeeeee", _GREY, "#666666"),
}
_DOT_EDGES = {
    "path": f'color="{_RED}", fontcolor="{_RED}", penwidth=2.5',
    "on": "",
    "off": f'color="{_GREY}", fontcolor="{_GREY}", style=dashed',
}
_MERMAID_ARROWS = {"path": "==>", "on": "-->", "off": "-.->"}


def _state_class(state: Mapping[str, Any]) -> str:
    if state["bad"]:
        return "bad_reached" if state["reachable"] else "bad"
    return "reached" if state["reachable"] else "unreached"


def _edge_class(edge: Mapping[str, Any]) -> str:
    return "path" if edge["on_path"] else "on" if edge["on"] else "off"


def picture_dot(picture: Finding) -> Iterator[str]:
    return digraph("reach", _dot_statements(picture))


def _dot_statements(picture: Finding) -> Iterator[str]:
    yield dot_node("graph", [picture.message], "rankdir=LR, fontname=Helvetica")
    yield from (DOT_BOXES, "edge [fontname=Helvetica, fontsize=11];")
    yield dot_node(DOT_START, [""], "shape=point, fillcolor=black")
    for number, state in enumerate(picture.evidence["states"]):
        colours = 'fillcolor="{}", color="{}", fontcolor="{}"'.format(*_STATE_COLOURS[_state_class(state)])
        mark = ", bad=true, peripheries=2" if state["bad"] else ""
        yield dot_node(f"n{number}", [state["name"]], colours + mark)
    yield dot_edge(DOT_START, f"n{picture.evidence['start']}")
    for edge in picture.evidence["edges"]:
        yield dot_edge(f"n{edge['source']}", f"n{edge['target']}", [edge["label"]], _DOT_EDGES[_edge_class(edge)])


def picture_mermaid(picture: Finding) -> Iterator[str]:
    """A flowchart, because a state diagram cannot style its edges."""
    return flowchart("LR", _mermaid_statements(picture))


def _mermaid_statements(picture: Finding) -> Iterator[str]:
    yield f"%% {mermaid_text(picture.message)}"
    for number, state in enumerate(picture.evidence["states"]):
        brackets = ("[[", "]]") if state["bad"] else ("(", ")")
        yield mermaid_node(f"n{number}", [state["name"]], _state_class(state), brackets)
    edges = picture.evidence["edges"]
    for edge in edges:
        arrow = _MERMAID_ARROWS[_edge_class(edge)]
        yield mermaid_edge(f"n{edge['source']}", f"n{edge['target']}", arrow, edge["label"])
    yield mermaid_edge('entry((" "))', f"n{picture.evidence['start']}")
    for kind, colour in (("path", _RED), ("off", _GREY)):
        if numbers := [str(number) for number, edge in enumerate(edges) if _edge_class(edge) == kind]:
            yield f"linkStyle {','.join(numbers)} stroke:{colour},color:{colour}"
    for kind, (fill, outline, text) in _STATE_COLOURS.items():
        yield f"classDef {kind} fill:{fill},stroke:{outline},color:{text}"


def picture_svg(picture: Finding) -> Iterator[str]:
    if (dot := shutil.which("dot")) is None:
        hint = "install it from https://graphviz.org/download/, or use --format dot or mermaid"
        raise UsageError("SVG needs Graphviz, and its program dot was not found", None, hint)
    source = "\n".join(picture_dot(picture))
    drawn = subprocess.run([dot, "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=False)
    if drawn.returncode:
        raise UsageError(f"Graphviz could not draw the model: {drawn.stderr.strip():.300}")
    yield from drawn.stdout.rstrip().split("\n")
