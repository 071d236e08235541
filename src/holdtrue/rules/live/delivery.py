"""Findings and the messages set aside, on their way to the outlets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from holdtrue.core import Finding
from holdtrue.rules.live.state import Parcel
from holdtrue.tables import Cause, Message, Outlet

FINDINGS, SKIPPED, LATE = "findings", "skipped", "late"
_OUTLET_OF = {"bad": SKIPPED, "late": LATE, "ahead": LATE}


class Delivery:
    """At most `limit` violations of each rule are sent."""

    def __init__(self, outlets: Mapping[str, Outlet], encode: Callable[[Finding], bytes], limit: int | None) -> None:
        self._outlets, self._encode, self._limit = outlets, encode, limit
        self._shown: Counter[tuple[str, ...]] = Counter()
        self._headers: dict[str, bytes] = {}  # by outlet, the last one written

    def pack(self, findings: Iterable[Finding], aside: Iterable[tuple[Cause, Message]] = ()) -> dict[str, Parcel]:
        items: dict[str, list[bytes]] = {name: [] for name in self._outlets}
        items[FINDINGS] = [self._encode(finding) for finding in findings if self._is_shown(finding)]
        for cause, message in aside:
            if (lines := items.get(name := _OUTLET_OF[cause])) is not None:
                is_empty = not lines and self._outlets[name].mark() == 0
                if message.header and (is_empty or message.header != self._headers.get(name)):
                    self._headers[name] = message.header
                    lines.append(message.header + b"\n")
                lines.append((message.payload if message.header else message.payload.replace(b"\n", b" ")) + b"\n")
        return {name: Parcel(lines, self._outlets[name].mark()) for name, lines in items.items() if lines}

    def send(self, parcels: Mapping[str, Parcel]) -> None:
        for name, outlet in self._outlets.items():
            outlet.keep_alive()
            if name in parcels:
                outlet.send(parcels[name].items)

    def send_again(self, parcels: Mapping[str, Parcel]) -> list[str]:
        """Return the outlets that there are for them."""
        names = [name for name in parcels if name in self._outlets]
        for name in names:
            self._outlets[name].send_again(*parcels[name])
        return names

    def _is_shown(self, finding: Finding) -> bool:
        self._shown[finding.subjects] += finding.kind == "violation"
        return self._limit is None or finding.kind != "violation" or self._shown[finding.subjects] <= self._limit
