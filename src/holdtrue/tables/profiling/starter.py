"""A first rules file for a table. Its rules hold on that table, and are there to be changed."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence

from holdtrue.tables.columns.column import NUMERIC
from holdtrue.tables.conventions import CHOICES
from holdtrue.tables.profiling.patterns import pattern_rules
from holdtrue.tables.profiling.profile import Profile
from holdtrue.tables.profiling.rule_text import Proposal, field, identifier, literal, rounded_length

_MOST_REQUIRED, _MOST_RANGES = 8, 3


def starter_lines(profile: Profile, holding: Callable[[list[str]], Collection[str]]) -> list[str]:
    """`holding` checks the lines of a rules file on the whole table, and names the rules that hold."""
    rules = _with_own_names([*_rules(profile), *(patterns := pattern_rules(profile))])
    sure, seen = rules[: len(rules) - len(patterns)], rules[len(rules) - len(patterns) :]
    held = holding(list(_lines(profile, seen))) if seen else ()
    rules = sure + [rule for rule in seen if rule.name in held]
    return list(_lines(profile, rules or [Proposal("has_records", "There is a record.", "any(True for r in records)")]))


def _with_own_names(rules: Sequence[Proposal]) -> list[Proposal]:
    named: dict[str, Proposal] = {}
    for number, rule in enumerate(rules, 1):
        name = f"{rule.name}_{number}" if rule.name in named else rule.name
        named[name] = rule._replace(name=name)
    return list(named.values())


def _lines(profile: Profile, rules: Sequence[Proposal]) -> Iterator[str]:
    used = {name for rule in rules for name in rule.imports}
    yield '"""Rules to start from. They hold on the file that they were made from: change them to what must hold."""'
    yield from ("", f"from holdtrue import {', '.join(sorted({'rule', 'source', *used}))}", "")
    yield from (f"# {remark}" for remark in _remarks(profile))
    yield f"records = source({', '.join(_arguments(profile))})"
    for rule in rules:
        yield from ("", "", "@rule", f"def {rule.name}():", f'    """{rule.description}"""')
        yield from (f"    {line}" for line in rule.before)
        yield from f"    return {rule.formula}".split("\n")


def _remarks(profile: Profile) -> Iterator[str]:
    if profile.bad:
        yield "The file has bad records: fix them, or check it with --on-error skip."
    for column in profile.columns.values():
        if column.ambiguity:
            choices = " or ".join(f"{column.ambiguity}={literal(choice)}" for choice in CHOICES[column.ambiguity][:2])
            yield f"Before a rule reads {literal(column.name)}, add {choices}."
    if profile.schema.time is not None:
        yield 'Times that name no zone are in UTC, unless you add one such as tz="Europe/Berlin".'


def _arguments(profile: Profile) -> Iterator[str]:
    schema = profile.schema
    yield literal(identifier(os.path.basename(profile.file).partition(".")[0], "data"))
    given = {"time": schema.time, "unit": None if schema.clock.unit == "s" else schema.clock.unit}
    for name, value in {**given, **schema.conventions.said()}.items():
        if value is not None:
            yield f"{name}={literal(value) if isinstance(value, str) else value}"


def _rules(profile: Profile) -> Iterator[Proposal]:
    """The rules that the counts of the whole table prove."""
    columns = [
        column for column in profile.columns.values() if column.name != profile.schema.time and not column.ambiguity
    ]
    if required := [column.name for column in columns if not column.missing][:_MOST_REQUIRED]:
        tests = "\n        and ".join(f"{field(name)} is not None" for name in required)
        formula = f"all(\n        {tests}\n        for r in records\n    )"
        yield Proposal("nothing_is_missing", "These fields always have a value.", formula)
    numbers = [c for c in columns if c.kind in NUMERIC and math.isfinite(c.lowest) and math.isfinite(c.highest)]
    for column in numbers[:_MOST_RANGES]:
        formula = f"all({column.lowest!r} <= {field(column.name)} <= {column.highest!r} for r in records)"
        name = f"{identifier(column.name, 'column')}_is_in_range"
        yield Proposal(name, "The value stays within what has been seen so far.", formula)
    if profile.schema.time is not None and profile.longest_gap:
        count, unit = rounded_length(2 * profile.longest_gap / 1e6)
        formula = f'any(True for r in records.window("{count}{unit[0]}"))'
        yield Proposal("records_keep_coming", "No silence lasts much longer than the longest so far.", formula)
