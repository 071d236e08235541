"""Facts become contracts. Those that a reader takes in as one are joined."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from holdtrue.contracts.inference.samples.cells import Fact
from holdtrue.contracts.inference.samples.table import Guard
from holdtrue.contracts.language.contract import Contract, Kind
from holdtrue.contracts.language.expressions import conjunction, conjuncts, dotted, parsed, unchanged_term, written

_SIGNS: dict[type[ast.cmpop], str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: "<", ast.GtE: "<="}
_EMPTY = re.compile(r"((?:^|(?<=\()|(?<=and )|(?<=or ))(?:len\([\w.]+\)|old\(len\([\w.]+\)\))) <= 0(?=$|\)| and | or )")
_MOST_SETTINGS = 4


def contract_of(kind: Kind, fact: Fact) -> Contract:
    return Contract(kind, fact.claim, conjunction(fact.guard) if fact.guard else None, fact.raises, fact.samples)


def joined(facts: Iterable[Fact]) -> Iterator[Fact]:
    """For each guard, one fact says what is unchanged, one sets flags and counts, and one sets other plain values.

    This comes before the reduction, which could else keep `wait == 5` and leave it to the reader to derive the
    `phase == OPEN` that goes with it.
    """
    groups: dict[tuple[Guard, str], list[Fact]] = defaultdict(list)
    for fact in dict.fromkeys(facts):
        groups[fact.guard, _topic(fact)].append(fact)
    for (_, topic), group in groups.items():
        claims = [fact.claim for fact in group]
        unchanged = set(map(unchanged_term, claims))
        claims = [claim for claim in claims if (unchanged_term(claim) or "")[4:-1] not in unchanged]  # its length
        size = _MOST_SETTINGS if topic != "unchanged" and len(claims) > _MOST_SETTINGS + 1 else len(claims)
        yield from (replace(group[0], claim=conjunction(claims[at : at + size])) for at in range(0, len(claims), size))


def _topic(fact: Fact) -> str:
    if unchanged_term(fact.claim):
        return "unchanged"
    match parsed(re.sub(r"old\(([\w.]+)\)$", r"\1", fact.claim)) if fact.is_equation else None:
        case ast.Compare(_, [ast.Eq() | ast.Is()], [ast.Constant(value) | ast.UnaryOp(_, ast.Constant(value))]):
            return "set" if isinstance(value, int) else "set other"
        case ast.Compare(_, [ast.Eq()], [name]) | ast.UnaryOp(ast.Not(), name) | (ast.expr() as name) if dotted(name):
            return "set"
    return fact.claim


def phrased(kind: Kind, facts: Sequence[Fact], premises: Sequence[str]) -> Iterator[Contract]:
    by_guard: dict[Guard, list[Fact]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: bool(fact.guard)):
        by_guard[fact.guard].append(fact)
    known = [*premises, *(fact.claim for fact in by_guard.get((), []))]
    steady = [term for claim in known for part in conjuncts(claim) if (term := unchanged_term(part))]
    for guard, group in by_guard.items():
        unchanged = [fact.claim for fact in group if unchanged_term(conjuncts(fact.claim)[0])]
        claims = _chained([_plain(fact.claim, steady) for fact in group if fact.claim not in unchanged])
        tests = _met([_plain(test, steady) for test in guard])
        contract = contract_of(kind, replace(group[0], guard=tests))
        yield from (replace(contract, claim=claim) for claim in claims)
        yield from (contract.keeping(filter(None, map(unchanged_term, conjuncts(claim)))) for claim in unchanged)


def _met(tests: list[str]) -> Guard:
    """`a <= b` and `a >= b` become `a == b`."""
    steps = {step: test for test in tests if (step := _ascending(test)) and step[1] == "<="}
    for (low, sign, high), test in steps.items():
        if test in tests and (opposite := steps.get((high, sign, low))) in tests and opposite != test:
            tests = [f"{low} == {high}" if other == test else other for other in tests if other != opposite]
    return tuple(tests)


def _plain(text: str, steady: list[str]) -> str:
    """A field that never changes needs no `old`, and a length that is at most 0 is 0."""
    text = _EMPTY.sub(r"\1 == 0", text)
    for term in steady:
        text = text.replace(f"old({term})", term).replace(f"old(len({term}))", f"len({term})")
    return text


def _chained(claims: list[str]) -> Iterator[str]:
    """`x >= 0` and `x <= n` become `0 <= x <= n`."""
    steps = {claim: step for claim in claims if (step := _ascending(claim))}
    chains: dict[str, str | None] = {}
    for claim, (low, sign, middle) in sorted(steps.items(), key=lambda item: not _is_number(item[1][0])):
        free = (other for other, step in steps.items() if step[0] == middle and step[2] != low and other not in chains)
        if claim not in chains and not _is_number(middle) and (other := next(free, None)):
            chains |= {claim: f"{low} {sign} {' '.join(steps[other])}", other: None}
    return filter(None, (chains.get(claim, claim) for claim in claims))


def _is_number(text: str) -> bool:
    return text.lstrip("-")[0].isdigit()


def _ascending(claim: str) -> tuple[str, str, str] | None:
    match parsed(claim):
        case ast.Compare(left, [operator], [right]) if type(operator) in _SIGNS:
            low, high = (left, right) if isinstance(operator, ast.Lt | ast.LtE) else (right, left)
            is_plain = not any(isinstance(side, ast.Compare | ast.BoolOp | ast.IfExp) for side in (low, high))
            return (written(low), _SIGNS[type(operator)], written(high)) if is_plain else None
    return None
