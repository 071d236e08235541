"""Which descriptors an event matches, and which events there are to try."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from holdtrue.reach.charts.chart import ANY_EVENT


def descriptors_of(event: str) -> Iterator[str]:
    """Yield each descriptor that matches the event, the most specific first."""
    yield event
    while event:
        yield f"{event}.*"
        event = event.rpartition(".")[0]
    yield ANY_EVENT


def representative(descriptor: str, descriptors: Collection[str]) -> str:
    """Name an event that matches the descriptor and no more specific one. It stands for all that do so."""
    stem = descriptor.removesuffix(".*")
    return descriptor if stem in descriptors else stem
