"""Rough time against counted cycles, with timers long enough for several clocks."""

import re

from hypothesis import given
from hypothesis import strategies as st

from holdtrue.core.budget import Budget
from holdtrue.requirements.automata.circuit import OFF, ON
from holdtrue.requirements.automata.model import Goal, Model
from holdtrue.requirements.solving.fixpoints import run_exists
from holdtrue.requirements.solving.game import Game
from tests.requirements.reference import signals_of
from tests.requirements.sheets import FEWER, random_row, sheet_of


@st.composite
def models(draw):
    random = draw(st.randoms(use_true_random=True))
    leaves = ["a", "b", "c", "rise(a)", "rise(b)"]
    lengths = [random.randint(1, longest) for longest in (4, 9, 20)]
    rows = [random_row(random, f"R{number}", leaves, timers=True) for number in range(random.randint(2, 3))]
    for row in rows:
        for name, cell in row.items():
            row[name] = re.sub(r"(?<=cycles=)\d", lambda short: str(lengths[int(short[0]) - 1]), cell)
    sheet = sheet_of(rows, semantics=random.choice(["default", "handover", "strong"]), inputs=signals_of(rows)[:1])
    return Model(sheet, leaps=False), Model(sheet, leaps=False, precision=random.randint(1, 4))


@FEWER
@given(models())
def test_rough_time_allows_every_real_run(pair):
    exact, rough = pair
    rows = exact.sheet.requirements
    for goal in (Goal(event, (rows[0],)) for event in ("trigger", "final", "violation")):
        obeyed = rows[1:] if goal.event == "violation" else rows
        if run_exists(exact, exact.automata(obeyed), exact.target(goal), Budget(), surely=False):
            assert run_exists(rough, rough.automata(obeyed), rough.target(goal), Budget(), surely=False)


@FEWER
@given(models())
def test_rough_time_favours_the_side_that_makes_its_choices(pair):
    def lost(model, surely):
        return Game(model, rows, assumed, Budget(), surely=surely).lost

    exact, rough = pair
    first, *rows = exact.sheet.requirements
    can_be_assumed = (exact[first].lost, exact[first].fair) == (OFF, ON)
    rows, assumed = (rows, [first]) if can_be_assumed else ([first, *rows], [])
    assert (
        lost(rough, surely=False) <= lost(exact, surely=False) <= lost(exact, surely=True) <= lost(rough, surely=True)
    )
