"""Small sets of requirements that the plant can make any controller break."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from holdtrue.core._budget import Undecided
from holdtrue.requirements._analysis.doubts import Doubts
from holdtrue.requirements._language.sheet import Requirement
from holdtrue.requirements._solving.diagrams import within_memory
from holdtrue.requirements._solving.game import Game, lost_game
from holdtrue.requirements._solving.groups import groups
from holdtrue.requirements._solving.prover import Prover


class Realizability:
    def __init__(self, prover: Prover, doubts: Doubts) -> None:
        self._prover, self._doubts = prover, doubts
        self._sheet = prover.model.sheet

    def lost_games(self, suspects: Iterable[Sequence[Requirement]]) -> Iterator[Game]:
        """Minimal sets with no member in common. The `suspects` are tried first, as they are small and likely."""
        remaining = dict.fromkeys(self._sheet.requirements)
        for rows in suspects:
            if all(row in remaining for row in rows) and (game := self._surely_lost(rows)):
                yield (game := self._smallest(game))
                remaining = {row: None for row in remaining if row not in game.rows}
        pending = self._independent(list(remaining))
        while pending:
            rows = pending.pop(0)
            with self._doubts.about("unrealizable", rows):
                if game := self._lost(rows):
                    yield (game := self._smallest(game))
                    pending += self._independent([row for row in rows if row not in game.rows])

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

    def _lost(self, rows: Sequence[Requirement]) -> Game | None:
        return lost_game(self._prover.model, rows, self._prover.assumptions_for(rows), self._prover.budget)

    def _surely_lost(self, rows: Sequence[Requirement]) -> Game | None:
        with suppress(Undecided):
            return self._lost(rows)
        return None

    def _smallest(self, game: Game) -> Game:
        """Leave out ever smaller parts, down to single rows."""
        size = len(game.rows)
        while size > 1:
            size = (size + 1) // 2
            rows = game.rows
            for start in range(0, len(rows), size):
                fewer = [row for row in game.rows if row not in rows[start : start + size]]
                game = (self._surely_lost(fewer) if fewer else None) or game
        return game


def play_of(game: Game) -> list[dict[str, Any]] | None:
    """None if the budget does not reach."""
    stretches, step = [], 0
    with suppress(Undecided), within_memory():
        for move, alike in groupby(game.play()):
            first, step = step + 1, step + len(list(alike))
            stretches.append({"first_step": first, "last_step": step, "inputs": move.inputs, "outputs": move.outputs})
        return stretches
    return None
