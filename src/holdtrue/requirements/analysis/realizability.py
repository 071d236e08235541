"""Small sets of requirements that the plant can make any controller break."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from holdtrue.core import Undecided
from holdtrue.requirements.analysis.plays import play_against
from holdtrue.requirements.analysis.unknowns import Unknowns
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.game import NOT_LINEAR, lost_game, terms_of_outputs
from holdtrue.requirements.solving.groups import groups
from holdtrue.requirements.solving.prover import ANY_RUN, Prover, Refutation, Search

_SHARE_FOR_A_GUESS = 0.25  # of the time left, for a game on which no verdict depends
_SHARE_WITH_EARLIER_NUMBERS = 0.08  # with a bound left out, such a game may never end
_SECONDS_FOR_A_GUESS, _SECONDS_FOR_A_PLAY = 2, 5
_GAMES_PER_SET = 20


class Defeat(Struct, frozen=True):
    rows: Sequence[Requirement]
    assumed: Sequence[Requirement]
    minimal: bool  # false if that could not be shown
    play: dict[str, Any] | None


class Realizability:
    def __init__(self, prover: Prover, unknowns: Unknowns) -> None:
        self._prover, self._unknowns = prover, unknowns
        self._sheet = prover.model.sheet
        self._realizable: list[set[Requirement]] = []
        self.capped = False

    def defeats(self, suspects: Iterable[Sequence[Requirement]]) -> Iterator[Defeat]:
        """Yield minimal sets with no member in common. The `suspects` come first, as they are small and likely."""
        remaining = dict.fromkeys(self._sheet.requirements)
        for rows in suspects:
            with suppress(Undecided):
                if all(row in remaining for row in rows) and (lost := self._lost(rows, _SHARE_FOR_A_GUESS)):
                    yield (defeat := self._smallest(lost))
                    remaining = {row: None for row in remaining if row not in defeat.rows}
        pending = self._independent(list(remaining))
        while pending:
            rows = pending.pop(0)
            try:
                lost = self._lost(rows)
            except Undecided as reason:
                culprits = self._not_linear(rows) if str(reason) == NOT_LINEAR else rows
                self._unknowns.note("unrealizable", culprits, reason)
                pending += self._independent([row for row in rows if row not in culprits])
                continue
            if lost:
                yield (defeat := self._smallest(lost))
                pending += self._independent([row for row in rows if row not in defeat.rows])

    def overlapping(self, known: Sequence[Defeat], most: int) -> Iterator[Defeat]:
        """Yield the other minimal sets. Each lacks a member of any known one, so those are left out in turn."""
        found, seen, effort = list(known), set[frozenset[Requirement]](), max(most, 1) * _GAMES_PER_SET
        pending = self._independent(self._sheet.requirements) if known else []
        while pending:
            if (members := frozenset(rows := pending.pop())) in seen:
                continue
            if len(found) >= max(most, len(known) + 1) or len(seen) >= effort:
                self.capped = True
                return
            seen.add(members)
            defeat = next((each for each in found if members.issuperset(each.rows)), None)
            with self._unknowns.about("unrealizable", rows):
                if defeat is None and (lost := self._lost(rows)):
                    found.append(defeat := self._smallest(lost))
                    yield defeat
            for member in defeat.rows if defeat else ():
                pending += self._independent([row for row in rows if row is not member])

    def _not_linear(self, rows: Sequence[Requirement]) -> Sequence[Requirement]:
        """Return the rows that keep a game from being decided. The others can still be decided among themselves."""
        model = self._prover.model
        of_outputs = [row for row in rows if terms_of_outputs(model, [row])]
        return of_outputs or [row for row in rows if model.opaque_terms([row])] or rows

    def _independent(self, rows: Sequence[Requirement]) -> list[list[Requirement]]:
        """Rows that share only inputs can each have a controller of their own.

        An input that is assumed to respond to outputs links rows just as an output does.
        """
        inputs = self._sheet.inputs or frozenset()
        free = set(inputs)
        for group in groups(self._sheet.assumptions, lambda row: row.signals):
            if not inputs.issuperset(signals := {signal for row in group for signal in row.signals}):
                free -= signals
        linked = groups([*rows, *self._sheet.assumptions], lambda row: set(row.signals) - free)
        return [kept for group in linked if (kept := [row for row in group if not row.assumed])]

    def _lost(self, rows: Sequence[Requirement], share: float = 1) -> Sequence[Requirement] | None:
        """Return some of the rows that no controller keeps, or None if one keeps them all."""
        if any(members.issuperset(rows) for members in self._realizable):
            return None
        model, assumed, budget = self._prover.model, self._prover.assumptions_for(rows), self._prover.budget.part(share)
        involved, lost = [*rows, *assumed], None
        has_inputs = any(name in (self._sheet.inputs or ()) for row in involved for name in row.signals)
        if any(row.earlier_numbers for row in involved) or model.opaque_terms(involved):
            # These games are slow or stay open. But without inputs any run is a controller, and without a run none is.
            part = budget.part(_SHARE_FOR_A_GUESS, most_seconds=_SECONDS_FOR_A_GUESS) if has_inputs else budget
            (answer,) = Search(self._prover.within(part)).answers(rows, [ANY_RUN]).values()
            if isinstance(answer, Refutation):
                return [row for row in rows if row in answer.rows]
            if isinstance(answer, Undecided) and not has_inputs:
                raise answer
            lost = lost_game(model, rows, assumed, budget) if has_inputs else None
        else:
            lost = lost_game(model, rows, assumed, budget)
        self._realizable += [] if lost else [set(rows)]
        return rows if lost else None

    def _smallest(self, lost: Sequence[Requirement]) -> Defeat:
        """Leave out ever smaller parts, down to single rows."""
        size, minimal = len(lost), True
        share = _SHARE_WITH_EARLIER_NUMBERS if any(row.earlier_numbers for row in lost) else _SHARE_FOR_A_GUESS
        while size > 1:
            size = (size + 1) // 2
            rows, minimal = lost, True
            for start in range(0, len(rows), size):
                fewer = [row for row in lost if row not in rows[start : start + size]]
                try:
                    lost = (self._lost(fewer, share) if 0 < len(fewer) < len(lost) else None) or lost
                except Undecided:
                    minimal = False
        assumed = self._prover.assumptions_for(lost)
        budget = self._prover.budget.part(_SHARE_FOR_A_GUESS, most_seconds=_SECONDS_FOR_A_PLAY)
        return Defeat(lost, assumed, minimal, play_against(self._sheet, lost, assumed, budget))
