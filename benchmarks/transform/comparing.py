"""Compares a run's target models with those that ATL's engine wrote."""

from collections import Counter

from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.metamodel import Attribute
from holdtrue.transform.models.model import Model
from holdtrue.transform.models.xmi_reader import read_models

EQUAL, REORDERED, DIFFERENT = "equal", "equal but for the order of a feature's elements", "different"


def compared(made: Model, file, include=()) -> str:
    """The order of roots plays no part, nor do ids. Raises HoldtrueError."""
    [wanted] = read_models({"": (str(file), made.metamodel)}, Documents(map(str, include))).values()
    if len(made.elements) != len(wanted.elements):
        return DIFFERENT
    if _shapes(made, tuple) == _shapes(wanted, tuple):
        return EQUAL
    return REORDERED if _shapes(made, sorted) == _shapes(wanted, sorted) else DIFFERENT


def _shapes(model: Model, arrange) -> Counter[int]:
    """Colour refinement: equal for models that differ only in the order of roots."""

    def describe(element, feature, colours):
        if isinstance(feature, Attribute):
            return tuple(element.values(feature))
        return tuple(arrange(colours.get(other, 0) for other in element.linked(feature)))

    colours = {element: hash(element.cls.name) for element in model.elements}
    for _ in range(8):
        colours = {
            element: hash((colour, *(describe(element, feature, colours) for feature in element.cls.stored.values())))
            for element, colour in colours.items()
        }
    return Counter(colours.values())
