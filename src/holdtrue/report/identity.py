"""What makes two findings, of different runs, the same one. No row, line or file name is part of it.

Baselines store these digests, so a change here needs a new version of that format.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from holdtrue.core import Finding
from holdtrue.expr import show_time
from holdtrue.report.cases import names_in
from holdtrue.report.check_text import binding_fields
from holdtrue.report.requirements_steps import show_values
from holdtrue.report.requirements_trace import show_moment
from holdtrue.tables import NO_NUMBER

_STEP = "on the way: "
_FRACTION = re.compile(r"[-+]?[0-9]{0,15}\.[0-9]+")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True, slots=True)
class Identity:
    digest: str
    subjects: tuple[str, ...] = field(compare=False)
    what: str = field(compare=False)  # for the reader of a baseline

    @property
    def is_step(self) -> bool:
        return self.what.startswith(_STEP)


def identities(finding: Finding) -> list[Identity]:
    """One, except that a refuted postcondition has one for each sub-goal that fails."""
    subjects = tuple(sorted(names_in(finding)))
    return [Identity(_digest(finding.kind, subjects, key), subjects, what) for key, what in _traits(finding)]


def steps_of(finding: Finding) -> list[Identity]:
    """Identify the steps on a way to a bad state. They tell a second path from a known one, but are no violations."""
    subjects = tuple(sorted(names_in(finding)))
    return [
        Identity(_digest("step", subjects, step), subjects, _STEP + step)
        for step in (finding.evidence.get("steps", ()) if finding.kind == "reachable" else ())
    ]


def earlier_digests(finding: Finding) -> list[str]:
    """Return the digests under which baselines know a violation in a trace if they were made without its times.

    They counted the rows up to the deadline, which may lie between two of them.
    """
    match finding.kind, finding.evidence:
        case "violation", {"cause": cause, "trigger_time": _, "failing_row": row}:
            untimed = {key: value for key, value in finding.evidence.items() if key != "trigger_time"}
            rows = (row, row + 1) if cause == "reaction" else (row,)
            return [identities(replace(finding, evidence=untimed | {"failing_row": at}))[0].digest for at in rows]
    return []


def _digest(*key: object) -> str:
    return sha256(json.dumps(key).encode()).hexdigest()[:16]


def _traits(finding: Finding) -> list[tuple[object, str]]:
    """What tells it from others of its kind and subjects: all of it, as JSON can hold it, and in short."""
    match finding.kind, finding.evidence:
        case "violation", {"bindings": bindings, "time": time}:
            return [_of_records(bindings, time if finding.evidence.get("recurs") else None)]
        case "violation", {"cause": cause, "values": values, "trigger_time": _, "time": time}:
            return [([cause, _plain(time), _plain(values)], f"{cause}, at {show_moment(time)}: {show_values(values)}")]
        case "violation", {"cause": cause, "values": values, "trigger_row": first, "failing_row": last}:
            return [([cause, last - first, _plain(values)], f"{cause}, {last - first} rows on: {show_values(values)}")]
        case "violation", {"call": call, "at": at}:
            function = call.partition("(")[0]
            return [([function, at], f"at the {at} of {function}")]
        case "violation", {"contract": role, "attributes": elements}:
            what = "; ".join(f"{name}: {element}" for name, element in elements.items())
            return [([role, _unordered(elements.values())], what or role)]
        case "reachable", {"probability": float(probability)}:
            return [(f"{probability:.3g}", f"with probability {probability:.3g}")]
        case "reachable", {"further": True}:
            return []  # its steps say all that is new in it
        case "reachable", {"path": path, "labels": labels}:
            return [([path, labels], " -> ".join(path))]
        case "refuted", {"subgoals": goals}:
            return [(goal["name"], goal["name"]) for goal in goals if "witness" in goal]
    return [(None, finding.kind)]


def _of_records(bindings: Mapping[str, Any], time: datetime | None) -> tuple[object, str]:
    """The instant counts only for records that can be reported again: it moves with windows and with the first row."""
    key = _unordered(binding["record"] for binding in bindings.values())
    parts = [f"{name}: {binding_fields(binding)}" for name, binding in bindings.items()]
    if time is None:
        return key, "; ".join(parts)
    return [key, _plain(time)], "; ".join([f"at {show_time(time)}", *parts])


def _unordered(values: Iterable[object]) -> list[object]:
    """Without their variables, which can be renamed, and which swap their records when rows are reordered."""
    return sorted(map(_plain, values), key=json.dumps)


def _plain(value: object) -> object:
    """As text, since one new row can change the type of a whole column. A missing field is like an absent one."""
    match value:
        case Mapping():
            fields = {str(key): _plain(each) for key, each in value.items()}
            return [[key, fields[key]] for key in sorted(fields) if fields[key] is not None]
        case list() | tuple():
            return list(map(_plain, value))
        case set() | frozenset():
            return _unordered(value)
        case datetime():
            return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()
        case float() if value.is_integer():
            return str(int(value))
    return None if value is None else _as_if_typed(str(value))


def _as_if_typed(text: str) -> object:
    """What `_plain` would give if the column were not text."""
    word = text.strip().lower()
    if word in NO_NUMBER:
        return None
    if word in ("true", "false"):
        return word
    if _FRACTION.fullmatch(word):
        return str(int(number)) if (number := float(word)).is_integer() else str(number)
    if _DATE.match(word):
        with suppress(ValueError, OverflowError):
            return _plain(datetime.fromisoformat(text.strip()))
    return text
