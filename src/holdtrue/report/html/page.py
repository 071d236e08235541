"""The file: a head that needs no script, the blocks and findings as compressed JSON, and the scripts that draw them."""

from __future__ import annotations

import gzip
import hashlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from pkgutil import resolve_name
from string import Template
from typing import Any

import msgspec

from holdtrue.core import Finding, Found, Page, html_text, only, shapes
from holdtrue.report.evidence import inert
from holdtrue.report.formats import Context
from holdtrue.report.html.blocks import Block, Section, Table
from holdtrue.report.html.view import GRAVEST_FIRST, View
from holdtrue.report.json import json_words
from holdtrue.report.pages import written
from holdtrue.tables import Phrases

_VIEWS = {
    "check": "check:Check",
    "check --plan": "check:Plan",
    "explain": "check:Explain",
    "inspect": "check:Inspect",
    "requirements check": "requirements:Sheet",
    "requirements monitor": "monitor:Monitor",
    "reach check": "reach:Reach",
    "reach compile": "reach:Equations",
    "contracts infer": "contracts:Inferred",
    "contracts check": "contracts:Contracts",
    "contracts score": "contracts:Scored",
    "transform run": "transform:Run",
    "transform verify": "transform:Verification",
}
_STYLES = ("page.css", "figures.css")
_SCRIPTS = ("dom.js", "part.js", "layout.js", "graph.js", "timeline.js", "blocks.js", "list.js", "main.js")
_FINDINGS_PER_PIECE = 2000  # a browser limits the length of a string


def html_page(findings: Iterable[Found], context: Context) -> Iterator[bytes]:
    found = list(findings)
    view: View = resolve_name(f"{__package__}.{_VIEWS.get(context.command, 'view:View')}")(list(shapes(found)), context)
    style, script = ("\n".join(map(_asset, names)) for names in (_STYLES, _SCRIPTS))
    notes = [*view.notices(), *(f"Warning: {warning}" for warning in view.evidence.get("warnings", ()))]
    head = Template(_asset("page.html")).substitute(
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'",
        style=style,
        command=context.command,
        files=html_text(" ".join(context.files)),
        verdict=view.verdict(),
        message=html_text(view.summary.message),
        notes="".join(f'<p class="notice">{html_text(note)}</p>' for note in notes),
    )
    yield head.encode()
    yield _piece({"blocks": [*view.overview(), *_gone(view.summary)], "model": view.model()})
    for has_pages, run in groupby(_in_order(found, view), lambda each: isinstance(each, Page)):
        results: list[Any] = list(run)
        for page in results if has_pages else ():
            rows = written(page, lambda part: json_words(_printable(_listed(part, view))) + ",")
            yield _embedded(b"[%s]" % rows[:-1])
        for start in () if has_pages else range(0, len(results), _FINDINGS_PER_PIECE):
            yield _piece([_listed(finding, view) for finding in results[start : start + _FINDINGS_PER_PIECE]])
    yield f'<script type="module">{script}</script>\n</body>\n</html>\n'.encode()


def _in_order(found: list[Found], view: View) -> Sequence[Found]:
    if not any(isinstance(each, Page) for each in found):
        return view.in_order()
    by_gravity = (only(found[:-1], lambda each, mark=mark: view.mark(each) == mark) for mark in GRAVEST_FIRST)  # type: ignore[misc]
    return [each for alike in by_gravity for each in alike if not isinstance(each, Page) or len(each)]


def _listed(finding: Finding, view: View) -> tuple[object, ...]:
    """A finding's parts, in the order that `assets/main.js` reads."""
    when, span = view.when(finding) or ("", None)
    about = view.mark(finding), finding.kind, finding.subjects, view.headline(finding)
    return *about, when, span, str(finding.location or ""), list(view.explanation(finding))


def _gone(summary: Finding) -> Iterator[Block]:
    if gone := summary.evidence.get("baseline", {}).get("gone_violations"):
        rows = [[", ".join(each["subjects"]), each["what"], each["count"]] for each in gone]
        yield Section("Known to the baseline, and gone", [Table([], rows)], folded=True)


def _piece(value: object) -> bytes:
    return _embedded(msgspec.json.encode(_printable(value)))


def _embedded(document: bytes) -> bytes:
    """Base64 has no character that could end the element."""
    return b'<script type="application/gzip">%s</script>\n' % b64encode(gzip.compress(document, 3, mtime=0))


def _printable(value: Any) -> Any:
    """Return it in plain lists and dicts, with its texts made printable."""
    if isinstance(value, str | Phrases):
        return inert(value)  # type: ignore[type-var]
    if isinstance(value, list | tuple):
        return list(map(_printable, value))
    if isinstance(value, msgspec.Struct):
        config, parts = value.__struct_config__, msgspec.structs.asdict(value)
        if config.array_like:
            return _printable(list(parts.values()))
        value = {"type": config.tag} | parts if config.tag else parts
        value = {key: each for key, each in value.items() if each is not None}
    return {key: _printable(each) for key, each in value.items()} if isinstance(value, dict) else value


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
