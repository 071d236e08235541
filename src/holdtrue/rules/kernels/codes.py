"""Keys as codes of 128 bits, and dictionaries that number the codes. The routines are in the loop language.

Values that Python holds equal, such as 1, 1.0 and True, have one code. A number, a time or a text below 16 bytes is
its own code. Longer texts and keys of several parts are hashed with secrets that each process draws, so no input can
be made to collide, and among 10^12 keys the chance that any two do is below 10^-14.

Whole numbers that lie close together, as most ids do, are not hashed: each has its own place in a direct table.
"""

import os
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np

from holdtrue.core import Bytes, Callback, Int32s, Ints, float_bits, load64, mix, prefetch, reserve
from holdtrue.rules.kernels.text import word
from holdtrue.tables import MICROSECOND, to_micros

SECRETS = np.frombuffer(os.urandom(64), np.int64)
# The high half of a code. Text has its size in the top byte, and a hash has the top bit set.
NO_CODE, BLANK, WHOLE_NUMBER, FRACTION, MOMENT, DURATION, DAY, OTHER = range(8)
HASHED = -(1 << 63)
LARGEST_WHOLE = 2.0**63
# What a dictionary counts. Its direct table has the SPAN numbers from LEAST on, and is in use up to the place TOP.
ENTRIES, SLOTS, PLACED, IN_TABLE, LEAST, SPAN, TOP, COUNTED = range(8)
AHEAD = 20  # rows, for prefetching
GROUP = 128  # codes, whose places are prefetched together
CACHED = 30_000  # keys, which need no prefetching
_others: dict[Any, int] = {}


def is_whole_float(number: float) -> bool:
    return -LARGEST_WHOLE <= number < LARGEST_WHOLE and number == int(number)


def float_low(number: float) -> int:
    if is_whole_float(number):
        return int(number)
    return float_bits(number)


def float_high(number: float) -> int:
    return WHOLE_NUMBER if is_whole_float(number) else FRACTION


def text_hash(data: Bytes, start: int, size: int, secrets: Ints, lane: int) -> int:
    state, at, last = secrets[lane] ^ size, start, start + size - 16
    while at < last:
        state = mix(load64(data, at) ^ secrets[lane + 1], load64(data, at + 8) ^ state)
        at += 16
    return mix(mix(load64(data, last) ^ secrets[lane + 2], load64(data, last + 8) ^ state), secrets[lane + 3] | 1)


def text_low(data: Bytes, start: int, size: int, secrets: Ints) -> int:
    if size < 16:
        return word(data, start, size)
    return text_hash(data, start, size, secrets, 0)


def text_high(data: Bytes, start: int, size: int, secrets: Ints) -> int:
    if size < 16:
        return word(data, start + 8, size - 8) | (size + 16) << 56
    return text_hash(data, start, size, secrets, 4) | HASHED


def pair_half(low: int, high: int, other_low: int, other_high: int, secrets: Ints, lane: int) -> int:
    first = mix(low ^ secrets[lane], high ^ secrets[lane + 1])
    second = mix(other_low ^ secrets[lane + 2], other_high ^ secrets[lane + 3])
    return mix(first ^ secrets[lane + 3], second ^ secrets[lane]) | (HASHED if lane else 0)


def home(low: int, high: int, secrets: Ints) -> int:
    return mix(mix(low ^ secrets[0], high ^ secrets[1]), secrets[2] | 1) & 0x7FFFFFFF


def slot_of(table: Int32s, mask: int, codes: Ints, start: int, low: int, high: int) -> int:
    """An entry is an id plus one, with the spare bits of the hash above it, so that few codes need be compared."""
    slot = start & mask
    while table[slot]:
        number = (table[slot] & mask) - 1
        if (
            table[slot] & -(mask + 1) == start & -(mask + 1)
            and codes[2 * number] == low
            and codes[2 * number + 1] == high
        ):
            break
        slot = (slot + 1) & mask
    return slot


