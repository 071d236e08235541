"""Habits from pandas, SQL and plain Python that a rule refuses, each with the form that works."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

from holdtrue.rules.language.declarations import DeclaredWindow, Source

_EACH = "all({field} > 0 {rows})"
_FILTERED = "all(... {rows} if r.x > 0), or len([r {rows} if r.x > 0])"
_UNIQUE = 'all(previous(r, per="{name}") is None {rows})'
_IN_ORDER = "all({field} >= previous(r).{name} {rows})"
_BY_KEY = "all(sum(r.x {rows} if r.key == k) < 100 for k in {{r.key {rows}}})"
_COUNTS = "all(len([r {rows} if {field} == k]) < 100 for k in {{{field} {rows}}})"
_LOOKED_UP = "any(other.id == r.key and other.x > 0 for other in {window})"
_LATEST = "all(r.x > 0 for r in SOURCE.window(last=1)) for the latest record, or previous(r) for the one before r"
_EXTREME = "all(r.x > 0 {rows} if r.y == max(other.y for other in {window}))"

_OF_COLUMNS = {
    **{name: f"{name}({{field}} {{rows}})" for name in ("sum", "min", "max")},
    **{name: f"statistics.{name}({{field}} {{rows}})" for name in ("mean", "median")},
    **dict.fromkeys(("notna", "notnull", "isna", "isnull", "is_null"), "all({field} is not None {rows})"),
    **dict.fromkeys(("shift", "diff", "is_monotonic_increasing", "is_monotonic_decreasing"), _IN_ORDER),
    **dict.fromkeys(("is_unique", "duplicated"), _UNIQUE),
    **dict.fromkeys(("count", "len", "size"), "len([{field} {rows}])"),
    **dict.fromkeys(("nunique", "n_unique"), "len({{{field} {rows}}})"),
    **dict.fromkeys(("unique", "set", "in"), "{{{field} {rows}}}"),
    **dict.fromkeys(("isin", "is_in"), "all({field} in (...) {rows})"),
    "std": "statistics.stdev({field} {rows})",
    "quantile": "quantile(({field} {rows}), 0.9)",
    "between": "all(0 <= {field} <= 100 {rows})",
    "str": 'all({field}.startswith("a") {rows})',
    "value_counts": _COUNTS,
    "rolling": 'statistics.mean({field} for r in SOURCE.window("1h")), or window(last=3)',
    "cumsum": "all(sum(n.{name} for n in {window} if not before(r, n)) >= 0 {rows})",
}
_OF_FRAMES = {
    **dict.fromkeys(("groupby", "group_by"), _BY_KEY),
    **dict.fromkeys(("shape", "height", "empty", "count", "size"), "len({window})"),
    **dict.fromkeys(("query", "filter", "where", "loc", "dropna"), _FILTERED),
    **dict.fromkeys(("merge", "join"), "all(any(other.id == r.key for other in ...) {rows})"),
    **dict.fromkeys(("duplicated", "drop_duplicates"), _UNIQUE),
    **dict.fromkeys(("iterrows", "itertuples", "apply"), _EACH),
    **dict.fromkeys(("sort_values", "sort", "shift"), _IN_ORDER),
    **dict.fromkeys(("iloc", "head", "tail"), _LATEST),
}
_OF_FUNCTIONS = {
    **dict.fromkeys(("zip", "pairwise", "enumerate"), _IN_ORDER),
    **dict.fromkeys(("max", "min"), f"max(r.y {{rows}}) for the value, or {_EXTREME} for its record"),
    "sorted": f"max(r.x {{rows}}) for the largest, or {_IN_ORDER} for the order",
    "groupby": _BY_KEY,
    "filter": _FILTERED,
    "set": "{{(r.x, r.y) {rows}}}",
    "chain": "one all(...) for each source, joined by `and`",
    **dict.fromkeys(("map", "all", "any", "reversed"), _EACH),
}
_OF_VALUES = {
    **dict.fromkeys(("isna", "isnull", "is_null"), "{0} is None"),
    **dict.fromkeys(("notna", "notnull", "is_not_null"), "{0} is not None"),
    **dict.fromkeys(("isin", "is_in"), "{0} in (...)"),
    **dict.fromkeys(("shift", "diff"), 'previous(r, per="device").x'),
    **dict.fromkeys(("contains", "like", "match"), '"text" in {0}, or re.fullmatch(PATTERN, {0})'),
    **{name: f"{name}({{0}})" for name in ("abs", "round", "len")},
    "between": "0 <= {0} <= 100",
    "fillna": "0 if {0} is None else {0}",
}
FOR_NAMES = {
    **{name: f"import it: from statistics import {name}" for name in ("mean", "fmean", "median", "stdev", "pstdev")},
    **dict.fromkeys(("avg", "average"), "write statistics.mean(r.x for r in window)"),
    **dict.fromkeys(("lag", "prev"), 'write previous(r, per="device").x'),
    **dict.fromkeys(("null", "nan"), "write `x is None` or `x is not None`"),
    "lead": "say it from the later record, with previous(r)",
    "count": "write len([r for r in window if ...])",
    "distinct": "write a set: {r.x for r in window}",
    "exists": "write any(... for r in window)",
    "coalesce": "write `0 if x is None else x`",
    "now": "write datetime.now(UTC), which is read once, when the rules are loaded",
}
FOR_WORKED_OUT_COLLECTIONS = (
    "for each key, write all(len([r for r in window if r.key == k]) < 5 for k in {r.key for r in window}); "
    "for neighbours, use previous(r); for two sets, write one all(...) over each"
)


class Refusal(NamedTuple):
    message: str
    hint: str


def refusal_of(node: ast.expr, value_of: Callable[[ast.expr], Any]) -> Refusal | None:
    """`value_of` gives what a name, or a name in a module, stands for if that is a constant."""

    def is_rows(part: ast.expr) -> bool:
        return isinstance(value_of(part), Source | DeclaredWindow)

    match node:
        case ast.Call(function, args) if getattr(value_of(function), "__module__", None) in ("builtins", "itertools"):
            name = value_of(function).__name__
            if (rows := next(filter(is_rows, args), None)) and name in _OF_FUNCTIONS:
                return Refusal(f"{name}() cannot take a source or window", _form(_OF_FUNCTIONS[name], rows))
            return _frame_habit(args[0], value_of, name) if args else None
        case ast.Compare(_, [ast.In() | ast.NotIn()], [right]):
            if is_rows(right):
                return Refusal("`in` cannot look into whole records", _form("x in {{r.id {rows}}}", right))
            return _frame_habit(right, value_of, "in")
        case ast.Compare(_, _, [ast.BinOp(ast.Constant(), ast.BitAnd() | ast.BitOr(), ast.Attribute()), _]):
            return Refusal("& and | bind more tightly than a comparison", "join conditions with `and` or `or`")
        case ast.UnaryOp(ast.Invert(), ast.Compare() | ast.BoolOp()):
            return Refusal("~ of a condition is -1 or -2, and so always true", "write `not`")
        case ast.DictComp(generators=[ast.comprehension(iter=rows), *_]) if is_rows(rows):
            return Refusal("a dict cannot be made from records", _form(_LOOKED_UP, rows))
    return _frame_habit(node, value_of, None)


def for_method(name: str, owner: str) -> str | None:
    """The hint for a method of a pandas column that is called on one value."""
    return f"write {_OF_VALUES[name].format(owner)}" if name in _OF_VALUES else None


def _frame_habit(node: ast.expr, value_of: Callable[[ast.expr], Any], applied: str | None) -> Refusal | None:
    """`s.price.sum()`, `s[s.x > 0]` and the like. `applied` is the function that is given the result."""
    steps: list[str | ast.expr] = []
    while not isinstance(rows := value_of(node), Source | DeclaredWindow):
        match node:
            case ast.Attribute(owner, name) | ast.Subscript(owner, ast.Constant(str(name))):
                steps.insert(0, name)
            case ast.Subscript(owner, index):
                steps.insert(0, index)
            case ast.Call(owner):
                pass
            case _:
                return None
        node = owner
    if not steps:
        return None
    window, (first, *rest) = ast.unparse(node), steps
    if isinstance(first, ast.expr):
        is_place = isinstance(first, ast.Constant | ast.UnaryOp | ast.Slice)
        form = _LATEST if is_place else _LOOKED_UP if isinstance(first, ast.Attribute) else _FILTERED
        return Refusal(f"{window} is not a list or a data frame, and cannot be indexed", _form(form, node))
    if first in ("window", "whole", "columns"):
        hint = f"call it on the source, {rows.source.name!r}" if isinstance(rows, DeclaredWindow) else None
        return Refusal(f"{window} is a window, and only a source has .{first}", hint) if hint else None
    if first == "name" and isinstance(rows, Source) and all(hasattr(str, str(step)) for step in rest[:1]):
        return None
    if first in _OF_FRAMES and not (first in ("count", "size", "height") and rest):
        form = _form(_OF_FRAMES[first], node)
    else:
        methods = (step for step in (*rest, applied) if step in _OF_COLUMNS)
        form = _form(_OF_COLUMNS.get(next(map(str, methods), ""), _EACH), node, first)
    return Refusal(f"{window} is not a data frame, and has no attribute {first!r}", form)


def _form(template: str, rows: ast.expr, name: str = "x") -> str:
    window = ast.unparse(rows)
    field = f"r.{name}" if name.isidentifier() else f"r[{name!r}]"
    return f"write {template.format(field=field, name=name, rows=f'for r in {window}', window=window)}"
