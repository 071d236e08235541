"""The table of report formats. A new format is a function `(findings, context) -> chunks of bytes`, and a row here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, TypeAlias

from holdtrue.core import Finding, Found
from holdtrue.report.terminal import Style, encoded_lines

AsText: TypeAlias = Callable[[Iterable[Finding], Style], Iterable[str]]


@dataclass(frozen=True, slots=True)
class Context:
    """What a format may know besides the findings, of which the summary is the last."""

    command: str  # such as "reach check"
    as_text: AsText
    style: Style
    files: tuple[str, ...] = ()  # what was checked, as the user named it: the rules, sheet or model first
    extras: Mapping[str, Callable[[], Any]] = field(default_factory=dict)  # computed only if a format asks
    limit: int | None = None  # as the user gave it
    jobs: int = 1


@dataclass(frozen=True, slots=True)
class Format:
    function: str  # below this package; imported only when used, so that `holdtrue --help` stays quick
    suffix: str | None = None  # of an output file, which implies the format
    streams: bool = False  # it gives one chunk for each finding as it comes, so that a live run can use it
    resumes: bool = False  # it also has no opening, so that a live run can add to an earlier one's output
    command: str | None = None  # the only one that has it
    limit: int | None = None  # the findings about one subject that it lists, unless --limit says otherwise

    def write(self, findings: Iterable[Found], context: Context) -> Iterable[bytes]:
        chunks: Iterable[bytes] = resolve_name(f"{__package__}.{self.function}")(findings, context)
        return chunks


FORMATS = {
    "text": Format("formats:text", streams=True, resumes=True),
    "json": Format("json:json_document", ".json", streams=True),
    "jsonl": Format("json:json_lines", ".jsonl", streams=True, resumes=True),
    "csv": Format("csv:csv_rows", ".csv", streams=True),
    "junit": Format("junit:junit", ".xml", limit=100),
    "sarif": Format("sarif:sarif", ".sarif", limit=5000),
    "html": Format("html.page:html_page", ".html", limit=100_000),
    "dot": Format("trees:tree_dot", ".dot", command="explain"),
    "mermaid": Format("trees:tree_mermaid", ".mmd", command="explain"),
}


def text(findings: Iterable[Finding], context: Context) -> Iterator[bytes]:
    return encoded_lines(context.as_text(findings, context.style))
