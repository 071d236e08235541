"""A first rules file for a table. Its rules hold on that table, and are there to be changed."""

from __future__ import annotations

import json
import keyword
import math
import os
import re
import unicodedata
from collections.abc import Iterator

from holdtrue.tables.columns.column import NUMERIC
from holdtrue.tables.conventions import CHOICES
from holdtrue.tables.profiling.profile import Profile

_MOST_REQUIRED, _MOST_RANGES = 8, 3
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def starter_lines(profile: Profile) -> Iterator[str]:
    yield '"""Rules to start from. They hold on the file that they were made from: change them to what must hold."""'
    yield from ("", "from holdtrue import rule, source", "")
    yield from (f"# {remark}" for remark in _remarks(profile))
    yield f"records = source({', '.join(_arguments(profile))})"
    rules = list(_rules(profile)) or [("has_records", "There is a record.", "any(True for r in records)")]
    for name, description, formula in rules:
        yield from ("", "", "@rule", f"def {name}():", f'    """{description}"""')
        yield from f"    return {formula}".split("\n")


def _remarks(profile: Profile) -> Iterator[str]:
    if profile.bad:
        yield "The file has bad records: fix them, or check it with --on-error skip."
    for column in profile.columns.values():
        if column.ambiguity:
            choices = " or ".join(f"{column.ambiguity}={_literal(choice)}" for choice in CHOICES[column.ambiguity][:2])
            yield f"Before a rule reads {_literal(column.name)}, add {choices}."
    if profile.schema.time is not None:
        yield 'Times that name no zone are in UTC, unless you add one such as tz="Europe/Berlin".'


def _arguments(profile: Profile) -> Iterator[str]:
    schema = profile.schema
    yield _literal(_identifier(os.path.basename(profile.file).partition(".")[0]) or "data")
    given = {"time": schema.time, "unit": None if schema.clock.unit == "s" else schema.clock.unit}
    for name, value in {**given, **schema.conventions.said()}.items():
        if value is not None:
            yield f"{name}={_literal(value) if isinstance(value, str) else value}"


def _rules(profile: Profile) -> Iterator[tuple[str, str, str]]:
    columns = [
        column for column in profile.columns.values() if column.name != profile.schema.time and not column.ambiguity
    ]
    if required := [column.name for column in columns if not column.missing][:_MOST_REQUIRED]:
        tests = "\n        and ".join(f"{_field(name)} is not None" for name in required)
        formula = f"all(\n        {tests}\n        for r in records\n    )"
        yield "nothing_is_missing", "These fields always have a value.", formula
    numbers = [c for c in columns if c.kind in NUMERIC and math.isfinite(c.lowest) and math.isfinite(c.highest)]
    taken = set()
    for number, column in enumerate(numbers[:_MOST_RANGES], 1):
        name = _identifier(column.name)
        taken.add(name := name if name and name not in taken else f"column_{name}{number}")
        formula = f"all({column.lowest!r} <= {_field(column.name)} <= {column.highest!r} for r in records)"
        yield f"{name}_is_in_range", "The value stays within what has been seen so far.", formula
    if profile.schema.time is not None and profile.longest_gap:
        seconds = 2 * profile.longest_gap / 1e6
        unit = next((unit for unit, size in _SECONDS.items() if size <= seconds), "s")
        formula = f'any(True for r in records.window("{math.ceil(seconds / _SECONDS[unit])}{unit}"))'
        yield "records_keep_coming", "No silence lasts much longer than the longest so far.", formula


def _field(name: str) -> str:
    is_plain = all(
        re.fullmatch(r"[A-Za-z]\w*", part, re.ASCII) and not keyword.iskeyword(part) for part in name.split(".")
    )
    return f"r.{name}" if is_plain else f"r[{_literal(name)}]"


def _identifier(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "_", letters).lstrip("_0123456789").rstrip("_")


def _literal(text: str) -> str:
    """Write text as a Python literal, in double quotes where that is simple."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)
