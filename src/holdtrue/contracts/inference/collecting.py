"""Gives a class or function its contracts, without those that follow from the rest."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace

from holdtrue.contracts.inference.phrasing import contract_of, joined, phrased
from holdtrue.contracts.inference.samples.cells import Fact, essential, whole
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.language.contract import Kind, Point
from holdtrue.contracts.language.expressions import ageless, parsed, written
from holdtrue.contracts.language.values import Member
from holdtrue.contracts.logic.reduction import irredundant


def add_facts(point: Point, kind: Kind, facts: Iterable[Fact], premises: list[str], table: Table) -> list[str]:
    """Returns the expressions of the facts that were kept."""
    add_types(point, table)
    by_expression = {contract_of(kind, fact).expr: fact for fact in joined(facts)}
    kept = irredundant(list(by_expression), premises, point.sorts, table.constants)
    short = [
        replace(fact, guard=tuple(irredundant(essential(table, fact.guard), [], point.sorts, table.constants)))
        if len(fact.guard) > 1
        else fact
        for fact in map(by_expression.__getitem__, kept)
    ]
    point.contracts += phrased(kind, short, premises)
    return kept


def add_types(point: Point, table: Table) -> None:
    for name, sort in table.sorts.items():
        if (name, sort) == ("result", "object") and whole(table).holds("result is None"):
            continue
        known = point.sorts.setdefault(ageless(name), sort)
        if known != sort:
            point.sorts[ageless(name)] = "float" if {known, sort} == {"int", "float"} else "object"


def enum_members(table: Table) -> dict[str, tuple[str, ...]]:
    """For each variable that always held a member of one Enum, all the members."""
    found = {}
    for name, sort in table.sorts.items():
        if sort == "enum" and not table.is_sometimes_none(name):
            kinds = {value.name.rpartition(".")[0] for value in table.values(name).tolist()}
            if len(kinds) == 1 and (members := tuple(_members(kinds.pop(), table))):
                found[name] = members
    return found


def _members(kind: str, table: Table) -> Iterator[str]:
    for name, value in table.constants.items():
        if isinstance(value, Member) and value.name.rpartition(".")[0] == kind and name == repr(value):
            yield name


def names_every_member(fact: Fact, table: Table) -> bool:
    match parsed(fact.claim):
        case ast.Compare(left, [ast.In()], [ast.Tuple(items)]) if table.sorts.get(written(left)) == "enum":
            first = table.constants.get(written(items[0]))
            kind = first.name.rpartition(".")[0] if isinstance(first, Member) else ""
            return bool(kind) and set(_members(kind, table)) <= set(map(written, items))
    return False
