"""`--plan`: how each rule will be checked."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.core import Finding, counted
from holdtrue.rules.cluster.splits import split_of
from holdtrue.rules.kernels.native_terms import has_native_head
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Apply, Term, Variable, any_row, renamed
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.nodes import Branch, Scan, Search, View, gate_parts
from holdtrue.rules.plan.planner import plan


def describe_plans(rules: RuleSet, *, on_cluster: bool = False) -> Iterator[Finding]:
    for formula in rules.formulas:
        try:
            branches = plan(formula)
        except TooManyBranches as error:
            yield Finding("unknown", (formula.name,), error.reason, formula.location, {"advice": error.advice})
            continue
        indexes = list(
            dict.fromkeys(_lookup(scan) for branch in branches for scan in branch.scans() if scan.equalities)
        )
        python = list(dict.fromkeys(_python_parts(formula)))
        lines = [line for branch in branches for line in _branch_lines(branch)] or ["it can never be violated"]
        lines += [f"in Python: {part}" for part in python] or ["in Python: nothing"]
        lines += [f"not inlined: {name} ({why.location}: {why.message})" for name, why in formula.not_inlined.items()]
        evidence: dict[str, object] = {"indexes": indexes, "python": python}
        if on_cluster:
            split = split_of(formula)
            lines.append(f"split {split.description}")
            evidence["split"] = split.by
        yield Finding("plan", (formula.name,), "\n".join(lines), formula.location, evidence)
    message = f"planned {counted(len(rules.formulas), 'rule')}; no data was checked"
    yield Finding("summary", (), message, None, {"planned": len(rules.formulas)})


def _branch_lines(branch: Branch) -> Iterator[str]:
    yield f"links of ({', '.join(variable.name for variable in branch.views)})"
    for variable, view in branch.views.items():
        yield f"  {_rows(variable, view)}"
    for join in branch.joins:
        seed, *inner = join.levels
        if inner:
            yield f"  for each new {seed.scan.variable.name}: {', then '.join(_lookup(level.scan) for level in inner)}"
    for part in gate_parts(branch.gate):
        if isinstance(part, Search):
            rows = _rows(part.scan.variable, part.scan.view)
            yield f"  needs {'some' if part.wanted else 'no'} {rows}: {_lookup(part.scan)}"
    if branch.gate_changes and branch.views:
        keyed = all(level.scan.equalities for join in branch.joins for level in join.levels[1:])
        sizes = " x ".join(f"len({variable.window_name})" for variable in branch.views)
        yield f"  pending: at most {sizes}{', those with equal keys only' if keyed and len(branch.views) > 1 else ''}"


def _rows(variable: Variable, view: View) -> str:
    filters = " and ".join(show(renamed(test, {any_row(variable.source): variable})) for test in view.filters)
    return f"{variable.name} in {variable.window_name}{f' where {filters}' if filters else ''}"


def _lookup(scan: Scan) -> str:
    if not (scan.key and scan.equalities):
        return f"scan {scan.variable.name}"
    parts = (show(renamed(part, {any_row(scan.variable.source): scan.variable})) for _, part in scan.key.parts)
    return f"index on {', '.join(parts)}"


def _python_parts(formula: Formula) -> Iterator[str]:
    def parts(term: Term) -> Iterator[str]:
        if isinstance(term, Apply) and not has_native_head(term):
            often = "for each combination that gets so far" if len(term.variables) > 1 else "once a row"
            yield f"{show(term)}, {often}"
        else:
            for arg in term.args:
                yield from parts(arg)

    for root in formula.roots():
        yield from parts(root)
