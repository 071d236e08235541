"""RQ1 and RQ2: the share of generated links that gets used, when predicates are coin tosses."""

import random
from collections.abc import Sequence
from functools import cache, partial
from itertools import product

from holdtrue.core import replace
from holdtrue.core.finding import Location
from holdtrue.core.xml import XmlElement
from holdtrue.rules.engine.results import Stats
from holdtrue.rules.infuse.contexts import CONTEXTS
from holdtrue.rules.infuse.formulas import formula_of
from holdtrue.rules.language.terms import Apply, Field, Term, Variable, Window
from holdtrue.rules.tree.checker import Method, TreeChecker
from holdtrue.rules.tree.policies import POLICIES
from holdtrue.rules.tree.shapes import Pool, shape_of, tree_size

SIZES = (2, 5, 10, 15, 20)
PROBABILITIES = (0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99)


class Coins:
    """Until `forget`, a predicate gives the same answer for the same elements."""

    def __init__(self, seed: str) -> None:
        self.probability, toss = 0.5, random.Random(seed).random
        self._answer = cache(lambda *_: toss() < self.probability)
        self.forget = self._answer.cache_clear

    def predicate(self, name: str, variables: Sequence[Variable], _place: Location) -> Term:
        return Apply(name, partial(self._answer, name), opaque=True, args=tuple(Field(v, "id") for v in variables))


def link_counts(rule: XmlElement, nodes: int) -> list[list[tuple[int, int]]]:
    """For each size and probability, and then each policy: the links generated, and those used.

    A setting is repeated until its trees have had about so many nodes, so the small and noisy ones get most runs.
    """
    coins, pool = Coins(rule.child("id").word()), Pool()
    formula = formula_of(rule, lambda *_: Window(CONTEXTS), coins.predicate)
    # As in the paper, only a violated rule reports links, and a predicate has one link without bindings.
    shape = shape_of(replace(formula, linked_values=(False,)), lambda _: pool, lambda term: isinstance(term, Apply))
    counts = []
    for size, coins.probability in product(SIZES, PROBABILITIES):
        pool.rows = {number: (number, number, number) for number in range(size)}
        stats = {policy: Stats() for policy in POLICIES}
        for _ in range(1 + nodes // tree_size(shape)):
            coins.forget()
            checkers = (TreeChecker(shape, Method("ecc", p), stats[p], keeps_empty_links=True) for p in POLICIES)
            results = [checker.check({pool}) for checker in checkers]
            if len({(truth, frozenset(link.bindings for link in links)) for truth, links in results}) > 1:
                raise AssertionError(f"the policies disagree on {formula.name}")
        counts.append([(own.links_generated, own.links_used) for own in stats.values()])
    return counts
