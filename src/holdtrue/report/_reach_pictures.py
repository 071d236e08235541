"""The pictures of `holdtrue reach draw`. States are numbered in them, so a name is only ever a label."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

from holdtrue.core._errors import UsageError
from holdtrue.core._finding import Finding
from holdtrue.core._quoting import dot_text, mermaid_text

_RED, _GREY = "#c62828", "#999999"
_STATE_COLOURS = {  # fill, outline and text
    "bad_reached": (_RED, _RED, "#ffffff"),
    "bad": ("#fbd9d9", _RED, _RED),
    "reached": ("#ffffff", "#000000", "#000000"),
    "unreached": ("#eeeeee", _GREY, "#666666"),
}
_DOT_EDGES = {
    "path": f', color="{_RED}", fontcolor="{_RED}", penwidth=2.5',
    "on": "",
    "off": f', color="{_GREY}", fontcolor="{_GREY}", style=dashed',
}
_MERMAID_ARROWS = {"path": "==>", "on": "-->", "off": "-.->"}


def _state_class(state: Mapping[str, Any]) -> str:
    if state["bad"]:
        return "bad_reached" if state["reachable"] else "bad"
    return "reached" if state["reachable"] else "unreached"


def _edge_class(edge: Mapping[str, Any]) -> str:
    return "path" if edge["on_path"] else "on" if edge["on"] else "off"


def picture_dot(picture: Finding) -> Iterator[str]:
    yield "digraph reach {"
    yield f'  graph [label="{dot_text(picture.message)}", rankdir=LR, fontname=Helvetica];'
    yield '  node [shape=box, style="filled,rounded", fontname=Helvetica];'
    yield "  edge [fontname=Helvetica, fontsize=11];"
    yield '  __start0 [label="", shape=point, fillcolor=black];'
    for number, state in enumerate(picture.evidence["states"]):
        colours = 'fillcolor="{}", color="{}", fontcolor="{}"'.format(*_STATE_COLOURS[_state_class(state)])
        mark = ", bad=true, peripheries=2" if state["bad"] else ""
        yield f'  n{number} [label="{dot_text(state["name"])}", {colours}{mark}];'
    yield f"  __start0 -> n{picture.evidence['start']};"
    for edge in picture.evidence["edges"]:
        looks = _DOT_EDGES[_edge_class(edge)]
        yield f'  n{edge["source"]} -> n{edge["target"]} [label="{dot_text(edge["label"])}"{looks}];'
    yield "}"


def picture_mermaid(picture: Finding) -> Iterator[str]:
    """A flowchart, because a state diagram cannot style its edges."""
    yield from ("flowchart LR", f"  %% {mermaid_text(picture.message)}")
    for number, state in enumerate(picture.evidence["states"]):
        opening, closing = ("[[", "]]") if state["bad"] else ("(", ")")
        yield f'  n{number}{opening}"{mermaid_text(state["name"]) or " "}"{closing}:::{_state_class(state)}'
    edges = picture.evidence["edges"]
    for edge in edges:
        label = f'|"{mermaid_text(edge["label"])}"|' if edge["label"] else ""
        yield f"  n{edge['source']} {_MERMAID_ARROWS[_edge_class(edge)]}{label} n{edge['target']}"
    yield f'  entry((" ")) --> n{picture.evidence["start"]}'
    for kind, colour in (("path", _RED), ("off", _GREY)):
        if numbers := [str(number) for number, edge in enumerate(edges) if _edge_class(edge) == kind]:
            yield f"  linkStyle {','.join(numbers)} stroke:{colour},color:{colour}"
    for kind, (fill, outline, text) in _STATE_COLOURS.items():
        yield f"  classDef {kind} fill:{fill},stroke:{outline},color:{text}"


def picture_svg(picture: Finding) -> Iterator[str]:
    if (dot := shutil.which("dot")) is None:
        hint = "install it from https://graphviz.org/download/, or use --format dot or mermaid"
        raise UsageError("SVG needs Graphviz, and its program dot was not found", None, hint)
    source = "\n".join(picture_dot(picture))
    drawn = subprocess.run([dot, "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=False)
    if drawn.returncode:
        raise UsageError(f"Graphviz could not draw the model: {drawn.stderr.strip():.300}")
    yield from drawn.stdout.rstrip().split("\n")
