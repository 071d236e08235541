"""What a name or an attribute in a rule stands for."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import Any

from holdtrue.core import SourceError, Span, did_you_mean, replace
from holdtrue.rules.language import functions
from holdtrue.rules.language.habits import FOR_NAMES
from holdtrue.rules.language.operations import Mistake, member
from holdtrue.rules.language.terms import Const, Term, Whole


def look_up(name: str, local: Mapping[str, Term], outer: Mapping[str, Any], span: Span) -> Term:
    if name in local:
        known = local[name]
        return known if known.args else replace(known, span=span)
    for scope in (outer, vars(builtins)):
        if name in scope:
            return Const(_plain_number(scope[name]), span=span)
    hint = f"import it: from holdtrue import {name}" if callable(getattr(functions, name, None)) else None
    hint = hint or FOR_NAMES.get(name.lower()) or did_you_mean(name, [*local, *outer])
    fields = (f"a field is read as {record}.{name}" for record, term in local.items() if isinstance(term, Whole))
    raise Mistake(f"name {name!r} is not defined", span, hint or next(fields, None))


def attribute_of(owner: Term, name: str, span: Span) -> Term:
    if not isinstance(owner, Const) or owner.value is None:
        return member(owner, name, span, attribute=True)
    if not hasattr(owner.value, name):
        raise SourceError(f"there is no attribute {name!r}", span, did_you_mean(name, dir(owner.value)))
    return Const(_plain_number(getattr(owner.value, name)), span=span)


def _plain_number(value: Any) -> Any:
    """A NumPy scalar, say a threshold worked out in a notebook, would not follow Python's arithmetic."""
    return value.item() if type(value).__module__ == "numpy" and getattr(value, "shape", None) == () else value
