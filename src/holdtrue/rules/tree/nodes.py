"""The CCT. Making a node evaluates it; its links come later, if a policy asks for them.

`combine` is the paper's Fig. 5, and `substantial` its Fig. 9. They are written apart, so that the links that MG
generates and the links that get used are two separate facts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from typing import TypeAlias

from holdtrue.rules.kernels.gaps import Gap, RuleFailure
from holdtrue.rules.language import terms
from holdtrue.rules.tree.links import LinkMaker, Links
from holdtrue.rules.tree.shapes import POSITION, Bound, Element, Pool, PredicateShape, QuantifierShape, Shape

# None is undecided. A failure is like it, but makes the rule unknown if it reaches the root.
Truth: TypeAlias = bool | RuleFailure | None


class Node:
    __slots__ = ("children", "links", "shape", "truth")
    children: Sequence[Node]
    links: Links | None  # None until they are generated, and again once anything below has changed
    shape: Shape
    truth: Truth

    def __init__(self, shape: Shape, children: Sequence[Node]) -> None:
        self.shape, self.children, self.links = shape, children, None
        self.truth = self.evaluate()

    def evaluate(self) -> Truth:
        """Work out the node's truth from that of its children."""
        raise NotImplementedError

    def substantial(self) -> Iterable[Node]:
        """The children that give it its truth value."""
        raise NotImplementedError

    def combine(self, maker: LinkMaker) -> Links:
        """Its links, from those of the children. It is decided."""
        raise NotImplementedError

    def touched(self) -> Iterable[Node]:
        """Children, among them all that were made or changed since the last call."""
        return self.children

    def update(self, bound: Bound, changed: Set[Pool]) -> None:
        """PCC: follow the changes, and leave the subtrees that range over no changed pool."""
        for child in self.children:
            if not changed.isdisjoint(child.shape.pools):
                child.update(bound, changed)
        self.truth, self.links = self.evaluate(), None


def _links(nodes: Iterable[Node]) -> list[Links]:
    """OG leaves out subtrees, but only those that can be no part of a reported link."""
    return [node.links or () for node in nodes]


class Predicate(Node):
    __slots__ = ()

    def __init__(self, shape: PredicateShape, bound: Bound) -> None:
        self.shape, self.children, self.links = shape, (), None
        result = shape.test(bound)
        if isinstance(result, Gap):
            self.truth = result.fault.failure() if result.fault and result.fault.stops else None
            if result.fault and not result.fault.stops:
                shape.raised += 1
                shape.faults = shape.faults or [result.fault]
        else:
            self.truth = result

    def substantial(self) -> Iterable[Node]:
        return ()

    def combine(self, maker: LinkMaker) -> Links:
        return maker.product(())


class Negation(Node):
    __slots__ = ()

    def evaluate(self) -> Truth:
        truth = self.children[0].truth
        return not truth if isinstance(truth, bool) else truth

    def substantial(self) -> Iterable[Node]:
        return self.children

    def combine(self, maker: LinkMaker) -> Links:
        return maker.product(_links(self.children))


class Conjunction(Node):
    __slots__ = ()
    decisive = False

    def evaluate(self) -> Truth:
        decisive = self.decisive
        result: bool | None = not decisive
        for child in self.children:
            if child.truth is decisive:
                result = decisive
            elif child.truth is None:
                result = decisive if result is decisive else None
            # Python would not get past a decisive operand, but a later quantifier may have links to add.
            elif isinstance(child.truth, RuleFailure) and (
                result is not decisive or (child.shape.pools and decisive in self.shape.usable)
            ):
                return child.truth
        return result

    def substantial(self) -> Iterable[Node]:
        return [child for child in self.children if child.truth is self.truth]

    def combine(self, maker: LinkMaker) -> Links:
        deciding = [child for child in self.children if child.truth is self.decisive]
        return maker.union(_links(deciding)) if deciding else maker.product(_links(self.children))


class Disjunction(Conjunction):
    __slots__ = ()
    decisive = True


class Implication(Node):
    """As `(not p) or q` it would have one node more than in the paper, and so more links to count."""

    __slots__ = ()

    def evaluate(self) -> Truth:
        premise, conclusion = self.children[0].truth, self.children[1].truth
        if isinstance(premise, RuleFailure):
            return premise
        if premise is False:
            lacks_links = isinstance(conclusion, RuleFailure) and self.children[1].shape.pools
            return conclusion if lacks_links and True in self.shape.usable else True
        return None if premise is None and conclusion is False else conclusion

    def substantial(self) -> Iterable[Node]:
        premise, conclusion = self.children
        return [node for node, truth in ((premise, not self.truth), (conclusion, self.truth)) if node.truth is truth]

    def combine(self, maker: LinkMaker) -> Links:
        premise, conclusion = self.children
        deciding = [*([premise] if premise.truth is False else []), *([conclusion] if conclusion.truth is True else [])]
        return maker.union(_links(deciding)) if deciding else maker.product(_links(self.children))


