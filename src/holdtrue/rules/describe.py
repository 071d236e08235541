"""`--plan`: how each rule will be checked."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.core import Finding, counted
from holdtrue.expr import show_duration
from holdtrue.rules.cluster.splits import split_of
from holdtrue.rules.kernels.native_lists import set_test_in
from holdtrue.rules.kernels.native_terms import has_native_head
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.bounds import without_records
from holdtrue.rules.language.comprehensions import looked_up_in
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.language.operations import is_display
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import Apply, Closing, Const, Term, Variable, any_row, renamed
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.nodes import Branch, Deadline, Fold, Scan, Search, View, parts_of
from holdtrue.rules.plan.planner import plan
from holdtrue.tables import MICROSECOND


def describe_plans(rules: RuleSet, *, on_cluster: bool = False) -> Iterator[Finding]:
    for formula in rules.formulas:
        try:
            branches = plan(formula)
        except TooManyBranches as error:
            yield Finding("unknown", (formula.name,), error.reason, formula.location, {"advice": error.advice})
            continue
        indexes = list(dict.fromkeys(_lookup(scan) for branch in branches for scan in branch.scans() if scan.paths))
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
    for part in parts_of(branch.gate):
        if isinstance(part, Search):
            rows = _rows(part.scan.variable, part.scan.view)
            yield f"  needs {'some' if part.wanted else 'no'} {rows}: {_lookup(part.scan)}"
        elif isinstance(part, Fold):
            cost = "it adds up blocks of rows" if part.guard else "it costs by the change"
            cost = "each row is visited again" if part.element else cost
            if part.scan.view.timed and not any(bound.upper for bound in part.scan.bounds):
                cost += "".join(f", for each row of {v.window_name}" for v in branch.views if v.timed)
            yield f"  {show(part.term)}: {_lookup(part.scan, 'all its rows')}; {cost}"
        elif isinstance(part, Deadline):
            yield f"  open until {_closing(part.closing)}"
    looped = [scan for join in branch.joins for scan in (level.scan for level in join.levels[1:])]
    looped += [
        p.scan
        for p in parts_of(branch.gate)
        if branch.views and (isinstance(p, Search) or (isinstance(p, Fold) and p.element))
    ]
    for name in dict.fromkeys(scan.variable.window_name for scan in looped if _is_unbounded(scan)):
        yield f"  it visits all pairs: no condition narrows the search in {name}"
    variables = dict.fromkeys((*branch.views, *(scan.variable for scan in branch.scans())))
    by_need = sorted((v for v in variables if v.timed and v.binds), key=lambda v: _span(v, branch))
    yield from {v.window_name: f"  keeps {v.window_name}: {_keeping(v, branch)}" for v in by_need}.values()
    if branch.gate_changes and len(branch.views) > 1:
        keyed = all(level.scan.equal for join in branch.joins for level in join.levels[1:])
        sizes = " x ".join(f"len({variable.window_name})" for variable in branch.views)
        yield f"  pending: at most {sizes}{', those with equal keys only' * keyed}"


def _is_unbounded(scan: Scan) -> bool:
    return not (
        scan.equal or scan.unequal or scan.limits or scan.grid or {True, False} <= {b.upper for b in scan.bounds}
    )


def _closing(closing: Closing) -> str:
    if closing.filled:
        return f"{show_duration(MICROSECOND * closing.filled)} after the first instant"
    return "the last instant" if closing.at_end else " or ".join(map(_moment, closing.bounds))


def _moment(term: Term) -> str:
    signs, *atoms = term.args
    assert isinstance(signs, Const)
    ordered = sorted(zip(signs.value, atoms, strict=True), key=lambda atom: (atom[0] < 0, not atom[1].variables))
    return " ".join(f"{'+' if sign > 0 else '-'} {show(atom)}" for sign, atom in ordered).removeprefix("+ ")


def _span(variable: Variable, branch: Branch) -> int:
    spans = (variable.window.extent.reach, branch.kept.get(variable))
    return min((span for span in spans if span is not None), default=FOREVER)


def _keeping(variable: Variable, branch: Branch) -> str:
    extent, span = variable.window.extent, _span(variable, branch)
    if extent.last:
        return f"the last {extent.last}{' of each key' * bool(extent.per)}"
    if span == FOREVER:
        return "every row, for good"
    waits = span != extent.reach and any(isinstance(part, Deadline) for part in parts_of(branch.gate))
    length = show_duration(MICROSECOND * span) if span > 0 else "its instant"
    return f"a row for {length}{', and while a question that needs it is open' * waits}"


def _rows(variable: Variable, view: View) -> str:
    filters = " and ".join(show(renamed(test, {any_row(variable.source): variable})) for test in view.filters)
    return f"{variable.name} in {variable.window_name}{f' where {filters}' if filters else ''}"


def _lookup(scan: Scan, otherwise: str | None = None) -> str:
    return "; ".join(scan.paths) or otherwise or f"scan {scan.variable.name}"


def _python_parts(formula: Formula) -> Iterator[str]:
    def parts(term: Term) -> Iterator[str]:
        term = without_records(term) if isinstance(term, Apply) else term
        if set_test := set_test_in(term):
            yield from parts(set_test.listed)
        elif isinstance(term, Apply) and not (has_native_head(term) or is_display(term) or looked_up_in(term)):
            often = "for each combination that gets so far" if len(term.variables) > 1 else "once a row"
            yield f"{show(term)}, {often}"
        else:
            for arg in term.args:
                yield from parts(arg)

    for root in formula.roots():
        yield from parts(root)
