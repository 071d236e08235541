"""A live check, step by step: receive, check, save, send, and only then acknowledge."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import attrgetter

import msgspec

from holdtrue.core import Finding, UsageError, counted
from holdtrue.rules.live.checkpoint import Checkpoint, Purpose
from holdtrue.rules.live.delivery import Delivery
from holdtrue.rules.live.session import Changes, LiveCheck
from holdtrue.rules.live.state import State
from holdtrue.rules.live.verdict import Ending, live_conclusion
from holdtrue.tables import TICK, Aside, Feed, Inlet, Notify

_ROOMY = 50_000  # waiting records, beyond which the lanes that are ahead are paused
_ROOMY_BYTES = 16 << 20  # the same, for large ones
_SAVE_EVERY = 10_000_000  # microseconds
_STARTED = time.time_ns() - time.monotonic_ns()


def wall_clock() -> int:
    """Microseconds since 1970. Setting the machine's clock does not look like a silence."""
    return (_STARTED + time.monotonic_ns()) // 1000


def outages(inlets: Iterable[tuple[str, Inlet]]) -> dict[str, str]:
    """For each source with a feed that is down, a sentence that says so."""
    return {
        source: f"{each.name} could not be read at the end: {why}" for source, each in inlets if (why := each.outage)
    }


@dataclass(frozen=True)
class Surroundings:
    aside: Aside
    delivery: Delivery
    notify: Notify
    should_stop: Callable[[], bool]
    observe: Callable[[Sequence[LiveCheck]], None] = lambda _: None  # after each step


class LiveRun:
    def __init__(
        self, session: LiveCheck, feeds: Sequence[tuple[str, Feed]], around: Surroundings, state: State | None
    ) -> None:
        """Each feed comes with the name of its source."""
        self._session, self._around, self._state = session, around, state
        self._message_size = 1  # bytes, in the mean of the latest
        self._feeds = {f"{source}={feed.name}": (source, feed) for source, feed in feeds}
        if len(self._feeds) < len(feeds):
            raise UsageError("a feed is given twice for one source")
        self._saved_positions: dict[str, bytes] = {}
        self._saved_at = 0  # on the wall clock

    def restore(self, *, accept_changes: bool) -> None:
        """Go on from the state, or begin one."""
        state, session, around = self._state, self._session, self._around
        assert state
        purpose, earlier = Purpose.of(session.stage.checker.rules, self._feeds), state.fact("purpose", Purpose)
        changes = list(earlier.changes_to(purpose)) if earlier else []
        for line in chain.from_iterable(changes):
            around.notify(line)
        if changes and not accept_changes:
            hint = (
                "--accept-changes goes on with the records kept so far, which may not fill a new or longer window;"
                " another folder starts afresh"
            )
            more = f", and {counted(len(changes) - 1, 'other change')}" if changes[1:] else ""
            raise UsageError(f"since the state was kept, {changes[0][0]}{more}", state.place, hint)
        state.mark_sent(around.delivery.send_again(state.outbox()))
        findings = []
        if checkpoint := state.fact("checkpoint", Checkpoint):
            for name, rule in checkpoint.counts.rules.items():
                rule.failure = None if accept_changes else rule.failure
                if rule.failure:
                    around.notify(f"rule {name!r} stays unknown, until --accept-changes: {rule.failure}")
            for name in earlier.changed_rules(purpose) if earlier else ():
                checkpoint.counts.decided_before.pop(name, None)
            records = session.screened_again(
                state.records(), needs_all=checkpoint.written_in == 1 and not accept_changes
            )
            findings = checkpoint.restore(session, around.aside, records, state.reported())
        for key, (source, feed) in self._feeds.items():
            if position := state.raw_fact(f"position {key}"):
                feed.resume(position)
                around.aside.take_losses_of(source, feed)
        self._commit(findings, {"purpose": msgspec.json.encode(purpose)})

    def run(self, until: int | None) -> Finding:
        """Until the feeds end, or it should stop. Return the summary, which has been sent too."""
        session, around = self._session, self._around
        heard = False
        while (unended := self._unended()) and not around.should_stop():
            heard = self._receive(unended, 0 if heard else TICK / len(unended))
            drained = self._drained()
            self._commit(session.step(drained, wall_clock()) if drained else [], force=heard)
            around.observe([session])
        goes_on = bool(unended and self._state)
        for source, feed in self._feeds.values():
            around.aside.take_losses_of(source, feed)
            feed.leave()
        if goes_on:
            self._commit(session.check_waiting(comes_again=True), force=True)
        else:
            self._commit(session.finish(self._drained(), wall_clock(), until), force=True)
        ending = Ending(session.waiting, outages(self._feeds.values()), goes_on, has_all=not unended)
        conclusion = live_conclusion(session.stage, around.aside, ending, session.engines.orderless)
        self._send_conclusion(conclusion)
        return conclusion[-1]

    def _unended(self) -> dict[str, Feed]:
        return {key: feed for key, (_, feed) in self._feeds.items() if not feed.ended}

    def _drained(self) -> dict[str, bool]:
        feeds = self._unended().items()
        return {f"{key}#{lane}": drained for key, feed in feeds for lane, drained in feed.drained().items()}

    def _receive(self, feeds: Mapping[str, Feed], seconds: float) -> bool:
        session, heard = self._session, False
        crowded = len(session.orderer.waiting) > min(_ROOMY, _ROOMY_BYTES // self._message_size)
        ahead = session.orderer.lanes_ahead() if crowded else set()
        for key, feed in feeds.items():
            paused = [lane for lane in feed.drained() if f"{key}#{lane}" in ahead]
            messages = feed.receive(0 if heard else seconds, paused)
            if messages:
                heard, self._message_size = True, sum(len(each.payload) for each in messages) // len(messages) + 1
            heard |= self._around.aside.take_losses_of(self._feeds[key][0], feed)
            for lane, run in groupby(messages, attrgetter("lane")):
                session.take(self._feeds[key][0], f"{key}#{lane}", list(run), wall_clock())
            if feed.ended:
                session.orderer.end(f"{key}#0", wall_clock())
        return heard

    def _commit(self, findings: list[Finding], facts: Mapping[str, bytes] = {}, *, force: bool = False) -> None:
        """A step in which only the idle clock moved is saved only now and then."""
        session, around, state = self._session, self._around, self._state
        aside, changes = around.aside.take(), session.take_changes()
        parcels = around.delivery.pack(findings, aside)
        if state:
            positions = {f"position {key}": feed.position() for key, (_, feed) in self._feeds.items()}
            force |= session.orderer.idle_clock is not None and wall_clock() - self._saved_at > _SAVE_EVERY
            if force or findings or aside or facts or changes.dropped or positions != self._saved_positions:
                checkpoint = msgspec.json.encode(Checkpoint.of(session, around.aside))
                reported = session.engines.reported
                links = [reported.key(finding) for finding in findings if finding.kind == "violation"]
                links, reported.inherited = links + reported.inherited, []
                state.save({**facts, **positions, "checkpoint": checkpoint}, changes, links, parcels)
                self._saved_positions, self._saved_at = positions, wall_clock()
        around.delivery.send(parcels)
        if state and parcels:
            state.mark_sent(parcels)
        for _, feed in self._feeds.values():
            feed.acknowledge()

    def _send_conclusion(self, findings: list[Finding]) -> None:
        """Through the outbox, or a kill could leave half a line in the file."""
        parcels = self._around.delivery.pack(findings)
        if self._state:
            self._state.save({}, Changes(), [], parcels)
        self._around.delivery.send(parcels)
        if self._state:
            self._state.mark_sent(parcels)
