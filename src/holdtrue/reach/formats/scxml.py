"""Flat SCXML, after https://www.w3.org/TR/scxml/. Executable content is passed over: only the transitions count."""

from __future__ import annotations

import re
from collections.abc import Collection

from holdtrue.core import SourceError, XmlElement, did_you_mean, name_hint, parse_xml
from holdtrue.reach.formats.marks import is_marked, not_flat
from holdtrue.reach.formats.scripts import in_python
from holdtrue.reach.model.model import Model, ModelBuilder, Source

_NESTING = {"state", "parallel", "final", "history", "initial"}
_IN_ROOT = {"state", "parallel", "final", "initial", "datamodel", "script"}
_IN_STATE = {*_NESTING, "transition", "onentry", "onexit", "datamodel", "invoke", "donedata"}
_JAVASCRIPT = {"&&": "and", "||": "or", "!": "not", "===": "==", "!==": "!=", "true": "True", "false": "False"}


def read_scxml(content: bytes, file: str) -> Model:
    root = parse_xml(content, file)
    if not re.fullmatch(r"(.+:)?scxml", root.tag):
        raise SourceError(f"expected <scxml>, but found <{root.tag}>", root.location)
    return _Reader(Source(file), root.tag.removesuffix("scxml")).model(root)


def _refuse_misspellings(element: XmlElement, optional: Collection[str]) -> None:
    """Editors add attributes of their own. But passing over `taget` would quietly make a loop of an edge."""
    for key in element.attributes:
        if key not in optional and ":" not in key and (hint := did_you_mean(key, optional)):
            raise SourceError(f"<{element.tag}> has no attribute {key!r}", element.location, hint)


class _Reader:
    def __init__(self, source: Source, prefix: str) -> None:
        self._builder = ModelBuilder(source)
        self._prefix = prefix

    def model(self, root: XmlElement) -> Model:
        _refuse_misspellings(root, ["initial"])
        children = self._children(root, _IN_ROOT)
        states = [element for tag, element in children if tag in ("state", "final", "parallel")]
        for element in states:
            self._declare(element)
        for state, element in enumerate(states):
            for tag, child in self._children(element, _IN_STATE):
                if tag in _NESTING:
                    raise not_flat(f"state {element.attribute('id')!r} holds a <{tag}>", child.location)
                if tag == "transition":
                    self._transition(state, child)
        named = [self._target(root, "initial")]
        named += (self._target(step, "target") for tag, each in children if tag == "initial" for step in each.children)
        self._builder.starts = [state for state in named if state is not None] or [0]  # by default, the first state
        return self._builder.build()

    def _children(self, parent: XmlElement, allowed: Collection[str]) -> list[tuple[str, XmlElement]]:
        """Those of SCXML's own namespace. Editors add others, for layout."""
        for child in parent.children:
            if child.tag.endswith(":include") or (child.tag == f"{self._prefix}state" and "src" in child.attributes):
                raise SourceError("parts of a machine in other files are not read", child.location, "copy them in")
        own = [
            (child.tag.rpartition(":")[2], child)
            for child in parent.children
            if child.tag.startswith(self._prefix) and ":" not in child.tag.removeprefix(self._prefix)
        ]
        for tag, child in own:
            if tag not in allowed and "scxml" in child.attributes.get("xmlns", "scxml"):
                hint = name_hint(tag, sorted(allowed), "elements allowed here")
                raise SourceError(f"<{parent.tag}> cannot hold <{child.tag}>", child.location, hint)
        return own

    def _declare(self, element: XmlElement) -> None:
        builder, line = self._builder, element.location.line
        if element.tag == f"{self._prefix}parallel":
            raise not_flat("this is a <parallel>", element.location)
        name, earlier = element.attribute("id"), len(builder.numbers)
        if (state := builder.state(name, line)) < earlier:
            raise SourceError(f"there is already a state {name!r}", element.location)
        _refuse_misspellings(element, ["bad"])
        marks = (value for key, value in element.attributes.items() if key.rpartition(":")[2] == "bad")
        if any(is_marked(mark, builder.source, line) for mark in marks):
            builder.bad.add(state)
        if element.tag == f"{self._prefix}final":
            builder.final.add(state)

    def _transition(self, state: int, element: XmlElement) -> None:
        _refuse_misspellings(element, ["event", "cond", "target"])
        target = self._target(element, "target")
        guard = in_python(element.attributes.get("cond", ""), _JAVASCRIPT, element.location)
        for event in element.attributes.get("event", "").split() or [""]:
            parts = ["" if event == "*" else event.removesuffix(".*"), guard]
            self._builder.edge(state, state if target is None else target, parts, element.location.line)

    def _target(self, element: XmlElement, attribute: str) -> int | None:
        names = element.attributes.get(attribute, "").split()
        if len(names) > 1:
            raise not_flat(f"{attribute} names {len(names)} states at once", element.location)
        return self._builder.declared(names[0], element.location.line) if names else None
