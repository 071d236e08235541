"""`--format json` and `--format jsonl`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from holdtrue.core import Finding, inert_json

_encoder = msgspec.json.Encoder(enc_hook=str)


def json_lines(findings: Iterable[Finding], _context: object = None) -> Iterator[bytes]:
    return (_encoded(finding) + b"\n" for finding in findings)


def json_document(findings: Iterable[Finding], _context: object) -> Iterator[bytes]:
    """An array of the same findings, one to a line."""
    opening = b"[\n"
    for finding in findings:
        yield opening + _encoded(finding) + (b"\n]\n" if finding.kind == "summary" else b",\n")
        opening = b""


def _encoded(finding: Finding) -> bytes:
    place = finding.location
    location = place and {"file": place.file, "line": place.line} | ({"column": place.column} if place.column else {})
    plain: dict[str, Any] = {
        "kind": finding.kind,
        "subjects": finding.subjects,
        "message": finding.message,
        "location": location,
        "evidence": finding.evidence,
    } | ({"id": finding.id} if finding.id else {})
    try:
        return inert_json(_encoder.encode(plain))
    except UnicodeEncodeError:  # half a surrogate pair, which only an escape can write
        loose = json.dumps(plain, default=lambda value: msgspec.to_builtins(value, enc_hook=str))
        return json.dumps(json.loads(loose, parse_constant=lambda _: None), separators=(",", ":")).encode()
