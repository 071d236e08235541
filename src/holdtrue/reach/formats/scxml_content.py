"""SCXML's data, executable content and invoked services, as far as they can change what is reached."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from holdtrue.core import SourceError, XmlElement, name_hint
from holdtrue.reach.charts.chart import (
    ANY_EVENT,
    FAILURE,
    STATE_NESTING,
    Action,
    Assign,
    Block,
    Chart,
    Condition,
    Emission,
    If,
    Maybe,
    MayFail,
    Raise,
    Send,
    State,
    actions_in,
)
from holdtrue.reach.charts.expressions import Constant, Expression, Opaque, Variable, leaves, simplified
from holdtrue.reach.formats.scxml_effects import changed_on_the_side
from holdtrue.reach.formats.syntax import (
    Language,
    changed_by_code,
    names_in_code,
    read_assignment,
    read_condition,
    read_expression,
    statements_in,
    without_comments,
)

_ACTIONS = ("raise", "send", "assign", "if", "foreach", "log", "script", "cancel")
_OWN_PROCESSOR = ("scxml", "http://www.w3.org/TR/scxml/#SCXMLEventProcessor")
_SEND_FAILURES = (FAILURE, "error.communication")
_RETURNED = ("namelist", "location")  # an empty <finalize> writes to these
_SUBMITTING = re.compile(r"\b(?:submit\w*Event|raise_?|send)\s*\(")  # as the hosts of scripts offer it


class Content:
    def __init__(self, chart: Chart, root: XmlElement) -> None:
        self._chart, self._prefix = chart, root.tag.removesuffix("scxml")
        self._language: Language = "python" if root.attributes.get("datamodel") == "python" else "ecmascript"
        self._binds_late = root.attributes.get("binding") == "late"
        self._conditions: dict[str, Condition] = {}
        self._sound: set[str] = set()  # variables that hold a plain value from the start
        self._depth, self._root, self._has_code = 0, root, False

    def children(self, parent: XmlElement) -> list[tuple[str, XmlElement]]:
        """List those of SCXML's own namespace. Editors add others, for layout."""
        return [
            (tag, child)
            for child in parent.children
            if child.tag.startswith(self._prefix) and ":" not in (tag := child.tag.removeprefix(self._prefix))
            if "scxml" in child.attributes.get("xmlns", "scxml")
        ]

    def declare(self, states: Iterable[tuple[State, list[tuple[str, XmlElement]]]]) -> None:
        """Read all data first, since it is there from the start wherever it is written."""
        for state, children in states:
            for data in (each for tag, child in children if tag == "datamodel" for _, each in self.children(child)):
                name, value = data.attributes.get("id", "").strip(), self._value(data)
                known = value and simplified(value, {})
                is_late = self._binds_late and state.parent is not None
                self._chart.data[name] = known if isinstance(known, Constant) else None
                self._chart.scripted |= {name} if is_late else set()
                self._sound |= {name} if isinstance(known, Constant) and not is_late else set()
                if "src" in data.attributes or (value and not isinstance(known, Constant)):
                    home = state if is_late else self._chart.root
                    home.on_entry = [*home.on_entry, [self._failure(data)]]

    def finish(self) -> None:
        """Call it once all states are read. A plain graph is spared the second look."""
        if self._has_code or self._chart.data:
            self._chart.scripted |= changed_on_the_side(_descendants(self._root))

    def add(self, state: State, tag: str, element: XmlElement) -> None:
        """Give a state one of its children that is neither a state nor a transition."""
        self._has_code = True
        if tag == "onentry":
            state.on_entry = [*state.on_entry, self.block(element)]
        elif tag == "onexit":
            state.on_exit = [*state.on_exit, self.block(element)]
        elif tag == "script":
            state.on_entry = [*state.on_entry, list(self._script(element))]
        elif tag == "donedata":
            state.on_entry = [*state.on_entry, [self._failure(element)]]
        elif tag == "invoke":
            self._invoke(state, element)

    def condition(self, element: XmlElement) -> Condition | None:
        if not (text := element.attributes.get("cond", "").strip()):
            return None
        if text not in self._conditions:
            condition = read_condition(text, self._language, element.location)
            may_fail = any(isinstance(leaf, Opaque) or "." in leaf.text for leaf in _operands(condition.expression))
            self._conditions[text] = replace(condition, may_fail=True) if may_fail else condition
            self._note_effects(condition.expression)
        return self._conditions[text]

    def block(self, parent: XmlElement) -> Block:
        return self._actions(self.children(parent), parent)

    def _actions(self, elements: Iterable[tuple[str, XmlElement]], parent: XmlElement) -> Block:
        self._depth, self._has_code = self._depth + 1, True
        STATE_NESTING.check(self._depth, "the executable content", parent.location)
        actions = [action for tag, element in elements for action in self._action(tag, element)]
        self._depth -= 1
        return actions

    def _action(self, tag: str, element: XmlElement) -> Iterator[Action]:
        match tag:
            case "raise":
                yield Raise(element.attribute("event"))
            case "send":
                yield from self._send(element)
            case "assign":
                yield from self._assign(element)
            case "if":
                yield If(list(self._branches(element)))
            case "foreach":
                names = filter(None, (element.attributes.get(key) for key in ("item", "index")))
                body = [*map(Assign, names), *self.block(element)]
                yield self._failure(element)
                yield Maybe(f"how often the <foreach> of line {element.location.line} runs", body, repeats=True)
            case "script":
                yield from self._script(element)
            case "log" | "cancel":
                self._chart.cancels |= tag == "cancel"
                yield from [] if self._is_safe(element) else [self._failure(element)]
            case _:
                hint = name_hint(tag, _ACTIONS, "actions")
                raise SourceError(f"there is no action <{element.tag}>", element.location, hint)

    def _branches(self, element: XmlElement) -> Iterator[tuple[Condition | None, Block]]:
        head, body = element, list[tuple[str, XmlElement]]()
        for tag, child in (*self.children(element), ("else", element)):
            if tag in ("elseif", "else"):
                yield self.condition(head), self._actions(body, element)
                head, body = child, []
            else:
                body.append((tag, child))

    def _assign(self, element: XmlElement) -> Iterator[Action]:
        location, value = element.attribute("location"), self._value(element)
        if not (location in self._sound and self._cannot_fail(value)):
            yield self._failure(element)
        name = re.split(r"[^\w$.]", location)[0]
        yield Assign(name, value if name == location else None)

    def _send(self, element: XmlElement) -> Iterator[Action]:
        event, target = self._text(element, "event"), self._text(element, "target")
        is_own = self._text(element, "type") in ("", *_OWN_PROCESSOR)
        if location := element.attributes.get("idlocation"):
            yield Assign(location)
        if not (is_own and target in ("", "#_internal") and self._is_safe(element)):
            yield self._failure(element, (FAILURE,) if is_own and target in ("", "#_internal") else _SEND_FAILURES)
        is_delayed = self._text(element, "delay") not in ("", "0s", "0ms")
        if target == "#_internal" and event and not is_delayed:
            yield Raise(event)
        elif target in ("", "#_internal") and is_own:
            yield Send(event or ANY_EVENT, is_delayed)
        elif target is None or target in ("", "#_internal") or target.startswith("#_scxml_"):
            guess = f"that the <send> of line {element.location.line} comes back to the machine"
            yield Maybe(guess, [Send(event or ANY_EVENT, is_delayed)])
            yield from [Maybe(guess, [Raise(event)])] if event and target is None else []

    def _script(self, element: XmlElement) -> Iterator[Action]:
        code = element.text if self._language == "python" else without_comments(element.text)
        statements = [read_assignment(each, self._language, element.location) for each in statements_in(code)]
        assignments = [each for each in statements if each]
        is_plain = len(assignments) == len(statements) and "src" not in element.attributes
        if not (is_plain and all(each.name in self._sound and self._cannot_fail(each.value) for each in assignments)):
            yield self._failure(element)
        if is_plain:
            for assignment in assignments:
                self._note_effects(assignment.value)
                yield assignment
            return
        # A function that it defines may be called from anywhere, so what it changes can change at any time.
        self._chart.scripted |= {ANY_EVENT} if "src" in element.attributes else changed_by_code(code, arguments=False)
        self._chart.read_by_calls |= names_in_code(code)
        if _SUBMITTING.search(code):
            self._emit(self._chart.root, ANY_EVENT, f"which events the script of line {element.location.line} sends")

    def _invoke(self, state: State, element: XmlElement) -> None:
        """An invoked machine is not explored. It may end, or send what it is written to send, at any time."""
        guess = f"what the <invoke> of line {element.location.line} does"
        inline = [each for each in _descendants(element) if each.tag.rpartition(":")[2] == "scxml"]
        sends = (each for machine in inline for each in _descendants(machine) if each.tag.rpartition(":")[2] == "send")
        events = [self._text(each, "event") or ANY_EVENT for each in sends if self._text(each, "target") != ""]
        name = element.attributes.get("id", state.name)
        for event in (*(events if inline else [ANY_EVENT]), f"done.invoke.{name}", *_SEND_FAILURES):
            self._emit(state, event, guess)
        entry: list[Action] = [Assign(location)] if (location := element.attributes.get("idlocation")) else []
        state.on_entry = [*state.on_entry, [*entry, self._failure(element)]]
        # It may have ended just before its state was left, and the event then comes later.
        state.on_exit = [*state.on_exit, [Maybe(guess, [Send(f"done.invoke.{name}", delayed=True)])]]
        for finalize in (child for tag, child in self.children(element) if tag == "finalize"):
            returned = " ".join(
                each.attributes.get(key, "") for each in (element, *element.children) for key in _RETURNED
            )
            written = (each.name for each in actions_in([self.block(finalize)]) if isinstance(each, Assign))
            self._chart.scripted.update(name.partition(".")[0] for name in (*written, *returned.split()))

    @staticmethod
    def _emit(state: State, event: str, guess: str) -> None:
        state.emissions = [*state.emissions, Emission(event, guess)]

    def _value(self, element: XmlElement) -> Expression | None:
        if not (text := element.attributes.get("expr", "" if element.children else element.text).strip()):
            return None
        self._note_effects(value := read_expression(text, self._language, element.location))
        return value

    def _note_effects(self, expression: Expression | None) -> None:
        """An expression may hold a function, or change a variable on the side."""
        for leaf in leaves(expression) if expression else ():
            if isinstance(leaf, Opaque):
                self._chart.scripted |= changed_by_code(leaf.text, arguments=False)
                self._chart.read_by_calls |= leaf.names if re.search(r"\bfunction\b|=>", leaf.text) else set()

    def _text(self, element: XmlElement, attribute: str) -> str | None:
        """Give an attribute, or its twin in `expr` if that is a constant. The result is None if it is computed."""
        if not (computed := element.attributes.get(f"{attribute}expr", "").strip()):
            return element.attributes.get(attribute, "").strip()
        value = read_expression(computed, self._language, element.location)
        return value.value if isinstance(value, Constant) and isinstance(value.value, str) else None

    def _is_safe(self, element: XmlElement) -> bool:
        texts = [
            word
            for each in (element, *element.children)
            for key, text in each.attributes.items()
            for word in (text.split() if key == "namelist" else [text.strip()])
            if key.endswith(("expr", "location", "namelist"))
        ]
        return all(self._cannot_fail(read_expression(text, self._language, element.location)) for text in texts)

    def _cannot_fail(self, expression: Expression | None) -> bool:
        operands = _operands(expression) if expression else ()
        return all(isinstance(leaf, Variable) and leaf.text in self._sound for leaf in operands)

    @staticmethod
    def _failure(element: XmlElement, events: tuple[str, ...] = (FAILURE,)) -> MayFail:
        return MayFail(f"that the <{element.tag}> of line {element.location.line} fails", events)


def _operands(expression: Expression) -> list[Expression]:
    return [leaf for leaf in leaves(expression) if isinstance(leaf, Variable | Opaque)]


def _descendants(element: XmlElement) -> list[XmlElement]:
    found = list(element.children)
    for each in found:
        found += each.children
    return found
