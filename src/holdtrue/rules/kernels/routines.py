"""The fixed parts of kernels, in the loop language. This module is the namespace of generated programs.

An index is a hash table of chains. The table leads to the newest row with a given hash, and each row links
to the one before it. Rows are only ever added, so a step pays for its new rows alone.
"""

import math

from holdtrue.core import Bytes, Callback, Floats, Int32s, Ints
from holdtrue.rules.language.functions import distance_km

__all__ = ["Callback", "distance_km"]  # imported for generated programs

FOREVER = 1 << 62
HASH_MASK = (1 << 62) - 1
# The links of a row. JUMP leads further back, so that a chain is searched in logarithmic time
# (Myers, "An applicative random-access stack", 1983). DEPTH counts the rows before it.
PREVIOUS, JUMP, DEPTH, NEXT, LINK_SIZE = range(5)
# What a kernel reports, apart from its result.
FOUND, RAISED_COUNT, INEXACT, WORK, REPORT_SIZE = range(5)


def slot_of(table: Int32s, mask: int, hashes: Ints, key: int) -> int:
    slot = key & mask
    while table[slot] >= 0 and hashes[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


def add_to_index(table: Int32s, mask: int, hashes: Ints, links: Int32s, first: int, stop: int) -> int:
    """A negative hash is a missing key, which matches nothing."""
    for row in range(first, stop):
        previous = jump = -1
        depth = 0
        if hashes[row] >= 0:
            slot = slot_of(table, mask, hashes, hashes[row])
            previous = jump = table[slot]
            table[slot] = row
        if previous >= 0:
            links[previous * LINK_SIZE + NEXT] = row
            depth = links[previous * LINK_SIZE + DEPTH] + 1
            near = links[previous * LINK_SIZE + JUMP]
            if near >= 0:
                far, middle = links[near * LINK_SIZE + JUMP], links[near * LINK_SIZE + DEPTH]
                if far >= 0 and depth - 1 - middle == middle - links[far * LINK_SIZE + DEPTH]:
                    jump = far
        links[row * LINK_SIZE + PREVIOUS] = previous
        links[row * LINK_SIZE + JUMP] = jump
        links[row * LINK_SIZE + DEPTH] = depth
        links[row * LINK_SIZE + NEXT] = -1
    return 0


def add_survivors(survivors: Int32s, links: Int32s, died: Ints, horizon: int, first: int, stop: int) -> int:
    """For rows that die out of order: the nearest earlier row in the chain that may outlive each."""
    for row in range(first, stop):
        earlier = links[row * LINK_SIZE + PREVIOUS]
        if died[row] < horizon:  # a later death may still be brought forward
            while earlier >= 0 and died[earlier] <= died[row]:
                earlier = survivors[earlier]
        survivors[row] = earlier
    return 0


def first_born_after(links: Int32s, born: Ints, newest: int, time: int) -> int:
    if newest < 0 or born[newest] <= time:
        return -1
    row = newest
    while True:
        earlier = links[row * LINK_SIZE + JUMP]
        if earlier < 0 or born[earlier] <= time:
            earlier = links[row * LINK_SIZE + PREVIOUS]
            if earlier < 0 or born[earlier] <= time:
                return row
        row = earlier


def last_born_by(links: Int32s, born: Ints, newest: int, time: int) -> int:
    later = first_born_after(links, born, newest, time)
    if later < 0:
        return newest
    return links[later * LINK_SIZE + PREVIOUS]


def count_up_to(ascending: Ints, size: int, time: int) -> int:
    low = 0
    while low < size:
        middle = (low + size) >> 1
        if ascending[middle] <= time:
            low = middle + 1
        else:
            size = middle
    return low


def hash_texts(data: Bytes, offsets: Ints, size: int, hashes: Ints) -> int:
    """FNV-1a, masked so that Python's integers and wrapping ones agree."""
    for row in range(size):
        code = 0x0BF29CE484222325
        for at in range(offsets[row], offsets[row + 1]):
            code = ((code ^ data[at]) * 0x100000001B3) & HASH_MASK
        hashes[row] = code
    return 0


def same_text(left: Bytes, start: int, size: int, right: Bytes, other_start: int, other_size: int) -> bool:
    return size == other_size and text_order(left, start, size, right, other_start, other_size) == 0


def text_order(left: Bytes, start: int, size: int, right: Bytes, other_start: int, other_size: int) -> int:
    """Negative, zero or positive. UTF-8 bytes sort as their code points do."""
    for at in range(min(size, other_size)):
        if left[start + at] != right[other_start + at]:
            return left[start + at] - right[other_start + at]
    return size - other_size


def float_modulo(dividend: float, divisor: float) -> float:
    rest = math.fmod(dividend, divisor)
    if rest == 0:
        return math.copysign(0.0, divisor)
    return rest + divisor if (rest < 0) != (divisor < 0) else rest


def float_floor_division(dividend: float, divisor: float) -> float:
    """For quotients well within the range of integers."""
    rest = math.fmod(dividend, divisor)
    whole = round((dividend - rest) / divisor) - ((rest != 0) & ((rest < 0) != (divisor < 0)))
    return math.copysign(whole, dividend / divisor)


def float_to_micros(count: float, unit: int) -> int:
    """As `timedelta` rounds: the whole part exactly, then the fraction, with a tie going to an even total."""
    whole = math.trunc(count)
    fraction = (count - whole) * unit
    micros = whole * unit + math.trunc(fraction)
    rest = fraction - math.trunc(fraction)
    rounds_away = abs(rest) > 0.5 or (abs(rest) == 0.5 and micros & 1 == 1)
    return micros + rounds_away * (1 if rest > 0 else -1)


def inside_polygon(lat: float, lon: float, corners: Floats, size: int) -> bool:
    odd = on_edge = False
    before = size - 2
    for corner in range(size // 2):
        lat_p, lon_p = corners[2 * corner], corners[2 * corner + 1]
        if (lat_p <= lat) != (corners[before] <= lat):
            crossing = lon_p - ((lon_p - corners[before + 1]) * (lat_p - lat)) / (lat_p - corners[before])
            on_edge |= crossing == lon
            odd ^= crossing < lon
        before = 2 * corner
    return odd | on_edge
