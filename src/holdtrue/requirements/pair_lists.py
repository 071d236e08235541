"""The paper's three lists for each requirement, whichever method fills them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Literal, TypeAlias, get_args

from holdtrue.core import Finding
from holdtrue.requirements.language.sheet import Requirement

Relation: TypeAlias = Literal["inconsistent", "consistent", "unknown"]
PairLists: TypeAlias = dict[Requirement, dict[Relation, list[Requirement]]]


def pair_lists(rows: Sequence[Requirement], relate: Callable[[Requirement, Requirement], Relation]) -> PairLists:
    lists: PairLists = {row: {relation: [] for relation in get_args(Relation)} for row in rows}
    for one, other in combinations(rows, 2):
        relation = relate(one, other)
        lists[one][relation].append(other)
        lists[other][relation].append(one)
    return lists


def pair_findings(lists: PairLists) -> Iterator[Finding]:
    for row, partners in lists.items():
        message = ", ".join(f"{len(others):,} {relation}" for relation, others in partners.items())
        evidence = {str(relation): [other.id for other in others] for relation, others in partners.items()}
        yield Finding("pairs", (row.id,), message, row.location, evidence)
