"""Product codes and names, tested with plain Python."""

import difflib
import re

from holdtrue import rule, source

catalogue = source("catalogue")
listings = source("listings")
SKU = re.compile(r"[A-Z]{2}-\d{3}")


def similar(left, right):
    return difflib.SequenceMatcher(None, left.lower(), right.lower()).ratio() >= 0.8


@rule
def sku_is_well_formed():
    """A code is two capitals, a dash and three digits."""
    return all(SKU.fullmatch(item.sku) for item in listings)


@rule
def listed_in_catalogue():
    """A listing is close to a name in the catalogue."""
    return all(any(similar(item.title, c.name) for c in catalogue) for item in listings if item.title is not None)
