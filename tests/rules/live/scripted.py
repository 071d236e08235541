"""A live run in this process, on feeds that a test writes out step by step."""

import json
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import patch

from holdtrue.report.json import json_lines
from holdtrue.rules.language.loading import load
from holdtrue.rules.live.delivery import FINDINGS, Delivery
from holdtrue.rules.live.lanes import Timing
from holdtrue.rules.live.run import LiveRun, Surroundings
from holdtrue.rules.live.session import LiveCheck, Setup
from holdtrue.rules.live.stage import Stage
from holdtrue.rules.live.state import State
from holdtrue.rules.options import Options
from holdtrue.tables import inputs_of
from holdtrue.tables.feeds.aside import Aside
from holdtrue.tables.feeds.feed import Feed, Message
from holdtrue.tables.feeds.outlets import FileOutlet

SECOND = 1_000_000


class ScriptedFeed(Feed):
    """Like a broker's: it gives again what was not saved. `step` may raise, to stand for a kill."""

    def __init__(self, name, records, size, step):
        self.name, self._records, self._size, self._step = name, records, size, step
        self.given = self.acknowledged = 0

    def receive(self, seconds, paused=()):
        self._step()
        records = [] if paused else self._records[self.given : self.given + self._size]
        self.given += len(records)
        self.ended = self.given == len(self._records)
        return [Message(json.dumps(record, default=str).encode(), self.name) for record in records]

    def drained(self):
        return {0: False}

    def position(self):
        return str(self.given).encode()

    def resume(self, position):
        self.given = int(position)

    def acknowledge(self):
        self._step()
        self.acknowledged = self.given

    def close(self):
        pass


def pruning_at_every_step():
    prune = Stage.prune
    return patch.object(Stage, "prune", lambda stage, floor, at_once: prune(stage, floor, at_once=True))


def run_live(rules, data, folder, *, lateness=0, size=1, step=lambda: None, until=None, feeds=None):
    """Append to `folder`/findings.jsonl, and return all that it holds."""
    rules, output = load(rules), folder / "findings.jsonl"
    reference = {source: inputs_of(data[name]) for name, source in rules.sources.items() if not source.timed}
    feeds = [] if feeds is None else feeds
    feeds += [(name, ScriptedFeed(name, data[name], size, step)) for name, s in rules.sources.items() if s.timed]
    setup = Setup(
        rules, reference, Options.checked(compile="never"), Timing(lateness * SECOND, None, 3600 * SECOND), ()
    )
    delivery = Delivery(
        {FINDINGS: FileOutlet(output, afresh=False)},
        lambda finding: next(json_lines([finding], SimpleNamespace(jobs=1))),
        None,
    )
    with ExitStack() as stack:
        state = stack.enter_context(closing(State(folder / "state")))
        run = LiveRun(
            LiveCheck(setup, aside := Aside(print, ())),
            feeds,
            Surroundings(aside, delivery, print, lambda: False),
            state,
        )
        run.restore(accept_changes=False)
        run.run(until)
    return read_findings(output)


def read_findings(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def links_in(findings):
    """Like tests.support.links, of findings as JSON."""
    return [
        (
            f["evidence"]["time"],
            f["subjects"][0],
            tuple((name, b["row"]) for name, b in f["evidence"]["bindings"].items()),
        )
        for f in findings
        if f["kind"] == "violation"
    ]
