"""`--metrics`: Prometheus counters, on loopback."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from holdtrue.core import UsageError
from holdtrue.rules.live.session import LiveCheck
from holdtrue.tables import Aside, Cause, Losses

_REFRESH = 0.2  # seconds
_ASIDE: dict[Cause, str] = {
    "late": "Records that came after their instant was closed.",
    "ahead": "Records set aside for a time far in the future.",
    "bad": "Malformed and oversized messages.",
}


class Metrics(Collector):
    """The server's threads see only finished readings, and never the engine."""

    def __init__(self, port: int, aside: Aside) -> None:
        self._aside, self._next_reading = aside, 0.0
        self._reading: list[Metric] = []
        self._horizon: int | None = None
        registry = CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = start_http_server(port, "127.0.0.1", registry)
        except OSError as error:
            raise UsageError(f"cannot serve the metrics on port {port}: {error.strerror}") from None
        self.address = f"http://127.0.0.1:{self._server.server_port}/metrics"

    def observe(self, sessions: Sequence[LiveCheck]) -> None:
        if time.monotonic() >= self._next_reading:
            self._next_reading = time.monotonic() + _REFRESH
            self._reading = list(self._read(sessions))
            self._horizon = min((h for s in sessions if (h := s.orderer.horizon) is not None), default=None)

    def collect(self) -> Iterator[Metric]:
        yield from self._reading
        if self._horizon is not None:  # worked out now, so that it grows while the check is held up
            text = "How far the last closed instant lies behind the wall clock."
            yield GaugeMetricFamily("holdtrue_lag_seconds", text, time.time() - self._horizon / 1e6)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _read(self, sessions: Sequence[LiveCheck]) -> Iterator[Metric]:
        records, violations, unknown, sizes = (Counter[tuple[str, ...]]() for _ in range(4))
        for session in sessions:
            records.update(
                {(s.name,): r.statistics.records for s, r in session.stage.checker.readers.items() if s.timed}
            )
            sizes.update(session.stage.window_sizes())
            for rule in session.stage.engine.rules:
                violations[rule.formula.name,] += session.stage.checker.tally(rule).violations
                unknown[rule.formula.name,] |= rule.failure is not None
        yield _family(
            CounterMetricFamily, "records", "Records that were taken, checked or still waiting.", ["source"], records
        )
        for cause, text in _ASIDE.items():
            counts = {source: self._aside.counts[source[0]][cause] for source in records}
            yield _family(CounterMetricFamily, f"{cause}_records", text, ["source"], counts)
        losses = {source: self._aside.losses.get(source[0], Losses()).times for source in records}
        yield _family(CounterMetricFamily, "losses", "Times that a feed lost messages.", ["source"], losses)
        yield _family(CounterMetricFamily, "violations", "Violations found.", ["rule"], violations)
        yield _family(GaugeMetricFamily, "rule_unknown", "1 if the rule is no longer checked.", ["rule"], unknown)
        yield _family(GaugeMetricFamily, "window_rows", "Rows held in a window.", ["rule", "window"], sizes)
        waiting = sum(session.waiting.total() for session in sessions)
        yield GaugeMetricFamily("holdtrue_waiting_records", "Records whose instant is still open.", waiting)


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    labels: list[str],
    values: Mapping[tuple[str, ...], int],
) -> Metric:
    family = kind(f"holdtrue_{name}", text, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family
