"""What makes two findings, of different runs, the same one. No row, line or file name is part of it.

Baselines store these digests, so a change here needs a new version of that format.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from holdtrue.core import Finding, FindingColumns, printable, size_of, spread
from holdtrue.expr import show_time
from holdtrue.report.cases import names_in
from holdtrue.report.evidence import Binding, binding_fields, field_in, named_values
from holdtrue.report.requirements_steps import show_values
from holdtrue.report.requirements_trace import show_moment
from holdtrue.tables import ABSENT, NO_NUMBER

_STEP = "on the way: "
_FRACTION = re.compile(r"[-+]?[0-9]{0,15}\.[0-9]+")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# Names of fields that identify a record: alone, or else together.
_OWN_IDS = (
    re.compile(r"(?i)_?(id|uuid|guid|pk)"),
    re.compile(r"(?i:(.*[\W_])?(id|uuid|guid|key|sku|serial))|.*[a-z](Id|ID)"),
)
_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![.\w])(\w+)""")
_Layout = tuple[str, tuple[str, ...], tuple[str, ...]]  # a record's source, its fields, and those that are read


class Basis(NamedTuple):
    """What the fingerprint of a rule's violation rests on. A baseline stores it, so that new columns change nothing."""

    failed: tuple[str, ...]  # the parts of the rule
    fields: tuple[tuple[str, tuple[str, ...]], ...]  # by source


@dataclass(frozen=True, slots=True)
class Identity:
    digest: str
    subjects: tuple[str, ...] = field(compare=False)
    what: str = field(compare=False)  # for the reader of a baseline
    basis: Basis | None = field(default=None, compare=False)

    @property
    def is_step(self) -> bool:
        return self.what.startswith(_STEP)


def identities(finding: Finding, *, described: bool = False) -> list[Identity]:
    """Return one, or for a refuted postcondition one for each sub-goal that fails."""
    subjects = tuple(sorted(names_in(finding)))
    if _is_of_a_rule(finding):
        basis = basis_of(finding)
        return [Identity(_digest_on(finding, basis), subjects, _in_short(finding, basis) if described else "", basis)]
    return [Identity(_digest(finding, key), subjects, what) for key, what in _traits(finding)]


def steps_of(finding: Finding) -> list[Identity]:
    """Identify the steps on a way to a bad state. They tell a second path from a known one, but are no violations."""
    subjects = tuple(sorted(names_in(finding)))
    return [
        Identity(_digest(replace(finding, kind="step"), step), subjects, _STEP + step)
        for step in (finding.evidence.get("steps", ()) if finding.kind == "reachable" else ())
    ]


def fingerprint(finding: Finding) -> str:
    return (
        _digest_on(finding, basis_of(finding))
        if _is_of_a_rule(finding)
        else (identities(finding) or steps_of(finding))[0].digest
    )


def fingerprints(violations: FindingColumns) -> list[str]:
    return _digests_on(violations, basis_of(violations))


def other_digests(finding: Finding, bases: Iterable[Basis | None]) -> Iterator[str]:
    """Yield the digests under which a baseline may also know a violation. It has these `bases` for the subject."""
    match finding.kind, finding.evidence:
        case "violation", {"cause": cause, "trigger_time": _, "failing_row": row}:
            # Made without the trace's times, it counted the rows up to the deadline, which may lie between two.
            untimed = {key: value for key, value in finding.evidence.items() if key != "trigger_time"}
            for at in (row, row + 1) if cause == "reaction" else (row,):
                yield fingerprint(replace(finding, evidence=untimed | {"failing_row": at}))
        case "violation", {"bindings": bindings}:
            failed = set(basis_of(finding).failed)
            yield from (_digest_on(finding, basis) for basis in bases if basis and failed.issubset(basis.failed))
            if None in bases:
                yield digest_in_version_1(finding, [binding["record"] for binding in bindings.values()])


def digest_in_version_1(violation: Finding, records: Iterable[object]) -> str:
    """It took all the fields, and no part of the rule."""
    key, time = _unordered(records), violation.evidence["time"]
    return _digest(violation, [key, _plain(time)] if violation.evidence.get("recurs") and time else key)


def basis_of(violation: Finding) -> Basis:
    bindings = violation.evidence["bindings"]
    return _basis(tuple(violation.evidence.get("failed", ())), tuple(bindings), tuple(map(_layout, bindings.values())))


def _layout(binding: Binding) -> _Layout:
    return binding["source"], tuple(binding["record"]), tuple(binding["fields"] or binding["record"])


