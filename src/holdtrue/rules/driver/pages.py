"""The links of a step become pages of findings, in the order in which they would come one by one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain, groupby
from operator import call
from typing import TypeAlias

import numpy as np

from holdtrue.core import Found, Page, Part, Workers
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.results import Link, Links, Violations
from holdtrue.rules.findings.columns import violation_parts
from holdtrue.rules.language.declarations import Source
from holdtrue.tables import Array, Chunk

_WORTH_A_PAGE = 200  # links
_LINKS_PER_PAGE = 1 << 15
_Slice: TypeAlias = tuple[Links, Mapping[Source, Archive], Array]  # with the links' ranks


def pages(checker: Checker, steps: Iterable[Iterable[Link]], workers: Workers | None) -> Iterator[Found]:
    """With `workers`, the pages are made at once. Without, they wait until they are used, and need no files then."""
    # A user's function need not be thread-safe, and if it changes its answer then the verdict changes.
    calls_python = any(formula.term.calls_python for formula in checker.rules.formulas)
    for is_large, alike in groupby(steps, _is_large):
        group = list(alike)
        if not is_large:
            at_hand = _all_loaded(group, workers) if workers else group
            yield from checker.violations(chain.from_iterable(at_hand))
            continue
        large = (links for links in group if isinstance(links, Violations))
        if calls_python:
            yield from (_made(checker, slices) for links in large for slices in _cut(links))
        elif workers:
            tasks = (partial(_made, checker, slices) for links in large for slices in _cut(links))
            yield from workers.ahead(tasks, may_block=False)
        else:
            yield from (Page(partial(_parts, checker, slices)) for links in large for slices in _cut(_loaded(links)))


def _is_large(links: Iterable[Link]) -> bool:
    return isinstance(links, Violations) and sum(len(part) for part, _ in links.parts) >= _WORTH_A_PAGE


def _all_loaded(steps: list[Iterable[Link]], workers: Workers) -> Iterator[Iterable[Link]]:
    """A few records cost a block of their file each, so all the threads fetch them."""
    parts = (part for links in steps if isinstance(links, Violations) for part in links.parts)
    tasks = (task for _, kept in parts for archive in kept.values() for task in archive.loading())
    with closing(workers.ahead(tasks, may_block=False)) as chunks:
        yield from (
            _loaded(links, lambda _: next(chunks)) if isinstance(links, Violations) else links for links in steps
        )


def _loaded(links: Violations, load: Callable[[Callable[[], Chunk]], Chunk] = call) -> Violations:
    return Violations(
        [(part, {s: Archive(map(load, own.loading())) for s, own in kept.items()}) for part, kept in links.parts]
    )


def _made(checker: Checker, slices: list[_Slice]) -> Page:
    return Page(_parts(checker, slices).copy)


def _parts(checker: Checker, slices: list[_Slice]) -> list[Part]:
    return [
        part
        for links, archives, ranks in slices
        for part in violation_parts(links, archives, ranks, checker.reasons(links.rule.formula), checker.violation)
    ]


def _cut(links: Violations) -> Iterator[list[_Slice]]:
    ranks = _ranks([part for part, _ in links.parts])
    for start in range(0, sum(map(len, ranks)), _LINKS_PER_PAGE):
        cuts = [slice(*own.searchsorted([start, start + _LINKS_PER_PAGE])) for own in ranks]
        each = zip(links.parts, ranks, cuts, strict=True)
        yield [(part[cut], archives, own[cut]) for (part, archives), own, cut in each if len(own[cut])]


def _ranks(parts: list[Links]) -> list[Array]:
    """By time, then rule, then the names and rows of the bound records."""
    sizes = list(map(len, parts))
    if len(parts) == 1:
        return [np.arange(sizes[0])]
    rules = list(dict.fromkeys(part.rule for part in parts))
    keys = [np.concatenate([part.times for part in parts])]
    if len(rules) < len(parts):
        bound = [[(v.name, rows) for v, rows in part.numbers.items() if not v.window.keys] for part in parts]
        names = ["", *sorted({name for own in bound for name, _ in own})]
        keys.append(np.repeat([rules.index(part.rule) for part in parts], sizes))
        for at in range(max(map(len, bound))):
            nth = [own[at] if at < len(own) else ("", np.zeros(n, int)) for own, n in zip(bound, sizes, strict=True)]
            keys += np.repeat([names.index(name) for name, _ in nth], sizes), np.concatenate([rows for _, rows in nth])
    ranks = np.empty(sum(sizes), np.int64)
    ranks[np.lexsort(keys[::-1])] = np.arange(len(ranks))
    return [np.sort(own) for own in np.split(ranks, np.cumsum(sizes)[:-1])]
