"""The rules that keep a fact or drop it.

A driver, such as a script with random calls, tries what it can, so what it never refutes is likely true. A test suite
picks its values, so there a fact must follow from the source, or be of a kind that seldom holds by accident and have
several tests behind it.
"""

from __future__ import annotations

import ast

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import Fact, essential
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.selection.evidence import (
    FEW_TESTS,
    comparison,
    has_one_value,
    is_state_test,
    is_text,
    terms_in,
    tests_in,
    variety,
)
from holdtrue.contracts.inference.selection.proofs import Proofs
from holdtrue.contracts.language.expressions import (
    aged,
    ageless,
    dotted,
    has_arithmetic,
    is_field,
    is_outcome,
    is_part,
    is_result,
    negated,
    parsed,
    unchanged_term,
    variables,
)
from holdtrue.contracts.traces.columns import Rows

_FEW_VALUES, _MANY_VALUES = 3, 8
_MOST_TESTS_IN_A_GUARD = 3
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def keeps_precondition(fact: Fact, table: Table, hints: Hints) -> bool:
    """For those that the function does not assert."""
    if hints.is_suite:  # tests call a function in a few of the ways that it allows
        return False
    is_handled = any(negated(fact.claim) in path.tests for path in hints.paths if path.outcome != "raise")
    is_handled &= not ((parts := comparison(fact.claim)) and parts[1] in _ORDERINGS)
    is_an_unused_option = has_one_value(table, fact.claim) and not any(map(is_field, variables(fact.claim)))
    if fact.guard:  # two states may exclude each other, but a sum is no state
        return not any(map(has_arithmetic, (*fact.guard, fact.claim)))
    return not (is_handled or is_an_unused_option)


def keeps_invariant(fact: Fact, table: Table, hints: Hints) -> bool:
    if has_one_value(table, fact.claim):
        return False
    if not hints.is_suite:
        return True
    rows, terms = _rows(table, fact), terms_in(fact.claim, table)
    is_inherited = hints.own_fields.isdisjoint(variables(fact.claim))  # the base class has seen more objects
    if len(fact.guard) > 1 or is_inherited or tests_in(table, rows) < FEW_TESTS:
        return False
    if terms and hints.unchecked.issuperset(variables(term)[0] for term in terms):  # the tests chose these values
        return False
    if fact.guard and (not is_state_test(fact.guard[0], table) or fact.guard[0].endswith(" == 0")):
        return False
    if fact.guard and is_state_test(fact.claim, table):
        return " != " not in fact.claim and hints.change_together(variables(fact.guard[0])[0], variables(fact.claim)[0])
    if not (parts := comparison(fact.claim)):
        return False
    if parts[1] is ast.Eq:
        is_true_of_both = (
            len(terms) > 1 and not comparison(parts[0]) and all(hints.writers(variables(term)[0]) for term in terms)
        )
        return is_true_of_both and all(variety(table, term, rows) >= _FEW_VALUES for term in terms)
    if fact.guard or parts[1] not in _ORDERINGS:
        return False
    if len(terms) == 1:
        return _is_a_real_bound(terms[0], parts[2], table, hints)
    meetings = table.truth(f"{parts[0]} == {parts[2]}")[0]
    return hints.are_tested_together(terms) and bool(meetings.any()) and variety(table, terms[0], meetings) > 1


def _is_a_real_bound(term: str, bound: str, table: Table, hints: Hints) -> bool:
    if dotted(parsed(bound)) or variables(bound):
        return False
    number, uses = ast.literal_eval(bound), hints.uses(term)
    if number in uses.limits and number != 0:
        return hints.refuses(term, number) or tests_in(table, table.truth(f"{term} == {bound}")[0]) >= FEW_TESTS
    is_reached = number == 0 and tests_in(table, table.truth(f"{term} == 0")[0]) >= FEW_TESTS
    needed = _MANY_VALUES if hints.is_given(term) and 0 not in uses.limits else 2
    return is_reached and variety(table, term, table.everywhere) >= needed


def keeps_postcondition(fact: Fact, table: Table, hints: Hints, proofs: Proofs) -> bool:
    is_one_outcome = not fact.guard and all(map(is_result, variables(fact.claim))) and has_one_value(table, fact.claim)
    if (term := unchanged_term(fact.claim)) and not fact.guard and hints.has_source:  # the source may change it
        return not hints.is_suite and (term.startswith("len(") or proofs.proves((), fact.claim))
    if not hints.is_suite:
        return not (is_one_outcome and hints.has_source) or proofs.proves(fact.guard, fact.claim)
    if len(essential(table, fact.guard)) > _MOST_TESTS_IN_A_GUARD or _is_a_copy(fact, hints):
        return False
    if term and {ageless(name) for test in fact.guard for name in variables(test)} <= set(variables(term)):
        return False  # that None stays None, say
    standing = proofs.standing(fact.guard, fact.claim)
    if not (fact.is_equation or term) and any(name != ageless(name) for name in variables(fact.claim)):
        return False  # a field that only grows, say: where the source proves that, it also says by how much
    if standing != "open":
        return standing == "proved"
    rows = _rows(table, fact)
    is_the_sources_case = set(fact.guard) <= {aged(test) for path in hints.paths for test in path.tests}
    if is_one_outcome or hints.has_keywords or not is_the_sources_case or tests_in(table, rows) < FEW_TESTS:
        return False
    return _is_no_accident(fact, rows, table, hints)


