"""Can a goal be met in a run that satisfies some requirements, and all the assumptions?

A SAT solver looks for short runs of the whole set. Where it finds none, it names a few requirements as the cause,
and decision diagrams decide those few exactly. If they do allow a run, the search goes deeper.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import TypeAlias

from msgspec import Struct

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.circuit import OFF
from holdtrue.requirements.automata.model import Goal, Model, triggering
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.fixpoints import run_exists
from holdtrue.requirements.solving.groups import groups
from holdtrue.requirements.solving.lasso import Lasso, Run
from holdtrue.requirements.solving.unrolling import Unrolling

_FIRST_DEPTH = 4
_DEPTH_FOR_NUMBERS = 16  # with previous numbers, a longer search is cheaper than a proof up to here
_FEW = 4  # so many rows without timers go to the diagrams at once
_FEW_COUNTERS = 2
_SECONDS_PER_DEPTH = 0.25
_SECONDS_BEFORE_Z3 = 0.5
_ATTEMPTS = 5


class Refutation(Struct, frozen=True):
    """No run that satisfies these rows meets the goal."""

    rows: tuple[Requirement, ...]


Answer: TypeAlias = Run | Refutation | Undecided
ANY_RUN = triggering()


class Prover:
    def __init__(self, model: Model, budget: Budget) -> None:
        self.model = model
        self.budget = budget
        self.refuted: dict[Goal, list[Refutation]] = {}  # only what took a proof about previous numbers
        self._assumed_about: defaultdict[str, list[Requirement]] = defaultdict(list)
        for group in groups(model.sheet.assumptions, lambda row: row.signals):
            self._assumed_about |= {signal: group for row in group for signal in row.signals}

    def within(self, budget: Budget) -> Prover:
        other = copy(self)
        other.budget = budget
        return other

    def refuted_before(self, rows: Sequence[Requirement], goals: Iterable[Goal]) -> dict[Goal, Refutation]:
        members = set(rows) if self.refuted else set()
        known = ((goal, each) for goal in goals for key in (goal, ANY_RUN) for each in self.refuted.get(key, ()))
        return {goal: refutation for goal, refutation in known if members.issuperset(refutation.rows)}

    def assumptions_for(self, rows: Iterable[Requirement]) -> list[Requirement]:
        """The others cannot matter, given that they can be satisfied at all."""
        signals = (signal for row in rows for signal in row.signals) if self._assumed_about else ()
        return list(dict.fromkeys(assumed for signal in signals for assumed in self._assumed_about[signal]))

    def possible(self, rows: Sequence[Requirement], goal: Goal) -> bool:
        """Answer one question about a few rows."""
        obeyed = [*rows, *self.assumptions_for((*rows, *goal.rows))]
        model, involved = self.model, [*obeyed, *goal.rows]
        if not model.opaque_terms(involved):
            if len(obeyed) <= _FEW and not any(row.timed or row.earlier_numbers for row in involved):
                return run_exists(model, model.automata(obeyed), model.target(goal), self.budget, surely=True)
            if model.arithmetic.bounds:  # where the diagrams settle at all, they are quicker than Z3
                with suppress(Undecided):
                    return _is_possible(model, obeyed, goal, self.budget.part(most_seconds=_SECONDS_BEFORE_Z3))
        answer = Search(self).answers(rows, [goal])[goal]
        if isinstance(answer, Undecided):
            raise answer
        return isinstance(answer, Run)


class Search:
    """For many questions about much the same rows: it keeps its solvers, and what they have learnt."""

    def __init__(self, prover: Prover, *, all_assumptions: bool = False) -> None:
        """Assumptions about other signals change no answer, but a run that is to be shown must keep them too."""
        self._always = prover.model.sheet.assumptions if all_assumptions else ()
        self._prover = prover
        self._model, self._budget = prover.model, prover.budget
        self._lassos: dict[int, Lasso] = {}
        self._lasting: defaultdict[int, list[set[Requirement]]] = defaultdict(list)  # for so many steps, at least

    def answers(self, rows: Sequence[Requirement], goals: Sequence[Goal]) -> dict[Goal, Answer]:
        watched = [row for goal in goals for row in goal.rows]
        obeyed = list(dict.fromkeys([*rows, *self._prover.assumptions_for([*rows, *watched]), *self._always]))
        answers: dict[Goal, Answer] = {**self._prover.refuted_before(obeyed, goals)}
        depth = _FIRST_DEPTH
        while open_goals := [goal for goal in goals if goal not in answers]:
            try:
                for goal, answer in self._answers_at(depth, obeyed, open_goals):
                    answers[goal] = answer
            except Undecided as undecided:
                answers = dict.fromkeys(open_goals, undecided) | answers
            depth *= 2
        return {goal: answers[goal] for goal in goals}

    def triggers(self, rows: Sequence[Requirement], asked: Sequence[Requirement]) -> dict[Requirement, Answer]:
        answers = self.answers(rows, [triggering(row) for row in asked])
        return dict(zip(asked, answers.values(), strict=True))

    def _answers_at(self, depth: int, rows: list[Requirement], goals: list[Goal]) -> Iterator[tuple[Goal, Answer]]:
        """Leave out the goals that need a longer run."""
        if depth not in self._lassos:
            self._lassos[depth] = Lasso(self._model, depth, self._budget)
        lasso = self._lassos[depth]
        obeying = {lasso.obeying(self._model[row]): row for row in rows}
        targets = {goal: self._model.target(goal) for goal in goals}
        reaching = {goal: lasso.reaching(target) for goal, target in targets.items()}
        batch = goals
        while batch:
            assumed = [*obeying, *(reaching[goal] for goal in batch)]
            found = lasso.attempt(assumed) if len(batch) > 1 else lasso.solve(assumed)
            run = _run_of(lasso) if found else None
            if found is None or (isinstance(run, Undecided) and len(batch) > 1):
                batch = batch[: len(batch) // 2]
            elif isinstance(run, Undecided):
                del reaching[batch[0]]
                yield batch[0], run
                batch = []
            elif run:
                for goal in {*batch, *(goal for goal in reaching if run.meets(targets[goal]))}:
                    del reaching[goal]
                    yield goal, run
                batch = []
            else:
                blamed = lasso.blamed()
                culprits = [goal for goal in batch if reaching[goal] in blamed]
                if len({reaching[goal] for goal in culprits}) > 1:  # not all in one run: the others get their turn
                    batch = _without(batch, culprits[1:])
                    continue
                suspects = [row for switch, row in obeying.items() if switch in blamed]
                for goal in culprits or batch:
                    del reaching[goal]
                    if answer := self._refutation(suspects, goal, depth):
                        yield goal, answer
                batch = _without(batch, culprits or batch)
            batch = batch or list(reaching)

    def _refutation(self, suspects: list[Requirement], goal: Goal, depth: int) -> Refutation | Undecided | None:
        """The suspects allow no run of this depth. Return None if they may allow a longer one."""
        if not self._model.reads_earlier_numbers:
            return self._proof(suspects, goal, depth)
        if known := self._prover.refuted_before(suspects, [goal]):
            return known[goal]
        answer: Refutation | Undecided | None
        try:
            is_costly = _read_earlier_numbers([*suspects, *goal.rows])
            if is_costly and (answer := self._failing_from_the_start(suspects, depth)):
                goal = ANY_RUN
            else:
                answer = None if is_costly and depth < _DEPTH_FOR_NUMBERS else self._proof(suspects, goal, depth)
        except Undecided as undecided:
            return undecided
        if isinstance(answer, Refutation):
            self._prover.refuted.setdefault(goal, []).append(answer)
        return answer

    def _proof(self, suspects: list[Requirement], goal: Goal, depth: int) -> Refutation | Undecided | None:
        budget = self._budget
        try:
            rows = self._cause(suspects, goal, depth)
            if rows is None or self._finds_longer_run(rows, goal, depth):
                return None
            if self._counters(rows, goal) > _FEW_COUNTERS or _read_earlier_numbers([*rows, *goal.rows]):
                # These proofs may take for ever, so they take turns with the search for a longer run.
                turn = depth * _SECONDS_PER_DEPTH
                if self._is_roughly_impossible(rows, goal, self._budget.part(most_seconds=turn)):
                    return Refutation(tuple(rows))
                budget = self._budget.part(most_seconds=turn)
            if _is_possible(self._model, rows, goal, budget):
                return None
        except Undecided as undecided:
            return None if budget.spent and not self._budget.spent else undecided
        return Refutation(tuple(rows))

    def _is_roughly_impossible(self, rows: list[Requirement], goal: Goal, budget: Budget) -> bool:
        with suppress(Undecided):
            for rough in self._model.rough_models([*rows, *goal.rows]):
                if not run_exists(rough, rough.automata(rows), rough.target(goal), budget, surely=False):
                    return True
        return False

    def _counters(self, rows: list[Requirement], goal: Goal) -> int:
        return sum(len(self._model[row].counters) for row in {*rows, *goal.rows})

    def _failing_from_the_start(self, rows: list[Requirement], depth: int) -> Refutation | None:
        """Return some rows that no run keeps even for so many steps. That needs no fixpoint, and blocks every goal."""
        if any(members.issuperset(rows) for members in self._lasting[depth]):
            return None
        unrolling, switches = Unrolling(self._model, depth, self._budget), {}
        for row, automaton in zip(rows, self._model.automata(rows), strict=True):
            switches[switch := unrolling.fresh()] = row
            for literal in unrolling.steps(self._model.circuit.all(automaton.ok, automaton.may_leap))[:depth]:
                unrolling.add((-switch, literal))
        if unrolling.solve(list(switches)):
            self._lasting[depth].append(set(rows))
            return None
        return Refutation(tuple(map(switches.__getitem__, unrolling.minimal([], list(switches)))))

    def _cause(self, suspects: list[Requirement], goal: Goal, depth: int) -> list[Requirement] | None:
        """Return None if an automaton has since been refined, and now allows a run."""
        lasso = Lasso(self._model, depth, self._budget)
        obeying = {lasso.obeying(self._model[row]): row for row in suspects}
        reaching = lasso.reaching(self._model.target(goal))
        if lasso.solve([reaching, *obeying]):
            return None
        return [obeying[switch] for switch in lasso.minimal([reaching], list(obeying))]

    def _finds_longer_run(self, rows: list[Requirement], goal: Goal, depth: int) -> bool:
        """Diagrams grow fast with the number of counters, so with many it pays to look deeper first."""
        if self._counters(rows, goal) <= _FEW_COUNTERS:
            return False
        for factor in (2, 4):
            lasso = Lasso(self._model, depth * factor, self._budget)
            assumed = [lasso.reaching(self._model.target(goal)), *map(lasso.obeying, self._model.automata(rows))]
            if any(lasso.attempt(assumed) for _ in range(_ATTEMPTS)):
                return True
        return False


def _is_possible(model: Model, rows: list[Requirement], goal: Goal, budget: Budget) -> bool:
    while run_exists(model, model.automata(rows), target := model.target(goal), budget, surely=False):
        if target.surely == target.possibly and all(model[row].lost == OFF for row in rows):
            return True
        if run_exists(model, model.automata(rows), target, budget, surely=True):
            return True
        model.refine([*rows, *goal.rows])
    return False


def _run_of(lasso: Lasso) -> Run | Undecided:
    try:
        return lasso.run()
    except Undecided as undecided:
        return undecided


def _read_earlier_numbers(rows: Iterable[Requirement]) -> bool:
    return any(row.earlier_numbers for row in rows)


def _without(goals: list[Goal], dropped: list[Goal]) -> list[Goal]:
    gone = set(dropped)
    return [goal for goal in goals if goal not in gone]
