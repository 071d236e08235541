"""The smallest sets of requirements in which some member can never be triggered.

The first pass finds one conflict behind each blocked trigger. Any other conflict that blocks the same trigger lacks
a member of that one, so the search goes on with each member left out in turn (Reiter's hitting-set tree).
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.analysis.unknowns import Unknowns
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.prover import Answer, Prover, Refutation, Search

# The tree can be far larger than the list of conflicts. A node's cost grows with the sheet.
_ROWS_SEARCHED_PER_CONFLICT = 2000
_COST_OF_EARLIER_NUMBERS, _SHARE_WITH_EARLIER_NUMBERS = 500, 0.2


class Conflict(Struct, eq=False):
    rows: list[Requirement]
    blocked: dict[Requirement, Refutation]  # the members that cannot be triggered
    minimal: bool  # false if that could not be shown
    also_blocked: list[Requirement] = field(default_factory=list)  # others, which the whole sheet blocks through it


class Conflicts:
    """Finds the conflicts among `rows`, none of which is dead."""

    def __init__(self, prover: Prover, search: Search, rows: Sequence[Requirement], unknowns: Unknowns) -> None:
        self._prover, self._search, self._rows, self._unknowns = prover, search, rows, unknowns
        self._causes: defaultdict[Requirement, list[Conflict]] = defaultdict(list)
        self.found: list[Conflict] = []
        self.capped = False
        self.answers = self._ask(frozenset(), rows)
        for row, (conflict,) in self._causes.items():
            if row not in conflict.rows:
                conflict.also_blocked.append(row)

    def find_more(self, most: int) -> None:
        effort = most * _ROWS_SEARCHED_PER_CONFLICT
        patience = Budget()
        if self._prover.model.reads_earlier_numbers:  # each search is slow, and the other questions need their time
            effort, patience = effort // _COST_OF_EARLIER_NUMBERS, self._prover.budget.part(_SHARE_WITH_EARLIER_NUMBERS)
        seen: set[tuple[frozenset[Requirement], Requirement]] = set()
        queue = deque(self._branches(frozenset(), list(self._causes)))
        while queue:
            if len(self.found) >= most or effort < 0 or patience.spent:
                self.capped = True
                return
            left_out, triggers = queue.popleft()
            triggers = [row for row in triggers if (left_out, row) not in seen]
            seen.update((left_out, row) for row in triggers)
            effort -= len(triggers)
            if unexplained := [row for row in triggers if not self._cause(row, left_out)]:
                effort -= len(self._rows)
                self._ask(left_out, unexplained)
            queue += self._branches(left_out, triggers)

    def _cause(self, trigger: Requirement, left_out: frozenset[Requirement]) -> Conflict | None:
        return next(
            (conflict for conflict in self._causes.get(trigger, ()) if left_out.isdisjoint(conflict.rows)), None
        )

    def _branches(
        self, left_out: frozenset[Requirement], triggers: list[Requirement]
    ) -> Iterator[tuple[frozenset[Requirement], list[Requirement]]]:
        blocked: defaultdict[Conflict, list[Requirement]] = defaultdict(list)
        for row in triggers:
            if conflict := self._cause(row, left_out):
                blocked[conflict].append(row)
        for conflict, rows in blocked.items():
            for member in conflict.rows:
                if others := [row for row in rows if row is not member]:
                    yield left_out | {member}, others

    def _ask(self, left_out: frozenset[Requirement], triggers: Sequence[Requirement]) -> dict[Requirement, Answer]:
        answers = self._search.triggers([row for row in self._rows if row not in left_out], triggers)
        for row, answer in answers.items():
            if isinstance(answer, Undecided):
                self._unknowns.note("conflict", [row], answer)
            elif isinstance(answer, Refutation):
                self._causes[row].append(self._within(row, answer))
        return answers

    def _within(self, trigger: Requirement, refutation: Refutation) -> Conflict:
        """The refutation is minimal for its trigger, but a part of it may block another."""
        members = {trigger, *refutation.rows}
        for known in self.found:
            if members.issuperset(known.rows):
                return known
        search = Search(self._prover)
        conflict = Conflict([row for row in self._rows if row in members], {trigger: refutation}, minimal=True)
        for member in conflict.rows:
            fewer = [row for row in conflict.rows if row is not member]
            answers = search.triggers(fewer, fewer) if len(fewer) > 1 else {}
            if blocked := _refuted(answers):
                conflict.rows, conflict.blocked = fewer, blocked
            elif any(isinstance(answer, Undecided) for answer in answers.values()):
                conflict.minimal = False
        unasked = [row for row in conflict.rows if row not in conflict.blocked]
        conflict.blocked |= _refuted(search.triggers(conflict.rows, unasked))
        self.found.append(conflict)
        return conflict


def _refuted(answers: dict[Requirement, Answer]) -> dict[Requirement, Refutation]:
    return {row: answer for row, answer in answers.items() if isinstance(answer, Refutation)}
