"""One run: contexts go in, and INFUSE's lines of links come out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from holdtrue.core import HoldtrueError, SourceError, Workers, counted, name_hint, replace
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.intake import in_python
from holdtrue.rules.engine.results import Links, RuleState, Stats
from holdtrue.rules.engine.selections import TOTAL
from holdtrue.rules.engine.state import State
from holdtrue.rules.infuse.change_ticks import ChangeTicks
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.infuse.contexts import CONTEXT_ID, CONTEXTS, ENTERS, IDENTITY, ContextReader
from holdtrue.rules.infuse.formulas import is_bfunc
from holdtrue.rules.infuse.patterns import Pattern
from holdtrue.rules.infuse.raw_ticks import Deaths, RawTicks
from holdtrue.rules.kernels.gaps import OverLimit
from holdtrue.rules.language.terms import Field, Window, any_row, walk
from holdtrue.rules.options import Options
from holdtrue.rules.tree.checker import Method
from holdtrue.rules.tree.engine import TreeEngine
from holdtrue.tables import MISSING, Batch

_MOST_NAMES = 5


@dataclass(frozen=True)
class Report:
    lines: list[str]  # sorted
    records: int
    warnings: list[str]
    errors: list[HoldtrueError]  # with any, there may be more links than these
    stats: Stats


class InfuseCheck:
    def __init__(
        self, files: ConstraintFiles, options: Options, workers: Workers, *, changes: bool, in_order: bool
    ) -> None:
        self._constraints = constraints = files.constraints(changes=changes, in_order=in_order)
        self._files = files
        self._ticks = ChangeTicks(constraints.patterns) if changes else RawTicks(constraints.patterns)
        reads = (term for formula in constraints.formulas for term in formula.reads if isinstance(term, Field))
        self._fields = list(dict.fromkeys(term.name for term in reads if term.name not in (IDENTITY, ENTERS)))
        self.reader = ContextReader(self._fields, options.compile, changes=changes)
        self._stops: dict[RuleState, str] = {}  # where in the input each rule failed
        self._lines: set[str] = set()
        self._state = state = State(
            constraints.formulas, options.compile if options.engine == "compiled" else "never", workers
        )
        self._inbox = inbox = state.inbox(CONTEXTS)
        self._matched = {pattern: inbox.admitted(pattern) for pattern in constraints.patterns}
        inbox.parts.append(in_python(self._give_ticks))
        self._deaths: Mapping[Pattern, Deaths] = {}
        self._lacking: Counter[Field] = Counter()  # the contexts in a pattern that lack a field which is read there
        self._reads: dict[Window, dict[str, Field]] = {pattern: {} for pattern in constraints.patterns}
        for term in (term for formula in constraints.formulas for term in walk(formula.term)):
            if isinstance(term, Field):
                self._reads[term.variable.window].setdefault(term.name, replace(term, variable=any_row(CONTEXTS)))
        if options.engine == "compiled":
            self._engine: Engine | TreeEngine = Engine(constraints.formulas, workers, options, state)
        else:
            method = Method(options.engine, options.links, options.jobs)
            self._engine = TreeEngine(constraints.formulas, method, state, is_predicate=is_bfunc)

    def _give_ticks(self) -> int:
        """It runs in the step, once the matchers have chosen their records and before any is stored."""
        inbox, matched = self._inbox, [selection.indices() for selection in self._matched.values()]
        ticks = numbers = inbox.numbers.values.array
        if isinstance(self._ticks, RawTicks):
            assert inbox.times
            ticks, self._deaths = self._ticks.take(numbers, inbox.times.values.array, matched)
        inbox.ticks.values.hold(ticks)
        gaps = {name: cells.status.array for name, cells in inbox.fields.items() if cells.status.array.any()}
        for pattern, rows in zip(self._matched, matched, strict=True) if gaps else ():
            for name in gaps.keys() & self._reads[pattern].keys():
                self._lacking[self._reads[pattern][name]] += int((gaps[name][rows] == MISSING).sum())
        return 0

    def take(self, batch: Batch) -> None:
        if isinstance(self._ticks, ChangeTicks):
            batch, self._deaths = self._ticks.take(batch)
        self._engine.add(CONTEXTS, batch)
        self._check(self._deaths)
        for rule in self._engine.rules:
            if rule.failed_at is not None and rule not in self._stops:
                index = self._ticks.record_at(rule.failed_at)
                self._stops[rule] = str(batch.location(index) or f"record {batch.numbers[index]}")

    def flush(self) -> bool:
        """Whether the end of the input changed any pattern."""
        deaths = self._ticks.flush()
        self._check(deaths)
        return bool(deaths)

    def _check(self, deaths: Mapping[Pattern, Deaths]) -> None:
        dying = {pattern.place: each for pattern, each in deaths.items()}
        for view, store in self._state.stores.items():
            if isinstance(view.window, Pattern) and view.window.place in dying:
                store.end(*dying[view.window.place])
        for links in self._engine.step(0, self._ticks.horizon):
            self._lines.update(self._lines_of(links))

    def _lines_of(self, links: Links) -> Iterable[str]:
        numbers: Iterable[tuple[int, ...]] = zip(*(cells.tolist() for cells in links.numbers.values()), strict=True)
        names = [variable.name for variable in links.numbers]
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
        for field, count in self._lacking.items():
            if count and not self.reader.has_seen(field.name):
                hint = name_hint(field.name, self.reader.field_names(), "fields")
                yield SourceError(f"no record has the field {field.name!r}", field.span, hint)

    def _warnings(self) -> Iterator[str]:
        if not self.reader.count:
            yield "there was no record, so nothing was checked"
            return
        yield from self.reader.warnings()
        lacking = {field.name: count for field, count in self._lacking.items() if count}
        for name in self._fields:
            if name in lacking and self.reader.has_seen(name):
                yield f"{counted(lacking[name], 'context')} had no field {name!r}, so tests of it were undecided"
            elif name not in (*lacking, CONTEXT_ID) and not self.reader.has_seen(name):
                yield f"no record has the field {name!r}: {name_hint(name, self.reader.field_names(), 'fields')}"
        yield from dict.fromkeys(self._files.misspellings(self.reader.field_names()))
        if unused := [repr(pattern.name) for pattern, rows in self._matched.items() if not rows.counts.view[TOTAL]]:
            more = f" and {len(unused) - _MOST_NAMES:,} more" if len(unused) > _MOST_NAMES else ""
            yield f"no context ever entered {', '.join(unused[:_MOST_NAMES])}{more}"
        if isinstance(self._ticks, ChangeTicks):
            if self._ticks.updates:
                yield f'{counted(self._ticks.updates, "change")} of type "u" acted as deletions; send "-" and then "+"'
            for name in sorted(self._ticks.ignored.keys() - self._constraints.declared):
                yield f"ignored {counted(self._ticks.ignored[name], 'change')} to {name!r}, which is not a pattern"
