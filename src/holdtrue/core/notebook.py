"""Findings as a table in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from holdtrue.core.finding import Finding
from holdtrue.core.quoting import printable

_MOST_ROWS = 50


def findings_table(findings: Sequence[Finding], summary: Finding) -> str:
    """HTML. The classes keep Jupyter from reading text between dollar signs as mathematics."""
    rows = [_row("td", _cells(finding)) for finding in findings[:_MOST_ROWS]]
    head = _row("th", ("kind", "subjects", "message", "where"))
    table = f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>" if rows else ""
    notes = [f"... and {len(findings) - _MOST_ROWS:,} more in .findings"] if len(findings) > _MOST_ROWS else []
    notes += (f"warning: {warning}" for warning in summary.evidence["warnings"])
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{summary.evidence["verdict"]}</b>: {_text(summary.message)}'
        f"</p>{table}{''.join(f'<p>{_text(note)}</p>' for note in notes)}</div>"
    )


def _cells(finding: Finding) -> tuple[str, ...]:
    records = [f"{each['source']} row {each['row']}" for each in finding.evidence.get("bindings", {}).values()]
    return finding.kind, ", ".join(finding.subjects), finding.message, ", ".join(records) or str(finding.location or "")


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"


def _text(text: str) -> str:
    return escape(printable(text))
