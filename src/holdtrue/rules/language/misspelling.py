"""A plain-Python function sees a misspelt field as None, so only its source can give the mistake away."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from types import FunctionType

from holdtrue.core import did_you_mean
from holdtrue.expr import source_of


def misspelt_fields(function: object, records: Iterable[int], known: Collection[str]) -> Iterator[str]:
    """The arguments at the positions `records` are records, and `known` are some of their fields."""
    source = source_of(function) if isinstance(function, FunctionType) else None
    if source is None:
        return
    parameters = [*source.node.args.posonlyargs, *source.node.args.args]
    names = {parameters[position].arg for position in records if position < len(parameters)}
    for node in ast.walk(source.node):
        match node:
            case ast.Attribute(ast.Name(holder), field) | ast.Subscript(ast.Name(holder), ast.Constant(str(field))):
                is_unknown = holder in names and field not in known and not hasattr(dict, field)
                if is_unknown and (hint := did_you_mean(field, known)):
                    place = source.span(node).location
                    yield f"{place}: the records seen have no field {field!r}; {hint}"
