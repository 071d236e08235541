"""Answers questions: by simplification, from the cache, or with Z3."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from holdtrue.core import Budget, Undecided, Workers
from holdtrue.transform.encoding.logic import FALSE, TRUE, Term
from holdtrue.transform.encoding.smtlib import Script
from holdtrue.transform.models.records import records_of
from holdtrue.transform.verifier import solver
from holdtrue.transform.verifier.background import Background
from holdtrue.transform.verifier.cache import Cache, GivenUp, Settled, digest
from holdtrue.transform.verifier.questions import Question, Witness
from holdtrue.transform.verifier.search import Search
from holdtrue.transform.verifier.witnesses import replayed, tidied

# Proofs are quick, and it is false goals that time out. So a short proof comes first, then small models.
_SHORT_PROOF_SECONDS = 0.2
_SMALL, _LARGEST = 4, 12


@dataclass(frozen=True, slots=True)
class Answer:
    """With neither a witness nor a reason, it is proved that no model shows what was asked."""

    by: Literal["simplifier", "cache", "solver", "trace", "nothing"]
    witness: Witness | None = None
    reason: str | None = None

    @property
    def verdict(self) -> Literal["verified", "refuted", "unknown"]:
        return "refuted" if self.witness else "unknown" if self.reason else "verified"


class Prover:
    def __init__(self, background: Background, cache: Cache, workers: Workers, seconds: float, inputs_key: str) -> None:
        self._inputs_key = inputs_key
        self.solver_calls = 0
        self._background, self._cache, self._workers, self._seconds = background, cache, workers, seconds
        self._background_key = digest(background.whole.text, background.lean.text)

    def answers(self, questions: Iterable[Question], preferred: Term = TRUE) -> list[Answer]:
        """A witness meets `preferred` too, if one nearly as small does. Z3 works while later questions are encoded."""
        return [wait() for wait in [self._start(question, preferred) for question in questions]]

    def _start(self, question: Question, preferred: Term) -> Callable[[], Answer]:
        if isinstance(formula := question.formula, Undecided):
            return partial(Answer, "nothing", reason=str(formula))
        if formula is FALSE:
            return partial(Answer, "simplifier")
        goal = self._background.lean.continued(formula)
        key = digest(self._background_key, goal.own_text)
        if settled := self._cache.get(key, Settled):
            if settled.witness is None:
                return partial(Answer, "cache")
            if witness := replayed(self._background.program, question, settled.witness):
                return partial(Answer, "cache", witness)
        if (given_up := self._cache.get(self._key_of_unknown(key), GivenUp)) and given_up.seconds >= self._seconds:
            return partial(Answer, "cache", reason=f"{given_up.reason} (cached: a longer timeout tries again)")
        self.solver_calls += 1
        search = Search(self._background, question, formula, preferred, lambda: self._workers.closed)
        return self._workers.start(partial(self._settle, search, goal, key))

    def _key_of_unknown(self, key: str) -> str:
        """An edit can leave the formula alone and yet make a replay succeed, so every input counts."""
        return f"unknown-{digest(key, self._inputs_key)}"

    def _settle(self, search: Search, goal: Script, key: str) -> Answer:
        budget = Budget(self._seconds)
        proved = solver.is_unsatisfiable(goal.text, min(_SHORT_PROOF_SECONDS, self._seconds), search.is_cancelled)
        if not proved:
            search.up_to(_SMALL, budget.part(0.4))
        if not proved and not search.witness and not self._workers.closed:
            proved = solver.is_unsatisfiable(
                self._background.whole.continued(search.formula).text, 0.6 * budget.seconds_left, search.is_cancelled
            )
        if proved:
            self._cache.put(key, Settled(None))
            return Answer("solver")
        search.up_to(_LARGEST, budget)
        if search.witness is None:
            reason = self._why_unknown(search, goal)
            if not self._workers.closed:
                self._cache.put(self._key_of_unknown(key), GivenUp(reason, self._seconds))
            return Answer("solver", reason=reason)
        witness = tidied(self._background.program, search.question, search.witness)
        self._cache.put(key, Settled(records_of(witness.execution.source)))
        return Answer("solver", witness)

    def _why_unknown(self, search: Search, goal: Script) -> str:
        if not search.was_misled:
            sizes = f" of size {search.searched} or less" if search.searched else " found"
            return f"no proof within {self._seconds:g} s, and no counterexample{sizes}"
        rough = dict.fromkeys(symbol.approximates for symbol in goal.symbols if symbol.approximates)
        cause = f": {', '.join(rough)} can only be approximated" if rough else ""
        return f"no proof, and the interpreter did not confirm the solver's counterexamples{cause}"
