"""The cells of a sheet's rows become requirements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from holdtrue.core import SourceError
from holdtrue.expr import Expression, Snippet
from holdtrue.requirements.language.calls import Calls
from holdtrue.requirements.language.declarations import Declarations
from holdtrue.requirements.language.formulas import (
    FALSE,
    TRUE,
    Atom,
    Before,
    Node,
    Value,
    Variable,
    operands_of,
    signals_in,
    timers,
    walk,
)
from holdtrue.requirements.language.notation import parse_cell
from holdtrue.requirements.language.sheet import DEFAULTS, FirstStep, Requirement, Semantics
from holdtrue.requirements.language.signals import Signal
from holdtrue.requirements.language.tables import Entry
from holdtrue.requirements.language.timing import with_steps
from holdtrue.requirements.language.translate import Translator
from holdtrue.requirements.language.vocabulary import Definition, Vocabulary
from holdtrue.tables import WHERE_REQUIRED

_IS_ASSUMED = {**WHERE_REQUIRED, "1": True, "x": True, "0": False, "": False}
_FORMULAS = (*DEFAULTS, "at_end")


def id_of(entry: Entry) -> str:
    return " ".join(entry.text("id").split()) or entry.place


class Rows:
    """In a sheet that `is_typed` by hand, a row that cannot be read is an error. In an export it is unknown."""

    def __init__(
        self,
        entries: list[Entry],
        declared: Declarations,
        semantics: Semantics,
        first_step: FirstStep,
        cycle: timedelta | None,
        *,
        is_typed: bool,
    ) -> None:
        self._semantics, self._first_step, self._cycle, self._is_typed = semantics, first_step, cycle, is_typed
        self._names = declared.names
        self._calls = Calls({name for name, (_, parameters) in declared.definitions.items() if parameters})
        self._trees: dict[str, Expression] = {}  # by their text, for most cells of a sheet repeat
        definitions = {
            name: Definition(parse_cell(cell, declared.names) if parameters else self._cell(cell, name), parameters)
            for name, (cell, parameters) in declared.definitions.items()
        }
        parsed = list(map(self._parsed, entries))
        cells = (cell for each in parsed if isinstance(each, dict) for cell in each.values())
        self.vocabulary = Vocabulary(declared.typed, definitions, cells, has_text=is_typed)
        self._definition = cache(self._translated_definition)
        self.rows = [self._row(entry, each) for entry, each in zip(entries, parsed, strict=True)]
        if is_typed:
            self.vocabulary.refuse_other_cases(declared.names)

    def signals(self, rows: Iterable[Requirement]) -> dict[str, Signal]:
        constants: defaultdict[str, list[Value]] = defaultdict(list)
        for row in rows:
            for part in (*row.parts, *walk(*row.derived.values())):
                if isinstance(part, Atom | Variable):
                    constants[part.signal] += [part.constant] if isinstance(part, Atom) else []
        return {name: self.vocabulary.signals[name].compared_with(values) for name, values in constants.items()}

    def _parsed(self, entry: Entry) -> dict[str, Expression] | str:
        try:
            cells = {title: self._cell(cell, entry.place) for title, cell in entry.cells.items() if title in _FORMULAS}
        except SourceError as error:
            if self._is_typed:
                raise
            return error.message
        return entry.text("unsupported") or cells

    def _cell(self, cell: Snippet, owner: str) -> Expression:
        if not self._is_typed:
            return self._calls.as_signals(parse_cell(cell, self._names), owner)
        if known := self._trees.get(cell.text):
            return replace(known, snippet=cell)
        return self._trees.setdefault(cell.text, parse_cell(cell, self._names))

    def _row(self, entry: Entry, cells: dict[str, Expression] | str) -> Requirement:
        if (mark := entry.text("assumption").lower()) not in _IS_ASSUMED:
            raise entry.error("assumption", "write yes for an assumption, and no or nothing for a requirement")
        row = Requirement(
            id_of(entry), entry.location, description=entry.text("description"), assumed=_IS_ASSUMED[mark]
        )
        if isinstance(cells, str):
            return replace(row, unsupported=cells)
        try:
            formulas = {
                title: Translator(cell, self.vocabulary, self._first_step).whole() for title, cell in cells.items()
            }
            derived = self._derived(formulas)
        except SourceError as error:
            if self._is_typed:
                raise
            return replace(row, unsupported=error.message.partition(": ")[2])
        written = {title: entry.text(title) for title, usual in DEFAULTS.items() if formulas.get(title, usual) != usual}
        read = replace(row, **formulas, written=written, derived=derived, must_react="must_react" in entry.cells)
        self._require_a_due_reaction(read, entry)
        functions = self._calls.functions
        if not (calls := functions and {name: functions[name] for name in read.logged if name in functions}):
            return with_steps(read, self._cycle)
        read = with_steps(replace(read, calls=calls), self._cycle)
        return replace(row, unsupported=read.without(list(calls)), given_calls=(read, self.signals([read])))

    def _require_a_due_reaction(self, row: Requirement, entry: Entry) -> None:
        """A row that no run can break for want of a cell would be consistent with anything."""
        if row.reaction == TRUE or not self._is_typed:
            return
        if row.final == FALSE:
            hint = "write true as the final, and as the delay true for at once, or a time such as 2s"
            raise entry.error("reaction", "there is no final, so the reaction never falls due", hint)
        if "delay" not in entry.cells and row.invariant == TRUE and self._semantics in ("default", "handover"):
            hint = (
                "write true as the delay for at once, or a time such as 2s; --semantics strong asks for it eventually"
            )
            raise entry.error("reaction", "there is no delay, so the reaction can never be late", hint)

    def _derived(self, formulas: Mapping[str, Any]) -> dict[str, Any]:
        """Return the recursive definitions that the formulas need, each after those that it reads on the same step."""
        found: dict[str, Any] = {}
        pending = signals_in(*formulas.values()) if self.vocabulary.recursive else []
        while pending:
            if (name := pending.pop()) in self.vocabulary.recursive and name not in found:
                found[name] = self._definition(name)
                pending += signals_in(found[name])
        graph = {name: [other for other in _read_now(value) if other in found] for name, value in found.items()}
        try:
            return {name: found[name] for name in TopologicalSorter(graph).static_order()}
        except CycleError as error:
            cell = self.vocabulary.definitions[name := error.args[1][0]].expression
            raise cell.error(
                cell.tree, f"{name!r} is defined by itself", f"prev({name}) is its previous value"
            ) from None

    def _translated_definition(self, name: str) -> Any:
        cell, is_boolean = self.vocabulary.definitions[name].expression, self.vocabulary.signals[name].type == "bool"
        value = Translator(cell, self.vocabulary, self._first_step, (name,)).whole(numeric=not is_boolean)
        if timers(value):
            raise cell.error(cell.tree, "a definition that reads itself cannot hold passed()")
        return value


def _read_now(node: Node) -> Iterator[str]:
    if isinstance(node, Atom) or (isinstance(node, Variable) and not node.lag):
        yield node.signal
    for operand in () if isinstance(node, Before) else operands_of(node):
        yield from _read_now(operand)
