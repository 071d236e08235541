"""What the last run of a module found. It tells new and gone sub-goals, and drives the paper's Algorithm 1."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import msgspec

from holdtrue.transform.language.program import Program
from holdtrue.transform.verifier.cache import MEANING, Cache, digest
from holdtrue.transform.verifier.subgoals import SubGoal


class PastGoal(msgspec.Struct, frozen=True):
    verified: bool
    trace: list[str]


class LastRun(msgspec.Struct, frozen=True):
    setting: str  # a hash of all but the rules
    rules: dict[str, str]  # a hash of each
    goals: dict[str, dict[str, PastGoal]]  # by postcondition and sub-goal


class History:
    def __init__(self, program: Program, metamodel_texts: Iterable[str], cache: Cache) -> None:
        module = program.module
        helpers = (helper.text for helper in module.helpers)
        self._setting = digest(MEANING, *metamodel_texts, *helpers, *(unit.text for unit in program.others))
        self.inputs_key = digest(self._setting, module.text)
        self._rules = {rule.name: digest(rule.text) for rule in program.rules.values()}
        self._postconditions = {contract.name for contract in program.postconditions}
        self._cache, self._key = cache, f"run-{digest(module.name or '')}"
        self._last = cache.get(self._key, LastRun) or LastRun("", {}, {})
        self._edited = {name for name, _ in self._rules.items() ^ self._last.rules.items()}

    def is_new(self, goal: SubGoal) -> bool:
        return goal.name not in self._last.goals.get(goal.contract.name, ())

    def gone(self, postcondition: str, current: Iterable[SubGoal] = ()) -> list[str]:
        names = {goal.name for goal in current}
        return [name for name in self._last.goals.get(postcondition, ()) if name not in names]

    @property
    def postconditions(self) -> list[str]:
        return list(self._last.goals)

    def untouched(self, goal: SubGoal) -> bool:
        """It was verified, and no edited rule is in its trace. The paper takes that for a proof, but it is none."""
        if self.is_new(goal) or self._setting != self._last.setting:
            return False
        past = self._last.goals[goal.contract.name][goal.name]
        return past.verified and self._edited.isdisjoint([*past.trace, *goal.trace])

    def save(self, verified: Mapping[SubGoal, bool]) -> None:
        """A postcondition that was not asked for keeps its sub-goals, but Algorithm 1 may no longer trust them."""
        skipped = self._postconditions - {goal.contract.name for goal in verified}
        goals = {
            name: {goal: PastGoal(False, past.trace) for goal, past in past_goals.items()}
            for name, past_goals in self._last.goals.items()
            if name in skipped
        }
        for goal, holds in verified.items():
            goals.setdefault(goal.contract.name, {})[goal.name] = PastGoal(holds, sorted(goal.trace))
        self._cache.put(self._key, LastRun(self._setting, self._rules, goals))
