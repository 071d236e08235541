"""Searches in the lists of a batch, in the loop language. A list is five vectors and its row: see `Items`.

A negative answer leaves the list to Python.
"""

from holdtrue.core import Bytes, Int32s, Ints
from holdtrue.rules.kernels.codes import WHOLE_NUMBER, id_in, text_high, text_low
from holdtrue.rules.kernels.text import same_text

NO_ITEMS, TEXTS, INTS, OTHER_ITEMS = range(4)


def has_text(
    sort: Ints, starts: Ints, values: Ints, status: Bytes, data: Bytes, row: int, part: Bytes, start: int, size: int
) -> int:
    if sort[0] != TEXTS:
        return 0 if sort[0] == NO_ITEMS else -1
    for at in range(starts[row], starts[row + 1]):
        if not status[at] and same_text(data, values[at], values[at + 1] - values[at], part, start, size):
            return 1
    return 0


def has_int(sort: Ints, starts: Ints, values: Ints, status: Bytes, data: Bytes, row: int, number: int) -> int:
    if sort[0] != INTS:
        return 0 if sort[0] == NO_ITEMS else -1
    for at in range(starts[row], starts[row + 1]):
        if not status[at] and values[at] == number:
            return 1
    return 0


def items_among(
    sort: Ints,
    starts: Ints,
    values: Ints,
    status: Bytes,
    data: Bytes,
    row: int,
    table: Int32s,
    mask: int,
    codes: Ints,
    secrets: Ints,
) -> int:
    """How many of the items are in a dictionary of codes."""
    count = 0
    for at in range(starts[row], starts[row + 1]):
        if (sort[0] != TEXTS and sort[0] != INTS) or status[at]:
            return -1
        low, high = values[at], WHOLE_NUMBER
        if sort[0] == TEXTS:
            size = values[at + 1] - values[at]
            low, high = text_low(data, values[at], size, secrets), text_high(data, values[at], size, secrets)
        count += id_in(table, mask, codes, low, high, secrets) >= 0
    return count
