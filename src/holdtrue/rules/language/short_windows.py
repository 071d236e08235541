"""Rules that their windows are too short for, and that would give wrong verdicts."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.core import SourceError
from holdtrue.expr import show_duration
from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import time_bounds
from holdtrue.rules.language.terms import Term, Variable, walk
from holdtrue.tables import MICROSECOND


def refuse_short_windows(term: Term) -> None:
    """Raises SourceError."""
    for test in (part for part in walk(term) if isinstance(part, terms.Apply) and len(part.variables) == 2):
        for variable in sorted(test.variables, key=lambda variable: variable.name):
            _check_bounds(test, variable)


def _check_bounds(test: Term, older: Variable) -> None:
    reach = older.window.extent.reach
    for bound in time_bounds(test, older)[0] if reach else ():
        if bound.anchor and reach and -bound.anchor[1] > reach:
            apart, held = (show_duration(MICROSECOND * micros) for micros in (-bound.anchor[1], reach))
            message = f"this is about records {apart} apart, but {older.window_name} holds a record for only {held}"
            hint = f"iterate {older.source.name} itself, which keeps what the condition needs, or use a longer window"
            raise SourceError(message, test.span, hint)


def forgotten_answers(term: Term, positive: bool = True, due: Variable | None = None) -> Iterator[str]:
    """Warnings. With windows, a deadline also asks that its answer is still recent, which may not be what was meant."""
    if isinstance(term, terms.Quantifier):
        variable, extent = term.variable, term.variable.window.extent
        needed = (due.window.extent.reach or 0) if due else 0
        if due and term.universal is not positive and extent.reach is not None and extent.reach < needed:
            yield (
                f"may report a deadline that was met: {variable.window_name} forgets a row"
                f" while {due.window_name} is still checked;"
                f" make it at least {show_duration(MICROSECOND * needed)} long"
            )
        due = variable if extent.after and term.universal is positive else due
        yield from forgotten_answers(term.args[0], positive is not term.universal, due)
        yield from forgotten_answers(term.args[1], positive, due)
    elif term.quantified:
        for arg in term.args:
            yield from forgotten_answers(arg, positive is not isinstance(term, terms.Not), due)
