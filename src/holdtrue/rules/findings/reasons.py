"""From a link to a finding that says why its records break the rule.

The reference evaluator works the predicates out again on the whole records, so this also checks the engine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from holdtrue.core import Finding, replace
from holdtrue.expr import show_time, show_value
from holdtrue.rules.engine.results import Link
from holdtrue.rules.engine.witnesses import Summed, Witness
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula, window_terms
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.questions import aggregates_in
from holdtrue.rules.language.rounding import Rounded, shortest
from holdtrue.rules.language.terms import Aggregate, Step, Term, Variable, any_row, walk
from holdtrue.rules.reference.predicates import UNDECIDED, Bindings, Evaluation, NoValue
from holdtrue.rules.reference.tables import item_rows
from holdtrue.tables import Row, Words


class _Cause(NamedTuple):
    term: Term
    wanted: bool
    on: Evaluation


# The ways in which a formula has its value: for each set of variables that it binds, the deciding parts.
_Supports: TypeAlias = dict[frozenset[str], list[_Cause]]
_UNBOUND = frozenset[str]()
_HOLE = "\0"
_MOST_ITEMS = 3


class Reasons:
    """`is_text` says whether a field's column is text."""

    def __init__(self, formula: Formula, is_text: Callable[[terms.Field], bool] = lambda _: False) -> None:
        self._formula, self.is_text = formula, is_text
        self._fields = {variable: fields_read(formula, variable) for variable in formula.variables}
        self._is_timed = any(variable.source.timed for variable in formula.variables)
        self._sentences: dict[tuple[int, bool], Sentence] = {}
        wholes = (part for term in walk(formula.term) for part in (term, *(term.wording.parts if term.wording else ())))
        self._earlier = {
            (each.variable, each.steps): each for each in wholes if isinstance(each, terms.Whole) and each.steps
        }

    def _causes(self, link: Link, witness: _Witness) -> list[_Cause] | None:
        bound = frozenset(variable.name for variable in link.rows)
        return witness.supports(self._formula.term, False, witness.on).get(bound)

    def of(self, link: Link) -> list[tuple[Sentence, Evaluation]]:
        causes = self._causes(link, _Witness(link.rows, link.others, link.witness, self.is_text)) or ()
        return [(self._sentence(cause.term, cause.wanted), cause.on) for cause in causes]

    def evaluation(self, rows: Bindings, earlier: Mapping[Any, Row], aggregates: dict[Aggregate, Summed]) -> Evaluation:
        return _Witness(rows, earlier, Witness({}, aggregates), self.is_text).on

    def label(self, earlier: tuple[Variable, tuple[Step, ...]]) -> str:
        """How the rule names a record before a bound one."""
        return show(self._earlier.get(earlier) or terms.Whole(*earlier))

    def violation(self, link: Link, time: datetime | None) -> Finding | None:
        """None if the records do not bear the link out."""
        formula, witness = self._formula, _Witness(link.rows, link.others, link.witness, self.is_text)
        if (causes := self._causes(link, witness)) is None:
            return None
        sentences = [(self._sentence(cause.term, cause.wanted), cause.on) for cause in causes]
        reasons = list(dict.fromkeys(sentence.on(on, time) for sentence, on in sentences))
        evidence: dict[str, Any] = {
            "time": time,
            "bindings": {v.name: self.binding(v, row) for v, row in link.rows.items() if not v.window.keys},
            "description": formula.description,
            "reasons": reasons,
            "failed": list(dict.fromkeys(sentence.subject for sentence, _ in sentences)),
        }
        if link.others or link.witness.aggregates or len(evidence["bindings"]) < len(link.rows):
            evidence |= {name: found for name, found in self._beside(link, witness, causes).items() if found}
        evidence |= {"recurs": True} if self._is_timed and not any(variable.timed for variable in link.rows) else {}
        message = "; ".join(reasons) or "the rule is false"
        return Finding("violation", (formula.name,), message, formula.location, evidence)

    def keys(self, link: Evaluation) -> dict[str, Any]:
        """Return the values of the keys that are bound, by their labels."""
        keys: dict[str, Any] = {}
        for variable, row in link.bound.items():
            if own := variable.window.keys:
                on = Evaluation({any_row(variable.source): row, variable: row}, link.world)
                values = [plain(on.value(part)) for part in own.parts[: own.shown]]
                is_one_each = len(own.labels) == own.shown
                keys |= dict(zip(own.labels, values, strict=True)) if is_one_each else {own.labels[0]: values}
        return keys

    def _beside(self, link: Link, witness: _Witness, causes: Sequence[_Cause]) -> dict[str, Any]:
        earlier = {
            self.label((name[0], name[1])): self.binding(name[0], row)
            for name, row in link.others.items()
            if row and isinstance(name[0], Variable) and isinstance(name[1], tuple)
        }
        tests = [cause.term for cause in causes if not cause.term.quantified]
        look_ups = (
            part for test in tests for part in walk(test) if isinstance(part, terms.Apply) and part.name == "found"
        )
        matches = {term for look_up in look_ups for term in aggregates_in(look_up.args[1])}  # the reason says it all
        used = dict.fromkeys(term for test in tests for term in aggregates_in(test) if term not in matches)
        aggregates = [
            {
                "text": show(term),
                "value": plain(summed.value) if term.function not in ("list", "set", "chain") else None,
                "count": summed.count,
                "latest": [
                    self.binding(term.variable, each)
                    for n in summed.latest
                    if (each := link.others[term.variable.source, n])
                ],
            }
            for term in used
            if (summed := link.witness.aggregates.get(term)) and term.variable.source.role != "columns"
        ]
        return {"keys": self.keys(witness.on), "previous": earlier, "aggregates": aggregates}

    def binding(self, variable: Variable, row: Row) -> dict[str, Any]:
        place = {"file": row.location.file, "line": row.location.line} if row.location else {}
        fields = self._fields[variable]
        return {"source": variable.source.name, "row": row.number, **place, "record": row.record, "fields": fields}

    def _sentence(self, term: Term, wanted: bool) -> Sentence:
        key = id(term), wanted  # equal terms may be worded differently
        return self._sentences.get(key) or self._sentences.setdefault(key, Sentence(term, wanted))


