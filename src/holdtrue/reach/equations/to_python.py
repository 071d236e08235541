"""The equations as a Python function that imports nothing. Names appear only as string literals."""

from __future__ import annotations

import keyword
from collections.abc import Container, Iterator, Mapping

from holdtrue.reach.equations.notation import Notation
from holdtrue.reach.equations.terms import Equations
from holdtrue.reach.values.sorts import Sort

RESERVED_IN_PYTHON = frozenset({*keyword.kwlist, "START", "VALUES"})


class _Python(Notation):
    def __init__(self, terms: Container[str]) -> None:
        self._terms = terms

    def name(self, text: str) -> str:
        return text if text in self._terms else f"values[{text!r}]"


def python_source(equations: Equations, sorts: Mapping[str, Sort], function: str, start: str) -> Iterator[str]:
    show = _Python(equations.terms).show
    yield from ('"""Written by `holdtrue reach compile`."""', "", f"START = {start!r}", "VALUES = {")
    yield from (f"    {name!r}: {sort.name.lower()!r}," for name, sort in sorts.items())
    yield from ("}", "", "", f"def {function}(values):")
    yield '    """The bad states that START can reach, sorted. `values` maps each name in VALUES to its value."""'
    yield from (f"    {name} = {show(term)}" for name, term in equations.terms.items())
    yield "    found = []"
    for state, equation in equations.by_state.items():
        yield from (f"    if {show(equation)}:", f"        found.append({state!r})")
    yield "    return found"
