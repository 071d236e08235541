"""Answers questions: by simplification, from the cache, or with Z3."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from holdtrue.core import Undecided, Workers
from holdtrue.transform.encoding.logic import FALSE, TRUE, Term
from holdtrue.transform.encoding.smtlib import Script
from holdtrue.transform.encoding.work import Work
from holdtrue.transform.models.records import records_of
from holdtrue.transform.verifier import solver
from holdtrue.transform.verifier.background import Background
from holdtrue.transform.verifier.cache import MEANING, Cache, GivenUp, Settled, digest
from holdtrue.transform.verifier.questions import Question, Witness
from holdtrue.transform.verifier.search import Search
from holdtrue.transform.verifier.witnesses import replayed, tidied

_SHORT_PROOF_SECONDS = 0.2
_SMALL, _LARGEST = 4, 12
_MOST_NAMED = 3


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
        self.asked: set[Question | Term] = set()  # of the solver
        self._background, self._cache, self._workers, self._seconds = background, cache, workers, seconds
        self._background_key = digest(MEANING, background.whole.text, background.lean.text)

    def answers(
        self, questions: Iterable[Question], preferred: Term = TRUE, most_seconds: float = math.inf
    ) -> list[Answer]:
        """A witness meets `preferred` too, if one nearly as small does. Z3 works while later questions are encoded."""
        seconds = min(self._seconds, most_seconds)
        return [wait() for wait in [self._start(question, preferred, seconds) for question in questions]]

    def has_more(self, seconds: float) -> bool:
        """Whether a question can get more work than this."""
        return self._seconds > seconds

    def _start(self, question: Question, preferred: Term, seconds: float) -> Callable[[], Answer]:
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
        if (given_up := self._cache.get(self._key_of_unknown(key), GivenUp)) and given_up.seconds >= seconds:
            return partial(Answer, "cache", reason=f"{given_up.reason} (cached: a longer timeout tries again)")
        self.asked.add(question)
        search = Search(self._background, question, formula, preferred, lambda: self._workers.closed)
        return self._workers.start(partial(self._settle, search, goal, key, seconds))

    def impossible(self, formulas: Sequence[Term | Undecided]) -> list[bool]:
        """Whether a short proof shows that no model satisfies each. This looks for no witness."""
        return [wait() for wait in [self._start_refuting(formula) for formula in formulas]]

    def _start_refuting(self, formula: Term | Undecided) -> Callable[[], bool]:
        if isinstance(formula, Undecided) or formula is FALSE:
            return lambda: False
        key = digest(self._background_key, self._background.lean.continued(formula).own_text)
        if settled := self._cache.get(key, Settled):
            return lambda: settled.witness is None
        if self._cache.get(f"unproved-{key}", GivenUp):
            return lambda: False
        self.asked.add(formula)

        def prove() -> bool:
            text = self._background.whole.continued(formula).text
            proved = solver.is_unsatisfiable(
                text, Work(_SHORT_PROOF_SECONDS), lambda: self._workers.closed, is_thorough=False
            )
            if not self._workers.closed:
                self._cache.put(
                    *((key, Settled(None)) if proved else (f"unproved-{key}", GivenUp("", _SHORT_PROOF_SECONDS)))
                )
            return proved

        return self._workers.start(prove)

    def _key_of_unknown(self, key: str) -> str:
        """An edit can leave the formula alone and yet make a replay succeed, so every input counts."""
        return f"unknown-{digest(key, self._inputs_key)}"

    def _settle(self, search: Search, goal: Script, key: str, seconds: float) -> Answer:
        work = Work(seconds)
        proved = self._is_proved(search, goal, work)
        if proved:
            self._cache.put(key, Settled(None))
            return Answer("solver")
        search.up_to(_LARGEST, work)
        if search.witness is None:
            reason = self._why_unknown(search, goal)
            if not self._workers.closed:
                self._cache.put(self._key_of_unknown(key), GivenUp(reason, seconds))
            return Answer("solver", reason=reason)
        witness = tidied(self._background.program, search.question, search.witness)
        self._cache.put(key, Settled(records_of(witness.execution.sources)))
        return Answer("solver", witness)

    def _is_proved(self, search: Search, goal: Script, work: Work) -> bool:
        """Proofs are quick, and it is false goals that run out. So a short proof comes first, then small models."""
        background = self._background

        def attempt(script: Script, allowed: Work, *, is_thorough: bool = True) -> bool:
            return not search.is_cancelled() and solver.is_unsatisfiable(
                script.text, allowed, search.is_cancelled, is_thorough=is_thorough
            )

        if search.question.is_likely:
            search.up_to(_SMALL, work.part(0.2))
            if search.witness:
                return False
        short = max(_SHORT_PROOF_SECONDS, search.cost(2))  # on a large metamodel, no search is short
        if any(symbol.is_detail for symbol in goal.symbols):
            rough = background.lean.continued(search.formula, is_rough=True)
            if attempt(rough, work.part(0.15, most=short)):
                return True
        if attempt(goal, work.part(0.5, most=short)):
            return True
        search.up_to(_SMALL, work.part(0.4))
        if search.witness:
            return False
        return attempt(goal, work.part(0.4), is_thorough=False) or attempt(
            background.whole.continued(search.formula), work.part(0.6)
        )

    def _why_unknown(self, search: Search, goal: Script) -> str:
        rough = list(dict.fromkeys(symbol.approximates for symbol in goal.symbols if symbol.approximates))
        listed = ", ".join(rough[:_MOST_NAMED]) + (
            f" and {len(rough) - _MOST_NAMED} more" if rough[_MOST_NAMED:] else ""
        )
        cause = f": {listed} can only be approximated" if rough else ""
        if not self._background.has_checkable_class:
            return "no proof within the timeout, and no counterexample counts while invariants cannot be read"
        if not search.refused:
            sizes = f" of size {search.searched} or less" if search.searched else " found"
            return f"no proof within the timeout, and no counterexample{sizes}{cause}"
        return f"no proof, and the interpreter did not confirm the solver's counterexamples{cause}"
