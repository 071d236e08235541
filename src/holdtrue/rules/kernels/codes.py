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
# What a dictionary counts. Its direct table starts at the number LEAST, and is in use up to the place TOP.
ENTRIES, SLOTS, PLACED, IN_TABLE, LEAST, TOP, COUNTED = range(7)
AHEAD = 12  # rows, for prefetching
CACHED = 10_000  # keys, which need none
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


def is_direct(low: int, high: int, least: int, slots: int) -> bool:
    return (high == WHOLE_NUMBER) & (low >= least) & (low - least >= 0) & (low - least < 2 * slots)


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
    secrets: Ints,
) -> int:
    """A stage that gives each of the `given` codes its id, or -1. Each code has a third cell, for its hash."""
    size, first, entries, slots = count[0], base[0], counts[ENTRIES], counts[SLOTS]
    least, top, hashed = counts[LEAST], counts[TOP], 0
    ids, codes = reserve(ids, first + size), reserve(codes, 2 * (entries + size))
    if 2 * (entries + size) >= slots or counts[PLACED] < entries:
        for slot in range(slots * counts[IN_TABLE]):
            table[slot] = 0
        for slot in range(top):
            direct[slot] = 0
        slots, least, top, counts[IN_TABLE] = 64, 1 << 62, 0, 0
        while slots <= 2 * (entries + size):
            slots *= 4 if slots < 1 << 24 else 2
        for number in range(entries):
            least = min(least, codes[2 * number] if codes[2 * number + 1] == WHOLE_NUMBER else least)
        for row in range(size):
            least = min(least, given[3 * row] if given[3 * row + 1] == WHOLE_NUMBER else least)
        least = max(least, -(1 << 62)) - slots // 4
        for number in range(entries):
            if is_direct(codes[2 * number], codes[2 * number + 1], least, slots):
                top = max(top, codes[2 * number] - least + 1)
                direct = reserve(direct, top)
                direct[codes[2 * number] - least] = number + 1
                continue
            table = reserve(table, slots)
            counts[IN_TABLE], later = 1, min(number + 2 * AHEAD, entries - 1)
            prefetch(table, home(codes[2 * later], codes[2 * later + 1], secrets) & (slots - 1))
            start = home(codes[2 * number], codes[2 * number + 1], secrets)
            slot = start & (slots - 1)
            while table[slot]:
                slot = (slot + 1) & (slots - 1)
            table[slot] = start & -slots | number + 1
    for row in range(size):
        if is_direct(given[3 * row], given[3 * row + 1], least, slots):
            given[3 * row + 2], top = -1, max(top, given[3 * row] - least + 1)
        else:
            given[3 * row + 2], hashed = home(given[3 * row], given[3 * row + 1], secrets), 1
    table, direct, mask = reserve(table, slots * hashed), reserve(direct, top), slots - 1
    for row in range(size):
        if entries > CACHED and row + 2 * AHEAD < size:
            soon, later = 3 * (row + AHEAD), 3 * (row + 2 * AHEAD)
            if given[later + 2] < 0:
                prefetch(direct, given[later] - least)
            else:
                prefetch(table, given[later + 2] & mask)
                prefetch(codes, 2 * (table[given[soon + 2] & mask] & mask) - 2)
        low, high, start = given[3 * row], given[3 * row + 1], given[3 * row + 2]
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
    counts[ENTRIES], counts[PLACED], counts[SLOTS] = entries, entries, slots
    counts[LEAST], counts[TOP], counts[IN_TABLE] = least, top, counts[IN_TABLE] | hashed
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
        return value.toordinal(), DAY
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