class Choice(Node):
    __slots__ = ()

    def evaluate(self) -> Truth:
        test, yes, no = self.children
        return (yes if test.truth else no).truth if isinstance(test.truth, bool) else test.truth

    def substantial(self) -> Iterable[Node]:
        return self.children[0], self.children[1 if self.children[0].truth else 2]

    def combine(self, maker: LinkMaker) -> Links:
        test, yes, no = self.children
        return maker.product(_links([test, yes if test.truth else no]))


class Branch(Node):
    """One row under a quantifier. It is true if the row decides the quantifier."""

    __slots__ = ("element",)
    shape: QuantifierShape

    def __init__(self, shape: QuantifierShape, bound: Bound, element: Element) -> None:
        self.shape, self.element, self.links = shape, element, None
        inner = (*bound, element)
        self.children = children = [grow(shape.parts[0], inner)]
        # A filter that is one predicate never changes, so a row that it rejects needs no body.
        if len(shape.parts) > 1 and (children[0].truth is True or not isinstance(children[0], Predicate)):
            children.append(grow(shape.parts[1], inner))
        self.truth = self.evaluate()

    def evaluate(self) -> Truth:
        truth = self.children[0].truth
        if len(self.shape.parts) > 1:
            if truth is not True:
                return truth
            truth = self.children[1].truth
        return truth is self.shape.deciding if isinstance(truth, bool) else truth

    def substantial(self) -> Iterable[Node]:
        return self.children

    def combine(self, maker: LinkMaker) -> Links:
        binding = (self.shape.variable, self.element[POSITION])
        return maker.product(_links(self.children), (binding,)) if self.truth else ()


class Quantification(Node):
    __slots__ = ("_deciding", "_failures", "_touched", "branches")
    shape: QuantifierShape

    def __init__(self, shape: QuantifierShape, bound: Bound, elements: Iterable[Element]) -> None:
        self.branches: dict[int, Branch] = {}
        self._touched: dict[int, Branch] = {}
        self._deciding: dict[int, Branch] = {}
        self._failures: dict[int, RuleFailure] = {}
        for element in elements:
            self._note(Branch(shape, bound, element))
        super().__init__(shape, ())

    def _note(self, branch: Branch) -> None:
        position = branch.element[POSITION]
        self.branches[position] = self._touched[position] = branch
        if branch.truth is True:
            self._deciding[position] = branch
        elif isinstance(branch.truth, RuleFailure):
            self._failures[position] = branch.truth

    def _forget_truth(self, position: int) -> None:
        self._deciding.pop(position, None)
        self._failures.pop(position, None)

    def evaluate(self) -> Truth:
        return self._truth(bool(self._deciding), next(iter(self._failures.values()), None))

    def _truth(self, decided: bool, failure: RuleFailure | None) -> Truth:
        # A row on which a function failed matters if it could change the value, or add a link.
        if failure and (not decided or self.shape.deciding in self.shape.usable):
            return failure
        return decided is self.shape.deciding

    def substantial(self) -> Iterable[Node]:
        return self._deciding.values()

    def combine(self, maker: LinkMaker) -> Links:
        return self.links_of_branches() if self.truth is self.shape.deciding else maker.product(())

    def links_of_branches(self) -> Links:
        """They are passed on as they are, so PCC generates none again for a branch that has not changed."""
        return [link for links in _links(self._deciding.values()) for link in links]

    def touched(self) -> Iterable[Node]:
        touched, self._touched = self._touched, {}
        return touched.values()

    def update(self, bound: Bound, changed: Set[Pool]) -> None:
        shape = self.shape
        for position in shape.pool.removed:
            del self.branches[position]
            self._touched.pop(position, None)
            self._forget_truth(position)
        # The old branches come first: a new one is grown from the pools as they are now, even where it uses this one.
        if any(not changed.isdisjoint(part.pools) for part in shape.parts):
            for position, branch in self.branches.items():
                self._forget_truth(position)
                branch.update((*bound, branch.element), changed)
                self._note(branch)
        for element in shape.pool.added.values():
            self._note(Branch(shape, bound, element))
        self.truth, self.links = self.evaluate(), None


_CONNECTIVES: dict[type, Callable[[Shape, Sequence[Node]], Node]] = {
    terms.Not: Negation,
    terms.And: Conjunction,
    terms.Or: Disjunction,
    terms.Implies: Implication,
    terms.If: Choice,
}


def connect(shape: Shape, children: Sequence[Node]) -> Node:
    return _CONNECTIVES[type(shape.term)](shape, children)


def grow(shape: Shape, bound: Bound = ()) -> Node:
    """A new CCT, on the rows that the pools hold now."""
    if isinstance(shape, PredicateShape):
        return Predicate(shape, bound)
    if isinstance(shape, QuantifierShape):
        return Quantification(shape, bound, shape.pool.rows.values())
    return connect(shape, [grow(part, bound) for part in shape.parts])
