"""The questions that were given up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from holdtrue.core import Finding, Undecided
from holdtrue.requirements.language.sheet import Requirement

_QUESTIONS = {
    "dead": "are dead",
    "conflict": "are in a conflict, or in more than are listed",
    "clash": "clash",
    "trivial": "are trivial",
    "redundant": "are redundant",
    "vacuous": "are vacuous",
    "unrealizable": "are realizable",
    "pairs": "are consistent in pairs",
    "anything": "hold",
}


class Unknowns:
    def __init__(self) -> None:
        self._rows: defaultdict[tuple[str, str], dict[Requirement, None]] = defaultdict(dict)

    def note(self, question: str, rows: Iterable[Requirement], reason: Undecided) -> None:
        self._rows[question, str(reason)] |= dict.fromkeys(rows)

    @contextmanager
    def about(self, question: str, rows: Iterable[Requirement]) -> Iterator[None]:
        try:
            yield
        except Undecided as reason:
            self.note(question, rows, reason)

    def findings(self) -> Iterator[Finding]:
        for (question, reason), rows in self._rows.items():
            if rows:
                message = f"it is not known whether these {_QUESTIONS[question]}: {reason}"
                evidence = {"question": question, "reason": reason}
                yield Finding("unknown", tuple(row.id for row in rows), message, next(iter(rows)).location, evidence)
