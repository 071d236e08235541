"""From a link to a finding that says why its records break the rule.

The reference evaluator works the predicates out again on the whole records, so this also checks the engine.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import reduce
from typing import Any, TypeAlias

from holdtrue.core import Finding
from holdtrue.expr import show_value
from holdtrue.rules.engine.results import Link
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Term, Variable
from holdtrue.rules.reference.predicates import Evaluation, NoValue
from holdtrue.tables import Row

_Cause: TypeAlias = tuple[Term, bool]
# The ways in which a formula has its value: for each set of variables that it binds, the deciding parts.
_Supports: TypeAlias = dict[frozenset[str], list[_Cause]]
_UNBOUND = frozenset[str]()
_HOLE = "\0"


class Reasons:
    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._fields = {variable: _fields_read(formula, variable) for variable in formula.variables}
        self._is_timed = _any_timed(formula.variables)
        self._sentences: dict[tuple[int, bool], _Sentence] = {}

    def violation(self, link: Link, time: datetime | None) -> Finding | None:
        """None if the records do not bear the link out."""
        formula, witness = self._formula, _Witness(link.rows, link.found_no_row)
        causes = witness.supports(formula.term, False).get(frozenset(variable.name for variable in link.rows))
        if causes is None:
            return None
        reasons = list(dict.fromkeys(self._sentence(*cause).filled(witness) for cause in causes))
        bindings = {variable.name: self.binding(variable, row) for variable, row in link.rows.items()}
        evidence: dict[str, Any] = {
            "time": time,
            "bindings": bindings,
            "description": formula.description,
            "reasons": reasons,
        }
        evidence |= {"recurs": True} if self._is_timed and not _any_timed(link.rows) else {}
        evidence |= {} if link.tree is None else {"tree": link.tree}
        message = "; ".join(reasons) or "the rule is false"
        return Finding("violation", (formula.name,), message, formula.location, evidence)

    def binding(self, variable: Variable, row: Row) -> dict[str, Any]:
        place = {"file": row.location.file, "line": row.location.line} if row.location else {}
        fields = self._fields[variable]
        return {"source": variable.source.name, "row": row.number, **place, "record": row.record, "fields": fields}

    def with_values(self, predicate: Term, rows: Mapping[Variable, Row]) -> str | None:
        """None for a constant, or if a function raises."""
        try:
            return _Sentence(predicate, None).filled(_Witness(rows, {})) if predicate.variables else None
        except Exception:  # noqa: BLE001 - in a row that the rule's other tests exclude
            return None

    def _sentence(self, term: Term, wanted: bool) -> _Sentence:
        key = id(term), wanted  # equal terms may be worded differently
        return self._sentences.get(key) or self._sentences.setdefault(key, _Sentence(term, wanted))


def _any_timed(variables: Iterable[Variable]) -> bool:
    return any(variable.source.timed for variable in variables)


def _fields_read(formula: Formula, variable: Variable) -> tuple[str, ...] | None:
    """None if a function is given the whole record."""
    window = variable.window
    reads = [term for term in formula.reads if term.variable == variable]
    reads += [
        p for t in (window.where, window.per) if t for p in terms.walk(t) if isinstance(p, terms.Field | terms.Whole)
    ]
    if any(term in formula.records_passed for term in reads):
        return None
    names = [variable.source.schema.time, *(term.name for term in reads if isinstance(term, terms.Field))]
    return tuple(dict.fromkeys(name for name in names if name is not None))


class _Witness:
    def __init__(self, rows: Mapping[Variable, Row], found_no_row: Mapping[terms.Quantifier, bool]) -> None:
        self._rows, self._found_no_row = rows, found_no_row
        self._evaluation = Evaluation(rows)

    def supports(self, term: Term, wanted: bool) -> _Supports:
        if not term.quantified:
            return {_UNBOUND: self._deciding(term, wanted)} if self._has(term, wanted) else {}
        if isinstance(term, terms.Quantifier):
            if wanted is term.universal:
                return {_UNBOUND: [(term, wanted)]} if self._found_no_row.get(term, True) else {}
            guard, body = term.args
            admitted = self.supports(guard, True) if term.variable in self._rows else {}
            # The filter only says which records are meant, so it is no reason.
            bound: _Supports = {variables | {term.variable.name}: [] for variables in admitted}
            return _together(bound, self.supports(body, wanted)) if bound else {}
        if isinstance(term, terms.Not):
            return self.supports(term.args[0], not wanted)
        if isinstance(term, terms.If):
            test, yes, no = term.args
            chosen = ((self.supports(test, side), branch) for side, branch in ((True, yes), (False, no)))
            return _either([_together(tests, self.supports(branch, wanted)) for tests, branch in chosen if tests])
        options = [self.supports(arg, wanted) for arg in term.args]
        return reduce(_together, options) if isinstance(term, terms.And) is wanted else _either(options)

    def _has(self, term: Term, wanted: bool) -> bool:
        try:
            return self._evaluation.truth(term) is wanted
        except Exception:  # noqa: BLE001 - in an operand that the link did not need
            return False

    def _deciding(self, term: Term, wanted: bool) -> list[_Cause]:
        """The comparisons and calls in a predicate that give it its value."""
        if isinstance(term, terms.Not) and not isinstance(term.args[0], terms.IsNone | terms.Same):
            return self._deciding(term.args[0], not wanted)
        if isinstance(term, terms.And | terms.Or):
            return [cause for arg in term.args if self._has(arg, wanted) for cause in self._deciding(arg, wanted)]
        if isinstance(term, terms.If):
            test, yes, no = term.args
            side = self._has(test, True)
            return self._deciding(yes if side else no, wanted) or self._deciding(test, side)
        return [] if isinstance(term, terms.Const) else [(term, wanted)]

    def shown(self, term: Term) -> str:
        if isinstance(term, terms.Whole):
            return f"row {self._rows[term.variable].number}"
        found = self._evaluation.value(term)
        return found.value if type(found) is NoValue else show_value(found)


def _together(first: _Supports, second: _Supports) -> _Supports:
    return _either([{a | b: [*causes, *more]} for a, causes in first.items() for b, more in second.items()])


def _either(options: list[_Supports]) -> _Supports:
    merged: _Supports = {}
    for supports in options:
        for variables, causes in supports.items():
            merged[variables] = [*merged.get(variables, ()), *causes]
    return merged


class _Sentence:
    """A reason with holes for the values of some terms. It is worded once, and filled for each violation.

    If no truth value is `wanted`, it is only the comparison with the holes.
    """

    def __init__(self, term: Term, wanted: bool | None) -> None:
        self._holes: list[Term] = []
        if isinstance(term, terms.Quantifier):
            text = self._about_rows(term)
        else:
            # The call of an inlined function says more as the comparison inside it.
            bare = replace(term, wording=None)
            inner = bare.args[0] if isinstance(bare, terms.Not) else bare
            operands = [operand for operand in inner.args or (inner,) if not _is_named_collection(operand)]
            values = show(bare, lambda part: self._hole(part) if any(part is o for o in operands) else None)
            text = values if wanted is None else f"{show(term)} is {str(wanted).lower()}: {values}"
        self._parts = text.split(_HOLE)

    def _about_rows(self, quantifier: terms.Quantifier) -> str:
        def fill(part: Term) -> str | None:
            return self._hole(part) if isinstance(part, terms.Field) and part.variable in quantifier.variables else None

        (guard, body), variable = quantifier.args, quantifier.variable
        rows = f"{'every' if quantifier.universal else 'no'} {variable.name} in {variable.window_name}"
        return f"{rows}{f' with {show(guard, fill)}' if guard.args else ''} satisfies {show(body, fill)}"

    def _hole(self, term: Term) -> str:
        self._holes.append(term)
        return f"{_HOLE}{len(self._holes) - 1}{_HOLE}"

    def filled(self, witness: _Witness) -> str:
        parts = self._parts.copy()
        parts[1::2] = [witness.shown(self._holes[int(index)]) for index in parts[1::2]]
        return "".join(parts)


def _is_named_collection(term: Term) -> bool:
    return (
        isinstance(term, terms.Const) and term.wording is not None and isinstance(term.value, dict | list | set | tuple)
    )
