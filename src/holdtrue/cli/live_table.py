"""`requirements monitor` and `reach check` on a feed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing

from holdtrue.cli.live import notify, stopping_on_signals
from holdtrue.cli.output import concluded, destination, wants_colour
from holdtrue.cli.report import Report
from holdtrue.core import Finding, Location, UsageError, replace
from holdtrue.report import AsText, Style
from holdtrue.tables import Aside, Feed, IsHeader, LiveTable, is_address, open_feed


def report_live(
    findings_in: Callable[[LiveTable], Iterable[Finding]],
    as_text: AsText,
    given: tuple[str, str],
    report: Report,
    *,
    follow: bool,
) -> int:
    """`given` is the feed, after what messages call it. A merely slow pipe stops at a bad row, as a file does."""
    (name, feed), output = given, report.output
    unasked = not (follow or is_address(feed))
    aside = Aside(notify, ["bad"] if unasked else [], hints={"bad": "with --follow, such a row is set aside"})
    with ExitStack() as stack:
        should_stop = stack.enter_context(stopping_on_signals())
        try:
            stream = stack.enter_context(output.open("wb") if output and str(output) != "-" else destination(None))
        except OSError as error:
            raise UsageError(f"cannot write the file: {error.strerror}", Location(str(output))) from None

        def opened(is_header: IsHeader) -> Feed:
            return stack.enter_context(closing(open_feed(feed, is_header, notify, follow=follow, begun=unasked)))

        def settle() -> None:
            aside.take()
            stream.flush()

        table = LiveTable(name, opened, aside, should_stop, settle)
        findings = _telling_what_was_left_out(findings_in(table), table, aside)
        summary = report.write(stream, Style(wants_colour(output)), findings, as_text)
    return concluded(summary)


def _telling_what_was_left_out(findings: Iterable[Finding], table: LiveTable, aside: Aside) -> Iterator[Finding]:
    for finding in findings:
        if finding.kind == "summary":
            skipped = sum(counts.total() for counts in aside.counts.values())
            warnings = [*finding.evidence["warnings"], *aside.warnings(), *filter(None, [table.outage])]
            more = {"skipped": skipped, "warnings": warnings}
            if finding.evidence["verdict"] == "holds" and (skipped or aside.losses or table.outage):
                more["verdict"] = "unknown"
                finding = replace(finding, message=f"{finding.message}; unknown, since not every row was checked")
            finding = replace(finding, evidence={**finding.evidence, **more})
        yield finding
