"""SCXML's states and transitions, after https://www.w3.org/TR/scxml/."""

from __future__ import annotations

import re
from collections.abc import Collection

from holdtrue.core import SourceError, XmlElement, did_you_mean, name_hint, parse_xml
from holdtrue.reach.charts.chart import ANY_EVENT, STATE_NESTING, Chart, Kind, State, Transition
from holdtrue.reach.formats.marks import is_marked
from holdtrue.reach.formats.scxml_content import Content
from holdtrue.reach.model.model import Source

_STATES = ("state", "parallel", "final", "history")
_IN_STATE = {*_STATES, "initial", "transition", "onentry", "onexit", "datamodel", "invoke", "donedata"}
_ALLOWED = {
    "scxml": {"state", "parallel", "final", "initial", "datamodel", "script", "transition"},
    "history": {"transition"},
    "initial": {"transition"},
}


def read_scxml(content: bytes, file: str) -> Chart:
    root = parse_xml(content, file)
    if not re.fullmatch(r"(.+:)?scxml", root.tag):
        raise SourceError(f"expected <scxml>, but found <{root.tag}>", root.location)
    return _Reader(Chart(Source(file), "scxml"), root).chart()


def _refuse_misspellings(element: XmlElement, optional: Collection[str]) -> None:
    """Editors add attributes of their own. But passing over `taget` would quietly make a loop of an edge."""
    for key in element.attributes:
        if key not in optional and ":" not in key and (hint := did_you_mean(key, optional)):
            raise SourceError(f"<{element.tag}> has no attribute {key!r}", element.location, hint)


class _Reader:
    def __init__(self, chart: Chart, root: XmlElement) -> None:
        self._chart, self._root = chart, root
        self._prefix = root.tag.removesuffix("scxml")
        self._transition_tag = f"{self._prefix}transition"
        self._content = Content(chart, root)
        self._elements: list[tuple[State, XmlElement, list[tuple[str, XmlElement]]]] = []
        self._deepest = STATE_NESTING.value

    def chart(self) -> Chart:
        _refuse_misspellings(self._root, ["initial"])
        self._declare_within(self._chart.root, self._root, 0)
        self._chart.finish()
        self._content.declare((state, children) for state, _, children in self._elements)
        for state, element, children in self._elements:
            self._fill(state, element, children)
        self._content.finish()
        return self._chart.check_targets()

    def _children(self, parent: XmlElement) -> list[tuple[str, XmlElement]]:
        if all(child.tag == self._transition_tag for child in parent.children):
            return [("transition", child) for child in parent.children]
        for child in parent.children:
            if child.tag.endswith(":include") or (child.tag == f"{self._prefix}state" and "src" in child.attributes):
                raise SourceError("parts of a machine in other files are not read", child.location, "copy them in")
        own, allowed = self._content.children(parent), _ALLOWED.get(parent.tag.removeprefix(self._prefix), _IN_STATE)
        for tag, child in own:
            if tag not in allowed:
                hint = name_hint(tag, sorted(allowed), "elements allowed here")
                raise SourceError(f"<{parent.tag}> cannot hold <{child.tag}>", child.location, hint)
        return own

    def _declare_within(self, state: State, element: XmlElement, depth: int) -> None:
        if depth > self._deepest:
            raise STATE_NESTING.passed_by("the statechart", element.location)
        self._elements.append((state, element, children := self._children(element)))
        for tag, child in children:
            if tag in _STATES:
                self._declare_within(self._declared(tag, child, state), child, depth + 1)

    def _declared(self, tag: str, element: XmlElement, parent: State) -> State:
        _refuse_misspellings(element, ["bad", "id", "type"] if tag == "history" else ["bad", "id", "initial"])
        kinds: dict[str, Kind] = {"state": "state", "parallel": "parallel", "final": "final", "history": "history"}
        is_deep = tag == "history" and _one_of(element, "type", "shallow", "deep") == "deep"
        line, column = element.location.line, element.location.column
        name = element.attributes.get("id", "").strip() or f"{tag}@{line}:{column}"
        if self._chart.get(name):
            raise SourceError(f"there is already a state {name!r}", element.location)
        state = self._chart.add(name, parent, line, "deep history" if is_deep else kinds[tag])
        marks = (value for key, value in element.attributes.items() if key.rpartition(":")[2] == "bad")
        state.bad = any(is_marked(mark, self._chart.source, line) for mark in marks)
        return state

    def _fill(self, state: State, element: XmlElement, children: list[tuple[str, XmlElement]]) -> None:
        if state.children and (targets := self._targets(element, "initial")):
            state.initial = Transition(state, targets, line=element.location.line)
        for tag, child in children:
            if tag == "initial":
                defaults = [self._transition(state, step) for _, step in self._children(child)]
                state.initial = next((each for each in defaults if each.targets), state.initial)
            elif tag == "transition" and state.is_history:
                state.initial = default if (default := self._transition(state, child)).targets else None
            elif tag == "transition":
                self._chart.connect(self._transition(state, child))
            elif tag not in _STATES:
                self._content.add(state, tag, child)

    def _transition(self, state: State, element: XmlElement) -> Transition:
        attributes, line = element.attributes, element.location.line
        if len(attributes) == 2 and not element.children:  # by far the most common
            event, target = attributes.get("event", ""), self._chart.named.get(attributes.get("target", ""))
            if target and event.isidentifier():
                return Transition(state, (target,), (f"{event}.*",), line=line)
        _refuse_misspellings(element, ["event", "cond", "target", "type"])
        targets, condition = self._targets(element, "target"), self._content.condition(element)
        # Only a compound state can be stayed in, and only on the way to states within it.
        is_internal = _one_of(element, "type", "external", "internal") == "internal" and state.kind != "parallel"
        return Transition(
            source=state,
            targets=targets,
            events=[_descriptor(word) for word in element.attributes.get("event", "").split()],
            conditions=[condition] if condition else (),
            actions=self._content.block(element) if element.children else (),
            line=line,
            internal=is_internal and all(map(state.holds, targets)),
        )

    def _targets(self, element: XmlElement, attribute: str) -> list[State]:
        return [
            self._chart.declared(name, element.location.line) for name in element.attributes.get(attribute, "").split()
        ]


def _descriptor(word: str) -> str:
    """`error`, `error.` and `error.*` all mean the same."""
    stem = word.removesuffix("*").removesuffix(".") if word.endswith((".", ".*")) else word
    return ANY_EVENT if stem in (ANY_EVENT, "") else f"{stem}.*"


def _one_of(element: XmlElement, attribute: str, default: str, other: str) -> str:
    if (value := element.attributes.get(attribute, "").strip() or default) not in (default, other):
        raise SourceError(f"{attribute} must be {default} or {other}, not {value!r}", element.location)
    return value
