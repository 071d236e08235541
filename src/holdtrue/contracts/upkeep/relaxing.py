"""`contracts relax`: weakens or drops the contracts that a trusted run breaks."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from holdtrue.contracts.checking.verdicts import Judge, Verdict, judges
from holdtrue.contracts.language.contract import Contract
from holdtrue.contracts.language.expressions import conjunction, conjuncts, parsed, written
from holdtrue.contracts.language.saved import Saved
from holdtrue.contracts.traces.trace import Trace
from holdtrue.contracts.upkeep.editing import Editor
from holdtrue.expr import links

_LOOSER: dict[type[ast.cmpop], ast.cmpop] = {ast.Lt: ast.LtE(), ast.Gt: ast.GtE()}


def relaxed(saved: Saved, trace: Trace, *, drops_untested: bool) -> Editor:
    editor = Editor(saved)
    for point, judge in judges(saved.specification, trace):
        for contract in point.contracts:
            verdict = judge.verdict(contract)
            if verdict.broken:
                editor.remove(point, contract, f"{verdict.broken[0]} breaks it", for_good=True)
                is_list = contract.kind == "raises"
                if weaker := _allowing(contract, verdict) if is_list else _weakened(contract, judge):
                    editor.add(point, weaker, instead_of=contract)
            elif drops_untested and not verdict.holds:
                editor.remove(point, contract, verdict.undecided or "no call tests it", for_good=False)
    return editor


def _allowing(contract: Contract, verdict: Verdict) -> Contract:
    names = {*contract.exceptions, *(witness.raised or "" for witness in verdict.broken)}
    return replace(contract, claim=", ".join(sorted(names)), guard=None, is_upper_bound=contract.goes_without_saying)


def _weakened(contract: Contract, judge: Judge) -> Contract | None:
    """The parts of a contract that still hold. A bound is not moved, since a new one would describe the tests."""
    if contract.raises:
        return None
    if contract.steady:
        steady = [term for term in contract.steady if not judge.verdict(contract.keeping([term])).broken]
        if contract.changes is None or not steady:
            return contract.keeping(steady) if steady else None
        changed = (term for term in contract.steady if term not in steady)
        return contract.changing([*contract.changes, *changed], steady)
    parts = []
    for choices in (choices for part in conjuncts(contract.claim) for choices in _choices(part)):
        true = (choice for choice in choices if not judge.verdict(replace(contract, claim=choice)).broken)
        parts += [part] if (part := next(true, None)) else []
    return replace(contract, claim=conjunction(parts)) if parts else None


def _choices(claim: str) -> Iterator[list[str]]:
    """Each step of a chain of comparisons, and then that step with equality allowed."""
    node = parsed(claim)
    if not isinstance(node, ast.Compare):
        yield [claim]
        return
    for left, test, right in links(node):
        tests = [test, *([_LOOSER[type(test)]] if type(test) in _LOOSER else [])]
        yield [written(ast.Compare(left, [each], [right])) for each in tests]
