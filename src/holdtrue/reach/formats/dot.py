"""Graphviz's DOT, after https://graphviz.org/doc/info/lang.html."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import NoReturn, TypeAlias

from holdtrue.core import MODEL_SIZE, NESTING, SourceError, deep_recursion
from holdtrue.reach.formats.dot_edges import START_MARKER, Arrows, DotEdge
from holdtrue.reach.formats.dot_tokens import END, NAME, Scanner, Token
from holdtrue.reach.formats.marks import is_marked
from holdtrue.reach.model.model import Model, ModelBuilder, Source

_ESCAPE = re.compile(r"(?P<entity>&#?\w{1,40};)|(?P<backslash>\\\\)|\\[nlr]|\n")
_LOOKS = ("dir", "arrowhead", "arrowtail", "lhead", "ltail", "style")
_ATTRIBUTES_READ = ("bad", "label", "xlabel", "shape", *_LOOKS)

_Attributes: TypeAlias = dict[str, Token]
_NO_LOOKS: _Attributes = {}


@dataclass(slots=True)
class _Scope:
    """A graph or subgraph. One with a name can be opened again, and then takes up its parent's latest defaults."""

    depth: int = 0
    own_defaults: dict[str, _Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}, "graph": {}})
    defaults: dict[str, _Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}, "graph": {}})
    mentions: list[slice] = field(default_factory=list)  # one for each time that it was opened
    subgraphs: dict[str, _Scope] = field(default_factory=dict)


def read_dot(source: Source) -> Model:
    parser = _Parser(source)
    with deep_recursion(source.location()):
        parser.graph()
    builder = ModelBuilder(source)
    states, clusters = {}, parser.clusters()
    for name, (line, mark) in parser.nodes.items():
        if not (START_MARKER.fullmatch(name) or name in clusters):
            states[name] = builder.state(name, line)
            if mark and is_marked(mark.text, source, mark.line):
                builder.bad.add(states[name])
    builder.final = {states[name] for name in parser.final if name in states}
    for tail, head, label in Arrows(source, parser.edges.values(), clusters):
        if head not in states:
            raise SourceError(f"{head} marks the start, so no edge may enter it", source.location(label.line))
        if tail in states:
            builder.edge(states[tail], states[head], _shown(label.text), label.line)
        else:
            builder.starts.append(states[head])
    return builder.build()


def _shown(label: str) -> str:
    """Give a label as Graphviz draws it, but on one line."""
    return _ESCAPE.sub(_unescaped, label)


def _unescaped(escape: re.Match[str]) -> str:
    return html.unescape(escape[0]) if escape["entity"] else "\\" if escape["backslash"] else " "


def _label(attributes: _Attributes) -> Token | None:
    """Graphviz cannot place a `label` on an orthogonal edge, and asks for `xlabel` instead."""
    label = attributes.get("label")
    return label if label and label.text else attributes.get("xlabel", label)


def _looks(attributes: _Attributes) -> _Attributes:
    return {key: attributes[key] for key in _LOOKS if key in attributes} or _NO_LOOKS


