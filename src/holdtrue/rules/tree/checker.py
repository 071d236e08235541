"""One check of one rule: truth values by a strategy, and then links by a policy."""

from __future__ import annotations

from collections.abc import Set
from contextlib import ExitStack
from dataclasses import dataclass
from time import perf_counter

from holdtrue.rules.engine.results import Stats
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.tree.links import LinkMaker, Links, trace
from holdtrue.rules.tree.nodes import Node, grow
from holdtrue.rules.tree.policies import POLICIES
from holdtrue.rules.tree.shapes import Pool, Shape

STRATEGIES = ("ecc", "pcc", "conc")


@dataclass(frozen=True, slots=True)
class Method:
    strategy: str
    policy: str
    jobs: int = 1


class TreeChecker:
    def __init__(self, shape: Shape, method: Method, stats: Stats, *, keeps_empty_links: bool) -> None:
        self.shape, self._method, self._stats = shape, method, stats
        self._policy, self._keeps_empty_links = POLICIES[method.policy], keeps_empty_links
        self._kept: Node | None = None

    def check(self, changed: Set[Pool]) -> tuple[bool, Links]:
        """Whether the rule is true, and the links that it reports. Raises RuleFailure."""
        stats, maker, started = self._stats, LinkMaker(self._keeps_empty_links), perf_counter()
        with ExitStack() as processes:
            root = self._evaluated(changed, processes)
            evaluated = perf_counter()
            if isinstance(root.truth, RuleFailure):
                raise root.truth
            self._policy.generate([root] if self._policy.takes_root(root) else [], maker)
            stats.link_seconds = (stats.link_seconds or 0) + perf_counter() - evaluated
        stats.truth_seconds = (stats.truth_seconds or 0) + evaluated - started
        links = (root.links or ()) if root.truth in self.shape.usable else ()
        stats.links_generated += maker.generated
        stats.links_used += trace(links)
        return root.truth is True, links

    def _evaluated(self, changed: Set[Pool], processes: ExitStack) -> Node:
        if self._method.strategy == "conc":
            from holdtrue.rules.tree.concurrent import grow_concurrently

            return grow_concurrently(self.shape, self._policy, self._method.jobs, processes)
        if self._kept:
            self._kept.update((), changed)
            return self._kept
        root = grow(self.shape)
        self._kept = root if self._method.strategy == "pcc" else None
        return root