@lru_cache(maxsize=1024)
def _basis(failed: tuple[str, ...], variables: tuple[str, ...], layouts: tuple[_Layout, ...]) -> Basis:
    fields: dict[str, set[str]] = {}
    for source, names, read in layouts:
        fields.setdefault(printable(source), set()).update(map(printable, (*read, *_identifying(names))))
    by_source = tuple((source, tuple(sorted(fields[source]))) for source in sorted(fields))
    return Basis(_without_variables(failed, variables), by_source)


@lru_cache(maxsize=1024)
def _fields_of(layout: _Layout, basis: Basis) -> list[str]:
    """A basis has all names in printable form."""
    source, names, read = layout
    actual = {printable(name): name for name in (*names, *read)}
    return [actual.get(name, name) for name in dict(basis.fields).get(printable(source), ())]


def _is_of_a_rule(finding: Finding) -> bool:
    return finding.kind == "violation" and "bindings" in finding.evidence


def _identifying(names: tuple[str, ...]) -> tuple[str, ...]:
    """Where no field is named like an id, all are taken: a false alarm is better than a hidden violation."""
    return next(filter(None, (tuple(filter(pattern.fullmatch, names)) for pattern in _OWN_IDS)), names)


def _without_variables(parts: tuple[str, ...], bound: tuple[str, ...]) -> tuple[str, ...]:
    names = {*bound, *re.findall(r"\bfor (\w+) in ", " ".join(parts))}
    return tuple(
        sorted({_WORD.sub(lambda word: "_" if word[1] in names else word[0], printable(part)) for part in parts})
    )


def _digest(finding: Finding, key: object) -> str:
    return sha256(json.dumps([finding.kind, sorted(names_in(finding)), key]).encode()).hexdigest()[:16]


def _digest_on(violation: Finding, basis: Basis) -> str:
    return _digests_on(violation, basis)[0]


def _digests_on(violation: Finding, basis: Basis) -> list[str]:
    """The instant counts only for records that can be reported again: it moves with windows and with the first row."""
    evidence, size = violation.evidence, size_of(violation)

    def texts(values: list[object]) -> Iterable[str]:
        if not isinstance(violation, FindingColumns):
            return [ascii(list(map(_plain, values)))]
        columns = [map(_plain, spread(value, size)) for value in values]
        return map(ascii, map(list, zip(*columns, strict=True))) if columns else ["[]"] * size

    rule, keys = json.dumps([violation.subjects, basis])[:-1], list(evidence.get("keys", {}).values())
    openings = (
        (f"{rule}, {json.dumps(_plain(each))}]" for each in spread(keys, size)) if keys else [f"{rule}, []]"] * size
    )
    records = (
        texts([field_in(binding["record"], name) for name in _fields_of(_layout(binding), basis)])
        for binding in evidence["bindings"].values()
    )
    rows = zip(openings, texts([evidence["time"]] if evidence.get("recurs") else []), *records, strict=True)
    return [sha256("".join([opening, time, *sorted(own)]).encode()).hexdigest()[:16] for opening, time, *own in rows]


def _in_short(violation: Finding, basis: Basis) -> str:
    evidence = violation.evidence
    parts = [f"at {show_time(evidence['time'])}"] if evidence.get("recurs") and evidence["time"] else []
    parts += [named_values(evidence["keys"].items())] if "keys" in evidence else []
    for name, binding in evidence["bindings"].items():
        parts.append(f"{name}: {binding_fields({**binding, 'fields': _fields_of(_layout(binding), basis)})}")
    return "; ".join(parts) or violation.message


def _traits(finding: Finding) -> list[tuple[object, str]]:
    """What tells it from others of its kind and subjects: all of it, as JSON can hold it, and in short."""
    match finding.kind, finding.evidence:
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


def _unordered(values: Iterable[object]) -> list[object]:
    """Without their variables, which can be renamed, and which swap their records when rows are reordered."""
    return sorted(map(_plain, values), key=json.dumps)


def _plain(value: object) -> object:
    """As text, since one new row can change the type of a whole column. A missing field is like an absent one."""
    match value:
        case str():
            return _as_if_typed(value)
        case datetime():
            return (value.astimezone(UTC) if value.tzinfo else value).isoformat().removesuffix("+00:00")
        case float() if value.is_integer():
            return str(int(value))
        case int() | float() if type(value) is not bool and 1e-4 <= abs(value) < 1e15:
            return str(value)
        case Mapping():
            fields = {str(key): _plain(each) for key, each in value.items()}
            return [[key, fields[key]] for key in sorted(fields) if fields[key] is not None]
        case list() | tuple():
            return list(map(_plain, value))
        case set() | frozenset():
            return _unordered(value)
    return None if value is None or value is ABSENT else _as_if_typed(str(value))


@lru_cache(maxsize=4096)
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
