"""`--method paper`: Consistency_Checker over every pair, where the paper's loop misses the last."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from holdtrue.core import Budget, Finding, Undecided, UsageError, counted
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.pair_lists import PairLists, Relation, pair_findings, pair_lists
from holdtrue.requirements.paper.compare import Reading
from holdtrue.requirements.paper.decide import Decider
from holdtrue.requirements.solving.diagrams import within_memory

_MOST_GROUPS = 100
_CAUTION = "the paper's method is often wrong when it says inconsistent; --method exact decides"


def check_as_in_the_paper(sheet: Sheet, reading: Reading, timeout: float | None) -> list[Finding]:
    sheet, budget = sheet.in_cycles(), Budget(timeout)
    for row in sheet.rows:
        if row.unsupported or sheet.components:
            reason = row.unsupported or "choose one component with --component"
            raise UsageError(f"the paper's method cannot take {row.id}: {reason}", row.location)
    findings: list[Finding] = []
    counts: Counter[Relation] = Counter(dict.fromkeys(get_args(Relation), 0))

    def relate(one: Requirement, other: Requirement) -> Relation:
        budget.check()
        decision = decider.decide(one, other)
        counts[decision.relation] += 1
        if decision.cases or decision.relation != "unknown":
            evidence = {"answer": decision.relation, "case": next(iter(decision.cases), None), "cases": decision.cases}
            message = f"{decision.relation}: {decision.reason}"
            findings.append(Finding("comparison", (one.id, other.id), message, one.location, evidence))
        return decision.relation

    groups: list[list[Requirement]] = []
    try:
        with within_memory():
            decider = Decider(sheet, reading, budget)
            lists = pair_lists(sheet.requirements, relate)
        findings += pair_findings(lists)
        groups = list(islice(_consistent_groups(lists), _MOST_GROUPS + 1))
    except Undecided as reason:
        findings.append(Finding("unknown", (), f"not all pairs were compared: {reason}"))
    for group in groups[:_MOST_GROUPS]:
        findings.append(Finding("group", tuple(row.id for row in group), "consistent in pairs", group[0].location))
    return [*findings, _summary(sheet, counts, reading, capped=len(groups) > _MOST_GROUPS)]


def _consistent_groups(lists: PairLists) -> Iterator[list[Requirement]]:
    """The largest groups in which every pair is consistent (Bron and Kerbosch, without recursion)."""
    partners = {row: set(relations["consistent"]) for row, relations in lists.items()}
    pending: list[tuple[set[Requirement], list[Requirement], list[Requirement]]] = [(set(), list(lists), [])]
    while pending:
        group, candidates, tried = pending.pop()
        if not candidates and not tried and len(group) > 1:
            yield [row for row in lists if row in group]
        pivot = max((partners[row] for row in (*tried, *candidates)), key=len, default=set())
        branches = []
        for row in [row for row in candidates if row not in pivot]:
            fits = partners[row].__contains__
            branches.append((group | {row}, [*filter(fits, candidates)], [*filter(fits, tried)]))
            candidates, tried = [other for other in candidates if other is not row], [*tried, row]
        pending += reversed(branches)


def _summary(sheet: Sheet, counts: Counter[Relation], reading: Reading, *, capped: bool) -> Finding:
    size = len(sheet.requirements)
    pairs = size * (size - 1) // 2
    verdict = "violated" if counts["inconsistent"] else "holds" if 0 < pairs == counts["consistent"] else "unknown"
    answers = ", ".join(f"{number:,} {relation}" for relation, number in counts.items())
    message = f"{counted(pairs, 'pair')}: {answers if pairs else 'nothing was checked'}"
    message += f"; only the first {_MOST_GROUPS} groups are listed" if capped else ""
    warnings = [*sheet.warnings, *[_CAUTION] * bool(counts["inconsistent"])]
    if sheet.assumptions or sheet.inputs:
        warnings.append("the paper's method takes no account of assumptions and inputs")
    evidence = {"verdict": verdict, "requirements": size, "reading": reading, "counts": dict(counts), "capped": capped}
    checked = [{"name": row.id, "complete": 0 < pairs == counts.total()} for row in sheet.requirements]
    return Finding("summary", (), message, None, {**evidence, "checked": checked, "warnings": warnings})
