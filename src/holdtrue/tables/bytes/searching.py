"""Searching a block of lines, in the loop language."""

from holdtrue.core import Bytes, load64, trailing_zeros

_ONES, _SPACE, _QUOTE = 0x0101010101010101, *b' "'


def text_end(data: Bytes, at: int, size: int, mark: int) -> int:
    """The place of the next quote, control character or `mark`, which is ASCII. The data ends with a line feed."""
    while at + 8 <= size:
        word = load64(data, at)
        # Only a byte that is below what is subtracted gains a top bit, and the first such is no borrow from another.
        less = (word - _ONES * _SPACE) | ((word ^ _ONES * _QUOTE) - _ONES) | ((word ^ _ONES * mark) - _ONES)
        found = (less & (word ^ -1)) >> 7 & _ONES
        if found:
            return at + (trailing_zeros(found) >> 3)
        at += 8
    while (data[at] >= _SPACE) & (data[at] != _QUOTE) & (data[at] != mark):
        at += 1
    return at
