"""The JSON that NASA's FRET exports, as rows of a sheet and their signals, for each component.

FRET has parsed each sentence into a scope, a condition, a timing and a response. The scope becomes a formula for the
steps that are in it, the condition the trigger, and the timing the other attributes.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from holdtrue.core import Location, SourceError, read_text
from holdtrue.expr import Snippet
from holdtrue.requirements.language.declarations import Declarations
from holdtrue.requirements.language.fretish import (
    Unreadable,
    both,
    either,
    from_fretish,
    from_lustre,
    negated,
    start_of,
)
from holdtrue.requirements.language.signals import Signal, signal_name
from holdtrue.requirements.language.tables import Entry

_AFTER = "once(not {0} and prev({0}, false))"
_SCOPES = {
    "null": "true",
    "in": "{0}",
    "notin": "not {0}",
    "after": _AFTER,
    "before": "not once({0})",
    # "Only" asks for the opposite of the response outside the scope.
    "onlyIn": "not {0}",
    "onlyAfter": f"not {_AFTER}",
    "onlyBefore": "once({0})",
}
_OPPOSITES = {
    "always": "eventually",
    "eventually": "always",
    "within": "for",
    "for": "within",
    "until": "before",
    "before": "until",
    "after": "not after",
}
_UNIT = re.compile(r"\b(?:within|for|after)\s+[\d.]+\s*(tick|micro|milli|sec|minute|hour)", re.IGNORECASE)
_MILLISECONDS = {"micro": 0.001, "milli": 1, "sec": 1000, "minute": 60_000, "hour": 3_600_000}


class _Scope(msgspec.Struct):
    type: str = "null"


class _Semantics(msgspec.Struct):
    type: str = ""
    scope: _Scope = msgspec.field(default_factory=_Scope)
    scope_mode: str = ""
    condition: str = "null"
    regular_condition: str = ""
    probability: str = "null"
    timing: str = "null"
    duration: str | float | list[str] = ""
    stop_condition: str = ""
    post_condition: str = ""
    component_name: str = ""


class _Requirement(msgspec.Struct):
    reqid: str
    fulltext: str = ""
    project: str = ""
    semantics: _Semantics | None = None


class _Variable(msgspec.Struct, rename={"role": "idType", "type": "dataType", "mode": "modeRequirement"}):
    variable_name: str = ""
    component_name: str = ""
    project: str = ""
    role: str | None = None
    type: Any = None
    assignment: str | None = None
    mode: str | None = None
    modeldoc: bool = False  # a port of a Simulink model, and no variable of the requirements


class _Export(msgspec.Struct):
    requirements: list[_Requirement]
    variables: list[_Variable] = []


def read_export(file: str) -> dict[str, tuple[list[Entry], Declarations]]:
    text = read_text(file)
    try:
        decoded = msgspec.json.decode(text, type=_Export | list[_Requirement])
    except (msgspec.DecodeError, RecursionError) as error:
        raise SourceError(f"this is no export of FRET: {error}", Location(file)) from None
    export = _Export(decoded) if isinstance(decoded, list) else decoded
    several_projects = len({each.project for each in export.requirements}) > 1

    def component(project: str, name: str) -> str:
        return f"{project}/{name}" if several_projects else name

    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    seen, lines = Counter[str](), _lines_of_ids(text)
    for each in export.requirements:
        place, name = Location(file, next(lines, None)), " ".join(each.reqid.split()) or "unnamed"
        if each.fulltext.strip():  # the others are headings
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""  # FRET lets ids repeat
            cells = {"id": name, "description": each.fulltext, **_attributes(each)}
            cells |= {"assumption": "yes"} if "assumption" in name.lower() else {}
            snippets = {title: Snippet(cell, place, f"{name} ({title})") for title, cell in cells.items()}
            owner = component(each.project, each.semantics.component_name if each.semantics else "")
            entries[owner].append(Entry(snippets, place, name))
    declared: defaultdict[str, Declarations] = defaultdict(Declarations)
    for variable in export.variables:
        if variable.variable_name and not variable.modeldoc:
            _declare(variable, declared[component(variable.project, variable.component_name)], Location(file))
    return {name: (entries[name], declared[name]) for name in sorted(entries)} or {"": ([], Declarations())}


def _lines_of_ids(text: str) -> Iterator[int]:
    for number, line in enumerate(text.split("\n"), 1):
        yield from [number] * line.count('"reqid"')


def _declare(variable: _Variable, declared: Declarations, place: Location) -> None:
    name, kind = signal_name(variable.variable_name.strip('"')), str(variable.type)
    if variable.role == "Function":
        return
    declared.names.add(name)
    if kind == "boolean":
        declared.typed[name] = Signal(name, "bool")
    elif kind.startswith(("uint", "unsigned")):
        declared.typed[name] = Signal(name, "int", lowest=0)
    elif kind.startswith("int") or kind in ("double", "single"):
        declared.typed[name] = Signal(name, "int" if kind.startswith("int") else "real")
    if variable.role in ("Input", "Output"):
        (declared.inputs if variable.role == "Input" else declared.outputs).add(name)
    elif formula := (variable.assignment if variable.role == "Internal" else variable.mode or "") or "":
        with suppress(Unreadable):  # then it has no role, and a trace must give its values
            declared.definitions[name] = Snippet(from_lustre(formula), place, f"the definition of {name}"), ()


def _attributes(requirement: _Requirement) -> dict[str, str]:
    meaning = requirement.semantics
    try:
        if not (meaning and meaning.post_condition and meaning.scope.type in _SCOPES):
            raise Unreadable("FRET has not formalised it")
        if meaning.probability != "null":
            raise Unreadable("it states a probability")
        mode = f"({from_fretish(meaning.scope_mode)})" if meaning.scope.type != "null" else ""
        scope = _SCOPES[meaning.scope.type].format(re.sub(r"^\((\w+)\)$", r"\1", mode))
        timing, response = meaning.timing, from_fretish(meaning.post_condition, scope)
        timing = "eventually" if timing == "null" else timing
        if timing == "never":
            timing, response = "always", negated(response)
        if meaning.scope.type.startswith("only"):
            timing, response = _OPPOSITES.get(timing, timing), negated(response)
        return {"trigger": _trigger(meaning, scope, timing), **_owed(requirement, meaning, scope, timing, response)}
    except Unreadable as reason:
        return {"unsupported": str(reason)}


def _trigger(meaning: _Semantics, scope: str, timing: str) -> str:
    if meaning.condition == "null":
        return scope if timing == "always" else start_of(scope)
    condition = both(scope, from_fretish(meaning.regular_condition, scope))
    if meaning.condition not in ("regular", "holding", "noTrigger"):
        raise Unreadable(f"its condition is of the unknown kind {meaning.condition!r}")
    return start_of(condition) if meaning.condition == "regular" else condition


def _owed(requirement: _Requirement, meaning: _Semantics, scope: str, timing: str, response: str) -> dict[str, str]:
    outside = negated(scope)

    def due(final: str, reaction: str = response) -> dict[str, str]:
        return {"final": final, "delay": "true", "reaction": reaction, "release": outside}

    def passed(extra: int = 0) -> str:
        return _timer(requirement.fulltext, meaning.duration, extra)

    match timing:
        case "immediately":
            return {**due("true"), "release": "false"}
        case "next":
            return due("passed(cycles=1)")
        case "always":
            return {"invariant": response, "release": outside}
        case "eventually":
            return {"invariant": scope, "final": "true", "delay": "false", "reaction": response, "must_react": "yes"}
        case "within":
            return {**due("true"), "delay": passed()}
        case "for":
            return {"invariant": response, "final": passed(), "release": outside}
        case "after":
            return {**due(passed(1)), "invariant": either(negated(response), passed(1))}
        case "not after":
            early = both(negated(response), negated(passed(1)))
            return {**due(passed(1)), "release": either(early, outside)}
        case "until":
            return {"invariant": response, "release": either(from_fretish(meaning.stop_condition, scope), outside)}
        case "before":
            stop = from_fretish(meaning.stop_condition, scope)
            return {"invariant": negated(stop), "final": response, "release": outside}
        case "finally":
            ending = {**due(outside, f"prev({response}, false)"), "release": "false"} if scope != "true" else {}
            return {**ending, "at_end": response}
    raise Unreadable(f"its timing is of the unknown kind {timing!r}")


def _timer(sentence: str, duration: str | float | list[str], extra: int) -> str:
    """FRET counts every unit as one step. So does this timer, unless a cycle time or time stamps are given."""
    amount = str(duration[0] if isinstance(duration, list) and duration else duration)
    if not re.fullmatch(r"\d{1,15}(\.\d+)?", amount):
        raise Unreadable(f"its duration {amount!r} is no number")
    size, unit = float(amount) + extra, _UNIT.search(sentence)
    lengths = [f"cycles={int(size)}"] if size.is_integer() else []
    if unit and unit[1].lower() != "tick":
        lengths.insert(0, f"{size * _MILLISECONDS[unit[1].lower()] / 1000:.6f}".rstrip("0").rstrip(".") + "s")
    return f"passed({', '.join(lengths)})"
