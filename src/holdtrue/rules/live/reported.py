"""The links that have been reported, so that an engine that is built again does not report them twice."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from holdtrue.core import Finding
from holdtrue.tables import Array, to_micros

LinkKey: TypeAlias = tuple[str, tuple[tuple[str, str, int], ...]]  # the rule; each variable with its source and row


def _of_first_copies(key: LinkKey) -> LinkKey:
    return key[0], tuple((name, source, place & 0xFFFFFFFF) for name, source, place in key[1])


class Reported:
    def __init__(self, timed: Collection[str]) -> None:
        self._timed = timed  # sources
        self.links: set[LinkKey] = set()
        # A link without a timed record is reported each time that it returns. These are the latest instants.
        self.returns: dict[LinkKey, int] = {}
        self._alike: dict[tuple[str, int], dict[int, int]] = {}  # by source and checksum: each row's turn
        self.copies_share_a_link = False  # as they did in a state of format 1
        self.inherited: list[LinkKey] = []  # the links of such copies, until they are saved

    def _place(self, binding: Mapping[str, Any]) -> int:
        """Reference data may change between runs, so its records are known by their content, and copies by turn."""
        if binding["source"] in self._timed:
            return int(binding["row"])
        checksum = zlib.crc32(ascii(binding["record"]).encode())
        turns = self._alike.setdefault((binding["source"], checksum), {})
        return turns.setdefault(binding["row"], len(turns)) << 32 | checksum

    def key(self, finding: Finding) -> LinkKey:
        places = [(name, each["source"], self._place(each)) for name, each in finding.evidence["bindings"].items()]
        for name, value in finding.evidence.get("keys", {}).items():
            places.append((name, "", int.from_bytes(hashlib.blake2b(ascii(value).encode(), digest_size=7).digest())))
        return finding.subjects[0], tuple(places)

    def admit(self, finding: Finding, *, resuming: bool) -> bool:
        """Return whether the violation is new, and remember it."""
        key = self.key(finding)
        if resuming and self.copies_share_a_link and key not in self.links and _of_first_copies(key) in self.links:
            self.links.add(key)
            self.inherited.append(key)
        if any(source in self._timed for _, source, _ in key[1]):
            is_new = key not in self.links
            self.links.add(key)
            return is_new
        time = to_micros(moment) if (moment := finding.evidence["time"]) else 0
        if (resuming and key in self.links) or time <= self.returns.get(key, time - 1):
            return False
        self.returns[key] = time
        return True

    def returns_since(self, floor: int) -> dict[LinkKey, int]:
        """The instant just before the floor counts too: if it was the last, a later run ends there again."""
        return {key: time for key, time in self.returns.items() if time >= floor - 1}

    def forget(self, dropped: Mapping[str, Array], floor: int) -> None:
        """Those rows are gone, and no instant before `floor` will be checked again."""
        self.returns = self.returns_since(floor)
        if self.links:
            gone = {source: set(rows.tolist()) for source, rows in dropped.items()}
            self.links = {key for key in self.links if not any(row in gone.get(s, ()) for _, s, row in key[1])}
