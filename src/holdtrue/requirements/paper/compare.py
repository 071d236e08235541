"""The procedure Compare of the paper's section 4, case by case, in the paper's own names."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from holdtrue.requirements.solving.diagrams import Diagram, overlap

Reading: TypeAlias = Literal["prose", "pseudo-code"]

CONSISTENT_CASE, OTHER_CASE = 16, 17  # cases 1 to 15 say "inconsistent"


class Pattern(NamedTuple):
    trig: Diagram
    inv: Diagram
    fin: Diagram
    delay: Diagram
    rea: Diagram
    rel: Diagram


def implies(condition: Diagram, consequence: Diagram) -> bool:
    return not overlap(condition, ~consequence)


def excludes(one: Diagram, other: Diagram) -> bool:
    return not overlap(one, other)


def matching_cases(one: Pattern, two: Pattern, reading: Reading) -> list[int]:
    """The first trigger implies the second. The paper gives the cases no order, so all that match are listed."""

    def fails(condition: Diagram, consequence: Diagram) -> bool:
        """A side condition not (p -> q): "is not valid" in the prose, and "is always false" in the pseudo-code."""
        return not implies(condition, consequence) if reading == "prose" else (condition & ~consequence).valid()

    trig1, inv1, fin1, _, rea1, rel1 = one
    trig2, inv2, fin2, del2, rea2, rel2 = two
    at_start, before_final = trig1 | inv1 | trig2, trig1 | inv1 | ~fin1 | trig2
    done1, done2, answer2 = rel1 | (fin1 & rea1), rel2 | (fin2 & rea2), rel2 | rea2
    released1, reacted1 = implies(before_final, rel1), implies(at_start, fin1 & rea1)
    unanswered = excludes(inv1 | ~fin1, answer2) and fails(before_final, rel1)
    cases = (
        excludes(inv1, inv2) and fails(before_final, done1) and fails(before_final, done2),
        excludes(~fin1, inv2) and fails(before_final, rel1) and fails(before_final, done2),
        excludes(inv1, ~fin2) and fails(before_final, done1) and fails(before_final, rel2),
        excludes(~fin1, ~fin2) and fails(before_final, rel1) and fails(before_final, rel2),
        excludes(rel1, inv2) and released1 and fails(before_final, done2),
        excludes(rel1, ~fin2) and released1 and fails(before_final, rel2),
        excludes(rel1, rel2) and released1 and implies(before_final, rel2),
        implies(inv1, fin2) and excludes(~fin1, del2) and unanswered,
        implies(~fin1, fin2) and excludes(inv1, del2) and unanswered,
        excludes(fin1 & rea1, inv2) and reacted1 and fails(at_start, done2),
        excludes(fin1 & rea1, ~fin2) and reacted1 and fails(at_start, rel2),
        implies(rel1, fin2) and excludes(rel1, inv2) and fails(rel1 | fin2, answer2),
        implies(rea1, fin2) and excludes(rea1, inv2) and fails(rea1 | fin2, answer2),
        implies(fin1, fin2) and excludes(fin1, inv2) and fails(fin1 | fin2, answer2),
        implies(fin1, fin2) and excludes(inv1, del2) and excludes(inv1 | fin1, answer2),
        all(implies(first, second) for first, second in zip(one[1:], two[1:], strict=True)),
    )
    return [number for number, matches in enumerate(cases, 1) if matches] or [OTHER_CASE]
