"""The guards that divide a table into cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, product

import numpy as np

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.table import Guard, Table
from holdtrue.contracts.language.expressions import negated

_MOST_MEMBERS = 8
_GLANCE = 200
_MOST_TESTS_IN_PAIRS = 6
_MOST_PRODUCT_CELLS = 4096


def literals(tests: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(literal for test in tests for literal in (test, negated(test))))


def value_partitions(table: Table, names: Sequence[str], hints: Hints) -> Iterator[list[str]]:
    """The partitions that no test spells out: flags, None or not, the members of an Enum, and codes."""
    yield [name for name in names if table.sorts[name] == "bool" and not table.is_sometimes_none(name)]
    for name in names:
        values = table.values(name).tolist() if table.sorts[name] == "enum" or table.is_sometimes_none(name) else []
        if any(value is not None for value in values) and table.is_sometimes_none(name):
            yield [f"{name} is None"]
        if table.sorts[name] == "enum" and len(set(values)) <= _MOST_MEMBERS:
            members = {hints.spelt(value) for value in set(values)}
            yield [f"{name} == {member}" for member in hints.constants if member in members]
        elif table.sorts[name] in ("int", "str") and not table.is_sometimes_none(name):
            yield [f"{name} == {code!r}" for code in _codes(table, name, hints)]


def _codes(table: Table, name: str, hints: Hints) -> list[object]:
    """The values of a number or string that is used as an Enum would be: few, and all written in the source."""
    column = table.values(name)
    if len(set(column[:_GLANCE].tolist())) > _MOST_MEMBERS:
        return []
    codes = sorted(set(column.tolist()))
    uses = hints.uses(name)
    are_named = uses.landmarks.issuperset(codes) or uses.words.issuperset(codes)
    return codes if len(codes) > 1 and (are_named if hints.has_source else len(codes) <= 3) else []


def state_guards(partitions: Sequence[Sequence[str]]) -> Iterator[Guard]:
    """Each test alone, and each pair of tests that belong together."""
    for tests in partitions:
        yield from ((literal,) for literal in literals(tests))
        for first, second in combinations(tests[:_MOST_TESTS_IN_PAIRS], 2):
            yield from product(literals([first]), literals([second]))


def prefixes(guards: Iterable[Guard]) -> Iterator[Guard]:
    return (guard[:length] for guard in guards for length in range(1, len(guard) + 1))


def product_guards(table: Table, tests: Iterable[str]) -> Iterator[Guard]:
    """The cells of the full product that have samples. There can be exponentially many."""
    usable = [test for test in dict.fromkeys(tests) if table.rows((test,)) is not None]
    if usable:
        combinations_seen = np.unique(np.column_stack([table.truth(test)[0] for test in usable]), axis=0).tolist()
        for truths in islice(combinations_seen, _MOST_PRODUCT_CELLS):
            yield tuple(test if truth else negated(test) for test, truth in zip(usable, truths, strict=True))