def _is_no_accident(fact: Fact, rows: Rows, table: Table, hints: Hints) -> bool:
    terms = terms_in(fact.claim, table)
    if fact.claim in ("result >= -1", "result <= 1") and not fact.guard:  # the result of a three-way comparison
        return set(table.values("result").tolist()) == {-1, 0, 1}
    if len(fact.guard) > 1 or not fact.is_equation or unchanged_term(fact.claim):
        return False
    if any(term[4:-1] in hints.arguments for term in terms if term.startswith("len(")):
        is_passed_on = any(is_part(variables(term)[0]) for term in terms)
        if hints.may_change_lengths or is_passed_on:
            return False
    names = [name for name in variables(fact.claim) if name in table.sorts]
    if len(names) > 1 and not any(is_field(name) and aged(name) in names for name in names):
        # Text mostly passes through a function that tidies it, and so does a field that an argument could replace.
        is_replaceable = any(name.rpartition(".")[2].strip("_") in hints.arguments for name in names if is_part(name))
        is_given = any(name in hints.arguments for name in names)
        if any(is_text(table, name) for name in names if not is_result(name)) or (is_replaceable and not is_given):
            return False
    if len(terms) > 1:
        return len(terms) <= _FEW_VALUES and all(variety(table, term, rows) >= _FEW_VALUES for term in terms)
    # A reset, such as `len(self.items) == 0`, counts where it was not so before.
    was_otherwise = rows & table.truth(aged(fact.claim))[1]
    if fact.guard and was_otherwise.any() and hints.mentions(fact.claim):
        was_otherwise |= table.truth(fact.claim)[1]
    is_reset = is_state_test(fact.claim, table) and is_field(variables(fact.claim)[0])
    return is_reset and tests_in(table, was_otherwise) >= FEW_TESTS


def _is_a_copy(fact: Fact, hints: Hints) -> bool:
    """What follows from `self.x = x` in a constructor or a setter is no news."""
    paths = [path for path in hints.paths if path.outcome != "raise"]
    targets = [name for name in variables(fact.claim) if is_outcome(name)]
    values = [{path.final(name) for path in paths} for name in targets]
    sources = [found.pop() for found in values if len(found) == 1]
    if targets and len(sources) == len(targets) and all(map(is_part, targets)) and all(sources):
        return True  # the parts of an object that was only passed on
    if hints.is_constructor and fact.claim.count("len(") > 1:
        return True
    are_arguments = all(source and source.isidentifier() and source in hints.arguments for source in sources)
    return len(sources) == len(targets) and are_arguments and (hints.is_constructor or "len(" in fact.claim)


def keeps_raising(fact: Fact, table: Table, hints: Hints, returns: Proofs) -> bool:
    """`returns` has the paths that return, and `table` the starts of all calls."""
    if not hints.is_suite:
        return True
    if len(essential(table, fact.guard)) > _MOST_TESTS_IN_A_GUARD:
        return False
    if any(path.outcome == "raise" for path in hints.paths) and returns.proves(tuple(map(aged, fact.guard)), "False"):
        return True
    is_lookup = fact.raises in ("KeyError", "IndexError") and (" not in " in fact.guard[0] or "len(" in fact.guard[0])
    is_division = fact.raises == "ZeroDivisionError" and fact.guard[0].endswith(" == 0")
    return len(fact.guard) == 1 and (is_lookup or is_division) and tests_in(table, _rows(table, fact)) > 1


def keeps_yielded(fact: Fact, table: Table, hints: Hints) -> bool:
    if has_one_value(table, fact.claim):
        return False
    if not hints.is_suite:
        return True
    terms, parts = terms_in(fact.claim, table), comparison(fact.claim)
    is_related = len(terms) > 1 and parts and (parts[1] is ast.Eq or hints.are_linked(*terms[:2]))
    is_tried = tests_in(table, table.everywhere) >= FEW_TESTS
    return bool(
        is_related and is_tried and all(variety(table, term, table.everywhere) >= _FEW_VALUES for term in terms)
    )


def _rows(table: Table, fact: Fact) -> Rows:
    rows = table.rows(fact.guard)
    assert rows is not None
    return rows
