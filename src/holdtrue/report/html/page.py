"""The file: a head that needs no script, the blocks and findings as compressed JSON, and the scripts that draw them."""

from __future__ import annotations

import gzip
import hashlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pkgutil import resolve_name
from string import Template
from typing import Any

import msgspec

from holdtrue.core import Finding, html_text, printable
from holdtrue.report.formats import Context
from holdtrue.report.html.blocks import Block, Section, Table
from holdtrue.report.html.view import View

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


def html_page(findings: Iterable[Finding], context: Context) -> Iterator[bytes]:
    view: View = resolve_name(f"{__package__}.{_VIEWS.get(context.command, 'view:View')}")(list(findings), context)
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
    results = view.in_order()
    for start in range(0, len(results), _FINDINGS_PER_PIECE):
        yield _piece([_listed(finding, view) for finding in results[start : start + _FINDINGS_PER_PIECE]])
    yield f'<script type="module">{script}</script>\n</body>\n</html>\n'.encode()


def _listed(finding: Finding, view: View) -> tuple[object, ...]:
    """In the order that `assets/main.js` reads."""
    when, span = view.when(finding) or ("", None)
    about = view.mark(finding), finding.kind, finding.subjects, view.headline(finding)
    return *about, when, span, str(finding.location or ""), list(view.explanation(finding))


def _gone(summary: Finding) -> Iterator[Block]:
    if gone := summary.evidence.get("baseline", {}).get("gone_violations"):
        rows = [[", ".join(each["subjects"]), each["what"], each["count"]] for each in gone]
        yield Section("Known to the baseline, and gone", [Table([], rows)], folded=True)


def _piece(value: object) -> bytes:
    """Base64 has no character that could end the element."""
    packed = gzip.compress(msgspec.json.encode(_printable(msgspec.to_builtins(value))), compresslevel=6, mtime=0)
    return b'<script type="application/gzip">%s</script>\n' % b64encode(packed)


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {key: _printable(each) for key, each in value.items()}
    return list(map(_printable, value)) if isinstance(value, list | tuple) else value


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
