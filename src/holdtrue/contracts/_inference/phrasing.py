"""Facts become contracts. Those that a reader takes in as one are joined."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator

from holdtrue.contracts._inference.cells import Fact
from holdtrue.contracts._inference.table import Guard
from holdtrue.contracts._language.contract import Contract, Kind
from holdtrue.contracts._language.expressions import conjunction, parsed, unchanged_term, written

_SIGNS: dict[type[ast.cmpop], str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: "<", ast.GtE: "<="}


def contract_of(kind: Kind, fact: Fact) -> Contract:
    return Contract(kind, fact.claim, conjunction(fact.guard) if fact.guard else None, fact.raises, fact.samples)


def phrased(kind: Kind, facts: Iterable[Fact]) -> Iterator[Contract]:
    by_guard: dict[Guard, list[Fact]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: (not fact.raises, bool(fact.guard))):
        by_guard[fact.guard].append(fact)
    steady = {term for fact in by_guard.get((), []) if (term := unchanged_term(fact.claim))}
    for guard, group in by_guard.items():
        yield from (contract_of(kind, fact) for fact in group if fact.raises)
        claims = [fact.claim for fact in group if not fact.raises]
        unchanged = [claim for claim in claims if unchanged_term(claim)]
        lines = [*_chained([_without_old(claim, steady) for claim in claims if claim not in unchanged])]
        lines += [conjunction(unchanged)] if unchanged else []
        tests = tuple(_without_old(test, steady) for test in guard)
        yield from (contract_of(kind, Fact(line, tests, samples=group[-1].samples)) for line in lines)


def _without_old(text: str, steady: set[str]) -> str:
    """A field that never changes needs no `old`."""
    for term in steady:
        text = text.replace(f"old({term})", term).replace(f"old(len({term}))", f"len({term})")
    return text


def _chained(claims: list[str]) -> Iterator[str]:
    """`x >= 0` and `x <= n` become `0 <= x <= n`."""
    steps = {claim: step for claim in claims if (step := _ascending(claim))}
    joined: dict[str, str | None] = {}
    for claim, (low, sign, middle) in steps.items():
        free = (other for other, step in steps.items() if step[0] == middle and step[2] != low and other not in joined)
        if claim not in joined and not middle.lstrip("-").isdigit() and (other := next(free, None)):
            joined |= {claim: f"{low} {sign} {' '.join(steps[other])}", other: None}
    return filter(None, (joined.get(claim, claim) for claim in claims))


def _ascending(claim: str) -> tuple[str, str, str] | None:
    match parsed(claim):
        case ast.Compare(left, [operator], [right]) if type(operator) in _SIGNS:
            low, high = (left, right) if isinstance(operator, ast.Lt | ast.LtE) else (right, left)
            return written(low), _SIGNS[type(operator)], written(high)
    return None
