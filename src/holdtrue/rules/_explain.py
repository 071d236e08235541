"""From a link to a finding that says why its records break the rule.

The reference evaluator works the predicates out again on the whole records, so this also checks the engine.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from holdtrue.core._finding import Finding
from holdtrue.expr._printing import show_value
from holdtrue.rules._engine.engine import Link
from holdtrue.rules._language import terms
from holdtrue.rules._language.formulas import Formula
from holdtrue.rules._language.printing import show
from holdtrue.rules._language.terms import Term, Variable
from holdtrue.rules._reference.predicates import NoValue, truth, value
from holdtrue.tables._batch import Row


@dataclass(frozen=True, slots=True)
class _Support:
    """One way in which a formula has its value: the variables that it binds, and the deciding parts."""

    variables: frozenset[Variable]
    causes: tuple[tuple[Term, bool], ...]


def violation(link: Link, time: datetime | None) -> Finding | None:
    """None if the records do not bear the link out."""
    formula = link.rule.formula
    supports = [s for s in _supports(formula.term, False, link) if len(s.variables) == len(link.rows)]
    if not supports:
        return None
    causes = {id(term): (term, wanted) for support in supports for term, wanted in support.causes}
    reasons = [_reason(term, wanted, link) for term, wanted in causes.values()]
    bindings = {variable.name: _binding(variable, row, formula) for variable, row in link.rows.items()}
    evidence = {"time": time, "bindings": bindings, "description": formula.description, "reasons": reasons}
    return Finding("violation", (formula.name,), "; ".join(reasons) or "the rule is false", formula.location, evidence)


def _binding(variable: Variable, row: Row, formula: Formula) -> dict[str, Any]:
    place = {"file": row.location.file, "line": row.location.line} if row.location else {}
    fields = _fields_read(formula, variable)
    return {"source": variable.source.name, "row": row.number, **place, "record": row.record, "fields": fields}


@lru_cache(maxsize=4096)
def _fields_read(formula: Formula, variable: Variable) -> tuple[str, ...] | None:
    """None if a function was given the whole record."""
    own = (variable.window.where, variable.window.per)
    reads = [term for term in formula.reads if term.variable == variable]
    reads += [part for term in own if term for part in terms.walk(term) if isinstance(part, terms.Field | terms.Whole)]
    if any(isinstance(term, terms.Whole) and term in formula.records_passed for term in reads):
        return None
    names = [variable.source.schema.time, *(term.name for term in reads if isinstance(term, terms.Field))]
    return tuple(dict.fromkeys(name for name in names if name is not None))


def _supports(term: Term, wanted: bool, link: Link) -> list[_Support]:
    if not term.quantified:
        return [_Support(frozenset(), tuple(_deciding(term, wanted, link)))] if _has(term, wanted, link) else []
    match term:
        case terms.Not(args=(operand,)):
            return _supports(operand, not wanted, link)
        case terms.And() | terms.Or():
            options = [_supports(arg, wanted, link) for arg in term.args]
            return _together(options) if isinstance(term, terms.And) is wanted else [s for o in options for s in o]
        case terms.If(args=(test, yes, no)):
            chosen = ((_supports(test, side, link), branch) for side, branch in ((True, yes), (False, no)))
            return [s for tests, branch in chosen if tests for s in _together([tests, _supports(branch, wanted, link)])]
        case terms.Quantifier(universal) if wanted is universal:
            return [_Support(frozenset(), ((term, wanted),))] if link.found_no_row.get(term, True) else []
        case terms.Quantifier(_, variable, args=(guard, body)) if variable in link.rows:
            # The filter only says which records are meant, so it is no reason.
            admitted = [_Support(s.variables | {variable}, ()) for s in _supports(guard, True, link)]
            return _together([admitted, _supports(body, wanted, link)]) if admitted else []
    return []


def _has(term: Term, wanted: bool, link: Link) -> bool:
    try:
        return truth(term, link.rows) is wanted
    except Exception:  # noqa: BLE001 - in an operand that the link did not need
        return False


def _together(options: list[list[_Support]]) -> list[_Support]:
    joined = {frozenset[Variable](): tuple[tuple[Term, bool], ...]()}
    for supports in options:
        earlier, joined = joined, {}
        for variables, causes in earlier.items():
            for support in supports:
                key = variables | support.variables
                joined[key] = (*joined.get(key, causes), *support.causes)
    return [_Support(variables, causes) for variables, causes in joined.items()]


def _deciding(term: Term, wanted: bool, link: Link) -> list[tuple[Term, bool]]:
    """The comparisons and calls in a predicate that give it its value."""
    match term:
        case terms.Const():
            return []
        case terms.Not(args=(terms.IsNone() | terms.Same(),)):
            pass
        case terms.Not(args=(operand,)):
            return _deciding(operand, not wanted, link)
        case terms.And() | terms.Or():
            every = isinstance(term, terms.And) is wanted
            return [c for arg in term.args if every or _has(arg, wanted, link) for c in _deciding(arg, wanted, link)]
        case terms.If(args=(test, yes, no)):
            side = _has(test, True, link)
            return _deciding(yes if side else no, wanted, link) or _deciding(test, side, link)
    return [(term, wanted)]


def _reason(term: Term, wanted: bool, link: Link) -> str:
    def filled(part: Term) -> str | None:
        if isinstance(part, terms.Whole):
            return f"row {link.rows[part.variable].number}"
        if isinstance(part, terms.Const) and part.wording and not isinstance(part.value, int | float | str):
            return None
        found = value(part, link.rows)
        return found.value if isinstance(found, NoValue) else show_value(found)

    def bound_field(part: Term) -> str | None:
        return filled(part) if isinstance(part, terms.Field) and part.variable in link.rows else None

    if isinstance(term, terms.Quantifier):
        guard, body = term.args
        rows = f"{'every' if term.universal else 'no'} {term.variable.name} in {term.variable.window_name}"
        chosen = f" with {show(guard, bound_field)}" if guard.args else ""
        return f"{rows}{chosen} satisfies {show(body, bound_field)}"
    written, bare = show(term), replace(term, wording=None) if term.wording else term
    inner = bare.args[0] if isinstance(bare, terms.Not) else bare
    operands = [id(operand) for operand in inner.args or (inner,)]
    values = show(bare, lambda part: filled(part) if id(part) in operands else None)
    return f"{written} is {str(wanted).lower()}" + ("" if values == written else f": {values}")