def id_in(table: Int32s, mask: int, codes: Ints, low: int, high: int, secrets: Ints) -> int:
    """-1 if the dictionary lacks the code."""
    return (table[slot_of(table, mask, codes, home(low, high, secrets), low, high)] & mask) - 1


def is_direct(low: int, high: int, least: int, span: int) -> bool:
    return (high == WHOLE_NUMBER) & (low >= least) & (low - least >= 0) & (low - least < span)


def is_crowded(entries: int, slots: int) -> bool:
    """A table that fits in the cache is kept sparser, since a collision costs a wrong guess at a branch."""
    return (8 if slots < 1 << 17 else 2) * entries >= slots


def least_whole(codes: Ints, first: int, stop: int) -> int:
    least = 1 << 62
    for number in range(first, stop):
        least = min(least, codes[2 * number] if codes[2 * number + 1] == WHOLE_NUMBER else 1 << 62)
    return max(least, -(1 << 62))


def number_codes(
    ask: Callback,
    given: Ints,
    count: Ints,
    ids: Int32s,
    base: Ints,
    counts: Ints,
    table: Int32s,
    direct: Int32s,
    codes: Ints,
    homes: Ints,
    secrets: Ints,
) -> int:
    """A stage that gives each of the `given` codes its id, or -1. The table is as small as the keys allow."""
    size, first, entries, slots = count[0], base[0], counts[ENTRIES], counts[SLOTS]
    least, span, top, in_table = counts[LEAST], counts[SPAN], counts[TOP], counts[IN_TABLE]
    ids, codes = reserve(ids, first + size), reserve(codes, 2 * (entries + size))

    def locate(some: Ints, start: int, stop: int) -> None:
        """Note where the search for each code starts, or -1 for a direct one, and fetch those places."""
        nonlocal table, direct, top, in_table
        for at in range(start, stop):
            if is_direct(some[2 * at], some[2 * at + 1], least, span):
                homes[at - start], top = -1, max(top, some[2 * at] - least + 1)
                prefetch(direct, some[2 * at] - least)
            else:
                homes[at - start], in_table = home(some[2 * at], some[2 * at + 1], secrets), 1
                prefetch(table, homes[at - start] & (slots - 1))
        table, direct = reserve(table, slots * in_table), reserve(direct, top)

    def rebuild(done: int, expected: int) -> None:
        nonlocal slots, least, span, top, in_table
        for slot in range(slots * in_table):
            table[slot] = 0
        for slot in range(top):
            direct[slot] = 0
        slots, top, in_table = slots if 0 < slots < 16 * (entries + size) else 1024, 0, 0
        while is_crowded(expected, slots):
            slots *= 4 if slots < 1 << 24 else 2
        span = max(2 * slots, 16 * size)
        least = min(least_whole(codes, 0, entries), least_whole(given, done, size)) - span // 8
        for group in range((entries + GROUP - 1) // GROUP):
            locate(codes, group * GROUP, min(group * GROUP + GROUP, entries))
            for number in range(group * GROUP, min(group * GROUP + GROUP, entries)):
                start = homes[number - group * GROUP]
                if start < 0:
                    direct[codes[2 * number] - least] = number + 1
                    continue
                slot = start & (slots - 1)
                while table[slot]:
                    slot = (slot + 1) & (slots - 1)
                table[slot] = start & -slots | number + 1

    known, is_placed = entries, counts[PLACED] == entries
    for group in range((size + GROUP - 1) // GROUP):
        done, stop = group * GROUP, min(group * GROUP + GROUP, size)
        if is_crowded(entries + GROUP, slots) or not is_placed:
            are_new = done > 16 * GROUP and 16 * (entries - known) > 15 * done  # then the rest will be too
            rebuild(done, entries + (size - done if are_new else 0) + GROUP)
            is_placed = True
        locate(given, done, stop)
        mask = slots - 1
        for at in range(stop - done if entries > CACHED and in_table else 0):
            prefetch(codes, 2 * (table[homes[at] & mask] & mask) - 2)
        for row in range(done, stop):
            low, high, start = given[2 * row], given[2 * row + 1], homes[row - done]
            found = slot = 0
            if start < 0:
                found = direct[low - least]
            elif high != NO_CODE:
                slot = slot_of(table, mask, codes, start, low, high)
                found = table[slot] & mask
            if not found and high != NO_CODE:
                codes[2 * entries], codes[2 * entries + 1] = low, high
                found = entries = entries + 1
                if start < 0:
                    direct[low - least] = found
                else:
                    table[slot] = start & -slots | found
            ids[first + row] = found - 1
    counts[ENTRIES], counts[PLACED], counts[SLOTS] = entries, entries if is_placed else -1, slots
    counts[LEAST], counts[SPAN], counts[TOP], counts[IN_TABLE] = least, span, top, in_table
    return 0


def mark_ids(ids: Int32s, size: int, marks: Int32s) -> int:
    for row in range(size):
        marks[ids[row] + 1] = 1
    return 0


def keep_marked(marks: Int32s, codes: Ints, entries: int) -> int:
    """Each mark becomes the new id of its code. Return how many stay."""
    kept, marks[0] = 0, -1
    for number in range(entries):
        codes[2 * kept], codes[2 * kept + 1] = codes[2 * number], codes[2 * number + 1]
        marks[number + 1], kept = kept, kept + marks[number + 1]
    return kept


def renumber_ids(ids: Int32s, size: int, marks: Int32s) -> int:
    for row in range(size):
        ids[row] = marks[ids[row] + 1]
    return 0


def code_of(value: Any) -> tuple[int, int]:
    """The code that machine code would give, and one for every other value too."""
    secrets: Any = SECRETS.data
    if isinstance(value, str):
        data: Any = value.encode(errors="surrogatepass")
        return text_low(data, 0, len(data), secrets), text_high(data, 0, len(data), secrets)
    if isinstance(value, Decimal) and value.is_finite() and value != int(value):
        is_float = Decimal(repr(float(value))) == value
        return code_of(float(value)) if is_float else _tagged(str(value.as_integer_ratio()))
    if isinstance(value, Integral | np.bool_ | Decimal) or (isinstance(value, float) and value.is_integer()):
        whole = int(value)
        if HASHED <= whole < -HASHED:
            return whole, WHOLE_NUMBER
        is_float = abs(whole) < 1e308 and float(whole) == whole
        return (float_bits(float(whole)), FRACTION) if is_float else _tagged(hex(whole))
    if isinstance(value, Real):
        return float_low(float(value)), float_high(float(value))
    if isinstance(value, datetime) and value.tzinfo:
        return to_micros(value), MOMENT
    if isinstance(value, timedelta) and abs(value.days) < 10**8:
        return value // MICROSECOND, DURATION
    if type(value) is date:
        return (value - date(1970, 1, 1)).days, DAY
    if isinstance(value, tuple | list):
        return reduce(paired, map(code_of, value), (int(isinstance(value, list)), OTHER))
    if isinstance(value, dict) and getattr(value, "_place", None) is None:
        return paired((2, OTHER), code_of(sorted(code_of(item) for item in dict.items(value))))
    try:
        return _others.setdefault(frozenset(value) if isinstance(value, set) else value, 4 + len(_others)), OTHER
    except TypeError:
        return _tagged(repr(value))


def _tagged(text: str) -> tuple[int, int]:
    return paired((3, OTHER), code_of(text))


def paired(first: tuple[int, int], second: tuple[int, int]) -> tuple[int, int]:
    secrets: Any = SECRETS.data
    return pair_half(*first, *second, secrets, 0), pair_half(*first, *second, secrets, 4)
