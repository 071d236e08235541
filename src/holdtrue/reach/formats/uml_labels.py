"""The text at an arrow of a diagram: `event [guard] / action`, or a guard alone, or a name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from holdtrue.core import Location
from holdtrue.expr import STRING
from holdtrue.reach.charts.chart import Action, Assign, Condition, Raise, Send
from holdtrue.reach.charts.expressions import Constant, Opaque, Variable, is_truth, leaves
from holdtrue.reach.formats.syntax import (
    changed_by_code,
    read_assignment,
    read_condition,
    read_expression,
    statements_in,
)

_MARK_OR_STRING = re.compile(rf"(?<!\w){STRING}|[()\[\]/]")
NO_EVENTS = ("else", "true", "false")  # the only single words that are guards
_TIMER = re.compile(r"(?i)(?:after|every|tm)\s*\(.*\)|(?:after|every)\s+\d.*")
_CHANGE = re.compile(r"(?i)when\s*\((.*)\)|(?:when|if)\s+(.*)")
_CALL = re.compile(r"([\w.]+)\s*\((.*)\)")
_SIGNAL = re.compile(r"(?i)(?:\^\s*|(?:raise|send|emit|signal)(?:\s+|\s*\(\s*))['\"]?([\w.]+)['\"]?.*")


@dataclass(slots=True)
class UmlLabel:
    events: Sequence[str] = ()
    conditions: list[Condition] = field(default_factory=list)
    is_else: bool = False
    action: str = ""


def read_label(text: str, place: Location | None) -> UmlLabel:
    trigger, guards, action = _split(text)
    label = UmlLabel(action=action)
    if (change := _CHANGE.fullmatch(trigger)) and _is_guard(inner := change[1] or change[2] or "", place, names=True):
        guards.insert(0, inner)
    elif trigger.lower() == "else" or _is_guard(trigger, place):
        guards.insert(0, trigger)
    elif trigger and not _TIMER.fullmatch(trigger):  # a timer needs no event: it is sure to expire
        words = [(call[1] if (call := _CALL.fullmatch(word)) else word) for word in statements_in(trigger, ",")]
        label.events = words if words and all(re.fullmatch(r"[\w.]+", word) for word in words) else [trigger]
    label.is_else = any(guard.lower() == "else" for guard in guards)
    label.conditions = [
        read_condition(guard, "diagram", place) for guard in guards if guard.lower() not in ("", "else")
    ]
    return label


def _is_guard(text: str, place: Location | None, *, names: bool = False) -> bool:
    """Without brackets, `x = 5` and `in progress` are more likely an action and an event."""
    if not text or re.search(r"(?<![=!<>])=(?!=)|^in\s", text):
        return False
    expression = read_expression(text, "diagram", place)
    if isinstance(expression, Variable):
        return names or text.startswith("(")
    return is_truth(expression) or isinstance(expression, Constant)


def _split(text: str) -> tuple[str, list[str], str]:
    """Give the trigger, the guards in brackets, and the action."""
    depth, opened, stop = 0, None, len(text)
    brackets: list[tuple[int, int]] = []
    for mark in _MARK_OR_STRING.finditer(text):
        if mark[0] == "/" and not depth and _starts_action(text, mark.start()):
            stop = mark.start()
            break
        opened = mark.start() if mark[0] == "[" and not depth else opened
        depth = max(depth + (mark[0] in ("(", "[")) - (mark[0] in (")", "]")), 0)
        if mark[0] == "]" and not depth and opened is not None:
            brackets.append((opened, mark.end()))
            opened = None
    head, guards = text[:stop].rstrip(), list[str]()
    while brackets and brackets[-1][1] == len(head):  # `items[0] > 3` has no guard in brackets
        start, end = brackets.pop()
        head, guards = head[:start].rstrip(), [text[start + 1 : end - 1].strip(), *guards]
    return head.strip(), guards, text[stop + 1 :].strip()


def _starts_action(text: str, slash: int) -> bool:
    """The slash in `I/O error` does not, nor the one in `a / b > 1`."""
    before, after = text[slash - 1 : slash], text[slash + 1 : slash + 200]
    if re.match(r"\s*[\w.]+\s*(?:[<>]|[=!]=)", after) and before != "]" and "]" not in text[:slash]:
        return False
    return not (before.isalnum() and re.fullmatch(r"\w+(?: +\w+)+", after))


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The events and the variables of a whole diagram, which tell what a bare word in an action could mean."""

    events: set[str]
    variables: set[str]
    has_regions: bool

    def actions(self, text: str, place: Location | None) -> list[Action]:
        return [action for each in statements_in(text, ";,\n") for action in self._statement(each, place)]

    def _statement(self, statement: str, place: Location | None) -> Iterator[Action]:
        call = _CALL.fullmatch(statement)
        name = call[1] if call else statement
        if assignment := read_assignment(statement, "diagram", place):
            opaque = (each for each in leaves(assignment.value or Constant(0.0)) if isinstance(each, Opaque))
            yield from (Assign(name) for each in opaque for name in sorted(changed_by_code(each.text, arguments=False)))
            yield assignment
        elif (signal := _SIGNAL.fullmatch(statement)) and signal[1] in self.events:
            yield Raise(signal[1]) if statement.lower().startswith("raise") else Send(signal[1])
        elif name in self.events and self.has_regions:  # as with Harel, an action is an event for the other regions
            yield Send(name)
        else:
            words = changed_by_code(statement, arguments=True) | (
                {name} if call else set(re.findall(r"\w+", statement))
            )
            yield from (Assign(word) for word in sorted(words & self.variables))
