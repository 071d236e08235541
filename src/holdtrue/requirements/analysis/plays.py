"""How the plant beats any controller, step by step. A play is shown only if the monitor agrees with it."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, product
from typing import Any

import numpy as np

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.analysis.scale import Scale
from holdtrue.requirements.automata.by_age import latches_by_age
from holdtrue.requirements.automata.circuit import OFF
from holdtrue.requirements.automata.model import Model
from holdtrue.requirements.language.formulas import Value
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.solving.diagrams import within_memory
from holdtrue.requirements.solving.game import Move, lost_in_cycles
from holdtrue.requirements.traces.following import Follower
from holdtrue.requirements.traces.waves import Wave

_MOST_AGES = 100
_MOST_LAST_MOVES = 256


def play_against(
    sheet: Sheet, rows: Sequence[Requirement], assumed: Sequence[Requirement], budget: Budget
) -> dict[str, Any] | None:
    """Return None if the plant cannot win in a number of steps that can be shown.

    Long steps, and counters that lose overlapping activations, are quick but can tell a false story. Then each cycle
    and each activation is followed.
    """
    for in_cycles, exactly in ((False, False), (False, True), (True, False)):
        scale = Scale(sheet, [*rows, *assumed], in_cycles=in_cycles)
        shown, promised = ([scale.shown[row] for row in part] for part in (rows, assumed))
        with suppress(Undecided), within_memory():
            model = Model(scale.sheet, leaps=False)
            coarse = [row for row in shown if model[row].lost != OFF and latches_by_age(row) <= _MOST_AGES]
            if (exactly and not coarse) or (in_cycles and Scale(sheet, [*rows, *assumed]).cycles == 1):
                continue
            for row in coarse if exactly else ():
                model.refine([row])
            if (game := lost_in_cycles(model, shown, promised, budget)) and game.has_play:
                moves = list(game.play())
                if is_true_play(sheet, [*rows, *assumed], moves, scale.cycles):
                    return {**scale.as_evidence(), "moves": list(_stretches(moves)), "replayed": True}
    return None


def is_true_play(sheet: Sheet, rows: Sequence[Requirement], moves: Sequence[Move], cycles: int) -> bool:
    """Tell whether no row fails before the last step, and some row fails on it, whatever the outputs are."""
    *earlier, last = moves
    followers, end = [Follower(row, sheet.semantics, sheet.first_step) for row in rows], len(earlier) * cycles
    if earlier:
        steps, values = np.arange(len(earlier)) * cycles, [move.inputs | (move.outputs or {}) for move in earlier]
        waves = {name: Wave.of(steps, np.array([each[name] for each in values])) for name in values[0]}
        if any(_fails(follower, waves, end) for follower in followers):
            return False
    outputs = list(dict.fromkeys(name for row in rows for name in row.signals if name not in last.inputs))
    for chosen in _last_moves(sheet, outputs, [last.inputs, *(move.outputs or {} for move in earlier[-1:])]):
        waves = {name: Wave(np.array([end]), np.array([value])) for name, value in (last.inputs | chosen).items()}
        if not any(_fails(follower.fork(), waves, end + 1) for follower in followers):
            return False
    return True


def _fails(follower: Follower, waves: Mapping[str, Wave], end: int) -> bool:
    return bool(len(follower.advance(waves, end)[0].firsts))


def _last_moves(sheet: Sheet, outputs: list[str], seen: list[dict[str, Value]]) -> Iterator[dict[str, Value]]:
    """Yield all the outputs that the formulas can tell apart, or a sample if they are many, or take part in sums."""
    numbers = [value for values in seen for value in values.values() if not isinstance(value, bool | str)]
    options = [
        list(dict.fromkeys([*signal.values, *filter(signal.admits, numbers if signal.type != "bool" else ())]))
        for signal in map(sheet.signals.__getitem__, outputs)
    ]
    choices: Iterable[Sequence[Value]] = product(*options)
    if math.prod(map(len, options)) > _MOST_LAST_MOVES:
        draw = random.Random(0).choice
        choices = (list(map(draw, options)) for _ in range(_MOST_LAST_MOVES))
    return (dict(zip(outputs, choice, strict=True)) for choice in choices)


def _stretches(moves: Iterable[Move]) -> Iterator[dict[str, Any]]:
    step = 0
    for move, alike in groupby(moves):
        first, step = step + 1, step + len(list(alike))
        yield {"first_step": first, "last_step": step, "inputs": move.inputs, "outputs": move.outputs}
