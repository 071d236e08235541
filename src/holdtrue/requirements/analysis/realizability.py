"""Small sets of requirements that the plant can make any controller break."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from holdtrue.core import Undecided
from holdtrue.requirements.analysis.scale import Scale
from holdtrue.requirements.analysis.unknowns import Unknowns
from holdtrue.requirements.automata.model import Model
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.diagrams import within_memory
from holdtrue.requirements.solving.game import Game, Move, lost_game, lost_in_cycles
from holdtrue.requirements.solving.groups import groups
from holdtrue.requirements.solving.prover import Prover

_SHARE_FOR_A_GUESS = 0.25  # of the time left, for a game on which no verdict depends
_SECONDS_FOR_A_PLAY = 5


@dataclass(frozen=True, slots=True)
class Defeat:
    rows: Sequence[Requirement]
    assumed: Sequence[Requirement]
    minimal: bool  # false if that could not be shown
    play: dict[str, Any] | None


class Realizability:
    def __init__(self, prover: Prover, unknowns: Unknowns) -> None:
        self._prover, self._unknowns = prover, unknowns
        self._sheet = prover.model.sheet

    def defeats(self, suspects: Iterable[Sequence[Requirement]]) -> Iterator[Defeat]:
        """Minimal sets with no member in common. The `suspects` are tried first, as they are small and likely."""
        remaining = dict.fromkeys(self._sheet.requirements)
        for rows in suspects:
            with suppress(Undecided):
                if all(row in remaining for row in rows) and (game := self._lost(rows, _SHARE_FOR_A_GUESS)):
                    yield (defeat := self._smallest(game))
                    remaining = {row: None for row in remaining if row not in defeat.rows}
        pending = self._independent(list(remaining))
        while pending:
            rows = pending.pop(0)
            with self._unknowns.about("unrealizable", rows):
                if game := self._lost(rows):
                    yield (defeat := self._smallest(game))
                    pending += self._independent([row for row in rows if row not in defeat.rows])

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

    def _lost(self, rows: Sequence[Requirement], share: float = 1) -> Game | None:
        prover = self._prover
        return lost_game(prover.model, rows, prover.assumptions_for(rows), prover.budget.part(share))

    def _smallest(self, game: Game) -> Defeat:
        """Leave out ever smaller parts, down to single rows."""
        size, minimal = len(game.rows), True
        while size > 1:
            size = (size + 1) // 2
            rows, minimal = game.rows, True
            for start in range(0, len(rows), size):
                fewer = [row for row in game.rows if row not in rows[start : start + size]]
                try:
                    game = (self._lost(fewer, _SHARE_FOR_A_GUESS) if fewer else None) or game
                except Undecided:
                    minimal = False
        return Defeat(game.rows, game.assumed, minimal, self._play(game))

    def _play(self, game: Game) -> dict[str, Any] | None:
        """None if the plant cannot win in a number of steps that can be shown."""
        scale = Scale(self._sheet, [*game.rows, *game.assumed])
        rows, assumed = ([scale.shown[row] for row in part] for part in (game.rows, game.assumed))
        with suppress(Undecided), within_memory():
            model, budget = (
                Model(scale.sheet, leaps=False),
                self._prover.budget.part(_SHARE_FOR_A_GUESS, most_seconds=_SECONDS_FOR_A_PLAY),
            )
            if (shown := lost_in_cycles(model, rows, assumed, budget)) and shown.has_play:
                return {**scale.as_evidence(), "moves": list(_stretches(shown.play()))}
        return None


def _stretches(moves: Iterable[Move]) -> Iterator[dict[str, Any]]:
    step = 0
    for move, alike in groupby(moves):
        first, step = step + 1, step + len(list(alike))
        yield {"first_step": first, "last_step": step, "inputs": move.inputs, "outputs": move.outputs}
