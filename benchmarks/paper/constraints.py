"""Every constraint of the paper's language up to a height, as the elements of a rule file."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, count, product

from holdtrue.core.finding import Location
from holdtrue.core.xml import XmlElement

_PLACE = Location("<enumerated>")
Skeleton = tuple  # a tag, and then the skeletons of its operands


def skeletons(height: int, *, in_scope: bool = False) -> Iterator[Skeleton]:
    """A bfunc has height 1 and needs a variable in scope. `and` and `or` take their operands in one order only."""
    if in_scope:
        yield ("bfunc",)
    if height > 1:
        operands = list(skeletons(height - 1, in_scope=in_scope))
        yield from product(("forall", "exists"), skeletons(height - 1, in_scope=True))
        yield from product(("not",), operands)
        yield from ((tag, *pair) for tag in ("and", "or") for pair in combinations_with_replacement(operands, 2))
        yield from product(("implies",), operands, operands)


def enumerated(height: int) -> list[XmlElement]:
    """Each bfunc is a function of its own, of all the variables in scope."""
    serials = count(1)

    def formula(skeleton: Skeleton, depth: int) -> XmlElement:
        tag, *operands = skeleton
        if tag == "bfunc":
            parameters = [XmlElement("param", {"var": f"v{level}"}, _PLACE) for level in range(depth)]
            return XmlElement(tag, {"name": f"random_{next(serials)}"}, _PLACE, parameters)
        binds = tag in ("forall", "exists")
        attributes = {"var": f"v{depth}", "in": "elements"} if binds else {}
        return XmlElement(tag, attributes, _PLACE, [formula(operand, depth + binds) for operand in operands])

    def rule(number: int, skeleton: Skeleton) -> XmlElement:
        name = XmlElement("id", {}, _PLACE, text=f"rule_{number}")
        return XmlElement("rule", {}, _PLACE, [name, XmlElement("formula", {}, _PLACE, [formula(skeleton, 0)])])

    return [rule(number, skeleton) for number, skeleton in enumerate(skeletons(height), 1)]
