"""Questions about one or two requirements. The samples answer most; the rest go to the prover."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

from holdtrue.requirements.analysis.unknowns import Unknowns
from holdtrue.requirements.automata.model import Goal, triggering
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.diagrams import Diagrams, overlap, within_memory
from holdtrue.requirements.solving.prover import Prover
from holdtrue.requirements.solving.samples import Samples

Pair: TypeAlias = tuple[Requirement, Requirement]


class SmallQuestions:
    def __init__(self, prover: Prover, unknowns: Unknowns) -> None:
        self._prover, self._possible, self._unknowns = prover, prover.possible, unknowns
        self._samples = Samples(prover.model)

    def is_dead(self, row: Requirement) -> bool:
        return not (self._samples.trigger(row) or self._possible([row], triggering(row)))

    def is_trivial(self, row: Requirement) -> bool:
        return not (self._samples.violate(row) or self._possible([], Goal("violation", (row,))))

    def are_consistent(self, one: Requirement, other: Requirement) -> bool:
        """Tell whether each can be triggered while both hold."""
        return all(
            self._samples.trigger_under(row, partner) or self._possible([one, other], triggering(row))
            for row, partner in ((one, other), (other, one))
        )

    def clashes(self, rows: Sequence[Requirement]) -> Iterator[Pair]:
        return self._those("clash", self._clash, self._samples.never_together(rows), rows)

    def implications(self, stronger: Sequence[Requirement], weaker: Iterable[Requirement]) -> Iterator[Pair]:
        candidates = set(weaker)
        suspects = self._samples.never_apart(stronger)
        return self._those("redundant", self._implies, (pair for pair in suspects if pair[1] in candidates), stronger)

    def _those(
        self,
        question: str,
        test: Callable[[Requirement, Requirement], bool],
        pairs: Iterable[Pair],
        rows: Sequence[Requirement],
    ) -> Iterator[Pair]:
        with self._unknowns.about(question, rows):
            for pair in pairs:
                self._prover.budget.check()
                with self._unknowns.about(question, pair):
                    if test(*pair):
                        yield pair

    def _implies(self, stronger: Requirement, weaker: Requirement) -> bool:
        return not self._possible([stronger], Goal("violation", (weaker,)))

    def _clash(self, one: Requirement, other: Requirement) -> bool:
        model, both = self._prover.model, triggering(one, other)
        with within_memory():
            if not overlap(self._triggers[model[one].trigger], self._triggers[model[other].trigger]):
                return False
        return (
            not self._possible([one, other], both)
            and self._possible([one], both)
            and self._possible([other], both)
            and self.are_consistent(one, other)
        )

    @cached_property
    def _triggers(self) -> Diagrams:
        """Triggers that exclude each other, such as two modes, are too many to ask the prover about each pair."""
        model = self._prover.model
        triggers = [model[row].trigger for row in model.sheet.requirements]
        return Diagrams(model.circuit, triggers, self._prover.budget, held_low=model.leap)
