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
from holdtrue.requirements.analysis.unknowns import Unknowns
from holdtrue.requirements.automata.encoding import Encoding
from holdtrue.requirements.automata.model import Goal, Model, triggering
from holdtrue.requirements.language.formulas import FALSE, TRUE, timers
from holdtrue.requirements.language.loading import loaded
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.pair_lists import Relation, pair_findings, pair_lists
from holdtrue.requirements.solving.diagrams import Diagrams, overlap, within_memory
from holdtrue.requirements.solving.lasso import Run
from holdtrue.requirements.solving.prover import ANY_RUN, Answer, Prover, Refutation, Search

_CLASHES_EXPLAINED = 20
_SHARE_FOR_A_TABLE, _SECONDS_FOR_A_TABLE = 0.02, 2  # with arithmetic, whose tables take many calls of Z3
_SHARES_OF_A_COMPONENT = 3


def check(
    sheet: Sheet | str | os.PathLike[str],
    *,
    only: Iterable[str] | None = None,
    max_conflicts: int = 100,
    timeout: float | None = 60,
    overlapping: bool = False,
    pairs: bool = False,
) -> Result:
    """Run `holdtrue requirements check`, whose options these are. `sheet` is a path, or what `load` returns."""
    sheet = loaded(sheet).in_cycles()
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

    findings: list[Finding] = []
    warnings, capped, budget = list[str](), False, Budget(timeout)
    components = sorted(sheet.components.values(), key=lambda each: sum(len(row.parts) for row in each.rows)) or [sheet]
    for done, component in enumerate(components):
        # Most take next to no time, so each may use more than its even share, and the largest get what is left.
        analysis = _Analysis(component, budget.part(min(_SHARES_OF_A_COMPONENT / (len(components) - done), 1)))
        with analysis.unknowns.about("anything", component.requirements):
            analysis.check_assumptions()
            findings += analysis.findings(kinds, max_conflicts, overlapping=overlapping)
            findings += pair_findings(pair_lists(component.requirements, analysis.relate)) if pairs else ()
        if component.inputs is None and "unrealizable" in kinds:
            analysis.unknowns.note("unrealizable", analysis.rows, Undecided("no variable of theirs has a role"))
        findings += analysis.unknowns.findings()
        warnings, capped = warnings + analysis.warnings, capped or analysis.capped
    order = (*wording.KINDS, "unknown", "pairs", "witness")
    findings.sort(key=lambda finding: order.index(finding.kind))
    return Result([*findings, wording.summary(sheet, findings, kinds, warnings, capped=capped)])


def _why_left_out(sheet: Sheet, row: Requirement) -> str | None:
    try:
        if row.comparisons or row.derived:
            alone = replace(sheet, requirements=(row,), assumptions=()).with_definitions_assumed()
            encoding = Encoding(alone)
            for comparison in (comparison for each in alone.rows for comparison in each.comparisons):
                encoding.wire(comparison)
    except Undecided as reason:
        return str(reason)
    return sheet.why_unknown(row)


class _Analysis:
    def __init__(self, sheet: Sheet, budget: Budget) -> None:
        self.unknowns = Unknowns()
        self._left_out = {row: reason for row in sheet.rows if (reason := _why_left_out(sheet, row))}
        for row, reason in self._left_out.items():
            self.unknowns.note("anything", [row], Undecided(reason))
        self.rows = tuple(row for row in sheet.requirements if row not in self._left_out)
        assumptions = tuple(row for row in sheet.assumptions if row not in self._left_out)
        self._sheet = sheet = replace(sheet, requirements=self.rows, assumptions=assumptions).with_definitions_assumed()
        self._budget = budget
        self._prover = Prover(Model(sheet), budget)
        self._search = Search(self._prover, all_assumptions=True)
        self._small = SmallQuestions(self._prover, self.unknowns)
        self.warnings: list[str] = []
        self.capped = False

    def check_assumptions(self) -> None:
        for row, reason in self._left_out.items():
            if row.assumed:  # without it, a flaw might be found that it rules out
                raise Undecided(f"the assumption {row.id} cannot be used: {reason}")
        (answer,) = self._search.answers([], [ANY_RUN]).values()
        if isinstance(answer, Undecided):
            raise answer
        if isinstance(answer, Refutation):
            names = ", ".join(row.id for row in answer.rows)
            raise SourceError(f"no run satisfies the assumptions {names}", answer.rows[0].location)

    def findings(self, kinds: set[str], max_conflicts: int, *, overlapping: bool) -> Iterator[Finding]:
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
            from holdtrue.requirements.analysis.witnesses import witnesses  # it loads the monitor

            with self.unknowns.about("conflict", rows):
                yield from list(witnesses(self._sheet, runs))

        if "clash" in kinds:
            for index, pair in enumerate(self._small.clashes(alive)):
                suspects.append(pair)
                yield self._clash(pair, explained=index < _CLASHES_EXPLAINED)
        if "unrealizable" in kinds and self._sheet.inputs is not None:
            from holdtrue.requirements.analysis.realizability import Realizability

            realizability = Realizability(self._prover, self.unknowns)
            defeats = list(realizability.defeats(suspects))
            defeats += list(realizability.overlapping(defeats, max_conflicts)) if overlapping else []
            self.capped |= realizability.capped
            yield from map(wording.unrealizable, defeats)
            self.warnings += wording.assumed_outputs(defeats, self._sheet)
        if kinds & {"trivial", "redundant"}:
            trivial, demanding = self._partition("trivial", self._small.is_trivial, rows)
            yield from map(wording.trivial, trivial) if "trivial" in kinds else ()
            if "redundant" in kinds:
                yield from (wording.redundant(*pair) for pair in self._small.implications(alive, demanding))
        if "vacuous" in kinds:
            yield from self._vacuous(alive, whole_sheet)

    def relate(self, one: Requirement, other: Requirement) -> Relation:
        if one not in self._left_out and other not in self._left_out:
            with self.unknowns.about("pairs", (one, other)):
                return "consistent" if self._small.are_consistent(one, other) else "inconsistent"
        return "unknown"

    def _partition(
        self, question: str, test: Callable[[Requirement], bool], rows: Sequence[Requirement]
    ) -> tuple[list[Requirement], list[Requirement]]:
        """Return those that pass the test and those that fail it. An undecided row is in neither."""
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
        has_numbers = any(row.comparisons for row in rows)
        budget = (
            self._budget.part(_SHARE_FOR_A_TABLE, most_seconds=_SECONDS_FOR_A_TABLE) if has_numbers else self._budget
        )
        return explain(self._sheet, rows, triggered, budget)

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
                cause = answers[goal.rows[0]] = (
                    self._by_others(goal, answer) if isinstance(answer, Refutation) else answer
                )
                if isinstance(cause, Refutation):
                    yield wording.vacuous(goal.rows[0], goal.event, cause.rows)
        for row, answer in answers.items():
            if isinstance(answer, Undecided):
                self.unknowns.note("vacuous", [row], answer)

    def _by_others(self, goal: Goal, refutation: Refutation) -> Answer:
        """A row is not vacuous if it rules the goal out itself, as a longest run time rules out its own final."""
        if goal.rows[0] not in refutation.rows:
            return refutation
        return self._search.answers([row for row in self._sheet.requirements if row is not goal.rows[0]], [goal])[goal]

    def _unreachable_reactions(self) -> Iterator[str]:
        model = self._prover.model
        for row in self._sheet.rows if self._sheet.semantics in ("default", "strong") else ():
            parts = row.invariant, row.reaction
            if FALSE in (row.final, *parts) or TRUE in parts or timers(*parts) or row.must_react:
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
