"""Graphs as DOT and as Mermaid flowcharts. A label is users' text, and is quoted here; names and styles are ours."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from holdtrue.core.quoting import dot_text, mermaid_text

DOT_BOXES = 'node [shape=box, style="filled,rounded", fontname=Helvetica];'
DOT_START = "__start0"  # `reach` takes the edges from this node to mark where a model starts


def digraph(name: str, statements: Iterable[str]) -> Iterator[str]:
    yield f"digraph {name} {{"
    yield from (f"  {statement}" for statement in statements)
    yield "}"


def dot_string(*lines: str) -> str:
    return '"' + "\\n".join(map(dot_text, lines)) + '"'


def dot_node(name: str, label: Sequence[str] = (), style: str = "") -> str:
    """`label` is a list of lines, and `style` one of attributes, as in `shape=box, bad=true`."""
    attributes = ", ".join(filter(None, [f"label={dot_string(*label)}" if label else "", style]))
    return f"{name} [{attributes}];" if attributes else f"{name};"


def dot_edge(source: str, target: str, label: Sequence[str] = (), style: str = "") -> str:
    return dot_node(f"{source} -> {target}", label, style)


def flowchart(direction: str, statements: Iterable[str]) -> Iterator[str]:
    yield f"flowchart {direction}"
    yield from (f"  {statement}" for statement in statements)


def mermaid_node(name: str, label: Sequence[str], kind: str, brackets: tuple[str, str] = ("[", "]")) -> str:
    text = "<br/>".join(map(mermaid_text, label)) or " "  # Mermaid refuses an empty label
    return f'{name}{brackets[0]}"{text}"{brackets[1]}:::{kind}'


def mermaid_edge(source: str, target: str, arrow: str = "-->", label: str = "") -> str:
    return f'{source} {arrow}|"{mermaid_text(label)}"| {target}' if label else f"{source} {arrow} {target}"
