"""How much the samples say for a claim that the source does not prove."""

from __future__ import annotations

import ast
from functools import reduce
from operator import or_

import numpy as np

from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.language.expressions import dotted, parsed, variables, written
from holdtrue.contracts.traces.columns import Rows, codes_of

FEW_TESTS = 3  # with any one of them held out, two still agree


def tests_in(table: Table, rows: Rows) -> int:
    return int(reduce(or_, table.tests[rows].tolist(), 0)).bit_count()


def variety(table: Table, term: str, rows: Rows) -> int:
    """The different values of a term that are left when any one test is held out. A loop in one test adds none."""
    seen_by: dict[int, int] = {}
    for code, tests in zip(codes_of(table.values(term)[rows]).tolist(), table.tests[rows].tolist(), strict=True):
        seen_by[code] = seen_by.get(code, 0) | tests
    only_in = [tests.bit_length() for tests in seen_by.values() if tests.bit_count() == 1]
    return len(seen_by) - int(np.bincount(only_in, minlength=1).max())


def has_one_value(table: Table, claim: str) -> bool:
    """Whether the samples never varied what a claim is about."""
    return all(len(set(codes_of(table.values(term)).tolist())) == 1 for term in terms_in(claim, table))


def terms_in(claim: str, table: Table) -> list[str]:
    """The recorded variables of a claim, or their lengths where it takes those."""

    def term(name: str) -> str:
        lengths = (f"len({name})", f"old(len({name[4:-1]}))")
        return next((length for length in lengths if length in claim), name)

    return [term(name) for name in variables(claim) if name in table.sorts]


def is_text(table: Table, name: str) -> bool:
    kinds = (getattr(value, "kind", type(value).__name__) for value in table.values(name).tolist())
    return table.sorts[name] in ("str", "sized", "object") and any(kind in ("str", "bytes") for kind in kinds)


def comparison(claim: str) -> tuple[str, type[ast.cmpop], str] | None:
    match parsed(claim):
        case ast.Compare(left, [test], [right]):
            return written(left), type(test), written(right)
    return None


def is_state_test(claim: str, table: Table) -> bool:
    """Whether it says that one variable is on or off, None or not, empty, or one member of an Enum."""
    match parsed(claim):
        case ast.UnaryOp(ast.Not(), flag) | (ast.Attribute() | ast.Name() as flag):
            return table.sorts.get(written(flag)) == "bool"
        case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(None)]) | ast.Compare(
            _, [ast.Eq()], [ast.Constant(0)]
        ):
            return len(terms_in(claim, table)) == 1
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return table.sorts.get(written(left)) == "enum" and dotted(right) in table.constants
    return False
