"""An S-CCT as plain data, with the records and values filled in."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from holdtrue.core import counted
from holdtrue.rules.engine.results import Link
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.language import terms
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Term, Variable
from holdtrue.rules.tree.links import TreeLink
from holdtrue.rules.tree.nodes import Branch, Conjunction, Node, Predicate, Quantification
from holdtrue.rules.tree.shapes import POSITION, Element
from holdtrue.tables import Row

Entry: TypeAlias = dict[str, Any]
_Rows: TypeAlias = dict[Variable, Row]
_MOST_ROWS = 3
_WORDS = {terms.Not: "not", terms.And: "and", terms.Or: "or", terms.Implies: "implies", terms.If: "if"}


def is_condition(term: Term) -> bool:
    """Any other term with operands is a node of its own, so that the tree shows which comparison failed."""
    return isinstance(term, terms.Not) and isinstance(term.args[0], terms.IsNone | terms.Same)


class Outline:
    """`left_out` counts the rows that the tree lacks, and none of which decides its quantifier."""

    def __init__(
        self, link: Link, row_of: Callable[[Variable, Element], Row], left_out: Mapping[Variable, int]
    ) -> None:
        self._left_out, self._link, formula = left_out, link, link.rule.formula
        self._variables, self._reasons, self._row_of = formula.variables, Reasons(formula), row_of

    def of(self, root: Node, link: TreeLink) -> Entry:
        """The nodes that this one link comes from."""
        return self._entry(root, link, {})

    def _entry(self, node: Node, link: TreeLink | None, rows: _Rows) -> Entry:
        term, truth = node.shape.term, node.truth if isinstance(node.truth, bool) else None
        if isinstance(node, Predicate):
            return _entry(
                "predicate", show(term), truth, self._reasons.with_values(term, replace(self._link, rows=rows))
            )
        call = f"in {show(term)}" if term.wording else None
        if isinstance(node, Quantification):
            return self._quantifier(node, link, rows, call)
        children = self._children(node, link, rows)
        if isinstance(node, Conjunction) and len(node.children) == 1 and not call:
            return children[0]
        return _entry(_WORDS[type(term)], _WORDS[type(term)], truth, call, children)

    def _children(self, node: Node, link: TreeLink | None, rows: _Rows) -> list[Entry]:
        if link is None:
            shown = node.substantial() if isinstance(node.truth, bool) else node.children
            return [self._entry(child, None, rows) for child in shown]
        pairs = ((child, part) for child in node.substantial() for part in link.parts if part in (child.links or ()))
        return [self._entry(child, part, rows) for child, part in pairs]

    def _quantifier(self, node: Quantification, link: TreeLink | None, rows: _Rows, call: str | None) -> Entry:
        variable, kind = self._variables[node.shape.variable], "any" if node.shape.deciding else "all"
        note, children, size = None, [], len(node.branches) + self._left_out.get(variable, 0)
        if node.truth is node.shape.deciding:
            deciding = [branch for branch in node.branches.values() if branch.truth is True]
            children = [self._branch(branch, link, rows) for branch in deciding[:_MOST_ROWS]]
            note = f"and {len(deciding) - _MOST_ROWS:,} more" if len(deciding) > _MOST_ROWS else None
        elif not size:
            note = f"{variable.window_name} is empty"
        elif node.truth is False:
            note = f"no match in {counted(size, 'row')}"
            note += f"; misses sought in the newest {len(node.branches):,}" if size > len(node.branches) else ""
            children = self._nearest_misses(node, rows)
        elif node.truth is True:
            note = f"no exception in {counted(size, 'row')}"
        text, detail = (
            f"{kind}(... for {variable.name} in {variable.window_name})",
            ", ".join(filter(None, [call, note])),
        )
        return _entry(kind, text, node.truth if isinstance(node.truth, bool) else None, detail or None, children)

    def _branch(self, branch: Branch, link: TreeLink | None, rows: _Rows) -> Entry:
        entry, inner = self._row("binding", branch, rows)
        return entry | {"children": self._children(branch, link, inner)}

    def _row(self, kind: str, branch: Branch, rows: _Rows) -> tuple[Entry, _Rows]:
        variable = self._variables[branch.shape.variable]
        row = self._row_of(variable, branch.element)
        entry = _entry(kind, variable.name, None, None) | {"binding": self._reasons.binding(variable, row)}
        return entry, {**rows, variable: row}

    def _nearest_misses(self, node: Quantification, rows: _Rows) -> list[Entry]:
        nearest = heapq.nlargest(_MOST_ROWS, node.branches.values(), key=_nearness)
        entries = []
        for branch in [branch for branch in nearest if _nearness(branch)[0]] or nearest[:1]:
            entry, inner = self._row("miss", branch, rows)
            conditions = [self._entry(condition, None, inner) for condition in _conditions(branch)]
            passed = sum(condition["truth"] is True for condition in conditions)
            detail = f"passes {passed} of {counted(len(conditions), 'condition')}"
            if [condition["kind"] for condition in conditions] == ["any"]:
                detail = "with the rows below"
            entries.append(entry | {"detail": detail, "children": conditions})
        return entries


def _nearness(branch: Branch) -> tuple[float, list[float], int]:
    """Among equals, an earlier condition counts for more, for it is usually the key. Then the newer row."""
    passed = list(map(_share_passed, _conditions(branch)))
    return sum(passed), passed, branch.element[POSITION]


def _share_passed(condition: Node) -> float:
    """An inner `any` that found no row counts for as much of itself as its nearest miss passes."""
    if isinstance(condition, Quantification) and condition.shape.deciding and condition.truth is False:
        scores = map(_nearness, condition.branches.values())
        return max((total / max(len(each), 1) for total, each, _ in scores), default=0)
    return condition.truth is True


def _conditions(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from _conditions(child) if type(child) is Conjunction else [child]


def _entry(kind: str, text: str, truth: bool | None, detail: str | None, children: list[Entry] | None = None) -> Entry:
    return {"kind": kind, "text": text, "truth": truth, "detail": detail, "children": children or []}
