"""What a name or an attribute in a rule stands for."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from holdtrue.core import SourceError, Span, did_you_mean
from holdtrue.rules.language import functions
from holdtrue.rules.language.operations import Mistake, is_window, member
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Const, Term

_UNIQUE = "all(a.id != b.id for a in {window} for b in {window} if before(a, b))"
_OF_COLUMNS = {
    **{name: f"{name}({{field}} {{rows}})" for name in ("sum", "min", "max", "all", "any")},
    **{name: f"statistics.{name}({{field}} {{rows}})" for name in ("mean", "median")},
    **dict.fromkeys(("notna", "notnull", "isna", "isnull"), "all({field} is not None {rows})"),
    **dict.fromkeys(("shift", "diff"), "all({field} >= previous(r).x {rows})"),
    **dict.fromkeys(("is_unique", "duplicated"), _UNIQUE),
    "std": "statistics.stdev({field} {rows})",
    "quantile": "quantile(({field} {rows}), 0.9)",
    "count": "len([{field} {rows}])",
    "nunique": "len({{{field} {rows}}})",
    "unique": "{{{field} {rows}}}",
    "isin": "all({field} in (...) {rows})",
    "between": "all(0 <= {field} <= 100 {rows})",
}
_OF_FRAMES = {
    **dict.fromkeys(("groupby", "group_by"), "all(sum(r.x {rows} if r.key == k) < 100 for k in {{r.key {rows}}})"),
    **dict.fromkeys(("shape", "height", "empty"), "len({window})"),
    **dict.fromkeys(("query", "filter", "loc"), "all(... {rows} if r.x > 0)"),
    **dict.fromkeys(("merge", "join"), "all(any(other.id == r.id for other in ...) {rows})"),
    **dict.fromkeys(("duplicated", "drop_duplicates"), _UNIQUE),
    **dict.fromkeys(("iterrows", "itertuples"), "all(... {rows})"),
}


def look_up(name: str, local: Mapping[str, Term], outer: Mapping[str, Any], span: Span) -> Term:
    if name in local:
        known = local[name]
        return known if known.args else replace(known, span=span)
    for scope in (outer, vars(builtins)):
        if name in scope:
            return Const(_plain_number(scope[name]), span=span)
    hint = f"import it: from holdtrue import {name}" if callable(getattr(functions, name, None)) else None
    raise Mistake(f"name {name!r} is not defined", span, hint or did_you_mean(name, [*local, *outer]))


def attribute_of(owner: Term, name: str, span: Span) -> Term:
    if not isinstance(owner, Const) or owner.value is None:
        return member(owner, name, span, attribute=True)
    if not hasattr(owner.value, name):
        if is_window(owner):
            raise pandas_habit(owner, name, None, span)
        raise SourceError(f"there is no attribute {name!r}", span, did_you_mean(name, dir(owner.value)))
    return Const(_plain_number(getattr(owner.value, name)), span=span)


def pandas_habit(window: Term, name: str, method: str | None, span: Span) -> Mistake:
    """The error for `s.price`, `s["price"].sum()` or `s.groupby(...)`, with the form that works."""
    rows = f"for r in {show(window)}"
    field = f"r.{name}" if name.isidentifier() else f"r[{name!r}]"
    form = _OF_FRAMES.get(name) or _OF_COLUMNS.get(method or "", "all({field} > 0 {rows})")
    hint = f"fields belong to a record: write {form.format(field=field, rows=rows, window=show(window))}"
    return Mistake(f"{show(window)} is not a data frame, and has no attribute {name!r}", span, hint)


def _plain_number(value: Any) -> Any:
    """A NumPy scalar, say a threshold worked out in a notebook, would not follow Python's arithmetic."""
    return value.item() if type(value).__module__ == "numpy" and getattr(value, "shape", None) == () else value
