"""The equations as a C99 function with no loop and no allocation. Names appear only sanitised or escaped."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from holdtrue.core import c_string
from holdtrue.reach.equations.notation import Notation
from holdtrue.reach.equations.terms import Equations
from holdtrue.reach.model.guards import Comparison, Value
from holdtrue.reach.values.sorts import Sort, sort_of

_TYPES = {Sort.BOOLEAN: "bool ", Sort.NUMBER: "double ", Sort.ANY: "double ", Sort.TEXT: "const char *"}
_RESERVED_WORDS = """auto bool break case char const continue default do double else enum extern false float for goto if
    inline int long main register restrict return short signed sizeof static strcmp struct switch true typedef union
    unsigned void volatile while"""
RESERVED_IN_C = frozenset(_RESERVED_WORDS.split())


class _C(Notation):
    AND, OR, NOT = " && ", " || ", "!"

    def __init__(self, sorts: Mapping[str, Sort], fields: Mapping[str, str]) -> None:
        self._sorts = sorts
        self._fields = fields

    def name(self, text: str) -> str:
        return f"values->{self._fields[text]}" if text in self._fields else text

    def constant(self, value: Value) -> str:
        return c_string(value) if isinstance(value, str) else repr(value).lower()

    def comparison(self, comparison: Comparison) -> str:
        if sort_of(comparison.left, self._sorts) is not Sort.TEXT:
            return super().comparison(comparison)
        return f"strcmp({self.operand(comparison.left)}, {self.operand(comparison.right)}) {comparison.operator} 0"


def c_source(equations: Equations, sorts: Mapping[str, Sort], function: str, start: str) -> Iterator[str]:
    inputs, outputs = _fields("v_", sorts), _fields("s_", equations.by_state)
    show = _C(sorts, inputs).show
    terms = [f"    const bool {name} = {show(term)};" for name, term in equations.terms.items()]
    results = [f"    found.{outputs[state]} = {show(equation)};" for state, equation in equations.by_state.items()]
    yield from ("/* Written by `holdtrue reach compile`. */", "", "#include <stdbool.h>")
    yield from ["#include <string.h>"] if any("strcmp(" in line for line in terms + results) else []
    yield from _struct(f"{function}_values", {name: _TYPES[sorts[name]] + field for name, field in inputs.items()})
    yield from _struct(f"{function}_states", {state: f"bool {field}" for state, field in outputs.items()})
    yield from ("", f"/* The bad states that {c_string(start)} can reach. */")
    yield from (f"{function}_states {function}(const {function}_values *values)", "{")
    yield from (
        f"    {function}_states found = {{0}};",
        "    (void)values;",
        *terms,
        *results,
        "    return found;",
        "}",
    )


def _struct(name: str, declarations: Mapping[str, str]) -> Iterator[str]:
    yield from ("", "typedef struct {")
    yield from (f"    {declaration}; /* {c_string(meaning)} */" for meaning, declaration in declarations.items())
    yield from [] if declarations else ["    bool unused; /* C has no empty struct */"]
    yield f"}} {name};"


def _fields(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """A different identifier for each name. The prefix keeps them apart from keywords and macros."""
    fields: dict[str, str] = {}
    taken: set[str] = set()
    suffixes: dict[str, Iterator[int]] = defaultdict(lambda: count(2))  # names in another script all share a stem
    for name in names:
        field = stem = prefix + re.sub(r"[^A-Za-z0-9_]+", "_", name)
        while field in taken:
            field = f"{stem}_{next(suffixes[stem])}"
        fields[name] = field
        taken.add(field)
    return fields
