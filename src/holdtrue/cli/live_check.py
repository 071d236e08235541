"""`holdtrue check` on feeds: from the options to the parts of a live run."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, redirect_stdout
from datetime import timedelta
from pathlib import Path

import click

from holdtrue.cli.live import NEVER, Live, notify, stopping_on_signals
from holdtrue.cli.output import concluded, destination, wants_colour
from holdtrue.cli.report import Report
from holdtrue.core import Finding, UsageError, is_stream, replace
from holdtrue.report import FORMATS, Context, Style, check_report, encoded_lines, live_lines
from holdtrue.rules import (
    FINDINGS,
    LATE,
    SKIPPED,
    USUAL_LATENESS,
    Delivery,
    GroupRun,
    LiveCheck,
    LiveRun,
    Options,
    RuleSet,
    Setup,
    Source,
    State,
    Surroundings,
    Timing,
    data_by_source,
    instant,
    key_needed,
    needs_no_order,
    waits_for_the_end,
)
from holdtrue.tables import (
    MICROSECOND,
    Aside,
    Cause,
    FileOutlet,
    Outlet,
    StreamOutlet,
    inputs_of,
    is_address,
    join_group,
    names_a_group,
    open_feed,
    open_topic,
)

_IDLE, _MAX_JUMP = timedelta(seconds=5), timedelta(minutes=30)


def check_live(
    rules: RuleSet,
    files: Mapping[str | None, list[str]],
    options: Options,
    live: Live,
    report: Report,
    *,
    skipped: Path | None,
    until: str | None,
) -> int:
    data, form, output = data_by_source(rules, files), report.form, report.address or report.output
    given = [(source.name, file) for source, group in data.items() if source.timed for file in group]
    in_group = any(names_a_group(file) for _, file in given)
    _refuse_nonsense(data, options, live, form, in_group)
    unasked = not live.is_asked_for(files, output)
    reference = {
        source: inputs_of(group, source.name, source.schema.clock) for source, group in data.items() if not source.timed
    }
    by_offset = {name for name, file in given if file.lower().startswith("kafka://")}
    setup = Setup(rules, reference, replace(options, jobs=1), _timing(live, unasked), by_offset)
    aside = Aside(notify, _fatal_causes(rules, options, unasked))
    for formula in filter(waits_for_the_end, rules.formulas):
        notify(
            f"rule {formula.name!r} may stay undecided until the feed ends; a window or a bound on the time would help"
        )
    end = None if until is None else instant(until, rules.clock)
    with ExitStack() as stack:
        should_stop = stack.enter_context(stopping_on_signals())
        state = stack.enter_context(closing(State(live.state))) if live.state else None
        places = {FINDINGS: output or Path("-"), SKIPPED: skipped, LATE: live.late}
        afresh = not (in_group or (state and state.has_begun()))
        kept = in_group or state is not None
        outlets = {name: _outlet(place, afresh, should_stop, stack, kept) for name, place in places.items() if place}
        stack.enter_context(redirect_stdout(sys.stderr))  # what the user's code prints is not a result
        encode = _encoder("jsonl" if report.address else form, report)
        around = Surroundings(aside, Delivery(outlets, encode, options.limit), notify, should_stop)
        if live.metrics is not None:
            from holdtrue.rules import Metrics

            metrics = stack.enter_context(closing(Metrics(live.metrics, aside)))
            notify(f"metrics are at {metrics.address}")
            around = replace(around, observe=metrics.observe)
        if in_group:
            if key := key_needed(setup):
                notify(f"the findings are complete only if the topic is partitioned by {key}")
            for outlet in outlets.values():
                if isinstance(outlet, FileOutlet):
                    outlet.end_last_line()
            ((name, address),) = given
            return concluded(
                GroupRun(setup, name, stack.enter_context(closing(join_group(address, notify))), around).run()
            )
        session, feeds = LiveCheck(setup, aside), []
        for name, file in given:
            is_header = session.screens[name].decoder.is_header
            feed = open_feed(file, is_header, notify, follow=live.follow, lasting=bool(state), begun=unasked)
            feeds.append((name, stack.enter_context(closing(feed))))
        run = LiveRun(session, feeds, around, state)
        if state:
            run.restore(accept_changes=live.accept_changes)
        return concluded(run.run(end))


def _refuse_nonsense(data: Mapping[Source, list[str]], options: Options, live: Live, form: str, in_group: bool) -> None:
    timed = [file for source, group in data.items() if source.timed for file in group]
    for source, group in data.items():
        if not source.timed and any(map(is_address, group)):
            raise UsageError(f"source {source.name!r} has no time=, so it cannot be a feed", source.location)
    for is_wrong, message in (
        (not timed, "a live check needs data for a source that has a time="),
        (options.engine != "compiled", "only the compiled engine checks live"),
        (live.accept_changes and not live.state, "--accept-changes needs --state"),
        (
            not FORMATS[form].resumes and (live.state or in_group),
            f"a {form.upper()} document cannot be resumed; use --format jsonl",
        ),
        (in_group and live.state, "a consumer group keeps its progress in Kafka, so leave out --state"),
        (in_group and len(timed) > 1, "a consumer group reads one topic, with only reference data beside it"),
        (
            in_group and any("-" in group for group in data.values()),
            "a consumer group needs its reference data in files",
        ),
    ):
        if is_wrong:
            raise UsageError(message)


def _timing(live: Live, unasked: bool) -> Timing:
    """A pipe that is merely slow must give what a fast one does, so its clock is only the records'."""
    if unasked:
        return Timing(USUAL_LATENESS, USUAL_LATENESS, None, runs_on=False)
    lateness = USUAL_LATENESS if live.lateness is None else live.lateness // MICROSECOND
    idle, max_jump = _IDLE if live.idle is None else live.idle, _MAX_JUMP if live.max_jump is None else live.max_jump
    return Timing(lateness, None if idle is NEVER else idle // MICROSECOND, max_jump // MICROSECOND)


def _fatal_causes(rules: RuleSet, options: Options, unasked: bool) -> list[Cause]:
    said = click.get_current_context().get_parameter_source("on_error") is not click.core.ParameterSource.DEFAULT
    if options.on_error == "skip" or not (said or unasked):
        return []
    return ["bad", "late", "ahead"] if said or not all(map(needs_no_order, rules.formulas)) else ["bad"]


def _outlet(place: Path | str, afresh: bool, should_stop: Callable[[], bool], stack: ExitStack, kept: bool) -> Outlet:
    """Findings are `kept` if a later run would send those that a topic did not take."""
    if isinstance(place, str):
        rescue = None if kept else StreamOutlet(stack.enter_context(destination(None)))
        return stack.enter_context(closing(open_topic(place, notify, should_stop, rescue)))
    if str(place) == "-" or is_stream(place):
        return StreamOutlet(stack.enter_context(destination(place)))
    return FileOutlet(place, afresh=afresh)


def _encoder(form: str, report: Report) -> Callable[[Finding], bytes]:
    style = Style(wants_colour(report.output))
    if form == "text":
        return lambda finding: b"".join(encoded_lines(live_lines(finding, style)))
    waiting: list[Finding] = []
    context = Context(report.command, check_report, style, report.files)
    chunks = iter(FORMATS[form].write(iter(waiting.pop, None), context))

    def encode(finding: Finding) -> bytes:
        waiting.append(finding)
        return next(chunks)

    return encode
