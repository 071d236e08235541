"""`--format json` and `--format jsonl`."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from holdtrue.core import Finding, FindingColumns, Found, Page, Workers, inert_json

if TYPE_CHECKING:
    from holdtrue.report.formats import Context

_encoder = msgspec.json.Encoder(enc_hook=str)


def json_lines(findings: Iterable[Found], context: Context) -> Iterator[bytes]:
    return _chunks(findings, "\n", "\n", context.jobs)


def json_document(findings: Iterable[Found], context: Context) -> Iterator[bytes]:
    """An array of the same findings, one to a line."""
    for at, chunk in enumerate(_chunks(findings, ",\n", "\n]\n", context.jobs)):
        yield chunk if at else b"[\n" + chunk


def _chunks(findings: Iterable[Found], ending: str, last_ending: str, jobs: int) -> Iterator[bytes]:
    started: deque[Callable[[], bytes]] = deque()
    with closing(Workers(jobs)) as workers:
        for found in findings:
            if isinstance(found, Page):
                started.append(workers.start(partial(_page, found, ending)))
            while len(started) > (min(jobs, Workers.MOST_AHEAD) if isinstance(found, Page) else 0):
                yield started.popleft()()
            if isinstance(found, Finding):
                yield encoded(_plain(found)) + (last_ending if found.kind == "summary" else ending).encode()


def _page(page: Page, ending: str) -> Any:
    from holdtrue.report.pages import written

    def line(part: Finding) -> Any:
        return (json_words(_plain(part)) if isinstance(part, FindingColumns) else _text(_plain(part))) + ending

    return written(page, line)


def _plain(finding: Finding) -> dict[str, Any]:
    place = finding.location
    location = place and {"file": place.file, "line": place.line} | ({"column": place.column} if place.column else {})
    return {
        "kind": finding.kind,
        "subjects": finding.subjects,
        "message": finding.message,
        "location": location,
        "evidence": finding.evidence,
    } | ({"id": finding.id} if finding.id else {})


def encoded(value: Any) -> bytes:
    try:
        return inert_json(_encoder.encode(value))
    except UnicodeEncodeError:  # half a surrogate pair, which only an escape can write
        loose = json.dumps(value, default=lambda part: msgspec.to_builtins(part, enc_hook=str))
        return json.dumps(json.loads(loose, parse_constant=lambda _: None), separators=(",", ":")).encode()


def _text(value: Any) -> str:
    return encoded(value).decode()


def json_words(value: Any) -> Any:
    """Return the JSON of each row, for a value that has `PerRow` leaves."""
    from holdtrue.tables import Phrases, Values, joined_words

    if isinstance(value, dict):
        return "{" + joined_words(",", [f"{_text(str(key))}:" + json_words(each) for key, each in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + joined_words(",", list(map(json_words, value))) + "]"
    if isinstance(value, Phrases):
        return '"' + value.escaped(lambda text: _text(text)[1:-1], b'"\\') + '"'
    return value.shown(_text) if isinstance(value, Values) else _text(value)
