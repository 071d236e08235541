"""`check` and `Monitor`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

from holdtrue.core import CompileMode, Finding, Result, UsageError, Workers, only, replace
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.driver.pushes import Pushes
from holdtrue.rules.driver.run import Run, data_by_source, source_named
from holdtrue.rules.driver.summary import conclusion
from holdtrue.rules.findings.table import violation_table
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import Rules, RuleSet, load
from holdtrue.rules.options import Options, instant
from holdtrue.tables import Batch, in_time_order, inputs_of


class CheckResult(Result):
    """What `check` found."""

    def __init__(self, rules: RuleSet, data: Any, options: Options, until: str | datetime | None) -> None:
        super().__init__(Run(rules, data, options, until=until).pages(lazily=True))
        self._asked: tuple[RuleSet, Any, Options, str | datetime | None] | None = rules, data, options, until

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_asked": None}

    def to_arrow(self) -> Any:
        """One row for each violation: `rule`, `time`, `message`, and then `a.row` and `a.FIELD` for each variable."""
        violations = only(self._found, lambda finding: finding.kind == "violation")
        return violation_table(violations, self.summary.evidence["rules"])

    def split(self, source: str | None = None) -> tuple[Any, Any]:
        """Return the source's rows without the suspects, and the suspects with the rules that they break.

        They are the kind of frame that was given, or else Arrow tables. The data is checked again for this.
        """
        if self._asked is None:
            raise UsageError("a result that was pickled or copied no longer has its data")
        rules, data, options, until = self._asked
        wanted = source_named(source, rules)
        run = Run(rules, data, replace(options, limit=0), until=until, to_split=[wanted.name])
        *_, summary = run.findings()
        if _counts(summary) != _counts(self.summary):
            hint = "check it again; read a pipe, an iterator or a stream into a table first"
            raise UsageError("the data has changed since it was checked, or can be read only once", hint=hint)
        return run.split(wanted.name, summary).like(data_by_source(rules, data).get(wanted, []))


def _counts(summary: Finding) -> list[int]:
    return [summary.evidence["records"], *(rule["violations"] for rule in summary.evidence["rules"])]


def rule_names(only: str | Iterable[str] | None) -> list[str] | None:
    return None if only is None else [only] if isinstance(only, str) else list(only)


def check(
    rules: Rules,
    data: Any,
    *,
    only: str | Iterable[str] | None = None,
    until: str | datetime | None = None,
    limit: int | None = None,
    on_error: Literal["stop", "skip"] = "stop",
    jobs: int | None = None,
    compile: CompileMode | None = None,
    max_pending: int | None = None,
) -> CheckResult:
    """Check `rules` (a path, a module, a rule or several) on all of `data`.

    `data` is a path, an Arrow table, a pandas or Polars frame, a list of dicts, or a list of paths and frames.
    For several sources, it is a dict of those by source name. The options are those of `holdtrue check`.
    Bad rules or data raise `HoldtrueError`.
    """
    options = Options.checked(limit=limit, on_error=on_error, compile=compile, jobs=jobs, max_pending=max_pending)
    return CheckResult(load(rules, rule_names(only)), data, options, until)


class Monitor:
    """Checks records as they come. Over all its calls, it returns the findings that `check` would.

    An instant is checked once a later record or `advance` shows that nothing more can happen at it.
    A record from before the latest instant is late, and so a bad record. One thread may use it at a time.
    """

    def __init__(
        self,
        rules: Rules,
        *,
        only: str | Iterable[str] | None = None,
        on_error: Literal["stop", "skip"] = "stop",
        compile: CompileMode | None = None,
        max_pending: int | None = None,
    ) -> None:
        options = Options.checked(on_error=on_error, compile=compile, jobs=1, max_pending=max_pending)
        self._workers = Workers(options.jobs)
        self._checker = Checker(load(rules, rule_names(only)), options, self._workers)
        self._checker.rules.refuse_whole("a monitor")
        self._pushes = Pushes(self._checker)
        self._ready = self._pushes.ready
        self._closed = False

    def push(self, records: Any, *, source: str | None = None) -> list[Finding]:
        """Take one record (a dict), a list of them, a frame or a path. With several sources, name the `source`.

        Within a call, the order of times does not matter. Reference data must come before the clock moves.
        If the call raises, none of its records is taken.
        """
        if (straight := self._ready.get(source)) and (findings := straight(records)) is not None:
            return findings
        return self._take([(source, records)])

    def push_all(self, records_by_source: Mapping[str, Any]) -> list[Finding]:
        """Like `push`, for batches of several sources that cover the same stretch of time."""
        return self._take(records_by_source.items())

    def _take(self, given: Iterable[tuple[str | None, Any]]) -> list[Finding]:
        self._require_open()
        checker = self._checker
        with checker.undone_on_error():
            named = [(source_named(name, checker.rules), data) for name, data in given]
            arrived = [(source, batch) for source, data in named for batch in self._batches(source, data)]
            checker.check_fitness(source for source, _ in named if checker.readers[source].statistics.headers)
        for source, batch in arrived:
            checker.add(source, batch)
        findings = [] if checker.latest_time is None else list(checker.advance(checker.latest_time))
        self._pushes.after_the_reader([source for source, _ in named], is_single=sum(len(b) for _, b in arrived) == 1)
        return findings

    def advance(self, time: str | datetime) -> list[Finding]:
        """Declare that no record up to and at `time` is still to come, so that deadlines can pass in silence."""
        self._require_open()
        moment = instant(time, self._checker.rules.clock)
        self._checker.move_clock(moment)
        findings = list(self._checker.advance(moment + 1))
        self._pushes.after_the_reader([], is_single=False)
        return findings

    def close(self) -> list[Finding]:
        """Check the last instant. The last finding is the summary."""
        self._require_open()
        findings = list(self._checker.finish())
        self._closed = True
        self._ready.clear()
        return [*findings, *conclusion(self._checker)]

    def _batches(self, source: Source, data: Any) -> Iterator[Batch]:
        checker = self._checker
        if not source.timed and checker.horizon is not None:
            raise UsageError(f"{source.name!r} is reference data, so it must be pushed before the clock moves")
        reader = checker.readers[source]
        reader.earliest_allowed = max(
            (t for t in (checker.horizon, checker.latest_time) if t is not None), default=None
        )
        batches = reader.batches(inputs_of([data] if isinstance(data, Mapping) else data), self._workers, once=True)
        return in_time_order(batches) if source.timed else batches

    def _require_open(self) -> None:
        if self._closed:
            raise UsageError("the monitor is closed")
        self._pushes.catch_up()
