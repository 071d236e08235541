"""Findings as a table in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from holdtrue.core.finding import Finding
from holdtrue.core.quoting import printable
from holdtrue.core.severities import severity
from holdtrue.core.wording import counted

_MOST_ROWS = 50
_RULE_TITLES = ("rule", "verdict", "severity", "violations", "checked", "undecided", "allowance", "tags")


def findings_table(findings: Sequence[Finding], summary: Finding) -> str:
    """HTML, of findings that end with the summary. The classes keep Jupyter from reading "$" as mathematics."""
    count, evidence = len(findings) - 1, summary.evidence
    table = _table(_RULE_TITLES, map(_rule_cells, evidence["rules"] if "sources" in evidence else ()))
    suspects = (_suspect_cells(of["rule"], each) for of in evidence.get("suspects", ()) for each in of["first"])
    table += _table(("rule", "suspect", "violations", "the others have"), suspects)
    table += _table(("kind", "subjects", "message", "where"), map(_cells, findings[: min(count, _MOST_ROWS)]))
    notes = [f"... and {count - _MOST_ROWS:,} more in .findings"] if count > _MOST_ROWS else []
    notes += (f"warning: {warning}" for warning in summary.evidence["warnings"])
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{summary.evidence["verdict"]}</b>: {_text(summary.message)}'
        f"</p>{table}{''.join(f'<p>{_text(note)}</p>' for note in notes)}</div>"
    )


def _cells(finding: Finding) -> tuple[str, ...]:
    evidence, kind = finding.evidence, finding.kind
    bound = [evidence.get("bindings", {}), evidence.get("previous", {})]
    bound += (each["bindings"] for each in (evidence.get("raised", ()) if "advice" in evidence else ()))
    places = [f"{name}={value!r}" for name, value in evidence.get("keys", {}).items()]
    places += (_place(each) for bindings in bound for each in bindings.values())
    for aggregate in evidence.get("aggregates", ()):
        latest = ", ".join(map(_place, aggregate["latest"]))
        places.append(f"{counted(aggregate['count'], 'row')}{latest and f' (the latest: {latest})'}")
    if kind == "violation" and severity(finding) == "warning":
        kind = "tolerated" if "tolerated" in evidence else "warning"
    return kind, ", ".join(finding.subjects), finding.message, ", ".join(places) or str(finding.location or "")


def _place(binding: Mapping[str, Any]) -> str:
    return f"{binding['source']} row {binding['row']}"


def _rule_cells(rule: Mapping[str, Any]) -> tuple[str, ...]:
    allowance = rule.get("allowance")
    allowed = "{found:g} of {allowed:g} {unit}".format_map(allowance) if allowance else ""
    counts = (f"{rule[key]:,}" for key in ("violations", "checked", "undecided"))
    return rule["name"], rule["verdict"], rule["severity"], *counts, allowed, ", ".join(rule["tags"])


def _suspect_cells(rule: str, suspect: Mapping[str, Any]) -> tuple[str, ...]:
    others = " ".join(f"{name}={value!r}" for name, value in suspect["others"].items())
    return rule, _place(suspect), f"{suspect['violations']:,}{' (a tie)' * suspect['tie']}", others


def _table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    body = "".join(_row("td", cells) for cells in rows)
    return body and f"<table><thead>{_row('th', titles)}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"


def _text(text: str) -> str:
    return escape(printable(text))
