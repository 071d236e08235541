"""The value of a term without quantifiers, on given records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeAlias

from holdtrue.rules._language import terms
from holdtrue.rules._language.record import Record, seen_by_python
from holdtrue.rules._language.terms import UNDECIDING, Term, Variable
from holdtrue.tables._batch import Row
from holdtrue.tables._fields import ABSENT, field_of

Bindings: TypeAlias = Mapping[Variable, Row]


class NoValue(Enum):
    MISSING = "missing"
    UNDECIDED = "undecided"


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value


class Evaluation:
    """It remembers values, because an explanation asks for a comparison and then for its operands."""

    def __init__(self, bound: Bindings) -> None:
        self._bound = bound
        self._known: dict[int, tuple[Term, Any]] = {}

    def truth(self, term: Term) -> bool | None:
        """None is undecided."""
        result = self.value(term)
        return None if type(result) is NoValue else bool(result)

    def value(self, term: Term) -> Any:
        known = self._known.get(id(term))
        if known is None:
            known = self._known[id(term)] = term, _MEANINGS[type(term)](self, term)
        return known[1]

    def _constant(self, term: terms.Const) -> Any:
        return NoValue.MISSING if _is_nan(term.value) else term.value

    def _field(self, term: terms.Field) -> Any:
        found = field_of(self._bound[term.variable].record, term.name)
        return NoValue.MISSING if found is None or found is ABSENT or _is_nan(found) else seen_by_python(found)

    def _record(self, term: terms.Whole) -> Record:
        return Record(self._bound[term.variable].record, self._place(term))

    def _place(self, record: Any) -> tuple[str, Any, int]:
        source, row = record.variable.source, self._bound[record.variable]
        return source.name, field_of(row.record, source.schema.time) if source.timed else None, row.number

    def _applied(self, term: terms.Apply) -> Any:
        operands = []
        for arg in term.args:
            operands.append(self.value(arg))
            if operands[-1] is None and not (term.takes_none and isinstance(arg, terms.Const)):
                operands[-1] = NoValue.MISSING
        if NoValue in map(type, operands):
            return NoValue.UNDECIDED
        keywords = {name: operands.pop() for name in reversed(term.keywords)}
        try:
            result = term.function(*operands, **keywords)
        except UNDECIDING:
            return NoValue.UNDECIDED
        return NoValue.UNDECIDED if _is_nan(result) else result

    def _is_none(self, term: terms.IsNone) -> Any:
        found = self.value(term.args[0])
        return found if found is NoValue.UNDECIDED else found is None or found is NoValue.MISSING

    def _negation(self, term: terms.Not) -> Any:
        known = self.truth(term.args[0])
        return NoValue.UNDECIDED if known is None else not known

    def _connective(self, term: terms.And | terms.Or) -> Any:
        decisive, undecided = isinstance(term, terms.Or), False
        for operand in term.args:
            known = self.truth(operand)
            if known is decisive:
                return decisive
            undecided = undecided or known is None
        return NoValue.UNDECIDED if undecided else not decisive

    def _choice(self, term: terms.If) -> Any:
        test, yes, no = term.args
        known = self.truth(test)
        return NoValue.UNDECIDED if known is None else self.value(yes if known else no)

    def _same(self, term: terms.Same) -> bool:
        return self._place(term.args[0]) == self._place(term.args[1])

    def _before(self, term: terms.Before) -> bool:
        (source, time, row), (other_source, other_time, other_row) = map(self._place, term.args)
        return row < other_row if source == other_source and time == other_time else bool(time < other_time)


_MEANINGS: dict[type, Callable[[Evaluation, Any], Any]] = {
    terms.Const: Evaluation._constant,
    terms.Field: Evaluation._field,
    terms.Whole: Evaluation._record,
    terms.Apply: Evaluation._applied,
    terms.IsNone: Evaluation._is_none,
    terms.Not: Evaluation._negation,
    terms.And: Evaluation._connective,
    terms.Or: Evaluation._connective,
    terms.Implies: Evaluation._connective,
    terms.If: Evaluation._choice,
    terms.Same: Evaluation._same,
    terms.Before: Evaluation._before,
}