def plain(value: Any) -> Any:
    return shortest(value) if type(value) is Rounded else value


def fields_read(formula: Formula, variable: Variable) -> tuple[str, ...] | None:
    """None if a function is given the whole record."""
    reads = [term for term in formula.reads if term.variable == variable]
    reads += [
        p for term in window_terms(variable.window) for p in walk(term) if isinstance(p, terms.Field | terms.Whole)
    ]
    if any(term in formula.records_passed for term in reads):
        return None
    names = [variable.source.schema.time, *(term.name for term in reads if isinstance(term, terms.Field))]
    return tuple(dict.fromkeys(name for name in names if name is not None))


class _Witness:
    """It is also the world of its evaluations: the engine has found the earlier records and the aggregates."""

    def __init__(
        self, rows: Bindings, others: Mapping[Any, Row | None], found: Witness, is_text: Callable[[terms.Field], bool]
    ) -> None:
        self._rows, self._others, self._found, self.is_text = rows, others, found, is_text
        self.on = Evaluation(rows, self)

    def earlier(self, variable: Variable, row: Row, steps: Sequence[Step]) -> Row | None:
        owner = next((v for v, bound in self._rows.items() if bound is row and v.window.keys), variable)
        return self._others.get((variable if variable in self._rows else owner, tuple(steps)))

    def aggregate(self, term: Aggregate, bound: Bindings) -> Any:
        summed = self._found.aggregates.get(term)
        if summed and summed.value is None and len(term.args) > 2:
            return Evaluation(bound, self).value(term.args[2])
        return UNDECIDED if summed is None or summed.value is None else summed.value

    def supports(self, term: Term, wanted: bool, on: Evaluation) -> _Supports:
        if not term.quantified:
            return {_UNBOUND: self._deciding(term, wanted, on)} if on.truth(term) is wanted else {}
        if isinstance(term, terms.Quantifier):
            if wanted is term.universal:
                return {_UNBOUND: [_Cause(term, wanted, on)]} if self._found.found_no_row.get(term, True) else {}
            if not term.variable.binds:
                return self._of_items(term, wanted, on)
            guard, body = term.args
            admitted = self.supports(guard, True, on) if term.variable in on.bound else {}
            # The filter only says which records are meant, so it is no reason.
            bound: _Supports = {variables | {term.variable.name}: [] for variables in admitted}
            return _together(bound, self.supports(body, wanted, on)) if bound else {}
        if isinstance(term, terms.Not):
            return self.supports(term.args[0], not wanted, on)
        if isinstance(term, terms.If):
            test, yes, no = term.args
            chosen = ((self.supports(test, side, on), branch) for side, branch in ((True, yes), (False, no)))
            return _either([_together(tests, self.supports(branch, wanted, on)) for tests, branch in chosen if tests])
        options = [self.supports(arg, wanted, on) for arg in term.args]
        return reduce(_together, options) if isinstance(term, terms.And) is wanted else _either(options)

    def _of_items(self, term: terms.Quantifier, wanted: bool, on: Evaluation) -> _Supports:
        """The items are in the record. But only the engine knows which one a search or an aggregate has found."""
        guard, body = term.args
        if any(part.quantified or part.aggregated for part in term.args):
            return {_UNBOUND: [_Cause(term, wanted, on)]}
        _, record, collection = next(test for test in guard.args if isinstance(test, terms.Within)).args
        assert isinstance(record, terms.Whole)
        items = item_rows(term.variable.source, on.bound[record.variable], on.value(collection), 1)
        each = (Evaluation({**on.bound, term.variable: item}, self) for item in items)
        deciding = [inner for inner in each if inner.truth(guard) and inner.truth(body) is wanted]
        causes = [cause for inner in deciding[:_MOST_ITEMS] for cause in self._deciding(body, wanted, inner)]
        return {_UNBOUND: causes} if deciding else {}

    def _deciding(self, term: Term, wanted: bool, on: Evaluation) -> list[_Cause]:
        """The comparisons and calls in a predicate that give it its value."""
        if isinstance(term, terms.Not) and not (
            isinstance(term.args[0], terms.IsNone | terms.Same) or _is_named_test(term)
        ):
            return self._deciding(term.args[0], not wanted, on)
        if isinstance(term, terms.Sure):
            return (
                self._deciding(term.args[0], wanted, on)
                if on.truth(term.args[0]) is not None
                else [_Cause(term, wanted, on)]
            )
        if isinstance(term, terms.And | terms.Or):
            return [cause for arg in term.args if on.truth(arg) is wanted for cause in self._deciding(arg, wanted, on)]
        if isinstance(term, terms.If) and not _is_named_test(term):
            test, yes, no = term.args
            side = bool(on.truth(test))
            return self._deciding(yes if side else no, wanted, on) or self._deciding(test, side, on)
        return [] if isinstance(term, terms.Const) else [_Cause(term, wanted, on)]


