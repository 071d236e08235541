"""Likely slips that can be seen without a solver."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from holdtrue.requirements.language.formulas import FALSE, TRUE, Atom, Variable
from holdtrue.requirements.language.sheet import Sheet

_NO_DIGITS = str.maketrans("", "", "0123456789")
_SHORTEST_TYPO = 3  # `a` and `b` are one letter apart on purpose
_LONGEST_TYPO = 200  # the remainders of a name take the square of its length


def lint(sheet: Sheet, declared: Collection[str]) -> Iterator[str]:
    if not sheet.requirements:
        yield "the sheet has no requirements"
    for row in sheet.rows:
        if row.delay not in (TRUE, FALSE) and row.final == FALSE:
            yield f"{row.location}: {row.id} has a delay but no final, so its time is never up"
    yield from _typos(sheet, declared)


def _typos(sheet: Sheet, declared: Collection[str]) -> Iterator[str]:
    uses = Counter(part.signal for row in sheet.rows for part in row.parts if isinstance(part, Atom | Variable))
    by_remainder: defaultdict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys([*uses, *sorted(declared)]):
        for remainder in _remainders(name):
            by_remainder[remainder].append(name)
    for row in sheet.rows:
        for name in row.signals:
            if uses[name] == 1 and name not in declared:
                near = [other for part in _remainders(name) for other in by_remainder[part] if _is_slip(name, other)]
                if near:
                    meant = max(sorted(near), key=uses.__getitem__)
                    yield f"{row.location}: the signal {name!r} occurs only once; did you mean {meant!r}?"


def _remainders(name: str) -> set[str]:
    """Return the name less each one letter. Names that are one letter apart have one of these in common."""
    if len(folded := name.casefold()) > _LONGEST_TYPO:
        return set()
    return {folded[:index] + folded[index + 1 :] for index in range(len(folded) + 1)}


def _is_slip(name: str, other: str) -> bool:
    """A slip adds, drops or changes one letter, or swaps two. `pump1` and `pump2` are just numbered."""
    if name.translate(_NO_DIGITS) == other.translate(_NO_DIGITS):
        return False
    one, two = name.casefold(), other.casefold()
    if one != two and max(len(one), len(two)) < _SHORTEST_TYPO:
        return False
    while one and two and one[0] == two[0]:
        one, two = one[1:], two[1:]
    return one[1:] in (two, two[1:]) or one == two[1:] or one == two[1::-1] + two[2:]
