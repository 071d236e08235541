"""The exact check: its questions, in the order in which they build on each other."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from holdtrue.core import Budget, Finding, Result, SourceError, Undecided, UsageError, name_hint
from holdtrue.requirements.analysis import wording
from holdtrue.requirements.analysis.conflicts import Conflict, Conflicts
from holdtrue.requirements.analysis.derivation import explain
from holdtrue.requirements.analysis.pairs import Pair, SmallQuestions
from holdtrue.requirements.analysis.realizability import Realizability
from holdtrue.requirements.analysis.unknowns import Unknowns
from holdtrue.requirements.analysis.witnesses import witnesses
from holdtrue.requirements.automata.model import Goal, Model, triggering
from holdtrue.requirements.language.formulas import FALSE, TRUE, timers
from holdtrue.requirements.language.loading import loaded
from holdtrue.requirements.language.sheet import NO_MEANING, Requirement, Sheet
from holdtrue.requirements.pair_lists import Relation, pair_findings, pair_lists
from holdtrue.requirements.solving.diagrams import Diagrams, overlap, within_memory
from holdtrue.requirements.solving.lasso import Run
from holdtrue.requirements.solving.prover import Answer, Prover, Refutation, Search

_CLASHES_EXPLAINED = 20


def check(
    sheet: Sheet | str | os.PathLike[str],
    *,
    only: Iterable[str] | None = None,
    max_conflicts: int = 100,
    timeout: float | None = 60,
    pairs: bool = False,
) -> Result:
    """`holdtrue requirements check`, whose options these are. `sheet` is a path, or what `load` returns."""
    sheet = loaded(sheet)
    kinds = set([only] if isinstance(only, str) else only or wording.KINDS)
    for kind in kinds.difference(wording.KINDS):
        raise UsageError(f"there is no finding {kind!r}", None, name_hint(kind, wording.KINDS, "findings"))
    if max_conflicts < 0:
        raise UsageError(f"max_conflicts must be 0 or more, not {max_conflicts!r}")
    if timeout is not None and not timeout > 0:
        raise UsageError(f"timeout must be above 0 seconds, not {timeout!r}")
    if sheet.inputs is None:
        if only and "unrealizable" in kinds:
            raise UsageError("realizability needs to know which signals are inputs", None, "name them with --inputs")
        kinds.discard("unrealizable")
    if "conflict" in kinds:
        kinds.add("dead")  # dead requirements are left out of conflicts, so they must not go unmentioned

    analysis = _Analysis(sheet, Budget(timeout))
    findings: list[Finding] = []
    with analysis.unknowns.about("anything", sheet.requirements):
        analysis.check_assumptions()
        findings += analysis.findings(kinds, max_conflicts)
        findings += pair_findings(pair_lists(sheet.requirements, analysis.relate)) if pairs else ()
    findings += analysis.unknowns.findings()
    order = (*wording.KINDS, "unknown", "pairs", "witness")
    findings.sort(key=lambda finding: order.index(finding.kind))
    return Result([*findings, wording.summary(sheet, findings, kinds, analysis.warnings, capped=analysis.capped)])


class _Analysis:
    def __init__(self, sheet: Sheet, budget: Budget) -> None:
        self.unknowns = Unknowns()
        self._left_out = [row for row in sheet.rows if not sheet.has_meaning(row)]
        self.unknowns.note("anything", self._left_out, Undecided(NO_MEANING))
        self._sheet = sheet = replace(
            sheet,
            requirements=tuple(filter(sheet.has_meaning, sheet.requirements)),
            assumptions=tuple(filter(sheet.has_meaning, sheet.assumptions)),
        )
        self._budget = budget
        self._prover = Prover(Model(sheet), budget)
        self._search = Search(self._prover, all_assumptions=True)
        self._small = SmallQuestions(self._prover, self.unknowns)
        self.warnings: list[str] = []
        self.capped = False

    def check_assumptions(self) -> None:
        (answer,) = self._search.answers([], [triggering()]).values()
        if isinstance(answer, Undecided):
            raise answer
        if isinstance(answer, Refutation):
            names = ", ".join(row.id for row in answer.rows)
            raise SourceError(f"no run satisfies the assumptions {names}", answer.rows[0].location)

    def findings(self, kinds: set[str], max_conflicts: int) -> Iterator[Finding]:
        """Violations come first, so that a spent budget costs the warnings."""
        rows = self._sheet.requirements
        dead, alive = self._partition("dead", self._small.is_dead, rows)
        yield from map(self._dead, dead) if "dead" in kinds else ()
        self.warnings += self._unreachable_reactions()

        suspects: list[Sequence[Requirement]] = [[row] for row in dead]
        whole_sheet = None
        if "conflict" in kinds:
            conflicts = Conflicts(self._prover, self._search, alive, self.unknowns)
            conflicts.find_more(max_conflicts)
            self.capped = conflicts.capped
            suspects += (conflict.rows for conflict in conflicts.found)
            yield from map(self._conflict, conflicts.found)
            whole_sheet = conflicts.answers if len(alive) == len(rows) else None
        if whole_sheet and not self._left_out and len(runs := _runs(whole_sheet)) == len(rows):
            yield from witnesses(self._sheet, runs)

        if "clash" in kinds:
            for index, pair in enumerate(self._small.clashes(alive)):
                suspects.append(pair)
                yield self._clash(pair, explained=index < _CLASHES_EXPLAINED)
        if kinds & {"trivial", "redundant"}:
            trivial, demanding = self._partition("trivial", self._small.is_trivial, rows)
            yield from map(wording.trivial, trivial) if "trivial" in kinds else ()
            if "redundant" in kinds:
                yield from (wording.redundant(*pair) for pair in self._small.implications(alive, demanding))
        if "vacuous" in kinds:
            yield from self._vacuous(alive, whole_sheet)
        if "unrealizable" in kinds:
            defeats = list(Realizability(self._prover, self.unknowns).defeats(suspects))
            yield from map(wording.unrealizable, defeats)
            self.warnings += wording.assumed_outputs(defeats, self._sheet)

    def relate(self, one: Requirement, other: Requirement) -> Relation:
        if self._sheet.has_meaning(one) and self._sheet.has_meaning(other):
            with self.unknowns.about("pairs", (one, other)):
                return "consistent" if self._small.are_consistent(one, other) else "inconsistent"
        return "unknown"

    def _partition(
        self, question: str, test: Callable[[Requirement], bool], rows: Sequence[Requirement]
    ) -> tuple[list[Requirement], list[Requirement]]:
        """Those that pass the test and those that fail it. An undecided row is in neither."""
        passed: list[Requirement] = []
        failed: list[Requirement] = []
        for row in rows:
            with self.unknowns.about(question, [row]):
                (passed if test(row) else failed).append(row)
        return passed, failed

    def _dead(self, row: Requirement) -> Finding:
        can_fire, assumed = True, self._assumptions_behind([row], triggering(row))
        with suppress(Undecided):
            can_fire = self._prover.possible([], triggering(row))
        return wording.dead(row, assumed, can_fire=can_fire, explanation=self._explain([row, *assumed], [row]))

    def _conflict(self, conflict: Conflict) -> Finding:
        trigger = next(row for row in conflict.rows if row in conflict.blocked)
        assumed = list(dict.fromkeys(row for why in conflict.blocked.values() for row in why.rows if row.assumed))
        return wording.conflict(conflict, assumed, self._explain([*conflict.rows, *assumed], [trigger]))

    def _clash(self, pair: Pair, *, explained: bool) -> Finding:
        assumed = self._assumptions_behind(pair, triggering(*pair))
        return wording.clash(pair, assumed, self._explain([*pair, *assumed], pair) if explained else None)

    def _explain(self, rows: Sequence[Requirement], triggered: Sequence[Requirement]) -> dict[str, Any] | None:
        return explain(self._sheet, rows, triggered, self._budget)

    def _assumptions_behind(self, rows: Sequence[Requirement], impossible: Goal) -> list[Requirement]:
        if related := self._prover.assumptions_for(rows):
            answer = Search(self._prover).answers(rows, [impossible])[impossible]
            return [row for row in answer.rows if row.assumed] if isinstance(answer, Refutation) else related
        return []

    def _vacuous(self, alive: list[Requirement], triggers: dict[Requirement, Answer] | None) -> Iterator[Finding]:
        rows = self._sheet.requirements
        asked = [row for row in alive if row.release != FALSE or row.final not in (TRUE, FALSE)]
        triggers = triggers or self._search.triggers(rows, asked)
        answers = {row: triggers[row] for row in asked}
        steps = (
            [Goal("activation", (row,)) for row in asked],
            [Goal("final", (row,)) for row in asked if row.final != FALSE],
        )
        for goals in steps:
            reached = [goal for goal in goals if isinstance(answers[goal.rows[0]], Run)]
            for goal, answer in self._search.answers(rows, reached).items():
                answers[goal.rows[0]] = answer
                if isinstance(answer, Refutation):
                    yield wording.vacuous(goal.rows[0], goal.event, answer.rows)
        for row, answer in answers.items():
            if isinstance(answer, Undecided):
                self.unknowns.note("vacuous", [row], answer)

    def _unreachable_reactions(self) -> Iterator[str]:
        model = self._prover.model
        for row in self._sheet.rows if self._sheet.semantics in ("default", "strong") else ():
            parts = row.invariant, row.reaction
            if FALSE in (row.final, *parts) or TRUE in parts or timers(*parts):
                continue
            wires = [model.encoding.wire(part) for part in parts]
            with suppress(Undecided), within_memory():
                diagrams = Diagrams(model.circuit, wires, self._budget)
                if not overlap(diagrams[wires[0]], diagrams[wires[1]]):
                    yield (
                        f"{row.location}: the reaction of {row.id} contradicts its invariant, so it can never count;"
                        " --semantics handover frees the invariant on the step of the reaction"
                    )


def _runs(answers: dict[Requirement, Answer]) -> dict[Requirement, Run]:
    return {row: answer for row, answer in answers.items() if isinstance(answer, Run)}