def _is_named_test(term: Term) -> bool:
    """It stands for a call such as `pandas.notna(x)`, or for a text that may be missing."""
    return term.wording is not None and (isinstance(term.args[0], terms.Lacks) or term.wording.template == "{}")


def _together(first: _Supports, second: _Supports) -> _Supports:
    return _either([{a | b: [*causes, *more]} for a, causes in first.items() for b, more in second.items()])


def _either(options: Iterable[_Supports]) -> _Supports:
    merged: _Supports = {}
    for supports in options:
        for variables, causes in supports.items():
            merged[variables] = [*merged.get(variables, ()), *causes]
    return merged


class Sentence:
    """A reason with holes for the values of some terms. It is worded once, and filled for each violation.

    If no truth value is `wanted`, it is only the comparison with the holes. `subject` is the part that failed.
    """

    def __init__(self, term: Term, wanted: bool | None) -> None:
        self.holes: list[Term] = []
        self._is_so_far = False
        if isinstance(term, terms.Quantifier):
            text, self.subject = self._about_rows(term, wanted is term.universal), show(term)
        else:
            state = "undecided" if isinstance(term, terms.Sure) else str(wanted).lower()
            while isinstance(term, terms.Sure) or (
                state == "undecided" and isinstance(term, terms.Not) and not term.wording
            ):
                term = term.args[0]
            values, self.subject = self._with_holes(term), show(term)
            text = values if wanted is None else f"{self.subject} is {state}{f': {values}' if values else ''}"
        self.parts = text.split(_HOLE)[::2]  # the texts around the holes

    def _with_holes(self, term: Term) -> str:
        if isinstance(term, terms.Apply) and term.name == "found":
            return f"{self._hole(term.args[0])} in {show(term.wording.parts[1]) if term.wording else '...'}"
        # The call of an inlined function says more as the comparison inside it.
        bare = term if isinstance(term, terms.Field | terms.If | Aggregate) else replace(term, wording=None)
        inner = bare.args[0] if isinstance(bare, terms.Not) else bare
        operands = (inner,) if isinstance(inner, terms.If | Aggregate) else inner.args or (inner,)
        shown = [operand for operand in operands if not _is_named_collection(operand)]
        return show(bare, lambda part: self._hole(part) if any(part is each for each in shown) else None)

    def _about_rows(self, quantifier: terms.Quantifier, found_none: bool) -> str:
        def fill(part: Term) -> str | None:
            is_outer = isinstance(part, terms.Field) and part.variable in quantifier.variables
            return self._hole(part) if is_outer else None

        (guard, body), variable, window = quantifier.args, quantifier.variable, quantifier.variable.window
        is_direct = variable.timed and variable.binds and not (window.extent.length or window.extent.last)
        self._is_so_far = is_direct and quantifier.closing is None
        guard = guard.with_args(*(test for test in guard.args if not isinstance(test, terms.Within)))
        amount = "some" if not found_none else "every" if quantifier.universal else "no"
        verb = "fails" if quantifier.universal and not found_none else "satisfies"
        rows = f"{amount} {variable.name} in {variable.window_name}"
        return f"{rows}{f' with {show(guard, fill)}' if guard.args else ''} {verb} {show(body, fill)}"

    def _hole(self, term: Term) -> str:
        self.holes.append(term)
        return f"{_HOLE}{_HOLE}"

    def on(self, on: Evaluation, time: datetime | None) -> str:
        return str(self.filled([shown(hole, on) for hole in self.holes], time and self._is_so_far and show_time(time)))

    def filled(self, values: Sequence[Words], time: Any) -> Words:
        text: Words = self.parts[0]
        for value, part in zip(values, self.parts[1:], strict=True):
            text = text + value + part
        return text + ", up to " + time if self._is_so_far and time else text


def shown(term: Term, on: Evaluation) -> str:
    if isinstance(term, terms.Whole) or (isinstance(term, terms.Field) and term.name == terms.ROW):
        return f"row {row.number}" if (row := on.row(term)) else "missing"
    if isinstance(term, terms.If) and _is_named_test(term):
        term = term.args[2]
    found = on.value(term)
    return found.name if type(found) is NoValue else show_value(plain(found))


def _is_named_collection(term: Term) -> bool:
    return (
        isinstance(term, terms.Const) and term.wording is not None and isinstance(term.value, dict | list | set | tuple)
    )
