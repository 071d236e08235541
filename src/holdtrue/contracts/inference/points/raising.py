"""The conditions under which a function raises."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import ENOUGH, Cell, Fact, cell_of, cells_of, evaluable, special_to
from holdtrue.contracts.inference.samples.partitions import literals, prefixes
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.selection.proofs import Proofs
from holdtrue.contracts.inference.templates.terms import terms_of
from holdtrue.contracts.language.expressions import aged, is_field, negated, variables
from holdtrue.contracts.traces.columns import objects
from holdtrue.contracts.traces.trace import Calls, Samples, exception_name

_RAISED = "__raised"


def raising_conditions(calls: Calls, entries: Samples, hints: Hints, returns: Proofs) -> Iterator[Fact]:
    exceptions = {exception_name(key) for key in calls.raised.tolist() if key}
    if not exceptions:
        return
    columns = {**entries.columns, _RAISED: objects(exception_name(key or "") for key in calls.raised.tolist())}
    table = Table(Samples(columns, entries.counts).only(~calls.unfinished), hints.constants)
    explicit = [evaluable(table, path.tests) for path in hints.paths if path.outcome == "raise"]
    suspected = cells_of(
        table, [*prefixes(evaluable(table, path.tests) for path in hints.paths), *_usual_causes(table, hints)]
    )
    for exception in sorted(exceptions):
        claim, covered = f"{_RAISED} == {exception!r}", ~table.everywhere

        def accepts(narrow: Cell, wide: Cell, claim: str = claim) -> bool:
            if hints.is_suite and returns.proves(tuple(map(aged, narrow.guard)), "False"):
                return bool(wide.guard) and wide.holds(claim) and returns.proves(tuple(map(aged, wide.guard)), "False")
            excluded = set(map(negated, wide.guard))
            always_raises = all(path.outcome == "raise" for path in hints.paths if excluded.isdisjoint(path.tests))
            return bool(wide.guard) and wide.holds(claim) and (always_raises or wide.weight >= narrow.weight + ENOUGH)

        stated = [cell for guard in explicit if guard and (cell := cell_of(table, guard))]
        for cell in [*stated, *(cell for cell in suspected if any(special_to(cell, [claim], ENOUGH / 2)))]:
            if (cell.rows & ~covered).any() and cell.holds(claim):
                widest = cell.widened(accepts)
                covered = covered | widest.rows
                yield widest.fact("False", exception)


def _usual_causes(table: Table, hints: Hints) -> Iterator[tuple[str]]:
    """Most exceptions that no `raise` announces come from an empty container, a missing key or a zero."""
    if hints.divides:
        terms = [term for term in terms_of(table, table.sorts) if term != _RAISED and hints.mentions(term)]
        containers = [term for term in terms if is_field(term) and table.sorts.get(term) == "sized"]
        keys = [term for term in terms if not is_field(variables(term)[0]) and table.sorts.get(term) in ("int", "str")]
        tests = [f"{term} == 0" for term in terms if table.sorts.get(term, "int") == "int"]
        tests += [negated(f"{key} in {container}") for key in keys for container in containers]
        tests += literals(test for partition in hints.partitions for test in partition if hints.mentions(test))
        yield from ((test,) for test in tests)
