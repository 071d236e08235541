"""Con-C: the branches of the outermost quantifiers, on several cores.

Threads would take turns at the GIL. A forked process sees the pools and the user's functions as they are, so only
truth values and links are ever sent.
"""

from __future__ import annotations

import gc
import multiprocessing
import signal
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any

from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.tree.links import LinkMaker, Links
from holdtrue.rules.tree.nodes import Node, Quantification, Truth, connect, grow
from holdtrue.rules.tree.policies import Policy
from holdtrue.rules.tree.shapes import Element, QuantifierShape, Shape, predicates_of, tree_size

_WORTH_A_PROCESS = 10_000  # nodes: they take about as long as starting and ending one


def grow_concurrently(shape: Shape, policy: Policy, jobs: int, processes: ExitStack) -> Node:
    """The tree can generate links for as long as `processes` is open."""
    shares = min(jobs, 1 + tree_size(shape) // _WORTH_A_PROCESS)
    if shares < 2 or not shape.pools or "fork" not in multiprocessing.get_all_start_methods():
        return grow(shape)
    if not isinstance(shape, QuantifierShape):
        return connect(shape, [grow_concurrently(part, policy, jobs, processes) for part in shape.parts])
    rows = list(shape.pool.rows.values())
    others = [_start(shape, rows[share::shares], policy, processes) for share in range(1, min(shares, len(rows)))]
    return _SharedOut(shape, rows[::shares], others)


class _SharedOut(Quantification):
    """It holds its own share of the branches, and asks other processes about the rest."""

    __slots__ = ("_others",)

    def __init__(self, shape: QuantifierShape, own: list[Element], others: list[Connection]) -> None:
        self._others = others
        super().__init__(shape, (), own)

    def evaluate(self) -> Truth:
        truths = [super().evaluate()]
        for other in self._others:
            truth, raised = _answer(other)
            truths.append(truth)
            for predicate, count in zip(predicates_of(self.shape), raised, strict=True):
                predicate.raised += count
        failure = next((truth for truth in truths if isinstance(truth, RuleFailure)), None)
        return self._truth(self.shape.deciding in truths, failure)

    def combine(self, maker: LinkMaker) -> Links:
        links = list(super().combine(maker))
        for other in self._others:
            with suppress(ConnectionError):  # waiting for the answer reports it
                other.send(maker.keeps_empty_links)
        for other in self._others:
            more, generated = _answer(other)
            links += more
            maker.generated += generated
        return links


def _answer(other: Connection) -> Any:
    try:
        return other.recv()
    except (EOFError, ConnectionError):
        raise RuleFailure("a worker process ended without an answer", None, "it may have run out of memory") from None


def _start(shape: QuantifierShape, rows: list[Element], policy: Policy, processes: ExitStack) -> Connection:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(shape, rows, policy, theirs, ours), daemon=True)
    with theirs:
        process.start()
    for end in (process.close, process.join, process.kill, ours.close):  # they run from last to first
        processes.callback(end)
    return ours


def _work(shape: QuantifierShape, rows: list[Element], policy: Policy, parent: Connection, unused: Connection) -> None:
    unused.close()  # or this process would not notice if its parent died
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # a collection would copy every page that is still shared
    for predicate in predicates_of(shape):
        predicate.raised = 0
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        share = Quantification(shape, (), rows)
        parent.send((share.truth, [predicate.raised for predicate in predicates_of(shape)]))
        maker = LinkMaker(parent.recv())
        policy.generate(policy.children(share), maker)
        parent.send((share.links_of_branches(), maker.generated))
