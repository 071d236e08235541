"""`holdtrue inspect` as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from holdtrue.core import Finding, counted, printable
from holdtrue.expr import show_value
from holdtrue.report.terminal import Style, table

_FORMATS = {
    "csv": "CSV",
    "jsonl": "JSON Lines",
    "json": "JSON",
    "parquet": "Parquet",
    "arrow": "Arrow",
    "database": "database",
    "xlsx": "Excel workbook",
}
_MARKS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", "\n": "LF", "\r\n": "CRLF", "\r": "CR"}
_STYLES = {",": "decimal comma", "dmy": "day first", "mdy": "month first", "ymd": "year first"}


def inspect_report(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *others, summary = findings
    yield from table([(style.faint(label), printable(text)) for label, text in file_facts(summary) if text])
    if columns := [column_cells(finding) for finding in others if finding.kind == "column"]:
        yield ""
        yield from table([[style.faint(title) for title in ("column", "type", "missing", "values")], *columns], [2])
    if bad := [finding for finding in others if finding.kind == "bad_record"]:
        yield ""
        for each in bad:
            yield style.verdict("bad record", "unknown") + printable(f" at {each.location}: {each.message}")


def file_facts(summary: Finding) -> Iterator[tuple[str, str | None]]:
    seen = summary.evidence
    yield "file", str(summary.location)
    yield "format", _FORMATS[seen["format"]]
    yield "encoding", seen["encoding"] and f"{seen['encoding']}, with {_MARKS[seen['line_end']]} line ends"
    yield "separator", seen["separator"] and _MARKS.get(seen["separator"], repr(seen["separator"]))
    others = ", ".join(repr(title) for title in seen["worksheets"] if title != seen["worksheet"])
    yield (
        "worksheet",
        seen["worksheet"] and repr(seen["worksheet"]) + (f" (--worksheet can choose {others})" * bool(others)),
    )
    yield "header row", seen["header_row"] and str(seen["header_row"])
    yield (
        "records",
        f"{seen['records']:,}" + f", and {counted(seen['bad_records'], 'bad one')}" * bool(seen["bad_records"]),
    )
    yield "time", _time(seen["time"]) if seen["time"] else "no column found; name one with --time"


def _time(time: Mapping[str, Any]) -> str:
    unit = "" if time["unit"] == "s" else f", in {time['unit']} since 1970"
    if time["first"] is None:
        return f"{time['column']!r}{unit}"
    order = "in order" if time["in_order"] else "not in order"
    return f"{time['column']!r}{unit}, from {show_value(time['first'])} to {show_value(time['last'])}, {order}"


def column_cells(finding: Finding) -> list[str]:
    seen = finding.evidence
    written = _STYLES.get(seen["decimal"] or seen["date_order"])
    if seen["lowest"] is not None:
        values = f"{show_value(seen['lowest'])} to {show_value(seen['highest'])}"
    else:
        values = "" if seen["example"] is None else f"such as {show_value(seen['example'])}"
    return [
        printable(finding.subjects[0]),
        seen["type"] + (f", {written}" if written else ""),
        f"{seen['missing']:,}",
        values,
    ]
