"""What a violation of a rule rests on, in words. Each function serves one finding, and findings as columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeVar

import numpy as np

from holdtrue.core import counted, printable, width_of
from holdtrue.expr import PLAINLY_SHOWN, show_time, show_value
from holdtrue.report.terminal import Style
from holdtrue.tables import ABSENT, Phrases, Text, Values, Words, column_of, field_of, joined_words

Binding = Mapping[str, Any]
_Words = TypeVar("_Words", str, Phrases)


def inert(words: _Words) -> _Words:
    return printable(words) if isinstance(words, str) else words.escaped(printable)


def shown(value: Any, show: Callable[[Any], str]) -> Any:
    return value.shown(show, PLAINLY_SHOWN) if isinstance(value, Values) else show(value)


def field_in(record: Mapping[str, Any], name: str) -> Any:
    if name in record:
        return record[name]
    outer = {
        key: cells.tolist() for key, cells in record.items() if isinstance(cells, Values) and name.startswith(f"{key}.")
    }
    if not outer:
        return field_of(record, name)
    inner = (field_of(dict(zip(outer, row, strict=True)), name) for row in zip(*outer.values(), strict=True))
    return Values(column_of([None if value is ABSENT else value for value in inner]))


def in_short(value: Any) -> str:
    return "missing" if value is None or value is ABSENT or value != value else show_value(value)


def in_full(value: Any) -> str:
    text = in_short(value)
    return repr(value) if text.endswith("...") and not isinstance(value, datetime | timedelta) else text


def named_values(values: Iterable[tuple[str, Any]], show: Callable[[Any], str] = in_short) -> Any:
    return joined_words(" ", [f"{name}=" + shown(value, show) for name, value in values])


def binding_fields(binding: Binding, show: Callable[[Any], str] = in_short) -> Any:
    record = binding["record"]
    return named_values([(name, field_in(record, name)) for name in binding["fields"] or record], show)


def binding_place(binding: Binding) -> Any:
    row = f"{binding['source']} row " + shown(binding["row"], str)
    if binding.get("line") is None:
        return row
    return row + " (" + shown(binding["file"], printable) + ":" + shown(binding["line"], str) + ")"


def records_in(evidence: Mapping[str, Any]) -> dict[str, Binding]:
    """The bound records and those before them, by the names that the rule has for them."""
    return {**evidence["bindings"], **evidence.get("previous", {})}


def aggregate_line(aggregate: Mapping[str, Any]) -> Any:
    latest = len(aggregate["latest"])

    def rows(count: int) -> str:
        return counted(count, "row") + ("" if not latest else ":" if latest == count else f", the latest {latest}:")

    count = aggregate["count"]
    value = "" if aggregate["value"] is None else " = " + shown(aggregate["value"], show_value)
    counts = Phrases(Text.of(list(map(cache(rows), count.tolist())))) if isinstance(count, Values) else rows(count)
    return aggregate["text"] + value + ", of " + counts


def evidence_lines(evidence: Mapping[str, Any], style: Style) -> Iterator[tuple[int, Any]]:
    """Yield each line with the depth of its indent."""
    if time := evidence["time"]:
        yield 1, "at " + shown(time, show_time)
    if "keys" in evidence:
        yield 2, "for " + inert(named_values(evidence["keys"].items()))
    for line in record_table(records_in(evidence).items(), style):
        yield 2, line
    for aggregate in evidence.get("aggregates", ()):
        yield 2, inert(aggregate_line(aggregate))
        yield from ((3, line) for line in record_table([("", each) for each in aggregate["latest"]], style))


def record_table(records: Iterable[tuple[str, Binding]], style: Style) -> Iterator[Any]:
    rows = [(printable(name), inert(binding_place(each)), inert(binding_fields(each))) for name, each in records]
    names, places = _gaps([row[0] for row in rows]), _gaps([row[1] for row in rows])
    opening, closing = style.faint("|").split("|")
    for (name, place, fields), after_name, after_place in zip(rows, names, places, strict=True):
        yield (name and name + after_name) + opening + place + closing + (fields and after_place + fields)


def _gaps(cells: list[Words]) -> list[Any]:
    """The spaces that go after each cell of a column."""
    if len(cells) < 2:
        return ["  "] * len(cells)
    if Phrases not in map(type, cells):
        widths = [width_of(str(cell)) for cell in cells]
        return [" " * (2 + max(widths) - width) for width in widths]
    table = np.array([cell.widths() for cell in cells if isinstance(cell, Phrases)])
    gaps = table.max(axis=0) - table
    spaces = Text.of([" " * (2 + size) for size in range(gaps.max() + 1)])
    return [Phrases(spaces.take(sizes)) for sizes in gaps]


def raised_lines(evidence: Mapping[str, Any], style: Style) -> Iterator[str]:
    """The first records on which a test of an unknown rule raised."""
    for example in evidence.get("raised", ()):
        yield from record_table(example["bindings"].items(), style)
        yield f"  {printable(example['message'])}"


def suspects_heading(suspects: Mapping[str, Any]) -> str:
    verb = "accounts" if suspects["count"] == 1 else "account"
    some = f"; the {len(suspects['first'])} that are in most" if suspects["count"] > len(suspects["first"]) else ""
    return f"{counted(suspects['count'], 'suspect')} {verb} for all {suspects['violations']:,} violations{some}"


def suspect_note(suspect: Mapping[str, Any]) -> str:
    notes = [f"in {counted(suspect['violations'], 'violation')}"]
    if suspect["others"]:
        notes.append(f"{suspect['compared']:,} others agree on {named_values(suspect['others'].items())}")
    return "; ".join([*notes, "a tie: the other side may be at fault"] if suspect["tie"] else notes)


def suspect_lines(suspects: Mapping[str, Any], style: Style) -> Iterator[str]:
    yield f"{suspects_heading(suspects)}:"
    for line, suspect in zip(record_table([("", s) for s in suspects["first"]], style), suspects["first"], strict=True):
        yield from (f"  {line}", f"    {printable(suspect_note(suspect))}")


def rule_verdict(rule: Mapping[str, Any]) -> str:
    """A rule that is violated, but only warns, has the verdict "warning" in reports."""
    return "warning" if (rule["verdict"], rule.get("severity")) == ("violated", "warning") else str(rule["verdict"])


def rule_counts(rule: Mapping[str, Any]) -> str:
    return f"{counted(rule['violations'], 'violation')}, {rule['checked']:,} checked, {rule['undecided']:,} undecided"


def rule_notes(rule: Mapping[str, Any]) -> Iterator[str]:
    """What a rule's entry in the summary says besides its verdict and counts."""
    match rule.get("allowance"):
        case {"unit": "percent", "found": found, "allowed": allowed}:
            digits = next((n for n in range(3, 17) if (float(f"{found:.{n}g}") > allowed) == (found > allowed)), 17)
            yield f"{found:.{digits}g}% at fault, {allowed:g}% allowed"
        case {"found": found, "allowed": allowed}:
            yield f"{found:,} found, {allowed:,} allowed"
    if gaps := rule.get("not_checked"):
        yield f"not checked: {'; '.join(gaps)}"
    elif rule["violations"] and not rule["complete"]:
        yield "not checked to the end"
    if rule["empty_windows"] and rule["complete"]:
        yield f"no rows in {', '.join(rule['empty_windows'])}"
    if rule["open_deadlines"]:
        yield f"{counted(rule['open_deadlines'], 'deadline')} beyond the last instant"
    if rule["exceptions"]:
        yield f"{counted(rule['exceptions'], 'exception')} taken as undecided"
    if rule["tags"]:
        yield f"tags: {', '.join(rule['tags'])}"
