"""What makes two findings, of different runs, the same one. No row, line or file name is part of it.

Baselines store these digests, so a change here needs a new version of that format.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from typing import Any

from holdtrue.core._finding import Finding
from holdtrue.expr._printing import show_time
from holdtrue.report._cases import names_in
from holdtrue.report._check_text import binding_fields
from holdtrue.report._requirements_steps import show_values
from holdtrue.tables._fields import field_of


@dataclass(frozen=True, slots=True)
class Identity:
    digest: str
    subjects: tuple[str, ...] = field(compare=False)
    what: str = field(compare=False)  # for the reader of a baseline


def identities(finding: Finding) -> list[Identity]:
    """One, except that a refuted postcondition has one for each sub-goal that fails."""
    subjects = tuple(sorted(names_in(finding)))
    return [
        Identity(sha256(json.dumps([finding.kind, subjects, _plain(key)]).encode()).hexdigest()[:16], subjects, what)
        for key, what in _traits(finding)
    ]


def _traits(finding: Finding) -> list[tuple[object, str]]:
    """What tells it from others of its kind and subjects: all of it, and in short."""
    match finding.kind, finding.evidence:
        case "violation", {"bindings": bindings, "time": time}:
            return [_of_records(bindings, time)]
        case "violation", {"cause": cause, "values": values, "trigger_row": first, "failing_row": last}:
            return [([cause, last - first, values], f"{cause}, {last - first} rows on: {show_values(values)}")]
        case "violation", {"call": call, "at": at}:
            function = call.partition("(")[0]
            return [([function, at], f"at the {at} of {function}")]
        case "violation", {"contract": role, "attributes": elements}:
            return [([role, elements], "; ".join(f"{name}: {element}" for name, element in elements.items()) or role)]
        case "reachable", {"probability": float(probability)}:
            return [(f"{probability:.3g}", f"with probability {probability:.3g}")]
        case "reachable", {"path": path, "labels": labels}:
            return [([path, labels], " -> ".join(path))]
        case "refuted", {"subgoals": goals}:
            return [(goal["name"], goal["name"]) for goal in goals if "witness" in goal]
    return [(None, finding.kind)]


def _of_records(bindings: Mapping[str, Any], time: datetime | None) -> tuple[object, str]:
    """Records that have times say when. The instant is left out then, as it moves with a window's length."""
    key = {name: binding["record"] for name, binding in bindings.items()}
    parts = [f"{name}: {binding_fields(binding)}" for name, binding in bindings.items()]
    if time is None or any(map(_has_time, bindings.values())):
        return key, "; ".join(parts)
    return [key, time], "; ".join([f"at {show_time(time)}", *parts])


def _has_time(binding: Mapping[str, Any]) -> bool:
    record, fields = binding["record"], binding["fields"]  # of which the source's time is the first
    return any(isinstance(field_of(record, name), datetime) for name in (record if fields is None else fields[:1]))


def _plain(value: object) -> object:
    """As text, since one new row can change the type of a whole column. A missing field is like an absent one."""
    match value:
        case str():
            return value
        case Mapping():
            present = {str(key): each for key, each in value.items() if each is not None and each == each}
            return [[key, _plain(present[key])] for key in sorted(present)]
        case list() | tuple():
            return list(map(_plain, value))
        case datetime():
            return show_time(value)
        case float() if value.is_integer():
            return str(int(value))
    return str(value)