class _Parser:
    def __init__(self, source: Source) -> None:
        self.nodes: dict[str, tuple[int, Token | None]] = {}  # the line, and the attribute `bad`
        self.edges: dict[object, DotEdge] = {}  # a strict graph has one edge for each pair of ends
        self._source = source
        self._scanner = Scanner(source)
        self.final: set[str] = set()  # drawn with a double circle, as automata are
        self._strict = False
        self._clusters: dict[str, list[_Scope]] = {}
        self._mentions: list[str] = []  # of nodes, in the order of the file
        self._edge_count, self._most_parts = 0, MODEL_SIZE.value

    @property
    def _next(self) -> Token:
        return self._scanner.next

    def clusters(self) -> dict[str, list[str]]:
        """List the nodes of each cluster, if any edge may end at one."""
        if not any(name in self.nodes for name in self._clusters) and not any(
            "lhead" in edge.looks or "ltail" in edge.looks for edge in self.edges.values() if edge.looks
        ):
            return {}
        mentions = {
            name: [part for each in scopes for part in each.mentions] for name, scopes in self._clusters.items()
        }
        return {name: members for name, own in mentions.items() if (members := self._members(own))}

    def graph(self) -> None:
        self._strict = self._skip("strict")
        if self._next.kind == "graph":
            self._fail("the graph is undirected", "write digraph, and -> for each edge")
        self._take("digraph")
        if self._next.kind == NAME:
            self._name()
        self._body(_Scope())
        if self._next.kind != END:
            self._fail("text follows the graph", "a file holds one model")

    def _body(self, scope: _Scope) -> None:
        self._take("{")
        while not self._skip("}"):
            if self._next.kind == END:
                self._fail("the file ends before its closing '}'")
            if not self._skip(";"):
                self._statement(scope)
                self._plain_statements(scope)

    def _plain_statements(self, scope: _Scope) -> None:
        self._skip(";")
        default, looks = _label(scope.defaults["edge"]), _looks(scope.defaults["edge"])
        is_final = "shape" in scope.defaults["node"] and scope.defaults["node"]["shape"].text == "doublecircle"
        for tail, head, label, line in () if is_final else self._scanner.plain_statements():
            self._mention(tail, line, scope)
            if head is not None:
                self._mention(head, line, scope)
                self._grow(1, line)
                own = None if label is None else Token(NAME, label, line)
                self._edge(tail, head, own, own or default or Token(NAME, "", line), _NO_LOOKS, looks)

    def _statement(self, scope: _Scope) -> None:
        kind, line = self._next.kind, self._next.line
        if self._skip("node") or self._skip("edge") or self._skip("graph"):
            if self._next.kind != "[":
                self._fail(f"{kind!r} is a keyword of DOT", "put a state with this name in double quotes")
            attributes = self._attributes()
            if kind != "node":
                self._refuse_mark(attributes)
            scope.own_defaults[kind] |= attributes
            scope.defaults[kind] |= attributes
            return
        first = self._name() if kind == NAME else None
        if first and self._skip("="):  # an attribute of the graph
            self._refuse_mark({first.text.lower(): self._name()})
            return
        ends = [self._nodes(first, scope) if first else self._end(scope)]
        while self._skip("->"):
            ends.append(self._end(scope))
        if self._next.kind == "--":
            self._fail("this edge is undirected", "write ->")
        attributes = self._attributes()
        if first and len(ends) == 1:
            for name in self._members(ends[0]) if "bad" in attributes else ():
                self.nodes[name] = self.nodes[name][0], attributes["bad"]
            for name in self._members(ends[0]) if "shape" in attributes else ():
                self._shape(name, attributes["shape"])
        else:
            self._refuse_mark(attributes)
            if len(ends) > 1:
                self._connect(ends, attributes, scope.defaults["edge"], line)

    def _refuse_mark(self, attributes: _Attributes) -> None:
        """Graphviz gives these to no node. Passed over, the mark would leave a bad state unchecked."""
        if (mark := attributes.get("bad")) and is_marked(mark.text, self._source, mark.line):
            hint = "write STATE [bad=true] as a statement of its own, or node [bad=true] before several new states"
            raise SourceError("bad marks an edge or a graph here", self._source.place(mark.line, "bad"), hint)

    def _connect(self, ends: list[list[slice]], own: _Attributes, defaults: _Attributes, line: int) -> None:
        label, fallback = _label(own), _label(defaults) or Token(NAME, "", line)
        for tails, heads in pairwise(map(self._members, ends)):
            self._grow(len(tails) * len(heads), line)
            for tail, head in product(tails, heads):
                self._edge(tail, head, label, fallback, _looks(own), _looks(defaults))

    def _edge(
        self, tail: str, head: str, label: Token | None, fallback: Token, looks: _Attributes, usual: Mapping[str, Token]
    ) -> None:
        key = (tail, head) if self._strict else len(self.edges)
        if self._strict and key in self.edges:
            fallback, usual = self.edges[key][2:]
        self.edges[key] = DotEdge(tail, head, label or fallback, {**usual, **looks} if looks else usual)

    def _grow(self, edges: int, line: int) -> None:
        """Count edges before they are made, since one short statement can join thousands of nodes to thousands."""
        self._edge_count += edges
        if self._edge_count + len(self.nodes) > self._most_parts:
            raise MODEL_SIZE.passed_by("the model", self._source.location(line))

    def _mention(self, name: str, line: int, scope: _Scope) -> None:
        self._mentions.append(name)
        if name not in self.nodes:
            self.nodes[name] = line, scope.defaults["node"].get("bad")
            if shape := scope.defaults["node"].get("shape"):
                self._shape(name, shape)
            self._grow(0, line)

    def _shape(self, name: str, shape: Token) -> None:
        (self.final.add if shape.text == "doublecircle" else self.final.discard)(name)

    def _members(self, end: list[slice]) -> list[str]:
        return list(dict.fromkeys(name for stretch in end for name in self._mentions[stretch]))

    def _end(self, scope: _Scope) -> list[slice]:
        """Read the mentions of the nodes at one end of an edge."""
        return self._subgraph(scope) if self._next.kind in ("subgraph", "{") else self._nodes(self._name(), scope)

    def _nodes(self, node: Token, scope: _Scope) -> list[slice]:
        first = len(self._mentions)
        while True:
            self._mention(node.text, node.line, scope)
            while self._skip(":"):  # a port only says where the edge is drawn
                self._name()
            if not self._skip(","):
                return [slice(first, len(self._mentions))]
            node = self._name()

    def _subgraph(self, outer: _Scope) -> list[slice]:
        NESTING.check(outer.depth + 1, "the graph", self._source.location(self._next.line))
        scope, first = _Scope(outer.depth + 1), len(self._mentions)
        if self._skip("subgraph") and self._next.kind == NAME:
            name = self._name().text
            if name not in outer.subgraphs and name.lower().startswith("cluster"):
                self._clusters.setdefault(name, []).append(scope)
            scope = outer.subgraphs.setdefault(name, scope)
        scope.defaults = {kind: outer.defaults[kind] | own for kind, own in scope.own_defaults.items()}
        self._body(scope)
        scope.mentions.append(slice(first, len(self._mentions)))
        return scope.mentions

    def _attributes(self) -> _Attributes:
        attributes = {}
        while self._skip("["):
            while not self._skip("]"):
                key = self._name().text.lower()
                self._take("=")
                value = self._name()
                if key in _ATTRIBUTES_READ:
                    attributes[key] = value
                if not self._skip(","):
                    self._skip(";")
        return attributes

    def _name(self) -> Token:
        name = self._take(NAME)
        parts = [name.text]
        while self._skip("+"):
            parts.append(self._take(NAME).text)
        name.text = "".join(parts)
        return name

    def _skip(self, kind: str) -> bool:
        if self._scanner.next.kind != kind:
            return False
        self._scanner.advance()
        return True

    def _take(self, kind: str) -> Token:
        token = self._next
        if not self._skip(kind):
            found = f"the {END}" if token.kind == END else repr(token.text)
            self._fail(f"expected {'a name' if kind == NAME else repr(kind)}, but found {found}")
        return token

    def _fail(self, message: str, hint: str | None = None) -> NoReturn:
        raise SourceError(message, self._source.place(self._next.line, self._next.text), hint)
