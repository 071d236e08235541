"""Outlines of classes and functions with icontract's or deal's decorators, to be copied onto the real ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.expressions import ageless, is_field, substituted, variables
from holdtrue.expr import STRING

_Decorate: TypeAlias = Callable[[Point, Point | None], Iterator[str]]  # a point, and the class that it is in
_OLD_LENGTH = re.compile(rf"{STRING}|old\((len\([\w.]+\))\)")


def icontract_lines(specification: Specification) -> Iterator[str]:
    yield from ("import copy", "", "import icontract")
    yield from _outline(specification, _icontract)


def deal_lines(specification: Specification) -> Iterator[str]:
    yield "import deal"
    yield from _outline(specification, _deal)


def _outline(specification: Specification, decorate: _Decorate) -> Iterator[str]:
    classes = {point.key: point for point in specification.classes()}
    points = {**specification.points, **classes}

    def block(point: Point, owner: Point | None) -> Iterator[str]:
        yield from decorate(point, owner)
        name = point.function_path[-1]
        if point.key in classes:
            yield f"class {name}:"
            members = [line for p in points.values() if p.owner_key == point.key for line in ("", *block(p, point))]
            yield from (f"    {line}".rstrip() for line in members[1:] or ["..."])
        else:
            accessor = "" if point.name.endswith(name) else f"  # the {point.name.rpartition('.')[2]}"
            yield f"def {name}({', '.join([*['self'] * _has_self(point), *_parameters(point)])}): ...{accessor}"

    for module in specification.constants:
        yield from ("", f"# {module}")
        for point in points.values():
            if point.module == module and point.owner_key not in classes:
                yield from ("", "", *block(point, None))


def _has_self(point: Point) -> bool:
    return "." in point.name and (point.is_constructor or any(map(is_field, point.sorts)))


def _parameters(point: Point) -> list[str]:
    return [name for name in point.sorts if name.isidentifier() and name != "result"]


def _icontract(point: Point, _owner: Point | None) -> Iterator[str]:
    captures: dict[str, str] = {}

    def captured(term: str, is_mutable: bool) -> str:
        name = re.sub(r"\W+", "_", term.replace("self.", "")).strip("_") + ("" if "self." in term else "_given")
        captures[name] = f"copy.copy({term})" if is_mutable else term
        return f"OLD.{name}"

    def at_exit(variable: str) -> str:
        """To icontract a parameter means its value at exit, which for a container may be another."""
        is_mutable = point.sorts.get(ageless(variable)) == "sized"
        is_old = variable != ageless(variable) or (is_mutable and variable in _parameters(point))
        return captured(ageless(variable), is_mutable) if is_old else variable

    def function(body: str) -> str:
        roots = dict.fromkeys(name.partition(".")[0] for name in variables(body))
        arguments = [root for root in roots if root in ("self", "result", "OLD", *_parameters(point))]
        return f"lambda {', '.join(arguments)}: {body}"

    lengths_first = (
        _OLD_LENGTH.sub(lambda found: captured(found[1], False) if found[1] else found[0], contract.expr)
        for contract in point.of_kind("post")
    )
    postconditions = [substituted(expression, at_exit) for expression in lengths_first]
    yield from (f"@icontract.invariant({function(contract.expr)})" for contract in point.of_kind("invariant"))
    yield from (f"@icontract.require({function(contract.expr)})" for contract in point.of_kind("pre"))
    yield from (f'@icontract.snapshot({function(body)}, name="{name}")' for name, body in captures.items())
    yield from (f"@icontract.ensure({function(body)})" for body in postconditions)


def _deal(point: Point, owner: Point | None) -> Iterator[str]:
    def function(contract: Contract) -> str:
        local = ("self", "result", *_parameters(point))
        return (
            f"lambda _: {substituted(contract.expr, lambda name: f'_.{name}' if name.split('.')[0] in local else name)}"
        )

    name = point.function_path[-1]
    # deal.inv would be checked after each assignment, in the middle of an update.
    is_boundary = owner and _has_self(point) and (name == "__init__" or not name.startswith("_"))
    yield from (f"@deal.pre({function(contract)})" for contract in point.of_kind("pre"))
    for contract in [*(owner.contracts if owner and is_boundary else []), *point.of_kind("post")]:
        if any(variable != ageless(variable) for variable in variables(contract.expr)):
            yield f"# deal has no old(): {contract}"
        else:
            yield f"@deal.ensure({function(contract)})"
