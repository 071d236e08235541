"""One run: contexts go in, and INFUSE's lines of links come out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from holdtrue.core import HoldtrueError, SourceError, Workers, counted, name_hint
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.intake import Admissions
from holdtrue.rules.engine.results import BareLinks, RuleState, Stats
from holdtrue.rules.engine.selection import Selection
from holdtrue.rules.infuse.change_ticks import ChangeTicks
from holdtrue.rules.infuse.constraints import ConstraintFiles, Constraints
from holdtrue.rules.infuse.contexts import CONTEXT_ID, CONTEXTS, IDENTITY, ContextReader
from holdtrue.rules.infuse.formulas import is_bfunc
from holdtrue.rules.infuse.raw_ticks import RawTicks
from holdtrue.rules.kernels.gaps import OverLimit
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Field, Window, any_row, walk
from holdtrue.rules.options import Options
from holdtrue.rules.tree.checker import Method
from holdtrue.rules.tree.engine import TreeEngine
from holdtrue.tables import Batch

_MOST_NAMES = 5


@dataclass(frozen=True)
class Report:
    lines: list[str]  # sorted
    records: int
    warnings: list[str]
    errors: list[HoldtrueError]  # with any, there may be more links than these
    stats: Stats


class _Watched:
    """A timekeeper that also notes the patterns in use, and the contexts which lack a field that is read."""

    def __init__(self, ticks: RawTicks | ChangeTicks, constraints: Constraints) -> None:
        self._ticks, self.windows = ticks, ticks.windows
        self.lacking: Counter[Field] = Counter()
        self.entered: set[Window] = set()
        self._reads: dict[Window, dict[str, Field]] = {pattern: {} for pattern in ticks.windows}
        for term in (term for formula in constraints.formulas for term in walk(formula.term)):
            if isinstance(term, Field):
                self._reads[term.variable.window].setdefault(term.name, replace(term, variable=any_row(CONTEXTS)))

    def admit(self, source: Source, everything: Selection) -> Admissions:
        for window, admission in self._ticks.admit(source, everything):
            if len(admission.rows):
                self.entered.add(window)
            for field in self._reads[window].values():
                if everything.column(field).status is not None:
                    self.lacking[field] += admission.rows.column(field).count_missing()
            yield window, admission


class InfuseCheck:
    def __init__(
        self, files: ConstraintFiles, options: Options, workers: Workers, *, changes: bool, in_order: bool
    ) -> None:
        self._constraints = constraints = files.constraints(changes=changes, in_order=in_order)
        self._files = files
        self._ticks = ChangeTicks(constraints.patterns) if changes else RawTicks(constraints.patterns)
        self._watched = _Watched(self._ticks, constraints)
        reads = (term for formula in constraints.formulas for term in formula.reads if isinstance(term, Field))
        self._fields = list(dict.fromkeys(term.name for term in reads if term.name != IDENTITY))
        self.reader = ContextReader(self._fields, options.compile, changes=changes)
        self._stops: dict[RuleState, str] = {}  # where in the input each rule failed
        self._lines: set[str] = set()
        if options.engine == "compiled":
            self._engine: Engine | TreeEngine = Engine(constraints.formulas, self._watched, workers, options)
        else:
            method = Method(options.engine, options.links, options.jobs)
            self._engine = TreeEngine(constraints.formulas, self._watched, method, is_predicate=is_bfunc)

    def take(self, batch: Batch) -> None:
        self._engine.add(CONTEXTS, batch)
        self._check()
        for rule in self._engine.rules:
            if rule.failed_at is not None and rule not in self._stops:
                index = self._ticks.record_at(rule.failed_at)
                self._stops[rule] = str(batch.chunks[0].location(index) or f"record {batch.numbers[index]}")

    def flush(self) -> bool:
        """Whether the end of the input changed any pattern."""
        deaths = self._ticks.flush()
        self._engine.end(deaths)
        self._check()
        return bool(deaths)

    def _check(self) -> None:
        for links in self._engine.bare_links(0, self._ticks.horizon):
            self._lines.update(self._lines_of(links))

    def _lines_of(self, links: BareLinks) -> Iterable[str]:
        numbers, names = links.numbers, [variable.name for variable in links.variables]
        if isinstance(self._ticks, ChangeTicks):
            numbers = [tuple(map(self._ticks.printed.__getitem__, rows)) for rows in numbers]
        head = f"{links.rule.formula.name}({'SATISFIED' if links.value else 'VIOLATED'},"
        if len(set(names)) < len(names):  # a link is a set of pairs, so two equal ones are one
            pairs = (sorted(set(zip(names, rows, strict=True))) for rows in numbers)
            return (f"{head}{{{','.join(f'({name},{row})' for name, row in link)}}})" for link in pairs)
        literal = [text.replace("%", "%%") for text in (head, *names)]
        return map(f"{literal[0]}{{{','.join(f'({name},%d)' for name in literal[1:])}}})".__mod__, numbers)

    def report(self, error: HoldtrueError | None = None, warnings: Iterable[str] = ()) -> Report:
        errors = [*self._failures(), *([error] if error else self._unknown_fields())]
        warnings = [*self._files.warnings, *warnings, *(() if error and not self.reader.count else self._warnings())]
        return Report(sorted(self._lines), self.reader.count, warnings, errors, self._engine.stats)

    def _failures(self) -> Iterator[HoldtrueError]:
        for rule in self._engine.rules:
            if failure := rule.failure:
                extent = f"from {self._stops[rule]} on" if rule in self._stops else "to the end"
                message = f"rule {rule.formula.name!r} was not checked {extent}: {failure.reason}"
                advice = f"{failure.advice}; or use -approach PCC+IMD" if type(failure) is OverLimit else failure.advice
                yield HoldtrueError(message, failure.span_in(rule.formula) or rule.formula.location, advice)
            elif rule.raised:  # as in INFUSE, where any exception ends the run
                message = f"rule {rule.formula.name!r} may have wrong links: an exception or a NaN left tests undecided"
                yield HoldtrueError(message, rule.formula.location, "is there a field that int() or float() rejects?")

    def _unknown_fields(self) -> Iterator[HoldtrueError]:
        for field, count in self._watched.lacking.items():
            if count and not self.reader.has_seen(field.name):
                hint = name_hint(field.name, self.reader.field_names(), "fields")
                yield SourceError(f"no record has the field {field.name!r}", field.span, hint)

    def _warnings(self) -> Iterator[str]:
        if not self.reader.count:
            yield "there was no record, so nothing was checked"
            return
        yield from self.reader.warnings()
        lacking = {field.name: count for field, count in self._watched.lacking.items() if count}
        for name in self._fields:
            if name in lacking and self.reader.has_seen(name):
                yield f"{counted(lacking[name], 'context')} had no field {name!r}, so tests of it were undecided"
            elif name not in (*lacking, CONTEXT_ID) and not self.reader.has_seen(name):
                yield f"no record has the field {name!r}: {name_hint(name, self.reader.field_names(), 'fields')}"
        yield from dict.fromkeys(self._files.misspellings(self.reader.field_names()))
        if unused := [repr(pattern.name) for pattern in self._ticks.windows if pattern not in self._watched.entered]:
            more = f" and {len(unused) - _MOST_NAMES:,} more" if len(unused) > _MOST_NAMES else ""
            yield f"no context ever entered {', '.join(unused[:_MOST_NAMES])}{more}"
        if isinstance(self._ticks, ChangeTicks):
            if self._ticks.updates:
                yield f'{counted(self._ticks.updates, "change")} of type "u" acted as deletions; send "-" and then "+"'
            for name in sorted(self._ticks.ignored.keys() - self._constraints.declared):
                yield f"ignored {counted(self._ticks.ignored[name], 'change')} to {name!r}, which is not a pattern"
