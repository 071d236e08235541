"""Which nodes generate links: CG, OG and MG."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from holdtrue.rules.tree.links import LinkMaker
from holdtrue.rules.tree.nodes import Node


@dataclass(frozen=True, slots=True)
class Policy:
    takes_root: Callable[[Node], bool]
    children: Callable[[Node], Iterable[Node]]

    def generate(self, tops: Iterable[Node], maker: LinkMaker) -> None:
        """Mark nodes from the top down, and then generate their links from the bottom up.

        For MG the marks are the taint of Algorithm 1. Under PCC, a node whose links are ready is not entered, and one
        that an earlier check left unmarked gets its links now: the late generation of section III-F.
        """
        marked = [node for node in tops if node.links is None]
        for node in marked:
            marked += [child for child in self.children(node) if child.links is None]
        for node in reversed(marked):
            node.links = node.combine(maker) if isinstance(node.truth, bool) else ()


POLICIES = {
    "cg": Policy(lambda _: True, lambda node: node.touched()),
    # The paper says only that OG prunes by the formula's static types. This one looks at no truth value.
    "og": Policy(lambda _: True, lambda node: [child for child in node.touched() if child.shape.usable]),
    "mg": Policy(lambda root: root.truth in root.shape.usable, lambda node: node.substantial()),
}
