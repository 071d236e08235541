"""What stays the same from one process to the next: a finding's id, and a rule's meaning."""

from __future__ import annotations

import hashlib
import inspect
import re
import sys
from collections.abc import Container, Mapping
from typing import Any

import msgspec

from holdtrue.core import Finding, replace
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Apply, Const, Term, Window, walk
from holdtrue.tables import field_of

_LONGEST_CONSTANT = 60


def _digest(text: bytes) -> str:
    return hashlib.blake2b(text, digest_size=12).hexdigest()


def with_id(finding: Finding, time_fields: Mapping[str, str], by_offset: Container[str]) -> Finding:
    """Rows start again from 1 with a new state, so the records' times go in as well.

    A violation that binds no such time can return, and each return is a finding of its own.
    """
    bindings = finding.evidence.get("bindings", {})
    places = {name: (b["file"], b["line"]) if b["source"] in by_offset else b["row"] for name, b in bindings.items()}
    times = [field_of(b["record"], time_fields[b["source"]]) for b in bindings.values() if b["source"] in time_fields]
    parts = [finding.kind, finding.subjects, places, times or finding.evidence["time"]]
    parts += [ascii(keys)] if (keys := finding.evidence.get("keys")) else []
    return replace(finding, id=_digest(msgspec.json.encode(parts)))


def meaning(formula: Formula) -> str:
    """A text that changes when the rule does, but not with its docstring, its layout or its place."""
    windows = {variable.window_name: _window_text(variable.window) for variable in formula.variables}
    terms = (term for root in formula.roots() for term in walk(_as_written(root)))
    called = {term.name: _code_digest(term.function) for term in terms if isinstance(term, Apply) and term.opaque}
    return "; ".join([_text(formula.term), *(f"{name} = {text}" for name, text in (windows | called).items())])


def _window_text(window: Window) -> str:
    where = [f"where={_text(window.where)}"] if window.where else []
    return f"{window.source.name}({', '.join([*window.extent.spelled_out(), *where])})"


def _as_written(term: Term) -> Term:
    """With the values of named constants and the bodies of inlined functions, but with none of our own rewriting."""
    term = term.written or term
    return replace(term, wording=None, span=None, args=tuple(map(_as_written, term.args)))


def _text(term: Term) -> str:
    def constant(part: Term) -> str | None:
        text = _steady_repr(part.value) if isinstance(part, Const) else None
        return f"#{_digest(text.encode())}" if text and len(text) > _LONGEST_CONSTANT else text

    return show(_as_written(term), constant)


def _steady_repr(value: Any) -> str:
    """Without what differs between processes: the order of a set, and addresses."""
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_steady_repr, value)))}}}"
    if isinstance(value, Mapping):
        return f"{{{', '.join(sorted(map(_steady_repr, value.items())))}}}"
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_steady_repr, value))})"
    return ascii(value) if isinstance(value, str) else re.sub(r" at 0x[0-9a-fA-F]+", "", ascii(value))


def _code_digest(function: Any) -> str:
    """The standard library's code is left out, so that a new Python changes no rule."""
    if (getattr(function, "__module__", None) or "builtins").partition(".")[0] in sys.stdlib_module_names:
        return "python"
    try:
        return f"#{_digest(inspect.getsource(function).encode())}"
    except (OSError, TypeError):
        return "unknown code"
